// A deferred renderer's frame, with copies and blits standing in for its shaders.
#pragma once

#include "../example.h"

enum { FRAME_RESOURCES = 14, FRAME_PASSES = 12 };

// What a frame graph knows about its transient resources. It points into itself.
typedef struct Frame {
    VkExtent2D screen;
    VkImageCreateInfo images[FRAME_RESOURCES];
    VkBufferCreateInfo buffers[FRAME_RESOURCES];
    VmaxTransientResource transients[FRAME_RESOURCES];
    // For the planner to fill in.
    VmaxPlannedResource planned[FRAME_RESOURCES];
} Frame;

void describe_frame(Frame* frame, VkExtent2D screen);

// Records one pass, but not the barrier for the resources that begin in it. `time` moves the
// scene. The last pass writes four bytes a pixel to `output`.
void record_pass(const Frame* frame, VkCommandBuffer commands, uint32_t pass, uint32_t time,
                 VkBuffer output);
