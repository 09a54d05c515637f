// The macros that turn something off or force it reach the library.

#include <stdbool.h>

static bool always_dedicated;

#define VMA_STATIC_VULKAN_FUNCTIONS 0
#define VMA_DYNAMIC_VULKAN_FUNCTIONS 0
#define VMA_MAPPING_HYSTERESIS_ENABLED 0
#define VMA_DEBUG_ALWAYS_DEDICATED_MEMORY always_dedicated
#define VMA_DEBUG_DONT_EXCEED_MAX_MEMORY_ALLOCATION_COUNT 0
#define VMA_DEBUG_DONT_EXCEED_HEAP_SIZE_WITH_ALLOCATION_SIZE 0
#define VMA_IMPLEMENTATION
#include <vk_mem_alloc.h>

#include "fixture.h"

TEST(a_switch_that_is_a_variable_is_read_at_each_creation) {
    for (int on = 0; on <= 1; on++) {
        always_dedicated = on;
        Fixture f = start();
        always_dedicated = false;
        Buffer buffer = mapped_buffer(f.allocator, 256);
        VmaAllocationInfo2 info;
        vmaGetAllocationInfo2(f.allocator, buffer.allocation, &info);
        CHECK_EQ(info.dedicatedMemory, on);
        destroy_buffer(f.allocator, buffer);
        stop(f);
    }
}

TEST(without_dynamic_functions_nothing_is_looked_up) {
    Sim* sim = plain_driver(0);
    VmaVulkanFunctions functions = sim_lookup_functions();
    VmaAllocatorCreateInfo info = sim_allocator_info(sim, &functions);
    VmaAllocator allocator;
    CHECK_EQ(vmaCreateAllocator(&info, &allocator), VK_ERROR_INITIALIZATION_FAILED);
    CHECK_EQ(sim_calls(sim, SIM_GET_PROC_ADDR), 0);
    sim_destroy(sim);
}

TEST(without_hysteresis_every_unmap_reaches_the_driver) {
    Fixture f = start();
    Buffer buffer;
    CHECK_VK(try_buffer(f.allocator, 256, 0, &buffer));
    for (int i = 0; i < 100; i++) {
        void* data;
        CHECK_VK(vmaMapMemory(f.allocator, buffer.allocation, &data));
        vmaUnmapMemory(f.allocator, buffer.allocation);
    }
    CHECK_EQ(sim_calls(f.sim, SIM_UNMAP_MEMORY), 100);
    destroy_buffer(f.allocator, buffer);
    stop(f);
}

// Expects the driver to be asked for a dedicated block, which it refuses as breaking `rule`.
static void check_driver_is_asked(Fixture f, VkDeviceSize size, const char* rule) {
    sim_inject(f.sim, (SimFault){.call = SIM_ALLOCATE_MEMORY, .nth = 1, .persistent = true});
    Buffer buffer;
    CHECK_EQ(try_buffer(f.allocator, size, VMA_ALLOCATION_CREATE_DEDICATED_MEMORY_BIT, &buffer),
             VK_ERROR_OUT_OF_DEVICE_MEMORY);
    const char* violation = sim_take_violation(f.sim);
    CHECK(violation);
    do {
        CHECK_CONTAINS(violation, rule);
    } while ((violation = sim_take_violation(f.sim)));
}

// The simulated driver objects to what these two tests ask of it.
static Fixture start_tolerant(SimGpu gpu) {
    Sim* sim = sim_create(&gpu, &(SimOptions){.tolerate_violations = true});
    VmaVulkanFunctions functions = sim_direct_functions(sim);
    return start_with(sim, &functions);
}

TEST(the_allocation_count_limit_can_be_left_to_the_driver) {
    SimGpu gpu = plain_gpu();
    gpu.max_allocation_count = 1;
    Fixture f = start_tolerant(gpu);
    Buffer first = mapped_buffer(f.allocator, 256);
    check_driver_is_asked(f, 256, "maxMemoryAllocationCount");
    destroy_buffer(f.allocator, first);
    stop(f);
}

TEST(the_heap_size_can_be_left_to_the_driver) {
    SimGpu gpu = plain_gpu();
    gpu.max_allocation_size = 16 * GIB;
    Fixture f = start_tolerant(gpu);
    check_driver_is_asked(f, 5 * GIB, "heap");
    stop(f);
}
