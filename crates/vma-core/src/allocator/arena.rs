//! An arena: some of a pool's blocks in order of age, and one lock. The fast paths end here.

use super::allocation::{Allocation, AllocationSpec, Record};
use super::block::{Block, Spare};
use super::counters::ArenaCounters;
use super::defragment::Role;
use super::pool::{Cause, Contention, Pool, PoolState};
use vma_host::{Linked, Links, List, Lock, LockedCell, Ptr};
use vma_placement::{Effort, Fit, Node, Space, VacantNodes};

#[repr(C, align(64))]
pub(super) struct Arena {
    pub state: Lock<ArenaState>,
    pub pool: Ptr<Pool>,
    pub counters: Ptr<ArenaCounters>,
    /// The thread that is asking the driver for this arena's next block.
    pub grower: LockedCell<Option<usize>, PoolState>,
    links: Links<Self>,
}

#[repr(C)]
pub(super) struct ArenaState {
    /// The defragmentation that is under way, or zero.
    pub epoch: u8,
    /// The pool has a spare that it releases at the next free, so it must hear of every one.
    pub reports_every_free: bool,
    counters: Ptr<ArenaCounters>,
    pub vacant: VacantNodes<Record>,
    pub contention: Contention,
    /// Holds the spans of `blocks` and `queue`.
    pub space: Space<Record>,
    /// If it has only one block, that stays here when it empties unless it is larger than this.
    pub largest_block_to_stay: u64,
    pub blocks: List<Block>,
    /// Blocks that await their turn in a round of defragmentation.
    pub queue: List<Block>,
    /// Blocks that have emptied, until the pool collects them.
    pub emptied: List<Block>,
    pub dedicated: List<Block>,
}

impl Linked for Arena {
    fn links(&self) -> &Links<Self> {
        &self.links
    }
}

impl Arena {
    pub fn new(
        pool: Ptr<Pool>,
        counters: Ptr<ArenaCounters>,
        space: Space<Record>,
        vacant: VacantNodes<Record>,
    ) -> Self {
        let state = ArenaState {
            counters,
            vacant,
            epoch: 0,
            reports_every_free: false,
            largest_block_to_stay: 0,
            contention: Contention::default(),
            space,
            blocks: List::default(),
            queue: List::default(),
            emptied: List::default(),
            dedicated: List::default(),
        };
        Self {
            state: Lock::new(state),
            pool,
            counters,
            // SAFETY: an arena stays in one pool, whose state is the only key that its users hold.
            grower: unsafe { LockedCell::new(None) },
            links: Links::default(),
        }
    }

    /// The bytes of its shared blocks. This and [`Arena::unused`] need no lock, and may be a little stale.
    pub fn capacity(&self) -> u64 {
        self.counters.capacity()
    }

    pub fn unused(&self) -> u64 {
        (self.capacity() + self.counters.dedicated().1).saturating_sub(self.counters.bytes())
    }
}

impl ArenaState {
    /// Whether it can adopt so many more blocks without host memory.
    pub fn has_places(&mut self, count: usize) -> bool {
        self.space.span_list().is_none_or(|list| list.has_places(count))
    }

    /// Has requests pass over `block` while there is other room, or stops that.
    pub fn set_last_resort(&mut self, block: &Block, is_last_resort: bool) {
        if let Some(list) = self.space.span_list() {
            list.set_last_resort(&block.span(), is_last_resort);
        }
    }

    /// Allocates in one of the arena's blocks, if there is a gap and a node for it.
    #[inline(always)]
    pub fn place(&mut self, spec: &AllocationSpec, effort: Effort) -> Option<Allocation> {
        let fit = self.space.find(&spec.request, effort)?;
        self.place_at(fit, spec)
    }

    /// Allocates at `fit`, if there is a node for it.
    #[inline(always)]
    pub fn place_at(&mut self, fit: Fit<Record>, spec: &AllocationSpec) -> Option<Allocation> {
        let node = self.vacant.take()?;
        Some(self.occupy(fit, spec, node))
    }

    #[inline(always)]
    pub fn occupy(
        &mut self,
        fit: Fit<Record>,
        spec: &AllocationSpec,
        node: Ptr<Node<Record>>,
    ) -> Allocation {
        let block = block_of(&fit);
        self.space.occupy(fit, &spec.request, node);
        self.counters.add(1, spec.request.size);
        Allocation::new(node, block, spec, self.epoch)
    }

    /// Fills `pages` from the front, a gap at a time, and returns how many found room.
    pub fn place_run(&mut self, spec: &AllocationSpec, pages: &mut [Option<Allocation>]) -> usize {
        let (spec, mut placed) = (*spec, 0);
        while placed < pages.len()
            && self.vacant.holds(1)
            && let Some(fit) = self.space.find(&spec.request, Effort::Thorough)
        {
            let block = block_of(&fit);
            let before = placed;
            self.space.occupy_run(fit, &spec.request, || {
                let (page, node) = (pages.get_mut(placed)?, self.vacant.take()?);
                *page = Some(Allocation::new(node, block, &spec, self.epoch));
                placed += 1;
                Some(node)
            });
            let bytes = (placed - before) as u64 * spec.request.size;
            self.counters.add((placed - before) as u32, bytes);
        }
        placed
    }

    /// Like [`Self::release`], and goes on with the allocation before it while `also` says so.
    ///
    /// # Safety
    /// That of [`Self::release`], for `first` and each allocation that `also` accepts.
    #[inline(always)]
    pub unsafe fn release_run(
        &mut self,
        block: Ptr<Block>,
        first: Allocation,
        mut also: impl FnMut(Allocation) -> bool,
    ) -> Option<Cause> {
        let (mut count, mut bytes) = (0, 0);
        self.space.release_run(
            &block.span(),
            first.0,
            |before| also(Allocation(before)),
            |node, size| {
                recycle(&mut self.vacant, node);
                (count, bytes) = (count + 1, bytes + size);
            },
        );
        self.counters.remove(count, bytes);
        self.note_free_in(block)
    }

    /// Gives back the range of an allocation in the shared `block`, and returns the cause for the
    /// pool to review its spares, if there is one.
    ///
    /// # Safety
    /// The caller must [give up](super#safety) `gone`. If `block` empties, any thread may free it
    /// as soon as the lock is released.
    #[inline(always)]
    pub unsafe fn release(&mut self, block: Ptr<Block>, gone: Allocation) -> Option<Cause> {
        let size = gone.size();
        self.space.release(&block.span(), gone.0);
        self.retire(gone, size);
        self.note_free_in(block)
    }

    /// Stops counting an allocation of `size`, and recycles its node.
    #[inline(always)]
    pub fn retire(&mut self, gone: Allocation, size: u64) {
        self.counters.remove(1, size);
        self.recycle(gone.0);
    }

    #[inline(always)]
    pub fn recycle(&mut self, node: Ptr<Node<Record>>) {
        recycle(&mut self.vacant, node);
    }

    /// Sets `block` aside if the range that has just left it was its last.
    #[inline(always)]
    pub fn note_free_in(&mut self, block: Ptr<Block>) -> Option<Cause> {
        if !block.span().is_empty() {
            return self.reports_every_free.then_some(Cause::PlainFree);
        }
        let stays = block.size() <= self.largest_block_to_stay
            && block.size() == self.counters.capacity()
            && !self.reports_every_free;
        (!stays).then(|| {
            self.set_aside(block);
            Cause::Change
        })
    }

    /// Sets the only block aside if it is empty, and lets none stay from now on.
    pub fn give_up_only_block(&mut self) {
        self.largest_block_to_stay = 0;
        if let Some(block) = self.blocks.first().filter(|block| block.span().is_empty()) {
            self.set_aside(block);
        }
    }

    /// Takes an empty block out of use, for the pool to collect.
    #[cold]
    fn set_aside(&mut self, block: Ptr<Block>) {
        let is_overtaken = self.space.span_list().is_none() && self.blocks.last() != Some(block);
        if is_overtaken {
            block.spare.set(Spare::Overtaken);
        }
        self.remove(block);
        self.emptied.push(block);
        block.arena().pool.trim_history().note_change();
    }

    /// Takes in a shared block with whatever allocations it has. `this` is the arena itself.
    pub fn adopt(&mut self, this: Ptr<Arena>, block: Ptr<Block>) {
        block.set_arena(this);
        block.role.set(self, Role::default());
        self.space.attach(block.span());
        self.blocks.push(block);
        self.counters.set_capacity(self.counters.capacity() + block.size());
    }

    /// Moves a shared block, with its allocations, from the arena `from` to this one.
    pub fn take_over(&mut self, this: Ptr<Arena>, block: Ptr<Block>, from: &mut Self) {
        let count = block.allocations().count() as u32;
        from.remove(block);
        from.counters.remove(count, block.used());
        self.counters.add(count, block.used());
        self.adopt(this, block);
    }

    fn remove(&mut self, block: Ptr<Block>) {
        let list =
            if block.role.get(self).is_queued() { &mut self.queue } else { &mut self.blocks };
        list.remove(block);
        self.counters.set_capacity(self.counters.capacity() - block.size());
        self.space.detach(block.span(), self.blocks.last().map(|newest| newest.span()));
    }

    /// Takes in a dedicated block, and makes `node`, its own, the allocation that `spec` describes.
    pub fn add_dedicated(
        &mut self,
        this: Ptr<Arena>,
        block: Ptr<Block>,
        node: Ptr<Node<Record>>,
        spec: &AllocationSpec,
    ) -> Allocation {
        block.set_arena(this);
        node.stand_alone(block.size(), spec.request.alignment, spec.request.kind);
        block.set_sole_allocation(Allocation(node));
        self.dedicated.push(block);
        let (count, bytes) = self.counters.dedicated();
        self.counters.set_dedicated(count + 1, bytes + block.size());
        self.counters.add(1, block.size());
        Allocation::new(node, block, spec, self.epoch)
    }

    /// Undoes [`Self::add_dedicated`].
    pub fn remove_dedicated(&mut self, block: Ptr<Block>, gone: Allocation) {
        self.dedicated.remove(block);
        let (count, bytes) = self.counters.dedicated();
        self.counters.set_dedicated(count - 1, bytes - block.size());
        self.retire(gone, block.size());
    }

    /// The blocks whose spans are in the space.
    pub fn shared_blocks(&self) -> impl Iterator<Item = Ptr<Block>> + Clone + use<> {
        self.blocks.iter().chain(self.queue.iter())
    }

    pub fn allocations(&self) -> impl Iterator<Item = Allocation> + use<> {
        self.shared_blocks().chain(self.dedicated.iter()).flat_map(|block| block.allocations())
    }
}

/// The block that a fit lies in.
#[inline(always)]
fn block_of(fit: &Fit<Record>) -> Ptr<Block> {
    fit.owner.data.block.get().expect("a gap's owner lies in a block")
}

#[inline(always)]
fn recycle(vacant: &mut VacantNodes<Record>, node: Ptr<Node<Record>>) {
    Allocation(node).vacate();
    vacant.put(node);
}
