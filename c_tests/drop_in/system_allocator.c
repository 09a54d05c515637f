// VMA_SYSTEM_ALIGNED_MALLOC and VMA_SYSTEM_ALIGNED_FREE serve the library's host memory.

#include "host_memory.h"

static const VkAllocationCallbacks* heap;

#define VMA_SYSTEM_ALIGNED_MALLOC(size, alignment)                                                 \
    heap->pfnAllocation(heap->pUserData, size, alignment, VK_SYSTEM_ALLOCATION_SCOPE_OBJECT)
#define VMA_SYSTEM_ALIGNED_FREE(pointer) heap->pfnFree(heap->pUserData, pointer)
#define VMA_STATIC_VULKAN_FUNCTIONS 0
#define VMA_IMPLEMENTATION
#include <vk_mem_alloc.h>

#include "fixture.h"

static VkResult VKAPI_CALL create_buffer(VkDevice device, const VkBufferCreateInfo* info,
                                         const VkAllocationCallbacks* callbacks, VkBuffer* buffer) {
    // The program destroys buffers with no callbacks, so none may be passed in its name.
    CHECK(!callbacks);
    return SIM_FN(vkCreateBuffer)(device, info, callbacks, buffer);
}

TEST(an_allocator_uses_the_macros_and_hides_them_from_vulkan) {
    HostMemory* host = host_memory_create();
    heap = host_memory_callbacks(host);
    Sim* sim = plain_driver(0);
    VmaVulkanFunctions functions = sim_direct_functions(sim);
    functions.vkCreateBuffer = create_buffer;
    Fixture f = start_with(sim, &functions);
    check_data_round_trips(f.allocator);
    CHECK_GT(host_memory_counts(host).live_allocations, 0);
    stop(f);
    CHECK_EQ(host_memory_counts(host).live_allocations, 0);
    host_memory_destroy(host);
}

TEST(a_virtual_block_uses_the_macros_unless_it_has_callbacks) {
    HostMemory* host = host_memory_create();
    HostMemory* own = host_memory_create();
    heap = host_memory_callbacks(host);
    VmaVirtualBlockCreateInfo info = {.size = 100,
                                      .pAllocationCallbacks = host_memory_callbacks(own)};
    VmaVirtualBlock block;
    CHECK_VK(vmaCreateVirtualBlock(&info, &block));
    vmaDestroyVirtualBlock(block);
    CHECK_EQ(host_memory_counts(host).calls, 0);

    info.pAllocationCallbacks = NULL;
    CHECK_VK(vmaCreateVirtualBlock(&info, &block));
    vmaDestroyVirtualBlock(block);
    CHECK_GT(host_memory_counts(host).calls, 0);
    host_memory_destroy(own);
    host_memory_destroy(host);
}
