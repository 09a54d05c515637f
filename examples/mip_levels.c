// A texture that gains its larger mip levels as the camera comes near, and drops them as it leaves.
// The levels that stay are never uploaded again, and every texel is checked after each change.

#include "frame_loop.h"

// Of the texture's file, which has every level.
enum { WIDTH = 1001, HEIGHT = 600, LEVELS = 10, LAYERS = 2 };
#define RESTING_LAYOUT VK_IMAGE_LAYOUT_SHADER_READ_ONLY_OPTIMAL

static FrameLoop loop;
static VmaxTransferContext transfers;
static VmaxDefragmenter defragmenter;

typedef struct Texture {
    VkImage image;
    VmaAllocation allocation;
    uint32_t levels; // It has the file's smallest levels, and this many of them.
} Texture;

static VkExtent3D extent_in_file(uint32_t level) {
    return (VkExtent3D){WIDTH >> level, HEIGHT >> level ? HEIGHT >> level : 1, 1};
}

// The texels of a level of the file, which last until the next call.
static VmaxPixels load(uint32_t level) {
    static uint32_t texels[WIDTH * HEIGHT * LAYERS];
    const VkExtent3D extent = extent_in_file(level);
    const uint32_t count = extent.width * extent.height * LAYERS;
    for (uint32_t i = 0; i < count; ++i) {
        texels[i] = i | level << 24;
    }
    return (VmaxPixels){.pData = texels, .size = count * sizeof *texels};
}

static VmaxImageRegion region_of(const Texture* texture, uint32_t level) {
    return (VmaxImageRegion){
        .sType = VMAX_STRUCTURE_TYPE_IMAGE_REGION,
        .image = texture->image,
        .mipLevel = level,
    };
}

// With the file's smallest level alone.
static Texture create_texture(VmaAllocator allocator) {
    const VkImageCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_IMAGE_CREATE_INFO,
        .imageType = VK_IMAGE_TYPE_2D,
        .format = VK_FORMAT_R8G8B8A8_UNORM,
        .extent = extent_in_file(LEVELS - 1),
        .mipLevels = 1,
        .arrayLayers = LAYERS,
        .samples = VK_SAMPLE_COUNT_1_BIT,
        .usage = VK_IMAGE_USAGE_SAMPLED_BIT | VK_IMAGE_USAGE_TRANSFER_SRC_BIT |
                 VK_IMAGE_USAGE_TRANSFER_DST_BIT,
    };
    const VmaAllocationCreateInfo memory = {.usage = VMA_MEMORY_USAGE_AUTO};
    Texture texture = {.levels = 1};
    REQUIRE(vmaCreateImage(allocator, &info, &memory, &texture.image, &texture.allocation, NULL));
    const VmaxMovableInfo movable = {
        .sType = VMAX_STRUCTURE_TYPE_MOVABLE_INFO,
        .allocation = texture.allocation,
        .image = texture.image,
        .pImageInfo = &info,
        .imageLayout = RESTING_LAYOUT,
    };
    REQUIRE(vmaxAddMovable(defragmenter, &movable));
    VmaxImageRegion region = region_of(&texture, 0);
    region.flags = VMAX_REGION_DISCARD_BIT;
    const VmaxPixels pixels = load(LEVELS - 1);
    REQUIRE(vmaxUploadImage(transfers, &region, &pixels));
    return texture;
}

static void take_move(Texture* texture, const VmaxMove* move) {
    VmaxMovableSize size;
    REQUIRE(vmaxGetMovableSize(defragmenter, move->allocation, &size));
    const uint32_t levels_before = texture->levels;
    texture->image = move->newImage;
    texture->levels = size.mipLevels;
    for (uint32_t level = 0; level + levels_before < texture->levels; ++level) {
        const VmaxImageRegion region = region_of(texture, level);
        const VmaxPixels pixels = load(LEVELS - texture->levels + level);
        REQUIRE(vmaxUploadImage(transfers, &region, &pixels));
    }
}

static void run_frame(Texture* texture, uint32_t largest_level) {
    const VkCommandBuffer commands = begin_frame(&loop);
    const VkExtent3D extent = extent_in_file(largest_level);
    REQUIRE(vmaxResizeMovableImage(defragmenter, texture->allocation, &extent));

    REQUIRE(vmaxRecordTransfers(transfers, commands));
    uint32_t count;
    const VmaxMove* moves;
    const VkResult result = vmaxDefragment(defragmenter, commands, &count, &moves);
    REQUIRE(result == VK_INCOMPLETE ? VK_SUCCESS : result);
    for (uint32_t i = 0; i < count; ++i) {
        take_move(texture, &moves[i]);
    }
    REQUIRE(vmaxRecordTransfers(transfers, commands));
    end_frame(&loop, commands);
}

static bool is_intact(const Texture* texture) {
    bool intact = true;
    for (uint32_t level = 0; level < texture->levels; ++level) {
        const VmaxImageRegion region = region_of(texture, level);
        VmaxReadback readback;
        REQUIRE(vmaxReadImage(transfers, &region, &readback));
        const VmaxPixels pixels = load(LEVELS - texture->levels + level);
        intact &= arrives_as(&loop, transfers, readback, pixels.pData, pixels.size);
    }
    return intact;
}

int main(void) {
    Device device = open_device();
    const VmaAllocatorCreateInfo info = allocator_info(&device);
    VmaAllocator allocator;
    REQUIRE(vmaCreateAllocator(&info, &allocator));
    loop = create_frame_loop(&device, allocator);
    transfers = create_transfer_context(&loop, allocator);
    const VmaxDefragmenterCreateInfo defragmenter_info = {
        .sType = VMAX_STRUCTURE_TYPE_DEFRAGMENTER_CREATE_INFO,
        .timeline = loop.timeline,
    };
    REQUIRE(vmaxCreateDefragmenter(allocator, &defragmenter_info, &defragmenter));

    Texture texture = create_texture(allocator);
    bool passed = true;
    const uint32_t largest_levels[] = {6, 3, 2, 0, 4, 1, 9};
    for (size_t i = 0; i < COUNT_OF(largest_levels); ++i) {
        run_frame(&texture, largest_levels[i]);
        VmaAllocationInfo memory;
        vmaGetAllocationInfo(allocator, texture.allocation, &memory);
        printf("Levels: %2u, in %.2f MiB\n", texture.levels, in_mib(memory.size));
        passed &= texture.levels == LEVELS - largest_levels[i] && is_intact(&texture);
    }

    REQUIRE(vmaxDestroyMovableLater(defragmenter, texture.allocation));
    wait_for_all_frames(&loop);
    vmaxDestroyTransferContext(transfers);
    vmaxDestroyDefragmenter(defragmenter);
    destroy_frame_loop(&loop);
    vmaDestroyAllocator(allocator);
    return conclude(&device, passed);
}
