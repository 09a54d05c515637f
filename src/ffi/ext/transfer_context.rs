//! The transfer context, through which uploads and readbacks reach the GPU.

use core::ffi::c_void;
use core::ptr;

use super::structure::{
    VMAX_STRUCTURE_TYPE_TRANSFER_CONTEXT_CREATE_INFO, VMAX_STRUCTURE_TYPE_TRANSFER_SETTINGS,
};
use super::timeline::{VmaxTimeline, timeline_of};
use crate::ffi::boundary::{
    Handle, Owner, enter, enter_void, flags, handle, output, put, tagged, vulkan_handle,
};
use crate::ffi::vma::config::VmaxStructureType;
use crate::ffi::vma::types::*;
use crate::ffi::vulkan::*;
use vma_core::allocator::{Allocator, Call};
use vma_host::sync::Relaxed;
use vma_host::{Error, Ptr, Result, misuse};
use vma_services::transfers::{Queue, Route, Submitted, TransferFlags, Transfers, TransfersInfo};

/// Uploads data to the GPU and reads it back. A context either submits its copies to a queue that
/// you give it, or records them into your command buffers.
///
/// Data that the host cannot write straight into its resource goes through the *staging ring*,
/// which is host-visible memory that the context reuses in a cycle. An upload function has copied
/// your data when it returns. The GPU's copy is then *pending* until `vmaxSubmitTransfers` or
/// `vmaxRecordTransfers`, *under way* after that, and has *arrived* once the GPU has completed it.
///
/// Transfers to one resource take effect in the order of their calls. The context adds barriers
/// that order them after all earlier commands on the queue, and before all later ones. At any time,
/// a defragmenter may move the resource, and you may give it to a `Later` function. Destroy it in
/// any other way only once its transfers have arrived.
///
/// Any number of threads may use a context at once. An invalid call changes nothing. Once the
/// driver has reported a lost device, every submission, recording and wait returns
/// `VK_ERROR_DEVICE_LOST`.
pub type VmaxTransferContext = *mut VmaxTransferContext_T;
pub struct VmaxTransferContext_T;

handle!(VmaxTransferContext => Transfers);

impl Owner for Transfers {
    fn report(&self, call: Call, error: &Error) -> VkResult {
        self.allocator().report(call, error)
    }
}

/// Options of a transfer context.
#[repr(C)]
#[derive(Clone, Copy)]
pub enum VmaxTransferContextCreateFlagBits {
    /// Tells the context that you have enabled the device feature `hostImageCopy`. The host then
    /// writes new images directly, wherever the driver reports that this does not slow the GPU's
    /// access to them.
    VMAX_TRANSFER_CONTEXT_CREATE_HOST_IMAGE_COPY_BIT = 0x0000_0001,
    /// Releases ownership of everything that is uploaded to the queue family
    /// `receivingQueueFamilyIndex`, which acquires it with `vmaxReceiveTransfers`. Use it for a
    /// context on a separate transfer queue. If both families are the same, no ownership is
    /// transferred.
    VMAX_TRANSFER_CONTEXT_CREATE_HAND_OVER_BIT = 0x0000_0002,
    /// Sends every upload through the staging ring, even if the host could write the resource
    /// directly, and keeps the ring in system memory.
    VMAX_TRANSFER_CONTEXT_CREATE_ALWAYS_STAGE_BIT = 0x0000_0004,
    /// Makes an upload fail with `VK_ERROR_OUT_OF_POOL_MEMORY` if the staging ring would otherwise
    /// have to grow beyond `stagingSize`.
    VMAX_TRANSFER_CONTEXT_CREATE_NO_OVERFLOW_BIT = 0x0000_0008,
    /// Not a value to use. It makes the enum 32 bits wide.
    #[expect(dead_code, reason = "it gives C's enum 32 bits")]
    VMAX_TRANSFER_CONTEXT_CREATE_FLAG_BITS_MAX_ENUM = 0x7FFF_FFFF,
}

const _: () = {
    use VmaxTransferContextCreateFlagBits::*;
    assert!(
        VMAX_TRANSFER_CONTEXT_CREATE_HOST_IMAGE_COPY_BIT as u32
            == TransferFlags::HOST_IMAGE_COPY.bits()
            && VMAX_TRANSFER_CONTEXT_CREATE_HAND_OVER_BIT as u32 == TransferFlags::HAND_OVER.bits()
            && VMAX_TRANSFER_CONTEXT_CREATE_ALWAYS_STAGE_BIT as u32
                == TransferFlags::ALWAYS_STAGE.bits()
            && VMAX_TRANSFER_CONTEXT_CREATE_NO_OVERFLOW_BIT as u32
                == TransferFlags::NO_OVERFLOW.bits()
    );
};

/// A combination of `VmaxTransferContextCreateFlagBits`.
pub type VmaxTransferContextCreateFlags = VkFlags;

/// A function of yours that submits for a transfer context. It must take the lock that guards your
/// queue, call `vkQueueSubmit(queue, 1, pSubmit, fence)`, and return the result.
///
/// `pUserData` is that of the context's create info. `pSubmit` is valid only during the call.
///
/// It runs on any thread that uses the context, one call at a time, while the context holds a lock
/// of its own. To avoid a deadlock, do not call the context from this function, or from any thread
/// that holds your queue's lock.
pub type PFN_vmaxSubmitFunction = Option<
    unsafe extern "system" fn(
        pUserData: *mut c_void,
        queue: VkQueue,
        pSubmit: *const VkSubmitInfo,
        fence: VkFence,
    ) -> VkResult,
>;

/// A function of the library that copies one part of an upload's data. Your
/// `PFN_vmaxRunTasksFunction` receives it, and calls it with the `pTaskData` that came with it and
/// the `index` of the part.
pub type PFN_vmaxTaskFunction =
    Option<unsafe extern "system" fn(pTaskData: *mut c_void, index: u32)>;

/// A parallel loop of your job system, through which a transfer context copies large uploads on
/// several threads.
///
/// It must call `pfnTask(pTaskData, index)` once for each index below `taskCount`, on any threads
/// and in any order, and return when all those calls have returned. `pTaskData` is valid until
/// then. `pUserData` is that of the `VmaxTransferSettings`.
///
/// It must not call the transfer context, nor wait for work that does. Several threads may be in it
/// at once, each for another upload.
pub type PFN_vmaxRunTasksFunction = Option<
    unsafe extern "system" fn(
        pUserData: *mut c_void,
        taskCount: u32,
        pfnTask: PFN_vmaxTaskFunction,
        pTaskData: *mut c_void,
    ),
>;

/// Lets a transfer context spread large uploads over several frames or threads. To use it, point
/// `VmaxTransferContextCreateInfo::pNext` to it.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct VmaxTransferSettings {
    /// Must be `VMAX_STRUCTURE_TYPE_TRANSFER_SETTINGS`.
    pub sType: VmaxStructureType,
    /// Reserved for later versions. Set it to null.
    pub pNext: *const c_void,
    /// The most bytes that one `vmaxRecordTransfers` copies. It must be at least 4 KiB, or 0 for no
    /// limit. A context with a queue has no such limit.
    ///
    /// The rest stays pending for later calls, so check an upload's `VmaxTicket` before you use its
    /// resource. A larger transfer that cannot be split, such as a readback or a `VmaxUpload`, is
    /// recorded whole, in a call that records nothing else.
    pub maxBytesPerRecording: VkDeviceSize,
    /// A function that lets your threads share the copying of each upload of 1 MiB or more. If it
    /// is null, the calling thread copies everything.
    pub pfnRunTasks: PFN_vmaxRunTasksFunction,
    /// Any value. It is passed to `pfnRunTasks`.
    pub pUserData: *mut c_void,
}

/// Describes a transfer context. Set either `queue` or `timeline`, not both.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct VmaxTransferContextCreateInfo {
    /// Must be `VMAX_STRUCTURE_TYPE_TRANSFER_CONTEXT_CREATE_INFO`.
    pub sType: VmaxStructureType,
    /// Null, or a pointer to a `VmaxTransferSettings`.
    pub pNext: *const c_void,
    /// A combination of `VmaxTransferContextCreateFlagBits`, or 0.
    pub flags: VmaxTransferContextCreateFlags,
    /// The queue family of `queue`, or of the command buffers that you will give to
    /// `vmaxRecordTransfers`.
    pub queueFamilyIndex: u32,
    /// The queue that the context submits to, or null if you give a `timeline`.
    ///
    /// Besides `vmaxSubmitTransfers`, any upload may submit to it, and so may a wait for a ticket
    /// and a poll of or wait for a readback. If other threads use the queue meanwhile, set
    /// `pfnSubmit`.
    ///
    /// Your frames are taken to run on the first queue of the first graphics family, which the
    /// context looks up with `vkGetDeviceQueue`. On any other queue, a transfer and a move of its
    /// resource wait until the other has completed. `VMAX_TRANSFER_CONTEXT_CREATE_HAND_OVER_BIT`
    /// asks for that on any queue, and without the look-up.
    pub queue: VkQueue,
    /// The timeline in whose steps you submit what `vmaxRecordTransfers` has recorded, or null if
    /// you give a `queue`.
    pub timeline: VmaxTimeline,
    /// The queue family that will use the uploaded resources. It is read only with
    /// `VMAX_TRANSFER_CONTEXT_CREATE_HAND_OVER_BIT`.
    pub receivingQueueFamilyIndex: u32,
    /// The size that the staging ring may grow to. It must be at least 4 KiB, or 0 for 64 MiB. The
    /// context also keeps up to this much readback memory for reuse.
    ///
    /// In a context with a queue, an upload that finds the ring full waits for the GPU, and a large
    /// upload goes through the ring in pieces. Where waiting cannot help, as in a context without a
    /// queue, the ring *overflows*: it takes more memory, and frees that after use.
    pub stagingSize: VkDeviceSize,
    /// A function that the context calls in place of `vkQueueSubmit`, or null. It is used only with
    /// a `queue`.
    pub pfnSubmit: PFN_vmaxSubmitFunction,
    /// Any value. It is passed to `pfnSubmit`.
    pub pUserData: *mut c_void,
}

impl VmaxTransferContextCreateInfo {
    unsafe fn decode(&self, allocator: Ptr<Allocator>) -> Result<TransfersInfo> {
        let route = match (self.queue != VkQueue::null(), timeline_of(allocator, self.timeline)?) {
            (true, None) => {
                let submit = self.pfnSubmit.map(|submit| (submit, self.pUserData));
                Route::Queue(Queue::new(&allocator.device, self.queue, submit)?)
            }
            (false, Some(timeline)) => Route::Recorded(timeline),
            _ => Err(misuse!(
                ERROR_INITIALIZATION_FAILED,
                "a transfer context needs either a queue or a timeline, but not both"
            ))?,
        };
        let pNext = self.pNext.cast::<VmaxTransferSettings>();
        let settings = (!pNext.is_null())
            .then(|| tagged!(pNext, VMAX_STRUCTURE_TYPE_TRANSFER_SETTINGS))
            .transpose()?;
        Ok(TransfersInfo {
            max_recorded: settings.map(|it| it.maxBytesPerRecording).filter(|&bytes| bytes != 0),
            run_tasks: settings.and_then(|it| Some((it.pfnRunTasks?, it.pUserData))),
            flags: flags(self.flags)?,
            route,
            family: self.queueFamilyIndex,
            receiving_family: self.receivingQueueFamilyIndex,
            staging_size: self.stagingSize,
        })
    }
}

/// How many bytes a context has transferred in each way since it was created, and how much memory
/// it holds now.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct VmaxTransferStatistics {
    /// The bytes that the host has written straight into the memory of buffers and linear images.
    pub directBytes: u64,
    /// The bytes that the host has written into images with Vulkan's host image copy.
    pub hostCopiedBytes: u64,
    /// The bytes that have been uploaded through the staging ring.
    pub stagedBytes: u64,
    /// The bytes of all readbacks, including those that have not arrived yet.
    pub readBytes: u64,
    /// The present size of the staging ring, including any overflow.
    pub stagingMemorySize: VkDeviceSize,
    /// The present size of the memory that the context holds for readbacks.
    pub readbackMemorySize: VkDeviceSize,
}

/// Creates a transfer context. Destroy it with `vmaxDestroyTransferContext`.
///
/// The context allocates no device memory until a transfer needs some.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxCreateTransferContext(
    allocator: VmaAllocator,
    pCreateInfo: *const VmaxTransferContextCreateInfo,
    pContext: *mut VmaxTransferContext,
) -> VkResult {
    put(pContext, ptr::null_mut());
    enter("vmaxCreateTransferContext", allocator, |allocator, _| {
        let info = tagged!(pCreateInfo, VMAX_STRUCTURE_TYPE_TRANSFER_CONTEXT_CREATE_INFO)?;
        let (output, info) = (output!(pContext)?, info.decode(allocator)?);
        output.set(VmaxTransferContext::of(Transfers::new(allocator, info)?));
        Ok(())
    })
}

/// Destroys a transfer context. It does nothing if `context` is null. The resources that the
/// context created stay yours.
///
/// A context with a queue waits for its own submissions. For one without, the GPU must have
/// finished the commands that it recorded. Pending uploads are dropped, and any `VmaxUpload` or
/// `VmaxReadback` that you still hold is destroyed; both are reported as leaks.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxDestroyTransferContext(context: VmaxTransferContext) {
    if let Some(context) = context.object() {
        Transfers::destroy(context, "vmaxDestroyTransferContext");
    }
}

/// Submits the pending transfers to the context's queue, without waiting for them. The context must
/// have a queue.
///
/// Whatever you submit to that queue afterwards sees the results. To use them on another queue,
/// give a `semaphore` for the submission to signal: a timeline semaphore with its `value`, or a
/// binary semaphore with a `value` of 0. Otherwise `semaphore` may be null.
///
/// `pStep` may be null; otherwise it receives a step that covers all transfers submitted so far,
/// for `vmaxWaitTransfers` and `vmaxReceiveTransfers`. A context with a queue numbers its own
/// submissions as steps, which are unrelated to those of your timelines.
///
/// Returns `VK_INCOMPLETE` if a transfer stays pending because `vmaxDefragment` has just moved its
/// resource. Call again when the step of that move has been ended. If the context hands over, or has
/// any queue but the first graphics queue, that step must have completed. After an error the
/// transfers are still pending.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxSubmitTransfers(
    context: VmaxTransferContext,
    semaphore: VkSemaphore,
    value: u64,
    pStep: *mut u64,
) -> VkResult {
    put(pStep, 0);
    enter("vmaxSubmitTransfers", context, |context, _| {
        let signal = (semaphore != VkSemaphore::null()).then_some((semaphore, value));
        let submitted = context.submit(signal)?;
        put(pStep, submitted.step);
        Ok(code_of(submitted))
    })
}

fn code_of(submitted: Submitted) -> VkResult {
    if submitted.is_all { VkResult::SUCCESS } else { VkResult::INCOMPLETE }
}

/// Waits until `step` has completed. For a context with a queue, that is a step from
/// `vmaxSubmitTransfers`. For one without, it is a step of its timeline that has been ended.
///
/// Returns `VK_TIMEOUT` if the step has not completed after `timeout` nanoseconds. With 0 the call
/// only checks, and with `UINT64_MAX` there is no time limit.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxWaitTransfers(
    context: VmaxTransferContext,
    step: u64,
    timeout: u64,
) -> VkResult {
    enter("vmaxWaitTransfers", context, |context, _| {
        Ok(if context.wait(step, timeout)? { VkResult::SUCCESS } else { VkResult::TIMEOUT })
    })
}

/// Submits the pending transfers to the context's queue, and waits until the GPU has completed them
/// and all earlier ones. The context must have a queue.
///
/// Returns `VK_INCOMPLETE` if a transfer stays pending, for the reason that `vmaxSubmitTransfers`
/// gives.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxFinishTransfers(context: VmaxTransferContext) -> VkResult {
    enter("vmaxFinishTransfers", context, |context, _| {
        let submitted = context.submit(None)?;
        context.wait(submitted.step, u64::MAX).map(|_| code_of(submitted))
    })
}

/// Records the pending transfers into `commandBuffer`, with all the barriers that they need. The
/// context must have a timeline instead of a queue.
///
/// The command buffer must be of the context's queue family, and be recording outside a render
/// pass. Submit it once, in the timeline's open step, after the command buffers of earlier calls of
/// this function and of `vmaxDefragment`.
///
/// After an error nothing has been recorded, and the transfers are still pending.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxRecordTransfers(
    context: VmaxTransferContext,
    commandBuffer: VkCommandBuffer,
) -> VkResult {
    enter("vmaxRecordTransfers", context, |context, _| {
        context.record(vulkan_handle!(commandBuffer)?)
    })
}

/// Records the barriers with which the receiving queue family acquires ownership of everything that
/// was uploaded up to and including `step`. Mip levels that those uploads asked for are generated
/// here too. If the context transfers no ownership, nothing is recorded.
///
/// `commandBuffer` must be of the family `receivingQueueFamilyIndex`, and be recording outside a
/// render pass. It must run after the step: either wait for the step with `vmaxWaitTransfers`
/// before you submit it, or let its submission wait for the step's semaphore. Between an upload and
/// this call, do not use the region or upload to it again.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxReceiveTransfers(
    context: VmaxTransferContext,
    commandBuffer: VkCommandBuffer,
    step: u64,
) -> VkResult {
    enter("vmaxReceiveTransfers", context, |context, _| {
        vulkan_handle!(commandBuffer).map(|commands| context.receive(commands, step))
    })
}

/// Fills `*pStatistics` with the bytes that the context has transferred, and the memory that it
/// holds.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxGetTransferStatistics(
    context: VmaxTransferContext,
    pStatistics: *mut VmaxTransferStatistics,
) {
    put(pStatistics, VmaxTransferStatistics::default());
    enter_void("vmaxGetTransferStatistics", context, |context, _| {
        let (counters, (stagingMemorySize, readbackMemorySize)) =
            (&context.counters, context.held());
        output!(pStatistics)?.set(VmaxTransferStatistics {
            directBytes: counters.direct.load(Relaxed),
            hostCopiedBytes: counters.host_copied.load(Relaxed),
            stagedBytes: counters.staged.load(Relaxed),
            readBytes: counters.read.load(Relaxed),
            stagingMemorySize,
            readbackMemorySize,
        });
        Ok(())
    });
}
