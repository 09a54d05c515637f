//! The regions that the user names, and which subresources and texels they mean.

#![forbid(unsafe_code)]

use ash::vk::{self, ImageAspectFlags as Aspects, ImageLayout as Layout, ImageUsageFlags as Usage};
use bitflags::bitflags;

use super::part::Part;
use crate::format::{Aspect, barrier_aspects, chroma_subsampling, copy_aspects};
use crate::image::{aspects_in_layout, can_enter, full_level_count, level_extent};
use crate::managed::ResourceName;
use vma_core::allocator::Allocation;
use vma_host::{Result, misuse};

bitflags! {
    /// The bits are those of `VmaxRegionFlags`.
    #[derive(Clone, Copy, Default)]
    pub struct RegionFlags: u32 {
        const IDLE = 1 << 0;
        const CONCURRENT = 1 << 1;
        const DISCARD = 1 << 2;
        const GENERATE_MIPS = 1 << 3;
        const LASTING_DATA = 1 << 4;
    }
}

/// A `VmaxBufferRegion`, not yet checked. A null buffer stands for the allocation's managed one.
///
/// # Safety
/// The functions that take one are unsafe, and ask that it be *valid*:
///
/// - The buffer is null, or a live one of the context's allocator. It has memory, the usage for the
///   copy, and all bytes of the region, and it stays until the GPU has finished the transfer.
/// - Its size, its memory and the flags are true, as far as they are given.
#[derive(Clone, Copy, Default)]
pub struct BufferRegion {
    pub flags: RegionFlags,
    pub buffer: vk::Buffer,
    pub offset: u64,
    pub size: u64,
    /// Zero if unknown.
    pub buffer_size: u64,
    /// The allocation, and where in it the buffer starts.
    pub memory: Option<(Allocation, u64)>,
}

/// A `VmaxImageRegion`, not yet checked.
///
/// # Safety
/// The functions that take one are unsafe, and ask that it be *valid*:
///
/// - The image is null, or a live one of the context's allocator. It has memory, and stays until the
///   GPU has finished the transfer.
/// - It is managed, or was made from `info`, whose chain lasts for the call.
/// - The flags are true, the image is in the old layout when the copy runs, and its usage allows
///   the new one.
#[derive(Clone, Copy)]
pub struct ImageRegion<'a> {
    pub flags: RegionFlags,
    pub image: vk::Image,
    /// As `Resource::resolved` gives it.
    pub info: vk::ImageCreateInfo<'a>,
    /// Empty means all.
    pub aspect: Aspects,
    pub level: u32,
    pub first_layer: u32,
    /// Here and in the extent, zero means the rest.
    pub layer_count: u32,
    pub offset: vk::Offset3D,
    pub extent: vk::Extent3D,
    pub old_layout: Layout,
    pub new_layout: Layout,
    /// Set if the user has left `info` to the image's record.
    pub managed: Option<ResourceName>,
}

impl<'a> ImageRegion<'a> {
    /// All of level 0 of an image that is yet to be made.
    pub(super) fn fresh(info: &vk::ImageCreateInfo<'a>) -> Self {
        Self {
            flags: RegionFlags::empty(),
            image: vk::Image::null(),
            info: *info,
            aspect: Aspects::empty(),
            level: 0,
            first_layer: 0,
            layer_count: 0,
            offset: vk::Offset3D::default(),
            extent: vk::Extent3D::default(),
            old_layout: Layout::UNDEFINED,
            new_layout: Layout::UNDEFINED,
            managed: None,
        }
    }

    /// The layout that it is left in. `usage` is that of its aspects.
    pub(super) fn final_layout(&self, usage: Usage) -> Layout {
        let is_sampled = usage.contains(Usage::SAMPLED);
        let usual = if is_sampled { Layout::SHADER_READ_ONLY_OPTIMAL } else { Layout::GENERAL };
        [self.new_layout, self.old_layout].into_iter().find(|&it| can_enter(it)).unwrap_or(usual)
    }

    /// The aspects that its layouts speak of: all, unless a layout is one of depth or of stencil
    /// alone. Without such a layout we cannot know that the device lets the two differ.
    pub(super) fn aspects_with_layout(&self) -> Result<Aspects> {
        let all = barrier_aspects(self.info.format);
        let of_layout = |layout| aspects_in_layout(self.info.format, layout);
        let aspects = of_layout(self.old_layout) & of_layout(self.new_layout);
        if aspects == all || (aspects == self.aspect && !aspects.is_empty()) {
            return Ok(aspects);
        }
        Err(misuse!(
            ERROR_INITIALIZATION_FAILED,
            "oldLayout or newLayout is a layout of depth alone or of stencil alone, so the \
             region's aspectMask must name just that aspect"
        ))
    }

    /// Its first layer and their number, once its level is known to exist.
    pub(super) fn layers(&self) -> Result<(u32, u32)> {
        let (info, level) = (&self.info, self.level);
        if level >= info.mip_levels || info.mip_levels > full_level_count(info) {
            return Err(misuse!(
                ERROR_INITIALIZATION_FAILED,
                "the region names mip level {level}, but mipLevels is {levels}, and the image's \
                 extent allows {most} levels",
                level,
                levels = info.mip_levels,
                most = full_level_count(info)
            ));
        }
        let count =
            if self.layer_count == vk::REMAINING_ARRAY_LAYERS { 0 } else { self.layer_count };
        let (first, all) = (self.first_layer, info.array_layers);
        let count = count_within(first, count, all).ok_or_else(|| {
            misuse!(
                ERROR_INITIALIZATION_FAILED,
                "{count} layers from layer {first} on do not lie within the image's {all} layers",
                count,
                first,
                all
            )
        })?;
        Ok((first, count))
    }

    /// Its box in one aspect, and whether that is all of the level.
    fn part(&self, aspect: Aspect, granularity: [u32; 3]) -> Result<(Part, bool)> {
        let whole = aspect.extent(level_extent(&self.info, self.level));
        let whole = [whole.width, whole.height, whole.depth];
        // A negative offset becomes one that is past the end.
        let mut start = [self.offset.x as u32, self.offset.y as u32, self.offset.z as u32];
        let mut size = [self.extent.width, self.extent.height, self.extent.depth];
        let block = [aspect.block.width, aspect.block.height, aspect.block.depth];
        for axis in 0..3 {
            let grain = block[axis] * granularity[axis];
            size[axis] = check_axis(start[axis], size[axis], whole[axis], grain)?;
        }
        let is_whole = size == whole;
        let is_volume = self.info.image_type == vk::ImageType::TYPE_3D;
        let (level, mut block) = (self.level, aspect.block);
        if !is_volume {
            // No block reaches from one layer into the next.
            ((start[2], size[2]), block.depth) = (self.layers()?, 1);
        }
        Ok((Part { aspect: aspect.bit, block, level, is_volume, start, size }, is_whole))
    }

    /// Its boxes, and whether they cover every aspect of its subresources entirely.
    pub(super) fn parts(&self, granularity: [u32; 3]) -> Result<([Option<Part>; 3], bool)> {
        let all = copy_aspects(self.info.format);
        let format = self.info.format.as_raw().cast_unsigned();
        let present = all.clone().fold(Aspects::empty(), |bits, aspect| bits | aspect.bit);
        if present.is_empty() {
            return Err(misuse!(
                ERROR_FORMAT_NOT_SUPPORTED,
                "VkFormat {format} is unknown to the library, so its texels cannot be copied",
                format
            ));
        }
        let wanted = if self.aspect.is_empty() { present } else { self.aspect };
        if !present.contains(wanted) {
            return Err(misuse!(
                ERROR_INITIALIZATION_FAILED,
                "format {format} has the aspects {present:#x}, but the region's aspectMask is \
                 {wanted:#x}",
                format,
                present = present.as_raw(),
                wanted = wanted.as_raw()
            ));
        }
        let vk::Extent3D { width, height, .. } = self.info.extent;
        let [across, down] = chroma_subsampling(self.info.format);
        if !width.is_multiple_of(across) || !height.is_multiple_of(down) {
            return Err(misuse!(
                ERROR_INITIALIZATION_FAILED,
                "format {format} has subsampled chroma, which needs an even extent, but the image \
                 has {width} x {height} texels",
                format,
                width,
                height
            ));
        }
        let (mut parts, mut covers) = ([None; 3], wanted == present);
        // One box cannot count the texels of planes of two sizes, but it can be all of the first.
        let mut planes = all.clone().filter(|it| wanted.contains(it.bit));
        let mut region = *self;
        if let Some(first) = planes.next()
            && planes.any(|other| other.subsampling != first.subsampling)
        {
            if !self.part(first, granularity)?.1 {
                return Err(misuse!(
                    ERROR_INITIALIZATION_FAILED,
                    "the format's planes differ in size, so a region that is not a whole mip level \
                     must name one plane in its aspectMask"
                ));
            }
            region.extent = vk::Extent3D::default();
        }
        for (place, aspect) in parts.iter_mut().zip(all.filter(|it| wanted.contains(it.bit))) {
            let (part, is_whole) = region.part(aspect, granularity)?;
            (*place, covers) = (Some(part), covers && is_whole);
        }
        Ok((parts, covers))
    }
}

/// `count`, or with zero the rest, if that many from `first` on are some of `all`.
fn count_within(first: u32, count: u32, all: u32) -> Option<u32> {
    let rest = all.checked_sub(first).filter(|&rest| rest != 0 && count <= rest)?;
    Some(if count == 0 { rest } else { count })
}

/// Returns the length of a box along one axis.
fn check_axis(start: u32, size: u32, whole: u32, grain: u32) -> Result<u32> {
    let size = count_within(start, size, whole.min(i32::MAX as u32)).ok_or_else(|| {
        misuse!(
            ERROR_INITIALIZATION_FAILED,
            "along one axis, the region's {size} texels from offset {start} on do not lie within \
             the mip level's {whole}",
            size,
            start,
            whole
        )
    })?;
    if start.is_multiple_of(grain) && (size.is_multiple_of(grain) || start + size == whole) {
        return Ok(size);
    }
    Err(misuse!(
        ERROR_INITIALIZATION_FAILED,
        "along one axis, the region has {size} texels from offset {start} on, but it must start \
         and end at the mip level's edge or at multiples of {grain}: the format's block size times \
         the queue family's minImageTransferGranularity",
        size,
        start,
        grain
    ))
}
