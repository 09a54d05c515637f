// Every host allocation and driver call fails in turn, and the device is lost.
#include "rig.h"

enum { SIDE = 24, SIZE = SIDE * SIDE * 4, RING = 8 * KIB };

static unsigned failed_calls;

static bool has_failed(VkResult result) {
    if (result != VK_SUCCESS) {
        CHECK(result == VK_ERROR_OUT_OF_HOST_MEMORY || result == VK_ERROR_OUT_OF_DEVICE_MEMORY ||
              result == VK_ERROR_MEMORY_MAP_FAILED);
        expect_message("vmax");
        ++failed_calls;
    }
    return result != VK_SUCCESS;
}

// Only one thing fails in a run, so a second try must work, with nothing lost by the first.
#define RETRY(call, outputs_are_null)                                                              \
    if (has_failed(call)) {                                                                        \
        CHECK(outputs_are_null);                                                                   \
        CHECK_VK(call);                                                                            \
    }

static void use_everything(const VmaxTransferContextCreateInfo* info, const uint8_t* data) {
    RETRY(vmaxCreateTransferContext(allocator, info, &context), !context);
    const VkBufferCreateInfo description = buffer_info(SIZE);
    Buffer buffer = {.size = SIZE};
    RETRY(vmaxCreateBufferWithData(context, &description, NULL, data + 1, &buffer.handle,
                                   &buffer.allocation),
          !buffer.handle && !buffer.allocation);
    VmaxTexture texture;
    RETRY(
        vmaxCreateTexture(context, VK_FORMAT_R8G8B8A8_UNORM, SIDE, SIDE, data + 1, SIZE, &texture),
        !texture.image && !texture.allocation);
    const Image image = {texture.image, texture.allocation, texture.info};

    const VmaxImageRegion texels = level_of(&image, 0);
    const VmaxPixels pixels = {data, SIZE};
    RETRY(vmaxUploadImage(context, &texels, &pixels), true);
    VmaxBufferRegion bytes = region_of(buffer, 0, SIZE - 100);
    RETRY(vmaxUploadBuffer(context, &bytes, data), true);
    bytes = region_of(buffer, SIZE - 100, 100);
    VmaxUpload upload;
    void* staging;
    RETRY(vmaxBeginBufferUpload(context, &bytes, &upload, &staging), !upload && !staging);
    memcpy(staging, data + SIZE - 100, 100);
    RETRY(vmaxEndUpload(upload), true);

    bytes = region_of(buffer, 0, SIZE);
    VmaxReadback readbacks[2];
    RETRY(vmaxReadBuffer(context, &bytes, &readbacks[0]), !readbacks[0]);
    RETRY(vmaxReadImage(context, &texels, &readbacks[1]), !readbacks[1]);
    if (timeline) {
        VkCommandBuffer commands = device_begin(&device, &device.general);
        RETRY(vmaxRecordTransfers(context, commands), shim.barrier_commands == 0);
        device_submit_and_wait(&device, &device.general, commands);
        RETRY(vmaxEndStep(timeline, NULL, NULL), true);
    }
    for (int i = 0; i < 2; ++i) {
        const void* found;
        RETRY(vmaxWaitReadback(readbacks[i], UINT64_MAX, &found, NULL), !found);
        check_readback(readbacks[i], data, SIZE);
    }
    destroy_buffer(buffer), destroy_image(image);
}

static void fail_each(bool on_host) {
    uint8_t* data = pattern(SIZE + 1, 1);
    for (Route route = QUEUED; route <= RECORDED; ++route) {
        failed_calls = 0;
        bool struck = true;
        for (unsigned nth = 1; struck; ++nth) {
            test_context("route %d, call %u", route, nth);
            start_on(route == QUEUED ? SMALL_BAR : RESIZABLE_BAR);
            const VmaxTransferContextCreateInfo info = context_info(route, 0, RING);
            host_memory_fail(host, on_host ? nth : 0, false);
            shim.fail_in = on_host ? 0 : nth;
            use_everything(&info, data);
            struck = on_host ? host_memory_counts(host).refusals != 0 : shim.fail_in == 0;
            host_memory_fail(host, 1, true); // Destruction needs no memory.
            tear_down();
        }
        CHECK_GT(failed_calls, 10);
    }
    free(data);
}

TEST(nothing_is_lost_when_any_host_allocation_fails) {
    open_device(0);
    fail_each(true);
}

TEST(nothing_is_lost_when_any_driver_call_fails) {
    open_device(0);
    fail_each(false);
}

TEST(an_upload_in_pieces_arrives_whole_or_not_at_all) {
    open_device(0);
    enum { LARGE = 2 * RING };
    uint8_t *before = pattern(LARGE, 1), *after = pattern(LARGE, 2);
    // The host has no memory from some point on, or the driver fails once.
    for (int on_host = 0; on_host < 2; ++on_host) {
        unsigned survived = 0;
        bool struck = true;
        for (unsigned nth = 1; struck; nth += nth < 24 ? 1 : 7) {
            set_up(SMALL_BAR, QUEUED, 0, RING);
            const Buffer buffer = create_buffer(LARGE, before);
            run_transfers();
            // A new context has no memory to fall back on.
            const VmaxTransferContextCreateInfo info = context_info(QUEUED, 0, RING);
            vmaxDestroyTransferContext(context);
            CHECK_VK(vmaxCreateTransferContext(allocator, &info, &context));

            shim.slow = true;
            test_context("host %d, call %u", on_host, nth);
            const VmaxBufferRegion all = region_of(buffer, 0, LARGE);
            host_memory_fail(host, on_host ? nth : 0, true);
            shim.fail_in = on_host ? 0 : nth;
            const bool failed = has_failed(vmaxUploadBuffer(context, &all, after));
            struck = on_host ? host_memory_counts(host).refusals != 0 : shim.fail_in == 0;
            survived += struck && !failed;
            host_memory_fail(host, 0, false);
            shim.fail_in = 0;
            run_transfers();
            check_buffer(buffer, failed ? before : after);
            destroy_buffer(buffer);
            tear_down();
        }
        CHECK_GT(survived, 0);
    }
    free(before), free(after);
}

TEST(a_lost_device_gives_errors_and_everything_can_be_destroyed) {
    open_device(0);
    // It is first noticed by a wait, or by a submission.
    for (int by_wait = 0; by_wait < 2; ++by_wait) {
        set_up(SMALL_BAR, QUEUED, 0, RING);
        uint8_t* data = pattern(4 * RING, 1);
        const Buffer buffer = create_buffer(4 * RING, NULL);
        const VmaxBufferRegion all = region_of(buffer, 0, 4 * RING);
        VmaxReadback readback;
        CHECK_VK(vmaxReadBuffer(context, &all, &readback));
        if (by_wait) {
            shim.stalled = true;
            CHECK_VK(vmaxSubmitTransfers(context, VK_NULL_HANDLE, 0, NULL));
            // The wait never gets to this one, which must be awaited before it is destroyed.
            const VmaxBufferRegion few = region_of(buffer, 0, 5);
            CHECK_VK(vmaxUploadBuffer(context, &few, data));
            CHECK_VK(vmaxSubmitTransfers(context, VK_NULL_HANDLE, 0, NULL));
            CHECK_VK(vkDeviceWaitIdle(device.device));
        }
        shim.lost = true;
        const void* found;
        CHECK_EQ(vmaxWaitReadback(readback, UINT64_MAX, &found, NULL), VK_ERROR_DEVICE_LOST);
        expect_message(by_wait ? "vkWaitForFences" : "vkQueueSubmit");

        // A driver may go on to call the work done.
        shim.lost = shim.stalled = false;
        VmaxTexture texture;
        CHECK_EQ(vmaxPollReadback(readback, &found, NULL), VK_ERROR_DEVICE_LOST);
        CHECK_EQ(vmaxUploadBuffer(context, &all, data), VK_ERROR_DEVICE_LOST);
        CHECK_EQ(vmaxCreateTexture(context, VK_FORMAT_R8_UNORM, 1, 1, data, 1, &texture),
                 VK_ERROR_DEVICE_LOST);
        CHECK_EQ(vmaxFinishTransfers(context), VK_ERROR_DEVICE_LOST);
        CHECK_EQ(messages_count(messages), 4);
        messages_clear(messages);
        vmaxDestroyReadback(readback);
        destroy_buffer(buffer);
        free(data);
        tear_down();
    }
}

TEST(a_recorded_readback_is_not_polled_for_ever_on_a_lost_device) {
    set_up(SMALL_BAR, RECORDED, 0, RING);
    const Buffer buffer = create_buffer(5, "bytes");
    const VmaxBufferRegion all = region_of(buffer, 0, 5);
    run_transfers();
    VmaxReadback readback;
    CHECK_VK(vmaxReadBuffer(context, &all, &readback));
    shim.lost = true; // So the fence never reaches the driver.
    const VmaxSignal signal = {.fence = (VkFence)(uintptr_t)1};
    CHECK_EQ(vmaxEndStep(timeline, &signal, NULL), VK_ERROR_DEVICE_LOST);
    expect_message("vkWaitForFences");
    const void* found;
    CHECK_EQ(vmaxPollReadback(readback, &found, NULL), VK_ERROR_DEVICE_LOST);
    expect_message("lost");
    CHECK_EQ(vmaxRecordTransfers(context, device_begin(&device, &device.general)),
             VK_ERROR_DEVICE_LOST);
    expect_message("lost");
    vmaxDestroyReadback(readback);
    destroy_buffer(buffer);
    tear_down();
}

static VkResult nested_result;

static VkBool32 VKAPI_PTR upload_once(VmaAllocator owner, const VmaxBudgetEvent* event,
                                      void* region) {
    (void)event;
    CHECK_VK(vmaxSetBudgetCallback(owner, NULL));
    shim.full_types = 0;
    nested_result = vmaxUploadBuffer(context, region, "bytes");
    return VK_TRUE;
}

TEST(a_budget_callback_can_upload_while_its_caller_has_reserved_the_whole_ring) {
    open_device(0);
    for (int bounded = 0; bounded < 2; ++bounded) {
        set_up(SMALL_BAR, QUEUED, bounded ? VMAX_TRANSFER_CONTEXT_CREATE_NO_OVERFLOW_BIT : 0, RING);
        const Buffer large = create_buffer(RING, NULL), small = create_buffer(5, NULL);
        VmaxBufferRegion outer = region_of(large, 0, RING), inner = region_of(small, 0, 5);
        const VmaxBudgetCallbackInfo info = {VMAX_STRUCTURE_TYPE_BUDGET_CALLBACK_INFO,
                                             .pfnCallback = upload_once, .pUserData = &inner};
        CHECK_VK(vmaxSetBudgetCallback(allocator, &info));
        shim.full_types = ~0u;
        nested_result = VK_NOT_READY;
        VmaxUpload upload;
        void* staging;
        CHECK_VK(vmaxBeginBufferUpload(context, &outer, &upload, &staging));
        vmaxCancelUpload(upload);
        run_transfers();
        CHECK_EQ(nested_result, bounded ? VK_ERROR_OUT_OF_POOL_MEMORY : VK_SUCCESS);
        if (bounded) {
            expect_message("may not overflow");
        } else {
            check_buffer(small, "bytes");
        }
        destroy_buffer(large), destroy_buffer(small);
        tear_down();
    }
}

TEST(an_upload_to_a_preinitialized_image_can_be_repeated_after_any_failure) {
    open_device(0);
    enum { WIDTH = 64, ROW = WIDTH * 4, HEIGHT = 48 };
    uint8_t* data = pattern(HEIGHT * ROW, 1);
    for (uint32_t rows = HEIGHT - 1; rows <= HEIGHT; ++rows) {
        bool struck = true;
        for (unsigned nth = 1; struck; nth += 3) {
            set_up(SMALL_BAR, QUEUED, 0, RING);
            Image image =
                describe_texture(VK_FORMAT_R8G8B8A8_UNORM, (VkExtent3D){WIDTH, HEIGHT, 1}, 1, 1);
            image.info.initialLayout = VK_IMAGE_LAYOUT_PREINITIALIZED;
            CHECK_VK(vmaCreateImage(allocator, &image.info, &(VmaAllocationCreateInfo){0},
                                    &image.handle, &image.allocation, NULL));
            VmaxImageRegion region = level_of(&image, 0);
            region.oldLayout = VK_IMAGE_LAYOUT_PREINITIALIZED, region.newLayout = READ_ONLY;
            region.extent.height = rows;
            const VmaxPixels pixels = {data, rows * ROW};
            shim.fail_in = nth;
            RETRY(vmaxUploadImage(context, &region, &pixels), true);
            struck = shim.fail_in == 0, shim.fail_in = 0;
            run_transfers();
            CHECK_LE(shim.preinitialized_barriers, 1);
            uint8_t* found = download(&image, 0, VK_IMAGE_ASPECT_COLOR_BIT, HEIGHT * ROW);
            check_bytes(found, data, rows * ROW);
            free(found), destroy_image(image);
            tear_down();
        }
    }
    free(data);
}
