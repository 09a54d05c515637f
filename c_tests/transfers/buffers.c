// Uploads to buffers: the way they take, their order, and the ring that they go through.
#include "rig.h"

#define NO_OVERFLOW VMAX_TRANSFER_CONTEXT_CREATE_NO_OVERFLOW_BIT

static uint32_t type_of(Buffer buffer) {
    VmaAllocationInfo info;
    vmaGetAllocationInfo(allocator, buffer.allocation, &info);
    return info.memoryType;
}

static VkResult upload_bytes(Buffer buffer, VkDeviceSize offset, VkDeviceSize size,
                             const uint8_t* all) {
    const VmaxBufferRegion region = region_of(buffer, offset, size);
    return vmaxUploadBuffer(context, &region, all + offset);
}

TEST(a_new_buffer_holds_its_data_by_every_way) {
    open_device(0);
    const VkDeviceSize sizes[] = {1, 4099, 3 * SMALL_RING + 5};
    for (unsigned way = 0; way < 12; ++way) {
        const Gpu gpu = way % 3;
        const bool must_stage = way / 6;
        set_up(gpu, way / 3 % 2, must_stage ? ALWAYS_STAGE : 0, SMALL_RING);
        uint64_t total = 0;
        for (size_t i = 0; i < COUNT_OF(sizes); ++i) {
            uint8_t* data = pattern(sizes[i], way + i);
            const Buffer buffer = create_buffer(sizes[i], data);
            run_transfers();
            check_buffer(buffer, data);
            CHECK(gpu != SMALL_BAR || type_of(buffer) == SHIM_TYPE_LOCAL);
            destroy_buffer(buffer);
            free(data);
            total += sizes[i];
        }
        CHECK_EQ(statistics().directBytes + statistics().stagedBytes, total);
        if (gpu != REAL || must_stage) {
            CHECK_EQ(statistics().directBytes, gpu == RESIZABLE_BAR && !must_stage ? total : 0);
        }
        tear_down();
    }
}

TEST(a_new_buffer_is_staged_when_the_bar_is_full) {
    set_up(RESIZABLE_BAR, QUEUED, 0, SMALL_RING);
    shim.full_types = 1 << SHIM_TYPE_BAR;
    uint8_t* data = pattern(KIB, 1);
    const Buffer buffer = create_buffer(KIB, data);
    run_transfers();
    CHECK_EQ(statistics().stagedBytes, KIB);
    check_buffer(buffer, data);
    destroy_buffer(buffer);
    free(data);
    tear_down();
}

TEST(the_ring_lies_in_the_bar_only_if_that_is_large_and_allowed) {
    open_device(0);
    for (unsigned way = 0; way < 3; ++way) {
        set_up(way == 0 ? SMALL_BAR : RESIZABLE_BAR, QUEUED, way == 1 ? ALWAYS_STAGE : 0, 0);
        const Buffer buffer = create_buffer(5, NULL);
        CHECK_VK(upload_bytes(buffer, 0, 5, (const uint8_t*)"bytes"));
        VmaTotalStatistics all;
        vmaCalculateStatistics(allocator, &all);
        CHECK_EQ(all.memoryType[SHIM_TYPE_BAR].statistics.allocationCount, way == 2);
        run_transfers();
        check_buffer(buffer, "bytes");
        destroy_buffer(buffer);
        tear_down();
    }
}

TEST(an_update_is_direct_only_if_the_region_is_idle_and_shares_no_atom) {
    set_up(RESIZABLE_BAR, QUEUED, 0, 0);
    uint8_t *data = pattern(4 * KIB, 1), *other = pattern(4 * KIB, 2);
    const Buffer buffer = create_buffer(4 * KIB, data);

    VmaxBufferRegion region = region_of(buffer, 256, 768);
    region.flags = VMAX_REGION_IDLE_BIT;
    CHECK_VK(vmaxUploadBuffer(context, &region, other + 256));
    memcpy(data + 256, other + 256, 768);
    check_buffer(buffer, data);
    CHECK_EQ(statistics().stagingMemorySize, 0);

    CHECK_VK(upload_bytes(buffer, 2000, 1000, other));
    check_buffer(buffer, data);
    run_transfers();
    memcpy(data + 2000, other + 2000, 1000);
    check_buffer(buffer, data);

    // The host's cache still has the old bytes on either side of these.
    const VkDeviceSize neighbours[][2] = {{1792, 2001}, {2999, 3072}};
    for (size_t i = 0; i < COUNT_OF(neighbours); ++i) {
        const VkDeviceSize start = neighbours[i][0], size = neighbours[i][1] - start;
        region.offset = start, region.size = size;
        CHECK_VK(vmaxUploadBuffer(context, &region, other));
        run_transfers();
        memcpy(data + start, other, size);
        check_buffer(buffer, data);
    }
    destroy_buffer(buffer);
    free(data), free(other);
    tear_down();
}

TEST(an_idle_region_is_staged_while_a_move_could_overwrite_it) {
    open_device(0);
    enum { SIZE = 64 * KIB, COUNT = 8 };
    set_up(REAL, RECORDED, 0, 0);
    const VkBufferCreateInfo info = buffer_info(SIZE);
    VmaAllocationCreateInfo memory = {VMA_ALLOCATION_CREATE_HOST_ACCESS_SEQUENTIAL_WRITE_BIT,
                                      VMA_MEMORY_USAGE_AUTO};
    VmaPoolCreateInfo pool = {.blockSize = 4 * SIZE};
    CHECK_VK(vmaFindMemoryTypeIndexForBufferInfo(allocator, &info, &memory, &pool.memoryTypeIndex));
    CHECK_VK(vmaCreatePool(allocator, &pool, &memory.pool));
    const VmaxDefragmenterCreateInfo settings = {VMAX_STRUCTURE_TYPE_DEFRAGMENTER_CREATE_INFO,
                                                 .timeline = timeline, .pool = memory.pool,
                                                 .minUnusedBytes = 1};
    VmaxDefragmenter defragmenter;
    CHECK_VK(vmaxCreateDefragmenter(allocator, &settings, &defragmenter));

    // One buffer is left in each of two blocks.
    uint8_t *before = pattern(SIZE, 1), *after = pattern(SIZE, 2);
    Buffer all[COUNT];
    for (Buffer* it = all; it < all + COUNT; ++it) {
        it->size = SIZE;
        CHECK_VK(vmaxCreateBufferWithData(context, &info, &memory, before, &it->handle,
                                          &it->allocation));
    }
    for (int i = 0; i < COUNT; ++i) {
        const VmaxMovableInfo movable = {
            VMAX_STRUCTURE_TYPE_MOVABLE_INFO, .flags = VMAX_MOVABLE_MAPPED_BIT,
            .allocation = all[i].allocation, .buffer = all[i].handle, .pBufferInfo = &info};
        if (i % 4 == 0) {
            CHECK_VK(vmaxAddMovable(defragmenter, &movable));
        } else {
            destroy_buffer(all[i]);
        }
    }
    VkCommandBuffer commands = device_begin(&device, &device.general);
    uint32_t count = 0;
    const VmaxMove* moves;
    for (int call = 0; count == 0; ++call) {
        CHECK_LT(call, 100);
        CHECK_GE(vmaxDefragment(defragmenter, commands, &count, &moves), VK_SUCCESS);
    }
    Buffer* moved = &all[moves->allocation == all[0].allocation ? 0 : 4];
    moved->handle = moves->newBuffer;
    VmaxBufferRegion region = region_of(*moved, 0, SIZE);
    region.flags = VMAX_REGION_IDLE_BIT;
    CHECK_VK(vmaxUploadBuffer(context, &region, after));
    device_submit_and_wait(&device, &device.general, commands);
    run_transfers();
    check_buffer(*moved, after);

    CHECK_VK(vmaxUploadBuffer(context, &region, before));
    CHECK_EQ(statistics().stagedBytes, SIZE);
    check_buffer(*moved, before);
    vmaxDestroyDefragmenter(defragmenter);
    destroy_buffer(all[0]), destroy_buffer(all[4]);
    vmaDestroyPool(allocator, memory.pool);
    free(before), free(after);
    tear_down();
}

TEST(overlapping_uploads_and_readbacks_keep_the_order_of_their_calls) {
    open_device(0);
    enum { SIZE = 20000, READS = 40 };
    for (unsigned seed = 0; seed < 4; ++seed) {
        set_up(seed / 2 ? SMALL_BAR : REAL, seed % 2, 0, SMALL_RING);
        Random random = {seed};
        uint8_t* models[] = {pattern(SIZE, 1), pattern(SIZE, 2)};
        const Buffer buffers[] = {create_buffer(SIZE, models[0]), create_buffer(SIZE, models[1])};
        VmaxReadback readbacks[READS];
        uint8_t* expected[READS];
        size_t sizes[READS];
        for (unsigned call = 0; call < 8 * READS; ++call) {
            const size_t which = random_below(&random, 2), offset = random_below(&random, SIZE - 1);
            const size_t size =
                1 +
                random_below(&random, (SIZE - offset) / (call % 5 ? 16 : 1) + 1) % (SIZE - offset);
            const VmaxBufferRegion region = region_of(buffers[which], offset, size);
            uint8_t* data = pattern(size, call);
            if (call % 8 == 7) {
                CHECK_VK(vmaxReadBuffer(context, &region, &readbacks[call / 8]));
                expected[call / 8] = memcpy(data, models[which] + offset, sizes[call / 8] = size);
                continue;
            }
            if (call % 8 == 3) {
                VmaxUpload open;
                void* staging;
                CHECK_VK(vmaxBeginBufferUpload(context, &region, &open, &staging));
                memcpy(staging, data, size);
                CHECK_VK(vmaxEndUpload(open));
            } else {
                CHECK_VK(vmaxUploadBuffer(context, &region, data));
            }
            memcpy(models[which] + offset, data, size);
            free(data);
        }
        run_transfers();
        for (unsigned i = 0; i < READS; ++i) {
            check_readback(readbacks[i], expected[i], sizes[i]);
            free(expected[i]);
        }
        for (unsigned i = 0; i < 2; ++i) {
            check_buffer(buffers[i], models[i]);
            destroy_buffer(buffers[i]);
            free(models[i]);
        }
        tear_down();
    }
}

TEST(the_callers_commands_need_no_barriers_around_an_upload) {
    set_up(REAL, RECORDED, 0, 0);
    uint8_t* data = pattern(KIB, 1);
    const Buffer buffer = create_buffer(KIB, NULL), copy = create_buffer(KIB, NULL);
    VkCommandBuffer commands = device_begin(&device, &device.general);
    vkCmdFillBuffer(commands, buffer.handle, 0, KIB, 0);
    CHECK_VK(upload_bytes(buffer, 0, KIB, data));
    CHECK_VK(vmaxRecordTransfers(context, commands));
    vkCmdCopyBuffer(commands, buffer.handle, copy.handle, 1, &(VkBufferCopy){0, 0, KIB});
    device_submit_and_wait(&device, &device.general, commands);
    check_buffer(copy, data);
    destroy_buffer(buffer), destroy_buffer(copy);
    free(data);
    tear_down();
}

TEST(uploads_that_do_not_meet_share_their_commands) {
    set_up(SMALL_BAR, QUEUED, 0, 0);
    uint8_t* data = pattern(640 * 10, 1);
    const Buffer buffer = create_buffer(640 * 10, NULL);
    for (unsigned i = 0; i < 640; ++i) {
        CHECK_VK(upload_bytes(buffer, i * 7 % 640 * 10, 10, data));
    }
    run_transfers();
    CHECK_EQ(shim.submissions, 1);
    CHECK_EQ(shim.barrier_commands, 2);
    CHECK_LE(shim.copy_commands, 10);
    check_buffer(buffer, data);
    destroy_buffer(buffer);
    free(data);
    tear_down();
}

TEST(with_a_queue_the_ring_stays_within_its_size) {
    set_up(SMALL_BAR, QUEUED, NO_OVERFLOW, SMALL_RING);
    uint8_t* data = pattern(MIB, 1);
    const Buffer buffer = create_buffer(MIB, data);
    CHECK_LE(statistics().stagingMemorySize, SMALL_RING);

    // One piece of the ring's whole size takes the place of the small ones.
    const VmaxBufferRegion region = region_of(buffer, 0, SMALL_RING);
    VmaxUpload open;
    void* staging;
    CHECK_VK(vmaxBeginBufferUpload(context, &region, &open, &staging));
    CHECK_EQ(statistics().stagingMemorySize, SMALL_RING);
    // Waiting could not free what this thread holds.
    CHECK_EQ(upload_bytes(buffer, 0, 1, data), VK_ERROR_OUT_OF_POOL_MEMORY);
    expect_message("may not overflow");
    memset(staging, 0, SMALL_RING);
    vmaxCancelUpload(open);
    run_transfers();
    check_buffer(buffer, data);
    destroy_buffer(buffer);
    free(data);
    tear_down();
}

TEST(the_ring_makes_do_with_what_it_has_when_memory_runs_out) {
    set_up(SMALL_BAR, QUEUED, 0, 32 * MIB);
    uint8_t* data = pattern(9 * MIB, 1);
    const Buffer buffer = create_buffer(9 * MIB, NULL);
    CHECK_VK(upload_bytes(buffer, 0, 1, data));
    shim.full_types = UINT32_MAX;
    CHECK_VK(upload_bytes(buffer, 0, 9 * MIB, data));
    run_transfers();
    CHECK_EQ(statistics().stagingMemorySize, 4 * MIB);
    check_buffer(buffer, data);
    destroy_buffer(buffer);
    free(data);
    tear_down();
}

TEST(without_a_queue_the_ring_overflows_until_its_step_completes) {
    set_up(SMALL_BAR, RECORDED, 0, SMALL_RING);
    uint8_t* data = pattern(4 * SMALL_RING, 1);
    const Buffer buffer = create_buffer(4 * SMALL_RING, data);
    VkCommandBuffer commands = device_begin(&device, &device.general);
    CHECK_VK(vmaxRecordTransfers(context, commands));

    // This may not reuse what the commands above have yet to read.
    uint8_t* other = pattern(SMALL_RING, 2);
    const Buffer second = create_buffer(SMALL_RING, other);
    CHECK_EQ(statistics().stagingMemorySize, 5 * SMALL_RING);
    device_submit_and_wait(&device, &device.general, commands);
    run_transfers();
    run_transfers();
    CHECK_EQ(statistics().stagingMemorySize, SMALL_RING);
    CHECK_EQ(shim.submissions, 0);
    check_buffer(buffer, data);
    check_buffer(second, other);
    destroy_buffer(buffer), destroy_buffer(second);
    free(data), free(other);
    tear_down();
}

TEST(a_small_ring_overflows_into_few_chunks) {
    set_up(SMALL_BAR, RECORDED, 0, 4 * KIB);
    uint8_t* data = pattern(MIB, 1);
    const Buffer buffer = create_buffer(MIB, data);
    VmaTotalStatistics all;
    vmaCalculateStatistics(allocator, &all);
    CHECK_LT(all.total.statistics.allocationCount, 100); // Of the ring's own size, 2,048.
    run_transfers();
    check_buffer(buffer, data);
    destroy_buffer(buffer);
    free(data);
    tear_down();
}

TEST(an_upload_that_may_not_overflow_records_nothing) {
    set_up(SMALL_BAR, RECORDED, NO_OVERFLOW, SMALL_RING);
    uint8_t* data = pattern(2 * SMALL_RING, 1);
    const Buffer buffer = create_buffer(2 * SMALL_RING, NULL);
    CHECK_EQ(upload_bytes(buffer, 0, 2 * SMALL_RING, data), VK_ERROR_OUT_OF_POOL_MEMORY);
    expect_message("may not overflow");
    run_transfers();
    CHECK_EQ(shim.copy_commands + shim.barrier_commands, 0);
    for (VkDeviceSize offset = 0; offset < buffer.size; offset += SMALL_RING) {
        CHECK_VK(upload_bytes(buffer, offset, SMALL_RING, data));
        run_transfers();
    }
    check_buffer(buffer, data);
    destroy_buffer(buffer);
    free(data);
    tear_down();
}
