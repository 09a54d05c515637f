// The simulated queue moves real bytes, and only when a submission completes.
#include "steps.h"

#define COPYABLE (VK_IMAGE_USAGE_TRANSFER_SRC_BIT | VK_IMAGE_USAGE_TRANSFER_DST_BIT)

static void record_copy(VkBuffer from, VkBuffer to, VkBufferCopy region) {
    SIM_FN(vkCmdCopyBuffer)(step_commands, from, to, 1, &region);
}

TEST(a_copy_runs_when_its_step_completes_and_needs_its_buffers_until_then) {
    OPEN(.driver.tolerate_violations = true);
    const VmaAllocation from = TAKE(KIB), to = TAKE(KIB);
    memset(bytes_of(from), 7, KIB);
    for (VkDeviceSize at = 0; at < 3; ++at) {
        record_copy(buffer_of(from), buffer_of(to), (VkBufferCopy){0, at, 1});
        submit();
    }
    CHECK_EQ(bytes_of(to)[0], 0);
    complete(2);
    CHECK_STR_EQ((const char*)bytes_of(to), "\7\7");
    release(from);
    complete(3);
    CHECK_CONTAINS(sim_take_violation(sim), "destroyed");
}

TEST(a_copy_follows_the_pages_of_a_sparse_buffer) {
    OPEN();
    const VmaxPagerCreateInfo info = {VMAX_STRUCTURE_TYPE_PAGER_CREATE_INFO, NULL, timeline,
                                      sim_queue(sim)};
    VmaxPager pager;
    CHECK_VK(vmaxCreatePager(allocator, &info, &pager));
    VkBufferCreateInfo wanted = buffer_info(MIB, 0);
    wanted.flags = VK_BUFFER_CREATE_SPARSE_BINDING_BIT | VK_BUFFER_CREATE_SPARSE_RESIDENCY_BIT;
    VkBuffer sparse;
    VmaxSparseRegion region = {.bufferOffset = 128 * KIB, .bufferSize = 128 * KIB};
    CHECK_VK(vmaxCreateSparseBuffer(pager, &wanted, &sparse, &region.resource));
    const VmaxSparseBatch batch = {VMAX_STRUCTURE_TYPE_SPARSE_BATCH, .commitCount = 1, &region};
    CHECK_VK(vmaxBindSparse(pager, &batch, NULL));

    const VmaAllocation from = TAKE(64 * KIB), to = TAKE(64 * KIB);
    memset(bytes_of(from), 7, 64 * KIB);
    record_copy(buffer_of(from), sparse, (VkBufferCopy){0, 150 * KIB, 64 * KIB});
    record_copy(sparse, buffer_of(to), (VkBufferCopy){150 * KIB, 0, 64 * KIB});
    vmaxDestroySparseResourceLater(region.resource);
    complete(submit());
    CHECK(all_equal(bytes_of(to), 7, 64 * KIB));
    vmaxDestroyPager(pager);
}

TEST(an_image_keeps_its_levels_and_layers_through_a_queue_that_the_library_drives) {
    enum { LEVEL_0 = 40 * 20 * 3 * 4, LEVEL_1 = LEVEL_0 / 4 };
    START(DISCRETE, .strict = true);
    sim_controls(sim)->endless_waits_complete = true;
    const VmaxTransferContextCreateInfo info = {VMAX_STRUCTURE_TYPE_TRANSFER_CONTEXT_CREATE_INFO,
                                                .queue = sim_queue(sim), .stagingSize = 8 * KIB};
    VmaxTransferContext context;
    CHECK_VK(vmaxCreateTransferContext(allocator, &info, &context));
    unsigned char texels[LEVEL_0 + LEVEL_1];
    Random random = {1};
    for (size_t i = 0; i < sizeof texels; ++i) {
        texels[i] = (unsigned char)random_next(&random);
    }
    VkImageCreateInfo shape = image_info(KIB, VK_IMAGE_TILING_OPTIMAL, COPYABLE);
    shape.extent = (VkExtent3D){40, 20, 1}, shape.mipLevels = 2, shape.arrayLayers = 3;
    const VmaxImageContents contents = {VMAX_STRUCTURE_TYPE_IMAGE_CONTENTS,
                                        .pixels = {texels, sizeof texels},
                                        .layout = VK_IMAGE_LAYOUT_GENERAL};
    Resource image = {0};
    CHECK_VK(
        vmaxCreateImageWithData(context, &shape, NULL, &contents, &image.image, &image.allocation));

    const VmaxImageRegion region = {VMAX_STRUCTURE_TYPE_IMAGE_REGION, .image = image.image,
                                    .pImageInfo = &shape, .mipLevel = 1,
                                    .oldLayout = contents.layout};
    VmaxReadback readback;
    const void* read;
    CHECK_VK(vmaxReadImage(context, &region, &readback));
    CHECK_VK(vmaxWaitReadback(readback, UINT64_MAX, &read, NULL));
    CHECK_EQ(memcmp(read, texels + LEVEL_0, LEVEL_1), 0);
    CHECK_EQ(memcmp(bytes_of(image.allocation), texels, sizeof texels), 0);
    vmaxDestroyReadback(readback);
    vmaxDestroyTransferContext(context);
    destroy(image);
}
