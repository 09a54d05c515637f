//! Checks that a region can be copied, and turns it into work.

use ash::vk::{self, ImageAspectFlags as Aspects, ImageLayout as Layout, ImageUsageFlags as Usage};

use super::job::{BufferCopy, FinalState, Flow, Transitions};
use super::part::Part;
use super::{BufferRegion, ImageRegion, RegionFlags, Transfers};
use crate::format::barrier_aspects;
use crate::image::{ZERO_INITIALIZED, can_enter, common_usage, needs_sample_locations};
use vma_core::device::Resource;
use vma_host::{Error, Result, misuse};

/// An image region that has passed its checks.
#[derive(Clone, Copy)]
pub struct CheckedRegion {
    pub transitions: Transitions,
    /// One for each aspect, from the front.
    parts: [Option<Part>; 3],
}

impl CheckedRegion {
    pub fn parts(&self) -> impl Iterator<Item = Part> + Clone {
        self.parts.iter().map_while(|&part| part)
    }

    pub fn only_part(&self) -> Result<Part> {
        match self.parts {
            [Some(part), None, _] => Ok(part),
            _ => Err(misuse!(
                ERROR_INITIALIZATION_FAILED,
                "the format has several aspects, and the region's aspectMask must name one of them"
            )),
        }
    }
}

fn null_handle() -> Error {
    misuse!(ERROR_INITIALIZATION_FAILED, "the region's buffer or image is null")
}

impl Transfers {
    pub(super) fn check_buffer(&self, region: &BufferRegion, flow: Flow) -> Result<BufferCopy> {
        let BufferRegion { buffer, offset, size, .. } = *region;
        if buffer == vk::Buffer::null() {
            return Err(null_handle());
        }
        let device = &self.allocator.device;
        // SAFETY: a region comes only through unsafe functions, whose callers vouch for its buffer.
        let needs = || unsafe { buffer.needs(device, vk::Buffer::FOREIGN) };
        let whole = match region.buffer_size {
            0 => needs().requirements.size,
            told => told,
        };
        if size == 0 {
            return Err(misuse!(ERROR_INITIALIZATION_FAILED, "the region's size is 0"));
        }
        if offset > whole || size > whole - offset {
            return Err(misuse!(
                ERROR_INITIALIZATION_FAILED,
                "{size} bytes at offset {offset} pass the end of a buffer of {whole} bytes",
                size,
                offset,
                whole
            ));
        }
        if let Some((allocation, start)) = region.memory {
            allocation.memory()?;
            allocation.check_range(start.saturating_add(offset), size)?;
        }
        let is_shared = region.flags.contains(RegionFlags::CONCURRENT);
        let changes_owner = self.changes_owner(is_shared, flow == Flow::Readback)?;
        Ok(BufferCopy { buffer, offset, size, changes_owner })
    }

    pub(super) fn check_image(&self, region: &ImageRegion, flow: Flow) -> Result<CheckedRegion> {
        if region.image == vk::Image::null() {
            return Err(null_handle());
        }
        self.check_any_image(region, flow)
    }

    /// The same, for an image that need not exist yet.
    pub(super) fn check_any_image(
        &self,
        region: &ImageRegion,
        flow: Flow,
    ) -> Result<CheckedRegion> {
        let info = &region.info;
        let aspect_mask = region.aspects_with_layout()?;
        // The barriers bring all of these aspects into a layout for copies, which needs the usage.
        // SAFETY: the create info is a record's, which has no chain, or came through an unsafe
        // function whose caller vouches for it.
        let usage = unsafe { common_usage(info, aspect_mask) };
        check_usage(region, usage, flow)?;
        self.check_protection(info.flags.contains(vk::ImageCreateFlags::PROTECTED), flow)?;
        let (first_layer, layer_count) = region.layers()?;
        let (parts, covers) = region.parts(self.family.granularity)?;

        if aspect_mask != Aspects::COLOR && !self.family.has_graphics {
            return Err(misuse!(
                ERROR_FEATURE_NOT_PRESENT,
                "only graphics queues can copy depth and stencil, and queue family {index} has no \
                 VK_QUEUE_GRAPHICS_BIT",
                index = self.family.index
            ));
        }
        let keeps_contents = region.old_layout != Layout::UNDEFINED;
        let may_discard =
            flow == Flow::Upload && (covers || region.flags.contains(RegionFlags::DISCARD));
        if !keeps_contents && !may_discard {
            return Err(misuse!(
                ERROR_INITIALIZATION_FAILED,
                "oldLayout is UNDEFINED, which would discard texels that are read back or that the \
                 upload does not replace; give the layout that the image is in, or for an upload \
                 set VMAX_REGION_DISCARD_BIT"
            ));
        }
        if region.new_layout != Layout::UNDEFINED && !can_enter(region.new_layout) {
            return Err(misuse!(
                ERROR_INITIALIZATION_FAILED,
                "the new layout is VkImageLayout {layout}, which an image can only be created in; \
                 no transition leads to it",
                layout = region.new_layout.as_raw()
            ));
        }
        let is_shared = info.sharing_mode == vk::SharingMode::CONCURRENT;
        let makes_mips = flow == Flow::Upload
            && region.flags.contains(RegionFlags::GENERATE_MIPS)
            && region.level + 1 < info.mip_levels;
        let after = FinalState {
            layout: region.final_layout(usage),
            changes_owner: self.changes_owner(is_shared, keeps_contents)?,
            mips: makes_mips.then(|| self.check_mips(info)).transpose()?,
        };
        let changes_layout = [region.old_layout, after.layout] != [flow.layout(); 2] || makes_mips;
        if needs_sample_locations(info, aspect_mask) && changes_layout && !may_discard {
            return Err(misuse!(
                ERROR_FEATURE_NOT_PRESENT,
                "an image with SAMPLE_LOCATIONS_COMPATIBLE_DEPTH loses its depth in a layout \
                 transition that lacks its sample locations; transition it to VkImageLayout \
                 {layout} yourself, and give that as oldLayout and newLayout",
                layout = flow.layout().as_raw()
            ));
        }
        let range = vk::ImageSubresourceRange {
            aspect_mask,
            base_mip_level: region.level,
            level_count: 1,
            base_array_layer: first_layer,
            // With `maintenance9`, a barrier may count a volume's slices as layers.
            layer_count: match info.image_type {
                vk::ImageType::TYPE_3D => vk::REMAINING_ARRAY_LAYERS,
                _ => layer_count,
            },
        };
        let before = Some(old_layout(region, range, flow == Flow::Upload && covers)?);
        let image = region.image;
        Ok(CheckedRegion {
            transitions: Transitions { image, range, before, after: Some(after) },
            parts,
        })
    }

    /// Only a protected command buffer may write a protected resource, and none may copy from it
    /// into memory that the host can read. The user's may be such a one; ours are not.
    pub(super) fn check_protection(&self, is_protected: bool, flow: Flow) -> Result {
        if is_protected && (self.queue.is_some() || flow == Flow::Readback) {
            return Err(misuse!(
                ERROR_FEATURE_NOT_PRESENT,
                "a protected resource cannot be read back, and an upload to it needs a transfer \
                 context without a queue, which records into your protected command buffer"
            ));
        }
        Ok(())
    }

    /// Whether a resource passes to the receiving family. Nothing ever passes back, so what that
    /// family has written is out of our reach.
    fn changes_owner(&self, is_shared: bool, needs_contents: bool) -> Result<bool> {
        match self.receiver.filter(|_| !is_shared) {
            Some(receiver) if needs_contents => Err(misuse!(
                ERROR_FEATURE_NOT_PRESENT,
                "the transfer needs the resource's contents, but those belong to queue family \
                 {index}, which never hands them back; use a transfer context of that family, or \
                 VK_SHARING_MODE_CONCURRENT",
                index = receiver.index
            )),
            receiver => Ok(receiver.is_some()),
        }
    }
}

/// Refuses an image that no copy can reach. `usage` is that of the region's aspects.
fn check_usage(region: &ImageRegion, usage: Usage, flow: Flow) -> Result {
    let vk::ImageCreateInfo { samples, flags, .. } = region.info;
    let mut needed = match flow {
        Flow::Upload => Usage::TRANSFER_DST,
        Flow::Readback => Usage::TRANSFER_SRC,
    };
    if region.flags.contains(RegionFlags::GENERATE_MIPS) {
        needed |= Usage::TRANSFER_SRC;
    }
    if samples != vk::SampleCountFlags::TYPE_1 {
        return Err(misuse!(
            ERROR_INITIALIZATION_FAILED,
            "a copy to or from a buffer needs an image with one sample, and this one has {samples}",
            samples = samples.as_raw()
        ));
    }
    if !usage.contains(needed) {
        return Err(misuse!(
            ERROR_INITIALIZATION_FAILED,
            "the copy needs usage {needed:#x}, but the image has only {usage:#x}; a chained \
             stencilUsage must have it too",
            needed = needed.as_raw(),
            usage = usage.as_raw()
        ));
    }
    if usage.contains(Usage::TRANSIENT_ATTACHMENT)
        || flags.contains(vk::ImageCreateFlags::SUBSAMPLED_EXT)
    {
        return Err(misuse!(
            ERROR_INITIALIZATION_FAILED,
            "Vulkan cannot copy to or from a transient attachment or a subsampled image"
        ));
    }
    Ok(())
}

/// The layout that the first barrier takes `range` out of. The texels in it are `unwanted` if an
/// upload replaces them all.
fn old_layout(
    region: &ImageRegion,
    range: vk::ImageSubresourceRange,
    unwanted: bool,
) -> Result<Layout> {
    let info = &region.info;
    let is_whole_image = || {
        info.mip_levels == 1
            && range.layer_count >= info.array_layers
            && range.aspect_mask == barrier_aspects(info.format)
    };
    match region.old_layout {
        // Unlike the other initial layouts, UNDEFINED is still true after an upload failed midway.
        layout if unwanted && !can_enter(layout) => Ok(Layout::UNDEFINED),
        ZERO_INITIALIZED if !is_whole_image() => Err(misuse!(
            ERROR_INITIALIZATION_FAILED,
            "oldLayout is ZERO_INITIALIZED, which only a transition of the whole image may leave, \
             but the region has only some of its mip levels, layers or aspects"
        )),
        layout => Ok(layout),
    }
}
