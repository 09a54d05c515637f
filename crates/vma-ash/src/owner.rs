//! Keeps an allocator, and a custom pool, alive for as long as anything that was made from them.
//!
//! ```text
//! Allocation ── Share ─┐
//! Allocation ── Share ─┴─ Lane ─┬─ Owner (a custom pool, or all default pools) ── Core
//! Allocation ── Share ─── Lane ─┘
//! ```
//!
//! Each line is an `Arc`. With a single count, threads that otherwise share nothing would fight
//! over its cache line in every call. So each thread counts in one of several lanes.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};

use vma_core::allocator::{self as inner, Call};
use vma_host::{Ptr, Severity, misuse};

use crate::callbacks::Callbacks;
use crate::{Error, Result};

const LANES: usize = 16;

/// The allocator itself, and what it points to.
struct Core {
    allocator: Ptr<inner::Allocator>,
    _callbacks: Arc<Callbacks>,
    /// Keeps Vulkan's loader in the process.
    _entry: ash::Entry,
}

impl Drop for Core {
    fn drop(&mut self) {
        // SAFETY: everything that was made from the allocator had a share in this.
        unsafe { inner::Allocator::destroy(self.allocator, "Allocator::drop") }
    }
}

struct Owner {
    core: Arc<Core>,
    /// `None` stands for the default pools.
    pool: Option<Ptr<inner::Pool>>,
    is_being_defragmented: AtomicBool,
}

impl Drop for Owner {
    fn drop(&mut self) {
        if let Some(pool) = self.pool {
            // SAFETY: all of the pool's allocations had a share in this. The call refuses only
            // default pools.
            let _ = unsafe { self.core.allocator.destroy_pool("Pool::drop", pool) };
        }
    }
}

/// The alignment gives the count of its `Arc` a cache line of its own.
#[repr(align(128))]
struct Lane {
    allocator: Ptr<inner::Allocator>,
    owner: Arc<Owner>,
}

/// A share in a pool and its allocator.
#[derive(Clone)]
pub struct Share(Arc<Lane>);

impl Share {
    #[inline(always)]
    pub fn allocator(&self) -> &inner::Allocator {
        &self.0.allocator
    }

    /// The allocator as the services take it. The pointer is valid for as long as this share.
    pub fn allocator_ptr(&self) -> Ptr<inner::Allocator> {
        self.0.allocator
    }

    #[inline(always)]
    pub fn pool(&self) -> Option<Ptr<inner::Pool>> {
        self.0.owner.pool
    }

    /// Refuses something that was made from another allocator.
    #[inline(always)]
    pub fn check_same_allocator(&self, other: &Self) -> Result {
        if self.0.allocator == other.0.allocator {
            return Ok(());
        }
        Err(Error(misuse!(
            ERROR_INITIALIZATION_FAILED,
            "an argument was created from another allocator"
        )))
    }

    pub fn has_same_pool(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0.owner, &other.0.owner)
    }

    /// Runs the body of the public function `call`, and converts its error.
    #[inline(always)]
    pub fn run<T>(
        &self,
        call: Call,
        body: impl FnOnce(&inner::Allocator, Call) -> vma_host::Result<T>,
    ) -> Result<T> {
        body(self.allocator(), call).map_err(|error| self.fail(call, error))
    }

    /// The caller is told by the result. Failures are reported as well, since that is what writes
    /// the dump when memory runs out; they reach standard error only if the user has asked for it.
    #[cold]
    fn fail(&self, call: Call, error: vma_host::Error) -> Error {
        if error.severity == Severity::Failure {
            let _ = self.allocator().report(call, &error);
        }
        Error(error)
    }

    /// Runs the body of a `drop`, which can only report its error.
    #[inline(always)]
    pub fn run_in_drop(
        &self,
        call: Call,
        body: impl FnOnce(&inner::Allocator, Call) -> vma_host::Result,
    ) {
        if let Err(error) = body(self.allocator(), call) {
            let _ = self.allocator().report(call, &error);
        }
    }
}

/// All lanes of one pool, from which each thread takes its shares.
#[derive(Clone)]
pub struct Shares(Arc<[Share; LANES]>);

impl Shares {
    /// # Safety
    /// Nobody else may destroy `allocator`, and it may point to nothing but the other arguments.
    pub unsafe fn of_allocator(
        allocator: Ptr<inner::Allocator>,
        callbacks: Arc<Callbacks>,
        entry: ash::Entry,
    ) -> Self {
        Self::new(Arc::new(Core { allocator, _callbacks: callbacks, _entry: entry }), None)
    }

    /// # Safety
    /// `pool` must be a custom pool of this allocator, which nobody else destroys.
    pub unsafe fn of_pool(&self, pool: Ptr<inner::Pool>) -> Self {
        Self::new(self.any().0.owner.core.clone(), Some(pool))
    }

    fn new(core: Arc<Core>, pool: Option<Ptr<inner::Pool>>) -> Self {
        let allocator = core.allocator;
        let owner = Arc::new(Owner { core, pool, is_being_defragmented: AtomicBool::new(false) });
        let lane = |_| Share(Arc::new(Lane { allocator, owner: owner.clone() }));
        Self(Arc::new(std::array::from_fn(lane)))
    }

    /// A share to borrow.
    #[inline(always)]
    pub fn any(&self) -> &Share {
        &self.0[0]
    }

    /// A new share, in the calling thread's lane.
    #[inline(always)]
    pub fn take(&self) -> Share {
        static THREADS: AtomicUsize = AtomicUsize::new(0);
        thread_local!(static LANE: usize = THREADS.fetch_add(1, Relaxed));
        self.0[LANE.with(|lane| *lane) % LANES].clone()
    }
}

/// The sole right to move the allocations of a pool.
///
/// A defragmentation touches every allocation of its pool that is marked as movable. So whoever
/// marks some, having borrowed them, must be alone in doing so.
pub struct RightToMove(Share);

impl RightToMove {
    pub fn take(shares: &Shares) -> Result<Self> {
        let share = shares.take();
        if share.0.owner.is_being_defragmented.swap(true, Acquire) {
            let error = misuse!(
                ERROR_INITIALIZATION_FAILED,
                "the pool is being defragmented already, by a Defragmenter or a Defragmentation"
            );
            return Err(Error(error));
        }
        Ok(Self(share))
    }

    pub fn share(&self) -> &Share {
        &self.0
    }
}

impl Drop for RightToMove {
    fn drop(&mut self) {
        self.0.0.owner.is_being_defragmented.store(false, Release);
    }
}
