//! The one way to move a managed resource: make its successor, copy, report, retire the old one.
//!
//! A *policy*, such as the [defragmenter](super::defragmenter), decides what moves where, and calls
//! `Mover::relocate` for each resource. All policies of a frame fill the same `Mover`, which
//! records their copies between one pair of barriers and gives the user one list.
//!
//! A move is complete for the host as soon as it is made: the allocation is in its new place with a
//! new resource, and the old resource and place are garbage on the timeline. So nothing is ever "in
//! the middle of a move" that the user could destroy.

mod copies;

use core::ffi::c_void;

use ash::vk;

use super::managed::Rebuild;
use super::resource::{Blueprint, Handles};
use super::timeline::Timeline;
use copies::Blueprints;
use vma_core::allocator::Allocation;
use vma_host::{Ptr, Result, Vec};

/// Laid out as a `VmaxMove`, since the user reads an array of them in place.
#[repr(C)]
pub struct Moved {
    pub allocation: Allocation,
    pub user_data: *mut c_void,
    pub old: Handles,
    pub new: Handles,
    pub mapped_data: *mut u8,
}

// SAFETY: its pointers are only reported to the user, and never followed.
unsafe impl Send for Moved {}

/// What came of [`Mover::relocate`]. Unless it has moved, the new place is still the policy's.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Outcome {
    Moved,
    /// A transfer is in the way, or it has moved in this step already. Try again in a later call.
    Busy,
    /// It is not managed by this mover, or the user has not allowed what a move would do to it.
    Stays,
}

/// The moves of one call. One thread uses it at a time.
pub(crate) struct Mover {
    timeline: Ptr<Timeline>,
    functions: copies::Functions,
    moves: Vec<Moved>,
    /// One for each move that has a successor.
    blueprints: Vec<Blueprints>,
}

impl Mover {
    pub fn new(timeline: Ptr<Timeline>) -> Result<Self> {
        let allocator = timeline.allocator();
        let functions = copies::Functions::load(&allocator.device)?;
        timeline.registry().expect_moves();
        Ok(Self {
            timeline,
            functions,
            moves: Vec::new(allocator.host),
            blueprints: Vec::new(allocator.host),
        })
    }

    /// Forgets the moves of the last call.
    pub fn clear(&mut self) {
        self.moves.clear();
        self.blueprints.clear();
    }

    pub fn moves(&self) -> &[Moved] {
        &self.moves
    }

    /// Moves a resource into `place`. After an error nothing has changed.
    ///
    /// A `successor` that is a buffer of another size keeps the bytes that both have, and an image
    /// the mip levels whose sizes both have. `place` is freed together with the old resource.
    ///
    /// # Safety
    /// `successor` must be valid, and differ from the resource's blueprint only in size and mip
    /// levels. The caller must own `place`, and [`Allocation::check_trade`] must allow it.
    pub unsafe fn relocate(
        &mut self,
        rebuild: &Rebuild,
        place: Allocation,
        successor: Blueprint,
    ) -> Result<Outcome> {
        let (timeline, allocator) = (self.timeline, self.timeline.allocator());
        self.moves.reserve(1)?;
        self.blueprints.reserve(1)?;
        let room_for_garbage = timeline.reserve_garbage(1)?;
        if !rebuild.is_ready(timeline.steps()) {
            return Ok(Outcome::Busy);
        }
        let (allocation, old, memory) = (rebuild.allocation(), rebuild.handles, place.memory()?);
        let blueprints = Blueprints { old: rebuild.blueprint, new: successor };
        // SAFETY: the record's blueprint is valid during a rebuild; the caller vouches for changes.
        let new = unsafe { blueprints.new.create_in(&allocator, place) }?;
        // SAFETY: the caller vouches for the trade. The registry keeps transfers and destruction away
        // meanwhile, and the user hears of the move.
        let trade_places = || unsafe { allocator.trade_places(allocation, place) };
        if !rebuild.replace(timeline.steps(), (new, blueprints.new), trade_places) {
            // SAFETY: neither the GPU nor the user has seen it.
            unsafe { new.garbage(None).destroy(&allocator) };
            return Ok(Outcome::Busy);
        }
        // SAFETY: the rebuild keeps destruction away, and the new resource is the allocation's now.
        unsafe {
            allocator.note_successor(allocation, new.object());
            allocator.release_needless_mapping(allocation);
        }
        place.mark_free_pending();
        // SAFETY: the user hears of the move, and the copy in the open step is the old place's last
        // use.
        unsafe { timeline.retire(room_for_garbage, old.garbage(Some(place))) };
        let (user_data, mapped_data) = (allocation.user_data(), allocation.mapped_data(&memory));
        self.moves.fill([Moved { allocation, user_data, old, new, mapped_data }].into_iter());
        self.blueprints.fill([blueprints].into_iter());
        Ok(Outcome::Moved)
    }

    /// Destroys a resource of `owner` when the open step has completed, and reports that as a move
    /// without a successor. Returns false, and does nothing, unless it is droppable and idle.
    pub fn drop_resource(&mut self, owner: usize, allocation: Allocation) -> Result<bool> {
        self.moves.reserve(1)?;
        let timeline = self.timeline;
        let room_for_garbage = timeline.reserve_garbage(1)?;
        let Some(old) = timeline.registry().take_droppable(allocation, owner) else {
            return Ok(false);
        };
        let (user_data, new, mapped_data) =
            (allocation.user_data(), Handles::default(), core::ptr::null_mut());
        self.moves.fill([Moved { allocation, user_data, old, new, mapped_data }].into_iter());
        // SAFETY: the user has allowed this, and hears of it while the step is still open.
        unsafe { timeline.retire(room_for_garbage, old.garbage(Some(allocation))) };
        Ok(true)
    }

    /// Records the copies of all moves since [`Mover::clear`], if there are any.
    ///
    /// # Safety
    /// `commands` must be recording, outside a render pass and on this thread alone.
    pub unsafe fn record(&self, commands: vk::CommandBuffer) {
        if !self.blueprints.is_empty() {
            // SAFETY: the caller vouches for `commands`, and the two vectors are filled together.
            unsafe { copies::record(&self.functions, commands, &self.moves, &self.blueprints) };
        }
    }
}
