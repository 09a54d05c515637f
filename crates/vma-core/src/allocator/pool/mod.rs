//! A pool: the blocks of one memory type that follow one set of rules.
//!
//! | Module | Decides |
//! |---|---|
//! | [`threads`] | Which arena a thread allocates from. |
//! | [`room`] | Where a request goes when that arena has no gap for it. |
//! | [`sizes`] | How large the next block is. |
//! | [`spares`] | Which empty blocks the pool keeps. |
//! | [`lifecycle`] | How pools are made, configured and destroyed. |
//! | [`holds`] | When a destroyed pool really goes. |

mod holds;
#[cfg(all(test, loom))]
mod interleavings;
mod lifecycle;
mod room;
mod sizes;
mod spares;
mod threads;

use core::{fmt, mem};

pub use holds::PoolHold;
pub use lifecycle::{PoolInfo, PoolSettings};
pub(super) use room::{PendingBlock, Room};
pub(super) use spares::Cause;
pub use spares::Retention;
pub(super) use threads::Contention;

use super::allocation::{Marks, Record};
use super::arena::Arena;
use super::block::{Block, BlockEntry};
use super::release::TrimHistory;
use super::tuning::MemoryKind;
use super::{AllocationFlags, Allocator, Private};
use crate::device::{Chain, Heap, Sharing};
use sizes::BlockSizes;
use threads::{ArenaTable, Assignments};
use vma_host::sync::{AtomicU32, AtomicU64, Relaxed};
use vma_host::{AtomicLink, Linked, Links, List, Lock, Name, Ptr, Quoted, Result, Storage};
use vma_placement::{Algorithm, Alignment, NewNodes, Node, Space, SpanGroup, VacantNodes};

/// Only its allocator can put it in a list:
///
/// ```compile_fail
/// fn steal(pool: vma_host::Ptr<vma_core::allocator::Pool>) {
///     vma_host::List::new().push(pool);
/// }
/// ```
#[repr(C)]
pub struct Pool {
    // These seldom change, and keep whatever precedes the pool off the next fields' cache line.
    links: Links<Self>,
    /// Belongs to `state`'s lock.
    pub(super) name: Name,
    /// Holds the arenas, the table of threads and a custom pool's nodes.
    storage: Storage,

    // The fast path reads these, and nothing writes them often.
    /// The arena of every thread that has not been given another.
    first_arena: AtomicLink<Arena>,
    /// `None` until threads collide, and during defragmentation.
    arena_table: AtomicLink<ArenaTable>,
    /// The largest request that the fast path serves. Zero sends all down the general one.
    pub(super) quick_limit: AtomicU64,
    pub(super) alignment: Alignment,
    pub(super) granularity: Alignment,
    pub memory_type: u32,
    /// The marks that the memory type gives to a request: with `PERSISTENT` if it can be mapped.
    pub(super) marks: Marks,

    pub(super) allocator: Ptr<Allocator>,
    custom: bool,
    pub(super) kind: MemoryKind,
    pub(super) algorithm: Algorithm,
    /// All blocks have one size, and none is dedicated.
    pub(super) fixed: bool,
    pub min_blocks: usize,
    pub(super) max_blocks: usize,
    pub(super) priority: f32,
    pub(super) next: Chain,
    /// Copies of `state`'s settings, for reading without its lock.
    largest_block: AtomicU64,
    fallback_flags: AtomicU32,

    /// The shared blocks that exist. Dedicated ones are in the arenas' counters.
    block_count: AtomicU32,
    block_bytes: AtomicU64,
    /// How many [`PoolHold`]s there are. Safe code can leak them, so this must be too wide to wrap.
    holds: AtomicU64,
    pub(super) state: Lock<PoolState>,
}

pub(super) struct PoolState {
    pub arenas: List<Arena>,
    /// Empty blocks that belong to no arena, in the order in which they emptied.
    pub spares: List<Block>,
    /// All shared blocks, wherever they are, by ascending id.
    all_blocks: List<BlockEntry>,
    next_block_id: u32,
    /// How many blocks have left `all_blocks`. It wraps.
    removed_blocks: u32,
    /// The shared blocks and their bytes, including those that the driver is making.
    block_count: usize,
    bytes: u64,
    /// How many of those the driver is making as spares, for no particular request.
    pending_spares: usize,
    /// A request has found the pool full because of such a spare, and must try again if the driver
    /// refuses it.
    awaits_pending_spare: bool,
    /// What the allocator counts as this pool's spares that may expire.
    expiring_bytes: u64,
    /// How many defragmentations are open. While any is, the first arena has all shared blocks.
    defragmentations: u32,
    /// The number of the latest defragmentation, from 1 to 255.
    epoch: u8,
    assignments: Assignments,
    sizes: BlockSizes,
    retention: Retention,
}

impl PoolState {
    fn add_block(&mut self, block: Ptr<Block>) {
        block.set_id(self.next_block_id);
        self.next_block_id = self.next_block_id.wrapping_add(1);
        self.bytes += block.size();
        self.all_blocks.push(BlockEntry::of(block));
    }

    fn remove_block(&mut self, block: Ptr<Block>) {
        self.block_count -= 1;
        self.bytes -= block.size();
        self.all_blocks.remove(BlockEntry::of(block));
        self.removed_blocks = self.removed_blocks.wrapping_add(1);
    }
}

impl Linked<Private> for Pool {
    fn links(&self) -> &Links<Self> {
        &self.links
    }
}

impl Pool {
    fn ptr(&self) -> Ptr<Self> {
        // SAFETY: pools are made only by `new_pool`, and stay where they are until they are destroyed.
        unsafe { Ptr::from_raw(self.into()) }
    }

    /// Whether the user made it.
    pub fn is_custom(&self) -> bool {
        self.custom
    }

    /// How its shared blocks are exported or imported.
    pub fn sharing(&self) -> Sharing {
        self.allocator.device.sharing(&self.memory_info(0, 0))
    }

    pub(super) fn is_local(&self) -> bool {
        let flags = self.allocator.device.memory_types.flags(self.memory_type);
        flags.contains(ash::vk::MemoryPropertyFlags::DEVICE_LOCAL)
    }

    pub(super) fn heap(&self) -> &Heap {
        self.allocator.device.heap_of(self.memory_type)
    }

    pub fn heap_index(&self) -> u32 {
        self.allocator.device.memory_types.heap(self.memory_type)
    }

    pub(super) fn trim_history(&self) -> &TrimHistory {
        &self.allocator.trim_history[self.heap_index() as usize]
    }

    pub(super) fn largest_block(&self) -> u64 {
        self.largest_block.load(Relaxed)
    }

    pub(super) fn fallback_flags(&self) -> AllocationFlags {
        AllocationFlags::from_bits_retain(self.fallback_flags.load(Relaxed))
    }

    /// How many shared blocks there are, and their bytes.
    pub(super) fn shared_totals(&self) -> (u32, u64) {
        (self.block_count.load(Relaxed), self.block_bytes.load(Relaxed))
    }

    fn count_block(&self, size: u64) {
        self.block_count.fetch_add(1, Relaxed);
        self.block_bytes.fetch_add(size, Relaxed);
    }

    pub(super) fn discount_block(&self, size: u64) {
        self.block_count.fetch_sub(1, Relaxed);
        self.block_bytes.fetch_sub(size, Relaxed);
    }

    /// Calls `visit` with each shared block, locked. The locks are released in between, so that a
    /// long walk holds up other threads for only one block at a time. Blocks that come or go
    /// meanwhile may be left out.
    pub(super) fn try_for_each_block(&self, mut visit: impl FnMut(&Block) -> Result) -> Result {
        let (mut next, mut removed_blocks) =
            self.state.with(|it| (it.all_blocks.first(), it.removed_blocks));
        let mut last_id = None;
        loop {
            let state = self.state.lock();
            if mem::replace(&mut removed_blocks, state.removed_blocks) != removed_blocks {
                let is_later = |it: &Ptr<BlockEntry>| Some(it.block().id()) > last_id;
                next = state.all_blocks.iter().find(is_later);
            }
            let Some(entry) = next else { return Ok(()) };
            let block = entry.block();
            block.while_unchanged(|| visit(&block))?;
            (next, last_id) = (entry.links().next(), Some(block.id()));
        }
    }

    /// The pool as messages name it. For use while nobody can rename it.
    pub(super) fn describe(&self) -> impl fmt::Display {
        fmt::from_fn(|formatter| {
            let kind = if self.custom { "a" } else { "the default" };
            write!(formatter, "{kind} pool of memory type {}", self.memory_type)?;
            self.name.text().map_or(Ok(()), |name| write!(formatter, " named {}", Quoted(name)))
        })
    }

    /// Gives the calling thread's arena what it needs for one more allocation in one more block, or
    /// makes the first arena.
    #[cold]
    pub(super) fn prepare(&self) -> Result {
        let Some(arena) = self.own_arena() else {
            let arena = self.new_arena()?;
            let mut state = self.state.lock();
            if state.arenas.is_empty() {
                state.arenas.push(arena);
                self.first_arena.set(Some(arena));
            } else {
                // Another thread was quicker. A second arena would make the pool's blocks smaller.
                drop(state);
                self.allocator.heap_counters[self.heap_index() as usize].retire(arena.counters);
            }
            return Ok(());
        };
        if !arena.state.lock().vacant.holds(1) {
            let new_nodes = NewNodes::new(arena.counters.count() as usize, self.node_storage())?;
            arena.state.lock().vacant.add(new_nodes);
        }
        self.make_places(arena, 1)
    }

    /// Makes places in `arena` for `count` more blocks.
    fn make_places(&self, arena: Ptr<Arena>, count: usize) -> Result {
        while !arena.state.lock().has_places(count) {
            let group = SpanGroup::new(&self.storage)?;
            arena.state.lock().space.span_list().into_iter().for_each(|list| list.extend(group));
        }
        Ok(())
    }

    /// Moves all shared blocks to the first arena and keeps them there until [`Self::unmerge_arenas`].
    /// Returns that arena, and a number that tells this defragmentation from the ones before; or
    /// `None` if the pool has never held anything.
    pub(super) fn merge_arenas(&self) -> Result<Option<(Ptr<Arena>, u8)>> {
        let Some(first) = self.first_arena.get() else { return Ok(None) };
        loop {
            let mut pool = self.state.lock();
            let others = pool.arenas.iter().skip(1);
            let count = others.clone().map(|other| other.state.lock().blocks.iter().count()).sum();
            let mut home = first.state.lock();
            if !home.has_places(count) {
                drop((home, pool));
                self.make_places(first, count)?;
                continue;
            }
            pool.defragmentations += 1;
            self.unassign_all();
            self.collect_all(&mut pool, &mut home);
            for other in others {
                let mut other = other.state.lock();
                self.collect_all(&mut pool, &mut other);
                while let Some(block) = other.blocks.first() {
                    home.take_over(first, block, &mut other);
                }
            }
            if pool.epoch == u8::MAX {
                // What bears a number from the last time round would pass for new, and not be moved.
                home.allocations().for_each(|allocation| allocation.set_epoch(0));
            }
            pool.epoch = pool.epoch % u8::MAX + 1;
            home.epoch = pool.epoch;
            drop(home);
            self.publish_spares(&mut pool);
            return Ok(Some((first, pool.epoch)));
        }
    }

    pub(super) fn unmerge_arenas(&self) {
        self.state.lock().defragmentations -= 1;
    }

    /// A vacant node for the caller's own use.
    pub(super) fn take_node(&self) -> Result<(Ptr<Arena>, Ptr<Node<Record>>)> {
        loop {
            if let Some(arena) = self.own_arena()
                && let Some(node) = arena.state.with(|state| state.vacant.take())
            {
                return Ok((arena, node));
            }
            self.prepare()?;
        }
    }

    /// Nodes pass between default pools when allocations trade places, so theirs outlast them all.
    fn node_storage(&self) -> &Storage {
        if self.custom { &self.storage } else { &self.allocator.storage }
    }

    fn new_arena(&self) -> Result<Ptr<Arena>> {
        let allocator = self.allocator;
        let space = Space::new(self.algorithm, &self.storage)?;
        let vacant = VacantNodes::new(NewNodes::new(0, self.node_storage())?);
        let heap_counters = &allocator.heap_counters[self.heap_index() as usize];
        let counters =
            heap_counters.acquire(&allocator.storage, self.custom.then_some(&self.storage))?;
        self.storage
            .add(Arena::new(self.ptr(), counters, space, vacant))
            .inspect_err(|_| heap_counters.retire(counters))
    }
}
