// Descriptions of the buffers, images and memory that workloads ask for.
#pragma once

#include <vk_mem_alloc.h>

namespace bench {

/// A zeroed Vulkan struct.
template <class Struct>
Struct vulkan(VkStructureType type) {
    Struct value{};
    value.sType = type;
    return value;
}

constexpr VkBufferUsageFlags kMeshUsage =
    VK_BUFFER_USAGE_VERTEX_BUFFER_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT;

inline VkBufferCreateInfo bufferInfo(VkDeviceSize size, VkBufferUsageFlags usage = kMeshUsage) {
    auto info = vulkan<VkBufferCreateInfo>(VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO);
    info.size = size;
    info.usage = usage;
    return info;
}

inline VkImageCreateInfo textureInfo(uint32_t width, uint32_t height) {
    auto info = vulkan<VkImageCreateInfo>(VK_STRUCTURE_TYPE_IMAGE_CREATE_INFO);
    info.imageType = VK_IMAGE_TYPE_2D;
    info.format = VK_FORMAT_R8G8B8A8_UNORM;
    info.extent = {width, height, 1};
    info.mipLevels = 1;
    info.arrayLayers = 1;
    info.samples = VK_SAMPLE_COUNT_1_BIT;
    info.usage = VK_IMAGE_USAGE_SAMPLED_BIT | VK_IMAGE_USAGE_TRANSFER_DST_BIT;
    return info;
}

constexpr VkDeviceSize textureBytes(uint32_t width, uint32_t height) {
    return VkDeviceSize(4) * width * height;
}

/// For calls that see the resource's description, and so can choose its memory type.
inline VmaAllocationCreateInfo automatic(VmaAllocationCreateFlags flags = 0) {
    VmaAllocationCreateInfo info{};
    info.usage = VMA_MEMORY_USAGE_AUTO;
    info.flags = flags;
    return info;
}

/// For calls that do not.
inline VmaAllocationCreateInfo deviceLocal(VmaAllocationCreateFlags flags = 0) {
    VmaAllocationCreateInfo info{};
    info.requiredFlags = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
    info.flags = flags;
    return info;
}

inline VmaAllocationCreateInfo inPool(VmaPool pool) {
    VmaAllocationCreateInfo info{};
    info.pool = pool;
    return info;
}

constexpr VmaAllocationCreateFlags kStaging =
    VMA_ALLOCATION_CREATE_HOST_ACCESS_SEQUENTIAL_WRITE_BIT | VMA_ALLOCATION_CREATE_MAPPED_BIT;

struct Buffer {
    VkBuffer handle;
    VmaAllocation allocation;
};

struct Image {
    VkImage handle;
    VmaAllocation allocation;
};

} // namespace bench
