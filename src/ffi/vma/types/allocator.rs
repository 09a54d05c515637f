//! What an allocator is made from.

use core::ffi::c_void;

use super::{VmaAllocator, VmaVulkanFunctions};
use crate::ffi::vulkan::*;

/// Options of an allocator. Vulkan cannot be asked which extensions and features a device was
/// created with, so most of these flags tell the allocator what you have enabled.
#[repr(C)]
#[derive(Clone, Copy)]
pub enum VmaAllocatorCreateFlagBits {
    /// Accepted and ignored: an allocator is always safe to use from several threads.
    VMA_ALLOCATOR_CREATE_EXTERNALLY_SYNCHRONIZED_BIT = 0x0000_0001,
    /// You have enabled `VK_KHR_dedicated_allocation` and `VK_KHR_get_memory_requirements2`, so the
    /// driver can ask that a resource get memory of its own. With Vulkan 1.1 or later, you need not
    /// set this flag.
    VMA_ALLOCATOR_CREATE_KHR_DEDICATED_ALLOCATION_BIT = 0x0000_0002,
    /// You have enabled `VK_KHR_bind_memory2`, so `vmaBindBufferMemory2` and `vmaBindImageMemory2`
    /// can take a `pNext` chain. With Vulkan 1.1 or later, you need not set this flag.
    VMA_ALLOCATOR_CREATE_KHR_BIND_MEMORY2_BIT = 0x0000_0004,
    /// You have enabled `VK_EXT_memory_budget`, so the usage and budget in `VmaBudget` come from
    /// the driver instead of being estimated.
    VMA_ALLOCATOR_CREATE_EXT_MEMORY_BUDGET_BIT = 0x0000_0008,
    /// You have enabled the `deviceCoherentMemory` feature. Without this flag, memory types with
    /// `VK_MEMORY_PROPERTY_DEVICE_COHERENT_BIT_AMD` are never used.
    VMA_ALLOCATOR_CREATE_AMD_DEVICE_COHERENT_MEMORY_BIT = 0x0000_0010,
    /// You have enabled the `bufferDeviceAddress` feature. Without this flag, creating a buffer
    /// with `VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT` fails.
    VMA_ALLOCATOR_CREATE_BUFFER_DEVICE_ADDRESS_BIT = 0x0000_0020,
    /// You have enabled the `memoryPriority` feature of `VK_EXT_memory_priority`, so the `priority`
    /// of allocations and pools is passed to the driver.
    VMA_ALLOCATOR_CREATE_EXT_MEMORY_PRIORITY_BIT = 0x0000_0040,
    /// You have enabled `VK_KHR_maintenance4`, so the memory type for a create info can be found
    /// without creating a temporary resource. With Vulkan 1.3 or later, you need not set this flag.
    VMA_ALLOCATOR_CREATE_KHR_MAINTENANCE4_BIT = 0x0000_0080,
    /// Accepted and ignored: a chained `VkBufferUsageFlags2CreateInfo` always replaces a buffer's
    /// `usage`.
    VMA_ALLOCATOR_CREATE_KHR_MAINTENANCE5_BIT = 0x0000_0100,
    /// You have enabled `VK_KHR_external_memory_win32`, which `vmaGetMemoryWin32Handle` needs.
    VMA_ALLOCATOR_CREATE_KHR_EXTERNAL_MEMORY_WIN32_BIT = 0x0000_0200,
    /// Not a value to use. It makes the enum 32 bits wide.
    VMA_ALLOCATOR_CREATE_FLAG_BITS_MAX_ENUM = 0x7FFF_FFFF,
}

/// A combination of `VmaAllocatorCreateFlagBits`.
pub type VmaAllocatorCreateFlags = VkFlags;

/// Called after each successful `vkAllocateMemory`, on the thread that made that call.
///
/// It is told the index of the memory type, the new memory, which the allocator owns, and its size
/// in bytes. `pUserData` is the one in `VmaDeviceMemoryCallbacks`.
pub type PFN_vmaAllocateDeviceMemoryFunction = Option<
    unsafe extern "system" fn(
        allocator: VmaAllocator,
        memoryType: u32,
        memory: VkDeviceMemory,
        size: VkDeviceSize,
        pUserData: *mut c_void,
    ),
>;

/// Called before each `vkFreeMemory`, on the thread that is about to make that call.
///
/// It gets the same arguments that `PFN_vmaAllocateDeviceMemoryFunction` got for this memory.
pub type PFN_vmaFreeDeviceMemoryFunction = Option<
    unsafe extern "system" fn(
        allocator: VmaAllocator,
        memoryType: u32,
        memory: VkDeviceMemory,
        size: VkDeviceSize,
        pUserData: *mut c_void,
    ),
>;

/// Functions that are told of each `VkDeviceMemory` that the allocator allocates or frees, for
/// logging or profiling. They may run on several threads at once.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct VmaDeviceMemoryCallbacks {
    /// Called after memory has been allocated. May be null.
    pub pfnAllocate: PFN_vmaAllocateDeviceMemoryFunction,
    /// Called before memory is freed. May be null.
    pub pfnFree: PFN_vmaFreeDeviceMemoryFunction,
    /// Any value. It is passed to both functions.
    pub pUserData: *mut c_void,
}

/// The parameters of `vmaCreateAllocator`.
///
/// Set `instance`, `physicalDevice`, `device` and `vulkanApiVersion`; the other members may be
/// zero. The allocator copies the structs and arrays that this one points to.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct VmaAllocatorCreateInfo {
    /// Options, and the extensions and features that you have enabled on the device.
    pub flags: VmaAllocatorCreateFlags,
    /// The physical device that `device` was created from.
    pub physicalDevice: VkPhysicalDevice,
    /// The device whose memory is managed. It must outlive the allocator.
    pub device: VkDevice,
    /// The largest block size in heaps above 1 GiB, in bytes, or 0 to leave it to the allocator. In
    /// a smaller heap, no shared block is larger than an eighth of the heap.
    ///
    /// The blocks of a default pool start at 2 MiB, or 4 MiB in system memory, and each new one
    /// adds an eighth to what the pool holds. By default they stop growing at 64 MiB, or 8 MiB in
    /// system memory, and only very large pools have blocks of up to 256 MiB. If you give a size
    /// other than 256 MiB, blocks grow to that size instead. A request for more than half of the
    /// largest block size usually gets dedicated memory.
    pub preferredLargeHeapBlockSize: VkDeviceSize,
    /// The functions that provide all of the allocator's host memory, or null for the system's.
    /// They are also passed to every Vulkan function that takes such callbacks.
    pub pAllocationCallbacks: *const VkAllocationCallbacks,
    /// Functions that are told of each `VkDeviceMemory` that is allocated or freed, or null.
    pub pDeviceMemoryCallbacks: *const VmaDeviceMemoryCallbacks,
    /// Null, or an array with one element for each heap of the device: the most bytes that the
    /// allocator may take from that heap, or `VK_WHOLE_SIZE` for no limit. The allocator treats and
    /// reports the heap as having that size, which lets you test a program with less memory.
    pub pHeapSizeLimit: *const VkDeviceSize,
    /// The Vulkan functions to call. May be null if the program is linked to the Vulkan loader.
    pub pVulkanFunctions: *const VmaVulkanFunctions,
    /// The instance that `physicalDevice` belongs to. It must outlive the allocator.
    pub instance: VkInstance,
    /// The Vulkan version that the allocator may use, such as `VK_API_VERSION_1_3`; 0 means 1.0. It
    /// must not exceed the `apiVersion` that you created the instance with, nor the device's.
    pub vulkanApiVersion: u32,
    /// Null, or an array with one element for each memory type of the device. All memory of that
    /// type is allocated so that it can be exported as those handle types; 0 means not exportable.
    pub pTypeExternalMemoryHandleTypes: *const VkExternalMemoryHandleTypeFlagsKHR,
}

/// The Vulkan handles that an allocator was created with, from `vmaGetAllocatorInfo`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct VmaAllocatorInfo {
    /// The instance from `VmaAllocatorCreateInfo`.
    pub instance: VkInstance,
    /// The physical device from `VmaAllocatorCreateInfo`.
    pub physicalDevice: VkPhysicalDevice,
    /// The device from `VmaAllocatorCreateInfo`.
    pub device: VkDevice,
}
