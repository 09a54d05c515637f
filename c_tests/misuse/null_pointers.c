// Each required pointer or handle is null in turn. The call is refused, says so, and changes
// nothing.
#include "resources.h"

// The header marks these arguments as never null, which is the rule that this file breaks.
#pragma GCC diagnostic ignored "-Wnonnull"

static VmaVirtualBlock virtual_block;

// A call runs once for each of its `count` arguments marked R(), and then once more with a null
// owner: the allocator or virtual block. That last message can only go to standard error.
static int argument_to_null, arguments_seen;
static bool null_owner;

static bool is_next_null(void) {
    return arguments_seen++ == argument_to_null;
}

#define R(argument) (is_next_null() ? 0 : (argument))
#define ALLOCATOR (null_owner ? NULL : allocator)
#define BLOCK (null_owner ? NULL : virtual_block)

#define EACH_NULL(function, count_arguments, call)                                                 \
    for (argument_to_null = 0, null_owner = false; !null_owner; ++argument_to_null) {              \
        test_context("%s, argument %d", #function, argument_to_null);                              \
        null_owner = argument_to_null == count_arguments;                                          \
        arguments_seen = 0;                                                                        \
        call;                                                                                      \
        if (null_owner) {                                                                          \
            CHECK_EQ(arguments_seen, count_arguments);                                             \
            CHECK_SILENT();                                                                        \
        } else {                                                                                   \
            CHECK_TOLD(MISUSE, #function, "null");                                                 \
        }                                                                                          \
    }
#define REFUSES(count, function, ...) EACH_NULL(function, count, CHECK(function(__VA_ARGS__) < 0))
#define IGNORES(count, function, ...) EACH_NULL(function, count, function(__VA_ARGS__))

TEST(creating_an_allocator_needs_its_arguments) {
    PREPARE(.heap_size = GIB, .strict = true);
    allocator = STALE(VmaAllocator);
    CHECK_EQ(vmaxCreateAllocator(NULL, &inputs.config, &allocator), VK_ERROR_INITIALIZATION_FAILED);
    CHECK_EQ(allocator, NULL);
    CHECK_TOLD(MISUSE, "vmaCreateAllocator", "null");
    CHECK_EQ(vmaxCreateAllocator(&inputs.info, &inputs.config, NULL),
             VK_ERROR_INITIALIZATION_FAILED);
    CHECK_TOLD(MISUSE, "vmaCreateAllocator", "null");
    inputs.info.physicalDevice = NULL;
    CHECK_EQ(create_allocator(), VK_ERROR_INITIALIZATION_FAILED);
    CHECK_TOLD(MISUSE, "vmaCreateAllocator", "physicalDevice", "null");
    inputs.info.physicalDevice = sim_physical_device(sim);
    inputs.info.device = NULL;
    CHECK_EQ(create_allocator(), VK_ERROR_INITIALIZATION_FAILED);
    CHECK_TOLD(MISUSE, "vmaCreateAllocator", "device", "null");
}

TEST(allocator_and_pool_calls_need_their_arguments) {
    START(.heap_size = GIB, .strict = true);
    VmaPool pool = new_pool((VmaPoolCreateInfo){0}), other_pool;
    VkBufferCreateInfo buffer = plain_buffer_info(KIB);
    VkImageCreateInfo image = plain_image_info(KIB);
    VmaAllocationCreateInfo create = {0};
    const VkPhysicalDeviceProperties* properties;
    const VkPhysicalDeviceMemoryProperties* memory;
    VmaTotalStatistics totals;
    uint32_t number;
    const char* name;
    char* text;
    IGNORES(1, vmaGetAllocatorInfo, ALLOCATOR, R(&(VmaAllocatorInfo){0}));
    IGNORES(1, vmaGetPhysicalDeviceProperties, ALLOCATOR, R(&properties));
    IGNORES(1, vmaGetMemoryProperties, ALLOCATOR, R(&memory));
    IGNORES(1, vmaGetMemoryTypeProperties, ALLOCATOR, 0, R(&number));
    IGNORES(0, vmaSetCurrentFrameIndex, ALLOCATOR, 1);
    IGNORES(1, vmaCalculateStatistics, ALLOCATOR, R(&totals));
    IGNORES(1, vmaGetHeapBudgets, ALLOCATOR, R(&(VmaBudget){0}));
    IGNORES(1, vmaBuildStatsString, ALLOCATOR, R(&text), VK_TRUE);
    REFUSES(0, vmaCheckCorruption, ALLOCATOR, 1);
    REFUSES(2, vmaFindMemoryTypeIndex, ALLOCATOR, 1, R(&create), R(&number));
    REFUSES(3, vmaFindMemoryTypeIndexForBufferInfo, ALLOCATOR, R(&buffer), R(&create), R(&number));
    REFUSES(3, vmaFindMemoryTypeIndexForImageInfo, ALLOCATOR, R(&image), R(&create), R(&number));
    REFUSES(2, vmaCreatePool, ALLOCATOR, R(&(VmaPoolCreateInfo){0}), R(&other_pool));
    IGNORES(2, vmaGetPoolStatistics, ALLOCATOR, R(pool), R(&totals.total.statistics));
    IGNORES(2, vmaCalculatePoolStatistics, ALLOCATOR, R(pool), R(&totals.total));
    REFUSES(1, vmaCheckPoolCorruption, ALLOCATOR, R(pool));
    IGNORES(2, vmaGetPoolName, ALLOCATOR, R(pool), R(&name));
    IGNORES(1, vmaSetPoolName, ALLOCATOR, R(pool), "name");
    VmaxPoolSettings settings = {VMAX_STRUCTURE_TYPE_POOL_SETTINGS};
    REFUSES(1, vmaxGetDefaultPool, ALLOCATOR, 0, R(&other_pool));
    REFUSES(2, vmaxConfigurePool, ALLOCATOR, R(pool), R(&settings));
    REFUSES(1, vmaxReserveMemory, ALLOCATOR, R(pool), MIB);
    IGNORES(0, vmaxTrim, ALLOCATOR, pool);
    IGNORES(0, vmaDestroyPool, ALLOCATOR, pool);
    vmaDestroyPool(allocator, pool);
}

TEST(allocating_calls_need_their_arguments) {
    START(.heap_size = GIB, .strict = true);
    VmaAllocationCreateInfo create = {VMA_ALLOCATION_CREATE_DONT_BIND_BIT};
    Resource both[] = {new_buffer(KIB, create), new_image(KIB, create)};
    VmaAllocation memory = both[0].allocation, made;
    VkBufferCreateInfo buffer_info = plain_buffer_info(KIB);
    VkImageCreateInfo image_info = plain_image_info(KIB);
    VkMemoryRequirements needs = {KIB, 1, 1};
    VkBuffer buffer;
    VkImage image;
    REFUSES(3, vmaAllocateMemory, ALLOCATOR, R(&needs), R(&create), R(&made), NULL);
    REFUSES(3, vmaAllocateDedicatedMemory, ALLOCATOR, R(&needs), R(&create), NULL, R(&made), NULL);
    REFUSES(3, vmaAllocateMemoryPages, ALLOCATOR, R(&needs), R(&create), 1, R(&made), NULL);
    REFUSES(3, vmaAllocateMemoryForBuffer, ALLOCATOR, R(both[0].buffer), R(&create), R(&made),
            NULL);
    REFUSES(3, vmaAllocateMemoryForImage, ALLOCATOR, R(both[1].image), R(&create), R(&made), NULL);
    REFUSES(4, vmaCreateBuffer, ALLOCATOR, R(&buffer_info), R(&create), R(&buffer), R(&made), NULL);
    REFUSES(4, vmaCreateBufferWithAlignment, ALLOCATOR, R(&buffer_info), R(&create), 64, R(&buffer),
            R(&made), NULL);
    REFUSES(4, vmaCreateDedicatedBuffer, ALLOCATOR, R(&buffer_info), R(&create), NULL, R(&buffer),
            R(&made), NULL);
    REFUSES(4, vmaCreateImage, ALLOCATOR, R(&image_info), R(&create), R(&image), R(&made), NULL);
    REFUSES(4, vmaCreateDedicatedImage, ALLOCATOR, R(&image_info), R(&create), NULL, R(&image),
            R(&made), NULL);
    REFUSES(3, vmaCreateAliasingBuffer, ALLOCATOR, R(memory), R(&buffer_info), R(&buffer));
    REFUSES(3, vmaCreateAliasingBuffer2, ALLOCATOR, R(memory), 0, R(&buffer_info), R(&buffer));
    REFUSES(3, vmaCreateAliasingImage, ALLOCATOR, R(memory), R(&image_info), R(&image));
    REFUSES(3, vmaCreateAliasingImage2, ALLOCATOR, R(memory), 0, R(&image_info), R(&image));
    REFUSES(2, vmaBindBufferMemory, ALLOCATOR, R(memory), R(both[0].buffer));
    REFUSES(2, vmaBindBufferMemory2, ALLOCATOR, R(memory), 0, R(both[0].buffer), NULL);
    REFUSES(2, vmaBindImageMemory, ALLOCATOR, R(memory), R(both[1].image));
    REFUSES(2, vmaBindImageMemory2, ALLOCATOR, R(memory), 0, R(both[1].image), NULL);
    IGNORES(1, vmaFreeMemoryPages, ALLOCATOR, 1, R(&memory));
    IGNORES(0, vmaFreeMemory, ALLOCATOR, memory);
    IGNORES(0, vmaDestroyBuffer, ALLOCATOR, both[0].buffer, memory);
    IGNORES(0, vmaDestroyImage, ALLOCATOR, both[1].image, both[1].allocation);
    destroy_each(both, COUNT_OF(both));
}

TEST(calls_on_an_allocation_need_their_arguments) {
    START(.custom_gpu = one_type(VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT), .heap_size = GIB,
          .strict = true);
    VmaAllocation memory = new_memory(KIB, WITH(VMA_ALLOCATION_CREATE_MAPPED_BIT)).allocation;
    VmaAllocationInfo2 info;
    VkFlags flags = 0;
    void* bytes;
    IGNORES(2, vmaGetAllocationInfo, ALLOCATOR, R(memory), R(&info.allocationInfo));
    IGNORES(2, vmaGetAllocationInfo2, ALLOCATOR, R(memory), R(&info));
    IGNORES(2, vmaGetAllocationMemoryProperties, ALLOCATOR, R(memory), R(&flags));
    IGNORES(1, vmaSetAllocationUserData, ALLOCATOR, R(memory), &flags);
    IGNORES(1, vmaSetAllocationName, ALLOCATOR, R(memory), "name");
    REFUSES(2, vmaMapMemory, ALLOCATOR, R(memory), R(&bytes));
    IGNORES(1, vmaUnmapMemory, ALLOCATOR, R(memory));
    REFUSES(1, vmaFlushAllocation, ALLOCATOR, R(memory), 0, 4);
    REFUSES(1, vmaInvalidateAllocation, ALLOCATOR, R(memory), 0, 4);
    REFUSES(1, vmaFlushAllocations, ALLOCATOR, 1, &(VmaAllocation){R(memory)}, NULL, NULL);
    REFUSES(1, vmaInvalidateAllocations, ALLOCATOR, 1, R(&memory), NULL, NULL);
    REFUSES(2, vmaCopyMemoryToAllocation, ALLOCATOR, R(&flags), R(memory), 0, sizeof flags);
    REFUSES(2, vmaCopyAllocationToMemory, ALLOCATOR, R(memory), 0, R(&flags), sizeof flags);
    vmaFreeMemory(allocator, memory);
}

TEST(defragmentation_calls_need_their_arguments) {
    START(.heap_size = GIB, .strict = true);
    VmaDefragmentationInfo info = {0};
    VmaDefragmentationContext context;
    VmaDefragmentationPassMoveInfo pass = {0};
    REFUSES(2, vmaBeginDefragmentation, ALLOCATOR, R(&info), R(&context));
    CHECK_VK(vmaBeginDefragmentation(allocator, &info, &context));
    REFUSES(2, vmaBeginDefragmentationPass, ALLOCATOR, R(context), R(&pass));
    REFUSES(2, vmaEndDefragmentationPass, ALLOCATOR, R(context), R(&pass));
    IGNORES(1, vmaEndDefragmentation, ALLOCATOR, R(context), NULL);
    vmaEndDefragmentation(allocator, context, NULL);
}

TEST(virtual_block_calls_need_their_arguments) {
    PREPARE(.heap_size = GIB, .strict = true);
    VmaVirtualBlockCreateInfo block_info = {MIB, 0, host_memory_callbacks(host)};
    CHECK(vmaxCreateVirtualBlock(NULL, &inputs.config, &virtual_block) < 0);
    CHECK_TOLD(MISUSE, "vmaCreateVirtualBlock", "null");
    CHECK(vmaxCreateVirtualBlock(&block_info, &inputs.config, NULL) < 0);
    CHECK_TOLD(MISUSE, "vmaCreateVirtualBlock", "null");
    CHECK_VK(vmaxCreateVirtualBlock(&block_info, &inputs.config, &virtual_block));

    VmaVirtualAllocationCreateInfo create = {KIB};
    VmaVirtualAllocation allocation;
    VmaDetailedStatistics statistics;
    char* text;
    REFUSES(2, vmaVirtualAllocate, BLOCK, R(&create), R(&allocation), NULL);
    CHECK_VK(vmaVirtualAllocate(virtual_block, &create, &allocation, NULL));
    IGNORES(2, vmaGetVirtualAllocationInfo, BLOCK, R(allocation),
            R(&(VmaVirtualAllocationInfo){0}));
    IGNORES(1, vmaSetVirtualAllocationUserData, BLOCK, R(allocation), &create);
    IGNORES(1, vmaGetVirtualBlockStatistics, BLOCK, R(&statistics.statistics));
    IGNORES(1, vmaCalculateVirtualBlockStatistics, BLOCK, R(&statistics));
    IGNORES(1, vmaBuildVirtualBlockStatsString, BLOCK, R(&text), VK_TRUE);
    IGNORES(0, vmaIsVirtualBlockEmpty, BLOCK);
    IGNORES(0, vmaClearVirtualBlock, BLOCK);
    IGNORES(0, vmaVirtualFree, BLOCK, allocation);
    vmaVirtualFree(virtual_block, allocation);
    vmaDestroyVirtualBlock(virtual_block);
}
