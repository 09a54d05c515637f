//! Per-frame memory: mapped ranges for uniforms and dynamic vertices, which you never free.

use core::ffi::c_void;
use core::ptr;

use super::ranges::VmaxBufferRange;
use super::structure::VMAX_STRUCTURE_TYPE_FRAME_MEMORY_CREATE_INFO;
use super::timeline::{VmaxTimeline, timeline_of};
use crate::allocator::{Call, Options, ToOptions};
use crate::device::MemoryUsage;
use crate::ffi::boundary::{
    Handle, Output, Owner, enter, enter_void, handle, input, output, put, tagged,
};
use crate::ffi::vma::config::VmaxStructureType;
use crate::ffi::vma::types::*;
use crate::ffi::vulkan::*;
use crate::host::Error;
use crate::services::ranges::{BufferKind, BufferPoolInfo, FrameMemory};

/// Hands out ranges that last until the timeline's open step has completed.
///
/// It grows instead of failing or waiting. Its buffers stay until you trim or destroy it, so you
/// may keep a descriptor set for each. Any thread may use it.
pub type VmaxFrameMemory = *mut VmaxFrameMemory_T;
pub struct VmaxFrameMemory_T;

handle!(VmaxFrameMemory => FrameMemory);

impl Owner for FrameMemory {
    fn report(&self, call: Call, error: &Error) -> VkResult {
        self.pool.report(call, error)
    }
}

/// Describes per-frame memory. `timeline` and `usage` are required.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct VmaxFrameMemoryCreateInfo {
    /// `VMAX_STRUCTURE_TYPE_FRAME_MEMORY_CREATE_INFO`.
    pub sType: VmaxStructureType,
    /// Null.
    pub pNext: *const c_void,
    /// Says when ranges may be reused.
    pub timeline: VmaxTimeline,
    /// Of the buffers. Every range is aligned as Vulkan asks for these uses, and to at least 16.
    pub usage: VkBufferUsageFlags,
    /// A power of two that every offset and device address is a multiple of, or 0.
    pub minAlignment: VkDeviceSize,
    /// Of the first buffer; 0 is 1 MiB. If it holds all frames in flight, it stays the only one.
    pub bufferSize: VkDeviceSize,
    /// The buffers' memory, which is always mapped. Null is coherent memory for sequential writes,
    /// device-local if there is such. With any other, call `vmaxFlushFrameMemory`.
    pub pAllocationCreateInfo: *const VmaAllocationCreateInfo,
    /// With 2 or more, the buffers have `VK_SHARING_MODE_CONCURRENT`.
    pub queueFamilyIndexCount: u32,
    /// The families that share the buffers.
    pub pQueueFamilyIndices: *const u32,
}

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
        let required = VkMemoryPropertyFlags::HOST_COHERENT;
        let coherent = Options { usage: MemoryUsage::AUTO, required, ..Options::default() };
        let kind = BufferKind {
            usage: info.usage,
            min_alignment: info.minAlignment,
            options: info.pAllocationCreateInfo.as_ref().map_or(coherent, ToOptions::to_options),
            queue_families: input!(info.pQueueFamilyIndices, info.queueFamilyIndexCount)?,
        };
        let timeline = timeline_of(allocator, info.timeline)?;
        let info =
            BufferPoolInfo { kind, buffer_size: info.bufferSize, timeline, keeps_buffers: true };
        output!(pFrameMemory)?.set(VmaxFrameMemory::of(FrameMemory::new(allocator, call, info)?));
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
/// `alignment` is 0, or a power of two that the offset must be a multiple of besides that of the
/// create info. After a failure `*pRange` is all zero.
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
    put(pRange, VmaxBufferRange::default());
    enter("vmaxAllocateFrameRange", frameMemory, |frames, call| {
        output!(pRange)?.set(VmaxBufferRange::new(
            frames.allocate(call, size, alignment)?,
            size,
            ptr::null_mut(),
        ));
        Ok(())
    })
}

/// Flushes all ranges of the open step. Call it after writing them and before the submission.
/// Coherent memory, which is the default, does not need it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxFlushFrameMemory(frameMemory: VmaxFrameMemory) -> VkResult {
    enter("vmaxFlushFrameMemory", frameMemory, |frames, _| frames.flush())
}

/// Destroys every buffer that no step in flight uses, as after an unusually large frame.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxTrimFrameMemory(frameMemory: VmaxFrameMemory) {
    enter_void("vmaxTrimFrameMemory", frameMemory, |frames, call| {
        frames.pool.trim(call);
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
    enter_void("vmaxGetFrameMemoryStatistics", frameMemory, |frames, _| {
        output!(pStatistics)?.set(frames.pool.totals().into());
        Ok(())
    });
}
