//! Aliasing: transient images and buffers share memory when they share no pass.

use core::ffi::c_void;
use core::ptr;

use super::structure::{
    VMAX_STRUCTURE_TYPE_ALIASING_PLAN_INFO, VMAX_STRUCTURE_TYPE_ALIASING_PLANNER_CREATE_INFO,
};
use super::timeline::{VmaxTimeline, timeline_of};
use crate::ffi::boundary::{
    Handle, Owner, enter, enter_void, flags, handle, input, output, put, required, tagged,
    vulkan_handle,
};
use crate::ffi::vma::config::VmaxStructureType;
use crate::ffi::vma::types::*;
use crate::ffi::vulkan::*;
use vma_core::allocator::Call;
use vma_core::device::Resource;
use vma_host::{Error, Result, misuse};
use vma_services::aliasing::{Barrier, Lifetime, Member, PlanFlags, Planner, Transient};
use vma_services::resource::{Blueprint, Handles};

/// Owns a frame's transient resources and their memory.
///
/// No call on a planner may overlap its `vmaxPlanAliasing`; the other calls may overlap each other.
/// A callback that planning leads to still sees the last plan, and is refused if it plans or
/// destroys the planner.
pub type VmaxAliasingPlanner = *mut VmaxAliasingPlanner_T;
pub struct VmaxAliasingPlanner_T;

handle!(VmaxAliasingPlanner => Planner);

impl Owner for Planner {
    fn report(&self, call: Call, error: &Error) -> VkResult {
        self.allocator().report(call, error)
    }
}

/// Describes a planner. `timeline` is required.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct VmaxAliasingPlannerCreateInfo {
    /// Must be `VMAX_STRUCTURE_TYPE_ALIASING_PLANNER_CREATE_INFO`.
    pub sType: VmaxStructureType,
    /// Reserved for later versions. Set it to null.
    pub pNext: *const c_void,
    /// Tells when the GPU is done with a plan that has been replaced.
    pub timeline: VmaxTimeline,
}

/// An image or buffer whose contents matter only from one pass of a frame to another.
///
/// Passes are any numbers that rise in the order in which one queue runs them.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct VmaxTransientResource {
    /// The image to create, or null. It may be neither sparse nor disjoint.
    pub pImageInfo: *const VkImageCreateInfo,
    /// The buffer to create, if there is no image. It may not be sparse.
    pub pBufferInfo: *const VkBufferCreateInfo,
    /// The first pass that uses it, which finds its contents undefined.
    pub firstPass: u32,
    /// The last pass that uses it. That is `firstPass` or a later one.
    pub lastPass: u32,
    /// The layout in which the first pass wants all aspects of an image. With
    /// `VK_IMAGE_LAYOUT_UNDEFINED` that transition is yours to make, with `firstStages` as its source.
    pub firstLayout: VkImageLayout,
    /// The stages that use it before your first barrier on it. 0 stands for all.
    pub firstStages: VkPipelineStageFlags,
    /// The stages that use it after your last barrier on it. 0 stands for all.
    pub lastStages: VkPipelineStageFlags,
}

impl VmaxTransientResource {
    unsafe fn decode(&self, index: usize) -> Result<Transient> {
        let blueprint = match (self.pImageInfo.as_ref(), self.pBufferInfo.as_ref()) {
            (Some(info), None) => Blueprint::Image(VkImage::resolved(info), self.firstLayout),
            (None, Some(info)) => Blueprint::Buffer(VkBuffer::resolved(info)),
            _ => Err(misuse!(
                ERROR_INITIALIZATION_FAILED,
                "resource {index} needs exactly one of pImageInfo and pBufferInfo",
                index
            ))?,
        };
        Ok(Transient {
            blueprint,
            lifetime: Lifetime { first: self.firstPass, last: self.lastPass },
            first_stages: self.firstStages,
            last_stages: self.lastStages,
        })
    }
}

/// Options of a plan.
#[repr(C)]
#[derive(Clone, Copy)]
pub enum VmaxAliasingPlanFlagBits {
    /// Gives each resource bytes of its own, to tell whether a fault comes from a wrong lifetime.
    VMAX_ALIASING_PLAN_NO_ALIASING_BIT = 0x0000_0001,
    /// Holds no more memory than the new plan needs, unless the heap has no room to replace it.
    VMAX_ALIASING_PLAN_SHRINK_BIT = 0x0000_0002,
    /// Fails with `VK_ERROR_OUT_OF_DEVICE_MEMORY` rather than use a worse heap when the best is full.
    VMAX_ALIASING_PLAN_NO_HEAP_FALLBACK_BIT = 0x0000_0004,
    /// Not a value to use. It makes the enum 32 bits wide.
    #[expect(dead_code, reason = "it gives C's enum 32 bits")]
    VMAX_ALIASING_PLAN_FLAG_BITS_MAX_ENUM = 0x7FFF_FFFF,
}

/// A combination of `VmaxAliasingPlanFlagBits`.
pub type VmaxAliasingPlanFlags = VkFlags;

const _: () = {
    use VmaxAliasingPlanFlagBits::*;
    assert!(VMAX_ALIASING_PLAN_NO_ALIASING_BIT as u32 == PlanFlags::NO_ALIASING.bits());
    assert!(VMAX_ALIASING_PLAN_SHRINK_BIT as u32 == PlanFlags::SHRINK.bits());
    assert!(VMAX_ALIASING_PLAN_NO_HEAP_FALLBACK_BIT as u32 == PlanFlags::NO_HEAP_FALLBACK.bits());
};

/// All of a frame's transient resources.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct VmaxAliasingPlanInfo {
    /// Must be `VMAX_STRUCTURE_TYPE_ALIASING_PLAN_INFO`.
    pub sType: VmaxStructureType,
    /// Reserved for later versions. Set it to null.
    pub pNext: *const c_void,
    /// Options.
    pub flags: VmaxAliasingPlanFlags,
    /// With 0, the planner gives up all its memory.
    pub resourceCount: u32,
    /// Neither they nor their create infos are kept.
    pub pResources: *const VmaxTransientResource,
}

/// A resource that is bound and ready. It and its memory belong to the planner.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct VmaxPlannedResource {
    /// Null for a buffer.
    pub image: VkImage,
    /// Null for an image.
    pub buffer: VkBuffer,
    /// The memory that it shares with others.
    pub allocation: VmaAllocation,
    /// Where it lies in that.
    pub offset: VkDeviceSize,
    /// How many bytes it takes there.
    pub size: VkDeviceSize,
}

impl From<&Member> for VmaxPlannedResource {
    fn from(member: &Member) -> Self {
        let allocation = member.allocation.map_or(ptr::null_mut(), VmaAllocation::of);
        let Handles { buffer, image } = member.handles;
        Self { image, buffer, allocation, offset: member.offset, size: member.size() }
    }
}

/// What a plan costs and saves. Lazily allocated memory counts only in `lazyBytes`.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct VmaxAliasingStatistics {
    /// The sum of the resources' sizes, which is what they would need without aliasing.
    pub resourceBytes: VkDeviceSize,
    /// The largest sum that is alive in one pass. No plan can need less.
    pub peakBytes: VkDeviceSize,
    /// What this plan needs.
    pub plannedBytes: VkDeviceSize,
    /// `resourceBytes` less `plannedBytes`, or 0.
    pub savedBytes: VkDeviceSize,
    /// The memory that it lies in. That is more if it reuses a larger plan's, or has room to grow.
    pub heldBytes: VkDeviceSize,
    /// Transient attachments of one pass, in memory that the driver commits only if it has to.
    pub lazyBytes: VkDeviceSize,
}

/// The arguments of the `vkCmdPipelineBarrier` that must precede a pass.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct VmaxAliasingBarrier {
    /// The stages that used the memory before, in this frame or the last. 0 if there is no barrier.
    pub srcStageMask: VkPipelineStageFlags,
    /// The `firstStages` of the resources that begin in the pass.
    pub dstStageMask: VkPipelineStageFlags,
    /// Covers what was written through other resources.
    pub memoryBarrier: VkMemoryBarrier,
    /// How many images begin in the pass and have a `firstLayout`.
    pub imageMemoryBarrierCount: u32,
    /// Their transitions from `VK_IMAGE_LAYOUT_UNDEFINED`. The array lasts as long as the plan.
    pub pImageMemoryBarriers: *const VkImageMemoryBarrier,
}

impl From<Barrier<'_>> for VmaxAliasingBarrier {
    fn from(barrier: Barrier) -> Self {
        Self {
            srcStageMask: barrier.source,
            dstStageMask: barrier.destination,
            memoryBarrier: Barrier::memory(),
            imageMemoryBarrierCount: barrier.images.len() as u32,
            pImageMemoryBarriers: barrier.images.as_ptr(),
        }
    }
}

/// Creates a planner, with no resources and no device memory.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxCreateAliasingPlanner(
    allocator: VmaAllocator,
    pCreateInfo: *const VmaxAliasingPlannerCreateInfo,
    pPlanner: *mut VmaxAliasingPlanner,
) -> VkResult {
    put(pPlanner, ptr::null_mut());
    enter("vmaxCreateAliasingPlanner", allocator, |allocator, _| {
        let info = tagged!(pCreateInfo, VMAX_STRUCTURE_TYPE_ALIASING_PLANNER_CREATE_INFO)?;
        let timeline = required!(timeline, timeline_of(allocator, info.timeline)?)?;
        output!(pPlanner)?.set(VmaxAliasingPlanner::of(Planner::new(timeline)?));
        Ok(())
    })
}

/// Destroys the planner, unless it is null, with its resources and memory. The GPU must be done with
/// them. To let go of them without waiting, first plan no resources.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxDestroyAliasingPlanner(planner: VmaxAliasingPlanner) {
    if !planner.is_null() {
        enter_void("vmaxDestroyAliasingPlanner", planner, |planner, _| Planner::destroy(planner));
    }
}

/// Creates and binds the resources, and fills one element of `pPlanned` for each.
///
/// They replace those of the last plan, whose memory they reuse if its size suits them. The old ones
/// are destroyed when the timeline's open step has completed; submit all work on them before any on
/// the new ones, to the same queue. The time that this takes grows faster than the count.
///
/// If the best heap has no room, the call succeeds with a worse one and sends a message of the kind
/// `FAILURE`. `vmaxGetAliasingFallbackBytes` tells too.
///
/// Fails as `vmaCreateImage` does. `pPlanned` is then zeroed, and the last plan stays in force.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxPlanAliasing(
    planner: VmaxAliasingPlanner,
    pPlanInfo: *const VmaxAliasingPlanInfo,
    pPlanned: *mut VmaxPlannedResource,
) -> VkResult {
    enter("vmaxPlanAliasing", planner, |planner, call| {
        let info = tagged!(pPlanInfo, VMAX_STRUCTURE_TYPE_ALIASING_PLAN_INFO)?;
        let (count, pResources) = (info.resourceCount as usize, info.pResources);
        required!(pPlanned, (count == 0 || !pPlanned.is_null()).then_some(()))?;
        (0..count).for_each(|index| put(pPlanned.add(index), Default::default()));
        let transients = input!(pResources, count)?.iter().enumerate();
        let transients = transients.map(|(index, resource)| resource.decode(index));
        let members = planner.plan(call, flags(info.flags)?, transients)?;
        members.iter().enumerate().for_each(|(index, it)| put(pPlanned.add(index), it.into()));
        Ok(())
    })
}

/// Gives the figures of the current plan.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxGetAliasingStatistics(
    planner: VmaxAliasingPlanner,
    pStatistics: *mut VmaxAliasingStatistics,
) {
    put(pStatistics, VmaxAliasingStatistics::default());
    enter_void("vmaxGetAliasingStatistics", planner, |planner, _| {
        let totals = planner.totals();
        output!(pStatistics)?.set(VmaxAliasingStatistics {
            resourceBytes: totals.resources,
            peakBytes: totals.peak,
            plannedBytes: totals.planned,
            savedBytes: totals.resources.saturating_sub(totals.planned),
            heldBytes: totals.held,
            lazyBytes: totals.lazy,
        });
        Ok(())
    });
}

/// How many of the current plan's `plannedBytes` lie in a worse heap because the best had no room.
/// Every plan tries the best heap first, so plan again once there is room.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxGetAliasingFallbackBytes(
    planner: VmaxAliasingPlanner,
) -> VkDeviceSize {
    let mut bytes = 0;
    enter_void("vmaxGetAliasingFallbackBytes", planner, |planner, _| {
        bytes = planner.totals().fallback;
        Ok(())
    });
    bytes
}

/// Records what the resources that begin in `pass` need: one barrier, or nothing if none does.
///
/// Call it in every frame before every pass, outside a render pass instance. Barriers between the
/// uses of one resource remain yours.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxRecordAliasingBarrier(
    planner: VmaxAliasingPlanner,
    commandBuffer: VkCommandBuffer,
    pass: u32,
) {
    enter_void("vmaxRecordAliasingBarrier", planner, |planner, _| {
        planner.record_barrier(vulkan_handle!(commandBuffer)?, pass);
        Ok(())
    });
}

/// Gives what `vmaxRecordAliasingBarrier` would record, to merge it with barriers of your own.
///
/// Until the GPU is done with a replaced plan, the source is all stages.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxGetAliasingBarrier(
    planner: VmaxAliasingPlanner,
    pass: u32,
    pBarrier: *mut VmaxAliasingBarrier,
) {
    put(pBarrier, VmaxAliasingBarrier::default());
    enter_void("vmaxGetAliasingBarrier", planner, |planner, _| {
        output!(pBarrier)?.set(planner.barrier(pass).map(Into::into).unwrap_or_default());
        Ok(())
    });
}
