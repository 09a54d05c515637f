// The macros of engine_macros.h reach the library, from an implementation file in a static library
// that nothing refers to but by VMA's own names.

#include "fixture.h"

static VkDeviceSize distance(VmaAllocationInfo first, VmaAllocationInfo second) {
    CHECK_EQ(first.deviceMemory, second.deviceMemory);
    return second.offset > first.offset ? second.offset - first.offset
                                        : first.offset - second.offset;
}

TEST(margin_and_minimum_alignment_keep_neighbours_apart) {
    Fixture f = start();
    Buffer first = mapped_buffer(f.allocator, 512);
    Buffer second = mapped_buffer(f.allocator, 512);
    // The margin alone would make it 576, and the alignment alone 512.
    CHECK_EQ(distance(first.info, second.info), 1024);
    destroy_buffer(f.allocator, first);
    destroy_buffer(f.allocator, second);
    stop(f);
}

TEST(allocations_are_filled_and_an_overrun_is_detected) {
    Fixture f = start();
    Buffer buffer = mapped_buffer(f.allocator, 256);
    unsigned char* bytes = buffer.info.pMappedData;
    CHECK_EQ(bytes[255], 0xDC);
    CHECK_VK(vmaCheckCorruption(f.allocator, ~0u));
    bytes[256] ^= 1;
    CHECK_EQ(vmaCheckCorruption(f.allocator, ~0u), VK_ERROR_UNKNOWN);
    bytes[256] ^= 1;
    destroy_buffer(f.allocator, buffer);
    stop(f);
}

TEST(granularity_is_raised) {
    Fixture f = start();
    const VkMemoryRequirements needs = {.size = 16, .alignment = 16, .memoryTypeBits = 1};
    const VmaAllocationCreateInfo request = {0};
    VmaAllocation pages[2];
    VmaAllocationInfo infos[2];
    CHECK_VK(vmaAllocateMemoryPages(f.allocator, &needs, &request, 2, pages, infos));
    CHECK_EQ(distance(infos[0], infos[1]), 8192);
    vmaFreeMemoryPages(f.allocator, 2, pages);
    stop(f);
}

TEST(block_sizes_follow_both_macros) {
    // Small by default, where blocks would grow to 64 MiB.
    SimGpu gpu = plain_gpu();
    gpu.heaps[0].size = 512 * MIB;
    Fixture f = start_on(gpu);
    Buffer buffers[128];
    VkDeviceSize largest = 0;
    for (size_t i = 0; i < COUNT_OF(buffers); i++) {
        buffers[i] = mapped_buffer(f.allocator, 100 * KIB);
        VkDeviceSize size = sim_memory_info(f.sim, buffers[i].info.deviceMemory).size;
        largest = size > largest ? size : largest;
    }
    CHECK_EQ(largest, 1 * MIB);
    for (size_t i = 0; i < COUNT_OF(buffers); i++) {
        destroy_buffer(f.allocator, buffers[i]);
    }
    stop(f);
}
