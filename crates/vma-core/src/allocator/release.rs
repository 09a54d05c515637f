//! Gives blocks back to the driver. No lock is held across that call.

use super::arena::Arena;
use super::block::{Block, Contents};
use super::pool::Cause;
use super::tuning::MemoryKind;
use super::{Allocator, Pool};
use vma_host::sync::{AcqRel, Acquire, AtomicU32, Release};
use vma_host::{List, Ptr};
use vma_placement::Span;

/// Blocks that have left their pools, on their way to [`Allocator::release_blocks`].
#[derive(Default)]
#[must_use]
pub(super) struct BlocksToFree(List<Block>);

impl BlocksToFree {
    /// # Safety
    /// `block` must be in no list and hold no allocation that is still in use, and no pointer to it
    /// may be used again.
    pub unsafe fn add(&mut self, pool: &Pool, block: Ptr<Block>) {
        pool.heap().traffic.begin();
        if !block.is_dedicated() {
            pool.discount_block(block.size());
        }
        self.0.push(block);
    }
}

/// What went back to the driver.
#[derive(Clone, Copy, Default)]
pub(super) struct Released {
    pub blocks: u32,
    pub bytes: u64,
}

/// Whether trimming a heap again could release anything, so that requests that fail in a full heap
/// do not lock all its pools each time.
#[derive(Default)]
pub(super) struct TrimHistory {
    changes: AtomicU32,
    /// What `changes` was when the last finished trim began.
    trimmed_at: AtomicU32,
}

impl TrimHistory {
    /// A block has emptied, or has arrived and may have lifted its pool above its minimum.
    pub fn note_change(&self) {
        self.changes.fetch_add(1, AcqRel);
    }

    pub fn is_futile(&self) -> bool {
        self.changes.load(Acquire) == self.trimmed_at.load(Acquire)
    }
}

impl Allocator {
    /// Releases the services' idle memory and the empty blocks, of one pool or of all, and returns
    /// their bytes.
    pub fn trim(&self, pool: Option<Ptr<Pool>>) -> u64 {
        self.take_back_idle(pool)
            + self.trim_where(|other| pool.is_none_or(|pool| pool == other)).bytes
    }

    /// Releases the empty blocks of all pools on a heap.
    pub(super) fn trim_heap(&self, heap: u32) -> Released {
        let trim_history = &self.trim_history[heap as usize];
        if trim_history.is_futile() {
            return Released::default();
        }
        let changes = trim_history.changes.load(Acquire);
        let released = self.trim_where(|pool| pool.heap_index() == heap);
        trim_history.trimmed_at.store(changes, Release);
        released
    }

    pub(super) fn trim_where(&self, include: impl Fn(Ptr<Pool>) -> bool) -> Released {
        let mut to_free = BlocksToFree::default();
        self.pools.with(|pools| {
            let included = pools.iter().filter(|&pool| include(pool));
            included.for_each(|pool| pool.review(None, Cause::Trim, &mut to_free));
        });
        self.release_blocks(to_free)
    }

    pub(super) fn review(
        &self,
        pool: Ptr<Pool>,
        source: Option<Ptr<Arena>>,
        cause: Cause,
    ) -> Released {
        let mut to_free = BlocksToFree::default();
        pool.review(source, cause, &mut to_free);
        self.release_blocks(to_free)
    }

    /// Releases one spare, if any has [expired](super::expiry).
    #[inline(always)]
    pub(super) fn expire_in_frame(&self) {
        let now = self.now();
        if self.expiry.is_due_in_frame(now) {
            self.release_expired(now, 1);
        }
    }

    /// For the end of an allocation or a free.
    #[inline(always)]
    pub(super) fn expire_without_frames(&self) {
        #[inline(never)]
        fn look_at_clock(allocator: &Allocator) {
            let now = allocator.now();
            if allocator.expiry.is_due_without_frames(now) {
                allocator.release_expired(now, u32::MAX);
            }
        }
        if self.expiry.is_pending() {
            look_at_clock(self);
        }
    }

    #[cold]
    #[inline(never)]
    fn release_expired(&self, now: u64, mut most: u32) {
        // A dump holds this lock for long, and a later call will do as well.
        let Some(pools) = self.pools.try_lock() else { return };
        self.expiry.begin_search();
        let mut to_free = BlocksToFree::default();
        for pool in pools.iter() {
            let mut gone = 0;
            pool.release_oldest(&mut to_free, |block| {
                let now = (most > 0).then_some(now);
                let goes = self.expiry.lets_go(pool.kind, block.spare.get(), gone, now);
                if goes {
                    (gone, most) = (gone + block.size(), most - 1);
                }
                goes
            });
        }
        drop(pools);
        self.release_blocks(to_free);
    }

    /// Releases the spares that are more than an idle program should hold: first those of device
    /// memory, which is scarcer and quicker to get back.
    pub(super) fn limit_spares(&self) {
        let held: u64 = self.device.heaps().iter().map(|heap| heap.block_bytes()).sum();
        let mut excess = self.expiry.excess(held);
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

    pub(super) fn release_blocks(&self, BlocksToFree(mut blocks): BlocksToFree) -> Released {
        let mut released = Released::default();
        while let Some(block) = blocks.take() {
            released.blocks += 1;
            released.bytes += block.size();
            // SAFETY: the caller of `BlocksToFree::add` promised that nobody uses the block any more.
            unsafe {
                self.device.free(&block.memory, self.handle());
                self.device.heap_of(block.memory.memory_type).traffic.complete();
                if let Contents::Shared(span) = block.reclaim(self.host).contents {
                    Span::destroy(span);
                }
            }
        }
        released
    }
}
