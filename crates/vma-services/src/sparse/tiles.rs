//! Which tiles have a page, and in what order they were used.
//!
//! Only a resident tile has a record, which its resource's [`TileTable`] finds by hashing. So the
//! size of a resource costs no host memory, and tiles that lie far apart still share cache lines
//! here.

use core::cell::Cell;
use core::iter;

use bitflags::bitflags;

use super::SparseResource;
use super::layout::Area;
use super::pages::Page;
use crate::timeline::Step;
use vma_host::{GOLDEN_RATIO, Host, Linked, Links, List, Ptr, Result, Storage, Vec};

/// How many records are asked of the host at once.
const RECORDS_PER_ARRAY: usize = 128;
const FEWEST_BUCKETS: usize = 64;
/// A look-up is quick while its bucket is likely to hold no other tile.
const BUCKETS_PER_TILE: usize = 4;
/// This many neighbouring tiles go to neighbouring buckets.
const GROUP_TILES: u32 = 16;

bitflags! {
    #[derive(Clone, Copy, Default, PartialEq, Eq)]
    pub struct Marks: u8 {
        /// Never evicted. This mark outlives a batch.
        const PINNED = 1 << 0;
        const RELEASED = 1 << 1;
        const TO_PIN = 1 << 2;
        /// Gets a page whose contents the user has yet to write.
        const FRESH = 1 << 3;
        const EVICTED = 1 << 4;
        /// In its page's list of dormant tiles, and so not noted. This mark outlives a batch too.
        const DORMANT = 1 << 5;
    }
}

type Link = Cell<Option<Ptr<Tile>>>;

#[derive(Default)]
pub struct Tile {
    /// In [`Tiles::by_age`], or among its page's dormant tiles.
    links: Links<Tile>,
    /// The next in its bucket, or the next vacant record.
    next: Link,
    /// `None` only during a batch, and while the record is vacant.
    pub page: Cell<Option<Ptr<Page>>>,
    resource: Cell<Option<Ptr<SparseResource>>>,
    /// The step of the latest batch that named it.
    pub used: Cell<Step>,
    /// One more than its index among the batch's changes, or zero if it is not among them.
    note: Cell<usize>,
    pub number: Cell<u32>,
    pub marks: Cell<Marks>,
}

/// The records of one resource's tiles, by number.
///
/// This is not the host's hash table because it keeps neighbouring tiles in neighbouring buckets.
/// With that one, the benchmark `sparse-tiles` takes one and a half times as long or more.
pub struct TileTable {
    /// Their number is a power of two.
    buckets: Vec<Link>,
    len: usize,
}

/// The records of all of a pager's resources: as many as were ever in use together.
pub struct Tiles {
    /// Those that may be evicted, least recently used first.
    pub by_age: List<Tile>,
    vacant: Link,
    storage: Storage,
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

    /// Whether it lies `distance` tiles after `other`.
    #[inline]
    pub fn follows(&self, other: &Self, distance: u32) -> bool {
        self.number.get() == other.number.get() + distance && self.resource == other.resource
    }

    /// Where the batch in hand has noted what page it had.
    #[inline]
    pub fn note(&self) -> Option<usize> {
        self.note.get().checked_sub(1)
    }

    #[inline]
    pub fn set_note(&self, index: Option<usize>) {
        self.note.set(index.map_or(0, |index| index + 1));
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

impl TileTable {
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
    pub fn find(&self, number: u32) -> Option<Ptr<Tile>> {
        chain(self.bucket(number)).find(|tile| tile.number.get() == number)
    }

    /// In no particular order.
    pub fn all(&self) -> impl Iterator<Item = Ptr<Tile>> {
        self.buckets.iter().flat_map(chain)
    }

    /// Visits the records within `area`, in no particular order, each with its index in the area.
    #[inline(always)]
    pub fn visit(&self, area: &Area, mut visit: impl FnMut(Ptr<Tile>, u32) -> Result) -> Result {
        if area.tile_count() as usize > self.buckets.len() {
            return self.sift(area, &mut visit);
        }
        let mut index = 0;
        area.for_rows(|row| {
            for number in row {
                self.find(number).map_or(Ok(()), |tile| visit(tile, index))?;
                index += 1;
            }
            Ok(())
        })
    }

    /// For an area that is mostly not resident, whose size then costs nothing.
    #[cold]
    fn sift(&self, area: &Area, visit: &mut dyn FnMut(Ptr<Tile>, u32) -> Result) -> Result {
        self.all().try_for_each(|tile| {
            area.index_of(tile.number.get()).map_or(Ok(()), |index| visit(tile, index))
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
        Self { by_age: List::default(), vacant: Link::default(), storage: Storage::new(host) }
    }

    /// A tile's record in `table`, which is the resource's. A new one has no page, marks or note.
    #[inline(always)]
    pub fn find_or_add(
        &mut self,
        resource: Ptr<SparseResource>,
        table: &mut TileTable,
        number: u32,
    ) -> Result<Ptr<Tile>> {
        if let Some(tile) = table.find(number) {
            return Ok(tile);
        }
        if table.len >= table.buckets.len() / BUCKETS_PER_TILE {
            table.grow(self.storage.host())?;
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
        let records = unsafe { self.storage.add_array(RECORDS_PER_ARRAY, |_| Tile::default()) }?;
        let record = |index: usize| records.part(|all| &all[index]);
        (0..RECORDS_PER_ARRAY).rev().for_each(|index| self.recycle(record(index)));
        Ok(record(0))
    }

    /// Moves a tile of [`Self::by_age`] that is not noted to its page, which must be shared.
    pub fn make_dormant(&mut self, tile: Ptr<Tile>, page: &Page) {
        self.by_age.remove(tile);
        tile.mark(Marks::DORMANT);
        page.add_dormant(tile);
    }

    /// Undoes [`Self::make_dormant`], before which `next` followed the tile.
    pub fn put_back(&mut self, tile: Ptr<Tile>, next: Option<Ptr<Tile>>) {
        self.wake(tile);
        self.by_age.remove(tile);
        self.by_age.insert_before(tile, next);
    }

    /// If `tile` is dormant, makes it the first to be evicted again.
    #[inline(always)]
    pub fn wake(&mut self, tile: Ptr<Tile>) {
        if tile.has(Marks::DORMANT)
            && let Some(page) = tile.page.get()
        {
            page.remove_dormant(tile);
            tile.marks.set(tile.marks.get() - Marks::DORMANT);
            self.by_age.insert_before(tile, self.by_age.first());
        }
    }

    /// Call this before a tile leaves `page`, so that its dormant tiles still have one to wait for.
    #[inline(always)]
    pub fn wake_last_dormant(&mut self, page: &Page) {
        if !page.is_shared()
            && let Some(tile) = page.last_dormant()
        {
            self.wake(tile);
        }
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
        unsafe { self.storage.release() }
    }
}
