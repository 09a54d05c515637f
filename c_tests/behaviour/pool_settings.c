// Our additions to pools: default pools by handle, block sizes, reserving, trimming and fallbacks.
#include "allocations.h"

#define NO_HEAP_FALLBACK VMAX_ALLOCATION_CREATE_NO_HEAP_FALLBACK_BIT
#define NO_DEDICATED_FALLBACK VMAX_ALLOCATION_CREATE_NO_DEDICATED_FALLBACK_BIT

#define CONFIGURE(pool, ...)                                                                       \
    vmaxConfigurePool(allocator, pool,                                                             \
                      &(VmaxPoolSettings){VMAX_STRUCTURE_TYPE_POOL_SETTINGS, __VA_ARGS__})

TEST(a_default_pool_is_usable_wherever_a_pool_is) {
    START(DISCRETE);
    const VmaPool pool = default_pool(UPLOAD_TYPE);
    const VmaAllocation by_flags = TAKE(KIB, .required = VISIBLE);
    CHECK_EQ(memory_of(TAKE(KIB, .pool = pool)), memory_of(by_flags));
    TAKE(KIB, .required = VISIBLE, .flags = DEDICATED);
    TAKE(KIB, .required = LOCAL);
    CHECK_EQ(statistics_of(pool).statistics.allocationCount, 3);
    CHECK_EQ(default_pool(UPLOAD_TYPE), pool);
}

TEST(a_default_pool_cannot_be_destroyed_and_exists_only_for_real_types) {
    START();
    vmaDestroyPool(allocator, default_pool(0));
    expect_complaint();
    TAKE(KIB, .pool = default_pool(0));
    VmaPool pool = default_pool(0);
    CHECK_NE(vmaxGetDefaultPool(allocator, 1, &pool), VK_SUCCESS);
    expect_complaint();
    CHECK_EQ(pool, NULL);
}

TEST(blocks_grow_from_the_first_size_to_the_largest) {
    for (int custom = 0; custom < 2; ++custom) {
        START();
        const VmaPool pool = custom ? POOL() : default_pool(0);
        CHECK_VK(CONFIGURE(pool, .firstBlockSize = 64 * KIB, .largestBlockSize = MIB));
        CHECK_EQ(block_of(TAKE(KIB, .pool = pool)).size, 64 * KIB);
        VkDeviceSize size = 0;
        for (int i = 0; i < 1000; ++i) {
            size = block_of(TAKE(16 * KIB, .pool = pool)).size;
            CHECK_LE(size, MIB);
        }
        CHECK_EQ(size, MIB);
        CHECK(is_dedicated(TAKE(MIB + 1, .pool = pool)));
    }
}

TEST(zeros_restore_the_defaults_and_bad_settings_change_nothing) {
    START();
    CHECK_VK(CONFIGURE(default_pool(0), .firstBlockSize = MIB));
    CHECK_VK(CONFIGURE(default_pool(0)));
    CHECK_REFUSED(CONFIGURE(default_pool(0), .firstBlockSize = 2 * MIB, .largestBlockSize = MIB),
                  BAD_ARGUMENT);
    CHECK_REFUSED(CONFIGURE(default_pool(0), .firstBlockSize = MIB, .retention = (VmaxRetention)9),
                  BAD_ARGUMENT);
    CHECK_EQ(block_of(TAKE(KIB)).size, 2 * MIB);
}

TEST(fixed_retention_keeps_empty_blocks_up_to_its_bytes) {
    const VkDeviceSize allowances[] = {0, MIB, 3 * MIB + KIB, 100 * MIB};
    const uint32_t kept[] = {0, 1, 3, 8};
    for (size_t i = 0; i < COUNT_OF(allowances); ++i) {
        START();
        const VmaPool pool = POOL(.blockSize = MIB);
        CHECK_VK(
            CONFIGURE(pool, .retention = VMAX_RETENTION_FIXED, .retainedBytes = allowances[i]));
        VmaAllocation eight[8];
        TAKE_EACH(eight, MIB, .pool = pool);
        release_all();
        CHECK_EQ(blocks_in(pool), kept[i]);
    }
}

TEST(reserved_memory_serves_a_load_without_the_driver_however_much_is_freed_meanwhile) {
    for (int custom = 0; custom < 2; ++custom) {
        START();
        const VmaPool pool = custom ? POOL(.blockSize = 8 * MIB) : default_pool(0);
        CHECK_VK(vmaxReserveMemory(allocator, pool, 600 * MIB));
        CHECK_GE(sim_usage(sim).bytes, 600 * MIB);
        CHECK_LT(sim_usage(sim).bytes, 600 * MIB + 256 * MIB);
        const uint64_t calls = sim_calls(sim, SIM_ALLOCATE_MEMORY);
        TAKE(MIB, .pool = pool);
        for (int i = 1; i < 600; ++i) {
            release(TAKE(KIB, .pool = pool));
            vmaSetCurrentFrameIndex(allocator, i);
            TAKE(MIB, .pool = pool);
        }
        CHECK_EQ(sim_calls(sim, SIM_ALLOCATE_MEMORY), calls);
    }
}

TEST(a_reservation_respects_the_limits_of_its_pool_and_heap) {
    const VkDeviceSize limit = 64 * MIB;
    START(.info.pHeapSizeLimit = &limit);
    const VmaPool pool = POOL(.blockSize = MIB, .maxBlockCount = 2);
    CHECK_EQ(vmaxReserveMemory(allocator, pool, 3 * MIB), OUT_OF_MEMORY);
    CHECK_LE(blocks_in(pool), 2);
    CHECK_EQ(vmaxReserveMemory(allocator, default_pool(0), limit + 1), OUT_OF_MEMORY);
    CHECK_LE(sim_usage(sim).peak_bytes, limit);
}

TEST(the_last_block_of_a_reservation_does_not_pass_the_budget) {
    const VkDeviceSize limit = 100 * MIB; // The budget is 80% of this.
    START(.info.pHeapSizeLimit = &limit);
    const VmaPool pool = POOL(.blockSize = 48 * MIB);
    CHECK_EQ(vmaxReserveMemory(allocator, pool, 50 * MIB), OUT_OF_MEMORY);
    CHECK_EQ(blocks_in(pool), 1);
}

TEST(a_reservation_that_the_driver_cuts_short_fails_and_keeps_what_it_got) {
    START();
    const VmaPool pool = POOL(.blockSize = MIB);
    sim_inject(sim, (SimFault){SIM_ALLOCATE_MEMORY, .nth = 3});
    CHECK_EQ(vmaxReserveMemory(allocator, pool, 4 * MIB), OUT_OF_MEMORY);
    CHECK_EQ(blocks_in(pool), 2);
    CHECK_EQ(sim_calls(sim, SIM_ALLOCATE_MEMORY), 3);
}

TEST(a_pool_keeps_its_minimum_when_the_driver_refuses_a_further_block) {
    START();
    const VmaPool pool = POOL(.minBlockCount = 1);
    CHECK_VK(CONFIGURE(pool, .largestBlockSize = 1024 * MIB));
    sim_inject(sim, (SimFault){SIM_ALLOCATE_MEMORY, .nth = 1, .persistent = true});
    CHECK_EQ(TRY(300 * MIB, .pool = pool), OUT_OF_MEMORY);
    CHECK_EQ(blocks_in(pool), 1);
}

TEST(a_trim_releases_the_empty_blocks_of_one_pool_or_all_and_says_how_much) {
    START(DISCRETE);
    const VmaPool first = POOL(.blockSize = MIB), second = POOL(.blockSize = MIB);
    const VmaPool pinned = POOL(.blockSize = MIB, .minBlockCount = 2);
    TAKE(KIB, .pool = first);
    release(TAKE(MIB, .pool = first));
    CHECK_VK(vmaxReserveMemory(allocator, second, 3 * MIB));
    release(TAKE(KIB, .required = LOCAL));

    CHECK_EQ(vmaxTrim(allocator, first), MIB);
    CHECK_EQ(blocks_in(second), 3);
    CHECK_EQ(vmaxTrim(allocator, NULL), 3 * MIB + 2 * MIB);
    CHECK_EQ(vmaxTrim(allocator, NULL), 0);
    CHECK_EQ(blocks_in(first), 1);
    CHECK_EQ(blocks_in(pinned), 2);
    CHECK_EQ(sim_usage(sim).memories, 3);
}

TEST(a_request_or_its_pool_may_forbid_other_heaps) {
    const VkDeviceSize limits[] = {MIB, VK_WHOLE_SIZE, VK_WHOLE_SIZE};
    START(DISCRETE, .info.pHeapSizeLimit = limits);
    CHECK_EQ(type_of(TAKE(2 * MIB, .preferred = LOCAL)), WINDOW_TYPE);
    CHECK_EQ(TRY(2 * MIB, .preferred = LOCAL, .flags = NO_HEAP_FALLBACK), OUT_OF_MEMORY);
    CHECK_VK(CONFIGURE(default_pool(LOCAL_TYPE), .fallbackFlags = NO_HEAP_FALLBACK));
    CHECK_EQ(TRY(2 * MIB, .preferred = LOCAL), OUT_OF_MEMORY);
}

TEST(forbidding_other_heaps_still_allows_other_types_of_the_same_heap) {
    START(DISCRETE);
    sim_inject(sim, (SimFault){SIM_ALLOCATE_MEMORY, 1});
    CHECK_EQ(type_of(TAKE(KIB, .required = VISIBLE, .flags = NO_HEAP_FALLBACK | DEDICATED)),
             READBACK_TYPE);
}

TEST(a_request_or_its_pool_may_forbid_dedicated_memory_as_a_last_resort) {
    START();
    const VmaPool pool = POOL(.maxBlockCount = 1);
    TAKE(16 * MIB, .pool = pool);
    CHECK(is_dedicated(TAKE(20 * MIB, .pool = pool)));
    CHECK_EQ(TRY(20 * MIB, .pool = pool, .flags = NO_DEDICATED_FALLBACK), OUT_OF_MEMORY);
    CHECK_VK(CONFIGURE(pool, .fallbackFlags = NO_DEDICATED_FALLBACK));
    CHECK_EQ(TRY(20 * MIB, .pool = pool), OUT_OF_MEMORY);
    CHECK(is_dedicated(TAKE(20 * MIB, .pool = pool, .flags = DEDICATED)));
}
