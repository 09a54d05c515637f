// The names that VK_EXT_debug_utils gives to simulated objects.
#include "driver.hpp"

namespace sim {
namespace {

struct Names {
    std::unordered_map<uint64_t, std::string> by_handle;
};

VKAPI_ATTR VkResult VKAPI_CALL set_name(VkDevice device,
                                        const VkDebugUtilsObjectNameInfoEXT* info) {
    const char* function = "vkSetDebugUtilsObjectNameEXT";
    Sim& sim = Sim::of(device);
    Lock lock(sim.mutex);
    sim.require(info->sType == VK_STRUCTURE_TYPE_DEBUG_UTILS_OBJECT_NAME_INFO_EXT,
                "%s: wrong sType", function);
    // Each of these reports a handle that is not live.
    switch (info->objectType) {
    case VK_OBJECT_TYPE_BUFFER:
        sim.buffer(function, (VkBuffer)info->objectHandle);
        break;
    case VK_OBJECT_TYPE_IMAGE:
        sim.image(function, (VkImage)info->objectHandle);
        break;
    default:
        sim.require(info->objectType == VK_OBJECT_TYPE_DEVICE_MEMORY, "%s: wrong type", function);
        sim.memory(function, (VkDeviceMemory)info->objectHandle);
    }
    sim.part<Names>().by_handle[info->objectHandle] = info->pObjectName ? info->pObjectName : "";
    return VK_SUCCESS;
}

} // namespace

extern const EntryPoint NAME_ENTRY_POINTS[] = {
    SIM_ENTRY(vkSetDebugUtilsObjectNameEXT, set_name, 0),
    {},
};

} // namespace sim

const char* sim_object_name(Sim* sim, uint64_t handle) {
    sim::Lock lock(sim->mutex);
    return sim->part<sim::Names>().by_handle[handle].c_str();
}
