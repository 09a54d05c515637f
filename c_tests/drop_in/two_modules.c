// A program and two shared libraries each have an implementation file, and each keeps its macros.

#define VMA_MIN_ALIGNMENT 256
#define VMA_STATIC_VULKAN_FUNCTIONS 0
#define VMA_IMPLEMENTATION
#include <vk_mem_alloc.h>

#include "fixture.h"

typedef VkResult CreateAllocator(const VmaAllocatorCreateInfo*, VmaAllocator*);
CreateAllocator create_with_alignment_1024, create_with_alignment_4096;

static VkDeviceSize alignment_of(CreateAllocator* create) {
    Fixture f = {.sim = plain_driver(0)};
    VmaVulkanFunctions functions = sim_lookup_functions();
    VmaAllocatorCreateInfo info = sim_allocator_info(f.sim, &functions);
    CHECK_VK(create(&info, &f.allocator));
    Buffer first = mapped_buffer(f.allocator, 16);
    Buffer second = mapped_buffer(f.allocator, 16);
    destroy_buffer(f.allocator, first);
    destroy_buffer(f.allocator, second);
    stop(f);
    return second.info.offset - first.info.offset;
}

TEST(each_module_keeps_its_own_macros) {
    CHECK_EQ(alignment_of(vmaCreateAllocator), 256);
    CHECK_EQ(alignment_of(create_with_alignment_1024), 1024);
    CHECK_EQ(alignment_of(create_with_alignment_4096), 4096);
}
