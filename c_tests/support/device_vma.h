// Joins an allocator to a real device. Inline, so that it follows the layouts of whichever
// vk_mem_alloc.h the program is built with.
#pragma once

#include "device.h"

#include <vk_mem_alloc.h>

// For an allocator that uses every feature of the device.
static inline VmaAllocatorCreateInfo allocator_info(const Device* device) {
    static VmaVulkanFunctions functions;
    functions.vkGetInstanceProcAddr = device->get_instance_proc_addr;
    functions.vkGetDeviceProcAddr = device->get_device_proc_addr;
    return (VmaAllocatorCreateInfo){
        .flags = device_allocator_flags(device),
        .instance = device->instance,
        .physicalDevice = device->physical_device,
        .device = device->device,
        .vulkanApiVersion = device->api_version,
        .pVulkanFunctions = &functions,
    };
}
