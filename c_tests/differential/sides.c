// Makes each call on both libraries, and keeps the pairs of results.
#include "sides.h"

#include <vk_mem_alloc_ext.h>

enum { MOST_KEPT = 1024, MOST_POOLS = 16, TEXEL_BYTES = 4 };

static const Api OUR_API = {API_FUNCTIONS(API_VALUE)};

Side sides[SIDES] = {[OURS] = {&OUR_API}, [PEER] = {&PEER_API}};

static Answer kept[MOST_KEPT][SIDES];
static size_t kept_total;
static Pool pools[MOST_POOLS];
static size_t pool_count;

// Some requests are wrong on purpose, and the peer has nothing to say of them.
static void VKAPI_PTR ignore_message(VmaxMessageKind kind, const char* line, void* user_data) {
    (void)kind, (void)line, (void)user_data;
}

void open_sides(const SimGpu* gpu, VmaAllocatorCreateInfo info) {
    const VmaVulkanFunctions functions = sim_lookup_functions();
    test_context("%s", gpu->id);
    FOR_EACH_SIDE(side) {
        Sim* sim = sides[side].sim = sim_create(gpu, NULL);
        info.instance = sim_instance(sim);
        info.physicalDevice = sim_physical_device(sim);
        info.device = sim_device(sim);
        info.vulkanApiVersion = sim_api_version(sim);
        info.pVulkanFunctions = &functions;
        CHECK_VK(sides[side].api->vmaCreateAllocator_(&info, &sides[side].allocator));
    }
    vmaxSetMessageCallback(sides[OURS].allocator, ignore_message, NULL);
}

void close_sides(void) {
    while (kept_total > 0) {
        release_both(kept_total - 1);
    }
    FOR_EACH_SIDE(side) {
        for (size_t i = 0; i < pool_count; ++i) {
            CALL(side, vmaDestroyPool, pools[i].handle[side]);
        }
        sides[side].api->vmaDestroyAllocator_(sides[side].allocator);
        sim_destroy(sides[side].sim);
    }
    pool_count = 0;
}

const Pool* create_pool(VmaPoolCreateInfo info) {
    CHECK_LT(pool_count, MOST_POOLS);
    Pool* pool = &pools[pool_count++];
    FOR_EACH_SIDE(side) {
        pool->handle[side] = NULL;
        pool->result[side] = CALL(side, vmaCreatePool, &info, &pool->handle[side]);
    }
    return pool;
}

static VkBufferCreateInfo buffer_info(const Request* request) {
    return (VkBufferCreateInfo){
        .sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
        .size = request->size,
        .usage = request->resource_usage | VK_BUFFER_USAGE_TRANSFER_SRC_BIT,
    };
}

static VkImageCreateInfo image_info(const Request* request) {
    return (VkImageCreateInfo){
        .sType = VK_STRUCTURE_TYPE_IMAGE_CREATE_INFO,
        .imageType = VK_IMAGE_TYPE_2D,
        .format = VK_FORMAT_R8G8B8A8_UNORM,
        .extent = {(uint32_t)(request->size / TEXEL_BYTES), 1, 1},
        .mipLevels = 1,
        .arrayLayers = 1,
        .samples = VK_SAMPLE_COUNT_1_BIT,
        .usage = request->resource_usage | VK_IMAGE_USAGE_TRANSFER_SRC_BIT,
    };
}

VkResult find_type(int side, const Request* request, uint32_t* type) {
    const VkBufferCreateInfo buffer = buffer_info(request);
    const VkImageCreateInfo image = image_info(request);
    *type = UINT32_MAX;
    switch (request->kind) {
    case BUFFER:
        return CALL(side, vmaFindMemoryTypeIndexForBufferInfo, &buffer, &request->info, type);
    case IMAGE:
        return CALL(side, vmaFindMemoryTypeIndexForImageInfo, &image, &request->info, type);
    default:
        return CALL(side, vmaFindMemoryTypeIndex, ~0U, &request->info, type);
    }
}

static Answer request_of(int side, Request request) {
    const VkBufferCreateInfo buffer = buffer_info(&request);
    const VkImageCreateInfo image = image_info(&request);
    const VkMemoryRequirements raw = {request.size, 1, ~0U};
    request.info.pool = request.pool ? request.pool->handle[side] : NULL;
    Answer answer = {0};
    VmaAllocation* out = &answer.allocation;
    answer.result =
        request.kind == BUFFER
            ? CALL(side, vmaCreateBuffer, &buffer, &request.info, &answer.buffer, out, NULL)
        : request.kind == IMAGE
            ? CALL(side, vmaCreateImage, &image, &request.info, &answer.image, out, NULL)
            : CALL(side, vmaAllocateMemory, &raw, &request.info, out, NULL);
    if (answer.result == VK_SUCCESS) {
        CALL(side, vmaGetAllocationInfo2, answer.allocation, &answer.info);
    }
    return answer;
}

const Answer* request_both(Request request) {
    CHECK_LT(kept_total, MOST_KEPT);
    Answer* answers = kept[kept_total];
    FOR_EACH_SIDE(side) {
        answers[side] = request_of(side, request);
    }
    kept_total += answers[OURS].allocation || answers[PEER].allocation;
    return answers;
}

const Answer* request_alike(Request request) {
    const Answer* answers = request_both(request);
    const VmaAllocationInfo* ours = &answers[OURS].info.allocationInfo;
    const VmaAllocationInfo* peers = &answers[PEER].info.allocationInfo;
    CHECK_EQ(answers[OURS].result, answers[PEER].result);
    CHECK_EQ(ours->memoryType, peers->memoryType);
    CHECK_EQ(ours->pMappedData != NULL, peers->pMappedData != NULL);
    CHECK_EQ(answers[OURS].info.dedicatedMemory, answers[PEER].info.dedicatedMemory);
    return answers;
}

size_t kept_count(void) {
    return kept_total;
}

void release_both(size_t index) {
    FOR_EACH_SIDE(side) {
        const Answer* answer = &kept[index][side];
        if (answer->image) {
            CALL(side, vmaDestroyImage, answer->image, answer->allocation);
        } else {
            CALL(side, vmaDestroyBuffer, answer->buffer, answer->allocation);
        }
    }
    memmove(kept + index, kept + index + 1, (--kept_total - index) * sizeof kept[0]);
}
