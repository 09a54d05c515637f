// A plug-in with an implementation file of its own. It is built twice, with different macros.

#define VMA_STATIC_VULKAN_FUNCTIONS 0
#define VMA_IMPLEMENTATION
#include <vk_mem_alloc.h>

VkResult MODULE_FUNCTION(const VmaAllocatorCreateInfo* info, VmaAllocator* allocator) {
    return vmaCreateAllocator(info, allocator);
}
