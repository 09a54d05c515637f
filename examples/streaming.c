// Streams a large texture through a small ring, a little in every frame, and reads it back. The
// texture is movable, so it is named by its allocation alone.
#include <string.h>

#include "frame_loop.h"

enum { SIDE = 1024, RING = 1 * MIB, PER_FRAME = 256 * KIB };

static uint32_t pixels[SIDE][SIDE];

static VmaxTransferContext create_transfers(VmaAllocator allocator, const FrameLoop* loop) {
    const VmaxTransferSettings settings = {
        .sType = VMAX_STRUCTURE_TYPE_TRANSFER_SETTINGS,
        .maxBytesPerRecording = PER_FRAME,
    };
    const VmaxTransferContextCreateInfo info = {
        .sType = VMAX_STRUCTURE_TYPE_TRANSFER_CONTEXT_CREATE_INFO,
        .pNext = &settings,
        .queueFamilyIndex = loop->device->general.family,
        .timeline = loop->timeline,
        .stagingSize = RING,
    };
    VmaxTransferContext transfers;
    REQUIRE(vmaxCreateTransferContext(allocator, &info, &transfers));
    return transfers;
}

static VmaAllocation create_texture(VmaAllocator allocator, VmaxDefragmenter defragmenter,
                                    VmaxTransferContext transfers) {
    const VkImageCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_IMAGE_CREATE_INFO,
        .imageType = VK_IMAGE_TYPE_2D,
        .format = VK_FORMAT_R8G8B8A8_UNORM,
        .extent = {SIDE, SIDE, 1},
        .mipLevels = 1,
        .arrayLayers = 1,
        .samples = VK_SAMPLE_COUNT_1_BIT,
        .usage = VK_IMAGE_USAGE_SAMPLED_BIT | VK_IMAGE_USAGE_TRANSFER_SRC_BIT |
                 VK_IMAGE_USAGE_TRANSFER_DST_BIT,
    };
    const VmaAllocationCreateInfo memory = {.usage = VMA_MEMORY_USAGE_AUTO};
    VkImage image;
    VmaAllocation allocation;
    REQUIRE(vmaCreateImage(allocator, &info, &memory, &image, &allocation, NULL));

    const VmaxImageRegion region = {
        .sType = VMAX_STRUCTURE_TYPE_IMAGE_REGION,
        .flags = VMAX_REGION_LASTING_DATA_BIT,
        .image = image,
        .pImageInfo = &info,
    };
    const VmaxPixels data = {.pData = pixels, .size = sizeof pixels};
    REQUIRE(vmaxUploadImage(transfers, &region, &data));

    // It will not move before that upload has brought it into this layout.
    const VmaxMovableInfo movable = {
        .sType = VMAX_STRUCTURE_TYPE_MOVABLE_INFO,
        .allocation = allocation,
        .image = image,
        .pImageInfo = &info,
        .imageLayout = VK_IMAGE_LAYOUT_SHADER_READ_ONLY_OPTIMAL,
    };
    REQUIRE(vmaxAddMovable(defragmenter, &movable));
    return allocation;
}

static void run_frame(const FrameLoop* loop, VmaxTransferContext transfers) {
    const VkCommandBuffer commands = begin_frame(loop);
    REQUIRE(vmaxRecordTransfers(transfers, commands));
    end_frame(loop, commands);
}

// Returns how many frames it took until the texture could be drawn.
static unsigned stream(const FrameLoop* loop, VmaxTransferContext transfers) {
    unsigned frames = 0;
    const VmaxTicket ticket = vmaxGetTicket(transfers);
    for (VmaxTicketState state = VMAX_TICKET_STATE_PENDING; state == VMAX_TICKET_STATE_PENDING;) {
        run_frame(loop, transfers);
        REQUIRE(vmaxPollTicket(transfers, ticket, &state));
        ++frames;
    }
    return frames;
}

static bool is_intact(const FrameLoop* loop, VmaxTransferContext transfers, VmaAllocation texture) {
    const VmaxImageRegion all = {VMAX_STRUCTURE_TYPE_IMAGE_REGION, .allocation = texture};
    VmaxReadback readback;
    REQUIRE(vmaxReadImage(transfers, &all, &readback));
    run_frame(loop, transfers);
    const void* data;
    REQUIRE(vmaxWaitReadback(readback, UINT64_MAX, &data, NULL));
    const bool same = memcmp(data, pixels, sizeof pixels) == 0;
    vmaxDestroyReadback(readback);
    return same;
}

int main(void) {
    Device device = open_device();
    const VmaAllocatorCreateInfo info = allocator_info(&device);
    VmaAllocator allocator;
    REQUIRE(vmaCreateAllocator(&info, &allocator));
    const FrameLoop loop = create_frame_loop(&device, allocator);
    const VmaxTransferContext transfers = create_transfers(allocator, &loop);
    const VmaxDefragmenterCreateInfo defragmenter_info = {
        .sType = VMAX_STRUCTURE_TYPE_DEFRAGMENTER_CREATE_INFO,
        .timeline = loop.timeline,
    };
    VmaxDefragmenter defragmenter;
    REQUIRE(vmaxCreateDefragmenter(allocator, &defragmenter_info, &defragmenter));

    for (uint32_t i = 0; i < SIDE * SIDE; ++i) {
        pixels[i / SIDE][i % SIDE] = i;
    }
    const VmaAllocation texture = create_texture(allocator, defragmenter, transfers);
    const unsigned frames = stream(&loop, transfers);
    VmaxTransferStatistics statistics;
    vmaxGetTransferStatistics(transfers, &statistics);
    printf("%.1f MiB passed %.1f MiB of staging memory in %u frames\n", in_mib(sizeof pixels),
           in_mib(statistics.stagingMemorySize), frames);
    const bool passed = frames == sizeof pixels / PER_FRAME &&
                        statistics.stagingMemorySize <= RING &&
                        is_intact(&loop, transfers, texture);

    REQUIRE(vmaxDestroyMovableLater(defragmenter, texture));
    wait_for_all_frames(&loop);
    vmaxDestroyDefragmenter(defragmenter);
    vmaxDestroyTransferContext(transfers);
    destroy_frame_loop(&loop);
    vmaDestroyAllocator(allocator);
    return conclude(&device, passed);
}
