//! How a defragmentation is requested, and the moves that it proposes.

use core::ffi::c_void;

use super::{VmaAllocation, VmaPool};
use crate::ffi::vulkan::*;

/// How thorough a defragmentation is. A more thorough one moves more. Set at most one of these.
#[repr(C)]
#[derive(Clone, Copy)]
pub enum VmaDefragmentationFlagBits {
    /// Moves allocations out of emptier blocks into fuller ones, so that blocks can be released. If
    /// the pool has only one block, moves its allocations towards its start.
    VMA_DEFRAGMENTATION_FLAG_ALGORITHM_FAST_BIT = 0x0000_0001,
    /// Does what `FAST` does, and also compacts the blocks in which that wins at least an eighth.
    /// This is the default.
    VMA_DEFRAGMENTATION_FLAG_ALGORITHM_BALANCED_BIT = 0x0000_0002,
    /// Does what `FAST` does, and also compacts every block.
    VMA_DEFRAGMENTATION_FLAG_ALGORITHM_FULL_BIT = 0x0000_0004,
    /// Does what `FULL` does, and also sorts buffers and images with optimal tiling into different
    /// blocks if `bufferImageGranularity` forces padding between them.
    VMA_DEFRAGMENTATION_FLAG_ALGORITHM_EXTENSIVE_BIT = 0x0000_0008,
    /// All the algorithm bits.
    VMA_DEFRAGMENTATION_FLAG_ALGORITHM_MASK = 0x0000_000F,
    /// Not a value to use. It makes the enum 32 bits wide.
    VMA_DEFRAGMENTATION_FLAG_BITS_MAX_ENUM = 0x7FFF_FFFF,
}

/// A combination of `VmaDefragmentationFlagBits`.
pub type VmaDefragmentationFlags = VkFlags;

/// Called repeatedly while `vmaBeginDefragmentationPass` looks for moves. Return `VK_TRUE` to stop
/// looking and keep the moves found so far, or `VK_FALSE` to go on.
///
/// It must not call the allocator.
pub type PFN_vmaCheckDefragmentationBreakFunction =
    Option<unsafe extern "system" fn(pUserData: *mut c_void) -> VkBool32>;

/// The parameters of `vmaBeginDefragmentation`. Every member may be zero.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct VmaDefragmentationInfo {
    /// The algorithm; 0 means `VMA_DEFRAGMENTATION_FLAG_ALGORITHM_BALANCED_BIT`.
    pub flags: VmaDefragmentationFlags,
    /// The pool to defragment, which must not be linear, or null for all the default pools.
    pub pool: VmaPool,
    /// The most bytes that one pass moves; 0 means no limit. A larger allocation is never moved.
    pub maxBytesPerPass: VkDeviceSize,
    /// The most allocations that one pass moves; 0 means no limit.
    pub maxAllocationsPerPass: u32,
    /// A function with which you can limit the time spent looking for moves, or null.
    pub pfnBreakCallback: PFN_vmaCheckDefragmentationBreakFunction,
    /// Any value. It is passed to `pfnBreakCallback`.
    pub pBreakCallbackUserData: *mut c_void,
}

/// Tells `vmaEndDefragmentationPass` what you did about a proposed move.
#[repr(C)]
#[derive(Clone, Copy)]
pub enum VmaDefragmentationMoveOperation {
    /// You recreated the resource in the new place and copied its data. `srcAllocation` then refers
    /// to that place. It keeps its user data and name, and stays mapped if it was, at a new
    /// address.
    VMA_DEFRAGMENTATION_MOVE_OPERATION_COPY = 0,
    /// You left the resource where it is. The place that was reserved for it is freed.
    VMA_DEFRAGMENTATION_MOVE_OPERATION_IGNORE = 1,
    /// You destroyed the resource instead of moving it. The library frees `srcAllocation` and the
    /// place that was reserved for it.
    VMA_DEFRAGMENTATION_MOVE_OPERATION_DESTROY = 2,
}

pub type RawVmaDefragmentationMoveOperation = u32;

/// A proposal to move one allocation to a new place.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct VmaDefragmentationMove {
    /// Set to `VMA_DEFRAGMENTATION_MOVE_OPERATION_COPY` by the library. If you do something else,
    /// change it before you end the pass.
    pub operation: RawVmaDefragmentationMoveOperation,
    /// The allocation to move. Do not free it during the pass.
    pub srcAllocation: VmaAllocation,
    /// A temporary allocation that reserves the new place. Bind the new buffer or image to it. The
    /// library owns it and it is valid until the pass ends, so do not free or store it.
    pub dstTmpAllocation: VmaAllocation,
}

/// The moves of one pass, from `vmaBeginDefragmentationPass`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct VmaDefragmentationPassMoveInfo {
    /// The number of elements in `pMoves`.
    pub moveCount: u32,
    /// The moves, or null if there are none. The library owns the array, which is valid until
    /// `vmaEndDefragmentationPass`. You may change the `operation` of each element.
    pub pMoves: *mut VmaDefragmentationMove,
}

/// What a whole defragmentation achieved.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct VmaDefragmentationStats {
    /// The total size of the allocations that were copied.
    pub bytesMoved: VkDeviceSize,
    /// The total size of the blocks that went back to the driver.
    pub bytesFreed: VkDeviceSize,
    /// How many allocations were copied.
    pub allocationsMoved: u32,
    /// How many blocks went back to the driver.
    pub deviceMemoryBlocksFreed: u32,
}
