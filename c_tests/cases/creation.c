// Creating an allocator on unusual loaders, tables and Vulkan versions.
#include "resources.h"

static VmaBudget first_budget(void) {
    VmaBudget budgets[VK_MAX_MEMORY_HEAPS];
    vmaGetHeapBudgets(allocator, budgets);
    return budgets[0];
}

TEST(either_spelling_of_a_physical_device_query_is_enough) {
    const char* hidden[][2] = {
        {"vkGetPhysicalDeviceMemoryProperties2KHR", "vkGetPhysicalDeviceProperties2KHR"},
        {"vkGetPhysicalDeviceMemoryProperties2", "vkGetPhysicalDeviceProperties2"},
    };
    for (size_t i = 0; i < COUNT_OF(hidden); ++i) {
        test_context("without %s", hidden[i][0]);
        PREPARE(.heap_size = GIB, .strict = true, .driver = {.api_version = VK_API_VERSION_1_1});
        sim_hide_function(sim, hidden[i][0]);
        sim_hide_function(sim, hidden[i][1]);
        sim_set_budget(sim, 0, 123 * MIB, 45 * MIB);
        inputs.info.flags = VMA_ALLOCATOR_CREATE_EXT_MEMORY_BUDGET_BIT;
        CHECK_VK(create_allocator());
        CHECK_EQ(first_budget().budget, 123 * MIB);
        CHECK_EQ(first_budget().usage, 45 * MIB);
    }
}

// This program links no Vulkan loader, so there is nowhere else to look.
TEST(a_null_function_table_is_refused) {
    PREPARE(.heap_size = GIB, .strict = true);
    inputs.info.pVulkanFunctions = NULL;
    CHECK_EQ(create_allocator(), VK_ERROR_INITIALIZATION_FAILED);
    CHECK_TOLD(MISUSE, "vmaCreateAllocator", "vkGet");
}

TEST(each_missing_function_is_refused_by_name) {
    const char* required[] = {
        "vkGetPhysicalDeviceProperties",
        "vkGetPhysicalDeviceMemoryProperties",
        "vkAllocateMemory",
        "vkFreeMemory",
        "vkMapMemory",
        "vkUnmapMemory",
        "vkFlushMappedMemoryRanges",
        "vkInvalidateMappedMemoryRanges",
        "vkBindBufferMemory",
        "vkBindImageMemory",
        "vkGetBufferMemoryRequirements",
        "vkGetImageMemoryRequirements",
        "vkCreateBuffer",
        "vkDestroyBuffer",
        "vkCreateImage",
        "vkDestroyImage",
    };
    for (size_t i = 0; i < 2 * COUNT_OF(required); ++i) {
        const char* name = required[i / 2];
        bool through_lookups = i % 2;
        test_context("without %s, %s lookups", name, through_lookups ? "with" : "without");
        PREPARE(.heap_size = GIB, .strict = true, .driver = {.api_version = VK_API_VERSION_1_0});
        sim_hide_function(sim, name);
        inputs.functions = through_lookups ? sim_lookup_functions() : sim_direct_functions(sim);
        CHECK_EQ(create_allocator(), VK_ERROR_INITIALIZATION_FAILED);
        CHECK_TOLD(MISUSE, "vmaCreateAllocator", name);
    }
}

TEST(a_newer_vulkan_works_as_the_newest_known) {
    const uint32_t versions[] = {VK_MAKE_API_VERSION(0, 1, 4, 303),
                                 VK_MAKE_API_VERSION(0, 1, 5, 0)};
    for (size_t i = 0; i < COUNT_OF(versions); ++i) {
        START(.heap_size = GIB, .strict = true, .driver = {.api_version = versions[i]});
        // Vulkan 1.1 lets the driver ask for dedicated memory, and 1.3 answers without a buffer.
        sim_set_resource_rules(sim, &(SimResourceRules){.requires_dedicated = true});
        Resource buffer = new_buffer(KIB, WITH(.usage = VMA_MEMORY_USAGE_AUTO));
        CHECK_EQ(sim_memory_info(sim, buffer.info.deviceMemory).dedicated_buffer, buffer.buffer);
        VkBufferCreateInfo info = plain_buffer_info(KIB);
        uint32_t type;
        CHECK_VK(vmaFindMemoryTypeIndexForBufferInfo(allocator, &info, &WITH(0), &type));
        CHECK_EQ(sim_calls(sim, SIM_DEVICE_REQUIREMENTS), 1);
        destroy(buffer);
    }
}
