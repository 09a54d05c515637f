// Threads for tests.
#pragma once

#include "resources.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

enum { MAX_CREW = 16 };

typedef void (*Job)(void* shared, unsigned index);

// Some threads that run one job, each with its own index.
typedef struct Crew {
    Job job;
    void* shared;
    unsigned count;
    atomic_uint arrived;
    pthread_t threads[MAX_CREW];
} Crew;

// The threads wait for each other before they begin.
void crew_start(Crew* crew, unsigned count, Job job, void* shared);
void crew_join(Crew* crew);
void crew_run(unsigned count, Job job, void* shared);

// Makes the driver give up the core inside each call. On a machine with few cores, this is what
// brings other threads into the windows that an allocator leaves around such calls.
void yield_inside_driver(void);

// Has threads fight over small allocations, which spreads them and their blocks over arenas.
void contend(VmaAllocationCreateInfo create);
