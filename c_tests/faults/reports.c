// A failure says what was in the way.
#include "resources.h"

static const VmaAllocationCreateInfo DEDICATED = {VMA_ALLOCATION_CREATE_DEDICATED_MEMORY_BIT};

static void check_out_of_memory(VkDeviceSize size, VmaAllocationCreateInfo create) {
    CHECK_EQ(try_buffer(plain_buffer_info(size), create).result, VK_ERROR_OUT_OF_DEVICE_MEMORY);
}

TEST(a_heap_size_limit_is_named) {
    START(.heap_size = GIB, .strict = true, .info.pHeapSizeLimit = &(VkDeviceSize){10000000});
    Resource most = new_buffer(9000000, DEDICATED);
    check_out_of_memory(1234567, WITH(0));
    CHECK_TOLD(FAILURE, "vmaCreateBuffer", "1234567", "heap 0", "limit", "10000000");
    destroy(most);
}

TEST(the_allocation_count_limit_is_named) {
    SimGpu gpu = sim_gpu_with_one_type(GIB, PLAIN_MEMORY);
    gpu.max_allocation_count = 1;
    START(.custom_gpu = &gpu, .strict = true);
    Resource only = new_buffer(KIB, DEDICATED);
    check_out_of_memory(KIB, WITH(0));
    CHECK_TOLD(FAILURE, "vmaCreateBuffer", "maxMemoryAllocationCount");
    destroy(only);
}

TEST(a_pools_limits_are_named) {
    START(.heap_size = GIB, .strict = true);
    VmaPool pool = new_pool((VmaPoolCreateInfo){.blockSize = 65536, .maxBlockCount = 1});
    check_out_of_memory(70000, WITH(.pool = pool));
    CHECK_TOLD(FAILURE, "vmaCreateBuffer", "70000", "65536");
    Resource all = new_buffer(65536, WITH(.pool = pool));
    check_out_of_memory(KIB, WITH(.pool = pool));
    CHECK_TOLD(FAILURE, "vmaCreateBuffer", "maxBlockCount");
    check_out_of_memory(KIB, WITH(.flags = VMA_ALLOCATION_CREATE_NEVER_ALLOCATE_BIT));
    CHECK_TOLD(FAILURE, "vmaCreateBuffer", "NEVER_ALLOCATE");
    destroy(all);
    vmaDestroyPool(allocator, pool);
}

TEST(the_driver_call_that_failed_is_named) {
    const struct {
        SimCall call;
        const char* name;
    } calls[] = {{SIM_CREATE_BUFFER, "vkCreateBuffer"},
                 {SIM_ALLOCATE_MEMORY, "vkAllocateMemory"},
                 {SIM_MAP_MEMORY, "vkMapMemory"},
                 {SIM_BIND, "vkBindBufferMemory"}};
    for (size_t i = 0; i < COUNT_OF(calls); ++i) {
        START(.heap_size = GIB, .strict = true);
        sim_inject(sim, (SimFault){calls[i].call, 1, true, VK_ERROR_OUT_OF_DEVICE_MEMORY});
        check_out_of_memory(KIB, WITH(.flags = VMA_ALLOCATION_CREATE_MAPPED_BIT));
        CHECK_TOLD(FAILURE, "vmaCreateBuffer", calls[i].name);
    }
}

TEST(a_lack_of_host_memory_is_named) {
    START(.heap_size = GIB, .strict = true);
    host_memory_fail(host, 1, true);
    CHECK_EQ(try_memory(KIB, 1, WITH(0)).result, VK_ERROR_OUT_OF_HOST_MEMORY);
    CHECK_TOLD(FAILURE, "vmaAllocateMemory", "host memory");
}

TEST(a_failure_that_the_allocator_works_around_is_not_reported) {
    START("nvidia-gtx1650", .strict = true);
    sim_inject(sim, (SimFault){SIM_ALLOCATE_MEMORY, .nth = 1});
    destroy(new_buffer(KIB, WITH(0)));
    CHECK_EQ(sim_injected_failures(sim), 1);
    CHECK_SILENT();
}
