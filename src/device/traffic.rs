//! Tracks memory objects on their way to or from the driver.
//!
//! Those calls take milliseconds and are made without a lock, so a request may find no room only
//! because another thread has not finished one. It asks here before it fails.

#![forbid(unsafe_code)]

use core::slice;
use core::time::Duration;

use super::{Device, Heap};
use crate::host::sync::{AtomicU64, SeqCst};
use crate::host::{Backoff, system};

/// A driver call that takes longer is taken to be stuck, or to be waiting for the one who waits.
const LONGEST_WAIT: Duration = Duration::from_secs(5);

/// That of one heap.
#[derive(Default)]
pub struct Traffic {
    /// The calls that have been completed, in the high half, and those under way, in the low one.
    calls: AtomicU64,
}

impl Traffic {
    const ONE_COMPLETED: u64 = 1 << 32;

    /// Announces a memory object that is about to be made or freed.
    pub fn begin(&self) {
        self.calls.fetch_add(1, SeqCst);
    }

    /// Ends what `begin` announced: the memory is usable, or gone.
    pub fn complete(&self) {
        self.calls.fetch_add(Self::ONE_COMPLETED - 1, SeqCst);
    }

    /// Ends what `begin` announced, which is of no use to any other request.
    pub fn abandon(&self) {
        self.calls.fetch_sub(1, SeqCst);
    }

    /// Tells the requests that are failing right now to try again.
    pub(super) fn stir(&self) {
        self.calls.fetch_add(Self::ONE_COMPLETED, SeqCst);
    }

    fn is_busy(&self) -> bool {
        self.calls.load(SeqCst) as u32 != 0
    }

    fn completed(&self) -> u32 {
        (self.calls.load(SeqCst) >> 32) as u32
    }
}

/// A moment to compare the later traffic of some heaps with.
pub struct Mark<'a> {
    heaps: &'a [Heap],
    completed: u32,
}

impl Device {
    /// Marks the traffic that could be in the way of a request for `memory_type`. A request that
    /// falls back from a full heap must not wait for each block that is streamed into another.
    pub fn mark_traffic(&self, memory_type: u32) -> Mark<'_> {
        // Any heap's blocks count towards the limit on objects.
        let heaps = match self.is_crowded() {
            true => self.heaps(),
            false => slice::from_ref(self.heap_of(memory_type)),
        };
        Mark { heaps, completed: completed_in(heaps) }
    }
}

impl Mark<'_> {
    /// Whether an attempt that began at the mark might fare better now. If that depends on a call
    /// that is under way, waits for it.
    pub fn is_overtaken(&self) -> bool {
        let is_busy = || self.heaps.iter().any(|heap| heap.traffic.is_busy());
        let has_moved = || completed_in(self.heaps) != self.completed;
        if !is_busy() {
            return has_moved();
        }
        let deadline = system::now() + LONGEST_WAIT;
        let mut backoff = Backoff::default();
        while is_busy() && !has_moved() {
            if system::now() > deadline {
                return false;
            }
            backoff.pause();
        }
        true
    }
}

fn completed_in(heaps: &[Heap]) -> u32 {
    heaps.iter().map(|heap| heap.traffic.completed()).fold(0, u32::wrapping_add)
}
