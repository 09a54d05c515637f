// Margins, fill patterns, corruption checks and forced dedication, by config and by environment.
#include "allocations.h"

#include <stdlib.h>

enum {
    INITIALIZE = VMAX_CONFIG_INITIALIZE_ALLOCATIONS_BIT,
    DETECT = VMAX_CONFIG_DETECT_CORRUPTION_BIT,
};
static const uint32_t MARGIN_WORD = 0x7F84E666;

static void expect_corruption_report(void) {
    CHECK_GT(messages_count_of(messages, VMAX_MESSAGE_KIND_CORRUPTION), 0);
    messages_clear(messages);
}

TEST(a_margin_follows_every_shared_allocation) {
    START(.config.margin = 16);
    const VmaPool pools[] = {NULL, POOL(), POOL(.flags = LINEAR_POOL)};
    for (size_t i = 0; i < COUNT_OF(pools); ++i) {
        for (VkDeviceSize offset = 0; offset < 5 * 80; offset += 80) {
            const VmaAllocation allocation = TAKE(64, .pool = pools[i]);
            CHECK_EQ(offset_of(allocation), offset);
            CHECK_EQ(info_of(allocation).size, 64);
        }
    }
    CHECK_EQ(statistics_of(NULL).statistics.allocationBytes, 15 * 64);
    CHECK_EQ(block_of(TAKE(64, .flags = DEDICATED)).size, 64);
}

TEST(a_margin_is_kept_at_a_blocks_end_and_on_the_upper_stack) {
    START(.config.margin = 16);
    const VmaPool pool = POOL(.blockSize = KIB, .maxBlockCount = 1);
    CHECK_EQ(TRY(KIB - 15, .pool = pool), OUT_OF_MEMORY);
    TAKE(KIB - 16, .pool = pool);
    const VmaPool stack = POOL(.flags = LINEAR_POOL, .blockSize = KIB, .maxBlockCount = 1);
    CHECK_EQ(offset_of(TAKE(64, .pool = stack, .flags = UPPER)), KIB - 80);
    CHECK_EQ(offset_of(TAKE(64, .pool = stack, .flags = UPPER)), KIB - 160);
}

TEST(visible_allocations_are_filled_when_made_and_when_freed) {
    const VkFlags types[] = {VISIBLE | COHERENT, VISIBLE};
    const VkFlags flags[] = {0, MAPPED};
    for (size_t variant = 0; variant < 4; ++variant) {
        START(.custom_gpu = one_type(types[variant / 2]), .atom_size = 64,
              .config.flags = INITIALIZE);
        const VmaAllocation before = TAKE(128, .flags = flags[variant % 2]);
        const VmaAllocation allocation = TAKE(128, .flags = flags[variant % 2]);
        const unsigned char* bytes = bytes_of(allocation);
        const void* mapped = info_of(allocation).pMappedData;
        CHECK(all_equal(bytes, 0xDC, 128));
        CHECK_NE(bytes[128], 0xDC);
        release(allocation);
        CHECK(all_equal(bytes, 0xEF, 128));
        CHECK(!mapped || all_equal(mapped, 0xEF, 128));
        CHECK(all_equal(bytes_of(before), 0xDC, 128));
        CHECK(all_equal(bytes_of(TAKE(100, .flags = DEDICATED)), 0xDC, 100));
    }
}

TEST(allocations_without_host_access_are_not_filled) {
    START(DISCRETE, .config.flags = INITIALIZE);
    release(TAKE(KIB, .required = LOCAL));
    release(TAKE(KIB, .required = VISIBLE, .usage = VMA_MEMORY_USAGE_AUTO));
    CHECK_EQ(sim_calls(sim, SIM_MAP_MEMORY), 0);
}

TEST(margins_hold_a_known_word_after_the_size_rounded_to_four) {
    START(.config = {.flags = DETECT, .margin = 16});
    const VmaAllocation allocation = TAKE(10, RAW);
    for (size_t at = 12; at < 12 + 16; at += 4) {
        CHECK_EQ(memcmp(bytes_of(allocation) + at, &MARGIN_WORD, 4), 0);
    }
    CHECK_GE(offset_of(TAKE(10, RAW)), 12 + 16);
}

TEST(an_overrun_is_found_by_both_checks_and_on_free) {
    for (int which = 0; which < 3; ++which) {
        START(.config = {.flags = DETECT, .margin = 16});
        const VmaPool pool = which ? POOL(.flags = which == 2 ? LINEAR_POOL : 0) : NULL;
        VmaAllocation three[3];
        TAKE_EACH(three, 64, .pool = pool);
        memset(bytes_of(three[1]), 0, 64);
        CHECK_VK(vmaCheckCorruption(allocator, ~0U));
        CHECK(!pool || vmaCheckPoolCorruption(allocator, pool) == VK_SUCCESS);

        bytes_of(three[1])[64 + 15] ^= 1;
        CHECK_EQ(vmaCheckCorruption(allocator, ~0U), VK_ERROR_UNKNOWN);
        CHECK(!pool || vmaCheckPoolCorruption(allocator, pool) == VK_ERROR_UNKNOWN);
        expect_corruption_report();
        release(three[1]);
        expect_corruption_report();
        CHECK_VK(vmaCheckCorruption(allocator, ~0U));
    }
}

TEST(only_visible_coherent_types_in_the_mask_are_checked) {
    START(DISCRETE, .config = {.flags = DETECT, .margin = 4});
    TAKE(64, .types = 1 << LOCAL_TYPE);
    TAKE(64, .types = 1 << READBACK_TYPE);
    const VmaAllocation overrun = TAKE(64, .types = 1 << UPLOAD_TYPE);
    bytes_of(overrun)[64] ^= 1;
    CHECK_EQ(vmaCheckCorruption(allocator, 1 << LOCAL_TYPE), NOT_PRESENT);
    CHECK_EQ(vmaCheckPoolCorruption(allocator, POOL(LOCAL_TYPE)), NOT_PRESENT);
    CHECK_VK(vmaCheckCorruption(allocator, 1 << READBACK_TYPE | 1 << LOCAL_TYPE));
    bytes_of(overrun)[64] ^= 1;
}

TEST(corruption_checks_need_both_the_flag_and_a_margin) {
    const VmaxConfig configs[] = {{0}, {.flags = DETECT}, {.margin = 16}};
    for (size_t i = 0; i < COUNT_OF(configs); ++i) {
        START(.config = configs[i]);
        TAKE(64);
        CHECK_EQ(vmaCheckCorruption(allocator, ~0U), NOT_PRESENT);
        CHECK_EQ(vmaCheckPoolCorruption(allocator, POOL()), NOT_PRESENT);
    }
}

TEST(always_dedicated_applies_wherever_dedicated_memory_is_allowed) {
    START(.config.flags = VMAX_CONFIG_ALWAYS_DEDICATED_BIT);
    CHECK(is_dedicated(TAKE(KIB)));
    CHECK(is_dedicated(TAKE(KIB, RAW)));
    CHECK(is_dedicated(TAKE(KIB, .pool = POOL())));
    CHECK(!is_dedicated(TAKE(KIB, .pool = POOL(.blockSize = MIB))));
    CHECK_EQ(TRY(KIB, .flags = NEVER_ALLOCATE), OUT_OF_MEMORY);
}

static void start_in_environment(const char* settings, VmaxConfig config) {
    CHECK_EQ(setenv("VMA_RS_DEBUG", settings, 1), 0);
    START(.config = config);
    CHECK_EQ(unsetenv("VMA_RS_DEBUG"), 0);
}

static VkDeviceSize second_offset(Kind kind) {
    TAKE(4, kind);
    return offset_of(TAKE(4, kind));
}

TEST(the_environment_switches_on_each_aid) {
    start_in_environment("margin=32,detect_corruption,initialize_allocations", (VmaxConfig){0});
    CHECK_EQ(second_offset(RAW), 36);
    CHECK(all_equal(bytes_of(TAKE(64)), 0xDC, 64));
    CHECK_VK(vmaCheckCorruption(allocator, ~0U));
    start_in_environment("always_dedicated", (VmaxConfig){0});
    CHECK(is_dedicated(TAKE(KIB)));
    start_in_environment("min_alignment=512", (VmaxConfig){0});
    CHECK_EQ(second_offset(BUFFER), 512);
    start_in_environment("min_granularity=2048", (VmaxConfig){0});
    CHECK_EQ(second_offset(RAW), 2048);
}

TEST(the_environment_adds_to_the_config) {
    start_in_environment("detect_corruption", (VmaxConfig){.flags = INITIALIZE, .margin = 8});
    CHECK(all_equal(bytes_of(TAKE(64)), 0xDC, 64));
    CHECK_VK(vmaCheckCorruption(allocator, ~0U));
}
