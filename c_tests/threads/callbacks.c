// Every kind of callback may call the query functions. A lock held across one would hang here.
#include "crew.h"

typedef enum Source { HOST_MEMORY, DEVICE_MEMORY, MESSAGE, BREAK, SOURCE_COUNT } Source;

static Rig* rig;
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
    vmaGetHeapBudgets(rig->allocator, &budget);
    CHECK_GE(budget.statistics.allocationCount, 1);
    VmaTotalStatistics totals;
    vmaCalculateStatistics(rig->allocator, &totals);
    CHECK_GE(totals.total.statistics.allocationCount, 1);
    vmaGetPoolStatistics(rig->allocator, pool, &totals.total.statistics);
    vmaCalculatePoolStatistics(rig->allocator, pool, &totals.total);
    const char* name;
    vmaGetPoolName(rig->allocator, pool, &name);
    CHECK_STR_EQ(name, "pool");
    CHECK_EQ(rig_info(rig, resident).size, KIB);
    uint32_t type;
    CHECK_VK(vmaFindMemoryTypeIndex(rig->allocator, 1, &WITH(0), &type));
    char* dump;
    vmaBuildStatsString(rig->allocator, &dump, VK_TRUE);
    CHECK_CONTAINS(dump, "resident");
    vmaFreeStatsString(rig->allocator, dump);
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
    CHECK_EQ(sim_memory_info(rig->sim, memory).size, size);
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
    CHECK_VK(vmaBeginDefragmentation(rig->allocator, &info, &context));
    VmaDefragmentationPassMoveInfo pass;
    while (vmaBeginDefragmentationPass(rig->allocator, context, &pass) == VK_INCOMPLETE) {
        vmaEndDefragmentationPass(rig->allocator, context, &pass);
    }
    vmaEndDefragmentation(rig->allocator, context, NULL);
}

static void provoke_callbacks(void* unused, unsigned index) {
    (void)unused, (void)index;
    VmaPool own = rig_pool(rig, (VmaPoolCreateInfo){.blockSize = MIB, .minBlockCount = 1});
    vmaSetPoolName(rig->allocator, own, "first name");
    vmaSetPoolName(rig->allocator, own, "second name");
    VmaPool pools[] = {NULL, pool, own};
    Resource made[150];
    for (size_t i = 0; i < COUNT_OF(made); ++i) {
        VmaAllocationCreateFlags dedicated = i % 30 == 0;
        made[i] = rig_memory(rig, 100 * KIB, WITH(dedicated, .pool = pools[i % 3]));
    }
    for (size_t i = 0; i < COUNT_OF(made); ++i) {
        if (i % 10 == 0) {
            vmaSetAllocationName(rig->allocator, made[i].allocation, "first name");
            vmaSetAllocationName(rig->allocator, made[i].allocation, "second name");
        }
        if (i % 2) {
            rig_release(rig, made[i]);
            made[i] = (Resource){0};
        }
    }
    defragment(own);
    CHECK_NE(rig_try_memory(rig, KIB, 48, WITH(0)).result, VK_SUCCESS);
    CHECK_NE(rig_try_memory(rig, 2 * MIB, 1, WITH(.pool = own)).result, VK_SUCCESS);
    rig_release_all(rig, made, COUNT_OF(made));
    vmaxTrim(rig->allocator, NULL);
    vmaSetAllocationName(rig->allocator, rig_memory(rig, KIB, WITH(.pool = own)).allocation,
                         "leak");
    vmaDestroyPool(rig->allocator, own);
}

TEST(callbacks_may_call_the_query_functions) {
    rig = rig_prepare(rig_plain_gpu(), NULL);
    rig->info.flags = VMA_ALLOCATOR_CREATE_EXT_MEMORY_BUDGET_BIT;
    rig->info.pDeviceMemoryCallbacks =
        &(VmaDeviceMemoryCallbacks){on_device_memory, on_device_memory};
    rig->config.pfnMessage = on_message;
    host_memory_set_hook(rig->host, on_host_memory, NULL);
    CHECK_VK(rig_start(rig));
    pool = rig_pool(rig, (VmaPoolCreateInfo){.flags = VMA_POOL_CREATE_LINEAR_ALGORITHM_BIT});
    vmaSetPoolName(rig->allocator, pool, "pool");
    resident = rig_memory(rig, KIB, WITH(0)).allocation;
    vmaSetAllocationName(rig->allocator, resident, "resident");

    atomic_store(&armed, true);
    crew_run(1, provoke_callbacks, NULL);
    crew_run(3, provoke_callbacks, NULL);
    atomic_store(&armed, false);
    for (Source source = 0; source < SOURCE_COUNT; ++source) {
        CHECK_GT(atomic_load(&queries_from[source]), 0);
    }
    vmaFreeMemory(rig->allocator, resident);
    vmaDestroyPool(rig->allocator, pool);
    rig_close(rig);
}
