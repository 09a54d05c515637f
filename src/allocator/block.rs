//! A block: one memory object, and its part in a pool.

#![forbid(unsafe_code)]

use core::cell::Cell;
use core::time::Duration;

use super::allocation::{Allocation, Record};
use super::arena::{Arena, ArenaState};
use super::defragment::Role;
use crate::device::{DeviceMemory, Holder, Sharing};
use crate::host::{AtomicLink, Guard, Linked, Links, Ptr, sync};
use crate::placement::Node;

/// The cells belong to the lock of whichever list the block is in: its arena's or, while it is a
/// spare, its pool's.
#[repr(C)]
pub(super) struct Block {
    pub memory: DeviceMemory,
    /// Never `None`. Changes only while the old arena is locked, or the block is empty.
    arena: AtomicLink<Arena>,
    /// The sum of its allocations' sizes.
    pub used: sync::Cell<u64>,
    /// The head of its span or, in a dedicated block, its one allocation.
    pub head: Ptr<Node<Record>>,
    pub dedicated: bool,
    /// Unique among the pool's shared blocks.
    pub id: u32,
    pub sharing: Sharing,
    pub role: Cell<Role>,
    pub spare: Cell<Spare>,
    links: Links<Self>,
}

/// Why an empty block is still there.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Spare {
    /// It may be needed again. It has been empty since this time.
    Since(Duration),
    /// The user asked for it ahead of need.
    Reserved,
    /// It was reserved, and has been in use since this time. If it empties soon, and no block has
    /// been started after it, the load that it was meant for is still to come.
    Begun(Duration),
    /// It emptied behind the newest block of a linear pool, which is a queue that will come round.
    Overtaken,
}

impl Spare {
    /// The pool fills in the time when it collects the block.
    pub const UNDATED: Self = Self::Since(Duration::ZERO);
}

impl Linked for Block {
    fn links(&self) -> &Links<Self> {
        &self.links
    }
}

impl Block {
    pub fn new(
        memory: DeviceMemory,
        head: Ptr<Node<Record>>,
        dedicated: bool,
        id: u32,
        sharing: Sharing,
    ) -> Self {
        Self {
            memory,
            arena: AtomicLink::default(),
            used: sync::Cell::new(0),
            head,
            dedicated,
            id,
            sharing,
            role: Cell::default(),
            spare: Cell::new(Spare::UNDATED),
            links: Links::default(),
        }
    }

    #[inline(always)]
    pub fn size(&self) -> u64 {
        self.memory.size
    }

    pub fn unused(&self) -> u64 {
        self.size() - self.used.get()
    }

    pub fn is_empty(&self) -> bool {
        self.used.get() == 0
    }

    /// What its allocations are to its mapping.
    #[inline(always)]
    pub fn holder(&self) -> Holder {
        if self.dedicated { Holder::Sole } else { Holder::OneOfMany }
    }

    /// The allocations of a shared block, by ascending offset.
    pub fn allocations(&self) -> impl Iterator<Item = Allocation> + Clone + use<> {
        self.head.ranges().map(Allocation)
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

    /// Calls `work` with the block's arena locked. The caller has an allocation in the block.
    #[inline(always)]
    pub fn with_arena<T>(&self, work: impl FnOnce(Ptr<Arena>, Guard<ArenaState>) -> T) -> T {
        self.with_unsettled_arena(|arena, mut state| {
            state.settle();
            work(arena, state)
        })
    }

    #[inline(always)]
    pub fn with_unsettled_arena<T>(
        &self,
        work: impl FnOnce(Ptr<Arena>, Guard<ArenaState>) -> T,
    ) -> T {
        loop {
            let arena = self.arena();
            let state = arena.state.unsettled().lock();
            // Another arena may have taken the block over while we waited.
            if self.is_in(arena) {
                return work(arena, state);
            }
        }
    }
}
