// Makes three mistakes, and shows how the library tells of each: a copy that is too long, a write
// past the end of an allocation, and a leak.
#include "example.h"

#include <string.h>

typedef struct Log {
    unsigned count_of[VMAX_MESSAGE_KIND_CORRUPTION + 1];
} Log;

static void VKAPI_PTR on_message(VmaxMessageKind kind, const char* line, void* user_data) {
    Log* log = user_data;
    log->count_of[kind] += 1;
    printf("%s\n", line);
}

int main(void) {
    Device device = open_device();
    const VmaAllocatorCreateInfo info = allocator_info(&device);
    Log log = {0};

    const VmaxConfig config = {
        .sType = VMAX_STRUCTURE_TYPE_CONFIG,
        .flags = VMAX_CONFIG_DETECT_CORRUPTION_BIT,
        .margin = 16,
        .pfnMessage = on_message,
        .pMessageUserData = &log,
    };
    VmaAllocator allocator;
    REQUIRE(vmaxCreateAllocator(&info, &config, &allocator));

    const VkMemoryRequirements needs = {.size = 256, .alignment = 16, .memoryTypeBits = UINT32_MAX};
    const VmaAllocationCreateInfo mapped = {
        .flags = VMA_ALLOCATION_CREATE_MAPPED_BIT,
        .requiredFlags = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT,
    };
    VmaAllocation allocation;
    VmaAllocationInfo where;
    REQUIRE(vmaAllocateMemory(allocator, &needs, &mapped, &allocation, &where));
    vmaSetAllocationName(allocator, allocation, "bone matrices");

    // The library checks its own copies, and refuses this one.
    const char bones[260] = {0};
    bool passed = vmaCopyMemoryToAllocation(allocator, bones, allocation, 0, sizeof bones) < 0;

    // It cannot stop this one, but the margin takes the damage and shows it.
    memcpy(where.pMappedData, bones, sizeof bones);
    passed &= vmaCheckCorruption(allocator, UINT32_MAX) == VK_ERROR_UNKNOWN;

    // The allocation is never freed.
    vmaDestroyAllocator(allocator);

    passed &= log.count_of[VMAX_MESSAGE_KIND_MISUSE] == 1 &&
              log.count_of[VMAX_MESSAGE_KIND_CORRUPTION] == 1 &&
              log.count_of[VMAX_MESSAGE_KIND_LEAK] == 2;
    return conclude(&device, passed);
}
