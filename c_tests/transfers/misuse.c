// Bad regions, formats and sizes get an error and a message, and nothing is recorded.
#include "rig.h"

#define INVALID VK_ERROR_INITIALIZATION_FAILED
#define RGBA VK_FORMAT_R8G8B8A8_UNORM

#define CHECK_REFUSED_WITH(call, code, part)                                                       \
    do {                                                                                           \
        CHECK_EQ(call, code);                                                                      \
        expect_message(part);                                                                      \
    } while (0)

static const uint8_t DATA[16 * KIB];

static void check_nothing_was_recorded(void) {
    run_transfers();
    CHECK_EQ(shim.barrier_commands + shim.copy_commands, 0);
    CHECK_EQ(statistics().stagingMemorySize + statistics().readbackMemorySize, 0);
}

TEST(a_context_needs_one_route_a_family_and_a_ring) {
    start_on(SMALL_BAR);
    const VmaxTransferContextCreateInfo good = context_info(RECORDED, 0, 0);
    VmaxTransferContextCreateInfo info;
#define CHECK_BAD_CONTEXT(change, part)                                                            \
    info = good, info.change;                                                                      \
    CHECK_REFUSED_WITH(vmaxCreateTransferContext(allocator, &info, &context), INVALID, part)
    CHECK_BAD_CONTEXT(sType = 0, "must be VMAX_STRUCTURE_TYPE_TRANSFER_CONTEXT_CREATE_INFO");
    CHECK_BAD_CONTEXT(timeline = NULL, "either a queue or a timeline");
    CHECK_BAD_CONTEXT(queue = device.general.queue, "either a queue or a timeline");
    CHECK_BAD_CONTEXT(queueFamilyIndex = 31, "queue family 31");
    CHECK_BAD_CONTEXT(queueFamilyIndex = VK_QUEUE_FAMILY_IGNORED, "queue family");
    CHECK_BAD_CONTEXT(stagingSize = 64, "stagingSize");
    CHECK_BAD_CONTEXT(flags = 0x100, "unknown bits");

    CHECK_VK(vmaxCreateTransferContext(allocator, &good, &context));
    CHECK_REFUSED_WITH(vmaxFinishTransfers(context), INVALID, "no queue");
    CHECK_REFUSED_WITH(vmaxRecordTransfers(context, VK_NULL_HANDLE), INVALID,
                       "commandBuffer is null");
    tear_down();

    set_up(SMALL_BAR, QUEUED, 0, 0);
    CHECK_REFUSED_WITH(vmaxRecordTransfers(context, device_begin(&device, &device.general)),
                       INVALID, "a queue of its own");
    CHECK_REFUSED_WITH(vmaxWaitTransfers(context, 1, UINT64_MAX), INVALID, "step 1");
    tear_down();
}

TEST(bad_buffer_regions_are_refused) {
    set_up(SMALL_BAR, QUEUED, 0, 0);
    const Buffer buffer = create_buffer(1001, NULL);
    VmaxBufferRegion region;
    VmaxReadback readback;
    VmaxUpload upload;
    void* staging;
#define CHECK_BAD_BYTES(change, part)                                                              \
    region = region_of(buffer, 1, 1000), change;                                                   \
    CHECK_REFUSED_WITH(vmaxUploadBuffer(context, &region, DATA), INVALID, part);                   \
    CHECK_REFUSED_WITH(vmaxBeginBufferUpload(context, &region, &upload, &staging), INVALID, part); \
    CHECK_REFUSED_WITH(vmaxReadBuffer(context, &region, &readback), INVALID, part)
    CHECK_BAD_BYTES(region.sType = 0, "sType");
    CHECK_BAD_BYTES(region.buffer = VK_NULL_HANDLE, "is null");
    CHECK_BAD_BYTES(region.flags = 0x100, "unknown bits");
    CHECK_BAD_BYTES(region.size = 0, "size is 0");
    CHECK_BAD_BYTES(region.size = 1001, "buffer of 1001");
    CHECK_BAD_BYTES(region.size = VK_WHOLE_SIZE, "bytes");
    CHECK_BAD_BYTES(region.offset = UINT64_MAX, "pass the end");
    CHECK_BAD_BYTES((region.bufferSize = 0, region.offset = MIB), "end of a buffer");
    CHECK_BAD_BYTES(region.allocationOffset = UINT64_MAX, "end of an allocation");
    region = region_of(buffer, 0, 1);
    CHECK_REFUSED_WITH(vmaxUploadBuffer(context, &region, NULL), INVALID, "pData is null");
    CHECK_REFUSED_WITH(vmaxReadBuffer(context, &region, NULL), INVALID, "pReadback is null");

    VkBuffer handle;
    VkDeviceSize offset;
    CHECK_REFUSED_WITH(vmaxReserveReadback(context, 0, &readback, &handle, &offset), INVALID,
                       "is 0");
    CHECK_REFUSED_WITH(vmaxReserveReadback(context, UINT64_MAX, &readback, &handle, &offset),
                       VK_ERROR_OUT_OF_DEVICE_MEMORY, "bytes");
    const VkBufferCreateInfo info = buffer_info(KIB);
    const VmaAllocationCreateInfo unbound = {VMA_ALLOCATION_CREATE_DONT_BIND_BIT};
    VmaAllocation allocation;
    CHECK_REFUSED_WITH(
        vmaxCreateBufferWithData(context, &info, &unbound, DATA, &handle, &allocation), INVALID,
        "not bound");
    VkBufferCreateInfo special = info;
    special.flags = VK_BUFFER_CREATE_SPARSE_BINDING_BIT;
    CHECK_REFUSED_WITH(
        vmaxCreateBufferWithData(context, &special, NULL, DATA, &handle, &allocation), INVALID,
        "sparse");
    special.flags = VK_BUFFER_CREATE_PROTECTED_BIT;
    CHECK_REFUSED_WITH(
        vmaxCreateBufferWithData(context, &special, NULL, DATA, &handle, &allocation),
        VK_ERROR_FEATURE_NOT_PRESENT, "protected");
    check_nothing_was_recorded();
    destroy_buffer(buffer);
    tear_down();
}

TEST(bad_image_regions_are_refused) {
    set_up(SMALL_BAR, QUEUED, 0, 0);
    Image real = describe_texture(RGBA, (VkExtent3D){16, 16, 1}, 2, 3), image;
    const VmaAllocationCreateInfo memory = {.usage = VMA_MEMORY_USAGE_AUTO};
    CHECK_VK(vmaCreateImage(allocator, &real.info, &memory, &real.handle, &real.allocation, NULL));
    VmaxImageRegion region;
    VmaxPixels pixels;
    VmaxReadback readback;
#define CHECK_BAD_UPLOAD(change, code, part)                                                       \
    image = real, region = level_of(&image, 0), pixels = (VmaxPixels){DATA, sizeof DATA}, change;  \
    CHECK_REFUSED_WITH(vmaxUploadImage(context, &region, &pixels), code, part)
#define CHECK_BAD_BOX(change, part)                                                                \
    CHECK_BAD_UPLOAD(change, INVALID, part);                                                       \
    CHECK_REFUSED_WITH(vmaxReadImage(context, &region, &readback), INVALID, part)
    CHECK_BAD_BOX(region.image = VK_NULL_HANDLE, "is null");
    CHECK_BAD_BOX(region.pImageInfo = NULL, "pImageInfo is null");
    CHECK_BAD_BOX(region.flags = 0x100, "unknown bits");
    CHECK_BAD_BOX(region.mipLevel = 2, "mip level 2");
    CHECK_BAD_BOX(image.info.mipLevels = 6, "allows 5");
    CHECK_BAD_BOX(region.baseArrayLayer = 3, "layer 3");
    CHECK_BAD_BOX(region.layerCount = 4, "4 layers");
    CHECK_BAD_BOX(region.offset.x = -1, "do not lie within");
    CHECK_BAD_BOX(region.offset.z = 1, "do not lie within");
    CHECK_BAD_BOX((region.mipLevel = 1, region.extent.height = 9), "mip level's 8");
    CHECK_BAD_BOX((region.offset.y = 1, region.extent.height = UINT32_MAX), "do not lie within");
    CHECK_BAD_BOX(region.aspectMask = VK_IMAGE_ASPECT_DEPTH_BIT, "aspects");
    CHECK_BAD_BOX(image.info.usage = VK_IMAGE_USAGE_SAMPLED_BIT, "usage");
    CHECK_BAD_BOX(image.info.samples = VK_SAMPLE_COUNT_4_BIT, "one sample");
    CHECK_BAD_BOX(image.info.usage |= VK_IMAGE_USAGE_TRANSIENT_ATTACHMENT_BIT, "transient");
    CHECK_BAD_BOX(image.info.flags = VK_IMAGE_CREATE_SUBSAMPLED_BIT_EXT, "subsampled");
    CHECK_BAD_BOX(region.newLayout = VK_IMAGE_LAYOUT_PREINITIALIZED, "no transition");
    CHECK_BAD_BOX(region.newLayout = ZERO_INITIALIZED, "no transition");
    CHECK_BAD_BOX((region.oldLayout = ZERO_INITIALIZED, region.extent.width = 8), "whole image");
    CHECK_BAD_BOX((region.oldLayout = 0, region.extent.width = 8), "would discard");
    CHECK_BAD_BOX((image.info.format = VK_FORMAT_BC7_UNORM_BLOCK, region.offset.x = 2), "of 4");
    CHECK_BAD_BOX((image.info.format = VK_FORMAT_BC7_UNORM_BLOCK, region.extent.width = 6), "of 4");

    CHECK_BAD_UPLOAD(image.info.format = 9999, VK_ERROR_FORMAT_NOT_SUPPORTED, "9999 is unknown");
    CHECK_BAD_UPLOAD(image.info.flags = VK_IMAGE_CREATE_PROTECTED_BIT, VK_ERROR_FEATURE_NOT_PRESENT,
                     "protected");
    CHECK_BAD_UPLOAD(pixels.pData = NULL, INVALID, "pData is null");
    CHECK_BAD_UPLOAD(pixels.size = 3071, INVALID, "take 3072 bytes");
    CHECK_BAD_UPLOAD(pixels.rowPitch = 63, INVALID, "too small");
    CHECK_BAD_UPLOAD(pixels.slicePitch = 1023, INVALID, "too small");
    CHECK_BAD_UPLOAD(pixels.rowPitch = SIZE_MAX, INVALID, "the data has only");
    CHECK_BAD_UPLOAD((image.info.format = VK_FORMAT_D24_UNORM_S8_UINT, pixels.rowPitch = 64),
                     INVALID, "one pitch");
    CHECK_REFUSED_WITH(vmaxReadImage(context, &region, &readback), INVALID, "must name one");
    CHECK_BAD_UPLOAD((image.info.format = VK_FORMAT_BC7_UNORM_BLOCK,
                      region.flags = VMAX_REGION_GENERATE_MIPS_BIT),
                     VK_ERROR_FORMAT_NOT_SUPPORTED, "cannot blit");

    const VkFormat planar = VK_FORMAT_G8_B8R8_2PLANE_420_UNORM;
    CHECK_BAD_UPLOAD((image.info.format = planar, region.extent = (VkExtent3D){8, 8}), INVALID,
                     "planes differ in size");
    // The whole level may be spelt out: the box passes, and only the data is too short.
    CHECK_BAD_UPLOAD(
        (image.info.format = planar, region.extent = image.info.extent, pixels.size = 1), INVALID,
        "take 1152 bytes");

    image = real, image.info.flags = VK_IMAGE_CREATE_SPARSE_BINDING_BIT;
    CHECK_REFUSED_WITH(try_create_image(&image, DATA, sizeof DATA, false), INVALID, "sparse");
    VmaxTexture texture;
    CHECK_REFUSED_WITH(vmaxCreateTexture(context, planar, 4, 3, DATA, 64, &texture), INVALID,
                       "4 x 3");
    CHECK_REFUSED_WITH(
        vmaxCreateTexture(context, VK_FORMAT_G8B8G8R8_422_UNORM, 3, 4, DATA, 64, &texture), INVALID,
        "3 x 4");
    CHECK_REFUSED_WITH(vmaxCreateTexture(context, RGBA, 0, 4, DATA, 64, &texture), INVALID, "0");
    CHECK_REFUSED_WITH(vmaxCreateTexture(context, RGBA, 4, 4, DATA, 63, &texture), INVALID,
                       "only 63");
    CHECK_REFUSED_WITH(vmaxCreateTexture(context, 0, 4, 4, DATA, 64, &texture),
                       VK_ERROR_FORMAT_NOT_SUPPORTED, "is unknown");
    check_nothing_was_recorded();
    destroy_image(real);
    tear_down();
}

TEST(what_is_not_declared_external_is_not_in_exportable_memory) {
    set_up(EXPORTING, QUEUED, 0, SMALL_RING);
    VmaxTexture texture;
    CHECK_VK(vmaxCreateTexture(context, VK_FORMAT_R8_UNORM, 5, 1, "bytes", 5, &texture));
    const Image image = {texture.image, texture.allocation, texture.info};
    const VmaxImageRegion region = level_of(&image, 0);
    VmaxReadback readback;
    CHECK_VK(vmaxReadImage(context, &region, &readback));
    check_readback(readback, "bytes", 5);
    destroy_image(image);

    const Buffer buffer = create_buffer(KIB, DATA);
    Image described = describe_texture(RGBA, (VkExtent3D){4, 4, 1}, 1, 1);
    CHECK_VK(try_create_image(&described, DATA, 64, false));
    run_transfers();
    destroy_image(described);
    destroy_buffer(buffer);
    tear_down();
}

TEST(an_images_chained_usage_must_allow_the_copy) {
    set_up(SMALL_BAR, QUEUED, 0, 0);
    const VkImageUsageFlags2CreateInfoKHR usage = {
        VK_STRUCTURE_TYPE_IMAGE_USAGE_FLAGS_2_CREATE_INFO_KHR, .usage = VK_IMAGE_USAGE_SAMPLED_BIT};
    Image image = describe_texture(RGBA, (VkExtent3D){4, 4, 1}, 1, 1);
    image.info.pNext = &usage;
    CHECK_REFUSED_WITH(try_create_image(&image, DATA, 64, false), INVALID, "TRANSFER_DST");

    image.info.pNext = NULL;
    CHECK_VK(try_create_image(&image, DATA, 64, false));
    run_transfers();
    image.info.pNext = &usage;
    const VmaxImageRegion region = level_of(&image, 0);
    VmaxReadback readback;
    CHECK_REFUSED_WITH(vmaxReadImage(context, &region, &readback), INVALID, "needs usage");
    destroy_image(image);
    tear_down();
}

TEST(what_is_left_in_a_context_is_reported_and_freed) {
    set_up(SMALL_BAR, QUEUED, 0, 0);
    const Buffer buffer = create_buffer(KIB, DATA);
    const VmaxBufferRegion region = region_of(buffer, 0, KIB);
    VmaxReadback readback;
    VmaxUpload upload;
    void* staging;
    CHECK_VK(vmaxReadBuffer(context, &region, &readback));
    CHECK_VK(vmaxBeginBufferUpload(context, &region, &upload, &staging));
    vmaxDestroyTransferContext(context);
    context = NULL;
    CHECK_EQ(messages_count_of(messages, VMAX_MESSAGE_KIND_LEAK), 3);
    messages_clear(messages);
    destroy_buffer(buffer);
    tear_down();
}
