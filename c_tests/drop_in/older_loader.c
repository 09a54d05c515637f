// A program with the newest headers, linked to a loader of Vulkan 1.2: vulkan_1_0_loader.c, with
// the functions that 1.1 added. Linking at all shows that it names none of 1.3's.

#define VMA_IMPLEMENTATION
#include <vk_mem_alloc.h>

#include "fixture.h"

TEST(it_runs_as_vulkan_1_2_without_looking_anything_up) {
    Fixture f = start_with(plain_driver(VK_API_VERSION_1_2), NULL);
    check_data_round_trips(f.allocator);
    CHECK_EQ(sim_calls(f.sim, SIM_LEGACY_QUERY), 0);
#ifndef VMAX_ABI_3_3 // Whose table has no room for vkGetPhysicalDeviceProperties2.
    CHECK_EQ(sim_calls(f.sim, SIM_GET_PROC_ADDR), 0);
#endif
    stop(f);
}

TEST(as_vulkan_1_3_it_looks_up_the_later_functions) {
    Fixture f = start_with(plain_driver(VK_API_VERSION_1_3), NULL);
    const VkBufferCreateInfo info = {VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO, .size = KIB,
                                     .usage = VK_BUFFER_USAGE_VERTEX_BUFFER_BIT};
    uint32_t type;
    CHECK_VK(vmaFindMemoryTypeIndexForBufferInfo(f.allocator, &info, &(VmaAllocationCreateInfo){0},
                                                 &type));
    CHECK_EQ(sim_calls(f.sim, SIM_DEVICE_REQUIREMENTS), 1);
    stop(f);
}
