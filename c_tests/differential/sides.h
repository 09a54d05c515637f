// Our library and the peer side by side, each on a simulated driver of its own.
#pragma once

#include "api.h"
#include "check.h"
#include "sim_vma.h"

enum { OURS, PEER, SIDES };

typedef struct Side {
    const Api* api;
    Sim* sim;
    VmaAllocator allocator;
} Side;
extern Side sides[SIDES];

#define FOR_EACH_SIDE(side) for (int side = OURS; side < SIDES; ++side)
#define FOR_EACH_GPU(gpu) for (const SimGpu* gpu = SIM_GPUS; gpu < SIM_GPUS + SIM_GPU_COUNT; ++gpu)
#define CALL(side, name, ...) sides[side].api->name##_(sides[side].allocator, __VA_ARGS__)

// Sets the handles, the version and the functions of `info`.
void open_sides(const SimGpu* gpu, VmaAllocatorCreateInfo info);
// Frees what is left.
void close_sides(void);

typedef struct Pool {
    VkResult result[SIDES];
    VmaPool handle[SIDES];
} Pool;
// Valid until the sides close.
const Pool* create_pool(VmaPoolCreateInfo info);

typedef enum Kind { BUFFER, IMAGE, RAW, KINDS } Kind;

typedef struct Request {
    Kind kind;
    VkDeviceSize size;
    VkFlags resource_usage;
    VmaAllocationCreateInfo info;
    const Pool* pool;
} Request;

typedef struct Answer {
    VkResult result;
    VmaAllocation allocation;
    VkBuffer buffer;
    VkImage image;
    VmaAllocationInfo2 info;
} Answer;

// Makes the request on both sides and keeps what it gets. Valid until the next call or release.
const Answer* request_both(Request request);
// The same, and the code, type, mapping and dedication that the caller sees must agree.
const Answer* request_alike(Request request);
// Only asks for the memory type.
VkResult find_type(int side, const Request* request, uint32_t* type);

// Requests that are kept are numbered from the oldest.
size_t kept_count(void);
void release_both(size_t index);
