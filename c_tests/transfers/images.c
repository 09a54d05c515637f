// Uploads to images of every kind, staged and by host image copy.
#include <stdio.h>

#include "rig.h"

#define COLOR VK_IMAGE_ASPECT_COLOR_BIT
#define DEPTH VK_IMAGE_ASPECT_DEPTH_BIT
#define RGBA VK_FORMAT_R8G8B8A8_UNORM

typedef struct Aspect {
    VkImageAspectFlags bit;
    uint32_t bytes;
    uint32_t side; // Of the square of the image's texels that those bytes stand for.
} Aspect;

typedef struct Kind {
    VkFormat format;
    VkExtent3D extent;
    uint32_t levels, layers;
    Aspect aspects[2];
    VkImageTiling tiling;
} Kind;

// Most have a slice that is larger than a chunk of the small ring.
static const Kind KINDS[] = {
    {RGBA, {67, 45, 1}, 7, 1, {{COLOR, 4, 1}}},
    {RGBA, {67, 45, 1}, 1, 1, {{COLOR, 4, 1}}, VK_IMAGE_TILING_LINEAR},
    {VK_FORMAT_R8_UNORM, {33, 31, 1}, 3, 20, {{COLOR, 1, 1}}},
    {VK_FORMAT_R16G16_UINT, {50, 49, 7}, 4, 1, {{COLOR, 4, 1}}},
    {VK_FORMAT_R8G8B8_UNORM, {61, 50, 1}, 5, 2, {{COLOR, 3, 1}}},
    {VK_FORMAT_R32G32B32_SFLOAT, {31, 29, 1}, 5, 1, {{COLOR, 12, 1}}},
    {VK_FORMAT_BC1_RGBA_UNORM_BLOCK, {150, 141, 1}, 8, 2, {{COLOR, 8, 4}}},
    {VK_FORMAT_BC7_UNORM_BLOCK, {102, 99, 1}, 7, 1, {{COLOR, 16, 4}}},
    {VK_FORMAT_D16_UNORM, {71, 65, 1}, 2, 2, {{DEPTH, 2, 1}}},
    {VK_FORMAT_D32_SFLOAT_S8_UINT,
     {51, 47, 1},
     2,
     2,
     {{DEPTH, 4, 1}, {VK_IMAGE_ASPECT_STENCIL_BIT, 1, 1}}},
    {VK_FORMAT_G8_B8R8_2PLANE_420_UNORM,
     {128, 96, 1},
     1,
     1,
     {{VK_IMAGE_ASPECT_PLANE_0_BIT, 1, 1}, {VK_IMAGE_ASPECT_PLANE_1_BIT, 2, 2}}},
};

static size_t size_of(const Image* image, uint32_t level, Aspect aspect) {
    const VkExtent3D extent = level_extent(image, level);
    const uint32_t side = aspect.side;
    return !aspect.bit
               ? 0
               : (size_t)((extent.width + side - 1) / side) * ((extent.height + side - 1) / side) *
                     extent.depth * image->info.arrayLayers * aspect.bytes;
}

static bool is_supported(const VkImageCreateInfo* info) {
    VkImageFormatProperties limits;
    return vkGetPhysicalDeviceImageFormatProperties(device.physical_device, info->format,
                                                    info->imageType, info->tiling, info->usage, 0,
                                                    &limits) == VK_SUCCESS &&
           info->mipLevels <= limits.maxMipLevels && info->arrayLayers <= limits.maxArrayLayers;
}

// Returns how many bytes were uploaded.
static size_t check_kind(const Kind* kind) {
    test_context("format %d, tiling %d", kind->format, kind->tiling);
    Image image = describe_texture(kind->format, kind->extent, kind->levels, kind->layers);
    image.info.tiling = kind->tiling;
    size_t total = 0;
    for (uint32_t i = 0; i < 2 * kind->levels; ++i) {
        total += size_of(&image, i / 2, kind->aspects[i % 2]);
    }
    uint8_t* data = pattern(total, kind->format);
    if (!is_supported(&image.info)) {
        CHECK_EQ(try_create_image(&image, data, total, false), VK_ERROR_FORMAT_NOT_SUPPORTED);
        expect_message("has no image of format");
        free(data);
        return 0;
    }
    CHECK_EQ(try_create_image(&image, data, total - 1, false), VK_ERROR_INITIALIZATION_FAILED);
    expect_message("the data has only");
    CHECK_VK(try_create_image(&image, data, total, false));

    const uint8_t* next = data;
    for (uint32_t i = 0; i < 2 * kind->levels; ++i) {
        const Aspect aspect = kind->aspects[i % 2];
        const size_t size = size_of(&image, i / 2, aspect);
        if (size != 0) {
            VmaxImageRegion region = level_of(&image, i / 2);
            region.aspectMask = aspect.bit;
            VmaxReadback readback;
            CHECK_VK(vmaxReadImage(context, &region, &readback));
            run_transfers();
            check_level(&image, i / 2, aspect.bit, next, size);
            check_readback(readback, next, size);
            next += size;
        }
    }
    destroy_image(image);
    free(data);
    return total;
}

static size_t check_kinds(void) {
    size_t total = 0;
    for (size_t i = 0; i < COUNT_OF(KINDS); ++i) {
        total += check_kind(&KINDS[i]);
    }
    CHECK_GT(total, 0);
    return total;
}

TEST(every_kind_of_image_arrives_whole_and_in_pieces) {
    open_device(0);
    for (unsigned way = 0; way < 3; ++way) {
        set_up(way ? SMALL_BAR : REAL, way == 2 ? RECORDED : QUEUED, 0, way ? SMALL_RING : 0);
        const size_t total = check_kinds();
        CHECK_EQ(statistics().hostCopiedBytes, 0);
        CHECK_EQ(statistics().stagedBytes + statistics().directBytes, total);
        tear_down();
    }
}

TEST(a_linear_image_is_written_directly_unless_the_bar_is_small) {
    open_device(0);
    for (Gpu gpu = SMALL_BAR; gpu <= RESIZABLE_BAR; ++gpu) {
        set_up(gpu, QUEUED, 0, 0);
        const size_t total = check_kind(&KINDS[1]);
        // Other drivers need not allow the image in the memory that the shim calls its BAR.
        if (gpu == SMALL_BAR || device.properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU) {
            CHECK_EQ(statistics().directBytes, gpu == RESIZABLE_BAR ? total : 0);
        }
        tear_down();
    }
}

static VkFlags host_copy_flag(void) {
    return device.features.host_image_copy ? VMAX_TRANSFER_CONTEXT_CREATE_HOST_IMAGE_COPY_BIT : 0;
}

TEST(every_kind_of_image_arrives_by_host_copy_where_that_is_optimal) {
    open_device(0);
    set_up(REAL, QUEUED, host_copy_flag(), 0);
    const size_t total = check_kinds();
    const VmaxTransferStatistics ways = statistics();
    printf("    %u of %zu bytes went by host image copy\n", (unsigned)ways.hostCopiedBytes, total);
    CHECK_EQ(ways.hostCopiedBytes + ways.stagedBytes + ways.directBytes, total);
    // A software driver lays out all images alike, so it has no reason to decline.
    if (host_copy_flag() && device.properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU) {
        CHECK_GT(ways.hostCopiedBytes, total / 2);
    }
    tear_down();
}

enum { SIDE = 40, SLICES = 5 };
typedef uint32_t Texels[SLICES][SIDE][SIDE];

// Uploads a random box from data with random gaps, and does the same to the model.
static void update_box(const Image* image, Texels model, Random* random, VkFlags flags) {
    const uint32_t whole[] = {SIDE, SIDE, SLICES};
    uint32_t at[3], size[3];
    for (int axis = 0; axis < 3; ++axis) {
        at[axis] = (uint32_t)random_below(random, whole[axis]);
        size[axis] = 1 + (uint32_t)random_below(random, whole[axis] - at[axis]);
    }
    const size_t row = size[0] * 4, row_pitch = row + random_below(random, 3) * 2;
    const size_t slice_pitch =
        row_pitch * size[1] + random_below(random, 2) * row_pitch / 2 * random_below(random, 3);
    const size_t bytes = slice_pitch * (size[2] - 1) + row_pitch * (size[1] - 1) + row;
    uint8_t* data = pattern(bytes, random_next(random));
    for (uint32_t i = 0; i < size[1] * size[2]; ++i) {
        const uint32_t y = i % size[1], z = i / size[1];
        memcpy(&model[at[2] + z][at[1] + y][at[0]], data + z * slice_pitch + y * row_pitch, row);
    }
    VmaxImageRegion region = level_of(image, 0);
    region.flags = flags;
    region.offset = (VkOffset3D){(int32_t)at[0], (int32_t)at[1], (int32_t)at[2]};
    region.extent = (VkExtent3D){size[0], size[1], size[2]};
    if (image->info.imageType == VK_IMAGE_TYPE_2D) {
        region.baseArrayLayer = at[2], region.layerCount = size[2];
        region.offset.z = 0, region.extent.depth = 0;
    }
    CHECK_VK(vmaxUploadImage(context, &region, &(VmaxPixels){data, bytes, row_pitch, slice_pitch}));
    free(data);
}

TEST(boxes_with_pitches_change_their_texels_and_no_others) {
    open_device(0);
    for (unsigned way = 0; way < 6; ++way) {
        const bool is_volume = way % 2, on_host = way / 2 == 2 && host_copy_flag();
        set_up(way / 2 == 0 ? SMALL_BAR : REAL, way / 2 == 1 ? RECORDED : QUEUED,
               on_host ? host_copy_flag() : 0, 16 * KIB);
        Random random = {way};
        void* model = pattern(sizeof(Texels), way);
        const VkExtent3D extent = {SIDE, SIDE, is_volume ? SLICES : 1};
        Image image = describe_texture(RGBA, extent, 1, is_volume ? 1 : SLICES);
        image.info.usage |= on_host ? VK_IMAGE_USAGE_HOST_TRANSFER_BIT_EXT : 0;
        CHECK_VK(try_create_image(&image, model, sizeof(Texels), false));
        for (int i = 0; i < 60; ++i) {
            if (on_host) {
                run_transfers();
            }
            update_box(&image, model, &random, on_host ? VMAX_REGION_IDLE_BIT : 0);
        }
        run_transfers();
        check_level(&image, 0, COLOR, model, sizeof(Texels));
        if (on_host && device.properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU) {
            CHECK_GT(statistics().hostCopiedBytes, sizeof(Texels));
        }
        destroy_image(image);
        free(model);
        tear_down();
    }
}

TEST(an_image_does_not_return_to_the_layout_that_it_was_zeroed_in) {
    set_up(REAL, QUEUED, 0, 0);
    Image image = describe_texture(VK_FORMAT_R8_UNORM, (VkExtent3D){4, 1, 1}, 1, 1);
    CHECK_VK(try_create_image(&image, "zero", 4, false));
    // All texels are replaced, so the driver is told UNDEFINED and needs no extension.
    VmaxImageRegion region = level_of(&image, 0);
    region.oldLayout = ZERO_INITIALIZED;
    CHECK_VK(vmaxUploadImage(context, &region, &(VmaxPixels){"ones", 4}));
    run_transfers();
    check_level(&image, 0, VK_IMAGE_ASPECT_COLOR_BIT, "ones", 4);
    destroy_image(image);
    tear_down();
}

TEST(glyphs_of_an_atlas_share_their_barriers) {
    set_up(SMALL_BAR, QUEUED, 0, 0);
    uint8_t* atlas = pattern(64 * 64, 1);
    Image image = describe_texture(VK_FORMAT_R8_UNORM, (VkExtent3D){64, 64, 1}, 1, 1);
    const VmaAllocationCreateInfo memory = {.usage = VMA_MEMORY_USAGE_AUTO};
    CHECK_VK(
        vmaCreateImage(allocator, &image.info, &memory, &image.handle, &image.allocation, NULL));
    for (int32_t glyph = 0; glyph < 64; ++glyph) {
        VmaxImageRegion region = level_of(&image, 0);
        region.offset = (VkOffset3D){glyph % 8 * 8, glyph / 8 * 8};
        region.extent = (VkExtent3D){8, 8};
        if (glyph == 0) {
            region.flags = VMAX_REGION_DISCARD_BIT;
            region.oldLayout = VK_IMAGE_LAYOUT_UNDEFINED;
        }
        VmaxUpload upload;
        void* staging;
        CHECK_VK(vmaxBeginImageUpload(context, &region, &upload, &staging));
        for (int32_t y = 0; y < 8; ++y) {
            memcpy((char*)staging + 8 * y, atlas + 64 * (region.offset.y + y) + region.offset.x, 8);
        }
        CHECK_VK(vmaxEndUpload(upload));
    }
    run_transfers();
    CHECK_EQ(shim.barrier_commands, 2);
    CHECK_EQ(shim.copy_commands, 1);
    check_level(&image, 0, COLOR, atlas, 64 * 64);
    destroy_image(image);
    free(atlas);
    tear_down();
}

TEST(generated_mips_average_the_level_above) {
    open_device(0);
    for (unsigned way = 0; way < 2; ++way) {
        set_up(way ? SMALL_BAR : REAL, way, host_copy_flag() * !way, 4 * KIB);
        enum { WIDTH = 32, HEIGHT = 16, LAYERS = 3 };
        Image image =
            describe_texture(VK_FORMAT_R8_UNORM, (VkExtent3D){WIDTH, HEIGHT, 1}, 5, LAYERS);
        image.info.usage = VK_IMAGE_USAGE_SAMPLED_BIT;
        uint8_t* above = pattern(WIDTH * HEIGHT * LAYERS, way);
        CHECK_VK(try_create_image(&image, above, WIDTH * HEIGHT * LAYERS, true));
        run_transfers();
        for (uint32_t level = 1; level < 5; ++level) {
            const size_t width = WIDTH >> level, size = width * (HEIGHT >> level) * LAYERS;
            uint8_t* found = download(&image, level, COLOR, size);
            for (size_t i = 0; i < size; ++i) {
                const uint8_t* corner = above + i / width * 4 * width + i % width * 2;
                const int sum = corner[0] + corner[1] + corner[2 * width] + corner[2 * width + 1];
                CHECK_LE(abs(4 * found[i] - sum), 6);
            }
            free(above);
            above = found;
        }
        free(above);
        destroy_image(image);
        tear_down();
    }
}

TEST(a_texture_is_ready_after_one_call) {
    set_up(SMALL_BAR, QUEUED, 0, 0);
    uint32_t pixels[5 * 9];
    for (size_t i = 0; i < COUNT_OF(pixels); ++i) {
        pixels[i] = 0x80402010;
    }
    VmaxTexture texture;
    CHECK_VK(vmaxCreateTexture(context, RGBA, 5, 9, pixels, sizeof pixels, &texture));
    Image image = {texture.image, texture.allocation, texture.info};
    CHECK_EQ(texture.info.mipLevels, 4);
    check_level(&image, 0, COLOR, pixels, sizeof pixels);
    check_level(&image, 3, COLOR, pixels, 4);
    destroy_image(image);

    // No device blits to a compressed format.
    if (device.features.core.textureCompressionBC) {
        CHECK_VK(vmaxCreateTexture(context, VK_FORMAT_BC3_UNORM_BLOCK, 5, 9, pixels, 96, &texture));
        image = (Image){texture.image, texture.allocation, texture.info};
        CHECK_EQ(texture.info.mipLevels, 1);
        check_level(&image, 0, COLOR, pixels, 96);
        destroy_image(image);
    }
    tear_down();
}

// The validation layer objects to a barrier that would cover only the first slice on some devices.
TEST(all_slices_of_a_volume_change_their_layout_and_get_mips) {
    set_up(REAL, QUEUED, 0, 0);
    uint32_t texels[8 * 8 * 8];
    memset(texels, 0x55, sizeof texels);
    Image image = describe_texture(RGBA, (VkExtent3D){8, 8, 8}, 4, 1);
    if (device.api_version >= VK_API_VERSION_1_1) {
        image.info.flags = VK_IMAGE_CREATE_2D_ARRAY_COMPATIBLE_BIT;
    }
    CHECK_VK(try_create_image(&image, texels, sizeof texels, true));
    run_transfers();
    check_level(&image, 0, COLOR, texels, sizeof texels);
    check_level(&image, 2, COLOR, texels, sizeof texels / 64);
    destroy_image(image);
    tear_down();
}

TEST(a_layout_of_depth_alone_leaves_the_stencil_as_it_is) {
    open_device(0);
    enum { TEXELS = 8 * 8 };
    Image image = describe_texture(VK_FORMAT_D32_SFLOAT_S8_UINT, (VkExtent3D){8, 8, 1}, 1, 1);
    image.info.usage |= VK_IMAGE_USAGE_DEPTH_STENCIL_ATTACHMENT_BIT;
    if (!device.features.separate_depth_stencil_layouts || !is_supported(&image.info)) {
        return;
    }
    set_up(REAL, QUEUED, 0, 0);
    uint8_t* data = pattern(5 * TEXELS, 1);
    CHECK_VK(try_create_image(&image, data, 5 * TEXELS, false));
    VmaxImageRegion region = level_of(&image, 0);
    region.newLayout = VK_IMAGE_LAYOUT_DEPTH_ATTACHMENT_OPTIMAL;
    const VmaxPixels pixels = {data + 4, 4 * TEXELS};
    CHECK_EQ(vmaxUploadImage(context, &region, &pixels), VK_ERROR_INITIALIZATION_FAILED);
    expect_message("just that aspect");

    region.aspectMask = DEPTH;
    CHECK_VK(vmaxUploadImage(context, &region, &pixels));
    region.oldLayout = region.newLayout, region.newLayout = READ_ONLY;
    VmaxReadback readback;
    CHECK_VK(vmaxReadImage(context, &region, &readback));
    check_readback(readback, pixels.pData, pixels.size);
    check_level(&image, 0, VK_IMAGE_ASPECT_STENCIL_BIT, data + 4 * TEXELS, TEXELS);
    destroy_image(image);
    free(data);
    tear_down();
}
