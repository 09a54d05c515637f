//! How far a timeline has come.

#![forbid(unsafe_code)]

use vma_host::sync::{Acquire, AtomicU64};
use vma_host::{Linked, Links};

/// The work between two calls of `vmaxEndStep`. Steps count from 1, so step 0 is always complete.
pub type Step = u64;

/// The part of a timeline that any thread may read, under any lock.
pub struct Steps {
    pub(super) open: AtomicU64,
    pub(super) completed: AtomicU64,
    /// The step that was open when uploads were last received from another queue family.
    pub(super) last_receipt: AtomicU64,
    /// Among those of all timelines of the allocator.
    links: Links<Self>,
}

impl Default for Steps {
    fn default() -> Self {
        let (completed, last_receipt, links) = Default::default();
        Self { open: AtomicU64::new(1), completed, last_receipt, links }
    }
}

impl Linked for Steps {
    fn links(&self) -> &Links<Self> {
        &self.links
    }
}

impl Steps {
    #[inline(always)]
    pub fn open(&self) -> Step {
        self.open.load(Acquire)
    }

    #[inline(always)]
    pub fn completed(&self) -> Step {
        self.completed.load(Acquire)
    }
}
