//! When the spares of default pools go back to the driver.
//!
//! A program that streams must not give its blocks back between bursts, and one that unloads a level
//! must get its memory back. So a spare expires when it has been unused for a [while](super::tuning).
//!
//! There is no background thread. `vmaSetCurrentFrameIndex` releases one expired spare a frame, so
//! that no frame is slow. If frames stop or never come, the next allocation or free releases all
//! that have expired. And in case no call comes at all, there are never many spares to begin with.

#![forbid(unsafe_code)]

use super::Allocator;
use super::block::Spare;
use super::release::Departures;
use super::tuning::{FEW_SPARE_BYTES, MemoryKind, SECOND};
use vma_host::Lock;
use vma_host::sync::{AtomicBool, AtomicU64, Relaxed};

/// After this long without a frame, allocations and frees release what has expired.
const FRAMES_HAVE_STOPPED: u64 = 8 * SECOND;
/// Spares may have this many bytes together, or as many as the blocks in use if that is more.
const IDLE_BYTES: u64 = 128 << 20;

const NEVER: u64 = u64::MAX;

pub(super) struct Expiry {
    /// No spare expires before this time. It changes only under the lock of `bytes`.
    due: AtomicU64,
    last_frame: AtomicU64,
    /// The current frame has waited for the driver already, and should not wait for a release too.
    pub has_grown: AtomicBool,
    bytes: Lock<SpareBytes>,
}

/// Of the spares that may expire, in all pools, by [`MemoryKind`].
#[derive(Clone, Copy, Default)]
struct SpareBytes([u64; 2]);

impl SpareBytes {
    fn of(&mut self, kind: MemoryKind) -> &mut u64 {
        &mut self.0[kind as usize]
    }

    fn lifetime(mut self, kind: MemoryKind) -> u64 {
        match *self.of(kind) {
            0 => NEVER,
            1..FEW_SPARE_BYTES => kind.tuning().lifetime_among_few,
            _ => kind.tuning().lifetime_among_many,
        }
    }

    fn expiry_of(self, kind: MemoryKind, spare: Spare) -> u64 {
        match spare {
            Spare::Since(time) => time.saturating_add(self.lifetime(kind)),
            _ => 0,
        }
    }
}

impl Expiry {
    pub fn new() -> Self {
        let (last_frame, has_grown, bytes) = Default::default();
        Self { due: AtomicU64::new(NEVER), last_frame, has_grown, bytes }
    }
}

impl Allocator {
    /// The time that spares are dated with, in nanoseconds.
    #[inline]
    pub(super) fn now(&self) -> u64 {
        self.settings.environment.now()
    }

    /// Notes that the bytes of one pool's spares have changed. `oldest` is the first of them.
    pub(super) fn note_spares(
        &self,
        kind: MemoryKind,
        before: u64,
        after: u64,
        oldest: Option<Spare>,
    ) {
        let mut bytes = self.expiry.bytes.lock();
        *bytes.of(kind) = *bytes.of(kind) - before + after;
        let due = &self.expiry.due;
        if let Some(oldest) = oldest {
            due.fetch_min(bytes.expiry_of(kind, oldest), Relaxed);
        }
        if bytes.0 == [0; 2] {
            due.store(NEVER, Relaxed);
        }
    }

    /// Notes that a spare has expired before its time.
    pub(super) fn expire_soon(&self) {
        self.expiry.bytes.with(|_| self.expiry.due.store(0, Relaxed));
    }

    #[inline(always)]
    pub(super) fn expire_in_frame(&self) {
        let now = self.now();
        self.expiry.last_frame.store(now, Relaxed);
        let has_grown = &self.expiry.has_grown;
        match has_grown.load(Relaxed) {
            true => has_grown.store(false, Relaxed),
            false => self.release_expired(now, 1),
        }
    }

    /// For the end of an allocation or a free.
    #[inline(always)]
    pub(super) fn expire_without_frames(&self) {
        #[inline(never)]
        fn look_at_clock(allocator: &Allocator) {
            let now = allocator.now();
            if now.saturating_sub(allocator.expiry.last_frame.load(Relaxed)) >= FRAMES_HAVE_STOPPED
            {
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
            let kind = pool.kind;
            let next = pool.release_oldest(&mut departures, |block| {
                let goes = most > 0 && now >= left.expiry_of(kind, block.spare.get());
                if goes {
                    *left.of(kind) = left.of(kind).saturating_sub(block.size());
                    most -= 1;
                }
                goes
            });
            if let Some(spare) = next {
                bytes.with(|bytes| due.fetch_min(bytes.expiry_of(kind, spare), Relaxed));
            }
        }
        drop(pools);
        self.release_blocks(departures);
    }

    /// Releases the spares that are more than an idle program should hold: first those of device
    /// memory, which is scarcer and quicker to get back.
    pub(super) fn limit_spares(&self) {
        let spare = self.expiry.bytes.with(|bytes| bytes.0.iter().sum::<u64>());
        let held: u64 = self.device.heaps().iter().map(|heap| heap.block_bytes()).sum();
        let mut excess = spare.saturating_sub(held.saturating_sub(spare).max(IDLE_BYTES));
        if excess == 0 {
            return;
        }
        let mut departures = Departures::default();
        let pools = self.pools.lock();
        for kind in MemoryKind::ALL {
            for pool in pools.iter().filter(|pool| pool.kind == kind) {
                pool.release_oldest(&mut departures, |block| {
                    let goes = excess > 0;
                    excess = excess.saturating_sub(block.size());
                    goes
                });
            }
        }
        drop(pools);
        self.release_blocks(departures);
    }
}
