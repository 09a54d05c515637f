// What is where, after enough frames.
#include "world.h"

static void set_priorities(size_t first, size_t count, float priority) {
    for (size_t i = first; i < first + count; ++i) {
        CHECK_VK(vmaxSetMovablePriority(defragmenter, items[i].allocation, priority));
    }
}

TEST(a_world_that_fits_is_left_alone) {
    open_world(DISCRETE, 0);
    add_items(SHARES / 2, SIZE, DROPPABLE);
    CHECK_EQ(run_frames(ENOUGH_FRAMES, 0, 10), 0);
    check_world();
}

TEST(what_is_in_use_is_promoted_in_exchange_for_what_is_idle) {
    const char* const gpus[] = {DISCRETE, "nvidia-rtx5080-rebar", "amd-navi10-radv"};
    for (size_t i = 0; i < COUNT_OF(gpus); ++i) {
        open_world(gpus[i], 4 * MIB);
        add_items(2 * SHARES, SIZE, EVICTABLE);
        CHECK_EQ(count_in_video_memory(300, 150), 0);
        run_frames(ENOUGH_FRAMES, 300, 150);
        CHECK_EQ(count_in_video_memory(300, 150), 150);
        CHECK_LE(video_usage(), LIMIT);
        CHECK_EQ(most_bytes_moved, 4 * MIB);
        CHECK_EQ(statistics().waiting.count, 0);
        CHECK_GE(statistics().promoted.bytes, 150 * SIZE);
        CHECK_EQ(run_frames(ENOUGH_FRAMES, 300, 150), 0);
        check_world();
    }
}

TEST(a_resource_is_promoted_in_the_call_after_its_first_use) {
    open_world(DISCRETE, 0);
    add_items(2 * SHARES, SIZE, EVICTABLE);
    run_frames(ENOUGH_FRAMES, 0, 150);
    const uint64_t promoted = statistics().promoted.count;
    for (size_t first = 1; first < 300; ++first) {
        run_frames(1, first, 150);
        CHECK_EQ(count_in_video_memory(first, 150), 150);
        CHECK_LE(video_usage(), LIMIT);
    }
    CHECK_LT(statistics().promoted.count - promoted, 300);
    check_world();
}

TEST(what_fell_back_at_its_creation_is_promoted_even_if_it_is_never_used) {
    open_world(DISCRETE, 0);
    const VmaAllocation hog = TAKE(BUDGET, .required = LOCAL);
    add_items(32, SIZE, EVICTABLE);
    run_frames(20, 0, 0);
    CHECK_EQ(count_in_video_memory(0, 32), 0);
    release(hog);
    run_frames(10, 0, 0);
    CHECK_EQ(count_in_video_memory(0, 32), 32);
    check_world();
}

TEST(usage_follows_a_budget_that_shrinks_and_grows) {
    open_world(DISCRETE, 0);
    // What is in use lies scattered over all blocks, and the sizes differ.
    Random random = {7};
    while (item_count < 400) {
        add_items(1, (1 + random_below(&random, 200)) * KIB, EVICTABLE);
    }
    for (size_t i = 0; i < item_count; i += 4) {
        set_priorities(i, 1, 1);
    }
    for (VkDeviceSize budget = BUDGET / 2; budget >= BUDGET / 4; budget /= 2) {
        set_budget(budget);
        run_frames(ENOUGH_FRAMES, 0, item_count);
        CHECK_LE(video_usage(), budget / 10 * 9 + 4);
        CHECK_GE(statistics().inVideoMemory.bytes, budget / 4 * 3);
        CHECK_EQ(run_frames(ENOUGH_FRAMES, 0, item_count), 0);
    }
    for (size_t i = 0; i < item_count; i += 4) {
        CHECK_EQ(count_in_video_memory(i, 1), 1);
    }
    set_budget(BUDGET);
    run_frames(10, 0, item_count);
    CHECK_EQ(count_in_video_memory(0, item_count), item_count);
    check_world();
}

TEST(the_threshold_says_how_much_of_the_budget_is_used) {
    open_world(DISCRETE, 0);
    add_items(200, SIZE, EVICTABLE);
    const VmaxResidencySettings settings = {VMAX_STRUCTURE_TYPE_RESIDENCY_SETTINGS,
                                            .threshold = 0.5f};
    CHECK_VK(vmaxSetResidencySettings(defragmenter, &settings));
    run_frames(ENOUGH_FRAMES, 0, item_count);
    CHECK_LE(video_usage(), BUDGET / 2);
    CHECK_GE(statistics().inVideoMemory.bytes, BUDGET / 8 * 3);
    check_world();
}

TEST(resources_may_be_destroyed_in_the_middle_of_their_moves) {
    open_world(DISCRETE, MIB);
    add_items(2 * SHARES, SIZE, EVICTABLE);
    for (size_t i = 300; i < 400; i += 2) {
        run_frames(1, i, 100);
        destroy_item(i);
        destroy_item(i - 300);
    }
    run_frames(ENOUGH_FRAMES, 400, 100);
    CHECK_EQ(count_in_video_memory(400, 100), 100);
    check_world();
}

TEST(a_buffer_that_is_resized_in_system_memory_is_promoted_at_its_new_size) {
    open_world(DISCRETE, 0);
    add_items(1, SIZE, EVICTABLE);
    set_budget(1);
    run_frames(20, 0, 1);
    CHECK_VK(vmaxResizeMovableBuffer(defragmenter, items[0].allocation, 2 * SIZE));
    run_frames(4, 0, 1);
    CHECK_EQ(statistics().waiting.bytes, 2 * SIZE);
    set_budget(BUDGET);
    run_frames(20, 0, 1);
    CHECK_EQ(statistics().promoted.bytes, 2 * SIZE);
    check_world();
}

TEST(a_working_set_that_does_not_fit_settles_although_the_budget_wavers) {
    open_world(DISCRETE, 0);
    add_items(2 * SHARES, SIZE, EVICTABLE);
    run_frames(ENOUGH_FRAMES, 0, item_count);
    for (unsigned round = 0; round < 30; ++round) {
        set_budget(BUDGET - round % 3 * (BUDGET / 100));
        const uint64_t moves = run_frames(10, 0, item_count);
        CHECK(round < 6 || moves == 0);
    }
    CHECK_GE(statistics().inVideoMemory.bytes, LIMIT / 10 * 9);
    CHECK_EQ(statistics().waiting.count, statistics().inSystemMemory.count);
    check_world();
}

TEST(a_cycle_through_more_than_fits_settles) {
    open_world(DISCRETE, 0);
    add_items(2 * SHARES, SIZE, EVICTABLE);
    for (unsigned cycle = 0; cycle < 12; ++cycle) {
        uint64_t moves = 0;
        for (size_t first = 0; first < item_count; first += 8) {
            moves += run_frames(1, first, 8);
        }
        CHECK(cycle < 4 || moves == 0);
    }
    check_world();
}

// The first `in_use` of `order` are used. Returns how often one was read from system memory.
static size_t replace_some_in_each_frame(size_t* order, size_t in_use, unsigned frames) {
    Random random = {frames};
    size_t missing = 0;
    while (frames-- > 0) {
        for (unsigned change = 0; change < 2; ++change) {
            size_t* const leaving = &order[random_below(&random, in_use)];
            size_t* const coming = &order[in_use + random_below(&random, item_count - in_use)];
            const size_t index = *leaving;
            *leaving = *coming, *coming = index;
        }
        for (size_t i = 0; i < in_use; ++i) {
            vmaxUseMovables(defragmenter, 1, &items[order[i]].allocation);
        }
        run_frames(1, 0, 0);
        for (size_t i = 0; i < in_use; ++i) {
            missing += 1 - count_in_video_memory(order[i], 1);
        }
    }
    return missing;
}

TEST(a_working_set_of_mixed_sizes_that_changes_at_random_stays_in_video_memory) {
    open_world(DISCRETE, 0);
    Random random = {3};
    size_t order[MOST_ITEMS];
    while (item_count < MOST_ITEMS) {
        order[item_count] = item_count;
        add_items(1, (16 * KIB << random_below(&random, 5)) + random_below(&random, 64) * KIB,
                  EVICTABLE);
    }
    // A third of the world is in use, which is about three quarters of the limit.
    enum { IN_USE = MOST_ITEMS / 3, FRAMES = 400 };
    replace_some_in_each_frame(order, IN_USE, 2 * ENOUGH_FRAMES);
    const VmaxResidencyStatistics before = statistics();
    const uint64_t moves_before = move_count;
    CHECK_LE(replace_some_in_each_frame(order, IN_USE, FRAMES), FRAMES / 4);
    // Nothing has been moved only to close gaps.
    CHECK_EQ(move_count - moves_before, statistics().evicted.count - before.evicted.count +
                                            statistics().promoted.count - before.promoted.count);
    check_world();
}

TEST(a_higher_priority_displaces_a_lower_one_and_may_change) {
    open_world(DISCRETE, 0);
    add_items(2 * SHARES, SIZE, EVICTABLE);
    for (size_t first = 300;; first = 20) {
        set_priorities(0, item_count, 0.25f);
        set_priorities(first, 200, 0.75f);
        // Adding one again keeps its priority.
        CHECK_VK(add_movable(&items[first], EVICTABLE));
        run_frames(ENOUGH_FRAMES, 0, item_count);
        CHECK_EQ(count_in_video_memory(first, 200), 200);
        CHECK_EQ(run_frames(20, 0, item_count), 0);
        if (first == 20) {
            break;
        }
    }
    check_world();
}

TEST(nothing_makes_way_for_a_resource_that_cannot_fit) {
    open_world(DISCRETE, 0);
    TAKE(BUDGET / 2, .required = LOCAL);
    add_items(40, SIZE, DROPPABLE);
    add_items(1, BUDGET / 2, EVICTABLE);
    set_priorities(40, 1, 1);
    // Half of the others are idle, and half are in use.
    CHECK_EQ(run_frames(ENOUGH_FRAMES, 20, 21), 0);
    CHECK_EQ(count_in_video_memory(0, 41), 40);
    check_world();
}

TEST(a_resource_that_was_too_large_to_move_is_promoted_once_it_has_shrunk) {
    open_world(DISCRETE, MIB);
    set_budget(1);
    vmaSetCurrentFrameIndex(allocator, 0);
    add_items(1, 2 * MIB, EVICTABLE);
    set_budget(BUDGET);
    CHECK_EQ(run_frames(20, 0, 1), 0);
    CHECK_VK(vmaxResizeMovableBuffer(defragmenter, items[0].allocation, SIZE));
    items[0].info.size = SIZE;
    run_frames(20, 0, 1);
    CHECK_EQ(statistics().promoted.bytes, SIZE);
    check_world();
}

TEST(eviction_and_promotion_keep_the_alignment_that_was_asked_for) {
    open_world(DISCRETE, 0);
    for (; item_count < 8; ++item_count) {
        Resource* const item = &items[item_count];
        *item = (Resource){.buffer_info = buffer_info(100, COPYABLE)};
        const VmaAllocationCreateInfo create = {.usage = VMA_MEMORY_USAGE_AUTO, .pUserData = item};
        CHECK_VK(vmaCreateBufferWithAlignment(allocator, &item->buffer_info, &create, 4 * KIB,
                                              &item->buffer, &item->allocation, &item->info));
        CHECK_VK(add_movable(item, EVICTABLE));
    }
    for (VkDeviceSize budget = 1; budget <= BUDGET; budget *= BUDGET) {
        set_budget(budget);
        run_frames(40, 0, item_count);
        CHECK_EQ(count_in_video_memory(0, item_count), budget == 1 ? 0 : item_count);
        for (size_t i = 0; i < item_count; ++i) {
            CHECK_EQ(offset_of(items[i].allocation) % (4 * KIB), 0);
        }
    }
}

TEST(an_idle_resource_displaces_idle_ones_of_a_lower_priority) {
    open_world(DISCRETE, 0);
    add_items(2 * SHARES, SIZE, EVICTABLE);
    run_frames(ENOUGH_FRAMES, 0, 0);
    CHECK_EQ(count_in_video_memory(400, 60), 0);
    set_priorities(400, 60, 1);
    run_frames(ENOUGH_FRAMES, 0, 0);
    CHECK_EQ(count_in_video_memory(400, 60), 60);
    CHECK_EQ(run_frames(ENOUGH_FRAMES, 0, 0), 0);
    check_world();
}

TEST(of_idle_resources_the_lowest_priority_goes_first_and_then_the_longest_idle) {
    open_world(DISCRETE, 0);
    add_items(180, SIZE, EVICTABLE);
    set_priorities(150, 30, 0);
    run_frames(40, 90, 90);
    run_frames(40, 0, 0);
    set_budget(BUDGET / 2);
    run_frames(ENOUGH_FRAMES, 0, 0);
    CHECK_EQ(count_in_video_memory(150, 30), 0);
    CHECK_EQ(count_in_video_memory(90, 60), 60);
    CHECK_GT(count_in_video_memory(0, 90), 0);
    check_world();
}

TEST(what_cannot_move_does_not_keep_the_rest_moving) {
    open_world(DISCRETE, 0);
    for (unsigned i = 0; i < 200; ++i) {
        add_items(1, SIZE, EVICTABLE);
        TAKE(256, .required = LOCAL);
    }
    set_budget(BUDGET / 2);
    run_frames(ENOUGH_FRAMES, 0, item_count);
    CHECK_EQ(run_frames(600, 0, item_count), 0);
    CHECK_GE(statistics().inVideoMemory.bytes, LIMIT / 2 / 10 * 9);
    check_world();
}

TEST(a_droppable_resource_is_dropped_only_while_it_is_idle) {
    open_world(DISCRETE, 0);
    add_items(200, SIZE, DROPPABLE);
    run_frames(40, 0, 150);
    set_budget(BUDGET / 2);
    run_frames(ENOUGH_FRAMES, 0, 150);
    for (size_t i = 0; i < item_count; ++i) {
        CHECK_EQ(items[i].allocation != NULL, i < 150);
    }
    CHECK_EQ(statistics().dropped.count, 50);
    CHECK_EQ(statistics().dropped.bytes, 50 * SIZE);
    CHECK_GT(statistics().evicted.count, 0);
    CHECK_LE(video_usage(), LIMIT / 2);
    check_world();
}

TEST(on_unified_memory_nothing_is_evicted_but_droppables_go) {
    const char* const gpus[] = {"intel-hd530", "amd-apu-windows", "apple-m3-max"};
    for (size_t i = 0; i < COUNT_OF(gpus); ++i) {
        open_world(gpus[i], 0);
        add_items(100, SIZE, EVICTABLE);
        add_items(50, SIZE, DROPPABLE);
        set_budget(BUDGET / 4);
        run_frames(ENOUGH_FRAMES, 0, 50);
        CHECK_EQ(count_in_video_memory(0, 150), 100);
        CHECK_EQ(statistics().dropped.count, 50);
        CHECK_EQ(statistics().evicted.count + statistics().promoted.count, 0);
        check_world();
    }
}

TEST(a_resource_above_the_default_limit_moves_alone_but_a_given_limit_is_never_passed) {
    for (VkDeviceSize limit = 0; limit <= 64 * MIB; limit += 64 * MIB) {
        open_world(DISCRETE, limit);
        add_items(1, 65 * MIB, EVICTABLE);
        add_items(1, SIZE, EVICTABLE);
        set_budget(4 * BUDGET);
        run_frames(20, 0, 2);
        CHECK_EQ(count_in_video_memory(0, 1), limit == 0);
        CHECK_EQ(most_bytes_moved, limit == 0 ? 65 * MIB : 0);
        check_world();
    }
}

TEST(dedicated_memory_is_evicted_and_comes_back) {
    open_world(DISCRETE, 0);
    sim_set_resource_rules(sim, &(SimResourceRules){.prefers_dedicated = true});
    add_items(6, 8 * MIB, EVICTABLE);
    set_budget(BUDGET / 4);
    run_frames(40, 0, 1);
    CHECK_EQ(video_usage(), 8 * MIB);
    set_budget(BUDGET);
    run_frames(40, 0, 6);
    CHECK_EQ(count_in_video_memory(0, 6), 6);
    check_world();
}

static float priority_in_driver(size_t index) {
    return sim_memory_info(sim, info_of(items[index].allocation).deviceMemory).priority;
}

TEST(priorities_reach_a_driver_with_pageable_memory) {
    open_world(DISCRETE, 0);
    const VmaxResidencySettings settings = {VMAX_STRUCTURE_TYPE_RESIDENCY_SETTINGS,
                                            .pageableDeviceLocalMemory = VK_TRUE};
    CHECK_VK(vmaxSetResidencySettings(defragmenter, &settings));
    add_items(2, SIZE, EVICTABLE);
    CHECK(info_of(items[0].allocation).deviceMemory == info_of(items[1].allocation).deviceMemory);
    sim_set_resource_rules(sim, &(SimResourceRules){.prefers_dedicated = true});
    add_items(1, 8 * MIB, EVICTABLE);
    sim_set_resource_rules(sim, &(SimResourceRules){0});
    set_priorities(0, 3, 0.25f);
    run_frames(2, 0, 3);
    CHECK(priority_in_driver(0) == 0.5f);
    CHECK(priority_in_driver(2) == 0.25f);
    set_priorities(1, 1, 0.75f);
    run_frames(2, 0, 3);
    CHECK(priority_in_driver(0) == 0.75f);
    set_budget(1);
    run_frames(20, 0, 3);
    set_budget(BUDGET);
    run_frames(20, 0, 3);
    CHECK_EQ(statistics().promoted.count, 3);
    CHECK(priority_in_driver(1) == 0.75f);
    check_world();
}

static void* use_and_reprioritize(void* allocations) {
    for (unsigned round = 0; round < 200; ++round) {
        vmaxUseMovables(defragmenter, 100, allocations);
        const VmaAllocation one = ((VmaAllocation*)allocations)[round % 100];
        CHECK_VK(vmaxSetMovablePriority(defragmenter, one, round % 2 ? 1.0f : 0.75f));
        CHECK_LE(statistics().waiting.count, 2 * SHARES);
    }
    return NULL;
}

static void* run_frames_or_use(void* allocations) {
    static _Atomic unsigned arrivals;
    if (arrivals++ % 3 != 0) {
        return use_and_reprioritize(allocations);
    }
    run_frames(60, 0, 0);
    return NULL;
}

TEST(any_thread_may_use_resources_and_set_their_priorities) {
    open_world(DISCRETE, 0);
    add_items(2 * SHARES, SIZE, EVICTABLE);
    VmaAllocation allocations[100];
    for (size_t i = 0; i < COUNT_OF(allocations); ++i) {
        allocations[i] = items[400 + i].allocation;
    }
    on_threads(3, run_frames_or_use, allocations);
    run_frames(60, 400, 100);
    CHECK_EQ(count_in_video_memory(400, 100), 100);
    check_world();
}
