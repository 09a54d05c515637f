//! Which arena a thread allocates from.
//!
//! A default pool starts with one arena. A thread that keeps finding it locked by another allocating
//! thread is assigned a different one. Assignments are found by hashing the thread's id, so nothing
//! is stored with the thread, and nothing is lost or left to run when it exits.
//!
//! A custom pool always has one arena. Its rules, which are VMA's, speak of all its blocks at once.

#![forbid(unsafe_code)]

use core::array;

use super::{Pool, PoolState};
use crate::allocator::arena::{Arena, ArenaState};
use vma_host::{AtomicLink, GOLDEN_RATIO, Linked, Ptr, system};

/// So many that sixteen threads get an entry each nine times in ten.
const ENTRIES: usize = if cfg!(loom) { 4 } else { 1024 };
/// A thread that loses its core while it holds an arena stalls all who share that. So with more
/// threads than cores, each should still find one to itself.
const ARENAS_PER_CORE: usize = 3;
const MAX_ARENAS: usize = 64;
/// A thread moves on after this many collisions within so many allocations. A chance meeting is
/// not worth the memory that another arena holds.
const COLLISIONS_TO_MOVE: u32 = 8;
const COLLISION_WINDOW: u32 = 2048;

/// The arenas of threads, by the hash of their ids.
pub(super) struct ArenaTable([AtomicLink<Arena>; ENTRIES]);

impl ArenaTable {
    #[inline(always)]
    fn entry(&self, thread: usize) -> &AtomicLink<Arena> {
        &self.0[entry_index(thread)]
    }
}

#[inline(always)]
fn entry_index(thread: usize) -> usize {
    ((thread as u64).wrapping_mul(GOLDEN_RATIO) >> (64 - ENTRIES.ilog2())) as usize
}

/// A pool's record of how its threads are spread.
#[derive(Default)]
pub(super) struct Assignments {
    table: Option<Ptr<ArenaTable>>,
    /// The arena that the last thread to move went to.
    latest: Option<Ptr<Arena>>,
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
    /// Notes that `thread` had to wait, and returns whether it should move to another arena.
    ///
    /// Waiting for a reader, for a thread that only frees, or for one with the same entry in the
    /// table does not count: they would follow.
    fn note(&mut self, thread: usize, made: u32) -> bool {
        if entry_index(self.thread) == entry_index(thread) {
            return false;
        }
        if made.wrapping_sub(self.since) > COLLISION_WINDOW {
            (self.collisions, self.since) = (0, made);
        }
        self.collisions = (self.collisions + 1) % COLLISIONS_TO_MOVE;
        self.collisions == 0
    }
}

impl Pool {
    pub(in crate::allocator) fn own_arena(&self) -> Option<Ptr<Arena>> {
        self.arena_of(self.allocator.settings.environment.thread_id())
    }

    #[inline(always)]
    fn arena_of(&self, thread: usize) -> Option<Ptr<Arena>> {
        self.assigned_arena(thread).or_else(|| self.first_arena.get())
    }

    #[inline(always)]
    fn assigned_arena(&self, thread: usize) -> Option<Ptr<Arena>> {
        self.arena_table.get()?.entry(thread).get()
    }

    /// Sends every thread back to the first arena.
    pub(super) fn unassign_all(&self) {
        if let Some(table) = self.arena_table.get() {
            self.arena_table.set(None);
            table.0.iter().for_each(|entry| entry.set(None));
        }
    }

    /// Runs `allocate` in the calling thread's arena, if that exists and is not locked. This is for
    /// the fast path, which is closed if the environment names the threads.
    #[inline(always)]
    pub(in crate::allocator) fn try_own_arena<T>(
        &self,
        allocate: impl FnOnce(&mut ArenaState) -> Option<T>,
    ) -> Option<T> {
        let thread = system::thread_id();
        let arena = self.arena_of(thread)?;
        let Some(mut state) = arena.state.try_lock() else {
            self.collide(arena, thread);
            return None;
        };
        state.contention.thread = thread;
        allocate(&mut state)
    }

    /// Runs `allocate` in the calling thread's arena, if that exists.
    #[inline]
    pub(in crate::allocator) fn in_own_arena<T>(
        &self,
        allocate: impl FnOnce(&mut ArenaState) -> T,
    ) -> Option<T> {
        let environment = &self.allocator.settings.environment;
        let thread = environment.thread_id();
        if environment.names_threads() && !self.custom && self.assigned_arena(thread).is_none() {
            self.move_thread(thread);
        }
        let arena = self.arena_of(thread)?;
        let next_arena;
        let mut state = match arena.state.try_lock() {
            Some(state) => state,
            None => {
                self.collide(arena, thread);
                next_arena = self.arena_of(thread)?;
                next_arena.state.lock()
            }
        };
        state.contention.thread = thread;
        Some(allocate(&mut state))
    }

    /// Waits for `arena`, and moves the calling thread if that keeps happening.
    #[cold]
    #[inline(never)]
    fn collide(&self, arena: Ptr<Arena>, thread: usize) {
        if !self.custom && arena.state.with(|it| it.contention.note(thread, arena.counters.made()))
        {
            self.move_thread(thread);
        }
    }

    /// Without host memory for it, the thread stays where it is, which is only slower.
    pub(super) fn move_thread(&self, thread: usize) -> Option<()> {
        let cores = self.allocator.settings.environment.core_count();
        let most = cores.saturating_mul(ARENAS_PER_CORE).min(MAX_ARENAS);
        let wants = |state: &mut PoolState| {
            let wants = (state.assignments.table.is_none(), state.arenas.iter().count() < most);
            (state.defragmentations == 0).then_some(wants)
        };
        let (wants_table, wants_arena) = self.state.with(wants)?;
        let empty_table = || ArenaTable(array::from_fn(|_| AtomicLink::default()));
        let new_table = wants_table.then(|| self.storage.add(empty_table()));
        let new_arena = wants_arena.then(|| self.new_arena());

        let mut state = self.state.lock();
        let PoolState { arenas, assignments, defragmentations, .. } = &mut *state;
        let new_arena = new_arena.and_then(Result::ok).inspect(|&arena| arenas.push(arena));
        self.first_arena.set(arenas.first());
        assignments.table = assignments.table.or(new_table.and_then(Result::ok));
        let table = assignments.table.filter(|_| *defragmentations == 0)?;
        let next_in_turn = || assignments.latest.and_then(|latest| latest.links().next());
        assignments.latest = new_arena.or_else(next_in_turn).or(arenas.first());
        table.entry(thread).set(assignments.latest);
        self.arena_table.set(Some(table));
        Some(())
    }
}
