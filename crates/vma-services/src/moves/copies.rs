//! Records the copies of one call's moves, between two barriers.

use ash::vk::{self, ImageLayout as Layout, PipelineStageFlags as Stages};

use super::Moved;
use crate::barriers::{AFTER_COPIES, BEFORE_COPIES, Barriers};
use crate::format::copy_aspects;
use crate::functions::functions;
use crate::image::{level_extent, transition, whole_range};
use crate::resource::{Blueprint, Handles};

const SOURCE: Layout = Layout::TRANSFER_SRC_OPTIMAL;
const DESTINATION: Layout = Layout::TRANSFER_DST_OPTIMAL;

functions! {
    pub(super) struct Functions {
        barrier: PFN_vkCmdPipelineBarrier,
        copy_buffer: PFN_vkCmdCopyBuffer,
        copy_image: PFN_vkCmdCopyImage,
    }
}

/// What the two resources of a move were made from. They are of one kind.
pub(super) struct Blueprints {
    pub old: Blueprint,
    pub new: Blueprint,
}

/// # Safety
/// `commands` must be recording, outside a render pass and on this thread alone. `blueprints` must
/// describe both resources of each move that has a successor, in order.
pub(super) unsafe fn record(
    functions: &Functions,
    commands: vk::CommandBuffer,
    moves: &[Moved],
    blueprints: &[Blueprints],
) {
    let all = moves.iter().filter(|moved| moved.new != Handles::default()).zip(blueprints);
    let images = all.clone().filter_map(|(moved, blueprints)| match &blueprints.old {
        Blueprint::Buffer(_) => None,
        Blueprint::Image(info, layout) => Some((moved, whole_range(info.format), *layout)),
    });
    let before = |barriers: &mut Barriers| {
        for (Moved { old, new, .. }, range, layout) in images.clone() {
            barriers.image(transition(old.image, range, layout, SOURCE));
            barriers.image(transition(new.image, range, Layout::UNDEFINED, DESTINATION));
        }
    };
    let after = |barriers: &mut Barriers| {
        for (Moved { new, .. }, range, layout) in images.clone() {
            barriers.image(transition(new.image, range, DESTINATION, layout));
        }
    };
    let barrier = functions.barrier;
    // SAFETY: the caller vouches for `commands`, and for the blueprints that the barriers and copies
    // are made from.
    unsafe {
        Barriers::record(barrier, commands, BEFORE_COPIES, before);
        all.for_each(|(moved, blueprints)| copy(functions, commands, moved, blueprints));
        Barriers::record(barrier, commands, AFTER_COPIES, after);
        // Whether mapped now or not, any of them may be read by the host once the step is done.
        Barriers::record(barrier, commands, (Stages::TRANSFER, Stages::HOST), |_| ());
    }
}

/// # Safety
/// That of [`record`].
unsafe fn copy(
    functions: &Functions,
    commands: vk::CommandBuffer,
    Moved { old, new, .. }: &Moved,
    blueprints: &Blueprints,
) {
    match (&blueprints.old, &blueprints.new) {
        (Blueprint::Buffer(from), Blueprint::Buffer(to)) => {
            let whole = vk::BufferCopy::default().size(from.size.min(to.size));
            // SAFETY: the caller vouches for `commands` and both sizes, and the copy is of the
            // lesser.
            unsafe { (functions.copy_buffer)(commands, old.buffer, new.buffer, 1, &whole) };
        }
        (Blueprint::Image(from, _), Blueprint::Image(to, _)) => {
            let copy = functions.copy_image;
            for region in regions(from, to) {
                // SAFETY: the caller vouches for `commands` and both blueprints, and each region is a
                // level that both images have.
                unsafe { copy(commands, old.image, SOURCE, new.image, DESTINATION, 1, &region) };
            }
        }
        _ => unreachable!("a move does not change a resource's kind"),
    }
}

/// One for each aspect of each mip level of a size that both images have, with all layers.
fn regions(
    from: &vk::ImageCreateInfo,
    to: &vk::ImageCreateInfo,
) -> impl Iterator<Item = vk::ImageCopy> {
    let level_like = |info: &vk::ImageCreateInfo, extent| {
        (0..info.mip_levels).find(|&level| level_extent(info, level) == extent)
    };
    let levels = (0..from.mip_levels).filter_map(move |level| {
        let extent = level_extent(from, level);
        Some((level, level_like(to, extent)?, extent))
    });
    copy_aspects(from.format).flat_map(move |aspect| {
        levels.clone().map(move |(source, destination, extent)| {
            let layers = vk::ImageSubresourceLayers::default()
                .aspect_mask(aspect.bit)
                .layer_count(from.array_layers);
            vk::ImageCopy::default()
                .src_subresource(layers.mip_level(source))
                .dst_subresource(layers.mip_level(destination))
                .extent(aspect.extent(extent))
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_image_keeps_the_mip_levels_that_its_successor_has_too() {
        let image = |side, levels| {
            let extent = vk::Extent3D { width: side, height: side, depth: 1 };
            let info = vk::ImageCreateInfo::default().format(vk::Format::R8_UNORM).array_layers(1);
            info.extent(extent).mip_levels(levels)
        };
        let copied = |from, to| -> Vec<_> {
            let describe = |it: vk::ImageCopy| {
                (it.src_subresource.mip_level, it.dst_subresource.mip_level, it.extent.width)
            };
            regions(&from, &to).map(describe).collect()
        };
        assert_eq!(copied(image(4, 3), image(4, 3)), [(0, 0, 4), (1, 1, 2), (2, 2, 1)]);
        assert_eq!(copied(image(9, 4), image(2, 2)), [(2, 0, 2), (3, 1, 1)]);
        assert_eq!(copied(image(2, 2), image(9, 4)), [(0, 2, 2), (1, 3, 1)]);
    }
}
