//! Buffer ranges: parts of shared `VkBuffer`s, placed as allocations are placed in blocks.
//!
//! [`recipe`] makes the buffers, and [`occupancy`] records which parts of them are taken. This file
//! puts a lock around that record, and calls the driver and the host while it is not held.
//! [`empty`] decides when empty buffers go, and [`frames`] builds on all of them.

mod empty;
mod frames;
mod handle;
mod occupancy;
mod recent;
mod recipe;
mod stride;
mod usage;

use core::ptr;

pub use frames::FrameMemory;
pub use handle::RangeHandle;
pub use occupancy::Totals;
pub use recipe::Place;
pub use usage::Usage;

use super::managed::Ticket;
use super::shortage::shrinking;
use super::timeline::{Step, Timeline};
use empty::Unbacked;
use occupancy::{InBuffer, Occupancy, Range, SharedBuffer};
use recipe::Recipe;
use stride::Stride;
use vma_core::allocator::{Allocator, Call, INTERNAL, Options, Registration};
use vma_core::device::Direction;
use vma_host::{Box, Guard, Lock, Ptr, Result, Storage, misuse};
use vma_placement::{Alignment, Effort, NewNodes, Request, Span, SpanGroup, Strategy};

/// Unless the user sets a size, the first buffer has this many bytes, and each later one as many as
/// all before it together.
const FIRST_BUFFER: u64 = 1 << 20;
/// While memory is short, a first buffer whose size the user has left open may be as small as this.
const SMALLEST_FIRST_BUFFER: u64 = 4 << 10;
/// Where the growth stops, as that of blocks does.
const LARGEST_BUFFER: u64 = 64 << 20;
/// A per-frame range that needs a buffer to itself gets this fraction more. It comes again in every
/// frame, and if it grows, as a list of particles does, it would otherwise never fit an old buffer.
const HEADROOM_DIVISOR: u64 = 8;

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

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum PoolKind {
    /// The user frees the ranges, and forgets a buffer in which none is left.
    Lasting,
    /// Buffers empty and fill again all the time, and the user keeps a descriptor set for each.
    PerFrame,
}

/// A `VmaxBufferPool`. Any thread may use it.
#[repr(C)]
pub struct BufferPool {
    pub allocator: Ptr<Allocator>,
    timeline: Option<Ptr<Timeline>>,
    kind: PoolKind,
    buffer_size: u64,
    recipe: Recipe,
    occupancy: Lock<Occupancy>,
    /// Holds the occupancy's nodes and bins.
    storage: Storage,
    unbacked: Lock<Unbacked>,
    registration: Registration,
}

// SAFETY: its lists lead to the buffers, spans and nodes of one pool, whose cells change only under
// the lock around it. Outside that lock, only the buffer, offset and size of a range that is in use
// are read, and no other crate sees a node.
unsafe impl Send for Occupancy {}

impl BufferPool {
    /// Makes the first buffer too, so that a request that no memory suits fails here.
    ///
    /// # Safety
    /// The timeline must be the allocator's and the options [valid](crate#safety). The usage and the
    /// queue families must be valid for a buffer of its device.
    pub unsafe fn new(
        allocator: Ptr<Allocator>,
        call: Call,
        info: &BufferPoolInfo,
        kind: PoolKind,
    ) -> Result<Ptr<Self>> {
        let recipe = Recipe::new(&allocator, info)?;
        let size_limit = allocator.device.largest_buffer;
        let buffer_size =
            if info.buffer_size == 0 { FIRST_BUFFER.min(size_limit) } else { info.buffer_size };
        allocator.device.check_buffer_size(buffer_size)?;

        let place = allocator.host.empty_box()?;
        let storage = Storage::new(allocator.host);
        // SAFETY: on failure, what pointed into the storage has been dropped.
        let occupancy = Occupancy::new(&storage).inspect_err(|_| unsafe { storage.release() })?;
        let (timeline, occupancy) = (info.timeline, Lock::new(occupancy));
        let (unbacked, registration) = Default::default();
        let pool = Self {
            allocator,
            timeline,
            kind,
            buffer_size,
            recipe,
            occupancy,
            storage,
            unbacked,
            registration,
        };
        let mut pool = Box::write(place, pool);

        let least = if info.buffer_size == 0 { SMALLEST_FIRST_BUFFER } else { buffer_size };
        // SAFETY: on failure the pool is dropped, without another look into its storage.
        let first = shrinking(buffer_size, least, |size| pool.make_buffer(call, size))
            .inspect_err(|_| unsafe { pool.storage.release() })?;
        pool.recipe.learn_from(&allocator.device, &*first.allocation.memory()?);
        pool.occupancy.lock().add(first);
        let pool = Ptr::leak(pool);
        // SAFETY: its lists are locked whenever the allocator asks it for memory, and this is its
        // only registration.
        unsafe { allocator.register(pool) };
        Ok(pool)
    }

    /// Reports the ranges that were never freed, and destroys all buffers.
    ///
    /// # Safety
    /// The GPU must be done with every range, and neither they nor the pool may be used again.
    pub unsafe fn destroy(this: Ptr<Self>, call: Call) {
        // SAFETY: it was registered when it was made.
        unsafe { this.allocator.unregister(this) };
        this.destroy_unbacked();
        this.occupancy.lock().release_expired(Step::MAX, |_| Ticket::MAX);
        let Totals { ranges, range_bytes, .. } = this.totals();
        if ranges != 0 {
            let leak = format_args!(
                "the buffer pool still has {ranges} ranges, {range_bytes} bytes in all"
            );
            this.allocator.report_leak(call, leak);
        }
        // SAFETY: the caller gives up all ranges and the pool, which the allocator no longer calls.
        unsafe {
            while let Some(buffer) = this.occupancy.with(Occupancy::take_any) {
                this.destroy_buffer(buffer);
            }
            this.storage.release();
            this.reclaim(this.allocator.host);
        }
    }

    /// Gives the range, and where in it the `size` bytes start: at a multiple of `alignment`, which
    /// may be any number.
    #[inline(always)]
    pub fn allocate(&self, call: Call, size: u64, alignment: u64) -> Result<(RangeHandle, Place)> {
        if size != 0
            && let Some(alignment) = Alignment::new(alignment)
            && let request = self.request(size, alignment.max(self.recipe.alignment))
            && let mut occupancy = self.occupancy.lock()
            && !occupancy.has_expired(|| self.completed())
            && let Some(range) = occupancy.place(&request, Effort::Quick)
        {
            return Ok((RangeHandle(range), range.place()));
        }
        let (range, padding) = self.allocate_slowly(call, size, alignment)?;
        Ok((RangeHandle(range), range.place().advanced(padding)))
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
        let mut occupancy = self.lock_prepared()?;
        self.release_expired(&mut occupancy);
        if let Some(range) = occupancy.place_at_any_cost(request, Effort::Thorough) {
            self.shed_surplus(occupancy);
            return Ok(range);
        }
        self.shed_surplus(occupancy);

        let mut grown = self.make_buffer_for(call, request.size).map(Some);
        let placed = self.lock_prepared().map(|mut occupancy| {
            // Another thread may have added a buffer meanwhile, which makes ours needless.
            occupancy
                .place_at_any_cost(
                    request,
                    if grown.is_ok() { Effort::Thorough } else { Effort::Exhaustive },
                )
                .or_else(|| {
                    occupancy.add(grown.as_mut().ok()?.take()?);
                    occupancy.place(request, Effort::Exhaustive)
                })
        });
        if let Ok(Some(unused)) = grown {
            // SAFETY: nobody has seen it.
            unsafe { self.destroy_buffer(unused) };
        }
        placed?.ok_or_else(|| grown.err().expect("a new buffer holds its request"))
    }

    /// Locks the occupancy once it has a node for a range and a place for a buffer.
    fn lock_prepared(&self) -> Result<Guard<'_, Occupancy>> {
        loop {
            let occupancy = self.occupancy.lock();
            let (has_node, in_use) = (occupancy.vacant.holds(1), occupancy.totals.ranges as usize);
            if has_node && occupancy.spans.has_places(1) {
                return Ok(occupancy);
            }
            drop(occupancy);
            if has_node {
                let group = SpanGroup::new(&self.storage)?;
                self.occupancy.lock().spans.extend(group);
            } else {
                let new_nodes = NewNodes::new(in_use, &self.storage)?;
                self.occupancy.lock().vacant.add(new_nodes);
            }
        }
    }

    /// Makes the next buffer, or a smaller one while memory is short.
    fn make_buffer_for(&self, call: Call, need: u64) -> Result<Ptr<SharedBuffer>> {
        let device = &self.allocator.device;
        device.check_buffer_size(need)?;
        let mut wanted = need;
        if self.kind == PoolKind::PerFrame {
            self.free_outgrown(need);
            wanted = need.saturating_add(need / HEADROOM_DIVISOR);
        }
        let held = self.occupancy.lock().totals.buffer_bytes;
        let usual = held.min(LARGEST_BUFFER).max(self.buffer_size);
        let wanted = wanted.max(usual).min(device.largest_buffer);
        shrinking(wanted, need, |size| self.make_buffer(call, size))
    }

    fn make_buffer(&self, call: Call, size: u64) -> Result<Ptr<SharedBuffer>> {
        // Destroying the buffer must not need host memory.
        let room = self.timeline.as_deref().map(|it| it.reserve_garbage(1)).transpose()?;
        let record = self.allocator.host.empty_box()?;
        let span = Span::new(size, self.allocator.host)?;
        let made = self.recipe.make(&self.allocator, call, size);
        // SAFETY: nobody else has seen the span.
        let (place, allocation) = made.inspect_err(|_| unsafe { Span::destroy(span) })?;
        if let Some(room) = room {
            room.keep();
        }
        let (owner, (links, ranges, last_use, arrived)) = (self.address(), Default::default());
        Ok(Ptr::leak(Box::write(
            record,
            SharedBuffer { place, allocation, size, owner, links, span, ranges, last_use, arrived },
        )))
    }

    /// # Safety
    /// The range must come from this pool. Neither the GPU nor the host may use it, or its mapped
    /// bytes, again.
    #[inline(always)]
    pub unsafe fn release(&self, RangeHandle(range): RangeHandle) -> Result {
        let mut occupancy = self.occupancy.lock();
        occupancy.check(self.address(), range)?;
        occupancy.release(range);
        self.shed_surplus(occupancy);
        Ok(())
    }

    /// Frees `range` once the open step and `step` have completed, and returns the later of the two.
    /// It also outlasts the transfers that its buffer has had so far. The range's own node queues it,
    /// so this needs no host memory.
    ///
    /// # Safety
    /// The range must come from this pool, and its handle may not be used again. Neither the GPU nor
    /// the host may use its bytes once the returned step has completed.
    pub unsafe fn release_later(
        &self,
        RangeHandle(range): RangeHandle,
        step: Step,
    ) -> Result<Step> {
        let timeline = self.timeline.ok_or_else(|| {
            misuse!(
                ERROR_INITIALIZATION_FAILED,
                "the buffer pool was created without a timeline, so it cannot free a range later"
            )
        })?;
        let mut occupancy = self.occupancy.lock();
        occupancy.check(self.address(), range)?;
        let open = timeline.open_step();
        let step = step.max(open);
        occupancy.note_open_step(open);
        let last_transfer = match self.kind {
            PoolKind::Lasting => timeline.registry().last_ticket(),
            // It comes here before the user has seen it.
            PoolKind::PerFrame => 0,
        };
        occupancy.expire_after(range, step, last_transfer);
        Ok(step)
    }

    /// Flushes or invalidates a range, if its memory needs that.
    ///
    /// # Safety
    /// The range must come from this pool, and no other thread may release it meanwhile.
    pub unsafe fn update_caches(
        &self,
        direction: Direction,
        RangeHandle(range): RangeHandle,
    ) -> Result {
        self.occupancy.lock().check(self.address(), range)?;
        let extent = (range.buffer().allocation, range.offset(), range.size());
        // SAFETY: the range is live, so its buffer stays, and the pool never unmaps one.
        unsafe { self.allocator.update_caches(INTERNAL, direction, extent) }
    }

    /// Does not count ranges whose step has completed.
    pub fn totals(&self) -> Totals {
        let mut occupancy = self.occupancy.lock();
        self.release_expired(&mut occupancy);
        occupancy.totals
    }

    fn release_expired(&self, occupancy: &mut Occupancy) {
        if let Some(timeline) = self.timeline {
            occupancy.release_expired(timeline.completed(), |shared| {
                timeline.registry().arrived_up_to(shared.place.buffer.into())
            });
        }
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
