//! Defragmentation: the library proposes moves, a pass at a time, and you carry them out.

use core::ptr;

use super::types::*;
use crate::ffi::boundary::{Handle, enter, enter_void, input, object, output, put};
use crate::ffi::vulkan::*;
use vma_core::allocator::{Algorithm, DefragmentationInfo, Interrupt, Move};
use vma_host::{Result, misuse};

const _: () = assert!(size_of::<Move>() == size_of::<VmaDefragmentationMove>());

const NO_MOVES: VmaDefragmentationPassMoveInfo =
    VmaDefragmentationPassMoveInfo { moveCount: 0, pMoves: ptr::null_mut() };

fn algorithm(flags: VmaDefragmentationFlags) -> Result<Algorithm> {
    use VmaDefragmentationFlagBits::*;
    let known = [
        (0, Algorithm::Balanced),
        (VMA_DEFRAGMENTATION_FLAG_ALGORITHM_FAST_BIT as u32, Algorithm::Fast),
        (VMA_DEFRAGMENTATION_FLAG_ALGORITHM_BALANCED_BIT as u32, Algorithm::Balanced),
        (VMA_DEFRAGMENTATION_FLAG_ALGORITHM_FULL_BIT as u32, Algorithm::Full),
        (VMA_DEFRAGMENTATION_FLAG_ALGORITHM_EXTENSIVE_BIT as u32, Algorithm::Extensive),
    ];
    let bits = flags & VMA_DEFRAGMENTATION_FLAG_ALGORITHM_MASK as u32;
    known.into_iter().find_map(|(bit, algorithm)| (bit == bits).then_some(algorithm)).ok_or_else(
        || {
            misuse!(
                ERROR_FEATURE_NOT_PRESENT,
                "flags {flags:#x} have more than one ALGORITHM bit",
                flags
            )
        },
    )
}

fn progress(has_more: bool) -> VkResult {
    if has_more { VkResult::INCOMPLETE } else { VkResult::SUCCESS }
}

/// Starts to defragment a custom pool, or all default pools.
///
/// The library only proposes moves, and you carry them out. Call `vmaBeginDefragmentationPass` and
/// `vmaEndDefragmentationPass` in turn until one of them returns `VK_SUCCESS`, and then destroy
/// `*pContext` with `vmaEndDefragmentation`.
///
/// Dedicated allocations, and allocations that are made after this call, are never moved, so any
/// thread may go on making and freeing those. Do not free an older allocation while
/// `vmaBeginDefragmentationPass` runs, nor while a pass lists it.
///
/// Fails with `VK_ERROR_FEATURE_NOT_PRESENT` for a linear pool.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaBeginDefragmentation(
    allocator: VmaAllocator,
    pInfo: *const VmaDefragmentationInfo,
    pContext: *mut VmaDefragmentationContext,
) -> VkResult {
    put(pContext, ptr::null_mut());
    enter("vmaBeginDefragmentation", allocator, |allocator, call| {
        let (info, output) = (input!(pInfo)?, output!(pContext)?);
        let known = VmaDefragmentationFlagBits::VMA_DEFRAGMENTATION_FLAG_ALGORITHM_MASK;
        allocator.messages.check_flags(call, info.flags, known as u32);
        let interrupt = |callback| Interrupt::new(callback, info.pBreakCallbackUserData);
        let context = allocator.begin_defragmentation(DefragmentationInfo {
            algorithm: algorithm(info.flags)?,
            pool: info.pool.object(),
            max_bytes: if info.maxBytesPerPass == 0 { u64::MAX } else { info.maxBytesPerPass },
            max_moves: if info.maxAllocationsPerPass == 0 {
                u32::MAX
            } else {
                info.maxAllocationsPerPass
            },
            only_movable: false,
            interrupt: info.pfnBreakCallback.map(interrupt),
        })?;
        output.set(VmaDefragmentationContext::of(context));
        Ok(())
    })
}

/// Ends a defragmentation, whether or not it has finished, and destroys its context.
///
/// If `pStats` is not null, it receives what the defragmentation achieved. If a pass is still open,
/// its moves are cancelled.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaEndDefragmentation(
    allocator: VmaAllocator,
    context: VmaDefragmentationContext,
    pStats: *mut VmaDefragmentationStats,
) {
    put(pStats, VmaDefragmentationStats::default());
    enter_void("vmaEndDefragmentation", allocator, |allocator, call| {
        let totals = allocator.end_defragmentation(call, object!(context)?);
        let totals = VmaDefragmentationStats {
            bytesMoved: totals.bytes_moved,
            bytesFreed: totals.bytes_freed,
            allocationsMoved: totals.allocations_moved,
            deviceMemoryBlocksFreed: totals.blocks_freed,
        };
        put(pStats, totals);
        Ok(())
    });
}

/// Fills `*pPassInfo` with the next moves to make.
///
/// Returns `VK_SUCCESS` if nothing is left to move; there is then no pass to end. Returns
/// `VK_INCOMPLETE` if there are moves. In that case:
///
/// 1. For each move, create a new buffer or image, bind it to `dstTmpAllocation` and copy the data;
///    or change the move's `operation`.
/// 2. Wait until the copies have finished, and destroy the old buffers and images, but not their
///    allocations.
/// 3. Call `vmaEndDefragmentationPass`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaBeginDefragmentationPass(
    allocator: VmaAllocator,
    context: VmaDefragmentationContext,
    pPassInfo: *mut VmaDefragmentationPassMoveInfo,
) -> VkResult {
    put(pPassInfo, NO_MOVES);
    enter("vmaBeginDefragmentationPass", allocator, |allocator, call| {
        let (context, output) = (object!(context)?, output!(pPassInfo)?);
        let moves = allocator.begin_pass(call, &context, || false)?;
        if !moves.is_empty() {
            output.set(VmaDefragmentationPassMoveInfo {
                moveCount: moves.len() as u32,
                pMoves: moves.cast(),
            });
        }
        Ok(progress(!moves.is_empty()))
    })
}

/// Ends a pass: applies the `operation` of each move, and releases the blocks that became empty.
///
/// `pPassInfo` is the struct that `vmaBeginDefragmentationPass` filled, and is cleared. Returns
/// `VK_INCOMPLETE` if anything was copied or destroyed, so that another pass may find more to move,
/// and otherwise `VK_SUCCESS`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaEndDefragmentationPass(
    allocator: VmaAllocator,
    context: VmaDefragmentationContext,
    pPassInfo: *mut VmaDefragmentationPassMoveInfo,
) -> VkResult {
    enter("vmaEndDefragmentationPass", allocator, |allocator, call| {
        let context = object!(context)?;
        output!(pPassInfo)?.set(NO_MOVES);
        allocator.end_pass(call, &context).map(progress)
    })
}
