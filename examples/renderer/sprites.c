// A cache of textures that outgrows its heap. The budget callback evicts from it, and the
// defragmenter closes the gaps that unloading leaves.

#include "renderer.h"

enum { SIDE = 256, LOADS_PER_FRAME = 8, MAX_SPRITES = FRAME_COUNT * LOADS_PER_FRAME };
enum { SHOWN_SIDE = 16, SHOWN_COLUMNS = 24, SHOWN_TOP = 40 };

typedef struct Sprite {
    VkImage image; // Null once it has been evicted or unloaded.
    VmaAllocation allocation;
    uint64_t busy_until; // The last step that uploads, moves or draws it.
} Sprite;

static VmaxTimeline timeline;
static VmaxDefragmenter defragmenter;
static VmaPool pool;
static uint32_t sprite_heap;
static Sprite sprites[MAX_SPRITES];
static uint32_t loaded, evicted;

static VkImageCreateInfo sprite_info(void) {
    return image_info_2d(COLOR_FORMAT, (VkExtent2D){SIDE, SIDE},
                         VK_IMAGE_USAGE_TRANSFER_SRC_BIT | VK_IMAGE_USAGE_TRANSFER_DST_BIT);
}

// Any service may call this, from inside any call that needs memory. It destroys at once, since
// what is destroyed "later" waits for the open step and cannot help the request.
static VkBool32 VKAPI_PTR evict_sprites(VmaAllocator allocator, const VmaxBudgetEvent* event,
                                        void* user_data) {
    (void)user_data;
    if (event->heapIndex != sprite_heap) {
        return VK_FALSE;
    }
    if (event->pressure == VMAX_BUDGET_PRESSURE_EXHAUSTED) {
        REQUIRE(vmaxWaitTimeline(timeline, vmaxGetOpenStep(timeline) - 1, UINT64_MAX));
    }
    uint64_t completed;
    REQUIRE(vmaxPollTimeline(timeline, &completed));
    VkDeviceSize freed = 0;
    for (Sprite* sprite = sprites; sprite < sprites + loaded && freed < event->bytesToFree;
         ++sprite) {
        if (sprite->image && sprite->busy_until <= completed) {
            REQUIRE(vmaxRemoveMovable(defragmenter, sprite->allocation));
            vmaDestroyImage(allocator, sprite->image, sprite->allocation);
            sprite->image = VK_NULL_HANDLE;
            freed += SIDE * SIDE * sizeof(uint32_t);
            ++evicted;
        }
    }
    return freed > 0;
}

// In a default pool, the other services' memory would hold blocks that are otherwise empty.
static void create_pool(const Gpu* gpu) {
    const VkImageCreateInfo image_info = sprite_info();
    const VmaAllocationCreateInfo memory = {.usage = VMA_MEMORY_USAGE_AUTO};
    VmaPoolCreateInfo info = {.blockSize = 4 * MIB};
    REQUIRE(vmaFindMemoryTypeIndexForImageInfo(gpu->allocator, &image_info, &memory,
                                               &info.memoryTypeIndex));
    REQUIRE(vmaCreatePool(gpu->allocator, &info, &pool));
    sprite_heap = gpu->device.memory.memoryTypes[info.memoryTypeIndex].heapIndex;
}

void create_sprites(const Gpu* gpu) {
    timeline = gpu->loop.timeline;
    create_pool(gpu);
    const VmaxDefragmenterCreateInfo info = {
        .sType = VMAX_STRUCTURE_TYPE_DEFRAGMENTER_CREATE_INFO,
        .timeline = timeline,
        .pool = pool,
        .maxBytesPerCall = 2 * MIB,
        .maxMicrosecondsPerCall = UINT32_MAX, // A slow machine is to get as far as a fast one.
    };
    REQUIRE(vmaxCreateDefragmenter(gpu->allocator, &info, &defragmenter));
    const VmaxBudgetCallbackInfo callback = {
        .sType = VMAX_STRUCTURE_TYPE_BUDGET_CALLBACK_INFO,
        .pfnCallback = evict_sprites,
    };
    REQUIRE(vmaxSetBudgetCallback(gpu->allocator, &callback));
}

static void load_sprite(const Gpu* gpu, uint32_t asset) {
    static uint32_t texels[SIDE * SIDE];
    decode_asset(asset, (VkRect2D){.extent = {SIDE, SIDE}}, texels);
    Sprite* sprite = &sprites[asset];
    const VkImageCreateInfo info = sprite_info();
    // Without AUTO, a sprite in host-visible memory would count as mappable, and stay put.
    const VmaAllocationCreateInfo memory = {
        .usage = VMA_MEMORY_USAGE_AUTO,
        .pool = pool,
        .pUserData = sprite,
    };
    const VmaxImageContents contents = {
        .sType = VMAX_STRUCTURE_TYPE_IMAGE_CONTENTS,
        .pixels = {.pData = texels, .size = sizeof texels},
        .layout = VK_IMAGE_LAYOUT_TRANSFER_SRC_OPTIMAL,
    };
    REQUIRE(vmaxCreateImageWithData(gpu->transfers, &info, &memory, &contents, &sprite->image,
                                    &sprite->allocation));
    sprite->busy_until = vmaxGetOpenStep(timeline);

    const VmaxMovableInfo movable = {
        .sType = VMAX_STRUCTURE_TYPE_MOVABLE_INFO,
        .allocation = sprite->allocation,
        .image = sprite->image,
        .pImageInfo = &info,
        .imageLayout = contents.layout,
    };
    REQUIRE(vmaxAddMovable(defragmenter, &movable));
}

void load_sprites(const Gpu* gpu) {
    for (uint32_t i = 0; i < LOADS_PER_FRAME; ++i, ++loaded) {
        load_sprite(gpu, loaded);
    }
}

static void unload(Sprite* sprite) {
    if (sprite->image) {
        REQUIRE(vmaxDestroyMovableLater(defragmenter, sprite->allocation));
        sprite->image = VK_NULL_HANDLE;
    }
}

void unload_most_sprites(void) {
    for (uint32_t i = 0; i < loaded; ++i) {
        if (i % 4 != 0) {
            unload(&sprites[i]);
        }
    }
}

uint32_t defragment_sprites(VkCommandBuffer commands) {
    uint32_t count;
    const VmaxMove* moves;
    const VkResult result = vmaxDefragment(defragmenter, commands, &count, &moves);
    REQUIRE(result == VK_INCOMPLETE ? VK_SUCCESS : result);
    for (uint32_t i = 0; i < count; ++i) {
        Sprite* sprite = moves[i].pUserData;
        sprite->image = moves[i].newImage;
        sprite->busy_until = vmaxGetOpenStep(timeline);
    }
    return count;
}

// Shows a corner of the newest sprites.
void draw_sprites(Frame* frame, VkImage target) {
    uint32_t shown = 0;
    for (uint32_t asset = loaded; asset-- > 0 && shown < 2 * SHOWN_COLUMNS;) {
        Sprite* sprite = &sprites[asset];
        if (sprite->image) {
            const VkRect2D place = {
                {shown % SHOWN_COLUMNS * SHOWN_SIDE,
                 SHOWN_TOP + shown / SHOWN_COLUMNS * SHOWN_SIDE},
                {SHOWN_SIDE, SHOWN_SIDE},
            };
            copy_image(frame->commands, sprite->image, (VkOffset2D){0, 0}, target, place);
            paint_asset(&frame->expected, place, asset);
            sprite->busy_until = vmaxGetOpenStep(timeline);
            ++shown;
        }
    }
}

uint32_t evicted_sprites(void) {
    return evicted;
}

void destroy_sprites(const Gpu* gpu) {
    REQUIRE(vmaxSetBudgetCallback(gpu->allocator, NULL));
    for (uint32_t i = 0; i < loaded; ++i) {
        unload(&sprites[i]);
    }
    vmaxDestroyDefragmenter(defragmenter);
    // The pool must be empty, so end the step that the sprites wait for. It has no work.
    REQUIRE(vmaxEndStep(timeline, NULL, NULL));
    vmaDestroyPool(gpu->allocator, pool);
}
