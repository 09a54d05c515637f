//! Which arena a thread allocates from.
//!
//! A pool starts with one arena. A thread that keeps finding it locked by another allocating thread
//! gets a *seat* at a different one. Seats are found by hashing the thread's id, so nothing is
//! stored with the thread, and nothing is lost or left to run when it exits.

#![forbid(unsafe_code)]

use core::array;

use super::{Pool, PoolState};
use crate::allocator::arena::{Arena, ArenaState};
use crate::host::sync::{AtomicU64, Relaxed};
use crate::host::{AtomicLink, GOLDEN_RATIO, Linked, Ptr, system};
use crate::placement::Algorithm;

/// So many that sixteen threads get a seat each nine times in ten.
const SEATS: usize = if cfg!(loom) { 4 } else { 1024 };
/// How often the hash may change to part threads that do share a seat.
const REHASHES: u32 = 8;
/// A thread that loses its core while it holds an arena stalls all who share that. So with more
/// threads than cores, each should still find one to itself.
const ARENAS_PER_CORE: usize = 3;
const MAX_ARENAS: usize = 64;
/// A thread moves on after this many collisions within so many allocations. A chance meeting is
/// not worth the memory that another arena holds.
const COLLISIONS_TO_MOVE: u32 = 8;
const COLLISION_WINDOW: u32 = 2048;

pub(super) struct Seats {
    /// Odd.
    multiplier: AtomicU64,
    arenas: [AtomicLink<Arena>; SEATS],
}

impl Seats {
    #[inline(always)]
    fn of(&self, thread: usize) -> &AtomicLink<Arena> {
        let hash = (thread as u64).wrapping_mul(self.multiplier.load(Relaxed));
        &self.arenas[(hash >> (64 - SEATS.ilog2())) as usize]
    }

    fn clear(&self) {
        self.arenas.iter().for_each(|seat| seat.set(None));
    }
}

/// A pool's record of how its threads are spread.
#[derive(Default)]
pub(super) struct Seating {
    table: Option<Ptr<Seats>>,
    /// The arena that the last thread to move went to.
    latest: Option<Ptr<Arena>>,
    rehashes: u32,
}

/// An arena's record of threads that got in each other's way.
#[derive(Default)]
pub struct Contention {
    /// The last to come here to allocate.
    thread: usize,
    collisions: u32,
    /// The count of allocations made when the first of those happened.
    since: u32,
}

impl Contention {
    /// Notes that `thread` had to wait, and returns a rival that it should get away from.
    ///
    /// Waiting for a reader, or for a thread that only frees, does not count: they would follow.
    fn note(&mut self, thread: usize, made: u32) -> Option<usize> {
        if self.thread == thread {
            return None;
        }
        if made.wrapping_sub(self.since) > COLLISION_WINDOW {
            (self.collisions, self.since) = (0, made);
        }
        self.collisions = (self.collisions + 1) % COLLISIONS_TO_MOVE;
        (self.collisions == 0).then_some(self.thread)
    }
}

impl Pool {
    #[inline(always)]
    pub(in crate::allocator) fn own_arena(&self) -> Option<Ptr<Arena>> {
        let seated = self.seats.get().and_then(|seats| seats.of(system::thread_id()).get());
        seated.or_else(|| self.first_arena.get())
    }

    /// Sends every thread back to the first arena.
    pub(super) fn unseat_all(&self) {
        if let Some(seats) = self.seats.get() {
            self.seats.set(None);
            seats.clear();
        }
    }
}

impl Ptr<Pool> {
    /// Runs `allocate` in the calling thread's arena, if that exists and is not locked. It may
    /// have a backlog.
    #[inline(always)]
    pub(in crate::allocator) fn try_own_arena<T>(
        self,
        allocate: impl FnOnce(&mut ArenaState) -> Option<T>,
    ) -> Option<T> {
        let arena = self.own_arena()?;
        let Some(mut state) = arena.state.unsettled().try_lock() else {
            self.collide(arena);
            return None;
        };
        state.contention.thread = system::thread_id();
        allocate(&mut state)
    }

    /// Runs `allocate` in the calling thread's arena, if that exists.
    #[inline]
    pub(in crate::allocator) fn in_own_arena<T>(
        self,
        allocate: impl FnOnce(&mut ArenaState) -> T,
    ) -> Option<T> {
        let arena = self.own_arena()?;
        let next_arena;
        let mut state = match arena.state.unsettled().try_lock() {
            Some(state) => state,
            None => {
                self.collide(arena);
                next_arena = self.own_arena()?;
                next_arena.state.lock()
            }
        };
        state.contention.thread = system::thread_id();
        state.settle();
        Some(allocate(&mut state))
    }

    /// Waits for `arena`, and moves the calling thread if that keeps happening.
    #[cold]
    #[inline(never)]
    fn collide(self, arena: Ptr<Arena>) {
        // Exact packing and linear order both need all blocks in one arena.
        if self.max_blocks != usize::MAX || self.algorithm == Algorithm::Linear {
            return;
        }
        let thread = system::thread_id();
        if let Some(rival) =
            arena.state.with(|state| state.contention.note(thread, arena.tally.made()))
        {
            self.move_thread(thread, rival);
        }
    }

    /// Without host memory for it, the thread stays where it is, which is only slower.
    pub(super) fn move_thread(self, thread: usize, rival: usize) -> Option<()> {
        let most = (system::core_count() * ARENAS_PER_CORE).min(MAX_ARENAS);
        let wants = |state: &mut PoolState| {
            let wants = (state.seating.table.is_none(), state.arenas.iter().count() < most);
            (state.defragmentations == 0).then_some(wants)
        };
        let (wants_table, wants_arena) = self.state.with(wants)?;
        let new_table = wants_table.then(|| {
            let arenas = array::from_fn(|_| AtomicLink::default());
            self.region.add(Seats { multiplier: AtomicU64::new(GOLDEN_RATIO), arenas })
        });
        let new_arena = wants_arena.then(|| self.new_arena());

        let mut state = self.state.lock();
        let PoolState { arenas, seating, defragmentations, .. } = &mut *state;
        let new_arena = new_arena.and_then(Result::ok).inspect(|&arena| arenas.push(arena));
        seating.table = seating.table.or(new_table.and_then(Result::ok));
        let seats = seating.table.filter(|_| *defragmentations == 0)?;
        if core::ptr::eq(seats.of(thread), seats.of(rival)) && seating.rehashes < REHASHES {
            seating.rehashes += 1;
            seats
                .multiplier
                .store(seats.multiplier.load(Relaxed).wrapping_mul(GOLDEN_RATIO), Relaxed);
            seats.clear();
        }
        let next_in_turn = || seating.latest.and_then(|latest| latest.links().next());
        seating.latest = new_arena.or_else(next_in_turn).or(arenas.first());
        seats.of(thread).set(seating.latest);
        self.seats.set(Some(seats));
        Some(())
    }
}
