// The frame graph. GROUND is done with before the map is drawn, so they can share memory.
//
//              TERRAIN   UPSCALE   MAP         COMPOSE
//   GROUND     copied    read
//   PICTURE              blitted   .           copied to, and read back
//   MAP_COLOR                      attachment  read
//   MAP_DEPTH                      attachment

#include "renderer.h"

enum Pass { TERRAIN, UPSCALE, MAP, COMPOSE };
enum Target { GROUND, PICTURE, MAP_COLOR, MAP_DEPTH, TARGETS };
enum { MAP_SIDE = 160, MARKER_SIDE = 8 };

#define DEPTH_FORMAT VK_FORMAT_D16_UNORM
#define COPY_SOURCE VK_IMAGE_LAYOUT_TRANSFER_SRC_OPTIMAL
#define COPY_TARGET VK_IMAGE_LAYOUT_TRANSFER_DST_OPTIMAL
#define COLOR_ATTACHMENT VK_IMAGE_LAYOUT_COLOR_ATTACHMENT_OPTIMAL
#define DEPTH_ATTACHMENT VK_IMAGE_LAYOUT_DEPTH_STENCIL_ATTACHMENT_OPTIMAL

// What is built on one plan's images, and has to go with them.
typedef struct Attachments {
    VkDevice device;
    VkImageView views[2];
    VkFramebuffer framebuffer;
} Attachments;

static VmaxAliasingPlanner planner;
static VkImageCreateInfo infos[TARGETS];
static VmaxPlannedResource targets[TARGETS];
static VkRenderPass map_pass;
static Attachments* attachments;

// The planner's barrier puts the attachments in their layouts, so the render pass changes none.
static VkAttachmentDescription cleared(VkFormat format, VkImageLayout layout,
                                       VkAttachmentStoreOp store) {
    return (VkAttachmentDescription){
        .format = format,
        .samples = VK_SAMPLE_COUNT_1_BIT,
        .loadOp = VK_ATTACHMENT_LOAD_OP_CLEAR,
        .storeOp = store,
        .initialLayout = layout,
        .finalLayout = layout,
    };
}

void create_passes(const Gpu* gpu) {
    const VmaxAliasingPlannerCreateInfo planner_info = {
        .sType = VMAX_STRUCTURE_TYPE_ALIASING_PLANNER_CREATE_INFO,
        .timeline = gpu->loop.timeline,
    };
    REQUIRE(vmaxCreateAliasingPlanner(gpu->allocator, &planner_info, &planner));

    const VkAttachmentDescription descriptions[] = {
        cleared(COLOR_FORMAT, COLOR_ATTACHMENT, VK_ATTACHMENT_STORE_OP_STORE),
        cleared(DEPTH_FORMAT, DEPTH_ATTACHMENT, VK_ATTACHMENT_STORE_OP_DONT_CARE),
    };
    const VkSubpassDescription subpass = {
        .colorAttachmentCount = 1,
        .pColorAttachments = &(VkAttachmentReference){0, COLOR_ATTACHMENT},
        .pDepthStencilAttachment = &(VkAttachmentReference){1, DEPTH_ATTACHMENT},
    };
    const VkRenderPassCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_RENDER_PASS_CREATE_INFO,
        .attachmentCount = COUNT_OF(descriptions),
        .pAttachments = descriptions,
        .subpassCount = 1,
        .pSubpasses = &subpass,
    };
    REQUIRE(vkCreateRenderPass(gpu->device.device, &info, NULL, &map_pass));
}

// ---- Planning ----

static VkImageView create_view(VkDevice device, enum Target target, VkImageAspectFlags aspect) {
    const VkImageViewCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_IMAGE_VIEW_CREATE_INFO,
        .image = targets[target].image,
        .viewType = VK_IMAGE_VIEW_TYPE_2D,
        .format = infos[target].format,
        .subresourceRange = {aspect, 0, 1, 0, 1},
    };
    VkImageView view;
    REQUIRE(vkCreateImageView(device, &info, NULL, &view));
    return view;
}

static Attachments* create_attachments(VkDevice device) {
    Attachments* made = malloc(sizeof *made);
    REQUIRE(made ? VK_SUCCESS : VK_ERROR_OUT_OF_HOST_MEMORY);
    made->device = device;
    made->views[0] = create_view(device, MAP_COLOR, VK_IMAGE_ASPECT_COLOR_BIT);
    made->views[1] = create_view(device, MAP_DEPTH, VK_IMAGE_ASPECT_DEPTH_BIT);
    const VkFramebufferCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_FRAMEBUFFER_CREATE_INFO,
        .renderPass = map_pass,
        .attachmentCount = COUNT_OF(made->views),
        .pAttachments = made->views,
        .width = MAP_SIDE,
        .height = MAP_SIDE,
        .layers = 1,
    };
    REQUIRE(vkCreateFramebuffer(device, &info, NULL, &made->framebuffer));
    return made;
}

static void VKAPI_PTR destroy_attachments(void* user_data) {
    Attachments* old = user_data;
    vkDestroyFramebuffer(old->device, old->framebuffer, NULL);
    vkDestroyImageView(old->device, old->views[0], NULL);
    vkDestroyImageView(old->device, old->views[1], NULL);
    free(old);
}

// It does not wait: frames in flight keep the old targets until they are done.
void resize_targets(const Gpu* gpu, VkExtent2D extent) {
    const VkExtent2D half = {extent.width / 2, extent.height / 2}, map = {MAP_SIDE, MAP_SIDE};
    const VkImageUsageFlags read = VK_IMAGE_USAGE_TRANSFER_SRC_BIT;
    infos[GROUND] = image_info_2d(COLOR_FORMAT, half, read | VK_IMAGE_USAGE_TRANSFER_DST_BIT);
    infos[PICTURE] = image_info_2d(COLOR_FORMAT, extent, read | VK_IMAGE_USAGE_TRANSFER_DST_BIT);
    infos[MAP_COLOR] = image_info_2d(COLOR_FORMAT, map, read | VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT);
    infos[MAP_DEPTH] = image_info_2d(DEPTH_FORMAT, map,
                                     VK_IMAGE_USAGE_DEPTH_STENCIL_ATTACHMENT_BIT |
                                         VK_IMAGE_USAGE_TRANSIENT_ATTACHMENT_BIT);

    const VkPipelineStageFlags copies = VK_PIPELINE_STAGE_TRANSFER_BIT;
    const VkPipelineStageFlags output = VK_PIPELINE_STAGE_COLOR_ATTACHMENT_OUTPUT_BIT;
    const VkPipelineStageFlags tests =
        VK_PIPELINE_STAGE_EARLY_FRAGMENT_TESTS_BIT | VK_PIPELINE_STAGE_LATE_FRAGMENT_TESTS_BIT;
    const VmaxTransientResource resources[TARGETS] = {
        [GROUND] = {&infos[GROUND], NULL, TERRAIN, UPSCALE, COPY_TARGET, copies, copies},
        [PICTURE] = {&infos[PICTURE], NULL, UPSCALE, COMPOSE, COPY_TARGET, copies, copies},
        [MAP_COLOR] = {&infos[MAP_COLOR], NULL, MAP, COMPOSE, COLOR_ATTACHMENT, output, copies},
        [MAP_DEPTH] = {&infos[MAP_DEPTH], NULL, MAP, MAP, DEPTH_ATTACHMENT, tests, tests},
    };
    const VmaxAliasingPlanInfo plan = {
        .sType = VMAX_STRUCTURE_TYPE_ALIASING_PLAN_INFO,
        .resourceCount = TARGETS,
        .pResources = resources,
    };
    if (attachments) {
        REQUIRE(vmaxDestroyLater(gpu->loop.timeline, destroy_attachments, attachments));
    }
    REQUIRE(vmaxPlanAliasing(planner, &plan, targets));
    attachments = create_attachments(gpu->device.device);
}

VmaxAliasingStatistics target_statistics(void) {
    VmaxAliasingStatistics statistics;
    vmaxGetAliasingStatistics(planner, &statistics);
    return statistics;
}

void destroy_passes(const Gpu* gpu) {
    destroy_attachments(attachments);
    vkDestroyRenderPass(gpu->device.device, map_pass, NULL);
    vmaxDestroyAliasingPlanner(planner);
}

// ---- Recording ----

static VkOffset3D far_corner(enum Target target) {
    return (VkOffset3D){infos[target].extent.width, infos[target].extent.height, 1};
}

static void upscale(VkCommandBuffer commands) {
    const VkImageBlit blit = {
        .srcSubresource = COLOR_LAYER,
        .srcOffsets[1] = far_corner(GROUND),
        .dstSubresource = COLOR_LAYER,
        .dstOffsets[1] = far_corner(PICTURE),
    };
    change_layout(commands, targets[GROUND].image, COPY_TARGET, COPY_SOURCE);
    vkCmdBlitImage(commands, targets[GROUND].image, COPY_SOURCE, targets[PICTURE].image,
                   COPY_TARGET, 1, &blit, VK_FILTER_NEAREST);
}

// A blue map with a red marker, which is to go to `place` in the picture.
static void draw_map(Frame* frame, VkRect2D place) {
    const VkClearValue clears[] = {{.color = {{0, 0, 1, 1}}}, {.depthStencil = {1, 0}}};
    const VkRenderPassBeginInfo begin = {
        .sType = VK_STRUCTURE_TYPE_RENDER_PASS_BEGIN_INFO,
        .renderPass = map_pass,
        .framebuffer = attachments->framebuffer,
        .renderArea.extent = place.extent,
        .clearValueCount = COUNT_OF(clears),
        .pClearValues = clears,
    };
    const VkClearAttachment marker[] = {
        {VK_IMAGE_ASPECT_COLOR_BIT, 0, {.color = {{1, 0, 0, 1}}}},
        {VK_IMAGE_ASPECT_DEPTH_BIT, 0, {.depthStencil = {0, 0}}},
    };
    VkRect2D spot = {{frame->number, frame->number / 2}, {MARKER_SIDE, MARKER_SIDE}};
    vkCmdBeginRenderPass(frame->commands, &begin, VK_SUBPASS_CONTENTS_INLINE);
    vkCmdClearAttachments(frame->commands, COUNT_OF(marker), marker, 1, &(VkClearRect){spot, 0, 1});
    vkCmdEndRenderPass(frame->commands);

    spot.offset.x += place.offset.x;
    spot.offset.y += place.offset.y;
    paint_color(&frame->expected, place, 0xFFFF0000);
    paint_color(&frame->expected, spot, 0xFF0000FF);
}

static void compose(Frame* frame, VkRect2D map_place) {
    const VkImage picture = targets[PICTURE].image, map = targets[MAP_COLOR].image;
    change_layout(frame->commands, picture, COPY_TARGET, COPY_TARGET);
    change_layout(frame->commands, map, COLOR_ATTACHMENT, COPY_SOURCE);
    copy_image(frame->commands, map, (VkOffset2D){0, 0}, picture, map_place);
    draw_sprites(frame, picture);
    draw_hud(frame, picture);
}

VmaxImageRegion record_passes(Frame* frame) {
    const VkRect2D map_place = {{0, frame->expected.extent.height - MAP_SIDE},
                                {MAP_SIDE, MAP_SIDE}};
    vmaxRecordAliasingBarrier(planner, frame->commands, TERRAIN);
    draw_terrain(frame, targets[GROUND].image);
    vmaxRecordAliasingBarrier(planner, frame->commands, UPSCALE);
    upscale(frame->commands);
    vmaxRecordAliasingBarrier(planner, frame->commands, MAP);
    draw_map(frame, map_place);
    vmaxRecordAliasingBarrier(planner, frame->commands, COMPOSE);
    compose(frame, map_place);
    return (VmaxImageRegion){
        .sType = VMAX_STRUCTURE_TYPE_IMAGE_REGION,
        .image = targets[PICTURE].image,
        .pImageInfo = &infos[PICTURE],
        .oldLayout = COPY_TARGET,
    };
}
