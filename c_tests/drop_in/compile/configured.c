// A program that defines a macro of every kind.

#include "../../abi/win32_types.h"
#include "../engine_macros.h"

#include <stdio.h>
#include <stdlib.h>

#define VMA_VULKAN_HEADERS_ALREADY_INCLUDED
#define VMA_VULKAN_VERSION 1000000
#define VMA_STATS_STRING_ENABLED 0
#define VMA_CALL_PRE __attribute__((visibility("default")))
#define VMA_CALL_POST __attribute__((noinline))
#define VMA_CONFIGURATION_USER_INCLUDES_H <signal.h>
#define VMA_ASSERT(condition)                                                                      \
    if (!(condition))                                                                              \
    raise(SIGABRT)
#define VMA_DEBUG_LOG(text) puts("VMA: " text)
#define VMA_LEAK_LOG_FORMAT(format, ...) printf(format "\n", __VA_ARGS__)
#define VMA_SYSTEM_ALIGNED_MALLOC(size, alignment) malloc(size)
#define VMA_DYNAMIC_VULKAN_FUNCTIONS 0
#define VMA_MAPPING_HYSTERESIS_ENABLED 0
#define VMA_IMPLEMENTATION
#include <vk_mem_alloc_ext.h>

// These clash if the functions are declared.
extern int vmaBuildStatsString, vmaFreeVirtualBlockStatsString;

// A lower VMA_VULKAN_VERSION takes no member away.
void fill(VmaVulkanFunctions* table, PFN_vkGetMemoryWin32HandleKHR win32);
void fill(VmaVulkanFunctions* table, PFN_vkGetMemoryWin32HandleKHR win32) {
    table->vkBindBufferMemory2KHR = vkBindBufferMemory2;
    table->vkGetDeviceBufferMemoryRequirements = vkGetDeviceBufferMemoryRequirements;
    table->vkGetMemoryWin32HandleKHR = win32;
    (void)vmaGetMemoryWin32Handle2;
}

// Programs borrow VMA's annotations. clang calls them an extension.
#ifdef __clang__
#pragma clang diagnostic ignored "-Wnullability-extension"
#endif
void annotated(int* VMA_NOT_NULL VMA_LEN_IF_NOT_NULL(2) pair,
               void* VMA_NULLABLE VMA_EXTENDS_VK_STRUCT(VkMemoryAllocateInfo) next,
               VkBuffer VMA_NOT_NULL_NON_DISPATCHABLE buffer,
               VkImage VMA_NULLABLE_NON_DISPATCHABLE image);
