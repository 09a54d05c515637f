// Where the libraries differ on purpose in a code, a type or a size. docs/swapping.md lists these.
#include "sides.h"

static void open_on(const char* id, VmaAllocatorCreateInfo info) {
    const SimGpu gpu = sim_gpu(id);
    open_sides(&gpu, info);
}

static void expect_results(Request request, VkResult ours, VkResult peers) {
    const Answer* answers = request_both(request);
    CHECK_EQ(answers[OURS].result, ours);
    CHECK_EQ(answers[PEER].result, peers);
    close_sides();
}

// A small program should not pay for 32 MiB of each type that it touches.
TEST(our_first_block_is_smaller_so_never_allocate_finds_less_room) {
    open_on("nvidia-gtx1650", (VmaAllocatorCreateInfo){0});
    const Answer* first = request_alike((Request){BUFFER, KIB});
    CHECK_EQ(first[OURS].info.blockSize, 4 * MIB);
    CHECK_EQ(first[PEER].info.blockSize, 32 * MIB);
    expect_results((Request){BUFFER, 8 * MIB, .info = {VMA_ALLOCATION_CREATE_NEVER_ALLOCATE_BIT}},
                   VK_ERROR_OUT_OF_DEVICE_MEMORY, VK_SUCCESS);
}

// Dedicated memory is never retained, and host-visible memory is the slowest kind to allocate.
TEST(our_large_staging_buffers_share_blocks) {
    open_on("nvidia-gtx1650", (VmaAllocatorCreateInfo){0});
    const Answer* answers =
        request_both((Request){BUFFER, 200 * MIB, .info.usage = VMA_MEMORY_USAGE_CPU_ONLY});
    CHECK(!answers[OURS].info.dedicatedMemory && answers[PEER].info.dedicatedMemory);
    close_sides();
}

// Neighbours decide what may share a page, so no space need be given up in advance.
TEST(our_sizes_are_not_rounded_to_a_small_granularity) {
    open_on("rpi-v3dv", (VmaAllocatorCreateInfo){0});
    const Answer* answers = request_alike((Request){IMAGE, 100});
    CHECK_EQ(answers[OURS].info.allocationInfo.size, 100);
    CHECK_EQ(answers[PEER].info.allocationInfo.size, 256);
    close_sides();
}

// As in VMA 3.4.
TEST(we_only_prefer_host_access_if_a_transfer_may_do_instead) {
    open_on("nvidia-gtx1650", (VmaAllocatorCreateInfo){0});
    const VmaAllocationCreateInfo info = {
        VMA_ALLOCATION_CREATE_HOST_ACCESS_SEQUENTIAL_WRITE_BIT |
            VMA_ALLOCATION_CREATE_HOST_ACCESS_ALLOW_TRANSFER_INSTEAD_BIT,
        VMA_MEMORY_USAGE_AUTO, .memoryTypeBits = 1 << 1};
    expect_results((Request){BUFFER, KIB, .info = info}, VK_SUCCESS, VK_ERROR_FEATURE_NOT_PRESENT);
}

// As VMA documents, but enforces only for dedicated memory.
TEST(we_keep_shared_blocks_within_budget_too) {
    const VkDeviceSize limit = 100 * MIB;
    open_on("rpi-v3dv", (VmaAllocatorCreateInfo){.pHeapSizeLimit = &limit});
    request_alike((Request){BUFFER, 80 * MIB});
    expect_results((Request){BUFFER, KIB, .info = {VMA_ALLOCATION_CREATE_WITHIN_BUDGET_BIT}},
                   VK_ERROR_OUT_OF_DEVICE_MEMORY, VK_SUCCESS);
}

// The peer quietly hands out a block of its own for each such request.
TEST(we_refuse_an_upper_address_outside_a_linear_pool) {
    open_on("nvidia-gtx1650", (VmaAllocatorCreateInfo){0});
    expect_results((Request){BUFFER, KIB, .info = {VMA_ALLOCATION_CREATE_UPPER_ADDRESS_BIT}},
                   VK_ERROR_FEATURE_NOT_PRESENT, VK_SUCCESS);
}

// The peer goes on to a bind that Vulkan forbids, which is why this request does not bind.
TEST(we_refuse_a_pool_whose_type_the_resource_does_not_allow) {
    open_on("mali-g76", (VmaAllocatorCreateInfo){0});
    const Pool* lazily_allocated = create_pool((VmaPoolCreateInfo){.memoryTypeIndex = 2});
    expect_results((Request){BUFFER, KIB, .info = {VMA_ALLOCATION_CREATE_DONT_BIND_BIT},
                             .pool = lazily_allocated},
                   VK_ERROR_FEATURE_NOT_PRESENT, VK_SUCCESS);
}
