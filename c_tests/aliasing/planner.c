// Where the aliasing planner puts resources, what it makes passes wait for, and how it fails.
#include "../behaviour/fixture.h"
#include "host_memory.h"

enum { MOST = 64, PASSES = 16 };
enum {
    COMPUTE = VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT,
    FRAGMENT = VK_PIPELINE_STAGE_FRAGMENT_SHADER_BIT,
    COLOUR = VK_PIPELINE_STAGE_COLOR_ATTACHMENT_OUTPUT_BIT,
    TRANSFER = VK_PIPELINE_STAGE_TRANSFER_BIT,
    ALL = VK_PIPELINE_STAGE_ALL_COMMANDS_BIT,
};

static VmaxTimeline timeline;
static VmaxAliasingPlanner planner;

// The graph that the next plan is for.
static uint32_t count;
static VkImageCreateInfo images[MOST];
static VkBufferCreateInfo buffers[MOST];
static VmaxTransientResource graph[MOST];
static VmaxPlannedResource planned[MOST];

// ---- A driver that notes barriers ----

static uint32_t barriers_recorded;
static VmaxAliasingBarrier recorded;
static VkImageMemoryBarrier recorded_image;

static void VKAPI_CALL note_barrier(VkCommandBuffer commands, VkPipelineStageFlags source,
                                    VkPipelineStageFlags destination, VkDependencyFlags flags,
                                    uint32_t memory_count, const VkMemoryBarrier* memory,
                                    uint32_t buffer_count, const VkBufferMemoryBarrier* buffer,
                                    uint32_t image_count, const VkImageMemoryBarrier* image) {
    (void)commands, (void)flags, (void)buffer_count, (void)buffer;
    CHECK_EQ(memory_count, 1);
    ++barriers_recorded;
    recorded = (VmaxAliasingBarrier){source, destination, *memory, image_count, &recorded_image};
    recorded_image = image_count ? *image : (VkImageMemoryBarrier){0};
}

static VkResult VKAPI_CALL never_called(void) {
    FAIL("no step here ends with a fence");
}

static PFN_vkVoidFunction VKAPI_CALL look_up(VkDevice device, const char* name) {
    return strcmp(name, "vkCmdPipelineBarrier") == 0 ? (PFN_vkVoidFunction)note_barrier
           : strstr(name, "Fence")                   ? (PFN_vkVoidFunction)never_called
                                                     : sim_get_device_proc_addr(device, name);
}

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
    static VmaVulkanFunctions functions = {sim_get_instance_proc_addr, look_up};
    close_planner();
    setup.info.pVulkanFunctions = &functions;
    start(setup);
    CHECK_VK(vmaxCreateTimeline(allocator, NULL, &timeline));
    CHECK_VK(create_planner());
    count = 0;
}

#define PLANNER_PROMISE(name)                                                                      \
    static void with_planner_##name(void);                                                         \
    PROMISE(name) {                                                                                \
        with_planner_##name();                                                                     \
        close_planner();                                                                           \
    }                                                                                              \
    static void with_planner_##name(void)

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

PLANNER_PROMISE(only_resources_that_are_declared_external_lie_in_exportable_memory) {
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

PLANNER_PROMISE(a_resource_that_its_chain_makes_sparse_is_refused) {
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
PLANNER_PROMISE(resources_alias_only_in_different_passes_and_behind_a_barrier) {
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

PLANNER_PROMISE(the_statistics_say_what_was_saved) {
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

PLANNER_PROMISE(resources_share_a_type_only_if_it_is_as_good_as_their_own) {
    SimGpu gpu = sim_gpu(DISCRETE);
    gpu.types[PLAIN_TYPE] = gpu.types[LOCAL_TYPE];
    const uint32_t second = 1 << LOCAL_TYPE, host = 1 << UPLOAD_TYPE;
    OPEN(.custom_gpu = &gpu, .driver.resources.image_type_bits = second | host);
    describe_three(MIB);
    CHECK_VK(plan(0));
    CHECK(alias(0, 2, 1));
    CHECK_EQ(type_of(planned[2].allocation), LOCAL_TYPE);

    sim_set_resource_rules(sim, &(SimResourceRules){.buffer_type_bits = host});
    CHECK_VK(plan(0));
    CHECK_EQ(block_of(planned[0].allocation).type, PLAIN_TYPE);
    CHECK_EQ(block_of(planned[2].allocation).type, UPLOAD_TYPE);
}

PLANNER_PROMISE(dedicated_memory_is_given_when_required_and_not_when_only_preferred) {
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

PLANNER_PROMISE(transient_attachments_get_lazy_memory_where_there_is_some) {
    for (uint32_t is_tiler = 0; is_tiler < 2; ++is_tiler) {
        OPEN(is_tiler ? "mali-g76" : DISCRETE);
        describe_three(MIB);
        images[1].usage =
            VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT | VK_IMAGE_USAGE_TRANSIENT_ATTACHMENT_BIT;
        CHECK_VK(plan(0));
        VkMemoryPropertyFlags flags;
        vmaGetAllocationMemoryProperties(allocator, planned[1].allocation, &flags);
        CHECK_EQ((flags & VK_MEMORY_PROPERTY_LAZILY_ALLOCATED_BIT) != 0, is_tiler);
        CHECK_EQ(statistics().lazyBytes, is_tiler ? MIB : 0);
        CHECK_EQ(statistics().heldBytes, is_tiler ? MIB : 2 * MIB);
    }
}

PLANNER_PROMISE(a_plan_beyond_the_largest_allocation_is_split) {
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

PLANNER_PROMISE(a_pass_waits_for_just_the_stages_that_used_its_memory) {
    OPEN();
    describe_three(MIB);
    images[0].format = VK_FORMAT_D24_UNORM_S8_UINT;
    graph[0].firstStages = COLOUR, graph[0].lastStages = FRAGMENT;
    graph[2].firstStages = TRANSFER, graph[2].lastStages = COMPUTE;
    CHECK_VK(plan(0));

    barriers_recorded = 0;
    vmaxRecordAliasingBarrier(planner, (VkCommandBuffer)sim, 0);
    // The buffer comes later in the frame, and so earlier in the one before.
    CHECK_EQ(recorded.srcStageMask, FRAGMENT | COMPUTE);
    CHECK_EQ(recorded.dstStageMask, COLOUR);
    CHECK_EQ(recorded.memoryBarrier.srcAccessMask, VK_ACCESS_MEMORY_WRITE_BIT);
    CHECK_EQ(recorded.imageMemoryBarrierCount, 1);
    CHECK_EQ(recorded_image.image, planned[0].image);
    CHECK_EQ(recorded_image.oldLayout, VK_IMAGE_LAYOUT_UNDEFINED);
    CHECK_EQ(recorded_image.newLayout, VK_IMAGE_LAYOUT_GENERAL);
    CHECK_EQ(recorded_image.subresourceRange.aspectMask,
             VK_IMAGE_ASPECT_DEPTH_BIT | VK_IMAGE_ASPECT_STENCIL_BIT);
    CHECK_EQ(barrier_before(0).pImageMemoryBarriers->image, planned[0].image);
    CHECK_EQ(barrier_before(0).memoryBarrier.dstAccessMask, recorded.memoryBarrier.dstAccessMask);

    CHECK_EQ(barrier_before(1).srcStageMask, ALL);
    CHECK_EQ(barrier_before(1).dstStageMask, ALL);
    CHECK_EQ(barrier_before(1).imageMemoryBarrierCount, 0);
    CHECK_EQ(barrier_before(2).dstStageMask, TRANSFER);
    CHECK_EQ(barrier_before(3).srcStageMask, 0);
    vmaxRecordAliasingBarrier(planner, (VkCommandBuffer)sim, 3);
    CHECK_EQ(barriers_recorded, 1);
}

// ---- Planning again ----

PLANNER_PROMISE(the_old_plan_is_kept_and_waited_for_until_its_step_completes) {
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

PLANNER_PROMISE(a_resize_reuses_the_memory_while_that_is_large_enough) {
    OPEN();
    resize(4 * MIB, 0, 1, 8 * MIB);
    resize(MIB, 0, 1, 8 * MIB);
    resize(4 * MIB, 0, 1, 8 * MIB);
    resize(5 * MIB, 0, 2, 10 * MIB);
    resize(MIB, VMAX_ALIASING_PLAN_SHRINK_BIT, 3, 2 * MIB);
    resize(MIB, VMAX_ALIASING_PLAN_SHRINK_BIT, 3, 2 * MIB);
    count = 0;
    CHECK_VK(plan(0));
    complete_step();
    CHECK_EQ(sim_usage(sim).bytes, 0);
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
    describe_three(MIB / 2);
    images[1].usage = VK_IMAGE_USAGE_INPUT_ATTACHMENT_BIT | VK_IMAGE_USAGE_TRANSIENT_ATTACHMENT_BIT;
}

PLANNER_PROMISE(a_failure_of_the_driver_changes_nothing) {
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

PLANNER_PROMISE(a_lack_of_host_memory_changes_nothing_and_destruction_needs_none) {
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
    close_planner();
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

PLANNER_PROMISE(a_budget_callback_cannot_free_the_memory_that_the_next_plan_is_reusing) {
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

PLANNER_PROMISE(bad_descriptions_are_refused_by_their_index) {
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
