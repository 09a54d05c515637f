// One buffer for each common use of memory. Data goes through all of them and comes back unchanged.

#include <string.h>

#include "example.h"

enum { SIZE = 4096 };

typedef struct Buffer {
    VkBuffer handle;
    VmaAllocation allocation;
    VmaAllocationInfo place;
} Buffer;

static Buffer create(VmaAllocator allocator, VkBufferUsageFlags usage,
                     VmaAllocationCreateFlags flags) {
    const VkBufferCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
        .size = SIZE,
        .usage = usage,
    };
    const VmaAllocationCreateInfo memory = {.usage = VMA_MEMORY_USAGE_AUTO, .flags = flags};
    Buffer made;
    REQUIRE(
        vmaCreateBuffer(allocator, &info, &memory, &made.handle, &made.allocation, &made.place));
    return made;
}

static void copy(const Device* device, const Buffer* from, const Buffer* to) {
    VkCommandBuffer commands = device_begin(device, &device->general);
    const VkMemoryBarrier earlier = {VK_STRUCTURE_TYPE_MEMORY_BARRIER, NULL,
                                     VK_ACCESS_TRANSFER_WRITE_BIT, VK_ACCESS_TRANSFER_READ_BIT};
    vkCmdPipelineBarrier(commands, VK_PIPELINE_STAGE_TRANSFER_BIT, VK_PIPELINE_STAGE_TRANSFER_BIT,
                         0, 1, &earlier, 0, NULL, 0, NULL);
    vkCmdCopyBuffer(commands, from->handle, to->handle, 1, &(VkBufferCopy){.size = SIZE});
    device_submit_and_wait(device, &device->general, commands);
}

int main(void) {
    Device device = open_device();
    const VmaAllocatorCreateInfo info = allocator_info(&device);
    VmaAllocator allocator;
    REQUIRE(vmaCreateAllocator(&info, &allocator));

    const VkBufferUsageFlags copies =
        VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT;
    const VkFlags written = VMA_ALLOCATION_CREATE_HOST_ACCESS_SEQUENTIAL_WRITE_BIT;
    const VkFlags or_staged = VMA_ALLOCATION_CREATE_HOST_ACCESS_ALLOW_TRANSFER_INSTEAD_BIT;
    const VkFlags read = VMA_ALLOCATION_CREATE_HOST_ACCESS_RANDOM_BIT;
    Buffer mesh = create(allocator, VK_BUFFER_USAGE_VERTEX_BUFFER_BIT | copies, 0);
    Buffer staging = create(allocator, VK_BUFFER_USAGE_TRANSFER_SRC_BIT, written);
    Buffer dynamic =
        create(allocator, VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT | copies, written | or_staged);
    Buffer results = create(allocator, VK_BUFFER_USAGE_TRANSFER_DST_BIT, read);

    uint8_t data[SIZE], back[SIZE] = {0};
    for (size_t i = 0; i < SIZE; ++i) {
        data[i] = (uint8_t)(i * 31 + 7);
    }

    VkMemoryPropertyFlags properties;
    vmaGetAllocationMemoryProperties(allocator, dynamic.allocation, &properties);
    if (properties & VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT) {
        REQUIRE(vmaCopyMemoryToAllocation(allocator, data, dynamic.allocation, 0, SIZE));
    } else {
        REQUIRE(vmaCopyMemoryToAllocation(allocator, data, staging.allocation, 0, SIZE));
        copy(&device, &staging, &dynamic);
    }

    copy(&device, &dynamic, &mesh);
    copy(&device, &mesh, &results);
    REQUIRE(vmaCopyAllocationToMemory(allocator, results.allocation, 0, back, SIZE));

    printf("Memory types: mesh %u, staging %u, dynamic %u, results %u.\n", mesh.place.memoryType,
           staging.place.memoryType, dynamic.place.memoryType, results.place.memoryType);
    const Buffer all[] = {mesh, staging, dynamic, results};
    for (size_t i = 0; i < COUNT_OF(all); ++i) {
        vmaDestroyBuffer(allocator, all[i].handle, all[i].allocation);
    }
    vmaDestroyAllocator(allocator);
    return conclude(&device, memcmp(data, back, SIZE) == 0);
}
