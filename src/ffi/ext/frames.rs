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

/// Allocates mapped ranges of buffers for data that you write anew in every frame. You never free a
/// range: it is reused once the step in which you allocated it has completed. Any thread may use
/// per-frame memory at any time.
///
/// When its buffers are full, it creates another instead of waiting for the GPU. When it no longer
/// needs a buffer, it frees the memory but keeps the `VkBuffer`, so that the driver cannot give the
/// same handle to a new buffer. You may therefore keep a descriptor set for each `VkBuffer` that
/// you have seen, until you call `vmaxTrimFrameMemory`.
pub type VmaxFrameMemory = *mut VmaxFrameMemory_T;
pub struct VmaxFrameMemory_T;

handle!(VmaxFrameMemory => FrameMemory);

impl Owner for FrameMemory {
    fn report(&self, call: Call, error: &Error) -> VkResult {
        self.pool.report(call, error)
    }
}

/// Describes per-frame memory. It has the members of a `VmaxBufferPoolCreateInfo`, with these
/// differences:
///
/// - `sType` must be `VMAX_STRUCTURE_TYPE_FRAME_MEMORY_CREATE_INFO`.
/// - `timeline` must not be null. Its steps decide when ranges are reused.
/// - If `bufferSize` is enough for all frames in flight, all ranges lie in the same buffer.
/// - The memory is always mapped. A null `pAllocationCreateInfo` selects host-coherent memory for
///   sequential writes, which is device-local if the device has such memory. If you choose other
///   memory, call `vmaxFlushFrameMemory` before each submission.
pub type VmaxFrameMemoryCreateInfo = VmaxBufferPoolCreateInfo;

/// Creates per-frame memory and its first buffer. Destroy it with `vmaxDestroyFrameMemory`.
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

/// Destroys per-frame memory with all of its buffers and ranges, which the GPU must have finished
/// using. It does nothing if `frameMemory` is null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxDestroyFrameMemory(frameMemory: VmaxFrameMemory) {
    if let Some(frames) = frameMemory.object() {
        FrameMemory::destroy(frames, "vmaxDestroyFrameMemory");
    }
}

/// Allocates a mapped range of `size` bytes, which must not be 0. The range is valid until the open
/// step has completed. Most calls take no lock.
///
/// The range's offset is a multiple of the alignment that follows from the create info, and also of
/// `alignment` unless that is 0. `alignment` need not be a power of two, so it can be the stride of
/// a vertex.
///
/// After a failure, all of `*pRange` is zero.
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

/// Does the same as `vmaxAllocateFrameRange`, but the range is valid until `step` has completed.
/// That must be the open step or a later one.
///
/// Use it if you build a frame while an earlier one has not been submitted yet.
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

/// Makes what the host has written to all ranges of the open step available to the GPU. Call it
/// after writing them, and before you submit. In host-coherent memory, which is the default, this
/// is not needed and does nothing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxFlushFrameMemory(frameMemory: VmaxFrameMemory) -> VkResult {
    enter("vmaxFlushFrameMemory", frameMemory, |frames, _| frames.flush())
}

/// Destroys every buffer that has no range of an uncompleted step. A later buffer may get the
/// handle of a destroyed one, so discard the descriptor sets that you keep for each `VkBuffer`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxTrimFrameMemory(frameMemory: VmaxFrameMemory) {
    enter_void("vmaxTrimFrameMemory", frameMemory, |frames, _| {
        frames.pool.trim();
        Ok(())
    });
}

/// Fills `*pStatistics` with the buffers, counted as blocks, and the parts of them that uncompleted
/// steps use, counted as allocations.
///
/// Small ranges are not counted one by one. A thread takes 32 KiB at a time to cut them from, and
/// each such part is one allocation, as is each large range.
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
