// Under a limit, what one thread has freed is there for any other.
#include <unistd.h>

#include "crew.h"

#define LIMIT (64 * MIB)

// Two types on one heap, limited by the allocator's setting or else by the driver.
static Rig* open_limited(bool by_driver) {
    test_context("limited by the %s", by_driver ? "driver" : "allocator");
    SimGpu gpu = rig_plain_gpu();
    gpu.types[gpu.type_count++] = (VkMemoryType){VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT, 0};
    gpu.heaps[0].size = by_driver ? LIMIT : GIB;
    Rig* rig = rig_prepare(gpu, NULL);
    rig->info.pHeapSizeLimit = &(VkDeviceSize){by_driver ? VK_WHOLE_SIZE : LIMIT};
    CHECK_VK(rig_start(rig));
    return rig;
}

// Takes every MiB of the heap, and gives it back.
static void fill_and_empty(Rig* rig, uint32_t type) {
    Resource all[LIMIT / MIB];
    for (size_t i = 0; i < COUNT_OF(all); ++i) {
        all[i] = rig_memory(rig, MIB, WITH(.memoryTypeBits = 1u << type));
    }
    CHECK_EQ(rig_try_memory(rig, MIB, 1, WITH(0)).result, VK_ERROR_OUT_OF_DEVICE_MEMORY);
    rig_release_all(rig, all, COUNT_OF(all));
}

static void take_the_heap_whole(Rig* rig) {
    rig_release(rig, rig_memory(rig, LIMIT, WITH(0)));
}

typedef struct Relay {
    Rig* rig;
    atomic_uint turn;
} Relay;

enum { RUNNERS = 4 };

// Each thread in turn needs the whole heap, while those before it sit idle.
static void run_in_turn(void* shared, unsigned index) {
    Relay* relay = shared;
    for (unsigned turn; (turn = atomic_load(&relay->turn)) < 3 * RUNNERS; sched_yield()) {
        if (turn % RUNNERS == index) {
            fill_and_empty(relay->rig, turn / 2 % 2);
            atomic_fetch_add(&relay->turn, 1);
        }
    }
}

TEST(what_an_idle_thread_freed_serves_another) {
    for (int by_driver = 0; by_driver <= 1; ++by_driver) {
        Rig* rig = open_limited(by_driver);
        contend(rig, WITH(0));
        crew_run(RUNNERS, run_in_turn, &(Relay){rig});
        take_the_heap_whole(rig);
        rig_close(rig);
    }
}

static void fill_and_leave(void* rig, unsigned index) {
    fill_and_empty(rig, index);
}

TEST(what_a_thread_that_has_gone_freed_serves_another) {
    for (int by_driver = 0; by_driver <= 1; ++by_driver) {
        Rig* rig = open_limited(by_driver);
        for (int round = 0; round < 3; ++round) {
            contend(rig, WITH(0));
            crew_run(1, fill_and_leave, rig);
            fill_and_empty(rig, 1);
            take_the_heap_whole(rig);
        }
        rig_close(rig);
    }
}

TEST(spare_blocks_of_other_types_and_pools_give_way) {
    for (int by_driver = 0; by_driver <= 1; ++by_driver) {
        Rig* rig = open_limited(by_driver);
        VmaPool other_type, custom = rig_pool(rig, (VmaPoolCreateInfo){.blockSize = 16 * MIB});
        CHECK_VK(vmaxGetDefaultPool(rig->allocator, 1, &other_type));
        CHECK_VK(vmaxReserveMemory(rig->allocator, other_type, 32 * MIB));
        rig_release(rig, rig_memory(rig, MIB, WITH(.pool = custom)));
        CHECK_GE(rig_statistics(rig).blockBytes, 48 * MIB);
        fill_and_empty(rig, 0);
        vmaDestroyPool(rig->allocator, custom);
        rig_close(rig);
    }
}

// Together the threads never want more than the heap has, and at times want all of it.
static void use_a_share(void* shared, unsigned index) {
    enum { SHARE = LIMIT / MIB / RUNNERS };
    Rig* rig = shared;
    Random random = {index};
    Resource mine[SHARE];
    for (int round = 0; round < 400; ++round) {
        size_t count = round % 2 ? SHARE : 1 + random_below(&random, SHARE);
        for (size_t i = 0; i < count; ++i) {
            mine[i] = rig_memory(rig, MIB, WITH(.memoryTypeBits = 1));
        }
        sched_yield();
        rig_release_all(rig, mine, count);
    }
}

TEST(threads_that_together_fit_the_heap_never_fail) {
    for (int by_driver = 0; by_driver <= 1; ++by_driver) {
        Rig* rig = open_limited(by_driver);
        yield_inside_driver(rig);
        contend(rig, WITH(0));
        crew_run(RUNNERS, use_a_share, rig);
        CHECK_LE(sim_usage(rig->sim).peak_bytes, LIMIT);
        rig_close(rig);
    }
}

typedef struct Visit {
    Rig* rig;
    Resource left_behind[RUNNERS];
} Visit;

static void swap_what_was_left(void* shared, unsigned index) {
    Visit* visit = shared;
    rig_release(visit->rig, visit->left_behind[index]);
    for (int i = 0; i < 200; ++i) {
        rig_release(visit->rig, rig_memory(visit->rig, KIB, WITH(0)));
    }
    visit->left_behind[index] = rig_buffer(visit->rig, KIB, WITH(0));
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
    Visit visit = {rig_open(rig_plain_gpu())};
    for (int generation = 0; generation < 100; ++generation) {
        crew_run(RUNNERS, swap_what_was_left, &visit);
    }
    // 400 threads have been here, but never more than four allocations have outlived one.
    VmaStatistics statistics = rig_statistics(visit.rig);
    CHECK_EQ(statistics.allocationCount, RUNNERS);
    CHECK_LE(statistics.blockCount, 4 + 2 * most_arenas());
    CHECK_LE(host_memory_counts(visit.rig->host).live_allocations, 50 + 10 * most_arenas());
    rig_release_all(visit.rig, visit.left_behind, RUNNERS);
    rig_close(visit.rig);
}
