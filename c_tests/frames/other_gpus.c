// Transfers and moves on GPUs that are not at hand: their images, alignments and refusals.
#include "steps.h"

#define COPYABLE (VK_IMAGE_USAGE_TRANSFER_SRC_BIT | VK_IMAGE_USAGE_TRANSFER_DST_BIT)
#define ASTC_4X3X3 ((VkFormat)1000288003) // Older headers lack it.

typedef struct Image {
    VkImageCreateInfo info;
    VkImage handle;
    VmaAllocation allocation;
} Image;

static VmaxTransferContext context;
static unsigned char data[4 * MIB];

static void open_context(VkDeviceSize ring) {
    Random random = {1};
    for (size_t i = 0; i < sizeof data; ++i) {
        data[i] = (unsigned char)random_next(&random);
    }
    const VmaxTransferContextCreateInfo info = {VMAX_STRUCTURE_TYPE_TRANSFER_CONTEXT_CREATE_INFO,
                                                .flags =
                                                    VMAX_TRANSFER_CONTEXT_CREATE_ALWAYS_STAGE_BIT,
                                                .timeline = timeline, .stagingSize = ring};
    CHECK_VK(vmaxCreateTransferContext(allocator, &info, &context));
}

static void run_transfers(void) {
    CHECK_VK(vmaxRecordTransfers(context, step_commands));
    complete(submit());
}

static void close_context(Image image) {
    run_transfers();
    vmaxDestroyTransferContext(context);
    vmaDestroyImage(allocator, image.handle, image.allocation);
}

static Image describe(VkFormat format, VkExtent3D extent, uint32_t levels,
                      VkImageCreateFlags flags) {
    VkImageCreateInfo info = image_info(KIB, VK_IMAGE_TILING_OPTIMAL, COPYABLE);
    info.imageType = extent.depth > 1 ? VK_IMAGE_TYPE_3D : VK_IMAGE_TYPE_2D;
    info.format = format, info.extent = extent, info.mipLevels = levels, info.flags = flags;
    return (Image){info};
}

static VkResult create_with_data(Image* image, size_t size) {
    const VmaxImageContents contents = {VMAX_STRUCTURE_TYPE_IMAGE_CONTENTS, .pixels = {data, size}};
    return vmaxCreateImageWithData(context, &image->info, NULL, &contents, &image->handle,
                                   &image->allocation);
}

static VmaxImageRegion all_of(const Image* image, VkImageLayout layout) {
    return (VmaxImageRegion){VMAX_STRUCTURE_TYPE_IMAGE_REGION, .image = image->handle,
                             .pImageInfo = &image->info, .oldLayout = layout};
}

static VkResult upload(VmaxImageRegion region) {
    return vmaxUploadImage(context, &region, &(VmaxPixels){data, sizeof data});
}

static VkResult read_back(VmaxImageRegion region) {
    VmaxReadback readback;
    const VkResult result = vmaxReadImage(context, &region, &readback);
    vmaxDestroyReadback(readback);
    return result;
}

static VmaxDefragmenter create_defragmenter(VmaPool pool) {
    const VmaxDefragmenterCreateInfo info = {VMAX_STRUCTURE_TYPE_DEFRAGMENTER_CREATE_INFO,
                                             .timeline = timeline, .pool = pool,
                                             .maxMicrosecondsPerCall = UINT32_MAX, KIB};
    VmaxDefragmenter defragmenter;
    CHECK_VK(vmaxCreateDefragmenter(allocator, &info, &defragmenter));
    return defragmenter;
}

static VkResult add_movable(VmaxDefragmenter defragmenter, const Image* image) {
    const VmaxMovableInfo info = {VMAX_STRUCTURE_TYPE_MOVABLE_INFO, .allocation = image->allocation,
                                  .image = image->handle, .pImageInfo = &image->info,
                                  .imageLayout = VK_IMAGE_LAYOUT_GENERAL};
    return vmaxAddMovable(defragmenter, &info);
}

static void check_corner_sampled_copies(void) {
    const uint32_t sides[] = {257, 129, 65};
    CHECK_EQ(sim_log(sim)->image_copy_count, COUNT_OF(sides));
    for (size_t level = 0; level < COUNT_OF(sides); ++level) {
        const VkExtent3D extent = sim_log(sim)->image_copies[level].imageExtent;
        CHECK_EQ(extent.width, sides[level]);
        CHECK(extent.height == sides[level] && extent.depth == 1);
    }
}

static Image describe_corner_sampled(void) {
    return describe(VK_FORMAT_R8_UNORM, (VkExtent3D){257, 257, 1}, 3,
                    VK_IMAGE_CREATE_CORNER_SAMPLED_BIT_NV);
}

TEST(the_levels_of_a_corner_sampled_image_are_uploaded_whole) {
    OPEN();
    open_context(0);
    Image image = describe_corner_sampled();
    CHECK_VK(create_with_data(&image, 257 * 257 + 129 * 129 + 65 * 65));
    close_context(image);
    check_corner_sampled_copies();
}

TEST(the_levels_of_a_corner_sampled_image_are_moved_whole) {
    OPEN(.custom_gpu = one_type(LOCAL));
    const VmaPool pool = POOL(.blockSize = MIB);
    // The image is left alone in the second block, and the first has room for it.
    TAKE(MIB / 2, .pool = pool);
    const VmaAllocation gap = TAKE(MIB / 2, .pool = pool);
    Image image = describe_corner_sampled();
    CHECK_VK(vmaCreateImage(allocator, &image.info, &(VmaAllocationCreateInfo){.pool = pool},
                            &image.handle, &image.allocation, NULL));
    release(gap);
    const VmaxDefragmenter defragmenter = create_defragmenter(pool);
    CHECK_VK(add_movable(defragmenter, &image));
    uint32_t count;
    const VmaxMove* moves;
    CHECK(vmaxDefragment(defragmenter, step_commands, &count, &moves) >= 0);
    check_corner_sampled_copies();
    CHECK_VK(vmaxDestroyMovableLater(defragmenter, image.allocation));
    complete(submit());
    vmaxDestroyDefragmenter(defragmenter);
}

TEST(no_barrier_loses_depth_that_needs_its_sample_locations) {
    OPEN();
    open_context(0);
    Image image = describe(VK_FORMAT_D24_UNORM_S8_UINT, (VkExtent3D){8, 8, 1}, 1,
                           VK_IMAGE_CREATE_SAMPLE_LOCATIONS_COMPATIBLE_DEPTH_BIT_EXT);
    CHECK_VK(create_with_data(&image, 8 * 8 * 5));
    VmaxImageRegion region = all_of(&image, VK_IMAGE_LAYOUT_GENERAL);
    CHECK_VK(upload(region));

    region.extent.width = 4;
    CHECK_REFUSED(upload(region), NOT_PRESENT);
    // The depth changes its layout together with the stencil, unless the layout is of stencil
    // alone.
    region.aspectMask = VK_IMAGE_ASPECT_STENCIL_BIT;
    CHECK_REFUSED(read_back(region), NOT_PRESENT);
    region.oldLayout = VK_IMAGE_LAYOUT_STENCIL_ATTACHMENT_OPTIMAL;
    CHECK_VK(read_back(region));

    region.aspectMask = VK_IMAGE_ASPECT_DEPTH_BIT;
    region.oldLayout = VK_IMAGE_LAYOUT_TRANSFER_DST_OPTIMAL;
    CHECK_VK(upload(region));
    region.oldLayout = VK_IMAGE_LAYOUT_TRANSFER_SRC_OPTIMAL;
    CHECK_VK(read_back(region));
    region.newLayout = VK_IMAGE_LAYOUT_GENERAL;
    CHECK_REFUSED(read_back(region), NOT_PRESENT);

    const VmaxDefragmenter defragmenter = create_defragmenter(NULL);
    CHECK_REFUSED(add_movable(defragmenter, &image), NOT_PRESENT);
    vmaxDestroyDefragmenter(defragmenter);
    close_context(image);
}

TEST(a_stencil_is_copied_only_if_its_own_usage_allows_that) {
    OPEN();
    open_context(0);
    VkImageStencilUsageCreateInfo stencil = {VK_STRUCTURE_TYPE_IMAGE_STENCIL_USAGE_CREATE_INFO,
                                             NULL, VK_IMAGE_USAGE_SAMPLED_BIT};
    Image image = describe(VK_FORMAT_D24_UNORM_S8_UINT, (VkExtent3D){8, 8, 1}, 1, 0);
    image.info.pNext = &stencil;
    CHECK_REFUSED(create_with_data(&image, 8 * 8 * 5), BAD_ARGUMENT);
    stencil.stencilUsage |= VK_IMAGE_USAGE_TRANSFER_DST_BIT;
    CHECK_VK(create_with_data(&image, 8 * 8 * 5));

    VmaxImageRegion region = all_of(&image, VK_IMAGE_LAYOUT_GENERAL);
    region.aspectMask = VK_IMAGE_ASPECT_STENCIL_BIT;
    CHECK_VK(upload(region));
    CHECK_REFUSED(read_back(region), BAD_ARGUMENT);
    region.aspectMask = VK_IMAGE_ASPECT_DEPTH_BIT;
    region.oldLayout = VK_IMAGE_LAYOUT_DEPTH_ATTACHMENT_OPTIMAL;
    CHECK_VK(read_back(region));
    close_context(image);
}

// Checks that the copies to images read the first `size` bytes of the data, whole and in order.
static void check_staged_blocks(size_t size, VkExtent3D block, VkDeviceSize block_bytes) {
    size_t done = 0;
    for (uint32_t i = 0; i < sim_log(sim)->image_copy_count; ++i) {
        const VkBufferImageCopy copy = sim_log(sim)->image_copies[i];
        const VkExtent3D box = copy.imageExtent;
        CHECK(copy.imageOffset.y % block.height == 0 && copy.imageOffset.z % block.depth == 0);
        const size_t bytes = (box.width + block.width - 1) / block.width * block_bytes *
                             ((box.height + block.height - 1) / block.height) *
                             ((box.depth + block.depth - 1) / block.depth);
        const VkBuffer source = sim_log(sim)->image_sources[i];
        CHECK_EQ((sim_buffer_binding(sim, source).offset + copy.bufferOffset) % block_bytes, 0);
        CHECK_EQ(memcmp(sim_buffer_bytes(sim, source) + copy.bufferOffset, data + done, bytes), 0);
        done += bytes;
    }
    CHECK_EQ(done, size);
}

TEST(blocks_with_a_depth_are_counted_and_cut_as_blocks) {
    OPEN();
    open_context(8 * KIB);
    const size_t size = 5 * 4 * 11 * 16;
    Image image = describe(ASTC_4X3X3, (VkExtent3D){18, 10, 31}, 1, 0);
    CHECK_REFUSED(create_with_data(&image, size - 1), BAD_ARGUMENT);
    CHECK_VK(create_with_data(&image, size));
    run_transfers();
    CHECK_GT(sim_log(sim)->image_copy_count, 1);
    check_staged_blocks(size, (VkExtent3D){4, 3, 3}, 16);

    VmaxImageRegion region = all_of(&image, VK_IMAGE_LAYOUT_GENERAL);
    region.offset.z = 4;
    CHECK_REFUSED(upload(region), BAD_ARGUMENT);
    close_context(image);
}

TEST(staged_texels_are_aligned_in_their_memory) {
    OPEN(.driver.resources.buffer_alignment = 4, .granularity = 1);
    open_context(64 * KIB);
    Image image = describe(VK_FORMAT_BC3_UNORM_BLOCK, (VkExtent3D){8, 8, 1}, 1, 0);
    CHECK_VK(vmaCreateImage(allocator, &image.info, &(VmaAllocationCreateInfo){DEDICATED},
                            &image.handle, &image.allocation, NULL));
    const VmaAllocation neighbour = TAKE(100, .flags = MAPPED);
    sim_controls(sim)->largest_memory = 1,
    sim_controls(sim)->refusal = OUT_OF_MEMORY; // Staging must share a block.
    CHECK_VK(upload(all_of(&image, VK_IMAGE_LAYOUT_UNDEFINED)));
    run_transfers();
    CHECK_EQ(sim_buffer_binding(sim, sim_log(sim)->image_sources[0]).memory, memory_of(neighbour));
    check_staged_blocks(4 * 16, (VkExtent3D){4, 4, 1}, 16);
    close_context(image);
}

TEST(staging_does_with_the_small_blocks_that_a_driver_grants) {
    OPEN();
    const VkBuffer buffer = buffer_of(TAKE(sizeof data, .flags = DEDICATED));
    Image image = describe(VK_FORMAT_R8_UNORM, (VkExtent3D){2048, 1024, 1}, 1, 0);
    CHECK_VK(vmaCreateImage(allocator, &image.info, &(VmaAllocationCreateInfo){DEDICATED},
                            &image.handle, &image.allocation, NULL));
    sim_controls(sim)->largest_memory = 300 * KIB, sim_controls(sim)->refusal = VK_ERROR_UNKNOWN;
    open_context(0);

    VmaxBufferRegion region = {VMAX_STRUCTURE_TYPE_BUFFER_REGION, .buffer = buffer,
                               .size = sizeof data};
    CHECK_VK(vmaxUploadBuffer(context, &region, data));
    CHECK_VK(upload(all_of(&image, VK_IMAGE_LAYOUT_UNDEFINED)));
    region.size = KIB;
    VmaxReadback readback;
    CHECK_VK(vmaxReadBuffer(context, &region, &readback));
    run_transfers();
    CHECK_EQ(memcmp(sim_buffer_bytes(sim, buffer), data, sizeof data), 0);
    check_staged_blocks(2 * MIB, (VkExtent3D){1, 1, 1}, 1);
    const void* read;
    CHECK_VK(vmaxPollReadback(readback, &read, NULL));
    CHECK_EQ(memcmp(read, data, KIB), 0);
    vmaxDestroyReadback(readback);
    close_context(image);
}
