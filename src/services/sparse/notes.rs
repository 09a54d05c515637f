//! The tiles that a batch has touched, each with the page that it had before.

#![forbid(unsafe_code)]

use core::ops::Range;

use super::pages::Page;
use super::tiles::{Marks, Tile};
use crate::host::{Host, Ptr, Result, Vec};

#[derive(Clone, Copy)]
pub struct Change {
    /// The resource's serial number and the tile's number: sorting by it brings neighbours together.
    pub key: u64,
    pub tile: Ptr<Tile>,
    pub old: Option<Ptr<Page>>,
}

/// Empty between batches. The other vectors are scratch space, kept for their capacity.
pub struct Notes {
    pub changes: Vec<Change>,
    /// The pages of the share in hand.
    pub sources: Vec<Ptr<Page>>,
    /// The first key and the indices of changes whose keys follow one another.
    stretches: Vec<(u64, Range<usize>)>,
    unsorted: Vec<Change>,
}

impl Change {
    #[inline]
    pub fn rebinds(&self) -> bool {
        self.tile.page.get() != self.old
    }
}

impl Notes {
    pub fn new(host: Host) -> Self {
        Self {
            changes: Vec::new(host),
            sources: Vec::new(host),
            stretches: Vec::new(host),
            unsorted: Vec::new(host),
        }
    }

    /// Notes the tile that `find` gives, unless that has been done. Do so before changing it.
    #[inline(always)]
    pub fn stage(&mut self, find: impl FnOnce() -> Result<Ptr<Tile>>) -> Result<Ptr<Tile>> {
        // Room comes first: a new record that could not be noted would never be removed.
        self.changes.reserve(1)?;
        let tile = find()?;
        if !tile.has(Marks::STAGED) {
            tile.mark(Marks::STAGED);
            let key = u64::from(tile.resource().serial) << u32::BITS | u64::from(tile.number.get());
            self.changes.push(Change { key, tile, old: tile.page.get() })?;
        }
        Ok(tile)
    }

    /// Sorts the changes from `first` on by key, and returns where they end.
    pub fn sort_from(&mut self, first: usize) -> Result<usize> {
        let changes = &mut self.changes[first..];
        // They come a row at a time, and there are far fewer rows to sort than tiles.
        self.stretches.clear();
        let mut end = 0;
        for stretch in changes.chunk_by(|one, next| one.key + 1 == next.key) {
            let start = end;
            end += stretch.len();
            self.stretches.push((stretch[0].key, start..end))?;
        }
        if self.stretches.is_sorted_by_key(|&(key, _)| key) {
            return Ok(first + end);
        }
        self.stretches.sort_unstable_by_key(|&(key, _)| key);

        self.unsorted.clear();
        self.unsorted.extend_from_slice(changes)?;
        let order = self.stretches.iter().flat_map(|(_, indices)| indices.clone());
        order.enumerate().for_each(|(to, from)| changes[to] = self.unsorted[from]);
        Ok(first + end)
    }
}
