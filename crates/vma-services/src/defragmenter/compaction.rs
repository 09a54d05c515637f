//! The policy that moves resources out of thinly used blocks, so that those can be released.
//!
//! ```text
//!   idle ──much is unused──► moving ──the pass is over──► waiting for its last step
//!     ▲                       │  ▲                                   │
//!     └──a pass without moves─┘  └───────────the next pass───────────┘
//! ```

use core::mem;

use super::trigger::Trigger;
use super::{DefragmenterInfo, Frame};
use crate::moves::Outcome;
use crate::timeline::{Step, Timeline};
use vma_core::allocator::{
    Algorithm, Allocator, Defragmentation, DefragmentationInfo, INTERNAL, Move, Next,
};
use vma_host::{Ptr, Result, system};

/// A transfer is out of the way within a few frames. If a block has nothing but busy resources left
/// for this many calls, they are written all the time, and the run goes on without that block.
const MAX_CALLS_WAITED: u32 = 8;
/// Busy resources are proposed again when their block has no others, so a call has to stop by itself.
const MAX_BUSY_PER_CALL: u32 = 16;

pub(super) struct Compaction {
    allocator: Ptr<Allocator>,
    timeline: Ptr<Timeline>,
    info: DefragmentationInfo,
    /// `None` while idle.
    run: Option<Ptr<Defragmentation>>,
    /// The step of the open pass's latest move, or 0 if it has only tried some.
    last_move: Option<Step>,
    /// The calls since the latest move that have found a resource busy.
    calls_waited: u32,
    trigger: Trigger,
}

impl Compaction {
    pub fn new(settings: &DefragmenterInfo) -> Result<Self> {
        let &DefragmenterInfo { timeline, pool, max_bytes, min_unused, .. } = settings;
        let info = DefragmentationInfo {
            algorithm: Algorithm::WholeBlocks,
            pool,
            max_bytes,
            max_moves: u32::MAX,
            only_movable: true,
            interrupt: None,
        };
        // Better that a pool is refused now than in some later frame.
        info.check()?;
        let (allocator, trigger) = (timeline.allocator(), Trigger::new(min_unused));
        Ok(Self { allocator, timeline, info, run: None, last_move: None, calls_waited: 0, trigger })
    }

    pub fn is_under_way(&self) -> bool {
        self.run.is_some()
    }

    pub fn note_added(&mut self, bytes: u64) {
        self.trigger.note_movable(bytes);
    }

    /// Notes that a resource has been evicted or promoted.
    pub fn note_exchange(&mut self) {
        self.trigger.note_exchange();
    }

    /// Starts a run in one heap or in all, unless one is under way.
    pub fn begin_run(&mut self, heap: Option<u32>) -> Result {
        if self.run.is_none() {
            self.run = Some(self.allocator.begin_defragmentation_in(heap, self.info)?);
            self.trigger.note_start(self.allocator.held_and_unused(self.info.pool).1);
        }
        Ok(())
    }

    /// Starts a run however small the share of unused memory is, if there is a chance that it helps.
    pub fn begin_run_if_promising(&mut self, heap: u32) -> Result {
        let unused = self.allocator.held_and_unused(self.info.pool).1;
        if self.trigger.has_hope(unused) { self.begin_run(Some(heap)) } else { Ok(()) }
    }

    pub fn make_moves(&mut self, frame: &mut Frame) -> Result {
        if self.run.is_none() && self.trigger.fires(self.allocator.held_and_unused(self.info.pool))
        {
            self.begin_run(None)?;
        }
        let Frame { deadline, .. } = *frame;
        // However short the time, each call gets a little further.
        let mut is_first = true;
        let mut is_late = || !mem::take(&mut is_first) && system::now() >= deadline;
        let mut busy = 0;
        while let Some(run) = self.run {
            // SAFETY: the run is this allocator's, and ours alone.
            let next = unsafe { self.allocator.next_move(&run, frame.bytes_left, &mut is_late) }?;
            match (next, self.last_move) {
                (Next::Move(proposed), _) => {
                    if self.carry_out(frame, proposed)? == Outcome::Busy {
                        self.calls_waited += u32::from(busy == 0);
                        busy += 1;
                        if busy == MAX_BUSY_PER_CALL {
                            break;
                        }
                    }
                }
                (Next::Postponed, _) => break,
                (Next::PassIsOver, Some(step)) if step > self.timeline.completed() => break,
                (Next::PassIsOver, Some(_)) => {
                    self.last_move = None;
                    // SAFETY: the run is ours alone, and lists no move: each was dealt with at once.
                    unsafe { self.allocator.end_pass(INTERNAL, &run) }?;
                }
                (Next::PassIsOver, None) => self.end_run(),
            }
        }
        Ok(())
    }

    pub fn end_run(&mut self) {
        if let Some(run) = self.run.take() {
            // SAFETY: this was the only pointer to it.
            unsafe { self.allocator.end_defragmentation(INTERNAL, run) };
            self.trigger.note_end(self.allocator.held_and_unused(self.info.pool).1);
        }
    }

    /// Makes, postpones or cancels a move.
    fn carry_out(&mut self, frame: &mut Frame, proposed: Move) -> Result<Outcome> {
        // Even a cancelled move leaves the plan waiting for the end of the pass.
        self.last_move.get_or_insert(0);
        let (allocator, Move { source, destination, .. }) = (self.allocator, proposed);
        let size = destination.size();
        let video_heap = allocator.device.memory_types.video_heap();
        let is_in_video_memory = destination.pool().is_ok_and(|it| it.heap_index() == video_heap);
        let outcome = self.timeline.registry().begin_rebuild(source, frame.owner).and_then(|it| {
            let Some(rebuild) = it else { return Ok(Outcome::Stays) };
            // SAFETY: the blueprint stays as it is, and the destination was made for the source.
            unsafe { frame.mover.relocate(&rebuild, destination, rebuild.blueprint) }
        });
        let is_postponed = match outcome {
            Ok(Outcome::Moved) => {
                frame.bytes_left -= size;
                frame.vacated += if is_in_video_memory { size } else { 0 };
                (self.last_move, self.calls_waited) = (Some(self.timeline.open_step()), 0);
                return outcome;
            }
            Ok(Outcome::Busy) => self.calls_waited < MAX_CALLS_WAITED,
            // If another thread has just handed it to the timeline, it leaves its block anyway.
            Ok(Outcome::Stays) => source.check_owned().is_err(),
            Err(_) => false,
        };
        // SAFETY: nothing was bound to the destination, or that has been destroyed.
        unsafe {
            if is_postponed {
                allocator.postpone_move(INTERNAL, proposed);
            } else {
                self.calls_waited = 0;
                allocator.cancel_move(INTERNAL, proposed);
            }
        }
        outcome
    }
}
