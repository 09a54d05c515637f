// What is chained to vkAllocateMemory.
#include "allocations.h"

enum { ADDRESS_USAGE = VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT };

static VkExportMemoryAllocateInfo callers_chain = {
    VK_STRUCTURE_TYPE_EXPORT_MEMORY_ALLOCATE_INFO,
    .handleTypes = VK_EXTERNAL_MEMORY_HANDLE_TYPE_DMA_BUF_BIT_EXT,
};

static bool has_address(VmaAllocation allocation) {
    return block_of(allocation).allocate_flags & VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT;
}

static bool names_its_resource(VmaAllocation allocation) {
    const SimMemoryInfo block = block_of(allocation);
    if (!block.dedicated_buffer && !block.dedicated_image) {
        return false;
    }
    CHECK_EQ(block.dedicated_buffer, buffer_of(allocation));
    CHECK_EQ(block.dedicated_image, image_of(allocation));
    return true;
}

static bool ends_with_callers_chain(VmaAllocation allocation) {
    const SimMemoryInfo block = block_of(allocation);
    return block.export_types == callers_chain.handleTypes &&
           block.chain[block.chain_length - 1] == callers_chain.sType;
}

TEST(by_default_nothing_is_chained) {
    START();
    CHECK_EQ(block_of(TAKE(KIB)).chain_length, 0);
    CHECK_EQ(block_of(TAKE(KIB, RAW, .flags = DEDICATED, .priority = 1)).chain_length, 0);
}

TEST(dedicated_memory_names_its_resource_unless_it_may_alias) {
    for (Kind kind = BUFFER; kind <= FOR_IMAGE; ++kind) {
        START();
        CHECK(names_its_resource(TAKE(KIB, kind, .flags = DEDICATED)));
        CHECK(!names_its_resource(
            TAKE(KIB, kind, .flags = DEDICATED | VMA_ALLOCATION_CREATE_CAN_ALIAS_BIT)));
        CHECK(!names_its_resource(TAKE(KIB, kind)));
    }
}

TEST(on_vulkan_1_0_only_the_extension_names_the_resource) {
    START(.driver.api_version = VK_API_VERSION_1_0);
    CHECK(!names_its_resource(TAKE(KIB, .flags = DEDICATED)));
    START(.driver.api_version = VK_API_VERSION_1_0,
          .info.flags = VMA_ALLOCATOR_CREATE_KHR_DEDICATED_ALLOCATION_BIT);
    CHECK(names_its_resource(TAKE(KIB, .flags = DEDICATED)));
}

TEST(every_block_has_a_device_address_unless_its_one_resource_needs_none) {
    START(.info.flags = VMA_ALLOCATOR_CREATE_BUFFER_DEVICE_ADDRESS_BIT);
    CHECK(has_address(TAKE(KIB, OPTIMAL_IMAGE)));
    CHECK(has_address(TAKE(KIB, .pool = POOL(.minBlockCount = 1))));
    CHECK(has_address(TAKE(KIB, .flags = DEDICATED, .resource_usage = ADDRESS_USAGE)));
    CHECK(has_address(TAKE(KIB, FOR_BUFFER, .flags = DEDICATED)));
    CHECK(has_address(TAKE(KIB, RAW, .flags = DEDICATED)));
    CHECK(!has_address(TAKE(KIB, .flags = DEDICATED)));
    CHECK(!has_address(TAKE(KIB, OPTIMAL_IMAGE, .flags = DEDICATED)));
}

static float priority_of(VmaAllocation allocation) {
    CHECK(block_of(allocation).has_priority);
    return block_of(allocation).priority;
}

TEST(priority_is_the_pools_or_a_dedicated_allocations_or_else_a_half) {
    START(.info.flags = VMA_ALLOCATOR_CREATE_EXT_MEMORY_PRIORITY_BIT);
    const VmaPool pool = POOL(.priority = 0.75F);
    CHECK(priority_of(TAKE(KIB, .priority = 1)) == 0.5F);
    CHECK(priority_of(TAKE(KIB, .priority = 1, .flags = DEDICATED)) == 1);
    CHECK(priority_of(TAKE(KIB, .priority = 0, .flags = DEDICATED)) == 0);
    CHECK(priority_of(TAKE(KIB, .priority = 1, .pool = pool)) == 0.75F);
    CHECK(priority_of(TAKE(KIB, .priority = 1, .pool = pool, .flags = DEDICATED)) == 0.75F);
}

TEST(a_types_external_handle_types_reach_all_its_blocks) {
    const VkFlags fd = VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD_BIT;
    const VkExternalMemoryHandleTypeFlags types[WINDOW_TYPE + 1] = {[LOCAL_TYPE] = fd};
    START(DISCRETE, .info.pTypeExternalMemoryHandleTypes = types);
    CHECK_EQ(block_of(TAKE(KIB, .required = LOCAL)).export_types, fd);
    CHECK_EQ(block_of(TAKE(KIB, .required = LOCAL, .flags = DEDICATED)).export_types, fd);
    CHECK_EQ(block_of(TAKE(KIB, .pool = POOL(LOCAL_TYPE))).export_types, fd);
    CHECK_EQ(block_of(TAKE(KIB, .required = VISIBLE)).chain_length, 0);
}

TEST(a_pools_chain_follows_ours_on_all_its_blocks) {
    START(.info.flags = VMA_ALLOCATOR_CREATE_EXT_MEMORY_PRIORITY_BIT |
                        VMA_ALLOCATOR_CREATE_BUFFER_DEVICE_ADDRESS_BIT);
    const VmaPool pool = POOL(.pMemoryAllocateNext = &callers_chain);
    const VmaAllocation shared = TAKE(KIB, .pool = pool);
    const VmaAllocation dedicated =
        TAKE(KIB, .pool = pool, .flags = DEDICATED, .resource_usage = ADDRESS_USAGE);
    CHECK(ends_with_callers_chain(shared) && ends_with_callers_chain(dedicated));
    CHECK_EQ(block_of(shared).chain_length, 3);
    CHECK_EQ(block_of(dedicated).chain_length, 4);
    CHECK_EQ(callers_chain.pNext, NULL);
}

TEST(the_dedicated_functions_chain_the_callers_structures_last) {
    START();
    const VmaAllocationCreateInfo infos[] = {{0}, {.pool = POOL()}};
    const VkBufferCreateInfo wanted_buffer = buffer_info(KIB, 0);
    const VkImageCreateInfo wanted_image = image_info(KIB, VK_IMAGE_TILING_OPTIMAL, 0);
    for (size_t i = 0; i < COUNT_OF(infos); ++i) {
        VmaAllocation three[3];
        VkBuffer buffer;
        VkImage image;
        CHECK_VK(vmaAllocateDedicatedMemory(allocator, &(VkMemoryRequirements){KIB, 1, 1},
                                            &infos[i], &callers_chain, &three[0], NULL));
        CHECK_VK(vmaCreateDedicatedBuffer(allocator, &wanted_buffer, &infos[i], &callers_chain,
                                          &buffer, &three[1], NULL));
        CHECK_VK(vmaCreateDedicatedImage(allocator, &wanted_image, &infos[i], &callers_chain,
                                         &image, &three[2], NULL));
        for (size_t made = 0; made < 3; ++made) {
            CHECK(is_dedicated(three[made]) && ends_with_callers_chain(three[made]));
        }
        CHECK_EQ(block_of(three[1]).dedicated_buffer, buffer);
        CHECK_EQ(block_of(three[2]).dedicated_image, image);
        vmaFreeMemory(allocator, three[0]);
        vmaDestroyBuffer(allocator, buffer, three[1]);
        vmaDestroyImage(allocator, image, three[2]);
    }
}

static const VkStructureType FUTURE_STRUCTURE = (VkStructureType)1000999000;

TEST(the_device_address_joins_the_callers_own_allocate_flags_wherever_they_are_chained) {
    // Constant, so that writing to them faults.
    static const VkMemoryPriorityAllocateInfoEXT after = {
        VK_STRUCTURE_TYPE_MEMORY_PRIORITY_ALLOCATE_INFO_EXT, .priority = 0.25F};
    static const VkMemoryAllocateFlagsInfo flags = {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO,
                                                    &after, VK_MEMORY_ALLOCATE_DEVICE_MASK_BIT, 1};
    static const VkExportMemoryAllocateInfo before = {VK_STRUCTURE_TYPE_EXPORT_MEMORY_ALLOCATE_INFO,
                                                      &flags,
                                                      VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD_BIT};
    const void* chains[] = {&flags, &before};
    for (size_t i = 0; i < COUNT_OF(chains); ++i) {
        START(.info.flags = VMA_ALLOCATOR_CREATE_BUFFER_DEVICE_ADDRESS_BIT);
        const VmaPool pool = POOL(.pMemoryAllocateNext = (void*)chains[i]);
        const SimMemoryInfo block =
            block_of(TAKE(KIB, .pool = pool, .resource_usage = ADDRESS_USAGE));
        CHECK_EQ(block.allocate_flags, flags.flags | VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT);
        CHECK(block.priority == after.priority);
        CHECK_EQ(block.export_types, chains[i] == &before ? before.handleTypes : 0);
        CHECK_EQ(block.chain_length, 2 + i);
    }
}

TEST(allocate_flags_behind_an_unknown_struct_must_have_the_device_address_already) {
    static VkMemoryAllocateFlagsInfo flags = {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO};
    static VkBaseInStructure unknown;
    unknown = (VkBaseInStructure){FUTURE_STRUCTURE, (VkBaseInStructure*)&flags};
    START(.info.flags = VMA_ALLOCATOR_CREATE_BUFFER_DEVICE_ADDRESS_BIT);
    const VmaPool pool = POOL(.pMemoryAllocateNext = &unknown);
    CHECK_NE(TRY(KIB, .pool = pool, .resource_usage = ADDRESS_USAGE), VK_SUCCESS);
    CHECK_CONTAINS(messages_text(messages), "DEVICE_ADDRESS");
    expect_complaint();
    flags.flags = VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT;
    CHECK(has_address(TAKE(KIB, .pool = pool)));
}

// Every struct that imports memory has these members, or just a pointer in their place.
typedef struct AnyImport {
    VkStructureType sType;
    const void* pNext;
    uintptr_t source[3];
} AnyImport;

// In order: a descriptor, a host pointer, Win32 handles of KHR and NV, an Android hardware buffer,
// a Metal buffer and handle, a Zircon handle and buffer collection, and buffers of QNX and OHOS.
static const int IMPORTS[] = {1000074000, 1000178000, 1000073000, 1000057000,
                              1000129003, 1000311005, 1000602000, 1000364000,
                              1000366001, 1000529002, 1000452003};

// Makes a buffer in memory with the chain, and gives that memory and its first byte.
static SimMemoryInfo import_buffer(AnyImport import, unsigned char* first_byte) {
    const VkBufferCreateInfo info = buffer_info(KIB, 0);
    VkBuffer buffer;
    VmaAllocation allocation;
    CHECK_VK(vmaCreateDedicatedBuffer(allocator, &info, &(VmaAllocationCreateInfo){0}, &import,
                                      &buffer, &allocation, NULL));
    const SimMemoryInfo block = block_of(allocation);
    *first_byte = *bytes_of(allocation);
    vmaDestroyBuffer(allocator, buffer, allocation);
    return block;
}

TEST(no_import_is_made_exportable_or_filled) {
    const VkExternalMemoryHandleTypeFlags fd = VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD_BIT;
    START(.info.pTypeExternalMemoryHandleTypes = &fd,
          .config.flags = VMAX_CONFIG_INITIALIZE_ALLOCATIONS_BIT);
    unsigned char first_byte;
    for (size_t i = 0; i < COUNT_OF(IMPORTS); ++i) {
        test_context("structure type %d", IMPORTS[i]);
        const AnyImport import = {(VkStructureType)IMPORTS[i], .source = {0x80}};
        const SimMemoryInfo block = import_buffer(import, &first_byte);
        CHECK_EQ(block.export_types, 0);
        CHECK_EQ(first_byte, 0);
        CHECK_EQ(!block.dedicated_buffer,
                 import.sType == VK_STRUCTURE_TYPE_IMPORT_MEMORY_HOST_POINTER_INFO_EXT);
    }

    test_context("a struct that may import");
    CHECK_EQ(import_buffer((AnyImport){FUTURE_STRUCTURE}, &first_byte).export_types, fd);
    CHECK_EQ(first_byte, 0);

    test_context("a struct whose handle type is zero imports nothing");
    const AnyImport unused = {VK_STRUCTURE_TYPE_IMPORT_MEMORY_FD_INFO_KHR};
    CHECK_EQ(import_buffer(unused, &first_byte).export_types, fd);
    CHECK_EQ(first_byte, 0xDC);
}
