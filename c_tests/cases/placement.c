// Where allocations land: rings, atoms, granularity pages and huge virtual sizes.
#include "resources.h"

TEST(a_ring_wraps_with_exact_statistics_and_empties_whole) {
    enum { LIVE = 4 };
    START(.heap_size = GIB, .strict = true);
    VmaPool pool = new_pool((VmaPoolCreateInfo){
        .flags = VMA_POOL_CREATE_LINEAR_ALGORITHM_BIT, .blockSize = 16 * MIB, .maxBlockCount = 1});
    Resource ring[LIVE] = {0};
    for (unsigned turn = 0; turn < 23; ++turn) {
        test_context("turn %u", turn);
        destroy(ring[turn % LIVE]);
        ring[turn % LIVE] = new_buffer(3 * MIB, WITH(.pool = pool));
        CHECK_EQ(ring[turn % LIVE].info.offset, turn % 5 * 3 * MIB);

        VmaStatistics counted;
        VmaDetailedStatistics walked;
        vmaGetPoolStatistics(allocator, pool, &counted);
        vmaCalculatePoolStatistics(allocator, pool, &walked);
        CHECK_EQ(counted.allocationCount, turn < LIVE ? turn + 1 : LIVE);
        CHECK_EQ(counted.allocationBytes, counted.allocationCount * 3 * MIB);
        CHECK_EQ(memcmp(&counted, &walked.statistics, sizeof counted), 0);
    }
    destroy_each(ring, LIVE);
    CHECK_EQ(try_memory(17 * MIB, 1, WITH(.pool = pool)).result, VK_ERROR_OUT_OF_DEVICE_MEMORY);
    Resource whole = new_buffer(16 * MIB, WITH(.pool = pool));
    CHECK_EQ(whole.info.offset, 0);
    destroy(whole);
    vmaDestroyPool(allocator, pool);
}

static void check_flushed(Resource resource, VkDeviceSize offset, VkDeviceSize size) {
    VkMappedMemoryRange range;
    CHECK_EQ(sim_last_ranges(sim, &range, 1), 1);
    CHECK_EQ(range.memory, resource.info.deviceMemory);
    CHECK_EQ(range.offset, resource.info.offset + offset);
    CHECK_EQ(range.size, size);
}

TEST(non_coherent_neighbours_keep_to_their_own_atoms) {
    SimGpu gpu = sim_gpu_with_one_type(GIB, VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT);
    gpu.atom_size = 128;
    START(.custom_gpu = &gpu, .strict = true);
    Resource all[] = {
        new_buffer(40, WITH(0)),
        new_buffer(40, WITH(0)),
        new_buffer(1000, WITH(.flags = VMA_ALLOCATION_CREATE_DEDICATED_MEMORY_BIT)),
    };
    CHECK_EQ(all[0].info.deviceMemory, all[1].info.deviceMemory);
    CHECK_NE(all[0].info.offset / 128, all[1].info.offset / 128);

    unsigned char source[1000];
    for (size_t i = 0; i < COUNT_OF(all); ++i) {
        test_context("allocation %d", (int)i);
        VmaAllocation allocation = all[i].allocation;
        VkDeviceSize widened = all[i].info.size == 40 ? 128 : 1000;
        void* bytes;
        CHECK_VK(vmaMapMemory(allocator, allocation, &bytes));
        CHECK_VK(vmaFlushAllocation(allocator, allocation, 3, 7));
        check_flushed(all[i], 0, 128);
        CHECK_VK(vmaFlushAllocation(allocator, allocation, 0, VK_WHOLE_SIZE));
        check_flushed(all[i], 0, widened);
        vmaUnmapMemory(allocator, allocation);

        // The driver loses what is not flushed before the unmap.
        memset(source, (int)i + 1, sizeof source);
        CHECK_VK(vmaCopyMemoryToAllocation(allocator, source, allocation, 0, all[i].info.size));
        check_flushed(all[i], 0, widened);
    }
    for (size_t i = 0; i < COUNT_OF(all); ++i) {
        check_stamp(all[i].allocation, (unsigned char)(i + 1));
    }
    destroy_each(all, COUNT_OF(all));
}

TEST(an_image_shares_no_page_with_the_buffers_around_a_gap) {
    enum { PAGE = 4096, PER_PAGE = PAGE / 256 };
    const VmaAllocationCreateFlags strategies[] = {0, VMA_ALLOCATION_CREATE_STRATEGY_MIN_MEMORY_BIT,
                                                   VMA_ALLOCATION_CREATE_STRATEGY_MIN_TIME_BIT,
                                                   VMA_ALLOCATION_CREATE_STRATEGY_MIN_OFFSET_BIT};
    for (size_t s = 0; s < COUNT_OF(strategies); ++s) {
        SimGpu gpu = sim_gpu_with_one_type(GIB, PLAIN_MEMORY);
        gpu.granularity = PAGE;
        START(.custom_gpu = &gpu, .strict = true);
        Resource buffers[3 * PER_PAGE];
        for (size_t i = 0; i < COUNT_OF(buffers); ++i) {
            buffers[i] = new_buffer(256, WITH(0));
            CHECK_EQ(buffers[i].info.offset, i * 256);
        }
        for (size_t i = 1; i < 2 * PER_PAGE - 1; ++i) {
            destroy(buffers[i]);
            buffers[i] = (Resource){0};
        }
        Resource image = new_image(256, WITH(.flags = strategies[s]));
        CHECK_EQ(image.info.deviceMemory, buffers[0].info.deviceMemory);
        CHECK_GE(image.info.offset, 3 * PAGE);
        destroy(image);
        destroy_each(buffers, COUNT_OF(buffers));
    }
}

static VkResult take(VmaVirtualBlock block, VkDeviceSize size, VmaVirtualAllocation* allocation,
                     VkDeviceSize* offset) {
    VmaVirtualAllocationCreateInfo info = {.size = size, .alignment = 2};
    return vmaVirtualAllocate(block, &info, allocation, offset);
}

TEST(virtual_blocks_find_every_gap_at_any_scale) {
    for (unsigned shift = 0; shift <= 32; shift += 32) {
        const VkDeviceSize unit = 1ULL << shift, total = 50331648 * unit;
        VmaVirtualBlock block;
        CHECK_VK(vmaCreateVirtualBlock(&(VmaVirtualBlockCreateInfo){.size = total}, &block));
        VmaVirtualAllocation first, second, third, rest, none;
        VkDeviceSize offset;
        CHECK_VK(take(block, 576 * unit, &first, &offset));
        CHECK_EQ(offset, 0);
        CHECK_VK(take(block, 648 * unit, &second, &offset));
        CHECK_EQ(offset, 576 * unit);
        vmaVirtualFree(block, first);
        CHECK_VK(take(block, 720 * unit, &third, &offset));
        CHECK_EQ(offset, (576 + 648) * unit);

        // With the end taken, only the inner gap is left.
        CHECK_VK(take(block, total - (576 + 648 + 720) * unit, &rest, &offset));
        CHECK_EQ(take(block, 576 * unit + 1, &none, &offset), VK_ERROR_OUT_OF_DEVICE_MEMORY);
        CHECK_VK(take(block, 576 * unit, &first, &offset));
        CHECK_EQ(offset, 0);

        vmaVirtualFree(block, second);
        vmaVirtualFree(block, rest);
        vmaVirtualFree(block, first);
        vmaVirtualFree(block, third);
        CHECK(vmaIsVirtualBlockEmpty(block));
        CHECK_VK(take(block, total, &first, &offset));
        vmaVirtualFree(block, first);
        vmaDestroyVirtualBlock(block);
    }
}
