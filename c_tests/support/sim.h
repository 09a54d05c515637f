// A simulated Vulkan driver that enforces valid usage for the calls that an allocator and its
// services make.
//
// It needs no loader, and any thread may call it. Handles are never reused, so a stale or invented
// one is caught. A violation prints the broken rule and aborts. sim_vma.h joins it to an allocator;
// sim/driver.hpp is for files that add entry points.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <vulkan/vulkan.h>

#include "newer_vulkan.h"

#ifdef __cplusplus
extern "C" {
#endif

// ---- GPUs ----

typedef struct SimGpu {
    const char* id;
    const char* name;
    VkPhysicalDeviceType type;
    uint32_t heap_count;
    VkMemoryHeap heaps[VK_MAX_MEMORY_HEAPS];
    uint32_t type_count;
    VkMemoryType types[VK_MAX_MEMORY_TYPES];
    VkDeviceSize granularity;
    VkDeviceSize atom_size;
    uint32_t max_allocation_count;
    VkDeviceSize max_allocation_size; // 0: unknown, reported as the largest heap.
    VkDeviceSize max_buffer_size;     // 0: unknown, and not reported.
} SimGpu;

// Real GPUs, such as "nvidia-gtx1650", "amd-rx6600xt-rebar", "intel-hd530" and "mali-g76".
extern const SimGpu SIM_GPUS[];
extern const size_t SIM_GPU_COUNT;
// A copy to use or alter. Aborts for an unknown id.
SimGpu sim_gpu(const char* id);
// A discrete GPU with one device-local heap, one type, and limits that never get in the way.
SimGpu sim_gpu_with_one_type(VkDeviceSize heap_size, VkMemoryPropertyFlags flags);

// ---- The driver ----

typedef struct Sim Sim;

// How the driver answers for resources created from now on. Zero means the default.
typedef struct SimResourceRules {
    VkDeviceSize buffer_alignment; // Default 16. A buffer's size is never rounded.
    VkDeviceSize image_alignment;  // Default 256. An image takes 4 bytes for a texel and sample.
    uint32_t buffer_type_bits;     // Default: all but protected and lazily allocated types.
    uint32_t image_type_bits;      // The same, but transient attachments may be lazily allocated.
    bool prefers_dedicated;
    bool requires_dedicated;
} SimResourceRules;

// Zero means the default.
typedef struct SimOptions {
    uint32_t api_version; // Default 1.4. Core names of later versions are unknown.
    SimResourceRules resources;
    // Live bound resources may not overlap, nor linear and optimal ones share a granularity page.
    // Off by default, since aliasing is legal.
    bool forbid_aliasing;
    // Grants memory above maxMemoryAllocationSize, as NVIDIA's driver does.
    bool grants_oversized_memory;
    // Count violations (see sim_take_violation) instead of aborting.
    bool tolerate_violations;
} SimOptions;

Sim* sim_create(const SimGpu* gpu, const SimOptions* options /* nullable */);
// Any object that is still live is a violation.
void sim_destroy(Sim* sim);

VkInstance sim_instance(Sim* sim);
VkPhysicalDevice sim_physical_device(Sim* sim);
VkDevice sim_device(Sim* sim);
uint32_t sim_api_version(Sim* sim);
void sim_set_resource_rules(Sim* sim, const SimResourceRules* rules);

VKAPI_ATTR PFN_vkVoidFunction VKAPI_CALL sim_get_instance_proc_addr(VkInstance instance,
                                                                    const char* name);
VKAPI_ATTR PFN_vkVoidFunction VKAPI_CALL sim_get_device_proc_addr(VkDevice device,
                                                                  const char* name);
// An entry point by name, even a hidden one: SIM_FN(vkDestroyBuffer)(sim_device(sim), buffer,
// NULL).
PFN_vkVoidFunction sim_function(const char* name);
#define SIM_FN(name) ((PFN_##name)sim_function(#name))
// Makes both lookups answer null for this spelling.
void sim_hide_function(Sim* sim, const char* name);

// With tolerate_violations: the oldest violation not yet taken, or null. Valid until the next take.
const char* sim_take_violation(Sim* sim);

// What a test may change while no other thread is in the driver. All but the features start as
// zero.
typedef struct SimControls {
    const char* missing_functions; // Those whose names start with this are not found.
    VkDeviceSize largest_memory;   // Unless it is zero, larger memory is refused with `refusal`.
    VkResult refusal;
    VkPhysicalDeviceFeatures features; // At first: sparse buffers and single-sampled images.
    VkExternalMemoryFeatureFlags external_features; // With any, an import closes its descriptor.
    uint32_t importable_types;                      // For a dma-buf or a host pointer.
    // A wait without a time limit completes the submissions that it waits for. Otherwise one that
    // would block is a violation. No wait ever blocks.
    bool endless_waits_complete;
    VkQueueFlags transfer_family; // Unless these are zero, the device shows SIM_TRANSFER_FAMILY.
    bool has_second_queue;        // The graphics family shows sim_second_queue.
    bool has_protected_queues;    // Those of the graphics family were created as protected.
    bool (*wait_for_fence)(uint64_t timeout); // Answers every wait for a fence, with no lock held.
} SimControls;
SimControls* sim_controls(Sim* sim);

enum {
    SIM_HOST_POINTER_ALIGNMENT = 4096,
    SIM_SAMPLER_HEAP_ALIGNMENT = 512, // These two are for VK_EXT_descriptor_heap.
    SIM_RESOURCE_HEAP_ALIGNMENT = 2048,
};

// ---- The queue ----
//
// Submissions, by vkQueueSubmit or sim_submit, complete in order and only when a test says so. Then
// their copies move real bytes: of any buffer, and of images that are not sparse and have a colour
// format like R8G8B8A8 or R32. A sparse bind completes with the next submission (see
// sim/sparse.hpp).

// A value of a timeline semaphore, or 1 for a fence. A test may invent handles below 0x1000.
typedef struct SimSignal {
    uint64_t handle;
    uint64_t value;
} SimSignal;

VkQueue sim_queue(Sim* sim);
// It lives as long as the driver, needs no vkBeginCommandBuffer, and is empty again once submitted.
VkCommandBuffer sim_new_command_buffer(Sim* sim);
void sim_submit(Sim* sim, VkCommandBuffer commands /* nullable */, SimSignal signal);
// Completes the oldest submissions, or with SIZE_MAX all.
void sim_complete(Sim* sim, size_t count);
// Completes them up to the last that signals this handle with at most this value.
void sim_complete_until(Sim* sim, SimSignal signal);
// Sets a value without any submission.
void sim_signal(Sim* sim, SimSignal signal);
uint64_t sim_signalled_value(Sim* sim, uint64_t handle);

// A queue of another family, whose submissions complete apart from those of the
// first. Reading what it has released, before the other family has acquired that, is a violation.
enum { SIM_TRANSFER_FAMILY = 1 };
VkQueue sim_transfer_queue(Sim* sim);
// Queue 1 of the graphics family, whose submissions also complete apart.
VkQueue sim_second_queue(Sim* sim);
// Completes the oldest submissions of both.
void sim_complete_transfers(Sim* sim, size_t count);

// ---- Budget ----

// What VK_EXT_memory_budget reports. By default the budget is the heap's size, and the usage is
// the live memory; `other_usage` is added to that. Only the heap's size limits allocation.
void sim_set_budget(Sim* sim, uint32_t heap, VkDeviceSize budget, VkDeviceSize other_usage);

// ---- Observation ----

typedef enum SimCall {
    SIM_ALLOCATE_MEMORY,
    SIM_FREE_MEMORY,
    SIM_MAP_MEMORY,
    SIM_UNMAP_MEMORY,
    SIM_FLUSH,
    SIM_INVALIDATE,
    SIM_CREATE_BUFFER,
    SIM_DESTROY_BUFFER,
    SIM_CREATE_IMAGE,
    SIM_DESTROY_IMAGE,
    SIM_BIND,                // Buffers and images, both forms.
    SIM_BIND2,               // The vkBind*Memory2 among them. Only counted.
    SIM_REQUIREMENTS,        // Of a buffer or image, both forms.
    SIM_DEVICE_REQUIREMENTS, // Of a create info (maintenance4).
    SIM_QUERY_BUDGET,
    SIM_LEGACY_QUERY, // Of the properties or memory properties, in 1.0's form. Only counted.
    SIM_GET_WIN32_HANDLE,
    SIM_GET_PROC_ADDR,
    SIM_CREATE_OBJECT, // A fence, semaphore or command pool.
    SIM_SUBMIT,        // vkQueueSubmit and vkQueueBindSparse.
    SIM_WAIT,          // For a fence or a semaphore.
    SIM_CALL_COUNT
} SimCall;

// Calls so far, failed ones included.
uint64_t sim_calls(Sim* sim, SimCall call);

// What the driver has been given. A test may read or reset it while no other thread is in there.
typedef struct SimLog {
    uint64_t commands;
    uint64_t copied_bytes; // From buffer to buffer.
    // The first copies to images, and the buffers that they read, if any.
    uint32_t image_copy_count;
    VkBufferImageCopy image_copies[64];
    VkBuffer image_sources[64];
    // The latest barrier command, with the first of its global and of its image barriers.
    struct {
        VkPipelineStageFlags source_stages, destination_stages;
        uint32_t memory_count;
        VkMemoryBarrier memory;
        uint32_t image_count;
        VkImageMemoryBarrier image;
    } barrier;
    uint64_t last_timeout;
    VkFlags64 buffer_usage;    // Of the latest buffer.
    uint32_t sharing_families; // Of the latest buffer that is shared concurrently.
} SimLog;
SimLog* sim_log(Sim* sim);

typedef struct SimUsage {
    uint32_t memories;
    uint32_t mapped_memories;
    uint32_t buffers;
    uint32_t images;
    VkDeviceSize bytes;
    VkDeviceSize peak_bytes;
    uint32_t heap_memories[VK_MAX_MEMORY_HEAPS];
    VkDeviceSize heap_bytes[VK_MAX_MEMORY_HEAPS];
} SimUsage;
SimUsage sim_usage(Sim* sim);

// A live VkDeviceMemory, and what was chained to the vkAllocateMemory that made it.
typedef struct SimMemoryInfo {
    VkDeviceSize size;
    uint32_t type;
    bool mapped;
    VkBuffer dedicated_buffer;
    VkImage dedicated_image;
    VkMemoryAllocateFlags allocate_flags;
    bool has_priority;
    float priority;
    VkExternalMemoryHandleTypeFlags export_types;
    uint32_t chain_length;
    VkStructureType chain[8]; // In order.
} SimMemoryInfo;
SimMemoryInfo sim_memory_info(Sim* sim, VkDeviceMemory memory);
bool sim_memory_is_live(Sim* sim, VkDeviceMemory memory);

// The bytes as the device sees them, in any type. In a non-coherent type the host's writes arrive
// here only by a flush and are lost at unmap; the device's writes reach a mapping only by an
// invalidate. Pages are committed when first touched.
unsigned char* sim_device_bytes(Sim* sim, VkDeviceMemory memory);

typedef struct SimBinding {
    VkDeviceMemory memory; // Null while unbound.
    VkDeviceSize offset;
    VkMemoryRequirements requirements;
} SimBinding;
SimBinding sim_buffer_binding(Sim* sim, VkBuffer buffer);
SimBinding sim_image_binding(Sim* sim, VkImage image);
VkDeviceAddress sim_buffer_address(Sim* sim, VkBuffer buffer);
// sim_device_bytes, from the start of a bound buffer.
unsigned char* sim_buffer_bytes(Sim* sim, VkBuffer buffer);

// What VK_EXT_debug_utils last called an object, or "". Valid until it is named again.
const char* sim_object_name(Sim* sim, uint64_t handle);

// The ranges of the latest flush or invalidate. Returns how many there were.
uint32_t sim_last_ranges(Sim* sim, VkMappedMemoryRange* ranges, uint32_t capacity);

// ---- Interference ----

typedef struct SimFault {
    SimCall call;    // One that returns a VkResult.
    uint64_t nth;    // 1 is the next such call; 0 clears the fault.
    bool persistent; // Every later call fails too.
    VkResult result; // Default: MEMORY_MAP_FAILED for a map, else OUT_OF_DEVICE_MEMORY.
} SimFault;
// Replaces the fault for that kind of call. Every failing call leaves garbage in its outputs.
void sim_inject(Sim* sim, SimFault fault);
void sim_clear_faults(Sim* sim);
// Calls that were made to fail so far.
uint64_t sim_injected_failures(Sim* sim);

// Runs inside every counted call, before its effect and with no lock held, so it may sleep.
typedef void (*SimHook)(SimCall call, void* user_data);
void sim_set_hook(Sim* sim, SimHook hook /* nullable */, void* user_data);

// Parks the next such call inside the driver until sim_release. One call is held at a time.
void sim_hold_next(Sim* sim, SimCall call);
// Returns once a thread is parked; aborts if none comes within a minute.
void sim_wait_until_held(Sim* sim);
void sim_release(Sim* sim);

#ifdef __cplusplus
}
#endif
