// AMD's allocator from its package, as a release build that takes Vulkan from the function table.
#ifndef NDEBUG
#define NDEBUG
#endif
#define VMA_STATIC_VULKAN_FUNCTIONS 0
#define VMA_IMPLEMENTATION
#include <cstdio>
#include <vk_mem_alloc.h>
