// Tickets, and large uploads: in a full heap, over several frames, and on several threads.
#include "scene.h"

#include <sched.h>
#include <stdatomic.h>

static unsigned char* random_bytes(size_t size) {
    uint64_t* const words = malloc(size + sizeof *words);
    Random dice = {size};
    for (size_t i = 0; i <= size / sizeof *words; ++i) {
        words[i] = random_next(&dice);
    }
    return (unsigned char*)words;
}

static Resource new_copyable(VkDeviceSize size, bool is_image) {
    VkImageCreateInfo rows = image_info(SIZE, VK_IMAGE_TILING_OPTIMAL, COPYABLE);
    rows.extent = (VkExtent3D){64, (uint32_t)(size / 256), 1};
    return succeeded(is_image ? try_image(rows, WITH(0))
                              : try_buffer(buffer_info(size, COPYABLE), WITH(0)));
}

// An image's rows are `gap` bytes apart in `data`.
static VkResult upload_all(const Resource* target, VmaxRegionFlags flags, const void* data,
                           size_t size, size_t gap) {
    const VmaxBufferRegion bytes = {
        VMAX_STRUCTURE_TYPE_BUFFER_REGION, NULL, flags, target->buffer, 0, size};
    const VmaxImageRegion texels = {VMAX_STRUCTURE_TYPE_IMAGE_REGION, NULL, flags, target->image,
                                    &target->image_info};
    const VkExtent3D extent = target->image_info.extent;
    const VmaxPixels pixels = {data, size + gap * extent.height, 4 * extent.width + gap};
    return target->image ? vmaxUploadImage(context, &texels, &pixels)
                         : vmaxUploadBuffer(context, &bytes, data);
}

TEST(a_ticket_is_pending_then_under_way_and_then_has_arrived) {
    for (Route route = RECORDED; route <= QUEUED; ++route) {
        OPEN_CONTEXT(route);
        CHECK_EQ(state_of(vmaxGetTicket(context)), VMAX_TICKET_STATE_ARRIVED);
        const Resource buffer = new_target(false);
        // More than a context has room for at first.
        VmaxTicket tickets[40];
        for (size_t i = 0; i < COUNT_OF(tickets); ++i) {
            CHECK_VK(fill(buffer, false, (unsigned char)i));
            tickets[i] = vmaxGetTicket(context);
            CHECK_EQ(state_of(tickets[i]), VMAX_TICKET_STATE_PENDING);
            CHECK_VK(route == RECORDED ? vmaxRecordTransfers(context, step_commands)
                                       : vmaxSubmitTransfers(context, VK_NULL_HANDLE, 0, NULL));
            submit();
        }
        for (size_t i = 0; i < COUNT_OF(tickets); ++i) {
            CHECK_EQ(state_of(tickets[i]), VMAX_TICKET_STATE_UNDER_WAY);
            CHECK_EQ(vmaxWaitTicket(context, tickets[i], 0), VK_TIMEOUT);
            CHECK_VK(vmaxWaitTicket(context, tickets[i], UINT64_MAX));
            CHECK(state_of(tickets[i]) == VMAX_TICKET_STATE_ARRIVED &&
                  holds(buffer, (unsigned char)i));
        }
        CHECK_REFUSED(vmaxWaitTicket(context, vmaxGetTicket(context) + 1, 0), BAD_ARGUMENT);
        destroy(buffer);
    }
}

static atomic_int arrivals;
static atomic_bool is_over;
static Resource large, small;

static void* upload_or_intrude(void* data) {
    if (arrivals++ == 0) {
        for (int round = 0; round < 4; ++round) {
            const unsigned char* const next = (unsigned char*)data + round;
            const unsigned char* const found = bytes_of(large.allocation);
            memset(bytes_of(large.allocation), 0, 24 * MIB);
            const VkResult result = upload_all(&large, 0, next, 24 * MIB, 0);
            CHECK_VK(vmaxFinishTransfers(context));
            CHECK(result == VK_SUCCESS ? memcmp(found, next, 24 * MIB) == 0
                                       : all_equal(found, 0, 24 * MIB));
        }
        is_over = true;
    }
    while (!is_over) {
        const VmaxBufferRegion region = {VMAX_STRUCTURE_TYPE_BUFFER_REGION, .buffer = small.buffer,
                                         .size = 4 * KIB};
        VmaxUpload upload;
        void* staging;
        const uint64_t submissions = sim_calls(sim, SIM_SUBMIT);
        vmaxBeginBufferUpload(context, &region, &upload, &staging);
        // It stays open for as long as the large upload can go on.
        for (int i = 0; i < 100 && !is_over && sim_calls(sim, SIM_SUBMIT) < submissions + 3; ++i) {
            sched_yield();
        }
        vmaxCancelUpload(upload);
    }
    return NULL;
}

TEST(a_large_upload_completes_or_changes_nothing_while_others_take_the_only_chunk) {
    open_context(QUEUED, (Setup){.heap_size = 32 * MIB + SIZE}, 0, (VmaxTransferSettings){0});
    large = succeeded(try_buffer(buffer_info(24 * MIB, COPYABLE), WITH(.flags = DEDICATED)));
    small = succeeded(try_buffer(buffer_info(SIZE, COPYABLE), WITH(.flags = DEDICATED)));
    unsigned char* const data = random_bytes(25 * MIB);
    CHECK_VK(upload_all(&large, 0, data, 24 * MIB, 0));
    CHECK_VK(vmaxFinishTransfers(context));
    CHECK(memcmp(bytes_of(large.allocation), data, 24 * MIB) == 0);
    arrivals = 0;
    is_over = false;
    on_threads(2, upload_or_intrude, data);
    destroy(large), destroy(small), free(data);
}

TEST(no_recording_exceeds_its_limit_and_lasting_data_passes_a_small_ring) {
    enum { LARGE = MIB, RING = 128 * KIB, LIMIT = 40 * KIB, LATENCY = 2 };
    unsigned char* const data = random_bytes(LARGE);
    for (int variant = 0; variant < 4; ++variant) {
        const bool is_image = variant & 1, is_lasting = variant & 2;
        test_context("image %d, lasting %d", is_image, is_lasting);
        open_context(RECORDED, (Setup){0}, RING,
                     (VmaxTransferSettings){.maxBytesPerRecording = LIMIT});
        const Resource target = new_copyable(LARGE, is_image);
        CHECK_VK(
            upload_all(&target, is_lasting ? VMAX_REGION_LASTING_DATA_BIT : 0, data, LARGE, 0));
        const VmaxTicket ticket = vmaxGetTicket(context);
        // This one has to wait for its turn.
        CHECK_VK(is_image ? VK_SUCCESS : upload_all(&target, 0, "!", 1, 0));
        unsigned frames = 0;
        for (; state_of(ticket) == VMAX_TICKET_STATE_PENDING; ++frames) {
            sim_log(sim)->copied_bytes = 0;
            CHECK_VK(vmaxRecordTransfers(context, step_commands));
            VmaxTransferStatistics statistics;
            vmaxGetTransferStatistics(context, &statistics);
            CHECK(sim_log(sim)->copied_bytes <= LIMIT &&
                  (!is_lasting || statistics.stagingMemorySize <= RING));
            const uint64_t step = submit();
            complete(step > LATENCY ? step - LATENCY : 0);
        }
        CHECK(frames >= LARGE / LIMIT && frames <= 2 * LARGE / LIMIT);
        run_frame();
        CHECK_EQ(bytes_of(target.allocation)[0], is_image ? data[0] : '!');
        CHECK(memcmp(bytes_of(target.allocation) + 1, data + 1, LARGE - 1) == 0);
        destroy(target);
    }
    free(data);
}

TEST(lasting_data_arrives_although_the_heap_has_filled_up_since_its_call) {
    enum { LARGE = MIB };
    unsigned char* const data = random_bytes(LARGE);
    for (int is_image = 0; is_image < 2; ++is_image) {
        open_context(RECORDED, (Setup){.heap_size = 4 * MIB}, MIB, (VmaxTransferSettings){0});
        const Resource target = new_copyable(LARGE, is_image), later = new_target(false);
        CHECK_VK(upload_all(&target, VMAX_REGION_LASTING_DATA_BIT, data, LARGE, 0));
        // This waits for the first upload, and holds staging memory meanwhile.
        CHECK_VK(fill(later, false, 7));
        const VkDeviceSize left = 4 * MIB - sim_usage(sim).bytes;
        const Resource rest = new_memory(left, WITH(.flags = DEDICATED));
        for (int frame = 0; state_of(vmaxGetTicket(context)) != VMAX_TICKET_STATE_ARRIVED;
             ++frame) {
            CHECK_LT(frame, 20);
            CHECK_VK(vmaxRecordTransfers(context, step_commands));
            complete(submit() - 1);
        }
        CHECK(memcmp(bytes_of(target.allocation), data, LARGE) == 0 && holds(later, 7));
        destroy(target), destroy(later), destroy(rest);
        vmaxTrim(allocator, NULL);
        CHECK_EQ(sim_usage(sim).bytes, 0);
    }
    free(data);
}

TEST(lasting_data_is_let_go_when_its_resource_is_destroyed) {
    open_context(RECORDED, (Setup){0}, 0, (VmaxTransferSettings){.maxBytesPerRecording = 4 * KIB});
    unsigned char* const data = random_bytes(MIB);
    const Resource target = new_copyable(MIB, false);
    CHECK_VK(upload_all(&target, VMAX_REGION_LASTING_DATA_BIT, data, MIB, 0));
    CHECK_VK(vmaxDestroyBufferLater(timeline, target.buffer, target.allocation));
    run_frame();
    run_frame();
    CHECK_EQ(state_of(vmaxGetTicket(context)), VMAX_TICKET_STATE_ARRIVED);
    CHECK_EQ(sim_log(sim)->copied_bytes, 4 * KIB);
    free(data);
}

TEST(an_image_is_received_rightly_after_its_staging_memory_has_gone) {
    OPEN_CONTEXT(RECORDED);
    use_second_family(VK_QUEUE_TRANSFER_BIT, VMAX_TRANSFER_CONTEXT_CREATE_HAND_OVER_BIT);
    const Resource image = new_target(true);
    const VmaxImageRegion all = {VMAX_STRUCTURE_TYPE_IMAGE_REGION, .image = image.image,
                                 .pImageInfo = &image.image_info, .newLayout = RESTING};
    static const unsigned char data[SIZE];
    CHECK_VK(vmaxUploadImage(context, &all, &(VmaxPixels){data, SIZE}));
    uint64_t sent;
    CHECK_VK(vmaxSubmitTransfers(context, VK_NULL_HANDLE, 0, &sent));
    CHECK_VK(vmaxWaitTransfers(context, sent, UINT64_MAX));
    vmaxTrim(allocator, NULL);
    CHECK_EQ(sim_usage(sim).buffers, 0);
    CHECK_VK(vmaxReceiveTransfers(context, step_commands, sent));
    CHECK_EQ(sim_log(sim)->barrier.image.oldLayout, VK_IMAGE_LAYOUT_TRANSFER_DST_OPTIMAL);
    complete(submit());
    destroy(image);
}

TEST(a_limit_that_is_too_small_and_a_foreign_chain_are_refused) {
    OPEN();
    const VmaxTransferSettings bad[] = {{VMAX_STRUCTURE_TYPE_TRANSFER_SETTINGS, NULL, 100},
                                        {VMAX_STRUCTURE_TYPE_MOVABLE_INFO}};
    for (size_t i = 0; i < COUNT_OF(bad); ++i) {
        const VmaxTransferContextCreateInfo info = {
            VMAX_STRUCTURE_TYPE_TRANSFER_CONTEXT_CREATE_INFO, &bad[i], .timeline = timeline};
        CHECK_REFUSED(vmaxCreateTransferContext(allocator, &info, &context), BAD_ARGUMENT);
    }
}

typedef struct Tasks {
    atomic_int left;
    PFN_vmaxTaskFunction run;
    void* data;
} Tasks;

static void* take_tasks(void* argument) {
    Tasks* const tasks = argument;
    for (int index; (index = --tasks->left) >= 0;) {
        tasks->run(tasks->data, (uint32_t)index);
    }
    return NULL;
}

static void VKAPI_PTR run_on_threads(void* total, uint32_t count, PFN_vmaxTaskFunction task,
                                     void* data) {
    *(uint32_t*)total += count;
    on_threads(3, take_tasks, &(Tasks){(int)count, task, data});
}

TEST(the_programs_threads_copy_a_large_upload_and_no_small_one) {
    enum { LARGE = 3 * MIB + 256, GAP = 12 };
    unsigned char* const data = random_bytes(2 * LARGE);
    for (int is_image = 0; is_image < 2; ++is_image) {
        uint32_t tasks = 0;
        open_context(QUEUED, (Setup){0}, 0,
                     (VmaxTransferSettings){.pfnRunTasks = run_on_threads, .pUserData = &tasks});
        const Resource tiny = new_target(false), target = new_copyable(LARGE, is_image);
        CHECK_VK(fill(tiny, false, 1));
        CHECK_EQ(tasks, 0);
        CHECK_VK(upload_all(&target, 0, data, LARGE, GAP));
        CHECK_GT(tasks, 1);
        run_frame();
        const size_t row = is_image ? 4 * target.image_info.extent.width : LARGE;
        const unsigned char* const found = bytes_of(target.allocation);
        for (size_t y = 0; y < LARGE / row; ++y) {
            CHECK(memcmp(found + y * row, data + y * (row + GAP), row) == 0);
        }
        destroy(tiny), destroy(target);
    }
    free(data);
}

// Release 0.1.0's struct ends before `allocation`. AddressSanitizer reports a read past its end.
TEST(an_image_region_may_end_before_its_allocation) {
    OPEN_CONTEXT(RECORDED);
    const Resource image = new_target(true);
    const VmaxImageRegion whole = {VMAX_STRUCTURE_TYPE_IMAGE_REGION, .image = image.image,
                                   .pImageInfo = &image.image_info, .oldLayout = RESTING};
    const size_t size = offsetof(VmaxImageRegion, allocation);
    void* const shorter = memcpy(malloc(size), &whole, size);
    unsigned char data[SIZE];
    memset(data, 7, SIZE);
    CHECK_VK(vmaxUploadImage(context, shorter, &(VmaxPixels){data, SIZE}));
    free(shorter);
    run_frame();
    CHECK(holds(image, 7));
    destroy(image);
}
