// Names of allocations reach debuggers. The driver aborts if a dead object is named.
#include "defragmenter.h"

#include <stdlib.h>

#define START_NAMING() START(.config.flags = VMAX_CONFIG_DEBUG_NAMES_BIT)
#define NAME_OF(handle) sim_object_name(sim, (uint64_t)(handle))

TEST(names_reach_the_driver_only_if_the_config_or_the_environment_asks) {
    for (int asks = 0; asks <= 1; ++asks) {
        CHECK_EQ(asks ? setenv("VMA_RS_DEBUG", "debug_names", 1) : 0, 0);
        START();
        CHECK_EQ(unsetenv("VMA_RS_DEBUG"), 0);
        const VmaAllocation allocation = TAKE(KIB);
        vmaSetAllocationName(allocator, allocation, "bones");
        CHECK_STR_EQ(NAME_OF(buffer_of(allocation)), asks ? "bones" : "");
    }
}

TEST(a_resource_follows_the_name_of_its_allocation) {
    START_NAMING();
    const VmaAllocation buffer = TAKE(KIB);
    const VmaAllocation image = TAKE(KIB, OPTIMAL_IMAGE, .user_data = "sky",
                                     .flags = VMA_ALLOCATION_CREATE_USER_DATA_COPY_STRING_BIT);
    CHECK_STR_EQ(NAME_OF(image_of(image)), "sky");
    const char* names[] = {"bones", "skin", "a longer name than before", NULL};
    for (size_t i = 0; i < COUNT_OF(names); ++i) {
        vmaSetAllocationName(allocator, buffer, names[i]);
        CHECK_STR_EQ(NAME_OF(buffer_of(buffer)), names[i] ? names[i] : "");
        CHECK_STR_EQ(NAME_OF(memory_of(buffer)), "");
    }
}

TEST(each_of_many_resources_gets_its_own_name) {
    START_NAMING();
    VmaAllocation many[500];
    TAKE_EACH(many, KIB);
    for (size_t i = 0; i < COUNT_OF(many); ++i) {
        const char name[] = {(char)('a' + i % 26), (char)('a' + i / 26), '\0'};
        vmaSetAllocationName(allocator, many[i], name);
        CHECK_STR_EQ(NAME_OF(buffer_of(many[i])), name);
    }
}

TEST(dedicated_memory_has_the_name_too) {
    START_NAMING();
    const VmaAllocation allocation = TAKE(KIB, RAW, .flags = DEDICATED);
    vmaSetAllocationName(allocator, allocation, "scratch");
    CHECK_STR_EQ(NAME_OF(memory_of(allocation)), "scratch");
}

TEST(a_resource_that_is_bound_later_takes_the_name_once) {
    START_NAMING();
    const VmaAllocation allocation = TAKE(KIB, RAW, .alignment = 16);
    vmaSetAllocationName(allocator, allocation, "scratch");
    const VkBufferCreateInfo info = buffer_info(KIB, 0);
    VkBuffer buffer;
    CHECK_VK(vmaCreateAliasingBuffer(allocator, allocation, &info, &buffer));
    CHECK_STR_EQ(NAME_OF(buffer), "scratch");
    SIM_FN(vkDestroyBuffer)(sim_device(sim), buffer, NULL);
    vmaSetAllocationName(allocator, allocation, "unused");
}

TEST(a_resource_that_was_destroyed_without_its_allocation_is_not_named) {
    START_NAMING();
    const VkBufferCreateInfo info = buffer_info(KIB, 0);
    VkBuffer buffer;
    VmaAllocation allocation;
    CHECK_VK(vmaCreateBuffer(allocator, &info, &(VmaAllocationCreateInfo){0}, &buffer, &allocation,
                             NULL));
    vmaDestroyBuffer(allocator, buffer, NULL);
    vmaSetAllocationName(allocator, allocation, "unused");
    CHECK_STR_EQ(NAME_OF(buffer), "");
    vmaFreeMemory(allocator, allocation);
}

static VmaAllocation moved;
static VkBuffer successor;

static void move_only_the_first(VmaDefragmentationMove* move) {
    if (moved) {
        move->operation = VMA_DEFRAGMENTATION_MOVE_OPERATION_IGNORE;
        return;
    }
    moved = move->srcAllocation;
    vmaSetAllocationName(allocator, moved, "terrain");
    const VkBufferCreateInfo info = buffer_info(64 * KIB, 0);
    CHECK_VK(SIM_FN(vkCreateBuffer)(sim_device(sim), &info, NULL, &successor));
    CHECK_VK(vmaBindBufferMemory(allocator, move->dstTmpAllocation, successor));
}

TEST(after_a_move_the_name_goes_to_the_new_resource_and_no_longer_to_the_old) {
    START_NAMING();
    defragment((VmaDefragmentationInfo){.pool = half_empty_pool(2, NULL)}, move_only_the_first);
    CHECK_STR_EQ(NAME_OF(successor), "terrain");
    vmaSetAllocationName(allocator, moved, "hills");
    CHECK_STR_EQ(NAME_OF(successor), "hills");
    CHECK_STR_EQ(NAME_OF(buffer_of(moved)), "terrain");
    vmaDestroyBuffer(allocator, successor, NULL);
}

static PFN_vkVoidFunction VKAPI_CALL without_debug_utils(VkDevice device, const char* name) {
    return strstr(name, "DebugUtils") ? NULL : sim_get_device_proc_addr(device, name);
}

TEST(without_the_extension_the_allocator_says_so_and_works) {
    static const VmaVulkanFunctions functions = {sim_get_instance_proc_addr, without_debug_utils};
    START(.config.flags = VMAX_CONFIG_DEBUG_NAMES_BIT, .info.pVulkanFunctions = &functions);
    CHECK_CONTAINS(messages_text(messages), "VK_EXT_debug_utils");
    expect_complaint();
    const VmaAllocation allocation = TAKE(KIB);
    vmaSetAllocationName(allocator, allocation, "bones");
    CHECK_STR_EQ(info_of(allocation).pName, "bones");
}
