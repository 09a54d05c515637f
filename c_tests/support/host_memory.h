// Host allocation callbacks that count, fail on request, and abort on a free of what is not theirs.
// Fresh and freed bytes are scribbled on. Any thread may use them.
#pragma once

#include <stdbool.h>
#include <vulkan/vulkan.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct HostMemory HostMemory;

HostMemory* host_memory_create(void);
// Aborts if anything is still allocated.
void host_memory_destroy(HostMemory* host);
const VkAllocationCallbacks* host_memory_callbacks(HostMemory* host);

typedef struct HostMemoryCounts {
    uint64_t calls; // Requests for memory so far, refused ones included.
    uint64_t refusals;
    uint64_t live_allocations;
    uint64_t live_bytes;
} HostMemoryCounts;
HostMemoryCounts host_memory_counts(HostMemory* host);

// Refuses the nth request from now (1 is the next; 0 none), and if `persistent` all later ones.
void host_memory_fail(HostMemory* host, uint64_t nth, bool persistent);

// Runs at the start of every allocation and free, with no lock held.
void host_memory_set_hook(HostMemory* host, void (*hook)(void* user_data), void* user_data);

#ifdef __cplusplus
}
#endif
