// Joins an allocator to the simulated driver. Inline, so that it follows the layouts of whichever
// vk_mem_alloc.h the test is built with: ours or the peer's.
#pragma once

#include "sim.h"

#include <string.h>
#include <vk_mem_alloc.h>

// Only the two lookups; the allocator fetches the rest.
static inline VmaVulkanFunctions sim_lookup_functions(void) {
    VmaVulkanFunctions table;
    memset(&table, 0, sizeof table);
    table.vkGetInstanceProcAddr = sim_get_instance_proc_addr;
    table.vkGetDeviceProcAddr = sim_get_device_proc_addr;
    return table;
}

// Every function that the driver does not hide, without the two lookups.
static inline VmaVulkanFunctions sim_direct_functions(Sim* sim) {
    VmaVulkanFunctions table;
    memset(&table, 0, sizeof table);
#define SIM_FETCH(name)                                                                            \
    table.name = (PFN_##name)sim_get_instance_proc_addr(sim_instance(sim), #name)
    SIM_FETCH(vkGetPhysicalDeviceProperties);
    SIM_FETCH(vkGetPhysicalDeviceMemoryProperties);
    SIM_FETCH(vkAllocateMemory);
    SIM_FETCH(vkFreeMemory);
    SIM_FETCH(vkMapMemory);
    SIM_FETCH(vkUnmapMemory);
    SIM_FETCH(vkFlushMappedMemoryRanges);
    SIM_FETCH(vkInvalidateMappedMemoryRanges);
    SIM_FETCH(vkBindBufferMemory);
    SIM_FETCH(vkBindImageMemory);
    SIM_FETCH(vkGetBufferMemoryRequirements);
    SIM_FETCH(vkGetImageMemoryRequirements);
    SIM_FETCH(vkCreateBuffer);
    SIM_FETCH(vkDestroyBuffer);
    SIM_FETCH(vkCreateImage);
    SIM_FETCH(vkDestroyImage);
    SIM_FETCH(vkCmdCopyBuffer);
    SIM_FETCH(vkGetBufferMemoryRequirements2KHR);
    SIM_FETCH(vkGetImageMemoryRequirements2KHR);
    SIM_FETCH(vkBindBufferMemory2KHR);
    SIM_FETCH(vkBindImageMemory2KHR);
    SIM_FETCH(vkGetPhysicalDeviceMemoryProperties2KHR);
    SIM_FETCH(vkGetDeviceBufferMemoryRequirements);
    SIM_FETCH(vkGetDeviceImageMemoryRequirements);
#ifdef VMA_VERSION // New in 3.4, as is this member.
    SIM_FETCH(vkGetPhysicalDeviceProperties2KHR);
#endif
#undef SIM_FETCH
    return table;
}

// A create info for the driver's version with no flags, ready to alter. `functions` must outlive
// it.
static inline VmaAllocatorCreateInfo sim_allocator_info(Sim* sim,
                                                        const VmaVulkanFunctions* functions) {
    VmaAllocatorCreateInfo info;
    memset(&info, 0, sizeof info);
    info.instance = sim_instance(sim);
    info.physicalDevice = sim_physical_device(sim);
    info.device = sim_device(sim);
    info.vulkanApiVersion = sim_api_version(sim);
    info.pVulkanFunctions = functions;
    return info;
}
