// Frames in flight on a real device. The validation layer objects to whatever goes too early.
#include "on_device.h"

#include <stdio.h>
#include <string.h>

enum { IN_FLIGHT = 3 };

// A frame loop that signals fences, or else one timeline semaphore.
static struct {
    VmaxTimeline timeline;
    VkSemaphore semaphore;
    VkFence fences[IN_FLIGHT];
    VkCommandBuffer commands;
} loop;

static void start_loop(bool with_semaphore) {
    memset(&loop, 0, sizeof loop);
    CHECK_VK(vmaxCreateTimeline(allocator, NULL, &loop.timeline));
    const VkSemaphoreTypeCreateInfo type = {VK_STRUCTURE_TYPE_SEMAPHORE_TYPE_CREATE_INFO, NULL,
                                            VK_SEMAPHORE_TYPE_TIMELINE};
    const VkSemaphoreCreateInfo semaphore = {VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO, &type};
    if (with_semaphore) {
        CHECK_VK(vkCreateSemaphore(device.device, &semaphore, NULL, &loop.semaphore));
    }
    for (int i = 0; i < IN_FLIGHT && !with_semaphore; ++i) {
        const VkFenceCreateInfo fence = {VK_STRUCTURE_TYPE_FENCE_CREATE_INFO};
        CHECK_VK(vkCreateFence(device.device, &fence, NULL, &loop.fences[i]));
    }
}

static void begin_frame(void) {
    const uint64_t step = vmaxGetOpenStep(loop.timeline);
    CHECK_VK(vmaxWaitTimeline(loop.timeline, step > IN_FLIGHT ? step - IN_FLIGHT : 0, UINT64_MAX));
    loop.commands = device_begin(&device, &device.general);
}

static void VKAPI_PTR free_commands(void* user_data) {
    const VkCommandBuffer commands = user_data;
    vkFreeCommandBuffers(device.device, device.general.command_pool, 1, &commands);
}

static void end_frame(void) {
    const uint64_t step = vmaxGetOpenStep(loop.timeline);
    const VmaxSignal signal = {loop.semaphore, step, loop.fences[step % IN_FLIGHT]};
    const VkTimelineSemaphoreSubmitInfo values = {VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO,
                                                  .signalSemaphoreValueCount = 1, &step};
    const VkSubmitInfo submit = {VK_STRUCTURE_TYPE_SUBMIT_INFO, loop.semaphore ? &values : NULL,
                                 .commandBufferCount = 1,       &loop.commands,
                                 loop.semaphore ? 1 : 0,        &loop.semaphore};
    if (signal.fence) {
        CHECK_VK(vkResetFences(device.device, 1, &signal.fence));
    }
    CHECK_VK(vkEndCommandBuffer(loop.commands));
    CHECK_VK(vkQueueSubmit(device.general.queue, 1, &submit, signal.fence));
    CHECK_VK(vmaxDestroyLater(loop.timeline, free_commands, loop.commands));
    CHECK_VK(vmaxEndStep(loop.timeline, &signal, NULL));
}

static void drain_loop(void) {
    CHECK_VK(vmaxWaitTimeline(loop.timeline, vmaxGetOpenStep(loop.timeline) - 1, UINT64_MAX));
}

static void stop_loop(void) {
    vmaxDestroyTimeline(loop.timeline);
    vkDestroySemaphore(device.device, loop.semaphore, NULL);
    for (int i = 0; i < IN_FLIGHT; ++i) {
        vkDestroyFence(device.device, loop.fences[i], NULL);
    }
}

static VmaStatistics totals(void) {
    VmaTotalStatistics statistics;
    vmaCalculateStatistics(allocator, &statistics);
    return statistics.total.statistics;
}

static void barrier(VkCommandBuffer commands, VkImageMemoryBarrier* image) {
    const VkAccessFlags all = VK_ACCESS_MEMORY_READ_BIT | VK_ACCESS_MEMORY_WRITE_BIT;
    const VkMemoryBarrier memory = {VK_STRUCTURE_TYPE_MEMORY_BARRIER, NULL, all, all};
    if (image) {
        image->sType = VK_STRUCTURE_TYPE_IMAGE_MEMORY_BARRIER;
        image->srcAccessMask = image->dstAccessMask = all;
    }
    const VkPipelineStageFlags stages = VK_PIPELINE_STAGE_ALL_COMMANDS_BIT;
    vkCmdPipelineBarrier(commands, stages, stages, 0, 1, &memory, 0, NULL, image != NULL, image);
}

// Each frame's pattern goes through a frame range, a buffer range, a buffer and an image, all of
// which are given up at once.
static void stream_patterns(bool with_semaphore) {
    enum { FRAMES = 24, SIDE = 128, BYTES = SIDE * SIDE * 4 };
    const VkBufferUsageFlags usage =
        VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT |
        (device.features.buffer_device_address ? VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT : 0);
    start_loop(with_semaphore);
    VmaxFrameMemory frames;
    VmaxBufferPool pool;
    CHECK_VK(vmaxCreateFrameMemory(
        allocator,
        &(VmaxFrameMemoryCreateInfo){VMAX_STRUCTURE_TYPE_FRAME_MEMORY_CREATE_INFO, NULL,
                                     loop.timeline, usage, .bufferSize = BYTES},
        &frames));
    CHECK_VK(vmaxCreateBufferPool(
        allocator,
        &(VmaxBufferPoolCreateInfo){VMAX_STRUCTURE_TYPE_BUFFER_POOL_CREATE_INFO, NULL,
                                    loop.timeline, usage, .bufferSize = 2 * BYTES},
        &pool));

    Resource results[FRAMES];
    for (int frame = 0; frame < FRAMES; ++frame) {
        begin_frame();
        VmaxBufferRange written, passed;
        CHECK_VK(vmaxAllocateFrameRange(frames, BYTES, 0, &written));
        CHECK_VK(vmaxAllocateRange(pool, BYTES, 0, &passed));
        write_pattern(written.pMappedData, BYTES, frame);
        if (device.features.buffer_device_address) {
            const VkBufferDeviceAddressInfo info = {VK_STRUCTURE_TYPE_BUFFER_DEVICE_ADDRESS_INFO,
                                                    NULL, passed.buffer};
            CHECK_EQ(passed.deviceAddress,
                     vkGetBufferDeviceAddress(device.device, &info) + passed.offset);
        }
        const Resource buffer = create(describe_buffer(BYTES, 0), AUTOMATIC());
        const Resource image = create(describe_image(SIDE), AUTOMATIC());
        results[frame] = create(describe_buffer(BYTES, 0), AUTOMATIC());
        vkCmdCopyBuffer(loop.commands, written.buffer, passed.buffer, 1,
                        &(VkBufferCopy){written.offset, passed.offset, BYTES});
        barrier(loop.commands, NULL);
        vkCmdCopyBuffer(loop.commands, passed.buffer, buffer.buffer, 1,
                        &(VkBufferCopy){passed.offset, 0, BYTES});
        record_copy(loop.commands, &buffer, &image);
        record_copy(loop.commands, &image, &results[frame]);
        CHECK_VK(vmaxFreeRangeLater(pool, passed.handle));
        CHECK_VK(vmaxDestroyBufferLater(loop.timeline, buffer.buffer, buffer.allocation));
        CHECK_VK(vmaxDestroyImageLater(loop.timeline, image.image, image.allocation));
        end_frame();
    }
    drain_loop();
    VmaStatistics held;
    vmaxGetFrameMemoryStatistics(frames, &held);
    CHECK_LE(held.blockBytes, 2 * IN_FLIGHT * BYTES);
    vmaxDestroyFrameMemory(frames);
    vmaxDestroyBufferPool(pool);
    CHECK_EQ(totals().allocationCount, FRAMES);
    for (int frame = 0; frame < FRAMES; ++frame) {
        check_download(&results[frame], frame);
        destroy(results[frame]);
    }
    stop_loop();
}

TEST(frames_stream_with_fences_on_vulkan_1_0) {
    START_ON_DEVICE(.info.vulkanApiVersion = VK_API_VERSION_1_0);
    stream_patterns(false);
}

TEST(frames_stream_with_a_timeline_semaphore) {
    START_ON_DEVICE();
    stream_patterns(device.features.timeline_semaphore);
}

// An image, and how much one aspect of one texel block takes in a buffer.
typedef struct Shape {
    VkFormat format;
    VkImageType type;
    VkExtent3D extent;
    uint32_t levels, layers;
    VkImageAspectFlags aspects;
    uint32_t block_bytes;
    enum { PLAIN, BLOCKS_OF_4X4, THREE_PLANES_420, FOUR_SAMPLES } kind;
} Shape;

#define COLOR VK_IMAGE_ASPECT_COLOR_BIT
#define DEPTH VK_IMAGE_ASPECT_DEPTH_BIT
#define STENCIL VK_IMAGE_ASPECT_STENCIL_BIT
#define RESTING VK_IMAGE_LAYOUT_SHADER_READ_ONLY_OPTIMAL

static const Shape SHAPES[] = {
    {VK_FORMAT_R8G8B8A8_UNORM, VK_IMAGE_TYPE_2D, {100, 36, 1}, 7, 3, COLOR, 4},
    {VK_FORMAT_R32_UINT, VK_IMAGE_TYPE_3D, {20, 12, 33}, 6, 1, COLOR, 4},
    {VK_FORMAT_D16_UNORM, VK_IMAGE_TYPE_2D, {128, 64, 1}, 3, 2, DEPTH, 2},
    // Only the stencil is compared, since not every bit pattern is a depth.
    {VK_FORMAT_D32_SFLOAT_S8_UINT, VK_IMAGE_TYPE_2D, {64, 64, 1}, 2, 1, DEPTH | STENCIL, 1},
    {VK_FORMAT_BC1_RGBA_UNORM_BLOCK, VK_IMAGE_TYPE_2D, {250, 70, 1}, 8, 2, COLOR, 8, BLOCKS_OF_4X4},
    {VK_FORMAT_G8_B8_R8_3PLANE_420_UNORM,
     VK_IMAGE_TYPE_2D,
     {200, 120, 1},
     1,
     1,
     COLOR,
     1,
     THREE_PLANES_420},
    {VK_FORMAT_R8G8B8A8_UNORM, VK_IMAGE_TYPE_2D, {64, 48, 1}, 1, 1, COLOR, 4, FOUR_SAMPLES},
};

static uint32_t halved(uint32_t length, uint32_t level) {
    return length >> level ? length >> level : 1;
}

// Copies all levels or planes to or from a packed buffer, and returns their bytes.
static VkDeviceSize copy_parts(VkCommandBuffer commands, const Shape* shape, VkImage image,
                               VkBuffer buffer, bool up) {
    const VkImageLayout general = VK_IMAGE_LAYOUT_GENERAL;
    const bool planar = shape->kind == THREE_PLANES_420;
    const uint32_t side = shape->kind == BLOCKS_OF_4X4 ? 4 : 1;
    VkDeviceSize bytes = 0;
    for (uint32_t part = 0; part < (planar ? 3 : shape->levels); ++part) {
        const uint32_t halvings = planar ? part > 0 : part;
        const VkExtent3D size = {halved(shape->extent.width, halvings),
                                 halved(shape->extent.height, halvings),
                                 halved(shape->extent.depth, halvings)};
        const VkImageAspectFlags aspect = shape->aspects & STENCIL ? STENCIL : shape->aspects;
        const VkImageSubresourceLayers level = {aspect, part, 0, shape->layers};
        const VkImageSubresourceLayers plane = {VK_IMAGE_ASPECT_PLANE_0_BIT << part, 0, 0, 1};
        const VkBufferImageCopy region = {bytes, 0, 0, planar ? plane : level, {0}, size};
        if (up) {
            vkCmdCopyBufferToImage(commands, buffer, image, general, 1, &region);
        } else {
            vkCmdCopyImageToBuffer(commands, image, general, buffer, 1, &region);
        }
        const uint32_t blocks =
            ((size.width + side - 1) / side) * ((size.height + side - 1) / side);
        bytes += blocks * size.depth * shape->layers * shape->block_bytes;
    }
    return bytes;
}

// Samples cannot be copied to or from a buffer. So all are cleared to its first texel, and the
// image's last texel is resolved to get that back.
static VkDeviceSize copy_samples(VkCommandBuffer commands, const Shape* shape, VkImage image,
                                 const Resource* staging, const Resource* texel, bool up) {
    const VkImageLayout general = VK_IMAGE_LAYOUT_GENERAL;
    const VkImageSubresourceRange whole = {COLOR, 0, 1, 0, 1};
    const VkImageSubresourceLayers layer = {COLOR, 0, 0, 1};
    if (up) {
        const unsigned char* const rgba = info_of(staging->allocation).pMappedData;
        const VkClearColorValue color = {
            {rgba[0] / 255.f, rgba[1] / 255.f, rgba[2] / 255.f, rgba[3] / 255.f}};
        vkCmdClearColorImage(commands, image, general, &color, 1, &whole);
    } else {
        const VkOffset3D last = {(int32_t)shape->extent.width - 1,
                                 (int32_t)shape->extent.height - 1, 0};
        barrier(commands, &(VkImageMemoryBarrier){.newLayout = general,
                                                  .image = texel->image,
                                                  .subresourceRange = whole});
        vkCmdResolveImage(commands, image, general, texel->image, general, 1,
                          &(VkImageResolve){layer, last, layer, {0}, {1, 1, 1}});
        barrier(commands, NULL);
        vkCmdCopyImageToBuffer(commands, texel->image, general, staging->buffer, 1,
                               &(VkBufferImageCopy){0, 0, 0, layer, {0}, {1, 1, 1}});
    }
    return shape->block_bytes;
}

// Fills the image from the staging buffer or reads it back, and returns the bytes.
static VkDeviceSize transfer_image(const Shape* shape, VkImage image, const Resource* staging,
                                   bool up) {
    const Resource texel = create(describe_image(1), AUTOMATIC());
    const VkCommandBuffer commands = device_begin(&device, &device.general);
    VkImageMemoryBarrier layouts = {
        .oldLayout = up ? VK_IMAGE_LAYOUT_UNDEFINED : RESTING,
        .newLayout = VK_IMAGE_LAYOUT_GENERAL,
        .image = image,
        .subresourceRange = {shape->aspects, 0, shape->levels, 0, shape->layers}};
    barrier(commands, &layouts);
    const VkDeviceSize bytes = shape->kind == FOUR_SAMPLES
                                   ? copy_samples(commands, shape, image, staging, &texel, up)
                                   : copy_parts(commands, shape, image, staging->buffer, up);
    layouts.oldLayout = layouts.newLayout;
    layouts.newLayout = RESTING;
    barrier(commands, &layouts);
    device_submit_and_wait(&device, &device.general, commands);
    destroy(texel);
    return bytes;
}

// Defragments images whose user data is their Resource.
static void settle(VmaxDefragmenter defragmenter) {
    for (VkResult result = VK_INCOMPLETE; result != VK_SUCCESS; end_frame()) {
        begin_frame();
        const VmaxMove* moves;
        uint32_t count;
        result = vmaxDefragment(defragmenter, loop.commands, &count, &moves);
        CHECK(result >= 0);
        for (uint32_t i = 0; i < count; ++i) {
            ((Resource*)moves[i].pUserData)->image = moves[i].newImage;
        }
    }
    drain_loop();
}

static void move_images(const Shape* shape) {
    enum { IMAGES = 30, STAGED = 128 * KIB };
    Resource description = describe_image(1);
    VkImageCreateInfo* const info = &description.image_info;
    info->format = shape->format;
    info->imageType = shape->type;
    info->extent = shape->extent;
    info->mipLevels = shape->levels;
    info->arrayLayers = shape->layers;
    info->samples = shape->kind == FOUR_SAMPLES ? VK_SAMPLE_COUNT_4_BIT : VK_SAMPLE_COUNT_1_BIT;
    VkImageFormatProperties limits;
    if (vkGetPhysicalDeviceImageFormatProperties(device.physical_device, info->format,
                                                 info->imageType, info->tiling, info->usage, 0,
                                                 &limits)) {
        printf("The device has no format %d.\n", (int)shape->format);
        return;
    }

    const Resource probe = create(description, AUTOMATIC());
    VmaPool pool;
    CHECK_VK(vmaCreatePool(allocator,
                           &(VmaPoolCreateInfo){info_of(probe.allocation).memoryType,
                                                .blockSize = 4 * info_of(probe.allocation).size},
                           &pool));
    destroy(probe);
    start_loop(false);
    VmaxDefragmenter defragmenter;
    CHECK_VK(vmaxCreateDefragmenter(
        allocator,
        &(VmaxDefragmenterCreateInfo){VMAX_STRUCTURE_TYPE_DEFRAGMENTER_CREATE_INFO, NULL,
                                      loop.timeline, pool, .minUnusedBytes = 1},
        &defragmenter));

    const Resource staging = create(describe_buffer(STAGED, 0), AUTOMATIC(.flags = READ | MAPPED));
    void* const staged = info_of(staging.allocation).pMappedData;
    Resource images[IMAGES];
    for (int i = 0; i < IMAGES; ++i) {
        images[i] = create(description, AUTOMATIC(.pool = pool, .pUserData = &images[i]));
    }
    for (int i = 0; i < IMAGES; ++i) {
        if (i % 3 != 0) {
            destroy(images[i]);
            continue;
        }
        write_pattern(staged, STAGED, i);
        CHECK_VK(vmaFlushAllocation(allocator, staging.allocation, 0, VK_WHOLE_SIZE));
        transfer_image(shape, images[i].image, &staging, true);
        CHECK_VK(vmaxAddMovable(defragmenter,
                                &(VmaxMovableInfo){VMAX_STRUCTURE_TYPE_MOVABLE_INFO,
                                                   .allocation = images[i].allocation,
                                                   .image = images[i].image, info, RESTING}));
    }

    const VkDeviceSize before = totals().blockBytes;
    settle(defragmenter);
    CHECK_LE(totals().blockBytes + 12 * info_of(images->allocation).size, before);

    for (int i = 0; i < IMAGES; i += 3) {
        const VkDeviceSize bytes = transfer_image(shape, images[i].image, &staging, false);
        CHECK_VK(vmaInvalidateAllocation(allocator, staging.allocation, 0, VK_WHOLE_SIZE));
        check_pattern(staged, bytes, i);
        CHECK_VK(vmaxDestroyMovableLater(defragmenter, images[i].allocation));
    }
    destroy(staging);
    vmaxDestroyDefragmenter(defragmenter);
    stop_loop();
    vmaDestroyPool(allocator, pool);
}

TEST(moved_images_keep_their_layout_and_every_level_layer_and_aspect) {
    START_ON_DEVICE();
    for (size_t i = 0; i < COUNT_OF(SHAPES); ++i) {
        test_context("format %d", (int)SHAPES[i].format);
        move_images(&SHAPES[i]);
    }
}

static VkImageUsageFlags latest_usage;
static unsigned images_created;

static VkResult VKAPI_CALL note_usage(VkDevice owner, const VkImageCreateInfo* info,
                                      const VkAllocationCallbacks* callbacks, VkImage* image) {
    latest_usage = info->usage;
    ++images_created;
    return vkCreateImage(owner, info, callbacks, image);
}

// Host image copy adds a usage, on which an image's size and memory types may depend.
TEST(an_uploaded_image_is_reported_and_moved_with_the_usage_that_it_was_given) {
    enum { IMAGES = 48, SIDE = 256 };
    PREPARE_ON_DEVICE();
    inputs.functions.vkCreateImage = note_usage;
    CHECK_VK(create_allocator());
    start_loop(false);
    const VmaxTransferContextCreateInfo transfer_info = {
        VMAX_STRUCTURE_TYPE_TRANSFER_CONTEXT_CREATE_INFO, NULL,
        device.features.host_image_copy ? VMAX_TRANSFER_CONTEXT_CREATE_HOST_IMAGE_COPY_BIT : 0,
        device.general.family, device.general.queue};
    VmaxTransferContext transfers;
    CHECK_VK(vmaxCreateTransferContext(allocator, &transfer_info, &transfers));
    static const uint32_t texels[SIDE * SIDE];
    VmaxTexture texture;
    CHECK_VK(vmaxCreateTexture(transfers, VK_FORMAT_R8G8B8A8_UNORM, 1, 1, texels, 4, &texture));
    CHECK_EQ(texture.info.usage, latest_usage);

    const VmaxImageContents contents = {VMAX_STRUCTURE_TYPE_IMAGE_CONTENTS,
                                        NULL,
                                        {texels, sizeof texels},
                                        .layout = VK_IMAGE_LAYOUT_GENERAL};
    Resource images[IMAGES];
    for (Resource* it = images; it < images + IMAGES; ++it) {
        *it = describe_image(SIDE);
        CHECK_VK(vmaxCreateImageWithData(transfers, &it->image_info, &AUTOMATIC(.pUserData = it),
                                         &contents, &it->image, &it->allocation));
    }
    const VkImageUsageFlags given = latest_usage;
    CHECK_VK(vmaxFinishTransfers(transfers));
    vmaxDestroyTransferContext(transfers);
    vmaDestroyImage(allocator, texture.image, texture.allocation);

    VmaxDefragmenter defragmenter;
    CHECK_VK(vmaxCreateDefragmenter(
        allocator,
        &(VmaxDefragmenterCreateInfo){VMAX_STRUCTURE_TYPE_DEFRAGMENTER_CREATE_INFO, NULL,
                                      loop.timeline},
        &defragmenter));
    for (int i = 0; i < IMAGES; ++i) {
        CHECK_VK(vmaxAddMovable(
            defragmenter,
            &(VmaxMovableInfo){VMAX_STRUCTURE_TYPE_MOVABLE_INFO, .allocation = images[i].allocation,
                               .image = images[i].image, &images[i].image_info, contents.layout}));
        if (i % 4 != 0) {
            CHECK_VK(vmaxDestroyMovableLater(defragmenter, images[i].allocation));
        }
    }
    CHECK_VK(vmaxEndStep(loop.timeline, NULL, NULL));
    images_created = 0;
    settle(defragmenter);
    CHECK_GT(images_created, 0);
    CHECK_EQ(latest_usage, given);

    for (int i = 0; i < IMAGES; i += 4) {
        CHECK_VK(vmaxDestroyMovableLater(defragmenter, images[i].allocation));
    }
    vmaxDestroyDefragmenter(defragmenter);
    stop_loop();
}
