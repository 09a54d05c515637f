// Virtual blocks: placement in any units, with no allocator.
#include "allocations.h"

enum { LINEAR = VMA_VIRTUAL_BLOCK_CREATE_LINEAR_ALGORITHM_BIT };
static const VkFlags ALGORITHMS[] = {0, LINEAR};

static VmaVirtualBlock block;
static VmaVirtualAllocation latest;

static void close_block(void) {
    vmaClearVirtualBlock(block);
    vmaDestroyVirtualBlock(block);
}

static void open_block(VkDeviceSize size, VkFlags flags) {
    CHECK_VK(vmaCreateVirtualBlock(&(VmaVirtualBlockCreateInfo){size, flags}, &block));
}

// Returns the offset, which is UINT64_MAX if there is no room.
#define PLACE(...) place((VmaVirtualAllocationCreateInfo){__VA_ARGS__})
static VkDeviceSize place(VmaVirtualAllocationCreateInfo info) {
    VkDeviceSize offset = 0;
    latest = (VmaVirtualAllocation)1;
    const VkResult result = vmaVirtualAllocate(block, &info, &latest, &offset);
    CHECK_EQ(result, offset == UINT64_MAX ? OUT_OF_MEMORY : VK_SUCCESS);
    CHECK_EQ(latest != VK_NULL_HANDLE, result == VK_SUCCESS);
    return offset;
}

TEST(a_failure_gives_a_null_handle_and_the_largest_offset_and_freed_room_is_reused) {
    for (size_t i = 0; i < COUNT_OF(ALGORITHMS); ++i) {
        open_block(16 * MIB, ALGORITHMS[i]);
        CHECK_EQ(PLACE(8 * MIB), 0);
        CHECK_EQ(PLACE(4 * MIB), 8 * MIB);
        const VmaVirtualAllocation four = latest;
        CHECK_EQ(PLACE(8 * MIB), UINT64_MAX);
        vmaVirtualFree(block, four);
        CHECK_EQ(PLACE(8 * MIB), 8 * MIB);
        close_block();
    }
}

TEST(an_allocation_reports_its_exact_size_offset_and_user_data) {
    for (size_t i = 0; i < COUNT_OF(ALGORITHMS); ++i) {
        open_block(1000, ALGORITHMS[i]);
        CHECK_EQ(PLACE(3), 0);
        CHECK_EQ(PLACE(2, .alignment = 0), 3);
        CHECK_EQ(PLACE(7, .alignment = 64, .pUserData = &block), 64);
        VmaVirtualAllocationInfo info;
        vmaGetVirtualAllocationInfo(block, latest, &info);
        CHECK(info.offset == 64 && info.size == 7 && info.pUserData == &block);
        vmaSetVirtualAllocationUserData(block, latest, &latest);
        vmaGetVirtualAllocationInfo(block, latest, &info);
        CHECK_EQ(info.pUserData, &latest);
        close_block();
    }
}

TEST(statistics_show_one_block_and_every_allocation_until_it_is_cleared) {
    for (size_t i = 0; i < COUNT_OF(ALGORITHMS); ++i) {
        open_block(10 * MIB, ALGORITHMS[i]);
        for (int round = 0; round < 2; ++round) {
            CHECK(vmaIsVirtualBlockEmpty(block));
            for (VkDeviceSize offset = 0; offset < 10 * MIB; offset += MIB) {
                CHECK_EQ(PLACE(MIB), offset);
            }
            CHECK(!vmaIsVirtualBlockEmpty(block));
            VmaDetailedStatistics all;
            vmaCalculateVirtualBlockStatistics(block, &all);
            CHECK(all.statistics.blockCount == 1 && all.statistics.blockBytes == 10 * MIB);
            CHECK(all.statistics.allocationCount == 10 && all.unusedRangeCount == 0);
            VmaStatistics brief;
            vmaGetVirtualBlockStatistics(block, &brief);
            CHECK(brief.allocationCount == 10 && brief.allocationBytes == 10 * MIB);
            vmaClearVirtualBlock(block);
        }
        close_block();
    }
}

TEST(tiny_sizes_are_packed_without_padding) {
    open_block(10000, 0);
    VkDeviceSize end = 0;
    for (VkDeviceSize size = 5; end + size <= 10000; size = size == 24 ? 5 : size + 1) {
        CHECK_EQ(PLACE(size), end);
        end += size;
    }
    close_block();
}

TEST(inner_gaps_of_any_size_are_found) {
    const VkFlags strategies[] = {0, MIN_MEMORY, MIN_TIME, MIN_OFFSET};
    for (unsigned bits = 0; bits < 64; ++bits) {
        test_context("2^%u", bits);
        const VkDeviceSize size = (1ULL << bits) + bits;
        open_block(size + 1, 0);
        CHECK_EQ(PLACE(size), 0);
        VmaVirtualAllocation inner = latest;
        CHECK_EQ(PLACE(1), size);
        for (size_t i = 0; i < COUNT_OF(strategies); ++i) {
            vmaVirtualFree(block, inner);
            CHECK_EQ(PLACE(size + 1, .flags = strategies[i]), UINT64_MAX);
            CHECK_EQ(PLACE(size, .flags = strategies[i]), 0);
            inner = latest;
        }
        close_block();
    }
}

TEST(offsets_near_the_end_of_64_bits_do_not_wrap) {
    for (size_t i = 0; i < COUNT_OF(ALGORITHMS); ++i) {
        open_block(UINT64_MAX - 1, ALGORITHMS[i]);
        CHECK_EQ(PLACE(UINT64_MAX - 100), 0);
        CHECK_EQ(PLACE(1, .alignment = 1ULL << 63), UINT64_MAX);
        CHECK_EQ(PLACE(UINT64_MAX - 50), UINT64_MAX);
        CHECK_EQ(PLACE(99), UINT64_MAX - 100);
        close_block();
    }
}

TEST(a_linear_block_is_a_double_stack_and_a_ring) {
    open_block(100, LINEAR);
    CHECK_EQ(PLACE(30), 0);
    const VmaVirtualAllocation oldest = latest;
    CHECK_EQ(PLACE(50), 30);
    CHECK_EQ(PLACE(10, 8, UPPER), 88);
    const VmaVirtualAllocation upper = latest;
    vmaVirtualFree(block, oldest);
    CHECK_EQ(PLACE(25), UINT64_MAX);
    vmaVirtualFree(block, upper);
    CHECK_EQ(PLACE(25), 0);
    CHECK_EQ(PLACE(6), UINT64_MAX);
    CHECK_EQ(PLACE(5), 25);
    close_block();
}

TEST(debug_aids_do_not_apply) {
    const VmaxConfig config = {VMAX_STRUCTURE_TYPE_CONFIG, .margin = 16, .minAlignment = 64,
                               .minBufferImageGranularity = 256};
    for (size_t i = 0; i < COUNT_OF(ALGORITHMS); ++i) {
        CHECK_VK(vmaxCreateVirtualBlock(&(VmaVirtualBlockCreateInfo){6, ALGORITHMS[i]}, &config,
                                        &block));
        CHECK_EQ(PLACE(3), 0);
        CHECK_EQ(PLACE(3), 3);
        close_block();
    }
}

TEST(a_full_block_takes_two_halves_for_each_freed_allocation_down_to_one_unit) {
    const VkFlags strategies[] = {0, MIN_MEMORY, MIN_TIME};
    for (size_t i = 0; i < COUNT_OF(strategies); ++i) {
        static VmaVirtualAllocation all[2048];
        open_block(2048, 0);
        CHECK_EQ(PLACE(2048), 0);
        all[0] = latest;
        for (size_t count = 1; count < 2048; count *= 2) {
            for (size_t parent = 0; parent < count; ++parent) {
                vmaVirtualFree(block, all[parent]);
                for (size_t half = 0; half < 2; ++half) {
                    CHECK_NE(PLACE(1024 / count, .flags = strategies[i]), UINT64_MAX);
                    all[parent + half * count] = latest;
                }
            }
        }
        close_block();
    }
}

TEST(thousands_of_aligned_allocations_survive_churn_in_two_and_a_half_times_their_sum) {
    enum { COUNT = 7200 };
    static VmaVirtualAllocation all[COUNT];
    static VkDeviceSize sizes[COUNT];
    Random random = {20};
    VkDeviceSize sum = 0;
    for (size_t i = 0; i < COUNT; ++i) {
        sum += sizes[i] = 1 + random_below(&random, 2056);
    }
    const VkFlags strategies[] = {0, MIN_MEMORY, MIN_TIME};
    for (size_t variant = 0; variant < 3 * COUNT_OF(strategies); ++variant) {
        const VkDeviceSize alignment = 1 << 4 * (variant / 3);
        open_block(sum * 5 / 2, 0);
        for (size_t step = 0; step < 4 * COUNT; ++step) {
            const size_t i = step < COUNT ? step : random_below(&random, COUNT);
            if (step >= COUNT) {
                vmaVirtualFree(block, all[i]);
            }
            CHECK_NE(PLACE(sizes[step % COUNT], alignment, strategies[variant % 3]), UINT64_MAX);
            all[i] = latest;
        }
        close_block();
    }
}

TEST(a_grown_block_keeps_its_ranges_and_joins_the_new_room_to_its_last_gap) {
    for (size_t i = 0; i < COUNT_OF(ALGORITHMS); ++i) {
        open_block(10, ALGORITHMS[i]);
        VkDeviceSize used = 0;
        for (VkDeviceSize size = 10; size < UINT64_MAX / 7; size *= 7) {
            CHECK_EQ(PLACE(size - used + 1), UINT64_MAX);
            CHECK_EQ(PLACE(size - used - 3), used);
            used = size - 3;
            CHECK_VK(vmaxGrowVirtualBlock(block, 7 * size));
            VmaDetailedStatistics all;
            vmaCalculateVirtualBlockStatistics(block, &all);
            CHECK_EQ(all.statistics.blockBytes, 7 * size);
            CHECK_EQ(all.unusedRangeCount, 1);
            CHECK_EQ(all.unusedRangeSizeMax, 7 * size - used);
        }
        CHECK_EQ(vmaxGrowVirtualBlock(block, used), BAD_ARGUMENT);
        CHECK_VK(vmaxGrowVirtualBlock(block, UINT64_MAX));
        vmaClearVirtualBlock(block);
        CHECK_EQ(PLACE(UINT64_MAX), 0);
        close_block();
    }
}

TEST(a_ring_that_grows_finishes_its_lap_first) {
    open_block(8, LINEAR);
    PLACE(4);
    const VmaVirtualAllocation oldest = latest;
    PLACE(4);
    const VmaVirtualAllocation older = latest;
    vmaVirtualFree(block, oldest);
    CHECK_EQ(PLACE(2), 0);
    CHECK_VK(vmaxGrowVirtualBlock(block, 16));
    CHECK_EQ(PLACE(2), 2);
    CHECK_EQ(PLACE(2), UINT64_MAX);
    vmaVirtualFree(block, older);
    CHECK_EQ(PLACE(12), 4);
    close_block();
}

TEST(a_block_that_cannot_grow_for_lack_of_host_memory_stays_as_it_was) {
    HostMemory* host = host_memory_create();
    const VmaVirtualBlockCreateInfo info = {8, 0, host_memory_callbacks(host)};
    CHECK_VK(vmaCreateVirtualBlock(&info, &block));
    CHECK_EQ(PLACE(4), 0);
    host_memory_fail(host, 1, true);
    CHECK_EQ(vmaxGrowVirtualBlock(block, GIB), VK_ERROR_OUT_OF_HOST_MEMORY);
    CHECK_EQ(PLACE(5), UINT64_MAX);
    CHECK_EQ(PLACE(4), 4);
    close_block();
    host_memory_destroy(host);
}

static void VKAPI_PTR query_the_block(VmaxMessageKind kind, const char* line, void* calls) {
    (void)kind, (void)line;
    VmaDetailedStatistics statistics;
    vmaCalculateVirtualBlockStatistics(block, &statistics);
    CHECK_EQ(statistics.statistics.allocationBytes, 60);
    char* json;
    vmaBuildVirtualBlockStatsString(block, &json, VK_TRUE);
    CHECK_CONTAINS(json, "\"Size\": 60");
    vmaFreeVirtualBlockStatsString(block, json);
    ++*(int*)calls;
}

TEST(the_message_callback_may_query_the_block) {
    int calls = 0;
    const VmaxConfig config = {VMAX_STRUCTURE_TYPE_CONFIG, .pfnMessage = query_the_block,
                               .pMessageUserData = &calls};
    CHECK_VK(vmaxCreateVirtualBlock(&(VmaVirtualBlockCreateInfo){100}, &config, &block));
    CHECK_EQ(PLACE(60), 0);
    CHECK_EQ(PLACE(60, .flags = 1U << 30), UINT64_MAX);
    CHECK_EQ(calls, 2); // The unknown flag, and the failure.
    vmaDestroyVirtualBlock(block);
    CHECK_EQ(calls, 4); // The total that leaked, and the allocation.
}
