//! Finds room for a request that its own arena has no gap for.
//!
//! In order: a spare block; a gap in another arena, as [`balance`](super::balance) allows; the
//! driver. Before a request waits, goes over budget or fails, any gap in any arena will do.

#![forbid(unsafe_code)]

use core::mem;

use super::growth::Holdings;
use super::{Pool, PoolState};
use crate::allocator::allocation::{Allocation, Claim, Record};
use crate::allocator::arena::{Arena, ArenaState, block_of};
use crate::allocator::block::{Block, Spare};
use crate::host::{Ptr, system};
use crate::placement::{Effort, Node};

pub enum Room {
    Found(Allocation),
    /// Call [`prepare`](Ptr::prepare), and ask again.
    Unprepared,
    /// Another thread is fetching a block for this arena. Ask again soon.
    Pending,
    /// Fetch a block, and report back with [`Pool::arrive`] or [`Pool::cancel`].
    Grow(Ticket),
    /// Full, but a spare is on its way.
    FullForNow,
    Full,
}

/// The pool's permission to add a block, which it has already counted.
pub struct Ticket {
    pub size: u64,
    /// The size below which blocks are a waste of `maxMemoryAllocationCount`.
    pub first_size: u64,
    pub head: Ptr<Node<Record>>,
    node: Ptr<Node<Record>>,
    arena: Ptr<Arena>,
}

/// An arena, locked.
pub(super) struct Held<'a> {
    pub arena: Ptr<Arena>,
    pub state: &'a mut ArenaState,
}

impl Held<'_> {
    /// Adopts an empty block and allocates in it. Doing both at once means that an empty block
    /// never lies unnoticed in an arena.
    fn start(&mut self, block: Ptr<Block>, claim: &Claim, node: Ptr<Node<Record>>) -> Allocation {
        self.state.blocks.last().inspect(|filled| filled.spare.set(Spare::UNDATED));
        self.state.adopt(self.arena, block);
        let fit = claim.request.fit(block.head).expect("the block was chosen for the request");
        self.state.occupy(block, fit, claim, node)
    }

    /// Allocates in `other`. The node will return to that arena, so it should come from there too.
    pub fn borrow(
        &mut self,
        other: &mut ArenaState,
        claim: &Claim,
        effort: Effort,
    ) -> Option<Allocation> {
        let fit = other.space.find(&claim.request, effort)?;
        let node = other.stock.take().or_else(|| self.state.stock.take())?;
        Some(other.occupy(block_of(&fit), fit, claim, node))
    }
}

impl Claim {
    /// The smallest block that holds it.
    pub fn footprint(&self) -> u64 {
        self.request.size.saturating_add(self.request.margin.into())
    }
}

/// A request found no gap in a pool that has all the blocks that it may.
pub struct Full(pub Ptr<Pool>);

impl Ptr<Pool> {
    /// A second look in `own`, the thread's arena, for a request that the first did not place. If
    /// it has all the blocks that the pool may ever have, nobody need look any further.
    #[cold]
    #[inline(never)]
    pub(in crate::allocator) fn look_again(
        self,
        own: &mut ArenaState,
        claim: &Claim,
    ) -> Option<Result<Allocation, Full>> {
        own.settle();
        let is_whole_pool = self.fixed
            && own.capacity() == self.largest_block().saturating_mul(self.max_blocks as u64);
        let is_final = is_whole_pool && own.stock.holds(1);
        match own.place(claim, if is_final { Effort::Exhaustive } else { Effort::Thorough }) {
            Some(allocation) => Some(Ok(allocation)),
            None => is_final.then_some(Err(Full(self))),
        }
    }
}

impl Pool {
    pub(in crate::allocator) fn find_room(&self, claim: &Claim, may_grow: bool) -> Room {
        let mut pool = self.state.lock();
        let Some(arena) = self.own_arena() else { return Room::Unprepared };
        let mut own = Held { arena, state: &mut arena.state.lock() };
        let mut others = pool.arenas.iter().filter(move |&other| other != arena);

        // One node for the request, and one for the head of a new block.
        if !own.state.stock.holds(2)
            && !others.clone().any(|other| own.state.stock.draw_from(&mut other.state.lock().stock))
        {
            return Room::Unprepared;
        }
        // The caller may have had no node to look with, or a block may have arrived since.
        let found = (own.state.place(claim, Effort::Thorough))
            .or_else(|| self.reuse_spare(&mut pool, &mut own, claim))
            .or_else(|| pool.borrow(&mut own, claim));
        if let Some(allocation) = found {
            return Room::Found(allocation);
        }

        let thread = system::thread_id();
        // A thread that is called back while it fetches a block must not wait for itself.
        let pending = may_grow && arena.grower.get().is_some_and(|grower| grower != thread);
        let may_grow = may_grow
            && arena.grower.get().is_none()
            && pool.blocks < self.max_blocks
            && claim.footprint() <= pool.growth.largest;
        let size = may_grow.then(|| pool.next_block_size(&own, claim));

        let heap = self.heap();
        if size.is_none_or(|size| size > heap.room_below(heap.budget())) {
            let effort = if pending || may_grow { Effort::Thorough } else { Effort::Exhaustive };
            let in_other = |other: Ptr<Arena>| {
                let mut other = other.state.lock();
                pool.collect(&mut other);
                own.borrow(&mut other, claim, effort)
            };
            let found = (others.find_map(in_other))
                .or_else(|| own.state.place(claim, effort))
                .or_else(|| self.reuse_spare(&mut pool, &mut own, claim));
            if let Some(allocation) = found {
                return Room::Found(allocation);
            }
        }
        let size = match size {
            Some(size) => size,
            None if pending => return Room::Pending,
            None if pool.spares_due > 0 => {
                pool.spare_is_awaited = true;
                return Room::FullForNow;
            }
            None => return Room::Full,
        };

        let mut take = || own.state.stock.take().expect("the stock was checked");
        let (head, node) = (take(), take());
        arena.grower.set(Some(thread));
        arena.debt.take();
        pool.freed_at_growth = pool.live_and_freed().1;
        pool.blocks += 1;
        pool.bytes += size;
        self.heap().traffic.begin();
        Room::Grow(Ticket { size, first_size: pool.growth.first, head, node, arena })
    }

    /// Allocates in the smallest spare block that is large enough. Those that are never chosen are
    /// the ones that decay.
    fn reuse_spare(
        &self,
        pool: &mut PoolState,
        own: &mut Held,
        claim: &Claim,
    ) -> Option<Allocation> {
        pool.collect(own.state);
        let mut fitting = pool.spares.iter().filter(|spare| spare.size() >= claim.footprint());
        let block =
            if self.fixed { fitting.next() } else { fitting.min_by_key(|spare| spare.size()) }?;
        let node = own.state.stock.take()?;
        pool.spares.remove(block);
        self.note_reuse(pool, own.arena, block);
        Some(own.start(block, claim, node))
    }

    /// Takes in the block that `ticket` allowed, and allocates in it.
    pub(in crate::allocator) fn arrive(
        &self,
        ticket: Ticket,
        block: Ptr<Block>,
        claim: &Claim,
    ) -> Allocation {
        let mut pool = self.state.lock();
        ticket.arena.grower.set(None);
        pool.bytes = pool.bytes - ticket.size + block.size();
        pool.retention.note_growth(block.size(), self.allocator.settings.environment.now());
        // Defragmentation may have begun, and called every block to the first arena.
        let arena = self.own_arena().unwrap_or(ticket.arena);
        let allocation =
            Held { arena, state: &mut arena.state.lock() }.start(block, claim, ticket.node);
        self.trims().note_change();
        self.heap().traffic.complete();
        allocation
    }

    pub(in crate::allocator) fn cancel(&self, ticket: Ticket) {
        let mut pool = self.state.lock();
        ticket.arena.grower.set(None);
        pool.blocks -= 1;
        pool.bytes -= ticket.size;
        let mut arena = ticket.arena.state.lock();
        arena.recycle(ticket.head);
        arena.recycle(ticket.node);
        self.heap().traffic.abandon();
    }

    /// Counts a block that is about to be made ahead of need, if the pool has room for it, and
    /// returns its size. Report back with [`Pool::add_spare`].
    pub(super) fn plan_spare(&self, wanted: u64) -> Option<u64> {
        let mut pool = self.state.lock();
        let size = wanted.clamp(pool.growth.first, pool.growth.largest);
        (pool.blocks < self.max_blocks).then(|| {
            pool.spares_due += 1;
            pool.blocks += 1;
            pool.bytes += size;
            self.heap().traffic.begin();
            size
        })
    }

    /// Takes in the block that [`Pool::plan_spare`] counted, or forgets it if there is none.
    pub(super) fn add_spare(&self, size: u64, block: Option<Ptr<Block>>, why: Spare) {
        let mut pool = self.state.lock();
        pool.spares_due -= 1;
        if let Some(block) = block {
            block.spare.set(why);
            pool.spares.push(block);
            self.trims().note_change();
        } else {
            pool.blocks -= 1;
            pool.bytes -= size;
        }
        // News of a failure would have the caller itself try again and again.
        match mem::take(&mut pool.spare_is_awaited) || block.is_some() {
            true => self.heap().traffic.complete(),
            false => self.heap().traffic.abandon(),
        }
    }

    /// Moves all shared blocks to the first arena and keeps them there until [`Pool::scatter`].
    /// Returns that arena, and a number that tells this defragmentation from the ones before.
    pub(in crate::allocator) fn gather(&self) -> Option<(Ptr<Arena>, u8)> {
        let mut pool = self.state.lock();
        let first = pool.arenas.first()?;
        pool.defragmentations += 1;
        let came_round = pool.epoch == u8::MAX;
        pool.epoch = pool.epoch % u8::MAX + 1;
        self.unseat_all();
        pool.recall_kept_blocks();
        let mut home = first.state.lock();
        for other in pool.arenas.iter().skip(1) {
            let mut other = other.state.lock();
            while let Some(block) = other.blocks.first() {
                home.take_over(first, block, &mut other);
            }
        }
        if came_round {
            // What bears a number from the last time round would pass for new, and not be moved.
            home.allocations().for_each(|allocation| allocation.0.stamp.set(0));
        }
        home.epoch = pool.epoch;
        Some((first, pool.epoch))
    }

    pub(in crate::allocator) fn scatter(&self) {
        self.state.lock().defragmentations -= 1;
    }
}

impl PoolState {
    /// How many allocations are live, and a count that grows, and wraps, with every free.
    fn live_and_freed(&self) -> (u32, u32) {
        self.arenas.iter().fold((0, 0), |(live, freed), arena| {
            (live.wrapping_add(arena.tally.count()), freed.wrapping_add(arena.tally.freed()))
        })
    }

    pub(super) fn next_block_size(&self, own: &Held, claim: &Claim) -> u64 {
        let in_use = |arena: &Ptr<Arena>| *arena == own.arena || arena.tally.count() > 0;
        let arenas = self.arenas.iter().filter(in_use).count() as u64;
        let own_bytes = if arenas == 1 { self.bytes } else { own.arena.capacity() };
        let (live, freed) = self.live_and_freed();
        let is_churning =
            freed.wrapping_sub(self.freed_at_growth) >= live.max(1) && !self.retention.has_bursts();
        let held = Holdings { bytes: self.bytes, own_bytes, arenas, is_churning };
        self.growth.next_size(&held, claim.footprint())
    }
}
