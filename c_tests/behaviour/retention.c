// What default pools learn to keep, and when they give it back.
#include "fixture.h"

#include <time.h>

enum { WARM_UP_BURSTS = 12 };

static void burst(Want want) {
    VmaAllocation uploads[100];
    want.size = want.size ? want.size : 2 * MIB;
    take_each(uploads, want.size > 2 * MIB ? 3 : COUNT_OF(uploads), want);
    release_all();
}

static void learn(Want want) {
    for (int i = 0; i < WARM_UP_BURSTS; ++i) {
        burst(want);
    }
}

static uint64_t driver_calls_of_another_burst(Want want) {
    const uint64_t before = sim_calls(sim, SIM_ALLOCATE_MEMORY) + sim_calls(sim, SIM_FREE_MEMORY);
    burst(want);
    return sim_calls(sim, SIM_ALLOCATE_MEMORY) + sim_calls(sim, SIM_FREE_MEMORY) - before;
}

PROMISE(a_program_that_loads_once_gets_its_memory_back_as_it_frees) {
    START();
    burst((Want){0});
    CHECK_EQ(blocks_in(NULL), 1);
}

PROMISE(repeated_bursts_soon_stop_reaching_the_driver) {
    START();
    learn((Want){0});
    CHECK_EQ(driver_calls_of_another_burst((Want){0}), 0);
    CHECK_LE(sim_usage(sim).bytes, 2 * 200 * MIB);
}

PROMISE(a_larger_burst_than_those_before_is_learned_at_once) {
    START();
    learn((Want){.size = MIB / 2});
    burst((Want){0});
    CHECK_EQ(driver_calls_of_another_burst((Want){0}), 0);
}

PROMISE(bursts_of_large_staging_buffers_stop_reaching_the_driver) {
    START(DISCRETE);
    const Want staging = {200 * MIB, .usage = VMA_MEMORY_USAGE_AUTO, .flags = SEQUENTIAL_WRITE,
                          .resource_usage = VK_BUFFER_USAGE_TRANSFER_SRC_BIT};
    learn(staging);
    CHECK_EQ(driver_calls_of_another_burst(staging), 0);
}

PROMISE(dedicated_memory_is_never_retained) {
    START();
    learn((Want){.flags = DEDICATED});
    CHECK_EQ(blocks_in(NULL), 0);
}

PROMISE(a_custom_pool_learns_only_if_told_to) {
    START();
    const VmaPool pool = POOL(.blockSize = 8 * MIB);
    learn((Want){.pool = pool});
    CHECK_EQ(blocks_in(pool), 1);
    CHECK_VK(vmaxConfigurePool(allocator, pool,
                               &(VmaxPoolSettings){VMAX_STRUCTURE_TYPE_POOL_SETTINGS,
                                                   .retention = VMAX_RETENTION_LEARNED}));
    learn((Want){.pool = pool});
    CHECK_EQ(driver_calls_of_another_burst((Want){.pool = pool}), 0);
}

PROMISE(spare_blocks_serve_never_allocate) {
    START();
    learn((Want){0});
    CHECK_EQ(driver_calls_of_another_burst((Want){.flags = NEVER_ALLOCATE}), 0);
}

PROMISE(spare_and_reserved_blocks_make_way_before_a_request_fails) {
    const VkDeviceSize limit = 2 * GIB;
    for (int reserved = 0; reserved < 2; ++reserved) {
        START(DISCRETE, .info.pHeapSizeLimit = (VkDeviceSize[]){limit, limit, limit});
        if (reserved) {
            CHECK_VK(vmaxReserveMemory(allocator, default_pool(PLAIN_TYPE), 200 * MIB));
        } else {
            learn((Want){.types = 1 << PLAIN_TYPE});
        }
        TAKE(limit, .types = 1 << UPLOAD_TYPE);
        CHECK_EQ(blocks_in(NULL), 1);
    }
}

PROMISE(spare_blocks_make_way_when_the_driver_or_the_block_count_runs_out) {
    START();
    learn((Want){0});
    TAKE(4 * GIB - MIB, .flags = DEDICATED);
    TAKE(4 * GIB - MIB, .flags = DEDICATED);

    START(.max_allocation_count = 20);
    learn((Want){0});
    VmaAllocation twenty[20];
    TAKE_EACH(twenty, KIB, .flags = DEDICATED);
}

PROMISE(spare_blocks_go_at_once_under_budget_pressure) {
    START(.info.flags = VMA_ALLOCATOR_CREATE_EXT_MEMORY_BUDGET_BIT);
    learn((Want){0});
    sim_set_budget(sim, 0, GIB, GIB);
    vmaSetCurrentFrameIndex(allocator, 1);
    CHECK_EQ(blocks_in(NULL), 0);
}

PROMISE(spare_blocks_make_way_for_a_request_that_must_stay_within_budget) {
    START(.info.flags = VMA_ALLOCATOR_CREATE_EXT_MEMORY_BUDGET_BIT);
    sim_set_budget(sim, 0, GIB, 0);
    vmaSetCurrentFrameIndex(allocator, 1);
    learn((Want){0});
    TAKE(GIB - MIB, .flags = WITHIN_BUDGET);
    CHECK_LE(sim_usage(sim).bytes, GIB);
}

static void wait_a_tenth_of_a_second(void) {
    nanosleep(&(struct timespec){.tv_nsec = 100000000}, NULL);
}

// The allowance decays in real time, so this one promise covers all of it.
PROMISE(unused_blocks_go_back_after_some_seconds_in_a_frame_and_never_in_a_getter) {
    START(DISCRETE);
    learn((Want){0});
    const uint32_t learned = blocks_in(NULL);
    CHECK_GT(learned, 2);
    for (int tenths = 0; tenths < 55; ++tenths) {
        wait_a_tenth_of_a_second();
        CHECK_EQ(budget_of(HOST_HEAP).statistics.blockCount, learned);
        CHECK_EQ(blocks_in(NULL), learned);
    }
    for (uint32_t frame = 0; blocks_in(NULL) > 1; ++frame) {
        CHECK_LT(frame, 600);
        vmaSetCurrentFrameIndex(allocator, frame);
        wait_a_tenth_of_a_second();
    }
}
