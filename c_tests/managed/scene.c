#include "scene.h"

VmaxTransferContext context;
VmaxDefragmenter defragmenter;
VmaPool pool;
static Route current_route;

static void close_context(void) {
    sim_complete(sim, SIZE_MAX);
    vmaxDestroyTransferContext(context);
    vmaxDestroyDefragmenter(defragmenter);
    CHECK_VK(vmaxEndStep(timeline, NULL, NULL));
    context = NULL, defragmenter = NULL, pool = NULL;
}

void open_context(Route route, Setup setup, VkDeviceSize ring, VmaxTransferSettings settings) {
    open_timeline(setup);
    at_finish(close_context);
    sim_controls(sim)->endless_waits_complete = true;
    current_route = route;
    settings.sType = VMAX_STRUCTURE_TYPE_TRANSFER_SETTINGS;
    const VmaxTransferContextCreateInfo info = {
        VMAX_STRUCTURE_TYPE_TRANSFER_CONTEXT_CREATE_INFO,
        &settings,
        .flags = route == HANDING_OVER ? VMAX_TRANSFER_CONTEXT_CREATE_HAND_OVER_BIT : 0,
        .queue = route == RECORDED ? NULL : sim_queue(sim),
        .timeline = route == RECORDED ? timeline : NULL,
        .stagingSize = ring,
    };
    CHECK_VK(vmaxCreateTransferContext(allocator, &info, &context));
}

static void replace_context(uint32_t family, VkQueue queue, VmaxTransferContextCreateFlags flags) {
    const VmaxTransferContextCreateInfo info = {VMAX_STRUCTURE_TYPE_TRANSFER_CONTEXT_CREATE_INFO,
                                                .flags = flags, .queueFamilyIndex = family,
                                                .queue = queue};
    vmaxDestroyTransferContext(context);
    CHECK_VK(vmaxCreateTransferContext(allocator, &info, &context));
    current_route = QUEUED;
}

void use_queue(VkQueue queue) {
    sim_controls(sim)->has_second_queue = true;
    replace_context(0, queue, 0);
}

void use_second_family(VkQueueFlags abilities, VmaxTransferContextCreateFlags flags) {
    sim_controls(sim)->transfer_family = abilities;
    replace_context(SIM_TRANSFER_FAMILY, sim_transfer_queue(sim), flags);
}

Resource new_target(bool is_image) {
    const VmaAllocationCreateInfo where = {.usage = VMA_MEMORY_USAGE_AUTO, .pool = pool};
    return succeeded(is_image
                         ? try_image(image_info(SIZE, VK_IMAGE_TILING_OPTIMAL, COPYABLE), where)
                         : try_buffer(buffer_info(SIZE, COPYABLE), where));
}

void scatter(Resource* resources, size_t count, bool are_images) {
    pool = POOL(.blockSize = PER_BLOCK * SIZE);
    const VmaxDefragmenterCreateInfo info = {
        VMAX_STRUCTURE_TYPE_DEFRAGMENTER_CREATE_INFO, .timeline = timeline, .pool = pool,
        .maxMicrosecondsPerCall = UINT32_MAX, .minUnusedBytes = 1};
    CHECK_VK(vmaxCreateDefragmenter(allocator, &info, &defragmenter));
    VmaAllocation* const fillers = calloc(count, sizeof *fillers);
    for (size_t i = 0; i < count; ++i) {
        Resource* const it = &resources[i];
        *it = new_target(are_images);
        memset(bytes_of(it->allocation), 1, SIZE);
        const VmaxMovableInfo movable = {VMAX_STRUCTURE_TYPE_MOVABLE_INFO,
                                         NULL,
                                         0,
                                         it->allocation,
                                         it->buffer,
                                         &it->buffer_info,
                                         it->image,
                                         &it->image_info,
                                         RESTING};
        CHECK_VK(vmaxAddMovable(defragmenter, &movable));
        fillers[i] = TAKE((PER_BLOCK - 1) * SIZE, .pool = pool);
    }
    release_each(fillers, count);
    free(fillers);
}

uint32_t defragment(Resource* resources, size_t count) {
    uint32_t moved;
    const VmaxMove* moves;
    const VkResult result = vmaxDefragment(defragmenter, step_commands, &moved, &moves);
    CHECK(result == VK_SUCCESS || result == VK_INCOMPLETE);
    for (uint32_t i = 0; i < moved; ++i) {
        for (size_t j = 0; j < count; ++j) {
            if (resources[j].allocation == moves[i].allocation) {
                resources[j].buffer = moves[i].newBuffer, resources[j].image = moves[i].newImage;
            }
        }
    }
    return moved;
}

void run_frame(void) {
    if (current_route == RECORDED) {
        CHECK_VK(vmaxRecordTransfers(context, step_commands));
    }
    complete(submit());
    if (current_route != RECORDED) {
        CHECK_VK(vmaxFinishTransfers(context));
    }
}

static VmaxBufferRegion all_bytes(Resource target) {
    return (VmaxBufferRegion){VMAX_STRUCTURE_TYPE_BUFFER_REGION, .buffer = target.buffer,
                              .size = SIZE, .allocation = target.buffer ? NULL : target.allocation};
}

// An image of the pool is movable, so it needs no description.
static VmaxImageRegion all_texels(const Resource* target) {
    return (VmaxImageRegion){VMAX_STRUCTURE_TYPE_IMAGE_REGION, .image = target->image,
                             .pImageInfo = pool ? NULL : &target->image_info,
                             .oldLayout = pool ? VK_IMAGE_LAYOUT_UNDEFINED : RESTING,
                             .allocation = target->allocation};
}

VkResult fill(Resource target, bool is_image, unsigned char value) {
    unsigned char data[SIZE];
    memset(data, value, SIZE);
    const VmaxBufferRegion bytes = all_bytes(target);
    const VmaxImageRegion texels = all_texels(&target);
    return is_image ? vmaxUploadImage(context, &texels, &(VmaxPixels){data, SIZE})
                    : vmaxUploadBuffer(context, &bytes, data);
}

VmaxReadback read_back(Resource target, bool is_image) {
    const VmaxBufferRegion bytes = all_bytes(target);
    const VmaxImageRegion texels = all_texels(&target);
    VmaxReadback readback;
    CHECK_VK(is_image ? vmaxReadImage(context, &texels, &readback)
                      : vmaxReadBuffer(context, &bytes, &readback));
    return readback;
}

void check_readback(VmaxReadback readback, unsigned char value) {
    const void* data;
    CHECK_VK(vmaxPollReadback(readback, &data, NULL));
    CHECK(all_equal(data, value, SIZE));
    vmaxDestroyReadback(readback);
}

bool holds(Resource resource, unsigned char value) {
    return all_equal(bytes_of(resource.allocation), value, SIZE);
}

VmaxTicketState state_of(VmaxTicket ticket) {
    VmaxTicketState state;
    CHECK_VK(vmaxPollTicket(context, ticket, &state));
    return state;
}
