// Automatic defragmentation: a level unloads 60% of its meshes, and the memory comes back over the
// next frames while the rest keep their contents.

#include "frame_loop.h"

enum { MESHES = 1500, LARGEST_MESH = 256 * KIB };

typedef struct Mesh {
    VkBuffer buffer;
    VmaAllocation allocation;
    VkDeviceSize size;
} Mesh;

static Mesh meshes[MESHES];

static VmaxDefragmenter create_defragmenter(VmaAllocator allocator, VmaxTimeline timeline) {
    const VmaxDefragmenterCreateInfo info = {
        .sType = VMAX_STRUCTURE_TYPE_DEFRAGMENTER_CREATE_INFO,
        .timeline = timeline,
        .maxBytesPerCall = 8 * MIB,
    };
    VmaxDefragmenter defragmenter;
    REQUIRE(vmaxCreateDefragmenter(allocator, &info, &defragmenter));
    return defragmenter;
}

static void load_mesh(VmaAllocator allocator, VmaxDefragmenter defragmenter, Mesh* mesh) {
    const VkBufferCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
        .size = mesh->size,
        .usage = VK_BUFFER_USAGE_VERTEX_BUFFER_BIT | VK_BUFFER_USAGE_TRANSFER_SRC_BIT |
                 VK_BUFFER_USAGE_TRANSFER_DST_BIT,
    };
    const VmaAllocationCreateInfo memory = {.usage = VMA_MEMORY_USAGE_AUTO, .pUserData = mesh};
    REQUIRE(vmaCreateBuffer(allocator, &info, &memory, &mesh->buffer, &mesh->allocation, NULL));
    const VmaxMovableInfo movable = {
        .sType = VMAX_STRUCTURE_TYPE_MOVABLE_INFO,
        .allocation = mesh->allocation,
        .buffer = mesh->buffer,
        .pBufferInfo = &info,
    };
    REQUIRE(vmaxAddMovable(defragmenter, &movable));
}

// An engine calls this at the start of every frame. Returns whether work is under way.
static bool defragment(VmaxDefragmenter defragmenter, VkCommandBuffer commands) {
    uint32_t count;
    const VmaxMove* moves;
    const VkResult result = vmaxDefragment(defragmenter, commands, &count, &moves);
    REQUIRE(result == VK_INCOMPLETE ? VK_SUCCESS : result);
    for (uint32_t i = 0; i < count; ++i) {
        Mesh* const mesh = moves[i].pUserData;
        mesh->buffer = moves[i].newBuffer;
    }
    return result == VK_INCOMPLETE;
}

// Reads a mesh back, and checks that every word is its index.
static bool is_intact(const FrameLoop* loop, VmaxBufferPool readback, uint32_t index) {
    VmaxBufferRange range;
    REQUIRE(vmaxAllocateRange(readback, meshes[index].size, 0, &range));
    const VkCommandBuffer commands = begin_frame(loop);
    const VkBufferCopy whole = {0, range.offset, range.size};
    vkCmdCopyBuffer(commands, meshes[index].buffer, range.buffer, 1, &whole);
    record_copy_barrier(commands);
    end_frame(loop, commands);
    wait_for_all_frames(loop);
    REQUIRE(vmaxInvalidateRange(readback, range.handle));
    bool intact = true;
    for (size_t word = 0; word < range.size / sizeof index; ++word) {
        intact &= ((const uint32_t*)range.pMappedData)[word] == index;
    }
    vmaxFreeRange(readback, range.handle);
    return intact;
}

static bool all_are_intact(const FrameLoop* loop, VmaAllocator allocator) {
    VmaxBufferPool readback = create_result_pool(allocator);
    bool intact = true;
    for (uint32_t i = 0; i < MESHES; ++i) {
        intact &= !meshes[i].allocation || is_intact(loop, readback, i);
    }
    vmaxDestroyBufferPool(readback);
    return intact;
}

// Prints what the allocator holds, and returns that divided by what is in use.
static double report(VmaAllocator allocator, const char* when) {
    VmaTotalStatistics all;
    vmaCalculateStatistics(allocator, &all);
    const VmaStatistics total = all.total.statistics;
    printf("%s: %.1f MiB of meshes in %.1f MiB of memory\n", when, in_mib(total.allocationBytes),
           in_mib(total.blockBytes));
    return (double)total.blockBytes / (double)total.allocationBytes;
}

int main(void) {
    Device device = open_device();
    const VmaAllocatorCreateInfo info = allocator_info(&device);
    VmaAllocator allocator;
    REQUIRE(vmaCreateAllocator(&info, &allocator));
    const FrameLoop loop = create_frame_loop(&device, allocator);
    const VmaxDefragmenter defragmenter = create_defragmenter(allocator, loop.timeline);

    VkCommandBuffer commands = begin_frame(&loop);
    for (uint32_t i = 0; i < MESHES; ++i) {
        meshes[i].size = KIB + i * 37 * KIB % LARGEST_MESH;
        load_mesh(allocator, defragmenter, &meshes[i]);
        vkCmdFillBuffer(commands, meshes[i].buffer, 0, VK_WHOLE_SIZE, i);
        if (i % 5 < 3) {
            REQUIRE(vmaxDestroyMovableLater(defragmenter, meshes[i].allocation));
            meshes[i].allocation = NULL;
        }
    }
    record_copy_barrier(commands);
    end_frame(&loop, commands);
    wait_for_all_frames(&loop);
    bool passed = report(allocator, "Before") > 2;

    int frames = 0;
    for (bool under_way = true; under_way; ++frames) {
        commands = begin_frame(&loop);
        under_way = defragment(defragmenter, commands);
        end_frame(&loop, commands);
    }
    printf("Defragmented for %d frames\n", frames);
    passed &= report(allocator, "After") < 1.1;
    passed &= all_are_intact(&loop, allocator);

    for (uint32_t i = 0; i < MESHES; ++i) {
        if (meshes[i].allocation) {
            REQUIRE(vmaxDestroyMovableLater(defragmenter, meshes[i].allocation));
        }
    }
    vmaxDestroyDefragmenter(defragmenter);
    destroy_frame_loop(&loop);
    vmaDestroyAllocator(allocator);
    return conclude(&device, passed);
}
