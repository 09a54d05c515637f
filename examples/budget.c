// Streams many times more meshes than fit through a heap of 64 MiB. A budget callback evicts the
// oldest, so that no allocation fails and none moves to another heap.

#include "example.h"

enum { FRAMES = 100, MESHES_PER_FRAME = 8, MESHES = FRAMES * MESHES_PER_FRAME };
static const VkDeviceSize HEAP_LIMIT = 64 * MIB;

typedef struct Mesh {
    VkBuffer buffer;
    VmaAllocation allocation;
    VkDeviceSize size;
} Mesh;

// The meshes from `oldest` up to `count` are resident. The GPU is done with those before `busy`.
typedef struct Cache {
    uint32_t heap;
    Mesh meshes[MESHES];
    uint32_t oldest, busy, count;
} Cache;

static VkDeviceSize evict_oldest(VmaAllocator allocator, Cache* cache) {
    const Mesh* mesh = &cache->meshes[cache->oldest++];
    vmaDestroyBuffer(allocator, mesh->buffer, mesh->allocation);
    return mesh->size;
}

static VkBool32 VKAPI_PTR on_budget(VmaAllocator allocator, const VmaxBudgetEvent* event,
                                    void* user_data) {
    Cache* cache = user_data;
    VkDeviceSize freed = 0;
    while (event->heapIndex == cache->heap && freed < event->bytesToFree &&
           cache->oldest < cache->busy) {
        freed += evict_oldest(allocator, cache);
    }
    return freed > 0;
}

static const VmaAllocationCreateInfo MESH_MEMORY = {
    .flags = VMAX_ALLOCATION_CREATE_NO_HEAP_FALLBACK_BIT,
    .usage = VMA_MEMORY_USAGE_AUTO,
};

static VkBufferCreateInfo mesh_info(VkDeviceSize size) {
    return (VkBufferCreateInfo){
        .sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
        .size = size,
        .usage = VK_BUFFER_USAGE_VERTEX_BUFFER_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT,
    };
}

// Loads a mesh of between 16 KiB and 3 MiB.
static VkResult load_mesh(VmaAllocator allocator, Cache* cache, VkCommandBuffer commands) {
    Mesh* mesh = &cache->meshes[cache->count];
    mesh->size = (1 + cache->count * 83 % 192) * 16 * KIB;
    const VkBufferCreateInfo info = mesh_info(mesh->size);
    const VkResult result =
        vmaCreateBuffer(allocator, &info, &MESH_MEMORY, &mesh->buffer, &mesh->allocation, NULL);
    if (result == VK_SUCCESS) {
        vkCmdFillBuffer(commands, mesh->buffer, 0, VK_WHOLE_SIZE, cache->count++);
    }
    return result;
}

static VmaAllocator create_limited_allocator(const Device* device) {
    VkDeviceSize limits[VK_MAX_MEMORY_HEAPS];
    for (uint32_t heap = 0; heap < VK_MAX_MEMORY_HEAPS; ++heap) {
        limits[heap] = HEAP_LIMIT;
    }
    VmaAllocatorCreateInfo info = allocator_info(device);
    info.pHeapSizeLimit = limits;
    // The driver's figures include its own memory, which may exceed so small a limit by itself.
    info.flags &= ~(VkFlags)VMA_ALLOCATOR_CREATE_EXT_MEMORY_BUDGET_BIT;
    VmaAllocator allocator;
    REQUIRE(vmaCreateAllocator(&info, &allocator));
    return allocator;
}

int main(void) {
    Device device = open_device();
    VmaAllocator allocator = create_limited_allocator(&device);
    static Cache cache;
    const VkBufferCreateInfo sample = mesh_info(MIB);
    uint32_t type;
    REQUIRE(vmaFindMemoryTypeIndexForBufferInfo(allocator, &sample, &MESH_MEMORY, &type));
    cache.heap = device.memory.memoryTypes[type].heapIndex;

    const VmaxBudgetCallbackInfo callback = {
        .sType = VMAX_STRUCTURE_TYPE_BUDGET_CALLBACK_INFO,
        .pfnCallback = on_budget,
        .pUserData = &cache,
    };
    REQUIRE(vmaxSetBudgetCallback(allocator, &callback));

    uint32_t failures = 0;
    VkDeviceSize most_used = 0;
    VmaBudget budgets[VK_MAX_MEMORY_HEAPS];
    const VmaBudget* heap = &budgets[cache.heap];
    for (uint32_t frame = 1; frame <= FRAMES; ++frame) {
        vmaSetCurrentFrameIndex(allocator, frame);
        VkCommandBuffer commands = device_begin(&device, &device.general);
        for (uint32_t i = 0; i < MESHES_PER_FRAME; ++i) {
            failures += load_mesh(allocator, &cache, commands) != VK_SUCCESS;
            vmaGetHeapBudgets(allocator, budgets);
            most_used = heap->usage > most_used ? heap->usage : most_used;
        }
        device_submit_and_wait(&device, &device.general, commands);
        cache.busy = cache.count;
    }

    VkDeviceSize streamed = 0;
    for (uint32_t i = 0; i < cache.count; ++i) {
        streamed += cache.meshes[i].size;
    }
    const VkDeviceSize resident = heap->statistics.allocationBytes;
    printf("Streamed %.0f MiB in %u meshes, with %u evictions and %u failures.\n", in_mib(streamed),
           cache.count, cache.oldest, failures);
    printf("Usage reached %.1f MiB of a budget of %.1f. %.1f MiB of meshes are resident.\n",
           in_mib(most_used), in_mib(heap->budget), in_mib(resident));

    while (cache.oldest < cache.count) {
        evict_oldest(allocator, &cache);
    }
    vmaDestroyAllocator(allocator);
    // Evicting everything would never fail either, so the heap must also be well used.
    return conclude(&device,
                    failures == 0 && most_used <= heap->budget && resident >= heap->budget / 2);
}
