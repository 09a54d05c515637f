// Keeps a list of what must be freed when the fixture is torn down.
#include "allocations.h"

enum { MOST_HELD = 32768, MOST_POOLS = 16, TEXEL_BYTES = 4 };

typedef struct Held {
    VmaAllocation allocation;
    VkBuffer buffer;
    VkImage image;
} Held;

static Held held[MOST_HELD];
static size_t held_count;
static VmaPool pools[MOST_POOLS];
static size_t pool_count;

static void release_everything(void) {
    release_all();
    if (pool_count > 0) {
        // What waits on the timeline may lie in one of the pools.
        vmaxDestroyTimeline(timeline);
        timeline = NULL;
    }
    while (pool_count > 0) {
        destroy_pool(pools[0]);
    }
}

VkBufferCreateInfo buffer_info(VkDeviceSize size, VkBufferUsageFlags usage) {
    return (VkBufferCreateInfo){
        .sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
        .size = size,
        .usage = usage ? usage : VK_BUFFER_USAGE_STORAGE_BUFFER_BIT,
    };
}

VkImageCreateInfo image_info(VkDeviceSize size, VkImageTiling tiling, VkImageUsageFlags usage) {
    return (VkImageCreateInfo){
        .sType = VK_STRUCTURE_TYPE_IMAGE_CREATE_INFO,
        .imageType = VK_IMAGE_TYPE_2D,
        .format = VK_FORMAT_R8G8B8A8_UNORM,
        .extent = {(uint32_t)(size / TEXEL_BYTES), 1, 1},
        .mipLevels = 1,
        .arrayLayers = 1,
        .samples = VK_SAMPLE_COUNT_1_BIT,
        .tiling = tiling,
        .usage = usage ? usage : VK_IMAGE_USAGE_SAMPLED_BIT,
    };
}

static void destroy_resource(Held entry) {
    SIM_FN(vkDestroyBuffer)(sim_device(sim), entry.buffer, inputs.info.pAllocationCallbacks);
    SIM_FN(vkDestroyImage)(sim_device(sim), entry.image, inputs.info.pAllocationCallbacks);
}

static VkResult call_for(Want want, Held* entry, VmaAllocationInfo* out) {
    const VmaAllocationCreateInfo info = {
        .flags = want.flags,
        .usage = want.usage,
        .requiredFlags = want.required,
        .preferredFlags = want.preferred,
        .memoryTypeBits = want.types,
        .pool = want.pool,
        .pUserData = want.user_data,
        .priority = want.priority,
        .minAlignment = want.min_alignment,
    };
    const VkBufferCreateInfo buffer = buffer_info(want.size, want.resource_usage);
    const VkImageCreateInfo image = image_info(
        want.size, want.kind == LINEAR_IMAGE ? VK_IMAGE_TILING_LINEAR : VK_IMAGE_TILING_OPTIMAL,
        want.resource_usage);
    const VkMemoryRequirements raw = {want.size, want.alignment ? want.alignment : 1, ~0U};
    VmaAllocation* allocation = &entry->allocation;
    switch (want.kind) {
    case BUFFER:
        entry->buffer = (VkBuffer)1;
        return want.alignment
                   ? vmaCreateBufferWithAlignment(allocator, &buffer, &info, want.alignment,
                                                  &entry->buffer, allocation, out)
                   : vmaCreateBuffer(allocator, &buffer, &info, &entry->buffer, allocation, out);
    case OPTIMAL_IMAGE:
    case LINEAR_IMAGE:
        entry->image = (VkImage)1;
        return vmaCreateImage(allocator, &image, &info, &entry->image, allocation, out);
    case FOR_BUFFER:
        CHECK_VK(SIM_FN(vkCreateBuffer)(sim_device(sim), &buffer, inputs.info.pAllocationCallbacks,
                                        &entry->buffer));
        return vmaAllocateMemoryForBuffer(allocator, entry->buffer, &info, allocation, out);
    case FOR_IMAGE:
        CHECK_VK(SIM_FN(vkCreateImage)(sim_device(sim), &image, inputs.info.pAllocationCallbacks,
                                       &entry->image));
        return vmaAllocateMemoryForImage(allocator, entry->image, &info, allocation, out);
    default:
        return vmaAllocateMemory(allocator, &raw, &info, allocation, out);
    }
}

VkResult try_take(Want want, VmaAllocation* allocation) {
    const SimUsage before = sim_usage(sim);
    Held entry = {.allocation = (VmaAllocation)1};
    VmaAllocationInfo info;
    memset(&info, 0x5A, sizeof info);
    const VkResult result = call_for(want, &entry, &info);
    if (result == VK_SUCCESS) {
        CHECK_EQ(info.deviceMemory, memory_of(entry.allocation));
        CHECK_EQ(info.offset, offset_of(entry.allocation));
        CHECK_EQ(info.pMappedData, info_of(entry.allocation).pMappedData);
        CHECK_LT(held_count, MOST_HELD);
        held[held_count++] = entry;
        at_finish_last(release_everything);
    } else {
        if (want.kind == FOR_BUFFER || want.kind == FOR_IMAGE) {
            destroy_resource(entry);
        } else {
            CHECK(!entry.buffer && !entry.image);
        }
        CHECK_EQ(entry.allocation, NULL);
        CHECK(all_equal(&info, 0x5A, sizeof info));
        CHECK_EQ(sim_usage(sim).buffers, before.buffers);
        CHECK_EQ(sim_usage(sim).images, before.images);
    }
    if (allocation) {
        *allocation = entry.allocation;
    }
    return result;
}

VmaAllocation take(Want want) {
    VmaAllocation allocation;
    const VkResult result = try_take(want, &allocation);
    if (result != VK_SUCCESS) {
        FAIL("allocation %zu gave VkResult %d\n%s", held_count, result, messages_text(messages));
    }
    return allocation;
}

void take_each(VmaAllocation* allocations, size_t count, Want want) {
    for (size_t i = 0; i < count; ++i) {
        allocations[i] = take(want);
    }
}

static Held* find(VmaAllocation allocation) {
    for (size_t i = held_count; i-- > 0;) {
        if (held[i].allocation == allocation) {
            return &held[i];
        }
    }
    FAIL("%p is not a live allocation of this test", (void*)allocation);
}

static Held unlist(VmaAllocation allocation) {
    Held* slot = find(allocation);
    const Held entry = *slot;
    *slot = held[--held_count];
    return entry;
}

void release(VmaAllocation allocation) {
    const Held entry = unlist(allocation);
    if (entry.image) {
        vmaDestroyImage(allocator, entry.image, allocation);
    } else {
        vmaDestroyBuffer(allocator, entry.buffer, allocation);
    }
}

void release_each(const VmaAllocation* allocations, size_t count) {
    for (size_t i = 0; i < count; ++i) {
        release(allocations[i]);
    }
}

void release_all(void) {
    while (held_count > 0) {
        release(held[held_count - 1].allocation);
    }
}

void forget(VmaAllocation allocation) {
    destroy_resource(unlist(allocation));
}

VmaPool create_pool(VmaPoolCreateInfo info) {
    CHECK_LT(pool_count, MOST_POOLS);
    CHECK_VK(vmaCreatePool(allocator, &info, &pools[pool_count]));
    at_finish_last(release_everything);
    return pools[pool_count++];
}

void destroy_pool(VmaPool pool) {
    for (size_t i = 0; i < pool_count; ++i) {
        if (pools[i] == pool) {
            pools[i] = pools[--pool_count];
        }
    }
    vmaDestroyPool(allocator, pool);
}

VmaPool default_pool(uint32_t type) {
    VmaPool pool;
    CHECK_VK(vmaxGetDefaultPool(allocator, type, &pool));
    return pool;
}

VkDeviceSize offset_of(VmaAllocation allocation) {
    return info_of(allocation).offset;
}

VkDeviceMemory memory_of(VmaAllocation allocation) {
    return info_of(allocation).deviceMemory;
}

uint32_t type_of(VmaAllocation allocation) {
    return info_of(allocation).memoryType;
}

bool is_dedicated(VmaAllocation allocation) {
    VmaAllocationInfo2 info;
    vmaGetAllocationInfo2(allocator, allocation, &info);
    CHECK_EQ(info.blockSize, block_of(allocation).size);
    return info.dedicatedMemory;
}

SimMemoryInfo block_of(VmaAllocation allocation) {
    return sim_memory_info(sim, memory_of(allocation));
}

VkBuffer buffer_of(VmaAllocation allocation) {
    return find(allocation)->buffer;
}

VkImage image_of(VmaAllocation allocation) {
    return find(allocation)->image;
}

bool all_equal(const void* bytes, unsigned char value, size_t count) {
    const unsigned char* at = bytes;
    return at[0] == value && memcmp(at, at + 1, count - 1) == 0;
}

VmaDetailedStatistics statistics_of(VmaPool pool) {
    VmaTotalStatistics all;
    if (pool) {
        vmaCalculatePoolStatistics(allocator, pool, &all.total);
    } else {
        vmaCalculateStatistics(allocator, &all);
    }
    return all.total;
}

uint32_t blocks_in(VmaPool pool) {
    return statistics_of(pool).statistics.blockCount;
}

VmaBudget budget_of(uint32_t heap) {
    VmaBudget budgets[VK_MAX_MEMORY_HEAPS];
    vmaGetHeapBudgets(allocator, budgets);
    return budgets[heap];
}
