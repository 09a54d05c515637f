// Shares a buffer through a file descriptor, and has the GPU copy it straight into the program's
// own memory. One device plays both sides; the importer would usually be another process.

#include <unistd.h>

#include "example.h"

// No device asks for a larger alignment of host memory.
enum { SIZE = 1 << 20, PAGE = 64 << 10, PATTERN = 0x600DF00D };

static const VkBufferCreateInfo BUFFER = {
    .sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
    .size = SIZE,
    .usage = VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT,
};
static const VmaAllocationCreateInfo MEMORY = {.usage = VMA_MEMORY_USAGE_AUTO};

typedef struct Buffer {
    VkBuffer buffer;
    VmaAllocation allocation;
} Buffer;

static Buffer create_shared(VmaAllocator allocator, VmaxExternalMemoryInfo* exported) {
    const VmaxExternalMemoryInfo external = {.sType = VMAX_STRUCTURE_TYPE_EXTERNAL_MEMORY_INFO};
    Buffer it;
    REQUIRE(vmaxCreateExternalBuffer(allocator, &BUFFER, &MEMORY, &external, &it.buffer,
                                     &it.allocation, NULL));
    REQUIRE(vmaxExportMemoryFd(allocator, it.allocation, 0, exported));
    return it;
}

static Buffer import_shared(VmaAllocator allocator, const VmaxExternalMemoryInfo* exported) {
    Buffer it;
    REQUIRE(vmaxCreateExternalBuffer(allocator, &BUFFER, &MEMORY, exported, &it.buffer,
                                     &it.allocation, NULL));
    close(exported->fd);
    return it;
}

static Buffer import_pages(VmaAllocator allocator, void* pages) {
    const VmaAllocationCreateInfo memory = {.requiredFlags = VK_MEMORY_PROPERTY_HOST_COHERENT_BIT};
    const VmaxExternalMemoryInfo external = {
        .sType = VMAX_STRUCTURE_TYPE_EXTERNAL_MEMORY_INFO,
        .origin = VMAX_MEMORY_ORIGIN_HOST,
        .pHostPointer = pages,
        .size = SIZE,
    };
    Buffer it;
    REQUIRE(vmaxCreateExternalBuffer(allocator, &BUFFER, &memory, &external, &it.buffer,
                                     &it.allocation, NULL));
    return it;
}

// One half of a transfer of ownership between this device's queue and the other side.
static void hand_over(VkCommandBuffer commands, VkBuffer buffer, uint32_t from, uint32_t to) {
    const VkBufferMemoryBarrier barrier = {
        .sType = VK_STRUCTURE_TYPE_BUFFER_MEMORY_BARRIER,
        .srcAccessMask = VK_ACCESS_TRANSFER_WRITE_BIT,
        .dstAccessMask = VK_ACCESS_TRANSFER_READ_BIT,
        .srcQueueFamilyIndex = from,
        .dstQueueFamilyIndex = to,
        .buffer = buffer,
        .size = VK_WHOLE_SIZE,
    };
    vkCmdPipelineBarrier(commands, VK_PIPELINE_STAGE_TRANSFER_BIT, VK_PIPELINE_STAGE_TRANSFER_BIT,
                         0, 0, NULL, 1, &barrier, 0, NULL);
}

int main(void) {
    Device device = open_device();
    if (!device.features.external_memory_fd || !device.features.external_memory_host) {
        puts("The device lacks VK_KHR_external_memory_fd or VK_EXT_external_memory_host.");
        device_close(&device);
        return DEVICE_EXIT_SKIPPED;
    }
    const VmaAllocatorCreateInfo info = allocator_info(&device);
    VmaAllocator allocator;
    REQUIRE(vmaCreateAllocator(&info, &allocator));

    VmaxExternalMemoryInfo exported;
    const Buffer original = create_shared(allocator, &exported);
    VkCommandBuffer commands = device_begin(&device, &device.general);
    vkCmdFillBuffer(commands, original.buffer, 0, SIZE, PATTERN);
    hand_over(commands, original.buffer, device.general.family, VK_QUEUE_FAMILY_EXTERNAL);
    device_submit_and_wait(&device, &device.general, commands);

    uint32_t* words = aligned_alloc(PAGE, SIZE);
    const Buffer twin = import_shared(allocator, &exported), host = import_pages(allocator, words);
    commands = device_begin(&device, &device.general);
    hand_over(commands, twin.buffer, VK_QUEUE_FAMILY_EXTERNAL, device.general.family);
    vkCmdCopyBuffer(commands, twin.buffer, host.buffer, 1, &(VkBufferCopy){.size = SIZE});
    device_submit_and_wait(&device, &device.general, commands);

    size_t right = 0;
    for (size_t i = 0; i < SIZE / sizeof *words; ++i) {
        right += words[i] == PATTERN ? sizeof *words : 0;
    }
    printf("%zu of %d bytes arrived.\n", right, SIZE);

    vmaDestroyBuffer(allocator, host.buffer, host.allocation);
    vmaDestroyBuffer(allocator, twin.buffer, twin.allocation);
    vmaDestroyBuffer(allocator, original.buffer, original.allocation);
    free(words);
    vmaDestroyAllocator(allocator);
    return conclude(&device, right == SIZE);
}
