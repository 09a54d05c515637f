//! An allocation: a placement node, and what we keep with it.

use core::ffi::{c_char, c_void};
use core::ptr::{self, NonNull};
use core::sync::atomic::{AtomicPtr, AtomicU8, AtomicU32};

use ash::vk;
use bitflags::bitflags;

use super::block::Block;
use super::{Allocator, Pool};
use crate::device::{DeviceMemory, Sharing};
use vma_host::sync::{AcqRel, Acquire, Relaxed};
use vma_host::{AtomicLink, LentText, Name, Ptr, Result, misuse};
use vma_placement::{Kind, Node, PlacedUnderLock, Request, Strategy};

bitflags! {
    #[derive(Clone, Copy, PartialEq, Eq)]
    pub(super) struct Marks: u8 {
        /// The user announced host access, or has been told once that they did not.
        const MAPPABLE = 1 << 0;
        /// Mapped for its whole life.
        const PERSISTENT = 1 << 1;
        /// Live, and in memory that needs no flushes.
        const COHERENT = 1 << 2;
        /// Dedicated, or made with debug aids: freeing it takes more than giving back its range.
        const SLOW_FREE = 1 << 3;
        /// The margin after it holds the guard pattern.
        const GUARDED = 1 << 4;
        /// The source or the destination of a move in a defragmentation pass that is open.
        const LISTED = 1 << 5;
        /// May be moved by a defragmentation that moves only what has opted in.
        const MOVABLE = 1 << 6;
        /// A service holds it, so no defragmentation may move it.
        const PINNED = 1 << 7;
        /// Together, they say that it is about to be freed: it need not move for its block to go.
        const FREE_PENDING = Self::MOVABLE.bits() | Self::PINNED.bits();
    }
}

/// Its owner reads and writes a record without a lock, while dumps and defragmentation read it
/// under its arena's. Hence the atomics, which on the fast paths are only loaded and stored.
///
/// Its [`Marks`], its [epoch](Allocation::epoch) and its [use flag](Allocation::note_use) lie in the
/// node's `small_data`.
#[derive(Default)]
#[repr(C)]
pub(super) struct Record {
    /// `None` while the node is vacant, in which state it has no name, maps or marks.
    pub(super) block: AtomicLink<Block>,
    user_data: AtomicPtr<c_void>,
    pub(super) name: Name,
    /// The low half of the resource's usage flags.
    usage: AtomicU32,
    maps: AtomicU32,
}

// SAFETY: a block's span is used only under the lock of its arena or, while it is a spare, of its
// pool. Other crates see no node. A range that has a user is placed or freed only by unsafe
// functions, whose callers own it.
unsafe impl PlacedUnderLock for Record {}

/// An allocation's use of its block's mapping. Only its owner changes that, so unlike the marks it
/// takes no atomic operation.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Maps(u32);

impl Maps {
    pub const NONE: Self = Self(0);
    pub const MAX_DEPTH: u32 = 0xFFFF;
    const HOLDS: u32 = 1 << 31;

    /// Calls to `vmaMapMemory` that await their `vmaUnmapMemory`.
    #[inline(always)]
    pub fn depth(self) -> u32 {
        self.0 & Self::MAX_DEPTH
    }

    #[inline(always)]
    pub fn deeper(self) -> Option<Self> {
        (self.depth() != Self::MAX_DEPTH).then(|| Self(self.0 + 1))
    }

    #[inline(always)]
    pub fn shallower(self) -> Option<Self> {
        (self.depth() != 0).then(|| Self(self.0 - 1))
    }

    /// Whether it has a counted hold on the mapping.
    #[inline(always)]
    pub fn holds(self) -> bool {
        self.0 & Self::HOLDS != 0
    }

    #[inline(always)]
    pub fn holding(self, holds: bool) -> Self {
        Self(self.depth() | if holds { Self::HOLDS } else { 0 })
    }
}

// This is what an allocation costs in host memory.
#[cfg(not(loom))]
const _: () = assert!(size_of::<Node<Record>>() <= 96);

/// An allocation to make: the range to place, and what to write in its record.
#[derive(Clone, Copy)]
pub(super) struct AllocationSpec {
    pub request: Request,
    pub user_data: *mut c_void,
    pub usage: u32,
    pub marks: Marks,
}

/// A `VmaAllocation`.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub struct Allocation(pub(super) Ptr<Node<Record>>);

impl Allocation {
    /// # Safety
    /// `handle` must come from [`Allocation::as_raw`], and the allocation's pool must still exist.
    #[inline(always)]
    pub unsafe fn from_raw(handle: NonNull<c_void>) -> Self {
        // SAFETY: the caller promises that this is a node, which lives as long as its pool.
        Self(unsafe { Ptr::from_raw(handle.cast()) })
    }

    #[inline(always)]
    pub fn as_raw(self) -> *mut c_void {
        self.0.as_raw().cast()
    }

    /// Fills in the record of a node that has just been placed.
    #[inline(always)]
    pub(super) fn new(
        node: Ptr<Node<Record>>,
        block: Ptr<Block>,
        spec: &AllocationSpec,
        epoch: u8,
    ) -> Self {
        let record = &node.data;
        record.user_data.store(spec.user_data, Relaxed);
        record.usage.store(spec.usage, Relaxed);
        Self(node).mark_bits().store(spec.marks.bits(), Relaxed);
        Self(node).set_epoch(epoch);
        record.block.set(Some(block));
        Self(node)
    }

    /// Makes the record vacant. It already has no name and no maps.
    #[inline(always)]
    pub(super) fn vacate(self) {
        self.0.data.block.set(None);
        self.mark_bits().store(0, Relaxed);
    }

    /// The block that it lies in, unless it has been freed.
    #[inline(always)]
    pub(super) fn block(self) -> Result<Ptr<Block>> {
        self.0.data.block.get().ok_or_else(|| {
            misuse!(
                ERROR_INITIALIZATION_FAILED,
                "allocation {address:#x} has already been freed",
                address = self.0.as_raw().addr()
            )
        })
    }

    /// The memory object that it lies in, unless it has been freed.
    #[inline(always)]
    pub fn memory(self) -> Result<Ptr<DeviceMemory>> {
        Ok(self.block()?.part(|block| &block.memory))
    }

    pub fn sharing(self) -> Result<Sharing> {
        Ok(self.block()?.sharing)
    }

    #[inline(always)]
    pub fn offset(self) -> u64 {
        self.0.offset()
    }

    #[inline(always)]
    pub fn size(self) -> u64 {
        self.0.size()
    }

    /// What its offset had to be a multiple of.
    pub fn alignment(self) -> u64 {
        self.0.alignment().get()
    }

    #[inline(always)]
    pub(super) fn usage(self) -> u32 {
        self.0.data.usage.load(Relaxed)
    }

    /// What it takes to place a range like its own in `pool`.
    pub(super) fn request(self, pool: &Pool, strategy: Strategy) -> Request {
        Request {
            size: self.size(),
            alignment: self.0.alignment(),
            kind: self.0.kind(),
            granularity: pool.granularity,
            margin: pool.allocator.settings.margin,
            strategy,
        }
    }

    /// The number of the defragmentation during which it was made, or zero.
    pub(super) fn epoch(self) -> u8 {
        self.0.small_data[1].load(Relaxed)
    }

    #[inline(always)]
    pub(super) fn set_epoch(self, epoch: u8) {
        self.0.small_data[1].store(epoch, Relaxed);
    }

    #[inline(always)]
    fn mark_bits(&self) -> &AtomicU8 {
        &self.0.small_data[0]
    }

    /// The usage of the image that it was made for. Empty if it was made for anything else.
    pub fn image_usage(self) -> vk::ImageUsageFlags {
        let is_buffer = self.0.kind() == Kind::Buffer;
        vk::ImageUsageFlags::from_raw(if is_buffer { 0 } else { self.usage() })
    }

    /// Whether it was made for a buffer or an image, and not from bare memory requirements.
    pub fn is_for_resource(self) -> bool {
        self.0.kind() != Kind::Unknown
    }

    #[inline]
    pub fn is_dedicated(self) -> bool {
        self.block().is_ok_and(|block| block.is_dedicated())
    }

    #[inline(always)]
    pub fn user_data(self) -> *mut c_void {
        self.0.data.user_data.load(Relaxed)
    }

    #[inline(always)]
    pub fn set_user_data(self, user_data: *mut c_void) {
        self.0.data.user_data.store(user_data, Relaxed);
    }

    #[inline(always)]
    pub fn name(self) -> *const c_char {
        self.0.data.name.as_ptr()
    }

    #[inline(always)]
    pub fn is_mapped(self) -> bool {
        (self.maps().depth() != 0) | self.has(Marks::PERSISTENT)
    }

    /// Whether the host may read or write it at any moment, if only by mapping it for a moment.
    pub fn is_open_to_host(self) -> bool {
        self.has(Marks::MAPPABLE | Marks::PERSISTENT)
            && self.memory().is_ok_and(|memory| memory.is_host_visible())
    }

    /// Its first byte if it is mapped, and null otherwise. `memory` is its own.
    #[inline(always)]
    pub fn mapped_data(self, memory: &DeviceMemory) -> *mut u8 {
        let first = memory.address().wrapping_add(self.offset() as usize);
        if self.is_mapped() { first } else { ptr::null_mut() }
    }

    #[inline(always)]
    pub(super) fn contains(self, offset: u64, size: u64) -> bool {
        offset <= self.size() && size <= self.size() - offset
    }

    /// Checks that `size` bytes from `offset` on lie within the allocation.
    #[inline(always)]
    pub fn check_range(self, offset: u64, size: u64) -> Result {
        if self.contains(offset, size) {
            return Ok(());
        }
        Err(misuse!(
            ERROR_INITIALIZATION_FAILED,
            "{size} bytes at offset {offset} pass the end of an allocation of {whole} bytes",
            size,
            offset,
            whole = self.size()
        ))
    }

    #[inline(always)]
    pub(super) fn maps(self) -> Maps {
        Maps(self.0.data.maps.load(Relaxed))
    }

    #[inline(always)]
    pub(super) fn set_maps(self, maps: Maps) {
        self.0.data.maps.store(maps.0, Relaxed);
    }

    #[inline(always)]
    pub(super) fn marks(self) -> Marks {
        Marks::from_bits_retain(self.mark_bits().load(Acquire))
    }

    /// Whether it has any of `marks`.
    #[inline(always)]
    pub(super) fn has(self, marks: Marks) -> bool {
        self.marks().intersects(marks)
    }

    pub(super) fn set(self, marks: Marks, on: bool) {
        match on {
            true => self.mark_bits().fetch_or(marks.bits(), AcqRel),
            false => self.mark_bits().fetch_and(!marks.bits(), AcqRel),
        };
    }
}

impl Allocator {
    /// # Safety
    /// The caller must [own](super#safety) the allocation. Its old name may not be read again.
    pub unsafe fn set_name(&self, allocation: Allocation, name: LentText) -> Result {
        let block = allocation.block()?;
        let slot = &allocation.0.data.name;
        // SAFETY: the caller's is the only thread that changes the name. Dumps read it under the
        // arena's lock, and none can be reading a name that is not there. It came from our host.
        unsafe {
            if slot.as_ptr().is_null() {
                slot.replace(Name::copy(name.get(), self.host)?).free(self.host);
            } else if !block.with_arena(|_, _state| slot.overwrite(name)) {
                let name = Name::copy(name.get(), self.host)?;
                block.with_arena(|_, _state| slot.replace(name)).free(self.host);
            }
        }
        self.debug_names.publish(allocation);
        Ok(())
    }
}
