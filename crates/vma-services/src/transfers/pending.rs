//! The jobs that have no commands yet, and how far those before them have come.
//!
//! Jobs are numbered in the order of their calls, and the number is their *ticket*. The numbers
//! that are missing have gone to other contexts.
//!
//! ```text
//!   1   2   3 │ 4   5    │ 6   7
//!   arrived   │ sent     │ pending
//! ```

#![forbid(unsafe_code)]

use core::mem;

use super::Transfers;
use super::job::{Data, Flow, Job, Slot, Work};
use crate::managed::{Ticket, TransferState, Unwanted};
use crate::resource::Handles;
use crate::timeline::Step;
use vma_host::{Host, Result, Table, Vec};

/// A list of jobs starts with room for this many.
pub(super) const MIN_JOBS: usize = 16;
/// More steps than most programs have in flight.
const MIN_STEPS: usize = 16;

/// How far the jobs up to a ticket have come.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Progress {
    Pending,
    /// The last of them is part of this step.
    Sent(Step),
    Arrived,
}

pub(super) struct Pending {
    /// By ticket. The first `gone` have been passed on, and are removed when they are half of all.
    jobs: Vec<Job>,
    gone: usize,
    last_ticket: Ticket,
    /// For each resource that has unfinished jobs, and for some that no longer have.
    last_jobs: Table<Handles, LastJob>,
    sent: Ticket,
    arrived: Ticket,
    /// Each step in flight that has jobs, with the value of `sent` after it.
    in_flight: Vec<(Step, Ticket)>,
    /// No earlier job waits for a receiving queue family.
    pub first_unreceived: Ticket,
}

#[derive(Clone, Copy)]
struct LastJob {
    ticket: Ticket,
    needs_receipt: bool,
}

impl LastJob {
    fn state(
        self,
        sent: Ticket,
        arrived: Ticket,
        first_unreceived: Ticket,
    ) -> Option<TransferState> {
        let is_pending = self.ticket > sent;
        let awaits_receipt = self.needs_receipt && (is_pending || self.ticket >= first_unreceived);
        (self.ticket > arrived || awaits_receipt).then_some(TransferState {
            is_pending,
            awaits_receipt,
            arrived,
        })
    }
}

impl Pending {
    pub fn new(host: Host) -> Result<Self> {
        let mut in_flight = Vec::new(host);
        in_flight.reserve(MIN_STEPS)?;
        Ok(Self {
            jobs: Vec::new(host),
            gone: 0,
            last_ticket: 0,
            last_jobs: Table::new(host),
            sent: 0,
            arrived: 0,
            in_flight,
            first_unreceived: Ticket::MAX,
        })
    }

    pub fn jobs(&mut self) -> &mut [Job] {
        &mut self.jobs[self.gone..]
    }

    pub fn job(&mut self, ticket: Ticket) -> Option<&mut Job> {
        let jobs = self.jobs();
        jobs.binary_search_by_key(&ticket, |job| job.slot.ticket).ok().map(|index| &mut jobs[index])
    }

    /// Moves the jobs that can be passed on into `taken`, which is empty: the first ones, with up to
    /// `max_bytes` together, except for those of a resource that `must_wait`. Returns the ticket up
    /// to which all have now left; or, with nothing taken, the room that `taken` needs.
    pub fn take(
        &mut self,
        taken: &mut Vec<Job>,
        max_bytes: Option<u64>,
        must_wait: Option<&mut dyn FnMut(Handles) -> bool>,
    ) -> Result<Ticket, usize> {
        let mut limit = RecordingLimit::new(max_bytes);
        let is_next = |job: &&Job| !matches!(job.data, Data::Lent(_)) && limit.admits(job);
        let count = self.jobs().iter().take_while(is_next).count();
        if count == self.jobs.len()
            && must_wait.is_none()
            && !self.jobs.iter().any(|job| job.waits_for_user)
        {
            mem::swap(&mut self.jobs, taken);
        } else if taken.room() < count {
            return Err(count);
        } else {
            self.take_some(taken, count, must_wait);
        }
        let last_ticket = self.last_ticket;
        Ok(self.jobs().first().map_or(last_ticket, |first| first.slot.ticket - 1))
    }

    fn take_some(
        &mut self,
        taken: &mut Vec<Job>,
        count: usize,
        mut must_wait: Option<&mut dyn FnMut(Handles) -> bool>,
    ) {
        let (jobs, mut gone) = (self.jobs(), count);
        // From the back, so that those which stay close up with the rest.
        for index in (0..count).rev() {
            let mut job = jobs[index];
            let waits = job.target().zip(must_wait.as_mut()).is_some_and(|(it, test)| test(it));
            // Only the user can end that wait, so nobody may wait for its staging memory.
            job.set_waits_for_user(waits);
            if waits {
                gone -= 1;
                jobs[gone] = job;
            } else {
                taken.append_within_room(&[job]);
            }
        }
        taken.reverse();
        self.gone += gone;
        if self.gone >= self.jobs.len() / 2 {
            self.jobs.remove_first(mem::take(&mut self.gone));
        }
    }

    /// Notes that all jobs up to `ticket` are part of `step` or an earlier one.
    pub fn note_sent(&mut self, ticket: Ticket, step: Step, completed: Step) {
        self.note_completed(completed);
        if mem::replace(&mut self.sent, ticket) == ticket {
            return;
        }
        let is_full = self.in_flight.room() == 0;
        match self.in_flight.last_mut() {
            // For want of host memory, the jobs of the last step are taken to arrive with this one.
            Some(last) if last.0 == step || is_full => *last = (step, ticket),
            _ => _ = self.in_flight.append_within_room(&[(step, ticket)]),
        }
    }

    pub fn note_completed(&mut self, completed: Step) {
        let done = self.in_flight.partition_point(|&(step, _)| step <= completed);
        if let Some(&(_, ticket)) = self.in_flight[..done].last() {
            self.arrived = ticket;
            self.in_flight.remove_first(done);
        }
    }

    pub fn state_of(&self, resource: Handles) -> Option<TransferState> {
        self.last_jobs.get(resource)?.state(self.sent, self.arrived, self.first_unreceived)
    }

    /// Cancels the last jobs of `resource`, back to one that is wanted or has left.
    pub fn cancel(&mut self, resource: Handles, unwanted: Unwanted) {
        let Some(&LastJob { mut ticket, .. }) = self.last_jobs.get(resource) else { return };
        while let Some(job) = self.job(ticket).filter(|job| match unwanted {
            Unwanted::None => false,
            Unwanted::Uploads => job.flow() == Flow::Upload,
            Unwanted::All => true,
        }) {
            (job.work, ticket) = (Work::Nothing, job.previous);
        }
        self.last_jobs.get_mut(resource).into_iter().for_each(|last| last.ticket = ticket);
    }

    /// Notes that no job of `resource` which has been sent is left for a receiving family.
    pub fn note_receipt_dropped(&mut self, resource: Handles) {
        if let Some(last) = self.last_jobs.get_mut(resource) {
            last.needs_receipt &= last.ticket > self.sent;
        }
    }

    fn forget_finished(&mut self) {
        let Self { sent, arrived, first_unreceived, .. } = *self;
        self.last_jobs.retain(|last| last.state(sent, arrived, first_unreceived).is_some());
    }
}

/// Counts jobs against the limit of one recording. The first copy is admitted whatever its size.
pub(super) struct RecordingLimit {
    limit: u64,
    used: u64,
}

impl RecordingLimit {
    pub fn new(limit: Option<u64>) -> Self {
        Self { limit: limit.unwrap_or(u64::MAX), used: 0 }
    }

    pub fn admits(&mut self, job: &Job) -> bool {
        let before = self.used;
        self.used = before.saturating_add(job.bytes());
        before == 0 || self.used <= self.limit || self.used == before
    }
}

impl Transfers {
    /// Adds all of `jobs`, which have one target, to the pending ones, or none. Returns the ticket of
    /// the last.
    #[inline]
    pub(super) fn enqueue(&self, jobs: &[Job]) -> Result<Ticket> {
        let Some(target) = jobs.first().map(Job::target) else { return Ok(self.last_ticket()) };
        let needs_receipt = self.receiver.is_some() && jobs.iter().any(Job::needs_receipt);
        let mut pending = self.pending.lock();
        while pending.jobs.room() < jobs.len() || pending.last_jobs.room() == 0 {
            drop(pending);
            self.make_room_for(jobs.len())?;
            pending = self.pending.lock();
        }
        let first = self.timeline.registry().draw_tickets(jobs.len() as u64);
        let ticket = first + jobs.len() as u64 - 1;
        let earlier = target.and_then(|it| {
            pending.last_jobs.insert_within_room(it, LastJob { ticket, needs_receipt })
        });
        if let Some((target, LastJob { needs_receipt: true, .. })) = target.zip(earlier) {
            pending
                .last_jobs
                .get_mut(target)
                .into_iter()
                .for_each(|last| last.needs_receipt = true);
        }
        let mut previous = earlier.map_or(0, |job| job.ticket);
        pending.jobs.fill(jobs.iter().zip(first..).map(|(job, ticket)| Job {
            slot: Slot { ticket, ..job.slot },
            previous: mem::replace(&mut previous, ticket),
            ..*job
        }));
        pending.last_ticket = ticket;
        drop(pending);
        self.staging.progress.announce();
        Ok(ticket)
    }

    #[cold]
    fn make_room_for(&self, count: usize) -> Result {
        let (len, room) = self.pending.with(|pending| (pending.jobs.len(), pending.jobs.room()));
        if room < count {
            let capacity = MIN_JOBS.max(2 * len + count);
            return self.pending.grow(|all| &mut all.jobs, capacity, self.allocator.host);
        }
        self.pending.with(|pending| {
            pending.note_completed(self.timeline.completed());
            pending.forget_finished();
        });
        Table::grow_behind(&self.pending, |all| &mut all.last_jobs)
    }

    /// Lets one more step with jobs be told apart from those before it, if the host has the memory.
    pub(super) fn make_room_for_a_step(&self) {
        let (len, room) = self.pending.with(|all| (all.in_flight.len(), all.in_flight.room()));
        if room < MIN_STEPS / 4 {
            let _ = self.pending.grow(|all| &mut all.in_flight, 2 * len, self.allocator.host);
        }
    }

    /// The ticket of the last transfer so far.
    pub fn last_ticket(&self) -> Ticket {
        self.pending.lock().last_ticket
    }

    /// What the timeline last saw of the jobs up to `ticket`.
    pub(super) fn progress(&self, ticket: Ticket) -> Progress {
        let mut pending = self.pending.lock();
        pending.note_completed(self.timeline.completed());
        if ticket <= pending.arrived {
            return Progress::Arrived;
        }
        let covering = pending.in_flight.iter().find(|&&(_, sent)| ticket <= sent);
        covering.map_or(Progress::Pending, |&(step, _)| Progress::Sent(step))
    }

    /// Lets `change` at every job that has no commands yet.
    pub(super) fn revise_undispatched(&self, mut change: impl FnMut(&mut Job)) {
        let unsent = self.dispatching.lock();
        unsent.inspect(|group| group.jobs.borrow_mut().iter_mut().for_each(&mut change));
        self.pending.lock().jobs().iter_mut().for_each(change);
    }

    /// Cancels the jobs of `target` that have no commands yet, and returns whether there were any.
    pub(super) fn withdraw(&self, target: Handles) -> bool {
        let mut found = false;
        self.revise_undispatched(|job| {
            if job.target() == Some(target) {
                (job.work, found) = (Work::Nothing, true);
            }
        });
        found
    }

    /// Forgets the jobs of a resource that is being destroyed with none of them under way, since
    /// the driver may give its handle to another.
    pub(super) fn forget(&self, resource: Handles) {
        self.pending.lock().last_jobs.remove(resource);
    }
}
