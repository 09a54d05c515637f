//! The atomics that the library uses, named in one place so that loom can stand in for them.

pub use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release, SeqCst};
pub use core::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32, AtomicU64};
