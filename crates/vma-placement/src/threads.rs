//! When threads may share spans.
//!
//! This crate keeps its links in plain cells and takes no lock, so by themselves its types stay on
//! one thread. A layer that guards them with a lock says so once, on the data that it keeps in nodes.

#![expect(unsafe_code)]

use super::{Node, Span, SpanGroup};

/// Data for nodes whose spans are shared between threads.
///
/// # Safety
/// Every span with such nodes must have one lock at any time, which is held whenever the span, its
/// nodes or the group that lists it are used. Without the lock, the user of a range may read its
/// offset, size, kind and alignment, as long as that range is not being placed or freed.
pub unsafe trait PlacedUnderLock: Sync {}

// SAFETY: whoever implements `PlacedUnderLock` promises that a lock orders all uses of the cells.
unsafe impl<T: PlacedUnderLock> Sync for Node<T> {}
// SAFETY: as for `Node`.
unsafe impl<T: PlacedUnderLock> Sync for Span<T> {}
// SAFETY: as for `Node`.
unsafe impl<T: PlacedUnderLock> Sync for SpanGroup<T> {}
