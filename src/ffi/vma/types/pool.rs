//! What a custom pool is made from.

use core::ffi::c_void;

use crate::ffi::vulkan::*;

/// Options of a custom pool.
#[repr(C)]
#[derive(Clone, Copy)]
pub enum VmaPoolCreateFlagBits {
    /// You promise that the pool holds only buffers and linear images, or only optimal images, so
    /// neighbours need not be kept `bufferImageGranularity` apart.
    VMA_POOL_CREATE_IGNORE_BUFFER_IMAGE_GRANULARITY_BIT = 0x0000_0002,
    /// Places each allocation after the newest one and does not reuse inner gaps. The pool then
    /// works as a stack; with one block, also as a double stack or a ring.
    VMA_POOL_CREATE_LINEAR_ALGORITHM_BIT = 0x0000_0004,
    VMA_POOL_CREATE_FLAG_BITS_MAX_ENUM = 0x7FFF_FFFF,
}

impl VmaPoolCreateFlagBits {
    /// All the algorithm bits.
    pub const VMA_POOL_CREATE_ALGORITHM_MASK: Self = Self::VMA_POOL_CREATE_LINEAR_ALGORITHM_BIT;
}

/// A combination of `VmaPoolCreateFlagBits`.
pub type VmaPoolCreateFlags = VkFlags;

/// Describes a custom pool.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct VmaPoolCreateInfo {
    /// The memory type of all its blocks. `vmaFindMemoryTypeIndex` and its kin choose one.
    pub memoryTypeIndex: u32,
    /// Options.
    pub flags: VmaPoolCreateFlags,
    /// The exact size of every block, which rules out dedicated allocations. With 0, the pool
    /// sizes its blocks itself and can hold dedicated allocations too.
    pub blockSize: VkDeviceSize,
    /// How many blocks are allocated with the pool and kept even when empty.
    pub minBlockCount: usize,
    /// The most blocks that it may have, dedicated allocations aside; 0 means no limit.
    pub maxBlockCount: usize,
    /// From 0 to 1: how hard the driver should try to keep its memory resident, given
    /// `VMA_ALLOCATOR_CREATE_EXT_MEMORY_PRIORITY_BIT`.
    pub priority: f32,
    /// 0, or a power of two that every offset in the pool is a multiple of.
    pub minAllocationAlignment: VkDeviceSize,
    /// Optional. Chained to the `VkMemoryAllocateInfo` of every block, to export it for example.
    /// The chain is not copied: keep it alive and unchanged until the pool is destroyed.
    pub pMemoryAllocateNext: *mut c_void,
}
