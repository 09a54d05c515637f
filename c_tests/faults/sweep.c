// Fails the first, second... nth call of each kind in each operation, once and from then on.
//
// After each: the outputs are null, the failure is reported once, the statistics are exact, nothing
// leaks, a bystander is unharmed, and a retry works.
#include "operations.h"

#include <stdio.h>

// In place of a SimCall: the host allocation callback.
#define HOST_ALLOCATION SIM_CALL_COUNT

enum { BYSTANDER_STAMP = 0xB5 };

typedef struct Trial {
    const Operation* operation;
    SimFault fault;
    bool with_debug_aids;
} Trial;

typedef enum Outcome { NOT_REACHED, ABSORBED, REPORTED } Outcome;

static uint64_t failures_so_far(void) {
    return sim_injected_failures(sim) + host_memory_counts(host).refusals;
}

static void check_result(SimCall call, VkResult result) {
    switch (call) {
    case HOST_ALLOCATION:
        CHECK_EQ(result, VK_ERROR_OUT_OF_HOST_MEMORY);
        break;
    case SIM_MAP_MEMORY: // An allocation that cannot be mapped anywhere is out of memory, as in
                         // VMA.
        CHECK(result == VK_ERROR_MEMORY_MAP_FAILED || result == VK_ERROR_OUT_OF_DEVICE_MEMORY);
        break;
    default:
        CHECK_EQ(result, VK_ERROR_OUT_OF_DEVICE_MEMORY);
    }
}

static Outcome run(Trial trial) {
    test_context("%s, failing call %d%s%s", trial.operation->name, (int)trial.fault.nth,
                 trial.fault.persistent ? " and all later" : "",
                 trial.with_debug_aids ? ", with debug aids" : "");
    PREPARE("mali-g76", .strict = true);
    if (trial.with_debug_aids) {
        inputs.config.flags =
            VMAX_CONFIG_INITIALIZE_ALLOCATIONS_BIT | VMAX_CONFIG_DETECT_CORRUPTION_BIT;
        inputs.config.margin = 16;
    }
    CHECK_VK(create_allocator());
    Resource bystander = new_buffer(KIB, WITH(.flags = VMA_ALLOCATION_CREATE_DEDICATED_MEMORY_BIT));
    stamp(bystander.allocation, BYSTANDER_STAMP);

    if (trial.fault.call == HOST_ALLOCATION) {
        host_memory_fail(host, trial.fault.nth, trial.fault.persistent);
    } else {
        sim_inject(sim, trial.fault);
    }
    VkResult result = trial.operation->run();
    host_memory_fail(host, 0, false);
    sim_clear_faults(sim);

    Outcome outcome = result != VK_SUCCESS ? REPORTED : failures_so_far() ? ABSORBED : NOT_REACHED;
    if (outcome == REPORTED) {
        CHECK_GT(failures_so_far(), 0);
        check_result(trial.fault.call, result);
        CHECK_EQ(messages_count_of(messages, VMAX_MESSAGE_KIND_FAILURE), 1);
    }
    VmaStatistics statistics = checked_statistics();
    CHECK_EQ(statistics.allocationCount, 1);
    CHECK_EQ(statistics.allocationBytes, KIB);
    CHECK_EQ(sim_usage(sim).buffers + sim_usage(sim).images, 1);

    CHECK_VK(trial.operation->run());
    check_stamp(bystander.allocation, BYSTANDER_STAMP);
    destroy(bystander);
    // A map or a reservation that was never undone would keep its block.
    vmaxTrim(allocator, NULL);
    CHECK_EQ(checked_statistics().blockCount, 0);
    finish();
    return outcome;
}

static void sweep(SimCall call) {
    // Calls past this many repeat earlier ones: a debug aid's flush for yet another allocation.
    enum { MOST_CALLS = 40 };
    unsigned outcomes[REPORTED + 1] = {0};
    for (size_t i = 0; i < OPERATION_COUNT; ++i) {
        for (unsigned variant = 0; variant < 4; ++variant) {
            Trial trial = {&OPERATIONS[i], {call, .persistent = variant & 1}, variant & 2};
            Outcome outcome;
            do {
                trial.fault.nth += 1;
                outcomes[outcome = run(trial)] += 1;
            } while (outcome != NOT_REACHED &&
                     (!trial.with_debug_aids || trial.fault.nth < MOST_CALLS));
        }
    }
    printf("(%u reported, %u absorbed) ", outcomes[REPORTED], outcomes[ABSORBED]);
    CHECK_GT(outcomes[REPORTED], 0);
}

TEST(nothing_is_lost_when_a_host_allocation_fails) {
    sweep(HOST_ALLOCATION);
}

TEST(nothing_is_lost_when_a_device_allocation_fails) {
    sweep(SIM_ALLOCATE_MEMORY);
}

TEST(nothing_is_lost_when_a_map_fails) {
    sweep(SIM_MAP_MEMORY);
}

TEST(nothing_is_lost_when_creating_a_buffer_fails) {
    sweep(SIM_CREATE_BUFFER);
}

TEST(nothing_is_lost_when_creating_an_image_fails) {
    sweep(SIM_CREATE_IMAGE);
}

TEST(nothing_is_lost_when_a_bind_fails) {
    sweep(SIM_BIND);
}

TEST(nothing_is_lost_when_a_flush_fails) {
    sweep(SIM_FLUSH);
}

TEST(nothing_is_lost_when_an_invalidate_fails) {
    sweep(SIM_INVALIDATE);
}

TEST(freeing_needs_no_host_memory) {
    START("mali-g76", .strict = true);
    VmaPool linear = new_pool((VmaPoolCreateInfo){.flags = VMA_POOL_CREATE_LINEAR_ALGORITHM_BIT});
    static Resource made[3000];
    Random random = {6};
    for (size_t i = 0; i < COUNT_OF(made); ++i) {
        VmaAllocationCreateInfo create = {i % 100 ? 0 : VMA_ALLOCATION_CREATE_DEDICATED_MEMORY_BIT,
                                          .pool = i % 3 ? NULL : linear};
        made[i] = new_buffer(1 + random_below(&random, 64 * KIB), create);
    }
    uint64_t calls = host_memory_counts(host).calls;
    for (size_t count = COUNT_OF(made); count > 0;) {
        size_t victim = random_below(&random, count);
        destroy(made[victim]);
        made[victim] = made[--count];
    }
    vmaDestroyPool(allocator, linear);
    CHECK_EQ(host_memory_counts(host).calls, calls);
}
