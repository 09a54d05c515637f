//! Virtual blocks: the placement algorithms alone, for ranges of anything.

use core::ffi::{c_char, c_void};
use core::{mem, ptr};

use super::statistics::free_string;
use super::types::*;
use crate::ffi::boundary::{Handle, input, no_owner, object, output, put};
use crate::ffi::vulkan::*;
use vma_core::allocator::{AllocationFlags, Call, VirtualBlock};
use vma_host::Result;

/// Runs the body of the exported function `call`, and reports its error.
///
/// Calls on one block do not overlap, so the body has it to itself. The message callback may query
/// the block, and therefore runs only once that borrow has ended.
#[inline(always)]
pub(crate) unsafe fn enter(
    call: Call,
    virtualBlock: VmaVirtualBlock,
    body: impl FnOnce(&mut VirtualBlock) -> Result,
) -> VkResult {
    let Some(block) = virtualBlock.object() else { return no_owner(call) };
    let Err(error) = body(&mut *block.as_raw()) else { return VkResult::SUCCESS };
    if block.messages.wants(&error) {
        block.messages.copy().report(call, &error);
    }
    error.code
}

/// [`enter`], for a function that returns nothing.
#[inline(always)]
unsafe fn enter_void(
    call: Call,
    virtualBlock: VmaVirtualBlock,
    body: impl FnOnce(&mut VirtualBlock) -> Result,
) {
    let _ = enter(call, virtualBlock, body);
}

/// Destroys a virtual block. Allocations that are left are reported as leaks;
/// `vmaClearVirtualBlock` frees them quietly.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaDestroyVirtualBlock(virtualBlock: VmaVirtualBlock) {
    if let Some(block) = virtualBlock.object() {
        VirtualBlock::destroy(block, "vmaDestroyVirtualBlock");
    }
}

/// Whether the block has no allocations.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaIsVirtualBlockEmpty(virtualBlock: VmaVirtualBlock) -> VkBool32 {
    let mut empty = true;
    enter_void("vmaIsVirtualBlockEmpty", virtualBlock, |block| {
        empty = block.is_empty();
        Ok(())
    });
    empty.into()
}

/// Allocates a range, and gives its offset if `pOffset` is not null.
///
/// Fails with `VK_ERROR_OUT_OF_DEVICE_MEMORY`, and an offset of `UINT64_MAX`, only if no gap fits.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaVirtualAllocate(
    virtualBlock: VmaVirtualBlock,
    pCreateInfo: *const VmaVirtualAllocationCreateInfo,
    pAllocation: *mut VmaVirtualAllocation,
    pOffset: *mut VkDeviceSize,
) -> VkResult {
    put(pAllocation, 0);
    put(pOffset, u64::MAX);
    let call = "vmaVirtualAllocate";
    let known = (AllocationFlags::STRATEGIES | AllocationFlags::MIN_TIME).bits();
    if let (Some(block), Some(info)) = (virtualBlock.object(), pCreateInfo.as_ref())
        && info.flags & !known != 0
    {
        block.messages.copy().check_flags(call, info.flags, known);
    }
    enter(call, virtualBlock, |block| {
        let (info, output) = (input!(pCreateInfo)?, output!(pAllocation)?);
        let flags = AllocationFlags::from_bits_retain(info.flags);
        let allocation = block.allocate(info.size, info.alignment, flags)?;
        allocation.data.set(info.pUserData);
        output.set(VmaVirtualAllocation::of(allocation));
        put(pOffset, allocation.offset());
        Ok(())
    })
}

/// Frees a range. A second free is reported and ignored, unless the handle has been given out again.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaVirtualFree(
    virtualBlock: VmaVirtualBlock,
    allocation: VmaVirtualAllocation,
) {
    enter_void("vmaVirtualFree", virtualBlock, |block| {
        allocation.object().map_or(Ok(()), |allocation| block.free(allocation))
    });
}

/// Frees all of the block's ranges.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaClearVirtualBlock(virtualBlock: VmaVirtualBlock) {
    enter_void("vmaClearVirtualBlock", virtualBlock, |block| {
        block.clear();
        Ok(())
    });
}

/// Tells where a range lies.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaGetVirtualAllocationInfo(
    virtualBlock: VmaVirtualBlock,
    allocation: VmaVirtualAllocation,
    pVirtualAllocInfo: *mut VmaVirtualAllocationInfo,
) {
    enter_void("vmaGetVirtualAllocationInfo", virtualBlock, |_| {
        let output = output!(pVirtualAllocInfo)?;
        let range = object!(allocation).and_then(VirtualBlock::check);
        let range = range.inspect_err(|_| output.set(mem::zeroed()))?;
        let (offset, size, pUserData) = (range.offset(), range.size(), range.data.get());
        output.set(VmaVirtualAllocationInfo { offset, size, pUserData });
        Ok(())
    });
}

/// Stores any value with a range.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaSetVirtualAllocationUserData(
    virtualBlock: VmaVirtualBlock,
    allocation: VmaVirtualAllocation,
    pUserData: *mut c_void,
) {
    enter_void("vmaSetVirtualAllocationUserData", virtualBlock, |_| {
        VirtualBlock::check(object!(allocation)?).map(|range| range.data.set(pUserData))
    });
}

/// Gives the block's counters. It counts as one block.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaGetVirtualBlockStatistics(
    virtualBlock: VmaVirtualBlock,
    pStats: *mut VmaStatistics,
) {
    enter_void("vmaGetVirtualBlockStatistics", virtualBlock, |block| {
        output!(pStats)?.set(block.counts().into());
        Ok(())
    });
}

/// Gives the block's detailed figures, for which it may visit every range.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaCalculateVirtualBlockStatistics(
    virtualBlock: VmaVirtualBlock,
    pStats: *mut VmaDetailedStatistics,
) {
    enter_void("vmaCalculateVirtualBlockStatistics", virtualBlock, |block| {
        output!(pStats)?.set(block.statistics().into());
        Ok(())
    });
}

/// Describes the block in JSON; with `detailedMap`, down to each range.
///
/// Free the string with `vmaFreeVirtualBlockStatsString`. It is null if host memory ran out.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaBuildVirtualBlockStatsString(
    virtualBlock: VmaVirtualBlock,
    ppStatsString: *mut *mut c_char,
    detailedMap: VkBool32,
) {
    put(ppStatsString, ptr::null_mut());
    enter_void("vmaBuildVirtualBlockStatsString", virtualBlock, |block| {
        output!(ppStatsString)?.set(block.json(detailedMap != 0)?.into_raw().cast());
        Ok(())
    });
}

/// Frees a string from `vmaBuildVirtualBlockStatsString` of the same block.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaFreeVirtualBlockStatsString(
    virtualBlock: VmaVirtualBlock,
    pStatsString: *mut c_char,
) {
    enter_void("vmaFreeVirtualBlockStatsString", virtualBlock, |block| {
        free_string(block.host(), pStatsString);
        Ok(())
    });
}
