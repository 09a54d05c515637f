//! A block: one memory object, and its part in a pool.

use core::cell::Cell;
use core::ops::Deref;
use core::sync::atomic::AtomicU32;

use super::allocation::{Allocation, Record};
use super::arena::{Arena, ArenaState};
use super::defragment::Role;
use crate::device::{DeviceMemory, Mapper, Sharing};
use vma_host::sync::Relaxed;
use vma_host::{AtomicLink, Guard, Linked, Links, LockedCell, Ptr};
use vma_placement::{Node, Span};

#[repr(C)]
pub(super) struct Block {
    pub memory: DeviceMemory,
    /// `None` until it is first used. Changes only while its pool and the old arena are locked.
    arena: AtomicLink<Arena>,
    pub contents: Contents,
    /// The allocation of a dedicated block. It changes only under its arena's lock.
    sole_allocation: AtomicLink<Node<Record>>,
    id: AtomicU32,
    pub sharing: Sharing,
    pub role: LockedCell<Role, ArenaState>,
    pub spare: SpareCell,
    links: Links<Self>,
    entry: BlockEntry,
}

/// A block's [`Spare`]. It belongs to the lock of whichever list the block is in: its arena's or,
/// while it is a spare, its pool's. That is one key too many for a [`LockedCell`].
pub(super) struct SpareCell(Cell<Spare>);

// SAFETY: it is used only under that lock, or before the block is in any list. A block passes
// between an arena and its pool only while both are locked.
unsafe impl Sync for SpareCell {}

impl Deref for SpareCell {
    type Target = Cell<Spare>;

    fn deref(&self) -> &Cell<Spare> {
        &self.0
    }
}

#[derive(Clone, Copy)]
pub(super) enum Contents {
    Shared(Ptr<Span<Record>>),
    Dedicated,
}

/// Why an empty block is still there.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Spare {
    /// It may be needed again. It has been empty since this time.
    Since(u64),
    /// It was too small for a request, and the block that came instead can do its work too.
    Outgrown,
    /// The user asked for it ahead of need.
    Reserved,
    /// It was reserved, and has been in use since this time.
    Begun(u64),
    /// It emptied in a linear pool while a newer block was in use. Such a pool serves as a queue,
    /// and will need the block again when its newest one is full.
    Overtaken,
}

/// A shared block's entry in its pool's list of all of them. It belongs to the pool's lock.
#[derive(Default)]
pub(super) struct BlockEntry {
    block: AtomicLink<Block>,
    links: Links<Self>,
}

impl BlockEntry {
    pub fn of(block: Ptr<Block>) -> Ptr<Self> {
        block.entry.block.set(Some(block));
        block.part(|block| &block.entry)
    }

    pub fn block(&self) -> Ptr<Block> {
        self.block.get().expect("an entry is reached by way of its block")
    }
}

impl Linked for Block {
    fn links(&self) -> &Links<Self> {
        &self.links
    }
}

impl Linked for BlockEntry {
    fn links(&self) -> &Links<Self> {
        &self.links
    }
}

impl Block {
    pub fn new(memory: DeviceMemory, contents: Contents, sharing: Sharing) -> Self {
        Self {
            memory,
            arena: AtomicLink::default(),
            contents,
            sole_allocation: AtomicLink::default(),
            id: AtomicU32::new(0),
            sharing,
            // SAFETY: the key is the state of the arena that the block is in, and it changes
            // arenas only under its pool's lock.
            role: unsafe { LockedCell::new(Role::default()) },
            spare: SpareCell(Cell::new(Spare::Since(0))),
            links: Links::default(),
            entry: BlockEntry::default(),
        }
    }

    /// Unique among the pool's shared blocks.
    pub fn id(&self) -> u32 {
        self.id.load(Relaxed)
    }

    pub fn set_id(&self, id: u32) {
        self.id.store(id, Relaxed);
    }

    #[inline(always)]
    pub fn size(&self) -> u64 {
        self.memory.size
    }

    #[inline(always)]
    pub fn is_dedicated(&self) -> bool {
        matches!(self.contents, Contents::Dedicated)
    }

    /// Its ranges and gaps. It must be a shared block.
    #[inline(always)]
    pub fn span(&self) -> Ptr<Span<Record>> {
        match self.contents {
            Contents::Shared(span) => span,
            Contents::Dedicated => unreachable!("a dedicated block has no span"),
        }
    }

    pub fn used(&self) -> u64 {
        self.span().used()
    }

    pub fn unused(&self) -> u64 {
        self.size() - self.used()
    }

    pub fn is_overtaken(&self) -> bool {
        self.spare.get() == Spare::Overtaken
    }

    /// Whether an allocation that maps it has other mappers to reckon with.
    #[inline(always)]
    pub fn mapper(&self) -> Mapper {
        if self.is_dedicated() { Mapper::Sole } else { Mapper::OneOfMany }
    }

    /// By ascending offset.
    pub fn allocations(&self) -> impl Iterator<Item = Allocation> + Clone + use<> {
        let (span, only) = match self.contents {
            Contents::Shared(span) => (Some(span), None),
            Contents::Dedicated => (None, self.sole_allocation.get().map(Allocation)),
        };
        span.into_iter().flat_map(|span| span.head.ranges()).map(Allocation).chain(only)
    }

    pub fn set_sole_allocation(&self, allocation: Allocation) {
        self.sole_allocation.set(Some(allocation.0));
    }

    pub fn set_arena(&self, arena: Ptr<Arena>) {
        self.arena.set(Some(arena));
    }

    #[inline(always)]
    pub fn is_in(&self, arena: Ptr<Arena>) -> bool {
        self.arena.get() == Some(arena)
    }

    /// The arena that it is in, or was in last.
    #[inline(always)]
    pub fn arena(&self) -> Ptr<Arena> {
        self.arena.get().expect("a block that has been used has an arena")
    }

    /// Calls `read` while no allocation can come or go. The caller holds the pool's lock.
    pub fn while_unchanged<T>(&self, read: impl FnOnce() -> T) -> T {
        let arena = self.arena.get();
        let _guard = arena.as_ref().map(|arena| arena.state.lock());
        read()
    }

    /// Calls `work` with the block's arena locked. The caller has an allocation in the block.
    #[inline(always)]
    pub fn with_arena<T>(&self, work: impl FnOnce(Ptr<Arena>, Guard<ArenaState>) -> T) -> T {
        loop {
            let arena = self.arena();
            let state = arena.state.lock();
            // Another arena may have taken the block over while we waited.
            if self.is_in(arena) {
                return work(arena, state);
            }
        }
    }
}
