// Deferred destruction of resources that were never added anywhere, and still have transfers. The
// simulated driver fails a case in which a copy runs on a destroyed resource.
#include "scene.h"

#include <pthread.h>

static void destroy_later(Resource it) {
    CHECK_VK(it.image ? vmaxDestroyImageLater(timeline, it.image, it.allocation)
                      : vmaxDestroyBufferLater(timeline, it.buffer, it.allocation));
}

TEST(an_upload_that_is_still_pending_when_its_image_goes_is_dropped) {
    for (Route route = RECORDED; route <= HANDING_OVER; ++route) {
        OPEN_CONTEXT(route);
        const Resource image = new_target(true);
        CHECK_VK(fill(image, true, 1));
        CHECK_VK(fill(image, true, 2));
        const VmaxTicket ticket = vmaxGetTicket(context);
        destroy_later(image);
        complete(submit());
        CHECK_EQ(sim_usage(sim).images, 0);
        run_frame();
        CHECK_EQ(sim_log(sim)->image_copy_count, 0);
        CHECK_EQ(state_of(ticket), VMAX_TICKET_STATE_ARRIVED);
    }
}

TEST(an_image_outlasts_its_step_for_an_upload_that_is_passed_on_in_the_next) {
    for (Route route = RECORDED; route <= HANDING_OVER; ++route) {
        OPEN_CONTEXT(route);
        const Resource image = new_target(true);
        CHECK_VK(fill(image, true, 1));
        destroy_later(image);
        const uint64_t step = submit();
        CHECK_VK(route == RECORDED ? vmaxRecordTransfers(context, step_commands)
                                   : vmaxSubmitTransfers(context, VK_NULL_HANDLE, 0, NULL));
        complete(step);
        CHECK_EQ(sim_usage(sim).images, 1);
        complete(submit());
        CHECK_EQ(sim_usage(sim).images, 0);
    }
}

TEST(a_pending_readback_keeps_its_resource_and_the_uploads_before_it) {
    OPEN_CONTEXT(RECORDED);
    const Resource image = new_target(true);
    CHECK_VK(fill(image, true, 1));
    const VmaxReadback readback = read_back(image, true);
    CHECK_VK(fill(image, true, 2));
    destroy_later(image);
    complete(submit());
    run_frame();
    check_readback(readback, 1);
    CHECK_EQ(sim_usage(sim).images, 0);
}

TEST(an_upload_arrives_in_memory_that_outlives_its_buffer) {
    OPEN_CONTEXT(RECORDED);
    const Resource buffer = new_target(false);
    CHECK_VK(fill(buffer, false, 7));
    destroy_later((Resource){.buffer = buffer.buffer});
    complete(submit());
    run_frame();
    CHECK(holds(buffer, 7));
    vmaFreeMemory(allocator, buffer.allocation);
}

TEST(an_open_upload_keeps_its_buffer) {
    OPEN_CONTEXT(RECORDED);
    const Resource buffer = new_target(false);
    const VmaxBufferRegion region = {VMAX_STRUCTURE_TYPE_BUFFER_REGION, .buffer = buffer.buffer,
                                     .size = SIZE};
    VmaxUpload upload;
    void* staging;
    CHECK_VK(vmaxBeginBufferUpload(context, &region, &upload, &staging));
    destroy_later(buffer);
    const uint32_t buffers = sim_usage(sim).buffers;
    run_frame();
    CHECK_VK(vmaxEndUpload(upload));
    run_frame();
    CHECK_EQ(sim_usage(sim).buffers, buffers - 1);
}

static void VKAPI_PTR destroy_now(void* resource) {
    destroy(*(Resource*)resource);
}

TEST(what_a_function_of_the_users_destroys_is_guarded_too) {
    for (int is_recorded = 0; is_recorded < 2; ++is_recorded) {
        OPEN_CONTEXT(RECORDED);
        Resource image = new_target(true);
        CHECK_VK(fill(image, true, 1));
        CHECK_VK(vmaxDestroyLater(timeline, destroy_now, &image));
        const uint64_t step = submit();
        if (is_recorded) {
            CHECK_VK(vmaxRecordTransfers(context, step_commands));
        }
        complete(step);
        CHECK_EQ(sim_usage(sim).images, is_recorded);
        run_frame();
        CHECK_EQ(sim_usage(sim).images, 0);
    }
}

static VmaxBufferRange uploaded_range(VmaxBufferPool ranges) {
    static const unsigned char data[KIB];
    VmaxBufferRange range;
    CHECK_VK(vmaxAllocateRange(ranges, sizeof data, 0, &range));
    const VmaxBufferRegion region = {VMAX_STRUCTURE_TYPE_BUFFER_REGION, .buffer = range.buffer,
                                     .offset = range.offset, .size = sizeof data};
    CHECK_VK(vmaxUploadBuffer(context, &region, data));
    return range;
}

TEST(a_freed_range_waits_for_earlier_uploads_to_its_buffer_and_not_for_later_ones) {
    OPEN_CONTEXT(RECORDED);
    const VmaxBufferPoolCreateInfo info = {VMAX_STRUCTURE_TYPE_BUFFER_POOL_CREATE_INFO,
                                           .timeline = timeline, .usage = COPYABLE};
    VmaxBufferPool ranges;
    CHECK_VK(vmaxCreateBufferPool(allocator, &info, &ranges));
    const VmaxBufferRange first = uploaded_range(ranges);
    CHECK_VK(vmaxFreeRangeLater(ranges, first.handle));
    complete(submit());
    CHECK_VK(vmaxRecordTransfers(context, step_commands));
    const VmaxBufferRange second = uploaded_range(ranges);
    CHECK_NE(second.offset, first.offset);
    complete(submit());
    VmaStatistics statistics;
    vmaxGetBufferPoolStatistics(ranges, &statistics);
    CHECK_EQ(statistics.allocationCount, 1);
    run_frame();
    vmaxFreeRange(ranges, second.handle);
    vmaxDestroyBufferPool(ranges);
}

TEST(a_shared_buffer_outlasts_a_recorded_upload_even_without_host_memory) {
    for (int pool_goes = 0; pool_goes < 2; ++pool_goes) {
        open_context(RECORDED, (Setup){.strict = true}, 0, (VmaxTransferSettings){0});
        const VmaxBufferPoolCreateInfo info = {VMAX_STRUCTURE_TYPE_BUFFER_POOL_CREATE_INFO,
                                               .timeline = timeline, .usage = COPYABLE};
        VmaxBufferPool ranges;
        CHECK_VK(vmaxCreateBufferPool(allocator, &info, &ranges));
        const VmaxBufferRange range = uploaded_range(ranges);
        CHECK_VK(vmaxRecordTransfers(context, step_commands));
        const uint32_t buffers = sim_usage(sim).buffers;
        host_memory_fail(host, 1, true);
        vmaxFreeRange(ranges, range.handle);
        (pool_goes ? vmaxDestroyBufferPool : vmaxTrimBufferPool)(ranges);
        host_memory_fail(host, 0, false);
        CHECK_EQ(sim_usage(sim).buffers, buffers);
        complete(submit());
        CHECK_EQ(sim_usage(sim).buffers, buffers - 1);
        vmaxDestroyBufferPool(pool_goes ? NULL : ranges);
    }
}

static VmaxPager pager;
static VmaxSparseResource sparse;

static Resource new_sparse_buffer(void) {
    const VmaxPagerCreateInfo info = {VMAX_STRUCTURE_TYPE_PAGER_CREATE_INFO, .timeline = timeline,
                                      .queue = sim_queue(sim)};
    CHECK_VK(vmaxCreatePager(allocator, &info, &pager));
    VkBufferCreateInfo shape = buffer_info(SIZE, COPYABLE);
    shape.flags = VK_BUFFER_CREATE_SPARSE_BINDING_BIT;
    VkBuffer buffer;
    CHECK_VK(vmaxCreateSparseBuffer(pager, &shape, &buffer, &sparse));
    VmaxSparseResult result;
    CHECK_VK(vmaxBindSparse(pager, &(VmaxSparseBatch){VMAX_STRUCTURE_TYPE_SPARSE_BATCH}, &result));
    return (Resource){.buffer = buffer};
}

TEST(a_sparse_buffer_outlasts_its_step_for_an_upload_that_is_recorded_in_the_next) {
    OPEN_CONTEXT(RECORDED);
    CHECK_VK(fill(new_sparse_buffer(), false, 1));
    vmaxDestroySparseResourceLater(sparse);
    complete(submit());
    CHECK_VK(vmaxRecordTransfers(context, step_commands));
    vmaxTrim(allocator, NULL); // The driver aborts if the copy finds the buffer or its page gone.
    complete(submit());
    vmaxTrim(allocator, NULL);
    CHECK_EQ(sim_usage(sim).bytes, 0);
    vmaxDestroyPager(pager);
}

static void* trim(void* unused) {
    vmaxTrim(allocator, NULL);
    return unused;
}

TEST(the_pages_of_a_sparse_buffer_stay_while_another_thread_destroys_it) {
    OPEN_CONTEXT(RECORDED);
    new_sparse_buffer();
    vmaxDestroySparseResourceLater(sparse);
    complete(submit());
    sim_hold_next(sim, SIM_DESTROY_BUFFER);
    pthread_t other;
    CHECK_EQ(pthread_create(&other, NULL, trim, NULL), 0);
    sim_wait_until_held(sim);
    trim(NULL);
    CHECK_GT(sim_usage(sim).bytes, 0);
    sim_release(sim);
    CHECK_EQ(pthread_join(other, NULL), 0);
    CHECK_EQ(sim_usage(sim).bytes, 0);
    vmaxDestroyPager(pager);
}

TEST(a_resource_outlasts_the_commands_that_receive_it_from_a_transfer_queue) {
    enum { PLAIN, IN_OWN_FUNCTION, SPARSE };
    for (int way = PLAIN; way <= SPARSE; ++way) {
        OPEN_CONTEXT(RECORDED);
        test_context("way %d", way);
        use_second_family(VK_QUEUE_TRANSFER_BIT, VMAX_TRANSFER_CONTEXT_CREATE_HAND_OVER_BIT);
        Resource buffer = way == SPARSE ? new_sparse_buffer() : new_target(false);
        CHECK_VK(fill(buffer, false, 1));
        uint64_t sent;
        CHECK_VK(vmaxSubmitTransfers(context, VK_NULL_HANDLE, 0, &sent));
        CHECK_VK(vmaxWaitTransfers(context, sent, UINT64_MAX));
        if (way == SPARSE) {
            vmaxDestroySparseResourceLater(sparse);
        } else if (way == IN_OWN_FUNCTION) {
            CHECK_VK(vmaxDestroyLater(timeline, destroy_now, &buffer));
        } else {
            destroy_later(buffer);
        }
        const uint64_t step = submit();
        CHECK_VK(vmaxReceiveTransfers(context, step_commands, sent));
        complete(step);
        vmaxTrim(allocator, NULL);
        CHECK_EQ(sim_usage(sim).buffers, 1);
        complete(submit());
        vmaxTrim(allocator, NULL);
        CHECK_EQ(sim_usage(sim).buffers, 0);
    }
    vmaxDestroyPager(pager);
}
