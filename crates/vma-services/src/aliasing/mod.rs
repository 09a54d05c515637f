//! The aliasing planner: transient images and buffers that share memory when they share no pass.
//!
//! | Module | Decides |
//! |---|---|
//! | [`member`] | Which resources are refused, and what is kept of the others. |
//! | [`groups`] | Which resources can share a memory object. |
//! | [`packing`] | Where in it each one lies. |
//! | [`backing`] | Which memory is reused, which is new, and of which heap. |
//! | [`plan`] | What is destroyed when one plan replaces another. |
//! | [`barriers`] | What each pass must wait for. |

mod backing;
mod barriers;
mod groups;
mod member;
mod packing;
mod plan;

use core::cell::UnsafeCell;
use core::ptr;

use ash::vk;
use bitflags::bitflags;

pub use barriers::Barrier;
pub use member::{Member, Transient};
pub use packing::Lifetime;
pub use plan::Totals;

use super::call_lock::lock_for_call;
use super::functions::functions;
use super::timeline::Timeline;
use plan::Plan;
use vma_core::allocator::{Allocator, Call};
use vma_host::sync::{AtomicU64, Relaxed};
use vma_host::{Lock, Ptr, Result};

bitflags! {
    /// The bits are those of `VmaxAliasingPlanFlags`.
    #[derive(Clone, Copy)]
    pub struct PlanFlags: u32 {
        const NO_ALIASING = 1 << 0;
        const SHRINK = 1 << 1;
        const NO_HEAP_FALLBACK = 1 << 2;
    }
}

functions! {
    struct Functions {
        pipeline_barrier: PFN_vkCmdPipelineBarrier,
    }
}

/// Only planning changes it, which no other thread's call may overlap.
pub struct Planner {
    timeline: Ptr<Timeline>,
    functions: Functions,
    /// Nobody waits for this lock. It turns away a callback that comes back in while the next plan
    /// is borrowing this one's memory.
    busy: Lock<()>,
    plan: PlanCell,
    /// The last step that may use an earlier plan's resources, whose memory `plan` may have.
    old_plan_step: AtomicU64,
}

/// No lock guards the plan, so that threads can record the barriers of their passes side by side.
struct PlanCell(UnsafeCell<Plan>);

// SAFETY: only `Planner::plan` writes it, whose caller promises that no other thread is using it.
unsafe impl Sync for PlanCell where Plan: Send + Sync {}

impl Planner {
    pub fn new(timeline: Ptr<Timeline>) -> Result<Ptr<Self>> {
        let allocator = timeline.allocator();
        let functions = Functions::load(&allocator.device)?;
        let (busy, old_plan_step) = Default::default();
        let plan = PlanCell(UnsafeCell::new(Plan::empty(allocator.host)));
        Ptr::new(Self { timeline, functions, busy, plan, old_plan_step }, allocator.host)
    }

    /// Destroys the resources and their memory at once, unless a transfer still needs one or an
    /// earlier plan's are still there.
    ///
    /// # Safety
    /// The resources may not be in use. Unless this fails, nothing of it may be used again.
    pub unsafe fn destroy(this: Ptr<Self>) -> Result {
        let (allocator, busy) = (this.allocator(), lock_for_call(&this.busy)?);
        // SAFETY: the caller promises that the resources are idle, and gives up the planner.
        unsafe {
            let (plan, nothing) = (this.current(), Plan::empty(allocator.host));
            let (room, owner) = (this.timeline.take_kept_room(plan.len()), this.as_raw().addr());
            if !this.timeline.defer_all_if_in_use(room, owner, plan.garbage(&nothing)) {
                plan.discard(&allocator, &nothing);
            }
            drop(busy);
            this.reclaim(allocator.host);
        }
        Ok(())
    }

    fn current(&self) -> &Plan {
        // SAFETY: only `plan` writes it, whose caller promises that no such borrow is left.
        unsafe { &*self.plan.0.get() }
    }

    pub fn allocator(&self) -> Ptr<Allocator> {
        self.timeline.allocator()
    }

    /// Replaces the plan, or on failure leaves it as it is. The old resources last until the open
    /// step is complete.
    ///
    /// # Safety
    /// The create infos must be resolved and valid for the device, and each first layout must suit
    /// its image. No other thread may be using the planner, and nothing that was borrowed from it may
    /// be used again. The GPU may use the old resources only until the open step has completed.
    pub unsafe fn plan(
        &self,
        call: Call,
        flags: PlanFlags,
        transients: impl Iterator<Item = Result<Transient>>,
    ) -> Result<&[Member]> {
        let _busy = lock_for_call(&self.busy)?;
        let (allocator, old) = (self.allocator(), self.current());
        let mut new = Plan::empty(allocator.host);
        // SAFETY: the caller vouches for the create infos, and nobody has seen what is discarded.
        unsafe {
            new.build(&allocator, call, flags, transients, old)
                .and_then(|()| {
                    // Destroying the planner must not need host memory.
                    let room = self.timeline.reserve_garbage(new.len())?;
                    self.timeline.defer_all(ptr::from_ref(self).addr(), old.garbage(&new))?;
                    room.keep();
                    Ok(())
                })
                .inspect_err(|_| new.discard(&allocator, old))?;
        }
        drop(self.timeline.take_kept_room(old.len()));
        if !old.members.is_empty() {
            self.old_plan_step.store(self.timeline.open_step(), Relaxed);
        }
        // SAFETY: callbacks that read the old plan have returned, and the caller vouches for the
        // rest.
        drop(unsafe { self.plan.0.get().replace(new) });
        if let Some(cause) = self.current().fallback_cause() {
            let bytes = self.totals().fallback;
            allocator.messages.report_failure(format_args!(
                "{call}: {bytes} bytes of the plan fall back to a slower heap: {cause}"
            ));
        }
        Ok(&self.current().members)
    }

    pub fn totals(&self) -> Totals {
        self.current().totals
    }

    /// What must precede `pass`, unless no resource begins there.
    pub fn barrier(&self, pass: u32) -> Option<Barrier<'_>> {
        let mut barrier = self.current().barriers.before(pass)?;
        // The barriers know only this plan's stages, and the last plan's may still be running.
        if self.timeline.completed() < self.old_plan_step.load(Relaxed) {
            barrier.source = vk::PipelineStageFlags::ALL_COMMANDS;
        }
        Some(barrier)
    }

    /// # Safety
    /// `commands` must be [ready](crate#safety), and of a queue family that has the plan's stages.
    pub unsafe fn record_barrier(&self, commands: vk::CommandBuffer, pass: u32) {
        let Some(Barrier { source, destination, images }) = self.barrier(pass) else { return };
        // SAFETY: the caller vouches for `commands`. The images are the plan's, and so alive.
        unsafe {
            (self.functions.pipeline_barrier)(
                commands,
                source,
                destination,
                vk::DependencyFlags::empty(),
                1,
                &Barrier::memory(),
                0,
                ptr::null(),
                images.len() as u32,
                images.as_ptr(),
            );
        }
    }
}
