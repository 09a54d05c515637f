// The limit on resident bytes, and who is evicted to keep it.
#include "world.hpp"

TEST(the_tiles_that_were_used_longest_ago_are_evicted_and_reported) {
    World world(4 * PAGE);
    const Resource buffer = world.create(buffer_info(GIB));
    for (const uint32_t tile : {0, 1, 2, 3, 0}) {
        world.commit({buffer.tiles(tile, 0)});
        world.end_step();
    }
    CHECK_EQ(world.resident(buffer.tiles(1, 0)), 1); // Asking is not using.
    world.commit({buffer.tiles(10, 0, 2)});
    CHECK_EQ(world.result.evictedCount, 1);
    const Region evicted = world.result.pEvicted[0];
    CHECK(evicted.resource == buffer.handle && evicted.bufferOffset == PAGE);
    CHECK(evicted.bufferSize == 2 * PAGE && world.resident(evicted) == 0);
    CHECK(driver().bound.size() == 4 && world.statistics().residentBytes == 4 * PAGE);
}

TEST(tiles_that_the_gpu_may_be_using_are_not_evicted) {
    World world(2 * PAGE);
    const Resource buffer = world.create(buffer_info(GIB));
    world.commit({buffer.tiles(0, 0, 2)});
    world.end_step(1);
    CHECK_EQ(world.bind({{}, {buffer.tiles(5, 0)}}), VK_ERROR_OUT_OF_DEVICE_MEMORY);
    expect_message("limit is 131072");
    world.end_step();
    world.commit({buffer.tiles(5, 0)});
}

TEST(pinned_tiles_and_mip_tails_stay_until_they_are_released) {
    World world((TAIL_PAGES + 2) * PAGE);
    const Resource image = world.create(image_info({1024, 1024, 1}, 11));
    world.commit({pinned(image.tiles(0, 0)), image.tail()});
    for (uint32_t x = 0; x < 4; ++x) {
        world.commit({image.tiles(x, 0)});
        world.end_step();
    }
    CHECK(world.resident(image.tiles(0, 0)) == 1 && world.resident(image.tail()) == TAIL_PAGES);

    CHECK_VK(world.bind({{image.tiles(0, 0)}, {image.tiles(0, 0)}}));
    world.end_step();
    world.commit({image.tiles(0, 5, 2)});
    CHECK_EQ(world.resident(image.tiles(0, 0)), 0);
}

TEST(a_lowered_limit_is_approached_as_steps_complete) {
    World world;
    const Resource buffer = world.create(buffer_info(GIB));
    world.commit({buffer.tiles(0, 0, 10)});
    world.end_step();
    world.commit({buffer.tiles(10, 0, 5)});
    vmaxSetResidentLimit(world.pager, 2 * PAGE);
    world.commit({});
    CHECK_EQ(world.statistics().residentBytes, 5 * PAGE);
    world.end_step();
    world.commit({});
    CHECK_EQ(world.statistics().residentBytes, 2 * PAGE);
}

TEST(a_callback_may_set_the_limit_for_the_next_batch) {
    World world;
    const Resource buffer = world.create(buffer_info(GIB));
    const SimHook lower = [](SimCall, void* pager) {
        vmaxSetResidentLimit(VmaxPager(pager), PAGE);
    };
    sim_set_hook(sim, lower, world.pager);
    world.commit({buffer.tiles(0, 0, 10)});
    sim_set_hook(sim, nullptr, nullptr);
    world.end_step();
    world.commit({});
    CHECK_EQ(world.statistics().residentBytes, PAGE);
}

TEST(a_batch_far_above_the_limit_asks_for_no_device_memory) {
    World world(MIB);
    const Resource image = world.create(image_info({65536, 65536, 1}));
    CHECK_EQ(world.bind({{}, {image.level(0)}}), VK_ERROR_OUT_OF_DEVICE_MEMORY);
    expect_message("limit");
    CHECK_EQ(sim_calls(sim, SIM_ALLOCATE_MEMORY), 0);
}

TEST(the_last_pages_of_a_heap_are_usable) {
    World world(0, 70 * PAGE);
    const Resource buffer = world.create(buffer_info(GIB));
    CHECK_EQ(world.bind({{}, {buffer.tiles(0, 0, 71)}}), VK_ERROR_OUT_OF_DEVICE_MEMORY);
    expect_message("vmaxBindSparse");
    CHECK_EQ(world.statistics().allocatedBytes, 0);
    world.commit({buffer.tiles(0, 0, 70)});
}

// Replaces the pager by one that takes its pages from a new pool.
static VmaPool move_to_pool(World& world, const VmaPoolCreateInfo& pool_info,
                            VmaAllocationCreateFlags flags = 0) {
    VmaAllocationCreateInfo memory{flags};
    CHECK_VK(vmaCreatePool(allocator, &pool_info, &memory.pool));
    VmaxPagerCreateInfo info = world.pager_info();
    info.pAllocationCreateInfo = &memory;
    vmaxDestroyPager(world.pager);
    CHECK_VK(vmaxCreatePager(allocator, &info, &world.pager));
    return memory.pool;
}

static void leave_pool(World& world, Resource last, VmaPool pool) {
    world.destroy(last);
    world.end_step();
    vmaxTrimPager(world.pager);
    vmaDestroyPool(allocator, pool);
}

TEST(pages_come_from_the_pool_that_is_named) {
    World world;
    const VmaPool pool = move_to_pool(world, {0, 0, 16 * PAGE, 0, 1});
    const Resource buffer = world.create(buffer_info(GIB));
    world.commit({buffer.tiles(0, 0, 16)});
    CHECK_EQ(world.bind({{}, {buffer.tiles(16, 0)}}), VK_ERROR_OUT_OF_DEVICE_MEMORY);
    expect_message("pool");
    leave_pool(world, buffer, pool);
}

TEST(pages_are_not_exportable_even_in_a_pool_that_is) {
    World world;
    VkExportMemoryAllocateInfo exported{VK_STRUCTURE_TYPE_EXPORT_MEMORY_ALLOCATE_INFO, nullptr,
                                        VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD_BIT};
    VmaPoolCreateInfo pool_info{};
    pool_info.pMemoryAllocateNext = &exported;
    const VmaPool pool = move_to_pool(world, pool_info);
    const Resource buffer = world.create(buffer_info(GIB));
    world.commit({buffer.tiles(0, 0)});
    CHECK_EQ(sim_memory_info(sim, driver().bound.begin()->second.first).export_types, 0);
    leave_pool(world, buffer, pool);
}

TEST(slabs_shrink_whatever_code_the_driver_refuses_them_with) {
    World world;
    // A custom pool passes the driver's code on, and only the pager can make dedicated memory
    // smaller.
    const VmaPool pool = move_to_pool(world, {}, VMA_ALLOCATION_CREATE_DEDICATED_MEMORY_BIT);
    sim_controls(sim)->largest_memory = 5 * PAGE;
    sim_controls(sim)->refusal = VK_ERROR_OUT_OF_HOST_MEMORY;
    const Resource buffer = world.create(buffer_info(GIB));
    world.commit({buffer.tiles(0, 0, 20)});
    CHECK_EQ(world.statistics().allocatedBytes, 20 * PAGE);
    leave_pool(world, buffer, pool);
}
