// Every kind of callback may call the query functions. A lock held across one would hang here.
#include "crew.h"

typedef enum Source { HOST_MEMORY, DEVICE_MEMORY, MESSAGE, BREAK, SOURCE_COUNT } Source;

static VmaPool pool;
static VmaAllocation resident;
static atomic_bool armed;
static atomic_uint queries_from[SOURCE_COUNT];

static void query_everything(Source source) {
    // The dump allocates host memory, and so calls back in its turn.
    static _Thread_local bool inside;
    if (inside || !atomic_load(&armed)) {
        return;
    }
    inside = true;
    VmaBudget budget;
    vmaGetHeapBudgets(allocator, &budget);
    CHECK_GE(budget.statistics.allocationCount, 1);
    VmaTotalStatistics totals;
    vmaCalculateStatistics(allocator, &totals);
    CHECK_GE(totals.total.statistics.allocationCount, 1);
    vmaGetPoolStatistics(allocator, pool, &totals.total.statistics);
    vmaCalculatePoolStatistics(allocator, pool, &totals.total);
    const char* name;
    vmaGetPoolName(allocator, pool, &name);
    CHECK_STR_EQ(name, "pool");
    CHECK_EQ(info_of(resident).size, KIB);
    uint32_t type;
    CHECK_VK(vmaFindMemoryTypeIndex(allocator, 1, &WITH(0), &type));
    char* dump;
    vmaBuildStatsString(allocator, &dump, VK_TRUE);
    CHECK_CONTAINS(dump, "resident");
    vmaFreeStatsString(allocator, dump);
    atomic_fetch_add(&queries_from[source], 1);
    inside = false;
}

static void on_host_memory(void* unused) {
    (void)unused;
    query_everything(HOST_MEMORY);
}

static void VKAPI_PTR on_device_memory(VmaAllocator allocator, uint32_t type, VkDeviceMemory memory,
                                       VkDeviceSize size, void* unused) {
    (void)allocator, (void)type, (void)unused;
    CHECK_EQ(sim_memory_info(sim, memory).size, size);
    query_everything(DEVICE_MEMORY);
}

static void VKAPI_PTR on_message(VmaxMessageKind kind, const char* line, void* unused) {
    (void)kind, (void)line, (void)unused;
    query_everything(MESSAGE);
}

static VkBool32 VKAPI_PTR on_break(void* unused) {
    (void)unused;
    query_everything(BREAK);
    return VK_FALSE;
}

static void defragment(VmaPool own) {
    VmaDefragmentationInfo info = {.pool = own, .pfnBreakCallback = on_break};
    VmaDefragmentationContext context;
    CHECK_VK(vmaBeginDefragmentation(allocator, &info, &context));
    VmaDefragmentationPassMoveInfo pass;
    while (vmaBeginDefragmentationPass(allocator, context, &pass) == VK_INCOMPLETE) {
        vmaEndDefragmentationPass(allocator, context, &pass);
    }
    vmaEndDefragmentation(allocator, context, NULL);
}

static void provoke_callbacks(void* unused, unsigned index) {
    (void)unused, (void)index;
    VmaPool own = new_pool((VmaPoolCreateInfo){.blockSize = MIB, .minBlockCount = 1});
    vmaSetPoolName(allocator, own, "first name");
    vmaSetPoolName(allocator, own, "second name");
    VmaPool pools[] = {NULL, pool, own};
    Resource made[150];
    for (size_t i = 0; i < COUNT_OF(made); ++i) {
        VmaAllocationCreateFlags dedicated = i % 30 == 0;
        made[i] = new_memory(100 * KIB, WITH(dedicated, .pool = pools[i % 3]));
    }
    for (size_t i = 0; i < COUNT_OF(made); ++i) {
        if (i % 10 == 0) {
            vmaSetAllocationName(allocator, made[i].allocation, "first name");
            vmaSetAllocationName(allocator, made[i].allocation, "second name");
        }
        if (i % 2) {
            destroy(made[i]);
            made[i] = (Resource){0};
        }
    }
    defragment(own);
    CHECK_NE(try_memory(KIB, 48, WITH(0)).result, VK_SUCCESS);
    CHECK_NE(try_memory(2 * MIB, 1, WITH(.pool = own)).result, VK_SUCCESS);
    destroy_each(made, COUNT_OF(made));
    vmaxTrim(allocator, NULL);
    vmaSetAllocationName(allocator, new_memory(KIB, WITH(.pool = own)).allocation, "leak");
    vmaDestroyPool(allocator, own);
}

TEST(callbacks_may_call_the_query_functions) {
    PREPARE(.heap_size = GIB, .strict = true);
    inputs.info.flags = VMA_ALLOCATOR_CREATE_EXT_MEMORY_BUDGET_BIT;
    inputs.info.pDeviceMemoryCallbacks =
        &(VmaDeviceMemoryCallbacks){on_device_memory, on_device_memory};
    inputs.config.pfnMessage = on_message;
    host_memory_set_hook(host, on_host_memory, NULL);
    CHECK_VK(create_allocator());
    pool = new_pool((VmaPoolCreateInfo){.flags = VMA_POOL_CREATE_LINEAR_ALGORITHM_BIT});
    vmaSetPoolName(allocator, pool, "pool");
    resident = new_memory(KIB, WITH(0)).allocation;
    vmaSetAllocationName(allocator, resident, "resident");

    atomic_store(&armed, true);
    crew_run(1, provoke_callbacks, NULL);
    crew_run(3, provoke_callbacks, NULL);
    atomic_store(&armed, false);
    for (Source source = 0; source < SOURCE_COUNT; ++source) {
        CHECK_GT(atomic_load(&queries_from[source]), 0);
    }
    vmaFreeMemory(allocator, resident);
    vmaDestroyPool(allocator, pool);
}
