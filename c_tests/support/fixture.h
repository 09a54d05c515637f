// The fixture: one allocator, on the simulated driver or (on_device.h) a real one, with its
// messages collected and a clock that stands still until the test advances it.
//
//     TEST(a_dedicated_allocation_starts_at_zero) {
//         START();
//         CHECK_EQ(offset_of(TAKE(KIB, .flags = DEDICATED)), 0);
//     }
//
// It is torn down when the case ends or starts anew. A leak fails the case, and so does a message
// that blames the caller and was not expected.
#pragma once

#include "check.h"
#include "host_memory.h"
#include "messages.h"
#include "sim_vma.h"

#include <vk_mem_alloc_ext.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct Setup {
    // By default, one type that is local, visible and coherent, with granularity and atoms of 1.
    const char* gpu;
    const SimGpu* custom_gpu;
    VkDeviceSize heap_size; // Of the first heap. This and the next three override the GPU's own.
    VkDeviceSize granularity;
    VkDeviceSize atom_size;
    uint32_t max_allocation_count;
    // `host` supplies the host memory, resources may not overlap, and the statistics must agree
    // with the driver's at the end.
    bool strict;
    bool may_alias; // Lets resources overlap even so, as a planner's and retired per-frame buffers
                    // do.
    bool timeline;  // Also creates `timeline`.
    SimOptions driver;
    VmaAllocatorCreateInfo info; // Its handles, and any version and functions it lacks, are set.
    VmaxConfig config;           // Gets the fixture's message callback, and its clock if unchained.
} Setup;

// What the allocator is created from.
typedef struct Inputs {
    VmaVulkanFunctions functions;
    VmaAllocatorCreateInfo info;
    VmaxConfig config;
} Inputs;

extern Sim* sim;         // Null on a real device.
extern HostMemory* host; // Null unless the setup is strict.
extern Messages* messages;
extern Inputs inputs;
// A test that destroys one of these two itself sets it to null.
extern VmaAllocator allocator;
extern VmaxTimeline timeline;

#define START(...) start((Setup){__VA_ARGS__})
void start(Setup setup);
// START in two halves, between which a test may alter `inputs` and the driver. If the second half
// fails, it checks that the handle is null.
#define PREPARE(...) prepare((Setup){__VA_ARGS__})
void prepare(Setup setup);
VkResult create_allocator(void);
// Has `finish` call this first, before those that were given earlier. Once, however often given.
void at_finish(void (*clean_up)(void));
// Tears it all down now.
void finish(void);

#define PLAIN_MEMORY                                                                               \
    (VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT | VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT |                   \
     VK_MEMORY_PROPERTY_HOST_COHERENT_BIT)
// The default GPU with other property flags. Valid until the next call.
const SimGpu* one_type(VkMemoryPropertyFlags flags);
// Starts anew on each real GPU's profile.
#define ON_EVERY_GPU(...)                                                                          \
    for (const SimGpu* gpu = SIM_GPUS;                                                             \
         gpu < SIM_GPUS + SIM_GPU_COUNT && (START(.custom_gpu = gpu, __VA_ARGS__), true); ++gpu)

#define MILLISECOND 1000000ULL
#define SECOND (1000 * MILLISECOND)
// Any thread may call it.
void advance_clock(uint64_t nanoseconds);

// Checks that the counters, the calculated statistics and the simulated driver agree, and returns
// the total. No other thread may be using the allocator.
VmaStatistics checked_statistics(void);

// Expects that the allocator has blamed the caller since the last such check.
void expect_complaint(void);
#define CHECK_REFUSED(call, code) (CHECK_EQ(call, code), expect_complaint())
// Expects that exactly one message came since the last check, and that it contains `part`.
void expect_message(const char* part);
// The same for a message of this kind, from this function, with each of the further strings.
#define CHECK_TOLD(kind, ...)                                                                      \
    check_told(__FILE__, __LINE__, VMAX_MESSAGE_KIND_##kind, __VA_ARGS__, (char*)NULL)
void check_told(const char* file, int line, VmaxMessageKind kind, const char* function, ...);
#define CHECK_SILENT() CHECK_STR_EQ(messages_text(messages), "")

// What tests leave in an output, to see that a call writes it.
#define STALE(type) ((type)(uintptr_t)0x57A1E)

// For allocations.c: runs after what at_finish was given.
void at_finish_last(void (*clean_up)(void));
// For on_device.c: the part of `prepare` that knows no driver.
void prepare_inputs(const Setup* setup, VmaAllocatorCreateInfo driver);

#ifdef __cplusplus
}
#endif
