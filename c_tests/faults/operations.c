// One function for each kind of operation that can fail.
#include "operations.h"

#define DEDICATED VMA_ALLOCATION_CREATE_DEDICATED_MEMORY_BIT
#define MAPPED VMA_ALLOCATION_CREATE_MAPPED_BIT

// One type only, so that a failure cannot hide behind the next type.
#define NON_COHERENT(...) WITH(.memoryTypeBits = 1 << NON_COHERENT_TYPE, __VA_ARGS__)

static VkResult released(Rig* rig, Resource resource) {
    rig_release(rig, resource);
    return resource.result;
}

static VkResult create_allocator(Rig* rig) {
    Rig second = *rig;
    VkResult result = rig_start(&second);
    if (result == VK_SUCCESS) {
        result = released(&second, rig_try_buffer(&second, rig_buffer_info(KIB), WITH(0)));
    }
    vmaDestroyAllocator(second.allocator);
    return result;
}

static VkResult create_named_mapped_buffer(Rig* rig, VmaAllocationCreateFlags flags) {
    flags |= MAPPED | VMA_ALLOCATION_CREATE_USER_DATA_COPY_STRING_BIT;
    Resource buffer = rig_try_buffer(rig, rig_buffer_info(KIB),
                                     NON_COHERENT(.flags = flags, .pUserData = "vertices"));
    if (buffer.result == VK_SUCCESS) {
        CHECK_STR_EQ(buffer.info.pName, "vertices");
        memset(buffer.info.pMappedData, 1, KIB);
    }
    return released(rig, buffer);
}

static VkResult create_shared_buffer(Rig* rig) {
    return create_named_mapped_buffer(rig, 0);
}

static VkResult create_dedicated_buffer(Rig* rig) {
    return create_named_mapped_buffer(rig, DEDICATED);
}

static VkResult create_image_in_any_type(Rig* rig) {
    return released(rig,
                    rig_try_image(rig, rig_image_info(MIB), WITH(.usage = VMA_MEMORY_USAGE_AUTO)));
}

// Enough to need further records and blocks.
static VkResult allocate_many(Rig* rig) {
    Resource made[300];
    size_t count = 0;
    VkResult result = VK_SUCCESS;
    while (count < COUNT_OF(made) && result == VK_SUCCESS) {
        made[count] = rig_try_memory(rig, 65 * KIB, 4 * KIB, WITH(0));
        result = made[count++].result;
    }
    rig_release_all(rig, made, count);
    return result;
}

static VkResult allocate_pages(Rig* rig, VmaAllocationCreateInfo create) {
    VmaAllocation pages[5];
    memset(pages, 0xFF, sizeof pages);
    VkMemoryRequirements needs = {3 * MIB, 256, UINT32_MAX};
    VkResult result =
        vmaAllocateMemoryPages(rig->allocator, &needs, &create, COUNT_OF(pages), pages, NULL);
    for (size_t i = 0; i < COUNT_OF(pages); ++i) {
        CHECK_EQ(pages[i] != NULL, result == VK_SUCCESS);
    }
    vmaFreeMemoryPages(rig->allocator, COUNT_OF(pages), pages);
    return result;
}

static VkResult allocate_shared_pages(Rig* rig) {
    return allocate_pages(rig, NON_COHERENT(.flags = MAPPED));
}

static VkResult allocate_dedicated_pages(Rig* rig) {
    return allocate_pages(rig, NON_COHERENT(.flags = MAPPED | DEDICATED));
}

static VkResult use_pool(Rig* rig, VmaPoolCreateFlags flags) {
    VmaPoolCreateInfo info = {COHERENT_TYPE, flags, .blockSize = 4 * MIB, .minBlockCount = 2};
    VmaPool pool = STALE(VmaPool);
    VkResult result = vmaCreatePool(rig->allocator, &info, &pool);
    CHECK_EQ(pool != NULL, result == VK_SUCCESS);
    if (result == VK_SUCCESS) {
        result = allocate_pages(rig, WITH(.flags = MAPPED, .pool = pool));
    }
    vmaDestroyPool(rig->allocator, pool);
    return result;
}

static VkResult use_fixed_pool(Rig* rig) {
    return use_pool(rig, 0);
}

static VkResult use_linear_pool(Rig* rig) {
    return use_pool(rig, VMA_POOL_CREATE_LINEAR_ALGORITHM_BIT);
}

static VkResult create_aliases(Rig* rig) {
    Resource memory = rig_try_memory(rig, MIB, 4 * KIB, NON_COHERENT());
    VkResult result = memory.result;
    if (result == VK_SUCCESS) {
        VkBufferCreateInfo info = rig_buffer_info(KIB);
        VkBuffer buffer = STALE(VkBuffer);
        result = vmaCreateAliasingBuffer2(rig->allocator, memory.allocation, 256, &info, &buffer);
        CHECK_EQ(buffer != VK_NULL_HANDLE, result == VK_SUCCESS);
        vmaDestroyBuffer(rig->allocator, buffer, NULL);
    }
    if (result == VK_SUCCESS) {
        VkImageCreateInfo info = rig_image_info(KIB);
        VkImage image = STALE(VkImage);
        result = vmaCreateAliasingImage(rig->allocator, memory.allocation, &info, &image);
        CHECK_EQ(image != VK_NULL_HANDLE, result == VK_SUCCESS);
        vmaDestroyImage(rig->allocator, image, NULL);
    }
    rig_release(rig, memory);
    return result;
}

static VkResult find_types_with_temporary_resources(Rig* rig) {
    Rig old = *rig;
    old.info.vulkanApiVersion = VK_API_VERSION_1_0;
    VkResult result = rig_start(&old);
    VkBufferCreateInfo buffer = rig_buffer_info(KIB);
    VkImageCreateInfo image = rig_image_info(KIB);
    uint32_t type;
    if (result == VK_SUCCESS) {
        result = vmaFindMemoryTypeIndexForBufferInfo(old.allocator, &buffer, &WITH(0), &type);
    }
    if (result == VK_SUCCESS) {
        result = vmaFindMemoryTypeIndexForImageInfo(old.allocator, &image, &WITH(0), &type);
    }
    vmaDestroyAllocator(old.allocator);
    return result;
}

static VkResult write_and_read_back(Rig* rig, VmaAllocationCreateFlags flags) {
    Resource memory = rig_try_memory(rig, KIB, 1, NON_COHERENT(.flags = flags));
    VkResult result = memory.result;
    char text[8] = "";
    // Often enough for a shared block to stay mapped.
    for (int round = 0; round < 12 && result == VK_SUCCESS; ++round) {
        result = vmaCopyMemoryToAllocation(rig->allocator, "written", memory.allocation, 100, 8);
        if (result == VK_SUCCESS) {
            CHECK_STR_EQ((char*)rig_device_bytes(rig, memory.allocation) + 100, "written");
            result = vmaCopyAllocationToMemory(rig->allocator, memory.allocation, 100, text, 8);
        }
        CHECK_EQ(rig_info(rig, memory.allocation).pMappedData, NULL);
    }
    CHECK(result != VK_SUCCESS || strcmp(text, "written") == 0);
    rig_release(rig, memory);
    return result;
}

static VkResult copy_through_shared_memory(Rig* rig) {
    return write_and_read_back(rig, 0);
}

static VkResult copy_through_dedicated_memory(Rig* rig) {
    return write_and_read_back(rig, DEDICATED);
}

static VkResult map_and_flush_many(Rig* rig) {
    Resource memory = rig_try_memory(rig, KIB, 1, NON_COHERENT());
    VkResult result = memory.result;
    void* bytes = NULL;
    if (result == VK_SUCCESS) {
        bytes = STALE(void*);
        result = vmaMapMemory(rig->allocator, memory.allocation, &bytes);
        CHECK_EQ(bytes != NULL, result == VK_SUCCESS);
        CHECK_EQ(rig_info(rig, memory.allocation).pMappedData, bytes);
    }
    // More ranges than would fit on the stack.
    VmaAllocation many[200];
    for (size_t i = 0; i < COUNT_OF(many); ++i) {
        many[i] = memory.allocation;
    }
    if (result == VK_SUCCESS) {
        result = vmaFlushAllocations(rig->allocator, COUNT_OF(many), many, NULL, NULL);
    }
    if (result == VK_SUCCESS) {
        result = vmaInvalidateAllocations(rig->allocator, COUNT_OF(many), many, NULL, NULL);
    }
    if (bytes) {
        vmaUnmapMemory(rig->allocator, memory.allocation);
    }
    rig_release(rig, memory);
    return result;
}

// These calls return nothing, so the name that is read back tells the result.
static VkResult rename_allocation_and_pool(Rig* rig) {
    VmaPool pool;
    VkResult result = vmaCreatePool(rig->allocator, &(VmaPoolCreateInfo){0}, &pool);
    Resource memory = {result};
    if (result == VK_SUCCESS) {
        memory = rig_try_memory(rig, KIB, 1, WITH(.pool = pool));
        result = memory.result;
    }
    const char* names[] = {NULL, "first", "second, and longer"};
    for (size_t i = 2; i < 2 * COUNT_OF(names) && result == VK_SUCCESS; ++i) {
        const char *wanted = names[i / 2], *previous = names[i / 2 - 1], *name;
        if (i % 2) {
            vmaSetPoolName(rig->allocator, pool, wanted);
            vmaGetPoolName(rig->allocator, pool, &name);
        } else {
            vmaSetAllocationName(rig->allocator, memory.allocation, wanted);
            name = rig_info(rig, memory.allocation).pName;
        }
        if (!name || strcmp(name, wanted) != 0) {
            CHECK(previous ? name && strcmp(name, previous) == 0 : !name);
            result = VK_ERROR_OUT_OF_HOST_MEMORY;
        }
    }
    rig_release(rig, memory);
    vmaDestroyPool(rig->allocator, pool);
    return result;
}

// Twice, so that a string with a piece missing would differ from the other.
static VkResult build_statistics_string(Rig* rig) {
    char *first = STALE(char*), *second = NULL;
    vmaBuildStatsString(rig->allocator, &first, VK_TRUE);
    if (first) {
        vmaBuildStatsString(rig->allocator, &second, VK_TRUE);
    }
    if (second) {
        CHECK_STR_EQ(first, second);
    }
    vmaFreeStatsString(rig->allocator, first);
    vmaFreeStatsString(rig->allocator, second);
    return second ? VK_SUCCESS : VK_ERROR_OUT_OF_HOST_MEMORY;
}

static VkResult run_passes(Rig* rig) {
    VmaDefragmentationInfo info = {VMA_DEFRAGMENTATION_FLAG_ALGORITHM_FULL_BIT,
                                   .maxAllocationsPerPass = 20};
    VmaDefragmentationContext context = STALE(VmaDefragmentationContext);
    VkResult result = vmaBeginDefragmentation(rig->allocator, &info, &context);
    CHECK_EQ(context != NULL, result == VK_SUCCESS);
    if (result != VK_SUCCESS) {
        return result;
    }
    VmaDefragmentationPassMoveInfo pass;
    while ((result = vmaBeginDefragmentationPass(rig->allocator, context, &pass)) ==
           VK_INCOMPLETE) {
        for (uint32_t i = 0; i < pass.moveCount; ++i) {
            rig_copy_move(rig, &pass.pMoves[i]);
        }
        // Once the caller has copied, a move must not fail.
        CHECK(vmaEndDefragmentationPass(rig->allocator, context, &pass) >= VK_SUCCESS);
    }
    CHECK_EQ(pass.moveCount, 0);
    vmaEndDefragmentation(rig->allocator, context, NULL);
    return result;
}

// Mapped allocations move into blocks that are not yet mapped.
static VkResult defragment(Rig* rig) {
    Resource made[100] = {0};
    VkResult result = VK_SUCCESS;
    for (size_t i = 0; i < COUNT_OF(made) && result == VK_SUCCESS; ++i) {
        VmaAllocationCreateInfo create = {i >= 80 ? MAPPED : 0,
                                          .memoryTypeBits = 1 << COHERENT_TYPE};
        made[i] = rig_try_memory(rig, 64 * KIB, 1, create);
        result = made[i].result;
    }
    for (size_t i = 0; i < COUNT_OF(made); ++i) {
        if (i % 2) {
            rig_release(rig, made[i]);
            made[i].allocation = NULL;
        } else if (made[i].allocation) {
            rig_stamp(rig, made[i].allocation, (unsigned char)i);
        }
    }
    if (result == VK_SUCCESS) {
        result = run_passes(rig);
    }
    for (size_t i = 0; i < COUNT_OF(made) && made[i].allocation; i += 2) {
        rig_check_stamp(rig, made[i].allocation, (unsigned char)i);
        CHECK_EQ(rig_info(rig, made[i].allocation).pMappedData,
                 i >= 80 ? rig_device_bytes(rig, made[i].allocation) : NULL);
    }
    rig_release_all(rig, made, COUNT_OF(made));
    return result;
}

static VkResult reserve_memory(Rig* rig) {
    VmaPool pool;
    VkResult result = vmaxGetDefaultPool(rig->allocator, COHERENT_TYPE, &pool);
    if (result == VK_SUCCESS) {
        result = vmaxReserveMemory(rig->allocator, pool, 600 * MIB);
    }
    vmaxTrim(rig->allocator, NULL);
    return result;
}

static VkResult use_virtual_block(Rig* rig, VmaVirtualBlockCreateFlags flags) {
    VmaVirtualBlockCreateInfo info = {MIB, flags, host_memory_callbacks(rig->host)};
    VmaVirtualBlock block = STALE(VmaVirtualBlock);
    VkResult result = vmaxCreateVirtualBlock(&info, &rig->config, &block);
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

static VkResult use_general_virtual_block(Rig* rig) {
    return use_virtual_block(rig, 0);
}

static VkResult use_linear_virtual_block(Rig* rig) {
    return use_virtual_block(rig, VMA_VIRTUAL_BLOCK_CREATE_LINEAR_ALGORITHM_BIT);
}

#define OPERATION(function)                                                                        \
    { #function, function }

const Operation OPERATIONS[] = {
    OPERATION(create_allocator),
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
