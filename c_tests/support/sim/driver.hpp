// The simulated driver's state, for the files that implement its entry points.
//
// To add entry points: write them in a file of their own, end it with an EntryPoint table, and name
// that table in lookup.cpp. Keep their state in a type of your own, reached by Sim::part<T>().
#pragma once

#include "../check.h"
#include "../sim.h"
#include "pages.hpp"
#include "sparse.hpp"

#include <condition_variable>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <unordered_map>

namespace sim {

struct Memory {
    SimMemoryInfo info{};
    VkAllocationCallbacks callbacks{};
    Pages device_bytes;
    // The host's view of non-coherent memory, while it is mapped.
    Pages host_bytes;
    // Ranges (start to end) that were flushed or invalidated, which a later mapping shows again.
    std::map<VkDeviceSize, VkDeviceSize> published;
    VkDeviceSize map_start = 0;
    VkDeviceSize map_end = 0;
    // Calls under way. Binds may overlap each other, but not a map, unmap or free.
    unsigned binds_running = 0;
    bool exclusive_running = false;
    VkExternalMemoryHandleTypeFlags exported_nt_handles = 0;
    // Bound resources by offset, kept only under SimOptions::forbid_aliasing.
    std::map<VkDeviceSize, uint64_t> residents;

    unsigned char* bytes() { return device_bytes.reserve(info.size); }
};

struct Resource {
    bool is_image = false;
    bool is_optimal = false;
    bool is_sparse = false;
    bool is_between_families = false; // Released by one, and not yet acquired by the other.
    VkFlags64 usage = 0;
    // The create info of its kind, with its pointers cleared.
    VkBufferCreateInfo buffer{};
    VkImageCreateInfo image{};
    VkAllocationCallbacks callbacks{};
    bool prefers_dedicated = false;
    bool requires_dedicated = false;
    SimBinding binding{};
};

// Runs, with the driver's lock held, when its submission completes.
using Command = std::function<void(Sim&)>;

struct CommandBuffer {
    Sim* sim;
    std::vector<Command> commands;

    static CommandBuffer& of(VkCommandBuffer handle) {
        return *reinterpret_cast<CommandBuffer*>(handle);
    }
};

constexpr VkDeviceSize TEXEL_BYTES = 4;
constexpr VkImageFormatProperties IMAGE_LIMITS{
    {1 << 30, 1 << 30, 1 << 30}, 31, 2048, SAMPLE_COUNTS, VkDeviceSize{1} << 60};

// What memory.cpp and resources.cpp tell the other files, with the lock held.
void consume_imported_fd(const Sim& sim, const void* allocate_chain);
void add_sparse_resource(Sim& sim, uint64_t handle, const Resource& resource);
void forget_sparse_resource(Sim& sim, uint64_t handle);
void forget_sparse_pages(Sim& sim, VkDeviceMemory memory);

struct EntryPoint {
    const char* name; // Null ends a table.
    PFN_vkVoidFunction function;
    uint32_t since; // The core version that has this name; 0 for 1.0 and for extensions.
};

#define SIM_ENTRY(name, function, since)                                                           \
    sim::EntryPoint {                                                                              \
#name, reinterpret_cast < PFN_vkVoidFunction>(PFN_##name{function}), since                 \
    }

using Lock = std::unique_lock<std::mutex>;

// What a failing call leaves in its outputs.
constexpr uint64_t GARBAGE = 0xBAD0BAD0BAD0BAD0;

// A non-dispatchable handle is a pointer or an integer, depending on the platform.
template <typename Handle>
uint64_t id(Handle handle) {
    return (uint64_t)handle;
}

// The first structure of `type` in a pNext chain, or null.
template <typename T>
T* find_in_chain(const void* chain, VkStructureType type) {
    auto* link = static_cast<VkBaseOutStructure*>(const_cast<void*>(chain));
    while (link && link->sType != type) {
        link = link->pNext;
    }
    return reinterpret_cast<T*>(link);
}

} // namespace sim

// The instance, the physical device, the device and the first queue are all this one object.
struct Sim {
    SimGpu gpu{};
    SimOptions options{};
    SimControls controls{};

    // Guards everything below, and `options.resources`.
    std::mutex mutex;
    uint64_t next_handle = 0x1000;
    std::unordered_map<uint64_t, sim::Memory> memories;
    std::unordered_map<uint64_t, sim::Resource> resources;
    std::set<uint64_t> objects; // Fences, semaphores and command pools.
    SparseState sparse;
    uint32_t running_family = 0; // Of the queue whose commands are running.
    SimUsage usage{};
    SimLog log{};
    VkDeviceSize budget[VK_MAX_MEMORY_HEAPS]{};
    VkDeviceSize other_usage[VK_MAX_MEMORY_HEAPS]{};
    std::set<std::string> hidden;
    std::deque<VkMappedMemoryRange> last_ranges;
    std::deque<std::string> violations;
    std::string taken_violation;
    std::map<const void*, std::shared_ptr<void>> parts;

    uint64_t calls[SIM_CALL_COUNT]{};
    SimFault faults[SIM_CALL_COUNT]{};
    uint64_t injected_failures = 0;
    SimHook hook = nullptr;
    void* hook_data = nullptr;
    SimCall call_to_hold = SIM_CALL_COUNT;
    bool holding = false;
    std::condition_variable hold_changed;

    template <typename Handle>
    static Sim& of(Handle dispatchable) {
        return *reinterpret_cast<Sim*>(dispatchable);
    }

    // The rest needs `mutex` held.

    // Counts a call, then runs the hook and any hold with the lock released. Returns the injected
    // failure, if this call is to fail. References into the state do not survive it.
    VkResult enter(sim::Lock& lock, SimCall call);

    // `enter` for a map, unmap or free, which need `handle` to themselves. Returns the memory.
    sim::Memory* enter_exclusive(sim::Lock& lock, SimCall call, const char* function,
                                 VkDeviceMemory handle, VkResult* injected = nullptr);

    // Reports a violation unless `rule_holds`, which it returns.
    bool require(bool rule_holds, const char* format, ...) TEST_PRINTF(3);
    void require_same_callbacks(const char* function, const VkAllocationCallbacks& created,
                                const VkAllocationCallbacks* given);

    // Null, after reporting a violation, for a handle that is not live.
    sim::Memory* memory(const char* function, VkDeviceMemory handle);
    sim::Resource* buffer(const char* function, VkBuffer handle);
    sim::Resource* image(const char* function, VkImage handle);

    uint64_t new_handle() { return next_handle += 0x10; }
    VkMemoryPropertyFlags flags_of(const sim::Memory& memory) const {
        return gpu.types[memory.info.type].propertyFlags;
    }

    // State that belongs to another file's entry points, made on first use.
    template <typename T>
    T& part() {
        static char key;
        std::shared_ptr<void>& slot = parts[&key];
        if (!slot) {
            slot = std::make_shared<T>();
        }
        return *static_cast<T*>(slot.get());
    }
};
