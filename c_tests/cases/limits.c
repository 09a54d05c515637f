// Budgets and device limits, at and past their edges.
#include "rig.h"

static const VkMemoryPropertyFlags DEVICE_LOCAL = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;

static Rig* open_with_budget(SimGpu gpu, VkDeviceSize budget, VkDeviceSize other_usage) {
    Rig* rig = rig_prepare(gpu, NULL);
    rig->info.flags = VMA_ALLOCATOR_CREATE_EXT_MEMORY_BUDGET_BIT;
    sim_set_budget(rig->sim, 0, budget, other_usage);
    CHECK_VK(rig_start(rig));
    return rig;
}

TEST(within_budget_stops_before_any_new_memory_passes_the_budget) {
    const struct {
        VkDeviceSize size;
        VmaAllocationCreateFlags flags;
        bool in_custom_pool;
    } runs[] = {
        {MIB},
        {40 * MIB},
        {MIB, VMA_ALLOCATION_CREATE_DEDICATED_MEMORY_BIT},
        {MIB, 0, true},
    };
    for (size_t i = 0; i < COUNT_OF(runs); ++i) {
        test_context("run %d", (int)i);
        Rig* rig = open_with_budget(sim_gpu_with_one_type(256 * MIB, DEVICE_LOCAL), 128 * MIB, 0);
        VmaAllocationCreateInfo create = {
            .flags = runs[i].flags | VMA_ALLOCATION_CREATE_WITHIN_BUDGET_BIT,
            .pool = runs[i].in_custom_pool ? rig_pool(rig, (VmaPoolCreateInfo){0}) : NULL};
        Resource made[130];
        size_t count = 0;
        while ((made[count] = rig_try_memory(rig, runs[i].size, 1, create)).allocation) {
            CHECK_LT(++count, COUNT_OF(made));
        }
        CHECK_EQ(made[count].result, VK_ERROR_OUT_OF_DEVICE_MEMORY);
        CHECK_TOLD(rig, FAILURE, "vmaAllocateMemory", "budget", "heap 0");
        CHECK_EQ(count, 128 * MIB / runs[i].size);
        CHECK_EQ(rig_try_memory(rig, 40 * MIB, 1, create).result, VK_ERROR_OUT_OF_DEVICE_MEMORY);
        CHECK_LE(sim_usage(rig->sim).peak_bytes, 128 * MIB);
        rig_release_all(rig, made, count);
        vmaDestroyPool(rig->allocator, create.pool);
        rig_close(rig);
    }
}

TEST(small_images_share_blocks_in_a_heap_that_is_over_budget) {
    SimGpu gpu = sim_gpu_with_one_type(256 * MIB, DEVICE_LOCAL);
    gpu.max_allocation_count = 4096;
    gpu.heaps[gpu.heap_count++] = (VkMemoryHeap){8 * GIB, 0};
    gpu.types[gpu.type_count++] = (VkMemoryType){0, 1};
    Rig* rig = open_with_budget(gpu, 200 * MIB, 220 * MIB);
    static Resource images[10000];
    for (size_t i = 0; i < COUNT_OF(images); ++i) {
        images[i] = rig_image(rig, KIB, WITH(.usage = VMA_MEMORY_USAGE_AUTO));
    }
    CHECK_LE(rig_statistics(rig).blockCount, 16);
    rig_release_all(rig, images, COUNT_OF(images));
    rig_close(rig);
}

TEST(an_impossible_budget_is_brought_within_the_heap) {
    Rig* rig = open_with_budget(sim_gpu_with_one_type(36 * GIB, DEVICE_LOCAL), 46 * GIB, 0);
    VmaBudget budget;
    vmaGetHeapBudgets(rig->allocator, &budget);
    CHECK_EQ(budget.budget, 36 * GIB);

    sim_set_budget(rig->sim, 0, 0, 0);
    vmaSetCurrentFrameIndex(rig->allocator, 1);
    vmaGetHeapBudgets(rig->allocator, &budget);
    CHECK_EQ(budget.budget, 36 * GIB * 8 / 10);
    rig_close(rig);
}

TEST(no_block_exceeds_the_largest_allocation_that_the_device_allows) {
    SimGpu gpu = sim_gpu_with_one_type(8 * GIB, DEVICE_LOCAL);
    gpu.max_allocation_size = 2 * GIB;
    Rig* rig = rig_prepare(gpu, NULL);
    rig->info.preferredLargeHeapBlockSize = 4 * GIB;
    CHECK_VK(rig_start(rig));
    CHECK_EQ(rig_try_image(rig, rig_image_info(3 * GIB), WITH(0)).result,
             VK_ERROR_OUT_OF_DEVICE_MEMORY);
    CHECK_TOLD(rig, FAILURE, "vmaCreateImage", "maxMemoryAllocationSize");
    CHECK_EQ(sim_calls(rig->sim, SIM_ALLOCATE_MEMORY), 1);

    // Enough for the blocks to grow as far as they will.
    Resource images[12];
    for (size_t i = 0; i < COUNT_OF(images); ++i) {
        images[i] = rig_image(rig, i == 0 ? KIB : 512 * MIB, WITH(0));
    }
    CHECK_EQ(sim_calls(rig->sim, SIM_ALLOCATE_MEMORY), 1 + sim_usage(rig->sim).memories);
    rig_release_all(rig, images, COUNT_OF(images));
    rig_close(rig);
}

TEST(frames_that_just_overflow_a_block_settle_without_driver_calls) {
    // Block sizes grow, so many set sizes are tried: whatever they are, some just overflow one.
    for (size_t set_size = 1; set_size <= 70; ++set_size) {
        test_context("sets of %d buffers", (int)set_size);
        Rig* rig = rig_open(sim_gpu("nvidia-gtx1650"));
        Resource sets[2][70] = {0};
        uint64_t calls_when_warm = 0;
        int frames = set_size % 8 == 1 ? 1000 : 40;
        for (int frame = 0; frame < frames; ++frame) {
            if (frame == 20) {
                calls_when_warm =
                    sim_calls(rig->sim, SIM_ALLOCATE_MEMORY) + sim_calls(rig->sim, SIM_FREE_MEMORY);
            }
            vmaSetCurrentFrameIndex(rig->allocator, frame);
            Resource* older = sets[frame % 2];
            rig_release_all(rig, older, set_size);
            for (size_t i = 0; i < set_size; ++i) {
                older[i] = rig_buffer(rig, 256 * KIB, WITH(.usage = VMA_MEMORY_USAGE_AUTO));
            }
        }
        CHECK_EQ(sim_calls(rig->sim, SIM_ALLOCATE_MEMORY) + sim_calls(rig->sim, SIM_FREE_MEMORY),
                 calls_when_warm);
        rig_release_all(rig, sets[0], set_size);
        rig_release_all(rig, sets[1], set_size);
        rig_close(rig);
    }
}
