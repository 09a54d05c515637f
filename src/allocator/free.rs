//! From an allocation back to a gap. Nothing here can fail, or needs host memory.

#![forbid(unsafe_code)]

use super::allocation::{Allocation, Maps, Marks};
use super::arena::{Arena, Outcome};
use super::block::Block;
use super::pool::Occasion;
use super::release::Departures;
use super::{Allocator, Call};
use crate::host::{Name, Ptr, warning};

/// An arena that has something to tell its pool.
pub(super) type News = (Ptr<Arena>, Outcome);

impl Allocation {
    /// Its block, if giving back its range is all there is to freeing it.
    #[inline(always)]
    fn plain_block(self) -> Option<Ptr<Block>> {
        let is_plain = !self.has(Marks::ELABORATE | Marks::LISTED)
            && self.maps() == Maps::NONE
            && self.name().is_null();
        self.0.data.block.get().filter(|_| is_plain)
    }
}

impl Allocator {
    #[inline(always)]
    pub fn free(&self, call: Call, allocation: Allocation) {
        // The links may lie in another cache line, and the lock would keep that miss waiting.
        allocation.0.prefetch();
        let Some(block) = allocation.plain_block() else {
            return self.free_involved(call, allocation);
        };
        let released = block.with_unsettled_arena(
            #[inline(always)]
            |arena, mut state| {
                // A pass may have listed it while we waited for the lock.
                if allocation.has(Marks::LISTED) {
                    return None;
                }
                Some((arena, state.release(&arena, block, allocation, true)))
            },
        );
        match released {
            Some((_, None)) => {}
            Some((arena, Some(outcome))) => self.tell_pool((arena, outcome)),
            None => self.free_involved(call, allocation),
        }
    }

    /// Frees all of `pages`, taking each arena's lock once for a run of its allocations.
    pub fn free_pages(&self, call: Call, pages: &[Option<Allocation>]) {
        // Last first, which lets a stack's top come down and a run of pages merge as it goes.
        let mut left = pages;
        while let Some((&last, rest)) = left.split_last() {
            let Some(block) = last.and_then(Allocation::plain_block) else {
                last.into_iter().for_each(|page| self.free_involved(call, page));
                left = rest;
                continue;
            };
            let news = block.with_arena(|arena, mut state| {
                loop {
                    let page = (*left.last()?)?;
                    let block = page.plain_block().filter(|block| block.is_in(arena))?;
                    left.split_off_last();
                    let is_next = |before: Allocation| {
                        let is_next =
                            left.last() == Some(&Some(before)) && before.plain_block().is_some();
                        is_next && before.size() != 0 && left.split_off_last().is_some()
                    };
                    if let Some(outcome) = state.release_run(&arena, block, page, is_next) {
                        return Some((arena, outcome));
                    }
                }
            });
            if let Some(news) = news {
                self.tell_pool(news);
            }
        }
    }

    #[cold]
    #[inline(never)]
    fn tell_pool(&self, (arena, outcome): News) {
        let occasion = match outcome {
            Outcome::Emptied => Occasion::Routine,
            Outcome::ReviewDue => Occasion::Freed,
        };
        self.review(arena.pool, Some(arena), occasion);
    }

    #[inline(never)]
    fn free_involved(&self, call: Call, allocation: Allocation) {
        if let Some(news) = self.dispose(call, allocation) {
            self.tell_pool(news);
        }
    }

    /// Frees any allocation, but leaves it to the caller to tell the pool.
    pub(super) fn dispose(&self, call: Call, allocation: Allocation) -> Option<News> {
        let block =
            allocation.block().inspect_err(|error| self.messages.report(call, error)).ok()?;
        let maps = allocation.maps();
        if maps.depth() != 0 {
            let depth = maps.depth();
            let doubt = warning!("freeing an allocation that is still mapped, {depth} deep", depth);
            self.messages.report(call, &doubt);
        }
        allocation.set_maps(Maps::NONE);
        if allocation.has(Marks::ELABORATE) {
            self.retract_debug_aids(call, allocation, &block);
        }
        if maps.holds() {
            self.device.release_mapping(&block.memory, block.holder());
        }

        let mut departures = Departures::default();
        let (name, news) = block.with_arena(|arena, mut state| {
            let name = allocation.0.data.name.replace(Name::default());
            if !block.dedicated {
                let is_listed = allocation.has(Marks::LISTED);
                let outcome = state.release(&arena, block, allocation, false);
                if is_listed {
                    // The pass must find the record vacant, and recycles it when it ends.
                    let withheld = state.stock.take();
                    debug_assert!(withheld == Some(allocation.0));
                }
                return (name, outcome.map(|outcome| (arena, outcome)));
            }
            state.remove_dedicated(block);
            departures.add(&arena.pool, block);
            (name, None)
        });
        name.free(self.host);
        self.release_blocks(departures);
        news
    }
}
