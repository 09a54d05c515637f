// Owns the objects of the running case. Downloads use an allocator and commands of their own.
#include "rig.h"

#define FD VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD_BIT

VmaxTransferContext context;

static VmaAllocator download_allocator;

static void destroy_download_allocator(void) {
    vmaDestroyAllocator(download_allocator);
    download_allocator = NULL;
}

void start_on(Gpu gpu) {
    static const VkFlags exports[] = {FD, FD, FD};
    PREPARE_ON_DEVICE(.strict = gpu != REAL);
    if (!download_allocator) {
        const VmaAllocatorCreateInfo info = allocator_info(&device);
        CHECK_VK(vmaCreateAllocator(&info, &download_allocator));
        test_at_end(destroy_download_allocator);
    }
    shim_reset(&device);
    if (gpu != REAL) {
        shim.resizable_bar = gpu == RESIZABLE_BAR;
        inputs.functions = (VmaVulkanFunctions){shim_instance_function, shim_device_function};
        inputs.info.flags = 0;
        inputs.info.vulkanApiVersion = VK_API_VERSION_1_0;
        inputs.info.preferredLargeHeapBlockSize = 4 * MIB;
        inputs.info.pTypeExternalMemoryHandleTypes = gpu == EXPORTING ? exports : NULL;
    }
    CHECK_VK(create_allocator());
}

VmaxTransferContextCreateInfo context_info(Route route, VkFlags flags, VkDeviceSize ring) {
    if (route == RECORDED) {
        CHECK_VK(vmaxCreateTimeline(allocator, NULL, &timeline));
    }
    return (VmaxTransferContextCreateInfo){
        .sType = VMAX_STRUCTURE_TYPE_TRANSFER_CONTEXT_CREATE_INFO,
        .flags = flags,
        .queueFamilyIndex = device.general.family,
        .queue = route == QUEUED ? device.general.queue : VK_NULL_HANDLE,
        .timeline = timeline,
        .stagingSize = ring,
    };
}

void set_up(Gpu gpu, Route route, VkFlags flags, VkDeviceSize ring) {
    test_context("GPU %d, route %d, flags %#x, ring %u", gpu, route, flags, (unsigned)ring);
    start_on(gpu);
    const VmaxTransferContextCreateInfo info = context_info(route, flags, ring);
    CHECK_VK(vmaxCreateTransferContext(allocator, &info, &context));
}

void tear_down(void) {
    vmaxDestroyTransferContext(context);
    vmaxDestroyTimeline(timeline);
    vmaDestroyAllocator(allocator);
    CHECK_STR_EQ(messages_text(messages), "");
    CHECK_EQ(shim.live_objects, 0);
    CHECK_EQ(shim.pending_count, 0);
    CHECK_EQ(device_validation_messages(), 0);
    context = NULL, timeline = NULL, allocator = NULL;
    finish();
}

void run_transfers(void) {
    if (!timeline) {
        CHECK_VK(vmaxFinishTransfers(context));
        return;
    }
    VkCommandBuffer commands = device_begin(&device, &device.general);
    CHECK_VK(vmaxRecordTransfers(context, commands));
    device_submit_and_wait(&device, &device.general, commands);
    CHECK_VK(vmaxEndStep(timeline, NULL, NULL));
}

VmaxTransferStatistics statistics(void) {
    VmaxTransferStatistics all;
    vmaxGetTransferStatistics(context, &all);
    return all;
}

uint8_t* pattern(size_t size, uint64_t seed) {
    Random random = {seed};
    uint8_t* bytes = malloc(size);
    for (size_t i = 0; i < size; ++i) {
        bytes[i] = (uint8_t)(1 + random_below(&random, 0x3E));
    }
    return bytes;
}

void check_bytes(const void* found, const void* expected, size_t size) {
    const uint8_t *one = found, *other = expected;
    for (size_t i = 0; i < size; ++i) {
        if (one[i] != other[i]) {
            FAIL("byte %zu of %zu is %#x, not %#x", i, size, one[i], other[i]);
        }
    }
}

void check_readback(VmaxReadback readback, const void* expected, size_t size) {
    const void* data;
    size_t found_size;
    CHECK_VK(vmaxWaitReadback(readback, UINT64_MAX, &data, &found_size));
    CHECK_EQ(found_size, size);
    check_bytes(data, expected, size);
    vmaxDestroyReadback(readback);
}

// ---- Downloads ----

static Buffer begin_download(VkDeviceSize size) {
    const VkBufferCreateInfo info = buffer_info(size);
    const VmaAllocationCreateInfo memory = {VMA_ALLOCATION_CREATE_HOST_ACCESS_RANDOM_BIT,
                                            VMA_MEMORY_USAGE_AUTO_PREFER_HOST};
    Buffer to = {.size = size};
    CHECK_VK(vmaCreateBuffer(download_allocator, &info, &memory, &to.handle, &to.allocation, NULL));
    return to;
}

static uint8_t* end_download(VkCommandBuffer commands, Buffer to) {
    device_submit_and_wait(&device, &device.general, commands);
    uint8_t* bytes = malloc(to.size);
    CHECK_VK(vmaCopyAllocationToMemory(download_allocator, to.allocation, 0, bytes, to.size));
    vmaDestroyBuffer(download_allocator, to.handle, to.allocation);
    return bytes;
}

// ---- Buffers ----

VkBufferCreateInfo buffer_info(VkDeviceSize size) {
    return (VkBufferCreateInfo){
        .sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
        .size = size,
        .usage = VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT |
                 VK_BUFFER_USAGE_VERTEX_BUFFER_BIT,
    };
}

Buffer create_buffer(VkDeviceSize size, const void* data) {
    const VkBufferCreateInfo info = buffer_info(size);
    const VmaAllocationCreateInfo memory = {.usage = VMA_MEMORY_USAGE_AUTO};
    Buffer it = {.size = size};
    CHECK_VK(data ? vmaxCreateBufferWithData(context, &info, NULL, data, &it.handle, &it.allocation)
                  : vmaCreateBuffer(allocator, &info, &memory, &it.handle, &it.allocation, NULL));
    return it;
}

void destroy_buffer(Buffer buffer) {
    vmaDestroyBuffer(allocator, buffer.handle, buffer.allocation);
}

VmaxBufferRegion region_of(Buffer buffer, VkDeviceSize offset, VkDeviceSize size) {
    return (VmaxBufferRegion){VMAX_STRUCTURE_TYPE_BUFFER_REGION,
                              .buffer = buffer.handle,
                              offset,
                              size,
                              buffer.size,
                              buffer.allocation};
}

void check_buffer(Buffer buffer, const void* expected) {
    const Buffer to = begin_download(buffer.size);
    VkCommandBuffer commands = device_begin(&device, &device.general);
    vkCmdCopyBuffer(commands, buffer.handle, to.handle, 1, &(VkBufferCopy){0, 0, buffer.size});
    uint8_t* found = end_download(commands, to);
    check_bytes(found, expected, buffer.size);
    free(found);
}

// ---- Images ----

Image describe_texture(VkFormat format, VkExtent3D extent, uint32_t levels, uint32_t layers) {
    const VkImageCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_IMAGE_CREATE_INFO,
        .imageType = extent.depth > 1 ? VK_IMAGE_TYPE_3D : VK_IMAGE_TYPE_2D,
        .format = format,
        .extent = extent,
        .mipLevels = levels,
        .arrayLayers = layers,
        .samples = VK_SAMPLE_COUNT_1_BIT,
        .usage = VK_IMAGE_USAGE_TRANSFER_SRC_BIT | VK_IMAGE_USAGE_TRANSFER_DST_BIT |
                 VK_IMAGE_USAGE_SAMPLED_BIT,
    };
    return (Image){.info = info};
}

VkResult try_create_image(Image* image, const void* data, size_t size, bool generate_mips) {
    const VmaxImageContents contents = {VMAX_STRUCTURE_TYPE_IMAGE_CONTENTS, .pixels = {data, size},
                                        .generateMips = generate_mips};
    return vmaxCreateImageWithData(context, &image->info, NULL, &contents, &image->handle,
                                   &image->allocation);
}

void destroy_image(Image image) {
    vmaDestroyImage(allocator, image.handle, image.allocation);
}

static uint32_t shrink(uint32_t side, uint32_t level) {
    return side >> level ? side >> level : 1;
}

VkExtent3D level_extent(const Image* image, uint32_t level) {
    const VkExtent3D top = image->info.extent;
    return (VkExtent3D){shrink(top.width, level), shrink(top.height, level),
                        shrink(top.depth, level)};
}

VmaxImageRegion level_of(const Image* image, uint32_t level) {
    return (VmaxImageRegion){VMAX_STRUCTURE_TYPE_IMAGE_REGION, .image = image->handle,
                             .pImageInfo = &image->info, .mipLevel = level, .oldLayout = READ_ONLY};
}

static void change_layout(VkCommandBuffer commands, const Image* image, VkImageLayout from,
                          VkImageLayout to) {
    const VkFormat format = image->info.format;
    const VkImageAspectFlags depth = VK_IMAGE_ASPECT_DEPTH_BIT;
    const VkImageAspectFlags aspects = format == VK_FORMAT_D16_UNORM ? depth
                                       : format == VK_FORMAT_D32_SFLOAT_S8_UINT
                                           ? depth | VK_IMAGE_ASPECT_STENCIL_BIT
                                           : VK_IMAGE_ASPECT_COLOR_BIT;
    const VkImageMemoryBarrier barrier = {
        .sType = VK_STRUCTURE_TYPE_IMAGE_MEMORY_BARRIER,
        .dstAccessMask = VK_ACCESS_MEMORY_READ_BIT,
        .oldLayout = from,
        .newLayout = to,
        .srcQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED,
        .dstQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED,
        .image = image->handle,
        .subresourceRange = {aspects, 0, VK_REMAINING_MIP_LEVELS, 0, VK_REMAINING_ARRAY_LAYERS},
    };
    const VkPipelineStageFlags all = VK_PIPELINE_STAGE_ALL_COMMANDS_BIT;
    vkCmdPipelineBarrier(commands, all, all, 0, 0, NULL, 0, NULL, 1, &barrier);
}

uint8_t* download(const Image* image, uint32_t level, VkImageAspectFlags aspect, size_t size) {
    const VkImageLayout source = VK_IMAGE_LAYOUT_TRANSFER_SRC_OPTIMAL;
    VkBufferImageCopy region = {.imageSubresource = {aspect, level, 0, image->info.arrayLayers},
                                .imageExtent = level_extent(image, level)};
    if (aspect == VK_IMAGE_ASPECT_PLANE_1_BIT) { // The tests' planar format is 4:2:0.
        region.imageExtent = level_extent(image, level + 1);
    }
    const Buffer to = begin_download(size);
    VkCommandBuffer commands = device_begin(&device, &device.general);
    change_layout(commands, image, READ_ONLY, source);
    vkCmdCopyImageToBuffer(commands, image->handle, source, to.handle, 1, &region);
    change_layout(commands, image, source, READ_ONLY);
    return end_download(commands, to);
}

void check_level(const Image* image, uint32_t level, VkImageAspectFlags aspect,
                 const void* expected, size_t size) {
    uint8_t* found = download(image, level, aspect, size);
    check_bytes(found, expected, size);
    free(found);
}
