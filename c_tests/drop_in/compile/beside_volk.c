// volk's variables stand in for linked functions.

#include <volk.h>

#define VMA_STATIC_VULKAN_FUNCTIONS 1
#define VMA_IMPLEMENTATION
#include <vk_mem_alloc_ext.h>

VkResult import_functions(const VmaAllocatorCreateInfo* info, VmaVulkanFunctions* functions);
VkResult import_functions(const VmaAllocatorCreateInfo* info, VmaVulkanFunctions* functions) {
    return vmaImportVulkanFunctionsFromVolk(info, functions);
}
