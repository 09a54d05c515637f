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

/// Moves data to and from the GPU. It submits to a queue that you lend it, or else records into
/// your command buffers.
///
/// An upload copies your data before it returns, and leaves the GPU's part *pending* until
/// `vmaxSubmitTransfers` or `vmaxRecordTransfers`. Transfers to one resource take effect in the
/// order of their calls, after all earlier commands of the queue and before all later ones. A resource may
/// be moved by a defragmenter, or be handed to a timeline for destruction, at any time. Destroy it
/// yourself only once its transfers have arrived.
///
/// Any number of threads may use a context. A call that it refuses changes nothing. Once the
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
    /// You have enabled the `hostImageCopy` feature. New images are then written by the CPU,
    /// wherever the driver reports that this costs the GPU nothing.
    VMAX_TRANSFER_CONTEXT_CREATE_HOST_IMAGE_COPY_BIT = 0x0000_0001,
    /// What is uploaded is for queues of `receivingQueueFamilyIndex`, which take it over with
    /// `vmaxReceiveTransfers`. If that is the context's own family, the flag does nothing.
    VMAX_TRANSFER_CONTEXT_CREATE_HAND_OVER_BIT = 0x0000_0002,
    /// Never writes a resource from the host, and keeps the staging ring in host memory.
    VMAX_TRANSFER_CONTEXT_CREATE_ALWAYS_STAGE_BIT = 0x0000_0004,
    /// Fails with `VK_ERROR_OUT_OF_POOL_MEMORY` rather than exceed `stagingSize`.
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

/// Calls `vkQueueSubmit` with one submission, under whatever lock guards your queue.
///
/// A context makes one such call at a time, under a lock of its own. So the function must not call
/// that context, and nor may a thread while it holds your queue's lock.
pub type PFN_vmaxSubmitFunction = Option<
    unsafe extern "system" fn(
        pUserData: *mut c_void,
        queue: VkQueue,
        pSubmit: *const VkSubmitInfo,
        fence: VkFence,
    ) -> VkResult,
>;

/// Copies one part of an upload.
pub type PFN_vmaxTaskFunction =
    Option<unsafe extern "system" fn(pTaskData: *mut c_void, index: u32)>;

/// Calls `pfnTask` with `pTaskData` once for each index below `taskCount`, on any threads and in any
/// order, and returns when all those calls have. It must not call the transfer context, nor wait
/// for work that does. Several uploads may call it at once.
pub type PFN_vmaxRunTasksFunction = Option<
    unsafe extern "system" fn(
        pUserData: *mut c_void,
        taskCount: u32,
        pfnTask: PFN_vmaxTaskFunction,
        pTaskData: *mut c_void,
    ),
>;

/// How a context spreads its work over frames and threads. Chain it to the create info.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct VmaxTransferSettings {
    /// Must be `VMAX_STRUCTURE_TYPE_TRANSFER_SETTINGS`.
    pub sType: VmaxStructureType,
    /// Reserved for later versions. Set it to null.
    pub pNext: *const c_void,
    /// The most that one `vmaxRecordTransfers` copies, at least 4 KiB; 0 is no limit. The rest stays
    /// pending, so ask an upload's ticket before you use its resource. What cannot be cut, such as
    /// an open upload or a readback, is recorded alone if it is larger. A context with a queue has
    /// no limit.
    pub maxBytesPerRecording: VkDeviceSize,
    /// Optional. Lets your threads share the copying of uploads of 1 MiB and more.
    pub pfnRunTasks: PFN_vmaxRunTasksFunction,
    /// For `pfnRunTasks`.
    pub pUserData: *mut c_void,
}

/// Describes a transfer context. Give either `queue` or `timeline`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct VmaxTransferContextCreateInfo {
    /// Must be `VMAX_STRUCTURE_TYPE_TRANSFER_CONTEXT_CREATE_INFO`.
    pub sType: VmaxStructureType,
    /// Null, or a `VmaxTransferSettings`.
    pub pNext: *const c_void,
    /// Options.
    pub flags: VmaxTransferContextCreateFlags,
    /// The family of `queue`, or of the command buffers for `vmaxRecordTransfers`.
    pub queueFamilyIndex: u32,
    /// The queue to submit to. Any upload may submit, and so may a look at a readback. If other
    /// threads use the queue meanwhile, give `pfnSubmit` too.
    pub queue: VkQueue,
    /// The timeline in whose steps you submit what `vmaxRecordTransfers` has recorded.
    pub timeline: VmaxTimeline,
    /// For `VMAX_TRANSFER_CONTEXT_CREATE_HAND_OVER_BIT`.
    pub receivingQueueFamilyIndex: u32,
    /// The size that the staging ring may grow to: at least 4 KiB, and 64 MiB by default.
    ///
    /// With a queue, an upload that finds the ring full waits for the GPU, and a large one goes
    /// through in pieces. Where waiting cannot help, as without a queue, the ring *overflows* into
    /// more memory, which is freed after use. As much readback memory is kept for reuse.
    pub stagingSize: VkDeviceSize,
    /// Optional. Stands in for `vkQueueSubmit`.
    pub pfnSubmit: PFN_vmaxSubmitFunction,
    /// For `pfnSubmit`.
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
                "a transfer context needs either a queue or a timeline"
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

/// Which way a context's data has gone, and what it holds now.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct VmaxTransferStatistics {
    /// Written straight into buffers and linear images.
    pub directBytes: u64,
    /// Written into images by host image copy.
    pub hostCopiedBytes: u64,
    /// Uploaded through staging memory.
    pub stagedBytes: u64,
    /// Read back.
    pub readBytes: u64,
    /// The size of the staging ring, with its overflow.
    pub stagingMemorySize: VkDeviceSize,
    /// The size of the memory for readbacks.
    pub readbackMemorySize: VkDeviceSize,
}

/// Creates a transfer context. It allocates device memory only when it needs some.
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

/// Destroys the context, unless it is null.
///
/// It waits for its own submissions, but the GPU must be done with what it recorded for you.
/// Pending uploads, and uploads and readbacks that you still hold, are dropped and reported.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxDestroyTransferContext(context: VmaxTransferContext) {
    if let Some(context) = context.object() {
        Transfers::destroy(context, "vmaxDestroyTransferContext");
    }
}

/// Submits the pending transfers to the context's queue, and does not wait.
///
/// What you submit to that queue afterwards sees their results. For another queue, give a
/// `semaphore` to signal: a timeline semaphore with its `value`, or a binary one with 0.
/// `pStep` is optional, and receives a step that covers all transfers so far; a context with a
/// queue counts its own steps. After an error the transfers are still pending.
///
/// Returns `VK_INCOMPLETE` if a transfer stays pending because `vmaxDefragment` has just moved its
/// resource: until the move's step has been ended or, on a transfer queue, has completed.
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

/// Waits until a step from `vmaxSubmitTransfers`, or of the context's timeline, has completed.
///
/// Returns `VK_TIMEOUT` after `timeout` nanoseconds. With 0 it only looks.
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

/// Submits the pending transfers to the context's queue, and waits for them and all before. It
/// returns `VK_INCOMPLETE` where `vmaxSubmitTransfers` does.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxFinishTransfers(context: VmaxTransferContext) -> VkResult {
    enter("vmaxFinishTransfers", context, |context, _| {
        let submitted = context.submit(None)?;
        context.wait(submitted.step, u64::MAX).map(|_| code_of(submitted))
    })
}

/// Records the pending transfers of a context without a queue, with all their barriers.
///
/// The command buffer must be outside a render pass, and be submitted once, in the timeline's open
/// step, after those of earlier calls of this function and of `vmaxDefragment`. After an error nothing
/// is recorded, and the transfers are still pending.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxRecordTransfers(
    context: VmaxTransferContext,
    commandBuffer: VkCommandBuffer,
) -> VkResult {
    enter("vmaxRecordTransfers", context, |context, _| {
        context.record(vulkan_handle!(commandBuffer)?)
    })
}

/// Records, for the receiving queue family, the take-over of all that was uploaded up to `step`.
///
/// It acquires the resources and makes their mip levels. Leave a region alone from its upload
/// until then. The command buffer must run after the step: wait for that on the host, or for its
/// semaphore in the submission. A context that hands nothing over records nothing.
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

/// Tells which way the context's data has gone since it was created.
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
