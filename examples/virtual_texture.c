// A camera flies over a texture of 65,536² texels, or the device's largest, and back again. Each
// frame commits what it sees, fills the tiles that are new, and reads its view back. At most 64 MiB
// are resident: the pager evicts what the camera has left behind.

#include "frame_loop.h"

enum {
    WANTED_SIDE = 65536,
    VIEW_WIDTH = 1280,
    VIEW_HEIGHT = 720,
    DETAIL_LEVELS = 3, // The camera sees a view of each: the coarser, the wider.
    BACKDROP_SIDE = 512,
    FRAME_COUNT = 90,
};
static const VkDeviceSize RESIDENT_LIMIT = 64 * MIB;

typedef struct Frame {
    VkSemaphore bound;
    VmaxReadback readback;
    VmaxSparseRegion read;
} Frame;

static Device device;
static FrameLoop loop;
static VmaxTransferContext transfers;
static VmaxPager pager;
static VkImageCreateInfo image_info;
static VkImage image;
static VmaxSparseResource texture;

static struct {
    uint64_t binds, uploaded_bytes, evicted_bytes, checked_texels, wrong_texels;
    VkDeviceSize most_resident, most_allocated;
} totals;

// ---- The texture ----

static void create_texture(VmaAllocator allocator) {
    uint32_t side = WANTED_SIDE, levels = 17;
    const VkPhysicalDeviceLimits* limits = &device.properties.limits;
    // With its mip levels it takes under 6 bytes a texel.
    while (side > limits->maxImageDimension2D ||
           6ULL * side * side > limits->sparseAddressSpaceSize) {
        side /= 2;
        --levels;
    }
    image_info = (VkImageCreateInfo){
        .sType = VK_STRUCTURE_TYPE_IMAGE_CREATE_INFO,
        .flags = VK_IMAGE_CREATE_SPARSE_BINDING_BIT | VK_IMAGE_CREATE_SPARSE_RESIDENCY_BIT,
        .imageType = VK_IMAGE_TYPE_2D,
        .format = VK_FORMAT_R8G8B8A8_UNORM,
        .extent = {side, side, 1},
        .mipLevels = levels,
        .arrayLayers = 1,
        .samples = VK_SAMPLE_COUNT_1_BIT,
        .usage = VK_IMAGE_USAGE_SAMPLED_BIT | VK_IMAGE_USAGE_TRANSFER_SRC_BIT |
                 VK_IMAGE_USAGE_TRANSFER_DST_BIT,
    };
    const VmaxPagerCreateInfo pager_info = {
        .sType = VMAX_STRUCTURE_TYPE_PAGER_CREATE_INFO,
        .timeline = loop.timeline,
        .queue = device.sparse.queue,
        .residentLimit = RESIDENT_LIMIT,
    };
    REQUIRE(vmaxCreatePager(allocator, &pager_info, &pager));
    REQUIRE(vmaxCreateSparseImage(pager, &image_info, &image, &texture));
}

// Stands for what an engine would load from disk.
static uint32_t texel_at(uint32_t level, uint32_t x, uint32_t y) {
    return (y << 16 | x) * 0x9E3779B1U + level;
}

static VmaxSparseRegion whole_level(uint32_t level) {
    const uint32_t side = image_info.extent.width >> level;
    return (VmaxSparseRegion){texture, .subresource.mipLevel = level, .extent = {side, side, 1}};
}

static size_t texel_count(VmaxSparseRegion region) {
    return (size_t)region.extent.width * region.extent.height;
}

static VmaxImageRegion to_transfer(VmaxSparseRegion region) {
    return (VmaxImageRegion){
        .sType = VMAX_STRUCTURE_TYPE_IMAGE_REGION,
        .image = image,
        .pImageInfo = &image_info,
        .mipLevel = region.subresource.mipLevel,
        .offset = region.offset,
        .extent = region.extent,
        .oldLayout = VK_IMAGE_LAYOUT_GENERAL,
    };
}

static void upload(VmaxSparseRegion region) {
    const size_t size = texel_count(region) * sizeof(uint32_t);
    uint32_t* texels = malloc(size);
    REQUIRE(texels ? VK_SUCCESS : VK_ERROR_OUT_OF_HOST_MEMORY);
    for (uint32_t y = 0, next = 0; y < region.extent.height; ++y) {
        for (uint32_t x = 0; x < region.extent.width; ++x) {
            texels[next++] =
                texel_at(region.subresource.mipLevel, region.offset.x + x, region.offset.y + y);
        }
    }
    const VmaxImageRegion destination = to_transfer(region);
    REQUIRE(vmaxUploadImage(transfers, &destination, &(VmaxPixels){.pData = texels, .size = size}));
    totals.uploaded_bytes += size;
    free(texels);
}

static void fill(VmaxSparseRegion fresh) {
    if (!(fresh.flags & VMAX_SPARSE_REGION_MIP_TAIL_BIT)) {
        upload(fresh);
        return;
    }
    for (uint32_t level = fresh.subresource.mipLevel; level < image_info.mipLevels; ++level) {
        upload(whole_level(level));
    }
}

// ---- A frame ----

// Lists what a frame sees: views around the camera, and all of the smallest levels.
static uint32_t look(uint32_t frame_number, VmaxSparseRegion* seen) {
    const uint32_t turn = FRAME_COUNT / 2;
    const uint32_t progress = frame_number < turn ? frame_number : FRAME_COUNT - frame_number;
    uint32_t count = 0;
    for (uint32_t level = 0; level < image_info.mipLevels; ++level) {
        VmaxSparseRegion region = whole_level(level);
        const uint32_t side = region.extent.width;
        if (level < DETAIL_LEVELS && side > VIEW_WIDTH) {
            region.offset.x = (side - VIEW_WIDTH) * progress / turn;
            region.offset.y = (side - VIEW_HEIGHT) * progress / turn;
            region.extent = (VkExtent3D){VIEW_WIDTH, VIEW_HEIGHT, 1};
            seen[count++] = region;
        } else if (side <= BACKDROP_SIDE) {
            seen[count++] = region;
        }
    }
    return count;
}

static void make_resident(const Frame* frame, uint32_t count, const VmaxSparseRegion* seen) {
    const VmaxSparseBatch batch = {
        .sType = VMAX_STRUCTURE_TYPE_SPARSE_BATCH,
        .commitCount = count,
        .pCommits = seen,
        .signalSemaphoreCount = 1,
        .pSignalSemaphores = &frame->bound,
    };
    VmaxSparseResult result;
    REQUIRE(vmaxBindSparse(pager, &batch, &result));
    for (uint32_t i = 0; i < result.committedCount; ++i) {
        fill(result.pCommitted[i]);
    }
    for (uint32_t i = 0; i < result.evictedCount; ++i) {
        // An engine would tell its shaders here to fall back to a coarser level.
        totals.evicted_bytes += texel_count(result.pEvicted[i]) * sizeof(uint32_t);
    }

    VmaxPagerStatistics now;
    vmaxGetPagerStatistics(pager, &now);
    totals.binds += result.bindCount;
    totals.most_resident =
        now.residentBytes > totals.most_resident ? now.residentBytes : totals.most_resident;
    totals.most_allocated =
        now.allocatedBytes > totals.most_allocated ? now.allocatedBytes : totals.most_allocated;
}

static void record_first_layout(VkCommandBuffer commands) {
    const VkImageMemoryBarrier barrier = {
        .sType = VK_STRUCTURE_TYPE_IMAGE_MEMORY_BARRIER,
        .newLayout = VK_IMAGE_LAYOUT_GENERAL,
        .image = image,
        .subresourceRange = {VK_IMAGE_ASPECT_COLOR_BIT, 0, image_info.mipLevels, 0, 1},
    };
    const VkPipelineStageFlags all = VK_PIPELINE_STAGE_ALL_COMMANDS_BIT;
    vkCmdPipelineBarrier(commands, all, all, 0, 0, NULL, 0, NULL, 1, &barrier);
}

static void draw(Frame* frame, uint32_t number, VkCommandBuffer commands) {
    VmaxSparseRegion seen[32];
    const uint32_t count = look(number, seen);
    make_resident(frame, count, seen);

    // Mostly a view, and every fourth frame any of the regions.
    // NOLINTNEXTLINE(clang-analyzer-core.DivideZero): the smallest level is always seen.
    frame->read = seen[number % 4 < DETAIL_LEVELS ? number % 4 : number / 4 % count];
    const VmaxImageRegion source = to_transfer(frame->read);
    REQUIRE(vmaxReadImage(transfers, &source, &frame->readback));
    if (number == 0) {
        record_first_layout(commands);
    }
    REQUIRE(vmaxRecordTransfers(transfers, commands));
}

// Checks what a completed frame has read, if one was drawn.
static void check(Frame* frame) {
    if (!frame->readback) {
        return;
    }
    const void* data;
    REQUIRE(vmaxPollReadback(frame->readback, &data, NULL));
    const uint32_t* texel = data;
    const VmaxSparseRegion read = frame->read;
    for (uint32_t y = 0; y < read.extent.height; ++y) {
        for (uint32_t x = 0; x < read.extent.width; ++x) {
            totals.wrong_texels += *texel++ != texel_at(read.subresource.mipLevel,
                                                        read.offset.x + x, read.offset.y + y);
        }
    }
    totals.checked_texels += texel_count(read);
    vmaxDestroyReadback(frame->readback);
    frame->readback = NULL;
}

static void fly(void) {
    Frame frames[FRAMES_IN_FLIGHT] = {0};
    const VkSemaphoreCreateInfo semaphore = {.sType = VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO};
    for (size_t i = 0; i < FRAMES_IN_FLIGHT; ++i) {
        REQUIRE(vkCreateSemaphore(device.device, &semaphore, NULL, &frames[i].bound));
    }
    for (uint32_t number = 0; number < FRAME_COUNT; ++number) {
        Frame* frame = &frames[number % FRAMES_IN_FLIGHT];
        VkCommandBuffer commands = begin_frame(&loop);
        check(frame);
        draw(frame, number, commands);
        end_frame_after(&loop, commands, frame->bound);
    }
    wait_for_all_frames(&loop);
    for (size_t i = 0; i < FRAMES_IN_FLIGHT; ++i) {
        check(&frames[i]);
        vkDestroySemaphore(device.device, frames[i].bound, NULL);
    }
}

int main(void) {
    device = open_device();
    if (!device.features.core.sparseResidencyImage2D) {
        puts("The device has no sparse images.");
        device_close(&device);
        return DEVICE_EXIT_SKIPPED;
    }
    const VmaAllocatorCreateInfo info = allocator_info(&device);
    VmaAllocator allocator;
    REQUIRE(vmaCreateAllocator(&info, &allocator));
    loop = create_frame_loop(&device, allocator);
    const VmaxTransferContextCreateInfo transfer_info = {
        .sType = VMAX_STRUCTURE_TYPE_TRANSFER_CONTEXT_CREATE_INFO,
        .queueFamilyIndex = device.general.family,
        .timeline = loop.timeline,
    };
    REQUIRE(vmaxCreateTransferContext(allocator, &transfer_info, &transfers));
    create_texture(allocator);

    fly();

    VmaxSparseLayout layout;
    REQUIRE(vmaxGetSparseLayout(texture, 0, &layout));
    printf("%u x %u texels in %u tiles would take %.0f MiB.\n", image_info.extent.width,
           image_info.extent.height, layout.tileCount, in_mib(layout.tileCount * layout.pageSize));
    printf("%d frames uploaded %.0f MiB and evicted %.0f MiB, with %llu binds.\n", FRAME_COUNT,
           in_mib(totals.uploaded_bytes), in_mib(totals.evicted_bytes),
           (unsigned long long)totals.binds);
    printf("At most %.0f MiB were resident, and %.0f MiB allocated.\n",
           in_mib(totals.most_resident), in_mib(totals.most_allocated));
    printf("%llu of %llu texels were read back wrong.\n", (unsigned long long)totals.wrong_texels,
           (unsigned long long)totals.checked_texels);

    vmaxDestroySparseResourceLater(texture);
    vmaxDestroyPager(pager);
    vmaxDestroyTransferContext(transfers);
    destroy_frame_loop(&loop);
    vmaDestroyAllocator(allocator);
    const bool within_limit = totals.most_resident <= RESIDENT_LIMIT &&
                              totals.uploaded_bytes - totals.evicted_bytes <= RESIDENT_LIMIT;
    return conclude(&device, within_limit && totals.wrong_texels == 0);
}
