// A program that loads Vulkan with volk, and has the header fill its function table.

#define VOLK_IMPLEMENTATION
#include <volk.h>

#define VMA_DYNAMIC_VULKAN_FUNCTIONS 0
#define VMA_IMPLEMENTATION
#include <vk_mem_alloc.h>

#include "fixture.h"

static VmaVulkanFunctions import_and_use(uint32_t version, VmaAllocatorCreateFlags flags) {
    Sim* sim = plain_driver(version);
    volkLoadInstanceOnly(sim_instance(sim));

    VmaVulkanFunctions functions;
    memset(&functions, 0xFF, sizeof functions);
    VmaAllocatorCreateInfo info = sim_allocator_info(sim, &functions);
    info.flags = flags;
    CHECK_VK(vmaImportVulkanFunctionsFromVolk(&info, &functions));

    Fixture f = {.sim = sim};
    CHECK_VK(vmaCreateAllocator(&info, &f.allocator));
    check_data_round_trips(f.allocator);
    stop(f);
    return functions;
}

TEST(importing_before_volk_is_ready_fails) {
    Sim* sim = plain_driver(0);
    VmaVulkanFunctions functions;
    VmaAllocatorCreateInfo info = sim_allocator_info(sim, &functions);
    CHECK_EQ(vmaImportVulkanFunctionsFromVolk(&info, &functions), VK_ERROR_INITIALIZATION_FAILED);
    sim_destroy(sim);
}

TEST(the_version_and_flags_decide_what_is_imported) {
    // volkInitializeCustom would do this, and ask for functions that need no instance.
    vkGetInstanceProcAddr = sim_get_instance_proc_addr;

    VmaVulkanFunctions plain = import_and_use(VK_API_VERSION_1_0, 0);
    CHECK(plain.vkCmdCopyBuffer && !plain.vkBindBufferMemory2KHR);
    CHECK(!plain.vkGetDeviceBufferMemoryRequirements && !plain.vkGetMemoryWin32HandleKHR);

    VmaVulkanFunctions extended =
        import_and_use(VK_API_VERSION_1_0, VMA_ALLOCATOR_CREATE_KHR_DEDICATED_ALLOCATION_BIT |
                                               VMA_ALLOCATOR_CREATE_KHR_BIND_MEMORY2_BIT |
                                               VMA_ALLOCATOR_CREATE_EXT_MEMORY_BUDGET_BIT |
                                               VMA_ALLOCATOR_CREATE_KHR_MAINTENANCE4_BIT);
    CHECK(extended.vkBindBufferMemory2KHR && extended.vkGetDeviceBufferMemoryRequirements);

    VmaVulkanFunctions core = import_and_use(VK_API_VERSION_1_3, 0);
    CHECK(core.vkBindBufferMemory2KHR && core.vkGetDeviceBufferMemoryRequirements);
    CHECK(!vkAllocateMemory);
}
