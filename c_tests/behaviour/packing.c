// How much fits in a pool. Programs size their pools by these figures.
#include "allocations.h"

static const VkFlags STRATEGIES[] = {0, MIN_MEMORY, MIN_TIME};

static VmaPool one_block(VkDeviceSize size) {
    return POOL(.blockSize = size, .maxBlockCount = 1);
}

TEST(four_blocks_of_25_take_exactly_100_even_after_churn) {
    ON_EVERY_GPU() {
        const VmaPool pool = POOL(.blockSize = 25 * MIB, .minBlockCount = 4, .maxBlockCount = 4);
        VmaAllocation hundred[100];
        TAKE_EACH(hundred, MIB, .pool = pool);
        Random random = {1};
        for (int round = 0; round < 10; ++round) {
            for (size_t i = 0; i < 100; ++i) {
                if (random_below(&random, 2)) {
                    release(hundred[i]);
                    hundred[i] = NULL;
                }
            }
            for (size_t i = 0; i < 100; ++i) {
                hundred[i] = hundred[i] ? hundred[i] : TAKE(MIB, .pool = pool);
            }
            CHECK_EQ(TRY(MIB, .pool = pool), OUT_OF_MEMORY);
        }
        release(hundred[50]);
        CHECK_EQ(statistics_of(pool).unusedRangeCount, 1);
        CHECK_EQ(statistics_of(pool).statistics.allocationBytes, 99 * MIB);
    }
}

TEST(a_full_pool_takes_two_halves_for_each_freed_allocation) {
    for (size_t i = 0; i < COUNT_OF(STRATEGIES); ++i) {
        START(DISCRETE);
        Want want = {128 * MIB, .pool = one_block(128 * MIB), .flags = STRATEGIES[i]};
        VmaAllocation all[2048] = {take(want)};
        for (size_t count = 1; want.size > 64 * KIB; count *= 2) {
            want.size /= 2;
            for (size_t parent = 0; parent < count; ++parent) {
                release(all[parent]);
                all[parent] = take(want);
                all[parent + count] = take(want);
            }
        }
        CHECK_EQ(statistics_of(want.pool).unusedRangeCount, 0);
    }
}

TEST(a_third_full_and_half_freed_pool_takes_thousands_more) {
    const VkFlags algorithms[] = {0, LINEAR_POOL};
    for (size_t variant = 0; variant < 2 * COUNT_OF(STRATEGIES); ++variant) {
        START(DISCRETE, .driver.resources.buffer_alignment = 256);
        Want want = {
            .flags = STRATEGIES[variant / 2],
            .pool = POOL(0, algorithms[variant % 2], 10240000, 1, 1),
        };
        static VmaAllocation all[10000];
        Random random = {variant};
        size_t count = 0;
        for (VkDeviceSize bytes = 0; bytes < 10240000 / 3; bytes += want.size) {
            want.size = 32 + random_below(&random, 992);
            all[count++] = take(want);
        }
        while (count-- > 0) {
            if (random_below(&random, 2)) {
                release(all[count]);
            }
        }
        for (int more = 0; more < 3333; ++more) {
            want.size = 32 + random_below(&random, 992);
            take(want);
        }
    }
}

TEST(small_pools_lose_nothing_to_bookkeeping) {
    ON_EVERY_GPU() {
        VmaAllocation ten[10], aligned[4];
        TAKE_EACH(ten, KIB, .pool = one_block(10 * KIB));
        TAKE_EACH(aligned, KIB, .alignment = 64 * KIB, .pool = one_block(256 * KIB));
        CHECK_EQ(blocks_in(NULL), 2);
    }
}

TEST(a_hundred_pages_fit_a_small_pool) {
    START(DISCRETE);
    VmaAllocation pages[100];
    CHECK_VK(vmaAllocateMemoryPages(allocator, &(VkMemoryRequirements){4 * KIB, 4 * KIB, ~0U},
                                    &(VmaAllocationCreateInfo){.pool = one_block(MIB)}, 100, pages,
                                    NULL));
    CHECK_EQ(statistics_of(NULL).statistics.allocationBytes, 400 * KIB);
    vmaFreeMemoryPages(allocator, 100, pages);
}
