//! Shares a pool's room among its arenas, so that having several takes no more memory than one.
//!
//! An arena without a gap for a request *borrows* one from the arena with the most room. That is
//! slow, so if it keeps happening the borrower takes over one of the lender's blocks. The block may
//! be full of the lender's allocations; as those are replaced, its room appears. Only when the
//! lender has no block to give, and the borrowing goes on, is the driver asked; and not even then if
//! the pool would come to hold noticeably more than VMA does.

#![forbid(unsafe_code)]

use super::PoolState;
use super::room::Held;
use crate::allocator::allocation::{Allocation, Claim};
use crate::allocator::arena::{Arena, ArenaState};
use crate::allocator::block::Block;
use crate::host::Ptr;
use crate::placement::Effort;

/// Loans are frequent if there are this many while the arena makes [`LOAN_WINDOW`] allocations.
/// One in 32 is where they begin to show in the mean time of a churning thread.
const FREQUENT_LOANS: u32 = 32;
const LOAN_WINDOW: u32 = 1024;
/// How often in a row loans may be frequent, with no block to take over, before the arena grows.
const PATIENCE: u32 = 16;

/// An arena's record of its borrowing.
#[derive(Clone, Copy, Default)]
pub struct Debt {
    loans: u32,
    /// The arena's count of allocations made, and the lender's activity, at the first of them.
    made: u32,
    lender_activity: u32,
    refusals: u32,
}

impl PoolState {
    /// Allocates in the roomiest other arena, unless `own` had better grow.
    pub(super) fn borrow(&mut self, own: &mut Held, claim: &Claim) -> Option<Allocation> {
        let others = self.arenas.iter().filter(|&other| other != own.arena);
        let lender = others.max_by_key(|other| other.unused())?;
        let (mut debt, made) = (own.arena.debt.get(), own.arena.tally.made());
        if made.wrapping_sub(debt.made) > LOAN_WINDOW {
            debt = Debt::default();
        }
        if debt.refusals >= PATIENCE {
            if self.can_afford_block(own, claim) {
                return None;
            }
            debt.refusals = 0;
        }
        if debt.loans == 0 {
            (debt.made, debt.lender_activity) = (made, lender.tally.activity());
        }

        let mut state = lender.state.lock();
        let allocation = own.borrow(&mut state, claim, Effort::Thorough)?;
        debt.loans += 1;
        if debt.loans == FREQUENT_LOANS {
            // Our own loans, and their frees, are activity too.
            let activity = lender.tally.activity().wrapping_sub(debt.lender_activity);
            let idle = activity <= 2 * FREQUENT_LOANS;
            let block =
                dispensable_block(&lender, &state, idle).filter(|_| self.defragmentations == 0);
            block.inspect(|&block| self.hand_over(block, (lender, &mut state), own));
            let refusals = if block.is_some() { 0 } else { debt.refusals + 1 };
            debt = Debt { loans: 0, refusals, ..debt };
        }
        own.arena.debt.set(debt);
        Some(allocation)
    }

    fn can_afford_block(&self, own: &Held, claim: &Claim) -> bool {
        let used = self.arenas.iter().map(|arena| arena.capacity().saturating_sub(arena.unused()));
        let size = self.next_block_size(own, claim);
        self.bytes.saturating_add(size) <= self.growth.most_for_arenas(used.sum())
    }

    pub(super) fn hand_over(
        &mut self,
        block: Ptr<Block>,
        (lender, state): (Ptr<Arena>, &mut ArenaState),
        own: &mut Held,
    ) {
        if lender.kept.get() == Some(block) {
            lender.kept.set(None);
        }
        if block.is_empty() {
            state.set_aside(block);
            self.collect(state);
        } else {
            own.state.take_over(own.arena, block, state);
        }
    }
}

/// The block with the most room, and then the largest, that `lender` will not need back.
fn dispensable_block(lender: &Arena, state: &ArenaState, idle: bool) -> Option<Ptr<Block>> {
    // Churn leaves about a tenth of any arena in gaps too small to use.
    let surplus = lender.unused().saturating_sub(lender.capacity() / 10);
    let dispensable =
        |block: &Ptr<Block>| block.size() <= surplus || idle && block.unused() >= block.size() / 8;
    state
        .blocks
        .iter()
        .filter(dispensable)
        .max_by_key(|block| (block.unused() * 8 / block.size(), block.size()))
}
