// The ground is a sparse texture of 64 MiB, of which the pager keeps the last 3 that were seen.

#include "renderer.h"

enum { SIDE = 4096, TERRAIN_ASSET = 0x7E000000, TEXELS_PER_FRAME = 36 };
static const VkDeviceSize RESIDENT_LIMIT = 3 * MIB;

static VmaxPager pager;
static VmaxSparseResource terrain;
static VkImageCreateInfo image_info;
static VkImage image;

void create_terrain(const Gpu* gpu) {
    const VmaxPagerCreateInfo pager_info = {
        .sType = VMAX_STRUCTURE_TYPE_PAGER_CREATE_INFO,
        .timeline = gpu->loop.timeline,
        .queue = gpu->device.sparse.queue,
        .residentLimit = RESIDENT_LIMIT,
    };
    REQUIRE(vmaxCreatePager(gpu->allocator, &pager_info, &pager));
    image_info = image_info_2d(COLOR_FORMAT, (VkExtent2D){SIDE, SIDE},
                               VK_IMAGE_USAGE_TRANSFER_SRC_BIT | VK_IMAGE_USAGE_TRANSFER_DST_BIT);
    image_info.flags = VK_IMAGE_CREATE_SPARSE_BINDING_BIT | VK_IMAGE_CREATE_SPARSE_RESIDENCY_BIT;
    REQUIRE(vmaxCreateSparseImage(pager, &image_info, &image, &terrain));
}

static VkRect2D view_of(const Frame* frame) {
    const int32_t travelled = frame->number * TEXELS_PER_FRAME;
    const VkExtent2D picture = frame->expected.extent;
    return (VkRect2D){{travelled, travelled / 2}, {picture.width / 2, picture.height / 2}};
}

static void fill_tiles(const Gpu* gpu, const VmaxSparseRegion* tiles, VkImageLayout layout) {
    const VmaxImageRegion region = {
        .sType = VMAX_STRUCTURE_TYPE_IMAGE_REGION,
        .flags = VMAX_REGION_DISCARD_BIT,
        .image = image,
        .pImageInfo = &image_info,
        .offset = tiles->offset,
        .extent = tiles->extent,
        .oldLayout = layout,
        .newLayout = VK_IMAGE_LAYOUT_TRANSFER_SRC_OPTIMAL,
    };
    const VkRect2D part = {{tiles->offset.x, tiles->offset.y},
                           {tiles->extent.width, tiles->extent.height}};
    VmaxUpload upload;
    void* staging;
    REQUIRE(vmaxBeginImageUpload(gpu->transfers, &region, &upload, &staging));
    decode_asset(TERRAIN_ASSET, part, staging);
    REQUIRE(vmaxEndUpload(upload));
}

uint32_t stream_terrain(const Gpu* gpu, const Frame* frame) {
    const VkRect2D view = view_of(frame);
    const VmaxSparseRegion seen = {
        .resource = terrain,
        .offset = {view.offset.x, view.offset.y, 0},
        .extent = {view.extent.width, view.extent.height, 1},
    };
    const VmaxSparseBatch batch = {
        .sType = VMAX_STRUCTURE_TYPE_SPARSE_BATCH,
        .commitCount = 1,
        .pCommits = &seen,
        .signalSemaphoreCount = 1,
        .pSignalSemaphores = &frame->tiles_bound,
    };
    VmaxSparseResult result;
    REQUIRE(vmaxBindSparse(pager, &batch, &result));
    for (uint32_t i = 0; i < result.committedCount; ++i) {
        // The very first upload gives the whole image its layout.
        const bool first = frame->number == 0 && i == 0;
        fill_tiles(gpu, &result.pCommitted[i],
                   first ? VK_IMAGE_LAYOUT_UNDEFINED : VK_IMAGE_LAYOUT_TRANSFER_SRC_OPTIMAL);
    }
    return result.evictedCount;
}

void draw_terrain(Frame* frame, VkImage target) {
    const VkRect2D view = view_of(frame);
    copy_image(frame->commands, image, view.offset, target, (VkRect2D){.extent = view.extent});

    uint32_t* texel = frame->expected.texels;
    for (uint32_t y = 0; y < frame->expected.extent.height; ++y) {
        for (uint32_t x = 0; x < frame->expected.extent.width; ++x) {
            *texel++ = asset_texel(TERRAIN_ASSET, view.offset.x + x / 2, view.offset.y + y / 2);
        }
    }
}

void destroy_terrain(void) {
    vmaxDestroySparseResourceLater(terrain);
    vmaxDestroyPager(pager);
}
