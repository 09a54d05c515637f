//! An allocation: a placement node, and what we keep with it.

#![forbid(unsafe_code)]

use core::cell::Cell;
use core::ffi::{c_char, c_void};
use core::ptr;
use core::sync::atomic::{AtomicPtr, AtomicU32};

use ash::vk;
use bitflags::bitflags;

use super::Allocator;
use super::block::Block;
use crate::device::{DeviceMemory, Sharing};
use vma_host::sync::{AcqRel, Acquire, Relaxed};
use vma_host::{AtomicLink, LentText, Name, Ptr, Result, misuse};
use vma_placement::{Kind, Node, Request};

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
        const ELABORATE = 1 << 3;
        /// The margin after it holds the guard pattern.
        const GUARDED = 1 << 4;
        /// The source or the destination of a move in a defragmentation pass that is open.
        const LISTED = 1 << 5;
        /// May be moved by a defragmentation that moves only what has opted in.
        const MOVABLE = 1 << 6;
        /// A service holds it, so no defragmentation may move it.
        const PINNED = 1 << 7;
        /// Together, they say that it is about to be freed: it need not move for its block to go.
        const CONDEMNED = Self::MOVABLE.bits() | Self::PINNED.bits();
    }
}

/// Its owner reads and writes a record without a lock, while dumps and defragmentation read it
/// under its arena's. Hence the atomics, which on the fast paths are only loaded and stored.
///
/// The node's `flags` are its [`Marks`], and its `stamp` is the defragmentation during which it was
/// made, or zero.
#[derive(Default)]
#[repr(C)]
pub struct Record {
    /// `None` while the node is vacant, in which state it has no name, maps or marks.
    pub(super) block: AtomicLink<Block>,
    user_data: AtomicPtr<c_void>,
    pub(super) name: Name,
    /// The low half of the resource's usage flags.
    pub(super) usage: Cell<u32>,
    maps: AtomicU32,
}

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

/// A range to place, and what to write in its record.
#[derive(Clone, Copy)]
pub(super) struct Claim {
    pub request: Request,
    pub user_data: *mut c_void,
    pub usage: u32,
    pub marks: Marks,
}

/// A `VmaAllocation`.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub struct Allocation(pub Ptr<Node<Record>>);

impl Allocation {
    /// Brings a vacant node's record to life.
    #[inline(always)]
    pub(super) fn new(
        node: Ptr<Node<Record>>,
        block: Ptr<Block>,
        claim: &Claim,
        epoch: u8,
    ) -> Self {
        let record = &node.data;
        record.user_data.store(claim.user_data, Relaxed);
        record.usage.set(claim.usage);
        node.flags.store(claim.marks.bits(), Relaxed);
        node.stamp.set(epoch);
        record.block.set(Some(block));
        Self(node)
    }

    /// Makes the record vacant. It already has no name and no maps.
    #[inline(always)]
    pub(super) fn vacate(self) {
        self.0.data.block.set(None);
        self.0.flags.store(0, Relaxed);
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

    /// The usage of the image that it was made for. Empty if it was made for anything else.
    pub fn image_usage(self) -> vk::ImageUsageFlags {
        let is_buffer = self.0.kind() == Kind::Buffer;
        vk::ImageUsageFlags::from_raw(if is_buffer { 0 } else { self.0.data.usage.get() })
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

    /// Whether the host may read or write it at any moment, if only through a passing map.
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
            "{size} bytes at offset {offset} pass the end of an allocation of {whole}",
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
        Marks::from_bits_retain(self.0.flags.load(Acquire))
    }

    /// Whether it has any of `marks`.
    #[inline(always)]
    pub(super) fn has(self, marks: Marks) -> bool {
        self.marks().intersects(marks)
    }

    pub(super) fn set(self, marks: Marks, on: bool) {
        match on {
            true => self.0.flags.fetch_or(marks.bits(), AcqRel),
            false => self.0.flags.fetch_and(!marks.bits(), AcqRel),
        };
    }
}

impl Allocator {
    pub fn set_name(&self, allocation: Allocation, name: LentText) -> Result {
        let block = allocation.block()?;
        let slot = &allocation.0.data.name;
        if slot.as_ptr().is_null() {
            // No dump can be reading a name that is not there, so this takes no lock.
            slot.replace(Name::copy(name.get(), self.host)?).free(self.host);
        } else if !block.with_arena(|_, _state| slot.overwrite(name)) {
            let name = Name::copy(name.get(), self.host)?;
            block.with_arena(|_, _state| slot.replace(name)).free(self.host);
        }
        self.publish_name(allocation);
        Ok(())
    }
}
