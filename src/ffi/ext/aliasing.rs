//! Aliasing: images and buffers that no pass needs at the same time share their memory.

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

/// Creates and owns a frame's *transient* resources, such as render targets, which are needed for
/// only some of its passes. Those that are never needed at the same time are bound to the same
/// memory. A *plan* is one set of such resources, with their memory and barriers.
///
/// While one thread is in `vmaxPlanAliasing`, no other may use the planner. All other calls on it
/// may overlap each other. A callback that runs inside `vmaxPlanAliasing`, such as the budget
/// callback, sees the previous plan, and can neither plan nor destroy the planner.
pub type VmaxAliasingPlanner = *mut VmaxAliasingPlanner_T;
pub struct VmaxAliasingPlanner_T;

handle!(VmaxAliasingPlanner => Planner);

impl Owner for Planner {
    fn report(&self, call: Call, error: &Error) -> VkResult {
        self.allocator().report(call, error)
    }
}

/// Describes an aliasing planner.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct VmaxAliasingPlannerCreateInfo {
    /// Must be `VMAX_STRUCTURE_TYPE_ALIASING_PLANNER_CREATE_INFO`.
    pub sType: VmaxStructureType,
    /// Reserved for later versions. Set it to null.
    pub pNext: *const c_void,
    /// The timeline that tells the planner when the GPU has finished using a plan that has been
    /// replaced. It must not be null.
    pub timeline: VmaxTimeline,
}

/// An image or buffer whose contents are needed only from one pass of a frame to another. Set
/// either `pImageInfo` or `pBufferInfo`, not both.
///
/// You choose the numbers of the passes. They must increase in the order in which one queue runs
/// the passes, and may have gaps.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct VmaxTransientResource {
    /// The image to create, or null for a buffer. It must be neither sparse nor disjoint.
    pub pImageInfo: *const VkImageCreateInfo,
    /// The buffer to create, or null for an image. It must not be sparse.
    pub pBufferInfo: *const VkBufferCreateInfo,
    /// The first pass that uses the resource. Its contents are undefined at the start of that pass,
    /// in every frame.
    pub firstPass: u32,
    /// The last pass that uses the resource. It must not be less than `firstPass`.
    pub lastPass: u32,
    /// The layout that the first pass needs an image in, for all of its aspects. The planner's
    /// barrier makes the transition. With `VK_IMAGE_LAYOUT_UNDEFINED` you record the transition
    /// yourself, with `firstStages` as its source stages. It is ignored for a buffer.
    pub firstLayout: VkImageLayout,
    /// The pipeline stages that use the resource before your own first barrier on it. The planner's
    /// barrier makes them wait until the memory is free. 0 means all stages.
    pub firstStages: VkPipelineStageFlags,
    /// The pipeline stages that use the resource after your own last barrier on it. The next
    /// resource in the same memory waits for them. 0 means all stages.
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

/// Options of `vmaxPlanAliasing`.
#[repr(C)]
#[derive(Clone, Copy)]
pub enum VmaxAliasingPlanFlagBits {
    /// Lets no two resources share memory. This is for debugging: if it cures a wrong picture, a
    /// resource is used outside its passes, or read before it is written.
    VMAX_ALIASING_PLAN_NO_ALIASING_BIT = 0x0000_0001,
    /// Keeps exactly as much memory as the new plan needs, instead of reusing a larger plan's
    /// memory or leaving room to grow. The old memory is still reused if the heap cannot hold both
    /// it and the new.
    VMAX_ALIASING_PLAN_SHRINK_BIT = 0x0000_0002,
    /// Fails with `VK_ERROR_OUT_OF_DEVICE_MEMORY` if the best heap is full, instead of putting
    /// resources in a slower one.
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

/// Describes all of a frame's transient resources, for `vmaxPlanAliasing`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct VmaxAliasingPlanInfo {
    /// Must be `VMAX_STRUCTURE_TYPE_ALIASING_PLAN_INFO`.
    pub sType: VmaxStructureType,
    /// Reserved for later versions. Set it to null.
    pub pNext: *const c_void,
    /// A combination of `VmaxAliasingPlanFlagBits`, or 0.
    pub flags: VmaxAliasingPlanFlags,
    /// The number of elements in `pResources`. With 0, the planner releases all of its resources
    /// and memory once the open step has completed.
    pub resourceCount: u32,
    /// The resources to create. The array and its create infos are read only during the call.
    pub pResources: *const VmaxTransientResource,
}

/// A resource that the planner has created and bound to memory.
///
/// Its handles belong to the planner, so do not destroy them. They are valid until the planner is
/// destroyed, or until the step in which you replace the plan has completed. Views and framebuffers
/// that you create for it are yours.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct VmaxPlannedResource {
    /// The image, or null if the resource is a buffer.
    pub image: VkImage,
    /// The buffer, or null if the resource is an image.
    pub buffer: VkBuffer,
    /// The allocation that the resource is bound to, which other resources may share.
    pub allocation: VmaAllocation,
    /// The offset of the resource in `allocation`.
    pub offset: VkDeviceSize,
    /// The number of bytes that the resource occupies in `allocation`.
    pub size: VkDeviceSize,
}

impl From<&Member> for VmaxPlannedResource {
    fn from(member: &Member) -> Self {
        let allocation = member.allocation.map_or(ptr::null_mut(), VmaAllocation::of);
        let Handles { buffer, image } = member.handles;
        Self { image, buffer, allocation, offset: member.offset, size: member.size() }
    }
}

/// How much memory a plan needs and saves. Resources in lazily allocated memory count only in
/// `lazyBytes`.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct VmaxAliasingStatistics {
    /// The sum of the resources' sizes, which is what they would need without aliasing.
    pub resourceBytes: VkDeviceSize,
    /// The largest sum of the sizes of the resources that are needed during one pass. No plan can
    /// need less than this.
    pub peakBytes: VkDeviceSize,
    /// The bytes that the resources need as this plan has placed them.
    pub plannedBytes: VkDeviceSize,
    /// `resourceBytes` minus `plannedBytes`, or 0 if that would be negative.
    pub savedBytes: VkDeviceSize,
    /// The size of the plan's allocations. This is more than `plannedBytes` if the plan reuses the
    /// memory of a larger one, or has been given room to grow.
    pub heldBytes: VkDeviceSize,
    /// The size of the images in lazily allocated memory, which the driver commits only if it has
    /// to. An image goes there if the device has such memory, and the image has the usage
    /// `TRANSIENT_ATTACHMENT` and is needed for a single pass.
    pub lazyBytes: VkDeviceSize,
}

/// The arguments of the `vkCmdPipelineBarrier` that must come before a pass.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct VmaxAliasingBarrier {
    /// The stages that last used the memory of the resources that begin in this pass, earlier in
    /// this frame or in the previous one. It is 0 if the pass needs no barrier.
    pub srcStageMask: VkPipelineStageFlags,
    /// The `firstStages` of all resources that begin in this pass.
    pub dstStageMask: VkPipelineStageFlags,
    /// The one global memory barrier. It orders the accesses to those resources after the writes to
    /// others in the same memory.
    pub memoryBarrier: VkMemoryBarrier,
    /// The number of elements in `pImageMemoryBarriers`.
    pub imageMemoryBarrierCount: u32,
    /// A transition from `VK_IMAGE_LAYOUT_UNDEFINED` for each image that begins in this pass and
    /// has a `firstLayout`. The array belongs to the planner, and is valid until you replace the
    /// plan or destroy the planner.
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

/// Creates an aliasing planner, which has no resources or device memory until you call
/// `vmaxPlanAliasing`. Destroy it with `vmaxDestroyAliasingPlanner`.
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

/// Destroys a planner with the resources and memory of its current plan. It does nothing if
/// `planner` is null.
///
/// The GPU must have finished using those resources. To avoid waiting for that, first call
/// `vmaxPlanAliasing` with no resources, which leaves their destruction to the timeline. They are
/// also left to it if one of them has an unfinished transfer, or if it still has those of an
/// earlier plan, which may lie in the same memory.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn vmaxDestroyAliasingPlanner(planner: VmaxAliasingPlanner) {
    if !planner.is_null() {
        enter_void("vmaxDestroyAliasingPlanner", planner, |planner, _| Planner::destroy(planner));
    }
}

/// Makes a new plan: creates the resources, and binds them to shared memory. `pPlanned` receives
/// one element for each of `pPlanInfo->pResources`, in the same order, and may be null only if
/// there are none. No other thread may use the planner during the call.
///
/// The resources of the previous plan are destroyed once the open step has completed. The new ones
/// reuse their memory if its size is suitable, so submit all work on the old resources before any
/// on the new ones, to the same queue. Plan when the frame's structure or size changes, and not in
/// every frame: the time that it takes grows faster than the number of resources.
///
/// If the best heap is full, the call uses a slower one and succeeds. It then sends a message of
/// the kind `VMAX_MESSAGE_KIND_FAILURE`, and `vmaxGetAliasingFallbackBytes` returns more than 0.
///
/// It fails for the same reasons as `vmaCreateImage` and `vmaCreateBuffer`. The elements of
/// `pPlanned` are then zeroed, and the previous plan stays valid.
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

/// Fills `*pStatistics` with the memory that the current plan needs and saves.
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

/// Returns how many of the current plan's `plannedBytes` lie in a slower heap, because the best one
/// was full. Every plan tries the best heap first, so plan again once it has room.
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

/// Records the barrier that the resources whose `firstPass` is `pass` need before they are used. If
/// there are none, it records nothing.
///
/// Call it before every pass of every frame, outside a render pass instance. You still record the
/// barriers between two uses of the same resource yourself. Several threads may call it at once,
/// each with its own command buffer.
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

/// Fills `*pBarrier` with the barrier that `vmaxRecordAliasingBarrier` would record, so that you
/// can merge it with your own.
///
/// Ask again in every frame: until the GPU has finished using a plan that has been replaced,
/// `srcStageMask` is `VK_PIPELINE_STAGE_ALL_COMMANDS_BIT`.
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
