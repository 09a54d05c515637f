// Statistics and budgets, exact after every call.
#include "allocations.h"

static void check_counts(VmaStatistics actual, VmaStatistics expected) {
    CHECK_EQ(actual.blockCount, expected.blockCount);
    CHECK_EQ(actual.allocationCount, expected.allocationCount);
    CHECK_EQ(actual.blockBytes, expected.blockBytes);
    CHECK_EQ(actual.allocationBytes, expected.allocationBytes);
}

static void check_details(VmaDetailedStatistics actual, VmaDetailedStatistics expected) {
    check_counts(actual.statistics, expected.statistics);
    CHECK_EQ(actual.unusedRangeCount, expected.unusedRangeCount);
    CHECK_EQ(actual.allocationSizeMin, expected.allocationSizeMin);
    CHECK_EQ(actual.allocationSizeMax, expected.allocationSizeMax);
    CHECK_EQ(actual.unusedRangeSizeMin, expected.unusedRangeSizeMin);
    CHECK_EQ(actual.unusedRangeSizeMax, expected.unusedRangeSizeMax);
}

static const VmaDetailedStatistics NOTHING = {{0}, 0, VK_WHOLE_SIZE, 0, VK_WHOLE_SIZE, 0};

TEST(the_budgets_count_every_pool_however_many_there_are) {
    START();
    VmaPool pools[16];
    for (uint32_t count = 1; count <= COUNT_OF(pools); ++count) {
        pools[count - 1] = POOL(.blockSize = MIB);
        release(TAKE(KIB, .pool = pools[count - 1]));
        TAKE(KIB, .pool = pools[count - 1]);
        CHECK_EQ(statistics_of(pools[count - 1]).statistics.allocationCount, 1);
        CHECK_EQ(budget_of(0).statistics.allocationCount, count);
        CHECK_EQ(budget_of(0).statistics.allocationBytes, count * KIB);
    }
    release_all();
    CHECK_EQ(budget_of(0).statistics.allocationBytes, 0);
}

TEST(with_nothing_to_measure_minima_are_the_whole_size_and_maxima_zero) {
    START();
    VmaTotalStatistics all;
    memset(&all, 0x5A, sizeof all);
    vmaCalculateStatistics(allocator, &all);
    check_details(all.total, NOTHING);
    for (size_t type = 0; type < VK_MAX_MEMORY_TYPES; ++type) {
        check_details(all.memoryType[type], NOTHING);
    }
    for (size_t heap = 0; heap < VK_MAX_MEMORY_HEAPS; ++heap) {
        check_details(all.memoryHeap[heap], NOTHING);
    }
    check_details(statistics_of(POOL()), NOTHING);
}

TEST(an_empty_block_is_one_unused_range_and_dedicated_memory_has_none) {
    START();
    TAKE(100, .flags = DEDICATED);
    check_details(statistics_of(NULL),
                  (VmaDetailedStatistics){{1, 1, 100, 100}, 0, 100, 100, VK_WHOLE_SIZE, 0});
    check_details(statistics_of(POOL(.blockSize = MIB, .minBlockCount = 1)),
                  (VmaDetailedStatistics){{1, 0, MIB, 0}, 1, VK_WHOLE_SIZE, 0, MIB, MIB});
}

TEST(padding_is_unused_and_merges_with_the_gap_beside_it) {
    const VkFlags algorithms[] = {0, LINEAR_POOL};
    for (size_t i = 0; i < COUNT_OF(algorithms); ++i) {
        START();
        const VmaPool pool = POOL(.flags = algorithms[i], .blockSize = 1000);
        TAKE(10, .pool = pool);
        const VmaAllocation middle = TAKE(100, .pool = pool);
        TAKE(200, .pool = pool);
        check_details(statistics_of(pool),
                      (VmaDetailedStatistics){{1, 3, 1000, 310}, 3, 10, 200, 6, 672});
        release(middle);
        check_details(statistics_of(pool),
                      (VmaDetailedStatistics){{1, 2, 1000, 210}, 2, 10, 200, 118, 672});
    }
}

// The quick getters must equal the calculated figures, and types and heaps the total.
static void check_agreement(const SimGpu* gpu, VmaPool pool, VkDeviceSize bytes) {
    VmaTotalStatistics all;
    vmaCalculateStatistics(allocator, &all);
    VkDeviceSize of_types = 0, of_heaps = 0;
    for (uint32_t type = 0; type < gpu->type_count; ++type) {
        of_types += all.memoryType[type].statistics.allocationBytes;
    }
    for (uint32_t heap = 0; heap < gpu->heap_count; ++heap) {
        of_heaps += all.memoryHeap[heap].statistics.allocationBytes;
        check_counts(budget_of(heap).statistics, all.memoryHeap[heap].statistics);
        CHECK_EQ(budget_of(heap).statistics.blockBytes, sim_usage(sim).heap_bytes[heap]);
    }
    CHECK_EQ(all.total.statistics.allocationBytes, bytes);
    CHECK_EQ(of_types, bytes);
    CHECK_EQ(of_heaps, bytes);
    VmaStatistics brief;
    vmaGetPoolStatistics(allocator, pool, &brief);
    check_counts(brief, statistics_of(pool).statistics);
}

TEST(every_getter_is_exact_as_soon_as_a_call_returns) {
    ON_EVERY_GPU() {
        const VmaPool pool = POOL();
        const Want wants[] = {
            {MIB, .usage = VMA_MEMORY_USAGE_GPU_ONLY},
            {10 * MIB, .usage = VMA_MEMORY_USAGE_CPU_ONLY},
            {MIB, .flags = DEDICATED},
            {10 * MIB, .pool = pool},
            {MIB, .pool = pool, .flags = DEDICATED},
        };
        VmaAllocation taken[COUNT_OF(wants)];
        VkDeviceSize bytes = 0;
        for (size_t i = 0; i < COUNT_OF(wants); ++i) {
            taken[i] = take(wants[i]);
            check_agreement(gpu, pool, bytes += wants[i].size);
        }
        CHECK_EQ(statistics_of(pool).statistics.allocationBytes, 11 * MIB);
        CHECK_EQ(statistics_of(pool).allocationSizeMin, MIB);
        CHECK_EQ(statistics_of(NULL).allocationSizeMax, 10 * MIB);
        for (size_t i = 0; i < COUNT_OF(wants); ++i) {
            release(taken[i]);
            check_agreement(gpu, pool, bytes -= wants[i].size);
        }
    }
}

TEST(four_dedicated_allocations_add_four_blocks_to_one_heap_until_freed) {
    START(DISCRETE);
    TAKE(KIB, .required = VISIBLE);
    const VmaStatistics untouched = budget_of(HOST_HEAP).statistics;
    VmaAllocation four[4];
    TAKE_EACH(four, 10 * MIB, .required = LOCAL, .flags = DEDICATED);
    check_counts(budget_of(LOCAL_HEAP).statistics, (VmaStatistics){4, 4, 40 * MIB, 40 * MIB});
    check_counts(budget_of(HOST_HEAP).statistics, untouched);
    release_each(four, 4);
    check_counts(budget_of(LOCAL_HEAP).statistics, (VmaStatistics){0});
    check_counts(budget_of(HOST_HEAP).statistics, untouched);
}
