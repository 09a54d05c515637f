//! Buffer ranges: parts of shared `VkBuffer`s, placed as allocations are placed in blocks.
//!
//! [`recipe`] makes the buffers and [`ledger`] keeps their books. This file puts a lock around the
//! books, and calls the driver and the host while it is not held. [`frames`] builds on all three.

mod frames;
mod ledger;
mod recent;
mod recipe;
mod stride;
mod usage;

use core::{iter, ptr};

pub use frames::FrameMemory;
pub use ledger::{Range, RangeNode, Totals};
pub use recipe::Place;
pub use usage::Usage;

use super::shortage::{is_shortage, shrinking};
use super::timeline::{Garbage, Step, Timeline};
use ledger::{InBuffer, Ledger, SharedBuffer};
use recipe::Recipe;
use stride::Stride;
use vma_core::allocator::{Allocator, Call, Options};
use vma_core::device::Direction;
use vma_host::{Box, Guard, Lock, Ptr, Region, Result, misuse};
use vma_placement::{Alignment, Batch, Effort, Group, Request, Span, Strategy};

/// Unless the user sets a size, the first buffer has this many bytes, and each later one as many as
/// all before it together.
const FIRST_BUFFER: u64 = 1 << 20;
/// While memory is short, a first buffer whose size the user has left open may be as small as this.
const SMALLEST_FIRST_BUFFER: u64 = 4 << 10;
/// Where the growth stops: a quarter of a default block, so that buffers still share blocks.
const LARGEST_BUFFER: u64 = 64 << 20;

/// A `VmaxBufferPoolCreateInfo`, not yet checked.
pub struct BufferPoolInfo<'a> {
    pub timeline: Option<Ptr<Timeline>>,
    pub usage: Usage,
    pub min_alignment: u64,
    /// Of the first buffer, and the least of any other. Zero is [`FIRST_BUFFER`].
    pub buffer_size: u64,
    /// `None` is the service's default.
    pub options: Option<Options>,
    /// Unless two of them differ, the buffers are exclusive.
    pub queue_families: &'a [u32],
}

/// Which empty buffers stay until [`BufferPool::trim`].
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Keep {
    One,
    All,
}

/// A `VmaxBufferPool`. Any thread may use it.
#[repr(C)]
pub struct BufferPool {
    pub allocator: Ptr<Allocator>,
    timeline: Option<Ptr<Timeline>>,
    keep: Keep,
    buffer_size: u64,
    recipe: Recipe,
    ledger: Lock<Ledger>,
    /// Holds the ledger's nodes and bins.
    region: Region,
}

impl BufferPool {
    /// Makes the first buffer too, so that a request that no memory suits fails here.
    pub fn new(
        allocator: Ptr<Allocator>,
        call: Call,
        info: &BufferPoolInfo,
        keep: Keep,
    ) -> Result<Ptr<Self>> {
        let recipe = Recipe::new(&allocator, info)?;
        let size_limit = allocator.device.largest_buffer;
        let buffer_size =
            if info.buffer_size == 0 { FIRST_BUFFER.min(size_limit) } else { info.buffer_size };
        allocator.device.check_buffer_size(buffer_size)?;

        let place = allocator.host.empty_box()?;
        let region = Region::new(allocator.host);
        // SAFETY: on failure, what pointed into the region has been dropped.
        let ledger = Ledger::new(&region).inspect_err(|_| unsafe { region.release() })?;
        let (timeline, ledger) = (info.timeline, Lock::new(ledger));
        let pool = Self { allocator, timeline, keep, buffer_size, recipe, ledger, region };
        let mut pool = Box::write(place, pool);

        let least = if info.buffer_size == 0 { SMALLEST_FIRST_BUFFER } else { buffer_size };
        // SAFETY: as above.
        let first = shrinking(buffer_size, least, |size| pool.make_buffer(call, size))
            .inspect_err(|_| unsafe { pool.region.release() })?;
        pool.recipe.settle(&allocator.device, &*first.allocation.memory()?);
        pool.ledger.lock().add(first);
        Ok(Ptr::leak(pool))
    }

    /// Reports the ranges that were never freed, and destroys all buffers.
    ///
    /// # Safety
    /// The GPU must be done with every range, and neither they nor the pool may be used again.
    pub unsafe fn destroy(this: Ptr<Self>, call: Call) {
        this.ledger.lock().release_expired(Step::MAX);
        let Totals { ranges, range_bytes, .. } = this.totals();
        if ranges != 0 {
            let leak = format_args!(
                "the buffer pool still has {ranges} ranges, {range_bytes} bytes in all"
            );
            this.allocator.report_leak(call, leak);
        }
        // SAFETY: passed on to the caller.
        unsafe {
            while let Some(buffer) = this.ledger.with(Ledger::take_any) {
                this.destroy_buffer(call, buffer);
            }
            this.region.release();
            this.reclaim(this.allocator.host);
        }
    }

    /// Gives the range, and where in it the `size` bytes start: at a multiple of `alignment`, which
    /// may be any number.
    #[inline(always)]
    pub fn allocate(&self, call: Call, size: u64, alignment: u64) -> Result<(Range, Place)> {
        if size != 0
            && let Some(alignment) = Alignment::new(alignment)
            && let request = self.request(size, alignment.max(self.recipe.alignment))
            && let mut ledger = self.ledger.lock()
            && !ledger.has_expired(|| self.completed())
            && let Some(range) = ledger.place(&request, Effort::Quick)
        {
            return Ok((range, range.place()));
        }
        let (range, padding) = self.allocate_slowly(call, size, alignment)?;
        Ok((range, range.place().advanced(padding)))
    }

    #[inline(always)]
    fn request(&self, size: u64, alignment: Alignment) -> Request {
        // With every gap aligned from its start, the first that is large enough always fits.
        Request::plain(recent::rounded(size, self.recipe.alignment), alignment, Strategy::Good)
    }

    /// Gives the range, and the padding from its start to the stride's next multiple.
    #[cold]
    #[inline(never)]
    fn allocate_slowly(&self, call: Call, size: u64, alignment: u64) -> Result<(Range, u64)> {
        if size == 0 {
            return Err(misuse!(ERROR_INITIALIZATION_FAILED, "the size is 0"));
        }
        let stride = Stride::new(alignment, self.recipe.alignment);
        let request = self.request(size.saturating_add(stride.slack()), stride.alignment);
        let range = self.place_or_grow(call, &request)?;
        Ok((range, stride.padding(range.offset())))
    }

    fn place_or_grow(&self, call: Call, request: &Request) -> Result<Range> {
        let mut ledger = self.lock_prepared()?;
        ledger.release_expired(self.completed());
        if let Some(range) = ledger.place_at_any_cost(request, Effort::Thorough) {
            self.shed_surplus(call, ledger);
            return Ok(range);
        }
        let held = ledger.totals.buffer_bytes;
        self.shed_surplus(call, ledger);

        let mut grown = self.make_buffer_for(call, request.size, held).map(Some);
        let placed = self.lock_prepared().map(|mut ledger| {
            // Another thread may have added a buffer meanwhile, which makes ours needless.
            ledger
                .place_at_any_cost(
                    request,
                    if grown.is_ok() { Effort::Thorough } else { Effort::Exhaustive },
                )
                .or_else(|| {
                    ledger.add(grown.as_mut().ok()?.take()?);
                    ledger.place(request, Effort::Exhaustive)
                })
        });
        if let Ok(Some(unused)) = grown {
            // SAFETY: nobody has seen it.
            unsafe { self.destroy_buffer(call, unused) };
        }
        placed?.ok_or_else(|| grown.err().expect("a new buffer holds its request"))
    }

    /// Locks the ledger once it has a node for a range and a place for a buffer.
    fn lock_prepared(&self) -> Result<Guard<'_, Ledger>> {
        loop {
            let ledger = self.ledger.lock();
            let (has_node, in_use) = (ledger.stock.holds(1), ledger.totals.ranges as usize);
            if has_node && ledger.order.has_places(1) {
                return Ok(ledger);
            }
            drop(ledger);
            if has_node {
                let group = Group::new(&self.region)?;
                self.ledger.lock().order.extend(group);
            } else {
                let batch = Batch::new(in_use, &self.region)?;
                self.ledger.lock().stock.add(batch);
            }
        }
    }

    /// Makes the next buffer. While memory is short it settles for smaller ones, and at last gives up
    /// the empty one, which the request has been found too large for.
    fn make_buffer_for(&self, call: Call, need: u64, held: u64) -> Result<Ptr<SharedBuffer>> {
        let limit = self.allocator.device.largest_buffer;
        self.allocator.device.check_buffer_size(need)?;
        let wanted = held.min(LARGEST_BUFFER).max(self.buffer_size).min(limit).max(need);
        shrinking(wanted, need, |size| self.make_buffer(call, size)).or_else(|error| {
            let made_room =
                is_shortage(&error) && self.keep == Keep::One && self.shed_empty(call, 0);
            if made_room { self.make_buffer(call, need) } else { Err(error) }
        })
    }

    fn make_buffer(&self, call: Call, size: u64) -> Result<Ptr<SharedBuffer>> {
        let record = self.allocator.host.empty_box()?;
        let span = Span::new(size, self.allocator.host)?;
        let made = self.recipe.make(&self.allocator, call, size);
        // SAFETY: nobody else has seen the span.
        let (place, allocation) = made.inspect_err(|_| unsafe { Span::destroy(span) })?;
        let (owner, (links, ranges)) = (self.address(), Default::default());
        Ok(Ptr::leak(Box::write(
            record,
            SharedBuffer { place, allocation, size, owner, links, span, ranges },
        )))
    }

    /// # Safety
    /// The buffer must be in no ledger, and neither the GPU nor the user may use it again.
    unsafe fn destroy_buffer(&self, call: Call, buffer: Ptr<SharedBuffer>) {
        // SAFETY: passed on to the caller.
        unsafe {
            let buffer = buffer.reclaim(self.allocator.host);
            Span::destroy(buffer.span);
            Garbage::Buffer(buffer.place.buffer, Some(buffer.allocation))
                .destroy(&self.allocator, call);
        }
    }

    #[inline(always)]
    pub fn release(&self, call: Call, range: Range) -> Result {
        let mut ledger = self.ledger.lock();
        ledger.check(self.address(), range)?;
        ledger.release(range);
        self.shed_surplus(call, ledger);
        Ok(())
    }

    /// Frees `range` once the open step has completed, which it returns. The range's own node
    /// queues it, so this needs no host memory.
    pub fn release_later(&self, range: Range) -> Result<Step> {
        let timeline = self.timeline.ok_or_else(|| {
            misuse!(ERROR_INITIALIZATION_FAILED, "the buffer pool was created without a timeline")
        })?;
        let mut ledger = self.ledger.lock();
        ledger.check(self.address(), range)?;
        let step = timeline.open_step();
        ledger.expire_after(range, step);
        Ok(step)
    }

    /// Flushes or invalidates a range, if its memory needs that.
    pub fn update_caches(&self, call: Call, direction: Direction, range: Range) -> Result {
        self.ledger.lock().check(self.address(), range)?;
        let extent = (range.buffer().allocation, range.offset(), range.size());
        self.allocator.update_caches(call, direction, extent)
    }

    /// Frees the ranges whose step has completed, and destroys every buffer that is empty.
    pub fn trim(&self, call: Call) {
        self.ledger.lock().release_expired(self.completed());
        self.shed_empty(call, 0);
    }

    /// Unlocks the ledger, and destroys the empty buffers that are not worth keeping.
    #[inline(always)]
    fn shed_surplus(&self, call: Call, ledger: Guard<Ledger>) {
        let has_emptied = ledger.has_emptied;
        drop(ledger);
        if has_emptied && self.keep == Keep::One {
            self.shed_empty(call, LARGEST_BUFFER.max(self.buffer_size));
        }
    }

    /// Returns whether there was any to destroy.
    #[inline(never)]
    fn shed_empty(&self, call: Call, keep_up_to: u64) -> bool {
        let surplus = iter::from_fn(|| self.ledger.with(|ledger| ledger.take_empty(keep_up_to)));
        // SAFETY: it has left the ledger, and has no range that anybody could use.
        surplus.map(|buffer| unsafe { self.destroy_buffer(call, buffer) }).count() > 0
    }

    /// Does not count ranges whose step has completed.
    pub fn totals(&self) -> Totals {
        let mut ledger = self.ledger.lock();
        ledger.release_expired(self.completed());
        ledger.totals
    }

    #[inline(always)]
    fn completed(&self) -> Step {
        self.timeline.map_or(0, |timeline| timeline.completed())
    }

    #[inline(always)]
    fn address(&self) -> usize {
        ptr::from_ref(self).addr()
    }
}
