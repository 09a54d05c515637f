//! Pages of device memory: where they come from, and when they may be used again.
//!
//! A *slab* is one ordinary allocation, cut into pages. A page goes round these states:
//!
//! ```text
//! free ──take──▶ used by tiles ──last tile leaves──▶ retiring ──its step completes──▶ free
//! ```
//!
//! A page is taken from the oldest slab that has a free one, so that the newer slabs drain when
//! fewer pages are needed.

use core::cell::{Cell, RefCell};

use ash::vk;

use super::tiles::Tile;
use crate::options::KeptOptions;
use crate::shortage::shrinking;
use crate::timeline::Step;
use vma_core::allocator::{Allocation, AllocationFlags, Allocator, Call, INTERNAL, Options, Pool};
use vma_core::device::{Needs, Purpose};
use vma_host::{Linked, Links, List, Ptr, Result, Vec};

/// A pager's first slabs. Larger ones would be kept from the allocator by ever fewer pages.
const FIRST_SLAB: u64 = 4 << 20;
/// An H100 takes 5 ms to allocate this.
const LARGEST_SLAB: u64 = 256 << 20;
/// This bounds the host memory of a slab whose pages are smaller than the standard 64 KiB.
const MOST_PAGES_PER_SLAB: u64 = 1 << 14;

/// The bytes of a new slab beside `held` bytes of others, or less if those are few.
///
/// Each slab is a memory object, of which many drivers allow 4,096. Slabs therefore grow with what is
/// held, so that 8 GiB take about 480, and 64 GiB about 790. If they grew faster, a pager whose
/// limit has fallen would keep much more than that in its last few.
pub fn slab_size(held: u64) -> u64 {
    (held / 128).min(LARGEST_SLAB)
}

/// The memory type that slabs try first. Fails if there is none for their `needs`.
pub fn first_memory_type(allocator: &Allocator, needs: &Needs, options: &Options) -> Result<u32> {
    let of_pool =
        |pool: Ptr<Pool>| Options { memory_type_bits: 1 << pool.memory_type, ..Options::default() };
    allocator.find_memory_type(needs, &options.pool.map_or(*options, of_pool))
}

pub struct Page {
    /// In the list of retiring pages.
    links: Links<Page>,
    /// `None` only while the slab is being made.
    slab: Cell<Option<Ptr<Slab>>>,
    /// While it retires, the step of the batch that unbinds it.
    step: Cell<Step>,
    /// How many tiles use it, apart from the dormant ones.
    tiles: Cell<usize>,
    /// Old tiles whose eviction would have freed nothing, since another tile shares the page. They
    /// wait here for that one, so that later batches need not look at them again.
    dormant: RefCell<List<Tile>>,
    /// How many tiles of resources that wait for their destruction are still bound to it. The
    /// device may be using those, so meanwhile the page gets no other contents.
    pub destroyed_tiles: Cell<usize>,
    pub memory: vk::DeviceMemory,
    pub offset: u64,
    /// Its place among its slab's pages.
    index: usize,
}

pub struct Slab {
    links: Links<Slab>,
    /// Greater than that of every slab that came into use before it.
    serial: Cell<u64>,
    /// One bit for each page, which is set while that is free.
    free: Vec<Cell<u64>>,
    free_count: Cell<usize>,
    /// No word of `free` before this one has a bit set.
    first_free_word: Cell<usize>,
    page_size: u64,
    kind: PageKind,
    pub allocation: Allocation,
    pages: Vec<Page>,
}

/// Names a kind of page. Resources with the same one can use each other's pages.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct PageKind(usize);

/// Those of one kind of page.
struct Slabs {
    /// Those of one page.
    needs: Needs,
    /// The type that its slabs try first.
    memory_type: u32,
    /// Those with a page that is not free, oldest first.
    in_use: List<Slab>,
    /// No slab before this one in `in_use` has a free page. With `None`, none has.
    first_with_room: Option<Ptr<Slab>>,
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
    by_kind: Vec<Slabs>,
    /// In order of step.
    retiring: List<Page>,
    /// Slabs whose pages are all free, which the batch in hand reuses or gives to the allocator.
    empty: List<Slab>,
    slabs_opened: u64,
    allocator: Ptr<Allocator>,
    options: KeptOptions,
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
    /// Whether more than one tile that is not dormant uses it.
    #[inline]
    pub fn is_shared(&self) -> bool {
        self.tiles.get() > 1
    }

    /// The page must be shared, and `tile` one of its own that is in no list.
    pub fn add_dormant(&self, tile: Ptr<Tile>) {
        self.tiles.update(|count| count - 1);
        self.dormant.borrow_mut().push(tile);
    }

    pub fn remove_dormant(&self, tile: Ptr<Tile>) {
        self.tiles.update(|count| count + 1);
        self.dormant.borrow_mut().remove(tile);
    }

    #[inline]
    pub fn last_dormant(&self) -> Option<Ptr<Tile>> {
        self.dormant.borrow().last()
    }

    #[inline]
    fn slab(&self) -> Ptr<Slab> {
        self.slab.get().expect("a page is handed out only by a finished slab")
    }
}

impl Slab {
    /// The index of its first free page, which is then no longer free. There must be one.
    #[inline(always)]
    fn take(&self) -> usize {
        let mut word = self.first_free_word.get();
        while self.free[word].get() == 0 {
            word += 1;
        }
        self.first_free_word.set(word);
        self.free_count.update(|count| count - 1);
        let bits = self.free[word].get();
        self.free[word].set(bits & (bits - 1));
        word * 64 + bits.trailing_zeros() as usize
    }

    #[inline(always)]
    fn put_back(&self, index: usize) {
        self.free[index / 64].update(|bits| bits | 1 << (index % 64));
        self.first_free_word.update(|first| first.min(index / 64));
        self.free_count.update(|count| count + 1);
    }
}

impl Pages {
    pub fn new(allocator: Ptr<Allocator>, options: KeptOptions) -> Self {
        Self {
            bytes: Bytes::default(),
            limit: u64::MAX,
            by_kind: Vec::new(allocator.host),
            retiring: List::default(),
            empty: List::default(),
            slabs_opened: 0,
            allocator,
            options,
        }
    }

    /// The kind of page for a resource whose every page has these requirements.
    pub fn kind_for(&mut self, page: vk::MemoryRequirements, purpose: Purpose) -> Result<PageKind> {
        let needs = Needs::new(page, purpose);
        let memory_type = first_memory_type(&self.allocator, &needs, &self.options)?;

        let traits = |needs: &Needs| {
            (needs.requirements.size, needs.requirements.memory_type_bits, needs.purpose.kind)
        };
        let suits = |slabs: &Slabs| {
            slabs.memory_type == memory_type && traits(&slabs.needs) == traits(&needs)
        };
        if let Some(index) = self.by_kind.iter().position(suits) {
            return Ok(PageKind(index));
        }
        let (in_use, first_with_room) = Default::default();
        self.by_kind.push(Slabs { needs, memory_type, in_use, first_with_room })?;
        Ok(PageKind(self.by_kind.len() - 1))
    }

    /// A free page, counted as used by one tile. Those that are taken in turn tend to be neighbours.
    #[inline]
    pub fn take(&mut self, kind: PageKind) -> Option<Ptr<Page>> {
        let first_with_room = &mut self.by_kind[kind.0].first_with_room;
        let mut slab = (*first_with_room)?;
        while slab.free_count.get() == 0 {
            *first_with_room = slab.links.next();
            slab = (*first_with_room)?;
        }
        let page = slab.part(|slab| &slab.pages[slab.take()]);
        page.tiles.set(1);
        self.bytes.resident += slab.page_size;
        Some(page)
    }

    /// For when [`Self::take`] has found none. The slab is allocated with `flags` as well.
    #[cold]
    pub fn take_from_new_slab(
        &mut self,
        call: Call,
        kind: PageKind,
        flags: AllocationFlags,
    ) -> Result<Ptr<Page>> {
        let slab = match self.empty.iter().find(|slab| slab.kind == kind) {
            Some(slab) => {
                self.empty.remove(slab);
                slab
            }
            None => self.make_slab(call, kind, flags)?,
        };
        self.slabs_opened += 1;
        slab.serial.set(self.slabs_opened);
        let slabs = &mut self.by_kind[kind.0];
        slabs.in_use.push(slab);
        slabs.first_with_room = Some(slab);
        Ok(self.take(kind).expect("a new slab has a free page"))
    }

    fn make_slab(
        &mut self,
        call: Call,
        kind: PageKind,
        flags: AllocationFlags,
    ) -> Result<Ptr<Slab>> {
        // The empty slabs are of other kinds, and the allocator cannot ask a busy pager for them.
        self.trim();
        let (allocation, count) = self.allocate(call, kind, flags)?;
        // SAFETY: nobody else has seen the allocation.
        let slab = self
            .cut(allocation, count as usize, kind)
            .inspect_err(|_| unsafe { self.allocator.free(INTERNAL, allocation) })?;
        slab.pages.iter().for_each(|page| page.slab.set(Some(slab)));
        self.bytes.allocated += count * slab.page_size;
        Ok(slab)
    }

    /// Makes a slab of `count` free pages in `allocation`.
    fn cut(&self, allocation: Allocation, count: usize, kind: PageKind) -> Result<Ptr<Slab>> {
        let (host, page_size) = (self.allocator.host, self.by_kind[kind.0].needs.requirements.size);
        let (memory, start) = (allocation.memory()?.handle, allocation.offset());
        let word = |first: usize| Cell::new(u64::MAX >> (64 - (count - first).min(64)));
        let page = |index| Page {
            links: Links::default(),
            slab: Cell::new(None),
            step: Cell::new(0),
            tiles: Cell::new(0),
            dormant: RefCell::default(),
            destroyed_tiles: Cell::new(0),
            memory,
            offset: start + index as u64 * page_size,
            index,
        };
        let slab = Slab {
            links: Links::default(),
            serial: Cell::new(0),
            free: Vec::collect((0..count).step_by(64).map(word), host)?,
            free_count: Cell::new(count),
            first_free_word: Cell::new(0),
            page_size,
            kind,
            allocation,
            pages: Vec::collect((0..count).map(page), host)?,
        };
        Ptr::new(slab, host)
    }

    /// Memory for a slab, and how many pages it has: fewer when memory is short.
    fn allocate(
        &self,
        call: Call,
        kind: PageKind,
        flags: AllocationFlags,
    ) -> Result<(Allocation, u64)> {
        let mut needs = self.by_kind[kind.0].needs;
        let page_size = needs.requirements.size;
        let wanted = slab_size(self.bytes.allocated).max(FIRST_SLAB).min(self.limit);
        let most = (wanted / page_size).clamp(1, MOST_PAGES_PER_SLAB);
        let options = Options { pinned: true, flags: self.options.flags | flags, ..*self.options };
        shrinking(most, 1, |count| {
            needs.requirements.size = count * page_size;
            // SAFETY: a slab is dedicated to no resource, and the pager's maker vouched for the
            // pool.
            Ok((unsafe { self.allocator.allocate(call, &needs, options) }?, count))
        })
    }

    /// Counts one more tile for a page that is used, or that is retiring.
    #[inline]
    pub fn join(&mut self, page: Ptr<Page>) {
        if page.tiles.replace(page.tiles.get() + 1) == 0 {
            self.retiring.remove(page);
            self.bytes.retiring -= page.slab().page_size;
            self.bytes.resident += page.slab().page_size;
        }
    }

    /// Counts one tile less, which is unbound once `step` is complete. If it is the last that is not
    /// dormant, there may be no dormant ones.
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

    /// Frees the pages whose step has completed, and that no resource is bound to any more.
    pub fn reclaim(&mut self, completed: Step) {
        let due = self.retiring.iter().take_while(|page| page.step.get() <= completed);
        due.filter(|page| page.destroyed_tiles.get() == 0).for_each(|page| self.free(page));
    }

    #[inline(always)]
    fn free(&mut self, page: Ptr<Page>) {
        let slab = page.slab();
        self.retiring.remove(page);
        self.bytes.retiring -= slab.page_size;
        slab.put_back(page.index);
        let slabs = &mut self.by_kind[slab.kind.0];
        if slabs.first_with_room.is_none_or(|first| slab.serial.get() < first.serial.get()) {
            slabs.first_with_room = Some(slab);
        }
        if slab.free_count.get() == slab.pages.len() {
            if slabs.first_with_room == Some(slab) {
                slabs.first_with_room = slab.links.next();
            }
            slabs.in_use.remove(slab);
            self.empty.push(slab);
        }
    }

    pub fn empty_slabs(&self) -> impl Iterator<Item = Ptr<Slab>> + use<> {
        self.empty.iter()
    }

    /// Gives up one of [`Self::empty_slabs`].
    pub fn detach(&mut self, slab: Ptr<Slab>) -> EmptySlab {
        self.empty.remove(slab);
        self.bytes.allocated -= slab.pages.len() as u64 * slab.page_size;
        EmptySlab(slab)
    }

    /// Returns the slabs whose pages are all free to the allocator.
    pub fn trim(&mut self) {
        for slab in self.empty_slabs() {
            self.detach(slab).free(&self.allocator);
        }
    }
}

/// A slab that has left its pager, and can be freed without the pager's lock.
#[must_use]
pub struct EmptySlab(Ptr<Slab>);

impl EmptySlab {
    pub fn free(self, allocator: &Allocator) {
        // SAFETY: no tile is bound to any of the slab's pages, and the slab has left its list.
        unsafe { allocator.free(INTERNAL, self.0.allocation) };
        // SAFETY: no tile or list points to a free page, and the slab has left its list.
        drop(unsafe { self.0.reclaim(allocator.host) });
    }
}
