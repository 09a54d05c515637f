// Renders the same frames with and without aliasing, resizing the screen while frames are in
// flight, and checks that the pixels agree.

#include <string.h>

#include "frame.h"

enum { FRAMES = 6 };
static const VkExtent2D SCREENS[FRAMES] = {{960, 540}, {960, 540},  {640, 360},
                                           {800, 600}, {1280, 720}, {1280, 720}};

// Where a frame's pixels go, and what tells that they have arrived.
typedef struct Output {
    VkBuffer buffer;
    VmaAllocation allocation;
    VmaAllocationInfo info;
    VkFence fence;
} Output;

static size_t bytes_of(VkExtent2D screen) {
    return (size_t)4 * screen.width * screen.height;
}

static Output create_output(const Device* device, VmaAllocator allocator, VkExtent2D screen) {
    const VkBufferCreateInfo buffer = {.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                                       .size = bytes_of(screen),
                                       .usage = VK_BUFFER_USAGE_TRANSFER_DST_BIT};
    const VmaAllocationCreateInfo memory = {.flags = VMA_ALLOCATION_CREATE_HOST_ACCESS_RANDOM_BIT |
                                                     VMA_ALLOCATION_CREATE_MAPPED_BIT,
                                            .usage = VMA_MEMORY_USAGE_AUTO};
    const VkFenceCreateInfo fence = {.sType = VK_STRUCTURE_TYPE_FENCE_CREATE_INFO};
    Output it;
    REQUIRE(vmaCreateBuffer(allocator, &buffer, &memory, &it.buffer, &it.allocation, &it.info));
    REQUIRE(vkCreateFence(device->device, &fence, NULL, &it.fence));
    return it;
}

static void destroy_output(const Device* device, VmaAllocator allocator, const Output* output) {
    vmaDestroyBuffer(allocator, output->buffer, output->allocation);
    vkDestroyFence(device->device, output->fence, NULL);
}

static void plan(VmaxAliasingPlanner planner, Frame* frame, VmaxAliasingPlanFlags flags) {
    const VmaxAliasingPlanInfo info = {
        .sType = VMAX_STRUCTURE_TYPE_ALIASING_PLAN_INFO,
        .flags = flags,
        .resourceCount = FRAME_RESOURCES,
        .pResources = frame->transients,
    };
    REQUIRE(vmaxPlanAliasing(planner, &info, frame->planned));

    VmaxAliasingStatistics bytes;
    vmaxGetAliasingStatistics(planner, &bytes);
    printf("  %4u x %u: resources %4.1f MiB, peak %4.1f, planned %4.1f, saved %4.1f, held %4.1f\n",
           frame->screen.width, frame->screen.height, in_mib(bytes.resourceBytes),
           in_mib(bytes.peakBytes), in_mib(bytes.plannedBytes), in_mib(bytes.savedBytes),
           in_mib(bytes.heldBytes));
}

static void submit(const Device* device, VkCommandBuffer commands, VkFence fence) {
    const VkMemoryBarrier to_host = {.sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER,
                                     .srcAccessMask = VK_ACCESS_TRANSFER_WRITE_BIT,
                                     .dstAccessMask = VK_ACCESS_HOST_READ_BIT};
    vkCmdPipelineBarrier(commands, VK_PIPELINE_STAGE_TRANSFER_BIT, VK_PIPELINE_STAGE_HOST_BIT, 0, 1,
                         &to_host, 0, NULL, 0, NULL);
    REQUIRE(vkEndCommandBuffer(commands));
    const VkSubmitInfo info = {.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                               .commandBufferCount = 1,
                               .pCommandBuffers = &commands};
    REQUIRE(vkQueueSubmit(device->general.queue, 1, &info, fence));
}

// Renders every frame without waiting in between. Returns the bytes saved in the last.
static VkDeviceSize render(const Device* device, VmaAllocator allocator,
                           VmaxAliasingPlanFlags flags, const Output* outputs) {
    VmaxTimeline timeline;
    REQUIRE(vmaxCreateTimeline(allocator, NULL, &timeline));
    const VmaxAliasingPlannerCreateInfo planner_info = {
        .sType = VMAX_STRUCTURE_TYPE_ALIASING_PLANNER_CREATE_INFO,
        .timeline = timeline,
    };
    VmaxAliasingPlanner planner;
    REQUIRE(vmaxCreateAliasingPlanner(allocator, &planner_info, &planner));

    Frame frame = {0};
    for (uint32_t time = 0; time < FRAMES; ++time) {
        if (memcmp(&frame.screen, &SCREENS[time], sizeof frame.screen) != 0) {
            describe_frame(&frame, SCREENS[time]);
            plan(planner, &frame, flags);
        }
        VkCommandBuffer commands = device_begin(device, &device->general);
        for (uint32_t pass = 0; pass < FRAME_PASSES; ++pass) {
            vmaxRecordAliasingBarrier(planner, commands, pass);
            record_pass(&frame, commands, pass, time, outputs[time].buffer);
        }
        submit(device, commands, outputs[time].fence);
        REQUIRE(vmaxEndStep(timeline, &(VmaxSignal){.fence = outputs[time].fence}, NULL));
    }
    REQUIRE(vkQueueWaitIdle(device->general.queue));

    VmaxAliasingStatistics bytes;
    vmaxGetAliasingStatistics(planner, &bytes);
    vmaxDestroyAliasingPlanner(planner);
    vmaxDestroyTimeline(timeline);
    return bytes.savedBytes;
}

static const uint32_t* pixels_of(VmaAllocator allocator, const Output* output) {
    REQUIRE(vmaInvalidateAllocation(allocator, output->allocation, 0, VK_WHOLE_SIZE));
    return output->info.pMappedData;
}

// Whether two pictures are the same, and show more than one colour.
static bool agree(const uint32_t* left, const uint32_t* right, size_t bytes) {
    return memcmp(left, right, bytes) == 0 && memcmp(left, left + 1, bytes - sizeof *left) != 0;
}

int main(void) {
    Device device = open_device();
    const VmaAllocatorCreateInfo info = allocator_info(&device);
    VmaAllocator allocator;
    REQUIRE(vmaCreateAllocator(&info, &allocator));
    Output apart[FRAMES], aliased[FRAMES];
    for (uint32_t time = 0; time < FRAMES; ++time) {
        apart[time] = create_output(&device, allocator, SCREENS[time]);
        aliased[time] = create_output(&device, allocator, SCREENS[time]);
    }

    puts("Without aliasing:");
    const VkDeviceSize baseline =
        render(&device, allocator, VMAX_ALIASING_PLAN_NO_ALIASING_BIT, apart);
    puts("With aliasing:");
    const VkDeviceSize saved = render(&device, allocator, 0, aliased);

    uint32_t same = 0;
    for (uint32_t time = 0; time < FRAMES; ++time) {
        same += agree(pixels_of(allocator, &apart[time]), pixels_of(allocator, &aliased[time]),
                      bytes_of(SCREENS[time]));
        destroy_output(&device, allocator, &apart[time]);
        destroy_output(&device, allocator, &aliased[time]);
    }
    printf("%u of %u frames have the same pixels.\n", same, FRAMES);
    vmaDestroyAllocator(allocator);
    return conclude(&device, same == FRAMES && baseline == 0 && saved > 0);
}
