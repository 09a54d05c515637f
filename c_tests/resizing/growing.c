// Growing buffers, sparse and moving. The simulated driver checks every bind.
#include "../managed/scene.h"

static VkBufferCreateInfo first;
static VmaxGrowingBufferCreateInfo description;
static VmaxGrowingBuffer growing;

// Describes a buffer that is sparse, or else has a defragmenter.
static void describe(bool is_sparse, VkDeviceSize size, VkDeviceSize heap_size) {
    open_context(RECORDED, (Setup){.heap_size = heap_size}, 0, (VmaxTransferSettings){0});
    const VmaxDefragmenterCreateInfo info = {VMAX_STRUCTURE_TYPE_DEFRAGMENTER_CREATE_INFO,
                                             .timeline = timeline, .maxBytesPerCall = 1};
    CHECK_VK(vmaxCreateDefragmenter(allocator, &info, &defragmenter));
    first = buffer_info(size, VK_BUFFER_USAGE_STORAGE_BUFFER_BIT);
    description = (VmaxGrowingBufferCreateInfo){VMAX_STRUCTURE_TYPE_GROWING_BUFFER_CREATE_INFO,
                                                .timeline = timeline,
                                                .pBufferInfo = &first,
                                                .maxSize = 16 * GIB,
                                                .sparseQueue = is_sparse ? sim_queue(sim) : NULL,
                                                .defragmenter = defragmenter};
}

static VkResult create(void) {
    growing = STALE(VmaxGrowingBuffer);
    const VkResult result = vmaxCreateGrowingBuffer(allocator, &description, &growing);
    CHECK_EQ(growing != NULL, result == VK_SUCCESS);
    return result;
}

static void give_up(void) {
    CHECK_VK(vmaxDestroyGrowingBufferLater(growing));
    run_frame();
}

static VmaxGrowingBufferInfo now(void) {
    VmaxGrowingBufferInfo info;
    vmaxGetGrowingBufferInfo(growing, &info);
    return info;
}

static VkResult try_resize(VkDeviceSize size) {
    VmaxGrowth growth;
    return vmaxResizeGrowingBuffer(growing, size, NULL, &growth);
}

static VmaxGrowth resize(VkDeviceSize size) {
    const VmaxSignal signal = {.semaphore = (VkSemaphore)(uintptr_t)2};
    VmaxGrowth growth;
    CHECK_VK(vmaxResizeGrowingBuffer(growing, size, &signal, &growth));
    return growth;
}

static void frame_with_size(VkDeviceSize size) {
    resize(size);
    defragment(NULL, 0);
    run_frame();
}

TEST(a_large_sparse_buffer_grows_by_one_allocation_and_one_bind) {
    describe(true, 2 * GIB, 32 * GIB);
    CHECK_VK(create());
    const VmaxGrowingBufferInfo before = now();
    const uint64_t allocations = sim_calls(sim, SIM_ALLOCATE_MEMORY);
    const uint64_t submissions = sim_calls(sim, SIM_SUBMIT);
    CHECK_EQ(resize(2 * GIB + 64 * MIB), VMAX_GROWTH_BINDING);
    CHECK_EQ(sim_calls(sim, SIM_ALLOCATE_MEMORY), allocations + 1);
    CHECK_EQ(sim_calls(sim, SIM_SUBMIT), submissions + 1);
    CHECK(now().buffer == before.buffer && !now().allocation && sim_log(sim)->copied_bytes == 0);
    CHECK_EQ(sim_usage(sim).peak_bytes, 2 * GIB + 64 * MIB);
    CHECK_EQ(resize(2 * GIB + 64 * MIB), VMAX_GROWTH_DONE);
    CHECK_EQ(sim_calls(sim, SIM_SUBMIT), submissions + 1);
    give_up();
}

TEST(small_steps_take_few_memory_objects_and_little_more_than_the_size) {
    describe(true, 0, 32 * GIB);
    CHECK_VK(create());
    for (VkDeviceSize size = MIB; size <= 4 * GIB; size += MIB) {
        resize(size);
        CHECK(now().size == size && now().capacity % (2 * MIB) == 0);
        CHECK_LE(now().capacity, size + size / 128 + 2 * MIB);
    }
    CHECK_LE(sim_usage(sim).memories, 500);
    give_up();
}

TEST(lost_bytes_keep_their_memory_until_their_step_has_completed) {
    describe(true, 64 * MIB, 0);
    CHECK_VK(create());
    CHECK_EQ(resize(3 * MIB), VMAX_GROWTH_DONE);
    const uint64_t step = submit();
    CHECK(resize(3 * MIB) == VMAX_GROWTH_DONE && now().capacity == 64 * MIB);
    // It has been larger in a step that is not complete, so only what lies beyond that can go.
    CHECK_EQ(resize(10 * MIB), VMAX_GROWTH_DONE);
    complete(step);
    CHECK(resize(MIB) == VMAX_GROWTH_BINDING && now().capacity == 16 * MIB);
    CHECK_EQ(checked_statistics().allocationBytes, 64 * MIB);
    run_frame();
    CHECK_EQ(checked_statistics().allocationBytes, 16 * MIB);
    frame_with_size(0);
    CHECK(now().size == 0 && checked_statistics().allocationBytes == 2 * MIB);
    give_up();
}

TEST(lost_bytes_keep_their_memory_while_a_transfer_is_pending) {
    describe(true, 64 * MIB, 0);
    CHECK_VK(create());
    const VmaxBufferRegion end = {VMAX_STRUCTURE_TYPE_BUFFER_REGION, .buffer = now().buffer,
                                  .offset = 60 * MIB, .size = 4};
    CHECK_VK(vmaxUploadBuffer(context, &end, "abcd"));
    for (int i = 0; i < 3; ++i) {
        CHECK_EQ(resize(MIB), VMAX_GROWTH_DONE);
        complete(submit());
    }
    // The upload goes with the buffer: the simulated driver would refuse its copy.
    CHECK_VK(vmaxDestroyGrowingBufferLater(growing));
    complete(submit());
    run_frame();
    CHECK_EQ(sim_log(sim)->copied_bytes, 0);
}

TEST(a_buffer_that_cannot_be_sparse_moves_and_says_so) {
    const VmaAllocationCreateInfo mappable = {VMA_ALLOCATION_CREATE_HOST_ACCESS_RANDOM_BIT,
                                              VMA_MEMORY_USAGE_AUTO};
    for (int reason = 0; reason < 4; ++reason) {
        describe(reason != 0, SIZE, 0);
        sim_controls(sim)->features.sparseResidencyBuffer = reason != 1;
        description.pEnabledFeatures = reason == 2 ? &(VkPhysicalDeviceFeatures){0} : NULL;
        description.pAllocationCreateInfo = reason == 3 ? &mappable : NULL;
        description.defragmenter = NULL;
        CHECK_EQ(create(), NOT_PRESENT);
        expect_message("sparse");
        description.defragmenter = defragmenter;
        CHECK_VK(create());

        Resource it = {.buffer = now().buffer, .allocation = now().allocation};
        memset(bytes_of(it.allocation), 5, SIZE);
        CHECK(resize(MIB) == VMAX_GROWTH_MOVING && now().size == SIZE);
        CHECK_EQ(defragment(&it, 1), 1);
        CHECK(now().size == MIB && now().buffer == it.buffer && resize(MIB) == VMAX_GROWTH_DONE);
        run_frame();
        CHECK(holds(it, 5));
        give_up();
    }
}

TEST(a_buffer_that_moves_copies_a_small_multiple_of_its_growth) {
    describe(false, 0, 0);
    description.maxSize = 1000 * KIB;
    CHECK_VK(create());
    for (VkDeviceSize size = KIB; size <= 1000 * KIB; size += KIB) {
        frame_with_size(size);
        CHECK_EQ(now().size, size);
    }
    CHECK(sim_log(sim)->copied_bytes <= 3000 * KIB && now().capacity == 1000 * KIB);
    CHECK_EQ(resize(501 * KIB), VMAX_GROWTH_DONE);
    frame_with_size(100 * KIB);
    CHECK_EQ(checked_statistics().allocationBytes, 100 * KIB);
    give_up();
}

TEST(in_a_tight_heap_a_buffer_takes_only_what_it_needs_and_can_always_shrink) {
    for (int is_sparse = 0; is_sparse < 2; ++is_sparse) {
        describe(is_sparse, 28 * MIB, 64 * MIB);
        CHECK_VK(create());
        frame_with_size(34 * MIB);
        CHECK_EQ(now().size, 34 * MIB);
        TAKE(24 * MIB);
        CHECK_EQ(try_resize(50 * MIB), OUT_OF_MEMORY);
        expect_message("vmaxResizeGrowingBuffer");
        CHECK(now().size == 34 * MIB && checked_statistics().allocationBytes == 58 * MIB);
        frame_with_size(10 * MIB);
        CHECK_EQ(now().size, 10 * MIB);
        give_up();
    }
}

TEST(bad_descriptions_and_sizes_are_refused_on_every_device) {
    for (int is_sparse = 0; is_sparse < 2; ++is_sparse) {
        describe(is_sparse, MIB, 0);
        description.maxSize = MIB - 1;
        CHECK_REFUSED(create(), BAD_ARGUMENT);
        description.maxSize = 8 * MIB;
        first.flags = VK_BUFFER_CREATE_SPARSE_BINDING_BIT;
        CHECK_REFUSED(create(), BAD_ARGUMENT);
        first.flags = 0;
        first.pNext = &(VkExternalMemoryBufferCreateInfo){
            VK_STRUCTURE_TYPE_EXTERNAL_MEMORY_BUFFER_CREATE_INFO};
        CHECK_REFUSED(create(), BAD_ARGUMENT);
        first.pNext = NULL;
        description.pBufferInfo = NULL;
        CHECK_REFUSED(create(), BAD_ARGUMENT);
        description.pBufferInfo = &first;
        description.movableFlags = VMAX_MOVABLE_DROPPABLE_BIT;
        CHECK_REFUSED(create(), BAD_ARGUMENT);
        description.movableFlags = VMAX_MOVABLE_EVICTABLE_BIT;
        CHECK_REFUSED(create(), BAD_ARGUMENT);
        description.movableFlags = 0;
        CHECK_VK(create());

        VmaxGrowth growth;
        CHECK_REFUSED(try_resize(8 * MIB + 1), BAD_ARGUMENT);
        CHECK_REFUSED(vmaxResizeGrowingBuffer(growing, 8 * MIB, NULL, NULL), BAD_ARGUMENT);
        CHECK_REFUSED(vmaxResizeGrowingBuffer(growing, 8 * MIB, &(VmaxSignal){0}, &growth),
                      BAD_ARGUMENT);
        CHECK(defragment(NULL, 0) == 0 && now().size == MIB);
        give_up();
    }
}

// Creates, grows, shrinks and destroys a buffer. Whatever fails must have changed nothing.
static VkResult live_a_life(void) {
    VkResult result = create();
    const VkDeviceSize sizes[] = {20 * MIB, MIB, MIB};
    for (size_t i = 0; i < COUNT_OF(sizes) && result == VK_SUCCESS; ++i) {
        const VmaxGrowingBufferInfo before = now();
        const uint32_t allocations = checked_statistics().allocationCount;
        result = try_resize(sizes[i]);
        CHECK(result == VK_SUCCESS ||
              (now().size == before.size && now().capacity == before.capacity &&
               checked_statistics().allocationCount == allocations));
        while (vmaxEndStep(timeline, NULL, NULL) != VK_SUCCESS) {
        }
    }
    while (vmaxDestroyGrowingBufferLater(growing) != VK_SUCCESS ||
           (growing = NULL, vmaxEndStep(timeline, NULL, NULL) != VK_SUCCESS)) {
    }
    CHECK(checked_statistics().allocationCount == 0 && sim_usage(sim).buffers == 0);
    return result;
}

TEST(a_failure_at_any_point_changes_nothing_and_leaks_nothing) {
    for (int is_sparse = 0; is_sparse < 2; ++is_sparse) {
        describe(is_sparse, 3 * MIB, 0);
        with_each_host_failure(live_a_life);
        const SimCall calls[] = {SIM_ALLOCATE_MEMORY, SIM_CREATE_BUFFER, SIM_SUBMIT,
                                 SIM_CREATE_OBJECT, SIM_WAIT};
        for (size_t i = 0; i < COUNT_OF(calls); ++i) {
            for (uint64_t nth = 1, failures = UINT64_MAX; failures != sim_injected_failures(sim);
                 ++nth) {
                vmaxTrim(allocator, NULL);
                failures = sim_injected_failures(sim);
                sim_inject(sim, (SimFault){calls[i], nth, calls[i] != SIM_WAIT});
                const VkResult result = live_a_life();
                CHECK(result == VK_SUCCESS || result == OUT_OF_MEMORY);
                sim_clear_faults(sim);
            }
        }
    }
}
