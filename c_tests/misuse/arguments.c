// Sizes, alignments, indices, enums and flags that are out of range or contradict each other.
#include "resources.h"

#define FLAG(name) VMA_ALLOCATION_CREATE_##name##_BIT

static const VkResult BAD_ARGUMENT = VK_ERROR_INITIALIZATION_FAILED;
static const VkResult UNSUPPORTED = VK_ERROR_FEATURE_NOT_PRESENT;
static const VkResult OUT_OF_MEMORY = VK_ERROR_OUT_OF_DEVICE_MEMORY;

static const VkDeviceSize HUGE_SIZES[] = {UINT64_MAX,        UINT64_MAX - 1, UINT64_MAX - 15,
                                          UINT64_MAX - 4096, 1ULL << 63,     (1ULL << 63) - 1};

static VkResult try_pool(VmaPoolCreateInfo info) {
    VmaPool pool = STALE(VmaPool);
    VkResult result = vmaCreatePool(allocator, &info, &pool);
    CHECK_EQ(pool != NULL, result == VK_SUCCESS);
    vmaDestroyPool(allocator, pool);
    return result;
}

static VkResult try_virtual(VmaVirtualBlock block, VmaVirtualAllocationCreateInfo create) {
    VmaVirtualAllocation allocation = STALE(VmaVirtualAllocation);
    VkDeviceSize offset = 0;
    VkResult result = vmaVirtualAllocate(block, &create, &allocation, &offset);
    CHECK(result == VK_SUCCESS || (!allocation && offset == UINT64_MAX));
    return result;
}

TEST(zero_sizes_are_refused) {
    START(.heap_size = GIB, .strict = true);
    CHECK_EQ(try_buffer(plain_buffer_info(0), WITH(0)).result, BAD_ARGUMENT);
    CHECK_TOLD(WARNING, "vmaCreateBuffer", "size");
    CHECK_EQ(try_memory(0, 1, WITH(0)).result, BAD_ARGUMENT);
    CHECK_TOLD(WARNING, "vmaAllocateMemory", "size");
    for (int i = 0; i < 5; ++i) {
        VkImageCreateInfo info = plain_image_info(KIB);
        uint32_t* members[] = {&info.extent.width, &info.extent.height, &info.extent.depth,
                               &info.mipLevels, &info.arrayLayers};
        *members[i] = 0;
        CHECK_EQ(try_image(info, WITH(0)).result, BAD_ARGUMENT);
        CHECK_TOLD(WARNING, "vmaCreateImage");
    }
}

TEST(finding_a_memory_type_takes_any_size_and_shows_the_driver_a_valid_one) {
    // The one version makes a resource to ask about, and the other does not.
    const uint32_t versions[] = {VK_API_VERSION_1_0, VK_API_VERSION_1_3};
    for (size_t i = 0; i < COUNT_OF(versions); ++i) {
        START(.heap_size = GIB, .strict = true, .driver = {versions[i]});
        uint32_t type;
        VkBufferCreateInfo buffer = plain_buffer_info(0);
        CHECK_VK(vmaFindMemoryTypeIndexForBufferInfo(allocator, &buffer, &WITH(0), &type));
        buffer.size = UINT64_MAX;
        CHECK_VK(vmaFindMemoryTypeIndexForBufferInfo(allocator, &buffer, &WITH(0), &type));
        VkImageCreateInfo image = plain_image_info(0);
        image.mipLevels = image.arrayLayers = 0;
        CHECK_VK(vmaFindMemoryTypeIndexForImageInfo(allocator, &image, &WITH(0), &type));
        image.flags = VK_IMAGE_CREATE_DISJOINT_BIT;
        CHECK_EQ(vmaFindMemoryTypeIndexForImageInfo(allocator, &image, &WITH(0), &type),
                 UNSUPPORTED);
        CHECK_TOLD(MISUSE, "vmaFindMemoryTypeIndexForImageInfo", "DISJOINT");
    }
}

TEST(sizes_near_the_top_of_the_range_never_wrap_around) {
    // A margin, an atom and a granularity: everything that is added to a size.
    START("mali-g76", .strict = true, .config.margin = 64,
          .config.flags = VMAX_CONFIG_DETECT_CORRUPTION_BIT);
    VmaPool pools[] = {
        NULL,
        new_pool((VmaPoolCreateInfo){.memoryTypeIndex = 1}),
        new_pool((VmaPoolCreateInfo){.blockSize = MIB}),
        new_pool((VmaPoolCreateInfo){.flags = VMA_POOL_CREATE_LINEAR_ALGORITHM_BIT}),
    };
    const VmaAllocationCreateFlags flags[] = {0, FLAG(NEVER_ALLOCATE), FLAG(WITHIN_BUDGET),
                                              FLAG(STRATEGY_MIN_OFFSET)};
    for (size_t p = 0; p < COUNT_OF(pools); ++p) {
        Resource resident = new_buffer(100, WITH(.pool = pools[p]));
        for (size_t i = 0; i < COUNT_OF(HUGE_SIZES) * COUNT_OF(flags); ++i) {
            test_context("pool %d, case %d", (int)p, (int)i);
            VkDeviceSize size = HUGE_SIZES[i / COUNT_OF(flags)];
            VmaAllocationCreateInfo create = {flags[i % COUNT_OF(flags)], .pool = pools[p]};
            CHECK_EQ(try_memory(size, 4096, create).result, OUT_OF_MEMORY);
            CHECK_EQ(try_buffer(plain_buffer_info(size), create).result, OUT_OF_MEMORY);
            CHECK_EQ(messages_count(messages), 2);
            messages_clear(messages);
        }
        destroy(resident);
        vmaDestroyPool(allocator, pools[p]);
    }
    for (size_t i = 0; i < COUNT_OF(HUGE_SIZES); ++i) {
        CHECK_EQ(try_pool((VmaPoolCreateInfo){.blockSize = HUGE_SIZES[i], .minBlockCount = 1}),
                 OUT_OF_MEMORY);
        VmaPool pool;
        CHECK_VK(vmaxGetDefaultPool(allocator, 0, &pool));
        CHECK_EQ(vmaxReserveMemory(allocator, pool, HUGE_SIZES[i]), OUT_OF_MEMORY);
    }
}

TEST(the_largest_alignment_lands_at_the_start_of_a_block) {
    START(.heap_size = GIB, .strict = true);
    Resource made[] = {new_memory(100, WITH(0)), try_memory(100, 1ULL << 63, WITH(0))};
    CHECK_VK(made[1].result);
    CHECK_EQ(made[1].info.offset, 0);
    CHECK_NE(made[1].info.deviceMemory, made[0].info.deviceMemory);
    destroy_each(made, COUNT_OF(made));
}

TEST(alignments_that_are_no_power_of_two_are_refused) {
    START(.heap_size = GIB, .strict = true);
    CHECK_EQ(try_memory(KIB, 48, WITH(0)).result, BAD_ARGUMENT);
    CHECK_TOLD(MISUSE, "vmaAllocateMemory", "48", "power of two");
    CHECK_EQ(try_buffer(plain_buffer_info(KIB), WITH(.minAlignment = 48)).result, BAD_ARGUMENT);
    // A caller built for VMA 3.3 has other bytes where this member is.
    CHECK_TOLD(MISUSE, "vmaCreateBuffer", "minAlignment", "48", "3.3");
    CHECK_EQ(try_pool((VmaPoolCreateInfo){.minAllocationAlignment = 48}), BAD_ARGUMENT);
    CHECK_TOLD(MISUSE, "vmaCreatePool", "48");

    VkBufferCreateInfo info = plain_buffer_info(KIB);
    VkBuffer buffer = STALE(VkBuffer);
    VmaAllocation allocation = STALE(VmaAllocation);
    CHECK_EQ(
        vmaCreateBufferWithAlignment(allocator, &info, &WITH(0), 48, &buffer, &allocation, NULL),
        BAD_ARGUMENT);
    CHECK(!buffer && !allocation);
    CHECK_TOLD(MISUSE, "vmaCreateBufferWithAlignment", "48");
}

TEST(memory_type_indices_out_of_range_are_refused) {
    START(.heap_size = GIB, .strict = true);
    const uint32_t indices[] = {1, 31, 32, 77, UINT32_MAX};
    for (size_t i = 0; i < COUNT_OF(indices); ++i) {
        CHECK_EQ(try_pool((VmaPoolCreateInfo){indices[i]}), UNSUPPORTED);
        CHECK_TOLD(WARNING, "vmaCreatePool", "type");
        VmaPool pool = STALE(VmaPool);
        CHECK_NE(vmaxGetDefaultPool(allocator, indices[i], &pool), VK_SUCCESS);
        CHECK_EQ(pool, NULL);
        CHECK_TOLD(WARNING, "vmaxGetDefaultPool", "type");
        VkMemoryPropertyFlags flags = 1;
        vmaGetMemoryTypeProperties(allocator, indices[i], &flags);
        CHECK_EQ(flags, 0);
        CHECK_TOLD(MISUSE, "vmaGetMemoryTypeProperties", "type");
    }
}

TEST(a_usage_that_is_no_enumerator_is_refused) {
    START(.heap_size = GIB, .strict = true);
    VmaAllocationCreateInfo create = {.usage = (VmaMemoryUsage)4242};
    CHECK_EQ(try_buffer(plain_buffer_info(KIB), create).result, UNSUPPORTED);
    CHECK_TOLD(MISUSE, "vmaCreateBuffer", "4242");
    uint32_t type = 0;
    CHECK_EQ(vmaFindMemoryTypeIndex(allocator, 1, &create, &type), UNSUPPORTED);
    CHECK_EQ(type, UINT32_MAX);
    CHECK_TOLD(MISUSE, "vmaFindMemoryTypeIndex", "4242");
}

TEST(contradictory_requests_are_refused) {
    START(.heap_size = GIB, .strict = true);
    VmaPool fixed = new_pool((VmaPoolCreateInfo){.blockSize = MIB});
    const struct {
        VmaAllocationCreateInfo create;
        const char* cause;
    } requests[] = {
        {{FLAG(DEDICATED_MEMORY) | FLAG(NEVER_ALLOCATE)}, "NEVER_ALLOCATE"},
        {{FLAG(DEDICATED_MEMORY), .pool = fixed}, "edicated"},
        {{.usage = VMA_MEMORY_USAGE_AUTO}, "AUTO"},
    };
    for (size_t i = 0; i < COUNT_OF(requests); ++i) {
        CHECK_EQ(try_memory(KIB, 1, requests[i].create).result, UNSUPPORTED);
        CHECK_TOLD(MISUSE, "vmaAllocateMemory", requests[i].cause);
    }
    CHECK_EQ(try_memory(KIB, 1, WITH(FLAG(UPPER_ADDRESS), .pool = fixed)).result, UNSUPPORTED);
    CHECK_TOLD(WARNING, "vmaAllocateMemory", "UPPER_ADDRESS");
    CHECK_EQ(try_pool((VmaPoolCreateInfo){.minBlockCount = 7, .maxBlockCount = 5}), BAD_ARGUMENT);
    CHECK_TOLD(WARNING, "vmaCreatePool", "7", "5");
    vmaDestroyPool(allocator, fixed);
}

TEST(host_access_flags_that_vma_only_asserts_on_still_work) {
    const VmaAllocationCreateFlags flags[] = {
        FLAG(HOST_ACCESS_RANDOM) | FLAG(HOST_ACCESS_SEQUENTIAL_WRITE),
        FLAG(HOST_ACCESS_ALLOW_TRANSFER_INSTEAD),
        FLAG(MAPPED),
    };
    for (size_t i = 0; i < COUNT_OF(flags); ++i) {
        START(.heap_size = GIB, .strict = true);
        Resource buffer = new_buffer(KIB, WITH(flags[i], VMA_MEMORY_USAGE_AUTO));
        CHECK_TOLD(WARNING, "vmaCreateBuffer", "HOST_ACCESS");
        CHECK_EQ(buffer.info.pMappedData != NULL, flags[i] == FLAG(MAPPED));
        destroy(buffer);
    }
}

TEST(unknown_flag_bits_are_ignored_with_a_warning) {
    enum { UNKNOWN = 0x1000000 };
    START(.heap_size = GIB, .strict = true, .info.flags = UNKNOWN);
    CHECK_TOLD(WARNING, "vmaCreateAllocator", "0x1000000");

    // The first request makes a block, so that the second could take the fast path.
    Resource made[] = {new_buffer(KIB, WITH(0)), new_buffer(KIB, WITH(UNKNOWN))};
    CHECK_TOLD(WARNING, "vmaCreateBuffer", "0x1000000");
    destroy_each(made, COUNT_OF(made));

    CHECK_VK(try_pool((VmaPoolCreateInfo){.flags = UNKNOWN}));
    CHECK_TOLD(WARNING, "vmaCreatePool", "0x1000000");
    VmaDefragmentationContext context;
    CHECK_VK(vmaBeginDefragmentation(allocator, &(VmaDefragmentationInfo){UNKNOWN}, &context));
    CHECK_TOLD(WARNING, "vmaBeginDefragmentation", "0x1000000");
    vmaEndDefragmentation(allocator, context, NULL);

    VmaVirtualBlock block;
    CHECK_VK(
        vmaxCreateVirtualBlock(&(VmaVirtualBlockCreateInfo){KIB, UNKNOWN}, &inputs.config, &block));
    CHECK_TOLD(WARNING, "vmaCreateVirtualBlock", "0x1000000");
    CHECK_VK(try_virtual(block, (VmaVirtualAllocationCreateInfo){1, .flags = UNKNOWN}));
    CHECK_TOLD(WARNING, "vmaVirtualAllocate", "0x1000000");
    vmaClearVirtualBlock(block);
    vmaDestroyVirtualBlock(block);
}

TEST(resources_that_the_allocator_cannot_serve_never_reach_a_bind) {
    START(.heap_size = GIB, .strict = true);
    VkBufferCreateInfo addressed = plain_buffer_info(KIB);
    addressed.usage |= VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT;
    CHECK_EQ(try_buffer(addressed, WITH(0)).result, BAD_ARGUMENT);
    CHECK_TOLD(MISUSE, "vmaCreateBuffer", "DEVICE_ADDRESS");
    VkImageCreateInfo disjoint = plain_image_info(KIB);
    disjoint.flags = VK_IMAGE_CREATE_DISJOINT_BIT;
    CHECK_NE(try_image(disjoint, WITH(0)).result, VK_SUCCESS);
    CHECK_TOLD(MISUSE, "vmaCreateImage", "DISJOINT");
}

TEST(a_bind_offset_past_the_allocation_is_refused) {
    START(.heap_size = GIB, .strict = true);
    Resource unbound = new_buffer(KIB, WITH(FLAG(DONT_BIND)));
    const VkDeviceSize offsets[] = {KIB, 4 * KIB, UINT64_MAX - 15};
    for (size_t i = 0; i < COUNT_OF(offsets); ++i) {
        CHECK_EQ(
            vmaBindBufferMemory2(allocator, unbound.allocation, offsets[i], unbound.buffer, NULL),
            BAD_ARGUMENT);
        CHECK_TOLD(MISUSE, "vmaBindBufferMemory2", "1024");
    }
    CHECK_EQ(sim_calls(sim, SIM_BIND), 0);
    destroy(unbound);
}

TEST(virtual_blocks_refuse_bad_sizes_alignments_and_flags) {
    PREPARE(.heap_size = GIB, .strict = true);
    VmaVirtualBlock block = STALE(VmaVirtualBlock);
    CHECK_EQ(vmaxCreateVirtualBlock(&(VmaVirtualBlockCreateInfo){0}, &inputs.config, &block),
             BAD_ARGUMENT);
    CHECK_EQ(block, NULL);
    CHECK_TOLD(MISUSE, "vmaCreateVirtualBlock", "size");

    for (VmaVirtualBlockCreateFlags linear = 0; linear <= 1; ++linear) {
        VmaVirtualBlockCreateInfo info = {UINT64_MAX, linear};
        CHECK_VK(vmaxCreateVirtualBlock(&info, &inputs.config, &block));
        CHECK_EQ(try_virtual(block, (VmaVirtualAllocationCreateInfo){0}), BAD_ARGUMENT);
        CHECK_TOLD(MISUSE, "vmaVirtualAllocate", "size");
        CHECK_EQ(try_virtual(block, (VmaVirtualAllocationCreateInfo){1, 48}), BAD_ARGUMENT);
        CHECK_TOLD(MISUSE, "vmaVirtualAllocate", "48");
        if (!linear) {
            VmaVirtualAllocationCreateInfo upper = {
                1, 1, VMA_VIRTUAL_ALLOCATION_CREATE_UPPER_ADDRESS_BIT};
            CHECK_NE(try_virtual(block, upper), VK_SUCCESS);
            CHECK_TOLD(WARNING, "vmaVirtualAllocate", "UPPER_ADDRESS");
        }
        // Aligning what is left would pass 2^64.
        CHECK_VK(try_virtual(block, (VmaVirtualAllocationCreateInfo){UINT64_MAX - 10}));
        CHECK_EQ(try_virtual(block, (VmaVirtualAllocationCreateInfo){1, 16}), OUT_OF_MEMORY);
        CHECK_EQ(try_virtual(block, (VmaVirtualAllocationCreateInfo){UINT64_MAX, 2}),
                 OUT_OF_MEMORY);
        CHECK_VK(try_virtual(block, (VmaVirtualAllocationCreateInfo){10}));
        messages_clear(messages);
        vmaClearVirtualBlock(block);
        vmaDestroyVirtualBlock(block);
    }
}
