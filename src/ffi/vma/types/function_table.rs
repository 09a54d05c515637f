//! The Vulkan functions that an allocator calls.

use crate::ffi::vulkan::*;

/// Vulkan's entry points, for programs that load them themselves.
///
/// Any member may be null, and the two `ProcAddr` members alone are enough. For each function that
/// it needs, the allocator takes the first of:
///
/// 1. the member of this table;
/// 2. the symbol that the `VMA_IMPLEMENTATION` file was linked with;
/// 3. what `vkGetInstanceProcAddr` or `vkGetDeviceProcAddr` returns;
/// 4. what a Vulkan loader that the process has already loaded returns.
///
/// The members from `vkGetPhysicalDeviceProperties` to `vkDestroyImage` are always needed. A later
/// one is read only if the Vulkan version or the allocator's flags call for it. A member named
/// `KHR` takes the core function just as well.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct VmaVulkanFunctions {
    /// Finds the physical-device functions that are left null.
    pub vkGetInstanceProcAddr: PFN_vkGetInstanceProcAddr,
    /// Finds the device functions that are left null.
    pub vkGetDeviceProcAddr: PFN_vkGetDeviceProcAddr,
    pub vkGetPhysicalDeviceProperties: PFN_vkGetPhysicalDeviceProperties,
    pub vkGetPhysicalDeviceMemoryProperties: PFN_vkGetPhysicalDeviceMemoryProperties,
    pub vkAllocateMemory: PFN_vkAllocateMemory,
    pub vkFreeMemory: PFN_vkFreeMemory,
    pub vkMapMemory: PFN_vkMapMemory,
    pub vkUnmapMemory: PFN_vkUnmapMemory,
    pub vkFlushMappedMemoryRanges: PFN_vkFlushMappedMemoryRanges,
    pub vkInvalidateMappedMemoryRanges: PFN_vkInvalidateMappedMemoryRanges,
    pub vkBindBufferMemory: PFN_vkBindBufferMemory,
    pub vkBindImageMemory: PFN_vkBindImageMemory,
    pub vkGetBufferMemoryRequirements: PFN_vkGetBufferMemoryRequirements,
    pub vkGetImageMemoryRequirements: PFN_vkGetImageMemoryRequirements,
    pub vkCreateBuffer: PFN_vkCreateBuffer,
    pub vkDestroyBuffer: PFN_vkDestroyBuffer,
    pub vkCreateImage: PFN_vkCreateImage,
    pub vkDestroyImage: PFN_vkDestroyImage,
    /// Optional: no function of this header records commands.
    pub vkCmdCopyBuffer: PFN_vkCmdCopyBuffer,
    /// Needed with Vulkan 1.1 or `VMA_ALLOCATOR_CREATE_KHR_DEDICATED_ALLOCATION_BIT`.
    pub vkGetBufferMemoryRequirements2KHR: PFN_vkGetBufferMemoryRequirements2KHR,
    /// Needed with Vulkan 1.1 or `VMA_ALLOCATOR_CREATE_KHR_DEDICATED_ALLOCATION_BIT`.
    pub vkGetImageMemoryRequirements2KHR: PFN_vkGetImageMemoryRequirements2KHR,
    /// Needed with Vulkan 1.1 or `VMA_ALLOCATOR_CREATE_KHR_BIND_MEMORY2_BIT`.
    pub vkBindBufferMemory2KHR: PFN_vkBindBufferMemory2KHR,
    /// Needed with Vulkan 1.1 or `VMA_ALLOCATOR_CREATE_KHR_BIND_MEMORY2_BIT`.
    pub vkBindImageMemory2KHR: PFN_vkBindImageMemory2KHR,
    /// Needed with `VMA_ALLOCATOR_CREATE_EXT_MEMORY_BUDGET_BIT`, and optional with Vulkan 1.1.
    pub vkGetPhysicalDeviceMemoryProperties2KHR: PFN_vkGetPhysicalDeviceMemoryProperties2KHR,
    /// Optional, with Vulkan 1.3 or `VMA_ALLOCATOR_CREATE_KHR_MAINTENANCE4_BIT`.
    pub vkGetDeviceBufferMemoryRequirements: PFN_vkGetDeviceBufferMemoryRequirementsKHR,
    /// Optional, with Vulkan 1.3 or `VMA_ALLOCATOR_CREATE_KHR_MAINTENANCE4_BIT`.
    pub vkGetDeviceImageMemoryRequirements: PFN_vkGetDeviceImageMemoryRequirementsKHR,
    /// Needed with `VMA_ALLOCATOR_CREATE_KHR_EXTERNAL_MEMORY_WIN32_BIT`.
    pub vkGetMemoryWin32HandleKHR: PFN_vkGetMemoryWin32HandleKHR,
    /// Optional. It tells the allocator the device's `maxMemoryAllocationSize`.
    #[cfg(not(feature = "abi-3-3"))]
    pub vkGetPhysicalDeviceProperties2KHR: PFN_vkGetPhysicalDeviceProperties2KHR,
}
