//! What it takes to move resources between video memory and system memory. The policy is a service's.

use core::sync::atomic::AtomicU8;

use super::Allocator;
use super::allocation::{Allocation, Marks};
use vma_host::Result;
use vma_host::sync::Relaxed;

// The values of an allocation's use flag.
const UNUSED: u8 = 0;
const USED: u8 = 1;
/// Unused, and somebody wants to hear of the next use at once.
const WATCHED: u8 = 2;

impl Allocation {
    #[inline(always)]
    fn use_flag(&self) -> &AtomicU8 {
        &self.0.small_data[2]
    }

    /// Whether [`Self::note_use`] would change nothing. That is usual, and asking first leaves the
    /// flag's cache line shared among threads.
    #[inline(always)]
    pub fn has_use(self) -> bool {
        self.use_flag().load(Relaxed) == USED
    }

    /// Notes a use, on any thread. Returns whether it was [watched](Self::watch_unless_used).
    #[inline(always)]
    pub fn note_use(self) -> bool {
        self.use_flag().swap(USED, Relaxed) == WATCHED
    }

    /// Whether it has been used since the last call, which also ends a watch. For one thread at a time.
    pub fn take_use(self) -> bool {
        match self.use_flag().load(Relaxed) {
            UNUSED => false,
            // Users only ever write this value, so nothing is lost. Unlike a swap, a store lets the
            // cache misses of a loop over many allocations overlap.
            USED => {
                self.use_flag().store(UNUSED, Relaxed);
                true
            }
            _ => self.use_flag().swap(UNUSED, Relaxed) == USED,
        }
    }

    /// Starts a watch unless it has been used since [`Self::take_use`], and returns whether it did.
    pub fn watch_unless_used(self) -> bool {
        self.use_flag().compare_exchange(UNUSED, WATCHED, Relaxed, Relaxed).is_ok()
    }

    /// Takes the user's word that the host will leave it alone, even in memory that it could map.
    pub fn renounce_host_access(self) {
        self.set(Marks::MAPPABLE, false);
    }

    /// Calls `visit` with each allocation in its memory object, under the lock that keeps them there.
    ///
    /// # Safety
    /// It must stay live and in its place meanwhile, and `visit` must keep no copy of the others.
    pub unsafe fn visit_block(self, visit: impl FnMut(Self)) -> Result {
        let block = self.block()?;
        block.with_arena(|_, _state| block.allocations().for_each(visit));
        Ok(())
    }
}

impl Allocator {
    /// A heap's usage and budget, and the bytes that lie unused in its default pools.
    pub fn heap_figures(&self, heap: u32) -> HeapFigures {
        let pools = self.default_pools.iter().filter_map(|pool| pool.get());
        let counts = pools.filter(|pool| pool.heap_index() == heap).map(|pool| pool.counts());
        let unused = counts.map(|it| it.block_bytes.saturating_sub(it.allocation_bytes)).sum();
        let heap = &self.device.heaps()[heap as usize];
        HeapFigures { usage: heap.usage(), budget: heap.budget(), unused }
    }

    /// Releases a heap's empty blocks, and what services have not used of it for a while.
    pub fn relieve_heap(&self, heap: u32) {
        self.take_back_unused(heap);
        self.trim_heap(heap);
    }
}

#[derive(Clone, Copy)]
pub struct HeapFigures {
    pub usage: u64,
    pub budget: u64,
    pub unused: u64,
}
