//! Which empty blocks a pool keeps.
//!
//! A driver needs 40 ms for 128 MiB of host-visible memory, so a program that streams must not give
//! its staging blocks back between bursts; yet one that loads a level and unloads it must get its
//! memory back. Default pools tell them apart by regret. They keep one empty block, plus an
//! *allowance* that grows whenever the driver is asked for memory that it was given a moment ago,
//! and decays when spares lie unused.
//!
//! An empty block normally leaves its arena and becomes a *spare* of the pool. But a block that was
//! a spare once is likely to empty again, so it may be *kept* by its arena, where emptying and
//! refilling it costs nothing. A kept block counts as a spare whether it is empty or not, and is
//! recalled whenever that matters.

#![forbid(unsafe_code)]

use core::time::Duration;

use super::{Pool, PoolState};
use crate::allocator::arena::{Arena, ArenaState};
use crate::allocator::block::{Block, Spare};
use crate::allocator::release::Departures;
use crate::host::Ptr;
use crate::host::sync::Relaxed;
use crate::placement::Algorithm;

/// Memory that is needed again within this time should not have been released.
const REGRET_TIME: Duration = Duration::from_secs(3);
/// A spare that lies unused for this long is released. It must exceed [`REGRET_TIME`].
const DECAY_TIME: Duration = Duration::from_secs(4);
/// How often kept blocks are recalled, which shows whether they are still in use.
const RECALL_INTERVAL: Duration = Duration::from_millis(500);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Policy {
    /// One empty block, and what the pool has learned that it will need again.
    Learned,
    /// VMA's rules: one empty block, until a free that empties nothing.
    OneSpare,
    /// Up to this many bytes of empty blocks.
    Fixed(u64),
}

/// Why a pool looks at its empty blocks.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Occasion {
    /// Time has passed, or a block has emptied or arrived.
    Routine,
    /// A free emptied nothing.
    Freed,
    /// The user has worked to get memory back, and expects it at once.
    Defragmented,
    /// Every empty block goes, down to the pool's minimum.
    Trim,
}

pub(super) struct Retention {
    pub policy: Policy,
    /// The bytes of spares, besides the smallest, that [`Policy::Learned`] keeps.
    allowance: u64,
    /// When a spare was last used, or its absence regretted.
    needed_at: Duration,
    /// The bytes that were released of our own accord, up to `released_at`, and not yet missed.
    released: u64,
    released_at: Duration,
    recalled_at: Duration,
}

impl Retention {
    pub fn new(policy: Policy) -> Self {
        let never = Duration::ZERO;
        Self {
            policy,
            allowance: 0,
            needed_at: never,
            released: 0,
            released_at: never,
            recalled_at: never,
        }
    }

    /// Whether the pool has had to ask again for memory that it had released.
    pub fn has_bursts(&self) -> bool {
        self.allowance > 0
    }

    pub fn note_growth(&mut self, size: u64, now: Duration) {
        // A pool that is using its allowance has bursts, and this one is just the largest so far.
        let is_streaming = self.has_bursts() && now - self.needed_at <= REGRET_TIME;
        if is_streaming || self.recently_released(now) > 0 {
            self.released = self.released.saturating_sub(size);
            self.allowance = self.allowance.saturating_add(size);
            self.needed_at = now;
        }
    }

    fn note_release(&mut self, size: u64, now: Duration) {
        self.released = self.recently_released(now).saturating_add(size);
        self.released_at = now;
    }

    fn recently_released(&self, now: Duration) -> u64 {
        if now - self.released_at <= REGRET_TIME { self.released } else { 0 }
    }

    fn permits(&self, sizes: impl Iterator<Item = u64>) -> bool {
        let (count, total, smallest) = sizes
            .fold((0, 0, u64::MAX), |(count, total, smallest), size| {
                (count + 1, total + size, smallest.min(size))
            });
        match self.policy {
            Policy::Learned => count <= 1 || total - smallest <= self.allowance,
            Policy::OneSpare => count <= 1,
            Policy::Fixed(bytes) => total <= bytes,
        }
    }
}

impl PoolState {
    /// Makes spares of the blocks that have emptied in an arena.
    pub(super) fn collect(&mut self, arena: &mut ArenaState) {
        while let Some(block) = arena.emptied.take() {
            let now = block.arena().pool.allocator.settings.environment.now();
            block.spare.update(|spare| match spare {
                Spare::Overtaken => spare,
                Spare::Begun(since) if now - since < REGRET_TIME => Spare::Reserved,
                _ => Spare::Since(now),
            });
            self.spares.push(block);
        }
    }

    /// Ends the keeping of blocks in all arenas, and collects those that are empty.
    pub(super) fn recall_kept_blocks(&mut self) {
        for arena in self.arenas.iter().filter(|arena| arena.kept.get().is_some()) {
            let mut state = arena.state.lock();
            if let Some(block) = arena.kept.take().filter(|block| block.is_empty()) {
                state.set_aside(block);
            }
            self.collect(&mut state);
        }
    }

    /// The spares that the policy governs.
    fn ordinary_spares(&self) -> impl Iterator<Item = Ptr<Block>> + Clone + use<> {
        self.spares.iter().filter(|spare| spare.spare.get() != Spare::Reserved)
    }

    /// The sizes of all blocks that count against the policy.
    fn retained(&self) -> impl Iterator<Item = u64> + use<> {
        let kept = self.arenas.iter().filter_map(|arena| arena.kept.get());
        self.ordinary_spares().chain(kept).map(|block| block.size())
    }

    /// The spare that the policy lets go of next, if any.
    fn next_to_release(&mut self, occasion: Occasion, now: Duration) -> Option<Ptr<Block>> {
        let mut spares = self.ordinary_spares();
        match (self.retention.policy, occasion) {
            (_, Occasion::Trim) => self.spares.first(),
            (Policy::Learned | Policy::OneSpare, Occasion::Defragmented) => spares.next(),
            (Policy::OneSpare, _) if !self.retention.permits(self.retained()) => spares.last(),
            (Policy::OneSpare, Occasion::Freed) => {
                spares.find(|spare| spare.spare.get() != Spare::Overtaken)
            }
            _ if !self.retention.permits(self.retained()) => {
                let largest = spares.max_by_key(|spare| spare.size())?;
                self.retention.note_release(largest.size(), now);
                Some(largest)
            }
            (Policy::Learned, _) => {
                let smallest = spares.clone().min_by_key(|spare| spare.size())?;
                let stale = spares.filter(|&spare| spare != smallest).find(|spare| {
                    matches!(spare.spare.get(), Spare::Since(since) if now > since + DECAY_TIME)
                })?;
                self.retention.allowance = self.retention.allowance.saturating_sub(stale.size());
                Some(stale)
            }
            _ => None,
        }
    }
}

impl Pool {
    /// Notes that `arena`, which is locked, is about to use the spare `block`.
    pub(super) fn note_reuse(&self, pool: &mut PoolState, arena: Ptr<Arena>, block: Ptr<Block>) {
        if pool.retention.policy == Policy::Learned {
            pool.retention.needed_at = self.allocator.settings.environment.now();
        }
        if block.spare.get() == Spare::Reserved {
            block.spare.set(Spare::Begun(self.allocator.settings.environment.now()));
        } else if arena.kept.get().is_none() && self.may_keep(pool) {
            arena.kept.set(Some(block));
        }
    }

    /// Blocks that the driver is making do not count, since it may yet refuse them.
    fn exceeds_minimum(&self) -> bool {
        self.shared_totals().0 as usize > self.min_blocks
    }

    fn may_keep(&self, pool: &PoolState) -> bool {
        // Under VMA's rules, a free in one block must see that another is empty.
        let solitary =
            pool.retention.policy == Policy::OneSpare || self.algorithm == Algorithm::Linear;
        pool.defragmentations == 0 && (pool.blocks == 1 || !solitary)
    }

    /// Decides which empty blocks go, and adds them to `departures`. `source` is an arena in which
    /// one may just have emptied.
    pub(in crate::allocator) fn review(
        &self,
        source: Option<Ptr<Arena>>,
        mut occasion: Occasion,
        departures: &mut Departures,
    ) {
        let mut pool = self.state.lock();
        if self.heap().usage() >= self.heap().budget() {
            occasion = Occasion::Trim;
        }
        let emptiers =
            pool.arenas.iter().filter(|&arena| Some(arena) == source || occasion == Occasion::Trim);
        emptiers.for_each(|arena| pool.collect(&mut arena.state.lock()));

        let has_empties = !pool.spares.is_empty() || pool.retained().next().is_some();
        if has_empties && self.exceeds_minimum() {
            self.shed(&mut pool, occasion, departures);
        }

        let policy = pool.retention.policy;
        let eager = policy == Policy::OneSpare
            && self.exceeds_minimum()
            && pool.ordinary_spares().any(|spare| spare.spare.get() != Spare::Overtaken);
        pool.arenas.iter().for_each(|arena| arena.tally.set_eager_review(eager));
        if policy == Policy::Learned && pool.retained().nth(1).is_some() {
            self.allocator.has_surplus.store(true, Relaxed);
        }
    }

    fn shed(&self, pool: &mut PoolState, occasion: Occasion, departures: &mut Departures) {
        let now = self.allocator.settings.environment.now();
        if now - pool.retention.needed_at > DECAY_TIME {
            pool.retention.allowance = 0;
        }
        let check_use =
            pool.retained().nth(1).is_some() && now - pool.retention.recalled_at > RECALL_INTERVAL;
        if occasion == Occasion::Trim
            || check_use
            || !self.may_keep(pool)
            || !pool.retention.permits(pool.retained())
        {
            pool.retention.recalled_at = now;
            pool.recall_kept_blocks();
        }
        while self.exceeds_minimum()
            && let Some(block) = pool.next_to_release(occasion, now)
        {
            pool.spares.remove(block);
            pool.blocks -= 1;
            pool.bytes -= block.size();
            let arena = pool.arenas.first().expect("the block's head came from an arena");
            arena.state.lock().recycle(block.head);
            departures.add(self, block);
            if occasion == Occasion::Defragmented {
                pool.growth.settle_at(pool.bytes);
            }
        }
    }
}
