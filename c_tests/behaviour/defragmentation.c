// What a defragmentation achieves: which allocations move, where to, and what is released.
#include "defragmenter.h"

TEST(two_half_empty_blocks_merge_in_exactly_four_moves) {
    ON_EVERY_GPU() {
        const VmaPool pool = half_empty_pool(2, NULL);
        const Outcome outcome = DEFRAGMENT(FAST, pool);
        CHECK_EQ(outcome.stats.allocationsMoved, 4);
        CHECK_EQ(outcome.stats.bytesMoved, 256 * KIB);
    }
}

TEST(emptier_blocks_drain_into_fuller_ones) {
    ON_EVERY_GPU() {
        const VmaPool pool = POOL(.blockSize = 25 * MIB, .minBlockCount = 4, .maxBlockCount = 4);
        VmaAllocation hundred[100];
        TAKE_EACH(hundred, MIB, .pool = pool);
        for (size_t i = 0; i < 100; i += 2) {
            release(hundred[i]);
        }
        CHECK_EQ(DEFRAGMENT(FULL, pool).stats.allocationsMoved, 24);
    }
}

TEST(every_algorithm_packs_equal_sizes_into_the_fewest_blocks) {
    FOR_EACH_ALGORITHM(algorithm) {
        START(.granularity = 1024);
        VmaAllocation survivors[40];
        const VmaPool pool = half_empty_pool(10, survivors);
        for (size_t i = 0; i < 40; ++i) {
            *bytes_of(survivors[i]) = (unsigned char)(i + 1);
        }
        CHECK_GE(DEFRAGMENT(algorithm, pool).stats.deviceMemoryBlocksFreed, 4);
        CHECK_LE(blocks_in(pool), 6); // Five full ones, and perhaps the spare.
        for (size_t i = 0; i < 40; ++i) {
            CHECK_EQ(*bytes_of(survivors[i]), i + 1);
        }
    }
}

TEST(every_algorithm_compacts_a_lone_block_downward) {
    FOR_EACH_ALGORITHM(algorithm) {
        START();
        VmaAllocation survivors[4];
        DEFRAGMENT(algorithm, half_empty_pool(1, survivors));
        for (size_t i = 0; i < 4; ++i) {
            CHECK_LT(offset_of(survivors[i]), 256 * KIB);
        }
    }
}

// Two blocks too full to drain, each with a gap at its start that only its own last allocation
// fits: the other block's allocations are too large, or misaligned for it.
static VmaPool pool_with_inner_gaps(VmaAllocation* last) {
    const VmaPool pool = POOL(.blockSize = 1024 * KIB);
    const VmaAllocation first_gap = TAKE(100 * KIB, .pool = pool);
    TAKE(824 * KIB, .pool = pool);
    TAKE(100 * KIB, .pool = pool);
    const VmaAllocation second_gap = TAKE(300 * KIB, .pool = pool);
    TAKE(424 * KIB, .pool = pool);
    *last = TAKE(300 * KIB, .pool = pool);
    release(first_gap);
    release(second_gap);
    return pool;
}

TEST(all_but_the_fast_algorithm_close_large_gaps_within_blocks) {
    const VkFlags algorithms[] = {FAST, 0, BALANCED, FULL, EXTENSIVE};
    for (size_t i = 0; i < COUNT_OF(algorithms); ++i) {
        START();
        test_context("algorithm %u", algorithms[i]);
        VmaAllocation last;
        DEFRAGMENT(algorithms[i], pool_with_inner_gaps(&last));
        CHECK_EQ(offset_of(last), algorithms[i] == FAST ? 724 * KIB : 0);
    }
}

static unsigned pages_in_use(const VmaAllocation* allocations, size_t count, VkDeviceSize page) {
    unsigned pages = 0;
    for (size_t i = 0; i < count; ++i) {
        size_t first = 0;
        while (memory_of(allocations[first]) != memory_of(allocations[i]) ||
               offset_of(allocations[first]) / page != offset_of(allocations[i]) / page) {
            ++first;
        }
        pages += first == i;
    }
    return pages;
}

TEST(the_extensive_algorithm_groups_kinds_that_may_share_pages) {
    START(.granularity = 64 * KIB);
    const VmaPool pool = POOL(.blockSize = MIB);
    VmaAllocation all[64], fillers[64];
    for (size_t i = 0; i < 64; ++i) {
        const Kind kind = i % 2 ? BUFFER : OPTIMAL_IMAGE;
        all[i] = TAKE(4 * KIB, kind, .pool = pool);
        fillers[i] = TAKE(60 * KIB, kind, .pool = pool);
    }
    release_each(fillers, 64);
    CHECK_EQ(pages_in_use(all, 64, 64 * KIB), 64);
    DEFRAGMENT(EXTENSIVE, pool);
    CHECK_EQ(pages_in_use(all, 64, 64 * KIB), 4);
}

TEST(a_move_keeps_the_alignment_that_was_asked_for) {
    FOR_EACH_ALGORITHM(algorithm) {
        START();
        const VmaPool pool = POOL(.blockSize = MIB);
        TAKE(16, .pool = pool);
        const VmaAllocation gap = TAKE(100 * KIB, .pool = pool);
        const VmaAllocation aligned = TAKE(KIB, .alignment = 8 * KIB, .pool = pool);
        release(gap);
        DEFRAGMENT(algorithm, pool);
        CHECK_EQ(offset_of(aligned), 8 * KIB);
    }
}

TEST(without_a_pool_all_default_pools_move_but_no_custom_or_dedicated_memory) {
    START(DISCRETE);
    const VmaPool custom = half_empty_pool(2, NULL);
    TAKE(KIB, .flags = DEDICATED);
    VmaAllocation movers[2];
    for (uint32_t i = 0; i < 2; ++i) {
        const VmaAllocation gap = TAKE(MIB, .types = 2 << i);
        movers[i] = TAKE(KIB, .types = 2 << i);
        release(gap);
    }
    CHECK_EQ(DEFRAGMENT().stats.allocationsMoved, 2);
    CHECK_EQ(offset_of(movers[0]) + offset_of(movers[1]), 0);
    CHECK_EQ(statistics_of(custom).unusedRangeCount, 8);
}

TEST(pools_with_no_block_or_only_empty_ones_have_nothing_to_do) {
    FOR_EACH_ALGORITHM(algorithm) {
        START(.granularity = 1024);
        const VmaPool pools[] = {NULL, POOL(), POOL(.blockSize = MIB, .minBlockCount = 3)};
        for (size_t i = 0; i < COUNT_OF(pools); ++i) {
            const Outcome outcome = DEFRAGMENT(algorithm, pools[i]);
            CHECK_EQ(outcome.passes, 0);
            CHECK(all_equal(&outcome.stats, 0, sizeof outcome.stats));
        }
    }
}

static Random chance;

static void ignore_a_fifth(VmaDefragmentationMove* move) {
    if (random_below(&chance, 5) == 0) {
        move->operation = VMA_DEFRAGMENTATION_MOVE_OPERATION_IGNORE;
    }
}

static void allocate_now_and_then(VmaDefragmentationMove* move) {
    (void)move;
    if (random_below(&chance, 10) == 0) {
        TAKE(256 * KIB + random_below(&chance, MIB));
    }
}

// Takes `total` bytes in sizes from `least` to `most`, and frees about 70% of them.
static void fragment(VmaPool pool, VkDeviceSize total, VkDeviceSize least, VkDeviceSize most) {
    VmaAllocation all[1024];
    size_t count = 0;
    for (VkDeviceSize taken = 0; taken < total; taken += info_of(all[count++]).size) {
        CHECK_LT(count, COUNT_OF(all));
        const VkDeviceSize size = (least + random_below(&chance, most - least + 1)) & ~63ULL;
        all[count] = TAKE(size, count % 3 ? BUFFER : OPTIMAL_IMAGE, .pool = pool);
    }
    for (size_t i = 0; i < count; ++i) {
        if (random_below(&chance, 10) < 7) {
            release(all[i]);
        }
    }
}

TEST(a_thinned_pool_releases_blocks_though_a_fifth_of_the_moves_are_ignored) {
    FOR_EACH_ALGORITHM(algorithm) {
        START(DISCRETE);
        chance.state = algorithm;
        const VmaPool pool = POOL(.blockSize = MIB);
        fragment(pool, 16 * MIB, 64 * KIB, 64 * KIB);
        const Outcome outcome =
            defragment((VmaDefragmentationInfo){algorithm, pool}, ignore_a_fifth);
        CHECK_GT(outcome.stats.allocationsMoved, 0);
        CHECK_GT(outcome.stats.deviceMemoryBlocksFreed, 0);
    }
}

TEST(thinned_default_pools_release_blocks_even_while_the_program_allocates) {
    const MoveJudge judges[] = {NULL, allocate_now_and_then};
    FOR_EACH_ALGORITHM(algorithm) {
        for (size_t i = 0; i < COUNT_OF(judges); ++i) {
            START(DISCRETE);
            test_context("algorithm %u, judge %zu", algorithm, i);
            chance.state = algorithm;
            fragment(NULL, 768 * MIB, 256 * KIB, 10 * MIB);
            const Outcome outcome = defragment((VmaDefragmentationInfo){algorithm}, judges[i]);
            CHECK_GT(outcome.stats.allocationsMoved, 0);
            CHECK_GT(outcome.stats.deviceMemoryBlocksFreed, 0);
        }
    }
}
