// A pool with a fixed budget, a default pool that is prepared for a load, and a virtual block.

#include "example.h"

static const VkBufferCreateInfo CHUNK = {
    .sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
    .size = MIB,
    .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT,
};

// Creates chunks until one fails, destroys them again, and returns how many there were.
static uint32_t count_chunks(VmaAllocator allocator, VmaAllocationCreateInfo memory) {
    VkBuffer buffers[64];
    VmaAllocation allocations[64];
    uint32_t count = 0;
    while (count < COUNT_OF(buffers) && vmaCreateBuffer(allocator, &CHUNK, &memory, &buffers[count],
                                                        &allocations[count], NULL) == VK_SUCCESS) {
        ++count;
    }
    for (uint32_t i = 0; i < count; ++i) {
        vmaDestroyBuffer(allocator, buffers[i], allocations[i]);
    }
    return count;
}

static bool fixed_pool_holds_its_size(VmaAllocator allocator, uint32_t type) {
    const VmaPoolCreateInfo info = {
        .memoryTypeIndex = type,
        .blockSize = 8 * MIB,
        .maxBlockCount = 2,
    };
    VmaPool pool;
    REQUIRE(vmaCreatePool(allocator, &info, &pool));

    const uint32_t count = count_chunks(allocator, (VmaAllocationCreateInfo){.pool = pool});
    printf("The fixed pool held %u chunks.\n", count);
    vmaDestroyPool(allocator, pool);
    return count == 16;
}

static bool load_needs_no_driver(VmaAllocator allocator, uint32_t type) {
    VmaPool pool;
    REQUIRE(vmaxGetDefaultPool(allocator, type, &pool));
    const VmaxPoolSettings settings = {
        .sType = VMAX_STRUCTURE_TYPE_POOL_SETTINGS,
        .largestBlockSize = 16 * MIB,
        .retention = VMAX_RETENTION_FIXED,
        .retainedBytes = 48 * MIB,
    };
    REQUIRE(vmaxConfigurePool(allocator, pool, &settings));
    REQUIRE(vmaxReserveMemory(allocator, pool, 48 * MIB));

    const VmaAllocationCreateInfo reserved = {VMA_ALLOCATION_CREATE_NEVER_ALLOCATE_BIT,
                                              .pool = pool};
    const uint32_t count = count_chunks(allocator, reserved);
    const VkDeviceSize released = vmaxTrim(allocator, pool);
    printf("The reservation held %u chunks; a trim released %.0f MiB.\n", count, in_mib(released));
    return count == 48 && released == 48 * MIB;
}

static bool virtual_block_grows(void) {
    VmaVirtualBlock slots;
    REQUIRE(vmaCreateVirtualBlock(&(VmaVirtualBlockCreateInfo){.size = 1000}, &slots));
    const VmaVirtualAllocationCreateInfo request = {.size = 600};
    VmaVirtualAllocation first, second;
    VkDeviceSize offset;
    REQUIRE(vmaVirtualAllocate(slots, &request, &first, NULL));
    if (vmaVirtualAllocate(slots, &request, &second, &offset) != VK_SUCCESS) {
        REQUIRE(vmaxGrowVirtualBlock(slots, 2000));
        REQUIRE(vmaVirtualAllocate(slots, &request, &second, &offset));
    }
    vmaClearVirtualBlock(slots);
    vmaDestroyVirtualBlock(slots);
    return offset == 600;
}

int main(void) {
    Device device = open_device();
    const VmaAllocatorCreateInfo info = allocator_info(&device);
    VmaAllocator allocator;
    REQUIRE(vmaCreateAllocator(&info, &allocator));

    const VmaAllocationCreateInfo automatic = {.usage = VMA_MEMORY_USAGE_AUTO};
    uint32_t type;
    REQUIRE(vmaFindMemoryTypeIndexForBufferInfo(allocator, &CHUNK, &automatic, &type));

    const bool passed = fixed_pool_holds_its_size(allocator, type) &&
                        load_needs_no_driver(allocator, type) && virtual_block_grows();
    vmaDestroyAllocator(allocator);
    return conclude(&device, passed);
}
