// When a request gets dedicated memory, an existing block or a new one, and how large that is.
#include "allocations.h"

TEST(a_dedicated_allocation_is_exactly_its_block) {
    START(DISCRETE);
    for (Kind kind = BUFFER; kind <= RAW; ++kind) {
        const VmaAllocation allocation = TAKE(1000, kind, .flags = DEDICATED);
        CHECK(is_dedicated(allocation));
        CHECK_EQ(offset_of(allocation), 0);
        CHECK_EQ(info_of(allocation).size, 1000);
        CHECK_EQ(block_of(allocation).size, 1000);
        release(allocation);
        CHECK_EQ(sim_usage(sim).memories, 0);
    }
}

TEST(the_driver_gets_the_dedicated_memory_it_prefers_or_requires) {
    for (Kind kind = BUFFER; kind <= FOR_IMAGE; ++kind) {
        START(.driver.resources.prefers_dedicated = true);
        CHECK(is_dedicated(TAKE(KIB, kind)));
        START(.driver.resources.requires_dedicated = true);
        CHECK(is_dedicated(TAKE(KIB, kind)));
    }
}

TEST(a_preference_for_dedicated_memory_yields_and_a_requirement_does_not) {
    START();
    const VmaAllocation neighbour = TAKE(KIB);
    const VmaPool fixed = POOL(.blockSize = MIB);
    sim_inject(sim, (SimFault){SIM_ALLOCATE_MEMORY, 1, .persistent = true});

    sim_set_resource_rules(sim, &(SimResourceRules){.requires_dedicated = true});
    CHECK_EQ(TRY(KIB), OUT_OF_MEMORY);
    sim_set_resource_rules(sim, &(SimResourceRules){.prefers_dedicated = true});
    CHECK_EQ(memory_of(TAKE(KIB)), memory_of(neighbour));
    sim_clear_faults(sim);
    CHECK(!is_dedicated(TAKE(KIB, .flags = NEVER_ALLOCATE)));
    CHECK(!is_dedicated(TAKE(KIB, .pool = fixed)));
}

TEST(a_preference_is_ignored_once_three_quarters_of_the_allocation_count_are_used) {
    START(.max_allocation_count = 16, .driver.resources.prefers_dedicated = true);
    for (int i = 0; i < 100; ++i) {
        CHECK_EQ(is_dedicated(TAKE(KIB)), i <= 12);
    }
}

TEST(more_than_half_the_preferred_block_size_is_dedicated) {
    START(.custom_gpu = one_type(LOCAL));
    const VmaPool flexible = POOL();
    CHECK(!is_dedicated(TAKE(128 * MIB)));
    CHECK(is_dedicated(TAKE(128 * MIB + 1)));
    CHECK(!is_dedicated(TAKE(128 * MIB, .pool = flexible)));
    CHECK(is_dedicated(TAKE(128 * MIB + 1, .pool = flexible)));
}

TEST(a_buffer_larger_than_any_block_starts_at_zero) {
    START();
    TAKE(KIB);
    CHECK_EQ(offset_of(TAKE(300 * MIB)), 0);
}

TEST(an_odd_size_lands_in_a_larger_shared_block) {
    ON_EVERY_GPU() {
        const VmaAllocation allocation = TAKE(22921);
        CHECK(!is_dedicated(allocation));
        CHECK_EQ(info_of(allocation).size, 22921);
        CHECK_GT(block_of(allocation).size, 22921);
    }
}

static VkDeviceSize preferred_block_size(void) {
    const VmaPool pool = POOL(.minBlockCount = 1);
    return statistics_of(pool).statistics.blockBytes;
}

TEST(the_preferred_block_size_is_an_eighth_of_a_small_heap_and_settable_for_a_large_one) {
    START();
    CHECK_EQ(preferred_block_size(), 256 * MIB);
    START(.info.preferredLargeHeapBlockSize = 1000001);
    CHECK_EQ(preferred_block_size(), 1000032);
    SimGpu gpu = sim_gpu_with_one_type(GIB, LOCAL);
    START(.custom_gpu = &gpu, .info.preferredLargeHeapBlockSize = MIB);
    CHECK_EQ(preferred_block_size(), 128 * MIB);
    gpu.heaps[0].size = GIB + 1;
    START(.custom_gpu = &gpu);
    CHECK_EQ(preferred_block_size(), 256 * MIB);
}

TEST(the_config_moves_both_thresholds_of_the_preferred_block_size) {
    START(.config.smallHeapMaxSize = 8 * GIB);
    CHECK_EQ(preferred_block_size(), GIB);
    START(.config.defaultLargeHeapBlockSize = 64 * MIB);
    CHECK_EQ(preferred_block_size(), 64 * MIB);
    START(.config.defaultLargeHeapBlockSize = 64 * MIB, .info.preferredLargeHeapBlockSize = MIB);
    CHECK_EQ(preferred_block_size(), MIB);
}

TEST(a_flexible_pool_doubles_its_blocks_up_to_the_preferred_size) {
    START();
    const VmaPool pool = POOL();
    const VkDeviceSize sizes[] = {32 * MIB, 64 * MIB, 128 * MIB, 256 * MIB, 256 * MIB};
    for (size_t block = 0; block < COUNT_OF(sizes); ++block) {
        for (VkDeviceSize filled = 0; filled < sizes[block]; filled += 16 * MIB) {
            CHECK_EQ(block_of(TAKE(16 * MIB, .pool = pool)).size, sizes[block]);
        }
        CHECK_EQ(blocks_in(pool), block + 1);
    }
}

TEST(a_flexible_pools_new_block_holds_the_request_twice) {
    START();
    CHECK_EQ(block_of(TAKE(40 * MIB, .pool = POOL())).size, 128 * MIB);
}

TEST(a_default_pool_starts_small_and_grows_in_small_steps) {
    START();
    CHECK_EQ(block_of(TAKE(KIB)).size, 2 * MIB);
    for (VkDeviceSize live = MIB; live < 2 * GIB; live += MIB) {
        CHECK_LE(block_of(TAKE(MIB)).size, 64 * MIB);
        CHECK_LE(sim_usage(sim).bytes, live + live / 8 + 6 * MIB);
    }
    CHECK_LE(blocks_in(NULL), 100);
}

TEST(a_block_size_that_the_program_has_chosen_is_reached) {
    START(.info.preferredLargeHeapBlockSize = 128 * MIB);
    VmaAllocation many[1500];
    TAKE_EACH(many, MIB);
    CHECK_EQ(block_of(many[COUNT_OF(many) - 1]).size, 128 * MIB);
}

TEST(a_large_request_gets_a_block_of_its_own_size_that_small_ones_do_not_pin) {
    START();
    const VmaAllocation large = TAKE(40 * MIB + KIB);
    CHECK_EQ(block_of(large).size, 40 * MIB + KIB);
    const VkDeviceMemory memory = memory_of(large);
    release(large);
    CHECK_EQ(memory_of(TAKE(30 * MIB)), memory);
    CHECK_NE(memory_of(TAKE(KIB)), memory);
    CHECK_EQ(memory_of(TAKE(9 * MIB, .flags = NEVER_ALLOCATE)), memory);
}

TEST(staging_and_readback_buffers_do_not_get_the_dedicated_memory_that_the_driver_prefers) {
    START(DISCRETE, .driver.resources.prefers_dedicated = true);
    CHECK(!is_dedicated(TAKE(64 * MIB, .resource_usage = VK_BUFFER_USAGE_TRANSFER_SRC_BIT)));
    CHECK(!is_dedicated(TAKE(64 * MIB, .types = 1 << READBACK_TYPE)));
    CHECK(is_dedicated(TAKE(64 * MIB, .types = 1 << LOCAL_TYPE)));
    CHECK(is_dedicated(TAKE(64 * MIB, OPTIMAL_IMAGE)));
}

TEST(a_block_that_is_refused_with_any_error_is_asked_for_again_in_a_smaller_size) {
    const VkResult errors[] = {OUT_OF_MEMORY, VK_ERROR_OUT_OF_HOST_MEMORY, VK_ERROR_UNKNOWN,
                               VK_ERROR_INVALID_EXTERNAL_HANDLE};
    for (size_t i = 0; i < 2 * COUNT_OF(errors); ++i) {
        START();
        const VmaPool pool = i % 2 ? POOL() : default_pool(0);
        const SimFault refusal = {SIM_ALLOCATE_MEMORY, 1, false, errors[i / 2]};
        sim_inject(sim, refusal);
        CHECK(!is_dedicated(TAKE(KIB, .pool = pool)));
        sim_inject(sim, refusal);
        CHECK_VK(vmaxReserveMemory(allocator, pool, 100 * MIB));
    }
}

TEST(a_refused_block_is_halved_down_to_the_size_of_the_request) {
    const VkDeviceSize limit = 2 * GIB;
    START(.info.pHeapSizeLimit = &limit);
    const VmaPool pool = POOL(.minBlockCount = 1);
    TAKE(128 * MIB, .pool = pool);
    TAKE(128 * MIB, .pool = pool);
    sim_inject(sim, (SimFault){SIM_ALLOCATE_MEMORY, 1});
    CHECK_EQ(block_of(TAKE(100 * MIB, .pool = pool)).size, 128 * MIB);

    TAKE(limit - sim_usage(sim).bytes - 30 * MIB, .flags = DEDICATED);
    CHECK_EQ(block_of(TAKE(30 * MIB, .pool = pool)).size, 30 * MIB);
}

TEST(a_new_block_shrinks_to_stay_within_the_budget) {
    START(.info.flags = VMA_ALLOCATOR_CREATE_EXT_MEMORY_BUDGET_BIT);
    sim_set_budget(sim, 0, 100 * MIB, 0);
    vmaSetCurrentFrameIndex(allocator, 1);
    CHECK_EQ(block_of(TAKE(40 * MIB, .pool = POOL())).size, 64 * MIB);
}

TEST(never_allocate_uses_only_blocks_that_exist) {
    START();
    const VmaPool pools[] = {NULL, POOL(), POOL(.blockSize = 4 * MIB)};
    for (size_t i = 0; i < COUNT_OF(pools); ++i) {
        CHECK_EQ(TRY(MIB, .pool = pools[i], .flags = NEVER_ALLOCATE), OUT_OF_MEMORY);
        const VmaAllocation first = TAKE(MIB, .pool = pools[i]);
        CHECK_EQ(memory_of(TAKE(MIB, .pool = pools[i], .flags = NEVER_ALLOCATE)), memory_of(first));
        TAKE(MIB, .pool = pools[i], .flags = NEVER_ALLOCATE);
        CHECK_EQ(TRY(200 * MIB, .pool = pools[i], .flags = NEVER_ALLOCATE), OUT_OF_MEMORY);
        CHECK_EQ(sim_calls(sim, SIM_ALLOCATE_MEMORY), i + 1);
    }
}
