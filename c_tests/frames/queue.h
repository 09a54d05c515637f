// Adds fences, a timeline semaphore, device addresses and copies to the simulated driver.
// Nothing is done until a test says so.
#pragma once

#include "fixture.h"
#include "host_memory.h"

// A PROMISE that may use `timeline`, which OPEN creates together with the allocator.
#define TIMELINE_PROMISE(name)                                                                     \
    static void with_timeline_##name(void);                                                        \
    TEST(name) {                                                                                   \
        with_timeline_##name();                                                                    \
        close_timeline();                                                                          \
    }                                                                                              \
    static void with_timeline_##name(void)

#define OPEN(...) open_timeline((Setup){__VA_ARGS__})
void open_timeline(Setup setup);
void close_timeline(void);

extern VmaxTimeline timeline;
extern HostMemory* host; // Supplies the allocator.

enum { FENCE_COUNT = 4, MOST_IMAGE_COPIES = 64 };
#define FENCE(index) ((VkFence)(uintptr_t)((index) + 1))
#define SEMAPHORE ((VkSemaphore)(uintptr_t)1)
#define COMMANDS ((VkCommandBuffer)(uintptr_t)1)

// What the device reports for VK_EXT_descriptor_heap.
enum { SAMPLER_HEAP_ALIGNMENT = 512, RESOURCE_HEAP_ALIGNMENT = 2048 };

typedef struct Queue {
    bool signalled[FENCE_COUNT];
    uint64_t semaphore_value;
    VkResult wait_error; // What every wait returns, unless it is zero.
    const char* unknown; // Functions whose names start with this are not found.
    bool (*wait_for_fence)(uint64_t timeout); // Optional. Answers in place of `signalled`.
    uint64_t waits;                           // Calls so far.
    uint64_t last_timeout; // A wait never blocks; an endless one that would fails the test.
    uint64_t commands;     // Recorded so far.
    uint64_t copied_bytes;
    VkDeviceSize largest_memory; // Unless it is zero, larger memory is refused with `refusal`.
    VkResult refusal;
    VkFlags64 chained_usage; // Of the latest buffer that had one.
    // The first copies to or between images, and the buffers that the former read.
    uint32_t image_copy_count;
    VkBufferImageCopy image_copies[MOST_IMAGE_COPIES];
    VkBuffer image_sources[MOST_IMAGE_COPIES];
    uint32_t sharing_families; // Of the latest buffer that is shared concurrently.
} Queue;
extern Queue queue;

// Ends the step, to be done when SEMAPHORE reaches its number, which is returned.
uint64_t submit(void);
// Runs the copies of the steps up to this one, signals it, and polls.
void complete(uint64_t step);

// The address that the driver gives a buffer.
VkDeviceAddress address_of(VkBuffer buffer);
// A buffer's bytes as the device sees them.
unsigned char* device_bytes(VkBuffer buffer);

// Runs `attempt` with its first request for host memory refused, then its second, and so on until
// none is. An attempt cleans up after itself, and may fail only for that reason.
void with_each_host_failure(VkResult (*attempt)(void));
// The same for each kind of call to the driver that can fail.
void with_each_driver_failure(VkResult (*attempt)(void));

// Runs `work` for each code with which a driver may refuse memory of more than `largest` bytes.
// It gets a custom pool, since those pass the driver's code on. In dedicated memory, only the
// service can ask for less.
void with_each_refusal(VkDeviceSize largest, void (*work)(VmaPool pool));

// Runs `work` on this many threads, which have as many different ids.
void on_threads(unsigned count, void* (*work)(void*), void* argument);
