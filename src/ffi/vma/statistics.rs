//! Statistics, budgets and checks. All figures are exact once the calls that changed them return.

use core::ffi::c_char;
use core::ptr::{self, NonNull};

use super::types::*;
use crate::ffi::boundary::{enter, enter_void, output, put};
use crate::ffi::vulkan::*;
use vma_host::Host;

/// Gives detailed figures for each memory type and heap, and in all. It visits every block, and
/// the allocations too if the smallest or the largest has been freed since the last call.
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

/// Fills one element for each heap of the device. It takes no lock, and suits every frame.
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

/// Checks the margins of all allocations in the given memory types, custom pools included.
///
/// Returns `VK_ERROR_UNKNOWN` if one was overwritten, and `VK_ERROR_FEATURE_NOT_PRESENT` if none
/// of the types is guarded: that takes a margin, corruption detection and host-coherent memory.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaCheckCorruption(
    allocator: VmaAllocator,
    memoryTypeBits: u32,
) -> VkResult {
    enter("vmaCheckCorruption", allocator, |allocator, _| {
        allocator.check_corruption(memoryTypeBits, None)
    })
}

/// Describes the allocator in JSON, in VMA's format; with `detailedMap`, down to each allocation.
///
/// Free the string with `vmaFreeStatsString`. It is null if host memory ran out.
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

/// Frees a string from `vmaBuildStatsString` of the same allocator.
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
