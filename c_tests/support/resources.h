// Resources of the fixture's allocator that the test destroys itself. Any thread may use these
// functions, which check on every call what all calls promise.
#pragma once

#include "fixture.h"

// An allocation, with its buffer or image if it has one.
typedef struct Resource {
    VkResult result;
    VkBuffer buffer;
    VkImage image;
    VmaAllocation allocation;
    VmaAllocationInfo info;
    VkBufferCreateInfo buffer_info;
    VkImageCreateInfo image_info;
    VkDeviceSize bytes; // Of its contents. Only on_device.h sets and uses it.
} Resource;

VkBufferCreateInfo plain_buffer_info(VkDeviceSize size);
// An optimal image that takes `size` bytes, a multiple of 256.
VkImageCreateInfo plain_image_info(VkDeviceSize size);

// If these fail, they check that the handles are null and the info is untouched.
Resource try_buffer(VkBufferCreateInfo info, VmaAllocationCreateInfo create);
Resource try_image(VkImageCreateInfo info, VmaAllocationCreateInfo create);
Resource try_memory(VkDeviceSize size, VkDeviceSize alignment, VmaAllocationCreateInfo create);
// These must succeed.
Resource succeeded(Resource tried);
Resource new_buffer(VkDeviceSize size, VmaAllocationCreateInfo create);
Resource new_image(VkDeviceSize size, VmaAllocationCreateInfo create);
Resource new_memory(VkDeviceSize size, VmaAllocationCreateInfo create);
VmaPool new_pool(VmaPoolCreateInfo info);
// Does nothing for a resource that is empty or failed.
void destroy(Resource resource);
void destroy_each(const Resource* resources, size_t count);

// The members of a VmaAllocationCreateInfo, as an argument: WITH(.pool = pool).
#define WITH(...) ((VmaAllocationCreateInfo){__VA_ARGS__})

VmaAllocationInfo info_of(VmaAllocation allocation);
// The allocation's bytes as the device sees them.
unsigned char* bytes_of(VmaAllocation allocation);
// Writes `tag` over both ends of the allocation, or checks that it is still there.
void stamp(VmaAllocation allocation, unsigned char tag);
void check_stamp(VmaAllocation allocation, unsigned char tag);
// Does the caller's part of a move: copies the bytes, as a GPU would.
void copy_move(const VmaDefragmentationMove* move);
