//! When a run of defragmentation is worth starting.

#![forbid(unsafe_code)]

/// Nothing is done until one part in this many of the memory is unused.
const UNUSED_SHARE: u64 = 10;
/// After this many calls, some seconds of frames, what a run could not help is tried again.
const CALLS_UNTIL_RETRY: u32 = 256;

pub(super) struct Trigger {
    min_unused: u64,
    /// The unused bytes that the last run left.
    left: u64,
    /// Those of them that there is no reason to look at again. Without this, a heap that cannot be
    /// helped would be planned every frame.
    hopeless: u64,
    calls_since_run: u32,
}

impl Trigger {
    pub fn new(min_unused: u64) -> Self {
        Self { min_unused, left: 0, hopeless: 0, calls_since_run: 0 }
    }

    pub fn note_run(&mut self, unused: u64) {
        (self.left, self.hopeless, self.calls_since_run) = (unused, unused, 0);
    }

    pub fn note_movable(&mut self, size: u64) {
        self.hopeless = self.hopeless.saturating_sub(size);
    }

    /// Asked once in each call while no run is under way.
    pub fn fires(&mut self, (held, unused): (u64, u64)) -> bool {
        self.calls_since_run = self.calls_since_run.saturating_add(1);
        // The smallest allocation can hold a block, so any that has gone may have let one go.
        let may_hope = self.calls_since_run >= CALLS_UNTIL_RETRY && unused != self.left;
        self.hopeless = if may_hope { 0 } else { self.hopeless.min(unused) };
        unused >= held / UNUSED_SHARE && self.has_hope(unused)
    }

    /// Whether enough is unused that no run has looked at yet.
    pub fn has_hope(&self, unused: u64) -> bool {
        unused.saturating_sub(self.hopeless) >= self.min_unused
    }
}
