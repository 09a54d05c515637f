// An allocator for each version of Vulkan, from each source of functions.
#include "rig.h"

static VmaVulkanFunctions linked_functions(void) {
    VmaVulkanFunctions table = {
        .vkGetPhysicalDeviceProperties = vkGetPhysicalDeviceProperties,
        .vkGetPhysicalDeviceMemoryProperties = vkGetPhysicalDeviceMemoryProperties,
        .vkAllocateMemory = vkAllocateMemory,
        .vkFreeMemory = vkFreeMemory,
        .vkMapMemory = vkMapMemory,
        .vkUnmapMemory = vkUnmapMemory,
        .vkFlushMappedMemoryRanges = vkFlushMappedMemoryRanges,
        .vkInvalidateMappedMemoryRanges = vkInvalidateMappedMemoryRanges,
        .vkBindBufferMemory = vkBindBufferMemory,
        .vkBindImageMemory = vkBindImageMemory,
        .vkGetBufferMemoryRequirements = vkGetBufferMemoryRequirements,
        .vkGetImageMemoryRequirements = vkGetImageMemoryRequirements,
        .vkCreateBuffer = vkCreateBuffer,
        .vkDestroyBuffer = vkDestroyBuffer,
        .vkCreateImage = vkCreateImage,
        .vkDestroyImage = vkDestroyImage,
        .vkCmdCopyBuffer = vkCmdCopyBuffer,
    };
    if (device.api_version >= VK_API_VERSION_1_1) {
        table.vkGetBufferMemoryRequirements2KHR = vkGetBufferMemoryRequirements2;
        table.vkGetImageMemoryRequirements2KHR = vkGetImageMemoryRequirements2;
        table.vkBindBufferMemory2KHR = vkBindBufferMemory2;
        table.vkBindImageMemory2KHR = vkBindImageMemory2;
        table.vkGetPhysicalDeviceMemoryProperties2KHR = vkGetPhysicalDeviceMemoryProperties2;
    }
    return table;
}

static void use_allocator(VmaAllocatorCreateInfo info, const VmaVulkanFunctions* linked) {
    create_allocator(info, linked);
    const Resource kinds[] = {describe_buffer(1000, 0), describe_image(16)};
    for (size_t i = 0; i < 2 * COUNT_OF(kinds); ++i) {
        const VmaAllocationCreateInfo wanted = AUTOMATIC(.flags = i % 2 ? DEDICATED : 0);
        const Resource resource = create(kinds[i / 2], wanted);
        CHECK_EQ(info_of(resource.allocation).memoryType, type_for(kinds[i / 2], wanted));
        check_round_trip(&resource);
        destroy(resource);
    }
    vmaDestroyAllocator(allocator);
}

static void use_each_source(void) {
    VmaAllocatorCreateInfo info = allocator_info();
    use_allocator(info, NULL);

    // Extensions have no linked symbols.
    const VmaVulkanFunctions linked = linked_functions();
    info.flags = 0;
    info.pVulkanFunctions = &linked;
    use_allocator(info, NULL);
    info.pVulkanFunctions = NULL;
    use_allocator(info, &linked);
    // With no source at all, the loader that this process has loaded is the last resort.
    use_allocator(info, NULL);
}

#define TEST_VERSION(minor)                                                                        \
    TEST(every_source_of_functions_works_on_vulkan_1_##minor) {                                    \
        if (!open_device(VK_MAKE_API_VERSION(0, 1, minor, 0))) {                                   \
            SKIP("no device has this version");                                                    \
        }                                                                                          \
        use_each_source();                                                                         \
        CHECK(device_close(&device));                                                              \
    }

TEST_VERSION(0)
TEST_VERSION(1)
TEST_VERSION(2)
TEST_VERSION(3)
TEST_VERSION(4)
