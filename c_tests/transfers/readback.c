// Readbacks: when they arrive, how long they last, and ranges that the caller fills.
#include "rig.h"

static VmaxReadback start_reading(Buffer buffer) {
    const VmaxBufferRegion region = region_of(buffer, 0, buffer.size);
    VmaxReadback readback;
    CHECK_VK(vmaxReadBuffer(context, &region, &readback));
    return readback;
}

TEST(a_poll_submits_and_does_not_wait) {
    set_up(SMALL_BAR, QUEUED, 0, 0);
    const Buffer buffer = create_buffer(5, "bytes");
    const VmaxReadback readback = start_reading(buffer);
    shim.stalled = true;
    const void* data = &data;
    CHECK_EQ(vmaxPollReadback(readback, &data, NULL), VK_NOT_READY);
    CHECK_EQ(data, NULL);
    CHECK_EQ(shim.submissions, 1);
    CHECK_EQ(vmaxWaitReadback(readback, 1000, &data, NULL), VK_TIMEOUT);
    CHECK_EQ(vmaxWaitTransfers(context, 1, 0), VK_TIMEOUT);

    shim.stalled = false;
    CHECK_VK(vkDeviceWaitIdle(device.device));
    CHECK_VK(vmaxPollReadback(readback, &data, NULL));
    check_bytes(data, "bytes", 5);
    vmaxDestroyReadback(readback);
    destroy_buffer(buffer);
    tear_down();
}

TEST(a_recorded_readback_arrives_with_its_step_and_is_never_awaited_in_vain) {
    set_up(SMALL_BAR, RECORDED, 0, 0);
    const Buffer buffer = create_buffer(5, "bytes");
    const VmaxReadback readback = start_reading(buffer);
    const void* data;
    CHECK_EQ(vmaxWaitReadback(readback, UINT64_MAX, &data, NULL), VK_ERROR_INITIALIZATION_FAILED);
    expect_message("vmaxRecordTransfers");

    VkCommandBuffer commands = device_begin(&device, &device.general);
    CHECK_VK(vmaxRecordTransfers(context, commands));
    CHECK_EQ(vmaxWaitReadback(readback, UINT64_MAX, &data, NULL), VK_ERROR_INITIALIZATION_FAILED);
    expect_message("has not been ended");
    device_submit_and_wait(&device, &device.general, commands);
    CHECK_EQ(vmaxPollReadback(readback, &data, NULL), VK_NOT_READY);

    CHECK_VK(vmaxEndStep(timeline, NULL, NULL));
    CHECK_VK(vmaxPollReadback(readback, &data, NULL));
    check_bytes(data, "bytes", 5);
    vmaxDestroyReadback(readback);
    destroy_buffer(buffer);
    tear_down();
}

TEST(data_lasts_until_its_readback_is_destroyed_and_memory_is_reused) {
    set_up(SMALL_BAR, QUEUED, 0, SMALL_RING);
    uint8_t *first = pattern(5 * KIB, 1), *second = pattern(5 * KIB, 2);
    const Buffer one = create_buffer(5 * KIB, first), other = create_buffer(5 * KIB, second);
    const VmaxReadback kept = start_reading(one);
    for (int i = 0; i < 30; ++i) {
        vmaxDestroyReadback(start_reading(one)); // Before it is submitted.
        check_readback(start_reading(other), second, 5 * KIB);
    }
    CHECK_LE(statistics().readbackMemorySize, SMALL_RING / 2);
    check_readback(kept, first, 5 * KIB);
    destroy_buffer(one), destroy_buffer(other);
    free(first), free(second);
    tear_down();
}

TEST(query_results_come_back_through_a_reserved_range) {
    open_device(0);
    for (Route route = QUEUED; route <= RECORDED; ++route) {
        set_up(SMALL_BAR, route, 0, 0);
        const VkQueryPoolCreateInfo info = {VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO,
                                            .queryType = VK_QUERY_TYPE_OCCLUSION, .queryCount = 1};
        VkQueryPool queries;
        CHECK_VK(vkCreateQueryPool(device.device, &info, NULL, &queries));
        VmaxReadback unused, readback;
        VkBuffer buffer;
        VkDeviceSize offset;
        CHECK_VK(vmaxReserveReadback(context, 1, &unused, &buffer, &offset));
        CHECK_VK(vmaxReserveReadback(context, 8, &readback, &buffer, &offset));
        CHECK_EQ(offset, 256);
        const void* early;
        CHECK_EQ(vmaxPollReadback(readback, &early, NULL), VK_NOT_READY);
        vmaxDestroyReadback(unused);

        VkCommandBuffer commands = device_begin(&device, &device.general);
        vkCmdResetQueryPool(commands, queries, 0, 1);
        vkCmdBeginQuery(commands, queries, 0, 0);
        vkCmdEndQuery(commands, queries, 0);
        vkCmdCopyQueryPoolResults(commands, queries, 0, 1, buffer, offset, 8,
                                  VK_QUERY_RESULT_WAIT_BIT | VK_QUERY_RESULT_WITH_AVAILABILITY_BIT);
        device_submit_and_wait(&device, &device.general, commands);
        CHECK_VK(vmaxCommitReadback(readback));
        CHECK_EQ(vmaxCommitReadback(readback), VK_ERROR_INITIALIZATION_FAILED);
        expect_message("already under way");
        run_transfers();

        const uint32_t* results;
        CHECK_VK(vmaxWaitReadback(readback, UINT64_MAX, (const void**)&results, NULL));
        CHECK_EQ(results[0], 0); // No samples passed,
        CHECK_NE(results[1], 0); // and that is available.
        vmaxDestroyReadback(readback);
        vkDestroyQueryPool(device.device, queries, NULL);
        tear_down();
    }
}

TEST(a_submission_signals_a_timeline_semaphore) {
    open_device(0);
    if (!device.features.timeline_semaphore || device.api_version < VK_API_VERSION_1_2) {
        return;
    }
    set_up(REAL, QUEUED, 0, 0);
    const VkSemaphoreTypeCreateInfo type = {VK_STRUCTURE_TYPE_SEMAPHORE_TYPE_CREATE_INFO,
                                            .semaphoreType = VK_SEMAPHORE_TYPE_TIMELINE};
    const VkSemaphoreCreateInfo info = {VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO, &type};
    VkSemaphore semaphore;
    CHECK_VK(vkCreateSemaphore(device.device, &info, NULL, &semaphore));
    uint64_t step, value;
    CHECK_VK(vmaxSubmitTransfers(context, semaphore, 7, &step)); // Even with nothing pending.
    CHECK_VK(vmaxWaitTransfers(context, step, UINT64_MAX));
    // On lavapipe the fence can be seen a moment before the semaphore.
    CHECK_VK(vkQueueWaitIdle(device.general.queue));
    CHECK_VK(vkGetSemaphoreCounterValue(device.device, semaphore, &value));
    CHECK_EQ(value, 7);
    vkDestroySemaphore(device.device, semaphore, NULL);
    tear_down();
}
