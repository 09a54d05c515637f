//! Counts of allocations that are exact without a shared atomic on the fast path.
//!
//! Each arena writes counters of its own, under its lock and with plain stores. Readers take no
//! lock: they add up the counters of a heap, which live as long as the allocator does.
//!
//! So that this stays quick with thousands of custom pools, only the first few are added up one by
//! one. The others repeat each change in a common set of counters, with atomic additions.

#![forbid(unsafe_code)]

use core::iter;

use vma_host::sync::{Acquire, AtomicU32, AtomicU64, Relaxed, Release};
use vma_host::{AtomicLink, Lock, Ptr, Result, Storage};

/// How many custom pools of a heap have counters that readers add up.
const LISTED_CUSTOM_POOLS: usize = 8;

#[derive(Default)]
#[repr(align(64))]
pub(super) struct ArenaCounters {
    /// Both wrap. Their difference is the number of live allocations.
    made: AtomicU32,
    freed: AtomicU32,
    bytes: AtomicU64,
    /// The bytes of the arena's shared blocks.
    capacity: AtomicU64,
    /// The part of the bytes, and of the allocations, that is dedicated.
    dedicated_bytes: AtomicU64,
    dedicated: AtomicU32,
    /// Where changes are repeated, if readers do not know of these counters.
    common: Option<Ptr<Self>>,
    next: AtomicLink<Self>,
    next_idle: AtomicLink<Self>,
}

impl ArenaCounters {
    #[inline(always)]
    pub fn add(&self, count: u32, bytes: u64) {
        self.made.store(self.made().wrapping_add(count), Relaxed);
        self.bytes.store(self.bytes() + bytes, Relaxed);
        if let Some(common) = self.common {
            common.made.fetch_add(count, Relaxed);
            common.bytes.fetch_add(bytes, Relaxed);
        }
    }

    #[inline(always)]
    pub fn remove(&self, count: u32, bytes: u64) {
        self.freed.store(self.freed().wrapping_add(count), Release);
        self.bytes.store(self.bytes() - bytes, Relaxed);
        if let Some(common) = self.common {
            common.freed.fetch_add(count, Release);
            common.bytes.fetch_sub(bytes, Relaxed);
        }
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
}

/// The counters of one heap's arenas.
#[derive(Default)]
pub(super) struct HeapCounters {
    /// A list that only grows.
    first: AtomicLink<ArenaCounters>,
    /// The lock also orders additions to the list.
    state: Lock<HeapState>,
}

#[derive(Default)]
struct HeapState {
    /// Listed counters whose arenas are gone.
    idle: Option<Ptr<ArenaCounters>>,
    listed_for_custom_pools: usize,
    common: Option<Ptr<ArenaCounters>>,
}

impl HeapCounters {
    /// Counters for an arena. Listed ones live in the allocator's `storage`. A custom pool gives its
    /// own storage too, for counters that are not listed.
    pub fn acquire(
        &self,
        storage: &Storage,
        custom: Option<&Storage>,
    ) -> Result<Ptr<ArenaCounters>> {
        let mut state = self.state.lock();
        if let Some(counters) = state.idle {
            state.idle = counters.next_idle.get();
            return Ok(counters);
        }
        let unlisted = custom.filter(|_| state.listed_for_custom_pools == LISTED_CUSTOM_POOLS);
        state.listed_for_custom_pools += usize::from(custom.is_some() && unlisted.is_none());
        let common = state.common;
        drop(state);

        let Some(own_storage) = unlisted else { return self.add_listed(storage) };
        let common = common.map_or_else(|| self.add_listed(storage), Ok)?;
        let common = *self.state.lock().common.get_or_insert(common);
        own_storage.add(ArenaCounters { common: Some(common), ..ArenaCounters::default() })
    }

    fn add_listed(&self, storage: &Storage) -> Result<Ptr<ArenaCounters>> {
        let counters = storage.add(ArenaCounters::default())?;
        let _adding = self.state.lock();
        counters.next.set(self.first.get());
        self.first.set(Some(counters));
        Ok(counters)
    }

    /// Takes back the counters of an arena that is going, with whatever they still count.
    pub fn retire(&self, counters: Ptr<ArenaCounters>) {
        counters.remove(counters.count(), counters.bytes());
        if counters.common.is_none() {
            counters.set_capacity(0);
            counters.set_dedicated(0, 0);
            self.state.with(|state| counters.next_idle.set(state.idle.replace(counters)));
        }
    }

    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = Ptr<ArenaCounters>> {
        iter::successors(self.first.get(), |counters| counters.next.get())
    }
}
