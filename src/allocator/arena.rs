//! An arena: whole blocks, the index of their gaps, and one lock. The fast paths end here.

#![forbid(unsafe_code)]

use core::cell::Cell;

use super::allocation::{Allocation, Claim, Record};
use super::backlog::{Backlog, VAST};
use super::block::{Block, Spare};
use super::pool::{Contention, Debt, Pool};
use super::tally::Tally;
use crate::host::{Guard, Linked, Links, List, Lock, Ptr};
use crate::placement::{Effort, Fit, Node, Space, Stock};

#[repr(C, align(64))]
pub(super) struct Arena {
    pub state: ArenaLock,
    pub pool: Ptr<Pool>,
    pub tally: Ptr<Tally>,
    /// The block that stays here when it empties. Changes only under both this lock and the pool's.
    pub kept: Cell<Option<Ptr<Block>>>,
    // The rest belongs to the pool's lock.
    /// The thread that is asking the driver for this arena's next block.
    pub grower: Cell<Option<usize>>,
    pub debt: Cell<Debt>,
    links: Links<Self>,
}

/// The lock of an arena, which hands it over with its [`Backlog`] settled unless asked not to.
pub(super) struct ArenaLock(Lock<ArenaState>);

impl ArenaLock {
    #[inline]
    pub fn lock(&self) -> Guard<'_, ArenaState> {
        let mut state = self.0.lock();
        state.settle();
        state
    }

    pub fn with<R>(&self, step: impl FnOnce(&mut ArenaState) -> R) -> R {
        step(&mut self.lock())
    }

    /// For the fast paths, in which ranges may still lie between the gaps with vacant records.
    #[inline(always)]
    pub fn unsettled(&self) -> &Lock<ArenaState> {
        &self.0
    }
}

#[repr(C)]
pub(super) struct ArenaState {
    tally: Ptr<Tally>,
    pub stock: Stock<Record>,
    /// The defragmentation that is under way, or zero.
    pub epoch: u8,
    /// From this many live allocations on, frees go through the backlog.
    vast: u32,
    pub contention: Contention,
    /// Holds the spans of `blocks` and `queue`.
    pub space: Space<Record>,
    backlog: Backlog,
    /// Oldest first.
    pub blocks: List<Block>,
    /// Blocks that await their turn in a round of defragmentation.
    pub queue: List<Block>,
    /// Blocks that have emptied, until the pool collects them.
    pub emptied: List<Block>,
    pub dedicated: List<Block>,
}

/// What a free has to tell the pool.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Outcome {
    /// A block became empty.
    Emptied,
    /// None did, but a review is due.
    ReviewDue,
}

impl Linked for Arena {
    fn links(&self) -> &Links<Self> {
        &self.links
    }
}

impl Arena {
    pub fn new(
        pool: Ptr<Pool>,
        tally: Ptr<Tally>,
        space: Space<Record>,
        stock: Stock<Record>,
    ) -> Self {
        let state = ArenaState {
            tally,
            stock,
            epoch: 0,
            // A linear pool's next place depends on every free so far.
            vast: if matches!(space, Space::Linear(_)) { u32::MAX } else { VAST },
            backlog: Backlog::default(),
            contention: Contention::default(),
            space,
            blocks: List::default(),
            queue: List::default(),
            emptied: List::default(),
            dedicated: List::default(),
        };
        Self {
            state: ArenaLock(Lock::new(state)),
            pool,
            tally,
            kept: Cell::new(None),
            grower: Cell::new(None),
            debt: Cell::default(),
            links: Links::default(),
        }
    }

    /// The bytes of its shared blocks. This and [`Arena::unused`] need no lock, and may be a little stale.
    pub fn capacity(&self) -> u64 {
        self.tally.capacity()
    }

    pub fn unused(&self) -> u64 {
        (self.capacity() + self.tally.dedicated().1).saturating_sub(self.tally.bytes())
    }
}

impl ArenaState {
    /// The bytes of its shared blocks.
    pub fn capacity(&self) -> u64 {
        self.tally.capacity()
    }

    /// Allocates in one of the arena's blocks, if there is a gap and a node for it.
    #[inline(always)]
    pub fn place(&mut self, claim: &Claim, effort: Effort) -> Option<Allocation> {
        let fit = self.space.find(&claim.request, effort)?;
        // The gap's owner names no block while it is in the backlog.
        let block = fit.owner.data.block.get()?;
        let node = self.stock.take()?;
        Some(self.occupy(block, fit, claim, node))
    }

    #[inline(always)]
    pub fn occupy(
        &mut self,
        block: Ptr<Block>,
        fit: Fit<Record>,
        claim: &Claim,
        node: Ptr<Node<Record>>,
    ) -> Allocation {
        let size = claim.request.size;
        self.space.occupy(fit, &claim.request, node);
        block.used.set(block.used.get() + size);
        self.tally.add(1, size);
        Allocation::new(node, block, claim, self.epoch)
    }

    /// Fills `pages` from the front, a gap at a time, and returns how many found room.
    pub fn place_run(&mut self, claim: &Claim, pages: &mut [Option<Allocation>]) -> usize {
        let (claim, mut placed) = (*claim, 0);
        while placed < pages.len()
            && self.stock.holds(1)
            && let Some(fit) = self.space.find(&claim.request, Effort::Thorough)
        {
            let block = block_of(&fit);
            let before = placed;
            self.space.occupy_run(fit, &claim.request, || {
                let (page, node) = (pages.get_mut(placed)?, self.stock.take()?);
                *page = Some(Allocation::new(node, block, &claim, self.epoch));
                placed += 1;
                Some(node)
            });
            let bytes = (placed - before) as u64 * claim.request.size;
            block.used.set(block.used.get() + bytes);
            self.tally.add((placed - before) as u32, bytes);
        }
        placed
    }

    /// Like [`Self::release`], and goes on with the allocation before it while `also` says so.
    #[inline(always)]
    pub fn release_run(
        &mut self,
        arena: &Arena,
        block: Ptr<Block>,
        first: Allocation,
        mut also: impl FnMut(Allocation) -> bool,
    ) -> Option<Outcome> {
        let (mut count, mut bytes) = (0, 0);
        self.space.release_run(
            first.0,
            |before| also(Allocation(before)),
            |node, size| {
                recycle(&mut self.stock, node);
                (count, bytes) = (count + 1, bytes + size);
            },
        );
        self.tally.remove(count, bytes);
        self.deduct(arena, block, bytes)
    }

    /// Gives back the range of an allocation in the shared `block`. If it `may_wait` and the arena
    /// is vast, the range goes to the backlog.
    #[inline(always)]
    pub fn release(
        &mut self,
        arena: &Arena,
        block: Ptr<Block>,
        gone: Allocation,
        may_wait: bool,
    ) -> Option<Outcome> {
        let size = gone.size();
        self.tally.remove(1, size);
        gone.vacate();
        let waits = may_wait && self.tally.count() >= self.vast;
        if let Some(due) = if waits { self.backlog.advance(gone.0) } else { Some(gone.0) } {
            self.merge(due);
        }
        self.deduct(arena, block, size)
    }

    #[inline(always)]
    fn merge(&mut self, vacant: Ptr<Node<Record>>) {
        self.space.release(vacant);
        self.stock.put(vacant);
    }

    /// Merges what is in the backlog.
    #[inline(always)]
    pub fn settle(&mut self) {
        #[cold]
        #[inline(never)]
        fn merge_all(state: &mut ArenaState) {
            state.backlog.drain().for_each(|vacant| state.merge(vacant));
        }
        if !self.backlog.is_empty() {
            merge_all(self);
        }
    }

    /// Stops counting an allocation of `size`, and recycles its node.
    #[inline(always)]
    pub fn retire(&mut self, gone: Allocation, size: u64) {
        self.tally.remove(1, size);
        self.recycle(gone.0);
    }

    #[inline(always)]
    pub fn recycle(&mut self, node: Ptr<Node<Record>>) {
        recycle(&mut self.stock, node);
    }

    /// Notes that `size` bytes have left `block`.
    #[inline(always)]
    pub fn deduct(&mut self, arena: &Arena, block: Ptr<Block>, size: u64) -> Option<Outcome> {
        block.used.set(block.used.get() - size);
        if !block.is_empty() {
            return self.tally.is_review_due().then_some(Outcome::ReviewDue);
        }
        if arena.kept.get() == Some(block) {
            return self.tally.is_review_due().then_some(Outcome::Emptied);
        }
        self.set_aside(block);
        Some(Outcome::Emptied)
    }

    /// Takes an empty block out of use, for the pool to collect.
    #[cold]
    pub fn set_aside(&mut self, block: Ptr<Block>) {
        self.settle();
        let overtaken = matches!(self.space, Space::Linear(_)) && self.blocks.last() != Some(block);
        block.spare.update(|spare| match spare {
            _ if overtaken => Spare::Overtaken,
            Spare::Begun(_) => spare,
            _ => Spare::UNDATED,
        });
        self.remove(block);
        self.emptied.push(block);
        block.arena().pool.trims().note_change();
    }

    /// Takes in a shared block with whatever allocations it has. `this` is the arena itself.
    pub fn adopt(&mut self, this: Ptr<Arena>, block: Ptr<Block>) {
        block.set_arena(this);
        block.role.take();
        self.space.attach(block.head);
        self.blocks.push(block);
        self.tally.set_capacity(self.tally.capacity() + block.size());
    }

    /// Moves a shared block, with its allocations, from the arena `from` to this one.
    pub fn take_over(&mut self, this: Ptr<Arena>, block: Ptr<Block>, from: &mut Self) {
        let count = block.allocations().count() as u32;
        from.remove(block);
        from.tally.remove(count, block.used.get());
        self.tally.add(count, block.used.get());
        self.adopt(this, block);
    }

    fn remove(&mut self, block: Ptr<Block>) {
        let list = if block.role.get().is_queued() { &mut self.queue } else { &mut self.blocks };
        list.remove(block);
        self.tally.set_capacity(self.tally.capacity() - block.size());
        self.space.detach(block.head, self.blocks.last().map(|newest| newest.head));
    }

    /// Takes in a dedicated block, and makes its head the allocation that `claim` describes.
    pub fn add_dedicated(
        &mut self,
        this: Ptr<Arena>,
        block: Ptr<Block>,
        claim: &Claim,
    ) -> Allocation {
        block.set_arena(this);
        block.head.stand_alone(block.size(), claim.request.kind);
        self.dedicated.push(block);
        let (count, bytes) = self.tally.dedicated();
        self.tally.set_dedicated(count + 1, bytes + block.size());
        self.tally.add(1, block.size());
        Allocation::new(block.head, block, claim, self.epoch)
    }

    /// Undoes [`Self::add_dedicated`].
    pub fn remove_dedicated(&mut self, block: Ptr<Block>) {
        self.dedicated.remove(block);
        let (count, bytes) = self.tally.dedicated();
        self.tally.set_dedicated(count - 1, bytes - block.size());
        self.retire(Allocation(block.head), block.size());
    }

    /// The blocks whose spans are in the space.
    pub fn shared_blocks(&self) -> impl Iterator<Item = Ptr<Block>> + Clone + use<> {
        self.blocks.iter().chain(self.queue.iter())
    }

    pub fn allocations(&self) -> impl Iterator<Item = Allocation> + use<> {
        let shared = self.shared_blocks().flat_map(|block| block.allocations());
        shared.chain(self.dedicated.iter().map(|block| Allocation(block.head)))
    }
}

/// The block that a fit in a settled arena lies in.
#[inline(always)]
pub(super) fn block_of(fit: &Fit<Record>) -> Ptr<Block> {
    fit.owner.data.block.get().expect("a gap's owner lies in a block")
}

#[inline(always)]
fn recycle(stock: &mut Stock<Record>, node: Ptr<Node<Record>>) {
    Allocation(node).vacate();
    stock.put(node);
}
