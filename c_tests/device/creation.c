// An allocator for each version of Vulkan, from each source of functions.
#include "on_device.h"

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

static void use_allocator(void) {
    CHECK_VK(create_allocator());
    const Resource kinds[] = {describe_buffer(1000, 0), describe_image(16)};
    for (size_t i = 0; i < 2 * COUNT_OF(kinds); ++i) {
        const VmaAllocationCreateInfo wanted = AUTOMATIC(.flags = i % 2 ? DEDICATED : 0);
        const Resource resource = create(kinds[i / 2], wanted);
        CHECK_EQ(info_of(resource.allocation).memoryType, type_for(kinds[i / 2], wanted));
        check_round_trip(&resource);
        destroy(resource);
    }
    vmaDestroyAllocator(allocator);
    allocator = NULL;
}

static void use_each_source(uint32_t minor_version) {
    PREPARE_ON_DEVICE(.info.vulkanApiVersion = VK_MAKE_API_VERSION(0, 1, minor_version, 0));
    use_allocator();

    // Extensions have no linked symbols.
    inputs.info.flags = 0;
    inputs.functions = linked_functions();
    use_allocator();
    inputs.info.pVulkanFunctions = NULL;
    inputs.config.pLinkedFunctions = &inputs.functions;
    use_allocator();
    // With no source at all, the loader that this process has loaded is the last resort.
    inputs.config.pLinkedFunctions = NULL;
    use_allocator();
}

TEST(every_source_of_functions_works_on_vulkan_1_0) {
    use_each_source(0);
}

TEST(every_source_of_functions_works_on_vulkan_1_1) {
    use_each_source(1);
}

TEST(every_source_of_functions_works_on_vulkan_1_2) {
    use_each_source(2);
}

TEST(every_source_of_functions_works_on_vulkan_1_3) {
    use_each_source(3);
}

TEST(every_source_of_functions_works_on_vulkan_1_4) {
    use_each_source(4);
}
