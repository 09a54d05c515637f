// Makes a texture and a mesh from data, changes a part of each, and reads both back.
#include <string.h>

#include "example.h"
#include "readback.h"

enum { SIDE = 256, PATCH = 16, VERTICES = 1000 };

static uint32_t pixels[SIDE][SIDE];
static float vertices[VERTICES][3];

static bool texture_arrives(VmaAllocator allocator, VmaxTransferContext transfers) {
    for (uint32_t i = 0; i < SIDE * SIDE; ++i) {
        pixels[i / SIDE][i % SIDE] = 0xFF000000 | i;
    }
    // With all its mip levels, and ready for whatever is submitted to the queue next.
    VmaxTexture texture;
    REQUIRE(vmaxCreateTexture(transfers, VK_FORMAT_R8G8B8A8_SRGB, SIDE, SIDE, pixels, sizeof pixels,
                              &texture));

    // Paint a square, and upload only that, from the middle of the picture.
    for (uint32_t y = 32; y < 32 + PATCH; ++y) {
        memset(&pixels[y][64], 0xFF, PATCH * sizeof(uint32_t));
    }
    const VmaxImageRegion square = {
        .sType = VMAX_STRUCTURE_TYPE_IMAGE_REGION,
        .flags = VMAX_REGION_GENERATE_MIPS_BIT,
        .image = texture.image,
        .pImageInfo = &texture.info,
        .offset = {64, 32},
        .extent = {PATCH, PATCH},
        .oldLayout = VK_IMAGE_LAYOUT_SHADER_READ_ONLY_OPTIMAL,
    };
    const VmaxPixels paint = {&pixels[32][64], PATCH * sizeof pixels[0],
                              .rowPitch = sizeof pixels[0]};
    REQUIRE(vmaxUploadImage(transfers, &square, &paint));

    const bool same = texture_holds(transfers, &texture, pixels, sizeof pixels);
    vmaDestroyImage(allocator, texture.image, texture.allocation);
    return same;
}

static bool mesh_arrives(VmaAllocator allocator, VmaxTransferContext transfers) {
    for (int i = 0; i < VERTICES * 3; ++i) {
        vertices[i / 3][i % 3] = (float)i;
    }
    const VkBufferCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
        .size = sizeof vertices,
        .usage = VK_BUFFER_USAGE_VERTEX_BUFFER_BIT | VK_BUFFER_USAGE_TRANSFER_SRC_BIT,
    };
    VkBuffer mesh;
    VmaAllocation allocation;
    REQUIRE(vmaxCreateBufferWithData(transfers, &info, NULL, vertices, &mesh, &allocation));

    // Zero the first ten vertices, by writing straight into staging memory.
    const VmaxBufferRegion region = {VMAX_STRUCTURE_TYPE_BUFFER_REGION, .buffer = mesh,
                                     .size = 10 * sizeof vertices[0]};
    VmaxUpload upload;
    void* staging;
    REQUIRE(vmaxBeginBufferUpload(transfers, &region, &upload, &staging));
    memset(staging, 0, region.size);
    REQUIRE(vmaxEndUpload(upload));
    REQUIRE(vmaxSubmitTransfers(transfers, VK_NULL_HANDLE, 0, NULL));

    memset(vertices, 0, region.size);
    const bool same = buffer_holds(transfers, mesh, vertices, sizeof vertices);
    vmaDestroyBuffer(allocator, mesh, allocation);
    return same;
}

int main(void) {
    Device device = open_device();
    const VmaAllocatorCreateInfo allocator_create_info = allocator_info(&device);
    VmaAllocator allocator;
    REQUIRE(vmaCreateAllocator(&allocator_create_info, &allocator));

    const VmaxTransferContextCreateInfo info = {
        .sType = VMAX_STRUCTURE_TYPE_TRANSFER_CONTEXT_CREATE_INFO,
        .queueFamilyIndex = device.general.family,
        .queue = device.general.queue,
    };
    VmaxTransferContext transfers;
    REQUIRE(vmaxCreateTransferContext(allocator, &info, &transfers));

    const bool passed = texture_arrives(allocator, transfers) && mesh_arrives(allocator, transfers);

    VmaxTransferStatistics statistics;
    vmaxGetTransferStatistics(transfers, &statistics);
    printf("%llu bytes written directly, %llu staged, %llu read back\n",
           (unsigned long long)statistics.directBytes, (unsigned long long)statistics.stagedBytes,
           (unsigned long long)statistics.readBytes);

    vmaxDestroyTransferContext(transfers);
    vmaDestroyAllocator(allocator);
    return conclude(&device, passed);
}
