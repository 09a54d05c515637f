//! How a defragmentation is requested, and the moves that it proposes.

use core::ffi::c_void;

use super::{VmaAllocation, VmaPool};
use crate::ffi::vulkan::*;

/// How thorough a defragmentation is. Set at most one.
#[repr(C)]
#[derive(Clone, Copy)]
pub enum VmaDefragmentationFlagBits {
    /// Drains emptier blocks into fuller ones, and packs a lone block towards its start.
    VMA_DEFRAGMENTATION_FLAG_ALGORITHM_FAST_BIT = 0x0000_0001,
    /// As `FAST`, and closes sizeable gaps within blocks. This is the default.
    VMA_DEFRAGMENTATION_FLAG_ALGORITHM_BALANCED_BIT = 0x0000_0002,
    /// As `FAST`, and closes every gap that it can.
    VMA_DEFRAGMENTATION_FLAG_ALGORITHM_FULL_BIT = 0x0000_0004,
    /// At least as thorough as `FULL`, whatever the number of moves.
    VMA_DEFRAGMENTATION_FLAG_ALGORITHM_EXTENSIVE_BIT = 0x0000_0008,
    /// All the algorithm bits.
    VMA_DEFRAGMENTATION_FLAG_ALGORITHM_MASK = 0x0000_000F,
    VMA_DEFRAGMENTATION_FLAG_BITS_MAX_ENUM = 0x7FFF_FFFF,
}

/// A combination of `VmaDefragmentationFlagBits`.
pub type VmaDefragmentationFlags = VkFlags;

/// Asked while a pass is planned. Return `VK_TRUE` to settle for the moves found so far.
///
/// It must not call the allocator.
pub type PFN_vmaCheckDefragmentationBreakFunction =
    Option<unsafe extern "system" fn(pUserData: *mut c_void) -> VkBool32>;

/// Describes a defragmentation. Zero is the default of every member.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct VmaDefragmentationInfo {
    /// The algorithm.
    pub flags: VmaDefragmentationFlags,
    /// The pool to defragment, which must not be linear, or null for all the default pools.
    pub pool: VmaPool,
    /// The most bytes that one pass moves; 0 means no limit. Larger allocations stay put.
    pub maxBytesPerPass: VkDeviceSize,
    /// The most allocations that one pass moves; 0 means no limit.
    pub maxAllocationsPerPass: u32,
    /// Optional. Bounds the time spent planning a pass.
    pub pfnBreakCallback: PFN_vmaCheckDefragmentationBreakFunction,
    /// Passed to `pfnBreakCallback`.
    pub pBreakCallbackUserData: *mut c_void,
}

/// What you did about a proposed move.
#[repr(C)]
#[derive(Clone, Copy)]
pub enum VmaDefragmentationMoveOperation {
    /// You recreated the resource in the new place and copied its data. `srcAllocation` takes that
    /// place, keeping its user data, name and map count.
    VMA_DEFRAGMENTATION_MOVE_OPERATION_COPY = 0,
    /// You left it where it is. The new place is freed.
    VMA_DEFRAGMENTATION_MOVE_OPERATION_IGNORE = 1,
    /// You destroyed the resource. `srcAllocation` and the new place are both freed.
    VMA_DEFRAGMENTATION_MOVE_OPERATION_DESTROY = 2,
}

pub type RawVmaDefragmentationMoveOperation = u32;

/// One proposed move.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct VmaDefragmentationMove {
    /// Preset to `COPY`. Change it before the pass ends if you do something else.
    pub operation: RawVmaDefragmentationMoveOperation,
    /// The allocation to move. Do not free it during the pass.
    pub srcAllocation: VmaAllocation,
    /// The new place, to bind the new resource to. The handle ends with the pass; do not free it.
    pub dstTmpAllocation: VmaAllocation,
}

/// The moves of one pass.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct VmaDefragmentationPassMoveInfo {
    /// The length of `pMoves`.
    pub moveCount: u32,
    /// The library owns this array, which lives until `vmaEndDefragmentationPass`.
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
    /// How many moves ended as `COPY`.
    pub allocationsMoved: u32,
    /// How many blocks went back to the driver.
    pub deviceMemoryBlocksFreed: u32,
}
