//! The tiles that a batch has touched, each with the page that it had before.

#![forbid(unsafe_code)]

use super::pages::Page;
use super::tiles::{Tile, Tiles};
use vma_host::{Host, Ptr, Result, Vec};

#[derive(Clone, Copy)]
pub struct Change {
    pub tile: Ptr<Tile>,
    pub old: Option<Ptr<Page>>,
}

/// Empty between batches. `changes[index].tile.note() == Some(index)`
pub struct Notes {
    pub changes: Vec<Change>,
    /// The pages of the share in hand.
    pub sources: Vec<Ptr<Page>>,
    /// The tiles that the batch has made dormant, each with the one that followed it in age.
    pub dormant: Vec<(Ptr<Tile>, Option<Ptr<Tile>>)>,
}

impl Change {
    #[inline]
    pub fn rebinds(&self) -> bool {
        self.tile.page.get() != self.old
    }
}

impl Notes {
    pub fn new(host: Host) -> Self {
        Self { changes: Vec::new(host), sources: Vec::new(host), dormant: Vec::new(host) }
    }

    /// Notes the tile that `find` gives, unless that has been done. Do so before changing it.
    #[inline(always)]
    pub fn add(
        &mut self,
        tiles: &mut Tiles,
        find: impl FnOnce(&mut Tiles) -> Result<Ptr<Tile>>,
    ) -> Result<Ptr<Tile>> {
        // Room comes first: a new record that could not be noted would never be removed.
        self.changes.reserve(1)?;
        let tile = find(tiles)?;
        if tile.note().is_none() {
            tiles.wake(tile);
            tile.set_note(Some(self.changes.len()));
            self.changes.push(Change { tile, old: tile.page.get() })?;
        }
        Ok(tile)
    }

    /// Reorders the changes from `first` on so that neighbouring tiles follow one another, and
    /// returns where they end. Unlike a sort, this costs a lone tile just two look-ups.
    pub fn line_up(&mut self, first: usize) -> usize {
        let changes = &mut *self.changes;
        let mut next = first;
        while let Some(&Change { mut tile, .. }) = changes.get(next) {
            let resource = tile.resource();
            let table = resource.table.borrow();
            // The tile on one side, if it has yet to get its place. None has the number `u32::MAX`.
            let waiting = |tile: &Tile, side, next| {
                let neighbour = table.find(tile.number.get().wrapping_add_signed(side));
                neighbour.filter(|neighbour| neighbour.note() >= Some(next))
            };
            while let Some(left) = waiting(&tile, -1, next) {
                tile = left;
            }
            loop {
                if let Some(index) = tile.note().filter(|&index| index != next) {
                    swap(changes, next, index);
                }
                next += 1;
                // The tiles of one region are in line already.
                for change in &changes[next..] {
                    if !change.tile.follows(&tile, 1) {
                        break;
                    }
                    (tile, next) = (change.tile, next + 1);
                }
                let Some(right) = waiting(&tile, 1, next) else { break };
                tile = right;
            }
        }
        next
    }
}

/// Exchanges two changes, and their tiles' notes.
#[inline]
fn swap(changes: &mut [Change], one: usize, other: usize) {
    changes.swap(one, other);
    [one, other].into_iter().for_each(|index| changes[index].tile.set_note(Some(index)));
}
