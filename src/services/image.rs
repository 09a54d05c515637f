//! Mip levels and subresources of an image, and the barrier that changes their layout.

#![forbid(unsafe_code)]

use ash::vk;

use super::format::barrier_aspects;

/// Of `VK_EXT_zero_initialize_device_memory`, which is newer than `ash`.
pub const ZERO_INITIALIZED: vk::ImageLayout = vk::ImageLayout::from_raw(1_000_620_000);

/// Whether a barrier may name `layout` as the new one. An image can only start in the others.
pub fn can_enter(layout: vk::ImageLayout) -> bool {
    ![vk::ImageLayout::UNDEFINED, vk::ImageLayout::PREINITIALIZED, ZERO_INITIALIZED]
        .contains(&layout)
}

/// The size of mip level `level` of an image of `extent`.
pub fn level_extent(extent: vk::Extent3D, level: u32) -> vk::Extent3D {
    let shrink = |side: u32| side.checked_shr(level).unwrap_or(0).max(1);
    vk::Extent3D {
        width: shrink(extent.width),
        height: shrink(extent.height),
        depth: shrink(extent.depth),
    }
}

/// How many mip levels lead from `extent` down to one texel.
pub fn full_level_count(extent: vk::Extent3D) -> u32 {
    (extent.width | extent.height | extent.depth | 1).ilog2() + 1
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
