// Movable buffers that change their size, and images that gain and drop mip levels.
#include <stdatomic.h>

#include "../managed/scene.h"

static Resource movable(Resource resource, VmaxMovableFlags flags) {
    if (!defragmenter) {
        // It never compacts, so every move is a resize.
        const VmaxDefragmenterCreateInfo info = {VMAX_STRUCTURE_TYPE_DEFRAGMENTER_CREATE_INFO,
                                                 .timeline = timeline, .maxBytesPerCall = 1};
        CHECK_VK(vmaxCreateDefragmenter(allocator, &info, &defragmenter));
    }
    const VmaxMovableInfo info = {VMAX_STRUCTURE_TYPE_MOVABLE_INFO,     .flags = flags,
                                  .allocation = resource.allocation,    .buffer = resource.buffer,
                                  .pBufferInfo = &resource.buffer_info, .image = resource.image,
                                  .pImageInfo = &resource.image_info,   .imageLayout = RESTING};
    CHECK_VK(vmaxAddMovable(defragmenter, &info));
    return resource;
}

// Of SIZE bytes that are all 1.
static Resource buffer_with(VmaAllocationCreateInfo where, VmaxMovableFlags flags) {
    where.usage = VMA_MEMORY_USAGE_AUTO;
    const Resource buffer = succeeded(try_buffer(buffer_info(SIZE, COPYABLE), where));
    memset(bytes_of(buffer.allocation), 1, SIZE);
    return movable(buffer, flags);
}

// Its level 0 is 64 x 64 texels, which are SIZE bytes.
static Resource square_image(uint32_t levels) {
    VkImageCreateInfo info = image_info(SIZE, VK_IMAGE_TILING_OPTIMAL, COPYABLE);
    info.extent = (VkExtent3D){64, 64, 1};
    info.mipLevels = levels;
    return movable(succeeded(try_image(info, WITH(.usage = VMA_MEMORY_USAGE_AUTO))), 0);
}

static VkResult resize(Resource buffer, VkDeviceSize size) {
    return vmaxResizeMovableBuffer(defragmenter, buffer.allocation, size);
}

static VkResult resize_image(Resource image, uint32_t width, uint32_t height) {
    return vmaxResizeMovableImage(defragmenter, image.allocation, &(VkExtent3D){width, height, 1});
}

static VmaxMovableSize size_of_movable(Resource resource) {
    VmaxMovableSize size;
    CHECK_VK(vmaxGetMovableSize(defragmenter, resource.allocation, &size));
    return size;
}

static void give_up(Resource resource) {
    CHECK_VK(vmaxDestroyMovableLater(defragmenter, resource.allocation));
    run_frame();
}

TEST(a_buffer_keeps_its_bytes_allocation_and_pool_whatever_the_limit_of_a_call) {
    for (int kind = 0; kind < 3; ++kind) {
        OPEN_CONTEXT(RECORDED);
        const VmaPool own = kind == 1 ? POOL(.blockSize = MIB) : NULL;
        Resource it = buffer_with(WITH(.pool = own, .flags = kind == 2 ? DEDICATED : 0), 0);
        const VkDeviceSize sizes[] = {40 * SIZE, SIZE + 1, 100};
        for (size_t i = 0; i < COUNT_OF(sizes); ++i) {
            CHECK_VK(resize(it, sizes[i]));
            CHECK(size_of_movable(it).resizePending && size_of_movable(it).size != sizes[i]);
            CHECK_EQ(defragment(&it, 1), 1);
            CHECK(!size_of_movable(it).resizePending && size_of_movable(it).size == sizes[i]);
            run_frame();
            CHECK_EQ(info_of(it.allocation).size, sizes[i]);
            CHECK_EQ(sim_buffer_bytes(sim, it.buffer), bytes_of(it.allocation));
            CHECK(all_equal(bytes_of(it.allocation), 1, sizes[i] < SIZE ? sizes[i] : SIZE));
            CHECK_EQ(checked_statistics().allocationCount, 1);
        }
        if (own) {
            VmaStatistics statistics;
            vmaGetPoolStatistics(allocator, own, &statistics);
            CHECK_EQ(statistics.allocationBytes, 100);
        }
        give_up(it);
    }
}

TEST(a_later_request_replaces_an_earlier_one_and_its_memory) {
    OPEN_CONTEXT(RECORDED);
    Resource it = buffer_with(WITH(0), 0);
    CHECK_VK(resize(it, 2 * SIZE));
    CHECK_VK(resize(it, SIZE));
    CHECK(checked_statistics().allocationCount == 1 && defragment(&it, 1) == 0);
    CHECK_VK(resize(it, 2 * SIZE));
    CHECK_VK(resize(it, 3 * SIZE));
    movable(it, 0); // Adding it again withdraws nothing.
    CHECK_EQ(checked_statistics().allocationBytes, 4 * SIZE);
    CHECK(defragment(&it, 1) == 1 && size_of_movable(it).size == 3 * SIZE);
    give_up(it);
}

TEST(a_request_goes_with_its_resource_or_its_defragmenter) {
    OPEN_CONTEXT(RECORDED);
    Resource all[3];
    for (size_t i = 0; i < 3; ++i) {
        all[i] = buffer_with(WITH(0), 0);
        CHECK_VK(resize(all[i], MIB));
    }
    give_up(all[0]);
    CHECK_VK(vmaxRemoveMovable(defragmenter, all[1].allocation));
    CHECK_EQ(checked_statistics().allocationBytes, 2 * SIZE + MIB);
    CHECK_EQ(defragment(all, 3), 1);
    run_frame();
    CHECK_VK(resize(all[2], 2 * MIB));
    vmaxDestroyDefragmenter(defragmenter);
    defragmenter = NULL;
    CHECK_EQ(checked_statistics().allocationBytes, SIZE + MIB);
    destroy_each(all + 1, 2);
}

TEST(a_resize_waits_for_a_pending_upload_and_keeps_it) {
    for (Route route = RECORDED; route <= QUEUED; ++route) {
        OPEN_CONTEXT(route);
        Resource it = buffer_with(WITH(0), 0);
        CHECK_VK(resize(it, MIB));
        CHECK_VK(fill(it, false, 7));
        uint32_t count;
        const VmaxMove* moves;
        CHECK_EQ(vmaxDefragment(defragmenter, step_commands, &count, &moves), VK_INCOMPLETE);
        CHECK_EQ(count, 0);
        run_frame();
        CHECK_EQ(defragment(&it, 1), 1);
        run_frame();
        CHECK(holds(it, 7));
        give_up(it);
    }
}

TEST(a_transfer_by_the_old_handle_is_held_to_the_new_size) {
    OPEN_CONTEXT(RECORDED);
    const Resource it = buffer_with(WITH(0), 0);
    CHECK_VK(resize(it, 100));
    CHECK_EQ(defragment(NULL, 0), 1);
    VmaxBufferRegion region = {VMAX_STRUCTURE_TYPE_BUFFER_REGION, .buffer = it.buffer, .offset = 97,
                               .size = 4};
    CHECK_REFUSED(vmaxUploadBuffer(context, &region, "abcd"), BAD_ARGUMENT);
    region.offset = 96;
    CHECK_VK(vmaxUploadBuffer(context, &region, "abcd"));
    run_frame();
    CHECK(memcmp(bytes_of(it.allocation) + 95, "\1abcd", 5) == 0);
    give_up(it);
}

TEST(a_transfer_by_the_old_handle_finds_its_level_under_the_new_number) {
    OPEN_CONTEXT(RECORDED);
    Resource it = square_image(3);
    const Resource old = it;
    CHECK_VK(resize_image(it, 257, 259));
    CHECK_EQ(defragment(&it, 1), 1);
    CHECK_EQ(size_of_movable(it).mipLevels, 5);
    CHECK_VK(fill(old, true, 9));
    run_frame();
    VmaxReadback readback;
    const VmaxImageRegion level = {VMAX_STRUCTURE_TYPE_IMAGE_REGION, .image = it.image,
                                   .mipLevel = 2};
    CHECK_VK(vmaxReadImage(context, &level, &readback));
    run_frame();
    check_readback(readback, 9);

    CHECK_VK(resize_image(it, 32, 32));
    CHECK_EQ(defragment(NULL, 0), 1);
    CHECK_EQ(vmaxReadImage(context, &level, &readback), BAD_ARGUMENT);
    expect_message("has dropped what was its level 2");
    give_up(it);
}

TEST(an_allocation_names_no_level_while_the_levels_are_about_to_be_renumbered) {
    OPEN_CONTEXT(RECORDED);
    Resource it = square_image(2);
    // It fits level 0 of both sizes, so only the moment of the move would decide where it goes.
    const VmaxImageRegion corner = {VMAX_STRUCTURE_TYPE_IMAGE_REGION, .extent = {1, 1, 1},
                                    .allocation = it.allocation};
    const VmaxPixels texel = {"abcd", 4};
    VmaxReadback readback;
    CHECK_VK(resize_image(it, 128, 128));
    CHECK_EQ(vmaxUploadImage(context, &corner, &texel), BAD_ARGUMENT);
    expect_message("is waiting to be resized");
    CHECK_EQ(vmaxReadImage(context, &corner, &readback), BAD_ARGUMENT);
    expect_message("is waiting to be resized");

    CHECK_VK(fill(it, true, 9)); // A handle says which numbers are meant.
    run_frame();
    CHECK_EQ(defragment(&it, 1), 1);
    CHECK_VK(vmaxUploadImage(context, &corner, &texel));
    run_frame();
    CHECK(memcmp(bytes_of(it.allocation), "abcd", 4) == 0);
    CHECK(all_equal(bytes_of(it.allocation) + 4 * SIZE, 9, SIZE));
    give_up(it);
}

TEST(a_buffer_that_is_mapped_before_or_after_the_request_stays_mapped) {
    for (int is_late = 0; is_late < 2; ++is_late) {
        OPEN_CONTEXT(RECORDED);
        const Resource it =
            buffer_with(WITH(.flags = VMA_ALLOCATION_CREATE_HOST_ACCESS_RANDOM_BIT |
                                      (is_late ? 0 : VMA_ALLOCATION_CREATE_MAPPED_BIT)),
                        VMAX_MOVABLE_MAPPED_BIT);
        CHECK_VK(resize(it, 50 * MIB));
        void* data;
        CHECK_VK(vmaMapMemory(allocator, it.allocation, &data));
        CHECK_EQ(defragment(NULL, 0), 1);
        run_frame();
        CHECK(all_equal(info_of(it.allocation).pMappedData, 1, SIZE));
        vmaUnmapMemory(allocator, it.allocation);
        give_up(it);
    }
}

TEST(a_buffer_that_is_unmapped_after_the_request_keeps_no_memory_mapped) {
    open_context(RECORDED, (Setup){.config.flags = VMAX_CONFIG_NO_MAPPING_HYSTERESIS_BIT}, 0,
                 (VmaxTransferSettings){0});
    const Resource it = buffer_with(WITH(.flags = VMA_ALLOCATION_CREATE_HOST_ACCESS_RANDOM_BIT),
                                    VMAX_MOVABLE_MAPPED_BIT);
    const uint32_t mapped_before = sim_usage(sim).mapped_memories;
    void* data;
    CHECK_VK(vmaMapMemory(allocator, it.allocation, &data));
    CHECK_VK(resize(it, 50 * MIB));
    vmaUnmapMemory(allocator, it.allocation);
    CHECK_EQ(defragment(NULL, 0), 1);
    run_frame();
    CHECK_EQ(sim_usage(sim).mapped_memories, mapped_before);
    give_up(it);
}

// It may not allocate in the pool, which another thread may destroy together with the buffer.
TEST(a_buffer_that_is_mapped_after_the_request_moves_into_the_place_that_it_has) {
    OPEN_CONTEXT(RECORDED);
    const Resource it = buffer_with(WITH(.pool = POOL(.blockSize = 64 * MIB),
                                         .flags = VMA_ALLOCATION_CREATE_HOST_ACCESS_RANDOM_BIT),
                                    VMAX_MOVABLE_MAPPED_BIT);
    CHECK_VK(resize(it, 50 * MIB));
    void* data;
    CHECK_VK(vmaMapMemory(allocator, it.allocation, &data));
    CHECK_EQ(defragment(NULL, 0), 1);
    CHECK_EQ(sim_usage(sim).bytes, 64 * MIB);
    run_frame();
    CHECK(all_equal(info_of(it.allocation).pMappedData, 1, SIZE));
    vmaUnmapMemory(allocator, it.allocation);
    give_up(it);
}

TEST(a_buffer_keeps_the_alignment_that_it_was_created_with) {
    for (int is_dedicated = 0; is_dedicated < 2; ++is_dedicated) {
        OPEN_CONTEXT(RECORDED);
        // It takes the start of the block, which would suit any alignment.
        const Resource first = buffer_with(WITH(0), 0);
        Resource it =
            buffer_with(WITH(.flags = is_dedicated ? DEDICATED : 0, .minAlignment = 64 * KIB), 0);
        CHECK_VK(resize(it, 2 * SIZE));
        CHECK_EQ(defragment(&it, 1), 1);
        CHECK(offset_of(it.allocation) != 0);
        CHECK_EQ(offset_of(it.allocation) % (64 * KIB), 0);
        give_up(it);
        give_up(first);
    }
}

TEST(an_attachment_does_not_grow_beyond_the_largest_framebuffer) {
    OPEN_CONTEXT(RECORDED);
    VkImageCreateInfo info =
        image_info(SIZE, VK_IMAGE_TILING_OPTIMAL, COPYABLE | VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT);
    info.extent = (VkExtent3D){4096, 1, 1};
    const Resource target =
        movable(succeeded(try_image(info, WITH(.usage = VMA_MEMORY_USAGE_AUTO))), 0);
    CHECK_VK(resize_image(target, 8192, 1));
    CHECK_EQ(resize_image(target, 16384, 1), VK_ERROR_FORMAT_NOT_SUPPORTED);
    expect_message("maxFramebufferWidth");
    give_up(target);
}

TEST(bad_requests_are_refused_and_leave_the_earlier_one) {
    OPEN_CONTEXT(RECORDED);
    Resource all[] = {buffer_with(WITH(0), 0), square_image(2),
                      buffer_with(WITH(.flags = VMA_ALLOCATION_CREATE_HOST_ACCESS_RANDOM_BIT), 0)};
    const Resource stranger = new_target(false);
    CHECK_VK(resize(all[0], 2 * SIZE));
    CHECK_VK(resize_image(all[1], 32, 32));
    CHECK_EQ(resize(all[0], 0), BAD_ARGUMENT);
    expect_message("size is 0");
    CHECK_EQ(resize(all[0], VK_WHOLE_SIZE), OUT_OF_MEMORY);
    expect_message("too large for this device");
    CHECK_REFUSED(resize(all[1], SIZE), BAD_ARGUMENT);
    CHECK_REFUSED(resize_image(all[0], 64, 64), BAD_ARGUMENT);
    CHECK_REFUSED(resize_image(all[1], 16, 16), BAD_ARGUMENT);
    CHECK_REFUSED(resize_image(all[1], 128, 64), BAD_ARGUMENT);
    CHECK_REFUSED(resize_image(all[1], 0, 0), BAD_ARGUMENT);
    CHECK_REFUSED(resize_image(all[1], 1u << 31, 1u << 31), VK_ERROR_FORMAT_NOT_SUPPORTED);
    CHECK_REFUSED(vmaxResizeMovableImage(defragmenter, all[1].allocation, NULL), BAD_ARGUMENT);
    CHECK_REFUSED(resize(stranger, 2 * SIZE), BAD_ARGUMENT);
    CHECK_EQ(resize(all[2], 2 * SIZE), BAD_ARGUMENT);
    expect_message("VmaxMovableFlags");

    CHECK_EQ(defragment(all, 3), 2);
    CHECK(size_of_movable(all[0]).size == 2 * SIZE && size_of_movable(all[1]).mipLevels == 1);
    destroy(stranger);
    for (size_t i = 0; i < COUNT_OF(all); ++i) {
        give_up(all[i]);
    }
}

static Resource subject;

static VkResult grow_subject(void) {
    const VkDeviceSize before = size_of_movable(subject).size;
    VkResult result = resize(subject, before + 3 * MIB);
    uint32_t count = 0;
    const VmaxMove* moves;
    if (result == VK_SUCCESS) {
        result = vmaxDefragment(defragmenter, step_commands, &count, &moves);
    }
    host_memory_fail(host, 0, false);
    CHECK_EQ(count, result >= 0);
    CHECK_EQ(size_of_movable(subject).size, before + count * 3 * MIB);
    CHECK_VK(resize(subject, size_of_movable(subject).size));
    run_frame();
    CHECK(holds(subject, 1) && checked_statistics().allocationCount == 1);
    return result < 0 ? result : VK_SUCCESS;
}

TEST(a_failure_at_any_point_leaves_the_buffer_and_its_bytes) {
    OPEN_CONTEXT(RECORDED);
    subject = buffer_with(WITH(.flags = VMA_ALLOCATION_CREATE_HOST_ACCESS_RANDOM_BIT |
                                        VMA_ALLOCATION_CREATE_MAPPED_BIT),
                          VMAX_MOVABLE_MAPPED_BIT);
    with_each_host_failure(grow_subject);
    with_each_driver_failure(grow_subject);
    give_up(subject);
}

static VkBool32 VKAPI_CALL destroy_the_subject(VmaAllocator owner, const VmaxBudgetEvent* event,
                                               void* unused) {
    (void)event, (void)unused;
    if (!subject.allocation) {
        return VK_FALSE;
    }
    CHECK_VK(vmaxRemoveMovable(defragmenter, subject.allocation));
    vmaDestroyBuffer(owner, subject.buffer, subject.allocation);
    subject.allocation = NULL;
    return VK_TRUE;
}

// If the resize held on to it, two threads whose callbacks evict each other's would wait for ever.
TEST(the_budget_callback_may_destroy_the_resource_that_is_being_resized) {
    OPEN_CONTEXT(RECORDED);
    subject = buffer_with(WITH(0), 0);
    const VmaxBudgetCallbackInfo callback = {VMAX_STRUCTURE_TYPE_BUDGET_CALLBACK_INFO,
                                             .pfnCallback = destroy_the_subject,
                                             .threshold = 1e-6f};
    CHECK_VK(vmaxSetBudgetCallback(allocator, &callback));
    CHECK_EQ(resize(subject, 64 * MIB), VK_ERROR_INITIALIZATION_FAILED);
    CHECK_CONTAINS(messages_text(messages), "has not been added");
    expect_complaint();
    CHECK_EQ(checked_statistics().allocationCount, 0);
}

TEST(the_successor_takes_over_the_name) {
    open_context(RECORDED, (Setup){.config.flags = VMAX_CONFIG_DEBUG_NAMES_BIT}, 0,
                 (VmaxTransferSettings){0});
    Resource it = buffer_with(WITH(0), 0);
    const VkBuffer old = it.buffer;
    vmaSetAllocationName(allocator, it.allocation, "terrain");
    CHECK_VK(resize(it, 2 * SIZE));
    CHECK_EQ(defragment(&it, 1), 1);
    CHECK_STR_EQ(sim_object_name(sim, (uint64_t)it.buffer), "terrain");
    vmaSetAllocationName(allocator, it.allocation, "hills");
    CHECK_STR_EQ(sim_object_name(sim, (uint64_t)it.buffer), "hills");
    CHECK_STR_EQ(sim_object_name(sim, (uint64_t)old), "terrain");
    give_up(it);
}

static atomic_uint arrivals, finished;

// The first thread runs frames, and the others resize one buffer together.
static void* resize_or_run_frames(void* unused) {
    if (atomic_fetch_add(&arrivals, 1) == 0) {
        while (atomic_load(&finished) < 2) {
            defragment(NULL, 0);
            run_frame();
        }
    } else {
        for (VkDeviceSize i = 0; i < 3000; ++i) {
            CHECK_VK(resize(subject, SIZE + i % 7 * KIB));
        }
        atomic_fetch_add(&finished, 1);
    }
    return unused;
}

TEST(any_thread_may_ask_for_a_size_while_frames_run) {
    OPEN_CONTEXT(RECORDED);
    subject = buffer_with(WITH(0), 0);
    on_threads(3, resize_or_run_frames, NULL);
    defragment(NULL, 0);
    run_frame();
    CHECK(holds(subject, 1) && size_of_movable(subject).size == SIZE + 2999 % 7 * KIB);
    give_up(subject);
}
