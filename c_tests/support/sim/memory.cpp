// Allocating, freeing and exporting simulated device memory.
#include "driver.hpp"

#include <algorithm>
#include <cinttypes>

#ifdef _WIN32
#include <windows.h>
#endif

sim::Memory* Sim::enter_exclusive(sim::Lock& lock, SimCall call, const char* function,
                                  VkDeviceMemory handle, VkResult* injected) {
    sim::Memory* found = memory(function, handle);
    if (!found) {
        return nullptr;
    }
    require(!found->exclusive_running && found->binds_running == 0,
            "%s: another thread is using the same memory", function);
    found->exclusive_running = true;
    VkResult result = enter(lock, call);
    if (injected) {
        *injected = result;
    }
    if ((found = memory(function, handle))) {
        found->exclusive_running = false;
    }
    return found;
}

namespace sim {
namespace {

void record_dedication(Sim& sim, const VkMemoryDedicatedAllocateInfo& dedicated,
                       SimMemoryInfo& info) {
    const char* function = "vkAllocateMemory";
    info.dedicated_buffer = dedicated.buffer;
    info.dedicated_image = dedicated.image;
    sim.require(!dedicated.buffer || !dedicated.image, "%s: dedicated to a buffer and an image",
                function);
    const Resource* owner = dedicated.buffer  ? sim.buffer(function, dedicated.buffer)
                            : dedicated.image ? sim.image(function, dedicated.image)
                                              : nullptr;
    if (owner) {
        sim.require(!owner->is_sparse, "%s: dedicated to a sparse resource", function);
        sim.require(info.size >= owner->binding.requirements.size,
                    "%s: dedicated memory is smaller than its resource", function);
    }
}

void record_chain(Sim& sim, const void* chain, SimMemoryInfo& info) {
    for (auto* link = static_cast<const VkBaseInStructure*>(chain); link; link = link->pNext) {
        VkStructureType* end = info.chain + info.chain_length;
        if (!sim.require(std::find(info.chain, end, link->sType) == end &&
                             info.chain_length < COUNT_OF(info.chain),
                         "vkAllocateMemory: structure type %d is chained twice", link->sType)) {
            return;
        }
        info.chain[info.chain_length++] = link->sType;
    }
    if (auto* dedicated = find_in_chain<const VkMemoryDedicatedAllocateInfo>(
            chain, VK_STRUCTURE_TYPE_MEMORY_DEDICATED_ALLOCATE_INFO)) {
        record_dedication(sim, *dedicated, info);
    }
    if (auto* flags = find_in_chain<const VkMemoryAllocateFlagsInfo>(
            chain, VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO)) {
        info.allocate_flags = flags->flags;
    }
    if (auto* priority = find_in_chain<const VkMemoryPriorityAllocateInfoEXT>(
            chain, VK_STRUCTURE_TYPE_MEMORY_PRIORITY_ALLOCATE_INFO_EXT)) {
        info.has_priority = true;
        info.priority = priority->priority;
        sim.require(info.priority >= 0 && info.priority <= 1,
                    "vkAllocateMemory: priority %g is not between 0 and 1", info.priority);
    }
    if (auto* exported = find_in_chain<const VkExportMemoryAllocateInfo>(
            chain, VK_STRUCTURE_TYPE_EXPORT_MEMORY_ALLOCATE_INFO)) {
        info.export_types = exported->handleTypes;
    }
}

VKAPI_ATTR VkResult VKAPI_CALL allocate_memory(VkDevice device, const VkMemoryAllocateInfo* request,
                                               const VkAllocationCallbacks* callbacks,
                                               VkDeviceMemory* out) {
    Sim& sim = Sim::of(device);
    Lock lock(sim.mutex);
    *out = (VkDeviceMemory)GARBAGE;
    if (sim.controls.largest_memory && request->allocationSize > sim.controls.largest_memory) {
        return sim.controls.refusal;
    }
    VkResult injected = sim.enter(lock, SIM_ALLOCATE_MEMORY);

    SimMemoryInfo info{};
    info.size = request->allocationSize;
    info.type = request->memoryTypeIndex;
    if (!sim.require(request->sType == VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO,
                     "vkAllocateMemory: wrong sType") ||
        !sim.require(info.type < sim.gpu.type_count, "vkAllocateMemory: no type %u", info.type)) {
        return VK_ERROR_UNKNOWN;
    }
    uint32_t heap = sim.gpu.types[info.type].heapIndex;
    VkDeviceSize heap_size = sim.gpu.heaps[heap].size;
    sim.require(info.size > 0 && info.size <= heap_size,
                "vkAllocateMemory: size %" PRIu64 " is zero or exceeds the heap", info.size);
    sim.require(sim.usage.memories < sim.gpu.max_allocation_count,
                "vkAllocateMemory: maxMemoryAllocationCount is already reached");
    record_chain(sim, request->pNext, info);

    if (injected != VK_SUCCESS) {
        return injected;
    }
    if (info.size > sim.gpu.max_allocation_size && !sim.options.grants_oversized_memory) {
        return VK_ERROR_UNKNOWN; // Not forbidden, and this is what some drivers answer.
    }
    if (info.size > heap_size - sim.usage.heap_bytes[heap]) {
        return VK_ERROR_OUT_OF_DEVICE_MEMORY;
    }

    consume_imported_fd(sim, request->pNext);
    uint64_t handle = sim.new_handle();
    Memory& memory = sim.memories[handle];
    memory.info = info;
    memory.callbacks = callbacks ? *callbacks : VkAllocationCallbacks{};
    sim.usage.memories += 1;
    sim.usage.heap_memories[heap] += 1;
    sim.usage.bytes += info.size;
    sim.usage.heap_bytes[heap] += info.size;
    sim.usage.peak_bytes = std::max(sim.usage.peak_bytes, sim.usage.bytes);
    *out = (VkDeviceMemory)handle;
    return VK_SUCCESS;
}

VKAPI_ATTR void VKAPI_CALL free_memory(VkDevice device, VkDeviceMemory handle,
                                       const VkAllocationCallbacks* callbacks) {
    if (!handle) {
        return;
    }
    Sim& sim = Sim::of(device);
    Lock lock(sim.mutex);
    Memory* memory = sim.enter_exclusive(lock, SIM_FREE_MEMORY, "vkFreeMemory", handle);
    if (!memory) {
        return;
    }
    sim.require_same_callbacks("vkFreeMemory", memory->callbacks, callbacks);
    uint32_t heap = sim.gpu.types[memory->info.type].heapIndex;
    sim.usage.memories -= 1;
    sim.usage.mapped_memories -= memory->info.mapped;
    sim.usage.heap_memories[heap] -= 1;
    sim.usage.bytes -= memory->info.size;
    sim.usage.heap_bytes[heap] -= memory->info.size;
    forget_sparse_pages(sim, handle);
    sim.memories.erase(id(handle));
}

// VkMemoryGetWin32HandleInfoKHR, which Vulkan's headers declare only for Windows.
struct Win32HandleRequest {
    VkStructureType sType;
    const void* pNext;
    VkDeviceMemory memory;
    VkExternalMemoryHandleTypeFlagBits handleType;
};

VKAPI_ATTR VkResult VKAPI_CALL get_win32_handle(VkDevice device, const Win32HandleRequest* request,
                                                void** out) {
    const char* function = "vkGetMemoryWin32HandleKHR";
    Sim& sim = Sim::of(device);
    Lock lock(sim.mutex);
    VkResult injected = sim.enter(lock, SIM_GET_WIN32_HANDLE);
    *out = reinterpret_cast<void*>(static_cast<uintptr_t>(GARBAGE));
    Memory* memory = sim.memory(function, request->memory);
    if (!memory || injected != VK_SUCCESS) {
        return memory ? injected : VK_ERROR_UNKNOWN;
    }
    VkExternalMemoryHandleTypeFlags type = request->handleType;
    sim.require(request->sType == VK_STRUCTURE_TYPE_MEMORY_GET_WIN32_HANDLE_INFO_KHR,
                "%s: wrong sType", function);
    sim.require(memory->info.export_types & type, "%s: handle type %#x was not exported", function,
                type);
    *out = reinterpret_cast<void*>(static_cast<uintptr_t>(id(request->memory)));
    if (type & (VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_WIN32_KMT_BIT |
                VK_EXTERNAL_MEMORY_HANDLE_TYPE_D3D11_TEXTURE_KMT_BIT)) {
        return VK_SUCCESS;
    }
    sim.require(!(memory->exported_nt_handles & type), "%s: an NT handle may be taken only once",
                function);
    memory->exported_nt_handles |= type;
#ifdef _WIN32
    *out = CreateEventW(nullptr, TRUE, FALSE, nullptr); // Any object that can be duplicated.
#endif
    return VK_SUCCESS;
}

VKAPI_ATTR void VKAPI_CALL set_priority(VkDevice device, VkDeviceMemory handle, float priority) {
    const char* function = "vkSetDeviceMemoryPriorityEXT";
    Sim& sim = Sim::of(device);
    Lock lock(sim.mutex);
    sim.require(priority >= 0 && priority <= 1, "%s: priority is not between 0 and 1", function);
    if (Memory* memory = sim.memory(function, handle)) {
        memory->info.has_priority = true;
        memory->info.priority = priority;
    }
}

} // namespace

extern const EntryPoint MEMORY_ENTRY_POINTS[] = {
    SIM_ENTRY(vkSetDeviceMemoryPriorityEXT, set_priority, 0),
    SIM_ENTRY(vkAllocateMemory, allocate_memory, 0),
    SIM_ENTRY(vkFreeMemory, free_memory, 0),
    {"vkGetMemoryWin32HandleKHR", reinterpret_cast<PFN_vkVoidFunction>(get_win32_handle), 0},
    {},
};

} // namespace sim
