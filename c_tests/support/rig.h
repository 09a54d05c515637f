// An allocator on the simulated driver, with its host memory and messages watched, and shorthands
// that check on every call what all calls promise.
#pragma once

#include "check.h"
#include "host_memory.h"
#include "messages.h"
#include "sim_vma.h"

#include <vk_mem_alloc_ext.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct Rig {
    Sim* sim;
    HostMemory* host;
    Messages* messages;
    // The allocator's inputs, which a test may alter between rig_prepare and rig_start.
    VmaVulkanFunctions functions;
    VmaAllocatorCreateInfo info;
    VmaxConfig config;
    VmaAllocator allocator;
} Rig;

// Everything but the allocator. Null options forbid aliasing.
Rig* rig_prepare(SimGpu gpu, const SimOptions* options);
// Creates the allocator; a failure must null the handle.
VkResult rig_start(Rig* rig);
Rig* rig_open(SimGpu gpu);
// Destroys it all. Fails on a leak of any kind, and on an unchecked message other than a failure.
void rig_close(Rig* rig);

// A GPU with 1 GiB of one type that serves every purpose.
SimGpu rig_plain_gpu(void);

// Checks that the counters, the calculated statistics and the driver agree, and returns the total.
// No other thread may be using the allocator.
VmaStatistics rig_statistics(Rig* rig);

// Checks that exactly one message came since the last check, of this kind, from this function, and
// containing each of the further strings.
#define CHECK_TOLD(rig, kind, ...)                                                                 \
    rig_check_told(__FILE__, __LINE__, rig, VMAX_MESSAGE_KIND_##kind, __VA_ARGS__, (char*)NULL)
void rig_check_told(const char* file, int line, Rig* rig, VmaxMessageKind kind,
                    const char* function, ...);
#define CHECK_SILENT(rig) CHECK_STR_EQ(messages_text((rig)->messages), "")

// What tests leave in an output, to see that a call writes it.
#define STALE(type) ((type)(uintptr_t)0x57A1E)

// An allocation, with its buffer or image if it has one.
typedef struct Resource {
    VkResult result;
    VkBuffer buffer;
    VkImage image;
    VmaAllocation allocation;
    VmaAllocationInfo info;
} Resource;

VkBufferCreateInfo rig_buffer_info(VkDeviceSize size);
// An optimal image that takes `size` bytes, a multiple of 256.
VkImageCreateInfo rig_image_info(VkDeviceSize size);

// If these fail, they check that the handles are null and the info is untouched.
Resource rig_try_buffer(Rig* rig, VkBufferCreateInfo info, VmaAllocationCreateInfo create);
Resource rig_try_image(Rig* rig, VkImageCreateInfo info, VmaAllocationCreateInfo create);
Resource rig_try_memory(Rig* rig, VkDeviceSize size, VkDeviceSize alignment,
                        VmaAllocationCreateInfo create);
// These must succeed.
Resource rig_buffer(Rig* rig, VkDeviceSize size, VmaAllocationCreateInfo create);
Resource rig_image(Rig* rig, VkDeviceSize size, VmaAllocationCreateInfo create);
Resource rig_memory(Rig* rig, VkDeviceSize size, VmaAllocationCreateInfo create);
VmaPool rig_pool(Rig* rig, VmaPoolCreateInfo info);
// Does nothing for a resource that is empty or failed.
void rig_release(Rig* rig, Resource resource);
void rig_release_all(Rig* rig, const Resource* resources, size_t count);

// The members of a VmaAllocationCreateInfo, as an argument: WITH(.pool = pool).
#define WITH(...) ((VmaAllocationCreateInfo){__VA_ARGS__})

VmaAllocationInfo rig_info(Rig* rig, VmaAllocation allocation);
// The allocation's bytes as the device sees them.
unsigned char* rig_device_bytes(Rig* rig, VmaAllocation allocation);
// Writes `tag` over both ends of the allocation, or checks that it is still there.
void rig_stamp(Rig* rig, VmaAllocation allocation, unsigned char tag);
void rig_check_stamp(Rig* rig, VmaAllocation allocation, unsigned char tag);
// Does the caller's part of a move: copies the bytes, as a GPU would.
void rig_copy_move(Rig* rig, const VmaDefragmentationMove* move);

#ifdef __cplusplus
}
#endif
