// An engine's frame loop, cut down to what a timeline needs: two frames in flight, a fence each.
#pragma once

#include <string.h>

#include "example.h"

enum { FRAMES_IN_FLIGHT = 2 };

typedef struct FrameLoop {
    const Device* device;
    VmaxTimeline timeline;
    VkFence fences[FRAMES_IN_FLIGHT];
} FrameLoop;

static inline FrameLoop create_frame_loop(const Device* device, VmaAllocator allocator) {
    FrameLoop loop = {.device = device};
    REQUIRE(vmaxCreateTimeline(allocator, NULL, &loop.timeline));
    const VkFenceCreateInfo info = {.sType = VK_STRUCTURE_TYPE_FENCE_CREATE_INFO};
    for (int i = 0; i < FRAMES_IN_FLIGHT; ++i) {
        REQUIRE(vkCreateFence(device->device, &info, NULL, &loop.fences[i]));
    }
    return loop;
}

// Waits for the frame that last used this one's fence. Its command buffer is freed with the device.
static inline VkCommandBuffer begin_frame(const FrameLoop* loop) {
    const uint64_t step = vmaxGetOpenStep(loop->timeline);
    if (step > FRAMES_IN_FLIGHT) {
        REQUIRE(vmaxWaitTimeline(loop->timeline, step - FRAMES_IN_FLIGHT, UINT64_MAX));
    }
    return device_begin(loop->device, &loop->device->general);
}

// Submits the frame, to run once a binary semaphore is signalled, unless that is null.
static inline void end_frame_after(const FrameLoop* loop, VkCommandBuffer commands,
                                   VkSemaphore semaphore) {
    REQUIRE(vkEndCommandBuffer(commands));
    const VkSubmitInfo submit = {
        .sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
        .waitSemaphoreCount = semaphore ? 1 : 0,
        .pWaitSemaphores = &semaphore,
        .pWaitDstStageMask = &(VkPipelineStageFlags){VK_PIPELINE_STAGE_ALL_COMMANDS_BIT},
        .commandBufferCount = 1,
        .pCommandBuffers = &commands,
    };
    const VkFence fence = loop->fences[vmaxGetOpenStep(loop->timeline) % FRAMES_IN_FLIGHT];
    REQUIRE(vkResetFences(loop->device->device, 1, &fence));
    REQUIRE(vkQueueSubmit(loop->device->general.queue, 1, &submit, fence));
    REQUIRE(vmaxEndStep(loop->timeline, &(VmaxSignal){.fence = fence}, NULL));
}

static inline void end_frame(const FrameLoop* loop, VkCommandBuffer commands) {
    end_frame_after(loop, commands, VK_NULL_HANDLE);
}

static inline void wait_for_all_frames(const FrameLoop* loop) {
    REQUIRE(vmaxWaitTimeline(loop->timeline, vmaxGetOpenStep(loop->timeline) - 1, UINT64_MAX));
}

// Makes what the copies so far wrote visible to later ones, and to the host.
static inline void record_copy_barrier(VkCommandBuffer commands) {
    const VkMemoryBarrier barrier = {
        .sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER,
        .srcAccessMask = VK_ACCESS_TRANSFER_WRITE_BIT,
        .dstAccessMask = VK_ACCESS_TRANSFER_READ_BIT | VK_ACCESS_HOST_READ_BIT,
    };
    vkCmdPipelineBarrier(commands, VK_PIPELINE_STAGE_TRANSFER_BIT,
                         VK_PIPELINE_STAGE_TRANSFER_BIT | VK_PIPELINE_STAGE_HOST_BIT, 0, 1,
                         &barrier, 0, NULL, 0, NULL);
}

// The GPU must be done.
static inline void destroy_frame_loop(const FrameLoop* loop) {
    vmaxDestroyTimeline(loop->timeline);
    for (int i = 0; i < FRAMES_IN_FLIGHT; ++i) {
        vkDestroyFence(loop->device->device, loop->fences[i], NULL);
    }
}

// Ranges that the GPU copies into and the host reads.
static inline VmaxBufferPool create_result_pool(VmaAllocator allocator) {
    const VmaAllocationCreateInfo readable = {
        .flags = VMA_ALLOCATION_CREATE_HOST_ACCESS_RANDOM_BIT,
        .usage = VMA_MEMORY_USAGE_AUTO,
    };
    const VmaxBufferPoolCreateInfo info = {
        .sType = VMAX_STRUCTURE_TYPE_BUFFER_POOL_CREATE_INFO,
        .usage = VK_BUFFER_USAGE_TRANSFER_DST_BIT,
        .pAllocationCreateInfo = &readable,
    };
    VmaxBufferPool pool;
    REQUIRE(vmaxCreateBufferPool(allocator, &info, &pool));
    return pool;
}

// One whose transfers are recorded into the frames' command buffers.
static inline VmaxTransferContext create_transfer_context(const FrameLoop* loop,
                                                          VmaAllocator allocator) {
    const VmaxTransferContextCreateInfo info = {
        .sType = VMAX_STRUCTURE_TYPE_TRANSFER_CONTEXT_CREATE_INFO,
        .timeline = loop->timeline,
        .queueFamilyIndex = loop->device->general.family,
    };
    VmaxTransferContext context;
    REQUIRE(vmaxCreateTransferContext(allocator, &info, &context));
    return context;
}

// Runs a frame for a readback, compares what arrives with `expected`, and destroys the readback.
static inline bool arrives_as(const FrameLoop* loop, VmaxTransferContext context,
                              VmaxReadback readback, const void* expected, size_t size) {
    const VkCommandBuffer commands = begin_frame(loop);
    REQUIRE(vmaxRecordTransfers(context, commands));
    end_frame(loop, commands);
    wait_for_all_frames(loop);
    const void* data;
    VkDeviceSize arrived;
    REQUIRE(vmaxPollReadback(readback, &data, &arrived));
    const bool is_equal = arrived == size && memcmp(data, expected, size) == 0;
    vmaxDestroyReadback(readback);
    return is_equal;
}
