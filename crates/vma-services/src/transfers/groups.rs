//! The jobs that were dispatched together, from then until their list is reused.

use core::cell::{Cell, RefCell};

use super::job::Job;
use super::pending::MIN_JOBS;
use super::queue::Submission;
use super::{Ticket, Transfers};
use crate::timeline::Step;
use vma_host::{Box, Linked, Links, List, Ptr, Result, Vec};

/// While it is among the [`Groups`], its cells belong to their lock.
pub struct JobGroup {
    pub jobs: RefCell<Vec<Job>>,
    /// Null handles, unless we have a queue.
    pub submission: Submission,
    pub step: Cell<Step>,
    pub first_ticket: Cell<Ticket>,
    /// With its jobs, all up to this one have left the pending ones.
    pub last_ticket: Cell<Ticket>,
    links: Links<Self>,
}

// SAFETY: a group that is in no list belongs to the thread that took it, or to the holder of
// `dispatching` if it is unsent. In a list, it is touched only under the lock of the `Groups`.
unsafe impl Sync for JobGroup {}

impl Linked for JobGroup {
    fn links(&self) -> &Links<Self> {
        &self.links
    }
}

/// The groups that have been dispatched. Each list is oldest first, so only its first is looked at.
#[derive(Default)]
pub struct Groups {
    /// The receiving family has yet to take their uploads, so their jobs are still needed.
    pub unreceived: List<JobGroup>,
    /// Each is spent once its step has completed.
    pub reusable: List<JobGroup>,
}

impl Groups {
    pub fn take_unreceived(&mut self, until: Step) -> Option<Ptr<JobGroup>> {
        take_oldest(&mut self.unreceived, until)
    }

    /// No earlier job waits for the receiving family.
    pub fn first_unreceived(&self) -> Ticket {
        self.unreceived.iter().map(|group| group.first_ticket.get()).min().unwrap_or(Ticket::MAX)
    }

    pub fn take_any(&mut self) -> Option<Ptr<JobGroup>> {
        self.unreceived.take().or_else(|| self.reusable.take())
    }
}

fn take_oldest(groups: &mut List<JobGroup>, until: Step) -> Option<Ptr<JobGroup>> {
    groups.first().filter(|group| group.step.get() <= until).inspect(|&it| groups.remove(it))
}

impl Transfers {
    /// A group without jobs, which is in no list.
    pub(super) fn empty_group(&self) -> Result<Ptr<JobGroup>> {
        // The user's command buffer needs nothing of the group once it is recorded.
        let done = self.queue.as_ref().map_or(Step::MAX, |_| self.timeline.completed());
        if let Some(group) = self.groups.with(|all| take_oldest(&mut all.reusable, done)) {
            group.jobs.borrow_mut().clear();
            return Ok(group);
        }
        let (host, device) = (self.allocator.host, &self.allocator.device);
        let (place, mut jobs) = (host.empty_box()?, Vec::new(host));
        jobs.reserve(MIN_JOBS)?;
        let submission = self.queue.as_ref().map(|queue| {
            // Each step in flight has a group, so ending one can neither fail nor call the host.
            self.timeline.reserve_step()?;
            queue.create_submission(device, self.family.index)
        });
        let group = JobGroup {
            jobs: RefCell::new(jobs),
            submission: submission.transpose()?.unwrap_or_default(),
            step: Cell::new(0),
            first_ticket: Cell::new(0),
            last_ticket: Cell::new(0),
            links: Links::default(),
        };
        Ok(Ptr::leak(Box::write(place, group)))
    }

    /// Sees to it that there is a group to reuse, so that jobs can be submitted without new memory.
    pub(super) fn keep_a_group(&self) -> Result {
        if self.groups.with(|all| all.reusable.is_empty()) {
            let group = self.empty_group()?;
            self.groups.lock().reusable.push(group);
        }
        Ok(())
    }

    /// # Safety
    /// It may not be in a list, in flight, or used again.
    pub(super) unsafe fn destroy_group(&self, group: Ptr<JobGroup>) {
        // SAFETY: the caller gives up the group, whose submission is not in flight.
        unsafe {
            if let Some(queue) = self.queue.as_ref() {
                queue.destroy_submission(&self.allocator.device, group.submission);
            }
            group.reclaim(self.allocator.host);
        }
    }
}
