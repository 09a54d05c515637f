// The memory of a textured square, from the allocator's creation to its destruction.
// docs/getting-started.md explains each step. At the end, the GPU reads everything back.

#include "example.h"
#include "readback.h"

enum { SIDE = 64 };

// Each vertex has a position and a texture coordinate.
static const float VERTICES[4][4] = {{-1, -1, 0, 0}, {1, -1, 1, 0}, {1, 1, 1, 1}, {-1, 1, 0, 1}};
static const uint16_t INDICES[6] = {0, 1, 2, 2, 3, 0};
static const float TRANSFORM[4][4] = {{1, 0, 0, 0}, {0, 1, 0, 0}, {0, 0, 1, 0}, {0, 0, 0, 1}};
static uint32_t pixels[SIDE][SIDE];

typedef struct Buffer {
    VkBuffer handle;
    VmaAllocation allocation;
} Buffer;

static VmaAllocator create_allocator(const Device* device) {
    const VmaVulkanFunctions functions = {
        .vkGetInstanceProcAddr = vkGetInstanceProcAddr,
        .vkGetDeviceProcAddr = vkGetDeviceProcAddr,
    };
    const VmaAllocatorCreateInfo info = {
        .instance = device->instance,
        .physicalDevice = device->physical_device,
        .device = device->device,
        .vulkanApiVersion = device->api_version,
        .pVulkanFunctions = &functions,
    };
    VmaAllocator allocator;
    REQUIRE(vmaCreateAllocator(&info, &allocator));
    return allocator;
}

static Buffer create_uniforms(VmaAllocator allocator) {
    const VkBufferCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
        .size = sizeof TRANSFORM,
        .usage = VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT | VK_BUFFER_USAGE_TRANSFER_SRC_BIT,
    };
    const VmaAllocationCreateInfo memory = {
        .usage = VMA_MEMORY_USAGE_AUTO,
        .flags = VMA_ALLOCATION_CREATE_HOST_ACCESS_SEQUENTIAL_WRITE_BIT,
    };
    Buffer uniforms;
    REQUIRE(
        vmaCreateBuffer(allocator, &info, &memory, &uniforms.handle, &uniforms.allocation, NULL));
    return uniforms;
}

static VmaxTransferContext create_transfers(VmaAllocator allocator, const Device* device) {
    const VmaxTransferContextCreateInfo info = {
        .sType = VMAX_STRUCTURE_TYPE_TRANSFER_CONTEXT_CREATE_INFO,
        .queueFamilyIndex = device->general.family,
        .queue = device->general.queue,
    };
    VmaxTransferContext transfers;
    REQUIRE(vmaxCreateTransferContext(allocator, &info, &transfers));
    return transfers;
}

static Buffer upload(VmaxTransferContext transfers, VkBufferUsageFlags usage, const void* data,
                     VkDeviceSize size) {
    const VkBufferCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
        .size = size,
        .usage = usage | VK_BUFFER_USAGE_TRANSFER_SRC_BIT,
    };
    Buffer made;
    REQUIRE(vmaxCreateBufferWithData(transfers, &info, NULL, data, &made.handle, &made.allocation));
    return made;
}

static void print_place(VmaAllocator allocator, const char* name, VmaAllocation allocation) {
    VmaAllocationInfo place;
    vmaGetAllocationInfo(allocator, allocation, &place);
    printf("%s: %llu bytes at offset %llu of a block of memory type %u\n", name,
           (unsigned long long)place.size, (unsigned long long)place.offset, place.memoryType);
}

int main(void) {
    Device device = open_device();
    VmaAllocator allocator = create_allocator(&device);

    Buffer uniforms = create_uniforms(allocator);
    REQUIRE(
        vmaCopyMemoryToAllocation(allocator, TRANSFORM, uniforms.allocation, 0, sizeof TRANSFORM));

    VmaxTransferContext transfers = create_transfers(allocator, &device);
    Buffer vertices =
        upload(transfers, VK_BUFFER_USAGE_VERTEX_BUFFER_BIT, VERTICES, sizeof VERTICES);
    Buffer indices = upload(transfers, VK_BUFFER_USAGE_INDEX_BUFFER_BIT, INDICES, sizeof INDICES);
    REQUIRE(vmaxSubmitTransfers(transfers, VK_NULL_HANDLE, 0, NULL));

    for (uint32_t y = 0; y < SIDE; ++y) {
        for (uint32_t x = 0; x < SIDE; ++x) {
            pixels[y][x] = (x / 8 + y / 8) % 2 ? 0xFFFFFFFF : 0xFF000000;
        }
    }
    VmaxTexture texture;
    REQUIRE(vmaxCreateTexture(transfers, VK_FORMAT_R8G8B8A8_SRGB, SIDE, SIDE, pixels, sizeof pixels,
                              &texture));

    print_place(allocator, "uniforms", uniforms.allocation);
    print_place(allocator, "vertices", vertices.allocation);
    print_place(allocator, "indices", indices.allocation);
    print_place(allocator, "texture", texture.allocation);

    // A renderer would draw here.
    const bool passed = buffer_holds(transfers, uniforms.handle, TRANSFORM, sizeof TRANSFORM) &&
                        buffer_holds(transfers, vertices.handle, VERTICES, sizeof VERTICES) &&
                        buffer_holds(transfers, indices.handle, INDICES, sizeof INDICES) &&
                        texture_holds(transfers, &texture, pixels, sizeof pixels);

    REQUIRE(vkDeviceWaitIdle(device.device));
    vmaDestroyImage(allocator, texture.image, texture.allocation);
    vmaDestroyBuffer(allocator, indices.handle, indices.allocation);
    vmaDestroyBuffer(allocator, vertices.handle, vertices.allocation);
    vmaDestroyBuffer(allocator, uniforms.handle, uniforms.allocation);
    vmaxDestroyTransferContext(transfers);
    vmaDestroyAllocator(allocator);
    return conclude(&device, passed);
}
