//! Waits for transfers, and tells the user and the other services how far they have come.

#![forbid(unsafe_code)]

use super::job::Work;
use super::{Progress, Ticket, Transfers};
use crate::managed::{Context, QueueOrder, TransferState, Unwanted};
use crate::resource::Handles;
use crate::timeline::Step;
use vma_host::{Result, misuse};

impl Transfers {
    /// How far the transfers up to `ticket` have come. It neither blocks, submits, nor looks at the
    /// user's signals.
    pub fn poll_ticket(&self, ticket: Ticket) -> Result<Progress> {
        self.check_ticket(ticket)?;
        if let (Some(_), Progress::Sent(step)) = (&self.queue, self.progress(ticket)) {
            self.wait(step, 0)?;
        }
        match self.progress(ticket) {
            Progress::Arrived => Ok(Progress::Arrived),
            progress => self.timeline.check_alive().map(|()| progress),
        }
    }

    /// Whether the transfers up to `ticket` arrive within `timeout` nanoseconds. With a queue, it
    /// submits them if they are pending.
    pub fn wait_for_ticket(&self, ticket: Ticket, timeout: u64) -> Result<bool> {
        self.check_ticket(ticket)?;
        if self.queue.is_some() && self.progress(ticket) == Progress::Pending {
            self.submit_pending()?;
        }
        match self.progress(ticket) {
            Progress::Arrived => Ok(true),
            Progress::Sent(step) => self.wait(step, timeout),
            // It waits for a move, and so for a call that this thread may be the one to make.
            Progress::Pending if self.queue.is_some() => Ok(false),
            Progress::Pending => Err(misuse!(
                ERROR_INITIALIZATION_FAILED,
                "the transfer has not been recorded with vmaxRecordTransfers, so a wait for it \
                 would never return"
            )),
        }
    }

    /// Whether `step` is done within `timeout` nanoseconds.
    pub fn wait(&self, step: Step, timeout: u64) -> Result<bool> {
        let done = self.timeline.wait(step, timeout)?;
        self.trim();
        Ok(done)
    }

    /// Waits for all of our own submissions. Returns false if the device is lost.
    pub(super) fn drain(&self) -> bool {
        match self.queue {
            Some(_) => self.timeline.drain(),
            None => self.timeline.check_alive().is_ok(),
        }
    }

    pub(super) fn trim(&self) {
        self.staging.trim(self.timeline.completed());
        self.readback.trim(self.timeline.completed());
    }

    fn check_ticket(&self, ticket: Ticket) -> Result {
        match self.last_ticket() {
            last if ticket <= last => Ok(()),
            last => Err(misuse!(
                ERROR_INITIALIZATION_FAILED,
                "ticket {ticket} does not come from this transfer context, whose latest ticket is \
                 {last}",
                ticket,
                last
            )),
        }
    }
}

impl Context for Transfers {
    fn queue_order(&self) -> QueueOrder {
        self.queue_order
    }

    fn state_of(&self, resource: Handles) -> Option<TransferState> {
        let mut pending = self.pending.lock();
        pending.note_completed(self.timeline.completed());
        pending.state_of(resource)
    }

    fn look_at_submissions(&self) {
        if self.queue.is_some() {
            self.timeline.refresh();
        }
    }

    fn cancel(&self, resource: Handles, unwanted: Unwanted) {
        self.pending.lock().cancel(resource, unwanted);
        // A thread that is dispatching may be waiting for the lock of the user's queue, which our
        // caller may hold.
        if self.state_of(resource).is_some_and(|state| state.awaits_receipt)
            && let Some(_dispatching) = self.dispatching.try_lock()
        {
            for group in self.groups.lock().unreceived.iter() {
                let mut jobs = group.jobs.borrow_mut();
                let of_resource = jobs.iter_mut().filter(|job| job.target() == Some(resource));
                of_resource.for_each(|job| job.work = Work::Nothing);
            }
            self.pending.lock().note_receipt_dropped(resource);
        }
    }
}
