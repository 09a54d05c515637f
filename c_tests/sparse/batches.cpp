// What a batch submits, what pages it uses, and how tiles share them.
#include "world.hpp"

namespace {

Page page_of(Resource buffer, uint32_t tile) {
    return driver().bound.at({buffer.id, 0, 0, 0, {tile, 0, 0}});
}

} // namespace

TEST(neighbours_merge_in_whatever_order_they_are_named) {
    World world;
    const Resource image = world.create(image_info({1024, 1024, 1}));
    const Resource buffer = world.create(buffer_info(GIB));
    Regions regions;
    for (uint32_t i = 0; i < 16; ++i) {
        regions.push_back(image.tiles(i * 5 % 8, i / 8));
        regions.push_back(buffer.tiles(120 + i * 7 % 16, 0));
    }
    world.commit(regions);
    CHECK(world.result.bindCount == 3 && world.result.committedCount == 3);
    world.release(regions);
    CHECK_EQ(world.result.bindCount, 3);
}

TEST(resources_take_their_pages_from_shared_blocks) {
    World world;
    for (int i = 0; i < 20; ++i) {
        world.commit({world.create(buffer_info(MIB)).tiles(0, 0, 3)});
    }
    VmaTotalStatistics total;
    vmaCalculateStatistics(allocator, &total);
    CHECK(total.total.statistics.allocationCount == 1 && sim_usage(sim).memories == 1);

    // Nor does a defragmentation get to move them.
    const VmaDefragmentationInfo all{VMA_DEFRAGMENTATION_FLAG_ALGORITHM_FULL_BIT};
    const Resource first = world.create(buffer_info(GIB)), second = world.create(buffer_info(GIB));
    world.commit({first.tiles(0, 0, 4 + 10 * 64), second.tiles(0, 0, 64)});
    world.destroy(first);
    world.end_step();
    vmaxTrimPager(world.pager);
    VmaDefragmentationContext context;
    VmaDefragmentationPassMoveInfo pass;
    CHECK_VK(vmaBeginDefragmentation(allocator, &all, &context));
    CHECK_VK(vmaBeginDefragmentationPass(allocator, context, &pass));
    vmaEndDefragmentation(allocator, context, nullptr);
}

TEST(the_users_semaphores_and_fence_reach_the_driver) {
    World world;
    const VkSemaphore semaphores[] = {VkSemaphore(1), VkSemaphore(2), VkSemaphore(3)};
    const uint64_t values[] = {10, 20};
    VmaxSparseBatch batch{VMAX_STRUCTURE_TYPE_SPARSE_BATCH};
    CHECK_VK(vmaxBindSparse(world.pager, &batch, nullptr));
    CHECK_EQ(driver().submissions, 0);

    batch.waitSemaphoreCount = 1;
    batch.pWaitSemaphores = semaphores;
    batch.signalSemaphoreCount = 2;
    batch.pSignalSemaphores = semaphores + 1;
    batch.fence = VkFence(7);
    CHECK_VK(vmaxBindSparse(world.pager, &batch, nullptr));
    CHECK(!driver().latest.has_values && driver().latest.fence == batch.fence);

    batch.pSignalValues = values;
    CHECK_VK(vmaxBindSparse(world.pager, &batch, nullptr));
    using Pairs = decltype(driver().latest.waits);
    CHECK((driver().latest.waits == Pairs{{semaphores[0], 0}}));
    CHECK((driver().latest.signals == Pairs{{semaphores[1], 10}, {semaphores[2], 20}}));
}

TEST(a_page_is_used_again_once_its_unbind_has_completed) {
    World world;
    const Resource buffer = world.create(buffer_info(GIB));
    world.commit({buffer.tiles(0, 0, 2)});
    const Page first = page_of(buffer, 0);
    world.release({buffer.tiles(0, 0)});
    world.end_step(1);
    world.commit({buffer.tiles(5, 0)});
    CHECK(page_of(buffer, 5) != first && world.statistics().retiringBytes == PAGE);
    world.end_step(1);
    world.commit({buffer.tiles(6, 0)});
    CHECK(page_of(buffer, 6) == first && world.statistics().retiringBytes == 0);
}

TEST(a_destroyed_resource_and_its_pages_outlast_the_open_step) {
    World world;
    const Resource buffer = world.create(buffer_info(GIB));
    world.commit({buffer.tiles(0, 0, 100)});
    world.end_step();
    world.destroy(buffer);
    world.end_step(1);
    vmaxTrimPager(world.pager);
    CHECK(world.statistics().residentBytes == 0 && world.statistics().retiringBytes == 100 * PAGE);
    CHECK_EQ(sim_usage(sim).buffers, 1);
    world.end_step();
    vmaxTrimPager(world.pager);
    CHECK(sim_usage(sim).buffers == 0 && world.statistics().allocatedBytes == 0);
}

TEST(a_shared_page_counts_once_and_stays_until_its_last_tile_goes) {
    World world;
    const Resource one = world.create(buffer_info(GIB, ALIASED));
    const Resource other = world.create(buffer_info(GIB, ALIASED));
    CHECK_VK(world.bind({{}, {one.tiles(0, 0)}, {{one.tiles(0, 0), other.tiles(3, 0, 50)}}}));
    CHECK(page_of(other, 52) == page_of(one, 0) && world.result.committedCount == 1);
    world.release({one.tiles(0, 0), other.tiles(0, 0, 52)});
    CHECK(world.statistics().residentBytes == PAGE && world.statistics().retiringBytes == 0);
    world.release({other.tiles(52, 0)});
    CHECK(world.statistics().residentBytes == 0 && world.statistics().retiringBytes == PAGE);
}

TEST(a_share_may_overlap_its_source) {
    World world;
    const Resource buffer = world.create(buffer_info(GIB, ALIASED));
    world.commit({buffer.tiles(0, 0, 3)});
    const Page first = page_of(buffer, 0), second = page_of(buffer, 1);
    CHECK_VK(world.bind({{}, {}, {{buffer.tiles(0, 0, 2), buffer.tiles(1, 0, 2)}}}));
    CHECK(page_of(buffer, 1) == first && page_of(buffer, 2) == second);

    // To have a page of its own again, a tile is released and committed in one batch.
    CHECK_VK(world.bind({{buffer.tiles(1, 0)}, {buffer.tiles(1, 0)}}));
    CHECK(page_of(buffer, 1) != first && world.result.bindCount == 1);
}
