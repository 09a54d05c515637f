// Custom pools: their type, block counts, retention and names.
#include "allocations.h"

TEST(the_pool_alone_decides_the_memory_type) {
    START(DISCRETE);
    const VmaPool pool = POOL(READBACK_TYPE);
    CHECK_EQ(type_of(TAKE(KIB, .pool = pool, .usage = VMA_MEMORY_USAGE_GPU_ONLY, .required = LOCAL,
                          .types = 1 << LOCAL_TYPE)),
             READBACK_TYPE);
}

TEST(a_full_pool_does_not_fall_back) {
    START(DISCRETE);
    const VmaPool pool = POOL(LOCAL_TYPE, .blockSize = 5 * MIB / 2, .maxBlockCount = 1);
    TAKE(MIB, .pool = pool);
    TAKE(MIB, .pool = pool);
    CHECK_EQ(TRY(MIB, .pool = pool), OUT_OF_MEMORY);
    CHECK_EQ(sim_calls(sim, SIM_ALLOCATE_MEMORY), 1);
}

TEST(a_new_pool_has_exactly_its_least_number_of_blocks) {
    START(.info.flags = VMA_ALLOCATOR_CREATE_EXT_MEMORY_BUDGET_BIT);
    sim_set_budget(sim, 0, MIB, 0);
    vmaSetCurrentFrameIndex(allocator, 1);
    CHECK_EQ(blocks_in(POOL(.blockSize = MIB)), 0);
    CHECK_EQ(blocks_in(POOL(.blockSize = MIB, .minBlockCount = 3)), 3);
    CHECK_EQ(sim_usage(sim).bytes, 3 * MIB);
}

TEST(a_fixed_pool_has_blocks_of_exactly_its_size_without_limit) {
    START();
    const VmaPool pool = POOL(.blockSize = 1001);
    for (int i = 0; i < 100; ++i) {
        const VmaAllocation whole = TAKE(1001, .pool = pool);
        CHECK(!is_dedicated(whole));
        CHECK_EQ(block_of(whole).size, 1001);
    }
    CHECK_EQ(TRY(1002, .pool = pool), OUT_OF_MEMORY);
    CHECK_EQ(blocks_in(pool), 100);
}

TEST(a_flexible_pool_holds_dedicated_memory_beyond_its_block_limit) {
    START();
    const VmaPool pool = POOL(.maxBlockCount = 1);
    TAKE(16 * MIB, .pool = pool);
    CHECK(is_dedicated(TAKE(MIB, .pool = pool, .flags = DEDICATED)));
    CHECK_EQ(blocks_in(pool), 2);
    CHECK(is_dedicated(TAKE(20 * MIB, .pool = pool)));
    CHECK_EQ(statistics_of(pool).statistics.allocationBytes, 37 * MIB);
}

TEST(destroying_a_pool_releases_every_block_at_once) {
    START();
    TAKE(KIB);
    const VmaStatistics before = budget_of(0).statistics;
    const VmaPool pool = POOL(.blockSize = MIB, .minBlockCount = 2);
    VmaAllocation three[3];
    TAKE_EACH(three, MIB, .pool = pool);
    release_each(three, 3);
    destroy_pool(pool);
    CHECK_EQ(budget_of(0).statistics.blockCount, before.blockCount);
    CHECK_EQ(budget_of(0).statistics.blockBytes, before.blockBytes);
    CHECK_EQ(sim_usage(sim).memories, 1);
}

TEST(a_pool_keeps_one_empty_block_and_reuses_it) {
    START();
    const VmaPool pool = POOL(.blockSize = MIB);
    VmaAllocation three[3];
    TAKE_EACH(three, MIB, .pool = pool);
    release(three[0]);
    CHECK_EQ(blocks_in(pool), 3);
    release(three[1]);
    CHECK_EQ(blocks_in(pool), 2);
    release(three[2]);
    CHECK_EQ(blocks_in(pool), 1);
    TAKE(MIB, .pool = pool);
    CHECK_EQ(sim_calls(sim, SIM_ALLOCATE_MEMORY), 3);
}

TEST(blocks_fill_in_order_and_a_free_that_empties_nothing_releases_the_spare) {
    ON_EVERY_GPU() {
        const VmaPool pool = POOL(.blockSize = 2 * MIB, .minBlockCount = 2);
        VmaAllocation five[5];
        TAKE_EACH(five, MIB, .pool = pool);
        CHECK_EQ(blocks_in(pool), 3);
        CHECK_EQ(memory_of(five[0]), memory_of(five[1]));
        release_each(five, 2);
        CHECK_EQ(blocks_in(pool), 3);
        release(five[4]);
        CHECK_EQ(blocks_in(pool), 2);
        release_all();
        CHECK_EQ(blocks_in(pool), 2);

        TAKE_EACH(five, MIB, .pool = pool);
        release(five[4]);
        CHECK_EQ(blocks_in(pool), 3);
        release(five[0]);
        CHECK_EQ(blocks_in(pool), 2);
    }
}

TEST(over_budget_an_empty_block_is_released_unless_the_pool_needs_it) {
    START(.info.flags = VMA_ALLOCATOR_CREATE_EXT_MEMORY_BUDGET_BIT);
    const VmaPool pool = POOL(.blockSize = MIB);
    const VmaPool pinned = POOL(.blockSize = MIB, .minBlockCount = 1);
    TAKE(KIB, .pool = pool);
    TAKE(KIB, .pool = pinned);
    TAKE(KIB);
    sim_set_budget(sim, 0, MIB, 0);
    vmaSetCurrentFrameIndex(allocator, 1);
    release_all();
    CHECK_EQ(blocks_in(pinned), 1);
    CHECK_EQ(blocks_in(NULL), 1);
}

TEST(a_pools_name_is_copied_and_null_clears_it) {
    START();
    const VmaPool pool = POOL();
    const char* name = "";
    vmaGetPoolName(allocator, pool, &name);
    CHECK_EQ(name, NULL);

    char text[] = "terrain";
    vmaSetPoolName(allocator, pool, text);
    text[0] = 'X';
    vmaGetPoolName(allocator, pool, &name);
    CHECK_STR_EQ(name, "terrain");

    vmaSetPoolName(allocator, pool, NULL);
    vmaGetPoolName(allocator, pool, &name);
    CHECK_EQ(name, NULL);
}
