// Mapping, flushing, invalidating and copying.
#include "allocations.h"

static const VkFlags BOTH_HOMES[] = {0, DEDICATED};

static unsigned char* map(VmaAllocation allocation) {
    void* data;
    CHECK_VK(vmaMapMemory(allocator, allocation, &data));
    return data;
}

static void start_without_coherence(void) {
    START(.custom_gpu = one_type(VISIBLE | CACHED), .atom_size = 64);
}

TEST(a_mapping_points_at_the_allocations_first_byte_beside_its_neighbours) {
    START();
    VmaAllocation three[3];
    TAKE_EACH(three, 100);
    for (size_t i = 0; i < 3; ++i) {
        CHECK_EQ(map(three[i]), bytes_of(three[i]));
    }
    CHECK_EQ(sim_calls(sim, SIM_MAP_MEMORY), 1);
    for (size_t i = 0; i < 3; ++i) {
        CHECK(block_of(three[i]).mapped);
        vmaUnmapMemory(allocator, three[i]);
    }
}

TEST(mappings_nest_255_deep_with_one_pointer) {
    START();
    for (size_t home = 0; home < COUNT_OF(BOTH_HOMES); ++home) {
        const VmaAllocation allocation = TAKE(KIB, .flags = BOTH_HOMES[home]);
        for (int depth = 0; depth < 255; ++depth) {
            CHECK_EQ(map(allocation), bytes_of(allocation));
        }
        for (int depth = 0; depth < 255; ++depth) {
            CHECK_EQ(info_of(allocation).pMappedData, bytes_of(allocation));
            vmaUnmapMemory(allocator, allocation);
        }
        CHECK_EQ(info_of(allocation).pMappedData, NULL);
    }
}

TEST(an_unmapped_allocation_has_no_pointer_even_in_a_mapped_block) {
    START();
    const VmaAllocation mapped = TAKE(KIB, .flags = MAPPED);
    const VmaAllocation plain = TAKE(KIB);
    CHECK_EQ(memory_of(plain), memory_of(mapped));
    for (int round = 0; round < 50; ++round) {
        CHECK_EQ(info_of(plain).pMappedData, NULL);
        map(plain);
        vmaUnmapMemory(allocator, plain);
    }
}

TEST(a_persistent_mapping_outlasts_extra_pairs) {
    START();
    for (size_t home = 0; home < COUNT_OF(BOTH_HOMES); ++home) {
        const VmaAllocation allocation = TAKE(KIB, .flags = MAPPED | BOTH_HOMES[home]);
        CHECK_EQ(map(allocation), info_of(allocation).pMappedData);
        vmaUnmapMemory(allocator, allocation);
        CHECK_EQ(info_of(allocation).pMappedData, bytes_of(allocation));
        CHECK(block_of(allocation).mapped);
    }
}

TEST(memory_that_is_not_visible_ignores_the_mapped_flag_and_refuses_a_map) {
    START(.custom_gpu = one_type(LOCAL));
    for (size_t home = 0; home < COUNT_OF(BOTH_HOMES); ++home) {
        const VmaAllocation allocation = TAKE(KIB, .flags = MAPPED | BOTH_HOMES[home]);
        CHECK_EQ(info_of(allocation).pMappedData, NULL);
        void* data;
        CHECK_REFUSED(vmaMapMemory(allocator, allocation, &data), VK_ERROR_MEMORY_MAP_FAILED);
    }
}

TEST(a_block_is_mapped_only_on_demand_so_the_caller_may_map_it) {
    START();
    for (size_t home = 0; home < COUNT_OF(BOTH_HOMES); ++home) {
        const VmaAllocation allocation =
            TAKE(KIB, .usage = VMA_MEMORY_USAGE_AUTO, .flags = RANDOM_ACCESS | BOTH_HOMES[home]);
        CHECK(!block_of(allocation).mapped);
        map(allocation);
        vmaUnmapMemory(allocator, allocation);
        CHECK(!block_of(allocation).mapped);
    }
}

static uint64_t driver_maps_for_100_pairs(VkFlags flags) {
    const VmaAllocation allocation = TAKE(KIB, .flags = flags);
    for (int round = 0; round < 100; ++round) {
        map(allocation);
        vmaUnmapMemory(allocator, allocation);
    }
    return sim_calls(sim, SIM_MAP_MEMORY);
}

TEST(a_shared_block_that_is_mapped_again_and_again_stays_mapped) {
    START();
    CHECK_LT(driver_maps_for_100_pairs(0), 10);
}

TEST(dedicated_memory_never_stays_mapped) {
    START();
    CHECK_EQ(driver_maps_for_100_pairs(DEDICATED), 100);
    CHECK_EQ(sim_usage(sim).mapped_memories, 0);
}

TEST(without_hysteresis_no_block_stays_mapped) {
    START(.config.flags = VMAX_CONFIG_NO_MAPPING_HYSTERESIS_BIT);
    CHECK_EQ(driver_maps_for_100_pairs(0), 100);
    release(TAKE(KIB, .flags = MAPPED));
    CHECK_EQ(sim_usage(sim).mapped_memories, 0);
}

static uint64_t synchronising_calls(void) {
    return sim_calls(sim, SIM_FLUSH) + sim_calls(sim, SIM_INVALIDATE);
}

TEST(coherent_and_invisible_memory_is_flushed_without_a_call) {
    const VkFlags types[] = {VISIBLE | COHERENT, LOCAL};
    for (size_t i = 0; i < COUNT_OF(types); ++i) {
        START(.custom_gpu = one_type(types[i]));
        const VmaAllocation allocation = TAKE(KIB, .flags = MAPPED);
        CHECK_VK(vmaFlushAllocation(allocator, allocation, 0, VK_WHOLE_SIZE));
        CHECK_VK(vmaInvalidateAllocation(allocator, allocation, 0, VK_WHOLE_SIZE));
        CHECK_VK(vmaFlushAllocations(allocator, 1, &allocation, NULL, NULL));
        CHECK_VK(vmaInvalidateAllocations(allocator, 1, &allocation, NULL, NULL));
        CHECK_EQ(synchronising_calls(), 0);
    }
}

TEST(empty_ranges_and_mapping_itself_flush_nothing) {
    start_without_coherence();
    const VmaAllocation allocation = TAKE(KIB);
    map(allocation);
    CHECK_VK(vmaFlushAllocation(allocator, allocation, 10, 0));
    CHECK_VK(vmaInvalidateAllocation(allocator, allocation, 10, 0));
    CHECK_VK(vmaFlushAllocations(allocator, 0, NULL, NULL, NULL));
    CHECK_VK(vmaInvalidateAllocations(allocator, 0, NULL, NULL, NULL));
    vmaUnmapMemory(allocator, allocation);
    char byte = 0;
    CHECK_VK(vmaCopyMemoryToAllocation(allocator, &byte, allocation, 0, 0));
    CHECK_VK(vmaCopyAllocationToMemory(allocator, allocation, 0, &byte, 0));
    CHECK_EQ(synchronising_calls(), 0);
}

static void check_range(uint32_t index, VmaAllocation allocation, VkDeviceSize begin,
                        VkDeviceSize end) {
    VkMappedMemoryRange ranges[4];
    CHECK_GT(sim_last_ranges(sim, ranges, COUNT_OF(ranges)), index);
    CHECK_EQ(ranges[index].memory, memory_of(allocation));
    CHECK_EQ(ranges[index].offset, begin);
    CHECK_EQ(ranges[index].offset + ranges[index].size, end);
}

TEST(ranges_are_relative_widen_to_atoms_and_stop_at_the_blocks_end) {
    start_without_coherence();
    const VmaPool pool = POOL(.blockSize = 500);
    const VmaAllocation first = TAKE(200, .pool = pool, .flags = MAPPED);
    const VmaAllocation last = TAKE(244, .pool = pool, .flags = MAPPED);
    const VmaAllocation dedicated = TAKE(100, .flags = MAPPED | DEDICATED);
    const struct {
        VmaAllocation allocation;
        VkDeviceSize offset, size, begin, end;
    } rows[] = {
        {first, 0, VK_WHOLE_SIZE, 0, 256},
        {first, 63, 2, 0, 128},
        {first, 64, 64, 64, 128},
        {last, 70, 1, 320, 384},
        {last, 130, VK_WHOLE_SIZE, 384, 500},
        {dedicated, 3, 6, 0, 64},
        {dedicated, 65, VK_WHOLE_SIZE, 64, 100},
    };
    for (size_t i = 0; i < COUNT_OF(rows); ++i) {
        test_context("row %zu", i);
        CHECK_VK(vmaFlushAllocation(allocator, rows[i].allocation, rows[i].offset, rows[i].size));
        check_range(0, rows[i].allocation, rows[i].begin, rows[i].end);
    }
    for (size_t i = 0; i < COUNT_OF(rows); ++i) {
        CHECK_VK(
            vmaInvalidateAllocation(allocator, rows[i].allocation, rows[i].offset, rows[i].size));
        check_range(0, rows[i].allocation, rows[i].begin, rows[i].end);
    }
    CHECK_EQ(sim_calls(sim, SIM_FLUSH), COUNT_OF(rows));
    CHECK_EQ(sim_calls(sim, SIM_INVALIDATE), COUNT_OF(rows));
}

TEST(the_plural_forms_make_one_call_with_whole_ranges_by_default) {
    start_without_coherence();
    VmaAllocation many[100];
    TAKE_EACH(many, 256, .flags = MAPPED);
    CHECK_VK(vmaFlushAllocations(allocator, 100, many, NULL, NULL));
    CHECK_EQ(sim_calls(sim, SIM_FLUSH), 1);
    CHECK_EQ(sim_last_ranges(sim, &(VkMappedMemoryRange){0}, 1), 100);
    check_range(2, many[2], 512, 768);

    const VkDeviceSize offsets[] = {64, 0, 128}, sizes[] = {1, 0, VK_WHOLE_SIZE};
    CHECK_VK(vmaInvalidateAllocations(allocator, 3, many, offsets, sizes));
    CHECK_EQ(sim_calls(sim, SIM_INVALIDATE), 1);
    check_range(0, many[0], 64, 128);
    check_range(1, many[2], 640, 768);
}

TEST(copies_reach_the_device_and_come_back_without_coherence) {
    const VkFlags flags[] = {0, DEDICATED, MAPPED};
    for (size_t i = 0; i < COUNT_OF(flags); ++i) {
        start_without_coherence();
        TAKE(100);
        const VmaAllocation allocation = TAKE(KIB, .flags = flags[i]);
        CHECK_VK(vmaCopyMemoryToAllocation(allocator, "upload", allocation, 125, 7));
        CHECK_STR_EQ((char*)bytes_of(allocation) + 125, "upload");

        char text[9];
        memcpy(bytes_of(allocation) + 700, "download", 9);
        CHECK_VK(vmaCopyAllocationToMemory(allocator, allocation, 700, text, 9));
        CHECK_STR_EQ(text, "download");
        CHECK_EQ(info_of(allocation).pMappedData != NULL, flags[i] == MAPPED);
    }
}

TEST(a_failed_map_flush_or_invalidate_returns_its_error_and_leaves_no_mapping) {
    start_without_coherence();
    const VmaAllocation allocation = TAKE(KIB, .flags = DEDICATED);
    char byte = 0;
    void* data;
    sim_inject(sim, (SimFault){SIM_MAP_MEMORY, 1});
    CHECK_EQ(vmaMapMemory(allocator, allocation, &data), VK_ERROR_MEMORY_MAP_FAILED);
    sim_inject(sim, (SimFault){SIM_INVALIDATE, 1, .result = VK_ERROR_OUT_OF_HOST_MEMORY});
    CHECK_EQ(vmaCopyAllocationToMemory(allocator, allocation, 0, &byte, 1),
             VK_ERROR_OUT_OF_HOST_MEMORY);
    sim_inject(sim, (SimFault){SIM_FLUSH, 1, .result = VK_ERROR_OUT_OF_HOST_MEMORY});
    CHECK_EQ(vmaCopyMemoryToAllocation(allocator, &byte, allocation, 0, 1),
             VK_ERROR_OUT_OF_HOST_MEMORY);
    CHECK_EQ(info_of(allocation).pMappedData, NULL);
    CHECK(!block_of(allocation).mapped);
}

static bool stays_mapped_after_a_visit(VmaAllocation allocation) {
    void* bytes;
    CHECK_VK(vmaMapMemory(allocator, allocation, &bytes));
    vmaUnmapMemory(allocator, allocation);
    return block_of(allocation).mapped;
}

// Turnip keeps a pointer from the bind of such an image, which vkUnmapMemory would take away.
TEST(a_block_is_never_unmapped_once_it_has_an_image_that_the_driver_accesses_on_the_host) {
    const VkFlags usages[] = {VK_IMAGE_USAGE_HOST_TRANSFER_BIT_EXT,
                              VK_IMAGE_USAGE_FRAGMENT_DENSITY_MAP_BIT_EXT};
    for (size_t i = 0; i < COUNT_OF(usages); ++i) {
        START(.config.flags = VMAX_CONFIG_NO_MAPPING_HYSTERESIS_BIT);
        const VmaAllocation neighbour = TAKE(KIB);
        TAKE(KIB, OPTIMAL_IMAGE);
        CHECK(!stays_mapped_after_a_visit(neighbour));
        CHECK_EQ(memory_of(TAKE(KIB, OPTIMAL_IMAGE, .resource_usage = usages[i])),
                 memory_of(neighbour));
        CHECK(stays_mapped_after_a_visit(neighbour));
    }
}

TEST(a_mapping_that_is_open_while_such_an_image_is_bound_outlasts_its_holder) {
    START();
    const VmaAllocation neighbour = TAKE(KIB, .flags = MAPPED);
    const VmaAllocation image =
        TAKE(KIB, OPTIMAL_IMAGE, .resource_usage = VK_IMAGE_USAGE_HOST_TRANSFER_BIT_EXT);
    release(neighbour);
    CHECK(block_of(image).mapped);
}

TEST(an_image_of_unknown_usage_is_taken_for_such_an_image) {
    START();
    const VmaAllocation memory = TAKE(KIB, RAW, .alignment = 256);
    const VkImageCreateInfo info = image_info(KIB, VK_IMAGE_TILING_OPTIMAL, 0);
    VkImage image;
    CHECK_VK(SIM_FN(vkCreateImage)(sim_device(sim), &info, NULL, &image));
    CHECK_VK(vmaBindImageMemory(allocator, memory, image));
    CHECK(stays_mapped_after_a_visit(TAKE(KIB)));
    vmaDestroyImage(allocator, image, NULL);
}
