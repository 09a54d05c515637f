//! Estimates what defragmenting a pool would release, by packing its allocations afresh.
//!
//! Allocations go largest first into the tightest room among the blocks kept so far. When none has
//! room, the fullest remaining block that is large enough is kept too, as a defragmenter drains
//! emptier blocks into fuller ones.

use std::collections::{BTreeSet, VecDeque};

use crate::dump::{Block, Kind};
use crate::text::share;

/// Drivers seldom ask for more. Offsets that share more owe it to their allocations' sizes.
const LARGEST_ALIGNMENT: u64 = 64 << 10;

/// The indices of the blocks that the allocations of `blocks` would no longer need, emptiest first.
pub fn blocks_left_over(blocks: &[&Block]) -> Vec<usize> {
    let mut sizes = padded_sizes(blocks);
    sizes.sort_unstable();

    let mut by_fullness: Vec<(f64, usize)> =
        blocks.iter().map(|block| share(block.allocated(), block.size)).zip(0..).collect();
    by_fullness.sort_by(|(a, _), (b, _)| b.total_cmp(a));
    let mut spare: VecDeque<usize> = by_fullness.into_iter().map(|(_, index)| index).collect();

    // The room in each kept block, with its index.
    let mut rooms = BTreeSet::<(u64, usize)>::new();
    for &size in sizes.iter().rev() {
        let tightest = rooms.range((size, 0)..).next().copied();
        let (room, block) = match tightest.and_then(|room| rooms.take(&room)) {
            Some(room) => room,
            None => {
                let fullest = spare.iter().position(|&index| blocks[index].size >= size);
                match fullest.and_then(|position| spare.remove(position)) {
                    Some(index) => (blocks[index].size, index),
                    // The pool is packed better than this heuristic can manage.
                    None => return Vec::new(),
                }
            }
        };
        rooms.insert((room - size, block));
    }
    spare.into_iter().rev().collect()
}

/// The room that each allocation takes. Where the dump records no alignment, that of each kind is
/// taken to be the largest that all its offsets keep.
fn padded_sizes(blocks: &[&Block]) -> Vec<u64> {
    let mut offset_bits = [0; Kind::ALL.len()];
    for allocation in blocks.iter().flat_map(|block| &block.allocations) {
        offset_bits[allocation.kind as usize] |= allocation.offset;
    }
    let alignments = offset_bits.map(|bits| match bits {
        0 => 1,
        _ => LARGEST_ALIGNMENT.min(1 << bits.trailing_zeros()),
    });

    let mut sizes = Vec::new();
    for block in blocks {
        for (allocation, gap) in block.allocations.iter().zip(block.gaps().skip(1)) {
            let inferred = alignments[allocation.kind as usize];
            let alignment = allocation.alignment.map_or(inferred, u64::from);
            let padding = allocation.size.wrapping_neg() % alignment;
            sizes.push(allocation.size + padding.min(gap));
        }
    }
    sizes
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::dump::Allocation;

    fn left_over(blocks: &[(u64, &[u64])]) -> (u64, u64) {
        left_over_aligned(1, blocks)
    }

    /// Takes each block's size and the sizes of its allocations; gives a count and bytes.
    fn left_over_aligned(alignment: u64, blocks: &[(u64, &[u64])]) -> (u64, u64) {
        let place = |end: &mut u64, &size| {
            let offset = end.next_multiple_of(alignment);
            *end = offset + size;
            Some(Allocation {
                offset,
                size,
                alignment: None,
                kind: Kind::Raw,
                usage: 0,
                name: None,
                user_data: None,
            })
        };
        let blocks: Vec<Block> = blocks
            .iter()
            .map(|&(size, sizes)| Block {
                id: 0,
                size,
                mapped: false,
                allocations: sizes.iter().scan(0, place).collect(),
            })
            .collect();
        let left_over = blocks_left_over(&Vec::from_iter(&blocks));
        (left_over.len() as u64, left_over.iter().map(|&index| blocks[index].size).sum())
    }

    #[test]
    fn sparse_blocks_drain_into_one() {
        assert_eq!(left_over(&[(100, &[30]), (100, &[30, 10]), (100, &[30])]), (2, 200));
    }

    #[test]
    fn an_allocation_is_never_split_between_blocks() {
        assert_eq!(left_over(&[(100, &[60]), (100, &[60]), (100, &[60])]), (0, 0));
    }

    #[test]
    fn padding_moves_with_its_allocation() {
        let blocks = [(1024, &[10, 10, 10][..]); 4];
        assert_eq!(left_over_aligned(1, &blocks), (3, 3072));
        assert_eq!(left_over_aligned(256, &blocks), (1, 1024));
    }

    #[test]
    fn the_emptier_block_is_the_one_released() {
        assert_eq!(left_over(&[(1000, &[10]), (100, &[80])]), (1, 1000));
    }

    #[test]
    fn a_block_too_small_for_the_largest_allocation_is_passed_over() {
        assert_eq!(left_over(&[(10, &[10]), (1000, &[500])]), (1, 10));
    }

    #[test]
    fn a_perfectly_packed_pool_releases_nothing() {
        assert_eq!(left_over(&[(10, &[5, 3, 2]), (10, &[4, 3, 3])]), (0, 0));
    }
}
