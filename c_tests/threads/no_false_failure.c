// Under a limit, what one thread has freed is there for any other.
#include <unistd.h>

#include "crew.h"

#define LIMIT (64 * MIB)

// Two types on one heap, limited by the allocator's setting or else by the driver.
static void open_limited(bool by_driver) {
    test_context("limited by the %s", by_driver ? "driver" : "allocator");
    SimGpu gpu = sim_gpu_with_one_type(GIB, PLAIN_MEMORY);
    gpu.types[gpu.type_count++] = (VkMemoryType){VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT, 0};
    gpu.heaps[0].size = by_driver ? LIMIT : GIB;
    START(.custom_gpu = &gpu, .strict = true,
          .info.pHeapSizeLimit = &(VkDeviceSize){by_driver ? VK_WHOLE_SIZE : LIMIT});
}

// Takes every MiB of the heap, and gives it back.
static void fill_and_empty(uint32_t type) {
    Resource all[LIMIT / MIB];
    for (size_t i = 0; i < COUNT_OF(all); ++i) {
        all[i] = new_memory(MIB, WITH(.memoryTypeBits = 1u << type));
    }
    CHECK_EQ(try_memory(MIB, 1, WITH(0)).result, VK_ERROR_OUT_OF_DEVICE_MEMORY);
    destroy_each(all, COUNT_OF(all));
}

static void take_the_heap_whole(void) {
    destroy(new_memory(LIMIT, WITH(0)));
}

typedef struct Relay {
    atomic_uint turn;
} Relay;

enum { RUNNERS = 4 };

// Each thread in turn needs the whole heap, while those before it sit idle.
static void run_in_turn(void* shared, unsigned index) {
    Relay* relay = shared;
    for (unsigned turn; (turn = atomic_load(&relay->turn)) < 3 * RUNNERS; sched_yield()) {
        if (turn % RUNNERS == index) {
            fill_and_empty(turn / 2 % 2);
            atomic_fetch_add(&relay->turn, 1);
        }
    }
}

TEST(what_an_idle_thread_freed_serves_another) {
    for (int by_driver = 0; by_driver <= 1; ++by_driver) {
        open_limited(by_driver);
        contend(WITH(0));
        crew_run(RUNNERS, run_in_turn, &(Relay){0});
        take_the_heap_whole();
    }
}

static void fill_and_leave(void* unused, unsigned index) {
    (void)unused;
    fill_and_empty(index);
}

TEST(what_a_thread_that_has_gone_freed_serves_another) {
    for (int by_driver = 0; by_driver <= 1; ++by_driver) {
        open_limited(by_driver);
        for (int round = 0; round < 3; ++round) {
            contend(WITH(0));
            crew_run(1, fill_and_leave, NULL);
            fill_and_empty(1);
            take_the_heap_whole();
        }
    }
}

TEST(spare_blocks_of_other_types_and_pools_give_way) {
    for (int by_driver = 0; by_driver <= 1; ++by_driver) {
        open_limited(by_driver);
        VmaPool other_type, custom = new_pool((VmaPoolCreateInfo){.blockSize = 16 * MIB});
        CHECK_VK(vmaxGetDefaultPool(allocator, 1, &other_type));
        CHECK_VK(vmaxReserveMemory(allocator, other_type, 32 * MIB));
        destroy(new_memory(MIB, WITH(.pool = custom)));
        CHECK_GE(checked_statistics().blockBytes, 48 * MIB);
        fill_and_empty(0);
        vmaDestroyPool(allocator, custom);
    }
}

// Together the threads never want more than the heap has, and at times want all of it.
static void use_a_share(void* shared, unsigned index) {
    enum { SHARE = LIMIT / MIB / RUNNERS };
    (void)shared;
    Random random = {index};
    Resource mine[SHARE];
    for (int round = 0; round < 400; ++round) {
        size_t count = round % 2 ? SHARE : 1 + random_below(&random, SHARE);
        for (size_t i = 0; i < count; ++i) {
            mine[i] = new_memory(MIB, WITH(.memoryTypeBits = 1));
        }
        sched_yield();
        destroy_each(mine, count);
    }
}

TEST(threads_that_together_fit_the_heap_never_fail) {
    for (int by_driver = 0; by_driver <= 1; ++by_driver) {
        open_limited(by_driver);
        yield_inside_driver();
        contend(WITH(0));
        crew_run(RUNNERS, use_a_share, NULL);
        CHECK_LE(sim_usage(sim).peak_bytes, LIMIT);
    }
}

typedef struct Visit {
    Resource left_behind[RUNNERS];
} Visit;

static void swap_what_was_left(void* shared, unsigned index) {
    Visit* visit = shared;
    destroy(visit->left_behind[index]);
    for (int i = 0; i < 200; ++i) {
        destroy(new_memory(KIB, WITH(0)));
    }
    visit->left_behind[index] = new_buffer(KIB, WITH(0));
}

// What a pool holds may grow with the cores, but not with the threads that have been there.
static uint32_t most_arenas(void) {
#ifdef _SC_NPROCESSORS_ONLN
    return 3 * (uint32_t)sysconf(_SC_NPROCESSORS_ONLN);
#else
    return 64;
#endif
}

TEST(threads_that_come_and_go_leave_nothing_that_piles_up) {
    START(.heap_size = GIB, .strict = true);
    Visit visit = {0};
    for (int generation = 0; generation < 100; ++generation) {
        crew_run(RUNNERS, swap_what_was_left, &visit);
    }
    // 400 threads have been here, but never more than four allocations have outlived one.
    VmaStatistics statistics = checked_statistics();
    CHECK_EQ(statistics.allocationCount, RUNNERS);
    CHECK_LE(statistics.blockCount, 4 + 2 * most_arenas());
    CHECK_LE(host_memory_counts(host).live_allocations, 50 + 10 * most_arenas());
    destroy_each(visit.left_behind, RUNNERS);
}
