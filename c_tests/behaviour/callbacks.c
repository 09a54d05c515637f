// Host allocation callbacks, device memory callbacks, and use from many threads.
#include "allocations.h"

#include <pthread.h>

static const VkAllocationCallbacks* counting;

static VKAPI_ATTR void* VKAPI_CALL allocate_with_object_scope(void* user_data, size_t size,
                                                              size_t alignment,
                                                              VkSystemAllocationScope scope) {
    CHECK_EQ(scope, VK_SYSTEM_ALLOCATION_SCOPE_OBJECT);
    return counting->pfnAllocation(user_data, size, alignment, scope);
}

// The driver demands the same callbacks at creation and destruction, and the fixture destroys some
// resources itself, so any that the allocator withheld would show.
static void use_everything(void) {
    const VmaPool pool = POOL(.minBlockCount = 1);
    vmaSetPoolName(allocator, pool, "pool");
    for (Kind kind = BUFFER; kind <= RAW; ++kind) {
        vmaSetAllocationName(allocator, TAKE(KIB, kind, .pool = pool), "shared");
        const VmaAllocation dedicated = TAKE(KIB, kind, .flags = DEDICATED);
        forget(dedicated);
        vmaFreeMemory(allocator, dedicated);
    }
    char* text;
    vmaBuildStatsString(allocator, &text, VK_TRUE);
    vmaFreeStatsString(allocator, text);
}

TEST(host_callbacks_serve_the_library_and_the_driver_and_get_everything_back) {
    HostMemory* host = host_memory_create();
    counting = host_memory_callbacks(host);
    const VkAllocationCallbacks callbacks = {.pUserData = counting->pUserData,
                                             .pfnAllocation = allocate_with_object_scope,
                                             .pfnFree = counting->pfnFree};
    START(.info.pAllocationCallbacks = &callbacks);
    const uint64_t at_creation = host_memory_counts(host).calls;
    CHECK_GT(at_creation, 0);
    use_everything();
    CHECK_GT(host_memory_counts(host).calls, at_creation);
    finish();
    host_memory_destroy(host);
}

TEST(the_configs_system_allocator_serves_only_without_callbacks_and_never_the_driver) {
    HostMemory *system = host_memory_create(), *callers = host_memory_create();
    START(.config.pSystemAllocator = host_memory_callbacks(system),
          .info.pAllocationCallbacks = host_memory_callbacks(callers));
    use_everything();
    CHECK_EQ(host_memory_counts(system).calls, 0);
    START(.config.pSystemAllocator = host_memory_callbacks(system));
    use_everything();
    CHECK_GT(host_memory_counts(system).live_bytes, 0);
    finish();
    host_memory_destroy(system);
    host_memory_destroy(callers);
}

TEST(a_virtual_block_takes_its_records_from_the_callbacks) {
    const VkFlags algorithms[] = {0, VMA_VIRTUAL_BLOCK_CREATE_LINEAR_ALGORITHM_BIT};
    for (size_t i = 0; i < COUNT_OF(algorithms); ++i) {
        HostMemory* host = host_memory_create();
        const VmaVirtualBlockCreateInfo info = {MIB, algorithms[i], host_memory_callbacks(host)};
        VmaVirtualBlock block;
        CHECK_VK(vmaCreateVirtualBlock(&info, &block));
        for (int count = 0; count < 10000; ++count) {
            VmaVirtualAllocation allocation;
            CHECK_VK(
                vmaVirtualAllocate(block, &(VmaVirtualAllocationCreateInfo){1}, &allocation, NULL));
        }
        CHECK_GT(host_memory_counts(host).live_bytes, 10000 * sizeof(VkDeviceSize));
        vmaClearVirtualBlock(block);
        vmaDestroyVirtualBlock(block);
        host_memory_destroy(host);
    }
}

static void VKAPI_PTR count_block(VmaAllocator owner, uint32_t type, VkDeviceMemory memory,
                                  VkDeviceSize size, void* count) {
    CHECK_EQ(owner, allocator);
    CHECK_EQ(sim_memory_info(sim, memory).type, type); // So the memory is live.
    CHECK_EQ(sim_memory_info(sim, memory).size, size);
    *(uint64_t*)count += 1;
}

TEST(each_device_memory_callback_sees_every_block_while_it_is_live) {
    uint64_t count;
    const VmaDeviceMemoryCallbacks either[] = {{count_block, NULL, &count},
                                               {NULL, count_block, &count}};
    for (size_t i = 0; i < COUNT_OF(either); ++i) {
        START(DISCRETE, .info.pDeviceMemoryCallbacks = &either[i]);
        count = 0;
        const VmaPool pool = POOL(UPLOAD_TYPE, .blockSize = MIB, .minBlockCount = 2);
        TAKE(KIB, .required = LOCAL);
        TAKE(KIB, .flags = DEDICATED);
        sim_inject(sim, (SimFault){SIM_ALLOCATE_MEMORY, 1});
        CHECK_EQ(TRY(KIB, .pool = POOL(.blockSize = MIB)), OUT_OF_MEMORY);
        destroy_pool(pool);
        CHECK_EQ(count, either[i].pfnAllocate ? 4 : 2);
        finish();
        CHECK_EQ(count, 4);
    }
}

static void VKAPI_PTR dump_on_free(VmaAllocator owner, uint32_t type, VkDeviceMemory memory,
                                   VkDeviceSize size, void* dumps) {
    (void)type, (void)memory, (void)size;
    char* text;
    vmaBuildStatsString(owner, &text, VK_TRUE);
    CHECK_CONTAINS(text, "DefaultPools");
    vmaFreeStatsString(owner, text);
    *(unsigned*)dumps += 1;
}

// The host scribbles on what is freed, so a dump that visited a pool that is gone would not return.
TEST(a_callback_may_dump_an_allocator_that_has_lost_some_of_its_pools) {
    HostMemory* host = host_memory_create();
    unsigned dumps = 0;
    START(DISCRETE, .info.pAllocationCallbacks = host_memory_callbacks(host),
          .info.pDeviceMemoryCallbacks = &(VmaDeviceMemoryCallbacks){NULL, dump_on_free, &dumps});
    TAKE(KIB, .types = 1 << LOCAL_TYPE);
    TAKE(KIB, .types = 1 << UPLOAD_TYPE);
    finish();
    CHECK_EQ(dumps, 2);
    host_memory_destroy(host);
}

enum { THREADS = 16, PER_THREAD = 200 };
static VmaAllocation made[THREADS][PER_THREAD];
static VmaPool shared_pool;

static void* replace_allocations(void* row) {
    VmaAllocation* allocations = row;
    for (size_t i = 0; i < PER_THREAD; ++i) {
        vmaFreeMemory(allocator, allocations[i]);
        const VmaAllocationCreateInfo info = {.pool = i % 2 ? shared_pool : NULL};
        CHECK_VK(vmaAllocateMemory(allocator, &(VkMemoryRequirements){1000, 16, 1}, &info,
                                   &allocations[i], NULL));
    }
    return NULL;
}

TEST(threads_free_what_others_made_and_leave_nothing_behind_when_they_exit) {
    START();
    shared_pool = POOL();
    for (size_t round = 0; round < 3; ++round) {
        pthread_t threads[THREADS];
        for (size_t i = 0; i < THREADS; ++i) {
            void* row = made[(i + round) % THREADS];
            CHECK_EQ(pthread_create(&threads[i], NULL, replace_allocations, row), 0);
        }
        for (size_t i = 0; i < THREADS; ++i) {
            CHECK_EQ(pthread_join(threads[i], NULL), 0);
        }
        CHECK_EQ(statistics_of(NULL).statistics.allocationCount, THREADS * PER_THREAD);
        CHECK_GT(statistics_of(NULL).unusedRangeCount, 0);
    }
    for (size_t i = 0; i < THREADS; ++i) {
        vmaFreeMemoryPages(allocator, PER_THREAD, made[i]);
    }
    destroy_pool(shared_pool);
    CHECK_EQ(statistics_of(NULL).statistics.allocationCount, 0);
}
