//! What an allocator is made from.

use core::ffi::c_void;

use super::{VmaAllocator, VmaVulkanFunctions};
use crate::ffi::vulkan::*;

/// Options of an allocator. Most of them tell it what you enabled on the device.
#[repr(C)]
#[derive(Clone, Copy)]
pub enum VmaAllocatorCreateFlagBits {
    /// Accepted and ignored: an allocator is always safe to use from several threads.
    VMA_ALLOCATOR_CREATE_EXTERNALLY_SYNCHRONIZED_BIT = 0x0000_0001,
    /// `VK_KHR_dedicated_allocation` and `VK_KHR_get_memory_requirements2` are enabled, so the
    /// driver can ask that a resource have memory of its own. Vulkan 1.1 implies this.
    VMA_ALLOCATOR_CREATE_KHR_DEDICATED_ALLOCATION_BIT = 0x0000_0002,
    /// `VK_KHR_bind_memory2` is enabled, so binds can carry a `pNext` chain. Vulkan 1.1 implies
    /// this.
    VMA_ALLOCATOR_CREATE_KHR_BIND_MEMORY2_BIT = 0x0000_0004,
    /// `VK_EXT_memory_budget` is enabled, so budgets come from the driver instead of an estimate.
    VMA_ALLOCATOR_CREATE_EXT_MEMORY_BUDGET_BIT = 0x0000_0008,
    /// The `deviceCoherentMemory` feature is enabled. Without this flag, memory types with
    /// `VK_MEMORY_PROPERTY_DEVICE_COHERENT_BIT_AMD` are never used.
    VMA_ALLOCATOR_CREATE_AMD_DEVICE_COHERENT_MEMORY_BIT = 0x0000_0010,
    /// The `bufferDeviceAddress` feature is enabled. Buffers with
    /// `VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT` need this flag.
    VMA_ALLOCATOR_CREATE_BUFFER_DEVICE_ADDRESS_BIT = 0x0000_0020,
    /// The `memoryPriority` feature is enabled, so the `priority` members reach the driver.
    VMA_ALLOCATOR_CREATE_EXT_MEMORY_PRIORITY_BIT = 0x0000_0040,
    /// `VK_KHR_maintenance4` is enabled, so a memory type can be found without creating a
    /// temporary resource.
    VMA_ALLOCATOR_CREATE_KHR_MAINTENANCE4_BIT = 0x0000_0080,
    /// Accepted and ignored: a chained `VkBufferUsageFlags2CreateInfo` always replaces a buffer's
    /// `usage`.
    VMA_ALLOCATOR_CREATE_KHR_MAINTENANCE5_BIT = 0x0000_0100,
    /// `VK_KHR_external_memory_win32` is enabled, as `vmaGetMemoryWin32Handle` needs.
    VMA_ALLOCATOR_CREATE_KHR_EXTERNAL_MEMORY_WIN32_BIT = 0x0000_0200,
    VMA_ALLOCATOR_CREATE_FLAG_BITS_MAX_ENUM = 0x7FFF_FFFF,
}

/// A combination of `VmaAllocatorCreateFlagBits`.
pub type VmaAllocatorCreateFlags = VkFlags;

/// Runs after each successful `vkAllocateMemory`, on the thread that called it.
pub type PFN_vmaAllocateDeviceMemoryFunction = Option<
    unsafe extern "system" fn(
        allocator: VmaAllocator,
        memoryType: u32,
        memory: VkDeviceMemory,
        size: VkDeviceSize,
        pUserData: *mut c_void,
    ),
>;

/// Runs before each `vkFreeMemory`, on the thread that will call it.
pub type PFN_vmaFreeDeviceMemoryFunction = Option<
    unsafe extern "system" fn(
        allocator: VmaAllocator,
        memoryType: u32,
        memory: VkDeviceMemory,
        size: VkDeviceSize,
        pUserData: *mut c_void,
    ),
>;

/// Lets you watch blocks come and go. The callbacks may run on several threads at once.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct VmaDeviceMemoryCallbacks {
    /// Optional.
    pub pfnAllocate: PFN_vmaAllocateDeviceMemoryFunction,
    /// Optional.
    pub pfnFree: PFN_vmaFreeDeviceMemoryFunction,
    /// Passed to both.
    pub pUserData: *mut c_void,
}

/// Describes an allocator. It keeps copies of the structs and arrays that this points to.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct VmaAllocatorCreateInfo {
    /// Options, and the extensions and features that you enabled.
    pub flags: VmaAllocatorCreateFlags,
    /// The physical device behind `device`.
    pub physicalDevice: VkPhysicalDevice,
    /// The device whose memory is managed. It must outlive the allocator.
    pub device: VkDevice,
    /// The size that blocks grow to in heaps above 1 GiB; 0 means 256 MiB. In a smaller heap they
    /// grow to an eighth of it.
    pub preferredLargeHeapBlockSize: VkDeviceSize,
    /// Optional. Serves all of the allocator's host memory, and is passed to each Vulkan function
    /// that takes such callbacks.
    pub pAllocationCallbacks: *const VkAllocationCallbacks,
    /// Optional. Told of each `VkDeviceMemory` that is allocated or freed.
    pub pDeviceMemoryCallbacks: *const VmaDeviceMemoryCallbacks,
    /// Optional. For each heap, the most bytes that its blocks may total, or `VK_WHOLE_SIZE` for
    /// no limit. The allocator then treats and reports the heap as being that small.
    pub pHeapSizeLimit: *const VkDeviceSize,
    /// Optional if the program links Vulkan's loader.
    pub pVulkanFunctions: *const VmaVulkanFunctions,
    /// The instance behind `physicalDevice`.
    pub instance: VkInstance,
    /// The Vulkan version that the allocator may use, such as `VK_API_VERSION_1_3`; 0 means 1.0.
    /// Both the instance and the device must have it.
    pub vulkanApiVersion: u32,
    /// Optional. For each memory type, the handle types that its memory can be exported as, or 0.
    pub pTypeExternalMemoryHandleTypes: *const VkExternalMemoryHandleTypeFlagsKHR,
}

/// The Vulkan handles that an allocator was created with.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct VmaAllocatorInfo {
    /// `VmaAllocatorCreateInfo::instance`.
    pub instance: VkInstance,
    /// `VmaAllocatorCreateInfo::physicalDevice`.
    pub physicalDevice: VkPhysicalDevice,
    /// `VmaAllocatorCreateInfo::device`.
    pub device: VkDevice,
}
