//! Stages data that the user has lent, a recording's worth at a time.

#![forbid(unsafe_code)]

use super::Transfers;
use super::chunks::Claim;
use super::job::{Data, Flow, Job, Work};
use super::pending::Budget;
use vma_host::Result;

impl Transfers {
    /// Stages the lent data of the jobs that the next recording may take, as far as the ring has
    /// room. It fails only if no job could be recorded, now or once the GPU has caught up.
    pub(super) fn stage_lent_data(&self) -> Result {
        let Some(_alone) = self.stager.try_lock() else { return Ok(()) };
        let (mut budget, mut after) = (Budget::new(self.max_recorded), 0);
        loop {
            let next = self.pending.with(|pending| {
                let jobs = pending.jobs();
                let later = &jobs[jobs.partition_point(|job| job.slot.ticket <= after)..];
                later
                    .iter()
                    .take_while(|job| budget.admits(job))
                    .find(|job| matches!(job.data, Data::Lent(_)))
                    .copied()
            });
            let Some(Job { work, data: Data::Lent(source), slot, .. }) = next else {
                return Ok(());
            };
            // A job that has been cancelled needs no data.
            let mut data = Data::None;
            if work.bytes() != 0 {
                let is_last_hope =
                    self.pending.lock().is_oldest(slot.ticket, self.timeline.completed());
                let staged = self.claim_for_lent_data(&work, is_last_hope).and_then(|claim| {
                    claim.map(|claim| self.fill(work, source, claim)).transpose()
                });
                match staged {
                    Ok(Some(job)) => data = job.data,
                    Err(error) if is_last_hope => return Err(error),
                    _ => return Ok(()),
                }
            }
            self.pending.lock().job(slot.ticket).expect("no lent job is passed on").data = data;
            after = slot.ticket;
        }
    }

    /// The ring overflows only if no earlier job will make room.
    fn claim_for_lent_data(&self, work: &Work, may_overflow: bool) -> Result<Option<Claim>> {
        let (ring, size, completed) = (&self.staging, work.bytes(), self.timeline.completed());
        if may_overflow {
            return self.claim(Flow::Upload, work, size).map(Some);
        }
        match ring
            .claim_next(size, ring.alignment_for(work))
            .or_else(|| ring.claim_idle(size, completed))
        {
            None => ring.claim_new(size, completed, ring.capacity),
            claim => Ok(claim),
        }
    }
}
