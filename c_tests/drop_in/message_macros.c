// A program's log, leak and assert macros receive the library's messages.

#include <stdio.h>

static char logged[1024], leaked[1024];
static int failed_asserts, failed_leak_asserts;

// Pasting to the format, as logging macros often do, works only if it is a literal.
#define VMA_DEBUG_LOG_FORMAT(format, ...)                                                          \
    snprintf(logged, sizeof logged, "log: " format, __VA_ARGS__)
#define VMA_LEAK_LOG_FORMAT(format, ...) snprintf(leaked, sizeof leaked, format "\n", __VA_ARGS__)
#define VMA_ASSERT(condition) failed_asserts += !(condition)
#define VMA_ASSERT_LEAK(condition) failed_leak_asserts += !(condition)
#define VMA_DEBUG_MARGIN 16
#define VMA_DEBUG_DETECT_CORRUPTION 1
#define VMA_STATIC_VULKAN_FUNCTIONS 0
#define VMA_IMPLEMENTATION
#include <vk_mem_alloc.h>

#include "incidents.h"

static void forget_messages(void) {
    logged[0] = leaked[0] = '\0';
    failed_asserts = failed_leak_asserts = 0;
}

TEST(a_refused_call_is_logged_and_asserts) {
    forget_messages();
    make_a_refused_call();
    CHECK_CONTAINS(logged, "log: vmaCreateBuffer: ");
    CHECK_EQ(failed_asserts, 1);
    CHECK_EQ(failed_leak_asserts, 0);
}

TEST(a_leak_goes_to_the_leak_macros_with_its_name_as_text) {
    forget_messages();
    leak_an_allocation("100%s %n");
    CHECK_CONTAINS(leaked, "100%s %n");
    CHECK_GE(failed_leak_asserts, 1);
    CHECK_EQ(failed_asserts, 0);
}

TEST(a_virtual_block_reports_its_leaks_too) {
    forget_messages();
    VmaVirtualBlock block;
    CHECK_VK(vmaCreateVirtualBlock(&(VmaVirtualBlockCreateInfo){.size = 100}, &block));
    VmaVirtualAllocation range;
    CHECK_VK(vmaVirtualAllocate(block, &(VmaVirtualAllocationCreateInfo){.size = 1}, &range, NULL));
    vmaDestroyVirtualBlock(block);
    CHECK_CONTAINS(leaked, "vmaDestroyVirtualBlock: ");
    CHECK_GE(failed_leak_asserts, 1);
}

TEST(corruption_asserts) {
    forget_messages();
    Fixture f = start();
    Buffer buffer = mapped_buffer(f.allocator, 256);
    ((char*)buffer.info.pMappedData)[256] = 0;
    destroy_buffer(f.allocator, buffer);
    CHECK_EQ(failed_asserts, 1);
    stop(f);
}

// Programs handle these results, and would be stopped by an assert that VMA does not have.
TEST(what_vma_refuses_without_asserting_does_not_assert) {
    forget_messages();
    Fixture f = start();
    Buffer buffer;
    CHECK_EQ(try_buffer(f.allocator, 0, 0, &buffer), VK_ERROR_INITIALIZATION_FAILED);
    CHECK_EQ(try_buffer(f.allocator, 8 * GIB, 0, &buffer), VK_ERROR_OUT_OF_DEVICE_MEMORY);
    VkImage image;
    VmaAllocation allocation;
    const VkImageCreateInfo empty_image = {.sType = VK_STRUCTURE_TYPE_IMAGE_CREATE_INFO};
    VmaAllocationCreateInfo request = {0};
    CHECK_EQ(vmaCreateImage(f.allocator, &empty_image, &request, &image, &allocation, NULL),
             VK_ERROR_INITIALIZATION_FAILED);
    VkMemoryRequirements needs = {.size = 0, .alignment = 16, .memoryTypeBits = 1};
    CHECK_EQ(vmaAllocateMemory(f.allocator, &needs, &request, &allocation, NULL),
             VK_ERROR_INITIALIZATION_FAILED);
    needs.size = 16;
    request.usage = VMA_MEMORY_USAGE_GPU_LAZILY_ALLOCATED;
    CHECK_EQ(vmaAllocateMemory(f.allocator, &needs, &request, &allocation, NULL),
             VK_ERROR_FEATURE_NOT_PRESENT);
    CHECK_EQ(failed_asserts, 0);

    VmaPool pool;
    VmaPoolCreateInfo pool_info = {.minBlockCount = 2, .maxBlockCount = 1};
    CHECK_EQ(vmaCreatePool(f.allocator, &pool_info, &pool), VK_ERROR_INITIALIZATION_FAILED);
    pool_info = (VmaPoolCreateInfo){.memoryTypeIndex = 5};
    CHECK_EQ(vmaCreatePool(f.allocator, &pool_info, &pool), VK_ERROR_FEATURE_NOT_PRESENT);
    CHECK_EQ(failed_asserts, 0);

    pool_info =
        (VmaPoolCreateInfo){.flags = VMA_POOL_CREATE_LINEAR_ALGORITHM_BIT, .blockSize = MIB};
    CHECK_VK(vmaCreatePool(f.allocator, &pool_info, &pool));
    request = (VmaAllocationCreateInfo){.flags = VMA_ALLOCATION_CREATE_UPPER_ADDRESS_BIT};
    request.pool = pool;
    CHECK_EQ(vmaAllocateMemory(f.allocator, &needs, &request, &allocation, NULL),
             VK_ERROR_FEATURE_NOT_PRESENT);
    VmaDefragmentationContext context;
    CHECK_EQ(
        vmaBeginDefragmentation(f.allocator, &(VmaDefragmentationInfo){.pool = pool}, &context),
        VK_ERROR_FEATURE_NOT_PRESENT);
    vmaDestroyPool(f.allocator, pool);
    stop(f);
    CHECK_EQ(failed_asserts + failed_leak_asserts, 0);
}

TEST(mapping_memory_that_is_not_host_visible_does_not_assert) {
    forget_messages();
    Fixture f = start_on(sim_gpu_with_one_type(GIB, VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT));
    const VkMemoryRequirements needs = {.size = 16, .alignment = 16, .memoryTypeBits = 1};
    VmaAllocation allocation;
    CHECK_VK(
        vmaAllocateMemory(f.allocator, &needs, &(VmaAllocationCreateInfo){0}, &allocation, NULL));
    void* data;
    CHECK_EQ(vmaMapMemory(f.allocator, allocation, &data), VK_ERROR_MEMORY_MAP_FAILED);
    vmaFreeMemory(f.allocator, allocation);
    stop(f);
    CHECK_EQ(failed_asserts, 0);
}

#ifndef VMAX_ABI_3_3
TEST(a_caller_built_against_vma_3_3_is_told_which_build_it_needs) {
    forget_messages();
    Fixture f = start();
    const VkMemoryRequirements needs = {.size = 16, .alignment = 16, .memoryTypeBits = 1};
    // What follows that caller's shorter struct on its stack.
    const VmaAllocationCreateInfo request = {.minAlignment = 0x7FFC12345678};
    VmaAllocation allocation;
    CHECK_EQ(vmaAllocateMemory(f.allocator, &needs, &request, &allocation, NULL),
             VK_ERROR_INITIALIZATION_FAILED);
    CHECK_CONTAINS(logged, "minAlignment");
    CHECK_CONTAINS(logged, "3.3");
    stop(f);
}
#endif
