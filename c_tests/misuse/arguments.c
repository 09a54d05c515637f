// Sizes, alignments, indices, enums and flags that are out of range or contradict each other.
#include "rig.h"

#define FLAG(name) VMA_ALLOCATION_CREATE_##name##_BIT

static const VkResult BAD_ARGUMENT = VK_ERROR_INITIALIZATION_FAILED;
static const VkResult UNSUPPORTED = VK_ERROR_FEATURE_NOT_PRESENT;
static const VkResult OUT_OF_MEMORY = VK_ERROR_OUT_OF_DEVICE_MEMORY;

static const VkDeviceSize HUGE_SIZES[] = {UINT64_MAX,        UINT64_MAX - 1, UINT64_MAX - 15,
                                          UINT64_MAX - 4096, 1ULL << 63,     (1ULL << 63) - 1};

static VkResult try_pool(Rig* rig, VmaPoolCreateInfo info) {
    VmaPool pool = STALE(VmaPool);
    VkResult result = vmaCreatePool(rig->allocator, &info, &pool);
    CHECK_EQ(pool != NULL, result == VK_SUCCESS);
    vmaDestroyPool(rig->allocator, pool);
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
    Rig* rig = rig_open(rig_plain_gpu());
    CHECK_EQ(rig_try_buffer(rig, rig_buffer_info(0), WITH(0)).result, BAD_ARGUMENT);
    CHECK_TOLD(rig, WARNING, "vmaCreateBuffer", "size");
    CHECK_EQ(rig_try_memory(rig, 0, 1, WITH(0)).result, BAD_ARGUMENT);
    CHECK_TOLD(rig, WARNING, "vmaAllocateMemory", "size");
    for (int i = 0; i < 5; ++i) {
        VkImageCreateInfo info = rig_image_info(KIB);
        uint32_t* members[] = {&info.extent.width, &info.extent.height, &info.extent.depth,
                               &info.mipLevels, &info.arrayLayers};
        *members[i] = 0;
        CHECK_EQ(rig_try_image(rig, info, WITH(0)).result, BAD_ARGUMENT);
        CHECK_TOLD(rig, WARNING, "vmaCreateImage");
    }
    rig_close(rig);
}

TEST(finding_a_memory_type_takes_any_size_and_shows_the_driver_a_valid_one) {
    // The one version makes a resource to ask about, and the other does not.
    const uint32_t versions[] = {VK_API_VERSION_1_0, VK_API_VERSION_1_3};
    for (size_t i = 0; i < COUNT_OF(versions); ++i) {
        Rig* rig = rig_prepare(rig_plain_gpu(), &(SimOptions){versions[i]});
        CHECK_VK(rig_start(rig));
        uint32_t type;
        VkBufferCreateInfo buffer = rig_buffer_info(0);
        CHECK_VK(vmaFindMemoryTypeIndexForBufferInfo(rig->allocator, &buffer, &WITH(0), &type));
        buffer.size = UINT64_MAX;
        CHECK_VK(vmaFindMemoryTypeIndexForBufferInfo(rig->allocator, &buffer, &WITH(0), &type));
        VkImageCreateInfo image = rig_image_info(0);
        image.mipLevels = image.arrayLayers = 0;
        CHECK_VK(vmaFindMemoryTypeIndexForImageInfo(rig->allocator, &image, &WITH(0), &type));
        image.flags = VK_IMAGE_CREATE_DISJOINT_BIT;
        CHECK_EQ(vmaFindMemoryTypeIndexForImageInfo(rig->allocator, &image, &WITH(0), &type),
                 UNSUPPORTED);
        CHECK_TOLD(rig, MISUSE, "vmaFindMemoryTypeIndexForImageInfo", "DISJOINT");
        rig_close(rig);
    }
}

TEST(sizes_near_the_top_of_the_range_never_wrap_around) {
    // A margin, an atom and a granularity: everything that is added to a size.
    Rig* rig = rig_prepare(sim_gpu("mali-g76"), NULL);
    rig->config.margin = 64;
    rig->config.flags = VMAX_CONFIG_DETECT_CORRUPTION_BIT;
    CHECK_VK(rig_start(rig));
    VmaPool pools[] = {
        NULL,
        rig_pool(rig, (VmaPoolCreateInfo){.memoryTypeIndex = 1}),
        rig_pool(rig, (VmaPoolCreateInfo){.blockSize = MIB}),
        rig_pool(rig, (VmaPoolCreateInfo){.flags = VMA_POOL_CREATE_LINEAR_ALGORITHM_BIT}),
    };
    const VmaAllocationCreateFlags flags[] = {0, FLAG(NEVER_ALLOCATE), FLAG(WITHIN_BUDGET),
                                              FLAG(STRATEGY_MIN_OFFSET)};
    for (size_t p = 0; p < COUNT_OF(pools); ++p) {
        Resource resident = rig_buffer(rig, 100, WITH(.pool = pools[p]));
        for (size_t i = 0; i < COUNT_OF(HUGE_SIZES) * COUNT_OF(flags); ++i) {
            test_context("pool %d, case %d", (int)p, (int)i);
            VkDeviceSize size = HUGE_SIZES[i / COUNT_OF(flags)];
            VmaAllocationCreateInfo create = {flags[i % COUNT_OF(flags)], .pool = pools[p]};
            CHECK_EQ(rig_try_memory(rig, size, 4096, create).result, OUT_OF_MEMORY);
            CHECK_EQ(rig_try_buffer(rig, rig_buffer_info(size), create).result, OUT_OF_MEMORY);
            CHECK_EQ(messages_count(rig->messages), 2);
            messages_clear(rig->messages);
        }
        rig_release(rig, resident);
        vmaDestroyPool(rig->allocator, pools[p]);
    }
    for (size_t i = 0; i < COUNT_OF(HUGE_SIZES); ++i) {
        CHECK_EQ(try_pool(rig, (VmaPoolCreateInfo){.blockSize = HUGE_SIZES[i], .minBlockCount = 1}),
                 OUT_OF_MEMORY);
        VmaPool pool;
        CHECK_VK(vmaxGetDefaultPool(rig->allocator, 0, &pool));
        CHECK_EQ(vmaxReserveMemory(rig->allocator, pool, HUGE_SIZES[i]), OUT_OF_MEMORY);
    }
    rig_close(rig);
}

TEST(the_largest_alignment_lands_at_the_start_of_a_block) {
    Rig* rig = rig_open(rig_plain_gpu());
    Resource made[] = {rig_memory(rig, 100, WITH(0)),
                       rig_try_memory(rig, 100, 1ULL << 63, WITH(0))};
    CHECK_VK(made[1].result);
    CHECK_EQ(made[1].info.offset, 0);
    CHECK_NE(made[1].info.deviceMemory, made[0].info.deviceMemory);
    rig_release_all(rig, made, COUNT_OF(made));
    rig_close(rig);
}

TEST(alignments_that_are_no_power_of_two_are_refused) {
    Rig* rig = rig_open(rig_plain_gpu());
    CHECK_EQ(rig_try_memory(rig, KIB, 48, WITH(0)).result, BAD_ARGUMENT);
    CHECK_TOLD(rig, MISUSE, "vmaAllocateMemory", "48", "power of two");
    CHECK_EQ(rig_try_buffer(rig, rig_buffer_info(KIB), WITH(.minAlignment = 48)).result,
             BAD_ARGUMENT);
    // A caller built for VMA 3.3 has other bytes where this member is.
    CHECK_TOLD(rig, MISUSE, "vmaCreateBuffer", "minAlignment", "48", "3.3");
    CHECK_EQ(try_pool(rig, (VmaPoolCreateInfo){.minAllocationAlignment = 48}), BAD_ARGUMENT);
    CHECK_TOLD(rig, MISUSE, "vmaCreatePool", "48");

    VkBufferCreateInfo info = rig_buffer_info(KIB);
    VkBuffer buffer = STALE(VkBuffer);
    VmaAllocation allocation = STALE(VmaAllocation);
    CHECK_EQ(vmaCreateBufferWithAlignment(rig->allocator, &info, &WITH(0), 48, &buffer, &allocation,
                                          NULL),
             BAD_ARGUMENT);
    CHECK(!buffer && !allocation);
    CHECK_TOLD(rig, MISUSE, "vmaCreateBufferWithAlignment", "48");
    rig_close(rig);
}

TEST(memory_type_indices_out_of_range_are_refused) {
    Rig* rig = rig_open(rig_plain_gpu());
    const uint32_t indices[] = {1, 31, 32, 77, UINT32_MAX};
    for (size_t i = 0; i < COUNT_OF(indices); ++i) {
        CHECK_EQ(try_pool(rig, (VmaPoolCreateInfo){indices[i]}), UNSUPPORTED);
        CHECK_TOLD(rig, WARNING, "vmaCreatePool", "type");
        VmaPool pool = STALE(VmaPool);
        CHECK_NE(vmaxGetDefaultPool(rig->allocator, indices[i], &pool), VK_SUCCESS);
        CHECK_EQ(pool, NULL);
        CHECK_TOLD(rig, WARNING, "vmaxGetDefaultPool", "type");
        VkMemoryPropertyFlags flags = 1;
        vmaGetMemoryTypeProperties(rig->allocator, indices[i], &flags);
        CHECK_EQ(flags, 0);
        CHECK_TOLD(rig, MISUSE, "vmaGetMemoryTypeProperties", "type");
    }
    rig_close(rig);
}

TEST(a_usage_that_is_no_enumerator_is_refused) {
    Rig* rig = rig_open(rig_plain_gpu());
    VmaAllocationCreateInfo create = {.usage = (VmaMemoryUsage)4242};
    CHECK_EQ(rig_try_buffer(rig, rig_buffer_info(KIB), create).result, UNSUPPORTED);
    CHECK_TOLD(rig, MISUSE, "vmaCreateBuffer", "4242");
    uint32_t type = 0;
    CHECK_EQ(vmaFindMemoryTypeIndex(rig->allocator, 1, &create, &type), UNSUPPORTED);
    CHECK_EQ(type, UINT32_MAX);
    CHECK_TOLD(rig, MISUSE, "vmaFindMemoryTypeIndex", "4242");
    rig_close(rig);
}

TEST(contradictory_requests_are_refused) {
    Rig* rig = rig_open(rig_plain_gpu());
    VmaPool fixed = rig_pool(rig, (VmaPoolCreateInfo){.blockSize = MIB});
    const struct {
        VmaAllocationCreateInfo create;
        const char* cause;
    } requests[] = {
        {{FLAG(DEDICATED_MEMORY) | FLAG(NEVER_ALLOCATE)}, "NEVER_ALLOCATE"},
        {{FLAG(DEDICATED_MEMORY), .pool = fixed}, "edicated"},
        {{.usage = VMA_MEMORY_USAGE_AUTO}, "AUTO"},
    };
    for (size_t i = 0; i < COUNT_OF(requests); ++i) {
        CHECK_EQ(rig_try_memory(rig, KIB, 1, requests[i].create).result, UNSUPPORTED);
        CHECK_TOLD(rig, MISUSE, "vmaAllocateMemory", requests[i].cause);
    }
    CHECK_EQ(rig_try_memory(rig, KIB, 1, WITH(FLAG(UPPER_ADDRESS), .pool = fixed)).result,
             UNSUPPORTED);
    CHECK_TOLD(rig, WARNING, "vmaAllocateMemory", "UPPER_ADDRESS");
    CHECK_EQ(try_pool(rig, (VmaPoolCreateInfo){.minBlockCount = 7, .maxBlockCount = 5}),
             BAD_ARGUMENT);
    CHECK_TOLD(rig, WARNING, "vmaCreatePool", "7", "5");
    vmaDestroyPool(rig->allocator, fixed);
    rig_close(rig);
}

TEST(host_access_flags_that_vma_only_asserts_on_still_work) {
    const VmaAllocationCreateFlags flags[] = {
        FLAG(HOST_ACCESS_RANDOM) | FLAG(HOST_ACCESS_SEQUENTIAL_WRITE),
        FLAG(HOST_ACCESS_ALLOW_TRANSFER_INSTEAD),
        FLAG(MAPPED),
    };
    for (size_t i = 0; i < COUNT_OF(flags); ++i) {
        Rig* rig = rig_open(rig_plain_gpu());
        Resource buffer = rig_buffer(rig, KIB, WITH(flags[i], VMA_MEMORY_USAGE_AUTO));
        CHECK_TOLD(rig, WARNING, "vmaCreateBuffer", "HOST_ACCESS");
        CHECK_EQ(buffer.info.pMappedData != NULL, flags[i] == FLAG(MAPPED));
        rig_release(rig, buffer);
        rig_close(rig);
    }
}

TEST(unknown_flag_bits_are_ignored_with_a_warning) {
    enum { UNKNOWN = 0x1000000 };
    Rig* rig = rig_prepare(rig_plain_gpu(), NULL);
    rig->info.flags = UNKNOWN;
    CHECK_VK(rig_start(rig));
    CHECK_TOLD(rig, WARNING, "vmaCreateAllocator", "0x1000000");

    // The first request makes a block, so that the second could take the fast path.
    Resource made[] = {rig_buffer(rig, KIB, WITH(0)), rig_buffer(rig, KIB, WITH(UNKNOWN))};
    CHECK_TOLD(rig, WARNING, "vmaCreateBuffer", "0x1000000");
    rig_release_all(rig, made, COUNT_OF(made));

    CHECK_VK(try_pool(rig, (VmaPoolCreateInfo){.flags = UNKNOWN}));
    CHECK_TOLD(rig, WARNING, "vmaCreatePool", "0x1000000");
    VmaDefragmentationContext context;
    CHECK_VK(vmaBeginDefragmentation(rig->allocator, &(VmaDefragmentationInfo){UNKNOWN}, &context));
    CHECK_TOLD(rig, WARNING, "vmaBeginDefragmentation", "0x1000000");
    vmaEndDefragmentation(rig->allocator, context, NULL);

    VmaVirtualBlock block;
    CHECK_VK(
        vmaxCreateVirtualBlock(&(VmaVirtualBlockCreateInfo){KIB, UNKNOWN}, &rig->config, &block));
    CHECK_TOLD(rig, WARNING, "vmaCreateVirtualBlock", "0x1000000");
    CHECK_VK(try_virtual(block, (VmaVirtualAllocationCreateInfo){1, .flags = UNKNOWN}));
    CHECK_TOLD(rig, WARNING, "vmaVirtualAllocate", "0x1000000");
    vmaClearVirtualBlock(block);
    vmaDestroyVirtualBlock(block);
    rig_close(rig);
}

TEST(resources_that_the_allocator_cannot_serve_never_reach_a_bind) {
    Rig* rig = rig_open(rig_plain_gpu());
    VkBufferCreateInfo addressed = rig_buffer_info(KIB);
    addressed.usage |= VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT;
    CHECK_EQ(rig_try_buffer(rig, addressed, WITH(0)).result, BAD_ARGUMENT);
    CHECK_TOLD(rig, MISUSE, "vmaCreateBuffer", "DEVICE_ADDRESS");
    VkImageCreateInfo disjoint = rig_image_info(KIB);
    disjoint.flags = VK_IMAGE_CREATE_DISJOINT_BIT;
    CHECK_NE(rig_try_image(rig, disjoint, WITH(0)).result, VK_SUCCESS);
    CHECK_TOLD(rig, MISUSE, "vmaCreateImage", "DISJOINT");
    rig_close(rig);
}

TEST(a_bind_offset_past_the_allocation_is_refused) {
    Rig* rig = rig_open(rig_plain_gpu());
    Resource unbound = rig_buffer(rig, KIB, WITH(FLAG(DONT_BIND)));
    const VkDeviceSize offsets[] = {KIB, 4 * KIB, UINT64_MAX - 15};
    for (size_t i = 0; i < COUNT_OF(offsets); ++i) {
        CHECK_EQ(vmaBindBufferMemory2(rig->allocator, unbound.allocation, offsets[i],
                                      unbound.buffer, NULL),
                 BAD_ARGUMENT);
        CHECK_TOLD(rig, MISUSE, "vmaBindBufferMemory2", "1024");
    }
    CHECK_EQ(sim_calls(rig->sim, SIM_BIND), 0);
    rig_release(rig, unbound);
    rig_close(rig);
}

TEST(virtual_blocks_refuse_bad_sizes_alignments_and_flags) {
    Rig* rig = rig_prepare(rig_plain_gpu(), NULL);
    VmaVirtualBlock block = STALE(VmaVirtualBlock);
    CHECK_EQ(vmaxCreateVirtualBlock(&(VmaVirtualBlockCreateInfo){0}, &rig->config, &block),
             BAD_ARGUMENT);
    CHECK_EQ(block, NULL);
    CHECK_TOLD(rig, MISUSE, "vmaCreateVirtualBlock", "size");

    for (VmaVirtualBlockCreateFlags linear = 0; linear <= 1; ++linear) {
        VmaVirtualBlockCreateInfo info = {UINT64_MAX, linear};
        CHECK_VK(vmaxCreateVirtualBlock(&info, &rig->config, &block));
        CHECK_EQ(try_virtual(block, (VmaVirtualAllocationCreateInfo){0}), BAD_ARGUMENT);
        CHECK_TOLD(rig, MISUSE, "vmaVirtualAllocate", "size");
        CHECK_EQ(try_virtual(block, (VmaVirtualAllocationCreateInfo){1, 48}), BAD_ARGUMENT);
        CHECK_TOLD(rig, MISUSE, "vmaVirtualAllocate", "48");
        if (!linear) {
            VmaVirtualAllocationCreateInfo upper = {
                1, 1, VMA_VIRTUAL_ALLOCATION_CREATE_UPPER_ADDRESS_BIT};
            CHECK_NE(try_virtual(block, upper), VK_SUCCESS);
            CHECK_TOLD(rig, WARNING, "vmaVirtualAllocate", "UPPER_ADDRESS");
        }
        // Aligning what is left would pass 2^64.
        CHECK_VK(try_virtual(block, (VmaVirtualAllocationCreateInfo){UINT64_MAX - 10}));
        CHECK_EQ(try_virtual(block, (VmaVirtualAllocationCreateInfo){1, 16}), OUT_OF_MEMORY);
        CHECK_EQ(try_virtual(block, (VmaVirtualAllocationCreateInfo){UINT64_MAX, 2}),
                 OUT_OF_MEMORY);
        CHECK_VK(try_virtual(block, (VmaVirtualAllocationCreateInfo){10}));
        messages_clear(rig->messages);
        vmaClearVirtualBlock(block);
        vmaDestroyVirtualBlock(block);
    }
    rig_close(rig);
}
