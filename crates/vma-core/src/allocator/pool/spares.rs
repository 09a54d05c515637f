//! Which empty blocks a pool keeps.
//!
//! A block that empties leaves its arena and becomes a *spare* of the pool. The exception is an
//! arena's only block, which may stay where it is, so that a program that makes and destroys one
//! buffer at a time keeps to the fast path.

use core::mem;

use super::{Pool, PoolState};
use crate::allocator::arena::{Arena, ArenaState};
use crate::allocator::block::{Block, Spare};
use crate::allocator::release::BlocksToFree;
use crate::allocator::tuning::SECOND;
use vma_host::Ptr;

/// In nanoseconds. If a reserved block empties again this soon, the load that it was meant for is
/// still to come.
const PASSING_USE: u64 = SECOND;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Retention {
    /// Spares stay until they [expire](crate::allocator::expiry).
    Expiring,
    /// VMA's rules: one spare, until a free that empties no block.
    OneSpare,
    /// Up to this many bytes of spares, for any length of time.
    Fixed(u64),
}

/// Why a pool looks at its spares.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Cause {
    /// A block has emptied, or the settings have changed.
    Change,
    /// A free has emptied no block.
    PlainFree,
    /// The user has worked to get memory back, and expects it at once.
    Defragmentation,
    /// Every empty block goes, down to the pool's minimum.
    Trim,
}

impl PoolState {
    /// The spares that were not reserved, in the order in which they emptied.
    fn ordinary_spares(&self) -> impl Iterator<Item = Ptr<Block>> + Clone + use<> {
        self.spares.iter().filter(|block| block.spare.get() != Spare::Reserved)
    }

    /// The spare that goes next, if any.
    fn next_to_release(&self, cause: Cause) -> Option<Ptr<Block>> {
        let mut spares = self.ordinary_spares();
        match (self.retention, cause) {
            (_, Cause::Trim) => self.spares.first(),
            (Retention::Fixed(limit), _) => {
                let bytes: u64 = spares.clone().map(|block| block.size()).sum();
                spares.max_by_key(|block| block.size()).filter(|_| bytes > limit)
            }
            (_, Cause::Defragmentation) => spares.next(),
            (Retention::Expiring, _) => None,
            (Retention::OneSpare, _) if spares.clone().nth(1).is_some() => spares.last(),
            (Retention::OneSpare, Cause::PlainFree) => spares.find(|it| !it.is_overtaken()),
            (Retention::OneSpare, Cause::Change) => None,
        }
    }
}

impl Pool {
    /// Makes spares of the blocks that have emptied in an arena.
    pub(super) fn collect(&self, pool: &mut PoolState, arena: &mut ArenaState) {
        while let Some(block) = arena.emptied.take() {
            let now = self.allocator.now();
            block.spare.update(|spare| match spare {
                Spare::Overtaken => spare,
                Spare::Begun(since) if now.saturating_sub(since) < PASSING_USE => Spare::Reserved,
                _ => Spare::Since(now),
            });
            pool.spares.push(block);
        }
    }

    /// [`Pool::collect`], and also takes the arena's only block if that is empty.
    pub(super) fn collect_all(&self, pool: &mut PoolState, arena: &mut ArenaState) {
        arena.give_up_only_block();
        self.collect(pool, arena);
    }

    /// Blocks that the driver is making do not count, since it may yet refuse them.
    fn exceeds_minimum(&self) -> bool {
        self.shared_totals().0 as usize > self.min_blocks
    }

    /// Decides which empty blocks go, and adds them to `to_free`. `source` is an arena in which
    /// one may just have emptied.
    pub(in crate::allocator) fn review(
        &self,
        source: Option<Ptr<Arena>>,
        cause: Cause,
        to_free: &mut BlocksToFree,
    ) {
        let mut pool = self.state.lock();
        let is_over_budget = self.heap().usage() >= self.heap().budget();
        let cause = if is_over_budget { Cause::Trim } else { cause };
        match source {
            Some(arena) if matches!(cause, Cause::Change | Cause::PlainFree) => {
                self.collect(&mut pool, &mut arena.state.lock());
            }
            _ => {
                pool.arenas.iter().for_each(|it| self.collect_all(&mut pool, &mut it.state.lock()))
            }
        }
        self.release_while(&mut pool, to_free, |pool| pool.next_to_release(cause));
    }

    /// Marks the spares that are too small for a request of `need` bytes, up to the `bytes` of the
    /// block that comes for it.
    pub(super) fn outgrow_spares(&self, pool: &PoolState, need: u64, mut bytes: u64) {
        for block in self.expiring_spares(pool).filter(|block| block.size() < need) {
            if bytes > 0 {
                bytes = bytes.saturating_sub(block.size());
                block.spare.set(Spare::Outgrown);
                self.allocator.expiry.expire_soon();
            }
        }
    }

    /// Releases the spares that may expire, the outgrown and then the oldest first, for as long as
    /// `goes` says so.
    pub(in crate::allocator) fn release_oldest(
        &self,
        to_free: &mut BlocksToFree,
        mut goes: impl FnMut(&Block) -> bool,
    ) {
        let mut pool = self.state.lock();
        self.release_while(&mut pool, to_free, |pool| {
            let is_outgrown = |block: &Ptr<Block>| block.spare.get() == Spare::Outgrown;
            let outgrown = self.expiring_spares(pool).find(is_outgrown);
            outgrown.or_else(|| self.expiring_spares(pool).next()).filter(|block| goes(block))
        });
    }

    fn expiring_spares(&self, pool: &PoolState) -> impl Iterator<Item = Ptr<Block>> + use<> {
        let may_expire = pool.retention == Retention::Expiring && self.exceeds_minimum();
        pool.ordinary_spares().take_while(move |_| may_expire)
    }

    fn release_while(
        &self,
        pool: &mut PoolState,
        to_free: &mut BlocksToFree,
        mut next: impl FnMut(&PoolState) -> Option<Ptr<Block>>,
    ) {
        while self.exceeds_minimum()
            && let Some(block) = next(pool)
        {
            pool.spares.remove(block);
            pool.remove_block(block);
            // SAFETY: a spare is empty, and only the pool's lists, which it has just left, lead to
            // it.
            unsafe { to_free.add(self, block) };
        }
        self.publish_spares(pool);
    }

    /// Tells those who act on the spares without the pool's lock what they now are. No arena may be
    /// locked.
    pub(super) fn publish_spares(&self, pool: &mut PoolState) {
        let bytes = self.expiring_spares(pool).map(|block| block.size()).sum();
        let before = mem::replace(&mut pool.expiring_bytes, bytes);
        if bytes != before {
            let oldest = self.expiring_spares(pool).next().map(|block| block.spare.get());
            self.allocator.expiry.note_spares(self.kind, before, bytes, oldest);
        }
        if self.is_custom()
            && let Some(arena) = pool.arenas.first()
        {
            let hears_of_every_free = pool.retention == Retention::OneSpare
                && self.exceeds_minimum()
                && pool.ordinary_spares().next().is_some();
            arena.state.lock().reports_every_free = hears_of_every_free;
        }
    }

    /// The size up to which an arena's only block may stay there when it is empty.
    pub(super) fn largest_block_to_stay(&self, pool: &PoolState) -> u64 {
        match pool.retention {
            _ if pool.defragmentations > 0 => 0,
            Retention::Expiring => pool.sizes.small(),
            Retention::OneSpare => u64::MAX,
            Retention::Fixed(_) => 0,
        }
    }
}
