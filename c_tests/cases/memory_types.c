// Choosing a memory type on GPUs and for resources that break common assumptions.
#include "resources.h"

TEST(a_pool_of_a_type_that_the_resource_forbids_is_refused) {
    START("nvidia-gtx1650", .strict = true);
    sim_set_resource_rules(
        sim, &(SimResourceRules){.buffer_type_bits = 1 << 1, .image_type_bits = 1 << 1});
    VmaPool pool = new_pool((VmaPoolCreateInfo){.memoryTypeIndex = 3});
    CHECK_EQ(try_image(plain_image_info(KIB), WITH(.pool = pool)).result,
             VK_ERROR_FEATURE_NOT_PRESENT);
    CHECK_TOLD(WARNING, "vmaCreateImage", "type 3");
    CHECK_EQ(try_buffer(plain_buffer_info(KIB), WITH(.pool = pool)).result,
             VK_ERROR_FEATURE_NOT_PRESENT);
    CHECK_TOLD(WARNING, "vmaCreateBuffer", "type 3");
    CHECK_EQ(sim_calls(sim, SIM_BIND), 0);
    CHECK_EQ(sim_calls(sim, SIM_ALLOCATE_MEMORY), 0);
    vmaDestroyPool(allocator, pool);
}

TEST(random_host_access_works_without_cached_memory) {
    START("rpi-v3dv", .strict = true);
    Resource buffer = new_buffer(KIB, WITH(.flags = VMA_ALLOCATION_CREATE_HOST_ACCESS_RANDOM_BIT,
                                           .usage = VMA_MEMORY_USAGE_AUTO));
    void* bytes;
    CHECK_VK(vmaMapMemory(allocator, buffer.allocation, &bytes));
    CHECK_EQ(bytes, bytes_of(buffer.allocation));
    vmaUnmapMemory(allocator, buffer.allocation);
    destroy(buffer);
}

TEST(a_buffer_too_large_for_an_integrated_gpus_visible_heap_takes_the_other) {
    SimGpu gpu = sim_gpu_with_one_type(GIB, PLAIN_MEMORY);
    gpu.type = VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU;
    gpu.heaps[0].size = 256 * MIB;
    gpu.heaps[gpu.heap_count++] = (VkMemoryHeap){8 * GIB, VK_MEMORY_HEAP_DEVICE_LOCAL_BIT};
    gpu.types[gpu.type_count++] = (VkMemoryType){VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT, 1};
    START(.custom_gpu = &gpu, .strict = true);
    VmaAllocationCreateInfo create = {
        .flags = VMA_ALLOCATION_CREATE_HOST_ACCESS_SEQUENTIAL_WRITE_BIT |
                 VMA_ALLOCATION_CREATE_HOST_ACCESS_ALLOW_TRANSFER_INSTEAD_BIT,
        .usage = VMA_MEMORY_USAGE_AUTO};
    Resource buffers[] = {new_buffer(512 * MIB, create), new_buffer(MIB, create)};
    CHECK_EQ(buffers[0].info.memoryType, 1);
    CHECK_EQ(buffers[1].info.memoryType, 0);
    destroy_each(buffers, COUNT_OF(buffers));
}

TEST(a_chained_usage_places_a_buffer_as_the_plain_usage_would) {
    START("nvidia-gtx1650", .strict = true,
          .info.flags = VMA_ALLOCATOR_CREATE_KHR_MAINTENANCE5_BIT);
    // With these, storage goes to the device's visible type and staging to the host's.
    VmaAllocationCreateInfo create = {.flags =
                                          VMA_ALLOCATION_CREATE_HOST_ACCESS_SEQUENTIAL_WRITE_BIT,
                                      .usage = VMA_MEMORY_USAGE_AUTO};
    const struct {
        VkBufferUsageFlags usage;
        uint32_t type;
    } expected[] = {{VK_BUFFER_USAGE_STORAGE_BUFFER_BIT, 4}, {VK_BUFFER_USAGE_TRANSFER_SRC_BIT, 2}};
    for (size_t i = 0; i < COUNT_OF(expected); ++i) {
        VkBufferUsageFlags2CreateInfoKHR chained = {
            VK_STRUCTURE_TYPE_BUFFER_USAGE_FLAGS_2_CREATE_INFO_KHR, NULL, expected[i].usage};
        VkBufferCreateInfo info = {VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO, &chained, .size = KIB};
        Resource buffer = try_buffer(info, create);
        CHECK_VK(buffer.result);
        CHECK_EQ(buffer.info.memoryType, expected[i].type);
        destroy(buffer);
    }
}
