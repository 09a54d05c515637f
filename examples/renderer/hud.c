// Labels last some frames, and live in buffer ranges. The ticker changes in every frame, and lives
// in per-frame memory.

#include "renderer.h"

enum { LABELS = 6, LABEL_WIDTH = 64, TICKER_WIDTH = 400, LINE_HEIGHT = 16 };
enum { LABEL_ASSETS = 0x1A000000, TICKER_ASSETS = 0x71000000 };

typedef struct Label {
    uint32_t asset;
    VkRect2D place;
    VmaxBufferRange range;
} Label;

static VmaxBufferPool label_memory;
static VmaxFrameMemory ticker_memory;
static Label labels[LABELS];

void create_hud(const Gpu* gpu) {
    const VmaxBufferPoolCreateInfo pool_info = {
        .sType = VMAX_STRUCTURE_TYPE_BUFFER_POOL_CREATE_INFO,
        .timeline = gpu->loop.timeline,
        .usage = VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT,
    };
    REQUIRE(vmaxCreateBufferPool(gpu->allocator, &pool_info, &label_memory));
    const VmaxFrameMemoryCreateInfo frame_info = {
        .sType = VMAX_STRUCTURE_TYPE_FRAME_MEMORY_CREATE_INFO,
        .timeline = gpu->loop.timeline,
        .usage = VK_BUFFER_USAGE_TRANSFER_SRC_BIT,
    };
    REQUIRE(vmaxCreateFrameMemory(gpu->allocator, &frame_info, &ticker_memory));
}

// Replaces one label, whose old range the last frame may still be reading.
void update_hud(const Gpu* gpu, const Frame* frame) {
    const uint32_t slot = frame->number % LABELS;
    const VkExtent2D extent = {LABEL_WIDTH - frame->number % 32, LINE_HEIGHT};
    Label* label = &labels[slot];
    label->asset = LABEL_ASSETS + frame->number;
    label->place = (VkRect2D){{slot * LABEL_WIDTH, 0}, extent};
    uint32_t texels[LABEL_WIDTH * LINE_HEIGHT];
    decode_asset(label->asset, (VkRect2D){.extent = extent}, texels);
    const VkDeviceSize size = extent.width * extent.height * sizeof *texels;

    REQUIRE(vmaxFreeRangeLater(label_memory, label->range.handle));
    REQUIRE(vmaxAllocateRange(label_memory, size, 0, &label->range));
    const VmaxBufferRegion region = {
        .sType = VMAX_STRUCTURE_TYPE_BUFFER_REGION,
        .buffer = label->range.buffer,
        .offset = label->range.offset,
        .size = size,
    };
    REQUIRE(vmaxUploadBuffer(gpu->transfers, &region, texels));
}

void draw_hud(Frame* frame, VkImage target) {
    for (const Label* label = labels; label < labels + LABELS && label->range.handle; ++label) {
        copy_range(frame->commands, &label->range, target, label->place);
        paint_asset(&frame->expected, label->place, label->asset);
    }

    const uint32_t asset = TICKER_ASSETS + frame->number;
    const VkRect2D place = {{0, LINE_HEIGHT}, {TICKER_WIDTH, LINE_HEIGHT}};
    VmaxBufferRange ticker;
    REQUIRE(vmaxAllocateFrameRange(ticker_memory, TICKER_WIDTH * LINE_HEIGHT * sizeof(uint32_t), 0,
                                   &ticker));
    decode_asset(asset, (VkRect2D){.extent = place.extent}, ticker.pMappedData);
    copy_range(frame->commands, &ticker, target, place);
    paint_asset(&frame->expected, place, asset);
}

void destroy_hud(void) {
    for (uint32_t i = 0; i < LABELS; ++i) {
        vmaxFreeRange(label_memory, labels[i].range.handle);
    }
    vmaxDestroyBufferPool(label_memory);
    vmaxDestroyFrameMemory(ticker_memory);
}
