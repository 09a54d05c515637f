// With tens of thousands of allocations, freed ranges rejoin the gaps a little later. No call may
// be able to tell.
#include "allocations.h"

enum { COUNT = 40000, SIZE = 256 };

static VmaAllocation all[COUNT];
static VmaPool pool;

static VkResult allocate(VkDeviceSize size, VmaAllocationCreateFlags flags, VmaAllocation* out) {
    return vmaAllocateMemory(allocator, &(VkMemoryRequirements){size, SIZE, ~0U},
                             &(VmaAllocationCreateInfo){flags, .pool = pool}, out, NULL);
}

// `all` lies in order in that many blocks, and leaves no gap.
static void fill(uint32_t blocks, uint32_t max_blocks) {
    START();
    pool = POOL(.blockSize = COUNT * SIZE / blocks, .maxBlockCount = max_blocks);
    for (size_t i = 0; i < COUNT; ++i) {
        CHECK_VK(allocate(SIZE, 0, &all[i]));
    }
}

static void free_one(size_t index) {
    vmaFreeMemory(allocator, all[index]);
    all[index] = NULL;
}

TEST(a_full_pool_has_room_as_soon_as_a_free_returns) {
    const VkFlags flags[] = {0, MIN_MEMORY, MIN_OFFSET, NEVER_ALLOCATE};
    fill(1, 1);
    for (size_t i = 0; i < COUNT_OF(flags); ++i) {
        const size_t first = 1000 * i + 7;
        free_one(first + 1);
        free_one(first);
        CHECK_VK(allocate(2 * SIZE, flags[i], &all[first]));
        CHECK_EQ(offset_of(all[first]), first * SIZE);
        CHECK_EQ(allocate(SIZE, flags[i], &all[first + 1]), OUT_OF_MEMORY);
    }
    vmaFreeMemoryPages(allocator, COUNT, all);
}

TEST(a_pool_does_not_grow_while_a_freed_range_would_do) {
    fill(2, 0);
    Random random = {1};
    for (int i = 0; i < 1000; ++i) {
        const size_t victim = random_below(&random, COUNT);
        free_one(victim);
        CHECK_VK(allocate(SIZE, 0, &all[victim]));
    }
    CHECK_EQ(blocks_in(pool), 2);
    vmaFreeMemoryPages(allocator, COUNT, all);
}

TEST(statistics_count_each_free_at_once) {
    fill(1, 1);
    for (uint32_t freed = 1; freed <= 4; ++freed) {
        free_one(10 * freed);
        CHECK_EQ(budget_of(0).statistics.allocationBytes, (COUNT - freed) * SIZE);
        const VmaDetailedStatistics figures = statistics_of(pool);
        CHECK_EQ(figures.statistics.allocationCount, COUNT - freed);
        CHECK_EQ(figures.unusedRangeCount, freed);
    }
    vmaFreeMemoryPages(allocator, COUNT, all);
}

TEST(a_second_free_is_recognised) {
    fill(1, 1);
    for (size_t between = 0; between < 4; ++between) {
        const VmaAllocation stale = all[100 * between];
        for (size_t i = 0; i <= between; ++i) {
            free_one(100 * between + i);
        }
        vmaFreeMemory(allocator, stale);
        expect_complaint();
    }
    CHECK_EQ(statistics_of(pool).statistics.allocationCount, COUNT - 10);
    vmaFreeMemoryPages(allocator, COUNT, all);
}

TEST(blocks_go_back_with_their_last_allocation) {
    fill(8, 0);
    for (size_t i = 0; i < COUNT / 4; ++i) {
        free_one(i);
    }
    vmaxTrim(allocator, pool);
    CHECK_EQ(blocks_in(pool), 6);
    CHECK_EQ(statistics_of(pool).unusedRangeCount, 0);
    vmaFreeMemoryPages(allocator, COUNT, all);
}

TEST(a_range_is_placed_after_one_that_was_just_freed) {
    fill(1, 0);
    VmaAllocation keeper, top;
    CHECK_VK(allocate(SIZE, 0, &keeper));
    for (int i = 0; i < 10; ++i) {
        CHECK_VK(allocate(SIZE, 0, &top));
        CHECK_EQ(offset_of(top), SIZE);
        vmaFreeMemory(allocator, top);
    }
    vmaFreeMemory(allocator, keeper);
    vmaFreeMemoryPages(allocator, COUNT, all);
}
