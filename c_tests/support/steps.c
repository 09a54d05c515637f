// Steps on the simulated queue, sweeps of failures, and threads.
#include "steps.h"

#include <pthread.h>
#include <stdlib.h>

VkCommandBuffer step_commands;

void open_timeline(Setup setup) {
    setup.strict = setup.timeline = true;
    start(setup);
    step_commands = sim_new_command_buffer(sim);
}

uint64_t submit(void) {
    const VmaxSignal signal = {.semaphore = SEMAPHORE, .value = vmaxGetOpenStep(timeline)};
    sim_submit(sim, step_commands, (SimSignal){(uint64_t)SEMAPHORE, signal.value});
    uint64_t step;
    CHECK_VK(vmaxEndStep(timeline, &signal, &step));
    CHECK_EQ(step, signal.value);
    return step;
}

void complete(uint64_t step) {
    sim_complete_until(sim, (SimSignal){(uint64_t)SEMAPHORE, step});
    CHECK_VK(vmaxPollTimeline(timeline, NULL));
}

void with_each_host_failure(VkResult (*attempt)(void)) {
    for (uint64_t nth = 1;; ++nth) {
        test_context("host request %u refused", (unsigned)nth);
        const uint64_t refusals = host_memory_counts(host).refusals;
        host_memory_fail(host, nth, false);
        const VkResult result = attempt();
        host_memory_fail(host, 0, false);
        if (host_memory_counts(host).refusals == refusals) {
            CHECK_VK(result);
            CHECK_GT(nth, 1);
            return;
        }
        CHECK(result == VK_SUCCESS || result == VK_ERROR_OUT_OF_HOST_MEMORY);
    }
}

void with_each_driver_failure(VkResult (*attempt)(void)) {
    const SimCall calls[] = {SIM_ALLOCATE_MEMORY, SIM_MAP_MEMORY, SIM_CREATE_BUFFER, SIM_BIND};
    for (size_t i = 0; i < COUNT_OF(calls); ++i) {
        bool struck = true;
        for (uint64_t nth = 1; struck; ++nth) {
            test_context("call %d fails from number %u on", (int)calls[i], (unsigned)nth);
            vmaxTrim(allocator, NULL);
            const uint64_t failures = sim_injected_failures(sim);
            sim_inject(sim, (SimFault){calls[i], nth, true});
            const VkResult result = attempt();
            sim_clear_faults(sim);
            struck = sim_injected_failures(sim) != failures;
            CHECK(struck ? result == VK_SUCCESS || result == OUT_OF_MEMORY ||
                               result == VK_ERROR_MEMORY_MAP_FAILED
                         : result == VK_SUCCESS && nth > 1);
        }
    }
}

void with_each_refusal(VkDeviceSize largest, void (*work)(VmaPool pool)) {
    const VkResult refusals[] = {OUT_OF_MEMORY, VK_ERROR_OUT_OF_HOST_MEMORY,
                                 VK_ERROR_MEMORY_MAP_FAILED, VK_ERROR_UNKNOWN};
    for (size_t i = 0; i < COUNT_OF(refusals); ++i) {
        OPEN();
        test_context("refused with %d", refusals[i]);
        sim_controls(sim)->largest_memory = largest;
        sim_controls(sim)->refusal = refusals[i];
        work(POOL());
    }
}

void on_threads(unsigned count, void* (*work)(void*), void* argument) {
    pthread_t* const threads = calloc(count, sizeof *threads);
    for (unsigned i = 0; i < count; ++i) {
        CHECK_EQ(pthread_create(&threads[i], NULL, work, argument), 0);
    }
    for (unsigned i = 0; i < count; ++i) {
        CHECK_EQ(pthread_join(threads[i], NULL), 0);
    }
    free(threads);
}
