// What the tests use of Vulkan that the oldest headers they build with, 1.3.239, do not declare.
#pragma once

#include <vulkan/vulkan.h>

#ifndef VK_KHR_maintenance5
#define VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_5_FEATURES_KHR ((VkStructureType)1000470000)
#define VK_STRUCTURE_TYPE_BUFFER_USAGE_FLAGS_2_CREATE_INFO_KHR ((VkStructureType)1000470006)

typedef struct VkPhysicalDeviceMaintenance5FeaturesKHR {
    VkStructureType sType;
    void* pNext;
    VkBool32 maintenance5;
} VkPhysicalDeviceMaintenance5FeaturesKHR;

typedef struct VkBufferUsageFlags2CreateInfoKHR {
    VkStructureType sType;
    const void* pNext;
    VkFlags64 usage;
} VkBufferUsageFlags2CreateInfoKHR;
#endif

#ifndef VK_EXT_host_image_copy
#define VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_HOST_IMAGE_COPY_FEATURES_EXT ((VkStructureType)1000270000)
#define VK_IMAGE_USAGE_HOST_TRANSFER_BIT_EXT 0x00400000

typedef struct VkPhysicalDeviceHostImageCopyFeaturesEXT {
    VkStructureType sType;
    void* pNext;
    VkBool32 hostImageCopy;
} VkPhysicalDeviceHostImageCopyFeaturesEXT;
#endif

#ifndef VK_KHR_extended_flags
#define VK_STRUCTURE_TYPE_IMAGE_CREATE_FLAGS_2_CREATE_INFO_KHR ((VkStructureType)1000668001)
#define VK_STRUCTURE_TYPE_IMAGE_USAGE_FLAGS_2_CREATE_INFO_KHR ((VkStructureType)1000668002)

typedef struct VkImageCreateFlags2CreateInfoKHR {
    VkStructureType sType;
    void* pNext;
    VkFlags64 flags;
} VkImageCreateFlags2CreateInfoKHR;

typedef struct VkImageUsageFlags2CreateInfoKHR {
    VkStructureType sType;
    void* pNext;
    VkFlags64 usage;
} VkImageUsageFlags2CreateInfoKHR;
#endif
