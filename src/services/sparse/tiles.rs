//! Which tiles have a page, and in what order they were used.
//!
//! Only a resident tile has a record. A resource's [`Table`] finds it in two steps, through a leaf
//! that exists while any of its tiles is resident, so an absent tile costs half a bit.

use core::cell::Cell;
use core::iter;
use core::ops::Range;

use bitflags::bitflags;

use super::SparseResource;
use super::pages::Page;
use super::recycler::Recycler;
use crate::host::{Host, Linked, Links, List, Ptr, Result, Vec};
use crate::services::timeline::Step;

/// A leaf takes 1 KiB, which is what a lone resident tile costs at worst.
const LEAF_TILES: u32 = 128;

bitflags! {
    #[derive(Clone, Copy, Default, PartialEq, Eq)]
    pub struct Marks: u8 {
        /// Never evicted. The only mark that outlives a batch.
        const PINNED = 1 << 0;
        /// The batch has noted what page it had.
        const STAGED = 1 << 1;
        const RELEASED = 1 << 2;
        const TO_PIN = 1 << 3;
        /// Gets a page whose contents the user has yet to write.
        const FRESH = 1 << 4;
        const EVICTED = 1 << 5;
    }
}

#[derive(Default)]
pub struct Tile {
    /// In [`Tiles::by_age`], or in the recycler.
    links: Links<Tile>,
    /// `None` only during a batch, and in the recycler.
    pub page: Cell<Option<Ptr<Page>>>,
    resource: Cell<Option<Ptr<SparseResource>>>,
    /// The step of the latest batch that named it.
    pub used: Cell<Step>,
    pub number: Cell<u32>,
    pub marks: Cell<Marks>,
}

struct Leaf {
    links: Links<Leaf>,
    count: Cell<u32>,
    tiles: [Cell<Option<Ptr<Tile>>>; LEAF_TILES as usize],
}

/// The records of one resource's tiles, by number.
pub struct Table(Vec<Cell<Option<Ptr<Leaf>>>>);

/// The records of all of a pager's resources.
pub struct Tiles {
    /// Those that may be evicted, least recently used first.
    pub by_age: List<Tile>,
    records: Recycler<Tile>,
    leaves: Recycler<Leaf>,
}

impl Linked for Tile {
    fn links(&self) -> &Links<Self> {
        &self.links
    }
}

impl Linked for Leaf {
    fn links(&self) -> &Links<Self> {
        &self.links
    }
}

impl Default for Leaf {
    fn default() -> Self {
        let tiles = [const { Cell::new(None) }; _];
        Self { links: Links::default(), count: Cell::new(0), tiles }
    }
}

impl Tile {
    #[inline]
    pub fn resource(&self) -> Ptr<SparseResource> {
        self.resource.get().expect("a record in use has a resource")
    }

    #[inline]
    pub fn has(&self, marks: Marks) -> bool {
        self.marks.get().intersects(marks)
    }

    #[inline]
    pub fn mark(&self, marks: Marks) {
        self.marks.set(self.marks.get() | marks);
    }
}

impl Table {
    pub fn new(tile_count: u32, host: Host) -> Result<Self> {
        let count = tile_count.div_ceil(LEAF_TILES) as usize;
        let mut leaves = Vec::new(host);
        leaves.reserve(count)?;
        leaves.fill(iter::repeat_n(Cell::new(None), count));
        Ok(Self(leaves))
    }

    #[inline]
    fn leaf(&self, number: u32) -> &Cell<Option<Ptr<Leaf>>> {
        &self.0[(number / LEAF_TILES) as usize]
    }

    /// The records among `numbers`. The one last yielded may be removed meanwhile.
    #[inline]
    pub fn within(&self, mut numbers: Range<u32>) -> impl Iterator<Item = Ptr<Tile>> {
        iter::from_fn(move || {
            loop {
                let number = numbers.next()?;
                match self.leaf(number).get().map(|leaf| leaf.slot(number).get()) {
                    Some(Some(tile)) => return Some(tile),
                    Some(None) => {}
                    None => numbers.start = (number | (LEAF_TILES - 1)).saturating_add(1),
                }
            }
        })
    }
}

impl Leaf {
    #[inline]
    fn slot(&self, number: u32) -> &Cell<Option<Ptr<Tile>>> {
        &self.tiles[(number % LEAF_TILES) as usize]
    }
}

impl Tiles {
    pub fn new(host: Host) -> Self {
        Self { by_age: List::default(), records: Recycler::new(host), leaves: Recycler::new(host) }
    }

    /// A tile's record. A new one has no page and no marks.
    #[inline]
    pub fn find_or_add(&mut self, resource: Ptr<SparseResource>, number: u32) -> Result<Ptr<Tile>> {
        let entry = resource.table.leaf(number);
        if let Some(tile) = entry.get().and_then(|leaf| leaf.slot(number).get()) {
            return Ok(tile);
        }
        let tile = self.records.take()?;
        let leaf = match entry.get() {
            Some(leaf) => leaf,
            None => self.leaves.take().inspect_err(|_| self.records.put(tile))?,
        };
        entry.set(Some(leaf));
        leaf.count.set(leaf.count.get() + 1);
        leaf.slot(number).set(Some(tile));
        tile.resource.set(Some(resource));
        tile.number.set(number);
        tile.marks.set(Marks::empty());
        Ok(tile)
    }

    /// Forgets a tile that has no page and is not in [`Self::by_age`].
    #[inline]
    pub fn remove(&mut self, tile: Ptr<Tile>) {
        let (resource, number) = (tile.resource(), tile.number.get());
        let entry = resource.table.leaf(number);
        let leaf = entry.get().expect("a record keeps its leaf");
        leaf.slot(number).set(None);
        if leaf.count.replace(leaf.count.get() - 1) == 1 {
            entry.set(None);
            self.leaves.put(leaf);
        }
        self.records.put(tile);
    }

    /// # Safety
    /// Neither this nor any table that it has added to may be used again.
    pub unsafe fn release(&self) {
        // SAFETY: only those point to records and leaves.
        unsafe {
            self.records.release();
            self.leaves.release();
        }
    }
}
