// A program that knows nothing of dumps. Its first allocator runs out of memory twice and leaks,
// and the others are refused memory for various reasons.

#include "check.h"
#include "sim_vma.h"

static VmaAllocator allocator;

// Destroying the allocator frees what the test has left in it.
static Sim* start(VkDeviceSize heap_size, VkDeviceSize limit) {
    const SimGpu gpu = sim_gpu_with_one_type(heap_size, VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT);
    Sim* sim = sim_create(&gpu, &(SimOptions){.tolerate_violations = true});
    const VmaVulkanFunctions functions = sim_lookup_functions();
    VmaAllocatorCreateInfo info = sim_allocator_info(sim, &functions);
    info.pHeapSizeLimit = &limit;
    CHECK_VK(vmaCreateAllocator(&info, &allocator));
    return sim;
}

static void finish(Sim* sim) {
    vmaDestroyAllocator(allocator);
    sim_destroy(sim);
}

static VkResult request(VkDeviceSize size, VmaAllocationCreateInfo info, VmaAllocation* made) {
    const VkMemoryRequirements requirements = {.size = size, .alignment = 256, .memoryTypeBits = 1};
    return vmaAllocateMemory(allocator, &requirements, &info, made, NULL);
}

static VmaAllocation take(const char* name, VkDeviceSize size, VmaPool pool) {
    VmaAllocation allocation;
    CHECK_VK(request(size, (VmaAllocationCreateInfo){.pool = pool}, &allocation));
    vmaSetAllocationName(allocator, allocation, name);
    return allocation;
}

static void be_refused(VkDeviceSize size, VmaAllocationCreateFlags flags, VmaPool pool) {
    VmaAllocation allocation;
    CHECK_EQ(request(size, (VmaAllocationCreateInfo){.flags = flags, .pool = pool}, &allocation),
             VK_ERROR_OUT_OF_DEVICE_MEMORY);
}

static VmaPool create_pool(VmaPoolCreateInfo info) {
    VmaPool pool;
    CHECK_VK(vmaCreatePool(allocator, &info, &pool));
    return pool;
}

// A probe, a request that no block of a pool could hold, and one that a full pool has no room for.
static void meet_own_rules(void) {
    be_refused(70 * MIB, VMA_ALLOCATION_CREATE_NEVER_ALLOCATE_BIT, VK_NULL_HANDLE);
    const VmaPool pool = create_pool((VmaPoolCreateInfo){.blockSize = MIB, .maxBlockCount = 1});
    be_refused(2 * MIB, 0, pool);
    const VmaAllocation filler = take("filler", MIB, pool);
    be_refused(1000, 0, pool);
    vmaFreeMemory(allocator, filler);
    vmaDestroyPool(allocator, pool);
}

static void leak_after_running_out(void) {
    Sim* sim = start(256 * MIB, VK_WHOLE_SIZE);
    const VmaAllocation level = take("level", 200 * MIB, VK_NULL_HANDLE);
    be_refused(100 * MIB, 0, VK_NULL_HANDLE);
    for (int i = 0; i < 3; i++) {
        take("a \"leak\"\n", 1 * MIB, VK_NULL_HANDLE);
    }
    be_refused(101 * MIB, 0, VK_NULL_HANDLE);
    vmaFreeMemory(allocator, level);
    finish(sim);
}

// Meets as many kinds of obstacle as it is told, each graver than the last, and then the mildest.
static void meet_obstacles(int kinds) {
    Sim* sim = start(1024 * MIB, 256 * MIB);
    const VmaAllocation level = take("level", 60 * MIB, VK_NULL_HANDLE);
    meet_own_rules();
    if (kinds >= 2) {
        be_refused(150 * MIB, VMA_ALLOCATION_CREATE_WITHIN_BUDGET_BIT, VK_NULL_HANDLE);
    }
    if (kinds >= 3) {
        be_refused(200 * MIB, 0, VK_NULL_HANDLE);
    }
    meet_own_rules();
    vmaFreeMemory(allocator, level);
    finish(sim);
}

// Leaves pools that seem to have blocks to spare, and have none.
static void leave_pools(void) {
    Sim* sim = start(1024 * MIB, VK_WHOLE_SIZE);
    create_pool((VmaPoolCreateInfo){.blockSize = 16 * MIB, .minBlockCount = 4});
    const VmaPool linear = create_pool(
        (VmaPoolCreateInfo){.blockSize = MIB, .flags = VMA_POOL_CREATE_LINEAR_ALGORITHM_BIT});
    const VmaPool aligned =
        create_pool((VmaPoolCreateInfo){.blockSize = MIB, .minAllocationAlignment = MIB});
    const VmaAllocation spacer = take("spacer", MIB - 1024, linear);
    for (int i = 0; i < 2; i++) {
        take("small", 1024, linear);
        take("small", 1024, aligned);
    }
    vmaFreeMemory(allocator, spacer);
    finish(sim);
}

// The order matters, since each allocator's files are numbered.
TEST(a_program_goes_on_after_running_out_of_memory) {
    leak_after_running_out();
    for (int kinds = 1; kinds <= 3; kinds++) {
        meet_obstacles(kinds);
    }
    leave_pools();
}
