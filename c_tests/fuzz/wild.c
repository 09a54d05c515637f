// Calls with any values, while the driver and the host fail at any time.
//
// Nothing is predicted. Whatever a call answers, the driver's rules hold, allocations stay apart
// and keep their bytes, the statistics are exact, and nothing leaks.
#include "resources.h"
#include "target.h"

#include <math.h>
#include <stdlib.h>

enum { SLOTS = 24, POOLS = 4, DEFRAGMENTERS = 2, MOST_PAGES = 4, HOST_BYTES = 512 };

typedef struct Defragmenter {
    VmaDefragmentationContext context;
    VmaPool pool;
    VmaDefragmentationPassMoveInfo pass; // Empty between passes.
} Defragmenter;

struct Wild {
    Choices choices;
    VmaPool pools[POOLS];
    Resource slots[SLOTS]; // Each is stamped with its index.
    VmaPool pool_of[SLOTS];
    VmaDefragmentationMove* move_of[SLOTS];
    Defragmenter defragmenters[DEFRAGMENTERS];
    VmaVirtualBlock virtual_block;
    VmaVirtualAllocation virtual_slots[SLOTS];
};

static uint32_t below(Wild* wild, uint64_t bound) {
    return (uint32_t)wild->choices.below(wild->choices.state, bound);
}

static bool rarely(Wild* wild) {
    return below(wild, 8) == 7;
}

// Mostly modest, and otherwise at or beside any power of two, 2^64 included.
static uint64_t number(Wild* wild) {
    if (!rarely(wild)) {
        uint64_t units = below(wild, 256);
        return units << below(wild, 12);
    }
    uint64_t power = 2ULL << below(wild, 64);
    return power + below(wild, 5) - 3;
}

static uint64_t alignment(Wild* wild) {
    return rarely(wild) ? number(wild) : 1u << below(wild, 10);
}

// Up to three of the bits below `count`, and rarely any bit.
static uint32_t bits(Wild* wild, unsigned count) {
    uint32_t chosen = 0;
    for (uint32_t left = below(wild, 4); left > 0; --left) {
        chosen |= 1u << below(wild, rarely(wild) ? 32 : count);
    }
    return chosen;
}

static uint32_t rare_bits(Wild* wild, unsigned count) {
    return rarely(wild) ? bits(wild, count) : 0;
}

static float fraction(Wild* wild) {
    const float values[] = {0, 0.5f, 1, -1, 2, NAN};
    return values[below(wild, COUNT_OF(values))];
}

// A custom pool, a default one, or none.
static VmaPool any_pool(Wild* wild) {
    VmaPool pool = NULL;
    if (rarely(wild)) {
        vmaxGetDefaultPool(allocator, below(wild, 4), &pool);
    } else if (below(wild, 2)) {
        pool = wild->pools[below(wild, POOLS)];
    }
    return pool;
}

static VmaAllocationCreateInfo any_create_info(Wild* wild) {
    VmaAllocationCreateInfo create = {.pUserData = "also a \"name\"\xFF"};
    create.flags = bits(wild, 19);
    create.usage = (VmaMemoryUsage)(rarely(wild) ? below(wild, 12) : 0);
    create.requiredFlags = rare_bits(wild, 8);
    create.preferredFlags = rare_bits(wild, 8);
    create.memoryTypeBits = rare_bits(wild, 8);
    create.pool = any_pool(wild);
    create.priority = fraction(wild);
    create.minAlignment = rarely(wild) ? alignment(wild) : 0;
    return create;
}

static void keep(Wild* wild, size_t slot, Resource resource, VmaPool pool) {
    wild->slots[slot] = resource;
    wild->pool_of[slot] = pool;
    if (resource.allocation) {
        stamp(resource.allocation, (unsigned char)slot);
    }
}

static void free_slot(Wild* wild, size_t slot) {
    destroy(wild->slots[slot]);
    if (rarely(wild)) {
        vmaFreeMemory(allocator, wild->slots[slot].allocation);
    }
    wild->slots[slot] = (Resource){0};
    wild->move_of[slot] = NULL;
}

// For an allocation that moves, or that the allocator is about to free by itself.
static void destroy_resource(Wild* wild, size_t slot) {
    Resource* resource = &wild->slots[slot];
    destroy((Resource){.buffer = resource->buffer, .image = resource->image});
    *resource = (Resource){.allocation = resource->allocation};
}

static void allocate(Wild* wild, size_t slot) {
    free_slot(wild, slot);
    VmaAllocationCreateInfo create = any_create_info(wild);
    VkDeviceSize size = number(wild);
    uint32_t kind = below(wild, 3);
    Resource made = kind == 0   ? try_buffer(plain_buffer_info(size), create)
                    : kind == 1 ? try_image(plain_image_info(size), create)
                                : try_memory(size, alignment(wild), create);
    keep(wild, slot, made, create.pool);
}

static void allocate_pages(Wild* wild, size_t first_slot) {
    VmaAllocationCreateInfo create = any_create_info(wild);
    VkMemoryRequirements needs = {number(wild), .memoryTypeBits = UINT32_MAX};
    needs.alignment = alignment(wild);
    VmaAllocation pages[MOST_PAGES];
    size_t count = below(wild, MOST_PAGES + 1);
    VkResult result = vmaAllocateMemoryPages(allocator, &needs, &create, count, pages, NULL);
    for (size_t i = 0; i < count; ++i) {
        CHECK_EQ(pages[i] != NULL, result == VK_SUCCESS);
        free_slot(wild, (first_slot + i) % SLOTS);
        keep(wild, (first_slot + i) % SLOTS, (Resource){.allocation = pages[i]}, create.pool);
    }
}

// In any order, and perhaps with one page twice.
static void free_pages(Wild* wild, size_t first_slot) {
    VmaAllocation pages[MOST_PAGES];
    size_t slots[MOST_PAGES];
    for (size_t i = 0; i < MOST_PAGES; ++i) {
        slots[i] = (first_slot + (rarely(wild) ? below(wild, SLOTS) : i)) % SLOTS;
        destroy_resource(wild, slots[i]);
        pages[i] = wild->slots[slots[i]].allocation;
    }
    vmaFreeMemoryPages(allocator, MOST_PAGES, pages);
    for (size_t i = 0; i < MOST_PAGES; ++i) {
        wild->slots[slots[i]] = (Resource){0};
        wild->move_of[slots[i]] = NULL;
    }
}

static void use(Wild* wild, size_t slot) {
    VmaAllocation allocation = wild->slots[slot].allocation;
    VkDeviceSize offset = below(wild, 2) ? number(wild) : 0;
    VkDeviceSize size = below(wild, 2) ? number(wild) : VK_WHOLE_SIZE;
    // The size of the caller's own memory is the one thing here that the allocator cannot check.
    VkDeviceSize copied = size > GIB ? size : size % HOST_BYTES;
    char host[HOST_BYTES] = "a name";
    void* bytes;
    switch (below(wild, 7)) {
    case 0:
        vmaMapMemory(allocator, allocation, &bytes);
        break;
    case 1:
        vmaUnmapMemory(allocator, allocation);
        break;
    case 2:
        vmaFlushAllocation(allocator, allocation, offset, size);
        break;
    case 3:
        vmaInvalidateAllocations(allocator, 1, &allocation, &offset, &size);
        break;
    case 4:
        vmaCopyMemoryToAllocation(allocator, host, allocation, offset, copied);
        break;
    case 5:
        vmaCopyAllocationToMemory(allocator, allocation, offset, host, copied);
        break;
    default:
        vmaSetAllocationName(allocator, allocation, offset ? NULL : host);
    }
    keep(wild, slot, wild->slots[slot], wild->pool_of[slot]);
}

// Puts a resource of any size at any offset of new memory, where nothing else is bound.
static void alias(Wild* wild, size_t slot) {
    free_slot(wild, slot);
    VmaAllocationCreateInfo create = any_create_info(wild);
    Resource made = try_memory(number(wild), 256, create);
    keep(wild, slot, made, create.pool);
    const VkDeviceSize offset = below(wild, 2) ? number(wild) : 0, size = number(wild);
    uint32_t type;
    if (below(wild, 2)) {
        const VkBufferCreateInfo info = plain_buffer_info(size);
        vmaFindMemoryTypeIndexForBufferInfo(allocator, &info, &create, &type);
        vmaCreateAliasingBuffer2(allocator, made.allocation, offset, &info,
                                 &wild->slots[slot].buffer);
    } else {
        const VkImageCreateInfo info = plain_image_info(size);
        vmaFindMemoryTypeIndexForImageInfo(allocator, &info, &create, &type);
        vmaCreateAliasingImage2(allocator, made.allocation, offset, &info,
                                &wild->slots[slot].image);
    }
}

static void forget_pass(Wild* wild, Defragmenter* it) {
    for (size_t slot = 0; slot < SLOTS; ++slot) {
        for (uint32_t i = 0; i < it->pass.moveCount; ++i) {
            if (wild->move_of[slot] == &it->pass.pMoves[i]) {
                wild->move_of[slot] = NULL;
            }
        }
    }
    it->pass.moveCount = 0;
}

// The old pool goes with whatever it holds.
static void replace_pool(Wild* wild, size_t slot) {
    VmaPool* pool = &wild->pools[slot % POOLS];
    for (size_t i = 0; *pool && i < SLOTS; ++i) {
        if (wild->pool_of[i] == *pool) {
            destroy_resource(wild, i);
            keep(wild, i, (Resource){0}, NULL);
        }
    }
    for (size_t i = 0; *pool && i < DEFRAGMENTERS; ++i) {
        if (wild->defragmenters[i].pool == *pool) {
            forget_pass(wild, &wild->defragmenters[i]);
        }
    }
    vmaDestroyPool(allocator, *pool);
    VmaPoolCreateInfo info = {below(wild, rarely(wild) ? 40 : 3)};
    // Ignoring the granularity is a promise that these calls would break.
    info.flags = bits(wild, 3) & ~VMA_POOL_CREATE_IGNORE_BUFFER_IMAGE_GRANULARITY_BIT;
    info.blockSize = below(wild, 2) ? number(wild) : 0;
    info.minBlockCount = rarely(wild) ? number(wild) : below(wild, 2);
    info.maxBlockCount = rarely(wild) ? number(wild) : below(wild, 3);
    info.priority = fraction(wild);
    info.minAllocationAlignment = rarely(wild) ? alignment(wild) : 0;
    vmaCreatePool(allocator, &info, pool);
}

// Frees memory from inside the call that needs some, or only claims to.
static VkBool32 VKAPI_PTR evict(VmaAllocator allocator, const VmaxBudgetEvent* event, void* wild) {
    (void)allocator, (void)event;
    free_slot(wild, below(wild, SLOTS));
    return below(wild, 2);
}

static void manage(Wild* wild, size_t slot) {
    VmaPool pool = any_pool(wild);
    VmaxPoolSettings settings = {VMAX_STRUCTURE_TYPE_POOL_SETTINGS};
    VmaxBudgetCallbackInfo watcher = {VMAX_STRUCTURE_TYPE_BUDGET_CALLBACK_INFO, NULL, 0, evict,
                                      wild};
    char* dump;
    switch (below(wild, 7)) {
    case 0:
        settings.firstBlockSize = number(wild);
        settings.largestBlockSize = number(wild);
        settings.retention = (VmaxRetention)below(wild, 4);
        settings.retainedBytes = number(wild);
        settings.fallbackFlags = rare_bits(wild, 32);
        vmaxConfigurePool(allocator, pool, &settings);
        break;
    case 1:
        vmaxReserveMemory(allocator, pool, number(wild));
        break;
    case 2:
        vmaxTrim(allocator, pool);
        break;
    case 3:
        settings.retainedBytes = number(wild);
        sim_set_budget(sim, slot % 2, settings.retainedBytes, number(wild));
        advance_clock(SECOND); // So that empty blocks expire.
        vmaSetCurrentFrameIndex(allocator, (uint32_t)slot);
        break;
    case 4:
        CHECK_NE(vmaCheckCorruption(allocator, UINT32_MAX), VK_ERROR_UNKNOWN);
        break;
    case 5:
        watcher.threshold = fraction(wild);
        vmaxSetBudgetCallback(allocator, slot % 2 ? &watcher : NULL);
        break;
    default:
        vmaBuildStatsString(allocator, &dump, slot % 2);
        vmaFreeStatsString(allocator, dump);
    }
}

static void decide_move(Wild* wild, VmaDefragmentationMove* move) {
    move->operation = (VmaDefragmentationMoveOperation)(rarely(wild) ? below(wild, 4) : 0);
    const bool is_withdrawn = rarely(wild);
    if (is_withdrawn) {
        vmaFreeMemory(allocator, move->dstTmpAllocation);
    }
    // No slot has the move if its source was freed.
    for (size_t slot = 0; slot < SLOTS; ++slot) {
        if (wild->move_of[slot] == move) {
            wild->move_of[slot] = NULL;
            destroy_resource(wild, slot);
            if (!is_withdrawn && move->operation == VMA_DEFRAGMENTATION_MOVE_OPERATION_COPY) {
                copy_move(move);
            }
            if (!is_withdrawn && move->operation == VMA_DEFRAGMENTATION_MOVE_OPERATION_DESTROY) {
                wild->slots[slot] = (Resource){0};
            }
        }
    }
}

static void begin_defragmentation(Wild* wild, Defragmenter* it) {
    VmaDefragmentationInfo info = {bits(wild, 4)};
    info.pool = it->pool = any_pool(wild);
    info.maxBytesPerPass = rarely(wild) ? number(wild) : 0;
    info.maxAllocationsPerPass = rarely(wild) ? (uint32_t)number(wild) : below(wild, 3);
    vmaBeginDefragmentation(allocator, &info, &it->context);
}

static void begin_pass(Wild* wild, Defragmenter* it) {
    vmaBeginDefragmentationPass(allocator, it->context, &it->pass);
    for (uint32_t i = 0; i < it->pass.moveCount; ++i) {
        size_t slot = 0;
        while (wild->slots[slot].allocation != it->pass.pMoves[i].srcAllocation) {
            CHECK_LT(++slot, SLOTS);
        }
        CHECK(!wild->move_of[slot]);
        wild->move_of[slot] = &it->pass.pMoves[i];
    }
}

// Takes one step, so that any other call may come in the middle of a pass.
static void defragment(Wild* wild, size_t slot) {
    Defragmenter* it = &wild->defragmenters[slot % 8 == 7];
    if (!it->context) {
        begin_defragmentation(wild, it);
    }
    if (!it->context || rarely(wild)) {
        forget_pass(wild, it);
        vmaEndDefragmentation(allocator, it->context, NULL);
        *it = (Defragmenter){0};
    } else if (it->pass.moveCount == 0) {
        begin_pass(wild, it);
    } else {
        for (uint32_t i = 0; i < it->pass.moveCount; ++i) {
            decide_move(wild, &it->pass.pMoves[i]);
        }
        CHECK(vmaEndDefragmentationPass(allocator, it->context, &it->pass) >= 0);
        forget_pass(wild, it);
    }
}

static void arm_fault(Wild* wild, size_t slot) {
    const SimCall calls[] = {SIM_ALLOCATE_MEMORY, SIM_MAP_MEMORY,   SIM_FLUSH, SIM_INVALIDATE,
                             SIM_CREATE_BUFFER,   SIM_CREATE_IMAGE, SIM_BIND};
    const VkResult results[] = {VK_SUCCESS, VK_ERROR_OUT_OF_HOST_MEMORY, VK_ERROR_DEVICE_LOST};
    uint32_t nth = below(wild, 5), kind = below(wild, COUNT_OF(calls) + 3);
    if (kind < COUNT_OF(calls)) {
        sim_inject(sim, (SimFault){calls[kind], nth, rarely(wild), results[slot % 3]});
    } else {
        host_memory_fail(host, nth, rarely(wild));
    }
}

static bool are_apart(VkDeviceSize offset, VkDeviceSize size, VkDeviceSize other_offset,
                      VkDeviceSize other_size) {
    return offset + size <= other_offset || other_offset + other_size <= offset;
}

static void use_virtual_block(Wild* wild, size_t slot) {
    if (!wild->virtual_block || below(wild, 32) == 31) {
        vmaDestroyVirtualBlock(wild->virtual_block);
        memset(wild->virtual_slots, 0, sizeof wild->virtual_slots);
        VmaVirtualBlockCreateInfo info = {number(wild), slot % 2, inputs.info.pAllocationCallbacks};
        vmaxCreateVirtualBlock(&info, &inputs.config, &wild->virtual_block);
        return;
    }
    if (rarely(wild)) {
        vmaxGrowVirtualBlock(wild->virtual_block, number(wild));
        char* dump;
        vmaBuildVirtualBlockStatsString(wild->virtual_block, &dump, VK_TRUE);
        vmaFreeVirtualBlockStatsString(wild->virtual_block, dump);
    }
    for (int frees = 1 + rarely(wild); frees > 0; --frees) {
        vmaVirtualFree(wild->virtual_block, wild->virtual_slots[slot]);
    }
    VmaVirtualAllocationCreateInfo create = {number(wild)};
    create.alignment = alignment(wild);
    create.flags = bits(wild, 19);
    VkDeviceSize offset;
    if (vmaVirtualAllocate(wild->virtual_block, &create, &wild->virtual_slots[slot], &offset) < 0) {
        return;
    }
    CHECK(offset + create.size > offset && (!create.alignment || offset % create.alignment == 0));
    for (size_t i = 0; i < SLOTS; ++i) {
        if (i != slot && wild->virtual_slots[i]) {
            VmaVirtualAllocationInfo other;
            vmaGetVirtualAllocationInfo(wild->virtual_block, wild->virtual_slots[i], &other);
            CHECK(are_apart(offset, create.size, other.offset, other.size));
        }
    }
}

// The allocations in slots, and the destinations of moves. Returns how many there are.
static size_t list_live(Wild* wild, VmaAllocationInfo* live) {
    size_t count = 0;
    for (size_t slot = 0; slot < SLOTS; ++slot) {
        if (wild->slots[slot].allocation) {
            check_stamp(wild->slots[slot].allocation, (unsigned char)slot);
            live[count++] = info_of(wild->slots[slot].allocation);
        }
    }
    for (Defragmenter* it = wild->defragmenters; it < wild->defragmenters + DEFRAGMENTERS; ++it) {
        for (uint32_t i = 0; i < it->pass.moveCount; ++i) {
            live[count++] = info_of(it->pass.pMoves[i].dstTmpAllocation);
        }
    }
    return count;
}

static void check_whole(Wild* wild) {
    VmaAllocationInfo live[SLOTS * (1 + DEFRAGMENTERS)];
    const size_t count = list_live(wild, live);
    VkDeviceSize bytes = 0;
    for (const VmaAllocationInfo* one = live; one < live + count; ++one) {
        for (const VmaAllocationInfo* other = live; other < one; ++other) {
            CHECK(other->deviceMemory != one->deviceMemory ||
                  are_apart(one->offset, one->size, other->offset, other->size));
        }
        bytes += one->size;
    }
    VmaStatistics statistics = checked_statistics();
    CHECK_EQ(statistics.allocationCount, count);
    CHECK_EQ(statistics.allocationBytes, bytes);
    CHECK_EQ(messages_count_of(messages, VMAX_MESSAGE_KIND_CORRUPTION), 0);
    messages_clear(messages);
}

Wild* wild_create(SimGpu gpu, Choices choices) {
    Wild* wild = calloc(1, sizeof *wild);
    wild->choices = choices;
    // Small limits are reached often, and keep fills and copies quick.
    for (uint32_t heap = 0; heap < gpu.heap_count; ++heap) {
        gpu.heaps[heap].size = 8 * MIB >> below(wild, 6);
    }
    gpu.max_allocation_count = 128 >> below(wild, 7);
    SimOptions options = {VK_MAKE_API_VERSION(0, 1, below(wild, 5), 0), .forbid_aliasing = true};
    options.resources.prefers_dedicated = rarely(wild);
    PREPARE(.custom_gpu = &gpu, .strict = true, .driver = options);
    inputs.info.flags = bits(wild, 9);
    inputs.config.flags =
        below(wild, 4) | (rarely(wild) ? VMAX_CONFIG_NO_MAPPING_HYSTERESIS_BIT : 0);
    inputs.config.margin = rarely(wild) ? number(wild) : 0;
    inputs.config.minAlignment = rarely(wild) ? alignment(wild) : 0;
    inputs.config.minBufferImageGranularity = rarely(wild) ? alignment(wild) : 0;
    inputs.config.smallHeapMaxSize = rarely(wild) ? number(wild) : 0;
    inputs.info.preferredLargeHeapBlockSize = number(wild);
    VkDeviceSize limits[VK_MAX_MEMORY_HEAPS];
    for (uint32_t heap = 0; heap < gpu.heap_count; ++heap) {
        limits[heap] = rarely(wild) ? number(wild) : VK_WHOLE_SIZE;
    }
    inputs.info.pHeapSizeLimit = limits;
    create_allocator();
    return wild;
}

void wild_step(Wild* wild) {
    void (*const operations[])(Wild*, size_t) = {
        allocate,   allocate,  allocate,          allocate_pages, free_slot,
        use,        use,       replace_pool,      manage,         defragment,
        defragment, arm_fault, use_virtual_block, free_pages,     alias};
    size_t operation = below(wild, COUNT_OF(operations));
    if (allocator) {
        operations[operation](wild, below(wild, SLOTS));
        check_whole(wild);
    }
}

// Everything that is left is leaked, for the allocator to release.
void wild_destroy(Wild* wild) {
    for (size_t slot = 0; allocator && slot < SLOTS; ++slot) {
        destroy_resource(wild, slot);
    }
    vmaDestroyVirtualBlock(wild->virtual_block);
    vmaDestroyAllocator(allocator);
    allocator = NULL;
    messages_clear(messages);
    finish();
    free(wild);
}
