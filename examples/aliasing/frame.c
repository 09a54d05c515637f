// The frame's resources and passes. Each pass fills its targets, and blits each of its inputs to
// a column of them, so that damage to any resource shows in the final pixels.

#include "frame.h"

enum Resource {
    DEPTH,
    SHADOW_MAP,
    ALBEDO,
    NORMALS,
    DEPTH_TILES,
    SHADOW_TILES,
    OCCLUSION,
    SHADOW_MASK,
    LIT,
    BLOOM_HALF,
    BLOOM_QUARTER,
    BLOOM,
    TONE_MAPPED,
    SMOOTHED,
    NONE
};

typedef struct Target {
    VkFormat format; // Undefined for a buffer of four bytes a pixel.
    uint32_t halvings;
} Target;

static const Target TARGETS[FRAME_RESOURCES] = {
    [DEPTH] = {VK_FORMAT_D32_SFLOAT, 0},
    [SHADOW_MAP] = {VK_FORMAT_D32_SFLOAT, 0},
    [ALBEDO] = {VK_FORMAT_R8G8B8A8_UNORM, 0},
    [NORMALS] = {VK_FORMAT_R16G16B16A16_SFLOAT, 0},
    [DEPTH_TILES] = {VK_FORMAT_UNDEFINED, 0},
    [SHADOW_TILES] = {VK_FORMAT_UNDEFINED, 0},
    [OCCLUSION] = {VK_FORMAT_R8G8B8A8_UNORM, 0},
    [SHADOW_MASK] = {VK_FORMAT_R8G8B8A8_UNORM, 0},
    [LIT] = {VK_FORMAT_R16G16B16A16_SFLOAT, 0},
    [BLOOM_HALF] = {VK_FORMAT_R16G16B16A16_SFLOAT, 1},
    [BLOOM_QUARTER] = {VK_FORMAT_R16G16B16A16_SFLOAT, 2},
    [BLOOM] = {VK_FORMAT_R16G16B16A16_SFLOAT, 0},
    [TONE_MAPPED] = {VK_FORMAT_R8G8B8A8_UNORM, 0},
    [SMOOTHED] = {VK_FORMAT_R8G8B8A8_UNORM, 0},
};

// Both lists end with NONE.
typedef struct Pass {
    enum Resource writes[4];
    enum Resource reads[5];
} Pass;

static const Pass PASSES[FRAME_PASSES] = {
    {{SHADOW_MAP, NONE}, {NONE}},
    {{SHADOW_TILES, NONE}, {SHADOW_MAP, NONE}},
    {{SHADOW_MASK, NONE}, {SHADOW_TILES, NONE}},
    {{DEPTH, ALBEDO, NORMALS, NONE}, {NONE}},
    {{DEPTH_TILES, NONE}, {DEPTH, NONE}},
    {{OCCLUSION, NONE}, {DEPTH_TILES, NONE}},
    {{LIT, NONE}, {ALBEDO, NORMALS, OCCLUSION, SHADOW_MASK, NONE}},
    {{BLOOM_HALF, NONE}, {LIT, NONE}},
    {{BLOOM_QUARTER, NONE}, {BLOOM_HALF, NONE}},
    {{BLOOM, NONE}, {BLOOM_HALF, BLOOM_QUARTER, NONE}},
    {{TONE_MAPPED, NONE}, {LIT, BLOOM, NONE}},
    {{SMOOTHED, NONE}, {TONE_MAPPED, NONE}},
};

static bool is_buffer(enum Resource resource) {
    return TARGETS[resource].format == VK_FORMAT_UNDEFINED;
}

static bool is_depth(enum Resource resource) {
    return TARGETS[resource].format == VK_FORMAT_D32_SFLOAT;
}

static VkImageAspectFlags aspect_of(enum Resource resource) {
    return is_depth(resource) ? VK_IMAGE_ASPECT_DEPTH_BIT : VK_IMAGE_ASPECT_COLOR_BIT;
}

static void describe_resource(Frame* frame, enum Resource resource, uint32_t first_pass) {
    const Target target = TARGETS[resource];
    const VkExtent3D extent = {frame->screen.width >> target.halvings,
                               frame->screen.height >> target.halvings, 1};
    frame->buffers[resource] = (VkBufferCreateInfo){
        .sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
        .size = 4ULL * extent.width * extent.height,
        .usage = VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT,
    };
    frame->images[resource] = (VkImageCreateInfo){
        .sType = VK_STRUCTURE_TYPE_IMAGE_CREATE_INFO,
        .imageType = VK_IMAGE_TYPE_2D,
        .format = target.format,
        .extent = extent,
        .mipLevels = 1,
        .arrayLayers = 1,
        .samples = VK_SAMPLE_COUNT_1_BIT,
        .usage = VK_IMAGE_USAGE_TRANSFER_SRC_BIT | VK_IMAGE_USAGE_TRANSFER_DST_BIT |
                 (is_depth(resource) ? VK_IMAGE_USAGE_DEPTH_STENCIL_ATTACHMENT_BIT
                                     : VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT),
    };
    frame->transients[resource] = (VmaxTransientResource){
        .pImageInfo = is_buffer(resource) ? NULL : &frame->images[resource],
        .pBufferInfo = is_buffer(resource) ? &frame->buffers[resource] : NULL,
        .firstPass = first_pass,
        .lastPass = first_pass,
        .firstLayout = VK_IMAGE_LAYOUT_TRANSFER_DST_OPTIMAL,
        .firstStages = VK_PIPELINE_STAGE_TRANSFER_BIT,
        .lastStages = VK_PIPELINE_STAGE_TRANSFER_BIT,
    };
}

void describe_frame(Frame* frame, VkExtent2D screen) {
    frame->screen = screen;
    for (uint32_t pass = 0; pass < FRAME_PASSES; ++pass) {
        for (const enum Resource* write = PASSES[pass].writes; *write != NONE; ++write) {
            describe_resource(frame, *write, pass);
        }
        for (const enum Resource* read = PASSES[pass].reads; *read != NONE; ++read) {
            frame->transients[*read].lastPass = pass;
        }
    }
}

// Orders the writes to one resource before what comes next, which finds an image in `layout`. It
// covers no other memory, so it does not do the planner's work.
static void after_writes(const Frame* frame, VkCommandBuffer commands, enum Resource resource,
                         VkImageLayout layout) {
    const VkAccessFlags before = VK_ACCESS_TRANSFER_WRITE_BIT;
    const VkAccessFlags after = VK_ACCESS_TRANSFER_READ_BIT | VK_ACCESS_TRANSFER_WRITE_BIT;
    const VkBufferMemoryBarrier buffer = {
        .sType = VK_STRUCTURE_TYPE_BUFFER_MEMORY_BARRIER,
        .srcAccessMask = before,
        .dstAccessMask = after,
        .buffer = frame->planned[resource].buffer,
        .size = VK_WHOLE_SIZE,
    };
    const VkImageMemoryBarrier image = {
        .sType = VK_STRUCTURE_TYPE_IMAGE_MEMORY_BARRIER,
        .srcAccessMask = before,
        .dstAccessMask = after,
        .oldLayout = VK_IMAGE_LAYOUT_TRANSFER_DST_OPTIMAL,
        .newLayout = layout,
        .image = frame->planned[resource].image,
        .subresourceRange = {aspect_of(resource), 0, 1, 0, 1},
    };
    vkCmdPipelineBarrier(commands, VK_PIPELINE_STAGE_TRANSFER_BIT, VK_PIPELINE_STAGE_TRANSFER_BIT,
                         0, 0, NULL, is_buffer(resource), &buffer, !is_buffer(resource), &image);
}

static void clear(const Frame* frame, VkCommandBuffer commands, enum Resource target,
                  uint32_t time) {
    const float shade = (float)(1 + target) / 16, glow = (float)(1 + time % 7) / 8;
    const VkImage image = frame->planned[target].image;
    const VkImageLayout layout = VK_IMAGE_LAYOUT_TRANSFER_DST_OPTIMAL;
    const VkImageSubresourceRange all = {aspect_of(target), 0, 1, 0, 1};
    if (is_depth(target)) {
        const VkClearDepthStencilValue depth = {.depth = shade * glow};
        vkCmdClearDepthStencilImage(commands, image, layout, &depth, 1, &all);
    } else {
        const VkClearColorValue colour = {.float32 = {shade, glow, 1 - shade, 1}};
        vkCmdClearColorImage(commands, image, layout, &colour, 1, &all);
    }
}

// The whole of an image, and a buffer of its size.
static VkBufferImageCopy whole(const Frame* frame, enum Resource image) {
    return (VkBufferImageCopy){.imageSubresource = {aspect_of(image), 0, 0, 1},
                               .imageExtent = frame->images[image].extent};
}

static void read_out(const Frame* frame, VkCommandBuffer commands, enum Resource image,
                     VkBuffer buffer) {
    const VkBufferImageCopy region = whole(frame, image);
    vkCmdCopyImageToBuffer(commands, frame->planned[image].image,
                           VK_IMAGE_LAYOUT_TRANSFER_SRC_OPTIMAL, buffer, 1, &region);
}

static void blit_to_columns(const Frame* frame, VkCommandBuffer commands, enum Resource target,
                            const enum Resource* inputs, int32_t count) {
    const VkExtent3D to = frame->images[target].extent;
    const int32_t column = (int32_t)to.width / count, border = (int32_t)to.height / 16;
    for (int32_t i = 0; i < count; ++i) {
        const VkExtent3D from = frame->images[inputs[i]].extent;
        const VkImageBlit region = {
            .srcSubresource = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 0, 1},
            .srcOffsets = {{0}, {(int32_t)from.width, (int32_t)from.height, 1}},
            .dstSubresource = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 0, 1},
            .dstOffsets = {{i * column, border, 0}, {(i + 1) * column, (int32_t)to.height, 1}},
        };
        vkCmdBlitImage(commands, frame->planned[inputs[i]].image,
                       VK_IMAGE_LAYOUT_TRANSFER_SRC_OPTIMAL, frame->planned[target].image,
                       VK_IMAGE_LAYOUT_TRANSFER_DST_OPTIMAL, 1, &region, VK_FILTER_NEAREST);
    }
}

static void draw(const Frame* frame, VkCommandBuffer commands, enum Resource target,
                 const enum Resource* inputs, uint32_t time) {
    int32_t count = 0;
    while (inputs[count] != NONE) {
        ++count;
    }
    if (count == 0) {
        clear(frame, commands, target, time);
    } else if (is_buffer(target)) {
        read_out(frame, commands, inputs[0], frame->planned[target].buffer);
    } else if (is_buffer(inputs[0])) {
        const VkBufferImageCopy region = whole(frame, target);
        vkCmdCopyBufferToImage(commands, frame->planned[inputs[0]].buffer,
                               frame->planned[target].image, VK_IMAGE_LAYOUT_TRANSFER_DST_OPTIMAL,
                               1, &region);
    } else {
        clear(frame, commands, target, time);
        after_writes(frame, commands, target, VK_IMAGE_LAYOUT_TRANSFER_DST_OPTIMAL);
        blit_to_columns(frame, commands, target, inputs, count);
    }
    after_writes(frame, commands, target, VK_IMAGE_LAYOUT_TRANSFER_SRC_OPTIMAL);
}

void record_pass(const Frame* frame, VkCommandBuffer commands, uint32_t pass, uint32_t time,
                 VkBuffer output) {
    for (const enum Resource* write = PASSES[pass].writes; *write != NONE; ++write) {
        draw(frame, commands, *write, PASSES[pass].reads, time);
    }
    if (pass == FRAME_PASSES - 1) {
        read_out(frame, commands, SMOOTHED, output);
    }
}
