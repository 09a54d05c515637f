//! Statistics and budgets.

use crate::ffi::vulkan::*;

/// Counts of blocks and allocations, which are cheap enough to read in every frame.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct VmaStatistics {
    /// How many `VkDeviceMemory` objects exist, empty and dedicated ones included.
    pub blockCount: u32,
    /// How many allocations exist.
    pub allocationCount: u32,
    /// The total size of those `VkDeviceMemory` objects: what has been taken from the driver.
    pub blockBytes: VkDeviceSize,
    /// The total size of the allocations, without padding. The rest of `blockBytes` is unused.
    pub allocationBytes: VkDeviceSize,
}

/// `VmaStatistics`, and figures about sizes and fragmentation that take longer to calculate.
///
/// Where there is nothing to measure, a minimum is `VK_WHOLE_SIZE` and a maximum is 0.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct VmaDetailedStatistics {
    /// The counts of blocks and allocations.
    pub statistics: VmaStatistics,
    /// How many unused ranges the blocks have, including the padding between allocations.
    pub unusedRangeCount: u32,
    /// The size of the smallest allocation.
    pub allocationSizeMin: VkDeviceSize,
    /// The size of the largest allocation.
    pub allocationSizeMax: VkDeviceSize,
    /// The size of the smallest unused range.
    pub unusedRangeSizeMin: VkDeviceSize,
    /// The size of the largest unused range.
    pub unusedRangeSizeMax: VkDeviceSize,
}

/// The figures of a whole allocator, custom pools included, from `vmaCalculateStatistics`.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct VmaTotalStatistics {
    /// The figures of each memory type, by its index.
    pub memoryType: [VmaDetailedStatistics; VK_MAX_MEMORY_TYPES],
    /// The figures of each heap, by its index.
    pub memoryHeap: [VmaDetailedStatistics; VK_MAX_MEMORY_HEAPS],
    /// The figures of all heaps together.
    pub total: VmaDetailedStatistics,
}

/// How much of one heap is in use, and how much of it the process can use, from
/// `vmaGetHeapBudgets`.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct VmaBudget {
    /// What this allocator holds in the heap.
    pub statistics: VmaStatistics,
    /// How many bytes of the heap are in use. With `VMA_ALLOCATOR_CREATE_EXT_MEMORY_BUDGET_BIT`
    /// this is the driver's figure for the whole process, which includes swapchains and pipelines.
    /// Otherwise it equals `statistics.blockBytes`.
    pub usage: VkDeviceSize,
    /// How many bytes the process can use before allocations may fail or be paged out. With
    /// `VMA_ALLOCATOR_CREATE_EXT_MEMORY_BUDGET_BIT` this is the driver's figure, which changes as
    /// other programs come and go. Otherwise it is 80% of the heap. `usage` can exceed it.
    pub budget: VkDeviceSize,
}
