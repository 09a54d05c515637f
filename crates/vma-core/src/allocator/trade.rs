//! Two allocations trade places, so that a handle stays the same while its memory changes.
//!
//! Size, offset, block, pool and mapping go with the place. The name, the user's data and the depth
//! of maps stay with the handle. Every place keeps one node, so no counter changes.

use super::allocation::{Allocation, Marks, Record};
use super::arena::ArenaState;
use super::block::Block;
use super::{Allocator, Pool};
use vma_host::{Ptr, Result, refusal};
use vma_placement::{Algorithm, Fit, Request, SpanList, Strategy};

/// The marks that describe an allocation's memory, and not what its user wants.
const MARKS_OF_PLACE: Marks = Marks::COHERENT.union(Marks::SLOW_FREE).union(Marks::GUARDED);

impl Allocation {
    /// The pool that it lies in, which may be a default one, unless it has been freed.
    pub fn pool(self) -> Result<Ptr<Pool>> {
        Ok(self.block()?.arena().pool)
    }

    /// Checks that it can [trade places](Allocator::trade_places) with `place`.
    pub fn check_trade(self, place: Self) -> Result {
        let (from, to) = (self.pool()?, place.pool()?);
        // A custom pool takes its nodes with it when it is destroyed.
        let leaves_custom_pool = from != to && (from.is_custom() || to.is_custom());
        if leaves_custom_pool || from.algorithm == Algorithm::Linear {
            return Err(refusal!(
                ERROR_FEATURE_NOT_PRESENT,
                "an allocation cannot move into or out of a custom pool, nor within a linear one"
            ));
        }
        if self.is_mapped() && !place.has(Marks::PERSISTENT) {
            return Err(refusal!(
                ERROR_MEMORY_MAP_FAILED,
                "a mapped allocation cannot move to memory that is not mapped"
            ));
        }
        Ok(())
    }
}

impl Allocator {
    /// Gives two allocations each other's memory. They may differ in size and memory type, and
    /// either may be dedicated. It ends their part in a move of a defragmentation.
    ///
    /// # Safety
    /// The caller must [own](super#safety) both, and [`Allocation::check_trade`] must allow it.
    /// What was learned of either's place now describes the other.
    pub unsafe fn trade_places(&self, allocation: Allocation, place: Allocation) {
        // With the higher one out of the way first, the two may even be neighbours.
        let (low, high) = match allocation.offset() <= place.offset() {
            true => (allocation, place),
            false => (place, allocation),
        };
        let (Ok(low_block), Ok(high_block)) = (low.block(), high.block()) else { return };
        with_arenas([low_block, high_block], |mut arenas| {
            let mut high_place = Vacancy::left_by(high, high_block, arenas.get(1));
            let low_place = Vacancy::left_by(low, low_block, arenas.get(0));
            if let Some(fit) = high_place.fit.as_mut().filter(|fit| fit.owner == low.0) {
                fit.owner = high.0;
            }
            low_place.fill_with(high, arenas.get(0));
            high_place.fill_with(low, arenas.get(1));
        });
    }

    /// Lets go of the mapping that came with a traded place, if the allocation does not need it. This
    /// may call the driver, which is why the trade leaves it out.
    ///
    /// # Safety
    /// The caller must [own](super#safety) the allocation.
    pub unsafe fn release_needless_mapping(&self, allocation: Allocation) {
        // SAFETY: the caller owns the allocation, whose depth of maps stays as it is.
        unsafe { self.update_maps(allocation, allocation.maps()) };
    }
}

/// A place that an allocation has left for a moment.
struct Vacancy {
    block: Ptr<Block>,
    /// `None` in a dedicated block.
    fit: Option<Fit<Record>>,
    request: Request,
    marks: Marks,
    holds_mapping: bool,
}

impl Vacancy {
    fn left_by(allocation: Allocation, block: Ptr<Block>, state: &mut ArenaState) -> Self {
        let request = allocation.request(&block.arena().pool, Strategy::Good);
        let fit =
            (!block.is_dedicated()).then(|| span_list(state).vacate(block.span(), allocation.0));
        let (marks, holds_mapping) = (allocation.marks(), allocation.maps().holds());
        Self { block, fit, request, marks, holds_mapping }
    }

    fn fill_with(self, allocation: Allocation, state: &mut ArenaState) {
        match self.fit {
            Some(fit) => span_list(state).occupy(fit, &self.request, allocation.0),
            None => {
                let Request { size, alignment, kind, .. } = self.request;
                allocation.0.stand_alone(size, alignment, kind);
                self.block.set_sole_allocation(allocation);
            }
        }
        allocation.0.data.block.set(Some(self.block));
        allocation.set(self.marks & MARKS_OF_PLACE, true);
        allocation.set((MARKS_OF_PLACE - self.marks) | Marks::LISTED, false);
        allocation.set_maps(allocation.maps().holding(self.holds_mapping));
    }
}

fn span_list(state: &mut ArenaState) -> &mut SpanList<Record> {
    state.space.span_list().expect("nothing trades places in a linear pool")
}

/// The locked arenas of two blocks. There is no second if they share one.
struct Arenas<'a>(&'a mut ArenaState, Option<&'a mut ArenaState>);

impl Arenas<'_> {
    fn get(&mut self, index: usize) -> &mut ArenaState {
        match &mut self.1 {
            Some(second) if index == 1 => second,
            _ => self.0,
        }
    }
}

/// Calls `work` while the arenas of both blocks are locked. The caller has an allocation in each.
fn with_arenas(blocks: [Ptr<Block>; 2], work: impl FnOnce(Arenas)) {
    let mut pools = blocks.map(|block| block.arena().pool);
    pools.sort_unstable_by_key(|pool| pool.as_raw());
    // The pools' locks keep the blocks in their arenas, and entitle us to lock two of those.
    let _pools = (pools[0].state.lock(), (pools[0] != pools[1]).then(|| pools[1].state.lock()));
    let [first, second] = blocks.map(|block| block.arena());
    let mut first_state = first.state.lock();
    let mut second_state = (first != second).then(|| second.state.lock());
    work(Arenas(&mut first_state, second_state.as_deref_mut()));
}
