//! Per-frame memory: mapped ranges that last until their step has completed.
//!
//! A thread takes a *slice* from a buffer pool, which is freed when the step completes, and cuts
//! its ranges from that by moving a cursor. One atomic read-modify-write would cost more than all
//! the rest, so each thread has a *slot* of its own for its slice, found from its id. A slot is
//! never given back: ids recur, and threads that find none free share one under a lock.

use core::cell::Cell;
use core::{iter, mem};

use ash::vk;

use super::occupancy::InBuffer;
use super::stride::Stride;
use super::{BufferPool, BufferPoolInfo, Place, PoolKind, RangeHandle};
use crate::shortage::is_shortage;
use crate::timeline::{Step, Timeline};
use vma_core::allocator::{AllocationFlags, Allocator, Call, INTERNAL, Options};
use vma_core::device::{Direction, MemoryUsage};
use vma_host::sync::{AtomicU64, Relaxed};
use vma_host::{Box, GOLDEN_RATIO, Lock, Ptr, Result, misuse, system};
use vma_placement::Alignment;

/// At 256 bytes a range, the pool's lock is taken for one in 128.
const SLICE: u64 = 32 << 10;
/// A larger range is placed on its own, so no more than this is left over at the end of a slice.
const LARGEST_CUT: u64 = SLICE / 4;
/// Enough for a thread on every core of a large machine, with few of them away from their own slot.
const SLOTS: usize = 256;
/// How many slots, from its own on, a thread may take.
const SLOT_PROBES: usize = 8;

/// What is left of a slice.
#[derive(Clone, Copy, Default)]
struct Slice {
    /// The start of its buffer.
    origin: Place,
    cursor: u64,
    end: u64,
    /// Zero, which is never open, if there is no slice.
    step: Step,
}

/// One for the open step, and one for a thread that also works on a later step.
#[derive(Clone, Copy, Default)]
#[repr(C)]
struct Slices {
    open: Slice,
    ahead: Slice,
}

#[derive(Default)]
#[repr(C, align(64))]
struct Slot {
    /// A thread's id, or zero. Only that thread touches `slices`.
    owner: AtomicU64,
    slices: Cell<Slices>,
}

// SAFETY: only `Slot::with_slices` reaches the cell, and only the owner calls that. A thread gets the
// id of another only after that one has ended.
unsafe impl Sync for Slot {}

/// A `VmaxFrameMemory`. Any thread may use it.
#[repr(C)]
pub struct FrameMemory {
    timeline: Ptr<Timeline>,
    alignment: Alignment,
    pub pool: Ptr<BufferPool>,
    slots: [Slot; SLOTS],
    shared_slices: Lock<Slices>,
}

impl Slice {
    /// `padding` tells how far it is from an offset to the next at which the range may start.
    #[inline(always)]
    fn cut(&mut self, step: Step, size: u64, padding: impl Fn(u64) -> u64) -> Option<Place> {
        let offset = self.cursor + padding(self.cursor);
        // A size of zero wraps round, and is too large as well.
        let fits = size.wrapping_sub(1) < self.end.saturating_sub(offset);
        (fits && self.step == step).then(|| {
            self.cursor = offset + size;
            self.origin.advanced(offset)
        })
    }
}

impl FrameMemory {
    /// # Safety
    /// That of [`BufferPool::new`].
    pub unsafe fn new(
        allocator: Ptr<Allocator>,
        call: Call,
        mut info: BufferPoolInfo,
    ) -> Result<Ptr<Self>> {
        const VISIBLE: vk::MemoryPropertyFlags = vk::MemoryPropertyFlags::HOST_VISIBLE;
        let timeline = info
            .timeline
            .ok_or_else(|| misuse!(ERROR_INITIALIZATION_FAILED, "the timeline is null"))?;
        let options = info.options.get_or_insert(Options {
            usage: MemoryUsage::AUTO,
            required: vk::MemoryPropertyFlags::HOST_COHERENT,
            ..Options::default()
        });
        options.required |= VISIBLE;
        let is_mappable = |index| allocator.device.memory_types.flags(index).contains(VISIBLE);
        if options.pool.is_some_and(|pool| !is_mappable(pool.memory_type)) {
            return Err(misuse!(
                ERROR_INITIALIZATION_FAILED,
                "per-frame memory must be mapped, but the memory type of the given pool is not \
                 HOST_VISIBLE"
            ));
        }
        if options.flags.host_access().is_empty() {
            options.flags |= AllocationFlags::SEQUENTIAL_WRITE;
        }

        let place = allocator.host.empty_box()?;
        // SAFETY: the caller vouches for the info, and what was added to its options is valid.
        let pool = unsafe { BufferPool::new(allocator, call, &info, PoolKind::PerFrame) }?;
        let (alignment, slots) = (pool.recipe.alignment, core::array::from_fn(|_| Slot::default()));
        Ok(Ptr::leak(Box::write(
            place,
            Self { timeline, alignment, pool, slots, shared_slices: Lock::default() },
        )))
    }

    /// # Safety
    /// The GPU must be done with every range, and neither they nor this may be used again.
    pub unsafe fn destroy(this: Ptr<Self>, call: Call) {
        let pool = this.pool;
        // SAFETY: the caller gives up all ranges, and nothing else points to the pool.
        unsafe {
            this.reclaim(pool.allocator.host);
            BufferPool::destroy(pool, call);
        }
    }

    /// Serves a thread that is in its own slot from the slice that it has.
    #[inline(always)]
    pub fn allocate_quickly(&self, size: u64, alignment: u64) -> Option<Place> {
        let thread = system::thread_id() as u64;
        let slot = &self.slots[own_slot(thread)];
        if slot.owner.load(Relaxed) != thread {
            return None;
        }
        let alignment = Alignment::new(alignment)?.max(self.alignment);
        let padding = |offset| alignment.padding(offset);
        let step = self.timeline.open_step();
        // SAFETY: this thread owns the slot, and cutting calls nothing.
        unsafe { slot.with_slices(|slices| slices.open.cut(step, size, padding)) }
    }

    /// A range that lasts until `step`, or without one the open step, has completed.
    pub fn allocate(
        &self,
        call: Call,
        step: Option<Step>,
        size: u64,
        alignment: u64,
    ) -> Result<Place> {
        let open = self.timeline.open_step();
        let step = step.unwrap_or(open);
        if step < open || step == Step::MAX {
            return Err(misuse!(
                ERROR_INITIALIZATION_FAILED,
                "a range cannot last until step {step}, which has been ended or is UINT64_MAX; the \
                 open step is {open}",
                step,
                open
            ));
        }
        let stride = Stride::new(alignment, self.alignment);
        let padding = |offset| stride.padding(offset);
        let (place, ahead) = self.with_slices(|Slices { open: own, ahead }| {
            if ahead.step == open {
                *own = mem::take(ahead);
            }
            (own.cut(step, size, padding).or_else(|| ahead.cut(step, size, padding)), ahead.step)
        });
        if let Some(place) = place {
            return Ok(place);
        }
        // A thread that alternates between two later steps must not begin a slice for each range.
        let has_place_for_slice = step == open || step == ahead || ahead < open;
        let is_cut = has_place_for_slice && (1..=LARGEST_CUT).contains(&size);
        let take = |size| self.take_slice(call, step, size, alignment);
        let mut slice = match take(if is_cut { SLICE } else { size }) {
            // The pool has tried every buffer that holds a slice, but a smaller gap may be left.
            Err(error) if is_cut && is_shortage(&error) => take(size),
            taken => taken,
        }?;
        let place = slice.cut(slice.step, size, padding).expect("a slice holds its first range");
        if is_cut {
            self.with_slices(|it| *if step == open { &mut it.open } else { &mut it.ahead } = slice);
        }
        Ok(place)
    }

    fn take_slice(&self, call: Call, step: Step, size: u64, alignment: u64) -> Result<Slice> {
        let (handle @ RangeHandle(range), _) = self.pool.allocate(call, size, alignment)?;
        let (origin, cursor, end) = (range.buffer().place, range.offset(), range.end());
        // SAFETY: the range is new, and what is cut from it is the user's only during this step.
        let step = unsafe { self.pool.release_later(handle, step) }?;
        Ok(Slice { origin, cursor, end, step })
    }

    fn with_slices<T>(&self, work: impl FnOnce(&mut Slices) -> T) -> T {
        let thread = system::thread_id() as u64;
        let mut slots =
            (0..SLOT_PROBES).map(|probe| &self.slots[(own_slot(thread) + probe) % SLOTS]);
        match slots.find(|slot| slot.take_for(thread)) {
            // SAFETY: this thread owns the slot, and no `work` in this file leads back here.
            Some(slot) => unsafe { slot.with_slices(work) },
            None => self.shared_slices.with(work),
        }
    }

    /// Flushes the slices of the open step, if their memory needs that.
    pub fn flush(&self) -> Result {
        let (pool, step) = (self.pool, self.timeline.open_step());
        if !pool.recipe.needs_flushes {
            return Ok(());
        }
        pool.occupancy.lock().begin_walk(step);
        let mut previous = None;
        let result = iter::from_fn(|| {
            let (first, last) = pool.occupancy.lock().next_run(previous, step)?;
            previous = Some(last);
            Some((first.buffer().allocation, first.offset(), last.end() - first.offset()))
        })
        // SAFETY: the pool never unmaps a buffer, and frees none during a walk.
        .try_for_each(|extent| unsafe {
            pool.allocator.update_caches(INTERNAL, Direction::Flush, extent)
        });
        pool.occupancy.lock().end_walk();
        result
    }
}

impl Slot {
    /// Whether it is `thread`'s, which it becomes if it is nobody's.
    fn take_for(&self, thread: u64) -> bool {
        match self.owner.load(Relaxed) {
            0 => self.owner.compare_exchange(0, thread, Relaxed, Relaxed).is_ok(),
            owner => owner == thread,
        }
    }

    /// # Safety
    /// This thread must be the slot's owner, and `work` may not call this again.
    #[inline(always)]
    unsafe fn with_slices<T>(&self, work: impl FnOnce(&mut Slices) -> T) -> T {
        // SAFETY: the caller promises that this is the only borrow of the slices.
        work(unsafe { &mut *self.slices.as_ptr() })
    }
}

#[inline(always)]
fn own_slot(thread: u64) -> usize {
    (thread.wrapping_mul(GOLDEN_RATIO) >> (64 - SLOTS.ilog2())) as usize
}
