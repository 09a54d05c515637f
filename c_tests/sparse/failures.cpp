// Bad input, missing features, and failures of the host, the driver and the device.
#include "world.hpp"

namespace {

constexpr VkResult REFUSED = VK_ERROR_INITIALIZATION_FAILED;
constexpr VkResult MISSING = VK_ERROR_FEATURE_NOT_PRESENT;

VkResult try_create(World& world, const VkImageCreateInfo& info) {
    VkImage image = VkImage(1);
    VmaxSparseResource resource = VmaxSparseResource(1);
    const VkResult result = vmaxCreateSparseImage(world.pager, &info, &image, &resource);
    CHECK((result == VK_SUCCESS) == bool(image) && bool(image) == bool(resource));
    vmaxDestroySparseResourceLater(resource);
    return result;
}

VkResult try_create(World& world, const VkBufferCreateInfo& info) {
    VkBuffer buffer = VkBuffer(1);
    VmaxSparseResource resource = VmaxSparseResource(1);
    const VkResult result = vmaxCreateSparseBuffer(world.pager, &info, &buffer, &resource);
    CHECK((result == VK_SUCCESS) == bool(buffer) && bool(buffer) == bool(resource));
    vmaxDestroySparseResourceLater(resource);
    return result;
}

VkResult try_create(World&, const VmaxPagerCreateInfo& info) {
    VmaxPager pager = VmaxPager(1);
    const VkResult result = vmaxCreatePager(allocator, &info, &pager);
    CHECK((result == VK_SUCCESS) == bool(pager));
    vmaxDestroyPager(pager);
    return result;
}

// Makes a pager that takes only these features to be enabled.
void enable_only(World& world, const VkPhysicalDeviceFeatures& features) {
    VmaxPagerCreateInfo info = world.pager_info();
    info.pEnabledFeatures = &features;
    vmaxDestroyPager(world.pager);
    CHECK_VK(vmaxCreatePager(allocator, &info, &world.pager));
}

} // namespace

TEST(a_missing_feature_is_named) {
    World world;
    const auto expect_missing = [&](const auto& info, const char* name) {
        CHECK_EQ(try_create(world, info), MISSING);
        expect_message(name);
    };
    VkImageCreateInfo multisampled = image_info({256, 256, 1});
    multisampled.samples = VK_SAMPLE_COUNT_4_BIT;
    expect_missing(multisampled, "sparseResidency4Samples");
    driver().knows_format = false;
    CHECK_EQ(try_create(world, image_info({256, 256, 1})), VK_ERROR_FORMAT_NOT_SUPPORTED);
    expect_message("no sparse residency for format 37");

    VkPhysicalDeviceFeatures features{};
    features.sparseBinding = VK_TRUE;
    enable_only(world, features);
    expect_missing(buffer_info(MIB), "sparseResidencyBuffer");
    expect_missing(buffer_info(MIB, ALIASED), "sparseResidencyAliased");
    expect_missing(image_info({256, 256, 1}), "sparseResidencyImage2D");
    expect_missing(image_info({256, 256, 256}), "sparseResidencyImage3D");
    CHECK_VK(try_create(world, buffer_info(MIB, SPARSE)));

    sim_controls(sim)->features = {};
    expect_missing(world.pager_info(), "sparseBinding");
}

TEST(bad_create_infos_are_refused) {
    World world;
    const auto expect = [&](VkResult result, const auto& info, const char* message) {
        CHECK_EQ(try_create(world, info), result);
        expect_message(message);
    };
    expect(REFUSED, buffer_info(MIB, 0), "SPARSE_BINDING");
    expect(REFUSED, buffer_info(0), "size is 0");
    expect(REFUSED, image_info({256, 256, 1}, 0), "0 mip levels");
    expect(VK_ERROR_FORMAT_NOT_SUPPORTED, image_info({256, 256, 1}, UINT32_MAX), "levels");
    VkImageCreateInfo oversampled = image_info({256, 256, 1});
    oversampled.samples = VK_SAMPLE_COUNT_32_BIT;
    expect(VK_ERROR_FORMAT_NOT_SUPPORTED, oversampled, "samples");
    expect(VK_ERROR_OUT_OF_DEVICE_MEMORY, buffer_info(PAGE << 32), "tiles at most");
    VmaxPagerCreateInfo info = world.pager_info();
    info.queue = VK_NULL_HANDLE;
    expect(REFUSED, info, "queue is null");
    info.timeline = nullptr;
    expect(REFUSED, info, "timeline is null");
    info.sType = VMAX_STRUCTURE_TYPE_SPARSE_BATCH;
    expect(REFUSED, info, "sType");
}

TEST(a_bad_region_or_share_fails_the_whole_batch) {
    World world;
    driver().traits.separate_stencil = true;
    VkImageCreateInfo depth_info = image_info({512, 512, 1}, 1, 1, ALIASED);
    depth_info.format = VK_FORMAT_D24_UNORM_S8_UINT;
    const Resource depth = world.create(depth_info);
    const Resource image = world.create(image_info({512, 512, 1}, 10, 2, ALIASED));
    const Resource volume = world.create(image_info({64, 64, 64}, 1, 1, ALIASED));
    const Resource buffer = world.create(buffer_info(MIB, ALIASED));
    const Resource plain = world.create(buffer_info(MIB)), gone = world.create(buffer_info(MIB));
    world.destroy(gone);
    world.commit({image.level(0), image.tail(), buffer.tiles(0, 0, 4)});

    const auto expect_refusal = [&](Batch batch, const char* message) {
        test_context("%s", message);
        batch.releases.push_back(image.tiles(3, 3));
        batch.commits.insert(batch.commits.begin(), plain.tiles(0, 0));
        CHECK_EQ(world.bind(batch), REFUSED);
        expect_message(message);
        CHECK(world.resident(image.tiles(3, 3)) == 1 && world.resident(plain.tiles(0, 0)) == 0);
    };
    const std::pair<Region, const char*> regions[] = {
        {{}, "null"},
        {gone.tiles(0, 0), "destroyed"},
        {{image.handle, 0x80}, "flags"},
        {image.level(10), "level 10"},
        {image.level(0, 2), "layer 2"},
        {image.texels({}, {1, 1}, {VK_IMAGE_ASPECT_METADATA_BIT}), "aspects 0x8"},
        {image.texels({-1, 0}, {1, 1}), "negative"},
        {image.texels({1, 0}, {512, 1}), "edge"},
        {image.texels({513, 0}, {TO_EDGE, 1}), "edge"},
        {image.texels({0, 0, 1}, {1, 1}), "edge"},
        {image.tiles(0, 4), "edge"},
        {buffer.bytes(2, UINT64_MAX - 1), "edge"},
    };
    for (const auto& [region, message] : regions) {
        expect_refusal({{}, {region}}, message);
    }
    const std::pair<VmaxSparseShare, const char*> shares[] = {
        {{buffer.tiles(0, 0), plain.tiles(1, 0)}, "SPARSE_ALIASED"},
        {{buffer.tiles(0, 0), image.tiles(1, 0)}, "two buffers or two images"},
        {{image.tiles(0, 0), volume.tiles(0, 0)}, "one shape"},
        {{image.tiles(0, 0), depth.tiles(0, 0)}, "one of the image's aspects"},
        {{image.tail(0), image.tail(1)}, "mip tail"},
        {{image.tiles(0, 0), image.texels({128, 0}, {100, 128})}, "whole tiles"},
        {{image.tiles(0, 0, 2, 1), image.tiles(0, 1, 1, 2)}, "shaped like"},
        {{buffer.tiles(3, 0, 2), buffer.tiles(8, 0, 2)}, "not resident"},
    };
    for (const auto& [share, message] : shares) {
        expect_refusal({{}, {}, {share}}, message);
    }

    VmaxSparseBatch null_array{VMAX_STRUCTURE_TYPE_SPARSE_BATCH, nullptr, 1};
    CHECK_EQ(vmaxBindSparse(world.pager, &null_array, nullptr), REFUSED);
    expect_message("pReleases is null");
    vmaxDestroySparseResourceLater(gone.handle);
    expect_message("already been destroyed");

    const VmaxPagerCreateInfo info = world.pager_info();
    VmaxPager other;
    CHECK_VK(vmaxCreatePager(allocator, &info, &other));
    const Batch foreign{{}, {plain.tiles(0, 0)}};
    const VmaxSparseBatch foreign_info = foreign.info();
    CHECK_EQ(vmaxBindSparse(other, &foreign_info, nullptr), REFUSED);
    expect_message("another pager's");
    vmaxDestroyPager(other);
}

TEST(creation_survives_each_failure_in_turn) {
    World world;
    const auto fail_in_turn = [&](const auto& info) {
        for (uint64_t nth = 1;; ++nth) {
            host_memory_fail(host, nth, true);
            const VkResult result = try_create(world, info);
            host_memory_fail(host, 0, false);
            if (result == VK_SUCCESS) {
                return CHECK_GT(nth, 1);
            }
            CHECK_EQ(result, VK_ERROR_OUT_OF_HOST_MEMORY);
            expect_message("host memory");
        }
    };
    fail_in_turn(world.pager_info());
    fail_in_turn(image_info({1024, 1024, 1}, 11));
    fail_in_turn(buffer_info(MIB));
    for (const unsigned left : {0, 1}) {
        sim_inject(sim, {SIM_CREATE_OBJECT, left + 1});
        CHECK_EQ(try_create(world, world.pager_info()), VK_ERROR_OUT_OF_DEVICE_MEMORY);
        expect_message("vkCreateSemaphore");
    }
}

TEST(a_batch_survives_each_host_allocation_failing_in_turn) {
    // A failed batch keeps the room that it made, so every attempt starts from a new pager.
    for (uint64_t nth = 1, failures = 1; failures == nth; ++nth) {
        World world(300 * PAGE);
        driver().traits.metadata = true;
        const Resource buffer = world.create(buffer_info(GIB, ALIASED));
        world.commit({buffer.tiles(0, 0, 100)});
        world.end_step();
        const Resource image = world.create(image_info({2048, 2048, 1}, 12));
        const Batch batch{{buffer.tiles(0, 0, 5)},
                          {image.level(0), image.tail()},
                          {{buffer.tiles(50, 0), buffer.tiles(1000, 0, 500)}}};

        host_memory_fail(host, nth, true);
        const VkResult result = world.bind(batch);
        host_memory_fail(host, 0, false);
        if (result != VK_SUCCESS) {
            ++failures;
            CHECK_EQ(result, VK_ERROR_OUT_OF_HOST_MEMORY);
            expect_message("host memory");
            CHECK_EQ(world.resident(buffer.bytes(0, GIB)), 100);
            CHECK_EQ(world.statistics().residentBytes, 100 * PAGE);
            CHECK_VK(world.bind(batch));
        } else {
            CHECK_GT(nth, 20);
        }
        CHECK(world.statistics().residentBytes == 300 * PAGE && world.result.evictedCount > 0);
    }
}

TEST(a_lost_device_gives_errors_and_can_be_left) {
    World world;
    const Resource buffer = world.create(buffer_info(GIB));
    world.commit({buffer.tiles(0, 0, 10)});
    world.release({buffer.tiles(0, 0, 5)});
    world.end_step(1);
    sim_inject(sim, {SIM_SUBMIT, 1, true, VK_ERROR_DEVICE_LOST});
    CHECK_EQ(world.bind({{}, {buffer.tiles(0, 0)}}), VK_ERROR_DEVICE_LOST);
    expect_message("vkQueueBindSparse");

    // A driver may go on to call the work done.
    sim_clear_faults(sim);
    CHECK_EQ(vmaxPollTimeline(timeline, nullptr), VK_ERROR_DEVICE_LOST);
    expect_message("lost");
    CHECK_EQ(world.bind({{}, {buffer.tiles(0, 0)}}), VK_ERROR_DEVICE_LOST);
    expect_message("lost");
    CHECK_EQ(world.resident(buffer.bytes(0, GIB)), 5);
}

TEST(a_callback_that_comes_back_in_is_refused) {
    World world;
    const Resource buffer = world.create(buffer_info(GIB));
    const SimHook trim = [](SimCall call, void* pager) {
        if (call == SIM_ALLOCATE_MEMORY) {
            vmaxTrimPager(VmaxPager(pager));
        }
    };
    sim_set_hook(sim, trim, world.pager);
    world.commit({buffer.tiles(0, 0)});
    expect_message("in use by another call");
}

TEST(a_resource_that_outlives_its_pager_is_reported_and_destroyed) {
    World world;
    world.commit({world.create(buffer_info(GIB)).tiles(0, 0)});
    world.end_step();
    vmaxDestroyPager(world.pager);
    world.pager = nullptr;
    world.live.clear();
    CHECK_EQ(messages_count_of(messages, VMAX_MESSAGE_KIND_LEAK), 1);
    expect_message("never destroyed");
}
