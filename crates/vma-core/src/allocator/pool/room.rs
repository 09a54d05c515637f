//! Finds room for a request that its own arena has no gap for.
//!
//! In order: a spare, a gap in an arena that has plenty, a gap in a block that is a last resort, and
//! a new block. Before a request waits, goes over budget or fails, any gap will do.

#![forbid(unsafe_code)]

use core::mem;

use super::sizes::{Holdings, NextBlock};
use super::{Pool, PoolState};
use crate::allocator::allocation::{Allocation, Claim, Marks, Record};
use crate::allocator::arena::{Arena, ArenaState};
use crate::allocator::block::{Block, Spare};
use crate::device::Snapshot;
use vma_host::{Ptr, system};
use vma_placement::{Effort, Fit};

/// An arena lends its gaps if more than this fraction of it is unused. Up to that is what churn and
/// its newest block leave anyway.
const SURPLUS_DIVISOR: u64 = 4;
/// What is to lie alone in its block takes a spare that is larger by at most this fraction.
const LONE_SLACK_DIVISOR: u64 = 8;

pub enum Room {
    Found(Allocation),
    /// Call [`prepare`](Pool::prepare), and ask again.
    Unprepared,
    /// Another thread is fetching a block for this arena. Ask again when the heap's traffic has
    /// changed from this.
    Pending(Snapshot),
    /// Fetch a block, hand it to [`Pool::receive`], and ask again.
    Grow(Delivery),
    /// Full, but a block that was ordered ahead of need is on its way.
    FullForNow,
    Full,
}

/// A block that the pool has counted, and waits for.
pub struct Delivery {
    pub size: u64,
    /// The size below which blocks are a waste of `maxMemoryAllocationCount`.
    pub first_size: u64,
    /// The arena that needs it, or `None` if it was ordered ahead of need.
    arena: Option<Ptr<Arena>>,
}

impl Claim {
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
    claim: &'a Claim,
}

impl Pool {
    pub(in crate::allocator) fn find_room(&self, claim: &Claim, may_grow: bool) -> Room {
        let state = &mut *self.state.lock();
        let Some(arena) = self.own_arena() else { return Room::Unprepared };
        let room =
            arena.state.with(|own| Search { pool: self, state, arena, own, claim }.run(may_grow));
        self.publish_spares(state);
        room
    }

    /// Counts a block that is about to be made ahead of need, if the pool has room for it.
    pub(super) fn order_ahead(&self, wanted: u64) -> Option<Delivery> {
        let mut state = self.state.lock();
        let size = wanted.clamp(state.sizes.first, state.sizes.largest);
        (state.block_count < self.max_blocks).then(|| {
            state.ordered_ahead += 1;
            self.expect(&mut state, size, None)
        })
    }

    fn expect(&self, state: &mut PoolState, size: u64, arena: Option<Ptr<Arena>>) -> Delivery {
        state.block_count += 1;
        state.bytes += size;
        self.heap().traffic.begin();
        Delivery { size, first_size: state.sizes.first, arena }
    }

    /// Takes in the block of `delivery` as a spare, or forgets it if the driver gave none.
    pub(in crate::allocator) fn receive(&self, delivery: Delivery, block: Option<Ptr<Block>>) {
        let mut state = self.state.lock();
        state.bytes -= delivery.size;
        let mut is_awaited = false;
        match delivery.arena {
            Some(arena) => arena.grower.set(&mut state, None),
            None => {
                state.ordered_ahead -= 1;
                is_awaited = mem::take(&mut state.is_awaiting_order);
            }
        }
        match block {
            Some(block) => {
                self.count_block(block.size());
                state.enrol(block);
                state.spares.push(block);
                self.trims().note_change();
            }
            None => state.block_count -= 1,
        }
        self.publish_spares(&mut state);
        // Unless somebody waits for it, news of a failure would only have the caller try again.
        match block.is_some() || is_awaited {
            true => self.heap().traffic.complete(),
            false => self.heap().traffic.abandon(),
        }
    }
}

impl Search<'_> {
    fn run(mut self, may_grow: bool) -> Room {
        let Self { pool, arena, claim, .. } = self;
        if !self.is_prepared() {
            return Room::Unprepared;
        }
        // The caller may have had no node to look with, or a block may have arrived since.
        let lies_alone = self.should_lie_alone();
        if !lies_alone && let Some(allocation) = self.own.place(claim, Effort::Thorough) {
            return Room::Found(allocation);
        }
        pool.collect_all(self.state, self.own);
        let (next, suitable);
        let found = if lies_alone {
            next = NextBlock { size: claim.footprint(), is_for_one: true };
            suitable = next.size.saturating_add(next.size / LONE_SLACK_DIVISOR);
            self.in_spare(suitable, next)
        } else {
            next = self.next_block();
            suitable = if pool.is_custom() {
                u64::MAX
            } else {
                next.size.saturating_mul(pool.kind.tuning().most_oversize)
            };
            (self.in_spare(suitable, next))
                .or_else(|| self.in_arena_with_surplus())
                .or_else(|| self.in_last_resort(suitable))
        };
        if let Some(allocation) = found {
            return Room::Found(allocation);
        }

        let thread = system::thread_id();
        // A thread that is called back while it fetches a block must not wait for itself.
        let grower = arena.grower.get(self.state);
        let is_pending = may_grow && grower.is_some_and(|grower| grower != thread);
        let may_grow = may_grow
            && grower.is_none()
            && self.state.block_count < pool.max_blocks
            && claim.footprint() <= next.size;
        let is_last_chance = !may_grow && !is_pending;
        let is_over_budget = next.size > pool.heap().room_below(pool.heap().budget());
        if is_last_chance || !lies_alone && (is_pending || is_over_budget) {
            let effort = if is_last_chance { Effort::Exhaustive } else { Effort::Thorough };
            let largest_spare = if is_last_chance { u64::MAX } else { suitable };
            let found = self.in_any_gap(effort).or_else(|| self.in_spare(largest_spare, next));
            if let Some(allocation) = found {
                return Room::Found(allocation);
            }
        }

        if may_grow {
            arena.grower.set(self.state, Some(thread));
            pool.outgrow_spares(self.state, claim.footprint(), next.size);
            Room::Grow(pool.expect(self.state, next.size, Some(arena)))
        } else if is_pending {
            Room::Pending(pool.heap().traffic.snapshot())
        } else if self.state.ordered_ahead > 0 {
            self.state.is_awaiting_order = true;
            Room::FullForNow
        } else {
            Room::Full
        }
    }

    /// A service's memory cannot be moved, so among the user's it would keep a block from draining.
    fn should_lie_alone(&self) -> bool {
        self.claim.marks.contains(Marks::PINNED)
            && !self.pool.is_custom()
            && !self.pool.allocator.device.is_crowded()
            && self.claim.footprint() <= self.state.sizes.largest
    }

    fn others(&self) -> impl Iterator<Item = Ptr<Arena>> + use<> {
        let arena = self.arena;
        self.state.arenas.iter().filter(move |&other| other != arena)
    }

    /// Whether the arena has a node for the request, and a place for one more block.
    fn is_prepared(&mut self) -> bool {
        let has_node = self.own.stock.holds(1)
            || self.others().any(|other| self.own.stock.draw_from(&mut other.state.lock().stock));
        has_node && self.own.has_places(1)
    }

    fn next_block(&self) -> NextBlock {
        let held = Holdings {
            pool_bytes: self.state.bytes,
            arena_bytes: self.arena.capacity(),
            arenas: self.state.arenas.iter().count() as u64,
            is_crowded: self.pool.allocator.device.is_crowded(),
        };
        self.state.sizes.next(held, self.claim.footprint())
    }

    /// Allocates in the smallest spare that is large enough, if that has at most `largest` bytes or
    /// was reserved. Of equals it takes the latest, which lets the others expire.
    fn in_spare(&mut self, largest: u64, next: NextBlock) -> Option<Allocation> {
        let is_reserved = |block: &Block| block.spare.get() == Spare::Reserved;
        let suits = |block: &Ptr<Block>| {
            block.size() >= self.claim.footprint()
                && (block.size() <= largest || is_reserved(block))
        };
        let mut spares = self.state.spares.iter().filter(suits);
        let block = match self.pool.fixed {
            true => spares.next(),
            false => spares.reduce(|best, it| if it.size() <= best.size() { it } else { best }),
        }?;
        let node = self.own.stock.take()?;
        self.state.spares.remove(block);
        // Adopting and allocating at once means that no empty block lies unnoticed in an arena.
        self.own.adopt(self.arena, block);
        self.own.set_last_resort(&block, next.is_for_one && !is_reserved(&block));
        let now = || self.pool.allocator.now();
        block.spare.set(if is_reserved(&block) { Spare::Begun(now()) } else { Spare::Since(0) });
        self.own.largest_block_to_stay = self.pool.largest_block_to_stay(self.state);
        self.pool.trims().note_change();
        let fit = self.claim.request.fit_empty(block.span()).expect("the block is large enough");
        Some(self.own.occupy(fit, self.claim, node))
    }

    /// This is slower than a block of its own, so it lasts only until the other arena has drained.
    fn in_arena_with_surplus(&mut self) -> Option<Allocation> {
        let small = self.state.sizes.small();
        let has_surplus =
            |it: &Ptr<Arena>| it.unused() > small.max(it.capacity() / SURPLUS_DIVISOR);
        self.others().filter(has_surplus).find_map(|other| {
            let mut other = other.state.lock();
            let fit = other.space.find(&self.claim.request, Effort::Thorough)?;
            self.borrow(&mut other, fit)
        })
    }

    fn in_last_resort(&mut self, largest: u64) -> Option<Allocation> {
        let order = self.own.space.order()?;
        let fit = order.find_last_resort(&self.claim.request, Effort::Thorough, largest)?;
        self.own.place_at(fit, self.claim)
    }

    fn in_any_gap(&mut self, effort: Effort) -> Option<Allocation> {
        let claim = self.claim;
        let anywhere = |arena: &mut ArenaState| {
            let fit = arena.space.find(&claim.request, effort);
            fit.or_else(|| arena.space.order()?.find_last_resort(&claim.request, effort, u64::MAX))
        };
        if let Some(fit) = anywhere(self.own) {
            return self.own.place_at(fit, claim);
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
        let node = other.stock.take().or_else(|| self.own.stock.take())?;
        Some(other.occupy(fit, self.claim, node))
    }
}
