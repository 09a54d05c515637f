//! How full and how fragmented pools are, and what they could give back.

use super::{Release, Tally, releases};
use crate::dump::{Block, Dump, Heap, Pool};
use crate::text::share;

/// The figures of one pool, or the sum of several.
#[derive(Clone, Copy, Default)]
pub struct Occupancy {
    /// Dedicated blocks included.
    pub blocks: Tally,
    pub allocations: Tally,
    pub free_ranges: Tally,
    pub largest_free_range: u64,
    /// The free bytes outside the largest free range of their block.
    pub scattered_bytes: u64,
    /// The empty blocks, but for those that the pool must keep.
    pub trimmable: Tally,
    /// The further blocks that moving allocations would empty.
    pub defragmentable: Tally,
}

impl Occupancy {
    fn of(pool: &Pool) -> Self {
        let releases = releases(pool);
        let released_by = |means| {
            let blocks = pool.blocks.iter().zip(&releases);
            blocks.filter(|(_, release)| **release == Some(means)).map(|(of, _)| of.size).collect()
        };
        let free_ranges: Tally =
            pool.blocks.iter().flat_map(Block::gaps).filter(|&gap| gap > 0).collect();
        let largest_gaps: Vec<u64> =
            pool.blocks.iter().filter_map(|block| block.gaps().max()).collect();
        Self {
            blocks: pool.all_blocks().map(|block| block.size).collect(),
            allocations: pool.allocations().map(|allocation| allocation.size).collect(),
            free_ranges,
            largest_free_range: largest_gaps.iter().copied().max().unwrap_or(0),
            scattered_bytes: free_ranges.bytes - largest_gaps.iter().sum::<u64>(),
            trimmable: released_by(Release::Trim),
            defragmentable: released_by(Release::Defragment),
        }
    }

    /// 0 when each block's free bytes are one range; near 1 when they are many small ones.
    pub fn fragmentation(&self) -> f64 {
        share(self.scattered_bytes, self.free_ranges.bytes)
    }
}

impl<'a> std::iter::Sum<&'a Self> for Occupancy {
    fn sum<I: Iterator<Item = &'a Self>>(parts: I) -> Self {
        let mut sum = Self::default();
        for part in parts {
            sum.blocks += part.blocks;
            sum.allocations += part.allocations;
            sum.free_ranges += part.free_ranges;
            sum.largest_free_range = sum.largest_free_range.max(part.largest_free_range);
            sum.scattered_bytes += part.scattered_bytes;
            sum.trimmable += part.trimmable;
            sum.defragmentable += part.defragmentable;
        }
        sum
    }
}

/// The occupancy of each pool of a dump.
pub struct Survey<'a> {
    pub pools: Vec<(&'a Pool, Occupancy)>,
}

impl<'a> Survey<'a> {
    pub fn of(dump: &'a Dump) -> Self {
        Self { pools: dump.pools.iter().map(|pool| (pool, Occupancy::of(pool))).collect() }
    }

    pub fn total(&self) -> Occupancy {
        self.pools.iter().map(|(_, occupancy)| occupancy).sum()
    }

    pub fn heap(&self, heap: &Heap) -> Occupancy {
        self.pools
            .iter()
            .filter(|(pool, _)| pool.memory_type.as_ref().is_some_and(|of| of.heap == heap.index))
            .map(|(_, occupancy)| occupancy)
            .sum()
    }
}
