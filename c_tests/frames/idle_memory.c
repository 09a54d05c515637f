// What the services hold without using it goes back to the allocator.
#include "steps.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

#define COPYABLE (VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT)
#define ALWAYS_STAGE VMAX_TRANSFER_CONTEXT_CREATE_ALWAYS_STAGE_BIT

static VmaxTransferContext context;
static unsigned char data[8 * MIB];

static void close_context(void) {
    vmaxDestroyTransferContext(context);
}

static void open_context(VkQueue queue) {
    const VmaxTransferContextCreateInfo info = {VMAX_STRUCTURE_TYPE_TRANSFER_CONTEXT_CREATE_INFO,
                                                .flags = ALWAYS_STAGE, .queue = queue,
                                                .timeline = queue ? NULL : timeline};
    CHECK_VK(vmaxCreateTransferContext(allocator, &info, &context));
    at_finish(close_context);
}

static VmaxBufferRegion start_of(VmaAllocation buffer, VkDeviceSize size) {
    return (VmaxBufferRegion){VMAX_STRUCTURE_TYPE_BUFFER_REGION, .buffer = buffer_of(buffer),
                              .size = size};
}

// Leaves `size` bytes in the ring, on their way to a buffer of 8 MiB.
static VmaAllocation stage(VkDeviceSize size) {
    const VmaAllocation buffer = TAKE(sizeof data, .resource_usage = COPYABLE);
    const VmaxBufferRegion region = start_of(buffer, sizeof data);
    for (VkDeviceSize staged = 0; staged < size; staged += sizeof data) {
        CHECK_VK(vmaxUploadBuffer(context, &region, data));
    }
    return buffer;
}

static void run_transfers(void) {
    CHECK_VK(vmaxRecordTransfers(context, step_commands));
    complete(submit());
}

static void leave_idle_ring(VkDeviceSize size) {
    const VmaAllocation buffer = stage(size);
    run_transfers();
    release(buffer);
}

static VkDeviceSize ring_bytes(void) {
    VmaxTransferStatistics statistics;
    vmaxGetTransferStatistics(context, &statistics);
    return statistics.stagingMemorySize;
}

static void run_frames(int seconds) {
    for (int frame = 0; frame < 10 * seconds; ++frame) {
        advance_clock(SECOND / 10);
        vmaSetCurrentFrameIndex(allocator, frame);
    }
}

// A buffer pool whose only buffer is empty.
static VmaxBufferPool idle_pool(VkDeviceSize size, VmaPool memory) {
    const VmaAllocationCreateInfo where = {.usage = VMA_MEMORY_USAGE_AUTO, .pool = memory};
    const VmaxBufferPoolCreateInfo info = {VMAX_STRUCTURE_TYPE_BUFFER_POOL_CREATE_INFO,
                                           .usage = VK_BUFFER_USAGE_VERTEX_BUFFER_BIT,
                                           .bufferSize = size, .pAllocationCreateInfo = &where};
    VmaxBufferPool pool;
    CHECK_VK(vmaxCreateBufferPool(allocator, &info, &pool));
    return pool;
}

static VkDeviceSize bytes_in(VmaxBufferPool pool) {
    VmaStatistics statistics;
    vmaxGetBufferPoolStatistics(pool, &statistics);
    return statistics.blockBytes;
}

TEST(an_idle_ring_gives_way_to_a_request_and_a_busy_one_does_not) {
    OPEN(.heap_size = 128 * MIB);
    open_context(NULL);
    const VmaAllocation buffer = stage(48 * MIB);
    CHECK_VK(vmaxRecordTransfers(context, step_commands));
    const uint64_t step = submit();
    CHECK_EQ(TRY(100 * MIB), OUT_OF_MEMORY);
    CHECK_EQ(ring_bytes(), 48 * MIB);
    complete(step);
    release(buffer);
    release(TAKE(100 * MIB));
    CHECK_EQ(ring_bytes(), 0);
    leave_idle_ring(48 * MIB);
}

TEST(a_context_with_a_queue_finds_out_by_itself_that_its_ring_is_idle) {
    OPEN(.heap_size = 128 * MIB);
    open_context(sim_queue(sim));
    const VmaAllocation buffer = stage(48 * MIB);
    CHECK_VK(vmaxSubmitTransfers(context, VK_NULL_HANDLE, 0, NULL));
    sim_complete(sim, SIZE_MAX);
    release(buffer);
    TAKE(124 * MIB);
}

TEST(trimming_releases_an_idle_ring_and_counts_it) {
    OPEN();
    open_context(NULL);
    leave_idle_ring(48 * MIB);
    const VkDeviceSize held = sim_usage(sim).bytes;
    CHECK_EQ(vmaxTrim(allocator, NULL), held);
    CHECK_EQ(sim_usage(sim).bytes, 0);
}

TEST(a_request_that_no_heap_could_hold_leaves_idle_memory_alone) {
    OPEN(.heap_size = 128 * MIB);
    open_context(NULL);
    leave_idle_ring(16 * MIB);
    CHECK_EQ(TRY(GIB, RAW), OUT_OF_MEMORY);
    CHECK_EQ(ring_bytes(), 16 * MIB);
}

TEST(a_ring_expires_down_to_what_is_still_used) {
    OPEN();
    open_context(NULL);
    leave_idle_ring(48 * MIB);
    const VmaxBufferRegion region = start_of(TAKE(KIB, .resource_usage = COPYABLE), KIB);
    const uint64_t buffers_made = sim_calls(sim, SIM_CREATE_BUFFER);
    for (int second = 1; second <= 20; ++second) {
        CHECK_VK(vmaxUploadBuffer(context, &region, data));
        run_transfers();
        run_frames(1);
        CHECK(second > 7 || ring_bytes() >= 48 * MIB);
    }
    CHECK_EQ(ring_bytes(), 8 * MIB);
    CHECK_EQ(sim_calls(sim, SIM_CREATE_BUFFER), buffers_made);
    run_frames(20);
    CHECK_EQ(ring_bytes(), 0);
    CHECK_LE(sim_usage(sim).bytes, 32 * MIB);
}

TEST(idle_memory_goes_before_a_request_falls_back_and_only_in_its_heap) {
    OPEN(DISCRETE, .heap_size = 128 * MIB);
    open_context(NULL);
    leave_idle_ring(16 * MIB);
    const VmaxBufferPool pool = idle_pool(64 * MIB, NULL);
    CHECK_EQ(type_of(TAKE(100 * MIB, .usage = VMA_MEMORY_USAGE_AUTO)), LOCAL_TYPE);
    CHECK(bytes_in(pool) == 0 && ring_bytes() == 16 * MIB);
    vmaxDestroyBufferPool(pool);
}

static VkBool32 VKAPI_PTR must_not_be_asked(VmaAllocator asking, const VmaxBudgetEvent* event,
                                            void* user_data) {
    (void)asking, (void)event, (void)user_data;
    FAIL("the user was asked to evict while a service held idle memory");
}

TEST(idle_memory_goes_before_the_user_is_asked_to_evict) {
    OPEN(.heap_size = 128 * MIB, .info.flags = VMA_ALLOCATOR_CREATE_EXT_MEMORY_BUDGET_BIT);
    const VmaxBudgetCallbackInfo info = {VMAX_STRUCTURE_TYPE_BUDGET_CALLBACK_INFO,
                                         .pfnCallback = must_not_be_asked};
    CHECK_VK(vmaxSetBudgetCallback(allocator, &info));
    open_context(NULL);
    leave_idle_ring(48 * MIB);
    release(TAKE(70 * MIB));
    CHECK_EQ(ring_bytes(), 0);

    leave_idle_ring(48 * MIB);
    run_frames(2);
    sim_set_budget(sim, 0, 32 * MIB, 0);
    run_frames(1);
    CHECK_EQ(ring_bytes(), 0);
}

TEST(idle_memory_makes_room_in_a_full_custom_pool) {
    OPEN();
    const VmaPool memory = POOL(.blockSize = 16 * MIB, .maxBlockCount = 1);
    const VmaxBufferPool inside = idle_pool(8 * MIB, memory), outside = idle_pool(8 * MIB, NULL);
    TAKE(12 * MIB, .pool = memory);
    CHECK(bytes_in(inside) == 0 && bytes_in(outside) == 8 * MIB);
    vmaxDestroyBufferPool(inside);
    vmaxDestroyBufferPool(outside);
}

TEST(readback_chunks_keep_no_block_of_the_users_from_going) {
    OPEN();
    open_context(NULL);
    static VmaAllocation resources[400];
    VmaxReadback readbacks[4];
    for (size_t i = 0; i < COUNT_OF(resources); ++i) {
        resources[i] = TAKE(600 * KIB, .resource_usage = COPYABLE);
        if (i % 100 == 99) {
            const VmaxBufferRegion region = start_of(resources[i], 600 * KIB);
            CHECK_VK(vmaxReadBuffer(context, &region, &readbacks[i / 100]));
        }
    }
    run_transfers();
    release_each(resources, COUNT_OF(resources));
    vmaxTrim(allocator, NULL);
    CHECK_EQ(sim_usage(sim).bytes, COUNT_OF(readbacks) * MIB);
    for (size_t i = 0; i < COUNT_OF(readbacks); ++i) {
        vmaxDestroyReadback(readbacks[i]);
    }
}

TEST(held_memory_is_near_live_after_streaming_with_readbacks_and_defragmenting) {
    OPEN();
    open_context(NULL);
    const VmaxDefragmenterCreateInfo info = {VMAX_STRUCTURE_TYPE_DEFRAGMENTER_CREATE_INFO,
                                             .timeline = timeline};
    VmaxDefragmenter defragmenter;
    CHECK_VK(vmaxCreateDefragmenter(allocator, &info, &defragmenter));
    enum { COUNT = 400, EACH = 256 * KIB };
    static Resource resources[COUNT];
    VmaxReadback readbacks[4];
    for (size_t i = 0; i < COUNT; ++i) {
        Resource* const it = &resources[i];
        *it = succeeded(
            try_buffer(buffer_info(EACH, COPYABLE), WITH(.usage = VMA_MEMORY_USAGE_AUTO)));
        const VmaxMovableInfo movable = {VMAX_STRUCTURE_TYPE_MOVABLE_INFO,
                                         .allocation = it->allocation, .buffer = it->buffer,
                                         .pBufferInfo = &it->buffer_info};
        CHECK_VK(vmaxAddMovable(defragmenter, &movable));
        if (i % 100 == 99) {
            const VmaxBufferRegion region = {VMAX_STRUCTURE_TYPE_BUFFER_REGION,
                                             .buffer = it->buffer, .size = EACH};
            CHECK_VK(vmaxReadBuffer(context, &region, &readbacks[i / 100]));
            run_transfers();
        }
    }
    for (size_t i = 0; i < COUNT; ++i) {
        if (i % 5) {
            CHECK_VK(vmaxDestroyMovableLater(defragmenter, resources[i].allocation));
        }
    }
    complete(submit());
    CHECK_GE(sim_usage(sim).bytes, COUNT * EACH);
    for (int frame = 0; frame < 500; ++frame) {
        uint32_t count;
        const VmaxMove* moves;
        CHECK(vmaxDefragment(defragmenter, step_commands, &count, &moves) >= 0);
        complete(submit());
    }
    CHECK_LE(sim_usage(sim).bytes, 36 * MIB); // For 20 that are live, and the readbacks.
    for (size_t i = 0; i < COUNT; i += 5) {
        CHECK_VK(vmaxDestroyMovableLater(defragmenter, resources[i].allocation));
    }
    for (size_t i = 0; i < COUNT_OF(readbacks); ++i) {
        vmaxDestroyReadback(readbacks[i]);
    }
    vmaxDestroyDefragmenter(defragmenter);
}

TEST(a_buffer_pool_drains_after_shrinking_to_a_tenth) {
    OPEN();
    const VmaxBufferPool pool = idle_pool(0, NULL);
    enum { RANGES = 30000, KEPT = RANGES / 10 };
    static VmaxBufferRange ranges[RANGES];
    Random random = {1};
    for (int i = 0; i < RANGES; ++i) {
        CHECK_VK(vmaxAllocateRange(pool, 1 + random_below(&random, 64 * KIB), 0, &ranges[i]));
    }
    CHECK_GT(bytes_in(pool), 900 * MIB);
    for (int i = 0; i < RANGES; ++i) {
        if (i % 10) {
            vmaxFreeRange(pool, ranges[i].handle);
        }
    }
    for (int i = 0; i < 10 * KEPT; ++i) {
        VmaxBufferRange* const range = &ranges[10 * random_below(&random, KEPT)];
        vmaxFreeRange(pool, range->handle);
        CHECK_VK(vmaxAllocateRange(pool, 1 + random_below(&random, 64 * KIB), 0, range));
    }
    run_frames(10);
    CHECK_LE(bytes_in(pool), 128 * MIB); // For about 96 in use.
    for (int i = 0; i < RANGES; i += 10) {
        vmaxFreeRange(pool, ranges[i].handle);
    }
    vmaxDestroyBufferPool(pool);
}

TEST(a_shared_buffer_outlasts_an_upload_that_is_recorded_after_its_range_was_freed) {
    OPEN();
    open_context(NULL);
    const VmaxBufferPoolCreateInfo info = {VMAX_STRUCTURE_TYPE_BUFFER_POOL_CREATE_INFO,
                                           .timeline = timeline, .usage = COPYABLE};
    VmaxBufferPool pool;
    CHECK_VK(vmaxCreateBufferPool(allocator, &info, &pool));
    for (int is_recorded_in_time = 0; is_recorded_in_time < 2; ++is_recorded_in_time) {
        VmaxBufferRange range;
        CHECK_VK(vmaxAllocateRange(pool, KIB, 0, &range));
        const VmaxBufferRegion region = {VMAX_STRUCTURE_TYPE_BUFFER_REGION, .buffer = range.buffer,
                                         .offset = range.offset, .size = KIB};
        CHECK_VK(vmaxUploadBuffer(context, &region, data));
        CHECK_VK(vmaxFreeRangeLater(pool, range.handle));
        complete(submit());
        if (is_recorded_in_time) {
            CHECK_VK(vmaxRecordTransfers(context, step_commands));
        }
        vmaxTrim(allocator, NULL);
        run_transfers(); // The driver aborts at a copy to a buffer that has been destroyed.
        vmaxTrim(allocator, NULL);
        CHECK_EQ(sim_usage(sim).buffers, 0);
    }
    vmaxDestroyBufferPool(pool);
}

static void* poll_timeline(void* unused) {
    CHECK_VK(vmaxPollTimeline(timeline, NULL));
    return unused;
}

static void* trim(void* unused) {
    vmaxTrim(allocator, NULL);
    return unused;
}

static void* destroy_buffer_pool(void* pool) {
    vmaxDestroyBufferPool(pool);
    return NULL;
}

static void* take_most_of_the_heap(void* unused) {
    destroy(new_memory(100 * MIB, WITH(0)));
    return unused;
}

// Runs `work` while `freeing`, on another thread, is in the middle of destroying a buffer.
static void overlap(void* (*freeing)(void*), void* (*work)(void*), VmaxBufferPool pool) {
    pthread_t freer, worker;
    sim_hold_next(sim, SIM_DESTROY_BUFFER);
    CHECK_EQ(pthread_create(&freer, NULL, freeing, NULL), 0);
    sim_wait_until_held(sim);
    CHECK_EQ(pthread_create(&worker, NULL, work, pool), 0);
    for (int i = 0; i < 100; ++i) {
        sched_yield();
    }
    sim_release(sim);
    CHECK(pthread_join(freer, NULL) == 0 && pthread_join(worker, NULL) == 0);
}

TEST(a_service_may_be_destroyed_while_its_memory_is_being_taken_back) {
    OPEN();
    overlap(trim, destroy_buffer_pool, idle_pool(MIB, NULL));
    CHECK(sim_usage(sim).buffers == 0 && checked_statistics().allocationCount == 0);
}

TEST(a_request_waits_for_idle_memory_that_another_thread_is_freeing) {
    OPEN(.heap_size = 128 * MIB);
    const VmaxBufferPool pool = idle_pool(64 * MIB, NULL);
    overlap(trim, take_most_of_the_heap, pool);
    vmaxDestroyBufferPool(pool);
}

TEST(a_request_waits_for_garbage_that_another_thread_is_destroying) {
    OPEN(.heap_size = 128 * MIB);
    const Resource buffer = new_buffer(64 * MIB, WITH(0));
    CHECK_VK(vmaxDestroyBufferLater(timeline, buffer.buffer, buffer.allocation));
    submit();
    sim_complete(sim, SIZE_MAX);
    overlap(poll_timeline, take_most_of_the_heap, NULL);
}

TEST(a_request_takes_the_gap_that_garbage_of_a_completed_step_leaves) {
    OPEN(.heap_size = 16 * MIB);
    open_context(sim_queue(sim));
    const Resource garbage = succeeded(try_buffer(buffer_info(4 * KIB, COPYABLE), WITH(0)));
    const VmaxBufferRegion region = {VMAX_STRUCTURE_TYPE_BUFFER_REGION, .buffer = garbage.buffer,
                                     .size = KIB};
    CHECK_VK(vmaxUploadBuffer(context, &region, data));
    VmaxUpload keeps_the_ring;
    void* staging;
    const VmaxBufferRegion other = start_of(TAKE(4 * KIB, .resource_usage = COPYABLE), KIB);
    CHECK_VK(vmaxBeginBufferUpload(context, &other, &keeps_the_ring, &staging));
    while (TRY(4 * KIB) == VK_SUCCESS) {
    }
    CHECK_VK(vmaxDestroyBufferLater(timeline, garbage.buffer, garbage.allocation));
    const uint64_t step = submit();
    CHECK_VK(vmaxSubmitTransfers(context, VK_NULL_HANDLE, 0, NULL));
    complete(step);
    sim_complete(sim, SIZE_MAX);
    TAKE(4 * KIB);
    vmaxCancelUpload(keeps_the_ring);
}

static void* use_pools_and_trim(void* threads_so_far) {
    const unsigned char mark = (unsigned char)atomic_fetch_add((atomic_uint*)threads_so_far, 1);
    for (int round = 0; round < 100; ++round) {
        const VmaxBufferPool pool = idle_pool(4 * KIB, NULL);
        for (VkDeviceSize size = KIB; size <= 16 * KIB; size *= 2) {
            VmaxBufferRange range;
            CHECK_VK(vmaxAllocateRange(pool, size, 0, &range));
            memset(sim_buffer_bytes(sim, range.buffer) + range.offset, mark, size);
            vmaxTrim(allocator, NULL);
            CHECK(all_equal(sim_buffer_bytes(sim, range.buffer) + range.offset, mark, size));
            vmaxFreeRange(pool, range.handle);
        }
        vmaxDestroyBufferPool(pool);
    }
    return NULL;
}

TEST(services_come_and_go_while_other_threads_take_memory_back) {
    OPEN();
    atomic_uint threads_so_far = 0;
    on_threads(4, use_pools_and_trim, &threads_so_far);
}
