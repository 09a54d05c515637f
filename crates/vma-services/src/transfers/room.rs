//! Finds room in a ring: by reuse, by growth, by waiting for the GPU, and last by overflow.
//! Gives the idle chunks back when the allocator asks for them.

#![forbid(unsafe_code)]

use super::chunks::{Chunks, Claim};
use super::job::{Flow, Work};
use super::{TransferFlags, Transfers};
use crate::shortage::is_shortage;
use vma_core::allocator::{Demand, Holder, Registration};
use vma_host::{Result, failure};

impl Holder for Transfers {
    fn registration(&self) -> &Registration {
        &self.registration
    }

    fn give_back(&self, demand: &Demand) {
        if self.queue.is_some() {
            // The fences are our own, so they may be looked at in any call. A lost device is
            // remembered, and reported by the context's next call.
            self.timeline.refresh();
        }
        self.staging.give_back(demand, self.timeline.completed());
        self.readback.give_back(demand, self.timeline.completed());
    }
}

impl Chunks {
    #[inline]
    pub(super) fn alignment_for(&self, work: &Work) -> u64 {
        match work {
            Work::Image(copy) => {
                // The offset must be a multiple of the block's size, whose only odd factor is 3.
                let bytes = copy.part.block.bytes;
                self.texel_alignment * u64::from(bytes >> bytes.trailing_zeros())
            }
            _ => self.alignment,
        }
    }

    /// A multiple of [`Self::alignment_for`] any work.
    pub(super) fn alignment_for_all(&self) -> u64 {
        3 * self.texel_alignment
    }
}

impl Transfers {
    #[inline]
    pub(super) fn claim(&self, flow: Flow, work: &Work, size: u64) -> Result<Claim> {
        let chunks = if flow == Flow::Upload { &self.staging } else { &self.readback };
        let alignment = chunks.alignment_for(work);
        match chunks.claim_next(size, alignment) {
            Some(claim) => Ok(claim),
            None if flow == Flow::Upload && self.queue.is_some() => {
                self.claim_by_waiting(size, alignment)
            }
            None => self.claim_at_once(chunks, flow, size),
        }
    }

    /// The ring is ours to drain, so it stays within its bound if at all possible.
    #[cold]
    fn claim_by_waiting(&self, size: u64, alignment: u64) -> Result<Claim> {
        let (chunks, mut limit) = (&self.staging, self.staging.capacity);
        loop {
            let listening = chunks.progress.listen();
            // The GPU empties the full chunk while the host fills the next.
            let submitted = self.submit_pending()?.step;
            let completed = self.timeline.completed();
            let reused = chunks.claim_next(size, alignment);
            if let Some(claim) = reused.or_else(|| chunks.claim_idle(size, completed)) {
                return Ok(claim);
            }
            if limit != 0 {
                if !chunks.will_have_room(size) && !chunks.will_recycle(size) {
                    return self.claim_at_once(chunks, Flow::Upload, size);
                }
                match chunks.claim_new(size, completed, limit) {
                    Ok(Some(claim)) => return Ok(claim),
                    Ok(None) => {}
                    // A smaller ring will do.
                    Err(error) if is_shortage(&error) && chunks.will_recycle(size) => {
                        limit = 0;
                    }
                    Err(error) => return Err(error),
                }
            } else if !chunks.will_recycle(size) {
                limit = chunks.capacity;
            }
            if completed < submitted {
                self.wait(completed + 1, u64::MAX)?;
            } else {
                // Other threads are still filling their claims.
                listening.wait();
            }
        }
    }

    /// Only the user can make room, so the ring overflows unless that is forbidden.
    #[cold]
    pub(super) fn claim_at_once(&self, chunks: &Chunks, flow: Flow, size: u64) -> Result<Claim> {
        let completed = self.timeline.completed();
        if let Some(claim) = chunks.claim_idle(size, completed) {
            return Ok(claim);
        }
        let is_bounded = flow == Flow::Upload && self.flags.contains(TransferFlags::NO_OVERFLOW);
        let limit = if is_bounded { chunks.capacity } else { u64::MAX };
        chunks.claim_new(size, completed, limit)?.ok_or_else(|| {
            failure!(
                ERROR_OUT_OF_POOL_MEMORY,
                "the staging ring of {capacity} bytes has no room for {size} more, and with \
                 VMAX_TRANSFER_CONTEXT_CREATE_NO_OVERFLOW_BIT it may not overflow",
                capacity = chunks.capacity,
                size
            )
        })
    }
}
