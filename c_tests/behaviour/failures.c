// The error code of each failure. TRY also checks that handles are nulled and nothing is left.
#include "allocations.h"

static VkResult create_image(VkImageCreateInfo info) {
    VkImage image = (VkImage)1;
    VmaAllocation allocation = (VmaAllocation)1;
    const VkResult result =
        vmaCreateImage(allocator, &info, &(VmaAllocationCreateInfo){0}, &image, &allocation, NULL);
    CHECK(!image && !allocation);
    return result;
}

static VkResult try_pool(VmaPoolCreateInfo info) {
    VmaPool pool = (VmaPool)1;
    const VkResult result = vmaCreatePool(allocator, &info, &pool);
    CHECK_EQ(pool, NULL);
    messages_clear(messages);
    return result;
}

TEST(a_size_or_extent_of_zero_is_refused_before_the_driver_sees_it) {
    START();
    CHECK_EQ(TRY(0), BAD_ARGUMENT);
    CHECK_EQ(TRY(0, RAW), BAD_ARGUMENT);
    VkImageCreateInfo info;
    uint32_t* const members[] = {&info.extent.width, &info.extent.height, &info.extent.depth,
                                 &info.mipLevels, &info.arrayLayers};
    for (size_t i = 0; i < COUNT_OF(members); ++i) {
        info = image_info(KIB, VK_IMAGE_TILING_OPTIMAL, 0);
        *members[i] = 0;
        CHECK_EQ(create_image(info), BAD_ARGUMENT);
    }
    expect_complaint();
}

TEST(no_memory_type_is_sought_for_a_whole_disjoint_image) {
    const uint32_t versions[] = {VK_API_VERSION_1_1, VK_API_VERSION_1_3};
    for (size_t i = 0; i < COUNT_OF(versions); ++i) {
        START(.driver.api_version = versions[i]);
        VkImageCreateInfo info = image_info(KIB, VK_IMAGE_TILING_OPTIMAL, 0);
        info.flags = VK_IMAGE_CREATE_DISJOINT_BIT;
        const VmaAllocationCreateInfo any = {0};
        uint32_t type;
        CHECK_REFUSED(vmaFindMemoryTypeIndexForImageInfo(allocator, &info, &any, &type),
                      NOT_PRESENT);
    }
}

TEST(a_device_address_needs_the_allocator_flag) {
    START();
    CHECK_REFUSED(TRY(KIB, .resource_usage = VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT),
                  BAD_ARGUMENT);
}

TEST(dedicated_memory_contradicts_never_allocate_and_a_fixed_pool) {
    START();
    CHECK_REFUSED(TRY(KIB, .flags = DEDICATED | NEVER_ALLOCATE), NOT_PRESENT);
    const VmaPool fixed = POOL(.blockSize = MIB);
    CHECK_REFUSED(TRY(KIB, .flags = DEDICATED, .pool = fixed), NOT_PRESENT);
    sim_set_resource_rules(sim, &(SimResourceRules){.requires_dedicated = true});
    CHECK_REFUSED(TRY(KIB, .flags = NEVER_ALLOCATE), NOT_PRESENT);
    CHECK_REFUSED(TRY(KIB, .pool = fixed), NOT_PRESENT);
}

TEST(only_a_flexible_pool_passes_on_the_drivers_reason_for_refusing_memory) {
    START(DISCRETE);
    sim_inject(sim, (SimFault){SIM_ALLOCATE_MEMORY, 1, true, VK_ERROR_INVALID_EXTERNAL_HANDLE});
    for (Kind kind = BUFFER; kind <= RAW; ++kind) {
        CHECK_EQ(TRY(KIB, kind), OUT_OF_MEMORY);
        CHECK_EQ(TRY(KIB, kind, .flags = DEDICATED), OUT_OF_MEMORY);
    }
    CHECK_EQ(TRY(KIB, .pool = POOL(.blockSize = MIB)), OUT_OF_MEMORY);
    CHECK_EQ(TRY(KIB, .pool = POOL()), VK_ERROR_INVALID_EXTERNAL_HANDLE);
    CHECK_EQ(TRY(KIB, .pool = POOL(), .flags = DEDICATED), VK_ERROR_INVALID_EXTERNAL_HANDLE);
}

// Stands for another thread, whose block goes back to the driver while a request is being refused.
static void release_meanwhile(SimCall call, void* allocation) {
    if (call == SIM_ALLOCATE_MEMORY) {
        sim_set_hook(sim, NULL, NULL);
        release(allocation);
    }
}

static VkResult try_while_a_block_leaves(uint32_t type) {
    sim_set_hook(sim, release_meanwhile, TAKE(KIB, RAW, .flags = DEDICATED, .types = 1u << type));
    sim_inject(sim, (SimFault){SIM_ALLOCATE_MEMORY, 1});
    return TRY(KIB, RAW, .flags = DEDICATED, .types = 1 << WINDOW_TYPE);
}

TEST(a_refused_request_starts_again_only_for_blocks_that_could_be_in_its_way) {
    START(DISCRETE, .max_allocation_count = 8);
    CHECK_VK(try_while_a_block_leaves(WINDOW_TYPE));
    CHECK_EQ(try_while_a_block_leaves(UPLOAD_TYPE), OUT_OF_MEMORY);
    // Near the limit on their number, the blocks of any heap could.
    VmaAllocation crowd[5];
    TAKE_EACH(crowd, KIB, RAW, .flags = DEDICATED);
    CHECK_VK(try_while_a_block_leaves(UPLOAD_TYPE));
}

TEST(a_failed_create_or_bind_returns_the_drivers_error_and_frees_the_memory) {
    START();
    const VkResult error = VK_ERROR_INVALID_OPAQUE_CAPTURE_ADDRESS;
    const SimCall creations[] = {[BUFFER] = SIM_CREATE_BUFFER, [OPTIMAL_IMAGE] = SIM_CREATE_IMAGE};
    for (Kind kind = BUFFER; kind <= OPTIMAL_IMAGE; ++kind) {
        sim_inject(sim, (SimFault){creations[kind], 1, .result = error});
        CHECK_EQ(TRY(KIB, kind), error);
        sim_inject(sim, (SimFault){SIM_BIND, 1, .result = error});
        CHECK_EQ(TRY(KIB, kind, .flags = DEDICATED), error);
    }
    CHECK_EQ(sim_usage(sim).memories, 0);
}

TEST(a_failed_aliasing_bind_nulls_its_handle) {
    START();
    const VmaAllocation home = TAKE(KIB, RAW);
    const VkBufferCreateInfo wanted_buffer = buffer_info(KIB, 0);
    const VkImageCreateInfo wanted_image = image_info(KIB, VK_IMAGE_TILING_OPTIMAL, 0);
    VkBuffer buffer;
    VkImage image;
    sim_inject(sim, (SimFault){SIM_BIND, 1, .persistent = true});
    CHECK_EQ(vmaCreateAliasingBuffer(allocator, home, &wanted_buffer, &buffer), OUT_OF_MEMORY);
    CHECK_EQ(vmaCreateAliasingImage(allocator, home, &wanted_image, &image), OUT_OF_MEMORY);
    CHECK(!buffer && !image);
}

TEST(a_pool_needs_sane_block_counts_and_a_usable_type) {
    START("amd-navi10-radv");
    CHECK_EQ(try_pool((VmaPoolCreateInfo){.minBlockCount = 2, .maxBlockCount = 1}), BAD_ARGUMENT);
    CHECK_EQ(try_pool((VmaPoolCreateInfo){.memoryTypeIndex = 8}), NOT_PRESENT);
    CHECK_EQ(try_pool((VmaPoolCreateInfo){.memoryTypeIndex = 4}), NOT_PRESENT);
}

TEST(a_pool_whose_first_blocks_fail_returns_that_error_and_keeps_none) {
    START();
    sim_inject(sim, (SimFault){SIM_ALLOCATE_MEMORY, 3, .result = VK_ERROR_TOO_MANY_OBJECTS});
    CHECK_EQ(try_pool((VmaPoolCreateInfo){.blockSize = MIB, .minBlockCount = 3}),
             VK_ERROR_TOO_MANY_OBJECTS);
    CHECK_EQ(sim_usage(sim).memories, 0);
}

TEST(destroying_or_freeing_null_does_nothing) {
    START();
    TAKE(KIB);
    VmaVirtualBlock block;
    CHECK_VK(vmaCreateVirtualBlock(&(VmaVirtualBlockCreateInfo){1}, &block));
    vmaDestroyAllocator(NULL);
    vmaDestroyPool(allocator, NULL);
    vmaDestroyVirtualBlock(NULL);
    vmaVirtualFree(block, VK_NULL_HANDLE);
    vmaFreeMemory(allocator, NULL);
    vmaFreeMemoryPages(allocator, 2, (VmaAllocation[2]){0});
    vmaFreeStatsString(allocator, NULL);
    vmaFreeVirtualBlockStatsString(block, NULL);
    vmaDestroyBuffer(allocator, VK_NULL_HANDLE, NULL);
    vmaDestroyImage(allocator, VK_NULL_HANDLE, NULL);
    vmaDestroyVirtualBlock(block);
    CHECK_EQ(statistics_of(NULL).statistics.allocationCount, 1);
    CHECK_EQ(messages_count(messages), 0);
}

TEST(a_chain_that_the_driver_has_taken_is_not_offered_to_it_again) {
    START(.gpu = "mali-g76");
    const VkMemoryRequirements needs = {MIB, 1, UINT32_MAX};
    const VmaAllocationCreateInfo mapped = {VMA_ALLOCATION_CREATE_MAPPED_BIT,
                                            .requiredFlags = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT};
    VkMemoryDedicatedAllocateInfo chain = {VK_STRUCTURE_TYPE_MEMORY_DEDICATED_ALLOCATE_INFO};
    VmaAllocation allocation;
    sim_inject(sim, (SimFault){SIM_MAP_MEMORY, 1});
    CHECK_EQ(vmaAllocateDedicatedMemory(allocator, &needs, &mapped, &chain, &allocation, NULL),
             VK_ERROR_MEMORY_MAP_FAILED);
    CHECK_EQ(sim_calls(sim, SIM_ALLOCATE_MEMORY), 1);
    messages_clear(messages);
}

TEST(a_heap_that_has_refused_gives_up_every_block_that_empties_later) {
    START(.info.pHeapSizeLimit = &(VkDeviceSize){4 * MIB});
    const VmaPool other = POOL(.blockSize = 2 * MIB);
    for (int round = 0; round < 3; ++round) {
        const VmaAllocation tenant = TAKE(KIB, .pool = other);
        CHECK_EQ(TRY(3 * MIB), OUT_OF_MEMORY);
        CHECK_EQ(TRY(3 * MIB), OUT_OF_MEMORY);
        release(tenant);
        CHECK_EQ(blocks_in(other), 1);
        release(TAKE(3 * MIB));
        CHECK_EQ(blocks_in(other), 0);
    }
}
