// The fixture on a real device, and ways to move data through it with the device's own copies.
//
// Nothing here assumes a particular GPU. Any message from the validation layer, and any from the
// allocator that blames its caller, fails the test.
#pragma once

#include "device_vma.h"
#include "resources.h"

#define WRITE VMA_ALLOCATION_CREATE_HOST_ACCESS_SEQUENTIAL_WRITE_BIT
#define READ VMA_ALLOCATION_CREATE_HOST_ACCESS_RANDOM_BIT
#define DEDICATED VMA_ALLOCATION_CREATE_DEDICATED_MEMORY_BIT
#define MAPPED VMA_ALLOCATION_CREATE_MAPPED_BIT
#define AUTOMATIC(...) ((VmaAllocationCreateInfo){.usage = VMA_MEMORY_USAGE_AUTO, __VA_ARGS__})

extern Device device;

// Opens `device` for the rest of the case, unless it is open, or skips the case. 0 is the newest
// version.
void open_device(uint32_t api_version);
// START and PREPARE, with every feature that the device has. Of the setup's GPU and driver, only
// `heap_size` applies: see device_show_two_heaps.
#define START_ON_DEVICE(...) (PREPARE_ON_DEVICE(__VA_ARGS__), CHECK_VK(create_allocator()))
#define PREPARE_ON_DEVICE(...) prepare_on_device((Setup){__VA_ARGS__})
void prepare_on_device(Setup setup);

// A buffer, or a square image of four bytes a texel. Both can be copied to and from.
Resource describe_buffer(VkDeviceSize size, VkBufferUsageFlags more_usage);
Resource describe_image(uint32_t side);
Resource create(Resource description, VmaAllocationCreateInfo info);
// Creates only the buffer or image.
Resource create_unbound(Resource description);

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
