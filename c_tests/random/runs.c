// Seeded runs of the model on every simulated GPU.
//
// A seed decides the GPU and all that follows, and a failure names its seed and step. For a longer
// or another run, set VMA_RS_RUNS, VMA_RS_STEPS or VMA_RS_SEED (the first).
#include "model.h"

#include <inttypes.h>

static void run(uint64_t seed, uint64_t steps) {
    const SimGpu* gpu = &SIM_GPUS[seed % SIM_GPU_COUNT];
    Random random = {seed};
    const Choices choices = choices_from_random(&random);
    test_context("%s, seed %" PRIu64 ", at the start", gpu->id, seed);
    World* world = world_create(gpu, 1, choices);
    for (uint64_t step = 0; step < steps; ++step) {
        test_context("%s, seed %" PRIu64 ", step %" PRIu64, gpu->id, seed, step);
        actor_step(world_actor(world, 0), choices);
    }
    test_context("%s, seed %" PRIu64 ", at the end", gpu->id, seed);
    world_destroy(world);
}

TEST(every_answer_agrees_with_the_naive_model) {
    const uint64_t first_seed = test_setting("VMA_RS_SEED", 1);
    const uint64_t runs = test_setting("VMA_RS_RUNS", 4 * SIM_GPU_COUNT);
    const uint64_t steps = test_setting("VMA_RS_STEPS", 1500);
    for (uint64_t seed = first_seed; seed < first_seed + runs; ++seed) {
        run(seed, steps);
    }
}
