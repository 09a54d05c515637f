//! Counts of allocations that are exact without a shared atomic on the fast path.
//!
//! Each arena writes a tally of its own, under its lock and with plain stores. Readers take no
//! lock: they add up the tallies of a heap, which live as long as the allocator does.

#![forbid(unsafe_code)]

use core::cell::Cell;
use core::iter;

use crate::host::sync::{Acquire, AtomicU32, AtomicU64, Relaxed, Release};
use crate::host::{AtomicLink, Lock, Ptr, Region, Result};

/// Arenas have their pool review its empty blocks after this many frees, so that spares decay
/// even in a program that never names a frame. A review costs about as much as three frees.
const FREES_PER_REVIEW: u32 = 4096;

#[derive(Default)]
#[repr(align(64))]
pub(super) struct Tally {
    /// Both wrap. Their difference is the number of live allocations.
    made: AtomicU32,
    freed: AtomicU32,
    bytes: AtomicU64,
    /// The bytes of the arena's shared blocks.
    capacity: AtomicU64,
    /// The part of the bytes, and of the allocations, that is dedicated.
    dedicated_bytes: AtomicU64,
    dedicated: AtomicU32,
    /// Zero, or [`FREES_PER_REVIEW`] while the pool wants to hear of every free.
    eager_review: AtomicU32,
    next: AtomicLink<Self>,
    next_idle: Cell<Option<Ptr<Self>>>,
}

impl Tally {
    #[inline(always)]
    pub fn add(&self, count: u32, bytes: u64) {
        self.made.store(self.made().wrapping_add(count), Relaxed);
        self.bytes.store(self.bytes() + bytes, Relaxed);
    }

    #[inline(always)]
    pub fn remove(&self, count: u32, bytes: u64) {
        self.freed.store(self.freed().wrapping_add(count), Release);
        self.bytes.store(self.bytes() - bytes, Relaxed);
    }

    #[inline(always)]
    pub fn made(&self) -> u32 {
        self.made.load(Relaxed)
    }

    #[inline(always)]
    pub fn freed(&self) -> u32 {
        self.freed.load(Relaxed)
    }

    #[inline]
    pub fn count(&self) -> u32 {
        // In this order, a reader that races with the arena never sees more freed than made.
        let freed = self.freed.load(Acquire);
        self.made().wrapping_sub(freed)
    }

    #[inline(always)]
    pub fn bytes(&self) -> u64 {
        self.bytes.load(Relaxed)
    }

    pub fn capacity(&self) -> u64 {
        self.capacity.load(Relaxed)
    }

    pub fn set_capacity(&self, bytes: u64) {
        self.capacity.store(bytes, Relaxed);
    }

    pub fn dedicated(&self) -> (u32, u64) {
        (self.dedicated.load(Relaxed), self.dedicated_bytes.load(Relaxed))
    }

    pub fn set_dedicated(&self, count: u32, bytes: u64) {
        self.dedicated.store(count, Relaxed);
        self.dedicated_bytes.store(bytes, Relaxed);
    }

    /// A number that grows, and wraps, with every allocation and free.
    #[inline]
    pub fn activity(&self) -> u32 {
        self.made().wrapping_add(self.freed())
    }

    #[inline(always)]
    pub fn is_review_due(&self) -> bool {
        self.freed() % FREES_PER_REVIEW <= self.eager_review.load(Relaxed)
    }

    pub fn set_eager_review(&self, eager: bool) {
        let threshold = if eager { FREES_PER_REVIEW } else { 0 };
        // A needless store would take the cache line from the arena's thread.
        if self.eager_review.load(Relaxed) != threshold {
            self.eager_review.store(threshold, Relaxed);
        }
    }
}

/// The tallies of one heap.
#[derive(Default)]
pub(super) struct Tallies {
    /// A list that only grows.
    first: AtomicLink<Tally>,
    /// Those whose arenas are gone. The lock also orders additions to the list.
    idle: Lock<Option<Ptr<Tally>>>,
}

impl Tallies {
    pub fn claim(&self, region: &Region) -> Result<Ptr<Tally>> {
        let reused = self.idle.with(|idle| idle.inspect(|tally| *idle = tally.next_idle.get()));
        if let Some(tally) = reused {
            return Ok(tally);
        }
        let tally = region.add(Tally::default())?;
        let _adding = self.idle.lock();
        tally.next.set(self.first.get());
        self.first.set(Some(tally));
        Ok(tally)
    }

    /// Takes back the tally of an arena that is going, with whatever it still counts.
    pub fn retire(&self, tally: Ptr<Tally>) {
        tally.remove(tally.count(), tally.bytes());
        tally.set_capacity(0);
        tally.set_dedicated(0, 0);
        tally.set_eager_review(false);
        self.idle.with(|idle| tally.next_idle.set(idle.replace(tally)));
    }

    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = Ptr<Tally>> {
        iter::successors(self.first.get(), |tally| tally.next.get())
    }
}
