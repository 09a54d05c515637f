// One function for each kind of operation that can fail.
#include "operations.h"

#define DEDICATED VMA_ALLOCATION_CREATE_DEDICATED_MEMORY_BIT
#define MAPPED VMA_ALLOCATION_CREATE_MAPPED_BIT

// One type only, so that a failure cannot hide behind the next type.
#define NON_COHERENT(...) WITH(.memoryTypeBits = 1 << NON_COHERENT_TYPE, __VA_ARGS__)

static VkResult released(Resource resource) {
    destroy(resource);
    return resource.result;
}

static VkResult create_second_allocator(void) {
    const VmaAllocator first = allocator;
    VkResult result = create_allocator();
    if (result == VK_SUCCESS) {
        result = released(try_buffer(plain_buffer_info(KIB), WITH(0)));
    }
    vmaDestroyAllocator(allocator);
    allocator = first;
    return result;
}

static VkResult create_named_mapped_buffer(VmaAllocationCreateFlags flags) {
    flags |= MAPPED | VMA_ALLOCATION_CREATE_USER_DATA_COPY_STRING_BIT;
    Resource buffer =
        try_buffer(plain_buffer_info(KIB), NON_COHERENT(.flags = flags, .pUserData = "vertices"));
    if (buffer.result == VK_SUCCESS) {
        CHECK_STR_EQ(buffer.info.pName, "vertices");
        memset(buffer.info.pMappedData, 1, KIB);
    }
    return released(buffer);
}

static VkResult create_shared_buffer(void) {
    return create_named_mapped_buffer(0);
}

static VkResult create_dedicated_buffer(void) {
    return create_named_mapped_buffer(DEDICATED);
}

static VkResult create_image_in_any_type(void) {
    return released(try_image(plain_image_info(MIB), WITH(.usage = VMA_MEMORY_USAGE_AUTO)));
}

// Enough to need further records and blocks.
static VkResult allocate_many(void) {
    Resource made[300];
    size_t count = 0;
    VkResult result = VK_SUCCESS;
    while (count < COUNT_OF(made) && result == VK_SUCCESS) {
        made[count] = try_memory(65 * KIB, 4 * KIB, WITH(0));
        result = made[count++].result;
    }
    destroy_each(made, count);
    return result;
}

static VkResult allocate_pages(VmaAllocationCreateInfo create) {
    VmaAllocation pages[5];
    memset(pages, 0xFF, sizeof pages);
    VkMemoryRequirements needs = {3 * MIB, 256, UINT32_MAX};
    VkResult result =
        vmaAllocateMemoryPages(allocator, &needs, &create, COUNT_OF(pages), pages, NULL);
    for (size_t i = 0; i < COUNT_OF(pages); ++i) {
        CHECK_EQ(pages[i] != NULL, result == VK_SUCCESS);
    }
    vmaFreeMemoryPages(allocator, COUNT_OF(pages), pages);
    return result;
}

static VkResult allocate_shared_pages(void) {
    return allocate_pages(NON_COHERENT(.flags = MAPPED));
}

static VkResult allocate_dedicated_pages(void) {
    return allocate_pages(NON_COHERENT(.flags = MAPPED | DEDICATED));
}

static VkResult use_pool(VmaPoolCreateFlags flags) {
    VmaPoolCreateInfo info = {COHERENT_TYPE, flags, .blockSize = 4 * MIB, .minBlockCount = 2};
    VmaPool pool = STALE(VmaPool);
    VkResult result = vmaCreatePool(allocator, &info, &pool);
    CHECK_EQ(pool != NULL, result == VK_SUCCESS);
    if (result == VK_SUCCESS) {
        result = allocate_pages(WITH(.flags = MAPPED, .pool = pool));
    }
    vmaDestroyPool(allocator, pool);
    return result;
}

static VkResult use_fixed_pool(void) {
    return use_pool(0);
}

static VkResult use_linear_pool(void) {
    return use_pool(VMA_POOL_CREATE_LINEAR_ALGORITHM_BIT);
}

static VkResult create_aliases(void) {
    Resource memory = try_memory(MIB, 4 * KIB, NON_COHERENT());
    VkResult result = memory.result;
    if (result == VK_SUCCESS) {
        VkBufferCreateInfo info = plain_buffer_info(KIB);
        VkBuffer buffer = STALE(VkBuffer);
        result = vmaCreateAliasingBuffer2(allocator, memory.allocation, 256, &info, &buffer);
        CHECK_EQ(buffer != VK_NULL_HANDLE, result == VK_SUCCESS);
        vmaDestroyBuffer(allocator, buffer, NULL);
    }
    if (result == VK_SUCCESS) {
        VkImageCreateInfo info = plain_image_info(KIB);
        VkImage image = STALE(VkImage);
        result = vmaCreateAliasingImage(allocator, memory.allocation, &info, &image);
        CHECK_EQ(image != VK_NULL_HANDLE, result == VK_SUCCESS);
        vmaDestroyImage(allocator, image, NULL);
    }
    destroy(memory);
    return result;
}

static VkResult find_types_with_temporary_resources(void) {
    const VmaAllocator first = allocator;
    inputs.info.vulkanApiVersion = VK_API_VERSION_1_0;
    VkResult result = create_allocator();
    VkBufferCreateInfo buffer = plain_buffer_info(KIB);
    VkImageCreateInfo image = plain_image_info(KIB);
    uint32_t type;
    if (result == VK_SUCCESS) {
        result = vmaFindMemoryTypeIndexForBufferInfo(allocator, &buffer, &WITH(0), &type);
    }
    if (result == VK_SUCCESS) {
        result = vmaFindMemoryTypeIndexForImageInfo(allocator, &image, &WITH(0), &type);
    }
    vmaDestroyAllocator(allocator);
    allocator = first;
    return result;
}

static VkResult write_and_read_back(VmaAllocationCreateFlags flags) {
    Resource memory = try_memory(KIB, 1, NON_COHERENT(.flags = flags));
    VkResult result = memory.result;
    char text[8] = "";
    // Often enough for a shared block to stay mapped.
    for (int round = 0; round < 12 && result == VK_SUCCESS; ++round) {
        result = vmaCopyMemoryToAllocation(allocator, "written", memory.allocation, 100, 8);
        if (result == VK_SUCCESS) {
            CHECK_STR_EQ((char*)bytes_of(memory.allocation) + 100, "written");
            result = vmaCopyAllocationToMemory(allocator, memory.allocation, 100, text, 8);
        }
        CHECK_EQ(info_of(memory.allocation).pMappedData, NULL);
    }
    CHECK(result != VK_SUCCESS || strcmp(text, "written") == 0);
    destroy(memory);
    return result;
}

static VkResult copy_through_shared_memory(void) {
    return write_and_read_back(0);
}

static VkResult copy_through_dedicated_memory(void) {
    return write_and_read_back(DEDICATED);
}

static VkResult map_and_flush_many(void) {
    Resource memory = try_memory(KIB, 1, NON_COHERENT());
    VkResult result = memory.result;
    void* bytes = NULL;
    if (result == VK_SUCCESS) {
        bytes = STALE(void*);
        result = vmaMapMemory(allocator, memory.allocation, &bytes);
        CHECK_EQ(bytes != NULL, result == VK_SUCCESS);
        CHECK_EQ(info_of(memory.allocation).pMappedData, bytes);
    }
    // More ranges than would fit on the stack.
    VmaAllocation many[200];
    for (size_t i = 0; i < COUNT_OF(many); ++i) {
        many[i] = memory.allocation;
    }
    if (result == VK_SUCCESS) {
        result = vmaFlushAllocations(allocator, COUNT_OF(many), many, NULL, NULL);
    }
    if (result == VK_SUCCESS) {
        result = vmaInvalidateAllocations(allocator, COUNT_OF(many), many, NULL, NULL);
    }
    if (bytes) {
        vmaUnmapMemory(allocator, memory.allocation);
    }
    destroy(memory);
    return result;
}

// These calls return nothing, so the name that is read back tells the result.
static VkResult rename_allocation_and_pool(void) {
    VmaPool pool;
    VkResult result = vmaCreatePool(allocator, &(VmaPoolCreateInfo){0}, &pool);
    Resource memory = {result};
    if (result == VK_SUCCESS) {
        memory = try_memory(KIB, 1, WITH(.pool = pool));
        result = memory.result;
    }
    const char* names[] = {NULL, "first", "second, and longer"};
    for (size_t i = 2; i < 2 * COUNT_OF(names) && result == VK_SUCCESS; ++i) {
        const char *wanted = names[i / 2], *previous = names[i / 2 - 1], *name;
        if (i % 2) {
            vmaSetPoolName(allocator, pool, wanted);
            vmaGetPoolName(allocator, pool, &name);
        } else {
            vmaSetAllocationName(allocator, memory.allocation, wanted);
            name = info_of(memory.allocation).pName;
        }
        if (!name || strcmp(name, wanted) != 0) {
            CHECK(previous ? name && strcmp(name, previous) == 0 : !name);
            result = VK_ERROR_OUT_OF_HOST_MEMORY;
        }
    }
    destroy(memory);
    vmaDestroyPool(allocator, pool);
    return result;
}

// Twice, so that a string with a piece missing would differ from the other.
static VkResult build_statistics_string(void) {
    char *first = STALE(char*), *second = NULL;
    vmaBuildStatsString(allocator, &first, VK_TRUE);
    if (first) {
        vmaBuildStatsString(allocator, &second, VK_TRUE);
    }
    if (second) {
        CHECK_STR_EQ(first, second);
    }
    vmaFreeStatsString(allocator, first);
    vmaFreeStatsString(allocator, second);
    return second ? VK_SUCCESS : VK_ERROR_OUT_OF_HOST_MEMORY;
}

static VkResult run_passes(void) {
    VmaDefragmentationInfo info = {VMA_DEFRAGMENTATION_FLAG_ALGORITHM_FULL_BIT,
                                   .maxAllocationsPerPass = 20};
    VmaDefragmentationContext context = STALE(VmaDefragmentationContext);
    VkResult result = vmaBeginDefragmentation(allocator, &info, &context);
    CHECK_EQ(context != NULL, result == VK_SUCCESS);
    if (result != VK_SUCCESS) {
        return result;
    }
    VmaDefragmentationPassMoveInfo pass;
    while ((result = vmaBeginDefragmentationPass(allocator, context, &pass)) == VK_INCOMPLETE) {
        for (uint32_t i = 0; i < pass.moveCount; ++i) {
            copy_move(&pass.pMoves[i]);
        }
        // Once the caller has copied, a move must not fail.
        CHECK(vmaEndDefragmentationPass(allocator, context, &pass) >= VK_SUCCESS);
    }
    CHECK_EQ(pass.moveCount, 0);
    vmaEndDefragmentation(allocator, context, NULL);
    return result;
}

// Mapped allocations move into blocks that are not yet mapped.
static VkResult defragment(void) {
    Resource made[100] = {0};
    VkResult result = VK_SUCCESS;
    for (size_t i = 0; i < COUNT_OF(made) && result == VK_SUCCESS; ++i) {
        VmaAllocationCreateInfo create = {i >= 80 ? MAPPED : 0,
                                          .memoryTypeBits = 1 << COHERENT_TYPE};
        made[i] = try_memory(64 * KIB, 1, create);
        result = made[i].result;
    }
    for (size_t i = 0; i < COUNT_OF(made); ++i) {
        if (i % 2) {
            destroy(made[i]);
            made[i].allocation = NULL;
        } else if (made[i].allocation) {
            stamp(made[i].allocation, (unsigned char)i);
        }
    }
    if (result == VK_SUCCESS) {
        result = run_passes();
    }
    for (size_t i = 0; i < COUNT_OF(made) && made[i].allocation; i += 2) {
        check_stamp(made[i].allocation, (unsigned char)i);
        CHECK_EQ(info_of(made[i].allocation).pMappedData,
                 i >= 80 ? bytes_of(made[i].allocation) : NULL);
    }
    destroy_each(made, COUNT_OF(made));
    return result;
}

static VkResult reserve_memory(void) {
    VmaPool pool;
    VkResult result = vmaxGetDefaultPool(allocator, COHERENT_TYPE, &pool);
    if (result == VK_SUCCESS) {
        result = vmaxReserveMemory(allocator, pool, 600 * MIB);
    }
    vmaxTrim(allocator, NULL);
    return result;
}

static VkResult use_virtual_block(VmaVirtualBlockCreateFlags flags) {
    VmaVirtualBlockCreateInfo info = {MIB, flags, host_memory_callbacks(host)};
    VmaVirtualBlock block = STALE(VmaVirtualBlock);
    VkResult result = vmaxCreateVirtualBlock(&info, &inputs.config, &block);
    CHECK_EQ(block != NULL, result == VK_SUCCESS);
    if (result != VK_SUCCESS) {
        return result;
    }
    for (uint32_t count = 0; count < 300 && result == VK_SUCCESS;) {
        VmaVirtualAllocationCreateInfo create = {.size = 24, .alignment = 64};
        VmaVirtualAllocation allocation = STALE(VmaVirtualAllocation);
        VkDeviceSize offset;
        result = vmaVirtualAllocate(block, &create, &allocation, &offset);
        CHECK_EQ(allocation != VK_NULL_HANDLE, result == VK_SUCCESS);
        CHECK_EQ(offset, allocation ? count++ * 64 : UINT64_MAX);
        VmaStatistics statistics;
        vmaGetVirtualBlockStatistics(block, &statistics);
        CHECK_EQ(statistics.allocationCount, count);
    }
    if (result == VK_SUCCESS) {
        char* text = STALE(char*);
        vmaBuildVirtualBlockStatsString(block, &text, VK_TRUE);
        CHECK(!text || strstr(text, "\"Offset\": 19136")); // The last allocation.
        result = text ? VK_SUCCESS : VK_ERROR_OUT_OF_HOST_MEMORY;
        vmaFreeVirtualBlockStatsString(block, text);
    }
    vmaClearVirtualBlock(block);
    vmaDestroyVirtualBlock(block);
    return result;
}

static VkResult use_general_virtual_block(void) {
    return use_virtual_block(0);
}

static VkResult use_linear_virtual_block(void) {
    return use_virtual_block(VMA_VIRTUAL_BLOCK_CREATE_LINEAR_ALGORITHM_BIT);
}

#define OPERATION(function)                                                                        \
    { #function, function }

const Operation OPERATIONS[] = {
    OPERATION(create_second_allocator),
    OPERATION(create_shared_buffer),
    OPERATION(create_dedicated_buffer),
    OPERATION(create_image_in_any_type),
    OPERATION(allocate_many),
    OPERATION(allocate_shared_pages),
    OPERATION(allocate_dedicated_pages),
    OPERATION(use_fixed_pool),
    OPERATION(use_linear_pool),
    OPERATION(create_aliases),
    OPERATION(find_types_with_temporary_resources),
    OPERATION(copy_through_shared_memory),
    OPERATION(copy_through_dedicated_memory),
    OPERATION(map_and_flush_many),
    OPERATION(rename_allocation_and_pool),
    OPERATION(build_statistics_string),
    OPERATION(defragment),
    OPERATION(reserve_memory),
    OPERATION(use_general_virtual_block),
    OPERATION(use_linear_virtual_block),
};
const size_t OPERATION_COUNT = COUNT_OF(OPERATIONS);
