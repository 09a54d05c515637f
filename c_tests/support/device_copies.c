// Writes patterns to resources and reads them back, with copies on the device.
#include "on_device.h"

static unsigned char pattern_byte(VkDeviceSize at, uint64_t seed) {
    return (unsigned char)((at + (seed << 32)) * 0x9E3779B97F4A7C15U >> 56);
}

void write_pattern(void* bytes, VkDeviceSize size, uint64_t seed) {
    for (VkDeviceSize at = 0; at < size; ++at) {
        ((unsigned char*)bytes)[at] = pattern_byte(at, seed);
    }
}

void check_pattern(const void* bytes, VkDeviceSize size, uint64_t seed) {
    VkDeviceSize intact = 0;
    while (intact < size && ((const unsigned char*)bytes)[intact] == pattern_byte(intact, seed)) {
        ++intact;
    }
    CHECK_EQ(intact, size);
}

// Orders the copy after all earlier ones, whose memory it may share.
static void record_barrier(VkCommandBuffer commands, VkImage to_discard) {
    const VkAccessFlags access = VK_ACCESS_TRANSFER_READ_BIT | VK_ACCESS_TRANSFER_WRITE_BIT;
    const VkMemoryBarrier memory = {VK_STRUCTURE_TYPE_MEMORY_BARRIER, NULL, access, access};
    const VkImageMemoryBarrier layout = {
        .sType = VK_STRUCTURE_TYPE_IMAGE_MEMORY_BARRIER,
        .srcAccessMask = access,
        .dstAccessMask = access,
        .newLayout = VK_IMAGE_LAYOUT_GENERAL,
        .srcQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED,
        .dstQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED,
        .image = to_discard,
        .subresourceRange = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 0, 1},
    };
    vkCmdPipelineBarrier(commands, VK_PIPELINE_STAGE_TRANSFER_BIT, VK_PIPELINE_STAGE_TRANSFER_BIT,
                         0, 1, &memory, 0, NULL, to_discard ? 1 : 0, &layout);
}

void record_copy(VkCommandBuffer commands, const Resource* from, const Resource* to) {
    const VkImageLayout general = VK_IMAGE_LAYOUT_GENERAL;
    const VkImageSubresourceLayers color = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 0, 1};
    const VkExtent3D extent = (to->image ? to : from)->image_info.extent;
    const VkBufferImageCopy mixed = {.imageSubresource = color, .imageExtent = extent};
    record_barrier(commands, to->image);
    if (from->image && to->image) {
        vkCmdCopyImage(commands, from->image, general, to->image, general, 1,
                       &(VkImageCopy){color, {0}, color, {0}, extent});
    } else if (from->image) {
        vkCmdCopyImageToBuffer(commands, from->image, general, to->buffer, 1, &mixed);
    } else if (to->image) {
        vkCmdCopyBufferToImage(commands, from->buffer, to->image, general, 1, &mixed);
    } else {
        vkCmdCopyBuffer(commands, from->buffer, to->buffer, 1, &(VkBufferCopy){0, 0, to->bytes});
    }
}

static void copy_now(const Resource* from, const Resource* to) {
    const VkCommandBuffer commands = device_begin(&device, &device.general);
    record_copy(commands, from, to);
    device_submit_and_wait(&device, &device.general, commands);
}

void upload(const Resource* resource, uint64_t seed) {
    const Resource staging =
        create(describe_buffer(resource->bytes, 0), AUTOMATIC(.flags = WRITE | MAPPED));
    write_pattern(info_of(staging.allocation).pMappedData, resource->bytes, seed);
    CHECK_VK(vmaFlushAllocation(allocator, staging.allocation, 0, VK_WHOLE_SIZE));
    copy_now(&staging, resource);
    destroy(staging);
}

void check_download(const Resource* resource, uint64_t seed) {
    const Resource staging =
        create(describe_buffer(resource->bytes, 0), AUTOMATIC(.flags = READ | MAPPED));
    copy_now(resource, &staging);
    CHECK_VK(vmaInvalidateAllocation(allocator, staging.allocation, 0, VK_WHOLE_SIZE));
    check_pattern(info_of(staging.allocation).pMappedData, resource->bytes, seed);
    destroy(staging);
}

void check_round_trip(const Resource* resource) {
    static uint64_t seed = 1000000;
    upload(resource, ++seed);
    check_download(resource, seed);
}
