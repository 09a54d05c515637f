// A custom pool that is destroyed while a timeline still has some of its allocations.
#include "scene.h"

static void destroy_scene_pool(void) {
    destroy_pool(pool);
    pool = NULL;
}

static void check_that_all_goes(void) {
    run_frame();
    vmaxTrim(allocator, NULL);
    CHECK_EQ(sim_usage(sim).bytes, 0);
    CHECK_SILENT();
}

TEST(a_pool_lingers_for_deferred_destructions_on_every_timeline) {
    OPEN_CONTEXT(RECORDED);
    VmaxTimeline second;
    CHECK_VK(vmaxCreateTimeline(allocator, NULL, &second));
    pool = POOL(.minBlockCount = 1, .blockSize = MIB);
    const Resource buffer = new_target(false), image = new_target(true);
    CHECK_VK(vmaxDestroyBufferLater(timeline, buffer.buffer, buffer.allocation));
    CHECK_VK(vmaxDestroyImageLater(second, image.image, image.allocation));
    destroy_scene_pool();
    CHECK_SILENT();
    run_frame();
    CHECK_EQ(checked_statistics().blockBytes, MIB);
    vmaxDestroyTimeline(second);
    CHECK_EQ(sim_usage(sim).bytes, 0);
}

static void VKAPI_PTR destroy_with_pool(void* resource) {
    destroy(*(Resource*)resource);
    destroy_scene_pool();
}

TEST(a_function_of_the_users_may_destroy_a_buffer_in_transfer_and_then_its_pool) {
    OPEN_CONTEXT(RECORDED);
    pool = POOL(.blockSize = MIB);
    Resource buffer = new_target(false);
    CHECK_VK(fill(buffer, false, 5));
    const VmaxReadback readback = read_back(buffer, false);
    CHECK_VK(vmaxDestroyLater(timeline, destroy_with_pool, &buffer));
    complete(submit());
    CHECK(!pool);
    CHECK_SILENT();
    run_frame();
    check_readback(readback, 5);
    check_that_all_goes();
}

TEST(a_pool_lingers_for_the_old_places_of_moves) {
    OPEN_CONTEXT(RECORDED);
    Resource all[4];
    scatter(all, COUNT_OF(all), false);
    CHECK_GT(defragment(all, COUNT_OF(all)), 0);
    for (size_t i = 0; i < COUNT_OF(all); ++i) {
        CHECK_VK(vmaxDestroyMovableLater(defragmenter, all[i].allocation));
    }
    vmaxDestroyDefragmenter(defragmenter);
    defragmenter = NULL;
    destroy_scene_pool();
    CHECK_SILENT();
    check_that_all_goes();
}

TEST(a_pool_that_has_lingered_reports_only_what_was_really_left_in_it) {
    OPEN_CONTEXT(RECORDED);
    pool = POOL(.blockSize = MIB);
    const Resource given = new_target(false), left = new_target(false);
    vmaDestroyBuffer(allocator, left.buffer, NULL);
    CHECK_VK(vmaxDestroyBufferLater(timeline, given.buffer, given.allocation));
    destroy_scene_pool();
    run_frame();
    CHECK(strstr(messages_text(messages), "vmaDestroyPool: a pool of memory type 0 still has 1 "));
    expect_complaint();
    CHECK_EQ(sim_usage(sim).bytes, 0);
}
