//! A pool: the blocks of one memory type that follow one set of rules.
//!
//! | Module | Decides |
//! |---|---|
//! | [`seats`] | Which arena a thread allocates from. |
//! | [`room`] | Where a request goes when that arena has no gap for it. |
//! | [`balance`] | When arenas lend each other gaps, and hand over blocks. |
//! | [`growth`] | How large the next block is. |
//! | [`retention`] | Which empty blocks go back to the driver, and when. |
//! | [`lifecycle`] | How pools are made, configured and destroyed. |

mod balance;
mod growth;
#[cfg(all(test, loom))]
mod interleavings;
mod lifecycle;
mod retention;
mod room;
mod seats;

use core::fmt;

pub(super) use balance::Debt;
pub use lifecycle::{PoolInfo, PoolSettings};
pub(super) use retention::Occasion;
pub use retention::Policy;
pub(super) use room::{Full, Room, Ticket};
pub(super) use seats::Contention;

use super::allocation::{Marks, Record};
use super::arena::Arena;
use super::block::Block;
use super::release::Trims;
use super::{AllocationFlags, Allocator};
use crate::device::{Chain, Heap, Sharing};
use crate::host::sync::{AtomicU32, AtomicU64, Relaxed};
use crate::host::{AtomicLink, Linked, Links, List, Lock, Name, Ptr, Quoted, Region, Result};
use crate::placement::{Algorithm, Alignment, Batch, Node, Space, Stock};
use growth::Growth;
use retention::Retention;
use seats::{Seating, Seats};

#[repr(C)]
pub struct Pool {
    // These seldom change, and keep whatever precedes the pool off the next fields' cache line.
    links: Links<Self>,
    /// Belongs to `state`'s lock.
    pub(super) name: Name,
    /// Holds the arenas, their nodes and the seats.
    region: Region,

    // The fast path reads these, and nothing writes them often.
    /// The arena of every thread that has no seat.
    first_arena: AtomicLink<Arena>,
    /// `None` until threads collide, and during defragmentation.
    seats: AtomicLink<Seats>,
    /// The largest request that the fast path serves. Zero sends all down the general one.
    pub(super) quick_limit: AtomicU64,
    pub(super) alignment: Alignment,
    pub(super) granularity: Alignment,
    pub memory_type: u32,
    /// The marks that the memory type gives to a request: with `PERSISTENT` if it can be mapped.
    pub(super) marks: Marks,

    pub(super) allocator: Ptr<Allocator>,
    custom: bool,
    pub(super) algorithm: Algorithm,
    /// All blocks have one size, and none is dedicated.
    pub(super) fixed: bool,
    min_blocks: usize,
    pub(super) max_blocks: usize,
    pub(super) priority: f32,
    pub(super) next: Chain,
    /// Copies of `state`'s settings, for reading without its lock.
    largest_block: AtomicU64,
    fallback_flags: AtomicU32,

    /// The shared blocks that exist. Dedicated ones are in the arenas' tallies.
    block_count: AtomicU32,
    block_bytes: AtomicU64,
    next_block_id: AtomicU32,
    pub(super) state: Lock<PoolState>,
}

pub(super) struct PoolState {
    pub arenas: List<Arena>,
    /// Empty blocks that belong to no arena, in the order in which they emptied.
    pub spares: List<Block>,
    /// The shared blocks, wherever they are, and including those that the driver is making.
    blocks: usize,
    bytes: u64,
    /// How many of those the driver is making ahead of need.
    spares_due: usize,
    /// A request has found the pool full for one of those, and must hear of it if that fails.
    spare_is_awaited: bool,
    /// How many defragmentations are open. While any is, the first arena has all shared blocks.
    defragmentations: u32,
    /// That of the latest defragmentation.
    epoch: u8,
    seating: Seating,
    growth: Growth,
    /// The arenas' count of frees when the pool last grew for a request.
    freed_at_growth: u32,
    retention: Retention,
}

impl Linked for Pool {
    fn links(&self) -> &Links<Self> {
        &self.links
    }
}

impl Pool {
    /// Whether the user made it.
    pub fn is_custom(&self) -> bool {
        self.custom
    }

    /// That of its shared blocks.
    pub fn sharing(&self) -> Sharing {
        self.allocator.device.sharing(&self.order(0, 0))
    }

    pub(super) fn heap(&self) -> &Heap {
        self.allocator.device.heap_of(self.memory_type)
    }

    pub(super) fn heap_index(&self) -> u32 {
        self.allocator.device.memory_types.heap(self.memory_type)
    }

    pub(super) fn trims(&self) -> &Trims {
        &self.allocator.trims[self.heap_index() as usize]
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

    /// Counts a new shared block, and returns its id.
    pub(super) fn count_block(&self, size: u64) -> u32 {
        self.block_count.fetch_add(1, Relaxed);
        self.block_bytes.fetch_add(size, Relaxed);
        self.next_block_id.fetch_add(1, Relaxed)
    }

    pub(super) fn discount_block(&self, size: u64) {
        self.block_count.fetch_sub(1, Relaxed);
        self.block_bytes.fetch_sub(size, Relaxed);
    }

    /// The pool as messages name it. For use while nobody can rename it.
    pub(super) fn describe(&self) -> impl fmt::Display {
        fmt::from_fn(|formatter| {
            let kind = if self.custom { "a" } else { "the default" };
            write!(formatter, "{kind} pool of memory type {}", self.memory_type)?;
            self.name.text().map_or(Ok(()), |name| write!(formatter, " named {}", Quoted(name)))
        })
    }
}

impl Ptr<Pool> {
    /// Gives the calling thread's arena more nodes, or makes the first arena.
    #[cold]
    pub(super) fn prepare(self) -> Result {
        let Some(arena) = self.own_arena() else {
            let arena = self.new_arena()?;
            let mut state = self.state.lock();
            state.arenas.push(arena);
            self.first_arena.set(state.arenas.first());
            return Ok(());
        };
        let batch = Batch::new(arena.tally.count() as usize, &self.region)?;
        arena.state.lock().stock.add(batch);
        Ok(())
    }

    /// A vacant node for the caller's own use.
    pub(super) fn take_node(self) -> Result<(Ptr<Arena>, Ptr<Node<Record>>)> {
        loop {
            if let Some(arena) = self.own_arena()
                && let Some(node) = arena.state.with(|state| state.stock.take())
            {
                return Ok((arena, node));
            }
            self.prepare()?;
        }
    }

    fn new_arena(self) -> Result<Ptr<Arena>> {
        let allocator = self.allocator;
        // A flexible pool's blocks may be configured to be as large as the device allows.
        let largest = match self.fixed {
            true => self.largest_block(),
            false => allocator.device.largest_block(self.memory_type),
        };
        let space = Space::new(self.algorithm, largest, &self.region)?;
        let stock = Stock::new(Batch::new(0, &self.region)?);
        let tallies = &allocator.tallies[self.heap_index() as usize];
        let tally = tallies.claim(&allocator.region)?;
        self.region
            .add(Arena::new(self, tally, space, stock))
            .inspect_err(|_| tallies.retire(tally))
    }
}
