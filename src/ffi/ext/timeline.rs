//! The timeline, which knows how far the GPU has come, and destruction that waits for it.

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

/// Counts *steps* from 1, usually one a frame, and tells every service when the GPU is done.
///
/// Whatever you hand to a service belongs to the *open* step, which `vmaxEndStep` ends. A step has
/// completed once its signal has come and all steps before it have completed.
///
/// Any thread may use a timeline. It looks at your fences and semaphores only in `vmaxEndStep`,
/// `vmaxPollTimeline`, `vmaxWaitTimeline`, and calls of services that say that they wait.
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
            Err(misuse!(ERROR_INITIALIZATION_FAILED, "the timeline is of another allocator"))
        }
        timeline => Ok(timeline),
    }
}

/// Describes a timeline. It has no settings of its own.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct VmaxTimelineCreateInfo {
    /// Must be `VMAX_STRUCTURE_TYPE_TIMELINE_CREATE_INFO`.
    pub sType: VmaxStructureType,
    /// Reserved for later versions. Set it to null.
    pub pNext: *const c_void,
}

/// What a submission signals: a timeline semaphore or a fence, not both.
///
/// It must stay alive until its step is known to have completed, or the timeline is destroyed.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct VmaxSignal {
    /// A timeline semaphore, or null.
    pub semaphore: VkSemaphore,
    /// The value, above 0, that the submission gives the semaphore.
    pub value: u64,
    /// A fence, or null. You may reset and reuse it: giving it again proves its earlier step done.
    /// But between the reset and that call, a wait for the earlier step would not end, so wait for
    /// it with `vmaxWaitTimeline`, or call `vmaxPollTimeline` before you reset.
    pub fence: VkFence,
}

impl VmaxSignal {
    pub fn decode(&self) -> Result<Signal> {
        match (self.semaphore != VkSemaphore::null(), self.fence != VkFence::null()) {
            (true, false) => Ok(Signal::Semaphore(self.semaphore, self.value)),
            (false, true) => Ok(Signal::Fence(self.fence)),
            _ => Err(misuse!(
                ERROR_INITIALIZATION_FAILED,
                "a signal needs either a semaphore or a fence"
            )),
        }
    }
}

/// Destroys something of yours, such as an image view. It may call the library.
///
/// `vmaxEndStep` and the waits on other threads wait for it, so it must not take a lock that those
/// threads hold meanwhile.
pub type PFN_vmaxDestroyFunction = Option<unsafe extern "system" fn(pUserData: *mut c_void)>;

/// Creates a timeline whose open step is 1. `pCreateInfo` may be null.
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

/// Destroys the timeline, unless it is null, and everything that still waits in it.
///
/// It does not wait: as before any Vulkan destruction, the GPU must be done or the device lost.
/// Destroy the services that use the timeline first, and its allocator afterwards.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxDestroyTimeline(timeline: VmaxTimeline) {
    if let Some(timeline) = timeline.object() {
        Timeline::destroy(timeline);
    }
}

/// Ends the open step, which is done when `pSignal` comes. Then it looks at the earlier steps, and
/// returns when what waited for the completed ones is gone.
///
/// Call it after the submission. A null `pSignal` says that the work is done already, as after
/// `vkQueueWaitIdle`. `pStep` is optional, and receives the number of the step that was ended.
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

/// `vmaxEndStep` for a step with submissions to several queues: it is done when all of `pSignals`
/// have come. With none, it is done already.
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

/// Finds out, without waiting, which steps have completed, and destroys what waited for them. If
/// another thread is destroying things, it leaves them to that thread.
///
/// `pCompleted` is optional, and receives the latest such step, or 0. Once the driver has reported
/// a lost device, this and every wait return `VK_ERROR_DEVICE_LOST` at once.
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

/// Waits until `step` has completed and what waited for it is gone, whichever thread destroys it.
/// Step 0 has always completed.
///
/// Returns `VK_TIMEOUT` after `timeout` nanoseconds; `UINT64_MAX` is no limit. A step that has not
/// been ended is refused.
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

/// Returns the number of the open step.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxGetOpenStep(timeline: VmaxTimeline) -> u64 {
    let mut open = 0;
    enter_void("vmaxGetOpenStep", timeline, |timeline, _| {
        open = timeline.open_step();
        Ok(())
    });
    open
}

/// `vmaDestroyBuffer`, once the open step has completed. Either handle may be null.
///
/// Like its three siblings, it may return `VK_ERROR_OUT_OF_HOST_MEMORY`, and the handles are then
/// still yours. Things go one at a time, in the order in which they were handed over.
///
/// The buffer may be movable, and have transfers in any context. It waits for those that are under
/// way and for readbacks, and so do the things after it. Uploads that are still pending by then are
/// dropped if `allocation` goes too, and otherwise awaited.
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

/// `vmaDestroyImage`, once the open step has completed. Either handle may be null.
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

/// `vmaFreeMemory`, once the open step has completed. The allocation may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxFreeMemoryLater(
    timeline: VmaxTimeline,
    allocation: VmaAllocation,
) -> VkResult {
    enter("vmaxFreeMemoryLater", timeline, |timeline, _| {
        allocation.object().map_or(Ok(()), |it| timeline.defer(Garbage::Allocation(it)))
    })
}

/// Calls `pfnDestroy` with `pUserData` once the open step has completed, with no lock held.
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
