// Both libraries choose the same memory type, for every usage, host access and property wish.
#include "sides.h"

enum {
    WRITE = VMA_ALLOCATION_CREATE_HOST_ACCESS_SEQUENTIAL_WRITE_BIT,
    READ = VMA_ALLOCATION_CREATE_HOST_ACCESS_RANDOM_BIT,
    INSTEAD = VMA_ALLOCATION_CREATE_HOST_ACCESS_ALLOW_TRANSFER_INSTEAD_BIT,
    // Every set of the four common properties, then each rarer one alone.
    COMMON_SETS = 16,
    PROPERTY_SETS = COMMON_SETS + 4,
};

static const VkFlags ACCESSES[] = {0, WRITE, READ, WRITE | INSTEAD, READ | INSTEAD};
static const Request RESOURCES[] = {
    {BUFFER, KIB},
    {BUFFER, KIB, VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT},
    {IMAGE, KIB, VK_IMAGE_USAGE_TRANSFER_DST_BIT},
    {IMAGE, KIB, VK_IMAGE_USAGE_TRANSIENT_ATTACHMENT_BIT | VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT},
    {RAW},
};

static VkFlags property_set(unsigned index) {
    return index < COMMON_SETS ? index : (VkFlags)COMMON_SETS << (index - COMMON_SETS);
}

// VMA 3.4, which we follow, made host access a preference where a transfer may do instead.
static bool newer_rule_applies(const SimGpu* gpu, const Request* request, uint32_t our_type) {
    return request->info.usage >= VMA_MEMORY_USAGE_AUTO && (request->info.flags & INSTEAD) &&
           our_type < gpu->type_count &&
           !(gpu->types[our_type].propertyFlags & VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT);
}

static void compare(const SimGpu* gpu, const Request* request) {
    uint32_t ours, peers;
    const VkResult our_result = find_type(OURS, request, &ours);
    const VkResult peers_result = find_type(PEER, request, &peers);
    const VmaAllocationCreateInfo* info = &request->info;
    if ((ours != peers || our_result != peers_result) && !newer_rule_applies(gpu, request, ours)) {
        FAIL("type %d (VkResult %d), but the peer's is %d (VkResult %d), for kind %d, resource "
             "usage %#x, usage %d, flags %#x, required %#x, preferred %#x, types %#x",
             (int)ours, our_result, (int)peers, peers_result, request->kind,
             request->resource_usage, info->usage, info->flags, info->requiredFlags,
             info->preferredFlags, info->memoryTypeBits);
    }
}

static void compare_all_wishes(const SimGpu* gpu, Request request, Random* random) {
    for (unsigned wishes = 0; wishes < PROPERTY_SETS * PROPERTY_SETS; ++wishes) {
        request.info.requiredFlags = property_set(wishes / PROPERTY_SETS);
        request.info.preferredFlags = property_set(wishes % PROPERTY_SETS);
        request.info.memoryTypeBits = 0;
        compare(gpu, &request);
        // A mask shows the ranking below the winner, which is what a fallback follows.
        if (request.info.requiredFlags == 0) {
            request.info.memoryTypeBits = (uint32_t)random_next(random);
            compare(gpu, &request);
        }
    }
}

static void compare_all_requests(const SimGpu* gpu, VmaAllocatorCreateFlags flags) {
    Random random = {1};
    open_sides(gpu, (VmaAllocatorCreateInfo){flags});
    for (size_t resource = 0; resource < COUNT_OF(RESOURCES); ++resource) {
        for (int usage = 0; usage <= VMA_MEMORY_USAGE_AUTO_PREFER_HOST; ++usage) {
            for (size_t access = 0; access < COUNT_OF(ACCESSES); ++access) {
                Request request = RESOURCES[resource];
                request.info.usage = (VmaMemoryUsage)usage;
                request.info.flags = ACCESSES[access];
                compare_all_wishes(gpu, request, &random);
            }
        }
    }
    close_sides();
}

TEST(every_request_gets_the_same_memory_type_on_every_gpu) {
    FOR_EACH_GPU(gpu) {
        compare_all_requests(gpu, 0);
        compare_all_requests(gpu, VMA_ALLOCATOR_CREATE_AMD_DEVICE_COHERENT_MEMORY_BIT);
    }
}
