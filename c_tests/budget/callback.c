// When the budget callback runs, what it is told, and what comes of its answer.
#include "allocations.h"

#include <math.h>
#include <pthread.h>

enum { MOST_VICTIMS = 128 };

// A callback's state: what it may free, one at a time, and what it has heard.
static struct Engine {
    VmaAllocation victims[MOST_VICTIMS];
    uint32_t victim_count, evictions;
    VmaxBudgetPressure least_pressure;
    uint32_t events;
    VmaxBudgetEvent latest;
} engine;

static VkBool32 VKAPI_PTR evict_one(VmaAllocator from, const VmaxBudgetEvent* event, void* data) {
    CHECK_EQ(from, allocator);
    CHECK_EQ(data, &engine);
    engine.latest = *event;
    ++engine.events;
    if (event->pressure < engine.least_pressure || engine.evictions == engine.victim_count) {
        return VK_FALSE;
    }
    release(engine.victims[engine.evictions++]);
    return VK_TRUE;
}

static VkResult watch(PFN_vmaxBudgetFunction callback, float threshold) {
    const VmaxBudgetCallbackInfo info = {.sType = VMAX_STRUCTURE_TYPE_BUDGET_CALLBACK_INFO,
                                         .threshold = threshold,
                                         .pfnCallback = callback,
                                         .pUserData = &engine};
    return vmaxSetBudgetCallback(allocator, &info);
}

// A heap of 128 MiB with a budget of 64 and a threshold of 48.
static void start_watching(PFN_vmaxBudgetFunction callback) {
    static const VkDeviceSize limit = 128 * MIB;
    START(.info.flags = VMA_ALLOCATOR_CREATE_EXT_MEMORY_BUDGET_BIT, .info.pHeapSizeLimit = &limit);
    sim_set_budget(sim, 0, 64 * MIB, 0);
    vmaSetCurrentFrameIndex(allocator, 1);
    engine = (struct Engine){0};
    CHECK_VK(watch(callback, 0.75f));
}

static void add_victims(uint32_t count, Want want) {
    const uint32_t already = engine.victim_count;
    take_each(engine.victims + already, count, want);
    engine.victim_count = already + count;
}

static void check_latest(VmaxBudgetPressure pressure, VkDeviceSize requested, VkDeviceSize excess) {
    CHECK_EQ(engine.latest.pressure, pressure);
    CHECK_EQ(engine.latest.requestedBytes, requested);
    CHECK_EQ(engine.latest.bytesToFree, excess);
}

TEST(the_callback_hears_of_each_pressure_with_the_bytes_to_free) {
    start_watching(evict_one);
    TAKE(48 * MIB, .flags = DEDICATED);
    vmaSetCurrentFrameIndex(allocator, 2);
    CHECK_EQ(engine.events, 0);

    TAKE(16 * MIB, .flags = DEDICATED);
    check_latest(VMAX_BUDGET_PRESSURE_NEAR, 16 * MIB, 16 * MIB);
    CHECK_EQ(engine.latest.usage, 48 * MIB);
    CHECK_EQ(engine.latest.budget, 64 * MIB);
    TAKE(MIB, .flags = DEDICATED);
    check_latest(VMAX_BUDGET_PRESSURE_OVER, MIB, 17 * MIB);
    CHECK_EQ(engine.events, 2);
    CHECK_EQ(TRY(64 * MIB), OUT_OF_MEMORY);
    check_latest(VMAX_BUDGET_PRESSURE_EXHAUSTED, 64 * MIB, 81 * MIB);
}

TEST(the_default_threshold_is_nine_tenths) {
    start_watching(evict_one);
    CHECK_VK(watch(evict_one, 0));
    TAKE(57 * MIB, .flags = DEDICATED);
    CHECK_EQ(engine.events, 0);
    TAKE(MIB, .flags = DEDICATED);
    CHECK_EQ(engine.events, 1);
}

TEST(a_request_is_retried_until_just_enough_has_been_evicted) {
    start_watching(evict_one);
    add_victims(12, (Want){4 * MIB, .flags = DEDICATED});
    TAKE(10 * MIB, .flags = DEDICATED);
    CHECK_EQ(engine.evictions, 3);
    CHECK_EQ(sim_usage(sim).peak_bytes, 48 * MIB);
}

TEST(a_gap_that_an_eviction_leaves_serves_the_request) {
    start_watching(evict_one);
    add_victims(48, (Want){MIB});
    const uint64_t allocations = sim_calls(sim, SIM_ALLOCATE_MEMORY);
    for (uint32_t i = 1; i <= 10; ++i) {
        TAKE(MIB);
        CHECK_EQ(engine.evictions, i);
    }
    CHECK_EQ(sim_calls(sim, SIM_ALLOCATE_MEMORY), allocations);
}

TEST(a_request_within_budget_gets_a_last_chance_at_the_budget) {
    start_watching(evict_one);
    engine.least_pressure = VMAX_BUDGET_PRESSURE_EXHAUSTED;
    add_victims(4, (Want){16 * MIB, .flags = DEDICATED});
    TAKE(16 * MIB, .flags = DEDICATED | WITHIN_BUDGET);
    CHECK_EQ(engine.evictions, 1);
    CHECK_EQ(sim_usage(sim).peak_bytes, 64 * MIB);
}

TEST(a_driver_that_refuses_below_the_budget_is_asked_again_after_an_eviction) {
    start_watching(evict_one);
    add_victims(2, (Want){MIB, RAW, .flags = DEDICATED});
    sim_inject(sim, (SimFault){SIM_ALLOCATE_MEMORY, 1, .persistent = true});
    CHECK_EQ(TRY(2 * MIB, .flags = DEDICATED), OUT_OF_MEMORY);
    check_latest(VMAX_BUDGET_PRESSURE_EXHAUSTED, 2 * MIB, 2 * MIB);
    CHECK_EQ(engine.evictions, 2);
}

TEST(eviction_comes_before_another_heap) {
    const VkDeviceSize limits[] = {VK_WHOLE_SIZE, VK_WHOLE_SIZE, 10 * MIB};
    START(DISCRETE, .info.pHeapSizeLimit = limits);
    engine = (struct Engine){0};
    CHECK_VK(watch(evict_one, 1));
    const Want want = {8 * MIB, .required = VISIBLE, .preferred = LOCAL};
    add_victims(1, want);
    CHECK_EQ(type_of(take(want)), WINDOW_TYPE);
    CHECK_EQ(engine.latest.heapIndex, WINDOW_HEAP);
    CHECK_EQ(type_of(take(want)), UPLOAD_TYPE);
}

TEST(a_pool_asks_when_the_heap_is_in_its_way_and_not_when_its_own_limit_is) {
    start_watching(evict_one);
    add_victims(4, (Want){8 * MIB, .flags = DEDICATED});
    const VmaPool pool = POOL(.blockSize = 24 * MIB, .maxBlockCount = 1);
    TAKE(MIB, .pool = pool);
    check_latest(VMAX_BUDGET_PRESSURE_NEAR, 24 * MIB, 8 * MIB);
    CHECK_EQ(TRY(24 * MIB, .pool = pool), OUT_OF_MEMORY);
    CHECK_EQ(engine.events, 1);
}

TEST(nothing_is_evicted_for_a_request_that_no_eviction_can_help) {
    start_watching(evict_one);
    add_victims(1, (Want){MIB, .flags = DEDICATED});
    CHECK_EQ(TRY(129 * MIB), OUT_OF_MEMORY);
    CHECK_EQ(TRY(65 * MIB, .flags = WITHIN_BUDGET), OUT_OF_MEMORY);
    CHECK_EQ(TRY(60 * MIB, .flags = NEVER_ALLOCATE), OUT_OF_MEMORY);
    sim_inject(sim, (SimFault){SIM_ALLOCATE_MEMORY, 1, true, VK_ERROR_INVALID_EXTERNAL_HANDLE});
    CHECK_NE(TRY(MIB, .flags = DEDICATED), VK_SUCCESS);
    CHECK_EQ(engine.events, 0);

    START("adreno-610");
    CHECK_VK(watch(evict_one, 0));
    CHECK_EQ(TRY(GIB + 1), OUT_OF_MEMORY);
    CHECK_EQ(engine.events, 0);
}

TEST(a_frame_reports_a_budget_that_shrank) {
    start_watching(evict_one);
    TAKE(30 * MIB, .flags = DEDICATED);
    sim_set_budget(sim, 0, 32 * MIB, 0);
    vmaSetCurrentFrameIndex(allocator, 2);
    check_latest(VMAX_BUDGET_PRESSURE_NEAR, 0, 6 * MIB);
    sim_set_budget(sim, 0, 32 * MIB, 10 * MIB);
    vmaSetCurrentFrameIndex(allocator, 3);
    check_latest(VMAX_BUDGET_PRESSURE_OVER, 0, 16 * MIB);
    CHECK_EQ(engine.events, 2);
}

TEST(empty_blocks_go_before_the_user_is_asked) {
    start_watching(evict_one);
    TAKE(40 * MIB, .flags = DEDICATED);
    release(TAKE(MIB));
    CHECK_GT(sim_usage(sim).bytes, 40 * MIB);
    sim_set_budget(sim, 0, 64 * MIB, 8 * MIB);
    vmaSetCurrentFrameIndex(allocator, 2);
    CHECK_EQ(sim_usage(sim).bytes, 40 * MIB);
    CHECK_EQ(engine.events, 0);
}

static VkBool32 VKAPI_PTR meddle(VmaAllocator from, const VmaxBudgetEvent* event, void* data) {
    (void)event, (void)data;
    ++engine.events;
    release(TAKE(50 * MIB));
    vmaSetCurrentFrameIndex(from, 2);
    statistics_of(NULL);
    CHECK_VK(vmaxSetBudgetCallback(from, NULL));
    return VK_FALSE;
}

TEST(the_callback_may_use_the_allocator_and_is_not_entered_again) {
    start_watching(meddle);
    TAKE(50 * MIB);
    TAKE(50 * MIB);
    CHECK_EQ(engine.events, 1);
}

static VkBool32 VKAPI_PTR pretend(VmaAllocator from, const VmaxBudgetEvent* event, void* data) {
    (void)from, (void)event, (void)data;
    return VK_TRUE;
}

TEST(a_callback_that_only_claims_to_free_memory_hangs_nothing) {
    start_watching(pretend);
    TAKE(100 * MIB);
    CHECK_EQ(TRY(100 * MIB), OUT_OF_MEMORY);
}

TEST(a_bad_info_is_refused_and_keeps_the_callback) {
    start_watching(evict_one);
    const float thresholds[] = {-0.5f, 1.5f, NAN};
    for (size_t i = 0; i < COUNT_OF(thresholds); ++i) {
        CHECK_REFUSED(watch(pretend, thresholds[i]), BAD_ARGUMENT);
    }
    CHECK_REFUSED(watch(NULL, 0), BAD_ARGUMENT);
    const VmaxBudgetCallbackInfo untyped = {.pfnCallback = pretend};
    CHECK_REFUSED(vmaxSetBudgetCallback(allocator, &untyped), BAD_ARGUMENT);
    TAKE(50 * MIB);
    CHECK_EQ(engine.events, 1);
}

// ---- Threads that stream through one heap, and evict each other's memory ----

enum { THREADS = 8, PER_THREAD = 2000 };

static struct {
    pthread_mutex_t mutex;
    VmaAllocation resident[THREADS * PER_THREAD];
    size_t oldest, count;
} queue = {PTHREAD_MUTEX_INITIALIZER};

static VkBool32 VKAPI_PTR evict_oldest(VmaAllocator from, const VmaxBudgetEvent* event,
                                       void* data) {
    (void)event, (void)data;
    pthread_mutex_lock(&queue.mutex);
    const bool any = queue.oldest < queue.count;
    if (any) {
        vmaFreeMemory(from, queue.resident[queue.oldest++]);
    }
    pthread_mutex_unlock(&queue.mutex);
    return any;
}

static void* stream(void* seed) {
    Random random = {(uintptr_t)seed};
    const VmaAllocationCreateInfo info = {.flags = WITHIN_BUDGET};
    for (uint32_t i = 0; i < PER_THREAD; ++i) {
        const VkMemoryRequirements needs = {1 + random_below(&random, 512 * KIB), 256, 1};
        VmaAllocation allocation;
        CHECK_VK(vmaAllocateMemory(allocator, &needs, &info, &allocation, NULL));
        pthread_mutex_lock(&queue.mutex);
        queue.resident[queue.count++] = allocation;
        pthread_mutex_unlock(&queue.mutex);
    }
    return NULL;
}

TEST(threads_that_stream_through_a_budget_never_fail) {
    start_watching(evict_oldest);
    pthread_t threads[THREADS];
    for (uintptr_t i = 0; i < THREADS; ++i) {
        CHECK_EQ(pthread_create(&threads[i], NULL, stream, (void*)i), 0);
    }
    for (size_t i = 0; i < THREADS; ++i) {
        pthread_join(threads[i], NULL);
    }
    CHECK_LE(sim_usage(sim).peak_bytes, 64 * MIB);
    vmaFreeMemoryPages(allocator, queue.count - queue.oldest, queue.resident + queue.oldest);
}
