// Creates and destroys the demo's buffers and images.

#include "resources.h"

Buffer create_buffer(VmaAllocator allocator, VkDeviceSize size, VkBufferUsageFlags usage,
                     VmaAllocationCreateFlags host_access) {
    const VkBufferCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
        .size = size,
        .usage = usage,
    };
    const VmaAllocationCreateInfo memory = {.usage = VMA_MEMORY_USAGE_AUTO, .flags = host_access};
    Buffer buffer;
    REQUIRE(vmaCreateBuffer(allocator, &info, &memory, &buffer.handle, &buffer.allocation,
                            &buffer.info));
    return buffer;
}

Image create_texture(VmaAllocator allocator, uint32_t side) {
    const VkImageCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_IMAGE_CREATE_INFO,
        .imageType = VK_IMAGE_TYPE_2D,
        .format = VK_FORMAT_R8G8B8A8_UNORM,
        .extent = {side, side, 1},
        .mipLevels = 1,
        .arrayLayers = 1,
        .samples = VK_SAMPLE_COUNT_1_BIT,
        .tiling = VK_IMAGE_TILING_OPTIMAL,
        .usage = VK_IMAGE_USAGE_SAMPLED_BIT | VK_IMAGE_USAGE_TRANSFER_DST_BIT |
                 VK_IMAGE_USAGE_TRANSFER_SRC_BIT,
    };
    const VmaAllocationCreateInfo memory = {.usage = VMA_MEMORY_USAGE_AUTO};
    Image image;
    REQUIRE(
        vmaCreateImage(allocator, &info, &memory, &image.handle, &image.allocation, &image.info));
    return image;
}

void destroy_buffer(VmaAllocator allocator, const Buffer* buffer) {
    vmaDestroyBuffer(allocator, buffer->handle, buffer->allocation);
}

void destroy_image(VmaAllocator allocator, const Image* image) {
    vmaDestroyImage(allocator, image->handle, image->allocation);
}
