// Stands between the library and a real driver, to show what that driver cannot: other kinds of
// memory, a queue family that only transfers, failures, and the commands that were recorded.
//
// It knows Vulkan 1.0 and one thread. The driver never sees allocation callbacks through it.
#pragma once

#include "device.h"

// Every memory type that the host can map is non-coherent: bytes cross only when they are flushed
// or invalidated.
enum { SHIM_TYPE_LOCAL, SHIM_TYPE_HOST, SHIM_TYPE_BAR };

// The family that only transfers copies images in multiples of this many blocks.
enum { SHIM_GRANULARITY = 4 };

typedef struct Shim {
    // Whether SHIM_TYPE_BAR lies in the main heap, or in a small one of its own.
    bool resizable_bar;
    // Refuses to allocate memory of these types.
    uint32_t full_types;
    // Makes the nth fallible call from now fail, and counts down to it.
    unsigned fail_in;
    bool lost;
    // Waits for fences time out, or fail the test if they have no time limit.
    bool stalled;
    // Only waits without a time limit find a fence signalled.
    bool slow;
    // Commands are being recorded for the family that only transfers.
    bool on_transfer_family;

    unsigned copy_commands, barrier_commands, submissions;
    unsigned preinitialized_barriers; // Those that take an image out of that layout.
    int live_objects;
    // Fences that were submitted, and for which no wait has ended since.
    VkFence pending[64];
    unsigned pending_count;
    // Releases from that family which no barrier has acquired yet.
    unsigned open_releases;
} Shim;

extern Shim shim;

// Starts afresh in front of `device`.
void shim_reset(const Device* device);
uint32_t shim_transfer_family(void);
PFN_vkVoidFunction VKAPI_CALL shim_instance_function(VkInstance instance, const char* name);
PFN_vkVoidFunction VKAPI_CALL shim_device_function(VkDevice device, const char* name);
