//! The defragmentation algorithms, as sequences of rounds.
//!
//! A round queues some blocks and works through them one by one. Its moves only ever go one way,
//! from queued blocks to the others or from a block's top to its bottom, so a gap that is of no use
//! to one allocation is of no use to those after it and is not looked at again. A round therefore
//! costs a sort and a constant for each allocation, and an algorithm has a bounded number of rounds.

#![forbid(unsafe_code)]

use core::cmp::Reverse;

use crate::allocator::allocation::Allocation;
use crate::allocator::arena::ArenaState;
use crate::allocator::block::Block;
use vma_host::Ptr;
use vma_placement::Kind;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Algorithm {
    /// Only moves that let a block be released.
    WholeBlocks,
    Fast,
    Balanced,
    Full,
    Extensive,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Round {
    /// Empties as many blocks as the others have room for.
    Drain,
    /// Within blocks, moves what lies above the *waterline* into gaps below it. That is where the
    /// allocations would end if they were packed, so nothing moves that could stay.
    Compact(Scope),
    /// Within blocks, moves the topmost allocation into any lower gap, for as long as one fits.
    Sink(Scope),
    /// Moves allocations of a tiling into the blocks that mostly hold that tiling.
    Group(Kind),
}

/// Which blocks a round works within.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Scope {
    /// A pool's only block.
    Lone,
    /// Also those of which an eighth could be won.
    Sizeable,
    All,
}

impl Algorithm {
    pub(super) fn rounds(self, has_granularity: bool) -> &'static [Round] {
        use Round::{Compact, Drain, Group, Sink};
        use Scope::{All, Lone, Sizeable};
        // Compacting joins gaps, which may let a block drain that could not before.
        match self {
            Self::WholeBlocks => &[Drain],
            Self::Fast => &[Drain, Compact(Lone), Sink(Lone)],
            Self::Balanced => &[Drain, Compact(Sizeable), Drain, Compact(Lone), Sink(Lone)],
            Self::Extensive if has_granularity => &[
                Drain,
                Group(Kind::OptimalImage),
                Group(Kind::Buffer),
                Compact(All),
                Sink(All),
                Drain,
                Compact(All),
                Sink(All),
            ],
            Self::Full | Self::Extensive => {
                &[Drain, Compact(All), Sink(All), Drain, Compact(All), Sink(All)]
            }
        }
    }
}

impl Round {
    /// Whether its moves go to other blocks.
    pub fn leaves_block(self) -> bool {
        matches!(self, Self::Drain | Self::Group(_))
    }

    /// How often in a row the round runs, as long as it achieves something.
    pub fn repeats(self) -> u32 {
        match self {
            Self::Drain | Self::Sink(_) => 8,
            Self::Compact(_) | Self::Group(_) => 1,
        }
    }

    /// Reorders `blocks` so that those to queue come first, in order, and returns their number.
    pub fn choose(self, arena: &ArenaState, blocks: &mut [Ptr<Block>]) -> usize {
        match self {
            Self::Drain => choose_to_drain(arena, blocks),
            Self::Compact(Scope::Lone) | Self::Sink(Scope::Lone) if blocks.len() > 1 => 0,
            Self::Compact(_) | Self::Sink(_) => move_to_front(blocks, |block| block.unused() > 0),
            Self::Group(kind) => {
                let outside = move_to_front(blocks, |block| !is_mostly(block, kind));
                if outside < blocks.len() { outside } else { 0 }
            }
        }
    }
}

/// The blocks that can be released have, together, at most as many bytes as the pool has free.
/// Among them, the clearly emptier go first, since they cost least; and among similar ones the
/// larger, which leaves the small ones to use up the remainder.
fn choose_to_drain(arena: &ArenaState, blocks: &mut [Ptr<Block>]) -> usize {
    let mut room: u64 = blocks.iter().map(|block| block.unused()).sum();
    let bytes: u64 = blocks.iter().map(|block| block.size()).sum();
    let mean_fill = 1.0 - room as f64 / bytes as f64;
    blocks.sort_unstable_by_key(|block| {
        let fill = block.used() as f64 / block.size() as f64;
        let tier = u8::from(fill > mean_fill / 2.0) + u8::from(fill > mean_fill.midpoint(1.0));
        (tier, Reverse(block.size()), block.used(), Reverse(block.id()))
    });
    move_to_front(blocks, |block| {
        let chosen = block.role.get(arena).may_drain() && block.size() <= room;
        room -= if chosen { block.size() } else { 0 };
        chosen
    })
}

/// Keeps the order of the chosen blocks.
fn move_to_front(blocks: &mut [Ptr<Block>], mut choose: impl FnMut(&Block) -> bool) -> usize {
    let mut chosen = 0;
    for index in 0..blocks.len() {
        if choose(&blocks[index]) {
            blocks.swap(chosen, index);
            chosen += 1;
        }
    }
    chosen
}

fn is_mostly(block: &Block, kind: Kind) -> bool {
    let of_kind = block.allocations().filter(|&allocation| is_like(allocation, kind));
    of_kind.map(Allocation::size).sum::<u64>() > block.used() / 2
}

pub(super) fn is_like(allocation: Allocation, kind: Kind) -> bool {
    allocation.0.kind().tilings() == kind.tilings()
}

/// A block's part in the defragmentation that is under way.
#[derive(Clone, Copy, Default)]
pub struct Role {
    pub(super) turn: Turn,
    /// Holds an allocation that must stay, so moving the others is pointless.
    pub(super) pinned: bool,
    /// Could not be drained with the gaps as they are.
    pub(super) stuck: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Turn {
    /// It takes in what other blocks give up.
    #[default]
    Receives,
    Queued,
    /// It has had its turn, and takes in nothing until the round is over.
    Done,
}

impl Role {
    pub fn is_queued(self) -> bool {
        self.turn == Turn::Queued
    }

    pub(super) fn pinned(self) -> Self {
        Self { pinned: true, ..self }
    }

    fn may_drain(self) -> bool {
        !self.pinned && !self.stuck
    }
}
