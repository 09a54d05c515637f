// Deferred destruction of resources that were never added anywhere, and still have transfers. The
// simulated driver fails a case in which a copy runs on a destroyed resource.
#include "scene.h"

static void destroy_later(Resource it) {
    CHECK_VK(it.image ? vmaxDestroyImageLater(timeline, it.image, it.allocation)
                      : vmaxDestroyBufferLater(timeline, it.buffer, it.allocation));
}

TEST(an_upload_that_is_still_pending_when_its_image_goes_is_dropped) {
    for (Route route = RECORDED; route <= HANDING_OVER; ++route) {
        OPEN_CONTEXT(route);
        const Resource image = new_target(true);
        CHECK_VK(fill(image, true, 1));
        CHECK_VK(fill(image, true, 2));
        const VmaxTicket ticket = vmaxGetTicket(context);
        destroy_later(image);
        complete(submit());
        CHECK_EQ(sim_usage(sim).images, 0);
        run_frame();
        CHECK_EQ(sim_log(sim)->image_copy_count, 0);
        CHECK_EQ(state_of(ticket), VMAX_TICKET_STATE_ARRIVED);
    }
}

TEST(an_image_outlasts_its_step_for_an_upload_that_is_passed_on_in_the_next) {
    for (Route route = RECORDED; route <= HANDING_OVER; ++route) {
        OPEN_CONTEXT(route);
        const Resource image = new_target(true);
        CHECK_VK(fill(image, true, 1));
        destroy_later(image);
        const uint64_t step = submit();
        CHECK_VK(route == RECORDED ? vmaxRecordTransfers(context, step_commands)
                                   : vmaxSubmitTransfers(context, VK_NULL_HANDLE, 0, NULL));
        complete(step);
        CHECK_EQ(sim_usage(sim).images, 1);
        complete(submit());
        CHECK_EQ(sim_usage(sim).images, 0);
    }
}

TEST(a_pending_readback_keeps_its_resource_and_the_uploads_before_it) {
    OPEN_CONTEXT(RECORDED);
    const Resource image = new_target(true);
    CHECK_VK(fill(image, true, 1));
    const VmaxReadback readback = read_back(image, true);
    CHECK_VK(fill(image, true, 2));
    destroy_later(image);
    complete(submit());
    run_frame();
    check_readback(readback, 1);
    CHECK_EQ(sim_usage(sim).images, 0);
}

TEST(an_upload_arrives_in_memory_that_outlives_its_buffer) {
    OPEN_CONTEXT(RECORDED);
    const Resource buffer = new_target(false);
    CHECK_VK(fill(buffer, false, 7));
    destroy_later((Resource){.buffer = buffer.buffer});
    complete(submit());
    run_frame();
    CHECK(holds(buffer, 7));
    vmaFreeMemory(allocator, buffer.allocation);
}

TEST(an_open_upload_keeps_its_buffer) {
    OPEN_CONTEXT(RECORDED);
    const Resource buffer = new_target(false);
    const VmaxBufferRegion region = {VMAX_STRUCTURE_TYPE_BUFFER_REGION, .buffer = buffer.buffer,
                                     .size = SIZE};
    VmaxUpload upload;
    void* staging;
    CHECK_VK(vmaxBeginBufferUpload(context, &region, &upload, &staging));
    destroy_later(buffer);
    const uint32_t buffers = sim_usage(sim).buffers;
    run_frame();
    CHECK_VK(vmaxEndUpload(upload));
    run_frame();
    CHECK_EQ(sim_usage(sim).buffers, buffers - 1);
}
