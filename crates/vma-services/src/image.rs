//! Mip levels and subresources of an image, and the barrier that changes their layout.

use ash::vk::{self, ImageAspectFlags as Aspects, ImageCreateFlags as Flags};

use super::format::barrier_aspects;
use vma_core::device::Chain;

/// Of `VK_EXT_zero_initialize_device_memory`, which is newer than `ash`.
pub const ZERO_INITIALIZED: vk::ImageLayout = vk::ImageLayout::from_raw(1_000_620_000);

/// Whether a barrier may name `layout` as the new one. An image can only start in the others.
pub fn can_enter(layout: vk::ImageLayout) -> bool {
    ![vk::ImageLayout::UNDEFINED, vk::ImageLayout::PREINITIALIZED, ZERO_INITIALIZED]
        .contains(&layout)
}

/// Those of a format's aspects that `layout` speaks of: all, unless it is one of depth alone or of
/// stencil alone.
pub fn aspects_in_layout(format: vk::Format, layout: vk::ImageLayout) -> Aspects {
    use vk::ImageLayout as Layout;
    let all = barrier_aspects(format);
    match layout {
        Layout::DEPTH_ATTACHMENT_OPTIMAL | Layout::DEPTH_READ_ONLY_OPTIMAL => all & Aspects::DEPTH,
        Layout::STENCIL_ATTACHMENT_OPTIMAL | Layout::STENCIL_READ_ONLY_OPTIMAL => {
            all & Aspects::STENCIL
        }
        _ => all,
    }
}

/// The size of mip level `level`. Halving rounds down and stops at 1, but for a corner-sampled
/// image it rounds up and stops at 2.
pub fn level_extent(info: &vk::ImageCreateInfo, level: u32) -> vk::Extent3D {
    let halved = |side: u32| side.checked_shr(level).unwrap_or(0);
    let shrink = |side: u32| match info.flags.contains(Flags::CORNER_SAMPLED_NV) && side > 1 {
        true => (halved(side - 1) + 1).max(2),
        false => halved(side).max(1),
    };
    let vk::Extent3D { width, height, depth } = info.extent;
    vk::Extent3D { width: shrink(width), height: shrink(height), depth: shrink(depth) }
}

/// How many mip levels it takes until the image can be halved no further.
pub fn full_level_count(info: &vk::ImageCreateInfo) -> u32 {
    let longest = info.extent.width.max(info.extent.height).max(info.extent.depth);
    let corners = u32::from(info.flags.contains(Flags::CORNER_SAMPLED_NV));
    longest.saturating_sub(corners).max(1).ilog2() + 1
}

/// Whether a change of layout of `aspects` keeps the texels only if its barrier names the sample
/// locations that the image was last rendered with. Those are known to the user alone.
pub fn needs_sample_locations(info: &vk::ImageCreateInfo, aspects: Aspects) -> bool {
    info.flags.contains(Flags::SAMPLE_LOCATIONS_COMPATIBLE_DEPTH_EXT)
        && aspects.contains(Aspects::DEPTH)
}

/// The usage that every one of `aspects` has. A chain may give the stencil a usage of its own.
///
/// # Safety
/// The chain of `info` must be valid.
pub unsafe fn common_usage(info: &vk::ImageCreateInfo, aspects: Aspects) -> vk::ImageUsageFlags {
    if !aspects.contains(Aspects::STENCIL) {
        return info.usage;
    }
    // SAFETY: the caller promises that the chain is valid.
    let chain = unsafe { Chain::new(info.p_next) };
    let stencil = chain.stencil_usage().unwrap_or(info.usage);
    if aspects == Aspects::STENCIL { stencil } else { stencil & info.usage }
}

/// Every subresource of an image of `format`.
pub fn whole_range(format: vk::Format) -> vk::ImageSubresourceRange {
    vk::ImageSubresourceRange::default()
        .aspect_mask(barrier_aspects(format))
        .level_count(vk::REMAINING_MIP_LEVELS)
        .layer_count(vk::REMAINING_ARRAY_LAYERS)
}

/// Changes the layout of `range` within one queue family, after all writes and before all accesses
/// of the stages that it is recorded with.
pub fn transition(
    image: vk::Image,
    range: vk::ImageSubresourceRange,
    from: vk::ImageLayout,
    to: vk::ImageLayout,
) -> vk::ImageMemoryBarrier<'static> {
    vk::ImageMemoryBarrier::default()
        .src_access_mask(vk::AccessFlags::MEMORY_WRITE)
        .dst_access_mask(vk::AccessFlags::MEMORY_READ | vk::AccessFlags::MEMORY_WRITE)
        .old_layout(from)
        .new_layout(to)
        .src_queue_family_index(vk::QUEUE_FAMILY_IGNORED)
        .dst_queue_family_index(vk::QUEUE_FAMILY_IGNORED)
        .image(image)
        .subresource_range(range)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn levels(flags: Flags, width: u32, height: u32) -> Vec<[u32; 3]> {
        let extent = vk::Extent3D { width, height, depth: 1 };
        let info = vk::ImageCreateInfo::default().flags(flags).extent(extent);
        let extents = (0..full_level_count(&info)).map(|level| level_extent(&info, level));
        extents.map(|it| [it.width, it.height, it.depth]).collect()
    }

    #[test]
    fn levels_round_down_to_one_texel_or_with_corner_samples_up_to_two() {
        assert_eq!(levels(Flags::empty(), 9, 3), [[9, 3, 1], [4, 1, 1], [2, 1, 1], [1, 1, 1]]);
        let corners = Flags::CORNER_SAMPLED_NV;
        assert_eq!(levels(corners, 9, 3), [[9, 3, 1], [5, 2, 1], [3, 2, 1], [2, 2, 1]]);
        assert_eq!(levels(corners, 8, 6), [[8, 6, 1], [4, 3, 1], [2, 2, 1]]);
        assert_eq!(levels(corners, 2, 2), [[2, 2, 1]]);
    }
}
