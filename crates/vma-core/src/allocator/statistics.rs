//! Adds up what pools hold.

#![forbid(unsafe_code)]

use ash::vk;

use super::counters::ArenaCounters;
use super::{Allocator, Pool};
use vma_host::Ptr;
use vma_placement::{Algorithm, Survey};

/// The figures that are kept up all the time.
#[derive(Clone, Copy, Default)]
pub struct Counts {
    pub blocks: u32,
    pub allocations: u32,
    pub block_bytes: u64,
    pub allocation_bytes: u64,
}

impl Counts {
    #[inline]
    pub(super) fn new(
        (blocks, block_bytes): (u32, u64),
        heap_counters: impl Iterator<Item = Ptr<ArenaCounters>>,
    ) -> Self {
        let mut counts = Self { blocks, block_bytes, ..Self::default() };
        heap_counters.for_each(|counters| counts.add_counters(&counters));
        // While other threads are at work, the figures are not all of one moment.
        Self { allocation_bytes: counts.allocation_bytes.min(block_bytes), ..counts }
    }

    #[inline]
    pub(super) fn add_counters(&mut self, counters: &ArenaCounters) {
        self.allocations = self.allocations.wrapping_add(counters.count());
        self.allocation_bytes += counters.bytes();
    }

    fn add_block(&mut self, size: u64) {
        self.blocks += 1;
        self.block_bytes += size;
    }
}

#[derive(Clone, Copy, Default)]
pub struct Statistics {
    pub counts: Counts,
    pub survey: Survey,
}

impl Statistics {
    fn merge(&mut self, other: &Self) {
        self.counts.blocks += other.counts.blocks;
        self.counts.allocations += other.counts.allocations;
        self.counts.block_bytes += other.counts.block_bytes;
        self.counts.allocation_bytes += other.counts.allocation_bytes;
        self.survey.merge(&other.survey);
    }
}

/// Custom pools count towards their memory type.
#[derive(Default)]
pub struct TotalStatistics {
    pub types: [Statistics; vk::MAX_MEMORY_TYPES],
    pub heaps: [Statistics; vk::MAX_MEMORY_HEAPS],
    pub total: Statistics,
}

impl Pool {
    pub fn counts(&self) -> Counts {
        let state = self.state.lock();
        let heap_counters = state.arenas.iter().map(|arena| arena.counters);
        let add = |(count, bytes), (more, more_bytes)| (count + more, bytes + more_bytes);
        let blocks = heap_counters.clone().map(|it| it.dedicated()).fold(self.shared_totals(), add);
        Counts::new(blocks, heap_counters)
    }

    pub fn statistics(&self) -> Statistics {
        let mut statistics = Statistics::default();
        let Statistics { counts, survey } = &mut statistics;
        let mut empty = Statistics::default();
        let mut add_empty = |size| {
            empty.counts.add_block(size);
            empty.survey.include_gap(size);
        };
        let pool = self.state.lock();
        pool.spares.iter().for_each(|block| add_empty(block.size()));
        for arena in pool.arenas.iter() {
            let state = arena.state.lock();
            state.emptied.iter().for_each(|block| add_empty(block.size()));
            for block in state.shared_blocks() {
                counts.add_block(block.size());
                block.span().add_to(survey, self.algorithm == Algorithm::Linear);
            }
            for block in state.dedicated.iter() {
                counts.add_block(block.size());
                survey.range_sizes.include(block.size());
            }
            counts.add_counters(&arena.counters);
        }
        statistics.merge(&empty);
        statistics
    }
}

impl Allocator {
    #[inline]
    pub fn statistics(&self) -> TotalStatistics {
        let mut all = TotalStatistics::default();
        for pool in self.pools.lock().iter() {
            let statistics = pool.statistics();
            all.types[pool.memory_type as usize].merge(&statistics);
            all.heaps[pool.heap_index() as usize].merge(&statistics);
            all.total.merge(&statistics);
        }
        all
    }
}
