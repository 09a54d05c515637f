// Programs that load Vulkan themselves: their tables are incomplete, and Vulkan's names are their
// global variables, which this program exports. It has no implementation file and no loader.

#define VK_NO_PROTOTYPES
#include "fixture.h"

PFN_vkGetInstanceProcAddr vkGetInstanceProcAddr;
PFN_vkGetDeviceProcAddr vkGetDeviceProcAddr;
PFN_vkGetPhysicalDeviceProperties vkGetPhysicalDeviceProperties;
PFN_vkAllocateMemory vkAllocateMemory;

static void VKAPI_CALL forbidden(void) {
    FAIL("called a function that the version and flags do not call for");
}
#define FORBID(table, member) table.member = (__typeof__(table.member))forbidden

static VmaVulkanFunctions table_whose_lookups_abort(Sim* sim) {
    VmaVulkanFunctions functions = sim_direct_functions(sim);
    FORBID(functions, vkGetInstanceProcAddr);
    FORBID(functions, vkGetDeviceProcAddr);
    return functions;
}

TEST(variables_named_like_vulkan_functions_are_never_called) {
    Sim* sim = plain_driver(0);
    VmaAllocatorCreateInfo info = sim_allocator_info(sim, NULL);
    VmaAllocator allocator;
    CHECK_EQ(vmaCreateAllocator(&info, &allocator), VK_ERROR_INITIALIZATION_FAILED);
    CHECK(!allocator);
    sim_destroy(sim);
}

TEST(the_two_lookups_suffice) {
    VmaVulkanFunctions functions = sim_lookup_functions();
    Fixture f = start_with(plain_driver(0), &functions);
    check_data_round_trips(f.allocator);
    stop(f);
}

TEST(a_complete_table_makes_no_lookup) {
    Sim* sim = plain_driver(0);
    VmaVulkanFunctions functions = table_whose_lookups_abort(sim);
    Fixture f = start_with(sim, &functions);
    check_data_round_trips(f.allocator);
    stop(f);
}

TEST(members_beyond_the_version_and_flags_are_not_used) {
    Sim* sim = plain_driver(VK_API_VERSION_1_0);
    VmaVulkanFunctions functions = table_whose_lookups_abort(sim);
    FORBID(functions, vkCmdCopyBuffer);
    FORBID(functions, vkGetBufferMemoryRequirements2KHR);
    FORBID(functions, vkGetImageMemoryRequirements2KHR);
    FORBID(functions, vkBindBufferMemory2KHR);
    FORBID(functions, vkBindImageMemory2KHR);
    FORBID(functions, vkGetPhysicalDeviceMemoryProperties2KHR);
    FORBID(functions, vkGetDeviceBufferMemoryRequirements);
    FORBID(functions, vkGetDeviceImageMemoryRequirements);
#ifndef VMAX_ABI_3_3
    FORBID(functions, vkGetPhysicalDeviceProperties2KHR);
#endif
    Fixture f = start_with(sim, &functions);
    check_data_round_trips(f.allocator);
    stop(f);
}

// As a binding written for VMA 3.3 and Vulkan 1.1 fills it.
TEST(members_that_are_not_needed_may_be_null_without_a_lookup) {
    Sim* sim = plain_driver(VK_API_VERSION_1_1);
    VmaVulkanFunctions functions = table_whose_lookups_abort(sim);
    functions.vkCmdCopyBuffer = NULL;
    functions.vkGetDeviceBufferMemoryRequirements = NULL;
    functions.vkGetDeviceImageMemoryRequirements = NULL;
#ifndef VMAX_ABI_3_3
    functions.vkGetPhysicalDeviceProperties2KHR = NULL;
#endif
    Fixture f = start_with(sim, &functions);
    check_data_round_trips(f.allocator);
    stop(f);
}
