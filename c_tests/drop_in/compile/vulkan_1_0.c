// A program whose Vulkan header has version 1.0 and no extension, as a generated loader's may.

#define VK_NO_PROTOTYPES
#include <vulkan/vulkan.h>

#undef VK_VERSION_1_1
#undef VK_VERSION_1_2
#undef VK_VERSION_1_3
#undef VK_VERSION_1_4
#undef VK_KHR_bind_memory2
#undef VK_KHR_external_memory_capabilities
#undef VK_KHR_get_memory_requirements2
#undef VK_KHR_get_physical_device_properties2
#undef VK_KHR_maintenance4
#pragma GCC poison PFN_vkBindBufferMemory2KHR PFN_vkBindImageMemory2KHR
#pragma GCC poison PFN_vkGetBufferMemoryRequirements2KHR PFN_vkGetImageMemoryRequirements2KHR
#pragma GCC poison PFN_vkGetDeviceBufferMemoryRequirementsKHR                                      \
    PFN_vkGetDeviceImageMemoryRequirementsKHR
#pragma GCC poison PFN_vkGetPhysicalDeviceMemoryProperties2KHR PFN_vkGetPhysicalDeviceProperties2KHR
#pragma GCC poison VkExternalMemoryHandleTypeFlagsKHR

#define VMA_IMPLEMENTATION
#include <vk_mem_alloc.h>

typedef char version_is_detected[VMA_VULKAN_VERSION == 1000000 ? 1 : -1];
typedef char table_keeps_its_size[sizeof(VmaVulkanFunctions) == 28 * sizeof(void*) ? 1 : -1];
typedef char info_keeps_its_size[sizeof(VmaAllocatorCreateInfo) == 88 ? 1 : -1];
