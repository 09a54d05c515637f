// Starting and joining threads, and ways to make them meet.
#include "crew.h"

static void* work(void* argument) {
    Crew* crew = argument;
    unsigned index = atomic_fetch_add(&crew->arrived, 1);
    while (atomic_load(&crew->arrived) < crew->count) {
        sched_yield();
    }
    crew->job(crew->shared, index);
    return NULL;
}

void crew_start(Crew* crew, unsigned count, Job job, void* shared) {
    CHECK_LE(count, MAX_CREW);
    *crew = (Crew){job, shared, count};
    for (unsigned i = 0; i < count; ++i) {
        CHECK_EQ(pthread_create(&crew->threads[i], NULL, work, crew), 0);
    }
}

void crew_join(Crew* crew) {
    for (unsigned i = 0; i < crew->count; ++i) {
        CHECK_EQ(pthread_join(crew->threads[i], NULL), 0);
    }
}

void crew_run(unsigned count, Job job, void* shared) {
    Crew crew;
    crew_start(&crew, count, job, shared);
    crew_join(&crew);
}

static void yield_around_memory(SimCall call, void* unused) {
    (void)unused;
    if (call == SIM_ALLOCATE_MEMORY || call == SIM_FREE_MEMORY || call == SIM_MAP_MEMORY ||
        call == SIM_UNMAP_MEMORY) {
        sched_yield();
    }
}

void yield_inside_driver(void) {
    sim_set_hook(sim, yield_around_memory, NULL);
}

typedef struct Contest {
    VmaAllocationCreateInfo create;
} Contest;

static void churn(void* shared, unsigned index) {
    (void)index;
    Contest* contest = shared;
    for (int i = 0; i < 30000; ++i) {
        destroy(new_memory(256, contest->create));
    }
}

void contend(VmaAllocationCreateInfo create) {
    // One small block would hold all that they allocate, so a second shows a second arena.
    vmaxTrim(allocator, NULL);
    for (int round = 0; checked_statistics().blockCount < 2; ++round) {
        CHECK_LT(round, 1000);
        crew_run(4, churn, &(Contest){create});
    }
}
