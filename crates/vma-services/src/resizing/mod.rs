//! The policy that moves a managed resource into a place of another size.
//!
//! Any thread may ask for a size. That call allocates the new place, so that the one who asked hears
//! of a shortage, and leaves both in the resource's record. The frame's thread then makes the move
//! together with all others. A [`GrowingBuffer`] comes here only where it cannot be sparse.

mod growing;

use ash::vk;

pub use growing::{GrowingBuffer, GrowingBufferInfo, Growth, Status};

use crate::external::keep_private;
use crate::limits::ImageLimits;
use crate::managed::{Rebuild, Resize, never_added, wrong_kind};
use crate::moves::{Mover, Outcome};
use crate::resource::Blueprint;
use crate::size::Size;
use crate::timeline::{StepQueue, Timeline};
use vma_core::allocator::{Allocation, AllocationFlags, Call, INTERNAL, Options};
use vma_core::device::{Dedication, Needs};
use vma_host::sync::{AtomicU64, Relaxed};
use vma_host::{Ptr, Result, misuse};

/// What the user asks for.
#[derive(Clone, Copy)]
pub enum Request {
    Bytes(u64),
    /// The extent that an image's level 0 is to have.
    LargestLevel(vk::Extent3D),
}

/// Any thread may use it.
pub(crate) struct Resizer {
    timeline: Ptr<Timeline>,
    /// The allocations that were to be resized when they came in. Only their records know whether
    /// they still are, or still exist.
    waiting: StepQueue<Allocation>,
    /// Counts the calls of [`Resizer::make_moves`]. In `waiting`, it takes the place of the step.
    round: AtomicU64,
}

impl Resizer {
    pub fn new(timeline: Ptr<Timeline>) -> Self {
        let waiting = StepQueue::new(timeline.allocator().host);
        Self { timeline, waiting, round: AtomicU64::new(0) }
    }

    /// Replaces any earlier request for the resource, unless this one fails. To ask for its present
    /// size only withdraws the earlier one.
    pub fn request(
        &self,
        call: Call,
        owner: usize,
        allocation: Allocation,
        request: Request,
    ) -> Result {
        let mut room = self.waiting.reserve(1)?;
        loop {
            let held = self.timeline.registry().hold(allocation, owner)?;
            let rebuild = held.ok_or_else(never_added)?;
            rebuild.check_movable()?;
            let (size, earlier) = (self.check(&rebuild.blueprint, request)?, rebuild.next_size());
            if size == rebuild.blueprint.size() {
                self.set(&rebuild, None);
                return Ok(());
            }
            if earlier == Some(size) || self.prepare(call, owner, rebuild, size)? {
                if earlier.is_none() {
                    room.push([allocation].into_iter(), || self.round.load(Relaxed));
                }
                return Ok(());
            }
        }
    }

    fn check(&self, blueprint: &Blueprint, request: Request) -> Result<Size> {
        let device = &self.timeline.allocator().device;
        match (blueprint, request) {
            (Blueprint::Buffer(_), Request::Bytes(bytes)) => {
                device.check_buffer_size(bytes).map(|()| Size::Bytes(bytes))
            }
            (Blueprint::Image(info, _), Request::LargestLevel(extent)) => {
                let size = Size::with_largest_level(info, extent)?;
                if let Blueprint::Image(new, _) = blueprint.with_size(size) {
                    // SAFETY: an image exists that differs only in its extent and levels.
                    unsafe { ImageLimits::load(device)?.check(device, &new) }?;
                }
                Ok(size)
            }
            _ => Err(wrong_kind()),
        }
    }

    /// Allocates a place for the resource at a size that has been checked, and notes the two.
    ///
    /// The budget callback may remove any resource, so this one is let go meanwhile. Returns false,
    /// and changes nothing, if it has then moved, gone, or been asked for another size.
    fn prepare(&self, call: Call, owner: usize, rebuild: Rebuild, size: Size) -> Result<bool> {
        let (allocator, allocation) = (self.timeline.allocator(), rebuild.allocation());
        // SAFETY: the blueprint is valid during a rebuild, and nobody else sees the trial resource.
        let needs = unsafe {
            let (trial, needs) = rebuild.blueprint.with_size(size).create(&allocator)?;
            trial.garbage(None).destroy(&allocator);
            Needs { owner: None, ..needs }
        };
        let options = self.options_like(allocation, &needs)?;
        let state_of = |it: &Rebuild| (it.handles, it.next_size());
        let before = state_of(&rebuild);
        drop(rebuild);
        // SAFETY: the pool is a default one, or the user keeps it during their request. The needs
        // name no resource.
        let place = unsafe { allocator.allocate(call, &needs, options) }?;
        let is_noted = self.timeline.registry().hold(allocation, owner).and_then(|held| {
            let Some(rebuild) = held.filter(|it| state_of(it) == before) else { return Ok(false) };
            rebuild.check_movable()?;
            allocation.check_trade(place)?;
            self.set(&rebuild, Some(Resize { size, place }));
            Ok(true)
        });
        if !matches!(is_noted, Ok(true)) {
            // SAFETY: nobody else has seen the place.
            unsafe { allocator.free(INTERNAL, place) };
        }
        is_noted
    }

    /// Those for memory in the pool of `allocation`, which can stand in for its own.
    fn options_like(&self, allocation: Allocation, needs: &Needs) -> Result<Options> {
        let (pool, sharing) = (allocation.pool()?, allocation.sharing()?);
        let is_private = sharing.exportable.is_empty();
        let has_own_export = !is_private && sharing.exportable != pool.sharing().exportable;
        if sharing.imported || has_own_export || needs.dedication == Dedication::Required {
            return Err(misuse!(
                ERROR_FEATURE_NOT_PRESENT,
                "the resource cannot be resized, because it requires dedicated memory, or its \
                 memory is imported or was made exportable for it alone"
            ));
        }
        let mut flags = AllocationFlags::CAN_ALIAS;
        flags.set(AllocationFlags::MAPPED, allocation.is_mapped());
        let options = Options {
            flags,
            pool: pool.is_custom().then_some(pool),
            memory_type_bits: 1 << pool.memory_type,
            min_alignment: allocation.alignment(),
            ..Options::default()
        };
        Ok(match is_private && !pool.sharing().exportable.is_empty() {
            true => keep_private(&self.timeline.allocator(), options),
            false => options,
        })
    }

    fn set(&self, rebuild: &Rebuild, resize: Option<Resize>) {
        if let Some(earlier) = rebuild.replace_resize(resize) {
            // SAFETY: nothing was ever bound to it, and it has left the record.
            unsafe { self.timeline.allocator().free(INTERNAL, earlier.place) };
        }
    }

    /// Whether a request may be left for a later call.
    pub fn is_under_way(&self) -> bool {
        self.waiting.peek(u64::MAX).is_some()
    }

    /// Makes all moves that have been asked for and that no transfer is in the way of. They are no
    /// matter of choice, so they use up `bytes_left` without being limited by it. A request that
    /// fails is tried again in the next call, after the others. One thread at a time may call this.
    pub fn make_moves(
        &self,
        call: Call,
        owner: usize,
        mover: &mut Mover,
        bytes_left: &mut u64,
    ) -> Result {
        if !self.is_under_way() {
            return Ok(());
        }
        let round = self.round.fetch_add(1, Relaxed);
        while let Some((_, allocation)) = self.waiting.peek(round) {
            let mut room = self.waiting.reserve(1)?;
            self.waiting.pop(round);
            let outcome = self.carry_out(call, owner, allocation, mover, bytes_left);
            if !matches!(outcome, Ok(Outcome::Moved | Outcome::Stays)) {
                room.push([allocation].into_iter(), || round + 1);
            }
            outcome?;
        }
        Ok(())
    }

    fn carry_out(
        &self,
        call: Call,
        owner: usize,
        allocation: Allocation,
        mover: &mut Mover,
        bytes_left: &mut u64,
    ) -> Result<Outcome> {
        let Some(rebuild) = self.timeline.registry().hold(allocation, owner)? else {
            return Ok(Outcome::Stays);
        };
        let Some(Resize { size, place }) = rebuild.resize() else { return Ok(Outcome::Stays) };
        // Since the request, the user may have mapped it, with or without allowing that.
        rebuild.check_movable().inspect_err(|_| self.set(&rebuild, None))?;
        if allocation.is_mapped() && !place.is_mapped() {
            // SAFETY: the place is the record's, which is held, and nothing is bound to it.
            unsafe { self.timeline.allocator().map_for_life(place) }?;
        }
        // Only an eviction leaves a place that cannot be mapped, so no custom pool gets here. The
        // user could destroy one as soon as the resource is let go.
        if allocation.check_trade(place).is_err() {
            self.prepare(call, owner, rebuild, size)?;
            return self.carry_out(call, owner, allocation, mover, bytes_left);
        }
        let (bytes, successor) =
            (allocation.size().min(place.size()), rebuild.blueprint.with_size(size));
        // SAFETY: the size was checked when it was asked for, and the trade just now.
        let outcome = unsafe { mover.relocate(&rebuild, place, successor) }?;
        if outcome == Outcome::Moved {
            rebuild.replace_resize(None);
            *bytes_left = bytes_left.saturating_sub(bytes);
        }
        Ok(outcome)
    }
}
