// Which memory type a request gets.
#include "allocations.h"

#define AUTO VMA_MEMORY_USAGE_AUTO
#define PREFER_DEVICE VMA_MEMORY_USAGE_AUTO_PREFER_DEVICE
#define PREFER_HOST VMA_MEMORY_USAGE_AUTO_PREFER_HOST
#define TYPE(...) type_of(TAKE(KIB, __VA_ARGS__))

enum {
    COPY_ONLY = VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT,
    COHERENT_AMD = VK_MEMORY_PROPERTY_DEVICE_COHERENT_BIT_AMD,
};

TEST(the_older_usages_pick_their_types) {
    START(DISCRETE);
    CHECK_EQ(TYPE(.usage = VMA_MEMORY_USAGE_UNKNOWN), PLAIN_TYPE);
    CHECK_EQ(TYPE(.usage = VMA_MEMORY_USAGE_GPU_ONLY), LOCAL_TYPE);
    CHECK_EQ(TYPE(.usage = VMA_MEMORY_USAGE_CPU_ONLY), UPLOAD_TYPE);
    CHECK_EQ(TYPE(.usage = VMA_MEMORY_USAGE_CPU_TO_GPU), WINDOW_TYPE);
    CHECK_EQ(TYPE(.usage = VMA_MEMORY_USAGE_GPU_TO_CPU), READBACK_TYPE);
    CHECK_EQ(TYPE(.usage = VMA_MEMORY_USAGE_CPU_COPY, .types = ~1U), UPLOAD_TYPE);
}

TEST(automatic_usages_follow_the_resource_and_the_host_access) {
    static const struct {
        VmaMemoryUsage usage;
        VkFlags flags;
        uint32_t for_gpu_use;
        uint32_t for_copies;
    } rows[] = {
        {AUTO, 0, LOCAL_TYPE, LOCAL_TYPE},
        {PREFER_DEVICE, 0, LOCAL_TYPE, LOCAL_TYPE},
        {PREFER_HOST, 0, PLAIN_TYPE, PLAIN_TYPE},
        {AUTO, RANDOM_ACCESS, READBACK_TYPE, READBACK_TYPE},
        {PREFER_DEVICE, RANDOM_ACCESS, READBACK_TYPE, READBACK_TYPE},
        {AUTO, RANDOM_ACCESS | TRANSFER_INSTEAD, LOCAL_TYPE, READBACK_TYPE},
        {PREFER_HOST, RANDOM_ACCESS | TRANSFER_INSTEAD, READBACK_TYPE, READBACK_TYPE},
        {AUTO, SEQUENTIAL_WRITE, WINDOW_TYPE, UPLOAD_TYPE},
        {PREFER_DEVICE, SEQUENTIAL_WRITE, WINDOW_TYPE, WINDOW_TYPE},
        {PREFER_HOST, SEQUENTIAL_WRITE, UPLOAD_TYPE, UPLOAD_TYPE},
        {AUTO, SEQUENTIAL_WRITE | TRANSFER_INSTEAD, WINDOW_TYPE, UPLOAD_TYPE},
        {PREFER_HOST, SEQUENTIAL_WRITE | TRANSFER_INSTEAD, UPLOAD_TYPE, UPLOAD_TYPE},
    };
    START(DISCRETE);
    for (size_t i = 0; i < COUNT_OF(rows); ++i) {
        test_context("row %zu", i);
        for (Kind kind = BUFFER; kind <= LINEAR_IMAGE; ++kind) {
            CHECK_EQ(TYPE(kind, .usage = rows[i].usage, .flags = rows[i].flags),
                     rows[i].for_gpu_use);
            CHECK_EQ(TYPE(kind, .usage = rows[i].usage, .flags = rows[i].flags,
                          .resource_usage = COPY_ONLY),
                     rows[i].for_copies);
        }
    }
}

TEST(host_access_is_only_preferred_if_a_transfer_may_do_instead) {
    START(DISCRETE);
    const VkFlags accesses[] = {SEQUENTIAL_WRITE, RANDOM_ACCESS};
    for (size_t i = 0; i < COUNT_OF(accesses); ++i) {
        Want want = {KIB, .usage = PREFER_HOST, .flags = accesses[i], .types = 1 << LOCAL_TYPE};
        CHECK_EQ(try_take(want, NULL), NOT_PRESENT);
        want.flags |= TRANSFER_INSTEAD;
        CHECK_EQ(type_of(take(want)), LOCAL_TYPE);
    }
}

TEST(on_an_integrated_gpu_a_wish_for_host_access_outweighs_locality) {
    START("amd-apu-windows"); // Type 1 is only visible, type 2 local too.
    CHECK_EQ(TYPE(.usage = VMA_MEMORY_USAGE_CPU_TO_GPU), 2);
    CHECK_EQ(TYPE(.usage = VMA_MEMORY_USAGE_CPU_TO_GPU, .preferred = VISIBLE), 1);
    CHECK_EQ(TYPE(.usage = VMA_MEMORY_USAGE_GPU_ONLY, .preferred = VISIBLE), 1);
    CHECK_EQ(TYPE(.usage = AUTO, .flags = RANDOM_ACCESS | TRANSFER_INSTEAD), 3);
}

TEST(the_fewest_missing_flags_win_and_then_the_lowest_index) {
    START(DISCRETE);
    CHECK_EQ(TYPE(.required = VISIBLE), UPLOAD_TYPE);
    CHECK_EQ(TYPE(.preferred = LOCAL | CACHED), LOCAL_TYPE);
    CHECK_EQ(TYPE(.preferred = LOCAL | CACHED | VISIBLE), READBACK_TYPE);
    CHECK_EQ(TYPE(.required = LOCAL, .preferred = CACHED | VISIBLE), WINDOW_TYPE);
    CHECK_EQ(TRY(KIB, .required = LOCAL | CACHED), NOT_PRESENT);
}

TEST(the_type_lies_in_both_the_resources_and_the_callers_mask) {
    START(DISCRETE, .driver.resources.buffer_type_bits = 1 << UPLOAD_TYPE | 1 << WINDOW_TYPE);
    CHECK_EQ(TYPE(.types = 0), UPLOAD_TYPE);
    CHECK_EQ(TYPE(.types = 1 << LOCAL_TYPE | 1 << WINDOW_TYPE), WINDOW_TYPE);
    CHECK_EQ(TRY(KIB, .types = 1 << LOCAL_TYPE), NOT_PRESENT);
}

TEST(lazily_allocated_memory_is_required_and_dedicated) {
    const Want transient = {MIB, OPTIMAL_IMAGE, .usage = VMA_MEMORY_USAGE_GPU_LAZILY_ALLOCATED,
                            .resource_usage = VK_IMAGE_USAGE_TRANSIENT_ATTACHMENT_BIT |
                                              VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT};
    START("mali-g76");
    const VmaAllocation image = take(transient);
    CHECK_EQ(type_of(image), 2);
    CHECK(is_dedicated(image));
    START(DISCRETE);
    CHECK_EQ(try_take(transient, NULL), NOT_PRESENT);
}

TEST(amd_coherent_memory_needs_the_allocator_flag_and_a_wish) {
    START("amd-navi10-radv"); // Types 4 to 7 are the coherent, uncached twins of 0 to 3.
    CHECK_EQ(TRY(KIB, .required = COHERENT_AMD), NOT_PRESENT);
    CHECK_EQ(TYPE(.preferred = COHERENT_AMD), 0);

    START("amd-navi10-radv", .info.flags = VMA_ALLOCATOR_CREATE_AMD_DEVICE_COHERENT_MEMORY_BIT);
    CHECK_EQ(TYPE(.required = COHERENT_AMD), 4);
    CHECK_EQ(TYPE(.preferred = COHERENT_AMD), 4);
    CHECK_EQ(TYPE(.usage = AUTO, .types = 1 << 1 | 1 << 4), 1);
}

TEST(a_type_that_fails_gives_way_to_the_next_best) {
    const VkDeviceSize limits[] = {4 * MIB, VK_WHOLE_SIZE, 4 * MIB};
    START(DISCRETE, .info.pHeapSizeLimit = limits);
    CHECK_EQ(type_of(TAKE(3 * MIB, .usage = AUTO)), LOCAL_TYPE);
    CHECK_EQ(type_of(TAKE(3 * MIB, .usage = AUTO)), WINDOW_TYPE);
    CHECK_EQ(type_of(TAKE(3 * MIB, .usage = AUTO)), PLAIN_TYPE);
    CHECK_EQ(TRY(3 * MIB, .usage = AUTO, .required = LOCAL), OUT_OF_MEMORY);
}

TEST(a_type_that_cannot_be_mapped_gives_way_too) {
    START(DISCRETE);
    sim_inject(sim, (SimFault){SIM_MAP_MEMORY, 1});
    const VmaAllocation mapped = TAKE(KIB, .flags = MAPPED | DEDICATED, .required = VISIBLE);
    CHECK_EQ(type_of(mapped), READBACK_TYPE);
    CHECK_EQ(sim_usage(sim).memories, 1);
}

TEST(automatic_usages_need_a_resources_create_info_or_a_pool) {
    START();
    const VmaPool pool = POOL();
    for (Kind kind = FOR_BUFFER; kind <= RAW; ++kind) {
        CHECK_REFUSED(TRY(KIB, kind, .usage = AUTO), NOT_PRESENT);
        CHECK_VK(TRY(KIB, kind, .usage = AUTO, .pool = pool));
    }
    uint32_t type;
    CHECK_REFUSED(
        vmaFindMemoryTypeIndex(allocator, ~0U, &(VmaAllocationCreateInfo){.usage = AUTO}, &type),
        NOT_PRESENT);
}

static void check_finders_answer(const VmaAllocationCreateInfo* info, VkResult result,
                                 uint32_t expected) {
    const VkBufferCreateInfo buffer = buffer_info(KIB, 0);
    const VkImageCreateInfo image = image_info(KIB, VK_IMAGE_TILING_OPTIMAL, 0);
    uint32_t types[3] = {0};
    CHECK_EQ(vmaFindMemoryTypeIndex(allocator, ~0U, info, &types[0]), result);
    CHECK_EQ(vmaFindMemoryTypeIndexForBufferInfo(allocator, &buffer, info, &types[1]), result);
    CHECK_EQ(vmaFindMemoryTypeIndexForImageInfo(allocator, &image, info, &types[2]), result);
    for (size_t i = 0; i < COUNT_OF(types); ++i) {
        CHECK_EQ(types[i], expected);
    }
}

TEST(finders_ignore_the_pool_and_allocate_nothing) {
    START(DISCRETE);
    const VmaAllocationCreateInfo info = {.requiredFlags = CACHED, .pool = POOL(LOCAL_TYPE)};
    check_finders_answer(&info, VK_SUCCESS, READBACK_TYPE);
    CHECK_EQ(sim_calls(sim, SIM_ALLOCATE_MEMORY), 0);
}

TEST(finders_without_a_candidate_write_the_largest_index) {
    START(DISCRETE);
    check_finders_answer(&(VmaAllocationCreateInfo){.requiredFlags = LOCAL | CACHED}, NOT_PRESENT,
                         UINT32_MAX);
}

TEST(finders_create_a_temporary_resource_only_without_maintenance4) {
    static const struct {
        uint32_t version;
        VkFlags flags;
        unsigned temporaries;
    } rows[] = {
        {VK_API_VERSION_1_0, 0, 1},
        {VK_API_VERSION_1_2, 0, 1},
        {VK_API_VERSION_1_2, VMA_ALLOCATOR_CREATE_KHR_MAINTENANCE4_BIT, 0},
        {VK_API_VERSION_1_3, VMA_ALLOCATOR_CREATE_KHR_MAINTENANCE4_BIT, 0},
    };
    for (size_t i = 0; i < COUNT_OF(rows); ++i) {
        START(DISCRETE, .driver.api_version = rows[i].version, .info.flags = rows[i].flags);
        check_finders_answer(&(VmaAllocationCreateInfo){.requiredFlags = LOCAL}, VK_SUCCESS,
                             LOCAL_TYPE);
        CHECK_EQ(sim_calls(sim, SIM_CREATE_BUFFER), rows[i].temporaries);
        CHECK_EQ(sim_calls(sim, SIM_CREATE_IMAGE), rows[i].temporaries);
    }
}

TEST(a_swapchain_image_is_not_put_to_the_query_that_forbids_it) {
    START(DISCRETE, .driver.api_version = VK_API_VERSION_1_3);
    const VkImageSwapchainCreateInfoKHR chain = {VK_STRUCTURE_TYPE_IMAGE_SWAPCHAIN_CREATE_INFO_KHR};
    VkImageCreateInfo image = image_info(KIB, VK_IMAGE_TILING_OPTIMAL, 0);
    uint32_t type;
    for (unsigned temporaries = 0; temporaries <= 1; ++temporaries, image.pNext = &chain) {
        CHECK_VK(vmaFindMemoryTypeIndexForImageInfo(allocator, &image,
                                                    &(VmaAllocationCreateInfo){0}, &type));
        CHECK_EQ(sim_calls(sim, SIM_CREATE_IMAGE), temporaries);
    }
}

TEST(tile_memory_goes_only_to_a_request_that_allows_nothing_else) {
    enum { TILE_HEAP = 0x8, ON_TILE = 0, ORDINARY = 1 };
    SimGpu gpu = *one_type(LOCAL);
    gpu.heap_count = gpu.type_count = 2;
    gpu.heaps[ON_TILE] = (VkMemoryHeap){8 * MIB, VK_MEMORY_HEAP_DEVICE_LOCAL_BIT | TILE_HEAP};
    gpu.heaps[ORDINARY] = (VkMemoryHeap){MIB, VK_MEMORY_HEAP_DEVICE_LOCAL_BIT};
    gpu.types[ON_TILE] = (VkMemoryType){LOCAL, ON_TILE};
    gpu.types[ORDINARY] = (VkMemoryType){LOCAL, ORDINARY};
    START(.custom_gpu = &gpu);
    CHECK_EQ(type_of(TAKE(KIB, RAW)), ORDINARY);
    CHECK_EQ(TRY(2 * MIB, RAW), OUT_OF_MEMORY);
    CHECK_EQ(type_of(TAKE(KIB, RAW, .types = 1 << ON_TILE)), ON_TILE);
}
