//! The regions of buffers and images that are uploaded to and read back.

use std::ops::Range;

use ash::vk;
use bitflags::bitflags;
use bytemuck::NoUninit;
use vma_core::device::Resource;
use vma_services::transfers as inner;

use crate::mapping::size_of_range;
use crate::resources::image_info;
use crate::{Allocation, Buffer, Result, Transfers};

bitflags! {
    /// What you know of a region, and want of it.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct RegionFlags: u32 {
        /// Neither the GPU nor another thread is using the region, and no earlier transfer of it is
        /// unfinished. An upload may then write it at once, if the host can reach it. For an image
        /// the promise covers the whole mip level of the region's layers.
        const IDLE = inner::RegionFlags::IDLE.bits();
        /// The buffer has `SharingMode::CONCURRENT`, so it needs no hand-over.
        const CONCURRENT = inner::RegionFlags::CONCURRENT.bits();
        /// An upload from the layout `UNDEFINED` may cover only part of its mip level. The rest
        /// becomes undefined.
        const DISCARD = inner::RegionFlags::DISCARD.bits();
        /// After an upload, all smaller mip levels are made from the region's level.
        const GENERATE_MIPS = inner::RegionFlags::GENERATE_MIPS.bits();
    }
}

impl RegionFlags {
    fn to_inner(self) -> inner::RegionFlags {
        inner::RegionFlags::from_bits_truncate(self.bits() & Self::all().bits())
    }
}

/// Bytes of a buffer. It needs the usage `TRANSFER_DST` for an upload, and `TRANSFER_SRC` for a
/// readback.
#[derive(Clone, Debug)]
pub struct BufferRegion<'a> {
    /// `IDLE` and `CONCURRENT` apply.
    pub flags: RegionFlags,
    handle: vk::Buffer,
    range: Range<u64>,
    owner: Option<&'a Buffer>,
}

impl<'a> BufferRegion<'a> {
    /// These bytes of one of the allocator's buffers.
    pub fn new(buffer: &'a Buffer, range: Range<u64>) -> Self {
        Self { owner: Some(buffer), ..Self::of_handle(buffer.handle(), range) }
    }

    /// These bytes of any other buffer, such as a sparse one or that of a buffer pool.
    pub fn of_handle(handle: vk::Buffer, range: Range<u64>) -> Self {
        Self { flags: RegionFlags::empty(), handle, range, owner: None }
    }

    pub(super) fn to_inner(&self, transfers: &Transfers) -> Result<inner::BufferRegion> {
        let allocation = self.owner.map(Buffer::allocation);
        let is_ours =
            |it: &Allocation| transfers.0.allocator.share().check_same_allocator(&it.share);
        allocation.map(is_ours).transpose()?;
        Ok(inner::BufferRegion {
            flags: self.flags.to_inner(),
            buffer: self.handle,
            offset: self.range.start,
            size: size_of_range(&self.range),
            buffer_size: self.owner.map_or(0, Buffer::size),
            memory: self.owner.map(|buffer| (buffer.allocation().inner, buffer.bound.offset)),
        })
    }
}

/// A box of texels in one mip level of an image.
///
/// In memory its texels go by aspect, then by layer or depth, then by row; compressed formats go by
/// rows of blocks. The image needs the usage `TRANSFER_DST` for an upload, and `TRANSFER_SRC` for a
/// readback.
#[derive(Clone, Copy, Debug)]
pub struct ImageRegion<'a> {
    /// `IDLE`, `DISCARD` and `GENERATE_MIPS` apply.
    pub flags: RegionFlags,
    /// The image.
    pub image: vk::Image,
    /// What the image was created with.
    pub info: &'a vk::ImageCreateInfo<'a>,
    /// Empty stands for all that the format has. Only [`Transfers::upload_image`] takes several.
    pub aspect_mask: vk::ImageAspectFlags,
    /// The mip level.
    pub mip_level: u32,
    /// The first array layer.
    pub base_array_layer: u32,
    /// How many layers. 0 stands for the rest.
    pub layer_count: u32,
    /// The box's corner, in texels.
    pub offset: vk::Offset3D,
    /// The box's size. Along each axis, 0 stands for the rest.
    pub extent: vk::Extent3D,
    /// The layout that the subresources are in when the transfer runs.
    pub old_layout: vk::ImageLayout,
    /// The layout to leave them in. `UNDEFINED` stands for `old_layout` or, if an image can only
    /// start in that, for `SHADER_READ_ONLY_OPTIMAL` if it is sampled and `GENERAL` if not.
    pub new_layout: vk::ImageLayout,
}

impl<'a> ImageRegion<'a> {
    /// All of level 0 of an image that is in `layout`.
    pub fn new(
        image: vk::Image,
        info: &'a vk::ImageCreateInfo<'a>,
        layout: vk::ImageLayout,
    ) -> Self {
        Self {
            flags: RegionFlags::empty(),
            image,
            info,
            aspect_mask: vk::ImageAspectFlags::empty(),
            mip_level: 0,
            base_array_layer: 0,
            layer_count: 0,
            offset: vk::Offset3D::default(),
            extent: vk::Extent3D::default(),
            old_layout: layout,
            new_layout: vk::ImageLayout::UNDEFINED,
        }
    }

    /// # Safety
    /// The create info's chain must be valid.
    pub(super) unsafe fn to_inner(self) -> inner::ImageRegion<'a> {
        inner::ImageRegion {
            flags: self.flags.to_inner(),
            image: self.image,
            // SAFETY: passed on to the caller.
            info: unsafe { vk::Image::resolved(image_info(self.info)) },
            aspect: self.aspect_mask,
            level: self.mip_level,
            first_layer: self.base_array_layer,
            layer_count: self.layer_count,
            offset: self.offset,
            extent: self.extent,
            old_layout: self.old_layout,
            new_layout: self.new_layout,
            managed: None,
        }
    }
}

/// Texels in your memory, in the order that [`ImageRegion`] describes. Too few are refused.
#[derive(Clone, Copy, Debug)]
pub struct Pixels<'a> {
    /// From the first texel on.
    pub bytes: &'a [u8],
    /// Bytes from one row to the next. 0 leaves no gap.
    pub row_pitch: u64,
    /// Bytes from one layer or depth slice to the next. 0 is a whole number of rows.
    pub slice_pitch: u64,
}

impl<'a> Pixels<'a> {
    /// Texels without gaps.
    pub fn new<T: NoUninit>(texels: &'a [T]) -> Self {
        Self { bytes: bytemuck::cast_slice(texels), row_pitch: 0, slice_pitch: 0 }
    }

    pub(super) fn to_inner(self) -> inner::Pixels<'a> {
        let Self { bytes, row_pitch, slice_pitch } = self;
        inner::Pixels { bytes, row_pitch, slice_pitch }
    }
}
