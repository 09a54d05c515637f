// On Android a program may keep Vulkan's functions in variables that it has not declared yet.

#include <stdint.h>
#include <stdlib.h>

#define VK_NO_PROTOTYPES
#include <vulkan/vulkan.h>

#ifndef __ANDROID__
#define __ANDROID__ 1
#endif
#define VMA_STATIC_VULKAN_FUNCTIONS 1
#define VMA_IMPLEMENTATION
#include <vk_mem_alloc.h>
