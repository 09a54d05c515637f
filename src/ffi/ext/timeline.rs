//! The timeline, which tracks what the GPU has finished, and deferred destruction.

use core::ffi::c_void;
use core::{iter, ptr};

use super::structure::VMAX_STRUCTURE_TYPE_TIMELINE_CREATE_INFO;
use crate::ffi::boundary::{
    Handle, Owner, enter, enter_void, handle, input, output, put, required, tagged,
};
use crate::ffi::vma::config::VmaxStructureType;
use crate::ffi::vma::types::*;
use crate::ffi::vulkan::*;
use vma_core::allocator::{Allocator, Call};
use vma_host::{Error, Ptr, Result, misuse};
use vma_services::timeline::{Garbage, Signal, Timeline};

/// Tracks which of your submissions the GPU has completed, so that the services know when memory
/// may be reused or destroyed.
///
/// It divides your work into *steps*, usually one for each frame, and numbers them from 1. Whatever
/// you hand to a service belongs to the *open* step, which `vmaxEndStep` ends. A step has
/// *completed* once its fence or semaphore has been signalled and all earlier steps have completed.
///
/// Any thread may use a timeline at any time. It checks your fences and semaphores only in the
/// functions that end a step, in `vmaxPollTimeline` and `vmaxWaitTimeline`, and in those functions
/// of a service that say that they wait.
pub type VmaxTimeline = *mut VmaxTimeline_T;
pub struct VmaxTimeline_T;

handle!(VmaxTimeline => Timeline);

impl Owner for Timeline {
    fn report(&self, call: Call, error: &Error) -> VkResult {
        self.allocator().report(call, error)
    }
}

/// The timeline that a service's create info names, if any. It must be of the same allocator.
pub unsafe fn timeline_of(
    allocator: Ptr<Allocator>,
    timeline: VmaxTimeline,
) -> Result<Option<Ptr<Timeline>>> {
    match timeline.object() {
        Some(foreign) if foreign.allocator() != allocator => {
            Err(misuse!(ERROR_INITIALIZATION_FAILED, "the timeline belongs to another allocator"))
        }
        timeline => Ok(timeline),
    }
}

/// Describes a timeline. There are no settings, so you may pass null in its place.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct VmaxTimelineCreateInfo {
    /// Must be `VMAX_STRUCTURE_TYPE_TIMELINE_CREATE_INFO`.
    pub sType: VmaxStructureType,
    /// Reserved for later versions. Set it to null.
    pub pNext: *const c_void,
}

/// The fence or semaphore that a submission signals. Set either `semaphore` or `fence`, not both.
///
/// The fence or semaphore stays yours. Keep it alive until the timeline has found its step
/// completed, or has been destroyed.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct VmaxSignal {
    /// A timeline semaphore, or null if you give a fence.
    pub semaphore: VkSemaphore,
    /// The value that the submission signals `semaphore` with. It must be above 0. It is ignored
    /// for a fence.
    pub value: u64,
    /// A fence, or null if you give a semaphore.
    ///
    /// You may reset the fence and give it again for a later step, which tells the timeline that
    /// the earlier step is done. Between the reset and that call, however, a wait for the earlier
    /// step would never return. So let the timeline see the fence signalled before you reset it:
    /// wait with `vmaxWaitTimeline`, or call `vmaxPollTimeline` after your own wait.
    pub fence: VkFence,
}

impl VmaxSignal {
    pub fn decode(&self) -> Result<Signal> {
        match (self.semaphore != VkSemaphore::null(), self.fence != VkFence::null()) {
            (true, false) => Ok(Signal::Semaphore(self.semaphore, self.value)),
            (false, true) => Ok(Signal::Fence(self.fence)),
            _ => Err(misuse!(
                ERROR_INITIALIZATION_FAILED,
                "a VmaxSignal needs either a semaphore or a fence, but not both"
            )),
        }
    }
}

/// A function of yours that destroys an object, such as an image view, for `vmaxDestroyLater`.
/// `pUserData` is the value that you gave to that call.
///
/// It runs on whichever thread ends a step, polls or waits for one, or destroys the timeline. No
/// lock of the library is held, so it may call the library. Other threads that end a step or wait
/// for one block until it returns, so it must not take a lock that they hold during those calls.
pub type PFN_vmaxDestroyFunction = Option<unsafe extern "system" fn(pUserData: *mut c_void)>;

/// Creates a timeline, whose open step is 1. Destroy it with `vmaxDestroyTimeline`.
///
/// `pCreateInfo` may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxCreateTimeline(
    allocator: VmaAllocator,
    pCreateInfo: *const VmaxTimelineCreateInfo,
    pTimeline: *mut VmaxTimeline,
) -> VkResult {
    put(pTimeline, ptr::null_mut());
    enter("vmaxCreateTimeline", allocator, |allocator, _| {
        if !pCreateInfo.is_null() {
            tagged!(pCreateInfo, VMAX_STRUCTURE_TYPE_TIMELINE_CREATE_INFO)?;
        }
        output!(pTimeline)?.set(VmaxTimeline::of(Timeline::new(allocator)?));
        Ok(())
    })
}

/// Destroys a timeline, after carrying out all of its deferred destructions, whether or not their
/// steps have completed. It does nothing if `timeline` is null.
///
/// It does not wait for the GPU, which must have finished all steps unless the device is lost.
/// Destroy the services that use the timeline before it, and the allocator after it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxDestroyTimeline(timeline: VmaxTimeline) {
    if let Some(timeline) = timeline.object() {
        Timeline::destroy(timeline);
    }
}

/// Ends the open step, and opens the next. Call it after you have submitted the step's commands.
///
/// `pSignal` names the fence or semaphore that the submission signals. Null means that the GPU has
/// already finished the work, as it has after `vkQueueWaitIdle`. `pStep` may be null; otherwise it
/// receives the number of the step that was ended.
///
/// The call also checks which steps have completed, without waiting for the GPU, and carries out
/// their deferred destructions. So a frame loop need not call `vmaxPollTimeline`.
///
/// After any error but `VK_ERROR_DEVICE_LOST`, the step is still open.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxEndStep(
    timeline: VmaxTimeline,
    pSignal: *const VmaxSignal,
    pStep: *mut u64,
) -> VkResult {
    put(pStep, 0);
    enter("vmaxEndStep", timeline, |timeline, _| {
        let signal = pSignal.as_ref().map_or(Ok(Signal::Done), VmaxSignal::decode)?;
        end_step(&timeline, iter::once(signal), pStep)
    })
}

/// Does the same as `vmaxEndStep`, for a step that has submissions to several queues. The step
/// completes when all `signalCount` elements of `pSignals` have been signalled.
///
/// A `signalCount` of 0 means that the GPU has already finished the work. `pStep` may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxEndStepWithSignals(
    timeline: VmaxTimeline,
    signalCount: u32,
    pSignals: *const VmaxSignal,
    pStep: *mut u64,
) -> VkResult {
    put(pStep, 0);
    enter("vmaxEndStepWithSignals", timeline, |timeline, _| {
        let signals = input!(pSignals, signalCount)?.iter().map(VmaxSignal::decode);
        signals.clone().try_for_each(|signal| signal.map(drop))?;
        let or_done = signals.flatten().chain((signalCount == 0).then_some(Signal::Done));
        end_step(&timeline, or_done, pStep)
    })
}

unsafe fn end_step(
    timeline: &Timeline,
    signals: impl Iterator<Item = Signal> + Clone,
    pStep: *mut u64,
) -> Result {
    put(pStep, timeline.end_step(signals)?);
    timeline.allocator().take_back_expired();
    Ok(())
}

/// Checks which steps have completed, without waiting, and carries out their deferred destructions.
/// If another thread is already doing that, the call leaves the destructions to it.
///
/// `pCompleted` may be null; otherwise it receives the latest step that has completed, or 0 if none
/// has.
///
/// Once the driver has reported a lost device, this function and every wait return
/// `VK_ERROR_DEVICE_LOST` at once.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxPollTimeline(
    timeline: VmaxTimeline,
    pCompleted: *mut u64,
) -> VkResult {
    put(pCompleted, 0);
    enter("vmaxPollTimeline", timeline, |timeline, _| {
        timeline.poll().map(|completed| put(pCompleted, completed))
    })
}

/// Waits until `step` has completed, and until its deferred destructions have been carried out, by
/// this thread or another. The step must have been ended. Step 0 counts as completed from the
/// start.
///
/// Returns `VK_TIMEOUT` if the step has not completed after `timeout` nanoseconds. With
/// `UINT64_MAX` there is no time limit.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxWaitTimeline(
    timeline: VmaxTimeline,
    step: u64,
    timeout: u64,
) -> VkResult {
    enter("vmaxWaitTimeline", timeline, |timeline, _| {
        Ok(if timeline.wait(step, timeout)? { VkResult::SUCCESS } else { VkResult::TIMEOUT })
    })
}

/// Returns the number of the open step, which is the one that the next `vmaxEndStep` ends.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxGetOpenStep(timeline: VmaxTimeline) -> u64 {
    let mut open = 0;
    enter_void("vmaxGetOpenStep", timeline, |timeline, _| {
        open = timeline.open_step();
        Ok(())
    });
    open
}

/// Takes over a buffer and its allocation, and destroys them as `vmaDestroyBuffer` does once the
/// open step has completed. Either handle may be null.
///
/// A timeline destroys objects one at a time, in the order in which you handed them over.
///
/// The buffer may be movable, and may have unfinished transfers in any transfer context. Its
/// destruction then also waits for its readbacks, and for its uploads that are open or under way.
/// Uploads that are still pending when the step completes are dropped. If `allocation` is null they
/// are waited for too, since another resource may see the same memory.
///
/// What you hand over later does not wait with the buffer, unless it might free the buffer's
/// memory: that is, if `allocation` is null, imported, or was not made for a buffer or an image.
///
/// After a failure, such as `VK_ERROR_OUT_OF_HOST_MEMORY`, both handles are still yours.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxDestroyBufferLater(
    timeline: VmaxTimeline,
    buffer: VkBuffer,
    allocation: VmaAllocation,
) -> VkResult {
    enter("vmaxDestroyBufferLater", timeline, |timeline, _| {
        timeline.defer(Garbage::Buffer(buffer, allocation.object()))
    })
}

/// Takes over an image and its allocation, and destroys them as `vmaDestroyImage` does once the
/// open step has completed. Either handle may be null.
///
/// What `vmaxDestroyBufferLater` says about order, transfers and failure holds here too.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxDestroyImageLater(
    timeline: VmaxTimeline,
    image: VkImage,
    allocation: VmaAllocation,
) -> VkResult {
    enter("vmaxDestroyImageLater", timeline, |timeline, _| {
        timeline.defer(Garbage::Image(image, allocation.object()))
    })
}

/// Takes over an allocation, and frees it as `vmaFreeMemory` does once the open step has completed.
/// It does nothing if `allocation` is null. After a failure the allocation is still yours.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxFreeMemoryLater(
    timeline: VmaxTimeline,
    allocation: VmaAllocation,
) -> VkResult {
    enter("vmaxFreeMemoryLater", timeline, |timeline, _| {
        allocation.object().map_or(Ok(()), |it| timeline.defer(Garbage::Allocation(it)))
    })
}

/// Calls `pfnDestroy` with `pUserData` once the open step has completed. Use it for objects that
/// have no function of their own here, such as views and pipelines.
///
/// `pUserData` may be any value, and what it points to must stay valid until `pfnDestroy` runs.
/// After a failure, `pfnDestroy` is never called.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxDestroyLater(
    timeline: VmaxTimeline,
    pfnDestroy: PFN_vmaxDestroyFunction,
    pUserData: *mut c_void,
) -> VkResult {
    enter("vmaxDestroyLater", timeline, |timeline, _| {
        timeline.defer(Garbage::Callback(required!(pfnDestroy, pfnDestroy)?, pUserData))
    })
}
