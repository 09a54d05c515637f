//! The jobs that have no commands yet.

#![forbid(unsafe_code)]

use core::mem;

use super::job::{Job, Slot, Target, Work};
use super::{Ticket, Transfers};
use vma_host::{Ptr, Result, Vec};

/// A list of jobs starts with room for this many.
pub(super) const MIN_JOBS: usize = 16;

impl Transfers {
    /// Adds all of `jobs` to the pending ones, or none. Returns the place of the first among them.
    #[inline]
    pub(super) fn enqueue(&self, jobs: &[Job]) -> Result<usize> {
        loop {
            let mut pending = self.pending.lock();
            let len = pending.len();
            if pending.room() >= jobs.len() {
                let numbered = jobs.iter().zip(len..);
                pending.fill(
                    numbered.map(|(job, order)| Job { slot: Slot { order, ..job.slot }, ..*job }),
                );
                drop(pending);
                self.staging.progress.announce();
                return Ok(len);
            }
            drop(pending);
            self.grow_pending(MIN_JOBS.max(2 * len + jobs.len()))?;
        }
    }

    #[cold]
    fn grow_pending(&self, capacity: usize) -> Result {
        let mut spare = Vec::new(self.allocator.host);
        spare.reserve(capacity)?;
        self.pending.with(|pending| {
            if pending.len() + pending.room() < capacity {
                spare.append_within_room(pending);
                mem::swap(pending, &mut spare);
            }
        });
        Ok(())
    }

    /// Lets `change` at every job that has no commands yet.
    pub(super) fn revise_undispatched(&self, mut change: impl FnMut(&mut Job)) {
        let unsent = self.turn.lock();
        unsent.inspect(|batch| batch.jobs.borrow_mut().iter_mut().for_each(&mut change));
        self.pending.lock().iter_mut().for_each(change);
    }

    /// Cancels the jobs of `target` that have no commands yet, and returns whether there were any.
    pub(super) fn withdraw(&self, target: Target) -> bool {
        let mut found = false;
        self.revise_undispatched(|job| {
            if job.target() == Some(target) {
                (job.work, found) = (Work::Nothing, true);
            }
        });
        found
    }

    /// Makes sure that no job will tell `reader` its step. Its job was enqueued at `place`.
    pub(super) fn forget_reader(&self, reader: Ptr<Ticket>, place: usize) {
        let forget = |job: &mut Job| job.reader.take_if(|it| *it == reader).is_some();
        if !self.pending.with(|jobs| jobs.get_mut(place).is_some_and(forget)) {
            self.revise_undispatched(|job| _ = forget(job));
        }
    }
}
