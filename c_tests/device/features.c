// Budgets, limits, device addresses and exported memory, where the device has them.
#include "on_device.h"

#ifndef _WIN32
#include <unistd.h>
#endif

static VmaBudget budget_of(uint32_t type) {
    VmaBudget budgets[VK_MAX_MEMORY_HEAPS];
    vmaGetHeapBudgets(allocator, budgets);
    for (uint32_t heap = 0; heap < device.memory.memoryHeapCount; ++heap) {
        CHECK_GT(budgets[heap].budget, 0);
        CHECK_LE(budgets[heap].budget, device.memory.memoryHeaps[heap].size);
    }
    return budgets[device.memory.memoryTypes[type].heapIndex];
}

TEST(usage_follows_an_allocation_at_once) {
    START_ON_DEVICE();
    const Resource wanted = describe_buffer(16 * MIB, 0);
    const uint32_t type = type_for(wanted, AUTOMATIC());
    vmaSetCurrentFrameIndex(allocator, 1);
    const VmaBudget before = budget_of(type);
    const Resource buffer = create(wanted, AUTOMATIC(.flags = DEDICATED, .priority = 1));
    const VkDeviceSize size = info_of(buffer.allocation).size;
    CHECK_EQ(budget_of(type).usage, before.usage + size);
    vmaSetCurrentFrameIndex(allocator, 2);
    CHECK_EQ(budget_of(type).statistics.blockBytes, size);
    destroy(buffer);
    CHECK_EQ(budget_of(type).statistics.blockBytes, 0);
}

TEST(more_than_any_heap_holds_fails_without_troubling_the_driver) {
    START_ON_DEVICE();
    const VmaAllocationCreateInfo info = {0};
    VmaAllocation allocation;
    CHECK_EQ(vmaAllocateMemory(allocator, &(VkMemoryRequirements){1ULL << 50, 1, ~0U}, &info,
                               &allocation, NULL),
             VK_ERROR_OUT_OF_DEVICE_MEMORY);
}

TEST(buffers_have_device_addresses_in_shared_and_dedicated_memory) {
    START_ON_DEVICE();
    if (!device.features.buffer_device_address || device.api_version < VK_API_VERSION_1_2) {
        SKIP("no device addresses");
    }
    const Resource wanted = describe_buffer(KIB, VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT);
    Resource three[3];
    VkDeviceAddress addresses[3];
    for (size_t i = 0; i < 3; ++i) {
        three[i] = create(wanted, AUTOMATIC(.flags = i == 2 ? DEDICATED : 0));
        addresses[i] = vkGetBufferDeviceAddress(
            device.device,
            &(VkBufferDeviceAddressInfo){VK_STRUCTURE_TYPE_BUFFER_DEVICE_ADDRESS_INFO, NULL,
                                         three[i].buffer});
        CHECK_NE(addresses[i], 0);
    }
    for (size_t i = 0; i < 3; ++i) {
        CHECK_NE(addresses[i], addresses[(i + 1) % 3]);
        destroy(three[i]);
    }
}

TEST(a_chained_usage_is_honoured) {
    START_ON_DEVICE();
    if (!device.features.maintenance5) {
        SKIP("no maintenance5");
    }
    const Resource plain = describe_buffer(KIB, VK_BUFFER_USAGE_STORAGE_BUFFER_BIT);
    const VkBufferUsageFlags2CreateInfoKHR usage = {
        VK_STRUCTURE_TYPE_BUFFER_USAGE_FLAGS_2_CREATE_INFO_KHR, NULL, plain.buffer_info.usage};
    Resource chained = plain;
    chained.buffer_info.usage = 0;
    chained.buffer_info.pNext = &usage;
    chained = create(chained, AUTOMATIC(.flags = WRITE));
    CHECK_EQ(info_of(chained.allocation).memoryType, type_for(plain, AUTOMATIC(.flags = WRITE)));
    check_round_trip(&chained);
    destroy(chained);
}

#ifndef _WIN32

static const VkExternalMemoryHandleTypeFlagBits FD = VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD_BIT;

// Zero if the device cannot both export and import such a buffer.
static VkExternalMemoryFeatureFlags sharing_of(const Resource* buffer) {
    if (!device.features.external_memory_fd) {
        return 0;
    }
    const VkPhysicalDeviceExternalBufferInfo query = {
        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_EXTERNAL_BUFFER_INFO, .usage = buffer->buffer_info.usage,
        .handleType = FD};
    VkExternalBufferProperties answer = {VK_STRUCTURE_TYPE_EXTERNAL_BUFFER_PROPERTIES};
    vkGetPhysicalDeviceExternalBufferProperties(device.physical_device, &query, &answer);
    const VkFlags features = answer.externalMemoryProperties.externalMemoryFeatures;
    const VkFlags both =
        VK_EXTERNAL_MEMORY_FEATURE_EXPORTABLE_BIT | VK_EXTERNAL_MEMORY_FEATURE_IMPORTABLE_BIT;
    return (features & both) == both ? features : 0;
}

static Resource shareable_buffer(void) {
    static const VkExternalMemoryBufferCreateInfo external = {
        VK_STRUCTURE_TYPE_EXTERNAL_MEMORY_BUFFER_CREATE_INFO, NULL,
        VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD_BIT};
    Resource buffer = describe_buffer(64 * KIB, 0);
    buffer.buffer_info.pNext = &external;
    return buffer;
}

static int export_fd(const Resource* buffer) {
    const VkMemoryGetFdInfoKHR info = {VK_STRUCTURE_TYPE_MEMORY_GET_FD_INFO_KHR, NULL,
                                       info_of(buffer->allocation).deviceMemory, FD};
    int fd;
    CHECK_VK(((PFN_vkGetMemoryFdKHR)vkGetDeviceProcAddr(device.device, "vkGetMemoryFdKHR"))(
        device.device, &info, &fd));
    return fd;
}

TEST(dedicated_memory_is_exported_and_imported_with_its_data) {
    START_ON_DEVICE();
    Resource original = shareable_buffer(), twin = original;
    if (!sharing_of(&original)) {
        SKIP("buffers cannot be shared as file descriptors");
    }
    const VmaAllocationCreateInfo info = AUTOMATIC();
    VkExportMemoryAllocateInfo exported = {VK_STRUCTURE_TYPE_EXPORT_MEMORY_ALLOCATE_INFO, NULL, FD};
    CHECK_VK(vmaCreateDedicatedBuffer(allocator, &original.buffer_info, &info, &exported,
                                      &original.buffer, &original.allocation, NULL));
    upload(&original, 7);
    VkImportMemoryFdInfoKHR imported = {VK_STRUCTURE_TYPE_IMPORT_MEMORY_FD_INFO_KHR, NULL, FD,
                                        export_fd(&original)};
    CHECK_VK(vmaCreateDedicatedBuffer(allocator, &twin.buffer_info, &info, &imported, &twin.buffer,
                                      &twin.allocation, NULL));
    check_download(&twin, 7);
    destroy(twin);
    destroy(original);
}

TEST(the_blocks_of_an_exporting_pool_can_be_exported) {
    START_ON_DEVICE();
    const Resource wanted = shareable_buffer();
    const VkFlags sharing = sharing_of(&wanted);
    if (!sharing || (sharing & VK_EXTERNAL_MEMORY_FEATURE_DEDICATED_ONLY_BIT)) {
        SKIP("shared blocks cannot be exported as file descriptors");
    }
    VkExportMemoryAllocateInfo exported = {VK_STRUCTURE_TYPE_EXPORT_MEMORY_ALLOCATE_INFO, NULL, FD};
    const VmaPoolCreateInfo info = {type_for(wanted, AUTOMATIC()),
                                    .pMemoryAllocateNext = &exported};
    VmaPool pool;
    CHECK_VK(vmaCreatePool(allocator, &info, &pool));
    const Resource buffer = create(wanted, AUTOMATIC(.pool = pool));
    check_round_trip(&buffer);
    CHECK_EQ(close(export_fd(&buffer)), 0);
    destroy(buffer);
    vmaDestroyPool(allocator, pool);
}

#endif
