//! Passes the pending jobs on as groups: to our queue, or into the user's command buffer.

use core::iter;

use ash::vk;

use super::groups::JobGroup;
use super::job::{Data, Job};
use super::record::Recorder;
use super::schedule::schedule;
use super::{Progress, Transfers};
use crate::timeline::{Signal, Step};
use vma_host::{Ptr, Result, misuse};

/// What came of [`Transfers::submit`].
#[derive(Clone, Copy)]
pub struct Submitted {
    /// It covers all that has been submitted so far.
    pub step: Step,
    /// If not, some jobs wait for a move.
    pub is_all: bool,
}

impl Transfers {
    /// Submits the pending jobs. After a failure they are still pending.
    ///
    /// # Safety
    /// A semaphore must be one of the device, that may be signalled with this value.
    pub unsafe fn submit(&self, signal: Option<(vk::Semaphore, u64)>) -> Result<Submitted> {
        let queue = self.queue.as_ref().ok_or_else(|| {
            misuse!(
                ERROR_INITIALIZATION_FAILED,
                "the transfer context has no queue; use vmaxRecordTransfers"
            )
        })?;
        let last_ticket = self.last_ticket();
        let step = self.timeline.unless_lost(|| {
            self.dispatch(signal.is_some(), |group, jobs, is_last| {
                let (device, signal) = (&self.allocator.device, signal.filter(|_| is_last));
                // SAFETY: the group is spent or has failed, and this thread holds `dispatching`.
                // The commands are ours, and the user keeps the resources of pending jobs alive.
                unsafe {
                    let record = |commands| Recorder::new(self, commands).jobs(jobs);
                    queue.submit(device, group.submission, signal, record)?;
                }
                // SAFETY: the fence is that of the submission just made, and is kept until its step
                // completes.
                unsafe { self.timeline.end_step(iter::once(Signal::Fence(group.submission.fence))) }
            })?;
            Ok(self.timeline.open_step() - 1)
        })?;
        self.trim();
        Ok(Submitted { step, is_all: self.progress(last_ticket) != Progress::Pending })
    }

    /// [`Self::submit`] with no semaphore of the user's.
    pub(super) fn submit_pending(&self) -> Result<Submitted> {
        // SAFETY: there is no semaphore.
        unsafe { self.submit(None) }
    }

    /// Records the pending jobs, up to the limit of one recording, as part of the timeline's open
    /// step.
    ///
    /// # Safety
    /// `commands` must be [ready](crate#safety) and of the context's family. It must be submitted as
    /// part of the open step, after those that this was called with before.
    pub unsafe fn record(&self, commands: vk::CommandBuffer) -> Result {
        if self.queue.is_some() {
            return Err(misuse!(
                ERROR_INITIALIZATION_FAILED,
                "the transfer context has a queue of its own; use vmaxSubmitTransfers"
            ));
        }
        self.timeline.check_alive()?;
        self.stage_lent_data()?;
        self.dispatch(false, |_, jobs, _| {
            // SAFETY: the caller vouches for `commands`, and whoever made a job keeps its resource
            // alive.
            unsafe { Recorder::new(self, commands) }.jobs(jobs);
            Ok(self.timeline.open_step())
        })?;
        self.trim();
        Ok(())
    }

    /// Records the receipt of all that was handed over in `step` and before.
    ///
    /// # Safety
    /// `commands` must be [ready](crate#safety) and of the receiving family, and run only once `step`
    /// is done. It must be submitted as part of the open step of the user's timelines.
    pub unsafe fn receive(&self, commands: vk::CommandBuffer, step: Step) {
        let _dispatching = self.dispatching.lock();
        while let Some(group) = self.groups.with(|all| all.take_unreceived(step)) {
            // SAFETY: the caller vouches for `commands`. The jobs of a destroyed resource have been
            // emptied.
            unsafe { Recorder::new(self, commands) }.receipt(&group.jobs.borrow());
            self.timeline.registry().note_receipt();
            self.groups.lock().reusable.push(group);
        }
        let first_unreceived = self.groups.lock().first_unreceived();
        self.pending.lock().first_unreceived = first_unreceived;
    }

    /// Gives `send` the group that failed before, if any, and then the pending jobs, if there are
    /// any or `always` is set. It is told which group is the last, and answers with its step.
    fn dispatch(
        &self,
        always: bool,
        send: impl Fn(&JobGroup, &[Job], bool) -> Result<Step>,
    ) -> Result {
        let wanted = always || !self.pending.lock().jobs().is_empty();
        let fresh = wanted.then(|| self.empty_group()).transpose()?;
        self.make_room_for_a_step();
        let send_unsent = |unsent: &mut Option<Ptr<JobGroup>>, is_last| -> Result {
            if let Some(group) = *unsent {
                schedule(&mut group.jobs.borrow_mut());
                let step = send(&group, &group.jobs.borrow(), is_last)?;
                self.note_sent(group, step);
                *unsent = None;
            }
            Ok(())
        };
        let Some(group) = fresh else { return send_unsent(&mut self.dispatching.lock(), false) };
        let result = loop {
            let mut unsent = self.dispatching.lock();
            if let Err(error) = send_unsent(&mut unsent, false) {
                break Err(error);
            }
            match self.take_pending(&group) {
                Ok(()) if always || !group.jobs.borrow().is_empty() => {
                    *unsent = Some(group);
                    return send_unsent(&mut unsent, true);
                }
                Ok(()) => break Ok(()),
                Err(count) => {
                    drop(unsent);
                    if let Err(error) = group.jobs.borrow_mut().reserve(count) {
                        break Err(error);
                    }
                }
            }
        };
        self.groups.lock().reusable.push(group);
        result
    }

    /// Fills an empty group, or says how many jobs it needs room for.
    fn take_pending(&self, group: &JobGroup) -> Result<(), usize> {
        let mut jobs = group.jobs.borrow_mut();
        let last_ticket = self.timeline.registry().with_moves(self.queue_order, |must_wait| {
            self.pending.lock().take(&mut jobs, self.max_recorded, must_wait)
        })?;
        group.first_ticket.set(jobs.first().map_or(last_ticket, |job| job.slot.ticket));
        group.last_ticket.set(last_ticket);
        Ok(())
    }

    fn note_sent(&self, group: Ptr<JobGroup>, step: Step) {
        group.step.set(step);
        let needs_receipt =
            self.receiver.is_some() && group.jobs.borrow().iter().any(Job::needs_receipt);
        self.pending.with(|pending| {
            if needs_receipt {
                pending.first_unreceived = pending.first_unreceived.min(group.first_ticket.get());
            }
            pending.note_sent(group.last_ticket.get(), step, self.timeline.completed());
        });
        // The jobs come first: once it is listed, another thread may find the group spent.
        for job in group.jobs.borrow_mut().iter_mut() {
            job.release(step);
            // Its chunk may be gone by the time that its receipt is recorded.
            job.data = Data::None;
        }
        let mut groups = self.groups.lock();
        match needs_receipt {
            true => groups.unreceived.push(group),
            false => groups.reusable.push(group),
        }
    }
}
