// A transfer context, and a fragmented pool of movable resources that hold one value in every byte.
#pragma once

#include <stdlib.h>
#include <string.h>

#include "steps.h"

#define COPYABLE (VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT)
#define RESTING VK_IMAGE_LAYOUT_GENERAL

typedef enum Route { RECORDED, QUEUED, HANDING_OVER } Route;

enum { SIZE = 16 * KIB, PER_BLOCK = 4 };

extern VmaxTransferContext context;
extern VmaxDefragmenter defragmenter;
extern VmaPool pool;

// OPEN, and a context. Its waits complete what they wait for.
void open_context(Route route, Setup setup, VkDeviceSize ring, VmaxTransferSettings settings);
#define OPEN_CONTEXT(route) open_context(route, (Setup){0}, 0, (VmaxTransferSettings){0})

// Replaces the context with one that submits to this queue of the graphics family.
void use_queue(VkQueue queue);
// Replaces the context with one that submits to a second family, which has these abilities.
void use_second_family(VkQueueFlags abilities, VmaxTransferContextCreateFlags flags);

// Of SIZE bytes, in `pool` if there is one.
Resource new_target(bool is_image);
// Creates `pool` and `defragmenter`, and leaves each of `count` resources alone in a block.
void scatter(Resource* resources, size_t count, bool are_images);
// Returns how many moved, and gives the new handles to those of `resources` that did.
uint32_t defragment(Resource* resources, size_t count);
// Records or submits the pending transfers, ends the step and completes it.
void run_frame(void);

// By its handle; or, if that is null, by its allocation.
VkResult fill(Resource target, bool is_image, unsigned char value);
VmaxReadback read_back(Resource target, bool is_image);
void check_readback(VmaxReadback readback, unsigned char value);
bool holds(Resource resource, unsigned char value);
VmaxTicketState state_of(VmaxTicket ticket);
