// Threads that have blocks of their own. The environment names the threads, so one can play all.
#include "allocations.h"

enum { THREADS = 8 };

static uint64_t thread;

static VKAPI_ATTR uint64_t VKAPI_CALL current_thread(void* unused) {
    (void)unused;
    return thread;
}

static const VmaxEnvironment environment = {VMAX_STRUCTURE_TYPE_ENVIRONMENT,
                                            .pfnThreadId = current_thread, .coreCount = THREADS};

#define START_WITH_THREADS(...) START(.config.pNext = &environment, __VA_ARGS__)
#define ON_EACH_THREAD for (thread = 0; thread < THREADS; ++thread)

TEST(each_thread_gets_a_small_block_of_its_own) {
    START_WITH_THREADS();
    ON_EACH_THREAD {
        TAKE(KIB);
        CHECK_EQ(blocks_in(NULL), thread + 1);
    }
    CHECK_LE(sim_usage(sim).bytes, THREADS * MIB);
}

TEST(threads_use_the_gaps_that_another_has_left_before_the_pool_grows) {
    START_WITH_THREADS();
    thread = THREADS;
    VmaAllocation level[1024];
    TAKE_EACH(level, 256 * KIB);
    for (size_t i = 0; i < COUNT_OF(level); ++i) {
        i % 8 == 0 ? (void)0 : release(level[i]);
    }
    const VkDeviceSize held = sim_usage(sim).bytes;
    for (int i = 0; i < 64; ++i) {
        ON_EACH_THREAD {
            TAKE(256 * KIB);
        }
    }
    CHECK_EQ(sim_usage(sim).bytes, held);
}

TEST(a_gap_of_any_thread_serves_a_request_that_may_not_allocate) {
    START_WITH_THREADS();
    thread = 0;
    const VmaAllocation first = TAKE(KIB);
    thread = 1;
    CHECK_EQ(memory_of(TAKE(KIB, .flags = NEVER_ALLOCATE)), memory_of(first));
}

TEST(a_custom_pool_keeps_its_promises_whichever_threads_use_it) {
    START_WITH_THREADS();
    const VmaPool fixed = POOL(.blockSize = MIB, .minBlockCount = 1), growing = POOL();
    VmaAllocation quarters[THREADS];
    ON_EACH_THREAD {
        quarters[thread] = TAKE(MIB / 4, .pool = fixed);
        CHECK_EQ(block_of(quarters[thread]).size, MIB);
        CHECK_EQ(blocks_in(fixed), thread / 4 + 1);
        CHECK_EQ(block_of(TAKE(KIB, .pool = growing)).size, 32 * MIB);
        CHECK_EQ(blocks_in(growing), 1);
    }
    ON_EACH_THREAD {
        release(quarters[thread]);
    }
    CHECK_EQ(blocks_in(fixed), 1);
}
