// Binding simulated resources to memory.
#include "driver.hpp"

#include <cinttypes>

namespace sim {
namespace {

// One bind, of a buffer or an image.
struct Bind {
    bool is_image;
    uint64_t resource;
    VkDeviceMemory memory;
    VkDeviceSize offset;

    const char* function() const { return is_image ? "vkBindImageMemory" : "vkBindBufferMemory"; }
};

bool is_valid(Sim& sim, const Bind& bind, const Resource& resource, const SimMemoryInfo& memory) {
    const char* function = bind.function();
    const VkMemoryRequirements& needs = resource.binding.requirements;
    uint64_t owner = id(memory.dedicated_buffer) | id(memory.dedicated_image);
    bool needs_address =
        !resource.is_image && (resource.usage & VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT);
    return sim.require(!resource.binding.memory, "%s: the resource is already bound", function) &&
           sim.require(!resource.is_sparse, "%s: the resource is sparse", function) &&
           sim.require(needs.memoryTypeBits >> memory.type & 1,
                       "%s: the resource does not allow type %u", function, memory.type) &&
           sim.require(bind.offset % needs.alignment == 0,
                       "%s: offset %" PRIu64 " is not aligned to %" PRIu64, function, bind.offset,
                       needs.alignment) &&
           sim.require(bind.offset < memory.size && needs.size <= memory.size - bind.offset,
                       "%s: the resource runs past the end of the memory", function) &&
           sim.require(owner == 0 || (owner == bind.resource && bind.offset == 0),
                       "%s: the memory is dedicated to another resource or offset", function) &&
           sim.require(owner != 0 || !resource.requires_dedicated,
                       "%s: the resource requires dedicated memory", function) &&
           sim.require(!needs_address ||
                           (memory.allocate_flags & VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT),
                       "%s: the memory has no device address", function);
}

void require_apart(Sim& sim, const Bind& bind, const Resource& lower, const Resource& upper) {
    VkDeviceSize last = lower.binding.offset + lower.binding.requirements.size - 1;
    VkDeviceSize first = upper.binding.offset;
    VkDeviceSize page = sim.gpu.granularity;
    if (sim.require(last < first, "%s: resources at %" PRIu64 " and %" PRIu64 " overlap",
                    bind.function(), lower.binding.offset, first)) {
        sim.require(lower.is_optimal == upper.is_optimal || last / page < first / page,
                    "%s: linear and optimal resources at %" PRIu64 " and %" PRIu64
                    " share a granularity page",
                    bind.function(), lower.binding.offset, first);
    }
}

// The residents are apart already, so the two neighbours decide.
void move_in(Sim& sim, const Bind& bind, const Resource& resource, Memory& memory) {
    auto above = memory.residents.lower_bound(bind.offset);
    if (above != memory.residents.end()) {
        require_apart(sim, bind, resource, sim.resources.at(above->second));
    }
    if (above != memory.residents.begin()) {
        require_apart(sim, bind, sim.resources.at(std::prev(above)->second), resource);
    }
    memory.residents.emplace(bind.offset, bind.resource);
}

VkResult run(VkDevice device, const Bind& bind) {
    Sim& sim = Sim::of(device);
    Lock lock(sim.mutex);
    const char* function = bind.function();
    Memory* memory = sim.memory(function, bind.memory);
    if (!memory) {
        return VK_ERROR_UNKNOWN;
    }
    sim.require(!memory->exclusive_running, "%s: another thread is using the same memory",
                function);
    memory->binds_running += 1;
    VkResult injected = sim.enter(lock, SIM_BIND);
    if (!(memory = sim.memory(function, bind.memory))) {
        return VK_ERROR_UNKNOWN;
    }
    memory->binds_running -= 1;

    Resource* resource = bind.is_image ? sim.image(function, (VkImage)bind.resource)
                                       : sim.buffer(function, (VkBuffer)bind.resource);
    if (!resource || !is_valid(sim, bind, *resource, memory->info)) {
        return VK_ERROR_UNKNOWN;
    }
    if (injected == VK_SUCCESS) {
        resource->binding.memory = bind.memory;
        resource->binding.offset = bind.offset;
        if (sim.options.forbid_aliasing) {
            move_in(sim, bind, *resource, *memory);
        }
    }
    return injected;
}

VKAPI_ATTR VkResult VKAPI_CALL bind_buffer(VkDevice device, VkBuffer buffer, VkDeviceMemory memory,
                                           VkDeviceSize offset) {
    return run(device, {false, id(buffer), memory, offset});
}

VKAPI_ATTR VkResult VKAPI_CALL bind_image(VkDevice device, VkImage image, VkDeviceMemory memory,
                                          VkDeviceSize offset) {
    return run(device, {true, id(image), memory, offset});
}

VkResult run_one(VkDevice device, const VkBindBufferMemoryInfo& info) {
    return bind_buffer(device, info.buffer, info.memory, info.memoryOffset);
}

VkResult run_one(VkDevice device, const VkBindImageMemoryInfo& info) {
    return bind_image(device, info.image, info.memory, info.memoryOffset);
}

template <VkStructureType TYPE, typename Info>
VKAPI_ATTR VkResult VKAPI_CALL bind2(VkDevice device, uint32_t count, const Info* infos) {
    Sim& sim = Sim::of(device);
    VkResult result = VK_SUCCESS;
    for (uint32_t i = 0; i < count && result == VK_SUCCESS; ++i) {
        Lock lock(sim.mutex);
        sim.calls[SIM_BIND2] += 1;
        sim.require(infos[i].sType == TYPE, "vkBind*Memory2: wrong sType");
        lock.unlock();
        result = run_one(device, infos[i]);
    }
    return result;
}

constexpr VkStructureType BUFFER_BIND = VK_STRUCTURE_TYPE_BIND_BUFFER_MEMORY_INFO;
constexpr VkStructureType IMAGE_BIND = VK_STRUCTURE_TYPE_BIND_IMAGE_MEMORY_INFO;

} // namespace

extern const EntryPoint BIND_ENTRY_POINTS[] = {
    SIM_ENTRY(vkBindBufferMemory, bind_buffer, 0),
    SIM_ENTRY(vkBindImageMemory, bind_image, 0),
    SIM_ENTRY(vkBindBufferMemory2, bind2<BUFFER_BIND>, VK_API_VERSION_1_1),
    SIM_ENTRY(vkBindBufferMemory2KHR, bind2<BUFFER_BIND>, 0),
    SIM_ENTRY(vkBindImageMemory2, bind2<IMAGE_BIND>, VK_API_VERSION_1_1),
    SIM_ENTRY(vkBindImageMemory2KHR, bind2<IMAGE_BIND>, 0),
    {},
};

} // namespace sim
