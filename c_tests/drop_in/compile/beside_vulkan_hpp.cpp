// A program written with vulkan.hpp.

#include <vulkan/vulkan.hpp>

#define VMA_IMPLEMENTATION
#include <vk_mem_alloc_ext.h>

vk::Result bind(VmaAllocator allocator, VmaAllocation allocation, vk::Buffer buffer);
vk::Result bind(VmaAllocator allocator, VmaAllocation allocation, vk::Buffer buffer) {
    return vk::Result(vmaBindBufferMemory(allocator, allocation, static_cast<VkBuffer>(buffer)));
}
