// Per-frame memory, buffer ranges and deferred destruction, with two frames in flight.
//
// Every frame writes a uniform for each object. Copies stand in for the shaders that would read
// them: through a buffer that is given up in the same frame, to a range that the host reads back.

#include "frame_loop.h"

enum { FRAMES = 60, OBJECTS = 200 };

typedef struct Uniform {
    uint32_t frame;
    uint32_t object;
} Uniform;

static const VkDeviceSize FRAME_BYTES = OBJECTS * sizeof(Uniform);

static VmaxFrameMemory create_uniform_memory(VmaAllocator allocator, VmaxTimeline timeline) {
    const VmaxFrameMemoryCreateInfo info = {
        .sType = VMAX_STRUCTURE_TYPE_FRAME_MEMORY_CREATE_INFO,
        .timeline = timeline,
        .usage = VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT | VK_BUFFER_USAGE_TRANSFER_SRC_BIT,
    };
    VmaxFrameMemory uniforms;
    REQUIRE(vmaxCreateFrameMemory(allocator, &info, &uniforms));
    return uniforms;
}

// A buffer that lasts until the GPU has finished this frame.
static VkBuffer create_scratch(VmaAllocator allocator, VmaxTimeline timeline) {
    const VkBufferCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
        .size = FRAME_BYTES,
        .usage = VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT,
    };
    const VmaAllocationCreateInfo automatic = {.usage = VMA_MEMORY_USAGE_AUTO};
    VkBuffer buffer;
    VmaAllocation allocation;
    REQUIRE(vmaCreateBuffer(allocator, &info, &automatic, &buffer, &allocation, NULL));
    REQUIRE(vmaxDestroyBufferLater(timeline, buffer, allocation));
    return buffer;
}

static void draw(VkCommandBuffer commands, VmaxFrameMemory uniforms, uint32_t frame,
                 VkBuffer target) {
    for (uint32_t object = 0; object < OBJECTS; ++object) {
        VmaxBufferRange range;
        REQUIRE(vmaxAllocateFrameRange(uniforms, sizeof(Uniform), 0, &range));
        *(Uniform*)range.pMappedData = (Uniform){frame, object};
        const VkBufferCopy use = {range.offset, object * sizeof(Uniform), range.size};
        vkCmdCopyBuffer(commands, range.buffer, target, 1, &use);
    }
}

static bool is_result_of(const Uniform* seen, uint32_t frame) {
    bool right = true;
    for (uint32_t object = 0; object < OBJECTS; ++object) {
        right &= seen[object].frame == frame && seen[object].object == object;
    }
    return right;
}

int main(void) {
    Device device = open_device();
    const VmaAllocatorCreateInfo info = allocator_info(&device);
    VmaAllocator allocator;
    REQUIRE(vmaCreateAllocator(&info, &allocator));
    const FrameLoop loop = create_frame_loop(&device, allocator);
    const VmaxFrameMemory uniforms = create_uniform_memory(allocator, loop.timeline);
    const VmaxBufferPool pool = create_result_pool(allocator);

    VmaxBufferRange results[FRAMES];
    for (uint32_t frame = 0; frame < FRAMES; ++frame) {
        const VkCommandBuffer commands = begin_frame(&loop);
        const VkBuffer scratch = create_scratch(allocator, loop.timeline);
        draw(commands, uniforms, frame, scratch);
        record_copy_barrier(commands);
        REQUIRE(vmaxAllocateRange(pool, FRAME_BYTES, 0, &results[frame]));
        const VkBufferCopy whole = {0, results[frame].offset, FRAME_BYTES};
        vkCmdCopyBuffer(commands, scratch, results[frame].buffer, 1, &whole);
        record_copy_barrier(commands);
        end_frame(&loop, commands);
    }
    wait_for_all_frames(&loop);

    bool passed = true;
    for (uint32_t frame = 0; frame < FRAMES; ++frame) {
        REQUIRE(vmaxInvalidateRange(pool, results[frame].handle));
        passed &= is_result_of(results[frame].pMappedData, frame);
        vmaxFreeRange(pool, results[frame].handle);
    }
    VmaTotalStatistics left;
    vmaCalculateStatistics(allocator, &left);
    printf("%d uniforms, %d ranges and %d scratch buffers left %u buffers behind\n",
           FRAMES * OBJECTS, FRAMES, FRAMES, left.total.statistics.allocationCount);
    passed &= left.total.statistics.allocationCount == 2;

    vmaxDestroyBufferPool(pool);
    vmaxDestroyFrameMemory(uniforms);
    destroy_frame_loop(&loop);
    vmaDestroyAllocator(allocator);
    return conclude(&device, passed);
}
