//! Claims that the user holds: staging memory that they write, and readbacks.

use core::cell::Cell;

use ash::vk;

use super::chunks::Claim;
use super::job::{Flow, ImageCopy, Job, Work};
use super::{BufferRegion, ImageRegion, Transfers};
use crate::allocator::{Allocator, Call};
use crate::host::sync::{Acquire, AtomicU64, Relaxed, Release};
use crate::host::{Box, Linked, Links, Ptr, Result, misuse};
use crate::services::timeline::Step;

/// The step of a readback whose job has not been dispatched.
const UNDISPATCHED: Step = Step::MAX;

/// A `VmaxUpload` or a `VmaxReadback`. One thread at a time may use it.
pub struct Ticket {
    transfers: Ptr<Transfers>,
    work: Work,
    /// Held and pinned for the ticket's life. Its job has a share of its own.
    claim: Claim,
    /// Its job has been added to the pending ones.
    is_committed: Cell<bool>,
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
    pub fn upload_buffer(
        transfers: Ptr<Transfers>,
        call: Call,
        region: &BufferRegion,
    ) -> Result<Ptr<Self>> {
        Self::for_buffer(transfers, call, Flow::Upload, region)
    }

    pub fn upload_image(
        transfers: Ptr<Transfers>,
        call: Call,
        region: &ImageRegion,
    ) -> Result<Ptr<Self>> {
        Self::for_image(transfers, call, Flow::Upload, region)
    }

    pub fn read_buffer(
        transfers: Ptr<Transfers>,
        call: Call,
        region: &BufferRegion,
    ) -> Result<Ptr<Self>> {
        Self::committed(Self::for_buffer(transfers, call, Flow::Readback, region)?, call)
    }

    pub fn read_image(
        transfers: Ptr<Transfers>,
        call: Call,
        region: &ImageRegion,
    ) -> Result<Ptr<Self>> {
        Self::committed(Self::for_image(transfers, call, Flow::Readback, region)?, call)
    }

    /// A readback that the user's own commands fill.
    pub fn reserve(transfers: Ptr<Transfers>, call: Call, size: u64) -> Result<Ptr<Self>> {
        if size == 0 {
            return Err(misuse!(ERROR_INITIALIZATION_FAILED, "the readback's size is 0"));
        }
        Self::new(transfers, call, Flow::Readback, Work::Nothing, size)
    }

    fn for_buffer(
        transfers: Ptr<Transfers>,
        call: Call,
        flow: Flow,
        region: &BufferRegion,
    ) -> Result<Ptr<Self>> {
        let work = Work::Buffer(transfers.plan_buffer(region, flow)?);
        Self::new(transfers, call, flow, work, region.size)
    }

    fn for_image(
        transfers: Ptr<Transfers>,
        call: Call,
        flow: Flow,
        region: &ImageRegion,
    ) -> Result<Ptr<Self>> {
        let plan = transfers.plan_image(region, flow)?;
        let part = plan.only_part()?;
        Self::new(
            transfers,
            call,
            flow,
            Work::Image(ImageCopy { visit: plan.visit, part }),
            part.bytes(),
        )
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
            is_committed: Cell::new(false),
            has_arrived: Cell::new(false),
            step: AtomicU64::new(UNDISPATCHED),
            links: Links::default(),
        };
        let ticket = Ptr::leak(Box::write(place, ticket));
        transfers.tickets.lock().push(ticket);
        Ok(ticket)
    }

    fn committed(this: Ptr<Self>, call: Call) -> Result<Ptr<Self>> {
        // SAFETY: the user has not seen it.
        Self::commit(this, call).inspect_err(|_| unsafe { Self::destroy(this, call) })?;
        Ok(this)
    }

    /// Adds its job to the pending ones. After a failure it can be committed again.
    pub fn commit(this: Ptr<Self>, call: Call) -> Result {
        let (transfers, claim) = (this.transfers, this.claim);
        if this.is_committed.get() {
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
        transfers.enqueue(&[job]).inspect_err(|_| claim.release(0))?;
        this.is_committed.set(true);
        counter.fetch_add(claim.size, Relaxed);
        Ok(())
    }

    /// Whether a readback's data is there, without blocking or looking at the user's signals.
    pub fn poll(&self, call: Call) -> Result<bool> {
        let Transfers { queue, timeline, .. } = &*self.transfers;
        if queue.is_some() {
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
        if self.is_committed.get() && transfers.queue.is_some() && self.dispatched_step().is_none()
        {
            transfers.submit(call, None)?;
        }
        let step = self.dispatched_step().ok_or_else(|| {
            misuse!(
                ERROR_INITIALIZATION_FAILED,
                "the readback cannot complete: it lacks vmaxCommitReadback or vmaxRecordTransfers"
            )
        })?;
        self.arrive_if(call, transfers.wait(call, step, timeout)?)
    }

    fn arrive_if(&self, call: Call, is_done: bool) -> Result<bool> {
        if is_done && !self.has_arrived.get() {
            self.claim.update_caches(&self.transfers.allocator, call)?;
            self.has_arrived.set(true);
        }
        Ok(is_done)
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
            && this.is_committed.get()
            && this.dispatched_step().is_none()
        {
            transfers.revise_undispatched(|job| job.reader = job.reader.filter(|&it| it != this));
        }
        transfers.tickets.lock().remove(this);
        claim.set_pinned(false);
        claim.release(0);
        // SAFETY: no job that will be dispatched points to it, and the caller gives it up.
        unsafe { this.reclaim(transfers.allocator.host) };
        transfers.trim(call);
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
