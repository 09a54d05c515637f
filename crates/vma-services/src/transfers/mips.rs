//! Makes an image's smaller mip levels, each by a blit from the one before.

use ash::vk::{self, FormatFeatureFlags as Features, ImageLayout as Layout};

use super::Transfers;
use super::job::Transitions;
use super::record::Recorder;
use crate::barriers::{AFTER_COPIES, BEFORE_COPIES};
use crate::format::barrier_aspects;
use crate::image::{level_extent, transition};
use vma_host::{Result, misuse};

#[derive(Clone, Copy)]
pub struct Mips {
    /// These two decide the size of each level.
    flags: vk::ImageCreateFlags,
    extent: vk::Extent3D,
    levels: u32,
    /// Of the whole image.
    layers: u32,
    filter: vk::Filter,
}

impl Transfers {
    pub(super) fn check_mips(&self, info: &vk::ImageCreateInfo) -> Result<Mips> {
        let blitter = self.receiver.unwrap_or(self.family);
        if !blitter.has_graphics {
            return Err(misuse!(
                ERROR_FEATURE_NOT_PRESENT,
                "only graphics queues can generate mip levels, and queue family {index} has no \
                 VK_QUEUE_GRAPHICS_BIT",
                index = blitter.index
            ));
        }
        let mut properties = vk::FormatProperties::default();
        let physical = self.allocator.device.physical;
        // SAFETY: the device is live.
        unsafe { (self.functions.format_properties)(physical, info.format, &mut properties) };
        let features = match info.tiling {
            vk::ImageTiling::OPTIMAL => properties.optimal_tiling_features,
            vk::ImageTiling::LINEAR => properties.linear_tiling_features,
            _ => Features::empty(),
        };
        if !features.contains(Features::BLIT_SRC | Features::BLIT_DST) {
            return Err(misuse!(
                ERROR_FORMAT_NOT_SUPPORTED,
                "the device cannot blit format {format}, so mip levels cannot be generated; upload \
                 each of them",
                format = info.format.as_raw()
            ));
        }
        let blends = features.contains(Features::SAMPLED_IMAGE_FILTER_LINEAR)
            && barrier_aspects(info.format) == vk::ImageAspectFlags::COLOR;
        let filter = if blends { vk::Filter::LINEAR } else { vk::Filter::NEAREST };
        Ok(Mips {
            flags: info.flags,
            extent: info.extent,
            levels: info.mip_levels,
            layers: info.array_layers,
            filter,
        })
    }
}

impl Recorder<'_> {
    /// Makes any levels that are asked for. The uploaded one is in the layout of a blit's source.
    pub(super) fn mips(&self, transitions: &Transitions) {
        const SOURCE: Layout = Layout::TRANSFER_SRC_OPTIMAL;
        const DESTINATION: Layout = Layout::TRANSFER_DST_OPTIMAL;
        let (Some(after), Some(mips)) = (transitions.after, transitions.mips()) else { return };
        let Transitions { image, range, .. } = *transitions;
        let change = |stages, levels: core::ops::Range<u32>, from, to| {
            let range = range.base_mip_level(levels.start).level_count(levels.end - levels.start);
            self.barriers(stages, |barriers| barriers.image(transition(image, range, from, to)));
        };
        let shape = vk::ImageCreateInfo::default().flags(mips.flags).extent(mips.extent);
        let side = |level| {
            let vk::Extent3D { width, height, depth } = level_extent(&shape, level);
            let corner = vk::Offset3D { x: width as i32, y: height as i32, z: depth as i32 };
            let layers = vk::ImageSubresourceLayers::default()
                .aspect_mask(range.aspect_mask)
                .mip_level(level)
                .base_array_layer(range.base_array_layer)
                .layer_count(range.layer_count.min(mips.layers));
            (layers, [vk::Offset3D::default(), corner])
        };

        let smaller = range.base_mip_level + 1..mips.levels;
        change(BEFORE_COPIES, smaller.clone(), Layout::UNDEFINED, DESTINATION);
        for level in smaller {
            let (src_subresource, src_offsets) = side(level - 1);
            let (dst_subresource, dst_offsets) = side(level);
            let region =
                vk::ImageBlit { src_subresource, src_offsets, dst_subresource, dst_offsets };
            let blit = self.functions.blit;
            // SAFETY: promised to `Recorder::new`; `check_mips` has checked the format and family.
            unsafe {
                blit(self.commands, image, SOURCE, image, DESTINATION, 1, &region, mips.filter)
            };
            change(AFTER_COPIES, level..level + 1, DESTINATION, SOURCE);
        }
        change(AFTER_COPIES, range.base_mip_level..mips.levels, SOURCE, after.layout);
    }
}
