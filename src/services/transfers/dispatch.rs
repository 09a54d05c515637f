//! Gathers jobs, and passes them on as batches: to our queue, or into the user's command buffer.

use core::mem;

use ash::vk;

use super::Transfers;
use super::batch::Batch;
use super::job::{Job, Slot, Target, Work};
use super::record::Recorder;
use super::schedule::schedule;
use crate::allocator::Call;
use crate::host::{Ptr, Result, Vec, misuse};
use crate::services::timeline::{Signal, Step};

/// The list of pending jobs starts with room for this many.
const MIN_JOBS: usize = 16;

impl Transfers {
    /// Adds all of `jobs` to the pending ones, or none.
    #[inline]
    pub(super) fn enqueue(&self, jobs: &[Job]) -> Result {
        loop {
            let mut pending = self.pending.lock();
            let len = pending.len();
            if pending.room() >= jobs.len() {
                let numbered = jobs.iter().zip(len..);
                pending.fill(
                    numbered.map(|(job, order)| Job { slot: Slot { order, ..job.slot }, ..*job }),
                );
                return Ok(());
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
                spare.fill(pending.iter().copied());
                mem::swap(pending, &mut spare);
            }
        });
        Ok(())
    }

    /// Submits the pending jobs, and returns the step that covers them and all before. After a
    /// failure they are still pending.
    pub fn submit(&self, call: Call, signal: Option<(vk::Semaphore, u64)>) -> Result<Step> {
        let queue = self.queue.as_ref().ok_or_else(|| {
            misuse!(
                ERROR_INITIALIZATION_FAILED,
                "the transfer context has no queue; use vmaxRecordTransfers"
            )
        })?;
        let step = self.unless_lost(|| {
            self.dispatch(signal.is_some(), |batch, jobs, is_last| {
                let (device, signal) = (&self.allocator.device, signal.filter(|_| is_last));
                // SAFETY: the batch is spent or has failed, and this is our turn. The commands are
                // ours, and the user keeps the resources of pending jobs alive.
                unsafe {
                    let record = |commands| Recorder::new(self, commands).jobs(jobs);
                    queue.submit(device, batch.submission, signal, record)?;
                }
                self.timeline.end_step(call, Signal::Fence(batch.submission.fence))
            })?;
            Ok(self.timeline.open_step() - 1)
        })?;
        self.trim(call);
        Ok(step)
    }

    /// Records the pending jobs, as part of the timeline's open step.
    ///
    /// # Safety
    /// `commands` must be of our family, recording, outside a render pass and on this thread alone.
    pub unsafe fn record(&self, call: Call, commands: vk::CommandBuffer) -> Result {
        if self.queue.is_some() {
            return Err(misuse!(
                ERROR_INITIALIZATION_FAILED,
                "the transfer context has a queue of its own; use vmaxSubmitTransfers"
            ));
        }
        self.dispatch(false, |_, jobs, _| {
            // SAFETY: passed on to the caller, who also keeps the resources of pending jobs alive.
            unsafe { Recorder::new(self, commands) }.jobs(jobs);
            Ok(self.timeline.open_step())
        })?;
        self.trim(call);
        Ok(())
    }

    /// Records the receipt of all that was handed over in `step` and before.
    ///
    /// # Safety
    /// As for [`Self::record`], but `commands` is of the receiving family.
    pub unsafe fn receive(&self, commands: vk::CommandBuffer, step: Step) {
        let _turn = self.turn.lock();
        let is_due = |batch: &Ptr<Batch>| batch.awaits_receipt.get() && batch.step.get() <= step;
        while let Some(batch) = self.batches.with(|all| all.iter().find(is_due)) {
            // SAFETY: passed on to the caller.
            unsafe { Recorder::new(self, commands) }.receipt(&batch.jobs.borrow());
            self.batches.with(|_| batch.awaits_receipt.set(false));
        }
    }

    /// Gives `send` the batch that failed before, if any, and then the pending jobs, if there are
    /// any or `always` is set. It is told which batch is the last, and answers with its step.
    fn dispatch(
        &self,
        always: bool,
        send: impl Fn(&Batch, &[Job], bool) -> Result<Step>,
    ) -> Result {
        let wanted = always || !self.pending.lock().is_empty();
        let fresh = wanted.then(|| self.empty_batch()).transpose()?;
        let mut unsent = self.turn.lock();
        let send_unsent = |unsent: &mut Option<Ptr<Batch>>, is_last| -> Result {
            if let Some(batch) = *unsent {
                schedule(&mut batch.jobs.borrow_mut());
                let step = send(&batch, &batch.jobs.borrow(), is_last)?;
                self.note_sent(batch, step);
                *unsent = None;
            }
            Ok(())
        };
        let earlier = send_unsent(&mut unsent, false);
        match fresh {
            Some(batch) if earlier.is_ok() => {
                mem::swap(&mut *self.pending.lock(), &mut batch.jobs.borrow_mut());
                *unsent = Some(batch);
                send_unsent(&mut unsent, true)?;
            }
            Some(batch) => self.batches.lock().push(batch),
            None => {}
        }
        earlier
    }

    fn note_sent(&self, batch: Ptr<Batch>, step: Step) {
        batch.step.set(step);
        let needs_receipt = || batch.jobs.borrow().iter().any(Job::needs_receipt);
        batch.awaits_receipt.set(self.receiver.is_some() && needs_receipt());
        // The jobs come first: once it is listed, another thread may find the batch spent.
        for job in batch.jobs.borrow().iter() {
            job.release(step);
            job.reader.inspect(|reader| reader.set_step(step));
        }
        self.batches.lock().push(batch);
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
}
