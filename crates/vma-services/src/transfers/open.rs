//! Transfers that the user holds: staging memory that they write, and readbacks.

use core::cell::Cell;

use ash::vk;

use super::chunks::Claim;
use super::job::{Data, Flow, ImageCopy, Job, Work};
use super::naming::Region;
use super::{BufferRegion, ImageRegion, Progress, Ticket, Transfers};
use crate::Private;
use crate::managed::Access;
use vma_core::allocator::Allocator;
use vma_host::sync::Relaxed;
use vma_host::{Linked, Links, List, Ptr, Result, misuse};

/// A `VmaxUpload` or a `VmaxReadback`. One thread at a time may use it.
pub struct OpenTransfer {
    transfers: Ptr<Transfers>,
    /// Listed in the registry for as long as `has_access`: until the job is pending.
    access: Access,
    has_access: Cell<bool>,
    work: Cell<Work>,
    /// Held until the user ends the transfer. The job has a share of its own.
    claim: Cell<Option<Claim>>,
    /// Its job's, once it has been committed.
    ticket: Cell<Option<Ticket>>,
    /// The GPU is done, and the host's caches have been told.
    has_arrived: Cell<bool>,
    links: Links<Self>,
}

/// Those of a context, which reports and destroys the ones that the user has never ended.
#[derive(Default)]
pub(super) struct OpenTransfers(pub List<OpenTransfer, Private>);

// SAFETY: the list touches only the links of its members. Their cells are read through it only while
// the context is being destroyed, when the user has given them all up.
unsafe impl Send for OpenTransfers {}

impl Linked<Private> for OpenTransfer {
    fn links(&self) -> &Links<Self> {
        &self.links
    }
}

impl OpenTransfer {
    /// A readback that the user's own commands fill.
    pub fn reserve(transfers: Ptr<Transfers>, size: u64) -> Result<Ptr<Self>> {
        if size == 0 {
            return Err(misuse!(ERROR_INITIALIZATION_FAILED, "the readback's size is 0"));
        }
        Self::new(transfers, |this| this.find_room(Flow::Readback, size))
    }

    /// A readback is under way at once; an upload, when it has been filled and committed.
    ///
    /// # Safety
    /// The region must be [valid](BufferRegion#safety).
    pub unsafe fn for_buffer(
        transfers: Ptr<Transfers>,
        flow: Flow,
        region: &BufferRegion,
    ) -> Result<Ptr<Self>> {
        Self::for_copy(transfers, flow, region, |it| {
            transfers.check_buffer(it, flow).map(Work::Buffer)
        })
    }

    /// [`Self::for_buffer`], for one aspect of an image.
    ///
    /// # Safety
    /// The region must be [valid](ImageRegion#safety).
    pub unsafe fn for_image(
        transfers: Ptr<Transfers>,
        flow: Flow,
        region: &ImageRegion,
    ) -> Result<Ptr<Self>> {
        Self::for_copy(transfers, flow, region, |region| {
            let checked = transfers.check_image(region, flow)?;
            Ok(Work::Image(ImageCopy {
                transitions: checked.transitions,
                part: checked.only_part()?,
            }))
        })
    }

    fn for_copy<R: Region>(
        transfers: Ptr<Transfers>,
        flow: Flow,
        region: &R,
        check: impl FnOnce(&R) -> Result<Work>,
    ) -> Result<Ptr<Self>> {
        Self::new(transfers, |this| {
            let (registry, access) = (transfers.timeline.registry(), this.part(|it| &it.access));
            let found = registry.begin_access(access, region.name(), transfers.queue_order)?;
            this.has_access.set(true);
            this.work.set(check(&region.of(found)?)?);
            this.find_room(flow, this.work.get().bytes())?;
            if flow == Flow::Readback { Self::commit(this) } else { Ok(()) }
        })
    }

    fn new(
        transfers: Ptr<Transfers>,
        set_up: impl FnOnce(Ptr<Self>) -> Result,
    ) -> Result<Ptr<Self>> {
        let (access, has_access, claim, ticket, has_arrived, links) = Default::default();
        let work = Cell::new(Work::Nothing);
        let this = Self { transfers, access, has_access, work, claim, ticket, has_arrived, links };
        let this = Ptr::new(this, transfers.allocator.host)?;
        transfers.open_transfers.lock().0.push(this);
        // SAFETY: the user has not seen it.
        set_up(this).inspect_err(|_| unsafe { Self::destroy(this) })?;
        Ok(this)
    }

    fn find_room(&self, flow: Flow, size: u64) -> Result {
        let claim = self.transfers.claim(flow, &self.work.get(), size)?;
        claim.set_waits_for_user(true);
        self.claim.set(Some(claim));
        Ok(())
    }

    fn claim(&self) -> Claim {
        self.claim.get().expect("it was set up")
    }

    /// Adds its job to the pending ones. After a failure it can be committed again.
    pub fn commit(this: Ptr<Self>) -> Result {
        let (transfers, claim) = (this.transfers, this.claim());
        if this.ticket.get().is_some() {
            return Err(misuse!(
                ERROR_INITIALIZATION_FAILED,
                "the readback is already under way; only one from vmaxReserveReadback is \
                 committed, and only once"
            ));
        }
        let counter = match claim.chunk.flow {
            Flow::Upload => {
                claim.update_caches(&transfers.allocator)?;
                &transfers.counters.staged
            }
            Flow::Readback => &transfers.counters.read,
        };
        let job = Job::new(this.work.get(), Data::Staged(claim.share()));
        this.ticket.set(Some(transfers.enqueue(&[job]).inspect_err(|_| job.release(0))?));
        Self::end_access(this);
        counter.fetch_add(claim.size, Relaxed);
        Ok(())
    }

    fn end_access(this: Ptr<Self>) {
        if this.has_access.take() {
            this.transfers.timeline.registry().end_access(this.part(|it| &it.access));
        }
    }

    /// Whether a readback's data is there, without blocking or looking at the user's signals.
    pub fn poll(&self) -> Result<bool> {
        match self.ticket.get() {
            Some(_) if self.transfers.queue.is_some() => self.wait(0),
            Some(ticket) => {
                self.arrive_if(self.transfers.poll_ticket(ticket)? == Progress::Arrived)
            }
            None => self.transfers.timeline.check_alive().map(|()| false),
        }
    }

    /// Whether a readback's data is there within `timeout` nanoseconds.
    pub fn wait(&self, timeout: u64) -> Result<bool> {
        let ticket = self.ticket.get().ok_or_else(|| {
            misuse!(
                ERROR_INITIALIZATION_FAILED,
                "the readback has not been committed with vmaxCommitReadback, so a wait for it \
                 would never return"
            )
        })?;
        self.arrive_if(self.transfers.wait_for_ticket(ticket, timeout)?)
    }

    fn arrive_if(&self, is_done: bool) -> Result<bool> {
        if is_done && !self.has_arrived.get() {
            self.claim().update_caches(&self.transfers.allocator)?;
            self.has_arrived.set(true);
        }
        Ok(is_done)
    }

    /// A job that has been committed still runs.
    ///
    /// # Safety
    /// Neither it nor its memory may be used again.
    pub unsafe fn destroy(this: Ptr<Self>) {
        let transfers = this.transfers;
        Self::end_access(this);
        transfers.open_transfers.lock().0.remove(this);
        let was_last = this.claim.get().is_some_and(|claim| {
            claim.set_waits_for_user(false);
            claim.release(0)
        });
        // SAFETY: it is in no list, and the caller gives it up.
        unsafe { this.reclaim(transfers.allocator.host) };
        if was_last {
            transfers.trim();
        }
    }

    pub fn allocator(&self) -> Ptr<Allocator> {
        self.transfers.allocator
    }

    /// Its first byte, and how many there are.
    pub fn bytes(&self) -> (*mut u8, u64) {
        (self.claim().data(), self.claim().size)
    }

    /// Where the GPU finds those bytes.
    pub fn place(&self) -> (vk::Buffer, u64) {
        (self.claim().chunk.buffer, self.claim().offset)
    }

    pub(super) fn describe_leak(&self) -> &'static str {
        match self.claim().chunk.flow {
            Flow::Upload => "an upload was never ended with vmaxEndUpload or vmaxCancelUpload",
            Flow::Readback => "a readback was never destroyed with vmaxDestroyReadback",
        }
    }
}
