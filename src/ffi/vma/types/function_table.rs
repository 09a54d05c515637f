//! The Vulkan functions that an allocator calls.

use crate::ffi::vulkan::*;

/// Pointers to the Vulkan functions that the allocator calls, for programs that load Vulkan
/// themselves.
///
/// Any member may be null. It is enough to zero the struct and set `vkGetInstanceProcAddr` and
/// `vkGetDeviceProcAddr`. For each function that it needs, the allocator takes the first of these
/// that exists:
///
/// 1. the member of this table;
/// 2. the function that the file which defines `VMA_IMPLEMENTATION` was linked with;
/// 3. what `vkGetInstanceProcAddr` or `vkGetDeviceProcAddr` returns;
/// 4. what the Vulkan loader returns, if the process has already loaded one.
///
/// If a function that is needed cannot be found in any of these ways, `vmaCreateAllocator` fails.
/// The functions from `vkGetPhysicalDeviceProperties` to `vkDestroyImage` are always needed. The
/// later members are read only if the Vulkan version or the allocator's flags call for them. A
/// member whose name ends in `KHR` may also point to the core function.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct VmaVulkanFunctions {
    /// Used to look up the physical-device functions that you leave null.
    pub vkGetInstanceProcAddr: PFN_vkGetInstanceProcAddr,
    /// Used to look up the device functions that you leave null.
    pub vkGetDeviceProcAddr: PFN_vkGetDeviceProcAddr,
    /// Used to read the device's limits.
    pub vkGetPhysicalDeviceProperties: PFN_vkGetPhysicalDeviceProperties,
    /// Used to read the device's heaps and memory types.
    pub vkGetPhysicalDeviceMemoryProperties: PFN_vkGetPhysicalDeviceMemoryProperties,
    /// Used to get blocks and dedicated memory from the driver.
    pub vkAllocateMemory: PFN_vkAllocateMemory,
    /// Used to give blocks and dedicated memory back to the driver.
    pub vkFreeMemory: PFN_vkFreeMemory,
    /// Used to map a block. One mapping serves all of the block's allocations.
    pub vkMapMemory: PFN_vkMapMemory,
    /// Used to unmap a block.
    pub vkUnmapMemory: PFN_vkUnmapMemory,
    /// Used to flush memory that is not host-coherent.
    pub vkFlushMappedMemoryRanges: PFN_vkFlushMappedMemoryRanges,
    /// Used to invalidate memory that is not host-coherent.
    pub vkInvalidateMappedMemoryRanges: PFN_vkInvalidateMappedMemoryRanges,
    /// Used to bind a buffer to its allocation.
    pub vkBindBufferMemory: PFN_vkBindBufferMemory,
    /// Used to bind an image to its allocation.
    pub vkBindImageMemory: PFN_vkBindImageMemory,
    /// Used to learn the size, alignment and memory types that a buffer needs.
    pub vkGetBufferMemoryRequirements: PFN_vkGetBufferMemoryRequirements,
    /// Used to learn the size, alignment and memory types that an image needs.
    pub vkGetImageMemoryRequirements: PFN_vkGetImageMemoryRequirements,
    /// Used by `vmaCreateBuffer` and the other functions that create a buffer.
    pub vkCreateBuffer: PFN_vkCreateBuffer,
    /// Used by `vmaDestroyBuffer`, and to clean up after a failure.
    pub vkDestroyBuffer: PFN_vkDestroyBuffer,
    /// Used by `vmaCreateImage` and the other functions that create an image.
    pub vkCreateImage: PFN_vkCreateImage,
    /// Used by `vmaDestroyImage`, and to clean up after a failure.
    pub vkDestroyImage: PFN_vkDestroyImage,
    /// Never needed, because no function of this header records commands.
    pub vkCmdCopyBuffer: PFN_vkCmdCopyBuffer,
    /// Needed with Vulkan 1.1 or `VMA_ALLOCATOR_CREATE_KHR_DEDICATED_ALLOCATION_BIT`.
    pub vkGetBufferMemoryRequirements2KHR: PFN_vkGetBufferMemoryRequirements2KHR,
    /// Needed with Vulkan 1.1 or `VMA_ALLOCATOR_CREATE_KHR_DEDICATED_ALLOCATION_BIT`.
    pub vkGetImageMemoryRequirements2KHR: PFN_vkGetImageMemoryRequirements2KHR,
    /// Needed with Vulkan 1.1 or `VMA_ALLOCATOR_CREATE_KHR_BIND_MEMORY2_BIT`.
    pub vkBindBufferMemory2KHR: PFN_vkBindBufferMemory2KHR,
    /// Needed with Vulkan 1.1 or `VMA_ALLOCATOR_CREATE_KHR_BIND_MEMORY2_BIT`.
    pub vkBindImageMemory2KHR: PFN_vkBindImageMemory2KHR,
    /// Used to read the driver's budgets. Needed with `VMA_ALLOCATOR_CREATE_EXT_MEMORY_BUDGET_BIT`,
    /// and otherwise optional.
    pub vkGetPhysicalDeviceMemoryProperties2KHR: PFN_vkGetPhysicalDeviceMemoryProperties2KHR,
    /// Optional. With Vulkan 1.3 or `VMA_ALLOCATOR_CREATE_KHR_MAINTENANCE4_BIT`, it saves
    /// `vmaFindMemoryTypeIndexForBufferInfo` from creating a temporary buffer.
    pub vkGetDeviceBufferMemoryRequirements: PFN_vkGetDeviceBufferMemoryRequirementsKHR,
    /// Optional. With Vulkan 1.3 or `VMA_ALLOCATOR_CREATE_KHR_MAINTENANCE4_BIT`, it saves
    /// `vmaFindMemoryTypeIndexForImageInfo` from creating a temporary image.
    pub vkGetDeviceImageMemoryRequirements: PFN_vkGetDeviceImageMemoryRequirementsKHR,
    /// Needed with `VMA_ALLOCATOR_CREATE_KHR_EXTERNAL_MEMORY_WIN32_BIT`.
    pub vkGetMemoryWin32HandleKHR: PFN_vkGetMemoryWin32HandleKHR,
    /// Optional. Used to read limits that Vulkan 1.0 lacks, such as `maxMemoryAllocationSize`.
    #[cfg(not(feature = "abi-3-3"))]
    pub vkGetPhysicalDeviceProperties2KHR: PFN_vkGetPhysicalDeviceProperties2KHR,
}
