// Threads drive the whole API on each GPU, and the naive model checks every answer.
#include "crew.h"
#include "model.h"

enum { ACTORS = 4, ROUNDS = 3, STEPS = 150 };

typedef struct Round {
    World* world;
    uint64_t seed;
} Round;

static void act(void* shared, unsigned index) {
    Round* round = shared;
    test_context("seed %llu, actor %u", (unsigned long long)round->seed, index);
    Random random = {round->seed * ACTORS + index};
    for (int step = 0; step < STEPS; ++step) {
        actor_step(world_actor(round->world, index), choices_from_random(&random));
        sched_yield();
    }
}

TEST(threads_agree_with_the_model_on_every_gpu) {
    for (size_t gpu = 0; gpu < SIM_GPU_COUNT; ++gpu) {
        test_context("%s", SIM_GPUS[gpu].id);
        World* world = world_create(&SIM_GPUS[gpu], ACTORS, choices_from_random(&(Random){gpu}));
        for (size_t round = 0; round < ROUNDS; ++round) {
            crew_run(ACTORS, act, &(Round){world, gpu * ROUNDS + round});
            world_check(world);
            world_rotate_allocations(world);
        }
        world_destroy(world);
    }
}
