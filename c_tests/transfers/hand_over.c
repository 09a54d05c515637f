// Uploads on a queue family that only transfers, for use by another.
#include <stdio.h>

#include "rig.h"

#define COLOR VK_IMAGE_ASPECT_COLOR_BIT
#define RGBA VK_FORMAT_R8G8B8A8_UNORM

static void set_up_hand_over(Gpu gpu, Route route, const DeviceQueue* queue, uint32_t family) {
    start_on(gpu);
    const VkFlags flags = VMAX_TRANSFER_CONTEXT_CREATE_HAND_OVER_BIT | ALWAYS_STAGE;
    VmaxTransferContextCreateInfo info = context_info(route, flags, SMALL_RING);
    info.queue = route == QUEUED ? queue->queue : VK_NULL_HANDLE;
    info.queueFamilyIndex = family;
    info.receivingQueueFamilyIndex = device.general.family;
    CHECK_VK(vmaxCreateTransferContext(allocator, &info, &context));
    shim.on_transfer_family = true;
}

// Runs the pending transfers on `queue`, and has the general queue receive them.
static void hand_over(const DeviceQueue* queue) {
    const VkSemaphoreCreateInfo info = {VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO};
    VkSemaphore semaphore;
    CHECK_VK(vkCreateSemaphore(device.device, &info, NULL, &semaphore));
    uint64_t step;
    if (timeline) {
        VkCommandBuffer commands = device_begin(&device, queue);
        CHECK_VK(vmaxRecordTransfers(context, commands));
        device_submit_and_wait(&device, queue, commands);
        CHECK_VK(vmaxEndStep(timeline, NULL, &step));
    } else {
        CHECK_VK(vmaxSubmitTransfers(context, semaphore, 0, &step));
    }
    CHECK(!host || shim.open_releases != 0);
    shim.on_transfer_family = false;

    VkCommandBuffer commands = device_begin(&device, &device.general);
    const unsigned releases = shim.open_releases;
    CHECK_VK(vmaxReceiveTransfers(context, commands, 0));
    CHECK_EQ(shim.open_releases, releases);
    CHECK_VK(vmaxReceiveTransfers(context, commands, step));
    CHECK_VK(vmaxReceiveTransfers(context, commands, step)); // Nothing is acquired twice.
    CHECK_EQ(shim.open_releases, 0);
    CHECK_VK(vkEndCommandBuffer(commands));
    const VkPipelineStageFlags stages = VK_PIPELINE_STAGE_ALL_COMMANDS_BIT;
    const VkSubmitInfo submit = {
        VK_STRUCTURE_TYPE_SUBMIT_INFO, NULL, timeline ? 0 : 1, &semaphore, &stages, 1, &commands};
    CHECK_VK(vkQueueSubmit(device.general.queue, 1, &submit, VK_NULL_HANDLE));
    CHECK_VK(vkQueueWaitIdle(device.general.queue));
    vkDestroySemaphore(device.device, semaphore, NULL);
}

static void check_hand_over(Gpu gpu, const DeviceQueue* queue, uint32_t family) {
    for (Route route = QUEUED; route <= RECORDED; ++route) {
        test_context("route %d", route);
        set_up_hand_over(gpu, route, queue, family);
        enum { VOLUME = 37 * 22 * 9 * 4, FLAT = 100 * 60 };
        uint8_t* data = pattern(3 * SMALL_RING, 1);
        const Buffer buffer = create_buffer(3 * SMALL_RING, data);
        Image volume = describe_texture(RGBA, (VkExtent3D){37, 22, 9}, 1, 1);
        CHECK_VK(try_create_image(&volume, data, VOLUME, false));
        uint32_t plain[FLAT];
        memset(plain, 0x55, sizeof plain);
        VmaxTexture texture;
        CHECK_VK(vmaxCreateTexture(context, RGBA, 100, 60, plain, sizeof plain, &texture));
        const Image mipped = {texture.image, texture.allocation, texture.info};
        CHECK_EQ(mipped.info.mipLevels, 7);

        hand_over(queue);
        check_buffer(buffer, data);
        check_level(&volume, 0, COLOR, data, VOLUME);
        check_level(&mipped, 0, COLOR, plain, sizeof plain);
        check_level(&mipped, 6, COLOR, plain, 4);
        destroy_buffer(buffer), destroy_image(volume), destroy_image(mipped);
        free(data);
        tear_down();
    }
}

TEST(every_release_is_acquired_once_and_mips_are_made_by_the_receiver) {
    open_device(0);
    shim_reset(&device);
    check_hand_over(SMALL_BAR, &device.general, shim_transfer_family());
}

// Where there is no such queue, the same code must work with the general one.
TEST(uploads_arrive_from_the_devices_own_transfer_queue) {
    open_device(0);
    const DeviceQueue* queue = device.transfer.queue ? &device.transfer : &device.general;
    printf("    from family %u to family %u\n", queue->family, device.general.family);
    check_hand_over(REAL, queue, queue->family);
}

TEST(a_concurrent_buffer_is_not_handed_over_and_can_be_read) {
    open_device(0);
    shim_reset(&device);
    set_up_hand_over(SMALL_BAR, QUEUED, &device.general, shim_transfer_family());
    // The real queue behind both families is the same, so the buffer need only be called shared.
    const Buffer buffer = create_buffer(5, NULL);
    VmaxBufferRegion region = region_of(buffer, 0, 5);
    region.flags = VMAX_REGION_CONCURRENT_BIT;
    CHECK_VK(vmaxUploadBuffer(context, &region, "bytes"));
    VmaxReadback readback;
    CHECK_VK(vmaxReadBuffer(context, &region, &readback));
    check_readback(readback, "bytes", 5);
    CHECK_EQ(shim.open_releases, 0);

    // Nothing waits for a receipt that will never come.
    const int objects = shim.live_objects;
    for (int i = 0; i < 5; ++i) {
        CHECK_VK(vmaxUploadBuffer(context, &region, "again"));
        run_transfers();
    }
    CHECK_EQ(shim.live_objects, objects);
    destroy_buffer(buffer);
    tear_down();
}

TEST(a_transfer_family_refuses_what_it_cannot_do) {
    open_device(0);
    shim_reset(&device);
    set_up_hand_over(SMALL_BAR, QUEUED, &device.general, shim_transfer_family());
    uint8_t* data = pattern(KIB, 1);
    Image image = describe_texture(VK_FORMAT_D16_UNORM, (VkExtent3D){16, 16, 1}, 1, 1);
    CHECK_EQ(try_create_image(&image, data, KIB, false), VK_ERROR_FEATURE_NOT_PRESENT);
    expect_message("graphics queues");

    image.info.format = RGBA;
    CHECK_VK(try_create_image(&image, data, KIB, false));
    const Buffer buffer = create_buffer(KIB, data);
    hand_over(&device.general);
    VmaxImageRegion region = level_of(&image, 0);
    const VmaxPixels pixels = {data, KIB};
    CHECK_EQ(vmaxUploadImage(context, &region, &pixels), VK_ERROR_FEATURE_NOT_PRESENT);
    expect_message("belong to queue family");
    region.offset.x = SHIM_GRANULARITY / 2;
    CHECK_EQ(vmaxUploadImage(context, &region, &pixels), VK_ERROR_INITIALIZATION_FAILED);
    expect_message("minImageTransferGranularity");
    const VmaxBufferRegion bytes = region_of(buffer, 0, KIB);
    VmaxReadback readback;
    CHECK_EQ(vmaxReadBuffer(context, &bytes, &readback), VK_ERROR_FEATURE_NOT_PRESENT);
    expect_message("belong to queue family");
    destroy_image(image), destroy_buffer(buffer);
    free(data);
    tear_down();
}

// A receipt that another thread records meanwhile would name a resource that is then destroyed.
TEST(a_creation_that_fails_has_released_nothing) {
    open_device(0);
    enum { SIZE = 3 * SMALL_RING };
    uint8_t* data = pattern(SIZE, 1);
    for (int is_image = 0; is_image < 2; ++is_image) {
        VkResult result = VK_NOT_READY;
        for (unsigned nth = 1; result != VK_SUCCESS; nth += 7) {
            test_context("image %d, call %u", is_image, nth);
            shim_reset(&device);
            set_up_hand_over(SMALL_BAR, QUEUED, &device.general, shim_transfer_family());
            Image image = describe_texture(RGBA, (VkExtent3D){128, 128, 1}, 3, 2);
            const VkBufferCreateInfo info = buffer_info(SIZE);
            Buffer buffer = {.size = SIZE};
            shim.fail_in = nth;
            result = is_image ? try_create_image(&image, data, SIZE, false)
                              : vmaxCreateBufferWithData(context, &info, NULL, data, &buffer.handle,
                                                         &buffer.allocation);
            if (result == VK_SUCCESS && shim.fail_in == 0) {
                result = VK_NOT_READY; // The failure was overcome, and later calls are untried.
            }
            shim.fail_in = 0;
            messages_clear(messages);
            CHECK_EQ(shim.open_releases, 0);
            if (image.handle || buffer.handle) {
                hand_over(&device.general);
            }
            if (image.handle) {
                check_level(&image, 0, COLOR, data, 2 * SMALL_RING);
                check_level(&image, 1, COLOR, data + 2 * SMALL_RING, SMALL_RING / 2);
            }
            destroy_image(image), destroy_buffer(buffer);
            tear_down();
        }
    }
    free(data);
}

// This needs the lock under which batches are submitted.
static void receive_nothing(void* commands) {
    CHECK_VK(vmaxReceiveTransfers(context, commands, 0));
}

TEST(no_host_memory_is_allocated_under_the_lock_for_submissions) {
    open_device(0);
    shim_reset(&device);
    set_up_hand_over(SMALL_BAR, QUEUED, &device.general, shim_transfer_family());
    VkCommandBuffer commands = device_begin(&device, &device.general);
    host_memory_set_hook(host, receive_nothing, commands);
    const Buffer buffer = create_buffer(5, "bytes");
    run_transfers();
    host_memory_set_hook(host, NULL, NULL);
    device_submit_and_wait(&device, &device.general, commands);
    hand_over(&device.general);
    check_buffer(buffer, "bytes");
    destroy_buffer(buffer);
    tear_down();
}
