//! Defragmentation: the library proposes moves, a pass at a time, and the user carries them out.
//!
//! This file runs the passes. [`planner`] decides what moves where in one pool, and [`rounds`] holds
//! the algorithms. [`eager`] runs the same planners for automatic defragmentation.

mod eager;
mod planner;
mod rounds;

use core::cell::{Cell, RefCell};
use core::ffi::c_void;
use core::mem;

pub use eager::Next;
pub use rounds::Algorithm;
pub(super) use rounds::Role;

use super::allocation::{Allocation, Maps, Marks};
use super::pool::Cause;
use super::{Allocator, Call, INTERNAL, Pool, Private};
use planner::{Planner, Proposal};
use vma_host::sync::{AtomicBool, Relaxed};
use vma_host::{Linked, Links, Ptr, Result, Vec, misuse, refusal, warning};
use vma_placement::Algorithm as Placement;

#[derive(Clone, Copy)]
pub struct DefragmentationInfo {
    pub algorithm: Algorithm,
    /// `None` covers all default pools.
    pub pool: Option<Ptr<Pool>>,
    pub max_bytes: u64,
    pub max_moves: u32,
    /// Leaves alone what was not marked with [`Allocation::set_movable`].
    pub only_movable: bool,
    pub interrupt: Option<Interrupt>,
}

impl DefragmentationInfo {
    pub fn check(&self) -> Result {
        if self.pool.is_some_and(|pool| pool.algorithm == Placement::Linear) {
            return Err(refusal!(
                ERROR_FEATURE_NOT_PRESENT,
                "a linear pool cannot be defragmented"
            ));
        }
        Ok(())
    }
}

/// The user's break callback.
#[derive(Clone, Copy)]
pub struct Interrupt {
    callback: unsafe extern "system" fn(*mut c_void) -> u32,
    user_data: *mut c_void,
}

// SAFETY: the caller of `new` promises that the callback takes its data on any thread.
unsafe impl Send for Interrupt {}
// SAFETY: as for `Send`.
unsafe impl Sync for Interrupt {}

impl Interrupt {
    /// # Safety
    /// `callback` must accept `user_data` on any thread, until the defragmentation ends.
    pub unsafe fn new(
        callback: unsafe extern "system" fn(*mut c_void) -> u32,
        user_data: *mut c_void,
    ) -> Self {
        Self { callback, user_data }
    }

    fn is_wanted(self) -> bool {
        // SAFETY: the caller of `new` promised that the callback accepts `user_data`.
        unsafe { (self.callback)(self.user_data) != 0 }
    }
}

/// A `VmaDefragmentationMoveOperation`, or any other integer that C put in its place.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub struct Operation(pub u32);

impl Operation {
    pub const COPY: Self = Self(0);
    pub const IGNORE: Self = Self(1);
    pub const DESTROY: Self = Self(2);
}

/// Laid out as a `VmaDefragmentationMove`, since the user writes the operation in place.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Move {
    pub operation: Operation,
    pub source: Allocation,
    /// Holds the new place until the pass ends.
    pub destination: Allocation,
}

#[derive(Clone, Copy, Default)]
pub struct Totals {
    pub bytes_moved: u64,
    pub bytes_freed: u64,
    pub allocations_moved: u32,
    pub blocks_freed: u32,
}

/// A `VmaDefragmentationContext`. One thread uses it at a time.
pub struct Defragmentation {
    info: DefragmentationInfo,
    /// Its pool was destroyed, and all that `work` points to with it.
    orphaned: AtomicBool,
    work: RefCell<Work>,
    totals: Cell<Totals>,
    links: Links<Self>,
}

// SAFETY: `work` and `totals` are used before it is shared, and then only by unsafe functions whose
// callers promise to be its only user.
unsafe impl Sync for Defragmentation {}

struct Work {
    planners: Vec<Planner>,
    /// Those of the open pass.
    moves: Vec<Move>,
    /// A limit, or the user, ended that pass before it had offered all that it could.
    is_cut_short: bool,
}

impl Linked<Private> for Defragmentation {
    fn links(&self) -> &Links<Self> {
        &self.links
    }
}

impl Defragmentation {
    pub(super) fn forget(&self, pool: Ptr<Pool>) {
        if self.info.pool == Some(pool) {
            self.orphaned.store(true, Relaxed);
        }
    }

    fn work(&self) -> Result<core::cell::RefMut<'_, Work>> {
        if self.orphaned.load(Relaxed) {
            return Err(misuse!(
                ERROR_INITIALIZATION_FAILED,
                "the pool that was being defragmented has been destroyed"
            ));
        }
        let in_use = |_| {
            misuse!(
                ERROR_INITIALIZATION_FAILED,
                "the defragmentation context is in the middle of another call"
            )
        };
        self.work.try_borrow_mut().map_err(in_use)
    }
}

impl Allocator {
    pub fn begin_defragmentation(&self, info: DefragmentationInfo) -> Result<Ptr<Defragmentation>> {
        self.begin_defragmentation_in(None, info)
    }

    /// Leaves alone the pools of all heaps but `heap`, if that is given.
    pub fn begin_defragmentation_in(
        &self,
        heap: Option<u32>,
        info: DefragmentationInfo,
    ) -> Result<Ptr<Defragmentation>> {
        info.check()?;
        info.pool.map_or(Ok(()), |pool| self.check_own(pool))?;
        let is_in_heap = move |pool: &Ptr<Pool>| heap.is_none_or(|heap| heap == pool.heap_index());
        let pools = self.pools_covered_by(info.pool).filter(is_in_heap);
        let mut planners = Vec::new(self.host);
        planners.reserve(pools.clone().count())?;
        let work = RefCell::new(Work { planners, moves: Vec::new(self.host), is_cut_short: false });
        let (orphaned, totals, links) = Default::default();
        let this = Ptr::new(Defragmentation { info, orphaned, work, totals, links }, self.host)?;

        let plan_all = || {
            let planners = &mut this.work.borrow_mut().planners;
            let mut pools = pools.take(planners.room());
            pools
                .try_for_each(|pool| {
                    Planner::new(pool, &info).map(|it| _ = planners.fill(it.into_iter()))
                })
                .inspect_err(|_| planners.iter().for_each(Planner::close))
        };
        // SAFETY: nobody else has seen it.
        plan_all().inspect_err(|_| drop(unsafe { this.reclaim(self.host) }))?;
        self.defragmentations.lock().push(this);
        Ok(this)
    }

    fn pools_covered_by(&self, pool: Option<Ptr<Pool>>) -> impl Iterator<Item = Ptr<Pool>> + Clone {
        let default_pools = self.default_pools.iter().filter_map(|pool| pool.get());
        pool.into_iter().chain(default_pools.filter(move |_| pool.is_none()))
    }

    /// Lists the next moves, which stay where they are until the pass ends. There are none if the
    /// work is done, or if `should_break`, which is asked before each candidate, said so at once.
    ///
    /// # Safety
    /// The defragmentation must be this allocator's, and no other thread may use it meanwhile.
    pub unsafe fn begin_pass(
        &self,
        call: Call,
        this: &Defragmentation,
        mut should_break: impl FnMut() -> bool,
    ) -> Result<*mut [Move]> {
        let Work { planners, moves, is_cut_short } = &mut *this.work()?;
        if !moves.is_empty() {
            self.messages
                .report(call, &warning!("the last pass was not ended; returning its moves again"));
            return Ok(&raw mut **moves);
        }
        let mut bytes_left = this.info.max_bytes;
        *is_cut_short = true;
        let mut list = || -> Result {
            for planner in planners.iter_mut() {
                while planner.has_candidate()? {
                    if moves.len() >= this.info.max_moves as usize
                        || should_break()
                        || this.info.interrupt.is_some_and(Interrupt::is_wanted)
                    {
                        return Ok(());
                    }
                    moves.reserve(1)?;
                    match self.propose(planner, bytes_left)? {
                        Proposal::Listed(listed) => {
                            bytes_left -= listed.destination.size();
                            moves.push(listed)?;
                        }
                        Proposal::Passed => {}
                        Proposal::TooLarge => return Ok(()),
                    }
                }
            }
            *is_cut_short = false;
            Ok(())
        };
        // Without host memory a pass ends early, and fails only if it is empty.
        list().or_else(|error| if moves.is_empty() { Err(error) } else { Ok(()) })?;
        Ok(&raw mut **moves)
    }

    /// [`Planner::next_proposal`], with a new place that is ready for use.
    fn propose(&self, planner: &mut Planner, bytes_left: u64) -> Result<Proposal> {
        Ok(match planner.next_proposal(bytes_left)? {
            Proposal::Listed(unmappable) if self.finish(unmappable.destination).is_err() => {
                // SAFETY: nobody else has seen the destination.
                unsafe { self.cancel_move(INTERNAL, unmappable) };
                Proposal::Passed
            }
            proposal => proposal,
        })
    }

    /// Applies the operations of the open pass, and returns whether another is worth beginning: if
    /// this one changed a pool, or if it was ignored as a whole and there are other moves to offer.
    ///
    /// # Safety
    /// The defragmentation must be this allocator's, and no other thread may use it meanwhile. The
    /// caller must [own](super#safety) the source of every move. It gives up every destination, the
    /// old place of what is copied, and what is destroyed.
    pub unsafe fn end_pass(&self, call: Call, this: &Defragmentation) -> Result<bool> {
        let Work { planners, moves, is_cut_short } = &mut *this.work()?;
        let mut totals = this.totals.get();
        let mut changed = false;
        for &listed in moves.iter() {
            let Move { operation, source, destination } = listed;
            if source.block().and(destination.block()).is_err() {
                self.messages
                    .report(call, &warning!("an allocation was freed while it had a move in the open pass; that move is cancelled"));
                // SAFETY: the caller gives up every destination.
                unsafe { self.cancel_move(call, listed) };
                changed = true;
                continue;
            }
            match operation {
                Operation::COPY => {
                    totals.allocations_moved += 1;
                    totals.bytes_moved += source.size();
                    // SAFETY: the caller owns the source, and gives up its old place and the
                    // destination.
                    unsafe { self.complete_move(call, listed) };
                }
                // SAFETY: the caller gives up what it has marked to be destroyed.
                Operation::DESTROY => unsafe {
                    self.dispose_listed(call, source);
                    self.dispose_listed(call, destination);
                },
                // SAFETY: the caller gives up every destination.
                Operation::IGNORE => unsafe { self.cancel_move(call, listed) },
                Operation(operation) => {
                    let error = misuse!(
                        SUCCESS,
                        "ignoring a move whose operation is {operation}, \
                         which is not a VmaDefragmentationMoveOperation",
                        operation
                    );
                    self.messages.report(call, &error);
                    // SAFETY: the caller gives up every destination.
                    unsafe { self.cancel_move(call, listed) };
                }
            }
            changed |= matches!(operation, Operation::COPY | Operation::DESTROY);
        }
        let was_cut_short = mem::take(is_cut_short) && !moves.is_empty();
        moves.clear();
        for planner in planners
            .iter_mut()
            .filter_map(|planner| mem::take(&mut planner.has_open_moves).then_some(planner))
        {
            let released =
                self.review(planner.arena.pool, Some(planner.arena), Cause::Defragmentation);
            totals.blocks_freed += released.blocks;
            totals.bytes_freed += released.bytes;
        }
        this.totals.set(totals);
        let has_more = |planner: &mut Planner| planner.has_candidate().unwrap_or(true);
        Ok(changed || was_cut_short && planners.iter_mut().any(has_more))
    }

    /// Gives the source the destination's place, and with it the destination's hold on a mapping.
    ///
    /// # Safety
    /// The caller must own the source, be done with its old place, and give up the destination.
    unsafe fn complete_move(&self, call: Call, Move { source, destination, .. }: Move) {
        let (Ok(from), Ok(to)) = (source.block(), destination.block()) else { return };
        if source.is_mapped()
            && !destination.is_mapped()
            && let Err(error) = self.hold_mapping(destination)
        {
            // It was mapped during the pass, and the user has already bound it to the new place.
            self.messages.report(call, &error);
            source.set_maps(Maps::NONE.holding(source.maps().holds()));
        }
        if source.maps().holds() {
            // SAFETY: the hold is the source's, and the caller is done with its old place.
            unsafe { self.device.release_mapping(&from.memory, from.mapper()) };
        }
        let name = from.with_arena(|arena, mut state| {
            source.inherit_place(destination.marks(), destination.maps());
            destination.set_maps(Maps::NONE);
            // SAFETY: the caller gives up the destination, and dumps read its name under this lock.
            let name = unsafe { destination.0.data.name.replace(Default::default()) };
            // SAFETY: the caller promises just what this needs.
            unsafe { planner::relocate(&arena, &mut state, (source, from), (destination, to)) };
            name
        });
        // SAFETY: the names of this allocator's allocations come from its host.
        unsafe { name.free(self.host) };
        self.debug_names.move_names(source, destination);
        // SAFETY: the caller owns the source, whose depth of maps stays as it is.
        unsafe { self.update_maps(source, source.maps()) };
    }

    /// Frees the destination, and leaves the source's block alone from now on. The user may have
    /// freed either; with both gone, their records lie unused until the pool goes.
    ///
    /// # Safety
    /// The move must be an open one of this allocator, and the caller must [give up](super#safety)
    /// its destination.
    pub unsafe fn cancel_move(&self, call: Call, cancelled: Move) {
        // SAFETY: passed on to the caller.
        unsafe { self.drop_move(call, cancelled, Role::pinned) }
    }

    /// # Safety
    /// That of [`Self::cancel_move`].
    unsafe fn drop_move(
        &self,
        call: Call,
        Move { source, destination, .. }: Move,
        new_role: fn(Role) -> Role,
    ) {
        let Ok(block) = destination.block().or(source.block()) else { return };
        let has_destination = destination.block().is_ok();
        block.with_arena(|_, mut state| {
            // Until now, another thread may have been freeing the source, and its block with it.
            source.set(Marks::LISTED, false);
            match source.block() {
                Ok(block) => block.role.update(&mut state, new_role),
                Err(_) => state.recycle(source.0),
            }
            if !has_destination {
                state.recycle(destination.0);
            }
        });
        if has_destination {
            // SAFETY: the caller gives up the destination.
            unsafe { self.dispose_listed(call, destination) };
        }
    }

    /// # Safety
    /// The caller must give up the allocation.
    unsafe fn dispose_listed(&self, call: Call, allocation: Allocation) {
        allocation.set(Marks::LISTED, false);
        // SAFETY: the caller gives up the allocation.
        unsafe { self.dispose(call, allocation) };
    }

    /// Ends it, cancelling the moves of a pass that is still open.
    ///
    /// # Safety
    /// That of [`Allocator::end_pass`], and it may not be used again.
    pub unsafe fn end_defragmentation(&self, call: Call, this: Ptr<Defragmentation>) -> Totals {
        let open = this.work().is_ok_and(|mut work| {
            work.moves.iter_mut().for_each(|listed| listed.operation = Operation::IGNORE);
            work.is_cut_short = false;
            !work.moves.is_empty()
        });
        if open {
            self.messages.report(call, &warning!("a pass is still open; its moves are ignored"));
        }
        // SAFETY: the caller promises what ending a pass needs.
        if unsafe { self.end_pass(call, &this) }.is_ok() {
            this.work.borrow().planners.iter().for_each(Planner::close);
        }
        self.defragmentations.lock().remove(this);
        // SAFETY: it is in no list, and the caller is done with it.
        unsafe { this.reclaim(self.host) }.totals.get()
    }
}

impl Allocation {
    /// Opts in to, or out of, defragmentations that move only what is marked.
    pub fn set_movable(self, movable: bool) {
        self.set(Marks::MOVABLE, movable);
    }

    pub fn is_movable(self) -> bool {
        self.has(Marks::MOVABLE) && !self.is_free_pending()
    }

    /// Keeps it out of every defragmentation, and promises that it will soon be freed.
    pub fn mark_free_pending(self) {
        self.set(Marks::FREE_PENDING, true);
    }

    /// Refuses an allocation that has been freed, or is about to be.
    pub fn check_owned(self) -> Result {
        self.block()?;
        if self.is_free_pending() {
            return Err(misuse!(
                ERROR_INITIALIZATION_FAILED,
                "allocation {address:#x} has already been handed to a timeline, to be freed later",
                address = self.0.as_raw().addr()
            ));
        }
        Ok(())
    }

    /// Ends its part in a move, and takes what belongs to its new place from the `marks` and `maps`
    /// of the allocation that was there.
    fn inherit_place(self, marks: Marks, maps: Maps) {
        self.set(Marks::GUARDED | Marks::LISTED, false);
        self.set(marks & Marks::GUARDED, true);
        self.set_maps(self.maps().holding(maps.holds()));
    }

    fn is_free_pending(self) -> bool {
        self.marks().contains(Marks::FREE_PENDING)
    }
}
