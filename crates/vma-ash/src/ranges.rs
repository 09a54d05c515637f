//! Parts of shared buffers, for data too small to deserve a buffer each: those that you free, and
//! those that last for a frame.

use std::mem::ManuallyDrop;
use std::ptr::{self, NonNull};
use std::sync::Arc;

use ash::vk;
use bytemuck::NoUninit;
use vma_core::allocator::{Call, ToOptions};
use vma_core::device::Direction;
use vma_host::{Ptr, misuse};
use vma_services::ranges::{self as inner, BufferPoolInfo, Place, PoolKind, Totals, Usage};

use crate::owner::Share;
use crate::{AllocationOptions, Allocator, Error, Result, Statistics, Timeline, debug_by};

/// Describes a [`BufferPool`] or [`FrameMemory`]. Only `usage` is required.
#[derive(Clone, Copy, Debug, Default)]
pub struct SharedBufferOptions<'a> {
    /// Of the buffers. Every range is aligned as Vulkan asks for these uses, and to at least 16.
    pub usage: vk::BufferUsageFlags,
    /// Replaces `usage` with 64 bits of it, which needs `maintenance5`.
    pub usage2: Option<vk::BufferUsageFlags2KHR>,
    /// A power of two that every offset and device address is a multiple of.
    pub min_alignment: Option<u64>,
    /// Of the first buffer, by default 1 MiB. Later ones grow from this size up to 64 MiB.
    pub buffer_size: Option<u64>,
    /// The buffers' memory, whose `name` is not used. A buffer pool's is by default device-local,
    /// and mapped if you ask for host access. Per-frame memory is by default coherent.
    pub memory: Option<AllocationOptions<'a>>,
    /// If two of these differ, the buffers have `SharingMode::CONCURRENT`.
    pub queue_families: &'a [u32],
}

impl SharedBufferOptions<'_> {
    /// Makes a service with `create`, and returns it with a share in the pool of its memory.
    fn create<T>(
        &self,
        call: Call,
        allocator: &Allocator,
        timeline: Option<&Timeline>,
        create: impl FnOnce(&Share, Call, BufferPoolInfo) -> vma_host::Result<T>,
    ) -> Result<(T, Share)> {
        timeline.map(|it| allocator.share().check_same_allocator(it.share())).transpose()?;
        let (options, share) = allocator.check_lasting(self.memory)?;
        let narrow = vk::BufferUsageFlags2KHR::from_raw(self.usage.as_raw().into());
        let info = BufferPoolInfo {
            timeline: timeline.map(Timeline::inner),
            usage: Usage {
                flags: self.usage2.unwrap_or(narrow),
                is_chained: self.usage2.is_some(),
            },
            min_alignment: self.min_alignment.unwrap_or(0),
            buffer_size: self.buffer_size.unwrap_or(0),
            options,
            queue_families: self.queue_families,
        };
        Ok((share.run(call, |_, call| create(&share, call, info))?, share))
    }
}

impl Allocator {
    /// Checks the options that a service keeps, and gives the share that it must keep with them.
    pub(crate) fn check_lasting(
        &self,
        options: Option<AllocationOptions>,
    ) -> Result<(Option<vma_core::allocator::Options>, Share)> {
        let Some(options) = options else { return Ok((None, self.shares.take())) };
        // The name is only borrowed.
        let unnamed = AllocationOptions { name: None, ..options };
        let (shares, options) = self.check(&unnamed)?;
        Ok((Some(options.to_options()), shares.take()))
    }
}

/// Where a range is. It never moves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct BufferSlice {
    /// The shared buffer. Do not destroy it.
    pub buffer: vk::Buffer,
    /// Where the range starts in it.
    pub offset: u64,
    /// As it was asked for.
    pub size: u64,
    /// Of the range's first byte, or 0 without the usage `SHADER_DEVICE_ADDRESS`.
    pub device_address: vk::DeviceAddress,
    data: Option<NonNull<u8>>,
}

// SAFETY: it only tells the address, which takes `unsafe` to follow.
unsafe impl Send for BufferSlice {}
// SAFETY: as above.
unsafe impl Sync for BufferSlice {}

impl BufferSlice {
    #[inline(always)]
    fn new(Place { buffer, offset, data, address }: Place, size: u64) -> Self {
        Self { buffer, offset, size, device_address: address, data: NonNull::new(data) }
    }

    /// The range's first byte, if it is mapped. It is valid for as long as the range. Write no
    /// uninitialised bytes through it.
    #[inline]
    pub fn mapped_ptr(&self) -> Option<NonNull<u8>> {
        self.data
    }
}

fn statistics_of(Totals { buffers, ranges, buffer_bytes, range_bytes, .. }: Totals) -> Statistics {
    Statistics {
        blocks: buffers,
        allocations: ranges,
        block_bytes: buffer_bytes,
        allocation_bytes: range_bytes,
    }
}

/// Hands out ranges of buffers that have one usage and one kind of memory.
///
/// Any thread may use it, and a clone is another handle to it. Its buffers are destroyed when the
/// last handle and the last range are dropped, so the GPU must be done with them by then.
///
/// ```
/// # use ash::vk;
/// # use vma_ash::{AllocationOptions, BufferPool, SharedBufferOptions};
/// # unsafe fn example(allocator: &vma_ash::Allocator) -> vma_ash::Result {
/// let options = SharedBufferOptions {
///     usage: vk::BufferUsageFlags::UNIFORM_BUFFER,
///     memory: Some(AllocationOptions::UPLOAD),
///     ..Default::default()
/// };
/// let materials = unsafe { BufferPool::new(allocator, None, &options) }?;
/// let mut red = materials.allocate(16, 1)?;
/// red.write(0, &[1.0f32, 0.0, 0.0, 1.0])?;
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct BufferPool(Arc<OwnedPool>);

struct OwnedPool {
    inner: Ptr<inner::BufferPool>,
    share: Share,
    _timeline: Option<Timeline>,
}

impl Drop for OwnedPool {
    fn drop(&mut self) {
        // SAFETY: every range had a handle.
        unsafe { inner::BufferPool::destroy(self.inner, "BufferPool::drop") };
    }
}

/// A range of a [`BufferPool`], which is freed when this is dropped.
pub struct BufferRange {
    inner: inner::RangeHandle,
    slice: BufferSlice,
    pool: BufferPool,
}

debug_by!(BufferPool: statistics);
debug_by!(BufferRange: slice);

impl BufferPool {
    /// Creates a pool and its first buffer. The timeline is for [`BufferRange::free_later`].
    ///
    /// # Safety
    /// The usage and the queue families must be valid for `vkCreateBuffer`.
    pub unsafe fn new(
        allocator: &Allocator,
        timeline: Option<&Timeline>,
        options: &SharedBufferOptions,
    ) -> Result<Self> {
        // SAFETY: the caller vouches for the buffers, and `create` checks the pool.
        let (inner, share) =
            options.create("BufferPool::new", allocator, timeline, |share, call, info| unsafe {
                inner::BufferPool::new(share.allocator_ptr(), call, &info, PoolKind::Lasting)
            })?;
        Ok(Self(Arc::new(OwnedPool { inner, share, _timeline: timeline.cloned() })))
    }

    /// Allocates `size` bytes, without a call to the driver unless the buffers are full.
    ///
    /// The offset is a multiple of the pool's alignment and of `alignment`, which may be any
    /// number, such as the stride of a vertex.
    #[inline]
    pub fn allocate(&self, size: u64, alignment: u64) -> Result<BufferRange> {
        let allocate = |_: &_, call| self.0.inner.allocate(call, size, alignment);
        let (inner, place) = self.0.share.run("BufferPool::allocate", allocate)?;
        Ok(BufferRange { inner, slice: BufferSlice::new(place, size), pool: self.clone() })
    }

    /// Destroys every buffer that is empty.
    pub fn trim(&self) {
        self.0.inner.trim();
    }

    /// Counts the buffers as blocks, and as allocations the ranges, also those that wait for a step.
    pub fn statistics(&self) -> Statistics {
        statistics_of(self.0.inner.totals())
    }
}

impl BufferRange {
    /// Where it is.
    #[inline]
    pub fn slice(&self) -> BufferSlice {
        self.slice
    }

    /// Copies `data` to `offset` bytes from the start of a range that is mapped, and flushes the
    /// range if need be.
    pub fn write<T: NoUninit>(&mut self, offset: u64, data: &[T]) -> Result {
        let data: &[u8] = bytemuck::cast_slice(data);
        let to = self.byte_at(offset, data.len())?;
        // SAFETY: these bytes are mapped and the range's own, and none of them is ever lent.
        unsafe { to.copy_from_nonoverlapping(data.as_ptr(), data.len()) };
        self.flush()
    }

    /// Fills `data` with what lies `offset` bytes from the start of a range that is mapped, after
    /// invalidating the range if need be.
    pub fn read<T: bytemuck::AnyBitPattern>(&self, offset: u64, data: &mut [T]) -> Result {
        let from = self.byte_at(offset, size_of_val(data))?;
        self.invalidate()?;
        // SAFETY: these bytes are mapped, writing them takes `&mut self`, and any bytes make a `T`.
        unsafe { from.copy_to_nonoverlapping(data.as_mut_ptr().cast(), size_of_val(data)) };
        Ok(())
    }

    /// The first of `size` mapped bytes.
    fn byte_at(&self, offset: u64, size: usize) -> Result<*mut u8> {
        crate::resources::check_within(self.slice.size, offset, size as u64)?;
        let first = self.slice.data.ok_or_else(|| {
            Error(misuse!(
                ERROR_MEMORY_MAP_FAILED,
                "the range is not mapped; give the buffer pool's memory a host access flag"
            ))
        })?;
        Ok(first.as_ptr().wrapping_add(offset as usize))
    }

    /// Lets the GPU see what you wrote through [`BufferSlice::mapped_ptr`].
    pub fn flush(&self) -> Result {
        self.update_caches("BufferRange::flush", Direction::Flush)
    }

    /// Lets you see, through [`BufferSlice::mapped_ptr`], what the GPU wrote.
    pub fn invalidate(&self) -> Result {
        self.update_caches("BufferRange::invalidate", Direction::Invalidate)
    }

    fn update_caches(&self, call: Call, direction: Direction) -> Result {
        let OwnedPool { inner, share, .. } = &*self.pool.0;
        // SAFETY: the range is live, and the pool's.
        share.run(call, |_, _| unsafe { inner.update_caches(direction, self.inner) })
    }

    /// Frees the range once the open step of the pool's timeline has completed. If the pool has no
    /// timeline, this fails and the range stays taken.
    pub fn free_later(self) -> Result {
        let this = ManuallyDrop::new(self);
        // SAFETY: `this` is never dropped, so this is the only owner of its handle.
        let pool = unsafe { ptr::read(&this.pool) };
        // SAFETY: the range is ours to give up.
        let release = |_: &_, _| unsafe { pool.0.inner.release_later(this.inner, 0) };
        pool.0.share.run("free_later", release).map(drop)
    }
}

impl Drop for BufferRange {
    #[inline]
    fn drop(&mut self) {
        let OwnedPool { inner, share, .. } = &*self.pool.0;
        // SAFETY: the range is ours. Whoever submitted commands that use it has seen those finish.
        share.run_in_drop("BufferRange::drop", |_, _| unsafe { inner.release(self.inner) });
    }
}

/// Hands out mapped ranges that last until the timeline's open step has completed, for uniforms and
/// dynamic vertices. You never free them.
///
/// It grows instead of failing or waiting. Any thread may use it, and most calls take no lock.
/// Dropping it destroys its buffers, so the GPU must be done with them.
///
/// ```
/// # fn draw(frames: &vma_ash::FrameMemory, transform: [[f32; 4]; 4]) -> vma_ash::Result {
/// let uniforms = frames.push(&transform, 1)?;
/// let (buffer, dynamic_offset) = (uniforms.buffer, uniforms.offset);
/// # Ok(()) }
/// ```
pub struct FrameMemory {
    inner: Ptr<inner::FrameMemory>,
    share: Share,
    _timeline: Timeline,
}

debug_by!(FrameMemory: statistics);

impl Drop for FrameMemory {
    fn drop(&mut self) {
        // SAFETY: it is ours, and lends none of its bytes.
        unsafe { inner::FrameMemory::destroy(self.inner, "FrameMemory::drop") }
    }
}

impl FrameMemory {
    /// Creates per-frame memory and its first buffer.
    ///
    /// # Safety
    /// The usage and the queue families must be valid for `vkCreateBuffer`.
    pub unsafe fn new(timeline: &Timeline, options: &SharedBufferOptions) -> Result<Self> {
        // SAFETY: the caller vouches for the buffers, and `create` checks the pool.
        let create = |share: &Share, call, info: BufferPoolInfo| unsafe {
            inner::FrameMemory::new(share.allocator_ptr(), call, info)
        };
        let (inner, share) =
            options.create("FrameMemory::new", timeline.allocator(), Some(timeline), create)?;
        Ok(Self { inner, share, _timeline: timeline.clone() })
    }

    /// Copies `data` into a new range for the open step. `alignment` is as for
    /// [`BufferPool::allocate`].
    #[inline]
    pub fn push<T: NoUninit>(&self, data: &[T], alignment: u64) -> Result<BufferSlice> {
        let data: &[u8] = bytemuck::cast_slice(data);
        let slice = self.allocate(data.len() as u64, alignment)?;
        let to = slice.data.expect("per-frame memory is mapped").as_ptr();
        // SAFETY: the bytes are new and this thread's own until the step ends, which the caller of
        // `Timeline::end_step` promises not to do meanwhile.
        unsafe { to.copy_from_nonoverlapping(data.as_ptr(), data.len()) };
        Ok(slice)
    }

    /// Allocates `size` bytes for the open step, to fill through [`BufferSlice::mapped_ptr`].
    #[inline]
    pub fn allocate(&self, size: u64, alignment: u64) -> Result<BufferSlice> {
        match self.inner.allocate_quickly(size, alignment) {
            Some(place) => Ok(BufferSlice::new(place, size)),
            None => self.allocate_slowly(None, size, alignment),
        }
    }

    /// [`FrameMemory::allocate`] for `step`, which is the open step or a later one.
    pub fn allocate_for_step(&self, step: u64, size: u64, alignment: u64) -> Result<BufferSlice> {
        self.allocate_slowly(Some(step), size, alignment)
    }

    fn allocate_slowly(&self, step: Option<u64>, size: u64, alignment: u64) -> Result<BufferSlice> {
        let allocate = |_: &_, call| self.inner.allocate(call, step, size, alignment);
        Ok(BufferSlice::new(self.share.run("FrameMemory::allocate", allocate)?, size))
    }

    /// Flushes all ranges of the open step, before its submission. Coherent memory, which is the
    /// default, does not need it.
    pub fn flush(&self) -> Result {
        self.share.run("FrameMemory::flush", |_, _| self.inner.flush())
    }

    /// Destroys every buffer that no step in flight uses. Later buffers may have the same handles,
    /// so make your descriptor sets anew.
    pub fn trim(&self) {
        self.inner.pool.trim();
    }

    /// Counts the buffers as blocks, and as allocations the slices that threads have taken for
    /// steps that have not completed.
    pub fn statistics(&self) -> Statistics {
        statistics_of(self.inner.pool.totals())
    }
}
