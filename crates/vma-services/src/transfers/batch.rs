//! A batch: the jobs that were dispatched together. This file follows it until it is reused.

use core::cell::{Cell, RefCell};

use super::Transfers;
use super::job::Job;
use super::pending::MIN_JOBS;
use super::queue::Submission;
use crate::timeline::Step;
use vma_core::allocator::Call;
use vma_host::{Box, Linked, Links, List, Ptr, Result, Vec};

/// While it is among the [`Batches`], its cells belong to their lock.
pub struct Batch {
    pub jobs: RefCell<Vec<Job>>,
    /// Null handles, unless we have a queue.
    pub submission: Submission,
    pub step: Cell<Step>,
    links: Links<Self>,
}

impl Linked for Batch {
    fn links(&self) -> &Links<Self> {
        &self.links
    }
}

/// The batches that have been dispatched. Each list is oldest first, so only its first is looked at.
#[derive(Default)]
pub struct Batches {
    /// The receiving family has yet to take their uploads, so their jobs are still needed.
    pub unreceived: List<Batch>,
    /// Each is spent once its step has completed.
    pub reusable: List<Batch>,
}

impl Batches {
    pub fn take_unreceived(&mut self, until: Step) -> Option<Ptr<Batch>> {
        take_oldest(&mut self.unreceived, until)
    }

    pub fn take_any(&mut self) -> Option<Ptr<Batch>> {
        self.unreceived.take().or_else(|| self.reusable.take())
    }
}

fn take_oldest(batches: &mut List<Batch>, until: Step) -> Option<Ptr<Batch>> {
    batches.first().filter(|batch| batch.step.get() <= until).inspect(|&it| batches.remove(it))
}

impl Transfers {
    /// A batch without jobs, which is in no list.
    pub(super) fn empty_batch(&self) -> Result<Ptr<Batch>> {
        // The user's command buffer needs nothing of the batch once it is recorded.
        let done = self.queue.as_ref().map_or(Step::MAX, |_| self.timeline.completed());
        if let Some(batch) = self.batches.with(|all| take_oldest(&mut all.reusable, done)) {
            batch.jobs.borrow_mut().clear();
            return Ok(batch);
        }
        let (host, device) = (self.allocator.host, &self.allocator.device);
        let (place, mut jobs) = (host.empty_box()?, Vec::new(host));
        jobs.reserve(MIN_JOBS)?;
        let submission = self.queue.as_ref().map(|queue| {
            // Each step in flight has a batch, so ending one can neither fail nor call the host.
            self.timeline.widen()?;
            queue.create_submission(device, self.family.index)
        });
        let batch = Batch {
            jobs: RefCell::new(jobs),
            submission: submission.transpose()?.unwrap_or_default(),
            step: Cell::new(0),
            links: Links::default(),
        };
        Ok(Ptr::leak(Box::write(place, batch)))
    }

    /// Sees to it that there is a batch to reuse, so that jobs can be submitted without new memory.
    pub(super) fn keep_a_batch(&self) -> Result {
        if self.batches.with(|all| all.reusable.is_empty()) {
            let batch = self.empty_batch()?;
            self.batches.lock().reusable.push(batch);
        }
        Ok(())
    }

    /// # Safety
    /// It may not be in a list, in flight, or used again.
    pub(super) unsafe fn destroy_batch(&self, batch: Ptr<Batch>) {
        // SAFETY: passed on to the caller.
        unsafe {
            if let Some(queue) = self.queue.as_ref() {
                queue.destroy_submission(&self.allocator.device, batch.submission);
            }
            batch.reclaim(self.allocator.host);
        }
    }

    /// Whether `step` is done within `timeout` nanoseconds.
    pub fn wait(&self, call: Call, step: Step, timeout: u64) -> Result<bool> {
        let done = self.timeline.wait(call, step, timeout)?;
        self.trim(call);
        Ok(done)
    }

    /// Waits for all of our own submissions. Returns false if the device is lost.
    pub(super) fn drain(&self, call: Call) -> bool {
        match self.queue {
            Some(_) => self.timeline.drain(call),
            None => self.timeline.check_alive().is_ok(),
        }
    }

    pub(super) fn trim(&self, call: Call) {
        self.staging.trim(call, self.timeline.completed());
        self.readback.trim(call, self.timeline.completed());
    }
}
