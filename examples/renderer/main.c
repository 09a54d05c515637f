// A headless renderer that uses every service on one timeline, in a heap of 64 MiB. It loads twice
// that, unloads most of it and is resized twice, and every frame is read back and checked.

#include "renderer.h"

#include <string.h>

// What happens in which frame.
enum { GROW_AT = 40, UNLOAD_AT = 64, SHRINK_AT = 80 };
static const VkExtent2D SMALL = {480, 270}, LARGE = {MAX_WIDTH, MAX_HEIGHT};
static const VkDeviceSize HEAP_LIMIT = 64 * MIB;

static Gpu gpu;
static Frame frames[FRAMES_IN_FLIGHT];
static uint32_t right_pictures, moved_sprites, evicted_regions;

static void create_allocator(void) {
    VkDeviceSize limits[VK_MAX_MEMORY_HEAPS];
    for (uint32_t i = 0; i < gpu.device.memory.memoryHeapCount; ++i) {
        limits[i] = HEAP_LIMIT;
    }
    VmaAllocatorCreateInfo info = allocator_info(&gpu.device);
    info.pHeapSizeLimit = limits;
    // The driver's figure for what is in use would drown so small a heap.
    info.flags &= ~VMA_ALLOCATOR_CREATE_EXT_MEMORY_BUDGET_BIT;
    REQUIRE(vmaCreateAllocator(&info, &gpu.allocator));
}

static void start(void) {
    create_allocator();
    gpu.loop = create_frame_loop(&gpu.device, gpu.allocator);
    const VmaxTransferContextCreateInfo transfer_info = {
        .sType = VMAX_STRUCTURE_TYPE_TRANSFER_CONTEXT_CREATE_INFO,
        .queueFamilyIndex = gpu.device.general.family,
        .timeline = gpu.loop.timeline,
        .stagingSize = 8 * MIB,
    };
    REQUIRE(vmaxCreateTransferContext(gpu.allocator, &transfer_info, &gpu.transfers));
    create_passes(&gpu);
    create_terrain(&gpu);
    create_hud(&gpu);
    create_sprites(&gpu);
    const VkSemaphoreCreateInfo semaphore = {.sType = VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO};
    for (Frame* frame = frames; frame < frames + FRAMES_IN_FLIGHT; ++frame) {
        REQUIRE(vkCreateSemaphore(gpu.device.device, &semaphore, NULL, &frame->tiles_bound));
    }
}

// The GPU must be done. Services go first, then their timeline, then the allocator.
static void stop(void) {
    for (Frame* frame = frames; frame < frames + FRAMES_IN_FLIGHT; ++frame) {
        vkDestroySemaphore(gpu.device.device, frame->tiles_bound, NULL);
    }
    destroy_sprites(&gpu);
    destroy_hud();
    destroy_terrain();
    destroy_passes(&gpu);
    vmaxDestroyTransferContext(gpu.transfers);
    destroy_frame_loop(&gpu.loop);
    vmaDestroyAllocator(gpu.allocator);
}

// Holds what a completed frame drew, if it drew anything, against what it meant to.
static void check_picture(Frame* frame) {
    if (frame->picture) {
        const void* texels;
        size_t size;
        REQUIRE(vmaxPollReadback(frame->picture, &texels, &size));
        const VkExtent2D extent = frame->expected.extent;
        right_pictures += size == extent.width * extent.height * sizeof(uint32_t) &&
                          memcmp(texels, frame->expected.texels, size) == 0;
        vmaxDestroyReadback(frame->picture);
        frame->picture = NULL;
    }
}

static void update_world(Frame* frame) {
    const uint32_t number = frame->number;
    frame->expected.extent = number >= GROW_AT && number < SHRINK_AT ? LARGE : SMALL;
    if (number == 0 || number == GROW_AT || number == SHRINK_AT) {
        resize_targets(&gpu, frame->expected.extent);
    }
    if (number < UNLOAD_AT) {
        load_sprites(&gpu);
    } else if (number == UNLOAD_AT) {
        unload_most_sprites();
    }
    update_hud(&gpu, frame);
    evicted_regions += stream_terrain(&gpu, frame);
}

static void render(Frame* frame) {
    frame->commands = begin_frame(&gpu.loop);
    check_picture(frame);
    vmaSetCurrentFrameIndex(gpu.allocator, frame->number);
    update_world(frame);

    // A resource whose upload is pending would not move in this frame.
    REQUIRE(vmaxRecordTransfers(gpu.transfers, frame->commands));
    moved_sprites += defragment_sprites(frame->commands);

    const VmaxImageRegion picture = record_passes(frame);
    REQUIRE(vmaxReadImage(gpu.transfers, &picture, &frame->picture));
    REQUIRE(vmaxRecordTransfers(gpu.transfers, frame->commands));
    end_frame_after(&gpu.loop, frame->commands, frame->tiles_bound);
}

// Prints what the allocator holds, and returns it.
static VkDeviceSize report(const char* when) {
    VmaTotalStatistics all;
    vmaCalculateStatistics(gpu.allocator, &all);
    printf("%s: %.1f MiB in use, in %.1f MiB of memory\n", when,
           in_mib(all.total.statistics.allocationBytes), in_mib(all.total.statistics.blockBytes));
    return all.total.statistics.blockBytes;
}

static void play(uint32_t first, uint32_t end) {
    for (uint32_t number = first; number < end; ++number) {
        Frame* frame = &frames[number % FRAMES_IN_FLIGHT];
        frame->number = number;
        render(frame);
    }
}

int main(void) {
    gpu.device = open_device();
    if (!gpu.device.features.core.sparseResidencyImage2D) {
        puts("The device has no sparse images.");
        device_close(&gpu.device);
        return DEVICE_EXIT_SKIPPED;
    }
    start();
    play(0, UNLOAD_AT);
    const VkDeviceSize when_full = report("Loaded");
    play(UNLOAD_AT, FRAME_COUNT);
    wait_for_all_frames(&gpu.loop);
    const VkDeviceSize at_the_end = report("Unloaded and defragmented");
    for (Frame* frame = frames; frame < frames + FRAMES_IN_FLIGHT; ++frame) {
        check_picture(frame);
    }

    const VkDeviceSize saved = target_statistics().savedBytes;
    printf("The budget evicted %u sprites, the defragmenter moved %u, the pager evicted %u regions "
           "and aliasing saved %llu KiB.\n",
           evicted_sprites(), moved_sprites, evicted_regions, saved / KIB);
    printf("%u of %d pictures were right.\n", right_pictures, FRAME_COUNT);
    const bool all_took_part = evicted_sprites() && moved_sprites && evicted_regions && saved;
    stop();
    return conclude(&gpu.device,
                    right_pictures == FRAME_COUNT && all_took_part && at_the_end < when_full);
}
