//! Which of a pool's blocks could go back to the driver.

use serde::Serialize;

use super::repack;
use crate::dump::{Block, Pool};

/// What would release a block.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Release {
    Trim,
    Defragment,
}

/// Has an entry for each of `pool.blocks`.
pub fn releases(pool: &Pool) -> Vec<Option<Release>> {
    let (empty, occupied): (Vec<usize>, Vec<usize>) =
        (0..pool.blocks.len()).partition(|&index| pool.blocks[index].allocations.is_empty());
    let movable: Vec<&Block> = occupied.iter().map(|&index| &pool.blocks[index]).collect();
    let drained = if pool.is_linear { Vec::new() } else { repack::blocks_left_over(&movable) };

    let trimmed = empty.into_iter().rev().map(|index| (index, Release::Trim));
    let drained = drained.into_iter().map(|at| (occupied[at], Release::Defragment));
    let above_minimum = pool.blocks.len().saturating_sub(pool.min_block_count);
    let mut releases = vec![None; pool.blocks.len()];
    for (index, release) in trimmed.chain(drained).take(above_minimum) {
        releases[index] = Some(release);
    }
    releases
}
