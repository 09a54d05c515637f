// Turns a fuzzer's bytes into choices, for one of two drivers: the model, which makes valid calls
// and predicts their answers, or wild.c, which makes any calls and checks that the allocator stays
// whole.
#include "target.h"

// Keeps an execution short, which finds more than long ones do.
enum { MOST_STEPS = 200 };

typedef struct Input {
    const uint8_t* next;
    const uint8_t* end;
} Input;

// Takes as few bytes as the bound needs, so that a mutation changes one choice.
static uint64_t choose_below(void* state, uint64_t bound) {
    Input* input = state;
    uint64_t value = 0;
    for (uint64_t range = bound - 1; range > 0 && input->next < input->end; range >>= 8) {
        value = value << 8 | *input->next++;
    }
    return value % bound;
}

int LLVMFuzzerTestOneInput(const uint8_t* bytes, size_t count) {
    Input input = {bytes, bytes + count};
    Choices choices = {choose_below, &input};
    bool is_wild = choose_below(&input, 2);
    const SimGpu* gpu = &SIM_GPUS[choose_below(&input, SIM_GPU_COUNT)];
    if (is_wild) {
        Wild* wild = wild_create(*gpu, choices);
        for (int step = 0; step < MOST_STEPS && input.next < input.end; ++step) {
            wild_step(wild);
        }
        wild_destroy(wild);
    } else {
        World* world = world_create(gpu, 1, choices);
        for (int step = 0; step < MOST_STEPS && input.next < input.end; ++step) {
            actor_step(world_actor(world, 0), choices);
        }
        world_destroy(world);
    }
    return 0;
}
