// The protocol of defragmentation: passes, limits, the break callback and the three operations.
#include "defragmenter.h"

static VmaDefragmentationContext context;
static VmaDefragmentationPassMoveInfo pass;

// Leaves one pass open, in which `mover` goes from the end of its block to the start.
static VmaDefragmentationMove* begin_moving(VmaPool pool, VmaAllocation mover) {
    CHECK_VK(vmaBeginDefragmentation(allocator, &(VmaDefragmentationInfo){0, pool}, &context));
    CHECK_EQ(vmaBeginDefragmentationPass(allocator, context, &pass), VK_INCOMPLETE);
    CHECK_EQ(pass.moveCount, 1);
    CHECK_EQ(pass.pMoves->srcAllocation, mover);
    return pass.pMoves;
}

static VmaDefragmentationStats end_moving(VkResult expected) {
    CHECK_EQ(vmaEndDefragmentationPass(allocator, context, &pass), expected);
    VmaDefragmentationStats stats;
    vmaEndDefragmentation(allocator, context, &stats);
    return stats;
}

static VmaAllocation behind_a_gap(Want want) {
    const VmaAllocation gap = TAKE(8 * KIB, .pool = want.pool);
    const VmaAllocation mover = take(want);
    release(gap);
    return mover;
}

TEST(a_destination_can_be_queried_and_bound_and_is_counted) {
    START();
    const VmaAllocation mover = behind_a_gap((Want){KIB, FOR_BUFFER});
    const VmaAllocation destination = begin_moving(NULL, mover)->dstTmpAllocation;
    CHECK_EQ(offset_of(destination), 0);
    CHECK_EQ(offset_of(mover), 8 * KIB);
    CHECK_EQ(budget_of(0).statistics.allocationCount, 2);
    CHECK_VK(vmaBindBufferMemory(allocator, destination, buffer_of(mover)));
    end_moving(VK_INCOMPLETE);
    CHECK_EQ(sim_buffer_binding(sim, buffer_of(mover)).offset, offset_of(mover));
    CHECK_EQ(budget_of(0).statistics.allocationCount, 1);
}

TEST(a_copied_handle_takes_the_new_place_with_its_labels_and_mappings) {
    START();
    const VmaPool pool = POOL(.blockSize = 16 * KIB);
    const VmaAllocation gap = TAKE(4 * KIB, .pool = pool);
    const VmaAllocation anchor = TAKE(12 * KIB, .pool = pool);
    const VmaAllocation mover = TAKE(KIB, .pool = pool, .flags = MAPPED, .user_data = &pass);
    release(gap);
    void* data;
    CHECK_VK(vmaMapMemory(allocator, mover, &data));
    vmaSetAllocationName(allocator, mover, "mover");
    CHECK_NE(memory_of(mover), memory_of(anchor));

    begin_moving(pool, mover);
    const VmaDefragmentationStats stats = end_moving(VK_INCOMPLETE);
    CHECK_EQ(stats.allocationsMoved, 1);
    CHECK_EQ(stats.bytesMoved, KIB);
    CHECK_EQ(memory_of(mover), memory_of(anchor));
    CHECK_EQ(info_of(mover).pUserData, &pass);
    CHECK_STR_EQ(info_of(mover).pName, "mover");
    vmaUnmapMemory(allocator, mover);
    CHECK_EQ(info_of(mover).pMappedData, bytes_of(mover));
    CHECK_EQ(info_of(anchor).pMappedData, NULL);
}

TEST(a_map_count_moves_with_its_allocation) {
    START();
    VmaAllocation survivors[8];
    const VmaPool pool = half_empty_pool(2, survivors);
    void* data;
    for (size_t i = 0; i < 16; ++i) {
        CHECK_VK(vmaMapMemory(allocator, survivors[i / 2], &data));
    }
    DEFRAGMENT(FULL, pool);
    for (size_t i = 0; i < 16; ++i) {
        CHECK_EQ(info_of(survivors[i / 2]).pMappedData, bytes_of(survivors[i / 2]));
        vmaUnmapMemory(allocator, survivors[i / 2]);
        CHECK_EQ(info_of(survivors[i / 2]).pMappedData == NULL, i % 2);
    }
}

TEST(an_ignored_move_frees_its_reservation_and_ends_the_work) {
    START();
    const VmaAllocation mover = behind_a_gap((Want){KIB});
    begin_moving(NULL, mover)->operation = VMA_DEFRAGMENTATION_MOVE_OPERATION_IGNORE;
    CHECK_EQ(end_moving(VK_SUCCESS).allocationsMoved, 0);
    CHECK_EQ(offset_of(mover), 8 * KIB);
    CHECK_EQ(statistics_of(NULL).statistics.allocationCount, 1);
}

TEST(a_destroying_move_frees_both_ends) {
    START();
    const VmaAllocation mover = behind_a_gap((Want){KIB, .flags = MAPPED});
    begin_moving(NULL, mover)->operation = VMA_DEFRAGMENTATION_MOVE_OPERATION_DESTROY;
    forget(mover);
    CHECK_EQ(end_moving(VK_INCOMPLETE).allocationsMoved, 0);
    CHECK_EQ(statistics_of(NULL).statistics.allocationCount, 0);
}

static void ignore_the_pinned(VmaDefragmentationMove* move) {
    if (info_of(move->srcAllocation).pUserData) {
        move->operation = VMA_DEFRAGMENTATION_MOVE_OPERATION_IGNORE;
    }
}

TEST(passes_end_though_some_moves_are_always_ignored) {
    FOR_EACH_ALGORITHM(algorithm) {
        START(.granularity = 1024);
        VmaAllocation survivors[80];
        const VmaPool pool = half_empty_pool(20, survivors);
        for (size_t i = 0; i < 80; i += 7) {
            vmaSetAllocationUserData(allocator, survivors[i], &pass);
        }
        const VmaDefragmentationInfo info = {algorithm, pool, .maxAllocationsPerPass = 5};
        const Outcome outcome = defragment(info, ignore_the_pinned);
        CHECK_GT(outcome.stats.allocationsMoved, 0);
        CHECK_LT(outcome.passes, 80);
    }
}

static void ignore_the_local(VmaDefragmentationMove* move) {
    if (type_of(move->srcAllocation) == LOCAL_TYPE) {
        move->operation = VMA_DEFRAGMENTATION_MOVE_OPERATION_IGNORE;
    }
}

TEST(ignoring_every_move_of_one_memory_type_does_not_end_the_work_on_the_next) {
    START(DISCRETE);
    for (uint32_t type = LOCAL_TYPE; type <= UPLOAD_TYPE; ++type) {
        VmaAllocation all[640];
        TAKE_EACH(all, 64 * KIB, .types = 1 << type);
        for (size_t i = 0; i < COUNT_OF(all); ++i) {
            i % 8 == 0 ? (void)0 : release(all[i]);
        }
    }
    defragment((VmaDefragmentationInfo){.maxAllocationsPerPass = 8}, ignore_the_local);
    CHECK_LE(statistics_of(default_pool(UPLOAD_TYPE)).statistics.blockBytes, 8 * MIB);
}

TEST(four_moves_at_one_a_pass_take_four_passes) {
    START();
    CHECK_EQ(DEFRAGMENT(FAST, half_empty_pool(2, NULL), .maxAllocationsPerPass = 1).passes, 4);
    CHECK_EQ(DEFRAGMENT(FAST, half_empty_pool(2, NULL), .maxBytesPerPass = 64 * KIB).passes, 4);
    CHECK_EQ(DEFRAGMENT(FAST, half_empty_pool(2, NULL), .maxBytesPerPass = 191 * KIB).passes, 2);
}

TEST(an_allocation_above_the_byte_limit_is_skipped_and_smaller_ones_still_move) {
    FOR_EACH_ALGORITHM(algorithm) {
        START();
        const VmaAllocation gap = TAKE(MIB);
        VmaAllocation small[2], large[2];
        for (size_t i = 0; i < 2; ++i) {
            large[i] = TAKE(100 * KIB);
            small[i] = TAKE(KIB);
        }
        release(gap);
        DEFRAGMENT(algorithm, .maxBytesPerPass = 10 * KIB);
        CHECK_EQ(offset_of(large[0]), MIB);
        CHECK_EQ(offset_of(large[1]), MIB + 101 * KIB);
        CHECK_EQ(offset_of(small[0]) + offset_of(small[1]), KIB);
    }
}

typedef struct Polls {
    unsigned count;
    unsigned break_every; // 0: never.
} Polls;

static VkBool32 VKAPI_PTR count_poll(void* user_data) {
    Polls* polls = user_data;
    polls->count += 1;
    return polls->break_every != 0 && polls->count % polls->break_every == 0;
}

TEST(the_break_callback_ends_a_pass_with_the_moves_so_far) {
    START();
    Polls polls = {.break_every = 3};
    const VmaDefragmentationInfo info = {FAST, half_empty_pool(2, NULL), 0, 0, count_poll, &polls};
    CHECK_VK(vmaBeginDefragmentation(allocator, &info, &context));
    CHECK_EQ(polls.count, 0);
    CHECK_EQ(vmaBeginDefragmentationPass(allocator, context, &pass), VK_INCOMPLETE);
    CHECK_EQ(polls.count, 3);
    CHECK_EQ(pass.moveCount, 2);
    CHECK_EQ(end_moving(VK_INCOMPLETE).allocationsMoved, 2);
}

// The callback is polled once for each candidate, so it measures the work without a clock.
TEST(passes_resume_where_the_last_one_stopped) {
    enum { BLOCKS = 500, ALLOCATIONS = 4 * BLOCKS };
    FOR_EACH_ALGORITHM(algorithm) {
        START(.granularity = 1024);
        test_context("algorithm %u", algorithm);
        const VmaPool pool = half_empty_pool(BLOCKS, NULL);
        // These fit no gap, yet their blocks are the emptiest: a fresh start would meet them first.
        VmaAllocation fillers[100];
        for (size_t i = 0; i < COUNT_OF(fillers); ++i) {
            TAKE(200 * KIB, .pool = pool, .alignment = 512 * KIB);
            fillers[i] = TAKE(312 * KIB, .pool = pool);
        }
        release_each(fillers, COUNT_OF(fillers));
        Polls polls = {0};
        DEFRAGMENT(algorithm, pool, 0, 1, count_poll, &polls);
        CHECK_LE(blocks_in(pool), BLOCKS / 2 + 101);
        CHECK_LE(polls.count, 10 * ALLOCATIONS);
    }
}

TEST(a_defragmentation_may_end_between_passes_and_another_take_over) {
    START();
    const VmaPool pool = half_empty_pool(2, NULL);
    const VmaDefragmentationInfo info = {FAST, pool, .maxAllocationsPerPass = 1};
    CHECK_VK(vmaBeginDefragmentation(allocator, &info, &context));
    CHECK_EQ(vmaBeginDefragmentationPass(allocator, context, &pass), VK_INCOMPLETE);
    CHECK_EQ(end_moving(VK_INCOMPLETE).allocationsMoved, 1);
    CHECK_EQ(DEFRAGMENT(FAST, pool).stats.allocationsMoved, 3);
}

TEST(what_was_made_during_one_defragmentation_may_move_in_every_later_one) {
    START();
    const VmaPool pool = POOL(.blockSize = MIB, .minBlockCount = 1);
    CHECK_VK(vmaBeginDefragmentation(allocator, &(VmaDefragmentationInfo){0, pool}, &context));
    const VmaAllocation mover = behind_a_gap((Want){KIB, .pool = pool});
    CHECK_VK(vmaBeginDefragmentationPass(allocator, context, &pass));
    vmaEndDefragmentation(allocator, context, NULL);
    for (int later = 0; later < 600; ++later) {
        begin_moving(pool, mover)->operation = VMA_DEFRAGMENTATION_MOVE_OPERATION_IGNORE;
        end_moving(VK_SUCCESS);
    }
}

TEST(whole_blocks_may_come_and_go_between_passes) {
    FOR_EACH_ALGORITHM(algorithm) {
        START(.granularity = 1024);
        VmaAllocation survivors[32];
        const VmaDefragmentationInfo info = {algorithm, half_empty_pool(8, survivors), 0, 1};
        CHECK_VK(vmaBeginDefragmentation(allocator, &info, &context));
        CHECK_EQ(vmaBeginDefragmentationPass(allocator, context, &pass), VK_INCOMPLETE);
        CHECK_EQ(vmaEndDefragmentationPass(allocator, context, &pass), VK_INCOMPLETE);
        release_each(survivors, 32);
        TAKE(512 * KIB, .pool = info.pool);
        TAKE(512 * KIB, .pool = info.pool);
        CHECK_VK(vmaBeginDefragmentationPass(allocator, context, &pass));
        vmaEndDefragmentation(allocator, context, NULL);
        CHECK_EQ(blocks_in(info.pool), 2);
    }
}

TEST(a_linear_pool_cannot_be_defragmented) {
    START();
    const VmaDefragmentationInfo info = {.pool = POOL(.flags = LINEAR_POOL)};
    CHECK_EQ(vmaBeginDefragmentation(allocator, &info, &context), NOT_PRESENT);
    messages_clear(messages);
}
