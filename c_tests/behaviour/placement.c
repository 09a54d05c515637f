// Where in a block an allocation lands: alignment, granularity and strategies.
#include "allocations.h"

// The offset of a second byte-sized allocation shows the alignment in force.
static VkDeviceSize alignment_of(Want want) {
    want.size = 1;
    want.flags |= MIN_OFFSET;
    CHECK_EQ(offset_of(take(want)), 0);
    const VkDeviceSize offset = offset_of(take(want));
    release_all();
    return offset;
}
#define ALIGNMENT(...) alignment_of((Want){__VA_ARGS__})

TEST(the_alignment_is_the_largest_that_anyone_asks_for) {
    START(.driver.resources.buffer_alignment = 64);
    const VmaPool pool = POOL(.minAllocationAlignment = 512);
    CHECK_EQ(ALIGNMENT(.kind = RAW, .alignment = 2), 2);
    CHECK_EQ(ALIGNMENT(.alignment = 8), 64);
    CHECK_EQ(ALIGNMENT(.alignment = 4096), 4096);
    CHECK_EQ(ALIGNMENT(.pool = pool), 512);
    CHECK_EQ(ALIGNMENT(.pool = pool, .alignment = 1024), 1024);
}

TEST(the_create_infos_and_the_configs_least_alignments_apply_too) {
    START(.config.minAlignment = 128);
    CHECK_EQ(ALIGNMENT(.kind = RAW), 128);
    CHECK_EQ(ALIGNMENT(.pool = POOL(.flags = LINEAR_POOL)), 128);
    CHECK_EQ(ALIGNMENT(.min_alignment = 32), 128);
    CHECK_EQ(ALIGNMENT(.kind = FOR_BUFFER, .min_alignment = 2048), 2048);
    CHECK_EQ(ALIGNMENT(.alignment = 256, .min_alignment = 2048), 2048);
    CHECK_EQ(ALIGNMENT(.alignment = 4096, .min_alignment = 2048), 4096);
}

TEST(only_visible_memory_that_is_not_coherent_is_aligned_to_atoms) {
    START(.custom_gpu = one_type(VISIBLE), .atom_size = 128);
    CHECK_EQ(ALIGNMENT(.kind = RAW), 128);
    START(.custom_gpu = one_type(VISIBLE | COHERENT), .atom_size = 128);
    CHECK_EQ(ALIGNMENT(.kind = RAW), 1);
    START(.custom_gpu = one_type(LOCAL), .atom_size = 128);
    CHECK_EQ(ALIGNMENT(.kind = RAW), 1);
}

static bool is_linear(Kind kind) {
    return kind == BUFFER || kind == FOR_BUFFER || kind == LINEAR_IMAGE;
}

static bool may_share_a_page(Kind one, Kind other) {
    return (is_linear(one) && is_linear(other)) || (one == OPTIMAL_IMAGE && other == one);
}

TEST(two_kinds_share_a_page_exactly_if_they_do_not_conflict) {
    START(.granularity = 4096);
    const VmaPool pools[] = {NULL, POOL(.blockSize = MIB), POOL(.flags = LINEAR_POOL)};
    for (size_t pool = 0; pool < COUNT_OF(pools); ++pool) {
        for (Kind first = BUFFER; first <= RAW; ++first) {
            for (Kind second = BUFFER; second <= RAW; ++second) {
                test_context("pool %zu, kinds %d and %d", pool, first, second);
                TAKE(256, first, .pool = pools[pool]);
                CHECK_EQ(offset_of(TAKE(256, second, .pool = pools[pool], .flags = MIN_OFFSET)),
                         may_share_a_page(first, second) ? 256 : 4096);
                release_all();
            }
        }
    }
}

TEST(the_next_allocation_keeps_its_page_as_much_as_the_previous_one) {
    START(.granularity = 4096);
    const VmaPool pool = POOL(.blockSize = 4096, .maxBlockCount = 1);
    const VmaAllocation hole = TAKE(2048, .pool = pool);
    TAKE(256, .pool = pool);
    release(hole);
    CHECK_EQ(TRY(256, OPTIMAL_IMAGE, .pool = pool), OUT_OF_MEMORY);
    CHECK_EQ(offset_of(TAKE(2048, LINEAR_IMAGE, .pool = pool)), 0);
}

TEST(sizes_are_never_rounded_to_the_granularity) {
    START(.granularity = 256);
    for (Kind kind = BUFFER; kind <= RAW; ++kind) {
        CHECK_EQ(info_of(TAKE(100, kind)).size, 100);
    }
}

TEST(a_pool_may_ignore_the_granularity) {
    START(.granularity = 4096);
    const VmaPool pool = POOL(.flags = VMA_POOL_CREATE_IGNORE_BUFFER_IMAGE_GRANULARITY_BIT);
    TAKE(256, .pool = pool);
    CHECK_EQ(offset_of(TAKE(256, OPTIMAL_IMAGE, .pool = pool)), 256);
}

TEST(the_config_may_raise_the_granularity_but_not_lower_it) {
    START(.granularity = 1024, .config.minBufferImageGranularity = 8192);
    CHECK_EQ(ALIGNMENT(.kind = RAW), 8192);
    START(.granularity = 1024, .config.minBufferImageGranularity = 2);
    CHECK_EQ(ALIGNMENT(.kind = RAW), 1024);
}

TEST(an_empty_block_fills_upward_from_zero) {
    const VkFlags strategies[] = {0, MIN_MEMORY, MIN_TIME, MIN_OFFSET};
    START();
    for (size_t i = 0; i < COUNT_OF(strategies); ++i) {
        for (VkDeviceSize offset = 0; offset < 20 * KIB; offset += KIB) {
            CHECK_EQ(offset_of(TAKE(KIB, .flags = strategies[i])), offset);
        }
        release_all();
    }
}

TEST(freeing_merges_both_neighbours_at_once) {
    START();
    const VmaPool pool = POOL(.blockSize = 4 * KIB, .maxBlockCount = 1);
    VmaAllocation quarters[4];
    TAKE_EACH(quarters, KIB, .pool = pool);
    release(quarters[0]);
    release(quarters[2]);
    CHECK_EQ(TRY(2 * KIB, .pool = pool), OUT_OF_MEMORY);
    release(quarters[1]);
    CHECK_EQ(offset_of(TAKE(3 * KIB, .pool = pool)), 0);
}

TEST(min_offset_takes_the_lowest_gap_and_min_memory_a_tight_one) {
    START();
    const VmaPool pool = POOL(.blockSize = MIB, .maxBlockCount = 1);
    const VmaAllocation wide = TAKE(64 * KIB, .pool = pool);
    TAKE(KIB, .pool = pool);
    const VmaAllocation tight = TAKE(2 * KIB, .pool = pool);
    TAKE(KIB, .pool = pool);
    release(wide);
    release(tight);
    CHECK_EQ(offset_of(TAKE(KIB, .pool = pool, .flags = MIN_OFFSET)), 0);
    CHECK_EQ(offset_of(TAKE(KIB, .pool = pool, .flags = MIN_MEMORY)), 65 * KIB);
}

TEST(the_one_aligned_gap_is_found_among_misaligned_ones) {
    const VkFlags strategies[] = {0, MIN_MEMORY, MIN_TIME, MIN_OFFSET};
    for (size_t i = 0; i < COUNT_OF(strategies); ++i) {
        START();
        const VmaPool pool = POOL(.blockSize = 64 * KIB, .maxBlockCount = 1);
        VmaAllocation slots[64];
        TAKE_EACH(slots, KIB, .pool = pool);
        for (size_t slot = 0; slot < 64; ++slot) {
            if (slot == 32 || slot % 4 == 2) {
                release(slots[slot]);
            }
        }
        const Want aligned = {KIB, .alignment = 4 * KIB, .pool = pool, .flags = strategies[i]};
        CHECK_EQ(offset_of(take(aligned)), 32 * KIB);
        CHECK_EQ(try_take(aligned, NULL), OUT_OF_MEMORY);
    }
}

// Some of these counts use up the pool's spare records, which sends the request another way.
TEST(an_aligned_gap_is_preferred_to_a_new_block_however_many_allocations_there_are) {
    for (size_t count = 0; count < 64; ++count) {
        START();
        const VmaPool pool = POOL(.blockSize = 64 * KIB + 64);
        VmaAllocation slots[64];
        TAKE_EACH(slots, KIB, .pool = pool);
        release(slots[32]);
        release(slots[2]);
        for (size_t i = 0; i < count; ++i) {
            TAKE(1, RAW, .alignment = 1, .pool = pool);
        }
        CHECK_EQ(offset_of(TAKE(KIB, .alignment = 4 * KIB, .pool = pool)), 32 * KIB);
    }
}
