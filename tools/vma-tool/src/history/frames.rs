//! Tells which frames are slow, by comparing each with those just before it.

use std::collections::VecDeque;

use crate::analysis::Tally;

/// How many frames the usual length is the median of, and how many it takes to have one.
const WINDOW: usize = 31;
const FEWEST: usize = 5;

/// A slow frame takes this many times the usual length, and this many microseconds more. The second
/// keeps the jitter of very short frames from counting.
const SLOW_FACTOR: u64 = 2;
const SLOW_EXCESS: u64 = 5000;

/// Lengths are in microseconds.
#[derive(Clone, Copy)]
pub struct SlowFrame {
    pub length: u64,
    pub usual_length: u64,
    /// The memory objects that were allocated in it.
    pub allocated: Tally,
}

#[derive(Default)]
pub struct Frames {
    pub count: u64,
    /// The memory objects that have been allocated in the current frame.
    pub allocated: Tally,
    last_present: Option<u64>,
    recent_lengths: VecDeque<u64>,
}

impl Frames {
    /// Ends a frame, and returns it if it was slow.
    pub fn present(&mut self, time: u64) -> Option<SlowFrame> {
        self.count += 1;
        let allocated = std::mem::take(&mut self.allocated);
        let length = time - self.last_present.replace(time)?;
        let usual_length = (length >= SLOW_EXCESS).then(|| self.usual_length()).flatten();
        self.recent_lengths.truncate(WINDOW - 1);
        self.recent_lengths.push_front(length);

        let usual_length = usual_length?;
        let is_slow = length / SLOW_FACTOR >= usual_length && length - usual_length >= SLOW_EXCESS;
        is_slow.then_some(SlowFrame { length, usual_length, allocated })
    }

    fn usual_length(&self) -> Option<u64> {
        let mut lengths = Vec::from_iter(self.recent_lengths.iter().copied());
        let middle = lengths.len() / 2;
        (lengths.len() >= FEWEST).then(|| *lengths.select_nth_unstable(middle).1)
    }
}
