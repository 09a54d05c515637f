// What other threads can do while one is inside the driver.
//
// The driver parks that thread until the test releases it. A call that waited for it would never
// return, and the driver would end the test.
#include "crew.h"

typedef struct Errand {
    VkDeviceSize size;
    VmaAllocationCreateInfo create;
    Resource resource;
    Crew crew;
} Errand;

static void allocate(void* shared, unsigned index) {
    (void)index;
    Errand* errand = shared;
    errand->resource = try_buffer(plain_buffer_info(errand->size), errand->create);
}

static void release_and_trim(void* shared, unsigned index) {
    (void)index;
    Errand* errand = shared;
    destroy(errand->resource);
    errand->resource = (Resource){0};
    vmaxTrim(allocator, NULL);
}

static void park_in(SimCall call, Job job, Errand* errand) {
    sim_hold_next(sim, call);
    crew_start(&errand->crew, 1, job, errand);
    sim_wait_until_held(sim);
}

static void resume(Errand* errand) {
    sim_release(sim);
    crew_join(&errand->crew);
}

static void do_everyday_work(VmaAllocationCreateInfo create) {
    for (int i = 0; i < 100; ++i) {
        Resource buffer = new_buffer(4 * KIB, create);
        CHECK_VK(vmaCopyMemoryToAllocation(allocator, "data", buffer.allocation, 0, 5));
        destroy(buffer);
    }
    destroy(new_buffer(KIB, WITH(VMA_ALLOCATION_CREATE_DEDICATED_MEMORY_BIT)));
    VmaBudget budget;
    vmaGetHeapBudgets(allocator, &budget);
    vmaSetCurrentFrameIndex(allocator, 1);
    char* dump;
    vmaBuildStatsString(allocator, &dump, VK_TRUE);
    vmaFreeStatsString(allocator, dump);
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
        START(.heap_size = GIB, .strict = true);
        VmaPoolCreateInfo info = {.blockSize = 32 * MIB, .maxBlockCount = 2};
        VmaPool pool = kinds[i].in_custom_pool ? new_pool(info) : NULL;
        Resource resident = new_buffer(KIB, WITH(.pool = pool));
        Errand large = {32 * MIB, {kinds[i].flags, .pool = pool}};

        park_in(SIM_ALLOCATE_MEMORY, allocate, &large);
        do_everyday_work(WITH(.pool = pool));
        resume(&large);
        CHECK_VK(large.resource.result);

        park_in(SIM_FREE_MEMORY, release_and_trim, &large);
        do_everyday_work(WITH(.pool = pool));
        resume(&large);

        destroy(resident);
        vmaDestroyPool(allocator, pool);
    }
}

// Lets a thread that was just started reach the allocator. If it has not, the test shows less, but
// does not fail.
static void let_others_run(void) {
    nanosleep(&(struct timespec){.tv_nsec = 50 * 1000 * 1000}, NULL);
}

typedef enum Limit { BLOCK_COUNT, HEAP_LIMIT, HEAP_SIZE, ALLOCATION_COUNT, LIMIT_COUNT } Limit;

// A pool that can have one block of 8 MiB at a time, for the given reason.
static void open_with_room_for_one_block(Limit limit, VmaPool* pool) {
    test_context("limit %d", limit);
    SimGpu gpu = sim_gpu_with_one_type(GIB, PLAIN_MEMORY);
    gpu.max_allocation_count = limit == ALLOCATION_COUNT ? 1 : UINT32_MAX;
    gpu.heaps[0].size = limit == HEAP_SIZE ? 8 * MIB : GIB;
    START(.custom_gpu = &gpu, .strict = true,
          .info.pHeapSizeLimit = &(VkDeviceSize){limit == HEAP_LIMIT ? 8 * MIB : VK_WHOLE_SIZE});
    *pool =
        new_pool((VmaPoolCreateInfo){.blockSize = 8 * MIB, .maxBlockCount = limit == BLOCK_COUNT});
}

static void conclude(VmaPool pool, Errand* first, Errand* second) {
    let_others_run();
    resume(first);
    crew_join(&second->crew);
    CHECK_VK(second->resource.result);
    destroy(first->resource);
    destroy(second->resource);
    vmaDestroyPool(allocator, pool);
    finish();
}

TEST(a_request_that_needs_a_block_on_its_way_in_waits_for_it) {
    for (Limit limit = 0; limit < LIMIT_COUNT; ++limit) {
        VmaPool pool;
        open_with_room_for_one_block(limit, &pool);
        Errand first = {MIB, {.pool = pool}}, second = first;
        park_in(SIM_ALLOCATE_MEMORY, allocate, &first);
        crew_start(&second.crew, 1, allocate, &second);
        conclude(pool, &first, &second);
    }
}

TEST(a_request_that_waited_for_a_block_that_failed_asks_for_its_own) {
    for (Limit limit = 0; limit < LIMIT_COUNT; ++limit) {
        VmaPool pool;
        open_with_room_for_one_block(limit, &pool);
        Errand first = {MIB, {.pool = pool}}, second = first;
        sim_inject(sim, (SimFault){SIM_ALLOCATE_MEMORY, .nth = 1});
        park_in(SIM_ALLOCATE_MEMORY, allocate, &first);
        crew_start(&second.crew, 1, allocate, &second);
        conclude(pool, &first, &second);
    }
}

TEST(a_request_that_needs_the_room_of_a_block_on_its_way_out_waits_for_it) {
    for (Limit limit = 0; limit < LIMIT_COUNT; ++limit) {
        VmaPool pool;
        open_with_room_for_one_block(limit, &pool);
        Errand first = {MIB, {.pool = pool}}, second = first;
        allocate(&first, 0);
        CHECK_VK(first.resource.result);
        park_in(SIM_FREE_MEMORY, release_and_trim, &first);
        crew_start(&second.crew, 1, allocate, &second);
        conclude(pool, &first, &second);
    }
}

static void reserve(void* shared, unsigned index) {
    (void)index;
    Errand* errand = shared;
    CHECK_VK(vmaxReserveMemory(allocator, errand->create.pool, errand->size));
}

TEST(a_request_waits_for_a_block_that_is_being_reserved) {
    const Limit limits[] = {BLOCK_COUNT, ALLOCATION_COUNT};
    for (size_t i = 0; i < COUNT_OF(limits); ++i) {
        VmaPool pool;
        open_with_room_for_one_block(limits[i], &pool);
        Errand first = {MIB, {.pool = pool}}, second = first;
        park_in(SIM_ALLOCATE_MEMORY, reserve, &first);
        crew_start(&second.crew, 1, allocate, &second);
        conclude(pool, &first, &second);
    }
}

static void create_pool(void* shared, unsigned index) {
    (void)index;
    Errand* errand = shared;
    errand->create.pool =
        new_pool((VmaPoolCreateInfo){.blockSize = errand->size, .minBlockCount = 1});
}

TEST(a_new_pool_waits_for_the_room_of_a_block_on_its_way_out) {
    for (Limit limit = HEAP_LIMIT; limit < LIMIT_COUNT; ++limit) {
        VmaPool pool;
        open_with_room_for_one_block(limit, &pool);
        Errand first = {MIB, {.pool = pool}}, second = {8 * MIB};
        allocate(&first, 0);
        CHECK_VK(first.resource.result);
        park_in(SIM_FREE_MEMORY, release_and_trim, &first);
        crew_start(&second.crew, 1, create_pool, &second);
        let_others_run();
        resume(&first);
        crew_join(&second.crew);
        vmaDestroyPool(allocator, second.create.pool);
        vmaDestroyPool(allocator, pool);
    }
}

TEST(a_block_on_its_way_in_does_not_count_towards_a_pools_minimum) {
    START(.heap_size = GIB, .strict = true);
    VmaPool pool = new_pool((VmaPoolCreateInfo){.blockSize = MIB, .minBlockCount = 1});
    Resource resident = new_memory(MIB, WITH(.pool = pool));
    Errand errand = {MIB, {.pool = pool}};
    sim_inject(sim, (SimFault){SIM_ALLOCATE_MEMORY, .nth = 1, .persistent = true});
    park_in(SIM_ALLOCATE_MEMORY, allocate, &errand);
    destroy(resident);
    resume(&errand);
    CHECK_VK(errand.resource.result);
    destroy(errand.resource);
    vmaDestroyPool(allocator, pool);
}
