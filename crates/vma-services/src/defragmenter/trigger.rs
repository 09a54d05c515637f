//! When a run of defragmentation is worth starting.

#![forbid(unsafe_code)]

/// Nothing is done until one part in this many of the memory is unused.
const UNUSED_SHARE: u64 = 10;
/// The same while resources move between heaps. The gaps that they leave are room for the next ones,
/// so a block that was released would soon be allocated again.
const UNUSED_SHARE_IN_EXCHANGE: u64 = 4;
/// For how many calls that holds after such a move, about a second of frames.
const CALLS_OF_EXCHANGE: u32 = 64;
/// After this many calls, some seconds of frames, what a run could not help is tried again.
const CALLS_UNTIL_RETRY: u32 = 256;

pub(super) struct Trigger {
    min_unused: u64,
    /// The unused bytes when the latest run began. It may overlook what is freed after that.
    examined: u64,
    /// The unused bytes that there is no reason to look at again. Without this, a heap that cannot be
    /// helped would be planned every frame.
    hopeless: u64,
    calls_since_run: u32,
    calls_of_exchange_left: u32,
}

impl Trigger {
    pub fn new(min_unused: u64) -> Self {
        Self { min_unused, examined: 0, hopeless: 0, calls_since_run: 0, calls_of_exchange_left: 0 }
    }

    pub fn note_start(&mut self, unused: u64) {
        self.examined = unused;
    }

    pub fn note_end(&mut self, unused: u64) {
        (self.hopeless, self.calls_since_run) = (unused.min(self.examined), 0);
    }

    pub fn note_movable(&mut self, size: u64) {
        self.hopeless = self.hopeless.saturating_sub(size);
    }

    pub fn note_exchange(&mut self) {
        self.calls_of_exchange_left = CALLS_OF_EXCHANGE;
    }

    /// Asked once in each call while no run is under way.
    pub fn fires(&mut self, (held, unused): (u64, u64)) -> bool {
        self.calls_since_run = self.calls_since_run.saturating_add(1);
        // The smallest allocation can hold a block, so any that has gone may have let one go.
        let may_hope = self.calls_since_run >= CALLS_UNTIL_RETRY && unused != self.examined;
        self.hopeless = if may_hope { 0 } else { self.hopeless.min(unused) };
        self.calls_of_exchange_left = self.calls_of_exchange_left.saturating_sub(1);
        let is_exchanging = self.calls_of_exchange_left > 0;
        let share = if is_exchanging { UNUSED_SHARE_IN_EXCHANGE } else { UNUSED_SHARE };
        unused >= held / share && self.has_hope(unused)
    }

    /// Whether enough is unused that no run has looked at yet.
    pub fn has_hope(&self, unused: u64) -> bool {
        unused.saturating_sub(self.hopeless) >= self.min_unused
    }
}
