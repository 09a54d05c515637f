//! What threads share memory through, named in one place so that loom can stand in for it.

#[cfg(not(loom))]
pub use core::cell::Cell;
pub use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release, SeqCst};
#[cfg(not(loom))]
pub use core::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32, AtomicU64};

/// Under loom, this also checks that a lock orders all uses of it.
#[cfg(loom)]
pub use loom::cell::Cell;
#[cfg(loom)]
pub use loom::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32, AtomicU64};
