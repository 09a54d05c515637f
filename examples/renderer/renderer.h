// What the renderer's parts share. There are no shaders: each part draws with copies and clears,
// and paints what it means to draw on a canvas in host memory, to hold the GPU's picture against.
#pragma once

#include "../frame_loop.h"

#define COLOR_FORMAT VK_FORMAT_R8G8B8A8_UNORM
#define COLOR_LAYER ((VkImageSubresourceLayers){VK_IMAGE_ASPECT_COLOR_BIT, 0, 0, 1})

enum { MAX_WIDTH = 640, MAX_HEIGHT = 360 };

typedef struct Gpu {
    Device device;
    VmaAllocator allocator;
    FrameLoop loop; // Its timeline serves every service.
    VmaxTransferContext transfers;
} Gpu;

// ---- canvas.c: pictures in host memory ----

typedef struct Canvas {
    VkExtent2D extent;
    uint32_t texels[MAX_WIDTH * MAX_HEIGHT];
} Canvas;

// Stands for what an engine would load from disk: a different picture for each `asset`.
uint32_t asset_texel(uint32_t asset, uint32_t x, uint32_t y);
// Writes a part of an asset as rows without gaps.
void decode_asset(uint32_t asset, VkRect2D part, uint32_t* texels);
void paint_asset(Canvas* canvas, VkRect2D place, uint32_t asset);
void paint_color(Canvas* canvas, VkRect2D place, uint32_t color);

typedef struct Frame {
    uint32_t number;
    VkCommandBuffer commands;
    VkSemaphore tiles_bound;
    VmaxReadback picture;
    Canvas expected;
} Frame;

// ---- passes.c: the frame graph, on the aliasing planner ----

void create_passes(const Gpu* gpu);
void resize_targets(const Gpu* gpu, VkExtent2D extent);
// Returns the finished picture, which stays until the next frame's first pass.
VmaxImageRegion record_passes(Frame* frame);
VmaxAliasingStatistics target_statistics(void);
void destroy_passes(const Gpu* gpu);

// ---- images.c: shorthand for Vulkan ----

VkImageCreateInfo image_info_2d(VkFormat format, VkExtent2D extent, VkImageUsageFlags usage);
void change_layout(VkCommandBuffer commands, VkImage image, VkImageLayout from, VkImageLayout to);
// These two write `place` in an image that has the layout TRANSFER_DST_OPTIMAL.
void copy_image(VkCommandBuffer commands, VkImage source, VkOffset2D corner, VkImage target,
                VkRect2D place);
void copy_range(VkCommandBuffer commands, const VmaxBufferRange* source, VkImage target,
                VkRect2D place);

// ---- terrain.c: a sparse texture ----

void create_terrain(const Gpu* gpu);
// Binds and uploads the tiles that the frame sees. Returns how many regions that evicted.
uint32_t stream_terrain(const Gpu* gpu, const Frame* frame);
// Draws at half the frame's size, and paints at its full size.
void draw_terrain(Frame* frame, VkImage target);
void destroy_terrain(void);

// ---- sprites.c: a cache of textures, kept by the budget callback and the defragmenter ----

enum { FRAME_COUNT = 96 };

void create_sprites(const Gpu* gpu);
void load_sprites(const Gpu* gpu);
void unload_most_sprites(void);
// Returns how many moved.
uint32_t defragment_sprites(VkCommandBuffer commands);
void draw_sprites(Frame* frame, VkImage target);
uint32_t evicted_sprites(void);
void destroy_sprites(const Gpu* gpu);

// ---- hud.c: buffer ranges and per-frame memory ----

void create_hud(const Gpu* gpu);
void update_hud(const Gpu* gpu, const Frame* frame);
void draw_hud(Frame* frame, VkImage target);
void destroy_hud(void);
