// Drives the whole API on the simulated driver, and holds every answer against a naive model.
//
// A world is one allocator and its driver. An actor makes calls in a world and owns what it
// allocates. Every decision comes from a source of choices, so a generator and a fuzzer drive the
// same code. A broken promise ends the program through check.h.
#pragma once

#include "check.h"
#include "sim.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct Choices {
    // A number in [0, bound). Always answering 0 is fine: every step ends.
    uint64_t (*below)(void* state, uint64_t bound);
    void* state;
} Choices;

Choices choices_from_random(Random* random);

typedef struct World World;
typedef struct Actor Actor;

// Chooses the Vulkan version, flags, limits, debug aids and shared pools.
//
// A lone actor checks everything after each call. Several actors may each run on a thread of their
// own; they then predict only what their neighbours cannot change, and leave the sums to
// world_check.
World* world_create(const SimGpu* gpu, size_t actor_count, Choices choices);
Actor* world_actor(World* world, size_t index);

// One operation.
void actor_step(Actor* actor, Choices choices);

// The rest need every actor to be at rest.

// Compares every allocation, statistic and budget with the model and with the driver.
void world_check(World* world);
// Passes each actor's allocations in shared pools to the next, so that another thread frees them.
void world_rotate_allocations(World* world);
// Checks the contents of every allocation, frees everything, and checks that nothing leaked.
void world_destroy(World* world);

#ifdef __cplusplus
}
#endif
