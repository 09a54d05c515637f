//! Automatic defragmentation: a little of the allocator's own, every frame.
//!
//! ```text
//!   idle ──much is unused──► moving ──the pass is over──► waiting for its last step
//!     ▲                       │  ▲                                   │
//!     └──a pass without moves─┘  └───────────the next pass───────────┘
//! ```
//!
//! A move is complete for the host as soon as it is recorded: the allocation is in its new place
//! with a new resource, and the old resource and place are garbage on the timeline. So nothing is
//! ever "in the middle of a move" that the user could destroy.

mod copies;
mod movable;
mod trigger;

use core::cell::{RefCell, RefMut};
use core::ffi::c_void;
use core::time::Duration;

use ash::vk;

pub use movable::{Consent, Movable};

use super::resource::{Blueprint, Handles};
use super::timeline::{Garbage, Step, Timeline};
use trigger::Trigger;
use vma_core::allocator::{
    Algorithm, Allocation, Allocator, Call, Defragmentation, DefragmentationInfo, Move, Next, Pool,
};
use vma_host::sync::Relaxed;
use vma_host::{Error, Ptr, Result, Table, Vec, misuse, system};

/// A discrete GPU copies this in under a millisecond, and it admits a 4,096² texture of 4 bytes.
const DEFAULT_BYTES: u64 = 64 << 20;
/// Destroying the old resources and releasing blocks come on top. On an H100 they about double it,
/// on average, and the whole should stay under half a millisecond a frame.
const DEFAULT_TIME: Duration = Duration::from_micros(150);
/// No less can be gained, since it is the smallest block of a default pool.
const DEFAULT_MIN_UNUSED: u64 = 4 << 20;

/// Zero is the default of each limit.
pub struct DefragmenterInfo {
    pub timeline: Ptr<Timeline>,
    /// `None` covers all default pools.
    pub pool: Option<Ptr<Pool>>,
    pub max_bytes: u64,
    pub max_time: Duration,
    pub min_unused: u64,
}

/// Laid out as a `VmaxMove`, since the user reads an array of them in place.
#[repr(C)]
pub struct Moved {
    pub allocation: Allocation,
    pub user_data: *mut c_void,
    pub old: Handles,
    pub new: Handles,
    pub mapped_data: *mut u8,
}

/// A `VmaxDefragmenter`. One thread uses it at a time.
pub struct Defragmenter {
    pub allocator: Ptr<Allocator>,
    info: DefragmenterInfo,
    functions: copies::Functions,
    state: RefCell<State>,
}

struct State {
    registry: Table<Allocation, Movable>,
    /// `None` while idle.
    run: Option<Ptr<Defragmentation>>,
    /// The step of the open pass's latest move, if it has had one.
    last_move: Option<Step>,
    trigger: Trigger,
    /// Those of the latest call, and the blueprint of each.
    moves: Vec<Moved>,
    blueprints: Vec<Blueprint>,
}

impl DefragmenterInfo {
    fn for_run(&self) -> DefragmentationInfo {
        DefragmentationInfo {
            algorithm: Algorithm::WholeBlocks,
            pool: self.pool,
            max_bytes: self.max_bytes,
            max_moves: u32::MAX,
            only_movable: true,
            interrupt: None,
        }
    }
}

impl Defragmenter {
    pub fn new(mut info: DefragmenterInfo) -> Result<Ptr<Self>> {
        info.max_bytes = or_default(info.max_bytes, DEFAULT_BYTES);
        info.max_time = or_default(info.max_time, DEFAULT_TIME);
        info.min_unused = or_default(info.min_unused, DEFAULT_MIN_UNUSED);
        let allocator = info.timeline.allocator();
        let functions = copies::Functions::load(&allocator.device)?;
        // Better that a pool is refused now than in some later frame.
        info.for_run().check()?;

        let host = allocator.host;
        let (registry, moves, blueprints) = (Table::new(host), Vec::new(host), Vec::new(host));
        let state = RefCell::new(State {
            registry,
            run: None,
            last_move: None,
            trigger: Trigger::new(info.min_unused),
            moves,
            blueprints,
        });
        Ptr::new(Self { allocator, info, functions, state }, host)
    }

    /// The resources stay, as the user's.
    ///
    /// # Safety
    /// Unless this fails, it may not be used again.
    pub unsafe fn destroy(this: Ptr<Self>, call: Call) -> Result {
        let mut state = this.state()?;
        this.end_run(call, &mut state);
        if !state.registry.is_empty() {
            // SAFETY: the closure only looks the allocation up.
            unsafe {
                this.allocator
                    .unmark_movables(|allocation| state.registry.get(allocation).is_some())
            };
        }
        drop(state);
        // SAFETY: passed on to the caller.
        unsafe { this.reclaim(this.allocator.host) };
        Ok(())
    }

    /// The user's callbacks run inside our calls, and might come back.
    fn state(&self) -> Result<RefMut<'_, State>> {
        self.state.try_borrow_mut().map_err(|_| {
            misuse!(
                ERROR_INITIALIZATION_FAILED,
                "the defragmenter is in the middle of another call"
            )
        })
    }

    /// Replaces what was said of the same allocation before.
    pub fn add(&self, movable: Movable) -> Result {
        let mut state = self.state()?;
        let Movable { allocation, stays, .. } = movable;
        let is_new = state.registry.get(allocation).is_none();
        state.registry.insert(allocation, movable)?;
        allocation.set_movable(!stays);
        if is_new && !stays {
            state.trigger.note_movable(allocation.size());
        }
        Ok(())
    }

    pub fn remove(&self, allocation: Allocation) -> Result {
        self.state()?.registry.remove(allocation).ok_or_else(never_added)?;
        // What the user has meanwhile handed to a timeline keeps its promise to leave.
        if allocation.check_owned().is_ok() {
            allocation.set_movable(false);
        }
        Ok(())
    }

    /// Removes a resource, and destroys it when the open step has completed.
    pub fn destroy_later(&self, allocation: Allocation) -> Result {
        let handles = self.state()?.registry.get(allocation).ok_or_else(never_added)?.handles;
        self.info.timeline.defer(handles.garbage(Some(allocation)))?;
        self.state()?.registry.remove(allocation);
        Ok(())
    }

    /// Does one frame's work. Returns the moves, which are valid until the next call, and whether
    /// more work may follow.
    ///
    /// # Safety
    /// `commands` must be recording, outside a render pass and on this thread alone.
    pub unsafe fn advance(
        &self,
        call: Call,
        commands: vk::CommandBuffer,
    ) -> Result<(*const [Moved], bool)> {
        self.info.timeline.check_alive()?;
        // Recording the copies takes about as long again as making the resources.
        let deadline = system::now().saturating_add(self.info.max_time / 2);
        let state = &mut *self.state()?;
        state.moves.clear();
        state.blueprints.clear();
        match self.make_moves(call, state, deadline) {
            Err(error) if state.moves.is_empty() => return Err(error),
            // The moves so far have happened, and the user must hear of them.
            Err(error) => self.allocator.messages.report(call, &error),
            Ok(()) => {}
        }
        if !state.moves.is_empty() {
            // SAFETY: passed on to the caller; and the two vectors are filled together.
            unsafe { copies::record(&self.functions, commands, &state.moves, &state.blueprints) };
        }
        Ok((&raw const *state.moves, state.run.is_some()))
    }

    fn make_moves(&self, call: Call, state: &mut State, deadline: Duration) -> Result {
        if state.run.is_none() && state.trigger.fires(self.held_and_unused()) {
            state.run = Some(self.allocator.begin_defragmentation(self.info.for_run())?);
        }
        let mut bytes_left = self.info.max_bytes;
        // However short the time, each call gets a little further.
        let mut is_first = true;
        let mut is_late = || !core::mem::take(&mut is_first) && system::now() >= deadline;
        while let Some(run) = state.run {
            // SAFETY: the run is this allocator's, and `state` is ours alone.
            let next = unsafe { self.allocator.next_move(&run, bytes_left, &mut is_late) }?;
            match (next, state.last_move) {
                (Next::Move(proposed), _) => bytes_left -= self.carry_out(call, state, proposed)?,
                (Next::Postponed, _) => break,
                (Next::PassIsOver, Some(step)) if step > self.info.timeline.completed() => break,
                (Next::PassIsOver, Some(_)) => {
                    state.last_move = None;
                    // SAFETY: the run is ours alone, and lists no move: each was made or cancelled
                    // at once.
                    unsafe { self.allocator.end_pass(call, &run) }?;
                }
                (Next::PassIsOver, None) => self.end_run(call, state),
            }
        }
        Ok(())
    }

    fn held_and_unused(&self) -> (u64, u64) {
        self.allocator.held_and_unused(self.info.pool)
    }

    fn end_run(&self, call: Call, state: &mut State) {
        if let Some(run) = state.run.take() {
            // SAFETY: this was the only pointer to it.
            unsafe { self.allocator.end_defragmentation(call, run) };
            state.trigger.note_run(self.held_and_unused().1);
        }
    }

    /// Makes or cancels a move, and returns the bytes that are to be copied.
    fn carry_out(&self, call: Call, state: &mut State, proposed: Move) -> Result<u64> {
        // Even a cancelled move leaves the plan waiting for the end of the pass.
        state.last_move.get_or_insert(0);
        let made = self.try_move(call, state, proposed);
        if !made.is_ok_and(|made| made) {
            // SAFETY: nothing was bound to the destination, or that has been destroyed.
            unsafe { self.allocator.cancel_move(call, proposed) };
        }
        made.map(|made| if made { proposed.source.size() } else { 0 })
    }

    fn try_move(&self, call: Call, state: &mut State, proposed: Move) -> Result<bool> {
        let Move { source: allocation, destination, .. } = proposed;
        let allowed = |movable: &&mut Movable| {
            !allocation.is_open_to_host() || movable.consent.contains(Consent::MAPPED)
        };
        let Some(movable) = state.registry.get(allocation).filter(allowed) else {
            // Or every run would move its neighbours for nothing.
            allocation.set_movable(false);
            return Ok(false);
        };
        state.moves.reserve(1)?;
        state.blueprints.reserve(1)?;
        let memory = destination.memory()?;
        let (old, new) = (movable.handles, movable.recreate(&self.allocator, destination)?);
        let count = state.moves.is_empty().then_some(Garbage::Moves);
        // By the time that this is destroyed, `destination` stands for the old place.
        let garbage = count.into_iter().chain([old.garbage(Some(destination))]);
        self.info.timeline.defer_all(garbage).inspect_err(|_| {
            // SAFETY: neither the GPU nor the user has seen it.
            unsafe { new.garbage(None).destroy(&self.allocator, call) }
        })?;

        self.allocator.moves_in_flight.fetch_add(count.is_some().into(), Relaxed);
        // SAFETY: the user leaves registered allocations alone during this call, and hears of the
        // move.
        unsafe { self.allocator.trade_places(proposed) };
        movable.handles = new;
        state.last_move = Some(self.info.timeline.open_step());
        let (user_data, mapped_data) = (allocation.user_data(), allocation.mapped_data(&memory));
        state.moves.fill([Moved { allocation, user_data, old, new, mapped_data }].into_iter());
        state.blueprints.fill([movable.blueprint].into_iter());
        Ok(true)
    }
}

fn or_default<T: Default + PartialEq>(value: T, default: T) -> T {
    if value == T::default() { default } else { value }
}

fn never_added() -> Error {
    misuse!(ERROR_INITIALIZATION_FAILED, "the allocation has not been added to this defragmenter")
}
