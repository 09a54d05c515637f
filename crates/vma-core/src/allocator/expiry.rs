//! When the spares of default pools go back to the driver.
//!
//! A program that streams must not give its blocks back between bursts, and one that unloads a level
//! must get its memory back. So a spare expires when it has been unused for some seconds.
//!
//! There is no background thread. `vmaSetCurrentFrameIndex` releases one expired spare a frame, so
//! that no frame is slow. If frames stop or never come, the next allocation or free releases all
//! that have expired. And in case no call comes at all, there are never many spares to begin with.

#![forbid(unsafe_code)]

use super::Allocator;
use super::release::Departures;
use vma_host::Lock;
use vma_host::sync::{AtomicU64, Relaxed};

/// In nanoseconds. Real programs come back for most of their memory sooner or not for minutes.
pub(super) const SPARE_LIFETIME: u64 = 8_000_000_000;
/// Spares of system memory do not expire while together they have fewer bytes than this, which is
/// VMA's smallest block. They are the staging buffers of the next load, and take 13 ms to get back.
const LASTING_SYSTEM_BYTES: u64 = 32 << 20;
/// Spares may have this many bytes together, or as many as the blocks in use if that is more.
const IDLE_BYTES: u64 = 128 << 20;

const NEVER: u64 = u64::MAX;

pub(super) struct Expiry {
    /// No spare expires before this time. It changes only under the lock of `bytes`.
    due: AtomicU64,
    /// The time of the latest frame during which a spare was due to expire.
    last_frame: AtomicU64,
    bytes: Lock<SpareBytes>,
}

/// Of the spares that may expire, in all pools.
#[derive(Clone, Copy, Default)]
struct SpareBytes {
    device: u64,
    system: u64,
}

impl SpareBytes {
    fn of(&mut self, is_system: bool) -> &mut u64 {
        if is_system { &mut self.system } else { &mut self.device }
    }

    fn will_expire(self, is_system: bool) -> bool {
        if is_system { self.system >= LASTING_SYSTEM_BYTES } else { self.device > 0 }
    }
}

impl Expiry {
    pub fn new() -> Self {
        Self { due: AtomicU64::new(NEVER), last_frame: AtomicU64::new(0), bytes: Lock::default() }
    }
}

impl Allocator {
    /// The time that spares are dated with, in nanoseconds.
    #[inline]
    pub(super) fn now(&self) -> u64 {
        self.settings.environment.now()
    }

    /// Notes that the bytes of one pool's spares have changed.
    pub(super) fn note_spares(&self, is_system: bool, before: u64, after: u64) {
        let mut bytes = self.expiry.bytes.lock();
        *bytes.of(is_system) = *bytes.of(is_system) - before + after;
        if !bytes.will_expire(true) && !bytes.will_expire(false) {
            self.expiry.due.store(NEVER, Relaxed);
        } else if after > before && self.expiry.due.load(Relaxed) == NEVER {
            self.expiry.due.store(self.now().saturating_add(SPARE_LIFETIME), Relaxed);
        }
    }

    #[inline(always)]
    pub(super) fn expire_in_frame(&self) {
        if self.expiry.due.load(Relaxed) != NEVER {
            let now = self.now();
            self.expiry.last_frame.store(now, Relaxed);
            self.release_expired(now, 1);
        }
    }

    /// For the end of an allocation or a free.
    #[inline(always)]
    pub(super) fn expire_without_frames(&self) {
        #[inline(never)]
        fn look_at_clock(allocator: &Allocator) {
            let now = allocator.now();
            if now.saturating_sub(allocator.expiry.last_frame.load(Relaxed)) >= SPARE_LIFETIME {
                allocator.release_expired(now, u32::MAX);
            }
        }
        if self.expiry.due.load(Relaxed) != NEVER {
            look_at_clock(self);
        }
    }

    #[inline(always)]
    fn release_expired(&self, now: u64, most: u32) {
        if now >= self.expiry.due.load(Relaxed) {
            self.search_for_expired(now, most);
        }
    }

    #[cold]
    #[inline(never)]
    fn search_for_expired(&self, now: u64, mut most: u32) {
        // A dump holds this lock for long, and a later call will do as well.
        let Some(pools) = self.pools.try_lock() else { return };
        let Expiry { due, bytes, .. } = &self.expiry;
        let mut left = bytes.with(|bytes| {
            due.store(NEVER, Relaxed);
            *bytes
        });
        let mut departures = Departures::default();
        for pool in pools.iter() {
            let is_system = pool.is_in_system_memory;
            let oldest = pool.release_oldest(&mut departures, |size, since| {
                let has_expired = now >= since.saturating_add(SPARE_LIFETIME);
                let goes = has_expired && most > 0 && left.will_expire(is_system);
                if goes {
                    *left.of(is_system) = left.of(is_system).saturating_sub(size);
                    most -= 1;
                }
                goes
            });
            if let Some(since) = oldest
                && let bytes = bytes.lock()
                && bytes.will_expire(is_system)
            {
                due.fetch_min(since.saturating_add(SPARE_LIFETIME), Relaxed);
            }
        }
        drop(pools);
        self.release_blocks(departures);
    }

    /// Releases the spares that are more than an idle program should hold: first those of device
    /// memory, which is scarcer and quicker to get back.
    pub(super) fn limit_spares(&self) {
        let spare = self.expiry.bytes.with(|bytes| bytes.device + bytes.system);
        let held: u64 = self.device.heaps().iter().map(|heap| heap.block_bytes()).sum();
        let mut excess = spare.saturating_sub(held.saturating_sub(spare).max(IDLE_BYTES));
        if excess == 0 {
            return;
        }
        let mut departures = Departures::default();
        let pools = self.pools.lock();
        for is_system in [false, true] {
            for pool in pools.iter().filter(|pool| pool.is_in_system_memory == is_system) {
                pool.release_bytes(&mut excess, &mut departures);
            }
        }
        drop(pools);
        self.release_blocks(departures);
    }
}
