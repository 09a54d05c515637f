// Seeded runs in which both libraries must give the same codes, types and counts.
//
// The libraries place allocations differently, so each run sets up a situation in which the outcome
// does not depend on that. differences.c has everything that these runs steer clear of.
#include "sides.h"

enum { STEPS = 2000, MOST_LIVE = 150 };

static Random chance;

static uint64_t below(uint64_t bound) {
    return random_below(&chance, bound);
}

static VkFlags sometimes(VkFlags flag) {
    return below(8) == 0 ? flag : 0;
}

static void compare_counts(const SimGpu* gpu, bool blocks_too) {
    static VmaTotalStatistics all[SIDES];
    VmaBudget budgets[SIDES][VK_MAX_MEMORY_HEAPS];
    FOR_EACH_SIDE(side) {
        CALL(side, vmaCalculateStatistics, &all[side]);
        CALL(side, vmaGetHeapBudgets, budgets[side]);
    }
    for (uint32_t type = 0; type < gpu->type_count; ++type) {
        const VmaDetailedStatistics* ours = &all[OURS].memoryType[type];
        const VmaDetailedStatistics* peers = &all[PEER].memoryType[type];
        CHECK_EQ(ours->statistics.allocationCount, peers->statistics.allocationCount);
        CHECK_EQ(ours->statistics.allocationBytes, peers->statistics.allocationBytes);
        CHECK_EQ(ours->allocationSizeMin, peers->allocationSizeMin);
        CHECK_EQ(ours->allocationSizeMax, peers->allocationSizeMax);
        CHECK(!blocks_too || ours->statistics.blockCount == peers->statistics.blockCount);
    }
    for (uint32_t heap = 0; heap < gpu->heap_count; ++heap) {
        CHECK_EQ(budgets[OURS][heap].budget, budgets[PEER][heap].budget);
        CHECK(!blocks_too || budgets[OURS][heap].usage == budgets[PEER][heap].usage);
    }
    CHECK_EQ(sim_usage(sides[OURS].sim).buffers, sim_usage(sides[PEER].sim).buffers);
    CHECK_EQ(sim_usage(sides[OURS].sim).images, sim_usage(sides[PEER].sim).images);
}

// Calls `allocate` or frees, and closes the sides. Both successes and failures must occur.
static void run(const SimGpu* gpu, VkResult (*allocate)(void), bool blocks_too) {
    unsigned failures = 0, successes = 0;
    chance.state = (uint64_t)(gpu - SIM_GPUS);
    for (int step = 0; step < STEPS; ++step) {
        test_context("%s, step %d", gpu->id, step);
        if (kept_count() < MOST_LIVE && (kept_count() == 0 || below(5) < 3)) {
            *(allocate() == VK_SUCCESS ? &successes : &failures) += 1;
        } else {
            release_both(below(2) ? 0 : below(kept_count()));
        }
        compare_counts(gpu, blocks_too);
    }
    CHECK(successes > 0 && failures > 0);
    close_sides();
}

// Now and then one that must fail. Its size is a multiple of 256, which the peer never rounds.
static Request any_request(void) {
    static const VkFlags accesses[] = {0, VMA_ALLOCATION_CREATE_HOST_ACCESS_RANDOM_BIT,
                                       VMA_ALLOCATION_CREATE_HOST_ACCESS_SEQUENTIAL_WRITE_BIT};
    Request request = {(Kind)below(KINDS)};
    request.size = 256 * below(1 + (256 >> below(8)));
    request.resource_usage = below(2) ? VK_IMAGE_USAGE_SAMPLED_BIT : 0;
    VmaAllocationCreateInfo* info = &request.info;
    info->usage = (VmaMemoryUsage)below(VMA_MEMORY_USAGE_AUTO_PREFER_HOST + 1);
    info->flags = accesses[below(COUNT_OF(accesses))];
    if (info->flags != 0 || info->usage < VMA_MEMORY_USAGE_AUTO) {
        info->flags |= sometimes(VMA_ALLOCATION_CREATE_MAPPED_BIT);
    }
    info->flags |= sometimes(VMA_ALLOCATION_CREATE_DEDICATED_MEMORY_BIT);
    info->requiredFlags = sometimes((VkFlags)below(32));
    info->preferredFlags = sometimes((VkFlags)below(256));
    info->memoryTypeBits = sometimes((VkFlags)below(1 << 16));
    return request;
}

static const Pool* pool;

static VkResult allocate_anywhere(void) {
    Request request = any_request();
    request.pool = below(4) == 0 ? pool : NULL;
    if (request.info.flags & VMA_ALLOCATION_CREATE_DEDICATED_MEMORY_BIT) {
        request.info.flags |= sometimes(VMA_ALLOCATION_CREATE_NEVER_ALLOCATE_BIT);
    }
    return request_alike(request)->result;
}

TEST(default_and_flexible_pools_give_the_same_answers) {
    FOR_EACH_GPU(gpu) {
        open_sides(gpu, (VmaAllocatorCreateInfo){0});
        pool = create_pool((VmaPoolCreateInfo){0});
        run(gpu, allocate_anywhere, false);
    }
}

static VkResult allocate_dedicated(void) {
    Request request = any_request();
    request.info.flags |= VMA_ALLOCATION_CREATE_DEDICATED_MEMORY_BIT;
    request.info.flags |= sometimes(VMA_ALLOCATION_CREATE_WITHIN_BUDGET_BIT);
    return request_alike(request)->result;
}

TEST(full_heaps_give_the_same_fallbacks_and_failures) {
    const VkDeviceSize limits[] = {256 * KIB, 512 * KIB, 128 * KIB};
    FOR_EACH_GPU(gpu) {
        CHECK_LE(gpu->heap_count, COUNT_OF(limits));
        open_sides(gpu, (VmaAllocatorCreateInfo){.pHeapSizeLimit = limits});
        run(gpu, allocate_dedicated, true);
    }
}

static VkResult allocate_a_slot(void) {
    Request request = any_request();
    request.size = 64 * KIB;
    request.pool = pool;
    return request_alike(request)->result;
}

TEST(a_fixed_pool_of_equal_slots_runs_full_at_the_same_moments) {
    FOR_EACH_GPU(gpu) {
        open_sides(gpu, (VmaAllocatorCreateInfo){0});
        pool = create_pool((VmaPoolCreateInfo){.blockSize = 512 * KIB, .maxBlockCount = 4});
        run(gpu, allocate_a_slot, false);
    }
}

static VkResult allocate_in_the_ring(void) {
    const Answer* answers = request_alike((Request){BUFFER, 1 + below(8 * KIB), .pool = pool});
    CHECK_EQ(answers[OURS].info.allocationInfo.offset, answers[PEER].info.allocationInfo.offset);
    return answers->result;
}

TEST(a_linear_pool_gives_the_same_offsets) {
    FOR_EACH_GPU(gpu) {
        open_sides(gpu, (VmaAllocatorCreateInfo){0});
        pool = create_pool(
            (VmaPoolCreateInfo){0, VMA_POOL_CREATE_LINEAR_ALGORITHM_BIT, 100 * KIB, 1, 1});
        run(gpu, allocate_in_the_ring, true);
    }
}

TEST(pools_are_accepted_and_refused_alike) {
    FOR_EACH_GPU(gpu) {
        for (uint32_t type = 0; type <= gpu->type_count; ++type) {
            open_sides(gpu, (VmaAllocatorCreateInfo){0});
            for (size_t counts = 0; counts < 9; ++counts) {
                pool = create_pool((VmaPoolCreateInfo){type, 0, 0, counts / 3, counts % 3});
                CHECK_EQ(pool->result[OURS], pool->result[PEER]);
                compare_counts(gpu, true);
            }
            close_sides();
        }
    }
}

TEST(virtual_blocks_give_the_same_lowest_offsets) {
    VmaVirtualBlock blocks[SIDES];
    VmaVirtualAllocation slots[MOST_LIVE][SIDES] = {0};
    chance.state = 1;
    FOR_EACH_SIDE(side) {
        const VmaVirtualBlockCreateInfo info = {.size = 50000};
        CHECK_VK(sides[side].api->vmaCreateVirtualBlock_(&info, &blocks[side]));
    }
    for (int step = 0; step < 10 * STEPS; ++step) {
        VmaVirtualAllocation* slot = slots[below(MOST_LIVE)];
        VmaVirtualAllocationCreateInfo info = {
            .flags = VMA_VIRTUAL_ALLOCATION_CREATE_STRATEGY_MIN_OFFSET_BIT};
        info.size = 1 + below(800);
        info.alignment = 1ULL << below(8);
        VkDeviceSize offsets[SIDES];
        VkResult results[SIDES];
        FOR_EACH_SIDE(side) {
            const Api* api = sides[side].api;
            api->vmaVirtualFree_(blocks[side], slot[side]);
            results[side] =
                api->vmaVirtualAllocate_(blocks[side], &info, &slot[side], &offsets[side]);
        }
        CHECK_EQ(results[OURS], results[PEER]);
        CHECK_EQ(offsets[OURS], offsets[PEER]);
    }
    FOR_EACH_SIDE(side) {
        sides[side].api->vmaClearVirtualBlock_(blocks[side]);
        sides[side].api->vmaDestroyVirtualBlock_(blocks[side]);
    }
}
