// The simulated driver's life, its violations, and what tests may observe of it.
#include "driver.hpp"

#include <cinttypes>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>

using sim::id;
using sim::Lock;

bool Sim::require(bool rule_holds, const char* format, ...) {
    if (rule_holds) {
        return true;
    }
    char text[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (!options.tolerate_violations) {
        printf("\nInvalid use of Vulkan on %s: %s\n", gpu.id, text);
        fflush(stdout);
        abort();
    }
    violations.emplace_back(text);
    return false;
}

void Sim::require_same_callbacks(const char* function, const VkAllocationCallbacks& created,
                                 const VkAllocationCallbacks* given) {
    VkAllocationCallbacks used = given ? *given : VkAllocationCallbacks{};
    require(used.pfnFree == created.pfnFree && used.pUserData == created.pUserData,
            "%s: the allocation callbacks are not those given at creation", function);
}

sim::Memory* Sim::memory(const char* function, VkDeviceMemory handle) {
    auto found = memories.find(id(handle));
    bool live = found != memories.end();
    require(live, "%s: %#" PRIx64 " is not live memory", function, id(handle));
    return live ? &found->second : nullptr;
}

static sim::Resource* find_resource(Sim& sim, const char* function, uint64_t handle,
                                    bool is_image) {
    auto found = sim.resources.find(handle);
    bool live = found != sim.resources.end() && found->second.is_image == is_image;
    sim.require(live, "%s: %#" PRIx64 " is not a live %s", function, handle,
                is_image ? "image" : "buffer");
    return live ? &found->second : nullptr;
}

sim::Resource* Sim::buffer(const char* function, VkBuffer handle) {
    return find_resource(*this, function, id(handle), false);
}

sim::Resource* Sim::image(const char* function, VkImage handle) {
    return find_resource(*this, function, id(handle), true);
}

Sim* sim_create(const SimGpu* gpu, const SimOptions* options) {
    Sim* sim = new Sim;
    sim->gpu = *gpu;
    sim->options = options ? *options : SimOptions{};
    if (sim->options.api_version == 0) {
        sim->options.api_version = VK_MAKE_API_VERSION(0, 1, 4, 0);
    }
    for (uint32_t heap = 0; heap < gpu->heap_count; ++heap) {
        sim->budget[heap] = gpu->heaps[heap].size;
        if (gpu->max_allocation_size == 0 && sim->budget[heap] > sim->gpu.max_allocation_size) {
            sim->gpu.max_allocation_size = sim->budget[heap];
        }
    }
    VkPhysicalDeviceFeatures& has = sim->controls.features;
    has.sparseBinding = has.sparseResidencyBuffer = has.sparseResidencyAliased = VK_TRUE;
    has.sparseResidencyImage2D = has.sparseResidencyImage3D = VK_TRUE;
    return sim;
}

void sim_destroy(Sim* sim) {
    // Nobody could take a violation after this.
    sim->options.tolerate_violations = false;
    sim->require(sim->violations.empty(), "nobody took this violation: %s",
                 sim->violations.empty() ? "" : sim->violations.front().c_str());
    sim->require(sim->memories.empty() && sim->resources.empty(),
                 "vkDestroyDevice: %u memories, %u buffers and %u images are still live",
                 sim->usage.memories, sim->usage.buffers, sim->usage.images);
    sim->require(sim->objects.empty(), "vkDestroyDevice: a fence, semaphore or pool is still live");
    delete sim;
}

VkInstance sim_instance(Sim* sim) {
    return reinterpret_cast<VkInstance>(sim);
}

VkPhysicalDevice sim_physical_device(Sim* sim) {
    return reinterpret_cast<VkPhysicalDevice>(sim);
}

VkDevice sim_device(Sim* sim) {
    return reinterpret_cast<VkDevice>(sim);
}

uint32_t sim_api_version(Sim* sim) {
    return sim->options.api_version;
}

SimControls* sim_controls(Sim* sim) {
    return &sim->controls;
}

SimLog* sim_log(Sim* sim) {
    return &sim->log;
}

void sim_set_resource_rules(Sim* sim, const SimResourceRules* rules) {
    Lock lock(sim->mutex);
    sim->options.resources = *rules;
}

const char* sim_take_violation(Sim* sim) {
    Lock lock(sim->mutex);
    if (sim->violations.empty()) {
        return nullptr;
    }
    sim->taken_violation = sim->violations.front();
    sim->violations.pop_front();
    return sim->taken_violation.c_str();
}

SimUsage sim_usage(Sim* sim) {
    Lock lock(sim->mutex);
    return sim->usage;
}

SimMemoryInfo sim_memory_info(Sim* sim, VkDeviceMemory handle) {
    Lock lock(sim->mutex);
    sim::Memory* memory = sim->memory(__func__, handle);
    return memory ? memory->info : SimMemoryInfo{};
}

bool sim_memory_is_live(Sim* sim, VkDeviceMemory handle) {
    Lock lock(sim->mutex);
    return sim->memories.count(id(handle)) != 0;
}

unsigned char* sim_device_bytes(Sim* sim, VkDeviceMemory handle) {
    Lock lock(sim->mutex);
    sim::Memory* memory = sim->memory(__func__, handle);
    return memory ? memory->bytes() : nullptr;
}

SimBinding sim_buffer_binding(Sim* sim, VkBuffer handle) {
    Lock lock(sim->mutex);
    sim::Resource* buffer = sim->buffer(__func__, handle);
    return buffer ? buffer->binding : SimBinding{};
}

SimBinding sim_image_binding(Sim* sim, VkImage handle) {
    Lock lock(sim->mutex);
    sim::Resource* image = sim->image(__func__, handle);
    return image ? image->binding : SimBinding{};
}

VkDeviceAddress sim_buffer_address(Sim* sim, VkBuffer handle) {
    return (id(handle) << 32) + sim_buffer_binding(sim, handle).offset;
}

unsigned char* sim_buffer_bytes(Sim* sim, VkBuffer handle) {
    const SimBinding binding = sim_buffer_binding(sim, handle);
    return sim_device_bytes(sim, binding.memory) + binding.offset;
}
