// Ranges of shared buffers.
#include "steps.h"

#define INFO(...)                                                                                  \
    (&(VmaxBufferPoolCreateInfo){VMAX_STRUCTURE_TYPE_BUFFER_POOL_CREATE_INFO, __VA_ARGS__})
#define VERTICES VK_BUFFER_USAGE_VERTEX_BUFFER_BIT
#define DESCRIPTOR_HEAP 0x10000000 // Older headers lack it.

static const VmaAllocationCreateInfo HOST_WRITES = {SEQUENTIAL_WRITE, VMA_MEMORY_USAGE_AUTO};

static VmaxBufferPool create(const VmaxBufferPoolCreateInfo* info) {
    VmaxBufferPool pool;
    CHECK_VK(vmaxCreateBufferPool(allocator, info, &pool));
    return pool;
}

static VmaxBufferRange range_of(VmaxBufferPool pool, VkDeviceSize size, VkDeviceSize alignment) {
    VmaxBufferRange range;
    CHECK_VK(vmaxAllocateRange(pool, size, alignment, &range));
    CHECK_EQ(range.size, size);
    CHECK_LE(range.offset + size, sim_buffer_binding(sim, range.buffer).requirements.size);
    return range;
}

static VmaStatistics totals(VmaxBufferPool pool) {
    VmaStatistics statistics;
    vmaxGetBufferPoolStatistics(pool, &statistics);
    return statistics;
}

TEST(a_range_is_aligned_for_its_usage_and_needs_no_driver_call) {
    const struct {
        VkBufferUsageFlags usage;
        VkDeviceSize min_alignment, alignment, expected;
    } cases[] = {
        {VERTICES, 0, 0, 16},
        {VK_BUFFER_USAGE_STORAGE_BUFFER_BIT, 0, 4, 64},
        {VERTICES | VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT, 0, 0, 256},
        {VK_BUFFER_USAGE_ACCELERATION_STRUCTURE_STORAGE_BIT_KHR, 0, 0, 256},
        {DESCRIPTOR_HEAP, 0, 0, SIM_RESOURCE_HEAP_ALIGNMENT},
        {VERTICES, 0, 24, 48},
        {VERTICES, 512, 0, 512},
        {VERTICES, 512, 4096, 4096},
    };
    OPEN(DISCRETE);
    for (size_t i = 0; i < COUNT_OF(cases); ++i) {
        const VmaxBufferPool pool =
            create(INFO(.usage = cases[i].usage, .minAlignment = cases[i].min_alignment));
        const VmaxBufferRange first = range_of(pool, 1, 0);
        const VmaxBufferRange second = range_of(pool, 1, cases[i].alignment);
        CHECK_EQ(second.offset, cases[i].expected);
        CHECK(second.buffer == first.buffer && !second.pMappedData && !second.deviceAddress);
        CHECK_EQ(sim_memory_info(sim, sim_buffer_binding(sim, first.buffer).memory).type,
                 LOCAL_TYPE);
        vmaxFreeRange(pool, first.handle);
        vmaxFreeRange(pool, second.handle);
        vmaxDestroyBufferPool(pool);
        CHECK_EQ(sim_calls(sim, SIM_CREATE_BUFFER), i + 1);
    }
}

TEST(a_chained_usage_of_64_bits_replaces_that_of_the_create_info) {
    OPEN(DISCRETE, .info.flags = VMA_ALLOCATOR_CREATE_BUFFER_DEVICE_ADDRESS_BIT);
    const VkFlags64 decompression = 1ULL << 32;
    const VkBufferUsageFlags2CreateInfoKHR wide = {
        VK_STRUCTURE_TYPE_BUFFER_USAGE_FLAGS_2_CREATE_INFO_KHR, NULL,
        decompression | VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT |
            VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT};
    const VmaxBufferPool pool = create(INFO(.pNext = &wide));
    const VmaxBufferRange first = range_of(pool, 1, 0), second = range_of(pool, 1, 0);
    CHECK_EQ(sim_log(sim)->buffer_usage, wide.usage);
    CHECK_EQ(second.deviceAddress, sim_buffer_address(sim, first.buffer) + 256);
    vmaxFreeRange(pool, first.handle);
    vmaxFreeRange(pool, second.handle);
    vmaxDestroyBufferPool(pool);
}

// Keeps ranges full of a byte of their own, so that any overlap shows.
static void* churn(void* pool) {
    static _Atomic uint64_t seed;
    Random random = {++seed};
    VmaxBufferRange live[100] = {0};
    unsigned char marks[COUNT_OF(live)] = {0};
    for (int round = 0; round < 5000; ++round) {
        const size_t i = random_below(&random, COUNT_OF(live));
        CHECK(!live[i].handle || all_equal(live[i].pMappedData, marks[i], live[i].size));
        vmaxFreeRange(pool, live[i].handle);
        const VkDeviceSize alignment = (1 + 2 * random_below(&random, 3))
                                       << random_below(&random, 11);
        live[i] = range_of(pool, 1 + random_below(&random, 8 * KIB), alignment);
        CHECK_EQ(live[i].offset % alignment + live[i].offset % 16, 0);
        CHECK_EQ(live[i].deviceAddress, sim_buffer_address(sim, live[i].buffer) + live[i].offset);
        memset(live[i].pMappedData, marks[i] = (unsigned char)random_next(&random), live[i].size);
        CHECK_EQ(sim_buffer_bytes(sim, live[i].buffer)[live[i].offset], marks[i]);
    }
    for (size_t i = 0; i < COUNT_OF(live); ++i) {
        vmaxFreeRange(pool, live[i].handle);
    }
    return NULL;
}

TEST(ranges_of_many_threads_never_overlap_and_one_empty_buffer_stays) {
    OPEN(.info.flags = VMA_ALLOCATOR_CREATE_BUFFER_DEVICE_ADDRESS_BIT);
    const VmaxBufferPool pool =
        create(INFO(.usage = VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT, .bufferSize = 16 * KIB,
                    .pAllocationCreateInfo = &HOST_WRITES));
    on_threads(4, churn, pool);
    CHECK_GT(sim_calls(sim, SIM_CREATE_BUFFER), 4);
    CHECK(totals(pool).allocationBytes == 0 && totals(pool).blockCount == 1);
    vmaxTrimBufferPool(pool);
    CHECK(totals(pool).blockBytes == 0 && sim_usage(sim).buffers == 0);
    churn(pool);
    vmaxDestroyBufferPool(pool);
}

TEST(freed_ranges_of_one_size_serve_another_before_the_pool_grows) {
    OPEN();
    const VmaxBufferPool pool = create(INFO(.usage = VERTICES));
    VmaxRange eighths[8];
    for (size_t i = 0; i < COUNT_OF(eighths); ++i) {
        eighths[i] = range_of(pool, MIB / 8, 0).handle;
    }
    for (size_t i = 1; i < COUNT_OF(eighths); ++i) {
        vmaxFreeRange(pool, eighths[i]);
    }
    vmaxFreeRange(pool, eighths[1]);
    expect_complaint();
    vmaxFreeRange(pool, range_of(pool, MIB / 8 * 7, 0).handle);
    CHECK_EQ(sim_calls(sim, SIM_CREATE_BUFFER), 1);
    vmaxFreeRange(pool, eighths[0]);
    vmaxDestroyBufferPool(pool);
}

TEST(a_huge_range_has_a_buffer_that_goes_with_it) {
    OPEN();
    const VmaxBufferPool pool = create(INFO(.usage = VERTICES));
    const VmaxBufferRange huge = range_of(pool, 100 * MIB, 0);
    CHECK_EQ(totals(pool).blockBytes, 101 * MIB);
    vmaxFreeRange(pool, huge.handle);
    CHECK_EQ(totals(pool).blockBytes, MIB);
    vmaxDestroyBufferPool(pool);
}

TEST(buffers_shrink_to_fill_a_heap) {
    OPEN(.info.pHeapSizeLimit = (VkDeviceSize[]){24 * MIB});
    const VmaxBufferPool pool = create(INFO(.timeline = timeline, .usage = VERTICES));
    VmaxBufferRange range;
    while (vmaxAllocateRange(pool, 256 * KIB, 0, &range) == VK_SUCCESS) {
        CHECK_VK(vmaxFreeRangeLater(pool, range.handle));
    }
    CHECK(!range.buffer && !range.handle);
    CHECK_GE(totals(pool).allocationBytes, 23 * MIB);
    vmaxDestroyBufferPool(pool);
}

static void fill_small_buffers(VmaPool memory) {
    const VmaxBufferPool pool = create(
        INFO(.timeline = timeline, .usage = VERTICES,
             .pAllocationCreateInfo = &(VmaAllocationCreateInfo){DEDICATED, .pool = memory}));
    for (int i = 0; i < 30; ++i) {
        CHECK_VK(vmaxFreeRangeLater(pool, range_of(pool, 100 * KIB, 0).handle));
    }
    vmaxDestroyBufferPool(pool);
}

TEST(buffers_shrink_whatever_code_the_driver_refuses_them_with) {
    with_each_refusal(300 * KIB, fill_small_buffers);
}

TEST(a_range_freed_later_is_reused_only_after_its_step) {
    OPEN();
    const VmaxBufferPool pool = create(INFO(.timeline = timeline, .usage = VERTICES));
    const VmaxBufferRange first = range_of(pool, KIB, 0);
    host_memory_fail(host, 1, true);
    CHECK_VK(vmaxFreeRangeLater(pool, first.handle));
    host_memory_fail(host, 0, false);
    CHECK_REFUSED(vmaxFreeRangeLater(pool, first.handle), BAD_ARGUMENT);
    submit();
    const VmaxBufferRange second = range_of(pool, KIB, 0);
    CHECK_NE(second.offset, first.offset);
    CHECK_VK(vmaxFreeRangeLater(pool, second.handle));
    complete(1);
    const VmaxBufferRange third = range_of(pool, KIB, 0);
    CHECK(third.offset == first.offset && totals(pool).allocationCount == 2);
    vmaxFreeRange(pool, third.handle);
    vmaxDestroyBufferPool(pool);
}

TEST(in_memory_that_is_not_coherent_ranges_share_no_atom) {
    OPEN(.custom_gpu = one_type(VISIBLE | CACHED), .atom_size = 256);
    const VmaxBufferPool pool =
        create(INFO(.usage = VERTICES, .pAllocationCreateInfo = &HOST_WRITES));
    const VmaxBufferRange written = range_of(pool, 20, 0), read = range_of(pool, 20, 0);
    unsigned char* const bytes = sim_buffer_bytes(sim, read.buffer);
    memset(written.pMappedData, 1, 20);
    memset(bytes + read.offset, 2, 20);
    CHECK_VK(vmaxFlushRange(pool, written.handle));
    CHECK_VK(vmaxInvalidateRange(pool, read.handle));
    CHECK(all_equal(bytes + written.offset, 1, 20) && all_equal(read.pMappedData, 2, 20));
    vmaxFreeRange(pool, written.handle);
    vmaxFreeRange(pool, read.handle);
    vmaxDestroyBufferPool(pool);
}

TEST(manual_defragmentation_lists_neither_shared_buffers_nor_garbage) {
    OPEN();
    const VmaAllocation gap = TAKE(MIB / 2);
    const VmaxBufferPool pool = create(INFO(.usage = VERTICES));
    const VmaAllocation garbage = TAKE(KIB, RAW);
    forget(garbage);
    CHECK_VK(vmaxFreeMemoryLater(timeline, garbage));
    const VmaAllocation own = TAKE(KIB);
    release(gap);

    VmaDefragmentationContext context;
    VmaDefragmentationPassMoveInfo pass;
    CHECK_VK(vmaBeginDefragmentation(allocator, &(VmaDefragmentationInfo){0}, &context));
    CHECK_EQ(vmaBeginDefragmentationPass(allocator, context, &pass), VK_INCOMPLETE);
    CHECK(pass.moveCount == 1 && pass.pMoves->srcAllocation == own);
    pass.pMoves->operation = VMA_DEFRAGMENTATION_MOVE_OPERATION_IGNORE;
    CHECK_VK(vmaEndDefragmentationPass(allocator, context, &pass));
    vmaEndDefragmentation(allocator, context, NULL);
    vmaxDestroyBufferPool(pool);
}

TEST(a_queue_family_that_is_named_twice_counts_once) {
    OPEN();
    const uint32_t families[] = {2, 2, 0, 2};
    vmaxDestroyBufferPool(create(
        INFO(.usage = VERTICES, .queueFamilyIndexCount = 2, .pQueueFamilyIndices = families)));
    CHECK_EQ(sim_log(sim)->sharing_families, 0);
    vmaxDestroyBufferPool(create(
        INFO(.usage = VERTICES, .queueFamilyIndexCount = 4, .pQueueFamilyIndices = families)));
    CHECK_EQ(sim_log(sim)->sharing_families, 2);
}

// Vulkan lets only buffers that were declared external lie in exportable memory.
TEST(shared_buffers_keep_out_of_exportable_memory) {
    static VkExportMemoryAllocateInfo exported = {VK_STRUCTURE_TYPE_EXPORT_MEMORY_ALLOCATE_INFO,
                                                  NULL,
                                                  VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD_BIT};
    for (int by_pool = 0; by_pool < 2; ++by_pool) {
        OPEN(.info.pTypeExternalMemoryHandleTypes = by_pool ? NULL : &exported.handleTypes);
        const VmaAllocationCreateInfo where = {
            .pool = by_pool ? POOL(.pMemoryAllocateNext = &exported) : NULL};
        const VmaxBufferPool pool =
            create(INFO(.usage = VERTICES, .pAllocationCreateInfo = &where));
        const VmaxBufferRange range = range_of(pool, 1, 0);
        CHECK_EQ(sim_memory_info(sim, sim_buffer_binding(sim, range.buffer).memory).export_types,
                 0);
        vmaxFreeRange(pool, range.handle);
        vmaxDestroyBufferPool(pool);
    }
}

TEST(the_empty_buffer_gives_way_before_a_range_is_refused) {
    OPEN(.info.pHeapSizeLimit = &(VkDeviceSize){16 * MIB});
    const VmaxBufferPool pool = create(INFO(.usage = VERTICES, .bufferSize = 8 * MIB));
    vmaxFreeRange(pool, range_of(pool, 12 * MIB, 0).handle);
    CHECK(totals(pool).blockCount == 1 && totals(pool).blockBytes == 12 * MIB);
    vmaxDestroyBufferPool(pool);
}

static VkResult fill_a_pool(void) {
    VmaxBufferPool pool;
    VkResult result = vmaxCreateBufferPool(
        allocator,
        INFO(.timeline = timeline, .usage = VERTICES, .pAllocationCreateInfo = &HOST_WRITES,
             .queueFamilyIndexCount = 2, .pQueueFamilyIndices = (uint32_t[]){0, 1}),
        &pool);
    CHECK_EQ(!pool, result != VK_SUCCESS);
    for (uint32_t i = 0; i < 40 && result == VK_SUCCESS; ++i) {
        VmaxBufferRange range;
        result = vmaxAllocateRange(pool, 200 * KIB, 0, &range);
        CHECK_VK(vmaxFreeRangeLater(pool, range.handle));
        CHECK_EQ(totals(pool).allocationCount, i + (result == VK_SUCCESS));
    }
    vmaxDestroyBufferPool(pool);
    CHECK_EQ(sim_usage(sim).buffers, 0);
    return result;
}

TEST(a_buffer_pool_survives_every_failure) {
    OPEN();
    with_each_host_failure(fill_a_pool);
    with_each_driver_failure(fill_a_pool);
}

TEST(a_misused_buffer_pool_complains_and_loses_nothing) {
    OPEN();
    const VmaxBufferPoolCreateInfo* const bad[] = {
        NULL,
        &(VmaxBufferPoolCreateInfo){.usage = VERTICES},
        INFO(.usage = 0),
        INFO(.usage = VERTICES, .minAlignment = 48),
        INFO(.usage = VERTICES, .queueFamilyIndexCount = 2),
        INFO(.usage = VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT),
        INFO(.usage = VERTICES, .pAllocationCreateInfo = &(
                                    VmaAllocationCreateInfo){VMA_ALLOCATION_CREATE_DONT_BIND_BIT}),
    };
    for (size_t i = 0; i < COUNT_OF(bad); ++i) {
        VmaxBufferPool refused;
        CHECK_REFUSED(vmaxCreateBufferPool(allocator, bad[i], &refused), BAD_ARGUMENT);
    }

    const VmaxBufferPool pool = create(INFO(.usage = VERTICES));
    const VmaxBufferPool other = create(INFO(.usage = VERTICES));
    VmaxBufferRange range;
    CHECK_REFUSED(vmaxAllocateRange(pool, 0, 0, &range), BAD_ARGUMENT);
    CHECK_EQ(vmaxAllocateRange(pool, 1, UINT64_MAX, &range), OUT_OF_MEMORY);
    CHECK_REFUSED(vmaxAllocateRange(pool, 1, 0, NULL), BAD_ARGUMENT);
    CHECK_EQ(vmaxAllocateRange(pool, VK_WHOLE_SIZE, 1ULL << 63, &range), OUT_OF_MEMORY);

    range = range_of(pool, 1, 0);
    CHECK_REFUSED(vmaxFreeRangeLater(pool, range.handle), BAD_ARGUMENT); // It has no timeline.
    vmaxFreeRange(other, range.handle);
    expect_complaint();
    CHECK_EQ(totals(pool).allocationCount, 1);
    vmaxFreeRange(pool, range.handle);
    CHECK_REFUSED(vmaxFlushRange(pool, range.handle), BAD_ARGUMENT);
    vmaxFreeRange(pool, range.handle);
    expect_complaint();
    vmaxDestroyBufferPool(pool);

    range_of(other, 1, 0);
    vmaxDestroyBufferPool(other);
    CHECK_EQ(messages_count_of(messages, VMAX_MESSAGE_KIND_LEAK), 1);
    expect_complaint();
}

TEST(no_shared_buffer_exceeds_the_largest_that_the_device_allows) {
    SimGpu gpu = *one_type(LOCAL);
    gpu.max_buffer_size = 2 * MIB;
    OPEN(.custom_gpu = &gpu);
    const VmaxBufferPool pool = create(INFO(.usage = VERTICES));
    VmaxBufferRange ranges[8], refused;
    for (size_t i = 0; i < COUNT_OF(ranges); ++i) {
        ranges[i] = range_of(pool, MIB, 0);
        CHECK_LE(sim_buffer_binding(sim, ranges[i].buffer).requirements.size, 2 * MIB);
    }
    CHECK_EQ(vmaxAllocateRange(pool, 3 * MIB, 0, &refused), OUT_OF_MEMORY);
    for (size_t i = 0; i < COUNT_OF(ranges); ++i) {
        vmaxFreeRange(pool, ranges[i].handle);
    }
    vmaxDestroyBufferPool(pool);
}
