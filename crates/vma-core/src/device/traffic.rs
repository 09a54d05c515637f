//! Tracks memory objects on their way to or from the driver.
//!
//! Those calls take milliseconds and are made without a lock, so a request may find no room only
//! because another thread has not finished one. It asks here before it fails.

#![forbid(unsafe_code)]

use core::time::Duration;
use core::{mem, slice};

use super::{Device, Heap};
use vma_host::sync::{AtomicU64, SeqCst};
use vma_host::{sleepers, system};

/// A driver call that takes longer is taken to be stuck, or to be waiting for the one who waits.
const LONGEST_WAIT: Duration = Duration::from_secs(5);
/// How often a request starts again because other threads' memory came or went. The limit keeps a
/// hopeless one from being held up for as long as they go on.
const MAX_RETRIES: u32 = 16;

/// The calls to `vkAllocateMemory` and `vkFreeMemory` for one heap.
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
        sleepers::wake(self);
    }

    /// Ends what `begin` announced, which is of no use to any other request.
    pub fn abandon(&self) {
        self.calls.fetch_sub(1, SeqCst);
        sleepers::wake(self);
    }

    /// Tells the requests that are failing right now to try again.
    pub(super) fn prompt_retries(&self) {
        self.calls.fetch_add(Self::ONE_COMPLETED, SeqCst);
        sleepers::wake(self);
    }

    pub fn snapshot(&self) -> Snapshot {
        Snapshot(self.calls.load(SeqCst))
    }

    /// Sleeps until a call that was under way at `earlier` has ended. It may return sooner.
    pub fn await_change(&self, earlier: Snapshot) {
        sleepers::sleep_on(self, || self.snapshot() == earlier);
    }
}

/// A heap's traffic at one moment.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Snapshot(u64);

impl Snapshot {
    fn is_busy(self) -> bool {
        self.0 as u32 != 0
    }

    fn completed(self) -> u32 {
        (self.0 >> 32) as u32
    }
}

/// Decides whether a request that has failed should be tried again.
pub struct Retries<'a> {
    heaps: &'a [Heap],
    /// How many calls had been completed in those heaps when the latest try began.
    completed: u32,
    left: u32,
}

impl Device {
    /// Watches the traffic that could be in the way of a request for `memory_type`. A request that
    /// falls back from a full heap must not wait for each block that is streamed into another.
    pub fn retries(&self, memory_type: u32) -> Retries<'_> {
        // Any heap's blocks count towards the limit on objects.
        let heaps = match self.is_crowded() {
            true => self.heaps(),
            false => slice::from_ref(self.heap_of(memory_type)),
        };
        Retries { heaps, completed: completed_in(heaps), left: MAX_RETRIES }
    }
}

impl Retries<'_> {
    /// Whether memory has come or gone since the latest try began. If that depends on a call that
    /// is under way, waits for it.
    pub fn is_worth_another(&mut self) -> bool {
        if self.left == 0 {
            return false;
        }
        self.left -= 1;
        let mut deadline = None;
        loop {
            let mut traffic =
                self.heaps.iter().map(|heap| (&heap.traffic, heap.traffic.snapshot()));
            let busy = traffic.find(|(_, snapshot)| snapshot.is_busy());
            let completed = completed_in(self.heaps);
            if mem::replace(&mut self.completed, completed) != completed {
                return true;
            }
            let Some((traffic, snapshot)) = busy else { return deadline.is_some() };
            let now = system::now();
            if now > *deadline.get_or_insert(now + LONGEST_WAIT) {
                return false;
            }
            traffic.await_change(snapshot);
        }
    }
}

fn completed_in(heaps: &[Heap]) -> u32 {
    heaps.iter().map(|heap| heap.traffic.snapshot().completed()).fold(0, u32::wrapping_add)
}
