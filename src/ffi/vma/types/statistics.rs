//! Statistics and budgets.

use crate::ffi::vulkan::*;

/// Counters that are cheap enough to read every frame.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct VmaStatistics {
    /// How many `VkDeviceMemory` objects exist, empty and dedicated ones included.
    pub blockCount: u32,
    /// How many allocations are alive.
    pub allocationCount: u32,
    /// The bytes taken from the driver.
    pub blockBytes: VkDeviceSize,
    /// The bytes that allocations hold, without padding. The rest of `blockBytes` is unused.
    pub allocationBytes: VkDeviceSize,
}

/// The counters, and figures that take longer to find.
///
/// Where there is nothing to measure, a minimum is `VK_WHOLE_SIZE` and a maximum is 0.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct VmaDetailedStatistics {
    /// The cheap counters.
    pub statistics: VmaStatistics,
    /// How many gaps the blocks have, padding included.
    pub unusedRangeCount: u32,
    /// The size of the smallest allocation.
    pub allocationSizeMin: VkDeviceSize,
    /// The size of the largest allocation.
    pub allocationSizeMax: VkDeviceSize,
    /// The size of the smallest gap.
    pub unusedRangeSizeMin: VkDeviceSize,
    /// The size of the largest gap.
    pub unusedRangeSizeMax: VkDeviceSize,
}

/// Detailed figures of a whole allocator, custom pools included.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct VmaTotalStatistics {
    /// By memory type index.
    pub memoryType: [VmaDetailedStatistics; VK_MAX_MEMORY_TYPES],
    /// By heap index.
    pub memoryHeap: [VmaDetailedStatistics; VK_MAX_MEMORY_HEAPS],
    /// Of all heaps together.
    pub total: VmaDetailedStatistics,
}

/// How much of one heap is in use, and how much may be.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct VmaBudget {
    /// What this allocator holds in the heap.
    pub statistics: VmaStatistics,
    /// The bytes that the whole process uses, given `VMA_ALLOCATOR_CREATE_EXT_MEMORY_BUDGET_BIT`.
    /// Otherwise `statistics.blockBytes`.
    pub usage: VkDeviceSize,
    /// The bytes that the process can use before allocations may fail or be paged out: the
    /// driver's figure given that flag, otherwise 80% of the heap. `usage` can exceed it.
    pub budget: VkDeviceSize,
}
