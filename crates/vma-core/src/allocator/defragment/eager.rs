//! Moves that take effect at once, for a caller that moves the contents itself.
//!
//! In VMA's passes an allocation keeps its old place until the GPU has copied it, and nobody may
//! free or map it meanwhile. Here it trades places with the move's destination as soon as the copy
//! is recorded. It is then an allocation like any other, and the destination stands in the old
//! place until the caller frees it. A pass is one round of such moves, however long that takes.

use super::planner::Proposal;
use super::{Defragmentation, Move};
use crate::allocator::allocation::{Allocation, Marks};
use crate::allocator::{Allocator, Call, Pool};
use vma_host::{Ptr, Result};

pub enum Next {
    /// The caller owes [`Allocator::trade_places`], [`Allocator::postpone_move`] or
    /// [`Allocator::cancel_move`].
    Move(Move),
    /// There is more to do, but no time or too few bytes for it.
    Postponed,
    /// Nothing more can be planned until the old places are freed and the pass is ended. If there
    /// was no move in this pass, the work is done.
    PassIsOver,
}

impl Allocator {
    /// For [`Algorithm::WholeBlocks`](super::Algorithm::WholeBlocks) only.
    ///
    /// # Safety
    /// That of [`Allocator::begin_pass`].
    pub unsafe fn next_move(
        &self,
        this: &Defragmentation,
        bytes_left: u64,
        mut is_late: impl FnMut() -> bool,
    ) -> Result<Next> {
        for planner in this.work()?.planners.iter_mut() {
            while let found @ (Some(true) | None) = planner.look_for_candidate()? {
                if is_late() {
                    return Ok(Next::Postponed);
                }
                if found.is_none() {
                    continue;
                }
                match self.propose(planner, bytes_left)? {
                    Proposal::Listed(listed) => return Ok(Next::Move(listed)),
                    Proposal::Passed => {}
                    Proposal::TooLarge => return Ok(Next::Postponed),
                }
            }
        }
        Ok(Next::PassIsOver)
    }

    /// Frees the destination. The source is proposed again after the others of its block.
    ///
    /// # Safety
    /// That of [`Allocator::cancel_move`].
    pub unsafe fn postpone_move(&self, call: Call, postponed: Move) {
        // SAFETY: passed on to the caller.
        unsafe { self.drop_move(call, postponed, |role| role) }
    }

    /// Opts out the allocations that `is_meant` picks. It sees only live ones, under a lock, so the
    /// caller may know of others that have been freed, even with their pool.
    ///
    /// # Safety
    /// `is_meant` must keep no copy of an allocation, which its owner may free at any time.
    pub unsafe fn unmark_movables(&self, mut is_meant: impl FnMut(Allocation) -> bool) {
        for pool in self.pools.lock().iter() {
            for arena in pool.state.lock().arenas.iter() {
                for allocation in arena.state.lock().allocations() {
                    if allocation.has(Marks::MOVABLE)
                        && !allocation.is_free_pending()
                        && is_meant(allocation)
                    {
                        allocation.set_movable(false);
                    }
                }
            }
        }
    }

    /// The bytes that a defragmentation of `pool` covers, and how many of those are unused.
    pub fn held_and_unused(&self, pool: Option<Ptr<Pool>>) -> (u64, u64) {
        self.pools_covered_by(pool).map(|pool| pool.counts()).fold(
            (0, 0),
            |(held, unused), counts| {
                (held + counts.block_bytes, unused + counts.block_bytes - counts.allocation_bytes)
            },
        )
    }
}
