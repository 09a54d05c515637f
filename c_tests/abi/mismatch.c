// A program with the struct layouts of the other version of VMA is refused, wherever that shows.

// This implementation file has the layouts that the library has not.
#ifdef VMAX_ABI_3_3
#undef VMAX_ABI_3_3
#define LIBRARY_VERSION VK_MAKE_VERSION(3, 3, 0)
#else
#define VMAX_ABI_3_3
#define LIBRARY_VERSION VK_MAKE_VERSION(3, 4, 0)
#endif

#include <stdio.h>

static char logged[1024];

#define VMA_DEBUG_LOG_FORMAT(format, ...) snprintf(logged, sizeof logged, format, __VA_ARGS__)
#define VMA_STATIC_VULKAN_FUNCTIONS 0
#define VMA_IMPLEMENTATION
#include <vk_mem_alloc.h>

#include "check.h"
#include "sim_vma.h"

static Sim* create_driver(void) {
    const SimGpu gpu = sim_gpu("nvidia-gtx1650");
    return sim_create(&gpu, NULL);
}

TEST(a_binding_can_ask_which_layouts_the_library_has) {
    CHECK_EQ(vmaxGetLayoutVersion(), LIBRARY_VERSION);
}

TEST(an_implementation_file_with_the_other_layouts_gets_no_allocator) {
    Sim* sim = create_driver();
    const VmaVulkanFunctions functions = sim_lookup_functions();
    const VmaAllocatorCreateInfo info = sim_allocator_info(sim, &functions);
    VmaAllocator allocator;
    CHECK_EQ(vmaCreateAllocator(&info, &allocator), VK_ERROR_INITIALIZATION_FAILED);
    CHECK_CONTAINS(logged, "VMAX_ABI_3_3");
    sim_destroy(sim);
}

#ifdef VMAX_ABI_3_3
// Creates an allocator as a binding would, which declares no layouts.
static VkResult create_undeclared(const VmaAllocatorCreateInfo* info) {
    const VmaxConfig config = {VMAX_STRUCTURE_TYPE_CONFIG, .pfnMessage = vmaxForwardMessage};
    VmaAllocator allocator;
    logged[0] = '\0';
    const VkResult result = vmaxCreateAllocator(info, &config, &allocator);
    vmaDestroyAllocator(allocator);
    return result;
}

TEST(a_shorter_table_is_refused_if_what_follows_it_is_plainly_no_function) {
    Sim* sim = create_driver();
    struct {
        VmaVulkanFunctions table;
        uintptr_t next;
    } stack = {sim_lookup_functions()};
    const VmaAllocatorCreateInfo info = sim_allocator_info(sim, &stack.table);
    const uintptr_t neighbours[] = {1, (uintptr_t)info.device, (uintptr_t)&info};
    for (size_t i = 0; i < COUNT_OF(neighbours); ++i) {
        stack.next = neighbours[i];
        CHECK_EQ(create_undeclared(&info), VK_ERROR_INITIALIZATION_FAILED);
        CHECK_CONTAINS(logged, "abi-3-3");
    }
    // A null there is just what a longer table would have.
    stack.next = 0;
    CHECK_VK(create_undeclared(&info));
    sim_destroy(sim);
}

TEST(a_shorter_table_is_refused_if_the_create_info_follows_it) {
    Sim* sim = create_driver();
    struct {
        VmaVulkanFunctions table;
        VmaAllocatorCreateInfo info;
    } stack = {sim_lookup_functions()};
    stack.info = sim_allocator_info(sim, &stack.table);
    CHECK_EQ(create_undeclared(&stack.info), VK_ERROR_INITIALIZATION_FAILED);
    CHECK_CONTAINS(logged, "abi-3-3");
    sim_destroy(sim);
}
#endif
