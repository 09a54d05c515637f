// Reads a resource back from the GPU, and compares it with what it should hold.
#pragma once

#include <string.h>

#include "example.h"

// Waits for a readback, compares its data, and ends it.
static inline bool holds(VmaxReadback readback, const void* expected, size_t expected_size) {
    const void* data;
    size_t size;
    REQUIRE(vmaxWaitReadback(readback, UINT64_MAX, &data, &size));
    const bool same = size == expected_size && memcmp(data, expected, size) == 0;
    vmaxDestroyReadback(readback);
    return same;
}

static inline bool buffer_holds(VmaxTransferContext transfers, VkBuffer buffer,
                                const void* expected, size_t size) {
    const VmaxBufferRegion all = {VMAX_STRUCTURE_TYPE_BUFFER_REGION, .buffer = buffer,
                                  .size = size};
    VmaxReadback readback;
    REQUIRE(vmaxReadBuffer(transfers, &all, &readback));
    return holds(readback, expected, size);
}

static inline bool texture_holds(VmaxTransferContext transfers, const VmaxTexture* texture,
                                 const void* expected, size_t size) {
    const VmaxImageRegion top_level = {
        .sType = VMAX_STRUCTURE_TYPE_IMAGE_REGION,
        .image = texture->image,
        .pImageInfo = &texture->info,
        .oldLayout = VK_IMAGE_LAYOUT_SHADER_READ_ONLY_OPTIMAL,
    };
    VmaxReadback readback;
    REQUIRE(vmaxReadImage(transfers, &top_level, &readback));
    return holds(readback, expected, size);
}
