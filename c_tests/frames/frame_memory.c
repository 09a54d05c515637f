// Per-frame memory.
#include "steps.h"

#include <stdatomic.h>

#define INFO(...)                                                                                  \
    (&(VmaxFrameMemoryCreateInfo){VMAX_STRUCTURE_TYPE_FRAME_MEMORY_CREATE_INFO, NULL, timeline,    \
                                  VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT, __VA_ARGS__})

enum { IN_FLIGHT = 3, UNIFORM_ALIGNMENT = 256 };

static VmaxFrameMemory frames;

static VmaxBufferRange filled(VkDeviceSize size, VkDeviceSize alignment, unsigned char mark) {
    VmaxBufferRange range;
    CHECK_VK(vmaxAllocateFrameRange(frames, size, alignment, &range));
    CHECK(range.size == size && !range.handle);
    CHECK(range.offset % UNIFORM_ALIGNMENT == 0 && (!alignment || range.offset % alignment == 0));
    CHECK_LE(range.offset + size, sim_buffer_binding(sim, range.buffer).requirements.size);
    memset(range.pMappedData, mark, size);
    return range;
}

static bool arrived(VmaxBufferRange range, unsigned char mark) {
    return all_equal(sim_buffer_bytes(sim, range.buffer) + range.offset, mark, range.size);
}

static VmaStatistics totals(void) {
    VmaStatistics statistics;
    vmaxGetFrameMemoryStatistics(frames, &statistics);
    return statistics;
}

// The device must find each range as it was written, just before its step completes.
static void run_frames(int count, bool flush) {
    enum { RANGES = 60 };
    VmaxBufferRange ranges[IN_FLIGHT][RANGES] = {0};
    Random random = {1};
    for (int frame = 0; frame < count; ++frame) {
        const int slot = frame % IN_FLIGHT;
        for (int i = 0; i < RANGES; ++i) {
            const VkDeviceSize size = 1 + random_below(&random, 1 << random_below(&random, 17));
            const VkDeviceSize odd = i % 4 ? 1 : 3;
            ranges[slot][i] = filled(size, odd << random_below(&random, 13), slot * RANGES + i);
        }
        if (flush) {
            CHECK_VK(vmaxFlushFrameMemory(frames));
        }
        const uint64_t step = submit();
        if (frame >= IN_FLIGHT - 1) {
            const int oldest = (frame + 1) % IN_FLIGHT;
            for (int i = 0; i < RANGES; ++i) {
                CHECK(arrived(ranges[oldest][i], oldest * RANGES + i));
            }
            complete(step - (IN_FLIGHT - 1));
        }
    }
}

TEST(by_default_frame_ranges_arrive_without_a_flush_on_every_gpu) {
    for (const SimGpu* gpu = SIM_GPUS; gpu < SIM_GPUS + SIM_GPU_COUNT; ++gpu) {
        OPEN(.custom_gpu = gpu);
        CHECK_VK(vmaxCreateFrameMemory(allocator, INFO(), &frames));
        run_frames(6, false);
        vmaxDestroyFrameMemory(frames);
    }
}

static void fill_less_than_slices(VmaPool memory) {
    const VmaAllocationCreateInfo where = {DEDICATED, .pool = memory};
    CHECK_VK(vmaxCreateFrameMemory(allocator, INFO(.pAllocationCreateInfo = &where), &frames));
    for (unsigned char mark = 1; mark < 40; ++mark) {
        CHECK(arrived(filled(KIB, 0, mark), mark));
    }
    vmaxDestroyFrameMemory(frames);
}

TEST(frame_memory_does_with_less_whatever_code_the_driver_refuses_it_with) {
    with_each_refusal(20 * KIB, fill_less_than_slices);
}

TEST(a_flush_delivers_frame_ranges_that_are_not_coherent) {
    OPEN(.custom_gpu = one_type(VISIBLE | CACHED), .atom_size = 128);
    CHECK_VK(vmaxCreateFrameMemory(
        allocator, INFO(.pAllocationCreateInfo = &(VmaAllocationCreateInfo){0}), &frames));
    CHECK(!arrived(filled(64, 0, 7), 7));
    run_frames(10, true);
    sim_inject(sim, (SimFault){SIM_FLUSH, 1});
    filled(64, 0, 7);
    CHECK_EQ(vmaxFlushFrameMemory(frames), OUT_OF_MEMORY);
    vmaxDestroyFrameMemory(frames);
}

TEST(slices_that_lie_side_by_side_are_flushed_in_one_call) {
    OPEN(.custom_gpu = one_type(VISIBLE | CACHED), .atom_size = 128);
    CHECK_VK(vmaxCreateFrameMemory(
        allocator, INFO(.pAllocationCreateInfo = &(VmaAllocationCreateInfo){0}), &frames));
    VmaxBufferRange ranges[100];
    for (size_t i = 0; i < COUNT_OF(ranges); ++i) {
        ranges[i] = filled(4 * KIB, 0, 7);
    }
    CHECK_VK(vmaxFlushFrameMemory(frames));
    CHECK(totals().allocationCount > 10 && sim_calls(sim, SIM_FLUSH) == 1);
    for (size_t i = 0; i < COUNT_OF(ranges); ++i) {
        CHECK(arrived(ranges[i], 7));
    }
    vmaxDestroyFrameMemory(frames);
}

static void* finish_the_frame(void* unused) {
    complete(submit());
    vmaxTrimFrameMemory(frames);
    CHECK_EQ(totals().allocationCount, 2);
    return unused;
}

static void interrupt_flush(SimCall call, void* unused) {
    if (call == SIM_FLUSH) {
        on_threads(1, finish_the_frame, unused);
    }
}

TEST(a_flush_keeps_its_memory_alive_and_no_other_thread_waiting) {
    OPEN(.custom_gpu = one_type(VISIBLE | CACHED), .atom_size = 128);
    CHECK_VK(vmaxCreateFrameMemory(
        allocator, INFO(.pAllocationCreateInfo = &(VmaAllocationCreateInfo){0}), &frames));
    filled(64, 0, 7);
    const VmaxBufferRange last = filled(64 * KIB, 0, 8);
    sim_set_hook(sim, interrupt_flush, NULL);
    CHECK_VK(vmaxFlushFrameMemory(frames));
    sim_set_hook(sim, NULL, NULL);
    CHECK(arrived(last, 8));
    CHECK_EQ(totals().allocationCount, 0);
    vmaxDestroyFrameMemory(frames);
}

TEST(frame_memory_grows_to_what_is_in_flight_and_keeps_it_until_a_trim) {
    OPEN();
    CHECK_VK(vmaxCreateFrameMemory(allocator, INFO(.bufferSize = 64 * KIB), &frames));
    run_frames(300, false); // About 240 KiB each.
    CHECK(totals().blockCount > 1 && totals().blockBytes <= 4 * MIB);
    CHECK_EQ(sim_calls(sim, SIM_DESTROY_BUFFER), 0);
    complete(submit());
    const VmaxBufferRange last = filled(64, 0, 9);
    vmaxTrimFrameMemory(frames);
    CHECK(totals().blockCount == 1 && arrived(last, 9));
    vmaxDestroyFrameMemory(frames);
}

static void* fill_and_check(void* threads) {
    const unsigned char mark = (unsigned char)atomic_fetch_add((atomic_int*)threads, 1);
    VmaxBufferRange ranges[200];
    for (size_t i = 0; i < COUNT_OF(ranges); ++i) {
        ranges[i] = filled(100, 0, mark);
    }
    for (size_t i = 0; i < COUNT_OF(ranges); ++i) {
        CHECK(arrived(ranges[i], mark));
    }
    return NULL;
}

TEST(more_threads_than_lanes_get_frame_ranges_of_their_own) {
    enum { THREADS = 300 };
    OPEN();
    CHECK_VK(vmaxCreateFrameMemory(allocator, INFO(), &frames));
    for (int frame = 0; frame < 2; ++frame) {
        atomic_int threads = 0;
        on_threads(THREADS, fill_and_check, &threads);
        CHECK_GE(totals().allocationBytes, THREADS * 200 * UNIFORM_ALIGNMENT);
        complete(submit());
        CHECK_EQ(totals().allocationBytes, 0);
    }
    vmaxDestroyFrameMemory(frames);
}

static void* fill_while_steps_pass(void* threads) {
    const bool is_first = atomic_fetch_add((atomic_int*)threads, 1) == 0;
    for (int round = 0; round < 2000; ++round) {
        VmaxBufferRange range;
        CHECK_VK(vmaxAllocateFrameRange(frames, 1 + round * 8, 0, &range));
        CHECK(range.pMappedData && range.offset % UNIFORM_ALIGNMENT == 0);
        if (round % 16 == 0) {
            CHECK_VK(is_first ? vmaxEndStep(timeline, NULL, NULL) : vmaxFlushFrameMemory(frames));
        }
    }
    return NULL;
}

TEST(threads_may_take_and_flush_frame_ranges_while_steps_complete) {
    OPEN(.custom_gpu = one_type(VISIBLE | CACHED), .atom_size = 128);
    CHECK_VK(vmaxCreateFrameMemory(
        allocator, INFO(.pAllocationCreateInfo = &(VmaAllocationCreateInfo){0}), &frames));
    atomic_int threads = 0;
    on_threads(3, fill_while_steps_pass, &threads);
    complete(submit());
    CHECK_EQ(totals().allocationBytes, 0);
    vmaxDestroyFrameMemory(frames);
}

static VkResult fill_a_frame(void) {
    VkResult result = vmaxCreateFrameMemory(allocator, INFO(), &frames);
    CHECK_EQ(!frames, result != VK_SUCCESS);
    for (int i = 0; i < 700 && result == VK_SUCCESS; ++i) {
        VmaxBufferRange range;
        result = vmaxAllocateFrameRange(frames, 8000, 0, &range);
        CHECK_EQ(!range.pMappedData, result != VK_SUCCESS);
    }
    vmaxDestroyFrameMemory(frames);
    CHECK_EQ(sim_usage(sim).buffers, 0);
    return result;
}

TEST(frame_memory_survives_every_failure) {
    OPEN();
    with_each_host_failure(fill_a_frame);
    with_each_driver_failure(fill_a_frame);
}

TEST(misused_frame_memory_complains_on_the_fast_path_too) {
    OPEN();
    VmaxFrameMemoryCreateInfo info = *INFO();
    info.timeline = NULL;
    CHECK_REFUSED(vmaxCreateFrameMemory(allocator, &info, &frames), BAD_ARGUMENT);
    CHECK_VK(vmaxCreateFrameMemory(allocator, INFO(), &frames));
    VmaxBufferRange range = filled(1, 0, 0);
    CHECK_REFUSED(vmaxAllocateFrameRange(frames, 0, 0, &range), BAD_ARGUMENT);
    CHECK_EQ(vmaxAllocateFrameRange(frames, 1, UINT64_MAX, &range), OUT_OF_MEMORY);
    CHECK_REFUSED(vmaxAllocateFrameRange(frames, 1, 0, NULL), BAD_ARGUMENT);
    CHECK_EQ(vmaxAllocateFrameRange(frames, VK_WHOLE_SIZE, 0, &range), OUT_OF_MEMORY);
    CHECK(!range.buffer && !range.pMappedData);
    CHECK_EQ(filled(1, 1ULL << 63, 0).offset, 0);
    vmaxDestroyFrameMemory(frames);

    OPEN(.custom_gpu = one_type(LOCAL));
    CHECK_EQ(vmaxCreateFrameMemory(allocator, INFO(), &frames), NOT_PRESENT);
    // A pool's memory type overrides what is required of the memory.
    const VmaAllocationCreateInfo unmappable = {.pool = POOL(0)};
    CHECK_REFUSED(
        vmaxCreateFrameMemory(allocator, INFO(.pAllocationCreateInfo = &unmappable), &frames),
        BAD_ARGUMENT);
    destroy_pool(unmappable.pool);
}

static void end_frame(void) {
    const uint64_t step = submit();
    if (step >= IN_FLIGHT) {
        complete(step - IN_FLIGHT + 1);
    }
}

TEST(memory_follows_a_range_that_grows_a_little_in_every_frame) {
    OPEN(.heap_size = 8 * GIB);
    CHECK_VK(vmaxCreateFrameMemory(allocator, INFO(0), &frames));
    VkDeviceSize size = 60 * MIB;
    for (int frame = 0; frame < 1500; ++frame, size += size / 1000) {
        VmaxBufferRange range;
        CHECK_VK(vmaxAllocateFrameRange(frames, size, 0, &range));
        filled(256, 0, 1);
        CHECK_LE(totals().blockBytes, 3 * IN_FLIGHT * size);
        end_frame();
    }
    CHECK_LT(sim_calls(sim, SIM_CREATE_BUFFER), 50);
    complete(submit());
    vmaxDestroyFrameMemory(frames);
}

TEST(a_buffer_that_expires_keeps_its_handle_and_the_first_its_memory) {
    OPEN();
    CHECK_VK(vmaxCreateFrameMemory(allocator, INFO(0), &frames));
    const VkBuffer first = filled(KIB, 0, 1).buffer, second = filled(8 * MIB, 0, 2).buffer;
    for (int seconds = 0; seconds < 12; ++seconds) {
        advance_clock(SECOND);
        end_frame();
    }
    CHECK(totals().blockBytes == MIB && sim_usage(sim).buffers == 2);
    vmaxTrim(allocator, NULL);
    CHECK(sim_usage(sim).bytes == MIB && sim_usage(sim).buffers == 2);
    CHECK(filled(KIB, 0, 1).buffer == first && filled(8 * MIB, 0, 2).buffer != second);
    vmaxTrimFrameMemory(frames);
    CHECK_EQ(sim_usage(sim).buffers, 2);
    complete(submit());
    vmaxDestroyFrameMemory(frames);
}

TEST(memory_that_is_needed_again_and_again_stops_expiring) {
    START(.timeline = true); // Not strictly: a buffer without memory overlaps its successor.
    step_commands = sim_new_command_buffer(sim);
    CHECK_VK(vmaxCreateFrameMemory(allocator, INFO(0), &frames));
    for (int second = 0; second < 1000; ++second) {
        if (second % 20 == 0) {
            filled(2 * MIB, 0, 1);
        }
        advance_clock(SECOND);
        end_frame();
    }
    CHECK_LT(sim_usage(sim).buffers, 20);
    complete(submit());
    vmaxDestroyFrameMemory(frames);
}

TEST(a_range_for_a_later_step_lasts_until_that_step_has_completed) {
    enum { STEPS = 40, AHEAD = 3, RANGES = 20 };
    static VmaxBufferRange ranges[STEPS + AHEAD][AHEAD][RANGES];
    OPEN(.custom_gpu = one_type(LOCAL | VISIBLE), .atom_size = 64);
    CHECK_VK(vmaxCreateFrameMemory(allocator, INFO(.pAllocationCreateInfo = &WITH(0)), &frames));
    for (unsigned open = 1; open <= STEPS; ++open) {
        for (unsigned i = 0; i < AHEAD * RANGES; ++i) {
            const unsigned step = open + i % AHEAD;
            VmaxBufferRange* const range = &ranges[step][i % AHEAD][i / AHEAD];
            CHECK_VK(vmaxAllocateFrameRangeForStep(frames, step, 500, 0, range));
            memset(range->pMappedData, (int)step, range->size);
        }
        CHECK_VK(vmaxFlushFrameMemory(frames));
        for (unsigned i = 0; open >= AHEAD && i < AHEAD * RANGES; ++i) {
            CHECK(arrived(ranges[open][i % AHEAD][i / AHEAD], (unsigned char)open));
        }
        complete(submit());
    }
    CHECK_EQ(totals().blockBytes, MIB);
    VmaxBufferRange range;
    CHECK_REFUSED(vmaxAllocateFrameRangeForStep(frames, STEPS, 500, 0, &range), BAD_ARGUMENT);
    vmaxDestroyFrameMemory(frames);
}
