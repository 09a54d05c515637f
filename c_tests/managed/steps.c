// Steps of several queues, and destruction on several threads.
#include "scene.h"

#include <sched.h>
#include <stdatomic.h>

static uint64_t completed(void) {
    uint64_t step;
    CHECK_VK(vmaxPollTimeline(timeline, &step));
    return step;
}

TEST(a_step_completes_when_the_last_of_its_signals_has_come) {
    const VmaxSignal signals[] = {{SEMAPHORE, 5}, {.fence = (VkFence)2}, {(VkSemaphore)3, 1}};
    const SimSignal sent[] = {{1, 5}, {2, 1}, {3, 1}};
    for (int last = 0; last < 3; ++last) {
        OPEN();
        uint64_t step;
        CHECK_REFUSED(vmaxEndStepWithSignals(timeline, 2, (VmaxSignal[]){signals[0], {0}}, &step),
                      BAD_ARGUMENT);
        CHECK_VK(vmaxEndStepWithSignals(timeline, 3, signals, &step));
        CHECK_EQ(step, 1);
        CHECK_VK(vmaxEndStepWithSignals(timeline, 0, NULL, NULL));
        for (int i = 1; i <= 3; ++i) {
            CHECK_EQ(completed(), 0);
            sim_signal(sim, sent[(last + i) % 3]);
        }
        CHECK_EQ(completed(), 2);
    }
}

static atomic_int arrivals;
static atomic_bool is_destroying, is_ending, has_ended;

// It gives the other thread every chance to get ahead.
static void VKAPI_PTR destroy_slowly(void* unused) {
    (void)unused;
    is_destroying = true;
    while (!is_ending) {
        sched_yield();
    }
    for (int i = 0; i < 1000 && !has_ended; ++i) {
        sched_yield();
    }
}

static void* poll_or_end(void* by_waiting) {
    if (arrivals++ == 0) {
        complete(1);
        return NULL;
    }
    while (!is_destroying) {
        sched_yield();
    }
    is_ending = true;
    CHECK_VK(*(int*)by_waiting ? vmaxWaitTimeline(timeline, 1, UINT64_MAX)
                               : vmaxEndStep(timeline, NULL, NULL));
    CHECK_EQ(sim_usage(sim).buffers, 0);
    has_ended = true;
    return NULL;
}

TEST(when_an_end_or_a_wait_returns_what_another_thread_was_destroying_is_gone) {
    for (int by_waiting = 0; by_waiting < 2; ++by_waiting) {
        OPEN();
        arrivals = 0;
        is_destroying = is_ending = has_ended = false;
        const Resource buffer = new_target(false);
        CHECK_VK(vmaxDestroyLater(timeline, destroy_slowly, NULL));
        CHECK_VK(vmaxDestroyBufferLater(timeline, buffer.buffer, buffer.allocation));
        submit();
        on_threads(2, poll_or_end, &by_waiting);
    }
}
