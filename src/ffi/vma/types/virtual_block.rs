//! What virtual blocks and their allocations are made from.

use core::ffi::c_void;

use crate::ffi::vulkan::*;

/// Options of a virtual block.
#[repr(C)]
#[derive(Clone, Copy)]
pub enum VmaVirtualBlockCreateFlagBits {
    /// Places each allocation right after the newest one, and does not reuse the gaps between live
    /// allocations. The block then works as a stack, as two stacks or as a ring buffer.
    VMA_VIRTUAL_BLOCK_CREATE_LINEAR_ALGORITHM_BIT = 0x0000_0001,
    /// Not a value to use. It makes the enum 32 bits wide.
    VMA_VIRTUAL_BLOCK_CREATE_FLAG_BITS_MAX_ENUM = 0x7FFF_FFFF,
}

impl VmaVirtualBlockCreateFlagBits {
    /// All the algorithm bits.
    pub const VMA_VIRTUAL_BLOCK_CREATE_ALGORITHM_MASK: Self =
        Self::VMA_VIRTUAL_BLOCK_CREATE_LINEAR_ALGORITHM_BIT;
}

/// A combination of `VmaVirtualBlockCreateFlagBits`.
pub type VmaVirtualBlockCreateFlags = VkFlags;

/// The parameters of `vmaCreateVirtualBlock`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct VmaVirtualBlockCreateInfo {
    /// The size of the block, in bytes or any other unit that its allocations use too. It must not
    /// be 0.
    pub size: VkDeviceSize,
    /// Options of the block, or 0.
    pub flags: VmaVirtualBlockCreateFlags,
    /// The functions that provide all of the block's host memory, or null for the system's. The
    /// struct is copied.
    pub pAllocationCallbacks: *const VkAllocationCallbacks,
}

/// Options of one virtual allocation.
#[repr(C)]
#[derive(Clone, Copy)]
pub enum VmaVirtualAllocationCreateFlagBits {
    /// Allocates from a second stack, which grows down from the end of the block. This needs a
    /// block with `VMA_VIRTUAL_BLOCK_CREATE_LINEAR_ALGORITHM_BIT`.
    VMA_VIRTUAL_ALLOCATION_CREATE_UPPER_ADDRESS_BIT = 0x0000_0040,
    /// Looks for a free range that the allocation fits tightly, to waste little space.
    VMA_VIRTUAL_ALLOCATION_CREATE_STRATEGY_MIN_MEMORY_BIT = 0x0001_0000,
    /// Takes the free range that is quickest to find.
    VMA_VIRTUAL_ALLOCATION_CREATE_STRATEGY_MIN_TIME_BIT = 0x0002_0000,
    /// Takes the free range with the lowest offset. This packs allocations most closely, and takes
    /// the longest to search.
    VMA_VIRTUAL_ALLOCATION_CREATE_STRATEGY_MIN_OFFSET_BIT = 0x0004_0000,
    /// All the strategy bits.
    VMA_VIRTUAL_ALLOCATION_CREATE_STRATEGY_MASK = 0x0007_0000,
    /// Not a value to use. It makes the enum 32 bits wide.
    VMA_VIRTUAL_ALLOCATION_CREATE_FLAG_BITS_MAX_ENUM = 0x7FFF_FFFF,
}

/// A combination of `VmaVirtualAllocationCreateFlagBits`.
pub type VmaVirtualAllocationCreateFlags = VkFlags;

/// Describes the range that you want from `vmaVirtualAllocate`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct VmaVirtualAllocationCreateInfo {
    /// The size of the range, which must not be 0.
    pub size: VkDeviceSize,
    /// A power of two that the range's offset must be a multiple of, or 0 for any offset.
    pub alignment: VkDeviceSize,
    /// Options of the allocation, or 0.
    pub flags: VmaVirtualAllocationCreateFlags,
    /// Any value. It comes back in `VmaVirtualAllocationInfo::pUserData`.
    pub pUserData: *mut c_void,
}

/// Where a virtual allocation is, from `vmaGetVirtualAllocationInfo`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct VmaVirtualAllocationInfo {
    /// Where the range starts in its block.
    pub offset: VkDeviceSize,
    /// The size of the range, exactly as it was requested.
    pub size: VkDeviceSize,
    /// The value from its create info or from `vmaSetVirtualAllocationUserData`.
    pub pUserData: *mut c_void,
}
