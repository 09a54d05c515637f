// What other threads can do while one is inside the driver.
//
// The driver parks that thread until the test releases it. A call that waited for it would never
// return, and the driver would end the test.
#include "crew.h"

typedef struct Errand {
    Rig* rig;
    VkDeviceSize size;
    VmaAllocationCreateInfo create;
    Resource resource;
    Crew crew;
} Errand;

static void allocate(void* shared, unsigned index) {
    (void)index;
    Errand* errand = shared;
    errand->resource = rig_try_buffer(errand->rig, rig_buffer_info(errand->size), errand->create);
}

static void release_and_trim(void* shared, unsigned index) {
    (void)index;
    Errand* errand = shared;
    rig_release(errand->rig, errand->resource);
    errand->resource = (Resource){0};
    vmaxTrim(errand->rig->allocator, NULL);
}

static void park_in(SimCall call, Job job, Errand* errand) {
    sim_hold_next(errand->rig->sim, call);
    crew_start(&errand->crew, 1, job, errand);
    sim_wait_until_held(errand->rig->sim);
}

static void resume(Errand* errand) {
    sim_release(errand->rig->sim);
    crew_join(&errand->crew);
}

static void do_everyday_work(Rig* rig, VmaAllocationCreateInfo create) {
    for (int i = 0; i < 100; ++i) {
        Resource buffer = rig_buffer(rig, 4 * KIB, create);
        CHECK_VK(vmaCopyMemoryToAllocation(rig->allocator, "data", buffer.allocation, 0, 5));
        rig_release(rig, buffer);
    }
    rig_release(rig, rig_buffer(rig, KIB, WITH(VMA_ALLOCATION_CREATE_DEDICATED_MEMORY_BIT)));
    VmaBudget budget;
    vmaGetHeapBudgets(rig->allocator, &budget);
    vmaSetCurrentFrameIndex(rig->allocator, 1);
    char* dump;
    vmaBuildStatsString(rig->allocator, &dump, VK_TRUE);
    vmaFreeStatsString(rig->allocator, dump);
}

TEST(a_thread_with_room_never_waits_for_anothers_driver_call) {
    const struct {
        const char* name;
        VmaAllocationCreateFlags flags;
        bool in_custom_pool;
    } kinds[] = {{"default pool"},
                 {"dedicated", VMA_ALLOCATION_CREATE_DEDICATED_MEMORY_BIT},
                 {"custom pool", 0, true}};
    for (size_t i = 0; i < COUNT_OF(kinds); ++i) {
        test_context("%s", kinds[i].name);
        Rig* rig = rig_open(rig_plain_gpu());
        VmaPoolCreateInfo info = {.blockSize = 32 * MIB, .maxBlockCount = 2};
        VmaPool pool = kinds[i].in_custom_pool ? rig_pool(rig, info) : NULL;
        Resource resident = rig_buffer(rig, KIB, WITH(.pool = pool));
        Errand large = {rig, 32 * MIB, {kinds[i].flags, .pool = pool}};

        park_in(SIM_ALLOCATE_MEMORY, allocate, &large);
        do_everyday_work(rig, WITH(.pool = pool));
        resume(&large);
        CHECK_VK(large.resource.result);

        park_in(SIM_FREE_MEMORY, release_and_trim, &large);
        do_everyday_work(rig, WITH(.pool = pool));
        resume(&large);

        rig_release(rig, resident);
        vmaDestroyPool(rig->allocator, pool);
        rig_close(rig);
    }
}

// Lets a thread that was just started reach the allocator. If it has not, the test shows less, but
// does not fail.
static void let_others_run(void) {
    nanosleep(&(struct timespec){.tv_nsec = 50 * 1000 * 1000}, NULL);
}

typedef enum Limit { BLOCK_COUNT, HEAP_LIMIT, HEAP_SIZE, ALLOCATION_COUNT, LIMIT_COUNT } Limit;

// A pool that can have one block of 8 MiB at a time, for the given reason.
static Rig* open_with_room_for_one_block(Limit limit, VmaPool* pool) {
    test_context("limit %d", limit);
    SimGpu gpu = rig_plain_gpu();
    gpu.max_allocation_count = limit == ALLOCATION_COUNT ? 1 : UINT32_MAX;
    gpu.heaps[0].size = limit == HEAP_SIZE ? 8 * MIB : GIB;
    Rig* rig = rig_prepare(gpu, NULL);
    rig->info.pHeapSizeLimit = &(VkDeviceSize){limit == HEAP_LIMIT ? 8 * MIB : VK_WHOLE_SIZE};
    CHECK_VK(rig_start(rig));
    *pool = rig_pool(
        rig, (VmaPoolCreateInfo){.blockSize = 8 * MIB, .maxBlockCount = limit == BLOCK_COUNT});
    return rig;
}

static void finish(Rig* rig, VmaPool pool, Errand* first, Errand* second) {
    let_others_run();
    resume(first);
    crew_join(&second->crew);
    CHECK_VK(second->resource.result);
    rig_release(rig, first->resource);
    rig_release(rig, second->resource);
    vmaDestroyPool(rig->allocator, pool);
    rig_close(rig);
}

TEST(a_request_that_needs_a_block_on_its_way_in_waits_for_it) {
    for (Limit limit = 0; limit < LIMIT_COUNT; ++limit) {
        VmaPool pool;
        Rig* rig = open_with_room_for_one_block(limit, &pool);
        Errand first = {rig, MIB, {.pool = pool}}, second = first;
        park_in(SIM_ALLOCATE_MEMORY, allocate, &first);
        crew_start(&second.crew, 1, allocate, &second);
        finish(rig, pool, &first, &second);
    }
}

TEST(a_request_that_waited_for_a_block_that_failed_asks_for_its_own) {
    for (Limit limit = 0; limit < LIMIT_COUNT; ++limit) {
        VmaPool pool;
        Rig* rig = open_with_room_for_one_block(limit, &pool);
        Errand first = {rig, MIB, {.pool = pool}}, second = first;
        sim_inject(rig->sim, (SimFault){SIM_ALLOCATE_MEMORY, .nth = 1});
        park_in(SIM_ALLOCATE_MEMORY, allocate, &first);
        crew_start(&second.crew, 1, allocate, &second);
        finish(rig, pool, &first, &second);
    }
}

TEST(a_request_that_needs_the_room_of_a_block_on_its_way_out_waits_for_it) {
    for (Limit limit = 0; limit < LIMIT_COUNT; ++limit) {
        VmaPool pool;
        Rig* rig = open_with_room_for_one_block(limit, &pool);
        Errand first = {rig, MIB, {.pool = pool}}, second = first;
        allocate(&first, 0);
        CHECK_VK(first.resource.result);
        park_in(SIM_FREE_MEMORY, release_and_trim, &first);
        crew_start(&second.crew, 1, allocate, &second);
        finish(rig, pool, &first, &second);
    }
}

static void reserve(void* shared, unsigned index) {
    (void)index;
    Errand* errand = shared;
    CHECK_VK(vmaxReserveMemory(errand->rig->allocator, errand->create.pool, errand->size));
}

TEST(a_request_waits_for_a_block_that_is_being_reserved) {
    const Limit limits[] = {BLOCK_COUNT, ALLOCATION_COUNT};
    for (size_t i = 0; i < COUNT_OF(limits); ++i) {
        VmaPool pool;
        Rig* rig = open_with_room_for_one_block(limits[i], &pool);
        Errand first = {rig, MIB, {.pool = pool}}, second = first;
        park_in(SIM_ALLOCATE_MEMORY, reserve, &first);
        crew_start(&second.crew, 1, allocate, &second);
        finish(rig, pool, &first, &second);
    }
}

static void create_pool(void* shared, unsigned index) {
    (void)index;
    Errand* errand = shared;
    errand->create.pool =
        rig_pool(errand->rig, (VmaPoolCreateInfo){.blockSize = errand->size, .minBlockCount = 1});
}

TEST(a_new_pool_waits_for_the_room_of_a_block_on_its_way_out) {
    for (Limit limit = HEAP_LIMIT; limit < LIMIT_COUNT; ++limit) {
        VmaPool pool;
        Rig* rig = open_with_room_for_one_block(limit, &pool);
        Errand first = {rig, MIB, {.pool = pool}}, second = {rig, 8 * MIB};
        allocate(&first, 0);
        CHECK_VK(first.resource.result);
        park_in(SIM_FREE_MEMORY, release_and_trim, &first);
        crew_start(&second.crew, 1, create_pool, &second);
        let_others_run();
        resume(&first);
        crew_join(&second.crew);
        vmaDestroyPool(rig->allocator, second.create.pool);
        vmaDestroyPool(rig->allocator, pool);
        rig_close(rig);
    }
}

TEST(a_block_on_its_way_in_does_not_count_towards_a_pools_minimum) {
    Rig* rig = rig_open(rig_plain_gpu());
    VmaPool pool = rig_pool(rig, (VmaPoolCreateInfo){.blockSize = MIB, .minBlockCount = 1});
    Resource resident = rig_memory(rig, MIB, WITH(.pool = pool));
    Errand errand = {rig, MIB, {.pool = pool}};
    sim_inject(rig->sim, (SimFault){SIM_ALLOCATE_MEMORY, .nth = 1, .persistent = true});
    park_in(SIM_ALLOCATE_MEMORY, allocate, &errand);
    rig_release(rig, resident);
    resume(&errand);
    CHECK_VK(errand.resource.result);
    rig_release(rig, errand.resource);
    vmaDestroyPool(rig->allocator, pool);
    rig_close(rig);
}
