// An allocator on a simulated GPU with one host-visible heap of 4 GiB, for the tests here.
#pragma once

#include "check.h"
#include "sim_vma.h"

typedef struct Fixture {
    Sim* sim;
    VmaAllocator allocator;
} Fixture;

static inline SimGpu plain_gpu(void) {
    return sim_gpu_with_one_type(4 * GIB, VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT |
                                              VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT |
                                              VK_MEMORY_PROPERTY_HOST_COHERENT_BIT);
}

static inline Sim* plain_driver(uint32_t api_version) {
    SimGpu gpu = plain_gpu();
    SimOptions options;
    memset(&options, 0, sizeof options);
    options.api_version = api_version;
    return sim_create(&gpu, &options);
}

static inline Fixture start_with(Sim* sim, const VmaVulkanFunctions* functions) {
    VmaAllocatorCreateInfo info = sim_allocator_info(sim, functions);
    Fixture fixture = {sim, NULL};
    CHECK_VK(vmaCreateAllocator(&info, &fixture.allocator));
    return fixture;
}

static inline Fixture start_on(SimGpu gpu) {
    Sim* sim = sim_create(&gpu, NULL);
    VmaVulkanFunctions functions = sim_direct_functions(sim);
    return start_with(sim, &functions);
}

static inline Fixture start(void) {
    return start_on(plain_gpu());
}

static inline void stop(Fixture fixture) {
    vmaDestroyAllocator(fixture.allocator);
    sim_destroy(fixture.sim);
}

typedef struct Buffer {
    VkBuffer handle;
    VmaAllocation allocation;
    VmaAllocationInfo info;
} Buffer;

static inline VkResult try_buffer(VmaAllocator allocator, VkDeviceSize size,
                                  VmaAllocationCreateFlags flags, Buffer* buffer) {
    VkBufferCreateInfo info;
    memset(&info, 0, sizeof info);
    info.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO;
    info.size = size;
    info.usage = VK_BUFFER_USAGE_TRANSFER_SRC_BIT;
    VmaAllocationCreateInfo request;
    memset(&request, 0, sizeof request);
    request.usage = VMA_MEMORY_USAGE_CPU_ONLY;
    request.flags = flags;
    return vmaCreateBuffer(allocator, &info, &request, &buffer->handle, &buffer->allocation,
                           &buffer->info);
}

static inline Buffer mapped_buffer(VmaAllocator allocator, VkDeviceSize size) {
    Buffer buffer;
    CHECK_VK(try_buffer(allocator, size, VMA_ALLOCATION_CREATE_MAPPED_BIT, &buffer));
    CHECK(buffer.info.pMappedData);
    return buffer;
}

static inline void destroy_buffer(VmaAllocator allocator, Buffer buffer) {
    vmaDestroyBuffer(allocator, buffer.handle, buffer.allocation);
}

// Shows that an allocator has all the Vulkan functions that the main job takes.
static inline void check_data_round_trips(VmaAllocator allocator) {
    Buffer buffer = mapped_buffer(allocator, 256);
    CHECK_VK(vmaCopyMemoryToAllocation(allocator, "hello", buffer.allocation, 0, 6));
    CHECK_STR_EQ((const char*)buffer.info.pMappedData, "hello");
    destroy_buffer(allocator, buffer);
}
