// The simulated physical device's properties and budget.
#include "driver.hpp"

#include <cstdio>
#include <cstring>

namespace sim {
namespace {

VKAPI_ATTR void VKAPI_CALL get_properties(VkPhysicalDevice device,
                                          VkPhysicalDeviceProperties* out) {
    const Sim& sim = Sim::of(device);
    *out = {};
    out->apiVersion = sim.options.api_version;
    out->deviceType = sim.gpu.type;
    snprintf(out->deviceName, sizeof out->deviceName, "%s", sim.gpu.name);
    out->limits.bufferImageGranularity = sim.gpu.granularity;
    out->limits.nonCoherentAtomSize = sim.gpu.atom_size;
    out->limits.maxMemoryAllocationCount = sim.gpu.max_allocation_count;
    // The GPUs' records lack these. Each is a value that Vulkan allows, and common.
    out->limits.sparseAddressSpaceSize = 1024 * GIB;
    out->limits.maxFramebufferWidth = 8192; // Less than the largest image, as Vulkan allows.
    out->limits.maxFramebufferHeight = 8192;
    out->limits.minMemoryMapAlignment = 64;
    out->limits.minTexelBufferOffsetAlignment = 16;
    out->limits.minUniformBufferOffsetAlignment = 256;
    out->limits.minStorageBufferOffsetAlignment = 64;
    out->limits.optimalBufferCopyOffsetAlignment = 1;
    out->limits.optimalBufferCopyRowPitchAlignment = 1;
    out->limits.maxUniformBufferRange = 65536;
    out->limits.maxStorageBufferRange = UINT32_MAX;
}

// The start of VkPhysicalDeviceDescriptorHeapPropertiesEXT, which older headers lack.
struct DescriptorHeapProperties {
    VkBaseOutStructure header;
    VkDeviceSize sampler_alignment, resource_alignment;
};
constexpr auto DESCRIPTOR_HEAP = VkStructureType(1000135008);

VKAPI_ATTR void VKAPI_CALL get_properties2(VkPhysicalDevice device,
                                           VkPhysicalDeviceProperties2* out) {
    Sim& sim = Sim::of(device);
    Lock lock(sim.mutex);
    sim.require(out->sType == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2,
                "vkGetPhysicalDeviceProperties2: wrong sType");
    get_properties(device, &out->properties);
    if (auto* limits = find_in_chain<VkPhysicalDeviceMaintenance3Properties>(
            out->pNext, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_3_PROPERTIES)) {
        limits->maxMemoryAllocationSize = sim.gpu.max_allocation_size;
    }
    if (auto* limits = find_in_chain<VkPhysicalDeviceMaintenance4Properties>(
            out->pNext, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_4_PROPERTIES)) {
        limits->maxBufferSize = sim.gpu.max_buffer_size;
    }
    if (auto* limits = find_in_chain<VkPhysicalDeviceExternalMemoryHostPropertiesEXT>(
            out->pNext, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_EXTERNAL_MEMORY_HOST_PROPERTIES_EXT)) {
        limits->minImportedHostPointerAlignment = SIM_HOST_POINTER_ALIGNMENT;
    }
    if (auto* limits = find_in_chain<DescriptorHeapProperties>(out->pNext, DESCRIPTOR_HEAP)) {
        limits->sampler_alignment = SIM_SAMPLER_HEAP_ALIGNMENT;
        limits->resource_alignment = SIM_RESOURCE_HEAP_ALIGNMENT;
    }
    if (auto* limits = find_in_chain<VkPhysicalDeviceVulkan11Properties>(
            out->pNext, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES)) {
        sim.require(sim.options.api_version >= VK_API_VERSION_1_2,
                    "VkPhysicalDeviceVulkan11Properties needs Vulkan 1.2");
        limits->maxMemoryAllocationSize = sim.gpu.max_allocation_size;
    }
}

VKAPI_ATTR void VKAPI_CALL get_memory_properties(VkPhysicalDevice device,
                                                 VkPhysicalDeviceMemoryProperties* out) {
    const SimGpu& gpu = Sim::of(device).gpu;
    out->memoryHeapCount = gpu.heap_count;
    out->memoryTypeCount = gpu.type_count;
    memcpy(out->memoryHeaps, gpu.heaps, sizeof gpu.heaps);
    memcpy(out->memoryTypes, gpu.types, sizeof gpu.types);
}

VKAPI_ATTR void VKAPI_CALL get_memory_properties2(VkPhysicalDevice device,
                                                  VkPhysicalDeviceMemoryProperties2* out) {
    Sim& sim = Sim::of(device);
    Lock lock(sim.mutex);
    sim.require(out->sType == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_PROPERTIES_2,
                "vkGetPhysicalDeviceMemoryProperties2: wrong sType");
    get_memory_properties(device, &out->memoryProperties);
    if (auto* budget = find_in_chain<VkPhysicalDeviceMemoryBudgetPropertiesEXT>(
            out->pNext, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_BUDGET_PROPERTIES_EXT)) {
        sim.enter(lock, SIM_QUERY_BUDGET);
        for (uint32_t heap = 0; heap < VK_MAX_MEMORY_HEAPS; ++heap) {
            budget->heapBudget[heap] = sim.budget[heap];
            budget->heapUsage[heap] = sim.usage.heap_bytes[heap] + sim.other_usage[heap];
        }
    }
}

VKAPI_ATTR void VKAPI_CALL get_features(VkPhysicalDevice device, VkPhysicalDeviceFeatures* out) {
    *out = Sim::of(device).controls.features;
}

VKAPI_ATTR VkResult VKAPI_CALL get_image_limits(VkPhysicalDevice, VkFormat, VkImageType,
                                                VkImageTiling, VkImageUsageFlags,
                                                VkImageCreateFlags, VkImageFormatProperties* out) {
    *out = IMAGE_LIMITS;
    return VK_SUCCESS;
}

template <auto QUERY, typename Properties>
VKAPI_ATTR void VKAPI_CALL legacy(VkPhysicalDevice device, Properties* out) {
    Sim& sim = Sim::of(device);
    Lock lock(sim.mutex);
    sim.calls[SIM_LEGACY_QUERY] += 1;
    QUERY(device, out);
}

} // namespace

extern const EntryPoint PROPERTY_ENTRY_POINTS[] = {
    SIM_ENTRY(vkGetPhysicalDeviceProperties, legacy<get_properties>, 0),
    SIM_ENTRY(vkGetPhysicalDeviceProperties2, get_properties2, VK_API_VERSION_1_1),
    SIM_ENTRY(vkGetPhysicalDeviceProperties2KHR, get_properties2, 0),
    SIM_ENTRY(vkGetPhysicalDeviceMemoryProperties, legacy<get_memory_properties>, 0),
    SIM_ENTRY(vkGetPhysicalDeviceMemoryProperties2, get_memory_properties2, VK_API_VERSION_1_1),
    SIM_ENTRY(vkGetPhysicalDeviceMemoryProperties2KHR, get_memory_properties2, 0),
    SIM_ENTRY(vkGetPhysicalDeviceFeatures, get_features, 0),
    SIM_ENTRY(vkGetPhysicalDeviceImageFormatProperties, get_image_limits, 0),
    {},
};

} // namespace sim

void sim_set_budget(Sim* sim, uint32_t heap, VkDeviceSize budget, VkDeviceSize other_usage) {
    sim::Lock lock(sim->mutex);
    sim->budget[heap] = budget;
    sim->other_usage[heap] = other_usage;
}
