//! The pieces of one upload, which are to arrive all or not at all.
//!
//! Without a queue they are held back until the last is staged. With one each goes at once, since
//! the next may need its room, and nothing can call it back. From then on the upload can do with
//! the chunk and the batch of its first piece, so a failure is met by waiting for those.

use ash::vk;

use super::job::{Flow, Job, Work};
use super::{Transfers, stream};
use crate::shortage::shrinking;
use vma_core::allocator::Call;
use vma_host::sync::Relaxed;
use vma_host::{Error, Result, Vec};

/// While memory is short, an upload is cut into pieces down to this size.
const SMALLEST_PIECE: u64 = 64 << 10;

/// How often a piece is tried again. Once is enough, unless other threads take what was awaited
/// or the driver keeps failing.
const RETRIES: u32 = 8;

/// What of an upload is held back until its end, so that a failure leaves none of it behind.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Holding {
    Nothing,
    /// The barriers that release its mip levels. Any thread may record their receipt.
    HandOver,
    All,
}

pub struct Draft<'a> {
    transfers: &'a Transfers,
    call: Call,
    /// Of all pieces together.
    bytes: u64,
    holding: Holding,
    /// Their claims are pinned, since waiting for the GPU would not free them.
    held_back: Vec<Job>,
    /// A piece has found room in the ring.
    has_claimed: bool,
    /// A job has been enqueued.
    is_under_way: bool,
}

impl<'a> Draft<'a> {
    /// Uploads `bytes` in the pieces that `cut` stages, which are no larger than the limit that it
    /// is given. That is the size of a chunk, or less if the first piece finds no memory.
    /// `holding` is what to hold back even if we have a queue.
    #[inline(always)]
    pub fn upload(
        transfers: &'a Transfers,
        call: Call,
        bytes: u64,
        holding: Holding,
        cut: impl Fn(&mut Self, u64) -> Result,
    ) -> Result {
        let holding = if transfers.queue.is_some() { holding } else { Holding::All };
        shrinking(transfers.staging.chunk_size.min(bytes), SMALLEST_PIECE, |limit| {
            let held_back = Vec::new(transfers.allocator.host);
            let mut draft = Self {
                transfers,
                call,
                bytes,
                holding,
                held_back,
                has_claimed: false,
                is_under_way: false,
            };
            match cut(&mut draft, limit) {
                Err(error) if !draft.has_claimed => Err(error),
                // Any later failure is final, so that no data is copied twice.
                staged => Ok(staged.and_then(|()| draft.finish())),
            }
        })?
    }

    /// Copies `runs`, which have `size` bytes together, to staging memory for `work`.
    #[inline]
    pub fn stage<'b>(
        &mut self,
        work: Work,
        size: u64,
        runs: impl Iterator<Item = &'b [u8]> + Clone,
    ) -> Result {
        self.persist(|draft| {
            let (transfers, call) = (draft.transfers, draft.call);
            let claim = transfers.claim(call, Flow::Upload, &work, size)?;
            draft.has_claimed = true;
            let mut filled = 0;
            runs.clone().for_each(|run| {
                assert!((filled + run.len()) as u64 <= size);
                // SAFETY: the claim is mapped, ours alone, and was just seen to have the room.
                unsafe { stream::write(claim.data().add(filled), run) };
                filled += run.len();
            });
            let job = Job::new(work, claim);
            let is_only_piece = size == draft.bytes;
            let pass_on = |()| match is_only_piece {
                true => transfers.enqueue(&[job]).map(drop),
                false => draft.pass_on(job),
            };
            let flushed = claim.update_caches(&transfers.allocator, call);
            flushed.and_then(pass_on).inspect_err(|_| job.release(0))
        })
    }

    /// Adds a job without a claim, after the pieces so far.
    pub fn add(&mut self, job: Job) -> Result {
        self.persist(|draft| draft.pass_on(job))
    }

    #[inline]
    fn finish(mut self) -> Result {
        if !self.held_back.is_empty() {
            self.persist(Self::enqueue_held_back)?;
        }
        self.transfers.counters.staged.fetch_add(self.bytes, Relaxed);
        Ok(())
    }

    fn pass_on(&mut self, mut job: Job) -> Result {
        if self.holding == Holding::All {
            return self.held_back.push(job).inspect(|()| job.set_pinned(true));
        }
        if !self.is_under_way {
            self.transfers.keep_a_batch()?;
        }
        let holds_back = self.holding == Holding::HandOver && job.needs_receipt();
        self.held_back.reserve(holds_back.into())?;
        let hand_over = holds_back.then(|| job.split_off_farewell()).flatten();
        self.transfers.enqueue(&[job])?;
        self.held_back.fill(hand_over.into_iter());
        self.is_under_way = true;
        Ok(())
    }

    fn enqueue_held_back(&mut self) -> Result {
        // Once they are pending, their chunks may go at any moment.
        let set_pinned = |pinned| self.held_back.iter().for_each(|job| job.set_pinned(pinned));
        set_pinned(false);
        self.transfers.enqueue(&self.held_back).inspect_err(|_| set_pinned(true))?;
        self.held_back.clear();
        Ok(())
    }

    #[inline(always)]
    fn persist(&mut self, mut attempt: impl FnMut(&mut Self) -> Result) -> Result {
        let mut retries = 0;
        loop {
            match attempt(self) {
                Err(error) if self.is_under_way && retries < RETRIES => self.recover(error)?,
                result => return result,
            }
            retries += 1;
        }
    }

    /// Gets back the memory that earlier pieces are using.
    #[cold]
    fn recover(&self, error: Error) -> Result {
        if error.code == vk::Result::ERROR_DEVICE_LOST {
            return Err(error);
        }
        self.transfers.drain(self.call);
        // If this fails too, so will the next attempt.
        let _ = self.transfers.submit(self.call, None);
        self.transfers.drain(self.call);
        Ok(())
    }
}

impl Drop for Draft<'_> {
    #[inline]
    fn drop(&mut self) {
        for job in self.held_back.iter() {
            job.set_pinned(false);
            job.release(0);
        }
    }
}
