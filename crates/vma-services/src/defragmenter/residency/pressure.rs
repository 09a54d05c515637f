//! How full video memory may be, and how usage is brought down when it has passed the limit.
//!
//! Eviction alone only makes gaps. Usage falls when compaction has turned those into empty blocks,
//! and how many gaps that takes depends on their sizes. So usage is reduced in rounds:
//!
//! ```text
//!   within the limit ──► evicting ──► waiting for the GPU ──► compacting ──► gave up
//!                           ▲                                     │
//!                           └─────────with more headroom──────────┘
//! ```
//!
//! Every stage ends as soon as usage is within the limit.

#![forbid(unsafe_code)]

use crate::timeline::Step;

/// Headroom is counted in this many parts of the limit. It shrinks by one part in each call.
const PARTS: u64 = 8192;
/// The distance between two levels, a 32nd of the limit. It is far more than a budget wavers by, and
/// than a few frames' promotions usually take.
const LEVEL_SPACING: u64 = PARTS / 32;
const LEAST_HEADROOM: u64 = 2 * LEVEL_SPACING;
const MOST_HEADROOM: u64 = 8 * LEVEL_SPACING;

/// The bytes that may be live in video memory, for each kind of move. Each move that adds to them has
/// a level no higher than that of the move that would undo it.
#[derive(Clone, Copy)]
pub struct Levels {
    /// Above this, even what is in use is evicted.
    pub evict_in_use: u64,
    /// What is in use is promoted up to this.
    pub promote_in_use: u64,
    /// Above this, idle resources are evicted, so that there is room when one is needed.
    pub evict_idle: u64,
    /// Idle resources are promoted up to this.
    pub promote_idle: u64,
    /// No promotion takes a new block that would lift usage above this.
    pub usage: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    WithinLimit,
    Evicting,
    Waiting(Step),
    Compacting,
    /// What cannot move keeps usage this far above the limit.
    GaveUp {
        excess: u64,
    },
}

/// What a call has found and done, for [`Pressure::end_call`].
#[derive(Clone, Copy)]
pub struct Progress {
    pub usage: u64,
    pub limit: u64,
    pub open: Step,
    pub completed: Step,
    /// Nothing more needs to be evicted, or can be.
    pub is_done_evicting: bool,
    /// Some evictable resource is in video memory.
    pub can_evict_more: bool,
    /// A promotion has failed although there were enough unused bytes.
    pub lacked_gap: bool,
    pub is_compacting: bool,
}

/// What is asked of compaction.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CompactionRequest {
    None,
    /// A run, unless the last one has shown that it would not help.
    IfPromising,
    Always,
}

pub struct Pressure {
    stage: Stage,
    /// The room that is kept below the limit, in [`PARTS`]. It grows when the gaps turn out to be too
    /// small, and then slowly shrinks again.
    headroom: u64,
    /// The step in which a failed promotion last made it grow.
    raised_in: Step,
}

impl Pressure {
    pub fn new() -> Self {
        Self { stage: Stage::WithinLimit, headroom: LEAST_HEADROOM, raised_in: 0 }
    }

    /// Whether usage is being brought down.
    pub fn is_reducing_usage(&self) -> bool {
        !matches!(self.stage, Stage::WithinLimit | Stage::GaveUp { .. })
    }

    pub fn begin_call(&mut self, usage: u64, limit: u64) -> Levels {
        let below_limit = |parts: u64| limit - limit / PARTS * parts;
        self.stage = match self.stage {
            _ if usage <= limit => Stage::WithinLimit,
            Stage::WithinLimit => Stage::Evicting,
            Stage::GaveUp { excess } if usage - limit > excess + limit / PARTS * LEVEL_SPACING => {
                Stage::Evicting
            }
            stage => stage,
        };
        let (usage, evict_idle) = (below_limit(LEVEL_SPACING), below_limit(self.headroom));
        let (evict_in_use, promote_in_use) =
            if self.is_reducing_usage() { (evict_idle, evict_idle) } else { (limit, usage) };
        let promote_idle = below_limit(self.headroom + 2 * LEVEL_SPACING);
        Levels { evict_in_use, promote_in_use, evict_idle, promote_idle, usage }
    }

    pub fn end_call(&mut self, progress: Progress) -> CompactionRequest {
        match self.stage {
            Stage::WithinLimit | Stage::GaveUp { .. } => return self.adjust_headroom(progress),
            Stage::Evicting if progress.is_done_evicting => {
                self.stage = Stage::Waiting(progress.open)
            }
            Stage::Waiting(step) if step <= progress.completed => {
                self.stage = Stage::Compacting;
                return CompactionRequest::Always;
            }
            Stage::Compacting if !progress.is_compacting => {
                (self.stage, self.headroom) = match self.headroom < MOST_HEADROOM
                    && progress.can_evict_more
                {
                    true => (Stage::Evicting, self.headroom + LEVEL_SPACING),
                    false => {
                        (Stage::GaveUp { excess: progress.usage - progress.limit }, LEAST_HEADROOM)
                    }
                };
            }
            Stage::Evicting | Stage::Waiting(_) | Stage::Compacting => {}
        }
        CompactionRequest::None
    }

    fn adjust_headroom(&mut self, progress: Progress) -> CompactionRequest {
        if !progress.lacked_gap {
            self.headroom = LEAST_HEADROOM.max(self.headroom - 1);
        } else if self.raised_in < progress.completed {
            // Only now has the last raise had its effect.
            (self.headroom, self.raised_in) =
                (MOST_HEADROOM.min(self.headroom + LEVEL_SPACING), progress.open);
        }
        let needs_compaction = progress.lacked_gap && self.headroom == MOST_HEADROOM;
        if needs_compaction || self.stage != Stage::WithinLimit {
            CompactionRequest::IfPromising
        } else {
            CompactionRequest::None
        }
    }
}
