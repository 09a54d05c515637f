//! Per-frame memory: mapped ranges for uniforms and dynamic vertices, which you never free.

use core::ptr;

use super::ranges::{VmaxBufferPoolCreateInfo, VmaxBufferRange};
use super::structure::VMAX_STRUCTURE_TYPE_FRAME_MEMORY_CREATE_INFO;
use crate::ffi::boundary::{Handle, Output, Owner, enter, enter_void, handle, output, put, tagged};
use crate::ffi::vma::types::*;
use crate::ffi::vulkan::*;
use vma_core::allocator::Call;
use vma_host::Error;
use vma_services::ranges::{FrameMemory, Totals};

/// Hands out ranges that last until the timeline's open step has completed.
///
/// It grows instead of failing or waiting, and frees the memory of buffers that it no longer needs.
/// Their handles are not handed out again until you trim it, so you may keep a descriptor set for
/// each `VkBuffer`. Any thread may use it.
pub type VmaxFrameMemory = *mut VmaxFrameMemory_T;
pub struct VmaxFrameMemory_T;

handle!(VmaxFrameMemory => FrameMemory);

impl Owner for FrameMemory {
    fn report(&self, call: Call, error: &Error) -> VkResult {
        self.pool.report(call, error)
    }
}

/// Describes per-frame memory as one does a buffer pool, but for these members:
///
/// - `sType` is `VMAX_STRUCTURE_TYPE_FRAME_MEMORY_CREATE_INFO`.
/// - `timeline` is required, and says when ranges may be reused.
/// - With a `bufferSize` that holds all frames in flight, the first buffer stays the only one.
/// - The memory is always mapped. A null `pAllocationCreateInfo` is coherent memory for sequential
///   writes, device-local if there is such. With any other, call `vmaxFlushFrameMemory`.
pub type VmaxFrameMemoryCreateInfo = VmaxBufferPoolCreateInfo;

/// Creates per-frame memory and its first buffer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxCreateFrameMemory(
    allocator: VmaAllocator,
    pCreateInfo: *const VmaxFrameMemoryCreateInfo,
    pFrameMemory: *mut VmaxFrameMemory,
) -> VkResult {
    put(pFrameMemory, ptr::null_mut());
    enter("vmaxCreateFrameMemory", allocator, |allocator, call| {
        let info = tagged!(pCreateInfo, VMAX_STRUCTURE_TYPE_FRAME_MEMORY_CREATE_INFO)?;
        let (info, output) = (info.decode(allocator)?, output!(pFrameMemory)?);
        output.set(VmaxFrameMemory::of(FrameMemory::new(allocator, call, info)?));
        Ok(())
    })
}

/// Destroys per-frame memory, unless it is null, with all its buffers. The GPU must be done.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxDestroyFrameMemory(frameMemory: VmaxFrameMemory) {
    if let Some(frames) = frameMemory.object() {
        FrameMemory::destroy(frames, "vmaxDestroyFrameMemory");
    }
}

/// Allocates `size` mapped bytes for the open step. Most calls take no lock.
///
/// `alignment` is 0, or any number that the offset must be a multiple of besides the alignment of
/// the create info, such as the stride of a vertex. After a failure `*pRange` is all zero.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxAllocateFrameRange(
    frameMemory: VmaxFrameMemory,
    size: VkDeviceSize,
    alignment: VkDeviceSize,
    pRange: *mut VmaxBufferRange,
) -> VkResult {
    if let (Some(frames), Some(output)) = (frameMemory.object(), Output::new(pRange))
        && let Some(place) = frames.allocate_quickly(size, alignment)
    {
        output.set(VmaxBufferRange::new(place, size, ptr::null_mut()));
        return VkResult::SUCCESS;
    }
    allocate_slowly(frameMemory, size, alignment, pRange)
}

/// Has its caller's signature, so that the fast path ends in a jump and needs no stack frame.
#[cold]
#[inline(never)]
unsafe extern "C" fn allocate_slowly(
    frameMemory: VmaxFrameMemory,
    size: VkDeviceSize,
    alignment: VkDeviceSize,
    pRange: *mut VmaxBufferRange,
) -> VkResult {
    allocate("vmaxAllocateFrameRange", frameMemory, None, size, alignment, pRange)
}

/// `vmaxAllocateFrameRange` for `step`, which is the open step or a later one: for a frame that is
/// built while an earlier one has yet to be submitted. The range lasts until `step` has completed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxAllocateFrameRangeForStep(
    frameMemory: VmaxFrameMemory,
    step: u64,
    size: VkDeviceSize,
    alignment: VkDeviceSize,
    pRange: *mut VmaxBufferRange,
) -> VkResult {
    allocate("vmaxAllocateFrameRangeForStep", frameMemory, Some(step), size, alignment, pRange)
}

#[inline(always)]
unsafe fn allocate(
    call: Call,
    frameMemory: VmaxFrameMemory,
    step: Option<u64>,
    size: VkDeviceSize,
    alignment: VkDeviceSize,
    pRange: *mut VmaxBufferRange,
) -> VkResult {
    put(pRange, VmaxBufferRange::default());
    enter(call, frameMemory, |frames, call| {
        let (output, place) = (output!(pRange)?, frames.allocate(call, step, size, alignment)?);
        output.set(VmaxBufferRange::new(place, size, ptr::null_mut()));
        Ok(())
    })
}

/// Flushes all ranges of the open step. Call it after writing them and before the submission.
/// Coherent memory, which is the default, does not need it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxFlushFrameMemory(frameMemory: VmaxFrameMemory) -> VkResult {
    enter("vmaxFlushFrameMemory", frameMemory, |frames, _| frames.flush())
}

/// Destroys every buffer that no step in flight uses. Later buffers may have the same handles, so
/// make your descriptor sets anew.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxTrimFrameMemory(frameMemory: VmaxFrameMemory) {
    enter_void("vmaxTrimFrameMemory", frameMemory, |frames, _| {
        frames.pool.trim();
        Ok(())
    });
}

/// Counts the buffers as blocks, and as allocations the slices, of 32 KiB or of one large range,
/// that threads have taken for steps that have not completed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxGetFrameMemoryStatistics(
    frameMemory: VmaxFrameMemory,
    pStatistics: *mut VmaStatistics,
) {
    put(pStatistics, Totals::default().into());
    enter_void("vmaxGetFrameMemoryStatistics", frameMemory, |frames, _| {
        output!(pStatistics)?.set(frames.pool.totals().into());
        Ok(())
    });
}
