// Finds the simulated driver's entry points by name.
#include "driver.hpp"

#include <cstring>

namespace sim {

extern const EntryPoint PROPERTY_ENTRY_POINTS[];
extern const EntryPoint MEMORY_ENTRY_POINTS[];
extern const EntryPoint MAPPING_ENTRY_POINTS[];
extern const EntryPoint RESOURCE_ENTRY_POINTS[];
extern const EntryPoint BIND_ENTRY_POINTS[];
extern const EntryPoint NAME_ENTRY_POINTS[];
extern const EntryPoint QUEUE_ENTRY_POINTS[];
extern const EntryPoint COMMAND_ENTRY_POINTS[];
extern const EntryPoint SPARSE_ENTRY_POINTS[];
extern const EntryPoint EXTERNAL_ENTRY_POINTS[];

namespace {

const EntryPoint OWN_ENTRY_POINTS[] = {
    SIM_ENTRY(vkGetInstanceProcAddr, sim_get_instance_proc_addr, 0),
    SIM_ENTRY(vkGetDeviceProcAddr, sim_get_device_proc_addr, 0),
    {},
};

// The first table with a name wins.
const EntryPoint* const TABLES[] = {
    PROPERTY_ENTRY_POINTS, MEMORY_ENTRY_POINTS,   MAPPING_ENTRY_POINTS, RESOURCE_ENTRY_POINTS,
    BIND_ENTRY_POINTS,     NAME_ENTRY_POINTS,     QUEUE_ENTRY_POINTS,   COMMAND_ENTRY_POINTS,
    SPARSE_ENTRY_POINTS,   EXTERNAL_ENTRY_POINTS, OWN_ENTRY_POINTS,
};

const EntryPoint* find(const char* name) {
    for (const EntryPoint* entry : TABLES) {
        for (; entry->name; ++entry) {
            if (strcmp(entry->name, name) == 0) {
                return entry;
            }
        }
    }
    return nullptr;
}

PFN_vkVoidFunction look_up(Sim& sim, const char* name) {
    Lock lock(sim.mutex);
    sim.enter(lock, SIM_GET_PROC_ADDR);
    const EntryPoint* entry = find(name);
    const char* missing = sim.controls.missing_functions;
    bool known = entry && entry->since <= sim.options.api_version && sim.hidden.count(name) == 0 &&
                 !(missing && strncmp(name, missing, strlen(missing)) == 0);
    return known ? entry->function : nullptr;
}

} // namespace
} // namespace sim

PFN_vkVoidFunction VKAPI_CALL sim_get_instance_proc_addr(VkInstance instance, const char* name) {
    return instance ? sim::look_up(Sim::of(instance), name) : nullptr;
}

PFN_vkVoidFunction VKAPI_CALL sim_get_device_proc_addr(VkDevice device, const char* name) {
    CHECK(device != VK_NULL_HANDLE);
    bool needs_instance = strstr(name, "vkGetPhysicalDevice") || strstr(name, "vkGetInstance");
    return needs_instance ? nullptr : sim::look_up(Sim::of(device), name);
}

PFN_vkVoidFunction sim_function(const char* name) {
    const sim::EntryPoint* entry = sim::find(name);
    if (!entry) {
        FAIL("the simulated driver has no %s", name);
    }
    return entry->function;
}

void sim_hide_function(Sim* sim, const char* name) {
    sim::Lock lock(sim->mutex);
    sim->hidden.insert(name);
}
