//! Counts of allocations that are exact without a shared atomic on the fast path.
//!
//! Each arena writes a tally of its own, under its lock and with plain stores. Readers take no
//! lock: they add up the tallies of a heap, which live as long as the allocator does.
//!
//! So that this stays quick with thousands of custom pools, only the first few are added up one by
//! one. The others repeat each change in one common tally, with atomic additions.

#![forbid(unsafe_code)]

use core::iter;

use vma_host::sync::{Acquire, AtomicU32, AtomicU64, Relaxed, Release};
use vma_host::{AtomicLink, Lock, Ptr, Region, Result};

/// How many custom pools of a heap have a tally that readers add up.
const LISTED_CUSTOM_POOLS: usize = 8;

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
    /// Where changes are repeated, if readers do not know of this tally.
    common: Option<Ptr<Self>>,
    next: AtomicLink<Self>,
    next_idle: AtomicLink<Self>,
}

impl Tally {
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

/// The tallies of one heap.
#[derive(Default)]
pub(super) struct Tallies {
    /// A list that only grows.
    first: AtomicLink<Tally>,
    /// The lock also orders additions to the list.
    stock: Lock<TallyStock>,
}

#[derive(Default)]
struct TallyStock {
    /// Listed tallies whose arenas are gone.
    idle: Option<Ptr<Tally>>,
    listed_for_custom_pools: usize,
    common: Option<Ptr<Tally>>,
}

impl Tallies {
    /// A tally for an arena. Listed ones live in the allocator's `region`. A custom pool gives its
    /// own region too, for one that is not listed.
    pub fn claim(&self, region: &Region, custom: Option<&Region>) -> Result<Ptr<Tally>> {
        let mut stock = self.stock.lock();
        if let Some(tally) = stock.idle {
            stock.idle = tally.next_idle.get();
            return Ok(tally);
        }
        let unlisted = custom.filter(|_| stock.listed_for_custom_pools == LISTED_CUSTOM_POOLS);
        stock.listed_for_custom_pools += usize::from(custom.is_some() && unlisted.is_none());
        let common = stock.common;
        drop(stock);

        let Some(own_region) = unlisted else { return self.add_listed(region) };
        let common = common.map_or_else(|| self.add_listed(region), Ok)?;
        let common = *self.stock.lock().common.get_or_insert(common);
        own_region.add(Tally { common: Some(common), ..Tally::default() })
    }

    fn add_listed(&self, region: &Region) -> Result<Ptr<Tally>> {
        let tally = region.add(Tally::default())?;
        let _adding = self.stock.lock();
        tally.next.set(self.first.get());
        self.first.set(Some(tally));
        Ok(tally)
    }

    /// Takes back the tally of an arena that is going, with whatever it still counts.
    pub fn retire(&self, tally: Ptr<Tally>) {
        tally.remove(tally.count(), tally.bytes());
        if tally.common.is_none() {
            tally.set_capacity(0);
            tally.set_dedicated(0, 0);
            self.stock.with(|stock| tally.next_idle.set(stock.idle.replace(tally)));
        }
    }

    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = Ptr<Tally>> {
        iter::successors(self.first.get(), |tally| tally.next.get())
    }
}
