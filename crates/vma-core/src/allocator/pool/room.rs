//! Finds room for a request that its own arena has no gap for.
//!
//! In order: a spare of a similar size, a gap in an arena that has plenty, a gap in a block that is a
//! last resort, a larger spare, and a new block. Before a request waits, goes over budget or fails,
//! any gap will do.

#![forbid(unsafe_code)]

use core::mem;

use super::sizes::{Holdings, NextBlock};
use super::{Pool, PoolState};
use crate::allocator::allocation::{Allocation, AllocationSpec, Marks, Record};
use crate::allocator::arena::{Arena, ArenaState};
use crate::allocator::block::{Block, Spare};
use crate::device::Snapshot;
use vma_host::{Ptr, system};
use vma_placement::{Effort, Fit};

/// An arena lends its gaps if more than this fraction of it is unused. Up to that is what churn and
/// its newest block leave anyway.
const SURPLUS_DIVISOR: u64 = 4;
/// A spare of more than this many times the size that is needed comes last, since the next large
/// request may want it. Without this, streaming textures of 64 MiB keeps going back to the driver.
const SIMILAR_SIZE: u64 = 2;
/// What is to lie alone in its block takes a spare that is larger by at most this fraction.
const LONE_SLACK_DIVISOR: u64 = 8;

pub enum Room {
    Found(Allocation),
    /// Call [`prepare`](Pool::prepare), and ask again.
    Unprepared,
    /// Another thread is fetching a block for this arena. Ask again when the heap's traffic has
    /// changed from this.
    Wait(Snapshot),
    /// Fetch a block, and ask again with that as the arrival.
    Grow(PendingBlock),
    /// Full, but a spare that the driver is making is on its way.
    FullForNow,
    Full,
}

/// A block that the pool has counted, and waits for.
pub struct PendingBlock {
    pub size: u64,
    /// The size below which blocks are a waste of `maxMemoryAllocationCount`.
    pub first_size: u64,
    /// The arena that needs it, or `None` if it is to be a spare.
    arena: Option<Ptr<Arena>>,
}

impl AllocationSpec {
    /// The smallest block that holds it.
    pub fn footprint(&self) -> u64 {
        self.request.size.saturating_add(self.request.margin.into())
    }
}

/// A search for room, with the pool and the thread's own arena locked.
struct Search<'a> {
    pool: &'a Pool,
    state: &'a mut PoolState,
    arena: Ptr<Arena>,
    own: &'a mut ArenaState,
    spec: &'a AllocationSpec,
}

impl Pool {
    /// The block of an `arrival` is taken in under the same lock, so that no other thread can release
    /// it as a spare before the request that it was made for has had it.
    pub(in crate::allocator) fn find_room(
        &self,
        spec: &AllocationSpec,
        may_grow: bool,
        arrival: Option<(PendingBlock, Option<Ptr<Block>>)>,
    ) -> Room {
        let state = &mut *self.state.lock();
        if let Some((pending, block)) = arrival {
            self.receive(state, pending, block);
        }
        let Some(arena) = self.own_arena() else { return Room::Unprepared };
        let room =
            arena.state.with(|own| Search { pool: self, state, arena, own, spec }.run(may_grow));
        self.publish_spares(state);
        room
    }

    /// Counts a block that is about to be made as a spare, if the pool has room for it.
    pub(super) fn expect_spare(&self, wanted: u64) -> Option<PendingBlock> {
        let mut state = self.state.lock();
        let size = wanted.clamp(state.sizes.first, state.sizes.largest);
        (state.block_count < self.max_blocks).then(|| {
            state.pending_spares += 1;
            self.expect_block(&mut state, size, None)
        })
    }

    fn expect_block(
        &self,
        state: &mut PoolState,
        size: u64,
        arena: Option<Ptr<Arena>>,
    ) -> PendingBlock {
        state.block_count += 1;
        state.bytes += size;
        self.heap().traffic.begin();
        PendingBlock { size, first_size: state.sizes.first, arena }
    }

    /// Takes in the block of `pending` as a spare, or forgets it if the driver gave none.
    pub(super) fn receive(
        &self,
        state: &mut PoolState,
        pending: PendingBlock,
        block: Option<Ptr<Block>>,
    ) {
        state.bytes -= pending.size;
        let mut is_awaited = false;
        match pending.arena {
            Some(arena) => arena.grower.set(state, None),
            None => {
                state.pending_spares -= 1;
                is_awaited = mem::take(&mut state.awaits_pending_spare);
            }
        }
        match block {
            Some(block) => {
                self.count_block(block.size());
                state.add_block(block);
                state.spares.push(block);
                self.trim_history().note_change();
            }
            None => state.block_count -= 1,
        }
        self.publish_spares(state);
        // Unless somebody waits for it, news of a failure would only have the caller try again.
        match block.is_some() || is_awaited {
            true => self.heap().traffic.complete(),
            false => self.heap().traffic.abandon(),
        }
    }
}

impl Search<'_> {
    fn run(mut self, may_grow: bool) -> Room {
        let Self { pool, arena, spec, .. } = self;
        if !self.is_prepared() {
            return Room::Unprepared;
        }
        // The caller may have had no node to look with, or a block may have arrived since.
        let lies_alone = self.should_lie_alone();
        if !lies_alone && let Some(allocation) = self.own.place(spec, Effort::Thorough) {
            return Room::Found(allocation);
        }
        pool.collect_all(self.state, self.own);
        let (next, suitable);
        let found = if lies_alone {
            next = NextBlock { size: spec.footprint(), is_for_one: true };
            suitable = next.size.saturating_add(next.size / LONE_SLACK_DIVISOR);
            self.in_spare(suitable, next)
        } else {
            next = self.next_block();
            let up_to =
                |factor| if pool.is_custom() { u64::MAX } else { next.size.saturating_mul(factor) };
            suitable = up_to(pool.kind.tuning().most_oversize);
            (self.in_spare(up_to(SIMILAR_SIZE), next))
                .or_else(|| self.in_arena_with_surplus())
                .or_else(|| self.in_last_resort(suitable))
                .or_else(|| self.in_spare(suitable, next))
        };
        if let Some(allocation) = found {
            return Room::Found(allocation);
        }

        let thread = system::thread_id();
        // A thread that is called back while it fetches a block must not wait for itself.
        let grower = arena.grower.get(self.state);
        let must_wait = may_grow && grower.is_some_and(|grower| grower != thread);
        let may_grow = may_grow
            && grower.is_none()
            && self.state.block_count < pool.max_blocks
            && spec.footprint() <= next.size;
        let is_last_chance = !may_grow && !must_wait;
        let is_over_budget = next.size > pool.heap().room_below(pool.heap().budget());
        if is_last_chance || !lies_alone && (must_wait || is_over_budget) {
            let effort = if is_last_chance { Effort::Exhaustive } else { Effort::Thorough };
            let largest_spare = if is_last_chance { u64::MAX } else { suitable };
            let found = self.in_any_gap(effort).or_else(|| self.in_spare(largest_spare, next));
            if let Some(allocation) = found {
                return Room::Found(allocation);
            }
        }

        if may_grow {
            arena.grower.set(self.state, Some(thread));
            pool.outgrow_spares(self.state, spec.footprint(), next.size);
            Room::Grow(pool.expect_block(self.state, next.size, Some(arena)))
        } else if must_wait {
            Room::Wait(pool.heap().traffic.snapshot())
        } else if self.state.pending_spares > 0 {
            self.state.awaits_pending_spare = true;
            Room::FullForNow
        } else {
            Room::Full
        }
    }

    /// A service's memory cannot be moved, so among the user's it would keep a block from draining.
    fn should_lie_alone(&self) -> bool {
        self.spec.marks.contains(Marks::PINNED)
            && !self.pool.is_custom()
            && !self.pool.allocator.device.is_crowded()
            && self.spec.footprint() <= self.state.sizes.largest
    }

    fn others(&self) -> impl Iterator<Item = Ptr<Arena>> + use<> {
        let arena = self.arena;
        self.state.arenas.iter().filter(move |&other| other != arena)
    }

    /// Whether the arena has a node for the request, and a place for one more block.
    fn is_prepared(&mut self) -> bool {
        let has_node = self.own.vacant.holds(1)
            || self.others().any(|other| self.own.vacant.draw_from(&mut other.state.lock().vacant));
        has_node && self.own.has_places(1)
    }

    fn next_block(&self) -> NextBlock {
        let held = Holdings {
            pool_bytes: self.state.bytes,
            arena_bytes: self.arena.capacity(),
            arenas: self.state.arenas.iter().count() as u64,
            is_crowded: self.pool.allocator.device.is_crowded(),
        };
        self.state.sizes.next(held, self.spec.footprint())
    }

    /// Allocates in the smallest spare that is large enough, if that has at most `largest` bytes or
    /// was reserved. Of equals it takes the latest, which lets the others expire.
    fn in_spare(&mut self, largest: u64, next: NextBlock) -> Option<Allocation> {
        let is_reserved = |block: &Block| block.spare.get() == Spare::Reserved;
        let suits = |block: &Ptr<Block>| {
            block.size() >= self.spec.footprint() && (block.size() <= largest || is_reserved(block))
        };
        let mut spares = self.state.spares.iter().filter(suits);
        let block = match self.pool.fixed {
            true => spares.next(),
            false => spares.reduce(|best, it| if it.size() <= best.size() { it } else { best }),
        }?;
        let node = self.own.vacant.take()?;
        self.state.spares.remove(block);
        // Adopting and allocating at once means that no empty block lies unnoticed in an arena.
        self.own.adopt(self.arena, block);
        self.own.set_last_resort(&block, next.is_for_one && !is_reserved(&block));
        let now = || self.pool.allocator.now();
        block.spare.set(if is_reserved(&block) { Spare::Begun(now()) } else { Spare::Since(0) });
        self.own.largest_block_to_stay = self.pool.largest_block_to_stay(self.state);
        self.pool.trim_history().note_change();
        let fit = self.spec.request.fit_empty(block.span()).expect("the block is large enough");
        Some(self.own.occupy(fit, self.spec, node))
    }

    /// This is slower than a block of its own, so it lasts only until the other arena has drained.
    fn in_arena_with_surplus(&mut self) -> Option<Allocation> {
        let small = self.state.sizes.small();
        let has_surplus =
            |it: &Ptr<Arena>| it.unused() > small.max(it.capacity() / SURPLUS_DIVISOR);
        self.others().filter(has_surplus).find_map(|other| {
            let mut other = other.state.lock();
            let fit = other.space.find(&self.spec.request, Effort::Thorough)?;
            self.borrow(&mut other, fit)
        })
    }

    fn in_last_resort(&mut self, largest: u64) -> Option<Allocation> {
        let list = self.own.space.span_list()?;
        let fit = list.find_last_resort(&self.spec.request, Effort::Thorough, largest)?;
        self.own.place_at(fit, self.spec)
    }

    fn in_any_gap(&mut self, effort: Effort) -> Option<Allocation> {
        let spec = self.spec;
        let anywhere = |arena: &mut ArenaState| {
            let fit = arena.space.find(&spec.request, effort);
            fit.or_else(|| {
                arena.space.span_list()?.find_last_resort(&spec.request, effort, u64::MAX)
            })
        };
        if let Some(fit) = anywhere(self.own) {
            return self.own.place_at(fit, spec);
        }
        self.others().find_map(|other| {
            let mut other = other.state.lock();
            self.pool.collect(self.state, &mut other);
            let fit = anywhere(&mut other)?;
            self.borrow(&mut other, fit)
        })
    }

    /// Allocates in `other`. The node will return to that arena, so it should come from there too.
    fn borrow(&mut self, other: &mut ArenaState, fit: Fit<Record>) -> Option<Allocation> {
        let node = other.vacant.take().or_else(|| self.own.vacant.take())?;
        Some(other.occupy(fit, self.spec, node))
    }
}
