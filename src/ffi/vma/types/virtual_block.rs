//! What virtual blocks and their allocations are made from.

use core::ffi::c_void;

use crate::ffi::vulkan::*;

/// Options of a virtual block.
#[repr(C)]
#[derive(Clone, Copy)]
pub enum VmaVirtualBlockCreateFlagBits {
    /// Places each allocation after the newest one and does not reuse inner gaps. The block then
    /// works as a stack, a double stack or a ring.
    VMA_VIRTUAL_BLOCK_CREATE_LINEAR_ALGORITHM_BIT = 0x0000_0001,
    VMA_VIRTUAL_BLOCK_CREATE_FLAG_BITS_MAX_ENUM = 0x7FFF_FFFF,
}

impl VmaVirtualBlockCreateFlagBits {
    /// All the algorithm bits.
    pub const VMA_VIRTUAL_BLOCK_CREATE_ALGORITHM_MASK: Self =
        Self::VMA_VIRTUAL_BLOCK_CREATE_LINEAR_ALGORITHM_BIT;
}

/// A combination of `VmaVirtualBlockCreateFlagBits`.
pub type VmaVirtualBlockCreateFlags = VkFlags;

/// Describes a virtual block.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct VmaVirtualBlockCreateInfo {
    /// The size of the space, in the unit of its allocations. It must not be 0.
    pub size: VkDeviceSize,
    /// Options.
    pub flags: VmaVirtualBlockCreateFlags,
    /// Optional. Serves all of the block's host memory. The struct is copied.
    pub pAllocationCallbacks: *const VkAllocationCallbacks,
}

/// Options of one virtual allocation.
#[repr(C)]
#[derive(Clone, Copy)]
pub enum VmaVirtualAllocationCreateFlagBits {
    /// Allocates from the stack that grows down from the end. It needs a linear block.
    VMA_VIRTUAL_ALLOCATION_CREATE_UPPER_ADDRESS_BIT = 0x0000_0040,
    /// Looks for a gap that fits tightly.
    VMA_VIRTUAL_ALLOCATION_CREATE_STRATEGY_MIN_MEMORY_BIT = 0x0001_0000,
    /// Takes the gap that is quickest to find.
    VMA_VIRTUAL_ALLOCATION_CREATE_STRATEGY_MIN_TIME_BIT = 0x0002_0000,
    /// Takes the lowest gap that fits. This packs best and searches longest.
    VMA_VIRTUAL_ALLOCATION_CREATE_STRATEGY_MIN_OFFSET_BIT = 0x0004_0000,
    /// All the strategy bits.
    VMA_VIRTUAL_ALLOCATION_CREATE_STRATEGY_MASK = 0x0007_0000,
    VMA_VIRTUAL_ALLOCATION_CREATE_FLAG_BITS_MAX_ENUM = 0x7FFF_FFFF,
}

/// A combination of `VmaVirtualAllocationCreateFlagBits`.
pub type VmaVirtualAllocationCreateFlags = VkFlags;

/// Describes the range that you want.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct VmaVirtualAllocationCreateInfo {
    /// Its size, which must not be 0.
    pub size: VkDeviceSize,
    /// 0, or a power of two that its offset must be a multiple of.
    pub alignment: VkDeviceSize,
    /// Options and strategy.
    pub flags: VmaVirtualAllocationCreateFlags,
    /// Any value. It comes back in `VmaVirtualAllocationInfo::pUserData`.
    pub pUserData: *mut c_void,
}

/// Where a virtual allocation lies.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct VmaVirtualAllocationInfo {
    /// Where it starts in its block.
    pub offset: VkDeviceSize,
    /// Exactly the size that was requested.
    pub size: VkDeviceSize,
    /// The value from its create info or from `vmaSetVirtualAllocationUserData`.
    pub pUserData: *mut c_void,
}
