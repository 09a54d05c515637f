// A program that passes no functions gets the ones it was linked with: here vulkan_1_0_loader.c,
// so linking at all shows that VMA_VULKAN_VERSION keeps later symbols out.

#define VMA_VULKAN_VERSION 1000000
#define VMA_IMPLEMENTATION
#include <vk_mem_alloc.h>

#include "fixture.h"

TEST(linked_functions_suffice) {
    Fixture f = start_with(plain_driver(VK_API_VERSION_1_0), NULL);
    check_data_round_trips(f.allocator);
    CHECK_EQ(sim_calls(f.sim, SIM_GET_PROC_ADDR), 0);
    stop(f);
}

TEST(functions_that_are_not_linked_are_looked_up_through_those_that_are) {
    Fixture f = start_with(plain_driver(VK_API_VERSION_1_3), NULL);
    check_data_round_trips(f.allocator);
    CHECK_GT(sim_calls(f.sim, SIM_GET_PROC_ADDR), 0);
    stop(f);
}

static int own_frees;

static void VKAPI_CALL own_free(VkDevice device, VkDeviceMemory memory,
                                const VkAllocationCallbacks* callbacks) {
    own_frees++;
    vkFreeMemory(device, memory, callbacks);
}

TEST(a_member_of_the_table_overrides_a_linked_function) {
    const VmaVulkanFunctions functions = {.vkFreeMemory = own_free};
    Fixture f = start_with(plain_driver(VK_API_VERSION_1_0), &functions);
    check_data_round_trips(f.allocator);
    stop(f);
    CHECK_EQ(own_frees, 1);
}
