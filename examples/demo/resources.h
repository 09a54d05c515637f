// Buffers and images, each with the allocation behind it. The allocator picks the memory type from
// a resource's usage and from how the host will reach it.
#pragma once

#include "demo.h"

typedef struct Buffer {
    VkBuffer handle;
    VmaAllocation allocation;
    VmaAllocationInfo info;
} Buffer;

typedef struct Image {
    VkImage handle;
    VmaAllocation allocation;
    VmaAllocationInfo info;
} Image;

// The host's access to a buffer.
enum {
    HOST_NEVER = 0,
    HOST_WRITES = VMA_ALLOCATION_CREATE_HOST_ACCESS_SEQUENTIAL_WRITE_BIT,
    HOST_READS = VMA_ALLOCATION_CREATE_HOST_ACCESS_RANDOM_BIT,
};

Buffer create_buffer(VmaAllocator allocator, VkDeviceSize size, VkBufferUsageFlags usage,
                     VmaAllocationCreateFlags host_access);

// A square RGBA texture that can be sampled and copied.
Image create_texture(VmaAllocator allocator, uint32_t side);

void destroy_buffer(VmaAllocator allocator, const Buffer* buffer);
void destroy_image(VmaAllocator allocator, const Image* image);
