//! The pieces of one upload, which arrive all or not at all.
//!
//! Without a queue they are held back until the last is staged. With one each goes at once, since
//! the next may need its room, and nothing can call it back. So the upload keeps the staging memory
//! of its first piece to itself, and can always go on in that, whatever other threads take.

use ash::vk;

use super::Transfers;
use super::chunks::Claim;
use super::host_data::HostData;
use super::job::{Data, Flow, Job, Work};
use crate::shortage::shrinking;
use vma_host::sync::Relaxed;
use vma_host::{Error, Result, Vec};

/// While memory is short, an upload is cut into pieces down to this size.
const SMALLEST_PIECE: u64 = 64 << 10;

/// How often a piece is tried again. Once is enough, unless the driver keeps failing.
const RETRIES: u32 = 8;

/// What of an upload is held back until its end, so that a failure leaves none of it behind.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum HoldBack {
    Nothing,
    /// The barriers that release its mip levels. Any thread may record their receipt.
    HandOver,
    All,
    /// All, and its data stays where it is until each piece is recorded.
    AllWithoutData,
}

/// Takes the pieces of an upload in order. One without a source is only its barriers.
pub type TakePiece<'a> = &'a mut dyn FnMut(Work, Option<HostData>) -> Result;

pub struct Pieces<'a> {
    transfers: &'a Transfers,
    hold_back: HoldBack,
    /// Their claims count as waiting for the user, since waiting for the GPU would not free them.
    held_back: Vec<Job>,
    /// A share of the first piece's claim, which has room for any piece.
    own_memory: Option<Claim>,
    /// A new chunk has been refused.
    is_memory_short: bool,
    /// A piece has found room in the ring.
    has_claimed: bool,
    /// A job has been enqueued.
    is_under_way: bool,
}

impl<'a> Pieces<'a> {
    /// Uploads `bytes` in the pieces that `cut` makes, which are no larger than the limit that it
    /// is given, as far as the queue allows. `hold_back` is what to hold back even if we have a
    /// queue.
    #[inline(always)]
    pub fn upload(
        transfers: &'a Transfers,
        bytes: u64,
        hold_back: HoldBack,
        cut: impl Fn(u64, TakePiece) -> Result,
    ) -> Result {
        let hold_back = match hold_back {
            HoldBack::Nothing | HoldBack::HandOver if transfers.queue.is_none() => HoldBack::All,
            hold_back => hold_back,
        };
        let largest = transfers.staging.chunk_size.min(transfers.max_recorded.unwrap_or(u64::MAX));
        shrinking(largest.min(bytes), SMALLEST_PIECE, |limit| {
            let mut pieces = Self {
                transfers,
                hold_back,
                held_back: Vec::new(transfers.allocator.host),
                own_memory: None,
                is_memory_short: false,
                has_claimed: false,
                is_under_way: false,
            };
            let staged = cut(limit, &mut |work, source| match source {
                None => pieces.retry(|pieces| pieces.pass_on(Job::new(work, Data::None))),
                Some(source) if hold_back == HoldBack::AllWithoutData => pieces.lend(work, source),
                Some(source) if work.bytes() == bytes && hold_back != HoldBack::HandOver => {
                    pieces.stage_whole(work, source)
                }
                Some(source) => {
                    pieces.retry(|pieces| pieces.stage(work, source, || largest_piece(&cut, limit)))
                }
            });
            match staged {
                Err(error) if !pieces.has_claimed => Err(error),
                // Any later failure is final, so that no data is copied twice.
                staged => Ok(staged.and_then(|()| pieces.finish())),
            }
        })??;
        transfers.counters.staged.fetch_add(bytes, Relaxed);
        Ok(())
    }

    fn lend(&mut self, work: Work, source: HostData) -> Result {
        self.held_back.reserve(1)?;
        self.transfers.begin_loan(work.bytes())?;
        self.held_back.push(Job::new(work, Data::Lent(source)))
    }

    /// The only piece needs no holding back.
    #[inline]
    fn stage_whole(&mut self, work: Work, source: HostData) -> Result {
        let transfers = self.transfers;
        let claim = transfers.claim(Flow::Upload, &work, work.bytes())?;
        self.has_claimed = true;
        let job = transfers.fill(work, source, claim)?;
        transfers.enqueue(&[job]).map(drop).inspect_err(|_| job.release(0))
    }

    fn stage(
        &mut self,
        work: Work,
        source: HostData,
        largest_piece: impl Fn() -> Result<u64>,
    ) -> Result {
        let (transfers, size) = (self.transfers, work.bytes());
        let claim = match self.own_memory {
            Some(own) => self.claim_for_later_piece(own, &work)?,
            None if self.hold_back == HoldBack::All => {
                transfers.claim(Flow::Upload, &work, size)?
            }
            None => self
                .own_memory
                .insert(transfers.claim(Flow::Upload, &work, largest_piece()?)?)
                .share(),
        };
        self.has_claimed = true;
        let job = transfers.fill(work, source, Claim { size, ..claim })?;
        self.pass_on(job).inspect_err(|_| job.release(0))
    }

    /// Takes what the ring has, and otherwise waits for the GPU. It never waits for another thread,
    /// which may be waiting for `own`.
    fn claim_for_later_piece(&mut self, own: Claim, work: &Work) -> Result<Claim> {
        let transfers = self.transfers;
        let (ring, size) = (&transfers.staging, work.bytes());
        if let Some(claim) = ring.claim_next(size, ring.alignment_for(work)) {
            return Ok(claim);
        }
        // The GPU empties the full chunk while the host fills the next.
        let last_use = transfers.submit_pending()?.step;
        loop {
            let completed = transfers.timeline.completed();
            if let Some(claim) = ring.claim_idle(size, completed) {
                return Ok(claim);
            }
            if !self.is_memory_short && ring.held() + ring.chunk_size.max(size) <= ring.capacity {
                // The budget callback may upload, and must not wait for our memory.
                own.set_waits_for_user(true);
                let grown = ring.claim_new(size, completed, ring.capacity);
                own.set_waits_for_user(false);
                match grown {
                    Ok(Some(claim)) => return Ok(claim),
                    grown => self.is_memory_short = grown.is_err(),
                }
            }
            if completed >= last_use {
                return Ok(own.share());
            }
            transfers.wait(completed + 1, u64::MAX)?;
        }
    }

    #[inline]
    fn finish(mut self) -> Result {
        if self.held_back.is_empty() { Ok(()) } else { self.retry(Self::enqueue_held_back) }
    }

    fn pass_on(&mut self, mut job: Job) -> Result {
        if matches!(self.hold_back, HoldBack::All | HoldBack::AllWithoutData) {
            self.held_back.reserve(1)?;
            job.set_waits_for_user(true);
            return self.held_back.push(job);
        }
        if !self.is_under_way {
            self.transfers.keep_a_group()?;
        }
        let holds_back = self.hold_back == HoldBack::HandOver && job.needs_receipt();
        self.held_back.reserve(holds_back.into())?;
        let hand_over = holds_back.then(|| job.split_off_final_barrier()).flatten();
        self.transfers.enqueue(&[job])?;
        self.held_back.fill(hand_over.into_iter());
        self.is_under_way = true;
        Ok(())
    }

    fn enqueue_held_back(&mut self) -> Result {
        // Once they are pending, their chunks may go at any moment.
        self.held_back.iter_mut().for_each(|job| job.set_waits_for_user(false));
        self.transfers.enqueue(&self.held_back)?;
        self.held_back.clear();
        Ok(())
    }

    /// Once a piece is under way, a failure is met by trying again.
    #[inline(always)]
    fn retry(&mut self, mut attempt: impl FnMut(&mut Self) -> Result) -> Result {
        let mut retries = 0;
        loop {
            match attempt(self) {
                Err(error) if self.is_under_way && retries < RETRIES => self.recover(error)?,
                result => return result,
            }
            retries += 1;
        }
    }

    /// Gets back the host memory and command buffers that earlier pieces are using.
    #[cold]
    fn recover(&self, error: Error) -> Result {
        if error.code == vk::Result::ERROR_DEVICE_LOST {
            return Err(error);
        }
        self.transfers.drain();
        // If this fails too, so will the next attempt.
        let _ = self.transfers.submit_pending();
        self.transfers.drain();
        Ok(())
    }
}

fn largest_piece(cut: impl Fn(u64, TakePiece) -> Result, limit: u64) -> Result<u64> {
    let mut largest = 0;
    cut(limit, &mut |work, source| {
        largest = largest.max(source.map_or(0, |_| work.bytes()));
        Ok(())
    })?;
    Ok(largest)
}

impl Drop for Pieces<'_> {
    #[inline]
    fn drop(&mut self) {
        for job in self.held_back.iter_mut() {
            job.set_waits_for_user(false);
            job.release(0);
            if let Data::Lent(_) = job.data {
                self.transfers.end_loan();
            }
        }
        self.own_memory.map(|claim| claim.release(0));
    }
}

impl Transfers {
    /// Copies `source` into `claim`, which the job takes over. A failure releases it.
    #[inline]
    pub(super) fn fill(&self, work: Work, source: HostData, claim: Claim) -> Result<Job> {
        assert!(work.bytes() <= claim.size);
        // SAFETY: the source is borrowed by the upload call, or the user has promised that it lasts.
        // The claim is mapped, large enough, and ours alone.
        unsafe { self.write(&work, source, claim.data()) };
        let job = Job::new(work, Data::Staged(claim));
        claim.update_caches(&self.allocator).map(|()| job).inspect_err(|_| job.release(0))
    }
}
