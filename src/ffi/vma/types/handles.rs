//! Handles.

/// Manages the memory of one `VkDevice`. Most programs need one.
///
/// Made by `vmaCreateAllocator`, ended by `vmaDestroyAllocator`.
pub type VmaAllocator = *mut VmaAllocator_T;
pub struct VmaAllocator_T;

/// A set of blocks of one memory type, with sizes and limits of its own.
///
/// Made by `vmaCreatePool`, ended by `vmaDestroyPool`.
pub type VmaPool = *mut VmaPool_T;
pub struct VmaPool_T;

/// A range of a block, or a whole `VkDeviceMemory` if it is dedicated.
///
/// The handle stays the same when defragmentation moves the range. `vmaGetAllocationInfo` tells
/// where it lies now.
pub type VmaAllocation = *mut VmaAllocation_T;
pub struct VmaAllocation_T;

/// A defragmentation in progress.
///
/// Made by `vmaBeginDefragmentation`, ended by `vmaEndDefragmentation`.
pub type VmaDefragmentationContext = *mut VmaDefragmentationContext_T;
pub struct VmaDefragmentationContext_T;

/// Hands out ranges of a space that has no Vulkan memory behind it, in any unit you like.
///
/// It needs no allocator and has no lock: use one block from one thread at a time.
pub type VmaVirtualBlock = *mut VmaVirtualBlock_T;
pub struct VmaVirtualBlock_T;

/// A range of a virtual block. `VK_NULL_HANDLE` is no range; one at offset 0 is not null.
///
/// Like Vulkan's non-dispatchable handles, it has 64 bits on every platform.
pub type VmaVirtualAllocation = u64;
