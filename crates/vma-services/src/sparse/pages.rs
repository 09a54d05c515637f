//! Pages of device memory: where they come from, and when they may be used again.
//!
//! A *slab* is one ordinary allocation, cut into up to 64 pages. A page goes round these states:
//!
//! ```text
//! free ──take──▶ used by tiles ──last tile leaves──▶ retiring ──its step completes──▶ free
//! ```

use core::array;
use core::cell::Cell;

use ash::vk;

use crate::shortage::shrinking;
use crate::timeline::Step;
use vma_core::allocator::{Allocation, Allocator, Call, Options};
use vma_core::device::{Needs, Purpose};
use vma_host::{Box, Linked, Links, List, Ptr, Result, Vec};

const MOST_PAGES_PER_SLAB: usize = u64::BITS as usize;
/// 64 pages of the standard size. Larger slabs would be kept from the allocator by ever fewer pages.
const MOST_BYTES_PER_SLAB: u64 = 4 << 20;

pub struct Page {
    /// In the list of retiring pages.
    links: Links<Page>,
    /// `None` only while the slab is being made.
    slab: Cell<Option<Ptr<Slab>>>,
    /// While it retires, the step of the batch that unbinds it.
    step: Cell<Step>,
    /// How many tiles use it.
    tiles: Cell<usize>,
    pub memory: vk::DeviceMemory,
    pub offset: u64,
    /// Its bit in its slab's masks.
    bit: u64,
}

struct Slab {
    /// In one of its shelf's lists, unless it has no free page.
    links: Links<Slab>,
    /// One bit for each page that is free, and for each that exists.
    free: Cell<u64>,
    all: u64,
    page_size: u64,
    shelf: ShelfId,
    allocation: Allocation,
    pages: [Page; MOST_PAGES_PER_SLAB],
}

/// Names a kind of page. Resources with the same one can use each other's pages.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct ShelfId(usize);

struct Shelf {
    /// Those of one page.
    needs: Needs,
    /// The type that its slabs try first.
    memory_type: u32,
    partial: List<Slab>,
    empty: List<Slab>,
}

/// `resident + retiring + free = allocated`
#[derive(Clone, Copy, Default)]
pub struct Bytes {
    pub resident: u64,
    pub retiring: u64,
    pub allocated: u64,
}

/// How far the list of retiring pages reached at some time.
#[derive(Clone, Copy)]
pub struct Bookmark(Option<Ptr<Page>>);

pub struct Pages {
    pub bytes: Bytes,
    /// The most bytes that should be resident after the batch in hand.
    pub limit: u64,
    shelves: Vec<Shelf>,
    /// In order of step.
    retiring: List<Page>,
    allocator: Ptr<Allocator>,
    options: Options,
}

impl Linked for Page {
    fn links(&self) -> &Links<Self> {
        &self.links
    }
}

impl Linked for Slab {
    fn links(&self) -> &Links<Self> {
        &self.links
    }
}

impl Page {
    pub fn is_used(&self) -> bool {
        self.tiles.get() > 0
    }

    #[inline]
    fn slab(&self) -> Ptr<Slab> {
        self.slab.get().expect("a page is handed out only by a finished slab")
    }
}

impl Pages {
    pub fn new(allocator: Ptr<Allocator>, options: Options) -> Self {
        Self {
            bytes: Bytes::default(),
            limit: u64::MAX,
            shelves: Vec::new(allocator.host),
            retiring: List::default(),
            allocator,
            options,
        }
    }

    /// The shelf for a resource whose every page has these requirements.
    pub fn shelf_for(&mut self, page: vk::MemoryRequirements, purpose: Purpose) -> Result<ShelfId> {
        let needs = Needs::new(page, purpose);
        let mut options = self.options;
        if let Some(pool) = options.pool {
            options = Options { memory_type_bits: 1 << pool.memory_type, ..Options::default() };
        }
        let memory_type = self.allocator.find_memory_type(&needs, &options)?;

        let kind = |needs: &Needs| {
            (needs.requirements.size, needs.requirements.memory_type_bits, needs.purpose.kind)
        };
        let suits =
            |shelf: &Shelf| shelf.memory_type == memory_type && kind(&shelf.needs) == kind(&needs);
        if let Some(index) = self.shelves.iter().position(suits) {
            return Ok(ShelfId(index));
        }
        let (partial, empty) = Default::default();
        self.shelves.push(Shelf { needs, memory_type, partial, empty })?;
        Ok(ShelfId(self.shelves.len() - 1))
    }

    /// A free page, counted as used by one tile. Those that are taken in turn tend to be neighbours.
    #[inline]
    pub fn take(&mut self, call: Call, shelf: ShelfId) -> Result<Ptr<Page>> {
        let slab = match self.shelves[shelf.0].partial.first() {
            Some(slab) => slab,
            None => self.open_slab(call, shelf)?,
        };
        let free = slab.free.get();
        slab.free.set(free & (free - 1));
        if slab.free.get() == 0 {
            self.shelves[shelf.0].partial.remove(slab);
        }
        let page = slab.part(|slab| &slab.pages[free.trailing_zeros() as usize]);
        page.tiles.set(1);
        self.bytes.resident += slab.page_size;
        Ok(page)
    }

    #[cold]
    fn open_slab(&mut self, call: Call, shelf: ShelfId) -> Result<Ptr<Slab>> {
        let slab =
            self.shelves[shelf.0].empty.take().map_or_else(|| self.make_slab(call, shelf), Ok)?;
        self.shelves[shelf.0].partial.push(slab);
        Ok(slab)
    }

    fn make_slab(&mut self, call: Call, shelf: ShelfId) -> Result<Ptr<Slab>> {
        let place = self.allocator.host.empty_box()?;
        let (allocation, count) = self.allocate(call, shelf)?;
        let page_size = self.shelves[shelf.0].needs.requirements.size;
        let all = u64::MAX >> (u64::from(u64::BITS) - count);
        let memory = allocation.memory()?.handle;
        let slab = Slab {
            links: Links::default(),
            free: Cell::new(all),
            all,
            page_size,
            shelf,
            allocation,
            pages: array::from_fn(|slot| Page {
                links: Links::default(),
                slab: Cell::new(None),
                step: Cell::new(0),
                tiles: Cell::new(0),
                memory,
                offset: allocation.offset() + slot as u64 * page_size,
                bit: 1 << slot,
            }),
        };
        let slab = Ptr::leak(Box::write(place, slab));
        slab.pages.iter().for_each(|page| page.slab.set(Some(slab)));
        self.bytes.allocated += count * page_size;
        Ok(slab)
    }

    /// Memory for a slab, and how many pages it has: fewer when memory is short.
    fn allocate(&self, call: Call, shelf: ShelfId) -> Result<(Allocation, u64)> {
        let mut needs = self.shelves[shelf.0].needs;
        let page_size = needs.requirements.size;
        let most =
            (MOST_BYTES_PER_SLAB.min(self.limit) / page_size).clamp(1, MOST_PAGES_PER_SLAB as u64);
        let options = Options { pinned: true, ..self.options };
        shrinking(most, 1, |count| {
            needs.requirements.size = count * page_size;
            Ok((self.allocator.allocate(call, &needs, options)?, count))
        })
    }

    /// Counts one more tile for a page that is used, or that the batch in hand has retired.
    #[inline]
    pub fn join(&mut self, page: Ptr<Page>) {
        if page.tiles.replace(page.tiles.get() + 1) == 0 {
            self.retiring.remove(page);
            self.bytes.retiring -= page.slab().page_size;
            self.bytes.resident += page.slab().page_size;
        }
    }

    /// Counts one tile less, which is unbound once `step` is complete.
    #[inline]
    pub fn leave(&mut self, page: Ptr<Page>, step: Step) {
        if page.tiles.replace(page.tiles.get() - 1) == 1 {
            page.step.set(step);
            self.retiring.push(page);
            self.bytes.retiring += page.slab().page_size;
            self.bytes.resident -= page.slab().page_size;
        }
    }

    pub fn bookmark(&self) -> Bookmark {
        Bookmark(self.retiring.last())
    }

    /// Frees the pages that have retired since `bookmark`, none of which was ever bound.
    pub fn free_since(&mut self, bookmark: Bookmark) {
        while let Some(page) = self.retiring.last().filter(|&last| Some(last) != bookmark.0) {
            self.free(page);
        }
    }

    pub fn reclaim(&mut self, completed: Step) {
        while let Some(page) = self.retiring.first().filter(|page| page.step.get() <= completed) {
            self.free(page);
        }
    }

    #[inline(always)]
    fn free(&mut self, page: Ptr<Page>) {
        let slab = page.slab();
        self.retiring.remove(page);
        self.bytes.retiring -= slab.page_size;
        let free = slab.free.get() | page.bit;
        if slab.free.replace(free) == 0 {
            self.shelves[slab.shelf.0].partial.push(slab);
        }
        if free == slab.all {
            let shelf = &mut self.shelves[slab.shelf.0];
            shelf.partial.remove(slab);
            shelf.empty.push(slab);
        }
    }

    /// Returns the slabs whose pages are all free to the allocator.
    pub fn trim(&mut self, call: Call) {
        for shelf in self.shelves.iter_mut() {
            while let Some(slab) = shelf.empty.take() {
                self.bytes.allocated -= u64::from(slab.all.count_ones()) * slab.page_size;
                self.allocator.free(call, slab.allocation);
                // SAFETY: no tile or list points to a free page, and the slab has left its list.
                drop(unsafe { slab.reclaim(self.allocator.host) });
            }
        }
    }
}
