//! One resource of a plan, be it an image or a buffer.

use ash::vk;

use super::packing::Lifetime;
use crate::image::{transition, whole_range};
use crate::resource::{Blueprint, Handles};
use vma_core::allocator::{Allocation, Allocator};
use vma_core::device::Needs;
use vma_host::{Result, misuse};

/// A `VmaxTransientResource`, not yet checked.
#[derive(Clone, Copy)]
pub struct Transient {
    /// An image's layout is that of its first pass, or `UNDEFINED` if the user sees to it.
    pub blueprint: Blueprint,
    pub lifetime: Lifetime,
    /// Empty stands for all.
    pub first_stages: vk::PipelineStageFlags,
    pub last_stages: vk::PipelineStageFlags,
}

pub struct Member {
    pub handles: Handles,
    pub needs: Needs,
    /// `None` only while the plan is being built.
    pub allocation: Option<Allocation>,
    pub offset: u64,
    /// It may lie in exportable memory.
    pub(super) is_external: bool,
    pub(super) lifetime: Lifetime,
    pub(super) first_stages: vk::PipelineStageFlags,
    pub(super) last_stages: vk::PipelineStageFlags,
    /// The last stages of all that use its bytes, itself included: in this frame or the one
    /// before, each of them comes before its first pass.
    pub(super) awaited_stages: vk::PipelineStageFlags,
    /// To the layout that an image begins in.
    pub(super) transition: Option<vk::ImageMemoryBarrier<'static>>,
}

impl Transient {
    /// `index` is for the message.
    fn check(&self, index: usize) -> Result {
        let Lifetime { first, last } = self.lifetime;
        if first > last {
            return Err(misuse!(
                ERROR_INITIALIZATION_FAILED,
                "resource {index} has firstPass {first} after lastPass {last}",
                index,
                first,
                last
            ));
        }
        if let Some(layout) = self.blueprint.unreachable_layout()
            && layout != vk::ImageLayout::UNDEFINED
        {
            return Err(misuse!(
                ERROR_INITIALIZATION_FAILED,
                "resource {index} has firstLayout {layout}, but no transition of the whole image \
                 leads there: it is an initial layout, or covers only one of depth and stencil",
                index,
                layout = layout.as_raw()
            ));
        }
        if self.blueprint.is_sparse() {
            return Err(misuse!(
                ERROR_INITIALIZATION_FAILED,
                "resource {index} is sparse, which a transient resource cannot be",
                index
            ));
        }
        Ok(())
    }
}

impl Member {
    /// Creates the resource, without memory.
    ///
    /// # Safety
    /// The create info must be valid for the device.
    pub(super) unsafe fn new(
        allocator: &Allocator,
        index: usize,
        transient: &Transient,
    ) -> Result<Self> {
        transient.check(index)?;
        // SAFETY: the caller promises that the create info is valid.
        let (handles, needs) = unsafe { transient.blueprint.create(allocator) }?;
        let from = vk::ImageLayout::UNDEFINED;
        let transition = match transient.blueprint {
            Blueprint::Image(info, to) if to != from => {
                Some(transition(handles.image, whole_range(info.format), from, to))
            }
            _ => None,
        };
        let last_stages = or_all(transient.last_stages);
        Ok(Self {
            handles,
            needs,
            allocation: None,
            offset: 0,
            // SAFETY: as above.
            is_external: unsafe { transient.blueprint.is_external() },
            lifetime: transient.lifetime,
            first_stages: or_all(transient.first_stages),
            last_stages,
            awaited_stages: last_stages,
            transition,
        })
    }

    pub fn size(&self) -> u64 {
        self.needs.requirements.size
    }

    /// Saturates, so that absurd sizes ask for memory that no heap has.
    pub(super) fn end(&self) -> u64 {
        self.offset.saturating_add(self.size())
    }

    /// # Safety
    /// It must be unbound, and `allocation` must meet its needs at its offset.
    pub(super) unsafe fn bind(&mut self, allocator: &Allocator, allocation: Allocation) -> Result {
        self.allocation = Some(allocation);
        // SAFETY: the caller promises that it is unbound, and that the allocation meets its needs.
        unsafe { self.handles.bind(allocator, allocation, self.offset) }
    }
}

fn or_all(stages: vk::PipelineStageFlags) -> vk::PipelineStageFlags {
    if stages.is_empty() { vk::PipelineStageFlags::ALL_COMMANDS } else { stages }
}
