// Pictures in host memory: the assets, and the canvas that says what a frame should show.

#include "renderer.h"

uint32_t asset_texel(uint32_t asset, uint32_t x, uint32_t y) {
    return (y << 16 | x) * 0x9E3779B1U + asset;
}

void decode_asset(uint32_t asset, VkRect2D part, uint32_t* texels) {
    for (uint32_t y = 0; y < part.extent.height; ++y) {
        for (uint32_t x = 0; x < part.extent.width; ++x) {
            *texels++ = asset_texel(asset, part.offset.x + x, part.offset.y + y);
        }
    }
}

static uint32_t* row_of(Canvas* canvas, VkRect2D place, uint32_t y) {
    return &canvas->texels[(place.offset.y + y) * canvas->extent.width + place.offset.x];
}

void paint_asset(Canvas* canvas, VkRect2D place, uint32_t asset) {
    for (uint32_t y = 0; y < place.extent.height; ++y) {
        decode_asset(asset, (VkRect2D){{0, y}, {place.extent.width, 1}}, row_of(canvas, place, y));
    }
}

void paint_color(Canvas* canvas, VkRect2D place, uint32_t color) {
    for (uint32_t y = 0; y < place.extent.height; ++y) {
        for (uint32_t x = 0; x < place.extent.width; ++x) {
            row_of(canvas, place, y)[x] = color;
        }
    }
}
