// Allocates on a real device, with the Vulkan functions that the program links.

#include <cstdio>
#include <cstdlib>
#include <vk_mem_alloc.h>

#ifndef VMAX_STRUCTURE_TYPE_CONFIG
#error "This is not the header of vma-rs."
#endif

#define REQUIRE(condition)                                                                         \
    ((condition) ? void() : (std::fprintf(stderr, "failed: %s\n", #condition), std::exit(1)))

static void open_device(VmaAllocatorCreateInfo& info) {
    VkInstanceCreateInfo instance{};
    instance.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO;
    REQUIRE(vkCreateInstance(&instance, nullptr, &info.instance) == VK_SUCCESS);
    uint32_t count = 1;
    REQUIRE(vkEnumeratePhysicalDevices(info.instance, &count, &info.physicalDevice) >= 0 && count);

    const float priority = 1;
    VkDeviceQueueCreateInfo queue{};
    queue.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO;
    queue.queueCount = 1;
    queue.pQueuePriorities = &priority;
    VkDeviceCreateInfo device{};
    device.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO;
    device.queueCreateInfoCount = 1;
    device.pQueueCreateInfos = &queue;
    REQUIRE(vkCreateDevice(info.physicalDevice, &device, nullptr, &info.device) == VK_SUCCESS);
}

int main() {
    VmaAllocatorCreateInfo info{};
    open_device(info);
    VmaAllocator allocator;
    REQUIRE(vmaCreateAllocator(&info, &allocator) == VK_SUCCESS);

    const VkMemoryRequirements requirements{100, 4, UINT32_MAX};
    const VmaAllocationCreateInfo any_memory{};
    VmaAllocation allocations[2];
    VmaAllocationInfo placed[2];
    REQUIRE(vmaAllocateMemoryPages(allocator, &requirements, &any_memory, 2, allocations, placed) ==
            VK_SUCCESS);
    REQUIRE(placed[0].deviceMemory == placed[1].deviceMemory);
    REQUIRE(placed[0].offset != placed[1].offset);
    REQUIRE(placed[0].offset % 4096 == 0 && placed[1].offset % 4096 == 0);

    vmaFreeMemoryPages(allocator, 2, allocations);
    vmaDestroyAllocator(allocator);
    vkDestroyDevice(info.device, nullptr);
    vkDestroyInstance(info.instance, nullptr);
}
