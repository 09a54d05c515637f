//! Budgets as the user sees them: figures on request, and a call when a heap fills up.

use super::statistics::Counts;
use super::watcher::{Ceiling, Evictions, Question, Watcher};
use super::{Allocator, Pool};
use vma_host::sync::Relaxed;
use vma_host::{Ptr, Result};

/// The driver's figures are fetched anew, when they are needed, after this many allocations and
/// frees. In between, our own blocks are added to what it said.
const ACTIVITY_PER_FETCH: u32 = 30;

impl Allocator {
    /// Each heap's counts, usage and budget.
    #[inline]
    pub fn heap_budgets(&self) -> impl Iterator<Item = (Counts, u64, u64)> {
        self.refresh_budgets();
        self.device.heaps().iter().zip(&self.heap_counters).map(|(heap, heap_counters)| {
            let counts = Counts::new((heap.blocks(), heap.block_bytes()), heap_counters.iter());
            (counts, heap.usage(), heap.budget())
        })
    }

    /// Fetches the driver's figures if it has any and they may have grown old.
    #[inline]
    pub(super) fn refresh_budgets(&self) {
        if self.device.reports_budgets() {
            self.fetch_budgets_after(ACTIVITY_PER_FETCH);
        }
    }

    fn fetch_budgets_after(&self, least_activity: u32) {
        let heap_counters =
            self.heap_counters[..self.device.heaps().len()].iter().flat_map(|heap| heap.iter());
        let activity = heap_counters.map(|counters| counters.activity()).fold(0, u32::wrapping_add);
        let at_fetch = &self.activity_at_fetch;
        if activity.wrapping_sub(at_fetch.load(Relaxed)) >= least_activity {
            at_fetch.store(activity, Relaxed);
            self.device.fetch_budgets();
        }
    }

    /// Lets time pass: budgets are fetched, and spare blocks expire or give way.
    #[inline]
    pub fn begin_frame(&self) {
        self.take_back_expired();
        self.expire_in_frame();
        if self.device.reports_budgets() | self.watch.has_watcher() {
            self.review_heaps();
        }
    }

    #[inline(never)]
    fn review_heaps(&self) {
        if self.device.reports_budgets() {
            self.fetch_budgets_after(0);
        }
        let watcher = self.watch.watcher();
        let ceiling = watcher.map_or(Ceiling::BUDGET, |watcher| watcher.ceiling());
        for (index, heap) in (0..).zip(self.device.heaps()) {
            // Nothing of the user's should go while we hold empty blocks.
            if heap.usage() >= ceiling.in_bytes(heap) {
                self.relieve_heap(index);
                let question = Question { allocator: self.handle(), heap, index, requested: 0 };
                watcher.inspect(|watcher| _ = self.watch.ask(watcher, question, false));
            }
        }
    }

    /// # Safety
    /// `notify` must accept the watcher on any thread, and on several at once, until it has been
    /// replaced and the calls that were under way then have returned.
    pub unsafe fn set_watcher(&self, watcher: Option<Watcher>) -> Result {
        self.watch.set(watcher)
    }

    /// Whether any thread is inside the watcher, so that its request waits for the user.
    pub fn is_asking_watcher(&self) -> bool {
        self.watch.is_being_asked()
    }

    /// The watcher's part in a request for `size` bytes of `pool`, which must stay below `limit`.
    pub(super) fn evictions(&self, pool: Ptr<Pool>, size: u64, limit: Ceiling) -> Evictions<'_> {
        let needed = if pool.fixed { pool.largest_block() } else { size };
        let (heap, index) = (self.device.heap_of(pool.memory_type), pool.heap_index());
        let question = Question { allocator: self.handle(), heap, index, requested: needed };
        Evictions::new(&self.watch, &self.device, pool.memory_type, question, limit)
    }
}
