// Which empty blocks default pools keep, and when they give them back.
#include "allocations.h"

// Returns the most blocks that any of the frames released.
static uint64_t run_frames(int seconds) {
    uint64_t most = 0;
    for (int frame = 0; frame < 60 * seconds; ++frame) {
        const uint64_t before = sim_calls(sim, SIM_FREE_MEMORY);
        advance_clock(SECOND / 60);
        vmaSetCurrentFrameIndex(allocator, frame);
        const uint64_t released = sim_calls(sim, SIM_FREE_MEMORY) - before;
        most = released > most ? released : most;
    }
    return most;
}

// 100 MiB come and go, unless the size is larger than 2 MiB.
static void burst(Want want) {
    VmaAllocation uploads[50];
    want.size = want.size ? want.size : 2 * MIB;
    const size_t count = want.size > 2 * MIB ? 3 : COUNT_OF(uploads);
    take_each(uploads, count, want);
    release_each(uploads, count);
}

static uint64_t driver_calls_of_another_burst(Want want) {
    const uint64_t before = sim_calls(sim, SIM_ALLOCATE_MEMORY) + sim_calls(sim, SIM_FREE_MEMORY);
    burst(want);
    return sim_calls(sim, SIM_ALLOCATE_MEMORY) + sim_calls(sim, SIM_FREE_MEMORY) - before;
}

TEST(repeated_bursts_soon_stop_reaching_the_driver) {
    const VkDeviceSize sizes[] = {8 * MIB, 2 * MIB}; // 24 and 100 MiB in all.
    for (size_t large = 0; large < COUNT_OF(sizes); ++large) {
        START(DISCRETE);
        const Want want = {sizes[large], .required = LOCAL};
        for (size_t i = 0; i < 10; ++i) {
            CHECK_EQ(driver_calls_of_another_burst(want) == 0, i > 2 * large);
            run_frames(5);
        }
        run_frames(5);
        CHECK_LE(sim_usage(sim).bytes, 4 * MIB);
    }
}

TEST(bursts_of_large_staging_buffers_beside_a_scene_do_not_reach_the_driver) {
    START(DISCRETE);
    TAKE(GIB, .required = LOCAL);
    const Want staging = {200 * MIB, .usage = VMA_MEMORY_USAGE_AUTO, .flags = SEQUENTIAL_WRITE,
                          .resource_usage = VK_BUFFER_USAGE_TRANSFER_SRC_BIT};
    burst(staging);
    CHECK_EQ(driver_calls_of_another_burst(staging), 0);
}

TEST(smaller_requests_share_one_large_spare_and_leave_the_others_to_large_requests) {
    START(DISCRETE);
    VmaAllocation large[2], smaller[4];
    take_each(large, 2, (Want){60 * MIB, .types = 1 << UPLOAD_TYPE});
    release_each(large, 2);
    const uint64_t before = sim_calls(sim, SIM_ALLOCATE_MEMORY);
    take_each(smaller, 4, (Want){15 * MIB, .types = 1 << UPLOAD_TYPE});
    TAKE(60 * MIB, .types = 1 << UPLOAD_TYPE);
    CHECK_EQ(sim_calls(sim, SIM_ALLOCATE_MEMORY), before);
}

TEST(an_idle_program_holds_little_however_much_it_used) {
    const Want wants[] = {{MIB, .required = LOCAL},
                          {MIB, .types = 1 << UPLOAD_TYPE},
                          {40 * MIB, .types = 1 << READBACK_TYPE}};
    START(DISCRETE);
    for (int job = 0; job < 2; ++job) {
        for (size_t i = 0; i < COUNT_OF(wants); ++i) {
            VmaAllocation many[1024];
            take_each(many, GIB / wants[i].size, wants[i]);
        }
        TAKE(GIB, .flags = DEDICATED);
        release_all();
        CHECK_LE(sim_usage(sim).bytes, 128 * MIB + 3 * 4 * MIB);
    }
}

TEST(without_frames_what_has_expired_goes_at_the_next_allocation_or_free) {
    for (int by_free = 0; by_free < 2; ++by_free) {
        START(DISCRETE);
        const VmaAllocation small[] = {TAKE(KIB, .required = LOCAL), TAKE(KIB, .required = LOCAL)};
        burst((Want){.required = LOCAL});
        advance_clock(3600 * SECOND);
        CHECK_GT(sim_usage(sim).bytes, 90 * MIB);
        by_free ? release(small[0]) : (void)TAKE(KIB, .required = LOCAL);
        CHECK_LE(sim_usage(sim).bytes, 8 * MIB);
    }
}

TEST(a_little_system_memory_stays_for_the_next_load) {
    START(DISCRETE);
    const Want staging = {8 * MIB, .types = 1 << UPLOAD_TYPE};
    burst(staging);
    run_frames(100);
    CHECK_EQ(driver_calls_of_another_burst(staging), 0);
    burst((Want){.types = 1 << UPLOAD_TYPE});
    run_frames(10);
    CHECK_LT(sim_usage(sim).bytes, 40 * MIB);
}

TEST(a_spare_of_device_memory_that_is_too_small_goes_before_a_new_block_comes) {
    START(DISCRETE);
    for (VkDeviceSize size = 20 * MIB; size <= 30 * MIB; size += MIB) {
        release(TAKE(size, OPTIMAL_IMAGE, .required = LOCAL));
    }
    CHECK_EQ(sim_usage(sim).peak_bytes, 30 * MIB);
}

TEST(dedicated_memory_is_never_retained) {
    START();
    burst((Want){.flags = DEDICATED});
    CHECK_EQ(blocks_in(NULL), 0);
}

TEST(a_custom_pool_keeps_more_than_one_only_if_told_to) {
    START();
    const VmaPool pool = POOL(.blockSize = 8 * MIB);
    burst((Want){.pool = pool});
    CHECK_EQ(blocks_in(pool), 1);
    CHECK_VK(vmaxConfigurePool(allocator, pool,
                               &(VmaxPoolSettings){VMAX_STRUCTURE_TYPE_POOL_SETTINGS,
                                                   .retention = VMAX_RETENTION_LEARNED}));
    burst((Want){.pool = pool});
    CHECK_EQ(driver_calls_of_another_burst((Want){.pool = pool}), 0);
}

TEST(spare_blocks_serve_never_allocate) {
    START();
    burst((Want){0});
    CHECK_EQ(driver_calls_of_another_burst((Want){.flags = NEVER_ALLOCATE}), 0);
}

TEST(spare_and_reserved_blocks_make_way_before_a_request_fails) {
    const VkDeviceSize limit = 2 * GIB;
    for (int reserved = 0; reserved < 2; ++reserved) {
        START(DISCRETE, .info.pHeapSizeLimit = (VkDeviceSize[]){limit, limit, limit});
        if (reserved) {
            CHECK_VK(vmaxReserveMemory(allocator, default_pool(PLAIN_TYPE), 200 * MIB));
        } else {
            burst((Want){.types = 1 << PLAIN_TYPE});
        }
        TAKE(limit, .types = 1 << UPLOAD_TYPE);
        CHECK_EQ(blocks_in(NULL), 1);
    }
}

TEST(spare_blocks_make_way_when_the_driver_or_the_block_count_runs_out) {
    START();
    burst((Want){0});
    TAKE(4 * GIB - MIB, .flags = DEDICATED);
    TAKE(4 * GIB - MIB, .flags = DEDICATED);

    START(.max_allocation_count = 20);
    burst((Want){0});
    VmaAllocation twenty[20];
    TAKE_EACH(twenty, KIB, .flags = DEDICATED);
}

TEST(spare_blocks_go_at_once_under_budget_pressure) {
    START(.info.flags = VMA_ALLOCATOR_CREATE_EXT_MEMORY_BUDGET_BIT);
    burst((Want){0});
    sim_set_budget(sim, 0, GIB, GIB);
    vmaSetCurrentFrameIndex(allocator, 1);
    CHECK_EQ(blocks_in(NULL), 0);
}

TEST(spare_blocks_make_way_for_a_request_that_must_stay_within_budget) {
    START(.info.flags = VMA_ALLOCATOR_CREATE_EXT_MEMORY_BUDGET_BIT);
    sim_set_budget(sim, 0, GIB, 0);
    vmaSetCurrentFrameIndex(allocator, 1);
    burst((Want){0});
    TAKE(GIB - MIB, .flags = WITHIN_BUDGET);
    CHECK_LE(sim_usage(sim).bytes, GIB);
}

TEST(unused_blocks_go_back_after_some_seconds_one_a_frame_and_never_in_a_getter) {
    START(DISCRETE);
    burst((Want){.required = LOCAL});
    const uint32_t spares = blocks_in(NULL);
    CHECK_GT(spares, 10);
    advance_clock(7 * SECOND);
    CHECK_EQ(budget_of(LOCAL_HEAP).statistics.blockCount, spares);
    CHECK_EQ(blocks_in(NULL), spares);
    CHECK_EQ(run_frames(1), 1);
    CHECK_LE(sim_usage(sim).bytes, 4 * MIB);
}
