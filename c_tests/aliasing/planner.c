// Where the aliasing planner puts resources, what it makes passes wait for, and how it fails.
#include "allocations.h"

enum { MOST = 64, PASSES = 16 };
enum {
    COMPUTE = VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT,
    FRAGMENT = VK_PIPELINE_STAGE_FRAGMENT_SHADER_BIT,
    COLOUR = VK_PIPELINE_STAGE_COLOR_ATTACHMENT_OUTPUT_BIT,
    TRANSFER = VK_PIPELINE_STAGE_TRANSFER_BIT,
    ALL = VK_PIPELINE_STAGE_ALL_COMMANDS_BIT,
};

static VmaxAliasingPlanner planner;

// The graph that the next plan is for.
static uint32_t count;
static VkImageCreateInfo images[MOST];
static VkBufferCreateInfo buffers[MOST];
static VmaxTransientResource graph[MOST];
static VmaxPlannedResource planned[MOST];

// ---- Short ways to plan ----

static VkResult create_planner(void) {
    const VmaxAliasingPlannerCreateInfo info = {
        .sType = VMAX_STRUCTURE_TYPE_ALIASING_PLANNER_CREATE_INFO, .timeline = timeline};
    return vmaxCreateAliasingPlanner(allocator, &info, &planner);
}

static void close_planner(void) {
    vmaxDestroyAliasingPlanner(planner);
    vmaxDestroyTimeline(timeline);
    planner = NULL, timeline = NULL;
}

#define OPEN(...) open_planner((Setup){__VA_ARGS__})
static void open_planner(Setup setup) {
    setup.timeline = true;
    start(setup);
    at_finish(close_planner);
    CHECK_VK(create_planner());
    count = 0;
}

static VmaxTransientResource* add(Kind kind, VkDeviceSize size, uint32_t first, uint32_t last) {
    const VkImageTiling tiling =
        kind == LINEAR_IMAGE ? VK_IMAGE_TILING_LINEAR : VK_IMAGE_TILING_OPTIMAL;
    images[count] = image_info(size, tiling, 0);
    buffers[count] = buffer_info(size, 0);
    graph[count] = (VmaxTransientResource){.pImageInfo = kind == BUFFER ? NULL : &images[count],
                                           .pBufferInfo = kind == BUFFER ? &buffers[count] : NULL,
                                           .firstPass = first,
                                           .lastPass = last};
    return &graph[count++];
}

// An image and a buffer that can share memory, and an image that lives beside both.
static void describe_three(VkDeviceSize size) {
    count = 0;
    add(OPTIMAL_IMAGE, size, 0, 1)->firstLayout = VK_IMAGE_LAYOUT_GENERAL;
    add(OPTIMAL_IMAGE, size, 1, 2);
    add(BUFFER, size, 2, 3);
}

static VkResult plan(VmaxAliasingPlanFlags flags) {
    const VmaxAliasingPlanInfo info = {.sType = VMAX_STRUCTURE_TYPE_ALIASING_PLAN_INFO,
                                       .flags = flags,
                                       .resourceCount = count,
                                       .pResources = graph};
    return vmaxPlanAliasing(planner, &info, planned);
}

static void complete_step(void) {
    CHECK_VK(vmaxEndStep(timeline, NULL, NULL));
}

static SimBinding binding_of(uint32_t index) {
    return planned[index].image ? sim_image_binding(sim, planned[index].image)
                                : sim_buffer_binding(sim, planned[index].buffer);
}

static VmaxAliasingStatistics statistics(void) {
    VmaxAliasingStatistics it;
    vmaxGetAliasingStatistics(planner, &it);
    return it;
}

static VmaxAliasingBarrier barrier_before(uint32_t pass) {
    VmaxAliasingBarrier it;
    vmaxGetAliasingBarrier(planner, pass, &it);
    return it;
}

// ---- Placement ----

TEST(only_resources_that_are_declared_external_lie_in_exportable_memory) {
    static const VkExternalMemoryImageCreateInfo external = {
        VK_STRUCTURE_TYPE_EXTERNAL_MEMORY_IMAGE_CREATE_INFO,
        .handleTypes = VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD_BIT};
    OPEN(.info.pTypeExternalMemoryHandleTypes = &external.handleTypes);
    add(OPTIMAL_IMAGE, MIB, 0, 0);
    for (int round = 0; round < 3; ++round) {
        const bool is_declared = round == 1;
        images[0].pNext = is_declared ? &external : NULL;
        CHECK_VK(plan(0));
        CHECK_EQ(block_of(planned[0].allocation).export_types,
                 is_declared ? external.handleTypes : 0);
    }
}

TEST(a_resource_that_its_chain_makes_sparse_is_refused) {
    const VkImageCreateFlags2CreateInfoKHR flags = {
        VK_STRUCTURE_TYPE_IMAGE_CREATE_FLAGS_2_CREATE_INFO_KHR,
        .flags = VK_IMAGE_CREATE_SPARSE_BINDING_BIT};
    OPEN();
    add(OPTIMAL_IMAGE, MIB, 0, 0);
    images[0].pNext = &flags;
    CHECK_REFUSED(plan(0), BAD_ARGUMENT);
}

static bool is_optimal(uint32_t index) {
    return graph[index].pImageInfo && images[index].tiling == VK_IMAGE_TILING_OPTIMAL;
}

// Whether two resources alias by Vulkan's definition.
static bool alias(uint32_t i, uint32_t j, VkDeviceSize granularity) {
    const VkDeviceSize page = is_optimal(i) == is_optimal(j) ? 1 : granularity;
    const SimBinding a = binding_of(i), b = binding_of(j);
    return a.memory == b.memory && a.offset / page <= (b.offset + b.requirements.size - 1) / page &&
           b.offset / page <= (a.offset + a.requirements.size - 1) / page;
}

static void describe_at_random(Random* random) {
    static const Kind KINDS[] = {BUFFER, OPTIMAL_IMAGE, OPTIMAL_IMAGE, LINEAR_IMAGE};
    count = 0;
    for (uint64_t left = 1 + random_below(random, MOST); left > 0; --left) {
        const uint32_t first = random_below(random, PASSES);
        const VkDeviceSize size = 4 + random_below(random, 64 << random_below(random, 12));
        VmaxTransientResource* it = add(KINDS[random_below(random, COUNT_OF(KINDS))], size, first,
                                        first + random_below(random, 5));
        it->firstStages = 2u << random_below(random, 12);
        it->lastStages = 2u << random_below(random, 12);
    }
}

// The driver itself checks each bind's type, alignment and range.
TEST(resources_alias_only_in_different_passes_and_behind_a_barrier) {
    Random random = {1};
    for (const SimGpu* gpu = SIM_GPUS; gpu < SIM_GPUS + SIM_GPU_COUNT; ++gpu) {
        OPEN(.custom_gpu = gpu);
        for (uint32_t round = 0; round < 20; ++round) {
            describe_at_random(&random);
            CHECK_VK(plan(0));
            complete_step();
            CHECK_EQ(sim_usage(sim).bytes, statistics().heldBytes);
            for (uint32_t i = 0; i < count; ++i) {
                CHECK_EQ(binding_of(i).memory, memory_of(planned[i].allocation));
                CHECK_EQ(binding_of(i).offset, planned[i].offset);
                CHECK_EQ(binding_of(i).requirements.size, planned[i].size);
                const VmaxAliasingBarrier barrier = barrier_before(graph[i].firstPass);
                CHECK(barrier.dstStageMask & graph[i].firstStages);
                for (uint32_t j = 0; j < count; ++j) {
                    if (alias(i, j, gpu->granularity)) {
                        CHECK(i == j || graph[i].lastPass < graph[j].firstPass ||
                              graph[j].lastPass < graph[i].firstPass);
                        CHECK(barrier.srcStageMask & graph[j].lastStages);
                    }
                }
            }
        }
    }
}

TEST(the_statistics_say_what_was_saved) {
    OPEN(DISCRETE);
    describe_three(MIB);
    CHECK_VK(plan(0));
    const VmaxAliasingStatistics it = statistics();
    CHECK_EQ(it.resourceBytes, 3 * MIB);
    CHECK_EQ(it.peakBytes, 2 * MIB);
    CHECK_EQ(it.plannedBytes, 2 * MIB);
    CHECK_EQ(it.savedBytes, MIB);
    CHECK_EQ(sim_usage(sim).heap_bytes[LOCAL_HEAP], 2 * MIB);

    CHECK_VK(plan(VMAX_ALIASING_PLAN_NO_ALIASING_BIT));
    CHECK(!alias(0, 2, 1));
    CHECK_EQ(statistics().savedBytes, 0);
}

// As on Intel's Xe2, where the first of two types that look alike is compressed.
TEST(each_resource_gets_the_type_that_it_would_get_alone) {
    SimGpu gpu = sim_gpu(DISCRETE);
    gpu.types[PLAIN_TYPE] = gpu.types[LOCAL_TYPE];
    OPEN(.custom_gpu = &gpu, .driver.resources.buffer_type_bits = 1 << LOCAL_TYPE);
    describe_three(MIB);
    add(OPTIMAL_IMAGE, MIB, 3, 3);
    CHECK_VK(plan(0));
    CHECK_EQ(type_of(planned[0].allocation), PLAIN_TYPE);
    CHECK_EQ(type_of(planned[2].allocation), LOCAL_TYPE);
    CHECK_EQ(planned[3].allocation, planned[0].allocation);
    CHECK_EQ(statistics().plannedBytes, 3 * MIB);

    sim_set_resource_rules(sim, &(SimResourceRules){.buffer_type_bits = 1 << UPLOAD_TYPE});
    CHECK_VK(plan(0));
    CHECK_EQ(type_of(planned[0].allocation), PLAIN_TYPE);
    CHECK_EQ(type_of(planned[2].allocation), UPLOAD_TYPE);
    CHECK_EQ(vmaxGetAliasingFallbackBytes(planner), 0);
}

TEST(dedicated_memory_is_given_when_required_and_not_when_only_preferred) {
    OPEN(.driver.resources.prefers_dedicated = true);
    describe_three(MIB);
    CHECK_VK(plan(0));
    CHECK(alias(0, 2, 1));

    sim_set_resource_rules(sim, &(SimResourceRules){.requires_dedicated = true});
    for (uint32_t round = 0; round < 2; ++round) {
        CHECK_VK(plan(0));
        CHECK_EQ(block_of(planned[0].allocation).dedicated_image, planned[0].image);
        CHECK_EQ(block_of(planned[2].allocation).dedicated_buffer, planned[2].buffer);
    }
}

static void make_transient(uint32_t index, uint32_t first, uint32_t last) {
    images[index].usage =
        VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT | VK_IMAGE_USAGE_TRANSIENT_ATTACHMENT_BIT;
    graph[index].firstPass = first, graph[index].lastPass = last;
}

static bool is_lazy(uint32_t index) {
    VkMemoryPropertyFlags flags;
    vmaGetAllocationMemoryProperties(allocator, planned[index].allocation, &flags);
    return flags & VK_MEMORY_PROPERTY_LAZILY_ALLOCATED_BIT;
}

TEST(transient_attachments_of_one_pass_get_lazy_memory_where_there_is_some) {
    for (uint32_t is_tiler = 0; is_tiler < 2; ++is_tiler) {
        OPEN(is_tiler ? "mali-g76" : DISCRETE);
        describe_three(MIB);
        make_transient(1, 1, 1);
        CHECK_VK(plan(0));
        CHECK_EQ(is_lazy(1), is_tiler);
        CHECK_EQ(statistics().lazyBytes, is_tiler ? MIB : 0);
        CHECK_EQ(statistics().heldBytes, is_tiler ? MIB : 2 * MIB);
    }
}

TEST(an_attachment_of_several_passes_is_not_lazy_even_if_that_type_comes_first) {
    SimGpu gpu = sim_gpu(DISCRETE);
    gpu.types[PLAIN_TYPE] = gpu.types[LOCAL_TYPE];
    gpu.types[PLAIN_TYPE].propertyFlags |= VK_MEMORY_PROPERTY_LAZILY_ALLOCATED_BIT;
    OPEN(.custom_gpu = &gpu);
    describe_three(MIB);
    make_transient(0, 0, 1);
    CHECK_VK(plan(0));
    CHECK(!is_lazy(0) && alias(0, 2, 1));
    CHECK_EQ(statistics().lazyBytes, 0);
}

TEST(a_plan_beyond_the_largest_allocation_is_split) {
    OPEN("adreno-610");
    for (uint32_t i = 0; i < 5; ++i) {
        add(BUFFER, 400 * MIB, 0, 1);
    }
    CHECK_VK(plan(0));
    CHECK_EQ(sim_usage(sim).memories, 3);
    CHECK_EQ(statistics().plannedBytes, 2000 * MIB);
    add(BUFFER, GIB + 1, 0, 0);
    CHECK_EQ(plan(0), OUT_OF_MEMORY);
}

// ---- Barriers ----

TEST(a_pass_waits_for_just_the_stages_that_used_its_memory) {
    OPEN();
    describe_three(MIB);
    images[0].format = VK_FORMAT_D24_UNORM_S8_UINT;
    graph[0].firstStages = COLOUR, graph[0].lastStages = FRAGMENT;
    graph[2].firstStages = TRANSFER, graph[2].lastStages = COMPUTE;
    CHECK_VK(plan(0));

    const VkCommandBuffer commands = sim_new_command_buffer(sim);
    const SimLog* const log = sim_log(sim);
    vmaxRecordAliasingBarrier(planner, commands, 0);
    // The buffer comes later in the frame, and so earlier in the one before.
    CHECK_EQ(log->barrier.memory_count, 1);
    CHECK_EQ(log->barrier.source_stages, FRAGMENT | COMPUTE);
    CHECK_EQ(log->barrier.destination_stages, COLOUR);
    CHECK_EQ(log->barrier.memory.srcAccessMask, VK_ACCESS_MEMORY_WRITE_BIT);
    CHECK_EQ(log->barrier.image_count, 1);
    CHECK_EQ(log->barrier.image.image, planned[0].image);
    CHECK_EQ(log->barrier.image.oldLayout, VK_IMAGE_LAYOUT_UNDEFINED);
    CHECK_EQ(log->barrier.image.newLayout, VK_IMAGE_LAYOUT_GENERAL);
    CHECK_EQ(log->barrier.image.subresourceRange.aspectMask,
             VK_IMAGE_ASPECT_DEPTH_BIT | VK_IMAGE_ASPECT_STENCIL_BIT);
    CHECK_EQ(barrier_before(0).pImageMemoryBarriers->image, planned[0].image);
    CHECK_EQ(barrier_before(0).memoryBarrier.dstAccessMask, log->barrier.memory.dstAccessMask);

    CHECK_EQ(barrier_before(1).srcStageMask, ALL);
    CHECK_EQ(barrier_before(1).dstStageMask, ALL);
    CHECK_EQ(barrier_before(1).imageMemoryBarrierCount, 0);
    CHECK_EQ(barrier_before(2).dstStageMask, TRANSFER);
    CHECK_EQ(barrier_before(3).srcStageMask, 0);
    vmaxRecordAliasingBarrier(planner, commands, 3);
    CHECK_EQ(log->commands, 1);
}

// ---- Planning again ----

TEST(the_old_plan_is_kept_and_waited_for_until_its_step_completes) {
    OPEN();
    add(BUFFER, MIB, 0, 0)->lastStages = COMPUTE;
    CHECK_VK(plan(0));
    CHECK_EQ(barrier_before(0).srcStageMask, COMPUTE);
    graph[0].lastStages = TRANSFER;
    CHECK_VK(plan(0));
    CHECK_EQ(barrier_before(0).srcStageMask, ALL);
    CHECK_EQ(sim_usage(sim).buffers, 2);
    complete_step();
    CHECK_EQ(barrier_before(0).srcStageMask, TRANSFER);
    CHECK_EQ(sim_usage(sim).buffers, 1);
}

static void resize(VkDeviceSize size, VmaxAliasingPlanFlags flags, uint64_t driver_allocations,
                   VkDeviceSize held) {
    describe_three(size);
    CHECK_VK(plan(flags));
    complete_step();
    CHECK_EQ(sim_calls(sim, SIM_ALLOCATE_MEMORY), driver_allocations);
    CHECK_EQ(sim_usage(sim).bytes, held);
    CHECK_EQ(statistics().heldBytes, held);
}

TEST(a_resize_reuses_the_memory_while_it_needs_at_least_half) {
    OPEN();
    resize(4 * MIB, 0, 1, 8 * MIB);
    resize(2 * MIB, 0, 1, 8 * MIB);
    resize(4 * MIB, 0, 1, 8 * MIB);
    resize(6 * MIB, 0, 2, 12 * MIB);
    resize(2 * MIB, 0, 3, 4 * MIB);
    resize(MIB, VMAX_ALIASING_PLAN_SHRINK_BIT, 4, 2 * MIB);
    resize(MIB, VMAX_ALIASING_PLAN_SHRINK_BIT, 4, 2 * MIB);
    resize(MIB + 64 * KIB, VMAX_ALIASING_PLAN_SHRINK_BIT, 5, 2 * MIB + 128 * KIB);
    count = 0;
    CHECK_VK(plan(0));
    complete_step();
    CHECK_EQ(sim_usage(sim).bytes, 0);
}

// Only every third plan finds the GPU done with those before it.
TEST(dragging_a_window_makes_few_allocations_and_about_twice_the_plan) {
    OPEN(DISCRETE);
    for (uint32_t step = 0; step <= 30; ++step) {
        describe_three(6 * MIB + step * 120 * KIB);
        CHECK_VK(plan(0));
        CHECK_LE(statistics().heldBytes, statistics().plannedBytes * 5 / 4);
        CHECK_LE(sim_usage(sim).bytes, statistics().plannedBytes * 9 / 4);
        if (step % 3 == 2) {
            complete_step();
        }
    }
    CHECK_GE(statistics().plannedBytes, 19 * MIB);
    CHECK_LE(sim_calls(sim, SIM_ALLOCATE_MEMORY), 4);
}

// ---- A full heap ----

static void open_with_64_mib(void) {
    SimGpu gpu = sim_gpu(DISCRETE);
    gpu.heaps[LOCAL_HEAP].size = 64 * MIB;
    gpu.type_count = WINDOW_TYPE, gpu.heap_count = WINDOW_HEAP;
    OPEN(.custom_gpu = &gpu);
}

// Plans images that are all alive at once, and lets the GPU finish with the last plan.
static VkResult plan_images(uint32_t how_many, VkDeviceSize size, VmaxAliasingPlanFlags flags) {
    for (count = 0; count < how_many;) {
        add(OPTIMAL_IMAGE, size, 0, 1);
    }
    messages_clear(messages);
    const VkResult result = plan(flags);
    complete_step();
    for (uint32_t i = 0; result == VK_SUCCESS && i < count * count; ++i) {
        CHECK_EQ(alias(i / count, i % count, 1), i / count == i % count);
    }
    return result;
}

static void check_fallback(VkDeviceSize bytes) {
    CHECK_EQ(vmaxGetAliasingFallbackBytes(planner), bytes);
    CHECK_EQ(sim_usage(sim).heap_bytes[HOST_HEAP], bytes);
    CHECK_EQ(strstr(messages_text(messages), "fall back to a slower heap") != NULL, bytes != 0);
}

TEST(every_plan_tries_the_best_heap_again_and_reports_a_fallback) {
    open_with_64_mib();
    CHECK_VK(plan_images(1, 34 * MIB, 0));
    check_fallback(0);
    CHECK_VK(plan_images(1, 35 * MIB, 0));
    check_fallback(35 * MIB);
    CHECK_VK(plan_images(1, 35 * MIB, 0));
    check_fallback(0);
    CHECK_VK(plan_images(1, 36 * MIB, 0));
    check_fallback(36 * MIB);
    CHECK_VK(plan_images(1, 1600 * KIB, 0));
    check_fallback(0);
    CHECK_EQ(sim_usage(sim).bytes, 1600 * KIB);
}

TEST(memory_in_a_worse_heap_is_reused_while_the_best_stays_full) {
    open_with_64_mib();
    TAKE(60 * MIB, .required = LOCAL, .flags = DEDICATED);
    CHECK_VK(plan_images(1, 8 * MIB, 0));
    const VmaAllocation first = planned[0].allocation;
    CHECK_VK(plan_images(1, 8 * MIB, 0));
    CHECK_EQ(planned[0].allocation, first);
    check_fallback(8 * MIB);
}

TEST(only_what_the_best_heap_has_no_room_for_falls_back) {
    open_with_64_mib();
    CHECK_VK(plan_images(8, 10 * MIB, 0));
    check_fallback(20 * MIB);
}

TEST(a_plan_does_with_the_small_blocks_that_a_driver_grants) {
    open_with_64_mib();
    *sim_controls(sim) = (SimControls){.largest_memory = 12 * MIB, .refusal = VK_ERROR_UNKNOWN};
    CHECK_VK(plan_images(8, 5 * MIB, 0));
    check_fallback(0);
    CHECK_EQ(sim_usage(sim).bytes, 40 * MIB);
}

TEST(a_fallback_can_be_forbidden) {
    open_with_64_mib();
    CHECK_VK(plan_images(1, 34 * MIB, VMAX_ALIASING_PLAN_NO_HEAP_FALLBACK_BIT));
    CHECK_EQ(plan_images(1, 35 * MIB, VMAX_ALIASING_PLAN_NO_HEAP_FALLBACK_BIT), OUT_OF_MEMORY);
    CHECK_EQ(statistics().plannedBytes, 34 * MIB);
    check_fallback(0);
}

TEST(a_plan_stays_in_a_heap_that_cannot_hold_it_twice) {
    open_with_64_mib();
    CHECK_VK(plan_images(8, 5 * MIB, 0));
    CHECK_VK(plan_images(8, 6 * MIB, 0));
    check_fallback(0);
    CHECK_EQ(statistics().plannedBytes, 48 * MIB);
    CHECK_VK(plan_images(8, 4 * MIB, VMAX_ALIASING_PLAN_SHRINK_BIT));
    check_fallback(0);
    CHECK_EQ(sim_usage(sim).bytes, 40 * MIB);
}

// ---- Failures ----

// Plans, and checks after a failure that the plan of `describe_three(MIB)` is still in force.
static VkResult try_plan(VmaxAliasingPlanFlags flags) {
    const VkImage first = barrier_before(0).pImageMemoryBarriers->image;
    const SimUsage before = sim_usage(sim);
    const VkResult result = plan(flags);
    if (result != VK_SUCCESS) {
        complete_step();
        CHECK(all_equal(planned, 0, count * sizeof *planned));
        CHECK_EQ(barrier_before(0).pImageMemoryBarriers->image, first);
        CHECK(sim_memory_is_live(sim, sim_image_binding(sim, first).memory));
        CHECK_EQ(sim_usage(sim).images + sim_usage(sim).buffers, before.images + before.buffers);
        CHECK_EQ(sim_usage(sim).bytes, before.bytes);
        CHECK_EQ(statistics().resourceBytes, 3 * MIB);
    }
    return result;
}

// A plan is in force, and the next would reuse its memory and need some more.
static void open_before_resize(const VkAllocationCallbacks* callbacks) {
    OPEN("mali-g76", .info.pAllocationCallbacks = callbacks);
    describe_three(MIB);
    CHECK_VK(plan(0));
    complete_step();
    describe_three(MIB);
    make_transient(1, 1, 1);
}

TEST(a_failure_of_the_driver_changes_nothing) {
    const SimCall calls[] = {SIM_CREATE_IMAGE, SIM_CREATE_BUFFER, SIM_ALLOCATE_MEMORY, SIM_BIND};
    for (size_t i = 0; i < COUNT_OF(calls); ++i) {
        open_before_resize(NULL);
        uint64_t nth = 0;
        do {
            sim_inject(sim, (SimFault){calls[i], ++nth, .persistent = true});
        } while (try_plan(0) != VK_SUCCESS);
        CHECK_GT(nth, 1);
    }
}

TEST(a_lack_of_host_memory_changes_nothing_and_destruction_needs_none) {
    HostMemory* host = host_memory_create();
    open_before_resize(host_memory_callbacks(host));
    uint64_t nth = 0;
    VkResult result;
    do {
        host_memory_fail(host, ++nth, false);
    } while ((result = try_plan(0)) == VK_ERROR_OUT_OF_HOST_MEMORY);
    CHECK_VK(result);
    CHECK_EQ(host_memory_counts(host).refusals, nth - 1);
    host_memory_fail(host, 1, true);
    finish();
    host_memory_destroy(host);
}

static VkBool32 VKAPI_PTR give_up_the_plan(VmaAllocator owner, const VmaxBudgetEvent* event,
                                           void* calls) {
    (void)owner, (void)event;
    ++*(int*)calls;
    CHECK_EQ(statistics().resourceBytes, 3 * MIB);
    const VmaxAliasingPlanInfo nothing = {VMAX_STRUCTURE_TYPE_ALIASING_PLAN_INFO};
    CHECK_REFUSED(vmaxPlanAliasing(planner, &nothing, NULL), BAD_ARGUMENT);
    vmaxDestroyAliasingPlanner(planner);
    expect_complaint();
    return VK_FALSE;
}

TEST(a_budget_callback_cannot_free_the_memory_that_the_next_plan_is_reusing) {
    open_before_resize(NULL);
    int calls = 0;
    const VmaxBudgetCallbackInfo watcher = {VMAX_STRUCTURE_TYPE_BUDGET_CALLBACK_INFO, NULL, 1e-9f,
                                            give_up_the_plan, &calls};
    CHECK_VK(vmaxSetBudgetCallback(allocator, &watcher));
    CHECK_VK(plan(0));
    CHECK_GT(calls, 0);
    complete_step();
    CHECK(sim_memory_is_live(sim, sim_image_binding(sim, planned[0].image).memory));
}

TEST(bad_descriptions_are_refused_by_their_index) {
    open_before_resize(NULL);
    const VkBufferCreateInfo sparse = {VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                                       .flags = VK_BUFFER_CREATE_SPARSE_BINDING_BIT, .size = MIB};
    VkImageCreateInfo depth_stencil = images[0];
    depth_stencil.format = VK_FORMAT_D24_UNORM_S8_UINT;
    const VmaxTransientResource bad[] = {
        {.pImageInfo = &depth_stencil, .firstLayout = VK_IMAGE_LAYOUT_DEPTH_ATTACHMENT_OPTIMAL},
        {.pImageInfo = images, .firstLayout = (VkImageLayout)1000620000}, // ZERO_INITIALIZED_EXT.
        {0},
        {.pImageInfo = images, .pBufferInfo = buffers},
        {.pImageInfo = images, .firstPass = 2, .lastPass = 1},
        {.pImageInfo = images, .firstLayout = VK_IMAGE_LAYOUT_PREINITIALIZED},
        {.pBufferInfo = &sparse},
    };
    for (size_t i = 0; i < COUNT_OF(bad); ++i) {
        graph[2] = bad[i];
        CHECK_EQ(try_plan(0), BAD_ARGUMENT);
        CHECK_CONTAINS(messages_text(messages), "resource 2 ");
        expect_complaint();
    }
    describe_three(MIB);
    CHECK_REFUSED(try_plan(1 << 20), BAD_ARGUMENT);
    const VmaxAliasingPlanInfo no_array = {VMAX_STRUCTURE_TYPE_ALIASING_PLAN_INFO,
                                           .resourceCount = 1};
    CHECK_REFUSED(vmaxPlanAliasing(planner, &no_array, planned), BAD_ARGUMENT);
    CHECK_REFUSED(vmaxPlanAliasing(planner, NULL, planned), BAD_ARGUMENT);

    close_planner();
    CHECK_REFUSED(create_planner(), BAD_ARGUMENT);
    CHECK_EQ(planner, NULL);
}
