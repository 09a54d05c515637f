//! The user's budget callback, here called the *watcher*: when it is called, and how often a request
//! tries again because it has freed memory.

use core::ffi::c_void;

use ash::vk;

use crate::device::{Device, Heap};
use vma_host::sync::{AtomicBool, Relaxed};
use vma_host::{Error, Lock, Result, misuse, system};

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

    pub fn at(share: f32) -> Self {
        Self(Some(share))
    }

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
    pub(super) fn ceiling(&self) -> Ceiling {
        Ceiling(Some(if self.threshold == 0.0 { DEFAULT_THRESHOLD } else { self.threshold }))
    }
}

/// What the watcher is asked about.
#[derive(Clone, Copy)]
pub(super) struct Question<'a> {
    /// The `VmaAllocator`.
    pub allocator: *mut c_void,
    pub heap: &'a Heap,
    pub index: u32,
    /// The new memory that a request needs, or zero at the start of a frame.
    pub requested: u64,
}

/// Where an allocator keeps its watcher.
#[derive(Default)]
pub(super) struct Watch {
    /// Lets a program without one get by without the lock.
    has_watcher: AtomicBool,
    state: Lock<WatchState>,
}

#[derive(Default)]
struct WatchState {
    watcher: Option<Watcher>,
    /// The threads that are inside it, so that what it allocates does not call it again.
    threads: [usize; MAX_WATCHED_THREADS],
}

impl Watch {
    pub fn set(&self, watcher: Option<Watcher>) -> Result {
        if watcher.is_some_and(|watcher| !(0.0..=1.0).contains(&watcher.threshold)) {
            return Err(misuse!(
                ERROR_INITIALIZATION_FAILED,
                "the budget threshold is not between 0 and 1"
            ));
        }
        let mut state = self.state.lock();
        state.watcher = watcher;
        self.has_watcher.store(watcher.is_some(), Relaxed);
        Ok(())
    }

    #[inline(always)]
    pub fn has_watcher(&self) -> bool {
        self.has_watcher.load(Relaxed)
    }

    pub fn watcher(&self) -> Option<Watcher> {
        self.has_watcher().then(|| self.state.lock().watcher)?
    }

    pub fn is_being_asked(&self) -> bool {
        self.state.lock().threads.iter().any(|&thread| thread != 0)
    }

    /// Calls the watcher if a heap is under pressure, and returns whether it freed memory.
    pub fn ask(&self, watcher: &Watcher, question: Question, exhausted: bool) -> bool {
        let Question { allocator, heap, index, requested } = question;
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
        let slot = self.state.with(|WatchState { threads, .. }| {
            let slot = threads.iter().position(|&inside| inside == 0);
            slot.filter(|_| !threads.contains(&thread)).inspect(|&slot| threads[slot] = thread)
        });
        slot.is_some_and(|slot| {
            let freed = (watcher.notify)(watcher, allocator, &event);
            self.state.lock().threads[slot] = 0;
            freed
        })
    }
}

/// A request is tried first below the watcher's threshold and then below its own limit, each for as
/// long as it lacks memory and the watcher frees some.
pub(super) struct Evictions<'a> {
    watch: &'a Watch,
    device: &'a Device,
    question: Question<'a>,
    /// `None` once the request has given up staying below it.
    threshold: Option<Ceiling>,
    limit: Ceiling,
    /// How often the watcher may still be asked for the current ceiling.
    left: u32,
}

impl<'a> Evictions<'a> {
    /// For a request of `memory_type` that must stay below `limit`.
    pub fn new(
        watch: &'a Watch,
        device: &'a Device,
        memory_type: u32,
        question: Question<'a>,
        limit: Ceiling,
    ) -> Self {
        // What would not fit in an empty heap is worth no eviction.
        let is_possible = |_: &Watcher| {
            question.requested
                <= device.largest_request(memory_type).min(limit.in_bytes(question.heap))
        };
        let threshold = watch.watcher().filter(is_possible).map(|watcher| watcher.ceiling());
        let left = if threshold.is_some() { MAX_EVICTIONS } else { 0 };
        Self { watch, device, question, threshold, limit, left }
    }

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
        let Self { watch, device, question, threshold, .. } = *self;
        let ask = |watcher| watch.ask(&watcher, question, threshold.is_none());
        // If the driver has refused more than its limit, it will refuse that in an empty heap too.
        let is_hopeless = threshold.is_none() && question.requested > device.largest_allocation;
        if self.left > 0 && !is_hopeless && watch.watcher().is_some_and(ask) {
            self.left -= 1;
            return true;
        }
        self.left = MAX_EVICTIONS;
        self.threshold.take().is_some()
    }
}
