// A world of 128 MiB in 64 MiB of video memory. A camera walks through it and back, and what it
// sees stays in video memory, also after a shortage. In the end every byte is checked.

#include "frame_loop.h"

enum { ASSETS = 512, IN_VIEW = 150, SIDE = 256, WORDS = SIDE * SIDE, MOST_FRAMES = 2000 };
#define VIDEO_MEMORY (64 * MIB)

static Device device;
static VmaAllocator allocator;
static FrameLoop loop;
static VmaxTransferContext transfers;
static VmaxDefragmenter defragmenter;

// A mesh or a texture. It has no allocation until it is first seen, or after it has been dropped.
typedef struct Asset {
    VkBuffer buffer;
    VkImage image;
    VmaAllocation allocation;
} Asset;

static Asset assets[ASSETS];
static unsigned loads;

static bool is_texture(const Asset* asset) {
    return (asset - assets) % 8 == 0;
}

// The others stand for what is costly to make again.
static bool is_easy_to_load(const Asset* asset) {
    return (asset - assets) % 5 == 0;
}

// Words that no other place in the world has. They last until the next call.
static VmaxPixels contents_of(const Asset* asset) {
    static uint32_t words[WORDS];
    for (uint32_t i = 0; i < WORDS; ++i) {
        words[i] = (uint32_t)(asset - assets) * WORDS + i;
    }
    return (VmaxPixels){.pData = words, .size = sizeof words};
}

static const VkBufferCreateInfo mesh_info = {
    .sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
    .size = WORDS * sizeof(uint32_t),
    .usage = VK_BUFFER_USAGE_VERTEX_BUFFER_BIT | VK_BUFFER_USAGE_TRANSFER_SRC_BIT |
             VK_BUFFER_USAGE_TRANSFER_DST_BIT,
};

static const VkImageCreateInfo texture_info = {
    .sType = VK_STRUCTURE_TYPE_IMAGE_CREATE_INFO,
    .imageType = VK_IMAGE_TYPE_2D,
    .format = VK_FORMAT_R8G8B8A8_UNORM,
    .extent = {SIDE, SIDE, 1},
    .mipLevels = 1,
    .arrayLayers = 1,
    .samples = VK_SAMPLE_COUNT_1_BIT,
    .usage = VK_IMAGE_USAGE_SAMPLED_BIT | VK_IMAGE_USAGE_TRANSFER_SRC_BIT |
             VK_IMAGE_USAGE_TRANSFER_DST_BIT,
};

static VmaxBufferRegion mesh_region(const Asset* asset) {
    return (VmaxBufferRegion){
        .sType = VMAX_STRUCTURE_TYPE_BUFFER_REGION,
        .buffer = asset->buffer,
        .size = mesh_info.size,
    };
}

static VmaxImageRegion texture_region(const Asset* asset) {
    return (VmaxImageRegion){.sType = VMAX_STRUCTURE_TYPE_IMAGE_REGION, .image = asset->image};
}

static void load(Asset* asset) {
    const VmaAllocationCreateInfo memory = {.usage = VMA_MEMORY_USAGE_AUTO, .pUserData = asset};
    REQUIRE(is_texture(asset) ? vmaCreateImage(allocator, &texture_info, &memory, &asset->image,
                                               &asset->allocation, NULL)
                              : vmaCreateBuffer(allocator, &mesh_info, &memory, &asset->buffer,
                                                &asset->allocation, NULL));
    const VmaxMovableInfo movable = {
        .sType = VMAX_STRUCTURE_TYPE_MOVABLE_INFO,
        .flags = is_easy_to_load(asset) ? VMAX_MOVABLE_DROPPABLE_BIT : VMAX_MOVABLE_EVICTABLE_BIT,
        .allocation = asset->allocation,
        .buffer = asset->buffer,
        .pBufferInfo = &mesh_info,
        .image = asset->image,
        .pImageInfo = &texture_info,
        .imageLayout = VK_IMAGE_LAYOUT_SHADER_READ_ONLY_OPTIMAL,
    };
    REQUIRE(vmaxAddMovable(defragmenter, &movable));

    const VmaxPixels contents = contents_of(asset);
    if (is_texture(asset)) {
        // Textures are read more often than meshes, so they should be the last to go.
        REQUIRE(vmaxSetMovablePriority(defragmenter, asset->allocation, 0.75f));
        VmaxImageRegion region = texture_region(asset);
        region.flags = VMAX_REGION_DISCARD_BIT;
        REQUIRE(vmaxUploadImage(transfers, &region, &contents));
    } else {
        const VmaxBufferRegion region = mesh_region(asset);
        REQUIRE(vmaxUploadBuffer(transfers, &region, contents.pData));
    }
    ++loads;
}

// Returns whether moves are still under way.
static bool run_frame(int camera) {
    const VkCommandBuffer commands = begin_frame(&loop);
    for (Asset* asset = &assets[camera]; asset < &assets[camera + IN_VIEW]; ++asset) {
        if (!asset->allocation) {
            load(asset);
        }
        vmaxUseMovables(defragmenter, 1, &asset->allocation);
    }
    REQUIRE(vmaxRecordTransfers(transfers, commands));

    uint32_t count;
    const VmaxMove* moves;
    const VkResult result = vmaxDefragment(defragmenter, commands, &count, &moves);
    REQUIRE(result == VK_INCOMPLETE ? VK_SUCCESS : result);
    for (uint32_t i = 0; i < count; ++i) {
        // An engine also updates its views, descriptors and device addresses here.
        Asset* const asset = moves[i].pUserData;
        asset->buffer = moves[i].newBuffer;
        asset->image = moves[i].newImage;
        if (!asset->buffer && !asset->image) {
            asset->allocation = NULL; // It has been dropped.
        }
    }
    // The frame's draws would be recorded here.
    end_frame(&loop, commands);
    return result == VK_INCOMPLETE;
}

static VmaxResidencyStatistics get_statistics(void) {
    VmaxResidencyStatistics statistics;
    vmaxGetResidencyStatistics(defragmenter, &statistics);
    return statistics;
}

static VmaBudget video_budget(void) {
    uint32_t type;
    const VmaAllocationCreateInfo memory = {.usage = VMA_MEMORY_USAGE_AUTO};
    REQUIRE(vmaFindMemoryTypeIndexForBufferInfo(allocator, &mesh_info, &memory, &type));
    VmaBudget budgets[VK_MAX_MEMORY_HEAPS];
    vmaGetHeapBudgets(allocator, budgets);
    return budgets[device.memory.memoryTypes[type].heapIndex];
}

// Stands still until nothing has moved for so long that all that is out of view is idle.
static void come_to_rest(const char* when, int camera) {
    for (int frame = 0, quiet = 0; quiet < 32 && frame < MOST_FRAMES; ++frame) {
        quiet = run_frame(camera) ? 0 : quiet + 1;
    }
    const VmaxResidencyStatistics now = get_statistics();
    printf("%s: %.1f MiB in video memory, and %.1f in system memory, of which %.1f are in use.\n",
           when, in_mib(now.inVideoMemory.bytes), in_mib(now.inSystemMemory.bytes),
           in_mib(now.waiting.bytes));
}

static bool is_within(double share_of_budget) {
    const VmaBudget video = video_budget();
    return (double)video.usage <= share_of_budget * (double)video.budget;
}

static void set_threshold(float threshold) {
    const VmaxResidencySettings settings = {
        .sType = VMAX_STRUCTURE_TYPE_RESIDENCY_SETTINGS,
        .threshold = threshold,
    };
    REQUIRE(vmaxSetResidencySettings(defragmenter, &settings));
}

static bool is_intact(const Asset* asset) {
    VmaxReadback readback;
    const VmaxImageRegion texture = texture_region(asset);
    const VmaxBufferRegion mesh = mesh_region(asset);
    REQUIRE(is_texture(asset) ? vmaxReadImage(transfers, &texture, &readback)
                              : vmaxReadBuffer(transfers, &mesh, &readback));
    const VmaxPixels contents = contents_of(asset);
    return arrives_as(&loop, transfers, readback, contents.pData, contents.size);
}

static bool run(void) {
    const int far_end = ASSETS - IN_VIEW;
    for (int camera = 0; camera < far_end; camera += 2) {
        run_frame(camera);
    }
    come_to_rest("At the far end", far_end);
    bool passed = get_statistics().waiting.count == 0 && is_within(0.9);

    for (int camera = far_end; camera > 0; camera -= 2) {
        run_frame(camera);
    }
    come_to_rest("Back at the start", 0);
    passed &= get_statistics().waiting.count == 0 && is_within(0.9);

    // This has the same effect as another program that takes most of the budget.
    set_threshold(0.4f);
    come_to_rest("In a shortage", 0);
    passed &= get_statistics().waiting.count > 0 && is_within(0.4);
    set_threshold(0);
    come_to_rest("After it", 0);
    passed &= get_statistics().waiting.count == 0 && is_within(0.9);

    const VmaxResidencyStatistics all = get_statistics();
    printf("%.1f MiB were evicted, %.1f promoted and %.1f dropped; %u assets were loaded again.\n",
           in_mib(all.evicted.bytes), in_mib(all.promoted.bytes), in_mib(all.dropped.bytes),
           loads - ASSETS);
    passed &= all.evicted.count > 0 && all.promoted.count > 0 && loads > ASSETS;
    for (const Asset* asset = assets; asset < assets + ASSETS; ++asset) {
        passed &= asset->allocation ? is_intact(asset) : is_easy_to_load(asset);
    }
    return passed;
}

int main(void) {
    device = open_device();
    if (device.properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU) {
        puts("Skipped: an integrated GPU has no slower memory to evict to.");
        device_close(&device);
        return DEVICE_EXIT_SKIPPED;
    }
    device_show_two_heaps(&device, VIDEO_MEMORY);
    const VmaAllocatorCreateInfo info = allocator_info(&device);
    REQUIRE(vmaCreateAllocator(&info, &allocator));
    loop = create_frame_loop(&device, allocator);
    transfers = create_transfer_context(&loop, allocator);
    const VmaxDefragmenterCreateInfo defragmenter_info = {
        .sType = VMAX_STRUCTURE_TYPE_DEFRAGMENTER_CREATE_INFO,
        .timeline = loop.timeline,
    };
    REQUIRE(vmaxCreateDefragmenter(allocator, &defragmenter_info, &defragmenter));

    const bool passed = run();

    for (const Asset* asset = assets; asset < assets + ASSETS; ++asset) {
        REQUIRE(vmaxDestroyMovableLater(defragmenter, asset->allocation));
    }
    vmaxDestroyTransferContext(transfers);
    vmaxDestroyDefragmenter(defragmenter);
    destroy_frame_loop(&loop);
    vmaDestroyAllocator(allocator);
    return conclude(&device, passed);
}
