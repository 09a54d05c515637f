// A transfer context on a real device, and a way to look at resources that does not go through it.
#pragma once

#include <stdlib.h>
#include <string.h>

#include "on_device.h"
#include "shim.h"

#define READ_ONLY VK_IMAGE_LAYOUT_SHADER_READ_ONLY_OPTIMAL
#define ZERO_INITIALIZED ((VkImageLayout)1000620000) // Older headers lack it.
#define ALWAYS_STAGE VMAX_TRANSFER_CONTEXT_CREATE_ALWAYS_STAGE_BIT
#define SMALL_RING (64 * KIB)

// With it, `timeline` is null if the context has a queue, and `host` is null without the shim.
extern VmaxTransferContext context;

// The device as it is, or behind the shim. EXPORTING makes all memory types exportable.
typedef enum Gpu { REAL, SMALL_BAR, RESIZABLE_BAR, EXPORTING } Gpu;
typedef enum Route { QUEUED, RECORDED } Route;

void start_on(Gpu gpu);
// For the general queue. It creates the timeline that the route needs.
VmaxTransferContextCreateInfo context_info(Route route, VkFlags flags, VkDeviceSize ring);
// Creates the allocator and a context.
void set_up(Gpu gpu, Route route, VkFlags flags, VkDeviceSize ring);
// Destroys both. A message that was not cleared, or anything that is left, fails the test.
void tear_down(void);
// Runs the pending transfers to their end, by either route.
void run_transfers(void);
VmaxTransferStatistics statistics(void);

// Random bytes for the caller to free. They are also depths between 0 and 1, and finite floats.
uint8_t* pattern(size_t size, uint64_t seed);
void check_bytes(const void* found, const void* expected, size_t size);

typedef struct Buffer {
    VkBuffer handle;
    VmaAllocation allocation;
    VkDeviceSize size;
} Buffer;

VkBufferCreateInfo buffer_info(VkDeviceSize size);
// With `data` if that is not null.
Buffer create_buffer(VkDeviceSize size, const void* data);
void destroy_buffer(Buffer buffer);
VmaxBufferRegion region_of(Buffer buffer, VkDeviceSize offset, VkDeviceSize size);
void check_buffer(Buffer buffer, const void* expected);

typedef struct Image {
    VkImage handle;
    VmaAllocation allocation;
    VkImageCreateInfo info;
} Image;

// It is 3D if it has depth.
Image describe_texture(VkFormat format, VkExtent3D extent, uint32_t levels, uint32_t layers);
// With all levels from `data`, or with `generate_mips` the first.
VkResult try_create_image(Image* image, const void* data, size_t size, bool generate_mips);
void destroy_image(Image image);
VkExtent3D level_extent(const Image* image, uint32_t level);
// Of an image in the layout READ_ONLY, as it is for the functions below.
VmaxImageRegion level_of(const Image* image, uint32_t level);
// One aspect of a level, for the caller to free.
uint8_t* download(const Image* image, uint32_t level, VkImageAspectFlags aspect, size_t size);
void check_level(const Image* image, uint32_t level, VkImageAspectFlags aspect,
                 const void* expected, size_t size);

// Waits for a readback, compares it and destroys it.
void check_readback(VmaxReadback readback, const void* expected, size_t size);
