// Sparse resources on a real driver: what is written to resident tiles is read back.
#include "on_device.h"

#include <string.h>

enum {
    BINDING = VK_IMAGE_CREATE_SPARSE_BINDING_BIT,
    RESIDENCY = BINDING | VK_IMAGE_CREATE_SPARSE_RESIDENCY_BIT,
    ALIASED = RESIDENCY | VK_IMAGE_CREATE_SPARSE_ALIASED_BIT,
    TEXEL_BYTES = 4,
    STAGING_BYTES = 16 * MIB,
};

static VmaxPager pager;
static VkFence fence;
static Resource staging;

static void tear_down(void) {
    CHECK_VK(vkDeviceWaitIdle(device.device));
    destroy(staging);
    vmaxDestroyPager(pager);
    vmaxDestroyTimeline(timeline);
    timeline = NULL;
    vkDestroyFence(device.device, fence, NULL);
}

// Skips the case on a device without `feature`.
#define START_PAGER(version, feature)                                                              \
    (open_device(version), start_pager(device.features.feature, "no " #feature))
static void start_pager(bool has_feature, const char* otherwise) {
    if (!device.features.core.sparseBinding || !has_feature) {
        SKIP(otherwise);
    }
    START_ON_DEVICE(.timeline = true);
    at_finish(tear_down);
    const VmaxPagerCreateInfo info = {VMAX_STRUCTURE_TYPE_PAGER_CREATE_INFO, .timeline = timeline,
                                      .queue = device.sparse.queue};
    CHECK_VK(vmaxCreatePager(allocator, &info, &pager));
    const VkFenceCreateInfo fence_info = {VK_STRUCTURE_TYPE_FENCE_CREATE_INFO};
    CHECK_VK(vkCreateFence(device.device, &fence_info, NULL, &fence));
    staging = create(describe_buffer(STAGING_BYTES, 0), AUTOMATIC(.flags = READ | MAPPED));
}

// Makes a step of one batch, and waits for it.
static VmaxSparseResult bind(VmaxSparseBatch batch) {
    batch.sType = VMAX_STRUCTURE_TYPE_SPARSE_BATCH;
    batch.fence = fence;
    VmaxSparseResult result;
    uint64_t step;
    CHECK_VK(vmaxBindSparse(pager, &batch, &result));
    CHECK_VK(vmaxEndStep(timeline, &(VmaxSignal){.fence = fence}, &step));
    CHECK_VK(vmaxWaitTimeline(timeline, step, UINT64_MAX));
    CHECK_VK(vkResetFences(device.device, 1, &fence));
    return result;
}

static VmaxSparseResult commit(VmaxSparseRegion region) {
    return bind((VmaxSparseBatch){.commitCount = 1, .pCommits = &region});
}

static void release(VmaxSparseRegion region) {
    bind((VmaxSparseBatch){.releaseCount = 1, .pReleases = &region});
}

typedef struct Sparse {
    VmaxSparseResource resource;
    VkBuffer buffer;
    VkImage image;
    VmaxSparseLayout layout;
} Sparse;

static Sparse sparse_buffer(VkDeviceSize size, VkFlags flags) {
    VkBufferCreateInfo info = describe_buffer(size, 0).buffer_info;
    info.flags = flags;
    Sparse made = {0};
    CHECK_VK(vmaxCreateSparseBuffer(pager, &info, &made.buffer, &made.resource));
    CHECK_VK(vmaxGetSparseLayout(made.resource, 0, &made.layout));
    return made;
}

// Leaves it in the general layout.
static Sparse sparse_image(VkExtent3D extent, uint32_t levels, uint32_t layers, VkFlags flags) {
    VkImageCreateInfo info = describe_image(1).image_info;
    info.flags = flags;
    info.imageType = extent.depth > 1 ? VK_IMAGE_TYPE_3D : VK_IMAGE_TYPE_2D;
    info.extent = extent;
    info.mipLevels = levels;
    info.arrayLayers = layers;
    Sparse made = {0};
    CHECK_VK(vmaxCreateSparseImage(pager, &info, &made.image, &made.resource));
    CHECK_VK(vmaxGetSparseLayout(made.resource, 0, &made.layout));
    bind((VmaxSparseBatch){0});

    const VkImageMemoryBarrier barrier = {
        .sType = VK_STRUCTURE_TYPE_IMAGE_MEMORY_BARRIER,
        .dstAccessMask = VK_ACCESS_TRANSFER_WRITE_BIT,
        .newLayout = VK_IMAGE_LAYOUT_GENERAL,
        .image = made.image,
        .subresourceRange = {VK_IMAGE_ASPECT_COLOR_BIT, 0, levels, 0, layers},
    };
    VkCommandBuffer commands = device_begin(&device, &device.general);
    vkCmdPipelineBarrier(commands, VK_PIPELINE_STAGE_TOP_OF_PIPE_BIT,
                         VK_PIPELINE_STAGE_TRANSFER_BIT, 0, 0, NULL, 0, NULL, 1, &barrier);
    device_submit_and_wait(&device, &device.general, commands);
    return made;
}

static VmaxSparseRegion bytes(Sparse buffer, VkDeviceSize first_page, VkDeviceSize pages) {
    return (VmaxSparseRegion){buffer.resource, .bufferOffset = first_page * buffer.layout.pageSize,
                              .bufferSize = pages * buffer.layout.pageSize};
}

// Whole tiles of level 0, in texels.
static VmaxSparseRegion tiles(Sparse image, uint32_t x, uint32_t y, uint32_t across,
                              uint32_t down) {
    const VkExtent3D tile = image.layout.tileExtent;
    return (VmaxSparseRegion){image.resource, .offset = {x * tile.width, y * tile.height},
                              .extent = {across * tile.width, down * tile.height, tile.depth}};
}

static VkDeviceSize size_of(VmaxSparseRegion region) {
    const VkExtent3D extent = region.extent;
    return region.bufferSize +
           (VkDeviceSize)extent.width * extent.height * extent.depth * TEXEL_BYTES;
}

static void copy(Sparse sparse, VmaxSparseRegion region, bool to_staging) {
    CHECK_LE(size_of(region), STAGING_BYTES);
    const VkMemoryBarrier barrier = {VK_STRUCTURE_TYPE_MEMORY_BARRIER, NULL,
                                     VK_ACCESS_TRANSFER_WRITE_BIT,
                                     VK_ACCESS_TRANSFER_READ_BIT | VK_ACCESS_TRANSFER_WRITE_BIT};
    const VkBufferImageCopy texels = {
        .imageSubresource = {VK_IMAGE_ASPECT_COLOR_BIT, region.subresource.mipLevel,
                             region.subresource.arrayLayer, 1},
        .imageOffset = region.offset,
        .imageExtent = region.extent,
    };
    VkCommandBuffer commands = device_begin(&device, &device.general);
    vkCmdPipelineBarrier(commands, VK_PIPELINE_STAGE_TRANSFER_BIT, VK_PIPELINE_STAGE_TRANSFER_BIT,
                         0, 1, &barrier, 0, NULL, 0, NULL);
    if (sparse.image && to_staging) {
        vkCmdCopyImageToBuffer(commands, sparse.image, VK_IMAGE_LAYOUT_GENERAL, staging.buffer, 1,
                               &texels);
    } else if (sparse.image) {
        vkCmdCopyBufferToImage(commands, staging.buffer, sparse.image, VK_IMAGE_LAYOUT_GENERAL, 1,
                               &texels);
    } else if (to_staging) {
        vkCmdCopyBuffer(commands, sparse.buffer, staging.buffer, 1,
                        &(VkBufferCopy){region.bufferOffset, 0, region.bufferSize});
    } else {
        vkCmdCopyBuffer(commands, staging.buffer, sparse.buffer, 1,
                        &(VkBufferCopy){0, region.bufferOffset, region.bufferSize});
    }
    device_submit_and_wait(&device, &device.general, commands);
}

static void write_region(Sparse sparse, VmaxSparseRegion region, uint64_t seed) {
    write_pattern(info_of(staging.allocation).pMappedData, size_of(region), seed);
    CHECK_VK(vmaFlushAllocation(allocator, staging.allocation, 0, VK_WHOLE_SIZE));
    copy(sparse, region, false);
}

static void check_region(Sparse sparse, VmaxSparseRegion region, uint64_t seed) {
    void* mapped = info_of(staging.allocation).pMappedData;
    memset(mapped, 0, size_of(region));
    CHECK_VK(vmaFlushAllocation(allocator, staging.allocation, 0, VK_WHOLE_SIZE));
    copy(sparse, region, true);
    CHECK_VK(vmaInvalidateAllocation(allocator, staging.allocation, 0, VK_WHOLE_SIZE));
    check_pattern(mapped, size_of(region), seed);
}

TEST(a_buffer_keeps_its_contents_as_pages_move_on) {
    START_PAGER(VK_API_VERSION_1_0, core.sparseResidencyBuffer);
    const Sparse buffer = sparse_buffer(256 * MIB, RESIDENCY);
    commit(bytes(buffer, 10, 100));
    write_region(buffer, bytes(buffer, 10, 40), 1);
    write_region(buffer, bytes(buffer, 60, 50), 2);
    release(bytes(buffer, 50, 10));
    commit(bytes(buffer, 1000, 30));
    write_region(buffer, bytes(buffer, 1000, 30), 3);
    check_region(buffer, bytes(buffer, 10, 40), 1);
    check_region(buffer, bytes(buffer, 60, 50), 2);
    check_region(buffer, bytes(buffer, 1000, 30), 3);
    vmaxDestroySparseResourceLater(buffer.resource);
}

// This holds only if the driver deals a merged bind's pages to its tiles as we think it does.
TEST(a_tile_of_a_merged_bind_gives_up_its_own_page) {
    START_PAGER(0, core.sparseResidencyImage2D);
    const Sparse image = sparse_image((VkExtent3D){4096, 4096, 1}, 1, 1, RESIDENCY);
    CHECK_EQ(commit(tiles(image, 0, 0, 8, 2)).bindCount, 2);
    for (uint32_t i = 0; i < 16; ++i) {
        write_region(image, tiles(image, i % 8, i / 8, 1, 1), i);
    }
    release(tiles(image, 1, 0, 2, 1));
    commit(tiles(image, 9, 9, 2, 1));
    write_region(image, tiles(image, 9, 9, 2, 1), 99);
    for (uint32_t i = 0; i < 16; i += i == 0 ? 3 : 1) {
        check_region(image, tiles(image, i % 8, i / 8, 1, 1), i);
    }
    vmaxDestroySparseResourceLater(image.resource);
}

// Commits, writes and reads back every level and layer, with edges that are no whole tiles.
static void check_all_levels(VkExtent3D extent, uint32_t levels, uint32_t layers) {
    const Sparse image = sparse_image(extent, levels, layers, RESIDENCY);
    for (int pass = 0; pass < 2; ++pass) {
        for (uint32_t i = 0; i < levels * layers; ++i) {
            const uint32_t level = i % levels;
            const VkExtent3D size = {extent.width >> level, extent.height >> level,
                                     extent.depth > 1 ? extent.depth >> level : 1};
            const VmaxSparseRegion region = {
                image.resource, 0, {0, level, i / levels}, .extent = size};
            test_context("level %u, layer %u", level, i / levels);
            if (pass == 0) {
                commit(region);
                write_region(image, region, i);
            } else {
                check_region(image, region, i);
            }
        }
    }
    VmaxPagerStatistics statistics;
    vmaxGetPagerStatistics(pager, &statistics);
    CHECK_EQ(statistics.residentBytes, image.layout.tileCount * image.layout.pageSize);
    vmaxDestroySparseResourceLater(image.resource);
}

TEST(levels_layers_and_tails_hold_their_texels) {
    START_PAGER(0, core.sparseResidencyImage2D);
    check_all_levels((VkExtent3D){1000, 600, 1}, 9, 3);
}

TEST(a_volume_holds_its_texels) {
    START_PAGER(0, core.sparseResidencyImage3D);
    check_all_levels((VkExtent3D){100, 70, 40}, 5, 1);
}

TEST(resources_without_residency_are_usable_after_a_batch) {
    START_PAGER(0, core.sparseBinding);
    const Sparse buffer = sparse_buffer(5 * MIB + 256, BINDING);
    const Sparse image = sparse_image((VkExtent3D){1200, 1000, 1}, 1, 1, BINDING);
    const VmaxSparseRegion all_bytes = {.bufferSize = 5 * MIB + 256},
                           all_texels = {.extent = {1200, 1000, 1}};
    write_region(buffer, all_bytes, 1);
    write_region(image, all_texels, 2);
    check_region(buffer, all_bytes, 1);
    check_region(image, all_texels, 2);
    vmaxDestroySparseResourceLater(buffer.resource);
    vmaxDestroySparseResourceLater(image.resource);
}

static void check_sharing(Sparse one, VmaxSparseRegion source, Sparse other,
                          VmaxSparseRegion destination) {
    const VmaxSparseShare share = {source, destination};
    bind((VmaxSparseBatch){
        .commitCount = 1, .pCommits = &source, .shareCount = 1, .pShares = &share});
    write_region(one, source, 1);
    check_region(other, destination, 1);
    release(source);
    check_region(other, destination, 1);
    vmaxDestroySparseResourceLater(one.resource);
    vmaxDestroySparseResourceLater(other.resource);
}

TEST(tiles_that_share_pages_share_contents) {
    START_PAGER(0, core.sparseResidencyAliased);
    if (device.features.core.sparseResidencyBuffer) {
        const Sparse one = sparse_buffer(16 * MIB, ALIASED),
                     other = sparse_buffer(16 * MIB, ALIASED);
        check_sharing(one, bytes(one, 3, 4), other, bytes(other, 100, 4));
    }
    if (device.features.core.sparseResidencyImage2D) {
        const VkExtent3D extent = {2048, 2048, 1};
        const Sparse one = sparse_image(extent, 1, 1, ALIASED),
                     other = sparse_image(extent, 1, 1, ALIASED);
        check_sharing(one, tiles(one, 1, 1, 3, 2), other, tiles(other, 6, 4, 3, 2));
    }
}

TEST(batches_take_effect_in_order_behind_a_timeline_semaphore) {
    START_PAGER(0, timeline_semaphore);
    if (!device.features.core.sparseResidencyBuffer) {
        SKIP("no sparseResidencyBuffer");
    }
    const VkSemaphoreTypeCreateInfo type = {VK_STRUCTURE_TYPE_SEMAPHORE_TYPE_CREATE_INFO, NULL,
                                            VK_SEMAPHORE_TYPE_TIMELINE};
    const VkSemaphoreCreateInfo info = {VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO, &type};
    VkSemaphore semaphore;
    CHECK_VK(vkCreateSemaphore(device.device, &info, NULL, &semaphore));

    // The same tiles are released and committed in turn, with no wait on the host in between.
    const Sparse buffer = sparse_buffer(16 * MIB, RESIDENCY);
    const VmaxSparseRegion region = bytes(buffer, 4, 20);
    uint64_t step = 0;
    for (uint64_t value = 1; value <= 9; ++value) {
        const VmaxSparseBatch batch = {
            .sType = VMAX_STRUCTURE_TYPE_SPARSE_BATCH,
            .releaseCount = value % 2 == 0,
            .pReleases = &region,
            .commitCount = value % 2 == 1,
            .pCommits = &region,
            .signalSemaphoreCount = 1,
            .pSignalSemaphores = &semaphore,
            .pSignalValues = &value,
        };
        CHECK_VK(vmaxBindSparse(pager, &batch, NULL));
        CHECK_VK(vmaxEndStep(timeline, &(VmaxSignal){semaphore, value}, &step));
    }
    CHECK_VK(vmaxWaitTimeline(timeline, step, UINT64_MAX));
    write_region(buffer, region, 1);
    check_region(buffer, region, 1);
    vmaxDestroySparseResourceLater(buffer.resource);
    vkDestroySemaphore(device.device, semaphore, NULL);
}
