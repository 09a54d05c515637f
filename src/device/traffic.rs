//! Tracks memory objects on their way to or from the driver.
//!
//! Those calls take milliseconds and are made without a lock, so a request may find no room only
//! because another thread has not finished one. It asks here before it fails.

use core::time::Duration;

use crate::host::sync::{AtomicU32, SeqCst};
use crate::host::{Backoff, system};

/// A driver call that takes longer is taken to be stuck, or to be waiting for the one who waits.
const LONGEST_WAIT: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Traffic {
    under_way: AtomicU32,
    completed: AtomicU32,
}

/// A moment to compare later traffic with.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Mark(u32);

impl Traffic {
    /// Announces a memory object that is about to be made or freed.
    pub fn begin(&self) {
        self.under_way.fetch_add(1, SeqCst);
    }

    /// Ends what `begin` announced: the memory is usable, or gone.
    pub fn complete(&self) {
        self.completed.fetch_add(1, SeqCst);
        self.abandon();
    }

    /// Ends what `begin` announced, which came to nothing.
    pub fn abandon(&self) {
        self.under_way.fetch_sub(1, SeqCst);
    }

    pub fn mark(&self) -> Mark {
        Mark(self.completed.load(SeqCst))
    }

    /// Whether an attempt that began at `mark` might fare better now. If that depends on a call
    /// that is under way, waits for it.
    pub fn has_moved_since(&self, mark: Mark) -> bool {
        if self.under_way.load(SeqCst) == 0 {
            return self.mark() != mark;
        }
        let deadline = system::now() + LONGEST_WAIT;
        let mut backoff = Backoff::default();
        while self.under_way.load(SeqCst) != 0 && self.mark() == mark {
            if system::now() > deadline {
                return false;
            }
            backoff.pause();
        }
        true
    }
}
