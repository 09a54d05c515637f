//! Budgets as the user sees them: figures on request, and a call when a heap fills up.

use core::ffi::c_void;

use ash::vk;

use super::statistics::Counts;
use super::{Allocator, Pool};
use crate::device::Heap;
use vma_host::sync::{AtomicBool, AtomicU32, Relaxed};
use vma_host::{Error, Lock, Ptr, Result, misuse, system};

/// The driver's figures are fetched anew, when they are needed, after this many allocations and
/// frees. In between, our own blocks are added to what it said.
const ACTIVITY_PER_FETCH: u32 = 30;
/// How many threads may be inside the watcher at once. Further ones go on without asking it.
const MAX_WATCHED_THREADS: usize = 32;
/// How often one request asks the watcher, in case it claims to free memory and does not.
const MAX_EVICTIONS: u32 = 1024;
/// Leaves a tenth of the budget for what is allocated while evictions wait for the GPU.
const DEFAULT_THRESHOLD: f32 = 0.9;

/// How much of its budget a heap's usage may reach through new memory.
#[derive(Clone, Copy, Default)]
pub(super) struct Ceiling(Option<f32>);

impl Ceiling {
    pub const NONE: Self = Self(None);
    pub const BUDGET: Self = Self(Some(1.0));

    pub fn in_bytes(self, heap: &Heap) -> u64 {
        self.0.map_or(u64::MAX, |share| (heap.budget() as f64 * f64::from(share)) as u64)
    }
}

/// A `VmaxBudgetPressure`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pressure {
    Near,
    Over,
    Exhausted,
}

#[derive(Clone, Copy)]
pub struct BudgetEvent {
    pub pressure: Pressure,
    pub heap: u32,
    pub usage: u64,
    pub budget: u64,
    /// Zero when a frame, not a request, brought the news.
    pub requested: u64,
    pub to_free: u64,
}

/// The user's budget callback.
#[derive(Clone, Copy)]
pub struct Watcher {
    /// The share of the budget from which on the user wants to know. Zero stands for the default.
    pub threshold: f32,
    /// Returns whether memory was freed.
    pub notify: fn(&Watcher, *mut c_void, &BudgetEvent) -> bool,
    /// For `notify` to use.
    pub callback: *const (),
    pub user_data: *mut c_void,
}

// SAFETY: only `notify` uses the pointers, and the caller of `set_watcher` promises that it may do
// so on any thread.
unsafe impl Send for Watcher {}

impl Watcher {
    fn ceiling(&self) -> Ceiling {
        Ceiling(Some(if self.threshold == 0.0 { DEFAULT_THRESHOLD } else { self.threshold }))
    }
}

#[derive(Default)]
pub(super) struct Budgets {
    activity_at_fetch: AtomicU32,
    is_watched: AtomicBool,
    watch: Lock<Watch>,
}

#[derive(Default)]
struct Watch {
    watcher: Option<Watcher>,
    /// The threads that are inside it, so that what it allocates does not call it again.
    threads: [usize; MAX_WATCHED_THREADS],
}

impl Allocator {
    /// Each heap's counts, usage and budget.
    #[inline]
    pub fn heap_budgets(&self) -> impl Iterator<Item = (Counts, u64, u64)> {
        self.refresh_budgets();
        self.device.heaps().iter().zip(&self.tallies).map(|(heap, tallies)| {
            let counts = Counts::new((heap.blocks(), heap.block_bytes()), tallies.iter());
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
        let tallies = self.tallies[..self.device.heaps().len()].iter().flat_map(|heap| heap.iter());
        let activity = tallies.map(|tally| tally.activity()).fold(0, u32::wrapping_add);
        let at_fetch = &self.budgets.activity_at_fetch;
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
        if self.device.reports_budgets() | self.budgets.is_watched.load(Relaxed) {
            self.review_heaps();
        }
    }

    #[inline(never)]
    fn review_heaps(&self) {
        if self.device.reports_budgets() {
            self.fetch_budgets_after(0);
        }
        let watcher = self.watcher();
        let ceiling = watcher.map_or(Ceiling::BUDGET, |watcher| watcher.ceiling());
        for (index, heap) in (0..).zip(self.device.heaps()) {
            // Nothing of the user's should go while we hold empty blocks.
            if heap.usage() >= ceiling.in_bytes(heap) {
                self.take_back_unused(index);
                self.trim_heap(index);
                watcher.inspect(|watcher| _ = self.ask(watcher, index, 0, false));
            }
        }
    }

    /// # Safety
    /// `notify` must accept the watcher on any thread, and on several at once, until it has been
    /// replaced and the calls that were under way then have returned.
    pub unsafe fn set_watcher(&self, watcher: Option<Watcher>) -> Result {
        if watcher.is_some_and(|watcher| !(0.0..=1.0).contains(&watcher.threshold)) {
            return Err(misuse!(ERROR_INITIALIZATION_FAILED, "threshold is not between 0 and 1"));
        }
        let mut watch = self.budgets.watch.lock();
        watch.watcher = watcher;
        self.budgets.is_watched.store(watcher.is_some(), Relaxed);
        Ok(())
    }

    /// Whether any thread is inside the watcher, so that its request waits for the user.
    pub fn is_asking_watcher(&self) -> bool {
        self.budgets.watch.lock().threads.iter().any(|&thread| thread != 0)
    }

    fn watcher(&self) -> Option<Watcher> {
        self.budgets.is_watched.load(Relaxed).then(|| self.budgets.watch.lock().watcher)?
    }

    /// The watcher's part in a request for `size` bytes of `pool`, which must stay below `limit`.
    pub(super) fn evictions(&self, pool: Ptr<Pool>, size: u64, limit: Ceiling) -> Evictions<'_> {
        let needed = if pool.fixed { pool.largest_block() } else { size };
        // What would not fit in an empty heap is worth no eviction.
        let is_possible = |_: &Watcher| {
            needed <= self.device.largest_request(pool.memory_type).min(limit.in_bytes(pool.heap()))
        };
        let threshold = self.watcher().filter(is_possible).map(|watcher| watcher.ceiling());
        let left = if threshold.is_some() { MAX_EVICTIONS } else { 0 };
        Evictions { allocator: self, heap: pool.heap_index(), needed, threshold, limit, left }
    }

    /// Calls the watcher if a heap is under pressure, and returns whether it freed memory.
    fn ask(&self, watcher: &Watcher, index: u32, requested: u64, exhausted: bool) -> bool {
        let heap = &self.device.heaps()[index as usize];
        let (usage, budget) = (heap.usage(), heap.budget());
        let wanted = usage.saturating_add(requested);
        let excess = wanted.saturating_sub(watcher.ceiling().in_bytes(heap));
        let (pressure, to_free) = match exhausted {
            true => (Pressure::Exhausted, excess.max(requested)),
            false if wanted > budget => (Pressure::Over, excess),
            false if excess > 0 => (Pressure::Near, excess),
            false => return false,
        };
        let event = BudgetEvent { pressure, heap: index, usage, budget, requested, to_free };

        let thread = system::thread_id();
        let slot = self.budgets.watch.with(|Watch { threads, .. }| {
            let slot = threads.iter().position(|&inside| inside == 0);
            slot.filter(|_| !threads.contains(&thread)).inspect(|&slot| threads[slot] = thread)
        });
        slot.is_some_and(|slot| {
            let freed = (watcher.notify)(watcher, self.handle(), &event);
            self.budgets.watch.lock().threads[slot] = 0;
            freed
        })
    }
}

/// A request is tried first below the watcher's threshold and then below its own limit, each for as
/// long as it lacks memory and the watcher frees some.
pub(super) struct Evictions<'a> {
    allocator: &'a Allocator,
    heap: u32,
    needed: u64,
    /// `None` once the request has given up staying below it.
    threshold: Option<Ceiling>,
    limit: Ceiling,
    /// How often the watcher may still be asked for the current ceiling.
    left: u32,
}

impl Evictions<'_> {
    /// For the next try.
    pub fn ceiling(&self) -> Ceiling {
        self.threshold.unwrap_or(self.limit)
    }

    /// Asks the watcher to make room after a try has failed with `error`, or raises the ceiling.
    pub fn are_worth_another_try(&mut self, error: &Error) -> bool {
        use vk::Result as Code;
        if ![Code::ERROR_OUT_OF_DEVICE_MEMORY, Code::ERROR_TOO_MANY_OBJECTS].contains(&error.code) {
            return false;
        }
        let Self { allocator, heap, needed, threshold, .. } = *self;
        let ask = |watcher| allocator.ask(&watcher, heap, needed, threshold.is_none());
        // If the driver has refused more than its limit, it will refuse that in an empty heap too.
        let is_hopeless = threshold.is_none() && needed > allocator.device.largest_allocation;
        if self.left > 0 && !is_hopeless && allocator.watcher().is_some_and(ask) {
            self.left -= 1;
            return true;
        }
        self.left = MAX_EVICTIONS;
        self.threshold.take().is_some()
    }
}
