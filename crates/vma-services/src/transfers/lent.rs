//! Stages data that the user has lent, a recording's worth at a time.

#![forbid(unsafe_code)]

use super::chunks::Claim;
use super::job::{Data, Flow, Job, Work};
use super::pending::RecordingLimit;
use super::{Progress, Ticket, Transfers};
use vma_host::Result;

/// Staging memory that is set aside while any job has lent data, and that has room for each of them.
///
/// Without it, a heap that fills up after the upload's call would stop the context for good: the
/// later jobs, which hold the ring, wait for this one, and deferred destruction waits for them.
#[derive(Default)]
pub(super) struct Reserve {
    claim: Option<Claim>,
    lent_jobs: usize,
    /// The last job that was staged in it.
    used_by: Ticket,
}

impl Reserve {
    fn size(&self) -> u64 {
        self.claim.map_or(0, |claim| claim.size)
    }
}

impl Transfers {
    /// Counts a job of `size` bytes of lent data, until [`Self::end_loan`].
    pub(super) fn begin_loan(&self, size: u64) -> Result {
        let mut reserve = self.reserve.lock();
        if reserve.size() < size {
            drop(reserve);
            let ring = &self.staging;
            let claim = match ring.claim_next(size, ring.alignment_for_all()) {
                Some(claim) => claim,
                None => self.claim_at_once(ring, Flow::Upload, size)?,
            };
            reserve = self.reserve.lock();
            let unneeded = if reserve.size() < size {
                reserve.used_by = 0;
                reserve.claim.replace(claim)
            } else {
                Some(claim)
            };
            unneeded.map(|claim| claim.release(0));
        }
        reserve.lent_jobs += 1;
        Ok(())
    }

    pub(super) fn end_loan(&self) {
        let mut reserve = self.reserve.lock();
        reserve.lent_jobs -= 1;
        if reserve.lent_jobs == 0 {
            reserve.claim.take().map(|claim| claim.release(0));
        }
    }

    /// Stages the lent data of the jobs that the next recording may take, as far as there is room.
    pub(super) fn stage_lent_data(&self) -> Result {
        let Some(_alone) = self.staging_lent_data.try_lock() else { return Ok(()) };
        let (mut limit, mut after) = (RecordingLimit::new(self.max_recorded), 0);
        loop {
            let next = self.pending.with(|pending| {
                let jobs = pending.jobs();
                let later = &jobs[jobs.partition_point(|job| job.slot.ticket <= after)..];
                later
                    .iter()
                    .take_while(|job| limit.admits(job))
                    .find(|job| matches!(job.data, Data::Lent(_)))
                    .copied()
            });
            let Some(Job { work, data: Data::Lent(source), slot, .. }) = next else {
                return Ok(());
            };
            // A job that has been cancelled needs no data.
            let mut data = Data::None;
            if work.bytes() != 0 {
                let claim = self.claim_reserve(slot.ticket, work.bytes());
                let Some(claim) = claim.or_else(|| self.claim_within_ring(&work)) else {
                    return Ok(());
                };
                data = self.fill(work, source, claim)?.data;
            }
            self.pending.lock().job(slot.ticket).expect("no lent job is passed on").data = data;
            self.end_loan();
            after = slot.ticket;
        }
    }

    /// `None` until the last job that used it has arrived. That one is earlier, so it will.
    fn claim_reserve(&self, ticket: Ticket, size: u64) -> Option<Claim> {
        let mut reserve = self.reserve.lock();
        if reserve.used_by != ticket && self.progress(reserve.used_by) != Progress::Arrived {
            return None;
        }
        reserve.used_by = ticket;
        reserve.claim.map(|claim| Claim { size, ..claim.share() })
    }

    /// A refusal is no error, since the job can wait for the reserve.
    fn claim_within_ring(&self, work: &Work) -> Option<Claim> {
        let (ring, size, completed) = (&self.staging, work.bytes(), self.timeline.completed());
        ring.claim_next(size, ring.alignment_for(work))
            .or_else(|| ring.claim_idle(size, completed))
            .or_else(|| ring.claim_new(size, completed, ring.capacity).ok()?)
    }
}
