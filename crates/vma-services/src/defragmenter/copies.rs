//! Records the copies of one call's moves, between two barriers.

use ash::vk::{self, ImageLayout as Layout, PipelineStageFlags as Stages};

use super::Moved;
use crate::barriers::Barriers;
use crate::format::copy_aspects;
use crate::functions::functions;
use crate::image::{level_extent, transition, whole_range};
use crate::resource::Blueprint;

const SOURCE: Layout = Layout::TRANSFER_SRC_OPTIMAL;
const DESTINATION: Layout = Layout::TRANSFER_DST_OPTIMAL;

functions! {
    pub(super) struct Functions {
        barrier: PFN_vkCmdPipelineBarrier,
        copy_buffer: PFN_vkCmdCopyBuffer,
        copy_image: PFN_vkCmdCopyImage,
    }
}

/// # Safety
/// `commands` must be recording, outside a render pass and on this thread alone. Each of
/// `blueprints` must describe both resources of the move at its index.
pub(super) unsafe fn record(
    functions: &Functions,
    commands: vk::CommandBuffer,
    moves: &[Moved],
    blueprints: &[Blueprint],
) {
    let all = moves.iter().zip(blueprints);
    let images = all.clone().filter_map(|(moved, blueprint)| match blueprint {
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
    // SAFETY: passed on to the caller.
    unsafe {
        Barriers::record(barrier, commands, (Stages::ALL_COMMANDS, Stages::TRANSFER), before);
        all.for_each(|(moved, blueprint)| copy(functions, commands, moved, blueprint));
        Barriers::record(barrier, commands, (Stages::TRANSFER, Stages::ALL_COMMANDS), after);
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
    blueprint: &Blueprint,
) {
    match blueprint {
        Blueprint::Buffer(info) => {
            let whole = vk::BufferCopy::default().size(info.size);
            // SAFETY: passed on to the caller.
            unsafe { (functions.copy_buffer)(commands, old.buffer, new.buffer, 1, &whole) };
        }
        Blueprint::Image(info, _) => {
            let copy = functions.copy_image;
            for region in regions(info) {
                // SAFETY: passed on to the caller.
                unsafe { copy(commands, old.image, SOURCE, new.image, DESTINATION, 1, &region) };
            }
        }
    }
}

/// One for each aspect of each mip level, with all layers.
fn regions(info: &vk::ImageCreateInfo) -> impl Iterator<Item = vk::ImageCopy> {
    copy_aspects(info.format).flat_map(move |aspect| {
        (0..info.mip_levels).map(move |level| {
            let layers = vk::ImageSubresourceLayers::default()
                .aspect_mask(aspect.bit)
                .mip_level(level)
                .layer_count(info.array_layers);
            let extent = aspect.extent(level_extent(info, level));
            vk::ImageCopy::default().src_subresource(layers).dst_subresource(layers).extent(extent)
        })
    })
}
