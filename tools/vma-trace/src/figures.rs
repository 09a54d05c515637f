//! The figures by which allocators are compared, added up as a trace goes by.

use std::time::Duration;

/// How one allocator, the program's own or a library, served a trace.
#[derive(Clone, Copy, Default)]
pub struct Figures {
    /// The bytes of all memory objects.
    pub held: Level,
    /// The bytes that the driver requires for all live resources.
    pub live: Level,
    pub memory_objects: Level,
    /// Successful calls of `vkAllocateMemory`.
    pub driver_allocations: u64,
    pub driver_frees: u64,
    pub failures: u64,
    pub time: Times,
}

impl Figures {
    /// How far the peak of held memory lies above the least that any allocator could reach.
    pub fn peak_waste(&self) -> u64 {
        self.held.peak().saturating_sub(self.live.peak())
    }

    pub fn mean_waste(&self) -> u64 {
        self.held.mean().saturating_sub(self.live.mean())
    }

    /// Lets recorded time pass, with everything at its present level.
    pub(crate) fn wait(&mut self, microseconds: u64) {
        for level in [&mut self.held, &mut self.live, &mut self.memory_objects] {
            level.integral += u128::from(level.now) * u128::from(microseconds);
            level.microseconds += microseconds;
        }
    }

    pub(crate) fn count_allocation(&mut self, size: u64) {
        self.driver_allocations += 1;
        self.memory_objects.raise(1);
        self.held.raise(size);
    }

    pub(crate) fn count_free(&mut self, size: u64) {
        self.driver_frees += 1;
        self.memory_objects.lower(1);
        self.held.lower(size);
    }
}

/// An amount that rises and falls.
#[derive(Clone, Copy, Default)]
pub struct Level {
    now: u64,
    peak: u64,
    /// The sum of `now` over each of the `microseconds` so far.
    integral: u128,
    microseconds: u64,
}

impl Level {
    pub fn peak(&self) -> u64 {
        self.peak
    }

    /// Weighted by recorded time.
    pub fn mean(&self) -> u64 {
        self.integral.checked_div(self.microseconds.into()).map_or(self.now, |mean| mean as u64)
    }

    pub(crate) fn raise(&mut self, amount: u64) {
        self.now = self.now.saturating_add(amount);
        self.peak = self.peak.max(self.now);
    }

    pub(crate) fn lower(&mut self, amount: u64) {
        self.now = self.now.saturating_sub(amount);
    }
}

/// The time spent in calls.
#[derive(Clone, Copy, Default)]
pub struct Times {
    pub in_all: Duration,
    /// The most in one frame. What comes before the first frame's end, or after the last, counts
    /// as a frame too.
    pub slowest_frame: Duration,
    this_frame: Duration,
}

impl Times {
    pub(crate) fn spend(&mut self, time: Duration) {
        self.in_all += time;
        self.this_frame += time;
        self.slowest_frame = self.slowest_frame.max(self.this_frame);
    }

    pub(crate) fn end_frame(&mut self) {
        self.this_frame = Duration::ZERO;
    }
}
