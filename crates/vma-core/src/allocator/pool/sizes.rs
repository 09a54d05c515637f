//! How large a pool's next block is.
//!
//! Drivers charge for memory by the byte, so a large block saves no time. It only makes the frame
//! that needs it slow, and lies half empty afterwards. A default pool therefore grows in small steps.

#![forbid(unsafe_code)]

use crate::allocator::tuning::Tuning;

/// The large page of desktop GPUs. Larger blocks are multiples of it, and smaller ones powers of two.
const PAGE: u64 = 2 << 20;
/// A new block adds this fraction to what its arena holds, which bounds the bytes that lie unused.
const GROWTH_DIVISOR: u64 = 8;
/// A shared block holds at least this many of the request that it is made for. For requests up to
/// 1 MiB it is enlarged to that, since VMA's tests expect room beside a first buffer of that size. A
/// larger request gets a block of its own.
const REQUESTS_PER_BLOCK: u64 = 4;
/// A block is at least this fraction of its pool, so that even a pool of a terabyte needs only
/// hundreds of memory objects, as far as its largest block size allows.
const LEAST_SHARE_DIVISOR: u64 = 64;

#[derive(Clone, Copy)]
pub(super) struct BlockSizes {
    pub first: u64,
    pub largest: u64,
    rule: Rule,
}

#[derive(Clone, Copy)]
enum Rule {
    /// VMA's 32, 64, 128, 256, 256… MiB. Users who limit a pool's blocks count on these sizes.
    Doubling,
    /// In proportion to what the pool holds, up to this size unless the pool is vast.
    Proportional { usual: u64 },
}

/// What a pool holds when it needs another block.
#[derive(Clone, Copy)]
pub(super) struct Holdings {
    pub pool_bytes: u64,
    /// The bytes of the arena that needs the block.
    pub arena_bytes: u64,
    pub arenas: u64,
    /// The device is running out of memory objects.
    pub is_crowded: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct NextBlock {
    pub size: u64,
    /// It has the size of one large request. Small allocations would keep it from being released
    /// with that one, so they go there only as a last resort.
    pub is_for_one: bool,
}

impl BlockSizes {
    /// If the user has chosen `largest`, blocks grow to that instead of the usual size.
    pub fn proportional(tuning: &Tuning, largest: u64, is_chosen: bool) -> Self {
        let first = tuning.first_block.min(1 << largest.div_ceil(8).ilog2());
        let usual = if is_chosen { largest } else { tuning.usual_block };
        Self { first, largest, rule: Rule::Proportional { usual } }
    }

    pub fn doubling(largest: u64) -> Self {
        Self { first: largest.div_ceil(8), largest, rule: Rule::Doubling }
    }

    pub fn fixed(size: u64) -> Self {
        Self { first: size, largest: size, rule: Rule::Doubling }
    }

    /// The size up to which a block is one of the first few, and not worth releasing by itself.
    pub fn small(&self) -> u64 {
        self.first.saturating_mul(2)
    }

    /// The block for a request that `need`s so many bytes. It is too small if `largest` is.
    pub fn next(&self, held: Holdings, need: u64) -> NextBlock {
        let size = match self.rule {
            Rule::Doubling => self.doubled(held.pool_bytes, need),
            Rule::Proportional { .. } if held.is_crowded => self.largest,
            Rule::Proportional { usual } => {
                let size = self.in_proportion(held, usual, need);
                if need > size / REQUESTS_PER_BLOCK {
                    return NextBlock { size: need.min(self.largest), is_for_one: true };
                }
                size
            }
        };
        NextBlock { size, is_for_one: false }
    }

    fn doubled(&self, pool_bytes: u64, need: u64) -> u64 {
        let for_request = match need.checked_mul(2).filter(|&twice| twice <= self.largest) {
            Some(twice) => twice.checked_next_power_of_two().unwrap_or(twice),
            None => need.checked_next_multiple_of(self.largest.div_ceil(8)).unwrap_or(need),
        };
        pool_bytes.saturating_add(self.first).max(for_request).min(self.largest)
    }

    fn in_proportion(&self, held: Holdings, usual: u64, need: u64) -> u64 {
        // Each arena has a block that it has only begun, so with many, their first are smaller.
        let least = self.first / held.arenas.min(4);
        let step = (held.arena_bytes / GROWTH_DIVISOR).min(usual);
        let step = step.max(held.pool_bytes / LEAST_SHARE_DIVISOR);
        let for_request = need.saturating_mul(REQUESTS_PER_BLOCK).min(self.small());
        let size = match step.max(for_request).max(least) {
            size if size < self.first => size.next_power_of_two().min(self.first),
            size => size.checked_next_multiple_of(PAGE.min(self.first)).unwrap_or(size),
        };
        size.min(self.largest)
    }
}

#[cfg(test)]
mod tests {
    use std::vec::Vec;

    use super::*;
    use crate::allocator::tuning::MemoryKind::{Device, System};

    const MIB: u64 = 1 << 20;

    fn one_arena(bytes: u64) -> Holdings {
        Holdings { pool_bytes: bytes, arena_bytes: bytes, arenas: 1, is_crowded: false }
    }

    fn default_sizes() -> BlockSizes {
        BlockSizes::proportional(Device.tuning(), 256 * MIB, false)
    }

    /// The blocks, in MiB, that a pool takes until it holds `total` bytes.
    fn blocks_until(sizes: BlockSizes, total: u64) -> Vec<u64> {
        let mut bytes = 0;
        let next = || {
            let size = (bytes < total).then(|| sizes.next(one_arena(bytes), 256).size)?;
            bytes += size;
            Some(size / MIB)
        };
        core::iter::from_fn(next).collect()
    }

    #[test]
    fn a_default_pool_grows_by_an_eighth_in_whole_pages() {
        let expected = [2, 2, 2, 2, 2, 2, 2, 2, 2, 4, 4, 4, 4, 6, 6, 6, 8, 8];
        assert_eq!(blocks_until(default_sizes(), 64 * MIB), expected);
        assert_eq!(blocks_until(default_sizes(), 4096 * MIB).into_iter().max(), Some(64));
    }

    #[test]
    fn a_vast_pool_needs_few_memory_objects() {
        assert!(blocks_until(default_sizes(), 80 << 30).len() < 500);
        let system = BlockSizes::proportional(System.tuning(), 256 * MIB, false);
        assert!(blocks_until(system, 80 << 30).len() < 700);
    }

    #[test]
    fn a_request_above_a_quarter_of_a_block_gets_one_of_its_own_size() {
        let next = |need| default_sizes().next(one_arena(128 * MIB), need);
        assert_eq!(next(4 * MIB), NextBlock { size: 16 * MIB, is_for_one: false });
        assert_eq!(next(4 * MIB + 1), NextBlock { size: 4 * MIB + 1, is_for_one: true });
    }

    #[test]
    fn custom_pools_double() {
        let blocks = blocks_until(BlockSizes::doubling(256 * MIB), 600 * MIB);
        assert_eq!(blocks, [32, 64, 128, 256, 256]);
    }

    #[test]
    fn a_block_holds_its_request_and_respects_the_pools_sizes_with_any_number_of_arenas() {
        for largest in [1, 1000, 30 * MIB + 32, u64::MAX] {
            for (need, arenas) in
                [1, largest / 3 + 1, largest / 2 + 1, largest].into_iter().zip(1..)
            {
                let next =
                    |sizes: BlockSizes| sizes.next(Holdings { arenas, ..one_arena(0) }, need).size;
                assert!((need..=largest).contains(&next(BlockSizes::proportional(
                    Device.tuning(),
                    largest,
                    true
                ))));
                assert!((need..=largest).contains(&next(BlockSizes::doubling(largest))));
                assert_eq!(next(BlockSizes::fixed(largest)), largest);
            }
        }
    }
}
