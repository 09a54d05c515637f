// Mapping, flushing and invalidating simulated memory.
//
// Coherent memory is mapped as it is. Non-coherent memory is mapped through a separate copy, the
// worst cache that Vulkan allows: nothing passes either way without a flush or an invalidate.
#include "driver.hpp"

#include <algorithm>
#include <cinttypes>
#include <cstring>

#ifdef __SANITIZE_THREAD__
extern "C" void AnnotateIgnoreReadsBegin(const char* file, int line);
extern "C" void AnnotateIgnoreReadsEnd(const char* file, int line);
#else
static void AnnotateIgnoreReadsBegin(const char*, int) {}
static void AnnotateIgnoreReadsEnd(const char*, int) {}
#endif

namespace sim {
namespace {

bool is_coherent(const Sim& sim, const Memory& memory) {
    return sim.flags_of(memory) & VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
}

unsigned char* open_host_view(Memory& memory) {
    unsigned char* view = memory.host_bytes.reserve(memory.info.size);
    if (!view || !memory.bytes()) {
        return nullptr;
    }
    // Like a real cache, this may read bytes that the device is writing for another allocation.
    AnnotateIgnoreReadsBegin(__FILE__, __LINE__);
    for (auto [start, end] : memory.published) {
        memcpy(view + start, memory.bytes() + start, end - start);
    }
    AnnotateIgnoreReadsEnd(__FILE__, __LINE__);
    return view;
}

VKAPI_ATTR VkResult VKAPI_CALL map_memory(VkDevice device, VkDeviceMemory handle,
                                          VkDeviceSize offset, VkDeviceSize size, VkMemoryMapFlags,
                                          void** out) {
    Sim& sim = Sim::of(device);
    Lock lock(sim.mutex);
    VkResult injected = VK_SUCCESS;
    Memory* memory = sim.enter_exclusive(lock, SIM_MAP_MEMORY, "vkMapMemory", handle, &injected);
    *out = reinterpret_cast<void*>(static_cast<uintptr_t>(GARBAGE));
    if (!memory) {
        return VK_ERROR_MEMORY_MAP_FAILED;
    }
    VkDeviceSize rest = memory->info.size - offset;
    size = size == VK_WHOLE_SIZE ? rest : size;
    if (!sim.require(sim.flags_of(*memory) & VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT,
                     "vkMapMemory: the memory is not host-visible") ||
        !sim.require(!memory->info.mapped, "vkMapMemory: the memory is already mapped") ||
        !sim.require(offset < memory->info.size && size > 0 && size <= rest,
                     "vkMapMemory: the range is outside the memory")) {
        return VK_ERROR_MEMORY_MAP_FAILED;
    }
    if (injected != VK_SUCCESS) {
        return injected;
    }
    unsigned char* view = is_coherent(sim, *memory) ? memory->bytes() : open_host_view(*memory);
    if (!view) {
        return VK_ERROR_MEMORY_MAP_FAILED;
    }
    memory->info.mapped = true;
    memory->map_start = offset;
    memory->map_end = offset + size;
    sim.usage.mapped_memories += 1;
    *out = view + offset;
    return VK_SUCCESS;
}

VKAPI_ATTR void VKAPI_CALL unmap_memory(VkDevice device, VkDeviceMemory handle) {
    Sim& sim = Sim::of(device);
    Lock lock(sim.mutex);
    Memory* memory = sim.enter_exclusive(lock, SIM_UNMAP_MEMORY, "vkUnmapMemory", handle);
    if (memory && sim.require(memory->info.mapped, "vkUnmapMemory: the memory is not mapped")) {
        memory->info.mapped = false;
        memory->host_bytes.release();
        sim.usage.mapped_memories -= 1;
    }
}

// Returns the end of the range, or 0 if it is invalid.
VkDeviceSize checked_end(Sim& sim, const char* function, const Memory& memory,
                         const VkMappedMemoryRange& range) {
    VkDeviceSize atom = sim.gpu.atom_size;
    VkDeviceSize end = range.size == VK_WHOLE_SIZE ? memory.map_end : range.offset + range.size;
    bool valid =
        sim.require(range.sType == VK_STRUCTURE_TYPE_MAPPED_MEMORY_RANGE, "%s: wrong sType",
                    function) &&
        sim.require(memory.info.mapped, "%s: the memory is not mapped", function) &&
        sim.require(
            memory.map_start <= range.offset && range.offset <= end && end <= memory.map_end,
            "%s: %" PRIu64 " to %" PRIu64 " is outside the mapping", function, range.offset, end) &&
        sim.require(range.offset % atom == 0 && (end % atom == 0 || end == memory.info.size),
                    "%s: %" PRIu64 " to %" PRIu64 " splits an atom", function, range.offset, end);
    return valid ? end : 0;
}

void copy_across(Memory& memory, SimCall direction, VkDeviceSize start, VkDeviceSize end) {
    unsigned char* host = memory.host_bytes.reserve(memory.info.size) + start;
    unsigned char* device = memory.bytes() + start;
    if (direction == SIM_FLUSH) {
        memcpy(device, host, end - start);
    } else {
        memcpy(host, device, end - start);
    }
    memory.published[start] = std::max(memory.published[start], end);
}

VkResult synchronise(VkDevice device, SimCall call, const char* function, uint32_t count,
                     const VkMappedMemoryRange* ranges) {
    Sim& sim = Sim::of(device);
    Lock lock(sim.mutex);
    VkResult injected = sim.enter(lock, call);
    sim.require(count > 0, "%s: no ranges", function);
    sim.last_ranges.assign(ranges, ranges + count);
    for (const VkMappedMemoryRange& range : sim.last_ranges) {
        Memory* memory = sim.memory(function, range.memory);
        VkDeviceSize end = memory ? checked_end(sim, function, *memory, range) : 0;
        if (end != 0 && injected == VK_SUCCESS && !is_coherent(sim, *memory)) {
            copy_across(*memory, call, range.offset, end);
        }
    }
    return injected;
}

VKAPI_ATTR VkResult VKAPI_CALL flush(VkDevice device, uint32_t count,
                                     const VkMappedMemoryRange* ranges) {
    return synchronise(device, SIM_FLUSH, "vkFlushMappedMemoryRanges", count, ranges);
}

VKAPI_ATTR VkResult VKAPI_CALL invalidate(VkDevice device, uint32_t count,
                                          const VkMappedMemoryRange* ranges) {
    return synchronise(device, SIM_INVALIDATE, "vkInvalidateMappedMemoryRanges", count, ranges);
}

} // namespace

extern const EntryPoint MAPPING_ENTRY_POINTS[] = {
    SIM_ENTRY(vkMapMemory, map_memory, 0),
    SIM_ENTRY(vkUnmapMemory, unmap_memory, 0),
    SIM_ENTRY(vkFlushMappedMemoryRanges, flush, 0),
    SIM_ENTRY(vkInvalidateMappedMemoryRanges, invalidate, 0),
    {},
};

} // namespace sim

uint32_t sim_last_ranges(Sim* sim, VkMappedMemoryRange* ranges, uint32_t capacity) {
    sim::Lock lock(sim->mutex);
    auto count = static_cast<uint32_t>(sim->last_ranges.size());
    std::copy_n(sim->last_ranges.begin(), std::min(count, capacity), ranges);
    return count;
}
