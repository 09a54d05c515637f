// A program that knows nothing of dumps. It runs out of memory twice, and leaks.

#include "check.h"
#include "sim_vma.h"

static VkResult allocate(VmaAllocator allocator, const char* name, VkDeviceSize size,
                         VmaAllocation* allocation) {
    const VkMemoryRequirements requirements = {.size = size, .alignment = 256, .memoryTypeBits = 1};
    const VmaAllocationCreateInfo info = {0};
    const VkResult result = vmaAllocateMemory(allocator, &requirements, &info, allocation, NULL);
    if (result == VK_SUCCESS) {
        vmaSetAllocationName(allocator, *allocation, name);
    }
    return result;
}

TEST(a_program_goes_on_after_running_out_of_memory) {
    const SimGpu gpu = sim_gpu_with_one_type(256 * MIB, VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT);
    Sim* sim = sim_create(&gpu, &(SimOptions){.tolerate_violations = true});
    const VmaVulkanFunctions functions = sim_lookup_functions();
    const VmaAllocatorCreateInfo info = sim_allocator_info(sim, &functions);
    VmaAllocator allocator;
    CHECK_VK(vmaCreateAllocator(&info, &allocator));

    VmaAllocation level, refused, leaked;
    CHECK_VK(allocate(allocator, "level", 200 * MIB, &level));
    CHECK_EQ(allocate(allocator, "refused", 100 * MIB, &refused), VK_ERROR_OUT_OF_DEVICE_MEMORY);
    for (int i = 0; i < 3; i++) {
        CHECK_VK(allocate(allocator, "a \"leak\"\n", 1 * MIB, &leaked));
    }
    CHECK_EQ(allocate(allocator, "refused", 100 * MIB, &refused), VK_ERROR_OUT_OF_DEVICE_MEMORY);
    vmaFreeMemory(allocator, level);

    vmaDestroyAllocator(allocator);
    sim_destroy(sim);
}
