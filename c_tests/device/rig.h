// An allocator on a real device, and ways to move data through it with the device's own copies.
//
// Nothing here assumes a particular GPU. Any message from the validation layer, and any from the
// allocator that blames its caller, fails the test.
#pragma once

#include "check.h"
#include "device.h"

#include <vk_mem_alloc.h>

#define WRITE VMA_ALLOCATION_CREATE_HOST_ACCESS_SEQUENTIAL_WRITE_BIT
#define READ VMA_ALLOCATION_CREATE_HOST_ACCESS_RANDOM_BIT
#define DEDICATED VMA_ALLOCATION_CREATE_DEDICATED_MEMORY_BIT
#define MAPPED VMA_ALLOCATION_CREATE_MAPPED_BIT
#define AUTOMATIC(...) ((VmaAllocationCreateInfo){.usage = VMA_MEMORY_USAGE_AUTO, __VA_ARGS__})

extern Device device;
extern VmaAllocator allocator;

// A case with `allocator` ready on the newest version, with every feature that the device has.
#define DEVICE_TEST(name)                                                                          \
    static void on_device_##name(void);                                                            \
    TEST(name) {                                                                                   \
        if (!open_device(0)) {                                                                     \
            SKIP("no Vulkan device");                                                              \
        }                                                                                          \
        create_allocator(allocator_info(), NULL);                                                  \
        on_device_##name();                                                                        \
        vmaDestroyAllocator(allocator);                                                            \
        CHECK(device_close(&device));                                                              \
    }                                                                                              \
    static void on_device_##name(void)

// False if no device has that version; 0 is the newest.
bool open_device(uint32_t api_version);
VmaAllocatorCreateInfo allocator_info(void);
void create_allocator(VmaAllocatorCreateInfo info, const VmaVulkanFunctions* linked);

// A buffer, or a square image of four bytes a texel. Both can be copied to and from.
typedef struct Resource {
    VkBufferCreateInfo buffer_info;
    VkImageCreateInfo image_info;
    VkDeviceSize bytes;
    VkBuffer buffer;
    VkImage image;
    VmaAllocation allocation;
} Resource;

Resource describe_buffer(VkDeviceSize size, VkBufferUsageFlags more_usage);
Resource describe_image(uint32_t side);
Resource create(Resource description, VmaAllocationCreateInfo info);
// Creates only the buffer or image.
Resource create_unbound(Resource description);
void destroy(Resource resource);

VmaAllocationInfo info_of(VmaAllocation allocation);
VkMemoryPropertyFlags properties_of(VmaAllocation allocation);
uint32_t type_for(Resource description, VmaAllocationCreateInfo info);

// The bytes that stand for a seed.
void write_pattern(void* bytes, VkDeviceSize size, uint64_t seed);
void check_pattern(const void* bytes, VkDeviceSize size, uint64_t seed);

// Through a staging buffer. An uploaded image is left in the general layout.
void upload(const Resource* resource, uint64_t seed);
void check_download(const Resource* resource, uint64_t seed);
void check_round_trip(const Resource* resource);
// Any pair. Discards what an image held before.
void record_copy(VkCommandBuffer commands, const Resource* from, const Resource* to);
