//! One resource of a plan, be it an image or a buffer.

use ash::vk;

use super::packing::Lifetime;
use crate::allocator::{Allocation, Allocator};
use crate::device::{Chain, Device, Needs, Resource};
use crate::host::{Result, misuse};
use crate::services::image::{transition, whole_range};
use crate::services::timeline::Garbage;

#[derive(Clone, Copy)]
pub enum Description<'a> {
    Image(&'a vk::ImageCreateInfo<'static>),
    Buffer(&'a vk::BufferCreateInfo<'static>),
}

/// A `VmaxTransientResource`, not yet checked.
#[derive(Clone, Copy)]
pub struct Transient<'a> {
    pub description: Description<'a>,
    pub lifetime: Lifetime,
    pub first_layout: vk::ImageLayout,
    /// Empty stands for all.
    pub first_stages: vk::PipelineStageFlags,
    pub last_stages: vk::PipelineStageFlags,
}

#[derive(Clone, Copy)]
pub enum Handle {
    Image(vk::Image),
    Buffer(vk::Buffer),
}

pub struct Member {
    pub handle: Handle,
    pub needs: Needs,
    /// `None` only while the plan is being built.
    pub allocation: Option<Allocation>,
    pub offset: u64,
    pub(super) lifetime: Lifetime,
    pub(super) first_stages: vk::PipelineStageFlags,
    pub(super) last_stages: vk::PipelineStageFlags,
    /// The last stages of all that use its bytes, itself included: in this frame or the one
    /// before, each of them comes before its first pass.
    pub(super) awaited_stages: vk::PipelineStageFlags,
    /// To the layout that an image begins in.
    pub(super) transition: Option<vk::ImageMemoryBarrier<'static>>,
}

impl Transient<'_> {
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
        if self.first_layout == vk::ImageLayout::PREINITIALIZED {
            return Err(misuse!(
                ERROR_INITIALIZATION_FAILED,
                "resource {index} has firstLayout PREINITIALIZED, to which no transition leads",
                index
            ));
        }
        let is_sparse = match self.description {
            Description::Image(it) => it.flags.contains(vk::ImageCreateFlags::SPARSE_BINDING),
            Description::Buffer(it) => it.flags.contains(vk::BufferCreateFlags::SPARSE_BINDING),
        };
        if is_sparse {
            return Err(misuse!(ERROR_INITIALIZATION_FAILED, "resource {index} is sparse", index));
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
        let layout = Some(transient.first_layout).filter(|&it| it != vk::ImageLayout::UNDEFINED);
        let (handle, needs, transition) = match transient.description {
            Description::Image(info) => {
                // SAFETY: passed on to the caller.
                let (image, needs) = unsafe { create(allocator, info) }?;
                let (range, from) = (whole_range(info.format), vk::ImageLayout::UNDEFINED);
                (Handle::Image(image), needs, layout.map(|to| transition(image, range, from, to)))
            }
            Description::Buffer(info) => {
                // SAFETY: passed on to the caller.
                let (buffer, needs) = unsafe { create(allocator, info) }?;
                (Handle::Buffer(buffer), needs, None)
            }
        };
        let last_stages = or_all(transient.last_stages);
        Ok(Self {
            handle,
            needs,
            allocation: None,
            offset: 0,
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

    /// # Safety
    /// It must be unbound, and `allocation` must meet its needs at its offset.
    pub(super) unsafe fn bind(&mut self, allocator: &Allocator, allocation: Allocation) -> Result {
        self.allocation = Some(allocation);
        let (offset, next) = (self.offset, Chain::default());
        // SAFETY: passed on to the caller.
        unsafe {
            match self.handle {
                Handle::Image(image) => allocator.bind(allocation, offset, image, next),
                Handle::Buffer(buffer) => allocator.bind(allocation, offset, buffer, next),
            }
        }
    }

    /// # Safety
    /// The resource may not be in use, or be used again.
    pub(super) unsafe fn destroy(&self, device: &Device) {
        // SAFETY: passed on to the caller.
        unsafe {
            match self.handle {
                Handle::Image(image) => image.destroy(device),
                Handle::Buffer(buffer) => buffer.destroy(device),
            }
        }
    }

    /// The resource without its memory.
    pub(super) fn garbage(&self) -> Garbage {
        match self.handle {
            Handle::Image(image) => Garbage::Image(image, None),
            Handle::Buffer(buffer) => Garbage::Buffer(buffer, None),
        }
    }
}

/// # Safety
/// `info` must be valid for the device.
unsafe fn create<R: Resource>(allocator: &Allocator, info: &R::Info) -> Result<(R, Needs)> {
    let device = &allocator.device;
    // SAFETY: passed on to the caller.
    unsafe { allocator.create_with(info, |it: R| Ok(it.needs(device, R::purpose(device, info)))) }
}

fn or_all(stages: vk::PipelineStageFlags) -> vk::PipelineStageFlags {
    if stages.is_empty() { vk::PipelineStageFlags::ALL_COMMANDS } else { stages }
}
