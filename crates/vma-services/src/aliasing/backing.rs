//! Finds the memory for a group of resources: the last plan's, or new.
//!
//! Heaps are tried from the best to the worst, and in each of them, in this order:
//!
//! 1. the last plan's memory, if it is large enough and not much too large;
//! 2. new memory;
//! 3. the last plan's memory of any size, for a heap that cannot hold the old and the new at once;
//! 4. new memory that is smaller, for a heap that has only some room or grants only small blocks.
//!
//! After the last two, the resources that do not fit become another group.

use ash::vk;

use super::PlanFlags;
use super::groups::Group;
use super::member::Member;
use crate::shortage::shrinking;
use vma_core::allocator::{Allocation, AllocationFlags, Allocator, Call};
use vma_core::device::Needs;
use vma_host::{Error, Result};

/// A plan that outgrows its memory by no more than this fraction of its size gets that much to spare,
/// since a window that is being dragged goes on growing. From 1280 to 1760 pixels across, that
/// takes three allocations.
const HEADROOM_DIVISOR: u64 = 4;
/// The last plan's memory is replaced if it is more than this many times the size that is needed.
const MOST_OVERSIZE: u64 = 2;

/// The memory of one group.
#[derive(Clone, Copy)]
pub struct Backing {
    pub allocation: Allocation,
    /// A later plan may use it.
    pub is_reusable: bool,
    /// Why it is not in the best heap, if it is not.
    pub fallback: Option<Error>,
}

/// A group that has been packed, and what may serve it.
pub struct Search<'a, Unused> {
    pub allocator: &'a Allocator,
    pub call: Call,
    pub flags: PlanFlags,
    pub group: &'a Group,
    pub members: &'a [Member],
    /// The last plan's memory that this group may take, and that no other has taken.
    pub unused: Unused,
}

impl<Unused: Iterator<Item = Allocation> + Clone> Search<'_, Unused> {
    /// The memory holds at least one of the group's members where it has been placed.
    pub fn run(&self) -> Result<Backing> {
        let types = &self.allocator.device.memory_types;
        let (mut needs, mut memory_type) = (self.group.needs, self.group.memory_type);
        let mut fallback = None;
        loop {
            let error = match self.in_heap_of(memory_type, needs) {
                Ok(allocation) => {
                    return Ok(Backing {
                        allocation,
                        is_reusable: self.group.is_reusable(),
                        fallback,
                    });
                }
                // What was in the way of the best heap is what the user needs to hear.
                Err(error) if is_full(&error) => *fallback.get_or_insert(error),
                Err(error) => return Err(error),
            };
            if self.flags.contains(PlanFlags::NO_HEAP_FALLBACK) {
                return Err(error);
            }
            let excluded = types.in_heap(types.heap(memory_type)) | types.on_tile;
            needs.requirements.memory_type_bits &= !excluded;
            let next = self.allocator.find_memory_type(&needs, &self.group.options(self.allocator));
            memory_type = next.map_err(|_| error)?;
        }
    }

    /// `memory_type` is the best of those that `needs` allows.
    fn in_heap_of(&self, memory_type: u32, needs: Needs) -> Result<Allocation> {
        let device = &self.allocator.device;
        let extent = |limit| self.group.extent(self.members, limit);
        // Whether one resource may pass the limit on memory objects is for the driver to say.
        let least = self.group.largest_member(self.members);
        let size = extent(device.largest_block(memory_type).max(least));

        let oversize = if self.flags.contains(PlanFlags::SHRINK) { 1 } else { MOST_OVERSIZE };
        let suits = |old: &Allocation| (size..=size.saturating_mul(oversize)).contains(&old.size());
        let suitable = self.unused_among(1 << memory_type).filter(suits);
        if let Some(old) = suitable.min_by_key(|old| old.size()) {
            return Ok(old);
        }

        let wanted = self.with_headroom(memory_type, size);
        let error = match shrinking(wanted, size, |size| self.allocate(needs, size)) {
            Err(error) if is_full(&error) => error,
            result => return result,
        };

        let in_heap = device.memory_types.in_heap(device.memory_types.heap(memory_type));
        let any_size = self.unused_among(needs.requirements.memory_type_bits & in_heap);
        match any_size.max_by_key(|old| old.size()).filter(|old| extent(old.size()) > 0) {
            Some(old) => Ok(old),
            None if size == least => Err(error),
            None => {
                shrinking(least.max(size / 2), least, |limit| self.allocate(needs, extent(limit)))
            }
        }
    }

    /// `size`, and room to grow if the plan has only just outgrown its memory.
    fn with_headroom(&self, memory_type: u32, size: u64) -> u64 {
        let headroom = size / HEADROOM_DIVISOR;
        let is_just_too_small = |old: Allocation| (size - headroom..size).contains(&old.size());
        if self.flags.contains(PlanFlags::SHRINK)
            || !self.unused_among(1 << memory_type).any(is_just_too_small)
        {
            return size;
        }
        // Headroom is worth no eviction.
        let device = &self.allocator.device;
        let heap = device.heap_of(memory_type);
        let affordable = heap.room_below(heap.budget()).min(device.largest_block(memory_type));
        size.saturating_add(headroom).min(affordable).max(size)
    }

    /// New memory, in the best heap that `needs` allows and in no other.
    fn allocate(&self, mut needs: Needs, size: u64) -> Result<Allocation> {
        let mut options = self.group.options(self.allocator);
        options.flags |= AllocationFlags::NO_HEAP_FALLBACK;
        needs.requirements.size = size;
        // SAFETY: the memory is dedicated to no resource, and whoever gave the transients vouched
        // for their pool.
        unsafe { self.allocator.allocate(self.call, &needs, options) }
    }

    /// The unused memory of the types whose bits are given.
    fn unused_among(&self, types: u32) -> impl Iterator<Item = Allocation> {
        let is_among = move |old: &Allocation| {
            old.memory().is_ok_and(|memory| types >> memory.memory_type & 1 == 1)
        };
        self.unused.clone().filter(is_among)
    }
}

/// The allocator gives this code to every refusal by the driver.
fn is_full(error: &Error) -> bool {
    error.code == vk::Result::ERROR_OUT_OF_DEVICE_MEMORY
}
