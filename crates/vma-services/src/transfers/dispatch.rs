//! Passes the pending jobs on as batches: to our queue, or into the user's command buffer.

use core::mem;

use ash::vk;

use super::Transfers;
use super::batch::Batch;
use super::job::Job;
use super::record::Recorder;
use super::schedule::schedule;
use crate::timeline::{Signal, Step};
use vma_core::allocator::Call;
use vma_host::{Ptr, Result, misuse};

impl Transfers {
    /// Submits the pending jobs, and returns the step that covers them and all before. After a
    /// failure they are still pending.
    pub fn submit(&self, call: Call, signal: Option<(vk::Semaphore, u64)>) -> Result<Step> {
        let queue = self.queue.as_ref().ok_or_else(|| {
            misuse!(
                ERROR_INITIALIZATION_FAILED,
                "the transfer context has no queue; use vmaxRecordTransfers"
            )
        })?;
        let step = self.timeline.unless_lost(|| {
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
        self.timeline.check_alive()?;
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
        while let Some(batch) = self.batches.with(|all| all.take_unreceived(step)) {
            // SAFETY: passed on to the caller.
            unsafe { Recorder::new(self, commands) }.receipt(&batch.jobs.borrow());
            self.batches.lock().reusable.push(batch);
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
            Some(batch) => self.batches.lock().reusable.push(batch),
            None => {}
        }
        earlier
    }

    fn note_sent(&self, batch: Ptr<Batch>, step: Step) {
        batch.step.set(step);
        let needs_receipt =
            self.receiver.is_some() && batch.jobs.borrow().iter().any(Job::needs_receipt);
        // The jobs come first: once it is listed, another thread may find the batch spent.
        for job in batch.jobs.borrow().iter() {
            job.release(step);
            job.reader.inspect(|reader| reader.set_step(step));
        }
        let mut batches = self.batches.lock();
        match needs_receipt {
            true => batches.unreceived.push(batch),
            false => batches.reusable.push(batch),
        }
    }
}
