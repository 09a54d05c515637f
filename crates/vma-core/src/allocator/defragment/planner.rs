//! The progress of a defragmentation through one pool.
//!
//! Each step takes the arena's lock anew, so other threads allocate and free in between, and the
//! planner trusts nothing that it remembers: the queue of blocks lives in the arena, which drops a
//! block that empties, and each candidate is checked when its turn comes.

use core::{mem, ptr};

use super::rounds::{Role, Round, Scope, Turn, is_like};
use super::{DefragmentationInfo, Move, Operation};
use crate::allocator::Pool;
use crate::allocator::allocation::{Allocation, AllocationSpec, Marks, Record};
use crate::allocator::arena::{Arena, ArenaState};
use crate::allocator::block::Block;
use vma_host::{Ptr, Result, Vec};
use vma_placement::{Alignment, Effort, SpanList, Strategy};

/// How many allocations automatic defragmentation looks at between two looks at the clock. With a
/// cache miss for each, that takes some tens of microseconds.
const SLICE: usize = 256;

pub(super) struct Planner {
    pub arena: Ptr<Arena>,
    /// Equals the arena's until a newer defragmentation takes the pool over.
    epoch: u8,
    max_bytes: u64,
    only_movable: bool,
    /// How many allocations the next job looks at. The first looks no further than one pass can
    /// move, so that a program that runs a single small pass now and then pays only for that.
    lookahead: usize,
    /// The current round and those after it.
    rounds: &'static [Round],
    /// How often the current round has been started.
    starts: u32,
    /// Whether its latest run has moved something, or learned what cannot move.
    progress: bool,
    /// Whether the open pass lists moves of this pool. Until they are done, no round can be planned.
    pub has_open_moves: bool,
    job: Option<Job>,
    /// What is to leave the first block of the queue, with the key that orders them; next is last.
    candidates: Vec<(u64, Allocation)>,
    /// Only used while a round is planned.
    blocks: Vec<Ptr<Block>>,
}

/// The work on the first block of the queue.
#[derive(Clone, Copy)]
struct Job {
    block_id: u32,
    /// Within the block, only gaps that start below this are used.
    waterline: u64,
    has_moved: bool,
    /// The block may have more allocations than the job has looked at.
    is_partial: bool,
    sweep: Sweep,
}

/// How far automatic defragmentation has come through a block. It sweeps once to see that all can
/// leave, and then until it finds nothing more to move.
#[derive(Clone, Copy, Default)]
struct Sweep {
    /// Where the next slice starts. If that has been freed meanwhile, the sweep starts again.
    next: Option<Allocation>,
    is_moving: bool,
    has_found: bool,
}

pub(super) enum Proposal {
    Listed(Move),
    /// Nothing came of this one.
    Passed,
    /// The candidate must wait for a pass with more bytes left.
    TooLarge,
}

/// What came of preparing, for one hold of the lock.
enum Readiness {
    Candidate,
    None,
    Again,
    NeedsRoom { blocks: usize, candidates: usize },
}

impl Planner {
    /// `None` if the pool has never held anything.
    pub fn new(pool: Ptr<Pool>, info: &DefragmentationInfo) -> Result<Option<Self>> {
        let Some((arena, epoch)) = pool.merge_arenas()? else { return Ok(None) };
        reset(&mut arena.state.lock(), |_| Role::default());
        Ok(Some(Self {
            arena,
            epoch,
            max_bytes: info.max_bytes,
            only_movable: info.only_movable,
            lookahead: info.max_moves as usize,
            rounds: info.algorithm.rounds(pool.granularity != Alignment::ONE),
            starts: 0,
            progress: false,
            has_open_moves: false,
            job: None,
            candidates: Vec::new(pool.allocator.host),
            blocks: Vec::new(pool.allocator.host),
        }))
    }

    pub fn close(&self) {
        self.arena.state.with(|state| {
            if state.epoch == self.epoch {
                state.epoch = 0;
                reset(state, |_| Role::default());
            }
        });
        self.arena.pool.unmerge_arenas();
    }

    /// Goes on to the next block or round until there is an allocation to move. There is none
    /// when the work is done, or has to wait for the open pass to end.
    pub fn has_candidate(&mut self) -> Result<bool> {
        loop {
            if let Some(found) = self.look_for_candidate()? {
                return Ok(found);
            }
        }
    }

    /// [`Planner::has_candidate`], but gives `None` in between, after a block or a slice of one.
    pub fn look_for_candidate(&mut self) -> Result<Option<bool>> {
        let arena = self.arena;
        match arena.state.with(|state| self.prepare(state)) {
            Readiness::Candidate => return Ok(Some(true)),
            Readiness::None => return Ok(Some(false)),
            Readiness::Again => {}
            Readiness::NeedsRoom { blocks, candidates } => {
                self.blocks.reserve(blocks)?;
                self.candidates.reserve(candidates)?;
            }
        }
        Ok(None)
    }

    fn prepare(&mut self, state: &mut ArenaState) -> Readiness {
        if state.epoch != self.epoch {
            self.rounds = &[];
        }
        let Some(&round) = self.rounds.first() else { return Readiness::None };
        let Some(block) = state.queue.first() else { return self.start_round(state) };
        let Some(job) = self.job_in(block) else { return self.start_job(state, round, block) };
        if block.role.get(state).pinned {
            let_receive(state, block);
        } else if !self.candidates.is_empty() {
            return Readiness::Candidate;
        } else if job.is_partial {
            return self.start_job(state, round, block);
        } else if round.leaves_block() {
            dequeue(state, block, Turn::Done);
        } else {
            let_receive(state, block);
        }
        self.job = None;
        Readiness::Again
    }

    fn job_in(&self, block: Ptr<Block>) -> Option<Job> {
        self.job.filter(|job| job.block_id == block.id())
    }

    fn start_round(&mut self, state: &mut ArenaState) -> Readiness {
        if self.has_open_moves {
            return Readiness::None;
        }
        if self.starts > 0 && (!self.progress || self.starts == self.rounds[0].repeats()) {
            (self.rounds, self.starts) = (&self.rounds[1..], 0);
            reset(state, |role| Role { pinned: role.pinned, ..Role::default() });
            return Readiness::Again;
        }
        self.blocks.clear();
        let missing = self.blocks.fill(state.blocks.iter());
        if missing > 0 {
            return Readiness::NeedsRoom { blocks: missing, candidates: 0 };
        }
        reset(state, |role| Role { turn: Turn::Receives, ..role });
        let chosen = self.rounds[0].choose(state, &mut self.blocks);
        for &block in &self.blocks[..chosen] {
            if block.role.get(state).pinned {
                continue;
            }
            block.role.update(state, |role| Role { turn: Turn::Queued, ..role });
            state.set_last_resort(&block, self.rounds[0].leaves_block());
            state.blocks.remove(block);
            state.queue.push(block);
        }
        (self.starts, self.progress, self.job) = (self.starts + 1, false, None);
        Readiness::Again
    }

    fn start_job(&mut self, state: &mut ArenaState, round: Round, block: Ptr<Block>) -> Readiness {
        if self.only_movable {
            return self.take_slice(state, block);
        }
        let lookahead = if round == Round::Drain { self.lookahead } else { usize::MAX };
        let allocations = block.allocations().take(lookahead);
        if round == Round::Drain && !allocations.clone().all(|it| self.will_leave(it)) {
            self.give_up_draining(state, block);
            return Readiness::Again;
        }
        let waterline = match round {
            Round::Compact(scope) => waterline(&block, scope, self.blocks.len() == 1),
            _ => u64::MAX,
        };
        // The largest go first, while there is the most choice of gaps.
        let keyed = allocations.filter_map(|allocation| {
            let key = match round {
                Round::Drain => Some(allocation.size()),
                Round::Compact(_) => (allocation.0.end() > waterline).then(|| allocation.size()),
                Round::Sink(_) => Some(allocation.offset()),
                Round::Group(kind) => is_like(allocation, kind).then(|| allocation.size()),
            };
            Some((key?, allocation))
        });
        let has_moved = self.job_in(block).is_some_and(|job| job.has_moved);
        self.candidates.clear();
        self.job = None;
        let missing = self.candidates.fill(keyed);
        if missing > 0 {
            return Readiness::NeedsRoom { blocks: 0, candidates: missing };
        }
        self.candidates.sort_unstable_by_key(|&(key, allocation)| (key, allocation.offset()));
        // Moves within the block shelve its gaps, which only a last resort may have done to it.
        state.set_last_resort(&block, true);
        let is_partial = self.candidates.len() == lookahead;
        self.lookahead = usize::MAX;
        self.job = Some(Job {
            block_id: block.id(),
            waterline,
            has_moved,
            is_partial,
            sweep: Sweep::default(),
        });
        Readiness::Again
    }

    /// [`Planner::start_job`] for automatic defragmentation, which only drains blocks.
    fn take_slice(&mut self, state: &mut ArenaState, block: Ptr<Block>) -> Readiness {
        if self.candidates.len() + self.candidates.room() < SLICE {
            return Readiness::NeedsRoom { blocks: 0, candidates: SLICE };
        }
        let (has_moved, mut sweep) =
            self.job_in(block).map(|job| (job.has_moved, job.sweep)).unwrap_or_default();
        let (head, resumed) =
            (block.span().head, sweep.next.filter(|it| it.0.data.block.get() == Some(block)));
        let first = resumed.or_else(|| block.allocations().next());
        let mut rest = first
            .into_iter()
            .flat_map(|it| it.0.span())
            .take_while(|&node| node != head)
            .map(Allocation);
        self.candidates.clear();
        for allocation in rest.by_ref().take(SLICE) {
            if !self.will_leave(allocation) {
                self.give_up_draining(state, block);
                return Readiness::Again;
            }
            if self.may_move(allocation) {
                self.candidates.append_within_room(&[(allocation.size(), allocation)]);
            }
        }
        sweep.next = rest.next();
        let is_at_end = sweep.next.is_none();
        // One look is enough for a block of one slice.
        sweep.is_moving |= resumed.is_none() && is_at_end;
        let mut is_partial = true;
        if sweep.is_moving {
            // The largest go first, while there is the most choice of gaps.
            self.candidates.sort_unstable_by_key(|&(size, allocation)| (size, allocation.offset()));
            sweep.has_found |= !self.candidates.is_empty();
            is_partial = !is_at_end || mem::take(&mut sweep.has_found);
        } else {
            self.candidates.clear();
            sweep.is_moving = is_at_end;
        }
        self.job =
            Some(Job { block_id: block.id(), waterline: u64::MAX, has_moved, is_partial, sweep });
        Readiness::Again
    }

    fn will_leave(&self, allocation: Allocation) -> bool {
        self.may_move(allocation) || allocation.is_free_pending() || allocation.has(Marks::LISTED)
    }

    /// What was made since the defragmentation began is left alone, so a thread may go on freeing
    /// its own allocations without knowing what the passes list. What has opted in needs no such
    /// care, and a program that streams would otherwise keep every block.
    fn may_move(&self, allocation: Allocation) -> bool {
        let is_eligible = match self.only_movable {
            true => allocation.has(Marks::MOVABLE),
            false => allocation.epoch() != self.epoch,
        };
        is_eligible
            && allocation.size() <= self.max_bytes
            && !allocation.has(Marks::LISTED | Marks::PINNED)
    }

    /// Tries to find a new place for the candidate that [`Planner::has_candidate`] announced.
    pub fn next_proposal(&mut self, bytes_left: u64) -> Result<Proposal> {
        let arena = self.arena;
        loop {
            let mut state = arena.state.lock();
            if state.vacant.holds(1) {
                return Ok(self.try_candidate(&mut state, bytes_left).unwrap_or(Proposal::Passed));
            }
            drop(state);
            arena.pool.prepare()?;
        }
    }

    fn try_candidate(&mut self, state: &mut ArenaState, bytes_left: u64) -> Option<Proposal> {
        let block = state.queue.first().filter(|_| state.epoch == self.epoch)?;
        let (job, round, &(_, source)) =
            (self.job_in(block)?, self.rounds[0], self.candidates.last()?);
        if source.0.data.block.get() != Some(block) || source.size() == 0 || !self.may_move(source)
        {
            self.candidates.pop();
            return None;
        }
        if source.size() > bytes_left {
            return Some(Proposal::TooLarge);
        }

        let spec = spec_like(source, &self.arena.pool);
        let fit = match round.leaves_block() {
            true => span_list(state).find(&spec.request, Effort::Thorough),
            false => block.span().find_below(&spec.request, job.waterline.min(source.offset())),
        };
        let Some(fit) = fit else {
            self.miss(state, round, block, job);
            return None;
        };
        let destination = state.place_at(fit, &spec)?;
        source.set(Marks::LISTED, true);
        self.candidates.pop();
        self.job = Some(Job { has_moved: true, ..job });
        (self.progress, self.has_open_moves) = (true, true);
        Some(Proposal::Listed(Move { operation: Operation::COPY, source, destination }))
    }

    /// The next candidate fits nowhere.
    fn miss(&mut self, state: &mut ArenaState, round: Round, block: Ptr<Block>, job: Job) {
        match (round, state.queue.last()) {
            // Rather than waste the moves so far, keep a block that has not been touched.
            (Round::Drain, Some(last)) if job.has_moved && last != block => {
                let_receive(state, last)
            }
            (Round::Drain, _) => self.give_up_draining(state, block),
            (Round::Sink(_), _) => self.candidates.clear(),
            (Round::Compact(_) | Round::Group(_), _) => drop(self.candidates.pop()),
        }
    }

    fn give_up_draining(&mut self, state: &mut ArenaState, block: Ptr<Block>) {
        block.role.update(state, |role| Role { stuck: true, ..role });
        let_receive(state, block);
        (self.progress, self.job) = (true, None);
    }
}

/// Where `block`'s allocations would end if they were packed; or beyond all of them, if `scope`
/// finds too little to gain.
fn waterline(block: &Block, scope: Scope, is_lone: bool) -> u64 {
    let (packed, end) = block.allocations().fold((0u64, 0), |(packed, _), allocation| {
        (
            allocation.0.alignment().round_up(packed).saturating_add(allocation.size()),
            allocation.0.end(),
        )
    });
    let worthwhile =
        scope != Scope::Sizeable || is_lone || end.saturating_sub(packed) >= block.size() / 8;
    if worthwhile { packed } else { u64::MAX }
}

/// What to allocate as `source`'s next place.
fn spec_like(source: Allocation, pool: &Pool) -> AllocationSpec {
    let mut marks =
        source.marks() & (Marks::MAPPABLE | Marks::COHERENT | Marks::SLOW_FREE) | Marks::LISTED;
    marks.set(Marks::PERSISTENT, source.is_mapped());
    let request = source.request(pool, Strategy::Tight);
    AllocationSpec { request, user_data: ptr::null_mut(), usage: source.usage(), marks }
}

/// Puts the source where the destination is, and ends the destination. Each comes with its block.
///
/// # Safety
/// The caller must own the source, be done with its old place, and give up the destination.
pub(super) unsafe fn relocate(
    arena: &Arena,
    state: &mut ArenaState,
    (source, from): (Allocation, Ptr<Block>),
    (destination, to): (Allocation, Ptr<Block>),
) {
    let request = spec_like(source, &arena.pool).request;
    let list = span_list(state);
    list.release(&from.span(), source.0);
    let new_place = list.vacate(to.span(), destination.0);
    list.occupy(new_place, &request, source.0);
    source.0.data.block.set(Some(to));
    state.retire(destination, request.size);
    state.note_free_in(from);
}

fn span_list(state: &mut ArenaState) -> &mut SpanList<Record> {
    state.space.span_list().expect("linear pools are refused at the start")
}

fn dequeue(state: &mut ArenaState, block: Ptr<Block>, turn: Turn) {
    block.role.update(state, |role| Role { turn, ..role });
    state.queue.remove(block);
    state.blocks.push(block);
}

/// Takes a block out of the queue, to receive allocations instead.
fn let_receive(state: &mut ArenaState, block: Ptr<Block>) {
    dequeue(state, block, Turn::Receives);
    state.set_last_resort(&block, false);
}

/// Empties the queue, opens every block to allocations, and gives each a new role.
fn reset(state: &mut ArenaState, new_role: impl Fn(Role) -> Role) {
    while let Some(block) = state.queue.first() {
        dequeue(state, block, Turn::Receives);
    }
    for block in state.blocks.iter() {
        block.role.update(state, &new_role);
        state.set_last_resort(&block, false);
    }
}
