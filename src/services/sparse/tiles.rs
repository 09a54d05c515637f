//! Which tiles have a page, and in what order they were used.
//!
//! Only a resident tile has a record, which its resource's [`Table`] finds by hashing. So the size
//! of a resource costs no host memory, and tiles that lie far apart still share cache lines here.

use core::cell::Cell;
use core::iter;
use core::ops::Range;

use bitflags::bitflags;

use super::SparseResource;
use super::pages::Page;
use crate::host::{GOLDEN_RATIO, Host, Linked, Links, List, Ptr, Region, Result, Vec};
use crate::services::timeline::Step;

/// How many records are asked of the host at once.
const RECORDS_PER_BATCH: usize = 128;
const FEWEST_BUCKETS: usize = 64;
/// A look-up is quick while its bucket is likely to hold no other tile.
const BUCKETS_PER_TILE: usize = 4;
/// This many neighbouring tiles go to neighbouring buckets.
const GROUP_TILES: u32 = 16;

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

type Link = Cell<Option<Ptr<Tile>>>;

#[derive(Default)]
pub struct Tile {
    /// In [`Tiles::by_age`].
    links: Links<Tile>,
    /// The next in its bucket, or the next vacant record.
    next: Link,
    /// `None` only during a batch, and while the record is vacant.
    pub page: Cell<Option<Ptr<Page>>>,
    resource: Cell<Option<Ptr<SparseResource>>>,
    /// The step of the latest batch that named it.
    pub used: Cell<Step>,
    pub number: Cell<u32>,
    pub marks: Cell<Marks>,
}

/// The records of one resource's tiles, by number.
pub struct Table {
    /// Their number is a power of two.
    buckets: Vec<Link>,
    len: usize,
}

/// The records of all of a pager's resources: as many as were ever in use together.
pub struct Tiles {
    /// Those that may be evicted, least recently used first.
    pub by_age: List<Tile>,
    vacant: Link,
    region: Region,
}

impl Linked for Tile {
    fn links(&self) -> &Links<Self> {
        &self.links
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

/// The records from `first` on. The one last yielded may be put elsewhere meanwhile.
#[inline]
fn chain(first: &Link) -> impl Iterator<Item = Ptr<Tile>> {
    iter::successors(first.get(), |tile| tile.next.get())
}

#[inline]
fn prepend(first: &Link, tile: Ptr<Tile>) {
    tile.next.set(first.replace(Some(tile)));
}

impl Table {
    pub fn new(host: Host) -> Result<Self> {
        Self::with_buckets(FEWEST_BUCKETS, host)
    }

    fn with_buckets(count: usize, host: Host) -> Result<Self> {
        Ok(Self { buckets: Vec::collect(iter::repeat_n(Cell::new(None), count), host)?, len: 0 })
    }

    #[inline]
    fn bucket(&self, number: u32) -> &Link {
        let group = u64::from(number / GROUP_TILES).wrapping_mul(GOLDEN_RATIO);
        let first = (group >> u32::BITS) as u32;
        &self.buckets[first.wrapping_add(number) as usize & (self.buckets.len() - 1)]
    }

    #[inline]
    fn find(&self, number: u32) -> Option<Ptr<Tile>> {
        chain(self.bucket(number)).find(|tile| tile.number.get() == number)
    }

    /// In no particular order.
    pub fn all(&self) -> impl Iterator<Item = Ptr<Tile>> {
        self.buckets.iter().flat_map(chain)
    }

    /// The records among `numbers`, in no particular order.
    #[inline]
    pub fn within(&self, numbers: Range<u32>) -> impl Iterator<Item = Ptr<Tile>> {
        // A buffer is one row, which may have far more tiles than the table has buckets.
        let mut to_find = numbers.clone();
        let mut to_sift = (numbers.len() > self.buckets.len()).then(|| self.all());
        iter::from_fn(move || match &mut to_sift {
            None => to_find.find_map(|number| self.find(number)),
            Some(all) => all.find(|tile| numbers.contains(&tile.number.get())),
        })
    }

    #[cold]
    fn grow(&mut self, host: Host) -> Result {
        let larger = Self::with_buckets(self.buckets.len() * 2, host)?;
        self.all().for_each(|tile| prepend(larger.bucket(tile.number.get()), tile));
        self.buckets = larger.buckets;
        Ok(())
    }
}

impl Tiles {
    pub fn new(host: Host) -> Self {
        Self { by_age: List::default(), vacant: Link::default(), region: Region::new(host) }
    }

    /// A tile's record. A new one has no page and no marks.
    #[inline(always)]
    pub fn find_or_add(&mut self, resource: Ptr<SparseResource>, number: u32) -> Result<Ptr<Tile>> {
        let mut table = resource.table.borrow_mut();
        if let Some(tile) = table.find(number) {
            return Ok(tile);
        }
        if table.len >= table.buckets.len() / BUCKETS_PER_TILE {
            table.grow(self.region.host())?;
        }
        let tile = self.vacant.get().map_or_else(|| self.add_records(), Ok)?;
        self.vacant.set(tile.next.get());
        prepend(table.bucket(number), tile);
        table.len += 1;
        tile.resource.set(Some(resource));
        tile.number.set(number);
        tile.marks.set(Marks::empty());
        Ok(tile)
    }

    /// Returns the first of the new vacant records.
    #[cold]
    fn add_records(&mut self) -> Result<Ptr<Tile>> {
        // SAFETY: the closure ignores its argument.
        let records = unsafe { self.region.add_array(RECORDS_PER_BATCH, |_| Tile::default()) }?;
        let record = |index: usize| records.part(|all| &all[index]);
        (0..RECORDS_PER_BATCH).rev().for_each(|index| self.recycle(record(index)));
        Ok(record(0))
    }

    /// Forgets a tile that has no page and is not in [`Self::by_age`].
    #[inline]
    pub fn remove(&mut self, tile: Ptr<Tile>) {
        let resource = tile.resource();
        let mut table = resource.table.borrow_mut();
        let bucket = table.bucket(tile.number.get());
        if bucket.get() == Some(tile) {
            bucket.set(tile.next.get());
        } else if let Some(before) = chain(bucket).find(|other| other.next.get() == Some(tile)) {
            before.next.set(tile.next.get());
        }
        table.len -= 1;
        self.recycle(tile);
    }

    /// [`Self::remove`] for a tile whose table is not used again.
    #[inline]
    pub fn recycle(&mut self, tile: Ptr<Tile>) {
        prepend(&self.vacant, tile);
    }

    /// # Safety
    /// Neither this nor any table that it has added to may be used again.
    pub unsafe fn release(&self) {
        // SAFETY: only those point to records.
        unsafe { self.region.release() }
    }
}
