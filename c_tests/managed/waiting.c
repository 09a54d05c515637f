// What else waits while a transfer keeps one resource from its deferred destruction.
#include "scene.h"

static void VKAPI_PTR count_call(void* calls) {
    ++*(int*)calls;
}

static VmaxUpload begin_upload(VkBuffer buffer) {
    const VmaxBufferRegion region = {VMAX_STRUCTURE_TYPE_BUFFER_REGION, .buffer = buffer,
                                     .size = SIZE};
    VmaxUpload upload;
    void* staging;
    CHECK_VK(vmaxBeginBufferUpload(context, &region, &upload, &staging));
    return upload;
}

// Returns whether an image, an allocation and a function have all had their turn after one step.
static bool others_go(void) {
    static int calls;
    calls = 0;
    const uint32_t before = checked_statistics().allocationCount;
    const Resource image = new_target(true), loose = new_target(false);
    vmaDestroyBuffer(allocator, loose.buffer, NULL);
    CHECK_VK(vmaxDestroyImageLater(timeline, image.image, image.allocation));
    CHECK_VK(vmaxFreeMemoryLater(timeline, loose.allocation));
    CHECK_VK(vmaxDestroyLater(timeline, count_call, &calls));
    complete(submit());
    CHECK_EQ(checked_statistics().allocationCount, calls ? before : before + 2);
    return calls == 1;
}

TEST(an_open_upload_holds_up_only_its_own_buffer) {
    OPEN_CONTEXT(RECORDED);
    const Resource buffer = new_target(false);
    const VmaxUpload upload = begin_upload(buffer.buffer);
    CHECK_VK(vmaxDestroyBufferLater(timeline, buffer.buffer, buffer.allocation));
    CHECK(others_go() && others_go());
    const uint32_t buffers = sim_usage(sim).buffers;
    CHECK_VK(vmaxEndUpload(upload));
    run_frame();
    CHECK_EQ(sim_usage(sim).buffers, buffers - 1);
}

TEST(readbacks_that_are_not_submitted_hold_up_only_their_own_buffers) {
    OPEN_CONTEXT(QUEUED);
    VmaxReadback readbacks[3];
    for (unsigned char i = 0; i < COUNT_OF(readbacks); ++i) {
        const Resource buffer = new_target(false);
        memset(bytes_of(buffer.allocation), i, SIZE);
        readbacks[i] = read_back(buffer, false);
        CHECK_VK(vmaxDestroyBufferLater(timeline, buffer.buffer, buffer.allocation));
        CHECK(others_go());
    }
    CHECK_VK(vmaxFinishTransfers(context));
    for (unsigned char i = 0; i < COUNT_OF(readbacks); ++i) {
        check_readback(readbacks[i], i);
    }
    run_frame();
    vmaxTrim(allocator, NULL);
    CHECK_EQ(sim_usage(sim).bytes, 0);
}

TEST(a_buffer_that_comes_without_its_memory_keeps_whatever_might_be_that) {
    open_context(RECORDED, (Setup){.may_alias = true}, 0, (VmaxTransferSettings){0});
    const Resource owner = new_target(false);
    memset(bytes_of(owner.allocation), 3, SIZE);
    Resource alias = {0};
    CHECK_VK(
        vmaCreateAliasingBuffer(allocator, owner.allocation, &owner.buffer_info, &alias.buffer));
    const VmaxReadback readback = read_back(alias, false);
    CHECK_VK(vmaxDestroyBufferLater(timeline, alias.buffer, NULL));
    CHECK_VK(vmaxDestroyBufferLater(timeline, owner.buffer, owner.allocation));
    CHECK(!others_go());
    run_frame();
    check_readback(readback, 3);
    CHECK_EQ(sim_usage(sim).images, 0);
}

// As a page of a sparse buffer is, or a plane of a disjoint image.
TEST(memory_that_was_allocated_for_no_resource_may_be_only_a_part_of_what_one_has) {
    OPEN_CONTEXT(RECORDED);
    VmaAllocation memory;
    CHECK_VK(vmaAllocateMemory(allocator, &(VkMemoryRequirements){SIZE, KIB, 1},
                               &(VmaAllocationCreateInfo){0}, &memory, NULL));
    const VkBufferCreateInfo info = buffer_info(SIZE, COPYABLE);
    VkBuffer buffer;
    CHECK_VK(vmaCreateAliasingBuffer(allocator, memory, &info, &buffer));
    const VmaxUpload upload = begin_upload(buffer);
    CHECK_VK(vmaxDestroyBufferLater(timeline, buffer, memory));
    CHECK(!others_go());
    vmaxCancelUpload(upload);
}

TEST(a_function_that_may_free_imported_memory_waits_for_the_buffer_in_it) {
    OPEN_CONTEXT(RECORDED);
    sim_controls(sim)->importable_types = 1;
    sim_controls(sim)->external_features = VK_EXTERNAL_MEMORY_FEATURE_IMPORTABLE_BIT;
    static _Alignas(SIM_HOST_POINTER_ALIGNMENT) unsigned char pages[SIZE];
    const VmaxExternalMemoryInfo external = {VMAX_STRUCTURE_TYPE_EXTERNAL_MEMORY_INFO,
                                             .origin = VMAX_MEMORY_ORIGIN_HOST,
                                             .pHostPointer = pages, .size = SIZE};
    const VkBufferCreateInfo info = buffer_info(SIZE, COPYABLE);
    Resource it;
    CHECK_VK(vmaxCreateExternalBuffer(allocator, &info, &(VmaAllocationCreateInfo){0}, &external,
                                      &it.buffer, &it.allocation, NULL));
    const VmaxUpload upload = begin_upload(it.buffer);
    CHECK_VK(vmaxDestroyBufferLater(timeline, it.buffer, it.allocation));
    CHECK(!others_go());
    vmaxCancelUpload(upload);
}

static VmaxAliasingPlanner planner;

// Of one buffer, or of none.
static VkBuffer plan(uint32_t count) {
    const VkBufferCreateInfo shape = buffer_info(SIZE, COPYABLE);
    const VmaxAliasingPlanInfo info = {VMAX_STRUCTURE_TYPE_ALIASING_PLAN_INFO, NULL, 0, count,
                                       &(VmaxTransientResource){NULL, &shape, 0, 1}};
    VmaxPlannedResource target = {0};
    CHECK_VK(vmaxPlanAliasing(planner, &info, &target));
    return target.buffer;
}

// Creates `planner`, and begins to read back a target whose bytes are all 4.
static VmaxReadback read_a_target(void) {
    open_context(RECORDED, (Setup){.strict = true, .may_alias = true}, 0,
                 (VmaxTransferSettings){0});
    const VmaxAliasingPlannerCreateInfo info = {VMAX_STRUCTURE_TYPE_ALIASING_PLANNER_CREATE_INFO,
                                                .timeline = timeline};
    CHECK_VK(vmaxCreateAliasingPlanner(allocator, &info, &planner));
    const VkBuffer target = plan(1);
    memset(sim_buffer_bytes(sim, target), 4, SIZE);
    return read_back((Resource){.buffer = target}, false);
}

TEST(a_target_of_an_old_plan_holds_up_only_the_memory_of_its_planner) {
    const VmaxReadback readback = read_a_target();
    // Its memory passes to the second plan, and is given up only by the third.
    plan(1);
    plan(0);
    CHECK(others_go());
    run_frame();
    check_readback(readback, 4);
    vmaxDestroyAliasingPlanner(planner);
}

TEST(the_memory_of_a_destroyed_planner_waits_for_a_target_of_an_old_plan) {
    for (int steps = 0; steps < 2; ++steps) {
        const VmaxReadback readback = read_a_target();
        plan(1);
        if (steps) {
            complete(submit());
        }
        const VkDeviceSize held = sim_usage(sim).bytes;
        host_memory_fail(host, 1, true);
        vmaxDestroyAliasingPlanner(planner);
        host_memory_fail(host, 0, false);
        CHECK_EQ(sim_usage(sim).bytes, held);
        run_frame();
        check_readback(readback, 4);
        vmaxTrim(allocator, NULL);
        CHECK_EQ(sim_usage(sim).bytes, 0);
    }
}

static void VKAPI_PTR destroy_planner(void* which) {
    vmaxDestroyAliasingPlanner(which);
}

TEST(the_memory_of_a_planner_that_a_function_destroys_waits_for_its_targets) {
    for (int is_old = 0; is_old < 2; ++is_old) {
        const VmaxReadback readback = read_a_target();
        if (is_old) {
            plan(1);
        }
        CHECK_VK(vmaxDestroyLater(timeline, destroy_planner, planner));
        complete(submit());
        vmaxTrim(allocator, NULL);
        run_frame();
        check_readback(readback, 4);
        vmaxTrim(allocator, NULL);
        CHECK_EQ(sim_usage(sim).bytes, 0);
    }
}

TEST(a_growing_buffer_holds_up_only_its_own_memory) {
    OPEN_CONTEXT(RECORDED);
    const VkBufferCreateInfo first = buffer_info(SIZE, COPYABLE);
    const VmaxGrowingBufferCreateInfo info = {VMAX_STRUCTURE_TYPE_GROWING_BUFFER_CREATE_INFO,
                                              .timeline = timeline, .pBufferInfo = &first,
                                              .maxSize = 64 * MIB, .sparseQueue = sim_queue(sim)};
    VmaxGrowingBuffer growing;
    VmaxGrowth growth;
    VmaxGrowingBufferInfo now;
    CHECK_VK(vmaxCreateGrowingBuffer(allocator, &info, &growing));
    CHECK_VK(vmaxResizeGrowingBuffer(growing, 8 * MIB, NULL, &growth));
    vmaxGetGrowingBufferInfo(growing, &now);
    const VmaxUpload upload = begin_upload(now.buffer);
    CHECK_VK(vmaxDestroyGrowingBufferLater(growing));
    CHECK(others_go());
    vmaxCancelUpload(upload);
    run_frame();
    vmaxTrim(allocator, NULL);
    CHECK_EQ(sim_usage(sim).bytes, 0);
}

TEST(a_sparse_buffer_holds_up_only_its_own_pages) {
    OPEN_CONTEXT(RECORDED);
    const VmaxPagerCreateInfo info = {VMAX_STRUCTURE_TYPE_PAGER_CREATE_INFO, .timeline = timeline,
                                      .queue = sim_queue(sim)};
    VmaxPager pager;
    CHECK_VK(vmaxCreatePager(allocator, &info, &pager));
    VkBufferCreateInfo shape = buffer_info(4 * MIB, COPYABLE);
    shape.flags = VK_BUFFER_CREATE_SPARSE_BINDING_BIT;
    VkBuffer buffers[2];
    VmaxSparseResource sparse[2];
    for (int i = 0; i < 2; ++i) {
        CHECK_VK(vmaxCreateSparseBuffer(pager, &shape, &buffers[i], &sparse[i]));
        VmaxSparseResult result;
        CHECK_VK(
            vmaxBindSparse(pager, &(VmaxSparseBatch){VMAX_STRUCTURE_TYPE_SPARSE_BATCH}, &result));
    }
    const VmaxUpload upload = begin_upload(buffers[0]);
    const VkDeviceSize before = checked_statistics().allocationBytes;
    vmaxDestroySparseResourceLater(sparse[0]);
    vmaxDestroySparseResourceLater(sparse[1]);
    complete(submit());
    vmaxTrimPager(pager);
    CHECK_EQ(checked_statistics().allocationBytes, before - 4 * MIB);
    vmaxCancelUpload(upload);
    vmaxTrimPager(pager);
    CHECK_EQ(checked_statistics().allocationBytes, before - 8 * MIB);
    vmaxDestroyPager(pager);
}
