// Transfers and destruction that meet a move.
#include "scene.h"

#include <sched.h>
#include <stdatomic.h>

// Of two scattered resources, one moves into the other's block.
static Resource pair[2];

// Runs the loop's body for each route and kind, with `pair` scattered.
#define FOR_EACH_ROUTE_AND_KIND()                                                                  \
    for (int route = RECORDED; route <= HANDING_OVER; ++route)                                     \
        for (int is_image = 0; is_image < 2 && (set_up(route, is_image), true); ++is_image)

static void set_up(Route route, bool is_image) {
    OPEN_CONTEXT(route);
    test_context("route %d, image %d", route, is_image);
    scatter(pair, 2, is_image);
}

static void check_and_destroy(unsigned char value) {
    CHECK(holds(pair[0], value) && holds(pair[1], value));
    destroy_each(pair, 2);
}

TEST(an_upload_between_the_recording_and_the_defragmentation_reaches_its_resource) {
    FOR_EACH_ROUTE_AND_KIND() {
        CHECK_VK(fill(pair[0], is_image, 2));
        CHECK_VK(fill(pair[1], is_image, 2));
        CHECK_EQ(defragment(pair, 2), 0);
        run_frame();
        CHECK_EQ(defragment(pair, 2), 1);
        run_frame();
        check_and_destroy(2);
    }
}

TEST(an_upload_on_a_compute_queue_does_not_overtake_a_move) {
    set_up(RECORDED, false);
    use_second_family(VK_QUEUE_COMPUTE_BIT, 0);
    CHECK_EQ(defragment(pair, 2), 1);
    const uint64_t step = submit();
    CHECK_VK(fill(pair[0], false, 2));
    CHECK_VK(fill(pair[1], false, 2));
    CHECK_EQ(vmaxSubmitTransfers(context, VK_NULL_HANDLE, 0, NULL), VK_INCOMPLETE);
    sim_complete_transfers(sim, SIZE_MAX);
    complete(step);
    run_frame();
    check_and_destroy(2);
}

TEST(a_resource_does_not_move_until_it_has_been_received_from_a_transfer_queue) {
    set_up(RECORDED, false);
    use_second_family(VK_QUEUE_TRANSFER_BIT, VMAX_TRANSFER_CONTEXT_CREATE_HAND_OVER_BIT);
    CHECK_VK(fill(pair[0], false, 2));
    CHECK_VK(fill(pair[1], false, 2));
    uint64_t sent;
    CHECK_VK(vmaxSubmitTransfers(context, VK_NULL_HANDLE, 0, &sent));
    CHECK_VK(vmaxWaitTransfers(context, sent, UINT64_MAX));
    CHECK_EQ(defragment(pair, 2), 0);
    CHECK_VK(vmaxReceiveTransfers(context, step_commands, sent));
    CHECK_EQ(defragment(pair, 2), 1);
    run_frame();
    check_and_destroy(2);
}

TEST(transfers_that_name_the_old_handle_run_on_the_new_one_after_the_move) {
    FOR_EACH_ROUTE_AND_KIND() {
        const Resource before[] = {pair[0], pair[1]};
        CHECK_EQ(defragment(pair, 2), 1);
        const int moved = memory_of(pair[0].allocation) != before[0].info.deviceMemory ? 0 : 1;
        const VmaxReadback readback = read_back(before[moved], is_image);
        CHECK_VK(fill(before[moved], is_image, 2));
        CHECK_VK(fill(before[!moved], is_image, 2));
        if (route != RECORDED) {
            // What has not moved is not held up.
            CHECK_EQ(vmaxFinishTransfers(context), VK_INCOMPLETE);
            CHECK(holds(pair[!moved], 2));
            submit();
            CHECK_EQ(vmaxSubmitTransfers(context, VK_NULL_HANDLE, 0, NULL),
                     route == QUEUED ? VK_SUCCESS : VK_INCOMPLETE);
        }
        run_frame();
        check_readback(readback, 1);
        check_and_destroy(2);
    }
}

TEST(only_the_first_queue_of_the_first_graphics_family_is_taken_for_that_of_the_frames) {
    enum { FIRST_QUEUE, SECOND_QUEUE, SECOND_FAMILY, PROTECTED_QUEUE };
    for (int which = FIRST_QUEUE; which <= PROTECTED_QUEUE; ++which) {
        set_up(QUEUED, false);
        test_context("queue %d", which);
        sim_controls(sim)->has_protected_queues = which == PROTECTED_QUEUE;
        if (which == SECOND_FAMILY) {
            use_second_family(VK_QUEUE_GRAPHICS_BIT, 0);
        } else {
            use_queue(which == FIRST_QUEUE ? sim_queue(sim) : sim_second_queue(sim));
        }
        CHECK_EQ(defragment(pair, 2), 1);
        submit();
        CHECK_VK(fill(pair[0], false, 2));
        CHECK_VK(fill(pair[1], false, 2));
        const VkResult result = vmaxSubmitTransfers(context, VK_NULL_HANDLE, 0, NULL);
        sim_complete_transfers(sim, SIZE_MAX);
        run_frame();
        check_and_destroy(2);
        CHECK_EQ(result, which == FIRST_QUEUE ? VK_SUCCESS : VK_INCOMPLETE);
    }
}

TEST(a_move_does_not_overtake_an_upload_on_a_second_graphics_queue) {
    set_up(QUEUED, false);
    use_queue(sim_second_queue(sim));
    CHECK_VK(fill(pair[0], false, 2));
    CHECK_VK(fill(pair[1], false, 2));
    CHECK_VK(vmaxSubmitTransfers(context, VK_NULL_HANDLE, 0, NULL));
    CHECK_EQ(defragment(pair, 2), 0);
    run_frame();
    check_and_destroy(2);
}

TEST(an_upload_that_waits_for_a_move_does_not_wait_for_its_own_staging_memory) {
    open_context(QUEUED, (Setup){0}, SIZE / 2, (VmaxTransferSettings){0});
    scatter(pair, 2, false);
    CHECK_EQ(defragment(pair, 2), 1);
    for (unsigned char value = 2; value < 6; ++value) {
        CHECK_VK(fill(pair[value % 2], false, value / 2));
    }
    run_frame();
    check_and_destroy(2);
}

TEST(a_resource_with_an_open_upload_stays_and_the_run_still_ends) {
    set_up(RECORDED, false);
    VmaxUpload uploads[2];
    for (int i = 0; i < 2; ++i) {
        const VmaxBufferRegion region = {VMAX_STRUCTURE_TYPE_BUFFER_REGION,
                                         .buffer = pair[i].buffer, .size = SIZE};
        void* staging;
        CHECK_VK(vmaxBeginBufferUpload(context, &region, &uploads[i], &staging));
        memset(staging, 2, SIZE);
    }
    VkResult result = VK_INCOMPLETE;
    for (int frame = 0; result == VK_INCOMPLETE; ++frame, run_frame()) {
        uint32_t count;
        const VmaxMove* moves;
        result = vmaxDefragment(defragmenter, step_commands, &count, &moves);
        CHECK(count == 0 && frame < 50);
    }
    CHECK_VK(result);
    CHECK_VK(vmaxEndUpload(uploads[0]));
    CHECK_VK(vmaxEndUpload(uploads[1]));
    run_frame();
    check_and_destroy(2);
}

TEST(the_allocation_names_a_resource_long_after_its_move) {
    FOR_EACH_ROUTE_AND_KIND() {
        CHECK_EQ(defragment(pair, 2), 1);
        run_frame();
        for (int i = 0; i < 2; ++i) {
            const Resource name = {.allocation = pair[i].allocation};
            CHECK_REFUSED(fill(name, !is_image, 3), BAD_ARGUMENT);
            CHECK_VK(fill(name, is_image, 2));
            CHECK_VK(vmaxRemoveMovable(defragmenter, name.allocation));
            CHECK_REFUSED(fill(name, is_image, 3), BAD_ARGUMENT);
        }
        run_frame();
        check_and_destroy(2);
    }
}

TEST(a_movable_image_returns_to_the_layout_that_it_was_added_with) {
    set_up(RECORDED, true);
    CHECK_VK(fill(pair[0], true, 1));
    CHECK_VK(vmaxRecordTransfers(context, step_commands));
    CHECK_EQ(sim_log(sim)->barrier.image.newLayout, RESTING);
    run_frame();
    check_and_destroy(1);
}

TEST(destroying_the_old_handle_later_destroys_the_new_one) {
    set_up(RECORDED, false);
    const Resource before[] = {pair[0], pair[1]};
    CHECK_EQ(defragment(pair, 2), 1);
    for (int i = 0; i < 2; ++i) {
        CHECK_VK(vmaxDestroyBufferLater(timeline, before[i].buffer, before[i].allocation));
        CHECK_REFUSED(vmaxRemoveMovable(defragmenter, before[i].allocation), BAD_ARGUMENT);
    }
    run_frame();
    CHECK_EQ(sim_usage(sim).buffers, 0);
}

TEST(a_block_of_many_slices_drains_and_one_whose_last_allocation_stays_is_not_touched) {
    enum { MANY = 1000, SMALL = 256 };
    static Resource all[3][MANY];
    for (int last_stays = 0; last_stays < 2; ++last_stays) {
        OPEN_CONTEXT(RECORDED);
        pool = POOL(.blockSize = 3 * MANY * SMALL);
        const VmaxDefragmenterCreateInfo info = {VMAX_STRUCTURE_TYPE_DEFRAGMENTER_CREATE_INFO,
                                                 .timeline = timeline, .pool = pool,
                                                 .minUnusedBytes = 1};
        CHECK_VK(vmaxCreateDefragmenter(allocator, &info, &defragmenter));
        VmaAllocation fillers[3];
        for (int block = 0; block < 3; ++block) {
            for (int i = 0; i < MANY; ++i) {
                Resource* const it = &all[block][i];
                *it = succeeded(try_buffer(buffer_info(SMALL, COPYABLE),
                                           WITH(.usage = VMA_MEMORY_USAGE_AUTO, .pool = pool)));
                const VmaxMovableInfo movable = {VMAX_STRUCTURE_TYPE_MOVABLE_INFO,
                                                 NULL,
                                                 0,
                                                 it->allocation,
                                                 it->buffer,
                                                 &it->buffer_info};
                CHECK_VK(last_stays && i == MANY - 1 ? VK_SUCCESS
                                                     : vmaxAddMovable(defragmenter, &movable));
            }
            fillers[block] = TAKE(2 * MANY * SMALL, .pool = pool);
        }
        release_each(fillers, 3);
        uint32_t moved = 0;
        for (int frame = 0; frame < 3 * MANY; ++frame, run_frame()) {
            moved += defragment(&all[0][0], 3 * MANY);
        }
        CHECK_EQ(moved, last_stays ? 0 : 2 * MANY);
        destroy_each(&all[0][0], 3 * MANY);
    }
}

enum { WORKERS = 3, EACH = 8, LEAST_MOVES = 40 };

typedef struct Owned {
    VmaAllocation allocation;
    unsigned char value;
} Owned;

static Owned owned[WORKERS][EACH];
static atomic_int arrivals, working;
static atomic_bool is_over;

static void replace_or_upload(int worker, Random* dice, bool is_thinning) {
    Owned* const it = &owned[worker][random_below(dice, EACH)];
    if (it->allocation && is_thinning) {
        CHECK_VK(vmaxDestroyMovableLater(defragmenter, it->allocation));
        it->allocation = NULL;
        return;
    }
    if (!it->allocation) {
        const VkBufferCreateInfo info = buffer_info(SIZE, COPYABLE);
        VkBuffer buffer;
        CHECK_VK(vmaCreateBuffer(allocator, &info,
                                 &WITH(.usage = VMA_MEMORY_USAGE_AUTO, .pool = pool), &buffer,
                                 &it->allocation, NULL));
        CHECK_VK(
            vmaxAddMovable(defragmenter, &(VmaxMovableInfo){VMAX_STRUCTURE_TYPE_MOVABLE_INFO, NULL,
                                                            0, it->allocation, buffer, &info}));
    } else {
        // What was uploaded last has survived any move since.
        const VmaxReadback readback = read_back((Resource){.allocation = it->allocation}, false);
        const void* data;
        while (vmaxPollReadback(readback, &data, NULL) == VK_NOT_READY) {
            sched_yield();
        }
        check_readback(readback, it->value);
    }
    it->value = (unsigned char)random_next(dice);
    CHECK_VK(fill((Resource){.allocation = it->allocation}, false, it->value));
}

static void* run_frames_or_work(void* route) {
    const int worker = arrivals++ - 1;
    if (worker < 0) {
        for (uint32_t moved = 0; working > 0; sched_yield()) {
            if (*(Route*)route == RECORDED) {
                CHECK_VK(vmaxRecordTransfers(context, step_commands));
            }
            moved += defragment(NULL, 0);
            is_over = moved >= LEAST_MOVES;
            sched_yield();
            complete(submit());
        }
        return NULL;
    }
    Random dice = {(uint64_t)worker};
    for (int round = 0; !is_over; ++round) {
        replace_or_upload(worker, &dice, round / 12 % 2);
    }
    --working;
    return NULL;
}

TEST(a_block_is_tried_again_if_what_held_it_went_in_the_middle_of_a_run) {
    enum { BLOCKS_NEEDED = 3, COUNT = BLOCKS_NEEDED * PER_BLOCK, HELD = COUNT - 2 };
    OPEN_CONTEXT(RECORDED);
    Resource all[COUNT];
    scatter(all, COUNT, false);
    VmaAllocation holders[HELD], fillers[HELD];
    for (int i = 0; i < HELD; ++i) {
        holders[i] = TAKE(KIB, .pool = pool);
        fillers[i] = TAKE((PER_BLOCK - 1) * SIZE - KIB, .pool = pool);
    }
    release_each(fillers, HELD);
    CHECK_EQ(defragment(all, COUNT), COUNT - HELD);
    release_each(holders, HELD);
    for (int frame = 0; frame < 300; ++frame) {
        run_frame();
        defragment(all, COUNT);
    }
    CHECK_EQ(blocks_in(pool), BLOCKS_NEEDED);
    destroy_each(all, COUNT);
}

TEST(any_thread_may_add_upload_to_and_destroy_movables_while_they_move) {
    for (Route route = RECORDED; route <= HANDING_OVER; ++route) {
        OPEN_CONTEXT(route);
        scatter(NULL, 0, false);
        memset(owned, 0, sizeof owned);
        arrivals = 0;
        working = WORKERS;
        is_over = false;
        on_threads(1 + WORKERS, run_frames_or_work, &route);
        run_frame();
        for (int i = 0; i < WORKERS * EACH; ++i) {
            const VmaAllocation allocation = owned[i / EACH][i % EACH].allocation;
            CHECK(!allocation ||
                  holds((Resource){.allocation = allocation}, owned[i / EACH][i % EACH].value));
            CHECK_VK(vmaxDestroyMovableLater(defragmenter, allocation));
        }
    }
}
