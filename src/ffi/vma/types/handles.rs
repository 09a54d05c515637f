//! Handles.

/// Manages the memory of one `VkDevice`. Most programs create one for each device.
///
/// Create it with `vmaCreateAllocator` and destroy it with `vmaDestroyAllocator`.
pub type VmaAllocator = *mut VmaAllocator_T;
pub struct VmaAllocator_T;

/// A set of blocks of one memory type, with its own block size and limits.
///
/// Create a custom pool with `vmaCreatePool` and destroy it with `vmaDestroyPool`. Most programs
/// need none, because the allocator has a default pool for each memory type.
pub type VmaPool = *mut VmaPool_T;
pub struct VmaPool_T;

/// A piece of device memory: a range of a block, or a whole `VkDeviceMemory` if it is dedicated.
///
/// You get one from `vmaCreateBuffer`, `vmaCreateImage` or `vmaAllocateMemory`, and own it until
/// you pass it to `vmaDestroyBuffer`, `vmaDestroyImage` or `vmaFreeMemory`. The handle stays the
/// same when defragmentation moves the range; `vmaGetAllocationInfo` tells where it is now.
pub type VmaAllocation = *mut VmaAllocation_T;
pub struct VmaAllocation_T;

/// The state of a defragmentation that is in progress.
///
/// `vmaBeginDefragmentation` creates it and `vmaEndDefragmentation` destroys it.
pub type VmaDefragmentationContext = *mut VmaDefragmentationContext_T;
pub struct VmaDefragmentationContext_T;

/// Hands out ranges of a space that has no Vulkan memory behind it, such as the inside of one large
/// buffer or an array of descriptors. Sizes and offsets are in any unit that you like.
///
/// Create it with `vmaCreateVirtualBlock` and destroy it with `vmaDestroyVirtualBlock`. It needs no
/// allocator and has no lock, so only one thread at a time may use it.
pub type VmaVirtualBlock = *mut VmaVirtualBlock_T;
pub struct VmaVirtualBlock_T;

/// A range of a virtual block, from `vmaVirtualAllocate`. Free it with `vmaVirtualFree`.
///
/// The handle is not the offset: a range at offset 0 has a handle other than `VK_NULL_HANDLE`. Like
/// Vulkan's non-dispatchable handles, it has 64 bits on every platform.
pub type VmaVirtualAllocation = u64;
