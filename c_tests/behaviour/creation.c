// Creating an allocator, and where it finds Vulkan's functions.
#include "allocations.h"

static unsigned linked_calls, given_calls;

static VKAPI_ATTR VkResult VKAPI_CALL linked_allocate(VkDevice device,
                                                      const VkMemoryAllocateInfo* info,
                                                      const VkAllocationCallbacks* callbacks,
                                                      VkDeviceMemory* memory) {
    linked_calls += 1;
    return SIM_FN(vkAllocateMemory)(device, info, callbacks, memory);
}

static VKAPI_ATTR VkResult VKAPI_CALL given_allocate(VkDevice device,
                                                     const VkMemoryAllocateInfo* info,
                                                     const VkAllocationCallbacks* callbacks,
                                                     VkDeviceMemory* memory) {
    given_calls += 1;
    return SIM_FN(vkAllocateMemory)(device, info, callbacks, memory);
}

// Creates another allocator on the running driver, and if that works allocates once with it.
static VkResult create_and_use(VmaAllocatorCreateInfo info, VmaxConfig config) {
    config.sType = VMAX_STRUCTURE_TYPE_CONFIG;
    config.pfnMessage = messages_receive;
    config.pMessageUserData = messages;
    linked_calls = given_calls = 0;
    VmaAllocator other = allocator;
    const VkResult result = vmaxCreateAllocator(&info, &config, &other);
    if (result != VK_SUCCESS) {
        CHECK_EQ(other, NULL);
        CHECK_GT(messages_count(messages), 0);
        messages_clear(messages);
        return result;
    }
    const VkBufferCreateInfo wanted = buffer_info(KIB, 0);
    VkBuffer buffer;
    VmaAllocation allocation;
    CHECK_VK(
        vmaCreateBuffer(other, &wanted, &(VmaAllocationCreateInfo){0}, &buffer, &allocation, NULL));
    vmaDestroyBuffer(other, buffer, allocation);
    vmaDestroyAllocator(other);
    return result;
}

static VkResult create_with(const VmaVulkanFunctions* functions, uint32_t version, VkFlags flags) {
    VmaAllocatorCreateInfo info = sim_allocator_info(sim, functions);
    info.vulkanApiVersion = version;
    info.flags = flags;
    return create_and_use(info, (VmaxConfig){0});
}

TEST(creation_allocates_no_device_memory) {
    ON_EVERY_GPU() {
        CHECK_EQ(sim_calls(sim, SIM_ALLOCATE_MEMORY), 0);
    }
}

TEST(the_allocator_returns_the_handles_it_was_given) {
    START();
    VmaAllocatorInfo info;
    vmaGetAllocatorInfo(allocator, &info);
    CHECK_EQ(info.instance, sim_instance(sim));
    CHECK_EQ(info.physicalDevice, sim_physical_device(sim));
    CHECK_EQ(info.device, sim_device(sim));
}

TEST(properties_are_the_devices_and_their_pointers_stay_valid) {
    ON_EVERY_GPU() {
        const VkPhysicalDeviceProperties* device;
        const VkPhysicalDeviceMemoryProperties* memory;
        vmaGetPhysicalDeviceProperties(allocator, &device);
        vmaGetMemoryProperties(allocator, &memory);
        TAKE(MIB);
        CHECK_STR_EQ(device->deviceName, gpu->name);
        CHECK_EQ(device->limits.bufferImageGranularity, gpu->granularity);
        CHECK_EQ(memory->memoryHeapCount, gpu->heap_count);
        CHECK_EQ(memory->memoryHeaps[0].size, gpu->heaps[0].size);
        CHECK_EQ(memory->memoryTypeCount, gpu->type_count);
        for (uint32_t type = 0; type < gpu->type_count; ++type) {
            VkMemoryPropertyFlags flags;
            vmaGetMemoryTypeProperties(allocator, type, &flags);
            CHECK_EQ(flags, gpu->types[type].propertyFlags);
            CHECK_EQ(memory->memoryTypes[type].heapIndex, gpu->types[type].heapIndex);
        }
    }
}

TEST(creation_copies_its_inputs) {
    VmaVulkanFunctions functions = sim_lookup_functions();
    VmaDeviceMemoryCallbacks callbacks = {0};
    VkDeviceSize limit = 64 * MIB;
    VkExternalMemoryHandleTypeFlags handle_types = VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD_BIT;
    START(.info = {.pVulkanFunctions = &functions,
                   .pDeviceMemoryCallbacks = &callbacks,
                   .pHeapSizeLimit = &limit,
                   .pTypeExternalMemoryHandleTypes = &handle_types});
    memset(&functions, 0xFF, sizeof functions);
    memset(&callbacks, 0xFF, sizeof callbacks);
    limit = handle_types = 0;
    CHECK_EQ(block_of(TAKE(MIB)).export_types, VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD_BIT);
    CHECK_EQ(TRY(64 * MIB), OUT_OF_MEMORY);
}

TEST(every_vulkan_version_works_and_zero_means_the_first) {
    const VmaVulkanFunctions functions = sim_lookup_functions();
    for (uint32_t minor = 0; minor <= 4; ++minor) {
        START(.driver.api_version = VK_MAKE_API_VERSION(0, 1, minor, 0));
        CHECK_VK(create_with(&functions, sim_api_version(sim), 0));
        CHECK_VK(create_with(&functions, 0, 0));
    }
}

TEST(linked_functions_need_no_table) {
    START();
    VmaVulkanFunctions linked = sim_direct_functions(sim);
    linked.vkAllocateMemory = linked_allocate;
    CHECK_VK(
        create_and_use(sim_allocator_info(sim, NULL), (VmaxConfig){.pLinkedFunctions = &linked}));
    CHECK_EQ(linked_calls, 1);
}

TEST(the_table_overrides_linked_functions_which_override_lookups) {
    START();
    const VmaVulkanFunctions linked = {.vkAllocateMemory = linked_allocate};
    const VmaxConfig config = {.pLinkedFunctions = &linked};
    VmaVulkanFunctions given = sim_lookup_functions();
    CHECK_VK(create_and_use(sim_allocator_info(sim, &given), config));
    CHECK_EQ(linked_calls, 1);

    given.vkAllocateMemory = given_allocate;
    CHECK_VK(create_and_use(sim_allocator_info(sim, &given), config));
    CHECK_EQ(given_calls, 1);
    CHECK_EQ(linked_calls, 0);
}

TEST(a_complete_table_needs_no_lookups) {
    START();
    const VmaVulkanFunctions functions = sim_direct_functions(sim);
    const uint64_t lookups = sim_calls(sim, SIM_GET_PROC_ADDR);
    CHECK_VK(create_with(&functions, VK_API_VERSION_1_3, 0));
    CHECK_EQ(sim_calls(sim, SIM_GET_PROC_ADDR), lookups);
}

TEST(without_dynamic_functions_nothing_is_looked_up) {
    START();
    const VmaVulkanFunctions functions = sim_lookup_functions();
    const uint64_t lookups = sim_calls(sim, SIM_GET_PROC_ADDR);
    CHECK_EQ(create_and_use(sim_allocator_info(sim, &functions),
                            (VmaxConfig){.flags = VMAX_CONFIG_NO_DYNAMIC_FUNCTIONS_BIT}),
             BAD_ARGUMENT);
    CHECK_EQ(sim_calls(sim, SIM_GET_PROC_ADDR), lookups);
}

TEST(a_function_is_needed_only_with_its_version_or_flag) {
    static const struct {
        const char* core;
        const char* extension;
        VmaAllocatorCreateFlags flag;
    } functions[] = {
        {"vkGetBufferMemoryRequirements2", "vkGetBufferMemoryRequirements2KHR",
         VMA_ALLOCATOR_CREATE_KHR_DEDICATED_ALLOCATION_BIT},
        {"vkGetImageMemoryRequirements2", "vkGetImageMemoryRequirements2KHR",
         VMA_ALLOCATOR_CREATE_KHR_DEDICATED_ALLOCATION_BIT},
        {"vkBindBufferMemory2", "vkBindBufferMemory2KHR",
         VMA_ALLOCATOR_CREATE_KHR_BIND_MEMORY2_BIT},
        {"vkBindImageMemory2", "vkBindImageMemory2KHR", VMA_ALLOCATOR_CREATE_KHR_BIND_MEMORY2_BIT},
        {"vkGetPhysicalDeviceMemoryProperties2", "vkGetPhysicalDeviceMemoryProperties2KHR",
         VMA_ALLOCATOR_CREATE_EXT_MEMORY_BUDGET_BIT},
    };
    const VmaVulkanFunctions lookups = sim_lookup_functions();
    for (size_t i = 0; i < COUNT_OF(functions); ++i) {
        START();
        test_context("%s", functions[i].core);
        sim_hide_function(sim, functions[i].extension);
        CHECK_VK(create_with(&lookups, VK_API_VERSION_1_1, functions[i].flag));

        START();
        test_context("%s", functions[i].extension);
        sim_hide_function(sim, functions[i].core);
        CHECK_VK(create_with(&lookups, VK_API_VERSION_1_0, functions[i].flag));
        sim_hide_function(sim, functions[i].extension);
        CHECK_VK(create_with(&lookups, VK_API_VERSION_1_0, 0));
        CHECK_EQ(create_with(&lookups, VK_API_VERSION_1_0, functions[i].flag), BAD_ARGUMENT);
    }
}

TEST(the_maintenance4_queries_are_optional) {
    START();
    VmaVulkanFunctions functions = sim_direct_functions(sim);
    functions.vkGetDeviceBufferMemoryRequirements = NULL;
    functions.vkGetDeviceImageMemoryRequirements = NULL;
    START(.info.pVulkanFunctions = &functions);
    const VkBufferCreateInfo buffer = buffer_info(KIB, 0);
    uint32_t type = 9;
    CHECK_VK(vmaFindMemoryTypeIndexForBufferInfo(allocator, &buffer, &(VmaAllocationCreateInfo){0},
                                                 &type));
    CHECK_EQ(type, 0);
}

TEST(allocators_on_one_device_share_nothing) {
    START();
    TAKE(MIB);
    const VmaVulkanFunctions functions = sim_lookup_functions();
    const VmaAllocatorCreateInfo info = sim_allocator_info(sim, &functions);
    VmaAllocator other;
    CHECK_VK(vmaCreateAllocator(&info, &other));
    VmaAllocation allocation;
    CHECK_VK(vmaAllocateMemory(other, &(VkMemoryRequirements){KIB, 1, 1},
                               &(VmaAllocationCreateInfo){0}, &allocation, NULL));
    CHECK_EQ(sim_usage(sim).memories, 2);
    CHECK_EQ(statistics_of(NULL).statistics.allocationBytes, MIB);
    vmaFreeMemory(other, allocation);
    vmaDestroyAllocator(other);
    CHECK_EQ(sim_usage(sim).memories, 1);
}

TEST(vulkan_1_0s_property_queries_are_used_only_on_vulkan_1_0) {
    START(.driver.api_version = VK_API_VERSION_1_1);
    CHECK_EQ(sim_calls(sim, SIM_LEGACY_QUERY), 0);
    CHECK_EQ(sim_calls(sim, SIM_QUERY_BUDGET), 0);
    START(.driver.api_version = VK_API_VERSION_1_0);
    CHECK_EQ(sim_calls(sim, SIM_LEGACY_QUERY), 2);
}
