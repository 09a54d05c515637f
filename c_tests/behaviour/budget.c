// Heap limits, the driver's limits, and budgets.
#include "allocations.h"

static void start_with_budget(VkDeviceSize budget) {
    START(.info.flags = VMA_ALLOCATOR_CREATE_EXT_MEMORY_BUDGET_BIT);
    sim_set_budget(sim, 0, budget, 0);
    vmaSetCurrentFrameIndex(allocator, 1);
}

TEST(a_heap_limit_can_be_filled_to_the_byte_and_no_further) {
    const VkDeviceSize limit = 100 * MIB;
    START(.info.pHeapSizeLimit = &limit);
    VmaAllocation dedicated[2], pooled[18];
    TAKE_EACH(dedicated, 5 * MIB, .flags = DEDICATED);
    const VmaPool pool = POOL(.blockSize = 10 * MIB);
    TAKE_EACH(pooled, 5 * MIB, .pool = pool);
    CHECK_EQ(TRY(128, .pool = pool), OUT_OF_MEMORY);
    CHECK_EQ(TRY(128), OUT_OF_MEMORY);
    CHECK_EQ(sim_usage(sim).peak_bytes, limit);
}

TEST(a_heap_limit_lowers_the_reported_size_the_budget_and_the_block_size) {
    const VkDeviceSize limits[] = {80 * MIB, VK_WHOLE_SIZE, 4 * GIB};
    const SimGpu gpu = sim_gpu(DISCRETE);
    START(DISCRETE, .info.pHeapSizeLimit = limits);
    const VkPhysicalDeviceMemoryProperties* memory;
    vmaGetMemoryProperties(allocator, &memory);
    CHECK_EQ(memory->memoryHeaps[LOCAL_HEAP].size, 80 * MIB);
    CHECK_EQ(memory->memoryHeaps[HOST_HEAP].size, gpu.heaps[HOST_HEAP].size);
    CHECK_EQ(memory->memoryHeaps[WINDOW_HEAP].size, gpu.heaps[WINDOW_HEAP].size);
    CHECK_EQ(budget_of(LOCAL_HEAP).budget, 64 * MIB);
    CHECK_EQ(statistics_of(POOL(LOCAL_TYPE, .minBlockCount = 1)).statistics.blockBytes, 10 * MIB);
}

TEST(the_driver_is_never_asked_for_more_than_a_heap) {
    START();
    CHECK_EQ(TRY(8 * GIB + 1), OUT_OF_MEMORY);
    CHECK_EQ(TRY(KIB, .pool = POOL(.blockSize = 9 * GIB)), OUT_OF_MEMORY);
    CHECK_EQ(sim_calls(sim, SIM_ALLOCATE_MEMORY), 0);
}

TEST(a_request_above_the_largest_allocation_is_the_drivers_to_grant_or_refuse) {
    SimGpu gpu = *one_type(LOCAL);
    gpu.max_allocation_size = 4 * GIB;
    START(.custom_gpu = &gpu, .driver.grants_oversized_memory = true);
    CHECK_EQ(block_of(TAKE(5 * GIB)).size, 5 * GIB);

    START(.custom_gpu = &gpu);
    CHECK_EQ(TRY(4 * GIB + 1), OUT_OF_MEMORY);
    CHECK_EQ(TRY(4 * GIB + 1, .pool = POOL()), OUT_OF_MEMORY);
    CHECK_EQ(sim_calls(sim, SIM_ALLOCATE_MEMORY), 2);
    TAKE(4 * GIB);
}

TEST(the_driver_is_never_asked_for_more_blocks_than_it_allows) {
    START(.max_allocation_count = 4);
    VmaAllocation all[4];
    TAKE_EACH(all, KIB, .flags = DEDICATED);
    CHECK_EQ(TRY(KIB), OUT_OF_MEMORY);
    CHECK_EQ(TRY(KIB, .pool = POOL(.blockSize = MIB)), OUT_OF_MEMORY);
    CHECK_EQ(TRY(KIB, .pool = POOL(), .flags = DEDICATED), VK_ERROR_TOO_MANY_OBJECTS);
    release(all[0]);
    TAKE(KIB);
}

TEST(the_config_may_leave_both_guards_to_the_driver) {
    const SimGpu gpu = sim_gpu_with_one_type(GIB, LOCAL);
    START(.custom_gpu = &gpu, .max_allocation_count = 1,
          .driver = {VK_API_VERSION_1_0, .tolerate_violations = true},
          .config.flags =
              VMAX_CONFIG_IGNORE_ALLOCATION_COUNT_LIMIT_BIT | VMAX_CONFIG_IGNORE_HEAP_SIZE_BIT);
    CHECK_EQ(TRY(GIB + 1, .flags = DEDICATED), OUT_OF_MEMORY);
    CHECK_CONTAINS(sim_take_violation(sim), "exceeds the heap");
    TAKE(KIB, .flags = DEDICATED);
    TAKE(KIB, .flags = DEDICATED);
    CHECK_CONTAINS(sim_take_violation(sim), "maxMemoryAllocationCount");
}

TEST(without_the_extension_the_budget_is_four_fifths_and_usage_is_our_blocks) {
    ON_EVERY_GPU() {
        TAKE(MIB, .usage = VMA_MEMORY_USAGE_GPU_ONLY);
        TAKE(MIB, .usage = VMA_MEMORY_USAGE_CPU_ONLY, .flags = DEDICATED);
        for (uint32_t heap = 0; heap < gpu->heap_count; ++heap) {
            CHECK_EQ(budget_of(heap).budget, gpu->heaps[heap].size * 8 / 10);
            CHECK_EQ(budget_of(heap).usage, sim_usage(sim).heap_bytes[heap]);
        }
        CHECK_EQ(sim_calls(sim, SIM_QUERY_BUDGET), 0);
    }
}

TEST(the_drivers_budget_is_fetched_at_creation_and_each_frame) {
    START(.info.flags = VMA_ALLOCATOR_CREATE_EXT_MEMORY_BUDGET_BIT);
    CHECK_EQ(budget_of(0).budget, 8 * GIB);
    sim_set_budget(sim, 0, GIB, 100 * MIB);
    vmaSetCurrentFrameIndex(allocator, 1);
    CHECK_EQ(budget_of(0).budget, GIB);
    CHECK_EQ(budget_of(0).usage, 100 * MIB);
}

TEST(usage_follows_our_blocks_between_fetches) {
    start_with_budget(GIB);
    const VmaAllocation early = TAKE(3 * MIB, .flags = DEDICATED);
    sim_set_budget(sim, 0, GIB, 100 * MIB);
    vmaSetCurrentFrameIndex(allocator, 2);
    TAKE(MIB, .flags = DEDICATED);
    CHECK_EQ(budget_of(0).usage, 104 * MIB);
    release(early);
    CHECK_EQ(budget_of(0).usage, 101 * MIB);
}

TEST(the_budget_is_fetched_again_after_thirty_calls_even_without_frames) {
    const VkFlags flags[] = {0, DEDICATED};
    for (size_t i = 0; i < COUNT_OF(flags); ++i) {
        start_with_budget(GIB);
        TAKE(KIB);
        sim_set_budget(sim, 0, 2 * GIB, 0);
        for (int pair = 0; pair < 15; ++pair) {
            release(TAKE(KIB, .flags = flags[i]));
        }
        CHECK_EQ(budget_of(0).budget, 2 * GIB);
    }
}

TEST(the_budget_is_above_zero_and_within_the_heap_whatever_the_driver_says) {
    start_with_budget(0);
    CHECK_EQ(budget_of(0).budget, 8 * GIB * 8 / 10);
    start_with_budget(9 * GIB);
    CHECK_EQ(budget_of(0).budget, 8 * GIB);
}

TEST(without_the_flag_the_budget_may_be_exceeded) {
    start_with_budget(10 * MIB);
    TAKE(8 * MIB);
    TAKE(8 * MIB, .flags = DEDICATED);
    TAKE(8 * MIB, .pool = POOL());
    TAKE(8 * MIB, .pool = POOL(.blockSize = 64 * MIB, .minBlockCount = 1));
    CHECK_GT(budget_of(0).usage, budget_of(0).budget);
}

TEST(within_budget_holds_on_every_path_to_new_memory) {
    enum { SHARED, LARGE, ASKED_DEDICATED, PREFERRED_DEDICATED, FLEXIBLE, FIXED, PATHS };
    for (int path = SHARED; path < PATHS; ++path) {
        start_with_budget(400 * MIB);
        test_context("path %d", path);
        sim_set_resource_rules(
            sim, &(SimResourceRules){.prefers_dedicated = path == PREFERRED_DEDICATED});
        const Want want = {
            path == LARGE ? 150 * MIB : 7 * MIB,
            .flags = WITHIN_BUDGET | (path == ASKED_DEDICATED ? DEDICATED : 0),
            .pool = path < FLEXIBLE ? NULL : POOL(.blockSize = path == FIXED ? 64 * MIB : 0),
        };
        VkResult result;
        while ((result = try_take(want, NULL)) == VK_SUCCESS) {
            CHECK_LE(sim_usage(sim).peak_bytes, 400 * MIB);
        }
        CHECK_EQ(result, OUT_OF_MEMORY);
        CHECK_GE(statistics_of(NULL).statistics.allocationBytes, 300 * MIB);
    }
}

TEST(within_budget_counts_all_dedicated_pages_together) {
    start_with_budget(10 * MIB);
    VmaAllocation pages[3];
    CHECK_EQ(vmaAllocateMemoryPages(allocator, &(VkMemoryRequirements){4 * MIB, 1, 1},
                                    &(VmaAllocationCreateInfo){WITHIN_BUDGET | DEDICATED}, 3, pages,
                                    NULL),
             OUT_OF_MEMORY);
    CHECK_LE(sim_usage(sim).peak_bytes, 10 * MIB);
}

TEST(within_budget_still_uses_existing_blocks_and_other_heaps) {
    START(DISCRETE, .info.flags = VMA_ALLOCATOR_CREATE_EXT_MEMORY_BUDGET_BIT);
    const VmaAllocation first = TAKE(KIB, .preferred = LOCAL);
    sim_set_budget(sim, LOCAL_HEAP, 1, 0);
    vmaSetCurrentFrameIndex(allocator, 1);
    CHECK_EQ(memory_of(TAKE(KIB, .preferred = LOCAL, .flags = WITHIN_BUDGET)), memory_of(first));
    CHECK_EQ(type_of(TAKE(MIB, .preferred = LOCAL, .flags = WITHIN_BUDGET | DEDICATED)),
             WINDOW_TYPE);
}
