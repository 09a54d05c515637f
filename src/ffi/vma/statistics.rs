//! Statistics, budgets and checks. All figures are exact once the calls that changed them return.

use core::ffi::c_char;
use core::ptr::{self, NonNull};

use super::types::*;
use crate::ffi::boundary::{enter, enter_void, output, put};
use crate::ffi::vulkan::*;
use vma_host::Host;

/// Fills `*pStats` with detailed figures for each memory type, each heap and the whole allocator.
///
/// It visits every block, and sometimes every allocation. For figures in every frame, use
/// `vmaGetHeapBudgets`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaCalculateStatistics(
    allocator: VmaAllocator,
    pStats: *mut VmaTotalStatistics,
) {
    enter_void("vmaCalculateStatistics", allocator, |allocator, _| {
        let (output, all) = (output!(pStats)?, allocator.statistics());
        output.set(VmaTotalStatistics {
            memoryType: all.types.map(Into::into),
            memoryHeap: all.heaps.map(Into::into),
            total: all.total.into(),
        });
        Ok(())
    });
}

/// Tells how much of each heap is in use, and how much the process can use. It is cheap enough to
/// call in every frame.
///
/// `pBudgets` must have room for one element for each heap of the device; an array of
/// `VK_MAX_MEMORY_HEAPS` always has.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaGetHeapBudgets(allocator: VmaAllocator, pBudgets: *mut VmaBudget) {
    enter_void("vmaGetHeapBudgets", allocator, |allocator, _| {
        output!(pBudgets)?;
        for (heap, (counts, usage, budget)) in allocator.heap_budgets().enumerate() {
            pBudgets.add(heap).write(VmaBudget { statistics: counts.into(), usage, budget });
        }
        Ok(())
    });
}

/// Checks that nothing has written past the end of an allocation, in all pools of the memory types
/// whose bits are set in `memoryTypeBits`.
///
/// This works only in host-visible, host-coherent memory, and only if the allocator has a margin
/// and corruption detection. Turn those on in `VmaxConfig`, with the macros `VMA_DEBUG_MARGIN` and
/// `VMA_DEBUG_DETECT_CORRUPTION`, or with `VMA_RS_DEBUG=margin=16,detect_corruption` in the
/// environment.
///
/// Returns `VK_SUCCESS` if all margins are intact, `VK_ERROR_UNKNOWN` if one was overwritten, and
/// `VK_ERROR_FEATURE_NOT_PRESENT` if none of the memory types can be checked.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaCheckCorruption(
    allocator: VmaAllocator,
    memoryTypeBits: u32,
) -> VkResult {
    enter("vmaCheckCorruption", allocator, |allocator, _| {
        allocator.check_corruption(memoryTypeBits, None)
    })
}

/// Describes the allocator's heaps and memory types as JSON in VMA's format, which `vma-tool` can
/// display. If `detailedMap` is true, every block and allocation is listed too.
///
/// You own the null-terminated `*ppStatsString`; free it with `vmaFreeStatsString`. It is null if
/// host memory ran out.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaBuildStatsString(
    allocator: VmaAllocator,
    ppStatsString: *mut *mut c_char,
    detailedMap: VkBool32,
) {
    put(ppStatsString, ptr::null_mut());
    enter_void("vmaBuildStatsString", allocator, |allocator, _| {
        output!(ppStatsString)?.set(allocator.json(detailedMap != 0)?.into_raw().cast());
        Ok(())
    });
}

/// Frees a string that `vmaBuildStatsString` made for the same allocator. The string may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaFreeStatsString(allocator: VmaAllocator, pStatsString: *mut c_char) {
    enter_void("vmaFreeStatsString", allocator, |allocator, _| {
        free_string(allocator.host, pStatsString);
        Ok(())
    });
}

pub(super) unsafe fn free_string(host: Host, string: *mut c_char) {
    if let Some(string) = NonNull::new(string) {
        host.free_raw(string.cast());
    }
}
