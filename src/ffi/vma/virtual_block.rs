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

/// Destroys a virtual block. `virtualBlock` may be null.
///
/// Allocations that still exist are reported as leaks. To drop them without a report, call
/// `vmaClearVirtualBlock` first.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaDestroyVirtualBlock(virtualBlock: VmaVirtualBlock) {
    if let Some(block) = virtualBlock.object() {
        VirtualBlock::destroy(block, "vmaDestroyVirtualBlock");
    }
}

/// Returns `VK_TRUE` if the virtual block has no allocations.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaIsVirtualBlockEmpty(virtualBlock: VmaVirtualBlock) -> VkBool32 {
    let mut empty = true;
    enter_void("vmaIsVirtualBlockEmpty", virtualBlock, |block| {
        empty = block.is_empty();
        Ok(())
    });
    empty.into()
}

/// Allocates a range of a virtual block. Free `*pAllocation` with `vmaVirtualFree`.
///
/// If `pOffset` is not null, it receives the range's offset, or `UINT64_MAX` after a failure. Fails
/// with `VK_ERROR_OUT_OF_DEVICE_MEMORY` if no free range is large enough, although no device memory
/// is involved.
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

/// Frees a range of a virtual block. `allocation` may be null.
///
/// Freeing a range twice is an error, which the library can report and ignore only until it has
/// reused the handle for another range.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaVirtualFree(
    virtualBlock: VmaVirtualBlock,
    allocation: VmaVirtualAllocation,
) {
    enter_void("vmaVirtualFree", virtualBlock, |block| {
        allocation.object().map_or(Ok(()), |allocation| block.free(allocation))
    });
}

/// Frees all ranges of a virtual block at once. Their handles become invalid.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaClearVirtualBlock(virtualBlock: VmaVirtualBlock) {
    enter_void("vmaClearVirtualBlock", virtualBlock, |block| {
        block.clear();
        Ok(())
    });
}

/// Fills `*pVirtualAllocInfo` with a range's offset, size and user data.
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

/// Replaces the value that comes back in `VmaVirtualAllocationInfo::pUserData`. It may be anything,
/// null included: the library never reads or frees what it points to.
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

/// Fills `*pStats` with the number and total size of a virtual block's ranges. `blockCount` is 1,
/// and `blockBytes` is the size of the block.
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

/// Fills `*pStats` with a virtual block's detailed figures. It may visit every range, so
/// `vmaGetVirtualBlockStatistics` is better for every frame.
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

/// Describes a virtual block as JSON. If `detailedMap` is true, every range is listed too.
///
/// You own the null-terminated `*ppStatsString`; free it with `vmaFreeVirtualBlockStatsString`. It
/// is null if host memory ran out.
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

/// Frees a string that `vmaBuildVirtualBlockStatsString` made for the same block. The string may be
/// null.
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
