//! Aliasing: transient images and buffers share memory when they share no pass.

use std::ops::RangeInclusive;

use ash::vk;
use bitflags::bitflags;
use vma_host::Ptr;
use vma_services::aliasing::{self as inner, Lifetime, Planner};

use crate::{ResourceHandle, ResourceInfo};
use crate::{Result, Timeline, debug_by};

/// An image or buffer whose contents matter only from one pass of a frame to another.
#[derive(Clone, Debug)]
pub struct Transient<'a> {
    /// What to create. An image's layout is the one that its first pass wants; with `UNDEFINED`,
    /// that transition is yours to make.
    pub info: ResourceInfo<'a>,
    /// From the first pass that uses it to the last. Passes are any numbers that rise in the order
    /// in which one queue runs them.
    pub passes: RangeInclusive<u32>,
    /// The stages that use it before your first barrier on it. Empty stands for all.
    pub first_stages: vk::PipelineStageFlags,
    /// The stages that use it after your last barrier on it. Empty stands for all.
    pub last_stages: vk::PipelineStageFlags,
}

impl<'a> Transient<'a> {
    /// A resource that any stage of these passes may use.
    pub fn new(info: ResourceInfo<'a>, passes: RangeInclusive<u32>) -> Self {
        let all = vk::PipelineStageFlags::empty();
        Self { info, passes, first_stages: all, last_stages: all }
    }
}

bitflags! {
    /// Switches of a plan.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct PlanFlags: u32 {
        /// Gives each resource bytes of its own, to tell whether a fault comes from wrong passes.
        const NO_ALIASING = inner::PlanFlags::NO_ALIASING.bits();
        /// Holds no more memory than the new plan needs.
        const SHRINK = inner::PlanFlags::SHRINK.bits();
        /// Fails rather than use a worse heap when the best is full.
        const NO_HEAP_FALLBACK = inner::PlanFlags::NO_HEAP_FALLBACK.bits();
    }
}

/// What a plan costs, in bytes. Lazily allocated memory counts only in `lazy_bytes`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct AliasingStatistics {
    /// What the resources would need without aliasing.
    pub resource_bytes: u64,
    /// The largest sum that is alive in one pass. No plan can need less.
    pub peak_bytes: u64,
    /// What this plan needs.
    pub planned_bytes: u64,
    /// The memory that it lies in, which is more if it reuses a larger plan's.
    pub held_bytes: u64,
    /// Transient attachments in memory that the driver commits only if it has to.
    pub lazy_bytes: u64,
    /// The part of `planned_bytes` that lies in a worse heap because the best had no room.
    pub fallback_bytes: u64,
}

/// The arguments of the `vkCmdPipelineBarrier` that must precede a pass.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct AliasingBarrier<'a> {
    /// The stages that used the memory before, in this frame or the last.
    pub src_stages: vk::PipelineStageFlags,
    /// The first stages of the resources that begin in the pass.
    pub dst_stages: vk::PipelineStageFlags,
    /// Covers what was written through other resources.
    pub memory: vk::MemoryBarrier<'static>,
    /// The transitions of the images that begin in the pass.
    pub images: &'a [vk::ImageMemoryBarrier<'static>],
}

/// Owns a frame's transient resources and their memory. Dropping it destroys both, so the GPU must
/// be done with them.
///
/// ```
/// # use ash::vk;
/// # use vma_ash::{AliasingPlanner, PlanFlags, ResourceInfo, Transient};
/// # unsafe fn example(planner: &mut AliasingPlanner, info: &vk::ImageCreateInfo,
/// #     commands: vk::CommandBuffer) -> vma_ash::Result {
/// let target = ResourceInfo::Image(info, vk::ImageLayout::COLOR_ATTACHMENT_OPTIMAL);
/// let transients = [Transient::new(target, 0..=1), Transient::new(target, 2..=3)];
/// let handles = unsafe { planner.plan(&transients, PlanFlags::empty()) }?;
/// for pass in 0..4 {
///     unsafe { planner.record_barrier(commands, pass) };
///     // Record the pass.
/// }
/// # Ok(()) }
/// ```
pub struct AliasingPlanner {
    inner: Ptr<Planner>,
    timeline: Timeline,
}

debug_by!(AliasingPlanner: statistics);

impl Drop for AliasingPlanner {
    fn drop(&mut self) {
        // SAFETY: it is ours, and nothing borrows from it any more.
        self.timeline
            .share()
            .run_in_drop("AliasingPlanner::drop", |_, _| unsafe { Planner::destroy(self.inner) });
    }
}

impl AliasingPlanner {
    /// Creates a planner with no resources. The timeline tells when a replaced plan may go.
    pub fn new(timeline: &Timeline) -> Result<Self> {
        let inner =
            timeline.share().run("AliasingPlanner::new", |_, _| Planner::new(timeline.inner()))?;
        Ok(Self { inner, timeline: timeline.clone() })
    }

    /// Creates and binds the resources, and returns the handle of each.
    ///
    /// They replace those of the last plan, which are destroyed when the open step has completed.
    /// After an error the last plan stays in force.
    ///
    /// # Safety
    /// The create infos must be valid. Submit all work on the old resources before any on the new
    /// ones, to the same queue.
    pub unsafe fn plan(
        &mut self,
        transients: &[Transient],
        flags: PlanFlags,
    ) -> Result<Vec<ResourceHandle>> {
        // SAFETY: passed on to the caller, and `&mut self` leaves no borrow of the old plan.
        self.timeline.share().run("plan", |_, call| unsafe {
            let transients = transients.iter().map(|transient| {
                Ok(inner::Transient {
                    blueprint: transient.info.blueprint(),
                    lifetime: Lifetime {
                        first: *transient.passes.start(),
                        last: *transient.passes.end(),
                    },
                    first_stages: transient.first_stages,
                    last_stages: transient.last_stages,
                })
            });
            let members = self.inner.plan(
                call,
                inner::PlanFlags::from_bits_truncate(flags.bits()),
                transients,
            )?;
            Ok(members.iter().map(|member| ResourceHandle::of(member.handles)).collect())
        })
    }

    /// Records what the resources that begin in `pass` need: one barrier, or nothing if none does.
    /// Call it in every frame before every pass.
    ///
    /// # Safety
    /// `commands` must be recording, outside a render pass, for a queue that has the plan's stages.
    pub unsafe fn record_barrier(&self, commands: vk::CommandBuffer, pass: u32) {
        // SAFETY: passed on to the caller.
        unsafe { self.inner.record_barrier(commands, pass) }
    }

    /// What [`AliasingPlanner::record_barrier`] would record, to merge it with barriers of your own.
    pub fn barrier(&self, pass: u32) -> Option<AliasingBarrier<'_>> {
        self.inner.barrier(pass).map(|barrier| AliasingBarrier {
            src_stages: barrier.source,
            dst_stages: barrier.destination,
            memory: inner::Barrier::memory(),
            images: barrier.images,
        })
    }

    /// The figures of the current plan.
    pub fn statistics(&self) -> AliasingStatistics {
        let totals = self.inner.totals();
        AliasingStatistics {
            resource_bytes: totals.resources,
            peak_bytes: totals.peak,
            planned_bytes: totals.planned,
            held_bytes: totals.held,
            lazy_bytes: totals.lazy,
            fallback_bytes: totals.fallback,
        }
    }
}
