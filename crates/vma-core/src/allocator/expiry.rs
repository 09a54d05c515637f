//! When the spares of default pools go back to the driver.
//!
//! A program that streams must not give its blocks back between bursts, and one that unloads a level
//! must get its memory back. So a spare expires when it has been unused for a [while](super::tuning).
//!
//! There is no background thread. `vmaSetCurrentFrameIndex` releases one expired spare a frame, so
//! that no frame is slow. If frames stop or never come, the next allocation or free releases all
//! that have expired. And in case no call comes at all, there are never many spares to begin with.
//!
//! This file decides, and [`release`](super::release) acts on it. Times are in nanoseconds.

#![forbid(unsafe_code)]

use super::block::Spare;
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

    /// Notes that the bytes of one pool's spares have changed. `oldest` is the first of them.
    pub fn note_spares(&self, kind: MemoryKind, before: u64, after: u64, oldest: Option<Spare>) {
        let (mut all, due) = (self.spares.lock(), &self.due);
        let spares = &mut all[kind as usize];
        spares.bytes = spares.bytes - before + after;
        if let Some(oldest) = oldest {
            due.fetch_min(spares.expiry_of(kind, oldest), Relaxed);
        } else if all.iter().all(|spares| spares.bytes == 0) {
            due.store(NEVER, Relaxed);
        }
    }

    /// Notes that a pool is about to ask the driver for a block.
    pub fn note_growth(&self, kind: MemoryKind, now: u64) {
        self.has_grown.store(true, Relaxed);
        let spares = &mut self.spares.lock()[kind as usize];
        if let Some(emptied) = spares.last_expired.take() {
            let is_soon = now.saturating_sub(emptied) < BURST_INTERVAL;
            spares.returns = if is_soon { spares.returns.saturating_add(1) } else { 0 };
        }
    }

    /// Notes that a spare has expired before its time.
    pub fn expire_soon(&self) {
        self.spares.with(|_| self.due.store(0, Relaxed));
    }

    /// Notes a frame, and returns whether it should look for an expired spare.
    #[inline(always)]
    pub fn is_due_in_frame(&self, now: u64) -> bool {
        self.last_frame.store(now, Relaxed);
        if self.has_grown.load(Relaxed) {
            self.has_grown.store(false, Relaxed);
            return false;
        }
        now >= self.due.load(Relaxed)
    }

    /// Whether any spare may expire, so that it is worth reading the clock.
    #[inline(always)]
    pub fn is_pending(&self) -> bool {
        self.due.load(Relaxed) != NEVER
    }

    /// Whether an allocation or a free should look for expired spares, since no frame does.
    #[inline(always)]
    pub fn is_due_without_frames(&self, now: u64) -> bool {
        now.saturating_sub(self.last_frame.load(Relaxed)) >= FRAMES_HAVE_STOPPED
            && now >= self.due.load(Relaxed)
    }

    /// Forgets when the next spare is due. The caller goes on to ask [`Self::lets_go`] about every
    /// pool, which finds that out again.
    pub fn begin_search(&self) {
        self.spares.with(|_| self.due.store(NEVER, Relaxed));
    }

    /// Whether a pool's next `spare` goes, after `gone` bytes of it that have not been noted yet.
    /// With a `now` of `None` it stays even if it has expired.
    pub fn lets_go(&self, kind: MemoryKind, spare: Spare, gone: u64, now: Option<u64>) -> bool {
        let spares = &mut self.spares.lock()[kind as usize];
        let left = Spares { bytes: spares.bytes.saturating_sub(gone), ..*spares };
        let expiry = left.expiry_of(kind, spare);
        if now.is_none_or(|now| now < expiry) {
            self.due.fetch_min(expiry, Relaxed);
            return false;
        }
        if let Spare::Since(emptied) = spare {
            spares.last_expired = Some(emptied);
        }
        true
    }

    /// By how many bytes the spares exceed what an idle program should hold, if all blocks together
    /// have `held` bytes.
    pub fn excess(&self, held: u64) -> u64 {
        let spare = self.spares.with(|[device, system]| device.bytes + system.bytes);
        spare.saturating_sub(held.saturating_sub(spare).max(IDLE_BYTES))
    }
}
