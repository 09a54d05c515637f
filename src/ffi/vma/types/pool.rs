//! What a custom pool is made from.

use core::ffi::c_void;

use crate::ffi::vulkan::*;

/// Options of a custom pool.
#[repr(C)]
#[derive(Clone, Copy)]
pub enum VmaPoolCreateFlagBits {
    /// Promises that the pool will hold only buffers and linear images, or only images with optimal
    /// tiling. Vulkan wants those two kinds kept `bufferImageGranularity` apart, and with this flag
    /// the pool leaves no such padding.
    VMA_POOL_CREATE_IGNORE_BUFFER_IMAGE_GRANULARITY_BIT = 0x0000_0002,
    /// Places each allocation right after the newest one, and does not reuse the gaps between live
    /// allocations. The pool then works as a stack. With a `maxBlockCount` of 1 it also works as a
    /// ring buffer, or as two stacks (see `VMA_ALLOCATION_CREATE_UPPER_ADDRESS_BIT`).
    VMA_POOL_CREATE_LINEAR_ALGORITHM_BIT = 0x0000_0004,
    /// Not a value to use. It makes the enum 32 bits wide.
    VMA_POOL_CREATE_FLAG_BITS_MAX_ENUM = 0x7FFF_FFFF,
}

impl VmaPoolCreateFlagBits {
    /// All the algorithm bits.
    pub const VMA_POOL_CREATE_ALGORITHM_MASK: Self = Self::VMA_POOL_CREATE_LINEAR_ALGORITHM_BIT;
}

/// A combination of `VmaPoolCreateFlagBits`.
pub type VmaPoolCreateFlags = VkFlags;

/// The parameters of `vmaCreatePool`. Every member but `memoryTypeIndex` may be zero.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct VmaPoolCreateInfo {
    /// The memory type of all of the pool's blocks. Find it with
    /// `vmaFindMemoryTypeIndexForBufferInfo` or `vmaFindMemoryTypeIndexForImageInfo`.
    pub memoryTypeIndex: u32,
    /// Options of the pool, or 0.
    pub flags: VmaPoolCreateFlags,
    /// The exact size of every block, in bytes. Such a pool makes no dedicated allocations, so a
    /// larger request fails.
    ///
    /// With 0, the pool can also hold dedicated allocations, and its blocks start at an eighth of
    /// the largest block size and double from there: by default 32, 64, 128 and then 256 MiB.
    pub blockSize: VkDeviceSize,
    /// How many blocks the pool allocates when it is created, and keeps even when they are empty.
    pub minBlockCount: usize,
    /// The most blocks that the pool may have, not counting dedicated allocations; 0 means no
    /// limit.
    pub maxBlockCount: usize,
    /// How hard the driver should try to keep the pool's memory in video memory, from 0 to 1. It
    /// has an effect only with `VMA_ALLOCATOR_CREATE_EXT_MEMORY_PRIORITY_BIT`.
    pub priority: f32,
    /// A power of two that the offset of every allocation in the pool is a multiple of, or 0.
    pub minAllocationAlignment: VkDeviceSize,
    /// Null, or a `pNext` chain for every `VkMemoryAllocateInfo` of the pool, for example to make
    /// its memory exportable. The chain is not copied: keep it alive and unchanged until the pool
    /// is destroyed.
    pub pMemoryAllocateNext: *mut c_void,
}
