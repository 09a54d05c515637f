// Sends data to the GPU in the two usual ways, and has the GPU copy it back:
//
//     host -> staging buffer -> mesh, texture -> readback buffer -> host
//     host -> uniform buffer ------------------> readback buffer -> host

#include <stddef.h>
#include <stdio.h>
#include <string.h>

#include "resources.h"

enum { GRID_SIDE = 64, TEXTURE_SIDE = 256 };

// The staging and readback buffers are laid out like this too.
typedef struct Content {
    uint32_t texels[TEXTURE_SIDE][TEXTURE_SIDE];
    float vertices[GRID_SIDE][GRID_SIDE][3];
    float transform[4][4];
} Content;

typedef struct Resources {
    Buffer staging, mesh, uniforms, readback;
    Image texture;
} Resources;

static Content sent, received;

static void make_content(Content* content) {
    for (uint32_t y = 0; y < TEXTURE_SIDE; ++y) {
        for (uint32_t x = 0; x < TEXTURE_SIDE; ++x) {
            content->texels[y][x] = 0xff000000u | (x ^ y) << 16 | y << 8 | x;
        }
    }
    for (int z = 0; z < GRID_SIDE; ++z) {
        for (int x = 0; x < GRID_SIDE; ++x) {
            const float position[3] = {(float)x, (float)(x * z % 7), (float)z};
            memcpy(content->vertices[z][x], position, sizeof position);
        }
    }
    for (int i = 0; i < 4; ++i) {
        content->transform[i][i] = 1.0f;
    }
}

static Resources create_resources(VmaAllocator allocator) {
    const VkBufferUsageFlags source = VK_BUFFER_USAGE_TRANSFER_SRC_BIT;
    const VkBufferUsageFlags target = VK_BUFFER_USAGE_TRANSFER_DST_BIT;
    return (Resources){
        .staging = create_buffer(allocator, offsetof(Content, transform), source, HOST_WRITES),
        .mesh = create_buffer(allocator, sizeof sent.vertices,
                              VK_BUFFER_USAGE_VERTEX_BUFFER_BIT | source | target, HOST_NEVER),
        .uniforms = create_buffer(allocator, sizeof sent.transform,
                                  VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT | source, HOST_WRITES),
        .readback = create_buffer(allocator, sizeof(Content), target, HOST_READS),
        .texture = create_texture(allocator, TEXTURE_SIDE),
    };
}

static void destroy_resources(VmaAllocator allocator, const Resources* resources) {
    destroy_buffer(allocator, &resources->staging);
    destroy_buffer(allocator, &resources->mesh);
    destroy_buffer(allocator, &resources->uniforms);
    destroy_buffer(allocator, &resources->readback);
    destroy_image(allocator, &resources->texture);
}

// Orders later copies after earlier ones, and changes the texture's layout between them.
static void transfer_barrier(VkCommandBuffer commands, VkImage texture, VkImageLayout from,
                             VkImageLayout to) {
    const VkMemoryBarrier memory = {
        .sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER,
        .srcAccessMask = VK_ACCESS_TRANSFER_WRITE_BIT,
        .dstAccessMask = VK_ACCESS_TRANSFER_READ_BIT | VK_ACCESS_TRANSFER_WRITE_BIT,
    };
    const VkImageMemoryBarrier image = {
        .sType = VK_STRUCTURE_TYPE_IMAGE_MEMORY_BARRIER,
        .srcAccessMask = memory.srcAccessMask,
        .dstAccessMask = memory.dstAccessMask,
        .oldLayout = from,
        .newLayout = to,
        .srcQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED,
        .dstQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED,
        .image = texture,
        .subresourceRange = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 0, 1},
    };
    vkCmdPipelineBarrier(commands, VK_PIPELINE_STAGE_TRANSFER_BIT, VK_PIPELINE_STAGE_TRANSFER_BIT,
                         0, 1, &memory, 0, NULL, 1, &image);
}

static void record_copies(VkCommandBuffer commands, const Resources* resources) {
    const VkImageLayout writable = VK_IMAGE_LAYOUT_TRANSFER_DST_OPTIMAL;
    const VkImageLayout readable = VK_IMAGE_LAYOUT_TRANSFER_SRC_OPTIMAL;
    const VkBuffer staging = resources->staging.handle;
    const VkBuffer readback = resources->readback.handle;
    const VkImage texture = resources->texture.handle;
    const VkBufferImageCopy texels = {
        .bufferOffset = offsetof(Content, texels),
        .imageSubresource = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 0, 1},
        .imageExtent = {TEXTURE_SIDE, TEXTURE_SIDE, 1},
    };
    const VkBufferCopy mesh_in = {offsetof(Content, vertices), 0, sizeof sent.vertices};
    const VkBufferCopy mesh_out = {0, offsetof(Content, vertices), sizeof sent.vertices};
    const VkBufferCopy uniforms_out = {0, offsetof(Content, transform), sizeof sent.transform};

    transfer_barrier(commands, texture, VK_IMAGE_LAYOUT_UNDEFINED, writable);
    vkCmdCopyBuffer(commands, staging, resources->mesh.handle, 1, &mesh_in);
    vkCmdCopyBufferToImage(commands, staging, texture, writable, 1, &texels);

    transfer_barrier(commands, texture, writable, readable);
    vkCmdCopyBuffer(commands, resources->mesh.handle, readback, 1, &mesh_out);
    vkCmdCopyImageToBuffer(commands, texture, readable, readback, 1, &texels);
    vkCmdCopyBuffer(commands, resources->uniforms.handle, readback, 1, &uniforms_out);
}

static bool report(const char* what, const VmaAllocationInfo* info, size_t offset, size_t size) {
    const bool same = memcmp((char*)&sent + offset, (char*)&received + offset, size) == 0;
    printf("  %-27s %6zu bytes in memory type %u, read back %s\n", what, size, info->memoryType,
           same ? "unchanged" : "CHANGED");
    return same;
}

bool make_round_trip(const Device* device, VmaAllocator allocator) {
    make_content(&sent);
    const Resources resources = create_resources(allocator);

    // One call maps, copies, flushes and unmaps.
    REQUIRE(vmaCopyMemoryToAllocation(allocator, &sent, resources.staging.allocation, 0,
                                      offsetof(Content, transform)));

    // The same steps by hand, as for data that is written in place.
    void* mapped;
    REQUIRE(vmaMapMemory(allocator, resources.uniforms.allocation, &mapped));
    memcpy(mapped, sent.transform, sizeof sent.transform);
    REQUIRE(vmaFlushAllocation(allocator, resources.uniforms.allocation, 0, VK_WHOLE_SIZE));
    vmaUnmapMemory(allocator, resources.uniforms.allocation);

    VkCommandBuffer commands = device_begin(device, &device->general);
    record_copies(commands, &resources);
    device_submit_and_wait(device, &device->general, commands);
    REQUIRE(vmaCopyAllocationToMemory(allocator, resources.readback.allocation, 0, &received,
                                      sizeof received));

    puts("\nTo the GPU and back");
    bool same = report("mesh, staged:", &resources.mesh.info, offsetof(Content, vertices),
                       sizeof sent.vertices);
    same &= report("texture, staged:", &resources.texture.info, offsetof(Content, texels),
                   sizeof sent.texels);
    same &= report("uniforms, written directly:", &resources.uniforms.info,
                   offsetof(Content, transform), sizeof sent.transform);

    destroy_resources(allocator, &resources);
    return same;
}
