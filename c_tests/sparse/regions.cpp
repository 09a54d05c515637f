// Which tiles a region means: edges, levels, layers, aspects, mip tails and metadata.
#include "world.hpp"

namespace {

constexpr VkImageAspectFlags COLOR = VK_IMAGE_ASPECT_COLOR_BIT;
constexpr VkImageAspectFlags DEPTH = VK_IMAGE_ASPECT_DEPTH_BIT;
constexpr VkImageAspectFlags STENCIL = VK_IMAGE_ASPECT_STENCIL_BIT;

VmaxSparseLayout layout_of(Resource resource, VkImageAspectFlags aspect = 0) {
    VmaxSparseLayout layout;
    CHECK_VK(vmaxGetSparseLayout(resource.handle, aspect, &layout));
    return layout;
}

} // namespace

TEST(a_commit_rounds_outward_and_a_release_inward) {
    World world;
    const Resource image = world.create(image_info({1000, 600, 1}));
    world.commit({image.texels({127, 0}, {2, 1})});
    CHECK_EQ(driver().bound.size(), 2);
    world.release({image.texels({1, 0}, {255, 128})});
    CHECK(driver().bound.size() == 1 && driver().bound.count({image.id, COLOR, 0, 0, {0, 0, 0}}));

    // The corner tile has 104 x 88 texels, and is covered by those.
    world.commit({image.texels({999, 599}, {1, 1})});
    const Region corner = world.result.pCommitted[0];
    CHECK(corner.offset.x == 896 && corner.offset.y == 512);
    CHECK(corner.extent.width == 104 && corner.extent.height == 88 && corner.extent.depth == 1);
    world.release({corner});
    world.commit({image.texels({300, 300}, {0, 5})});
    CHECK_EQ(driver().bound.size(), 1);
}

TEST(a_buffer_is_reported_up_to_its_own_end) {
    World world;
    const Resource buffer = world.create(buffer_info(3 * PAGE + 10));
    CHECK(layout_of(buffer).pageSize == PAGE && layout_of(buffer).tileCount == 4);
    world.commit({buffer.bytes(2 * PAGE + 1, VK_WHOLE_SIZE)});
    CHECK_EQ(world.result.committedCount, 1);
    CHECK_EQ(world.result.pCommitted[0].bufferOffset, 2 * PAGE);
    CHECK_EQ(world.result.pCommitted[0].bufferSize, PAGE + 10);
    world.release({buffer.bytes(2 * PAGE + 1, PAGE + 9)});
    CHECK(driver().bound.size() == 1 && driver().bound.count({buffer.id, 0, 0, 0, {2, 0, 0}}));
}

TEST(each_layer_has_a_mip_tail_that_comes_and_goes_whole) {
    World world;
    const Resource image = world.create(image_info({512, 512, 1}, 10, 3));
    const VmaxSparseLayout layout = layout_of(image);
    CHECK(layout.mipTailFirstLevel == 3 && layout.mipTailSize == TAIL_PAGES * PAGE);
    CHECK(!layout.singleMipTail && layout.tileCount == 3 * (16 + 4 + 1 + TAIL_PAGES));

    world.commit({image.level(7, 2)});
    CHECK(driver().bound.size() == TAIL_PAGES && driver().bound.count({image.id, COLOR, TAIL, 2}));
    CHECK_EQ(world.result.committedCount, 1);
    const Region tail = world.result.pCommitted[0];
    CHECK(tail.flags == MIP_TAIL && tail.subresource.mipLevel == 3);
    CHECK(world.resident(image.level(3, 2)) == TAIL_PAGES && world.resident(image.tail(1)) == 0);

    world.release({image.level(7, 2)});
    CHECK_EQ(driver().bound.size(), TAIL_PAGES);
    world.release({tail});
    CHECK(driver().bound.empty());
}

TEST(a_single_mip_tail_serves_every_layer) {
    World world;
    driver().traits.single_tail = true;
    const Resource image = world.create(image_info({512, 512, 1}, 10, 3));
    CHECK(layout_of(image).singleMipTail);
    world.commit({image.tail(2), image.tail(1)});
    CHECK(driver().bound.size() == TAIL_PAGES && world.resident(image.tail(0)) == TAIL_PAGES);
}

TEST(a_tail_that_no_level_reaches_takes_no_memory) {
    World world;
    const Resource image = world.create(image_info({512, 512, 1}, 2));
    CHECK(layout_of(image).mipTailFirstLevel == 2 && layout_of(image).mipTailSize == 0);
    world.commit({image.tail()});
    CHECK(driver().bound.empty());
}

TEST(the_next_batch_binds_metadata_for_good) {
    for (const bool single : {false, true}) {
        World world;
        driver().traits = {single, true};
        const Resource image = world.create(image_info({256, 256, 1}, 9, 3));
        const size_t pages = METADATA_PAGES * (single ? 1 : 3);
        world.commit({});
        CHECK(driver().bound.size() == pages && world.result.committedCount == 0);

        world.end_step();
        vmaxSetResidentLimit(world.pager, 1);
        world.release({image.level(0), image.tail()});
        CHECK_EQ(driver().bound.size(), pages);
    }
}

TEST(depth_and_stencil_are_bound_as_the_driver_groups_them) {
    World world;
    VkImageCreateInfo info = image_info({512, 512, 1});
    info.format = VK_FORMAT_D24_UNORM_S8_UINT;
    const Resource joint = world.create(info);
    world.commit({joint.texels({}, {256, 256}, {STENCIL})});
    CHECK_EQ(world.resident(joint.texels({}, {512, 512}, {DEPTH})), 4);

    driver().traits.separate_stencil = true;
    const Resource split = world.create(info);
    CHECK_EQ(layout_of(split, STENCIL).tileExtent.width, 256);
    world.commit({split.texels({}, {256, 256}, {STENCIL})});
    CHECK_EQ(world.resident(split.level(0)), 1);
    world.commit({split.texels({}, {256, 256})});
    CHECK_EQ(world.resident(split.level(0)), 5);
}

TEST(a_resource_without_residency_is_bound_whole_by_the_next_batch) {
    World world;
    const Resource image = world.create(image_info({256, 256, 1}, 1, 1, SPARSE));
    world.create(buffer_info(2 * PAGE + 1, SPARSE));
    world.commit({});
    CHECK(driver().bound.size() == 4 + 3 && world.result.bindCount == 2);
    CHECK_EQ(world.bind({{image.level(0)}}), VK_ERROR_INITIALIZATION_FAILED);
    expect_message("without SPARSE_RESIDENCY");
}

TEST(a_buffer_without_residency_is_bound_with_its_padding) {
    World world;
    driver().buffer_padding = 4;
    world.create(buffer_info(2 * PAGE, SPARSE));
    world.commit({});
    CHECK_EQ(driver().bound.size(), 3);
}

TEST(a_chroma_plane_has_the_tiles_of_its_own_size) {
    World world;
    VkImageCreateInfo info = image_info({1024, 1024, 1});
    info.format = VK_FORMAT_G8_B8R8_2PLANE_420_UNORM;
    const Resource image = world.create(info);
    world.commit({image.level(0)});
    CHECK_EQ(driver().bound.size(), 4 * 4 + 2 * 4);
}

TEST(a_residency_map_has_a_byte_for_each_tile) {
    World world;
    const Resource image = world.create(image_info({1024, 1024, 1}));
    world.commit({image.tiles(2, 1), image.tiles(1, 2), image.tiles(7, 7)});
    const Region region = image.tiles(1, 1, 3, 2);
    std::vector<uint8_t> map(7, 9);
    VmaxResidency residency;
    CHECK_EQ(vmaxGetResidency(world.pager, &region, &residency, 5, map.data()),
             VK_ERROR_INITIALIZATION_FAILED);
    expect_message("6 tiles");
    CHECK(map == std::vector<uint8_t>(7, 9));
    for (const size_t room : {size_t(7), SIZE_MAX}) {
        map.assign(7, 9);
        CHECK_VK(vmaxGetResidency(world.pager, &region, &residency, room, map.data()));
        CHECK(residency.tileCount == 6 && residency.residentCount == 2);
        CHECK((map == std::vector<uint8_t>{0, 1, 0, 1, 0, 0, 9}));
    }
}

TEST(host_memory_follows_what_is_resident) {
    World world;
    const uint64_t before = host_memory_counts(host).live_bytes;
    const Resource image = world.create(image_info({65536, 65536, 1}, 17));
    CHECK_EQ(layout_of(image).tileCount, 349525 + TAIL_PAGES);
    CHECK_LT(host_memory_counts(host).live_bytes - before, 4 * KIB);

    // A window that has crossed the whole image costs what it did at the start.
    vmaxSetResidentLimit(world.pager, 256 * PAGE);
    uint64_t early = 0;
    for (uint32_t at = 0; at + 8 <= 512; at += 4) {
        world.commit({image.tiles(at, at, 8, 8)});
        world.end_step();
        early = at == 160 ? host_memory_counts(host).live_bytes : early;
    }
    CHECK_LE(host_memory_counts(host).live_bytes, early + 8 * KIB);
    CHECK_LT(early - before, 128 * KIB);
}

TEST(a_large_region_finds_its_few_resident_tiles_and_no_others) {
    World world;
    const Resource image = world.create(image_info({8192, 8192, 1}, 2, 2));
    Region other_layer = image.tiles(9, 9), other_level = image.tiles(9, 9);
    other_layer.subresource.arrayLayer = other_level.subresource.mipLevel = 1;
    world.commit(
        {image.tiles(2, 3), image.tiles(41, 7, 2), image.tiles(2, 33), other_layer, other_level});

    const Region box = image.tiles(2, 3, 40, 30);
    std::vector<uint8_t> map(40 * 30, 2), expected(40 * 30, 0);
    expected[0] = expected[4 * 40 + 39] = 1;
    VmaxResidency found;
    CHECK_VK(vmaxGetResidency(world.pager, &box, &found, map.size(), map.data()));
    CHECK(found.residentCount == 2 && map == expected);
    world.release({box});
    CHECK(world.resident(box) == 0 && world.statistics().residentBytes == 4 * PAGE);
}
