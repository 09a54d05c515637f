//! Reading and writing memory from the host.
//!
//! These are the reasons why it needs no `unsafe`:
//!
//! - An allocation has one owner, and no two live ones overlap. Whatever writes, or lends bytes,
//!   borrows the owner mutably. So does a defragmentation, the only thing that moves them.
//! - The bytes come from the driver, outside Rust, so they have arbitrary values but are never
//!   uninitialised. Nothing here writes padding, which could change that for their next owner.
//! - What the GPU does meanwhile is the duty of whoever submitted its commands.

use std::mem::ManuallyDrop;
use std::ops::{Deref, DerefMut, Range};
use std::ptr::NonNull;
use std::slice;

use bytemuck::{AnyBitPattern, NoUninit};
use vma_core::allocator::{self as inner, Call};
use vma_core::device::Direction;

use crate::{Allocation, Result, debug_by};

/// Mapped bytes, which you use as a `[u8]`. [`bytemuck`] turns them into other types.
///
/// They show what the GPU had written when they were mapped, and the GPU can see your writes once
/// the mapping is dropped: caches are invalidated and flushed for you where the memory needs that.
/// Bytes that nobody has written have arbitrary values.
///
/// ```
/// # fn example(buffer: &mut vma_ash::Buffer) -> vma_ash::Result {
/// let mut bytes = buffer.map()?;
/// bytes.fill(0);
/// bytes[..4].copy_from_slice(&1.0f32.to_ne_bytes());
/// # Ok(()) }
/// ```
pub struct Mapping<'a> {
    allocation: &'a Allocation,
    /// Where `bytes` start in the allocation.
    offset: u64,
    /// Not a reference, since they are unmapped while this still exists.
    bytes: NonNull<[u8]>,
}

// SAFETY: it stands for a `&mut Allocation` and a `&mut [u8]`.
unsafe impl Send for Mapping<'_> {}
// SAFETY: as above.
unsafe impl Sync for Mapping<'_> {}

debug_by!(Mapping<'_>: len);

impl Deref for Mapping<'_> {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        // SAFETY: the bytes are mapped; see the top of this file for the rest.
        unsafe { self.bytes.as_ref() }
    }
}

impl DerefMut for Mapping<'_> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [u8] {
        // SAFETY: as in `deref`.
        unsafe { self.bytes.as_mut() }
    }
}

impl Mapping<'_> {
    /// Ends the mapping as dropping it does, but returns an error of the flush instead of sending
    /// it to the message callback.
    #[inline]
    pub fn unmap(self) -> Result {
        let this = ManuallyDrop::new(self);
        this.allocation.share.run("unmap", |allocator, call| this.end(allocator, call))
    }

    #[inline(always)]
    fn end(&self, allocator: &inner::Allocator, call: Call) -> vma_host::Result {
        let inner = self.allocation.inner;
        let flushed = self.update_caches(allocator, call, Direction::Flush);
        // SAFETY: the mapping was made from `&mut Allocation`, and ends here.
        unsafe {
            if !inner.unmap_quickly() {
                allocator.unmap(inner)?;
            }
        }
        flushed
    }

    #[inline(always)]
    fn update_caches(
        &self,
        allocator: &inner::Allocator,
        call: Call,
        direction: Direction,
    ) -> vma_host::Result {
        let (inner, size) = (self.allocation.inner, self.bytes.len() as u64);
        if inner.is_coherent_at(0, 0) {
            return Ok(());
        }
        // SAFETY: the mapping was made from `&mut Allocation`.
        unsafe { allocator.update_caches(call, direction, (inner, self.offset, size)) }
    }
}

impl Drop for Mapping<'_> {
    #[inline]
    fn drop(&mut self) {
        let share = &self.allocation.share;
        share.run_in_drop("Mapping::drop", |allocator, call| self.end(allocator, call));
    }
}

impl Allocation {
    /// Maps the whole allocation. It fails if the memory is not host-visible.
    #[inline]
    pub fn map(&mut self) -> Result<Mapping<'_>> {
        self.map_range(0..self.size())
    }

    /// Maps some of the allocation's bytes, so that only those are invalidated and flushed.
    #[inline]
    pub fn map_range(&mut self, range: Range<u64>) -> Result<Mapping<'_>> {
        let (inner, size) = (self.inner, size_of_range(&range));
        self.share.run("map", |allocator, call| {
            inner.check_range(range.start, size)?;
            // SAFETY: `&mut self` owns the allocation, all of which is mapped and holds the range.
            let bytes = unsafe {
                let first = inner.map_quickly().map_or_else(|| allocator.map(call, inner), Ok)?;
                slice::from_raw_parts_mut(first.add(range.start as usize), size as usize)
            };
            let mapping = Mapping { allocation: self, offset: range.start, bytes: bytes.into() };
            mapping.update_caches(allocator, call, Direction::Invalidate)?;
            Ok(mapping)
        })
    }

    /// Copies `data` to `offset` bytes from the allocation's start, and flushes it if need be.
    #[inline]
    pub fn write<T: NoUninit>(&mut self, offset: u64, data: &[T]) -> Result {
        let data: &[u8] = bytemuck::cast_slice(data);
        let extent = (self.inner, offset, data.len() as u64);
        // SAFETY: `access` gives that many mapped bytes, of which `&mut self` rules out any loan.
        self.share.run("write", |allocator, call| unsafe {
            allocator.access(call, Direction::Flush, extent, |to| {
                to.copy_from_nonoverlapping(data.as_ptr(), data.len());
            })
        })
    }

    /// Fills `data` with what lies `offset` bytes from the allocation's start, after invalidating
    /// it if need be.
    #[inline]
    pub fn read<T: AnyBitPattern>(&self, offset: u64, data: &mut [T]) -> Result {
        let size = size_of_val(data);
        // SAFETY: `access` gives that many mapped bytes, which nobody can write while `self` is
        // borrowed, and any bytes make a `T`.
        self.share.run("read", |allocator, call| unsafe {
            allocator.access(
                call,
                Direction::Invalidate,
                (self.inner, offset, size as u64),
                |from| {
                    from.copy_to_nonoverlapping(data.as_mut_ptr().cast(), size);
                },
            )
        })
    }

    /// The first byte of an allocation that was made with
    /// [`MAPPED`](crate::AllocationFlags::MAPPED), if its memory is host-visible.
    ///
    /// Use it where a [`Mapping`] would claim too much, as when the GPU reads one part of a buffer
    /// while several threads write others. It is valid until the allocation is moved by a
    /// defragmentation or dropped. Call [`Allocation::flush`] and [`Allocation::invalidate`]
    /// yourself, and write no uninitialised bytes.
    #[inline]
    pub fn mapped_ptr(&self) -> Option<NonNull<u8>> {
        NonNull::new(self.with_memory(|memory| self.inner.mapped_data(memory)))
    }

    /// Lets the GPU see what you wrote to `range` through [`Allocation::mapped_ptr`].
    #[inline]
    pub fn flush(&self, range: Range<u64>) -> Result {
        self.update_caches("flush", Direction::Flush, range)
    }

    /// Lets you see, through [`Allocation::mapped_ptr`], what the GPU wrote to `range`.
    #[inline]
    pub fn invalidate(&self, range: Range<u64>) -> Result {
        self.update_caches("invalidate", Direction::Invalidate, range)
    }

    #[inline(always)]
    fn update_caches(&self, call: Call, direction: Direction, range: Range<u64>) -> Result {
        let size = size_of_range(&range);
        self.share.run(call, |allocator, call| {
            self.inner.check_range(range.start, size)?;
            // SAFETY: whatever maps, unmaps or frees the allocation takes `&mut self`.
            unsafe { allocator.update_caches(call, direction, (self.inner, range.start, size)) }
        })
    }
}

/// A range that ends before it starts is empty, as everywhere in Rust.
#[inline(always)]
pub(crate) fn size_of_range(range: &Range<u64>) -> u64 {
    range.end.saturating_sub(range.start)
}
