// Short ways to use the fixture's allocator on the simulated driver, from one thread. What a case
// takes through them is freed when the fixture is torn down.
#pragma once

#include "resources.h"

// ---- Short names ----

#define OUT_OF_MEMORY VK_ERROR_OUT_OF_DEVICE_MEMORY
#define NOT_PRESENT VK_ERROR_FEATURE_NOT_PRESENT
#define BAD_ARGUMENT VK_ERROR_INITIALIZATION_FAILED

enum {
    LOCAL = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT,
    VISIBLE = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT,
    COHERENT = VK_MEMORY_PROPERTY_HOST_COHERENT_BIT,
    CACHED = VK_MEMORY_PROPERTY_HOST_CACHED_BIT,

    DEDICATED = VMA_ALLOCATION_CREATE_DEDICATED_MEMORY_BIT,
    NEVER_ALLOCATE = VMA_ALLOCATION_CREATE_NEVER_ALLOCATE_BIT,
    MAPPED = VMA_ALLOCATION_CREATE_MAPPED_BIT,
    UPPER = VMA_ALLOCATION_CREATE_UPPER_ADDRESS_BIT,
    WITHIN_BUDGET = VMA_ALLOCATION_CREATE_WITHIN_BUDGET_BIT,
    SEQUENTIAL_WRITE = VMA_ALLOCATION_CREATE_HOST_ACCESS_SEQUENTIAL_WRITE_BIT,
    RANDOM_ACCESS = VMA_ALLOCATION_CREATE_HOST_ACCESS_RANDOM_BIT,
    TRANSFER_INSTEAD = VMA_ALLOCATION_CREATE_HOST_ACCESS_ALLOW_TRANSFER_INSTEAD_BIT,
    MIN_MEMORY = VMA_ALLOCATION_CREATE_STRATEGY_MIN_MEMORY_BIT,
    MIN_TIME = VMA_ALLOCATION_CREATE_STRATEGY_MIN_TIME_BIT,
    MIN_OFFSET = VMA_ALLOCATION_CREATE_STRATEGY_MIN_OFFSET_BIT,

    LINEAR_POOL = VMA_POOL_CREATE_LINEAR_ALGORITHM_BIT,
};

// A GPU with the usual three heaps, granularity 1,024, and these types and heaps.
#define DISCRETE "nvidia-gtx1650"
enum { PLAIN_TYPE, LOCAL_TYPE, UPLOAD_TYPE, READBACK_TYPE, WINDOW_TYPE };
enum { LOCAL_HEAP, HOST_HEAP, WINDOW_HEAP };

// ---- Allocations and pools ----

typedef enum Kind { BUFFER, OPTIMAL_IMAGE, LINEAR_IMAGE, FOR_BUFFER, FOR_IMAGE, RAW } Kind;

typedef struct Want {
    VkDeviceSize size;
    Kind kind;
    VkDeviceSize alignment; // Of RAW's requirements, or the argument that a BUFFER adds.
    VkFlags resource_usage; // By default a storage buffer or a sampled image.
    VmaAllocationCreateFlags flags;
    VmaMemoryUsage usage;
    VkMemoryPropertyFlags required;
    VkMemoryPropertyFlags preferred;
    uint32_t types;
    VmaPool pool;
    void* user_data;
    float priority;
    VkDeviceSize min_alignment;
} Want;

// Must succeed.
#define TAKE(...) take((Want){__VA_ARGS__})
VmaAllocation take(Want want);
// A failure must null every handle, leave the info alone and leave no resource behind.
#define TRY(...) try_take((Want){__VA_ARGS__}, NULL)
VkResult try_take(Want want, VmaAllocation* allocation /* nullable */);
#define TAKE_EACH(array, ...) take_each(array, COUNT_OF(array), (Want){__VA_ARGS__})
void take_each(VmaAllocation* allocations, size_t count, Want want);

void release(VmaAllocation allocation);
void release_each(const VmaAllocation* allocations, size_t count);
void release_all(void);
// For an allocation that something else frees. Destroys only its resource.
void forget(VmaAllocation allocation);

#define POOL(...) create_pool((VmaPoolCreateInfo){__VA_ARGS__})
VmaPool create_pool(VmaPoolCreateInfo info);
void destroy_pool(VmaPool pool);
VmaPool default_pool(uint32_t type);

VkBufferCreateInfo buffer_info(VkDeviceSize size, VkBufferUsageFlags usage);
VkImageCreateInfo image_info(VkDeviceSize size, VkImageTiling tiling, VkImageUsageFlags usage);

// ---- Observation ----

VkDeviceSize offset_of(VmaAllocation allocation);
VkDeviceMemory memory_of(VmaAllocation allocation);
uint32_t type_of(VmaAllocation allocation);
bool is_dedicated(VmaAllocation allocation);
SimMemoryInfo block_of(VmaAllocation allocation);
VkBuffer buffer_of(VmaAllocation allocation);
VkImage image_of(VmaAllocation allocation);
bool all_equal(const void* bytes, unsigned char value, size_t count);

// Of a pool, or if null of the whole allocator.
VmaDetailedStatistics statistics_of(VmaPool pool);
uint32_t blocks_in(VmaPool pool);
VmaBudget budget_of(uint32_t heap);
