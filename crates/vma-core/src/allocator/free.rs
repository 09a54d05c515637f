//! From an allocation back to a gap. Nothing here can fail, or needs host memory.

use super::allocation::{Allocation, Maps, Marks};
use super::arena::Arena;
use super::block::Block;
use super::pool::Cause;
use super::release::BlocksToFree;
use super::{Allocator, Call};
use vma_host::{Name, Ptr, warning};

/// What is left to do after a free, once the arena's lock has been released.
#[derive(Clone, Copy)]
pub(super) enum AfterFree {
    /// Something has happened in this arena that its pool must hear of.
    Review(Ptr<Arena>, Cause),
    /// Less memory is in use, so fewer spares may stay.
    LimitSpares,
}

impl Allocation {
    /// Its block, if giving back its range is all there is to freeing it.
    #[inline(always)]
    fn plain_block(self) -> Option<Ptr<Block>> {
        let is_plain = !self.has(Marks::SLOW_FREE | Marks::LISTED)
            && self.maps() == Maps::NONE
            && self.name().is_null();
        self.0.data.block.get().filter(|_| is_plain)
    }
}

impl Allocator {
    /// # Safety
    /// The caller must [give up](super#safety) the allocation.
    #[inline(always)]
    pub unsafe fn free(&self, call: Call, allocation: Allocation) {
        // The links may lie in another cache line, and the lock would keep that miss waiting.
        allocation.0.prefetch();
        let Some(block) = allocation.plain_block() else {
            // SAFETY: the caller gives up the allocation.
            return unsafe { self.free_slowly(call, allocation) };
        };
        let released = block.with_arena(
            #[inline(always)]
            |arena, mut state| {
                // A pass may have listed it while we waited for the lock.
                if allocation.has(Marks::LISTED) {
                    return None;
                }
                // SAFETY: the caller gives up the allocation.
                Some((arena, unsafe { state.release(block, allocation) }))
            },
        );
        match released {
            Some((_, None)) => {}
            Some((arena, Some(cause))) => self.follow_up(AfterFree::Review(arena, cause)),
            // SAFETY: the caller gives up the allocation.
            None => return unsafe { self.free_slowly(call, allocation) },
        }
        self.expire_without_frames();
    }

    /// Frees all of `pages`, taking each arena's lock once for a run of its allocations.
    ///
    /// # Safety
    /// The caller must [give up](super#safety) all of them.
    pub unsafe fn free_pages(&self, call: Call, pages: &[Option<Allocation>]) {
        // Last first, which lets a stack's top come down and a run of pages merge as it goes.
        let mut left = pages;
        while let Some((&last, rest)) = left.split_last() {
            let Some(block) = last.and_then(Allocation::plain_block) else {
                // SAFETY: the caller gives up every page.
                last.into_iter().for_each(|page| unsafe { self.free_slowly(call, page) });
                left = rest;
                continue;
            };
            let after_free = block.with_arena(|arena, mut state| {
                loop {
                    let page = (*left.last()?)?;
                    let block = page.plain_block().filter(|block| block.is_in(arena))?;
                    left.split_off_last();
                    let is_next = |before: Allocation| {
                        let is_next =
                            left.last() == Some(&Some(before)) && before.plain_block().is_some();
                        is_next && before.size() != 0 && left.split_off_last().is_some()
                    };
                    // SAFETY: the caller gives up every page, and `is_next` accepts only those.
                    if let Some(cause) = unsafe { state.release_run(block, page, is_next) } {
                        return Some(AfterFree::Review(arena, cause));
                    }
                }
            });
            after_free.into_iter().for_each(|after_free| self.follow_up(after_free));
        }
        self.expire_without_frames();
    }

    #[cold]
    #[inline(never)]
    fn follow_up(&self, after_free: AfterFree) {
        if let AfterFree::Review(arena, cause) = after_free {
            self.review(arena.pool, Some(arena), cause);
        }
        self.limit_spares();
    }

    /// # Safety
    /// The caller must [give up](super#safety) the allocation.
    #[inline(never)]
    unsafe fn free_slowly(&self, call: Call, allocation: Allocation) {
        // SAFETY: the caller gives up the allocation.
        let after_free = unsafe { self.dispose(call, allocation) };
        after_free.into_iter().for_each(|after_free| self.follow_up(after_free));
        self.expire_without_frames();
    }

    /// Frees any allocation, but leaves what must follow to the caller.
    ///
    /// # Safety
    /// The caller must [give up](super#safety) the allocation.
    pub(super) unsafe fn dispose(&self, call: Call, allocation: Allocation) -> Option<AfterFree> {
        let block =
            allocation.block().inspect_err(|error| self.messages.report(call, error)).ok()?;
        let maps = allocation.maps();
        if maps.depth() != 0 {
            let depth = maps.depth();
            let warning = warning!(
                "freeing an allocation that is still mapped; its map count is {depth}",
                depth
            );
            self.messages.report(call, &warning);
        }
        allocation.set_maps(Maps::NONE);
        if allocation.has(Marks::SLOW_FREE) {
            self.debug_names.forget_resource_of(allocation);
            if let Some(damage) = self.debug_aids.before_free(&self.device, allocation, &block) {
                self.messages.report(call, &damage);
            }
        }
        if maps.holds() {
            // SAFETY: the hold was the allocation's, which the caller gives up.
            unsafe { self.device.release_mapping(&block.memory, block.mapper()) };
        }

        let mut to_free = BlocksToFree::default();
        let (name, after_free) = block.with_arena(|arena, mut state| {
            // SAFETY: the caller owns the allocation, and dumps read its name under this lock.
            let name = unsafe { allocation.0.data.name.replace(Name::default()) };
            if !block.is_dedicated() {
                let is_listed = allocation.has(Marks::LISTED);
                // SAFETY: the caller gives up the allocation.
                let cause = unsafe { state.release(block, allocation) };
                if is_listed {
                    // The pass must find the record vacant, and recycles it when it ends.
                    let withheld = state.vacant.take();
                    debug_assert!(withheld == Some(allocation.0));
                }
                return (name, cause.map(|cause| AfterFree::Review(arena, cause)));
            }
            state.remove_dedicated(block, allocation);
            // SAFETY: the block has left its list, and the caller gives up its only allocation.
            unsafe { to_free.add(&arena.pool, block) };
            (name, Some(AfterFree::LimitSpares))
        });
        // SAFETY: the names of this allocator's allocations come from its host.
        unsafe { name.free(self.host) };
        self.release_blocks(to_free);
        after_free
    }
}
