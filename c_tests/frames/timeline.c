// Steps, their signals, and destruction that waits for them.
#include "steps.h"

#include <sched.h>
#include <stdatomic.h>

#define FENCE(index) ((VkFence)(uintptr_t)((index) + 2))

static void signal_fence(int index) {
    sim_signal(sim, (SimSignal){(uint64_t)FENCE(index), 1});
}

static uint64_t completed(void) {
    uint64_t step;
    CHECK_VK(vmaxPollTimeline(timeline, &step));
    return step;
}

static void end_with_fence(int index) {
    CHECK_VK(vmaxEndStep(timeline, &(VmaxSignal){.fence = FENCE(index)}, NULL));
}

static VkResult create_buffer(VkBuffer* buffer, VmaAllocation* allocation) {
    const VkBufferCreateInfo info = buffer_info(KIB, 0);
    return vmaCreateBuffer(allocator, &info, &(VmaAllocationCreateInfo){0}, buffer, allocation,
                           NULL);
}

static void discard_a_buffer(void) {
    VkBuffer buffer;
    VmaAllocation allocation;
    CHECK_VK(create_buffer(&buffer, &allocation));
    CHECK_VK(vmaxDestroyBufferLater(timeline, buffer, allocation));
}

static uint32_t allocations(void) {
    return statistics_of(NULL).statistics.allocationCount;
}

TEST(steps_complete_in_order_whatever_their_signals) {
    OPEN(.driver.api_version = VK_API_VERSION_1_1); // Whose semaphores are an extension.
    CHECK_EQ(vmaxGetOpenStep(timeline), 1);
    end_with_fence(0);
    CHECK_EQ(submit(), 2);
    CHECK_VK(vmaxEndStep(timeline, NULL, NULL));
    end_with_fence(1);
    sim_complete(sim, 1);
    CHECK_EQ(completed(), 0);
    signal_fence(0);
    CHECK_EQ(completed(), 3);
    signal_fence(1);
    CHECK_EQ(completed(), 4);

    const uint64_t waits = sim_calls(sim, SIM_WAIT);
    CHECK_VK(vmaxWaitTimeline(timeline, 4, UINT64_MAX));
    CHECK_EQ(completed(), 4);
    CHECK_EQ(sim_calls(sim, SIM_WAIT), waits); // The fences may be gone by now.
}

TEST(a_fence_that_is_given_again_completes_its_earlier_step) {
    OPEN();
    for (int frame = 0; frame < 6; ++frame) {
        end_with_fence(frame % 2); // Always reset before the timeline could see it signalled.
        CHECK_EQ(completed(), frame < 2 ? 0 : frame - 1);
    }
}

TEST(a_wait_ends_at_its_step_or_its_timeout) {
    OPEN();
    CHECK_VK(vmaxWaitTimeline(timeline, 0, UINT64_MAX));
    discard_a_buffer();
    end_with_fence(0);
    end_with_fence(1);
    const uint64_t hour = 3600000000000;
    CHECK_EQ(vmaxWaitTimeline(timeline, 1, hour), VK_TIMEOUT);
    CHECK(sim_log(sim)->last_timeout > hour / 2 && sim_log(sim)->last_timeout <= hour);
    signal_fence(0);
    CHECK_VK(vmaxWaitTimeline(timeline, 1, UINT64_MAX));
    CHECK_EQ(allocations(), 0);
    CHECK_REFUSED(vmaxWaitTimeline(timeline, 3, UINT64_MAX), BAD_ARGUMENT);
}

static void VKAPI_PTR note_allocations(void* count) {
    *(uint32_t*)count = allocations();
}

TEST(things_go_in_order_when_their_step_completes_and_no_sooner) {
    OPEN();
    discard_a_buffer();
    uint32_t seen = 0;
    CHECK_VK(vmaxDestroyLater(timeline, note_allocations, &seen));
    VkImage image;
    VmaAllocation allocation;
    const VkImageCreateInfo info = image_info(KIB, VK_IMAGE_TILING_OPTIMAL, 0);
    const VmaAllocationCreateInfo anywhere = {0};
    CHECK_VK(vmaCreateImage(allocator, &info, &anywhere, &image, &allocation, NULL));
    CHECK_VK(vmaxDestroyImageLater(timeline, image, allocation));
    submit();
    CHECK_VK(vmaAllocateMemory(allocator, &(VkMemoryRequirements){KIB, 1, 1}, &anywhere,
                               &allocation, NULL));
    CHECK_VK(vmaxFreeMemoryLater(timeline, allocation));
    CHECK_VK(vmaxFreeMemoryLater(timeline, NULL));
    CHECK_VK(vmaxDestroyBufferLater(timeline, VK_NULL_HANDLE, NULL));
    submit();
    discard_a_buffer(); // This one goes with the timeline.

    CHECK_EQ(allocations(), 4);
    complete(1);
    CHECK(allocations() == 2 && sim_usage(sim).buffers == 1 && sim_usage(sim).images == 0);
    CHECK_EQ(seen, 3);
    complete(2);
    CHECK_EQ(allocations(), 1);
}

TEST(steady_frames_need_no_host_memory) {
    OPEN();
    for (int frame = 0; frame < 100; ++frame) {
        host_memory_fail(host, frame >= 5, true);
        const uint64_t step = submit();
        CHECK_VK(vmaxDestroyBufferLater(timeline, VK_NULL_HANDLE, NULL));
        complete(step - 1);
    }
    host_memory_fail(host, 0, false);
}

TEST(a_lost_device_is_an_error_from_then_on_and_nothing_leaks) {
    OPEN();
    discard_a_buffer();
    end_with_fence(0);
    sim_inject(sim, (SimFault){SIM_WAIT, 1, true, VK_ERROR_DEVICE_LOST});
    CHECK_EQ(vmaxWaitTimeline(timeline, 1, UINT64_MAX), VK_ERROR_DEVICE_LOST);
    sim_clear_faults(sim);
    CHECK_EQ(vmaxWaitTimeline(timeline, 1, UINT64_MAX), VK_ERROR_DEVICE_LOST);
    CHECK_EQ(vmaxPollTimeline(timeline, NULL), VK_ERROR_DEVICE_LOST);
    CHECK_EQ(vmaxEndStep(timeline, NULL, NULL), VK_ERROR_DEVICE_LOST);
}

TEST(a_wait_that_fails_for_another_reason_can_be_repeated) {
    OPEN();
    sim_inject(sim, (SimFault){SIM_WAIT, 1, true, VK_ERROR_OUT_OF_HOST_MEMORY});
    end_with_fence(0);
    CHECK_EQ(vmaxWaitTimeline(timeline, 1, UINT64_MAX), VK_ERROR_OUT_OF_HOST_MEMORY);
    sim_clear_faults(sim);
    signal_fence(0);
    CHECK_EQ(completed(), 1);
}

TEST(without_host_memory_the_step_stays_open_and_the_handles_stay_yours) {
    OPEN();
    VkBuffer buffer;
    VmaAllocation allocation;
    CHECK_VK(create_buffer(&buffer, &allocation));
    host_memory_fail(host, 1, true);
    VmaxTimeline other = timeline;
    CHECK_EQ(vmaxCreateTimeline(allocator, NULL, &other), VK_ERROR_OUT_OF_HOST_MEMORY);
    CHECK_EQ(other, NULL);
    CHECK_EQ(vmaxDestroyBufferLater(timeline, buffer, allocation), VK_ERROR_OUT_OF_HOST_MEMORY);
    CHECK_EQ(vmaxEndStep(timeline, NULL, NULL), VK_ERROR_OUT_OF_HOST_MEMORY);
    host_memory_fail(host, 0, false);
    complete(submit());
    CHECK_EQ(completed(), 1);
    vmaDestroyBuffer(allocator, buffer, allocation);
}

TEST(bad_signals_and_freed_allocations_are_refused) {
    OPEN();
    const VmaxSignal bad[] = {{0}, {SEMAPHORE, 0}, {SEMAPHORE, 1, FENCE(0)}};
    for (size_t i = 0; i < COUNT_OF(bad); ++i) {
        CHECK_REFUSED(vmaxEndStep(timeline, &bad[i], NULL), BAD_ARGUMENT);
    }
    CHECK_EQ(vmaxGetOpenStep(timeline), 1);
    const VmaAllocation freed = TAKE(KIB);
    release(freed);
    CHECK_REFUSED(vmaxFreeMemoryLater(timeline, freed), BAD_ARGUMENT);
    CHECK_REFUSED(vmaxDestroyLater(timeline, NULL, NULL), BAD_ARGUMENT);
    VmaxTimeline other;
    CHECK_REFUSED(vmaxCreateTimeline(allocator, &(VmaxTimelineCreateInfo){0}, &other),
                  BAD_ARGUMENT);
    vmaxDestroyTimeline(other);
}

TEST(an_allocation_cannot_be_handed_over_twice) {
    OPEN();
    VkBuffer buffer;
    VmaAllocation allocation;
    CHECK_VK(create_buffer(&buffer, &allocation));
    CHECK_VK(vmaxDestroyBufferLater(timeline, buffer, allocation));
    submit();
    // By the second step, its record would be another allocation's.
    CHECK_REFUSED(vmaxFreeMemoryLater(timeline, allocation), BAD_ARGUMENT);
    complete(1);
    const VmaAllocation heir = TAKE(KIB);
    complete(submit());
    CHECK_EQ(allocations(), 1);
    release(heir);
}

TEST(a_missing_function_is_named_when_it_is_needed) {
    OPEN();
    VmaxTimeline other;
    sim_controls(sim)->missing_functions = "vkWaitForFences";
    CHECK_EQ(vmaxCreateTimeline(allocator, NULL, &other), NOT_PRESENT);
    CHECK_CONTAINS(messages_text(messages), "vkWaitForFences");
    sim_controls(sim)->missing_functions = "vkWaitSemaphores";
    CHECK_VK(vmaxCreateTimeline(allocator, NULL, &other));
    CHECK_VK(vmaxEndStep(other, &(VmaxSignal){.fence = FENCE(0)}, NULL));
    CHECK_EQ(vmaxEndStep(other, &(VmaxSignal){SEMAPHORE, 1}, NULL), NOT_PRESENT);
    CHECK_CONTAINS(messages_text(messages), "vkWaitSemaphores");
    expect_complaint();
    vmaxDestroyTimeline(other);
}

enum { THREADS = 4, ROUNDS = 5000 };

static void VKAPI_PTR count_destruction(void* count) {
    atomic_fetch_add((atomic_int*)count, 1);
}

static void* defer_and_end_steps(void* count) {
    for (int round = 0; round < ROUNDS; ++round) {
        uint64_t step;
        CHECK_VK(vmaxDestroyLater(timeline, count_destruction, count));
        CHECK_VK(vmaxEndStep(timeline, NULL, &step));
        CHECK_VK(vmaxWaitTimeline(timeline, step, UINT64_MAX));
    }
    return NULL;
}

TEST(threads_share_a_timeline_and_everything_goes_once) {
    OPEN();
    atomic_int count = 0;
    on_threads(THREADS, defer_and_end_steps, &count);
    CHECK_EQ(completed(), THREADS * ROUNDS);
    CHECK_EQ(atomic_load(&count), THREADS * ROUNDS);
}

static atomic_int in_driver, entries, returns;

// The first thread to wait is slow to wake: it gives the second every chance to get ahead.
static bool wake_the_first_late(uint64_t timeout) {
    if (timeout == 0) {
        return false;
    }
    ++in_driver;
    if (entries++ == 0) {
        while (entries < 2) {
            sched_yield();
        }
        for (int i = 0; i < 1000 && returns == 0; ++i) {
            sched_yield();
        }
    }
    --in_driver;
    return true;
}

static void* wait_and_reset(void* unused) {
    CHECK_VK(vmaxWaitTimeline(timeline, 1, UINT64_MAX));
    CHECK_EQ(atomic_load(&in_driver), 0);
    ++returns;
    return unused;
}

TEST(no_thread_still_waits_for_the_fence_of_a_completed_step) {
    OPEN();
    sim_controls(sim)->wait_for_fence = wake_the_first_late;
    end_with_fence(0);
    on_threads(2, wait_and_reset, NULL);
}

static void* poll_both_steps(void* unused) {
    complete(2);
    return unused;
}

static void VKAPI_PTR let_others_collect(void* unused) {
    on_threads(1, poll_both_steps, unused);
    CHECK_VK(vmaxWaitTimeline(timeline, 2, UINT64_MAX)); // It cannot wait for this very call.
    CHECK_EQ(allocations(), 2);
}

TEST(nothing_goes_while_something_earlier_is_still_going) {
    OPEN();
    CHECK_VK(vmaxDestroyLater(timeline, let_others_collect, NULL));
    discard_a_buffer();
    const uint64_t step = submit();
    discard_a_buffer();
    submit();
    complete(step);
    CHECK_EQ(allocations(), 0);
}
