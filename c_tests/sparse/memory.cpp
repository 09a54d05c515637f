// How much device memory a pager holds, and what it does when there is no more.
#include "world.hpp"

namespace {

// Commits one tile after another, each in a step of its own, and returns how many the heap took.
uint32_t fill_heap(World& world, Resource buffer) {
    uint32_t tiles = 0;
    for (; world.bind({{}, {buffer.tiles(tiles, 0)}}) == VK_SUCCESS; ++tiles) {
        world.end_step();
    }
    expect_message("vmaxBindSparse");
    driver().pages_may_move = true;
    return tiles;
}

VkResult allocate_and_free(VkDeviceSize size) {
    const VkMemoryRequirements needs{size, 1, 1};
    const VmaAllocationCreateInfo anywhere{};
    VmaAllocation allocation;
    const VkResult result = vmaAllocateMemory(allocator, &needs, &anywhere, &allocation, nullptr);
    vmaFreeMemory(allocator, allocation);
    return result;
}

} // namespace

TEST(in_a_full_heap_a_lowered_limit_lets_batches_evict_and_go_on) {
    World world(0, 8 * MIB);
    const Resource buffer = world.create(buffer_info(GIB));
    const uint32_t tiles = fill_heap(world, buffer);
    CHECK_EQ(world.statistics().residentBytes, 8 * MIB); // Without a limit, nothing is evicted.
    vmaxSetResidentLimit(world.pager, 4 * MIB);
    for (uint32_t first = tiles; first < 4 * tiles; first += 16) {
        world.commit({buffer.tiles(first, 0, 16)});
        CHECK_EQ(world.statistics().residentBytes, 4 * MIB);
        CHECK_EQ(world.resident(buffer.tiles(first - 48, 0, 64)), 64);
        world.end_step(1);
    }
}

TEST(a_batch_that_fails_in_a_full_heap_leaves_the_old_tiles_their_pages) {
    World world(0, 8 * MIB);
    const Resource buffer = world.create(buffer_info(GIB));
    const uint32_t tiles = fill_heap(world, buffer);
    vmaxSetResidentLimit(world.pager, 8 * MIB);
    sim_inject(sim, {SIM_SUBMIT, 1, false, VK_ERROR_OUT_OF_HOST_MEMORY});
    CHECK_EQ(world.bind({{}, {buffer.tiles(tiles, 0, 10)}}), VK_ERROR_OUT_OF_HOST_MEMORY);
    expect_message("vkQueueBindSparse");
    CHECK_EQ(world.resident(buffer.tiles(0, 0, tiles)), tiles);
    CHECK_EQ(world.statistics().retiringBytes, 0);
    world.commit({buffer.tiles(tiles, 0, 10)});
    CHECK_EQ(world.resident(buffer.tiles(10, 0, tiles)), tiles);
}

TEST(the_source_of_a_share_is_not_evicted_for_a_commit_of_the_same_batch) {
    World world(0, 8 * MIB);
    const Resource buffer = world.create(buffer_info(GIB, ALIASED));
    const uint32_t tiles = fill_heap(world, buffer);
    vmaxSetResidentLimit(world.pager, 8 * MIB);
    CHECK_VK(
        world.bind({{}, {buffer.tiles(tiles, 0)}, {{buffer.tiles(0, 0), buffer.tiles(999, 0)}}}));
    CHECK(world.resident(buffer.tiles(0, 0)) == 1 && world.resident(buffer.tiles(1, 0)) == 0);
}

TEST(in_a_full_heap_a_new_tile_gets_no_page_that_a_destroyed_resource_may_still_use) {
    World world(0, 8 * MIB);
    const Resource buffer = world.create(buffer_info(GIB, ALIASED));
    const Resource sharer = world.create(buffer_info(GIB, ALIASED));
    const uint32_t tiles = fill_heap(world, buffer);
    vmaxSetResidentLimit(world.pager, 8 * MIB);
    CHECK_VK(world.bind({{}, {}, {{buffer.tiles(0, 0), sharer.tiles(0, 0)}}}));
    world.commit({buffer.tiles(1, 0, tiles - 1)});
    world.end_step();
    world.commit({sharer.tiles(0, 0)});
    world.destroy(sharer);
    world.commit({buffer.tiles(tiles, 0)});
    CHECK(world.resident(buffer.tiles(0, 0)) == 1 && world.resident(buffer.tiles(1, 0)) == 0);
    world.end_step();
    world.commit({buffer.tiles(tiles + 1, 0)});
    CHECK(world.resident(buffer.tiles(0, 0)) == 0 && world.resident(buffer.tiles(2, 0)) == 1);
}

TEST(what_a_pager_holds_follows_a_limit_that_falls) {
    World world(2000 * MIB);
    const Resource buffer = world.create(buffer_info(32 * GIB));
    Random random{1};
    const auto run_frames = [&](int count) {
        for (int frame = 0; frame < count; ++frame) {
            Regions regions;
            for (int i = 0; i < 25; ++i) {
                regions.push_back(buffer.tiles(uint32_t(random_below(&random, 500000)), 0, 8));
            }
            world.commit(regions);
            world.end_step(1);
        }
    };
    run_frames(200);
    CHECK_EQ(world.statistics().residentBytes, 2000 * MIB);
    vmaxSetResidentLimit(world.pager, 200 * MIB);
    run_frames(40);
    CHECK_EQ(world.statistics().residentBytes, 200 * MIB);
    CHECK_LE(world.statistics().allocatedBytes, 240 * MIB);
    CHECK_LE(sim_usage(sim).bytes, 2 * 240 * MIB); // With the empty blocks that have yet to expire.
}

TEST(old_tiles_stay_with_their_shared_page_and_go_with_it) {
    World world(3 * PAGE);
    const Resource buffer = world.create(buffer_info(GIB, ALIASED));
    const Region source = buffer.tiles(0, 0), sharers = buffer.tiles(1000, 0, 5000);
    CHECK_VK(world.bind({{}, {source}, {{source, sharers}}}));
    for (uint32_t tile = 1; tile < 10; ++tile) {
        world.end_step();
        world.commit({source, buffer.tiles(tile, 0)});
    }
    CHECK_EQ(world.resident(sharers), 5000);
    world.release({source, buffer.tiles(1000, 0, 10)});
    world.end_step();
    world.commit({buffer.tiles(10, 0)});
    CHECK(world.resident(sharers) == 0 && world.resident(buffer.tiles(8, 0, 3)) == 3);
}

TEST(the_pages_of_a_destroyed_resource_serve_a_request_once_their_step_has_completed) {
    World world(0, 64 * MIB);
    const Resource buffer = world.create(buffer_info(GIB));
    world.commit({buffer.bytes(0, 48 * MIB)});
    world.destroy(buffer);
    CHECK_EQ(allocate_and_free(60 * MIB), VK_ERROR_OUT_OF_DEVICE_MEMORY);
    expect_message("vmaAllocateMemory");
    world.end_step();
    CHECK_VK(allocate_and_free(60 * MIB));
    CHECK(world.statistics().allocatedBytes == 0 && sim_usage(sim).buffers == 0);
}

TEST(released_pages_go_back_although_no_further_batch_comes) {
    World world;
    const Resource buffer = world.create(buffer_info(GIB));
    world.commit({buffer.bytes(0, 48 * MIB)});
    world.release({buffer.bytes(0, 40 * MIB)});
    advance_clock(SECOND);
    world.end_step();
    CHECK_EQ(world.statistics().allocatedBytes, 8 * MIB);
}

TEST(a_large_pager_takes_few_memory_objects_and_little_more_than_is_resident) {
    World world(0, 16 * GIB);
    const Resource buffer = world.create(buffer_info(8 * GIB));
    world.commit({buffer.bytes(0, 8 * GIB)});
    CHECK_LE(sim_usage(sim).memories, 500);
    CHECK_LE(sim_usage(sim).bytes, 8 * GIB + 64 * MIB);
}
