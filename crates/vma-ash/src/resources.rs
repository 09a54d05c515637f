//! Buffers and images that own their memory.

use std::ffi::CStr;
use std::mem::ManuallyDrop;
use std::ops::Range;
use std::ptr;

use ash::vk;
use bytemuck::{AnyBitPattern, NoUninit};
use vma_core::allocator::{self as inner, Call};
use vma_core::device::Resource;
use vma_host::misuse;

use crate::mapping::size_of_range;
use crate::owner::{Share, Shares};
use crate::{Allocation, AllocationOptions, Allocator, Error, Mapping, Result, debug_by};

/// A resource and the allocation that it is bound to, which are destroyed together.
///
/// The public types never lend the allocation mutably, since it could then be swapped for another.
pub struct Bound<R: Resource> {
    pub handle: R,
    /// Where it starts in the allocation. Only in imported memory can that be other than 0.
    pub offset: u64,
    pub allocation: ManuallyDrop<Allocation>,
}

impl<R: Resource> Bound<R> {
    /// # Safety
    /// The two must be live and bound, of the pool of `shares`, and destroyed by nobody else.
    #[inline(always)]
    pub unsafe fn new((handle, inner): (R, inner::Allocation), shares: &Shares) -> Self {
        let allocation = ManuallyDrop::new(Allocation { inner, share: shares.take() });
        Self { handle, offset: 0, allocation }
    }

    /// Gives up ownership. The caller has both destroyed before it drops the share.
    pub fn into_parts(self) -> (R, inner::Allocation, Share) {
        let this = ManuallyDrop::new(self);
        // SAFETY: `this` is never used or dropped again.
        let (inner, share) = unsafe { ptr::read(&*this.allocation) }.into_parts();
        (this.handle, inner, share)
    }
}

impl<R: Resource> Drop for Bound<R> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: the field is not used again.
        let (inner, share) = unsafe { ManuallyDrop::take(&mut self.allocation) }.into_parts();
        // SAFETY: both are ours. Whoever submitted commands that use them has seen those finish.
        share.run_in_drop("drop", |allocator, call| unsafe {
            allocator.destroy_resource(call, self.handle, Some(inner))
        });
    }
}

/// A Vulkan buffer with its memory. Dropping it destroys both, so the GPU must be done with it.
pub struct Buffer {
    pub(crate) bound: Bound<vk::Buffer>,
    pub(crate) size: u64,
}

/// A Vulkan image with its memory. Dropping it destroys both, so the GPU must be done with it.
pub struct Image {
    pub(crate) bound: Bound<vk::Image>,
}

debug_by!(Buffer: handle, size, allocation);
debug_by!(Image: handle, allocation);

/// A create info as the crates below take it. They keep no pointer from it unless they say so.
#[inline(always)]
pub(crate) fn buffer_info<'a>(info: &'a vk::BufferCreateInfo) -> &'a vk::BufferCreateInfo<'static> {
    // SAFETY: the lifetime belongs to a marker alone. The pointers that it stands for are raw.
    unsafe { &*ptr::from_ref(info).cast() }
}

/// [`buffer_info`], for an image.
#[inline(always)]
pub(crate) fn image_info<'a>(info: &'a vk::ImageCreateInfo) -> &'a vk::ImageCreateInfo<'static> {
    // SAFETY: as in `buffer_info`.
    unsafe { &*ptr::from_ref(info).cast() }
}

impl Allocator {
    /// Creates a buffer, allocates its memory and binds the two. After an error nothing is left.
    ///
    /// # Safety
    /// `info` must be valid for `vkCreateBuffer`.
    #[inline]
    pub unsafe fn create_buffer(
        &self,
        info: &vk::BufferCreateInfo,
        options: &AllocationOptions,
    ) -> Result<Buffer> {
        // SAFETY: passed on to the caller.
        let bound = unsafe { self.create("create_buffer", buffer_info(info), options) }?;
        Ok(Buffer { bound, size: info.size })
    }

    /// Creates an image, allocates its memory and binds the two. After an error nothing is left.
    ///
    /// # Safety
    /// `info` must be valid for `vkCreateImage`.
    #[inline]
    pub unsafe fn create_image(
        &self,
        info: &vk::ImageCreateInfo,
        options: &AllocationOptions,
    ) -> Result<Image> {
        // SAFETY: passed on to the caller.
        Ok(Image { bound: unsafe { self.create("create_image", image_info(info), options) }? })
    }

    #[inline(always)]
    unsafe fn create<R: Resource>(
        &self,
        call: Call,
        info: &R::Info,
        options: &AllocationOptions,
    ) -> Result<Bound<R>> {
        let (shares, options) = self.check(options)?;
        // SAFETY: the caller vouches for `info`, and the resource is new.
        unsafe {
            let created = self.share().run(
                call,
                #[inline(always)]
                |allocator, call| allocator.create(call, info, options),
            )?;
            Ok(Bound::new(created, shares))
        }
    }

    /// The index of the memory type that [`Allocator::create_buffer`] would try first, as you need
    /// it for a custom pool.
    ///
    /// # Safety
    /// `info` must be valid for `vkCreateBuffer`, except that its size may be 0.
    pub unsafe fn find_memory_type_for_buffer(
        &self,
        info: &vk::BufferCreateInfo,
        options: &AllocationOptions,
    ) -> Result<u32> {
        // SAFETY: passed on to the caller.
        self.choose_type("find_memory_type_for_buffer", options, |allocator| unsafe {
            allocator.foresee_needs::<vk::Buffer>(buffer_info(info))
        })
    }

    /// The index of the memory type that [`Allocator::create_image`] would try first.
    ///
    /// # Safety
    /// `info` must be valid for `vkCreateImage`, except that its extent may be 0.
    pub unsafe fn find_memory_type_for_image(
        &self,
        info: &vk::ImageCreateInfo,
        options: &AllocationOptions,
    ) -> Result<u32> {
        // SAFETY: passed on to the caller.
        self.choose_type("find_memory_type_for_image", options, |allocator| unsafe {
            allocator.foresee_needs::<vk::Image>(image_info(info))
        })
    }
}

impl Buffer {
    /// The Vulkan handle, which is valid until this is dropped or moved by a defragmentation.
    #[inline]
    pub fn handle(&self) -> vk::Buffer {
        self.bound.handle
    }

    /// The size that it was created with or resized to, in bytes.
    #[inline]
    pub fn size(&self) -> u64 {
        self.size
    }

    /// Its memory.
    #[inline]
    pub fn allocation(&self) -> &Allocation {
        &self.bound.allocation
    }

    /// Gives its allocation a copy of `name`, for dumps and debuggers.
    pub fn set_name(&mut self, name: &CStr) -> Result {
        self.bound.allocation.set_name(name)
    }

    /// Maps the whole buffer. It fails if the memory is not host-visible.
    #[inline]
    pub fn map(&mut self) -> Result<Mapping<'_>> {
        self.map_range(0..self.size)
    }

    /// Maps some of the buffer's bytes. The GPU may use the others meanwhile; but in memory that is
    /// not coherent, it may write none within `nonCoherentAtomSize` of these.
    #[inline]
    pub fn map_range(&mut self, range: Range<u64>) -> Result<Mapping<'_>> {
        let size = size_of_range(&range);
        let start = self.locate(range.start, size)?;
        self.bound.allocation.map_range(start..start + size)
    }

    /// Copies `data` to `offset` bytes from the buffer's start, and flushes it if need be.
    #[inline]
    pub fn write<T: NoUninit>(&mut self, offset: u64, data: &[T]) -> Result {
        let offset = self.locate(offset, size_of_val(data) as u64)?;
        self.bound.allocation.write(offset, data)
    }

    /// Fills `data` with what lies `offset` bytes from the buffer's start.
    #[inline]
    pub fn read<T: AnyBitPattern>(&self, offset: u64, data: &mut [T]) -> Result {
        let offset = self.locate(offset, size_of_val(data) as u64)?;
        self.bound.allocation.read(offset, data)
    }

    /// Checks that `size` bytes from `offset` on lie in the buffer, and finds them in its allocation.
    #[inline]
    fn locate(&self, offset: u64, size: u64) -> Result<u64> {
        check_within(self.size, offset, size).map(|()| self.bound.offset + offset)
    }
}

/// Checks that `size` bytes from `offset` on lie within the first `whole`.
#[inline]
pub(crate) fn check_within(whole: u64, offset: u64, size: u64) -> Result {
    if offset <= whole && size <= whole - offset {
        return Ok(());
    }
    Err(Error(misuse!(
        ERROR_INITIALIZATION_FAILED,
        "{size} bytes at offset {offset} pass the end of the buffer or range, which has {whole} bytes",
        size,
        offset,
        whole
    )))
}

impl Image {
    /// The Vulkan handle, which is valid until this is dropped or moved by a defragmentation.
    #[inline]
    pub fn handle(&self) -> vk::Image {
        self.bound.handle
    }

    /// Its memory.
    #[inline]
    pub fn allocation(&self) -> &Allocation {
        &self.bound.allocation
    }

    /// Gives its allocation a copy of `name`, for dumps and debuggers.
    pub fn set_name(&mut self, name: &CStr) -> Result {
        self.bound.allocation.set_name(name)
    }

    /// Maps the image's memory, which must be host-visible. For an image with linear tiling,
    /// `vkGetImageSubresourceLayout` tells where its texels lie.
    #[inline]
    pub fn map(&mut self) -> Result<Mapping<'_>> {
        let Bound { offset, allocation, .. } = &mut self.bound;
        let end = allocation.size();
        allocation.map_range(*offset..end)
    }
}
