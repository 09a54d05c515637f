// Maps, flushes and copies that break the rules.
#include "resources.h"

// The Mali-G76's types.
enum { COHERENT = 1 << 0, NON_COHERENT = 1 << 1, NOT_VISIBLE = 1 << 2 };

// Runs `body` with 1,000 bytes in a shared block, and again in a dedicated one.
static void on_both_kinds(uint32_t type_bits, void (*body)(VmaAllocation)) {
    for (VmaAllocationCreateFlags dedicated = 0; dedicated <= 1; ++dedicated) {
        test_context(dedicated ? "dedicated" : "shared");
        START("mali-g76", .strict = true);
        Resource memory = new_memory(1000, WITH(dedicated, .memoryTypeBits = type_bits));
        body(memory.allocation);
        CHECK_EQ(info_of(memory.allocation).pMappedData, NULL);
        destroy(memory);
        finish();
    }
}

static void map_what_is_not_visible(VmaAllocation allocation) {
    void* bytes = STALE(void*);
    CHECK_EQ(vmaMapMemory(allocator, allocation, &bytes), VK_ERROR_MEMORY_MAP_FAILED);
    CHECK_EQ(bytes, NULL);
    CHECK_TOLD(WARNING, "vmaMapMemory", "type 2");
    char byte = 0;
    CHECK_EQ(vmaCopyMemoryToAllocation(allocator, &byte, allocation, 0, 1),
             VK_ERROR_MEMORY_MAP_FAILED);
    CHECK_TOLD(WARNING, "vmaCopyMemoryToAllocation", "type 2");
    CHECK_EQ(vmaCopyAllocationToMemory(allocator, allocation, 0, &byte, 1),
             VK_ERROR_MEMORY_MAP_FAILED);
    CHECK_TOLD(WARNING, "vmaCopyAllocationToMemory", "type 2");
}

TEST(memory_that_is_not_host_visible_is_never_mapped) {
    on_both_kinds(NOT_VISIBLE, map_what_is_not_visible);
}

TEST(an_extra_unmap_takes_no_mapping_from_anyone) {
    START(.heap_size = GIB, .strict = true);
    Resource made[] = {new_buffer(KIB, WITH(VMA_ALLOCATION_CREATE_MAPPED_BIT)),
                       new_buffer(KIB, WITH(0))};
    for (size_t i = 0; i < COUNT_OF(made); ++i) {
        vmaUnmapMemory(allocator, made[i].allocation);
        CHECK_TOLD(MISUSE, "vmaUnmapMemory");
        CHECK_EQ(info_of(made[i].allocation).pMappedData, made[i].info.pMappedData);
    }
    CHECK_EQ(sim_calls(sim, SIM_UNMAP_MEMORY), 0);
    destroy_each(made, COUNT_OF(made));
}

// Past 2^8, where VMA stops, and 2^16. A counter that wrapped would unmap too early.
static void map_very_deeply(VmaAllocation allocation) {
    void *first, *bytes;
    CHECK_VK(vmaMapMemory(allocator, allocation, &first));
    unsigned depth = 1;
    VkResult result = VK_SUCCESS;
    while (depth < 70000 && (result = vmaMapMemory(allocator, allocation, &bytes)) == VK_SUCCESS) {
        CHECK_EQ(bytes, first);
        ++depth;
    }
    CHECK_GE(depth, 255);
    if (result != VK_SUCCESS) {
        CHECK_EQ(result, VK_ERROR_MEMORY_MAP_FAILED);
        CHECK_TOLD(MISUSE, "vmaMapMemory");
    }
    while (depth-- > 0) {
        CHECK_EQ(info_of(allocation).pMappedData, first);
        vmaUnmapMemory(allocator, allocation);
    }
}

TEST(very_deep_maps_nest_or_are_refused_but_never_wrap) {
    on_both_kinds(COHERENT, map_very_deeply);
}

static const struct {
    VkDeviceSize offset, size;
} PAST_THE_END[] = {{0, 1001},       {999, 2},           {1001, 1}, {2000, VK_WHOLE_SIZE},
                    {UINT64_MAX, 2}, {8, UINT64_MAX - 4}};

static void flush_past_the_end(VmaAllocation allocation) {
    void* bytes;
    CHECK_VK(vmaMapMemory(allocator, allocation, &bytes));
    for (size_t i = 0; i < COUNT_OF(PAST_THE_END); ++i) {
        VkDeviceSize offset = PAST_THE_END[i].offset, size = PAST_THE_END[i].size;
        const uint64_t calls = sim_calls(sim, SIM_FLUSH) + sim_calls(sim, SIM_INVALIDATE);
        unsigned char* last = (unsigned char*)bytes + 999;
        *last = (unsigned char)(i + 1);
        CHECK_VK(vmaFlushAllocation(allocator, allocation, offset, size));
        CHECK_TOLD(WARNING, "vmaFlushAllocation", "1000");
        CHECK_EQ(bytes_of(allocation)[999] == *last, offset < 1000);
        CHECK_VK(vmaInvalidateAllocations(allocator, 1, &allocation, &offset, &size));
        CHECK_TOLD(WARNING, "vmaInvalidateAllocations", "1000");
        CHECK_EQ(sim_calls(sim, SIM_FLUSH) + sim_calls(sim, SIM_INVALIDATE),
                 calls + (offset < 1000 ? 2 : 0));
    }
    vmaUnmapMemory(allocator, allocation);
}

TEST(flushes_past_the_end_stop_there_with_a_warning) {
    on_both_kinds(NON_COHERENT, flush_past_the_end);
}

static void copy_past_the_end(VmaAllocation allocation) {
    unsigned char host[1001];
    memset(host, 2, sizeof host);
    stamp(allocation, 1);
    for (size_t i = 0; i < COUNT_OF(PAST_THE_END); ++i) {
        VkDeviceSize offset = PAST_THE_END[i].offset, size = PAST_THE_END[i].size;
        CHECK_EQ(vmaCopyMemoryToAllocation(allocator, host, allocation, offset, size),
                 VK_ERROR_INITIALIZATION_FAILED);
        CHECK_TOLD(MISUSE, "vmaCopyMemoryToAllocation", "1000");
        CHECK_EQ(vmaCopyAllocationToMemory(allocator, allocation, offset, host, size),
                 VK_ERROR_INITIALIZATION_FAILED);
        CHECK_TOLD(MISUSE, "vmaCopyAllocationToMemory", "1000");
    }
    check_stamp(allocation, 1);
    CHECK_EQ(host[0], 2);
}

TEST(copies_past_the_end_are_refused_and_copy_nothing) {
    on_both_kinds(COHERENT, copy_past_the_end);
}

// ---- Misuse that works in a release build of VMA, and that shipped programs depend on ----

TEST(mapping_without_a_host_access_flag_works_with_one_warning) {
    START(.heap_size = GIB, .strict = true);
    Resource buffer = new_buffer(KIB, WITH(.usage = VMA_MEMORY_USAGE_AUTO));
    void* bytes;
    CHECK_VK(vmaMapMemory(allocator, buffer.allocation, &bytes));
    CHECK_TOLD(WARNING, "vmaMapMemory", "HOST_ACCESS");
    CHECK_EQ(bytes, bytes_of(buffer.allocation));
    vmaUnmapMemory(allocator, buffer.allocation);
    destroy(buffer);
}

TEST(freeing_while_mapped_works_with_one_warning) {
    for (VmaAllocationCreateFlags dedicated = 0; dedicated <= 1; ++dedicated) {
        START(.heap_size = GIB, .strict = true,
              .config.flags = VMAX_CONFIG_NO_MAPPING_HYSTERESIS_BIT);
        Resource buffer = new_buffer(KIB, WITH(dedicated));
        void* bytes;
        CHECK_VK(vmaMapMemory(allocator, buffer.allocation, &bytes));
        CHECK_VK(vmaMapMemory(allocator, buffer.allocation, &bytes));
        destroy(buffer);
        CHECK_TOLD(WARNING, "vmaDestroyBuffer", "mapped");
        CHECK_EQ(sim_usage(sim).mapped_memories, 0);
        // Its record, when reused, carries none of those maps.
        Resource next = new_buffer(KIB, WITH(dedicated));
        CHECK_EQ(next.info.pMappedData, NULL);
        destroy(next);
    }
}

// The driver rejects a flush of memory that is not mapped, so the library maps it for the call.
static void flush_after_unmapping(VmaAllocation allocation) {
    void* bytes;
    CHECK_VK(vmaMapMemory(allocator, allocation, &bytes));
    vmaUnmapMemory(allocator, allocation);
    CHECK_VK(vmaFlushAllocation(allocator, allocation, 0, VK_WHOLE_SIZE));
    CHECK_TOLD(WARNING, "vmaFlushAllocation", "mapped");
    CHECK_EQ(sim_calls(sim, SIM_FLUSH), 1);
    CHECK_EQ(sim_calls(sim, SIM_MAP_MEMORY),
             sim_calls(sim, SIM_UNMAP_MEMORY) + sim_usage(sim).mapped_memories);
}

TEST(flushing_after_the_unmap_works_with_one_warning) {
    on_both_kinds(NON_COHERENT, flush_after_unmapping);
}
