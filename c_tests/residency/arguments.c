// Bad arguments and failures, after which everything must be as it was.
#include "world.h"

#include <math.h>

TEST(what_must_keep_its_memory_type_or_address_cannot_be_evictable) {
    open_world(DISCRETE, 0);
    const VmaAllocationCreateInfo ways[] = {{.flags = MAPPED, .requiredFlags = VISIBLE},
                                            {.pool = POOL(.memoryTypeIndex = LOCAL_TYPE)}};
    for (size_t i = 0; i < COUNT_OF(ways); ++i) {
        const Resource fixed = new_item(SIZE, false, ways[i]);
        CHECK_REFUSED(add_movable(&fixed, EVICTABLE | VMAX_MOVABLE_MAPPED_BIT), NOT_PRESENT);
        destroy(fixed);
    }
    Resource addressed = new_item(SIZE, false, WITH(.usage = VMA_MEMORY_USAGE_AUTO));
    addressed.buffer_info.usage |= VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT;
    CHECK_REFUSED(add_movable(&addressed, DROPPABLE), BAD_ARGUMENT);
    destroy(addressed);
    check_world();
}

TEST(one_defragmenter_at_a_time_has_evictable_resources) {
    open_world(DISCRETE, 0);
    add_items(1, SIZE, EVICTABLE);
    const VmaxDefragmenter first = defragmenter;
    const VmaxDefragmenterCreateInfo info = {VMAX_STRUCTURE_TYPE_DEFRAGMENTER_CREATE_INFO,
                                             .timeline = timeline};
    CHECK_VK(vmaxCreateDefragmenter(allocator, &info, &defragmenter));
    CHECK_REFUSED(add_movable(&items[0], EVICTABLE), BAD_ARGUMENT);
    CHECK_EQ(statistics().inVideoMemory.count, 0);
    vmaxDestroyDefragmenter(first);
    CHECK_VK(add_movable(&items[0], EVICTABLE));
    check_world();
}

TEST(bad_priorities_and_settings_are_refused) {
    open_world(DISCRETE, 0);
    add_items(1, SIZE, EVICTABLE);
    const float bad[] = {-0.1f, 1.1f, NAN};
    for (size_t i = 0; i < COUNT_OF(bad); ++i) {
        CHECK_REFUSED(vmaxSetMovablePriority(defragmenter, items[0].allocation, bad[i]),
                      BAD_ARGUMENT);
        const VmaxResidencySettings settings = {VMAX_STRUCTURE_TYPE_RESIDENCY_SETTINGS,
                                                .threshold = bad[i]};
        CHECK_REFUSED(vmaxSetResidencySettings(defragmenter, &settings), BAD_ARGUMENT);
    }
    const VmaAllocation unmanaged = TAKE(SIZE);
    CHECK_REFUSED(vmaxSetMovablePriority(defragmenter, unmanaged, 1), BAD_ARGUMENT);
    vmaxUseMovables(defragmenter, 2, (VmaAllocation[]){unmanaged, NULL});
    CHECK_SILENT();
    vmaxUseMovables(defragmenter, 1, NULL);
    expect_complaint();
    sim_hide_function(sim, "vkSetDeviceMemoryPriorityEXT");
    const VmaxResidencySettings pageable = {VMAX_STRUCTURE_TYPE_RESIDENCY_SETTINGS,
                                            .threshold = 1e-6f, .pageableDeviceLocalMemory = 1};
    CHECK_REFUSED(vmaxSetResidencySettings(defragmenter, &pageable), NOT_PRESENT);
    CHECK_EQ(run_frames(40, 0, 0), 0);
}

TEST(a_resource_that_was_destroyed_without_being_removed_is_forgotten) {
    open_world(DISCRETE, 0);
    add_items(10, SIZE, DROPPABLE);
    run_frames(40, 0, 0);
    complete(submit());
    destroy(items[3]);
    items[3] = (Resource){0};
    const VmaAllocation next_in_its_place = TAKE(SIZE, .required = LOCAL);
    set_budget(1);
    run_frames(40, 0, 0);
    CHECK_EQ(statistics().dropped.count, 9);
    CHECK_EQ(info_of(next_in_its_place).memoryType, LOCAL_TYPE);
    check_world();
}

TEST(what_the_driver_ties_to_its_memory_or_type_stays) {
    const SimResourceRules rules[] = {{.requires_dedicated = true},
                                      {.buffer_type_bits = 1 << LOCAL_TYPE}};
    for (size_t i = 0; i < COUNT_OF(rules); ++i) {
        open_world(DISCRETE, 0);
        sim_set_resource_rules(sim, &rules[i]);
        add_items(2, SIZE, EVICTABLE);
        set_budget(1);
        CHECK_EQ(run_frames(40, 0, 1), 0);
        check_world();
    }
}

TEST(a_defragmenter_for_one_pool_has_no_evictable_resources) {
    open_world(DISCRETE, 0);
    vmaxDestroyDefragmenter(defragmenter);
    const VmaxDefragmenterCreateInfo info = {VMAX_STRUCTURE_TYPE_DEFRAGMENTER_CREATE_INFO,
                                             .timeline = timeline,
                                             .pool = POOL(.memoryTypeIndex = LOCAL_TYPE)};
    CHECK_VK(vmaxCreateDefragmenter(allocator, &info, &defragmenter));
    const Resource buffer = new_item(SIZE, false, WITH(.usage = VMA_MEMORY_USAGE_AUTO));
    CHECK_REFUSED(add_movable(&buffer, EVICTABLE), NOT_PRESENT);
    destroy(buffer);
    vmaxDestroyDefragmenter(defragmenter);
    defragmenter = NULL;
}

TEST(null_arguments_are_refused) {
    open_world(DISCRETE, 0);
    CHECK_REFUSED(vmaxSetMovablePriority(defragmenter, NULL, 1), BAD_ARGUMENT);
    CHECK_REFUSED(vmaxSetResidencySettings(defragmenter, NULL), BAD_ARGUMENT);
    CHECK_REFUSED(vmaxSetResidencySettings(defragmenter, &(VmaxResidencySettings){0}),
                  BAD_ARGUMENT);
    vmaxGetResidencyStatistics(defragmenter, NULL);
    expect_complaint();
    vmaxUseMovables(defragmenter, 0, NULL);
    CHECK_SILENT();
}

TEST(while_system_memory_is_full_too_everything_stays_where_it_is) {
    open_world(DISCRETE, 0);
    add_items(100, SIZE, EVICTABLE);
    sim_set_budget(sim, HOST_HEAP, 1, 0);
    set_budget(BUDGET / 4);
    run_frames(ENOUGH_FRAMES, 0, 10);
    CHECK_EQ(count_in_video_memory(0, 100), 100);
    sim_set_budget(sim, HOST_HEAP, BUDGET, 0);
    run_frames(ENOUGH_FRAMES, 0, 10);
    CHECK_LE(video_usage(), LIMIT / 4);
    check_world();
}

static VkResult first_error(VkResult earlier, VkResult later) {
    return earlier ? earlier : later;
}

// Evicts everything and promotes it again, with a new defragmenter, which has no host memory yet.
static VkResult evict_and_promote(void) {
    vmaxDestroyDefragmenter(defragmenter);
    const VmaxDefragmenterCreateInfo info = {VMAX_STRUCTURE_TYPE_DEFRAGMENTER_CREATE_INFO,
                                             .timeline = timeline};
    VkResult result = vmaxCreateDefragmenter(allocator, &info, &defragmenter);
    const VmaxResidencySettings settings = {VMAX_STRUCTURE_TYPE_RESIDENCY_SETTINGS,
                                            .pageableDeviceLocalMemory = VK_TRUE};
    result = result ? result : vmaxSetResidencySettings(defragmenter, &settings);
    for (size_t i = 0; i < item_count && !result; ++i) {
        result = add_movable(&items[i], EVICTABLE);
    }
    if (result) {
        return result;
    }
    result = vmaxSetMovablePriority(defragmenter, items[0].allocation, 1);
    for (unsigned frame = 0; frame < 32; ++frame) {
        set_budget(frame < 16 ? 1 : BUDGET);
        result = first_error(result, try_frame(0, item_count));
    }
    check_world();
    return result;
}

// Both sweeps end with an attempt in which nothing fails.
static void check_all_went_there_and_back(void) {
    CHECK_EQ(statistics().evicted.count, item_count);
    CHECK_EQ(statistics().promoted.count, item_count);
    CHECK_EQ(count_in_video_memory(0, item_count), item_count);
}

TEST(a_failure_of_the_host_loses_nothing) {
    open_world(DISCRETE, 0);
    add_items(3, 4 * KIB, EVICTABLE);
    // The timeline's own host memory is not what is tested here.
    CHECK_VK(evict_and_promote());
    with_each_host_failure(evict_and_promote);
    check_all_went_there_and_back();
}

TEST(a_failure_of_the_driver_loses_nothing) {
    open_world(DISCRETE, 0);
    add_items(3, 4 * KIB, EVICTABLE);
    const SimCall calls[] = {SIM_ALLOCATE_MEMORY, SIM_CREATE_BUFFER, SIM_CREATE_IMAGE, SIM_BIND};
    for (size_t i = 0; i < COUNT_OF(calls); ++i) {
        bool has_failed = true;
        for (uint64_t nth = 1; has_failed; ++nth) {
            CHECK_VK(evict_and_promote());
            vmaxTrim(allocator, NULL);
            const uint64_t failures = sim_injected_failures(sim);
            sim_inject(sim, (SimFault){calls[i], nth, true});
            const VkResult result = evict_and_promote();
            sim_clear_faults(sim);
            has_failed = sim_injected_failures(sim) != failures;
            CHECK(has_failed ? result == VK_SUCCESS || result == OUT_OF_MEMORY
                             : result == VK_SUCCESS && nth > 1);
        }
        check_all_went_there_and_back();
    }
}
