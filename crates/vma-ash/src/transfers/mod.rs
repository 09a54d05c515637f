//! The transfer context, through which uploads and readbacks reach the GPU.

mod readback;
mod regions;
mod uploads;

use std::ffi::c_void;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use ash::prelude::VkResult;
use ash::vk;
use bitflags::bitflags;
use vma_core::allocator::Call;
use vma_host::Ptr;
use vma_services::transfers::{self as inner, Progress, Queue, Route, TransfersInfo};

pub use readback::Readback;
pub use regions::{BufferRegion, ImageRegion, Pixels, RegionFlags};
pub use uploads::{ImageContents, Texture};

use crate::timeline::nanoseconds;
use crate::{Allocator, Result, Timeline, debug_by};

bitflags! {
    /// Switches of a [`Transfers`].
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct TransferFlags: u32 {
        /// You have enabled the `hostImageCopy` feature. New images are then written by the CPU,
        /// wherever the driver reports that this costs the GPU nothing.
        const HOST_IMAGE_COPY = inner::TransferFlags::HOST_IMAGE_COPY.bits();
        /// Never writes a resource from the host, and keeps the staging ring in host memory.
        const ALWAYS_STAGE = inner::TransferFlags::ALWAYS_STAGE.bits();
        /// Fails with `ERROR_OUT_OF_POOL_MEMORY` rather than exceed the staging size.
        const NO_OVERFLOW = inner::TransferFlags::NO_OVERFLOW.bits();
    }
}

/// Calls `vkQueueSubmit` with one submission, under whatever lock guards your queue.
///
/// It must not call its [`Transfers`], nor may a thread that holds that lock. If it panics, the
/// process aborts.
pub type SubmitCallback =
    Box<dyn Fn(vk::Queue, &vk::SubmitInfo, vk::Fence) -> VkResult<()> + Send + Sync>;

/// The settings of a [`Transfers`].
#[derive(Default)]
pub struct TransferOptions {
    /// The family of the queue, or of the command buffers for [`Transfers::record`].
    pub queue_family: u32,
    /// Another family that what is uploaded is for. It takes over with [`Transfers::receive`].
    pub receiving_queue_family: Option<u32>,
    /// Switches.
    pub flags: TransferFlags,
    /// The size that the staging ring may grow to: at least 4 KiB, and 64 MiB by default.
    pub staging_size: Option<u64>,
    /// The most that one [`Transfers::record`] copies, at least 4 KiB. The rest stays pending.
    pub max_bytes_per_recording: Option<u64>,
    /// Stands in for `vkQueueSubmit`, for a queue that other threads use too.
    pub submit: Option<SubmitCallback>,
}

debug_by!(TransferOptions);

/// Stands for a context's transfers up to some moment. Later tickets are larger.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Ticket(inner::Ticket);

/// How far all transfers of a [`Ticket`] have come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum TicketState {
    /// Some have not been submitted or recorded yet.
    Pending,
    /// Commands that follow theirs on the queue see the data.
    UnderWay,
    /// The GPU has completed them.
    Arrived,
}

/// What [`Transfers::submit`] has done.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Submitted {
    /// The step, in the context's own count, to give to [`Transfers::receive`].
    pub step: u64,
    /// False if a transfer stays pending because a defragmenter has just moved its resource.
    pub is_all: bool,
}

/// Which way a context's data has gone, and what it holds now. All are bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TransferStatistics {
    /// Written straight into buffers and linear images.
    pub direct_bytes: u64,
    /// Written into images by host image copy.
    pub host_copied_bytes: u64,
    /// Uploaded through staging memory.
    pub staged_bytes: u64,
    /// Read back.
    pub read_bytes: u64,
    /// The size of the staging ring.
    pub staging_memory: u64,
    /// The size of the memory for readbacks.
    pub readback_memory: u64,
}

/// Moves data to and from the GPU. It submits to a queue that you lend it, or else records into
/// your command buffers.
///
/// An upload copies your data before it returns, and leaves the GPU's part *pending* until
/// [`Transfers::submit`] or [`Transfers::record`]. Transfers to one resource take effect in the
/// order of their calls. Any thread may use a context, and a clone is another handle to it. Dropping
/// the last one waits for the context's own submissions.
///
/// # Keeping resources alive
///
/// Every call that begins a transfer is unsafe for the reason that a submission is: its resource
/// must stay alive until the transfer has arrived, and the host must leave those bytes alone
/// meanwhile, as must a [`Defragmentation`](crate::Defragmentation).
/// [`Timeline::destroy_buffer_later`], [`Timeline::destroy_image_later`] and a
/// [`Defragmenter`](crate::Defragmenter) wait for that by themselves. Those calls also rely on the
/// context's [`TransferOptions`] being true of the device.
///
/// ```
/// # use ash::vk;
/// # unsafe fn example(transfers: &vma_ash::Transfers, indices: &[u32]) -> vma_ash::Result {
/// let info = vk::BufferCreateInfo::default()
///     .size(size_of_val(indices) as u64)
///     .usage(vk::BufferUsageFlags::INDEX_BUFFER);
/// let buffer = unsafe { transfers.create_buffer(&info, &Default::default(), indices) }?;
/// transfers.finish()?;
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Transfers(Arc<Owned>);

struct Owned {
    inner: Ptr<inner::Transfers>,
    allocator: Allocator,
    _timeline: Option<Timeline>,
    _submit: Option<Arc<SubmitCallback>>,
}

impl Drop for Owned {
    fn drop(&mut self) {
        // SAFETY: every readback had a handle, and uploads are open only within a call.
        unsafe { inner::Transfers::destroy(self.inner, "Transfers::drop") }
    }
}

debug_by!(Transfers: statistics);

unsafe extern "system" fn submit_through(
    callback: *mut c_void,
    queue: vk::Queue,
    info: *const vk::SubmitInfo,
    fence: vk::Fence,
) -> vk::Result {
    // SAFETY: the context passes a valid info, and the callback that `Owned` keeps.
    let result = unsafe { (*callback.cast::<SubmitCallback>())(queue, &*info, fence) };
    result.err().unwrap_or(vk::Result::SUCCESS)
}

impl Transfers {
    /// Creates a context that submits to `queue`. It takes device memory only when it needs some.
    ///
    /// # Safety
    /// `queue` must be of the allocator's device and of the family in `options`. Any call of the
    /// context or its readbacks may submit, so unless you give
    /// [`submit`](TransferOptions::submit), no other thread may use the queue during one.
    pub unsafe fn with_queue(
        allocator: &Allocator,
        queue: vk::Queue,
        mut options: TransferOptions,
    ) -> Result<Self> {
        let callback = options.submit.take().map(Arc::new);
        let submit =
            callback.as_ref().map(|it| (submit_through as _, Arc::as_ptr(it) as *mut c_void));
        // SAFETY: passed on to the caller. The context keeps the callback alive.
        let queue = allocator.share().run("Transfers::with_queue", |allocator, _| unsafe {
            Queue::new(&allocator.device, queue, submit)
        })?;
        Self::new(allocator, Route::Queue(queue), &options, None, callback)
    }

    /// Creates a context that records into your command buffers, which you submit in the steps of
    /// `timeline`.
    pub fn with_timeline(timeline: &Timeline, options: TransferOptions) -> Result<Self> {
        let route = Route::Recorded(timeline.inner());
        Self::new(timeline.allocator(), route, &options, Some(timeline.clone()), None)
    }

    fn new(
        allocator: &Allocator,
        route: Route,
        options: &TransferOptions,
        _timeline: Option<Timeline>,
        _submit: Option<Arc<SubmitCallback>>,
    ) -> Result<Self> {
        let mut flags = inner::TransferFlags::from_bits_truncate(options.flags.bits());
        flags.set(inner::TransferFlags::HAND_OVER, options.receiving_queue_family.is_some());
        let info = TransfersInfo {
            flags,
            route,
            family: options.queue_family,
            receiving_family: options.receiving_queue_family.unwrap_or(0),
            staging_size: options.staging_size.unwrap_or(0),
            max_recorded: options.max_bytes_per_recording,
            run_tasks: None,
        };
        let share = allocator.share();
        // SAFETY: the timeline is the allocator's, or the caller of `with_queue` vouches for the queue.
        let inner = share.run("Transfers::new", |_, _| unsafe {
            inner::Transfers::new(share.allocator_ptr(), info)
        })?;
        Ok(Self(Arc::new(Owned { inner, allocator: allocator.clone(), _timeline, _submit })))
    }

    fn run<T>(
        &self,
        call: Call,
        body: impl FnOnce(Ptr<inner::Transfers>, Call) -> vma_host::Result<T>,
    ) -> Result<T> {
        self.0.allocator.share().run(call, |_, call| body(self.0.inner, call))
    }

    /// Submits the pending transfers to the context's queue, and does not wait. What you submit to
    /// that queue afterwards sees their results. After an error they are still pending.
    pub fn submit(&self) -> Result<Submitted> {
        self.submit_with(None)
    }

    /// [`Transfers::submit`] for the sake of another queue, which can wait for `semaphore`. Give
    /// the value for a timeline semaphore, or 0 for a binary one.
    ///
    /// # Safety
    /// A submission to the context's queue must be allowed to signal the semaphore so.
    pub unsafe fn submit_and_signal(
        &self,
        semaphore: vk::Semaphore,
        value: u64,
    ) -> Result<Submitted> {
        self.submit_with(Some((semaphore, value)))
    }

    fn submit_with(&self, signal: Option<(vk::Semaphore, u64)>) -> Result<Submitted> {
        // SAFETY: the queue and each resource were vouched for earlier, and the semaphore just now.
        let submitted =
            self.run("Transfers::submit", |inner, _| unsafe { inner.submit(signal) })?;
        Ok(Submitted { step: submitted.step, is_all: submitted.is_all })
    }

    /// Submits the pending transfers, and waits for them and all before. Returns false if one stays
    /// pending because a defragmenter has just moved its resource.
    pub fn finish(&self) -> Result<bool> {
        self.wait(self.ticket(), None)
    }

    /// Records the pending transfers of a context without a queue, with all their barriers. After
    /// an error nothing is recorded, and they are still pending.
    ///
    /// # Safety
    /// `commands` must be of the context's family and recording, outside a render pass. It must be
    /// submitted once, in the open step, after the command buffers of earlier calls of this method
    /// and of [`Defragmenter::defragment`](crate::Defragmenter::defragment).
    pub unsafe fn record(&self, commands: vk::CommandBuffer) -> Result {
        // SAFETY: passed on to the caller.
        self.run("Transfers::record", |inner, _| unsafe { inner.record(commands) })
    }

    /// Records, for the receiving queue family, the take-over of all that was uploaded up to `step`.
    ///
    /// # Safety
    /// `commands` must be of that family and recording, outside a render pass. It must run after
    /// the step has completed.
    pub unsafe fn receive(&self, commands: vk::CommandBuffer, step: u64) {
        // SAFETY: passed on to the caller.
        unsafe { self.0.inner.receive(commands, step) }
    }

    /// The ticket for all transfers so far.
    pub fn ticket(&self) -> Ticket {
        Ticket(self.0.inner.last_ticket())
    }

    /// How far a ticket's transfers have come. It neither waits nor submits, and a context without
    /// a queue goes by what its timeline last saw.
    pub fn poll(&self, ticket: Ticket) -> Result<TicketState> {
        Ok(match self.run("Transfers::poll", |inner, _| inner.poll_ticket(ticket.0))? {
            Progress::Pending => TicketState::Pending,
            Progress::Sent(_) => TicketState::UnderWay,
            Progress::Arrived => TicketState::Arrived,
        })
    }

    /// Waits until a ticket's transfers have arrived, and returns false if the time ran out first.
    ///
    /// A context with a queue submits them first. Without a queue, they must have been recorded in
    /// a step that has been ended.
    pub fn wait(&self, ticket: Ticket, timeout: Option<Duration>) -> Result<bool> {
        let timeout = nanoseconds(timeout);
        self.run("Transfers::wait", |inner, _| inner.wait_for_ticket(ticket.0, timeout))
    }

    /// Which way the context's data has gone since it was created.
    pub fn statistics(&self) -> TransferStatistics {
        let (counters, (staging_memory, readback_memory)) =
            (&self.0.inner.counters, self.0.inner.held());
        TransferStatistics {
            direct_bytes: counters.direct.load(Relaxed),
            host_copied_bytes: counters.host_copied.load(Relaxed),
            staged_bytes: counters.staged.load(Relaxed),
            read_bytes: counters.read.load(Relaxed),
            staging_memory,
            readback_memory,
        }
    }
}

/// An upload or a readback that has its staging memory, which goes back when this is dropped.
struct Open {
    inner: Ptr<inner::OpenTransfer>,
    transfers: Transfers,
}

impl Open {
    fn new(
        transfers: &Transfers,
        call: Call,
        begin: impl FnOnce(Ptr<inner::Transfers>, Call) -> vma_host::Result<Ptr<inner::OpenTransfer>>,
    ) -> Result<Self> {
        Ok(Self { inner: transfers.run(call, begin)?, transfers: transfers.clone() })
    }

    /// Mapped for as long as `self` lives, and part of no other transfer.
    fn bytes(&self) -> *mut [u8] {
        let (first, size) = self.inner.bytes();
        std::ptr::slice_from_raw_parts_mut(first, size as usize)
    }
}

impl Drop for Open {
    fn drop(&mut self) {
        // SAFETY: it is ours, and its bytes were lent only for as long as `self`.
        unsafe { inner::OpenTransfer::destroy(self.inner) }
    }
}
