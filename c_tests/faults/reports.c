// A failure says what was in the way.
#include "rig.h"

static const VmaAllocationCreateInfo DEDICATED = {VMA_ALLOCATION_CREATE_DEDICATED_MEMORY_BIT};

static void check_out_of_memory(Rig* rig, VkDeviceSize size, VmaAllocationCreateInfo create) {
    CHECK_EQ(rig_try_buffer(rig, rig_buffer_info(size), create).result,
             VK_ERROR_OUT_OF_DEVICE_MEMORY);
}

TEST(a_heap_size_limit_is_named) {
    Rig* rig = rig_prepare(rig_plain_gpu(), NULL);
    rig->info.pHeapSizeLimit = &(VkDeviceSize){10000000};
    CHECK_VK(rig_start(rig));
    Resource most = rig_buffer(rig, 9000000, DEDICATED);
    check_out_of_memory(rig, 1234567, WITH(0));
    CHECK_TOLD(rig, FAILURE, "vmaCreateBuffer", "1234567", "heap 0", "limit", "10000000");
    rig_release(rig, most);
    rig_close(rig);
}

TEST(the_allocation_count_limit_is_named) {
    SimGpu gpu = rig_plain_gpu();
    gpu.max_allocation_count = 1;
    Rig* rig = rig_open(gpu);
    Resource only = rig_buffer(rig, KIB, DEDICATED);
    check_out_of_memory(rig, KIB, WITH(0));
    CHECK_TOLD(rig, FAILURE, "vmaCreateBuffer", "maxMemoryAllocationCount");
    rig_release(rig, only);
    rig_close(rig);
}

TEST(a_pools_limits_are_named) {
    Rig* rig = rig_open(rig_plain_gpu());
    VmaPool pool = rig_pool(rig, (VmaPoolCreateInfo){.blockSize = 65536, .maxBlockCount = 1});
    check_out_of_memory(rig, 70000, WITH(.pool = pool));
    CHECK_TOLD(rig, FAILURE, "vmaCreateBuffer", "70000", "65536");
    Resource all = rig_buffer(rig, 65536, WITH(.pool = pool));
    check_out_of_memory(rig, KIB, WITH(.pool = pool));
    CHECK_TOLD(rig, FAILURE, "vmaCreateBuffer", "maxBlockCount");
    check_out_of_memory(rig, KIB, WITH(.flags = VMA_ALLOCATION_CREATE_NEVER_ALLOCATE_BIT));
    CHECK_TOLD(rig, FAILURE, "vmaCreateBuffer", "NEVER_ALLOCATE");
    rig_release(rig, all);
    vmaDestroyPool(rig->allocator, pool);
    rig_close(rig);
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
        Rig* rig = rig_open(rig_plain_gpu());
        sim_inject(rig->sim, (SimFault){calls[i].call, 1, true, VK_ERROR_OUT_OF_DEVICE_MEMORY});
        check_out_of_memory(rig, KIB, WITH(.flags = VMA_ALLOCATION_CREATE_MAPPED_BIT));
        CHECK_TOLD(rig, FAILURE, "vmaCreateBuffer", calls[i].name);
        rig_close(rig);
    }
}

TEST(a_lack_of_host_memory_is_named) {
    Rig* rig = rig_open(rig_plain_gpu());
    host_memory_fail(rig->host, 1, true);
    CHECK_EQ(rig_try_memory(rig, KIB, 1, WITH(0)).result, VK_ERROR_OUT_OF_HOST_MEMORY);
    CHECK_TOLD(rig, FAILURE, "vmaAllocateMemory", "host memory");
    rig_close(rig);
}

TEST(a_failure_that_the_allocator_works_around_is_not_reported) {
    Rig* rig = rig_open(sim_gpu("nvidia-gtx1650"));
    sim_inject(rig->sim, (SimFault){SIM_ALLOCATE_MEMORY, .nth = 1});
    rig_release(rig, rig_buffer(rig, KIB, WITH(0)));
    CHECK_EQ(sim_injected_failures(rig->sim), 1);
    CHECK_SILENT(rig);
    rig_close(rig);
}
