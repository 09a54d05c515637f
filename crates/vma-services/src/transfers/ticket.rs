//! Claims that the user holds: staging memory that they write, and readbacks.

use core::cell::Cell;

use ash::vk;

use super::chunks::Claim;
use super::job::{Flow, ImageCopy, Job, Work};
use super::{BufferRegion, ImageRegion, Transfers};
use crate::timeline::Step;
use vma_core::allocator::{Allocator, Call};
use vma_host::sync::{Acquire, AtomicU64, Relaxed, Release};
use vma_host::{Box, Linked, Links, Ptr, Result, misuse};

/// The step of a readback whose job has not been dispatched.
const UNDISPATCHED: Step = Step::MAX;

/// A `VmaxUpload` or a `VmaxReadback`. One thread at a time may use it.
pub struct Ticket {
    transfers: Ptr<Transfers>,
    work: Work,
    /// Held and pinned for the ticket's life. Its job has a share of its own.
    claim: Claim,
    /// Where among the pending jobs its own was put, once it has been committed.
    enqueued_at: Cell<Option<usize>>,
    /// The GPU is done, and the host's caches have been told.
    has_arrived: Cell<bool>,
    /// Set by whichever thread dispatches the job.
    step: AtomicU64,
    links: Links<Self>,
}

impl Linked for Ticket {
    fn links(&self) -> &Links<Self> {
        &self.links
    }
}

impl Ticket {
    /// A readback that the user's own commands fill.
    pub fn reserve(transfers: Ptr<Transfers>, call: Call, size: u64) -> Result<Ptr<Self>> {
        if size == 0 {
            return Err(misuse!(ERROR_INITIALIZATION_FAILED, "the readback's size is 0"));
        }
        Self::new(transfers, call, Flow::Readback, Work::Nothing, size)
    }

    /// A readback is under way at once; an upload, when it has been filled and committed.
    pub fn for_buffer(
        transfers: Ptr<Transfers>,
        call: Call,
        flow: Flow,
        region: &BufferRegion,
    ) -> Result<Ptr<Self>> {
        let work = Work::Buffer(transfers.plan_buffer(region, flow)?);
        Self::for_copy(transfers, call, flow, work, region.size)
    }

    /// Likewise.
    pub fn for_image(
        transfers: Ptr<Transfers>,
        call: Call,
        flow: Flow,
        region: &ImageRegion,
    ) -> Result<Ptr<Self>> {
        let plan = transfers.plan_image(region, flow)?;
        let part = plan.only_part()?;
        let work = Work::Image(ImageCopy { visit: plan.visit, part });
        Self::for_copy(transfers, call, flow, work, part.bytes())
    }

    fn for_copy(
        transfers: Ptr<Transfers>,
        call: Call,
        flow: Flow,
        work: Work,
        size: u64,
    ) -> Result<Ptr<Self>> {
        let this = Self::new(transfers, call, flow, work, size)?;
        if flow == Flow::Readback {
            // SAFETY: the user has not seen it.
            Self::commit(this, call).inspect_err(|_| unsafe { Self::destroy(this, call) })?;
        }
        Ok(this)
    }

    fn new(
        transfers: Ptr<Transfers>,
        call: Call,
        flow: Flow,
        work: Work,
        size: u64,
    ) -> Result<Ptr<Self>> {
        let place = transfers.allocator.host.empty_box()?;
        let claim = transfers.claim(call, flow, &work, size)?;
        claim.set_pinned(true);
        let ticket = Self {
            transfers,
            work,
            claim,
            enqueued_at: Cell::new(None),
            has_arrived: Cell::new(false),
            step: AtomicU64::new(UNDISPATCHED),
            links: Links::default(),
        };
        let ticket = Ptr::leak(Box::write(place, ticket));
        transfers.tickets.lock().push(ticket);
        Ok(ticket)
    }

    /// Adds its job to the pending ones. After a failure it can be committed again.
    pub fn commit(this: Ptr<Self>, call: Call) -> Result {
        let (transfers, claim) = (this.transfers, this.claim);
        if this.is_committed() {
            return Err(misuse!(ERROR_INITIALIZATION_FAILED, "the readback is already under way"));
        }
        let (reader, counter) = match claim.chunk.flow {
            Flow::Upload => {
                claim.update_caches(&transfers.allocator, call)?;
                (None, &transfers.counters.staged)
            }
            Flow::Readback => (Some(this), &transfers.counters.read),
        };
        let job = Job { reader, ..Job::new(this.work, claim.share()) };
        this.enqueued_at.set(Some(transfers.enqueue(&[job]).inspect_err(|_| job.release(0))?));
        counter.fetch_add(claim.size, Relaxed);
        Ok(())
    }

    /// Whether a readback's data is there, without blocking or looking at the user's signals.
    pub fn poll(&self, call: Call) -> Result<bool> {
        let Transfers { queue, timeline, .. } = &*self.transfers;
        if queue.is_some() && self.is_committed() {
            return self.wait(call, 0);
        }
        let is_done = self.step.load(Acquire) <= timeline.completed();
        if !is_done {
            timeline.check_alive()?;
        }
        self.arrive_if(call, is_done)
    }

    /// Whether a readback's data is there within `timeout` nanoseconds.
    pub fn wait(&self, call: Call, timeout: u64) -> Result<bool> {
        let transfers = self.transfers;
        if self.has_arrived.get() {
            return Ok(true);
        }
        if self.is_committed() && transfers.queue.is_some() && self.dispatched_step().is_none() {
            transfers.submit(call, None)?;
        }
        let step = self.dispatched_step().ok_or_else(|| {
            misuse!(
                ERROR_INITIALIZATION_FAILED,
                "the readback cannot complete: it lacks vmaxCommitReadback or vmaxRecordTransfers"
            )
        })?;
        let is_known = step <= transfers.timeline.completed();
        self.arrive_if(call, is_known || transfers.wait(call, step, timeout)?)
    }

    fn arrive_if(&self, call: Call, is_done: bool) -> Result<bool> {
        if is_done && !self.has_arrived.get() {
            self.claim.update_caches(&self.transfers.allocator, call)?;
            self.has_arrived.set(true);
        }
        Ok(is_done)
    }

    fn is_committed(&self) -> bool {
        self.enqueued_at.get().is_some()
    }

    fn dispatched_step(&self) -> Option<Step> {
        Some(self.step.load(Acquire)).filter(|&step| step != UNDISPATCHED)
    }

    pub(super) fn set_step(&self, step: Step) {
        self.step.store(step, Release);
    }

    /// A job that has been committed still runs.
    ///
    /// # Safety
    /// Neither the ticket nor its memory may be used again.
    pub unsafe fn destroy(this: Ptr<Self>, call: Call) {
        let (transfers, claim) = (this.transfers, this.claim);
        if claim.chunk.flow == Flow::Readback
            && let Some(place) = this.enqueued_at.get()
            && this.dispatched_step().is_none()
        {
            transfers.forget_reader(this, place);
        }
        transfers.tickets.lock().remove(this);
        claim.set_pinned(false);
        let was_last = claim.release(0);
        // SAFETY: no job that will be dispatched points to it, and the caller gives it up.
        unsafe { this.reclaim(transfers.allocator.host) };
        if was_last {
            transfers.trim(call);
        }
    }

    pub fn allocator(&self) -> Ptr<Allocator> {
        self.transfers.allocator
    }

    /// Its first byte, and how many there are.
    pub fn bytes(&self) -> (*mut u8, u64) {
        (self.claim.data(), self.claim.size)
    }

    /// Where the GPU finds those bytes.
    pub fn place(&self) -> (vk::Buffer, u64) {
        (self.claim.chunk.buffer, self.claim.offset)
    }

    pub(super) fn describe(&self) -> &'static str {
        match self.claim.chunk.flow {
            Flow::Upload => "an upload",
            Flow::Readback => "a readback",
        }
    }
}
