//! When a buffer pool's empty buffers go.
//!
//! A pool of lasting ranges keeps one, until the allocator wants it back.
//!
//! Per-frame memory keeps all, until the allocator wants them back or its ranges outgrow them. Its
//! user may look descriptor sets up by `VkBuffer`, and is not told when a buffer goes. If we
//! destroyed one, the driver could give its handle to a later buffer, and the user would bind a set
//! that points to freed memory. So the buffer is only *unbacked*: its memory is freed, no range of it
//! is handed out again, and its handle stays alive until the user trims.

use super::occupancy::{Occupancy, SharedBuffer};
use super::{BufferPool, LARGEST_BUFFER, PoolKind};
use crate::timeline::{Garbage, Timeline};
use vma_core::allocator::{Allocation, Demand, Holder, INTERNAL, Registration};
use vma_host::{Guard, List, Ptr};
use vma_placement::Span;

/// With this many unbacked buffers, no more expire. Each costs the user a descriptor set, and a
/// program that has come back for the memory so often will do so again.
const MOST_EXPIRED: u32 = 16;
/// Per-frame memory that holds more than this many times what is in use grows only in place of
/// its empty buffers.
const MOST_OVERSIZE: u64 = 2;

/// Buffers whose memory has been freed.
#[derive(Default)]
pub(super) struct Unbacked {
    buffers: List<SharedBuffer>,
    count: u32,
}

// SAFETY: nothing else points to an unbacked buffer, so the list owns it.
unsafe impl Send for Unbacked {}

impl Holder for BufferPool {
    fn registration(&self) -> &Registration {
        &self.registration
    }

    fn give_back(&self, demand: &Demand) {
        if demand.is_for_expired() && self.unbacked.lock().count >= MOST_EXPIRED {
            return;
        }
        let take = |occupancy: &mut Occupancy| {
            self.release_expired(occupancy);
            self.dispensable(occupancy)
                .find_map(|it| Some((it, demand.take(it.allocation, Some(&it.last_use))?)))
                .inspect(|&(buffer, _)| occupancy.remove(buffer))
        };
        while let Some((buffer, _returning)) = self.occupancy.with(take) {
            // SAFETY: it is empty, and no range can be placed in it any more.
            unsafe { self.give_up(buffer) };
        }
    }
}

impl BufferPool {
    /// The empty buffers that may go without the user's asking. The first of per-frame memory is not
    /// among them, since a user who has made it large enough counts on seeing no other.
    fn dispensable(
        &self,
        occupancy: &Occupancy,
    ) -> impl Iterator<Item = Ptr<SharedBuffer>> + use<> {
        let kept = occupancy.oldest_buffer().filter(|_| self.kind == PoolKind::PerFrame);
        occupancy.empty_buffers().filter(move |&buffer| Some(buffer) != kept)
    }

    /// Gives up empty buffers, none of which has room for `need` bytes, if far too much is held.
    pub(super) fn free_outgrown(&self, need: u64) {
        let take = |occupancy: &mut Occupancy| {
            let in_use = occupancy.totals.range_bytes.saturating_add(need);
            let is_too_much = occupancy.totals.buffer_bytes / MOST_OVERSIZE > in_use;
            let outgrown = self.dispensable(occupancy).find(|it| is_too_much && it.size < need);
            outgrown.inspect(|&buffer| occupancy.remove(buffer))
        };
        while let Some(buffer) = self.occupancy.with(take) {
            // SAFETY: it is empty, and no range can be placed in it any more.
            unsafe { self.give_up(buffer) };
        }
    }

    /// Frees the ranges whose step has completed, and destroys every buffer that is empty.
    pub fn trim(&self) {
        self.release_expired(&mut self.occupancy.lock());
        self.destroy_empty(0);
        self.destroy_unbacked();
    }

    /// Unlocks, and destroys the empty buffers that are not worth keeping.
    #[inline(always)]
    pub(super) fn shed_surplus(&self, occupancy: Guard<Occupancy>) {
        let has_emptied = occupancy.has_emptied;
        drop(occupancy);
        if has_emptied && self.kind == PoolKind::Lasting {
            self.destroy_empty(LARGEST_BUFFER.max(self.buffer_size));
        }
    }

    #[inline(never)]
    fn destroy_empty(&self, keep_up_to: u64) {
        while let Some(buffer) = self.occupancy.with(|it| it.take_surplus(keep_up_to)) {
            // SAFETY: it is empty, and no range can be placed in it any more.
            unsafe { self.destroy_buffer(buffer) };
        }
    }

    pub(super) fn destroy_unbacked(&self) {
        let take =
            |unbacked: &mut Unbacked| unbacked.buffers.take().inspect(|_| unbacked.count -= 1);
        while let Some(buffer) = self.unbacked.with(take) {
            // SAFETY: it has left its list, and has had no range since its memory was freed.
            unsafe { self.destroy_with(buffer, None) };
        }
    }

    /// Frees a buffer's memory without the user's asking.
    ///
    /// # Safety
    /// That of [`Self::destroy_buffer`].
    unsafe fn give_up(&self, buffer: Ptr<SharedBuffer>) {
        if self.kind == PoolKind::Lasting {
            // SAFETY: the caller gives up the buffer, which is in no list.
            return unsafe { self.destroy_buffer(buffer) };
        }
        // SAFETY: the caller promises that the buffer's memory is no longer in use.
        unsafe { self.allocator.free(INTERNAL, buffer.allocation) };
        let mut unbacked = self.unbacked.lock();
        unbacked.buffers.push(buffer);
        unbacked.count += 1;
    }

    /// # Safety
    /// The buffer must be in no list. Apart from transfers, neither the GPU nor the user may use it
    /// again.
    pub(super) unsafe fn destroy_buffer(&self, buffer: Ptr<SharedBuffer>) {
        // SAFETY: the caller gives up the buffer together with its memory.
        unsafe { self.destroy_with(buffer, Some(buffer.allocation)) };
    }

    /// A range that was freed at once may have left an upload pending. Then the timeline gets the
    /// buffer.
    ///
    /// # Safety
    /// That of [`Self::destroy_buffer`]. `memory` is the buffer's, unless that has been freed.
    unsafe fn destroy_with(&self, buffer: Ptr<SharedBuffer>, memory: Option<Allocation>) {
        let garbage = Garbage::Buffer(buffer.place.buffer, memory);
        // SAFETY: the record is in no list, and the caller gives up the buffer and its memory.
        unsafe {
            Span::destroy(buffer.reclaim(self.allocator.host).span);
            let defer = |it: Ptr<Timeline>| it.defer_if_in_use(Ok(it.take_kept_room(1)), garbage);
            if !self.timeline.is_some_and(defer) {
                garbage.destroy(&self.allocator);
            }
        }
    }
}
