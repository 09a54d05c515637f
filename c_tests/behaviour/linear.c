// The linear algorithm as a stack, a double stack and a ring, in one block or several.
#include "allocations.h"

static VmaPool pool;

#define LOWER_END(size, ...) TAKE(size, .pool = pool, __VA_ARGS__)
#define UPPER_END(size, ...) TAKE(size, .pool = pool, .flags = UPPER, __VA_ARGS__)

static void create_one_block(VkDeviceSize size) {
    pool = POOL(.flags = LINEAR_POOL, .blockSize = size, .maxBlockCount = 1);
}

TEST(a_stack_reuses_its_freed_top_but_no_inner_hole) {
    START();
    create_one_block(MIB);
    VmaAllocation four[4];
    TAKE_EACH(four, 100, .pool = pool);
    for (size_t i = 0; i < 4; ++i) {
        CHECK_EQ(offset_of(four[i]), 112 * i);
    }
    release(four[1]);
    const VmaAllocation top = LOWER_END(100, .flags = MIN_OFFSET);
    CHECK_EQ(offset_of(top), 448);
    release(four[2]);
    release(top);
    release(four[3]);
    CHECK_EQ(offset_of(LOWER_END(100)), 112);
    release_all();
    CHECK_EQ(offset_of(LOWER_END(100)), 0);
}

TEST(the_upper_stack_descends_from_the_end_aligned_down) {
    START();
    create_one_block(1000);
    const VmaAllocation first = UPPER_END(100);
    const VmaAllocation second = UPPER_END(100);
    CHECK_EQ(offset_of(first), 896);
    CHECK_EQ(offset_of(second), 784);
    release(first);
    CHECK_EQ(offset_of(UPPER_END(100)), 672);
    release_all();
    CHECK_EQ(offset_of(UPPER_END(8)), 992);
}

TEST(the_two_stacks_meet_but_never_cross) {
    START();
    create_one_block(4 * KIB);
    const VmaAllocation bottom = LOWER_END(KIB);
    LOWER_END(KIB);
    UPPER_END(KIB);
    CHECK_EQ(TRY(KIB + 1, .pool = pool), OUT_OF_MEMORY);
    CHECK_EQ(TRY(KIB + 1, .pool = pool, .flags = UPPER), OUT_OF_MEMORY);
    CHECK_EQ(offset_of(UPPER_END(KIB)), 2 * KIB);
    release(bottom);
    CHECK_EQ(TRY(KIB, .pool = pool), OUT_OF_MEMORY); // No ring while the upper stack lives.
}

TEST(both_stacks_respect_the_granularity) {
    START(.granularity = 4096);
    create_one_block(16 * KIB);
    CHECK_EQ(offset_of(UPPER_END(256)), 16 * KIB - 256);
    CHECK_EQ(offset_of(UPPER_END(6 * KIB, .kind = OPTIMAL_IMAGE)), 6 * KIB);
    CHECK_EQ(TRY(4 * KIB + 1, .pool = pool), OUT_OF_MEMORY);
    LOWER_END(256);
    CHECK_EQ(TRY(2 * KIB + 256, OPTIMAL_IMAGE, .pool = pool, .flags = UPPER), OUT_OF_MEMORY);
    CHECK_EQ(offset_of(UPPER_END(2 * KIB, .kind = OPTIMAL_IMAGE)), 4 * KIB);
}

TEST(a_ring_wraps_to_zero_and_stops_at_its_oldest_allocation) {
    START();
    create_one_block(5 * KIB + 100);
    VmaAllocation ring[5];
    TAKE_EACH(ring, KIB, .pool = pool);
    for (size_t i = 0; i < 23; ++i) {
        CHECK_EQ(TRY(KIB, .pool = pool), OUT_OF_MEMORY);
        release(ring[i % 5]);
        ring[i % 5] = LOWER_END(KIB);
        CHECK_EQ(offset_of(ring[i % 5]), i % 5 * KIB);
    }
}

TEST(a_wrapped_ring_is_counted_whole) {
    START();
    create_one_block(4 * KIB);
    VmaAllocation ring[4];
    TAKE_EACH(ring, KIB, .pool = pool);
    release_each(ring, 2);
    LOWER_END(512);
    VmaStatistics brief;
    vmaGetPoolStatistics(allocator, pool, &brief);
    CHECK_EQ(brief.allocationCount, 3);
    CHECK_EQ(brief.allocationBytes, 2 * KIB + 512);
    CHECK_EQ(statistics_of(pool).unusedRangeCount, 1);
    CHECK_EQ(statistics_of(pool).unusedRangeSizeMax, KIB + 512);
}

TEST(a_wrapped_ring_has_no_upper_stack) {
    START();
    create_one_block(4 * KIB + 512);
    VmaAllocation ring[4];
    TAKE_EACH(ring, KIB, .pool = pool);
    release_each(ring, 2);
    LOWER_END(KIB);
    CHECK_EQ(TRY(16, .pool = pool, .flags = UPPER), OUT_OF_MEMORY);
    messages_clear(messages);
}

TEST(only_a_linear_pool_of_one_block_has_an_upper_stack) {
    START();
    const VmaPool unsuitable[] = {
        NULL,
        POOL(),
        POOL(.blockSize = MIB, .maxBlockCount = 1),
        POOL(.flags = LINEAR_POOL),
        POOL(.flags = LINEAR_POOL, .blockSize = MIB, .maxBlockCount = 2),
    };
    for (size_t i = 0; i < COUNT_OF(unsuitable); ++i) {
        CHECK_REFUSED(TRY(KIB, .pool = unsuitable[i], .flags = UPPER), NOT_PRESENT);
    }
}

TEST(of_several_blocks_only_the_newest_is_tried) {
    START();
    pool = POOL(.flags = LINEAR_POOL, .blockSize = 4 * KIB);
    const VmaAllocation old = LOWER_END(KIB);
    LOWER_END(4 * KIB);
    CHECK_NE(memory_of(LOWER_END(KIB)), memory_of(old));
    CHECK_EQ(blocks_in(pool), 3);
}

static size_t fill_until_a_second_block(VmaAllocation* allocations) {
    size_t count = 0;
    do {
        allocations[count++] = LOWER_END(MIB);
    } while (memory_of(allocations[count - 1]) == memory_of(allocations[0]));
    return count;
}

TEST(a_flexible_linear_pool_shrinks_back_like_a_stack) {
    START(DISCRETE);
    pool = POOL(.flags = LINEAR_POOL);
    VmaAllocation allocations[600];
    CHECK_GT(fill_until_a_second_block(allocations), 8);
    CHECK_EQ(blocks_in(pool), 2);
    release_all();
    CHECK_LE(blocks_in(pool), 1);

    size_t count = fill_until_a_second_block(allocations);
    take_each(allocations + count, 5, (Want){MIB, .pool = pool});
    count += 5;
    CHECK_EQ(blocks_in(pool), 2);
    for (const size_t half = count / 2; count > half;) {
        release(allocations[--count]);
    }
    LOWER_END(MIB);
    CHECK_EQ(blocks_in(pool), 1);
}
