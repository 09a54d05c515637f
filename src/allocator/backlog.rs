//! Freed ranges that rejoin the gaps two frees later.
//!
//! A free reads its node, then the node before it, then that one's neighbours in its bin. With more
//! nodes than the cache holds, those are three misses in a row. So in a vast arena a free only asks
//! for the next nodes to be fetched, and takes the step that is due for each of the last two:
//!
//! ```text
//!  free a: fetch a's neighbours
//!  free b: fetch b's neighbours,  fetch the rest for a
//!  free c: fetch c's neighbours,  fetch the rest for b,  merge a
//! ```
//!
//! Counters and records change at once. Only the fast paths ever see an arena with a backlog, since
//! [`ArenaLock`](super::arena::ArenaLock) settles it for everybody else.

#![forbid(unsafe_code)]

use super::allocation::Record;
use crate::host::Ptr;
use crate::placement::Node;

/// The live allocations from which on an arena is vast. Their nodes take 1.5 MiB, which is about
/// what a core's own cache holds.
pub(super) const VAST: u32 = 16 << 10;

#[derive(Default)]
pub(super) struct Backlog {
    newer: Option<Ptr<Node<Record>>>,
    older: Option<Ptr<Node<Record>>>,
}

impl Backlog {
    /// Adds a range, and returns the one whose turn it is to be merged.
    #[inline(always)]
    pub fn advance(&mut self, freed: Ptr<Node<Record>>) -> Option<Ptr<Node<Record>>> {
        freed.fetch_neighbours();
        let newer = self.newer.replace(freed).inspect(|newer| newer.fetch_heir_links());
        core::mem::replace(&mut self.older, newer)
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.newer.is_none()
    }

    pub fn drain(&mut self) -> impl Iterator<Item = Ptr<Node<Record>>> + use<> {
        self.older.take().into_iter().chain(self.newer.take())
    }
}
