//! Statistics, budgets and dumps. All figures are exact once the calls that changed them return.

use std::ops::RangeInclusive;

use vma_core::allocator as inner;

use crate::{Allocator, Result};

/// How much memory is held, and how much of it is allocated.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Statistics {
    /// The number of `VkDeviceMemory` objects.
    pub blocks: u32,
    /// The number of allocations in them.
    pub allocations: u32,
    /// The size of all blocks.
    pub block_bytes: u64,
    /// The size of all allocations.
    pub allocation_bytes: u64,
}

impl Statistics {
    pub(crate) fn of(counts: inner::Counts) -> Self {
        let inner::Counts { blocks, allocations, block_bytes, allocation_bytes } = counts;
        Self { blocks, allocations, block_bytes, allocation_bytes }
    }
}

/// [`Statistics`], and how the blocks are divided.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DetailedStatistics {
    /// The totals.
    pub statistics: Statistics,
    /// The number of free ranges, padding included.
    pub gaps: usize,
    /// From the smallest allocation's size to the largest's, if there are any.
    pub allocation_sizes: Option<RangeInclusive<u64>>,
    /// From the smallest gap's size to the largest's, if there are any.
    pub gap_sizes: Option<RangeInclusive<u64>>,
}

impl DetailedStatistics {
    pub(crate) fn of(inner::Statistics { counts, survey }: &inner::Statistics) -> Self {
        let range = |min, max| (min <= max).then_some(min..=max);
        Self {
            statistics: Statistics::of(*counts),
            gaps: survey.gaps,
            allocation_sizes: range(survey.range_sizes.min, survey.range_sizes.max),
            gap_sizes: range(survey.gap_sizes.min, survey.gap_sizes.max),
        }
    }
}

/// The statistics of a whole allocator. Custom pools count towards their memory type.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TotalStatistics {
    /// One for each of the device's memory types.
    pub memory_types: Vec<DetailedStatistics>,
    /// One for each of the device's heaps.
    pub heaps: Vec<DetailedStatistics>,
    /// All heaps together.
    pub total: DetailedStatistics,
}

/// How full one heap is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Budget {
    /// What this allocator holds in it.
    pub statistics: Statistics,
    /// The bytes that the whole program uses. Without
    /// [`MEMORY_BUDGET`](crate::DeviceFeatures::MEMORY_BUDGET), only this allocator's are known.
    pub usage: u64,
    /// The bytes that the program may use, as the driver reports or the allocator estimates.
    pub budget: u64,
}

impl Allocator {
    /// The budget of each heap, in the order of their indices. This is cheap enough for every frame.
    ///
    /// ```
    /// # fn example(allocator: &vma_ash::Allocator) {
    /// for (heap, budget) in allocator.budgets().enumerate() {
    ///     println!("heap {heap}: {} of {} MiB", budget.usage >> 20, budget.budget >> 20);
    /// }
    /// # }
    /// ```
    pub fn budgets(&self) -> impl Iterator<Item = Budget> {
        self.share().allocator().heap_budgets().map(|(counts, usage, budget)| Budget {
            statistics: Statistics::of(counts),
            usage,
            budget,
        })
    }

    /// What the allocator holds, by memory type and by heap. It visits every block.
    pub fn statistics(&self) -> TotalStatistics {
        let (all, memory) = (self.share().allocator().statistics(), self.memory_properties());
        let first = |all: &[inner::Statistics], count| {
            all.iter().take(count as usize).map(DetailedStatistics::of).collect()
        };
        TotalStatistics {
            memory_types: first(&all.types, memory.memory_type_count),
            heaps: first(&all.heaps, memory.memory_heap_count),
            total: DetailedStatistics::of(&all.total),
        }
    }

    /// A dump of every block and allocation, as JSON that `vma-tool` can show.
    ///
    /// ```
    /// # fn example(allocator: &vma_ash::Allocator) -> Result<(), Box<dyn std::error::Error>> {
    /// std::fs::write("memory.json", allocator.dump()?)?;
    /// # Ok(()) }
    /// ```
    pub fn dump(&self) -> Result<String> {
        self.share().run("dump", |allocator, _| Ok(text_of(&allocator.json(true)?)))
    }
}

/// A dump without the NUL that ends it for C.
pub(crate) fn text_of(json: &[u8]) -> String {
    String::from_utf8_lossy(json.strip_suffix(b"\0").unwrap_or(json)).into_owned()
}
