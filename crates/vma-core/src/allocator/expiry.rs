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
use super::release::BlocksToFree;
use super::tuning::{FEW_SPARE_BYTES, MemoryKind, SECOND};
use vma_host::Lock;
use vma_host::sync::{AtomicBool, AtomicU64, Relaxed};

/// After this long without a frame, allocations and frees release what has expired.
const FRAMES_HAVE_STOPPED: u64 = 8 * SECOND;
/// Spares may have this many bytes together, or as many as the blocks in use if that is more.
const IDLE_BYTES: u64 = 128 << 20;

/// A pool that has had to grow this often in a row soon after a spare expired is serving bursts that
/// repeat, and not just a new level.
const RETURNS_IN_A_PATTERN: u8 = 2;
/// What counts as soon, and how long spares then stay at least.
const BURST_INTERVAL: u64 = 6 * SECOND;

const NEVER: u64 = u64::MAX;

pub(super) struct Expiry {
    /// No spare expires before this time. It changes only under the lock of `spares`.
    due: AtomicU64,
    last_frame: AtomicU64,
    /// The current frame has waited for the driver already, and should not wait for a release too.
    has_grown: AtomicBool,
    /// By [`MemoryKind`].
    spares: Lock<[Spares; 2]>,
}

/// The spares of one kind of memory that may expire, in all pools.
#[derive(Clone, Copy, Default)]
struct Spares {
    bytes: u64,
    /// When the last one to expire had emptied, unless a pool has grown since.
    last_expired: Option<u64>,
    /// How often in a row a pool has grown within [`BURST_INTERVAL`] of that.
    returns: u8,
}

impl Spares {
    fn expiry_of(&self, kind: MemoryKind, spare: Spare) -> u64 {
        let Spare::Since(emptied) = spare else { return 0 };
        let tuning = kind.tuning();
        emptied.saturating_add(match self.bytes {
            ..FEW_SPARE_BYTES => tuning.lifetime_among_few,
            _ if self.returns < RETURNS_IN_A_PATTERN => tuning.lifetime_among_many,
            _ => tuning.lifetime_among_many.max(BURST_INTERVAL),
        })
    }
}

impl Expiry {
    pub fn new() -> Self {
        let (last_frame, has_grown, spares) = Default::default();
        Self { due: AtomicU64::new(NEVER), last_frame, has_grown, spares }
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
        let (mut all, due) = (self.expiry.spares.lock(), &self.expiry.due);
        let spares = &mut all[kind as usize];
        spares.bytes = spares.bytes - before + after;
        if let Some(oldest) = oldest {
            due.fetch_min(spares.expiry_of(kind, oldest), Relaxed);
        } else if all.iter().all(|spares| spares.bytes == 0) {
            due.store(NEVER, Relaxed);
        }
    }

    /// Notes that a pool is about to ask the driver for a block.
    pub(super) fn note_growth(&self, kind: MemoryKind) {
        self.expiry.has_grown.store(true, Relaxed);
        let spares = &mut self.expiry.spares.lock()[kind as usize];
        if let Some(emptied) = spares.last_expired.take() {
            let is_soon = self.now().saturating_sub(emptied) < BURST_INTERVAL;
            spares.returns = if is_soon { spares.returns.saturating_add(1) } else { 0 };
        }
    }

    /// Notes that a spare has expired before its time.
    pub(super) fn expire_soon(&self) {
        self.expiry.spares.with(|_| self.expiry.due.store(0, Relaxed));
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
        let Expiry { due, spares, .. } = &self.expiry;
        spares.with(|_| due.store(NEVER, Relaxed));
        let mut to_free = BlocksToFree::default();
        for pool in pools.iter() {
            let (kind, mut gone) = (pool.kind, 0);
            pool.release_oldest(&mut to_free, |block| {
                let (spares, spare) = (&mut spares.lock()[kind as usize], block.spare.get());
                let left = Spares { bytes: spares.bytes.saturating_sub(gone), ..*spares };
                let expiry = left.expiry_of(kind, spare);
                if most == 0 || now < expiry {
                    due.fetch_min(expiry, Relaxed);
                    return false;
                }
                if let Spare::Since(emptied) = spare {
                    spares.last_expired = Some(emptied);
                }
                (gone, most) = (gone + block.size(), most - 1);
                true
            });
        }
        drop(pools);
        self.release_blocks(to_free);
    }

    /// Releases the spares that are more than an idle program should hold: first those of device
    /// memory, which is scarcer and quicker to get back.
    pub(super) fn limit_spares(&self) {
        let spare = self.expiry.spares.with(|[device, system]| device.bytes + system.bytes);
        let held: u64 = self.device.heaps().iter().map(|heap| heap.block_bytes()).sum();
        let mut excess = spare.saturating_sub(held.saturating_sub(spare).max(IDLE_BYTES));
        if excess == 0 {
            return;
        }
        let mut to_free = BlocksToFree::default();
        let pools = self.pools.lock();
        for kind in MemoryKind::ALL {
            for pool in pools.iter().filter(|pool| pool.kind == kind) {
                pool.release_oldest(&mut to_free, |block| {
                    let goes = excess > 0;
                    excess = excess.saturating_sub(block.size());
                    goes
                });
            }
        }
        drop(pools);
        self.release_blocks(to_free);
    }
}
