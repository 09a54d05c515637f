// Budgets and device limits, at and past their edges.
#include "resources.h"

static const VkMemoryPropertyFlags DEVICE_LOCAL = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;

static void open_with_budget(SimGpu gpu, VkDeviceSize budget, VkDeviceSize other_usage) {
    PREPARE(.custom_gpu = &gpu, .strict = true);
    inputs.info.flags = VMA_ALLOCATOR_CREATE_EXT_MEMORY_BUDGET_BIT;
    sim_set_budget(sim, 0, budget, other_usage);
    CHECK_VK(create_allocator());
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
        open_with_budget(sim_gpu_with_one_type(256 * MIB, DEVICE_LOCAL), 128 * MIB, 0);
        VmaAllocationCreateInfo create = {
            .flags = runs[i].flags | VMA_ALLOCATION_CREATE_WITHIN_BUDGET_BIT,
            .pool = runs[i].in_custom_pool ? new_pool((VmaPoolCreateInfo){0}) : NULL};
        Resource made[130];
        size_t count = 0;
        while ((made[count] = try_memory(runs[i].size, 1, create)).allocation) {
            CHECK_LT(++count, COUNT_OF(made));
        }
        CHECK_EQ(made[count].result, VK_ERROR_OUT_OF_DEVICE_MEMORY);
        CHECK_TOLD(FAILURE, "vmaAllocateMemory", "budget", "heap 0");
        CHECK_EQ(count, 128 * MIB / runs[i].size);
        CHECK_EQ(try_memory(40 * MIB, 1, create).result, VK_ERROR_OUT_OF_DEVICE_MEMORY);
        CHECK_LE(sim_usage(sim).peak_bytes, 128 * MIB);
        destroy_each(made, count);
        vmaDestroyPool(allocator, create.pool);
    }
}

TEST(small_images_share_blocks_in_a_heap_that_is_over_budget) {
    SimGpu gpu = sim_gpu_with_one_type(256 * MIB, DEVICE_LOCAL);
    gpu.max_allocation_count = 4096;
    gpu.heaps[gpu.heap_count++] = (VkMemoryHeap){8 * GIB, 0};
    gpu.types[gpu.type_count++] = (VkMemoryType){0, 1};
    open_with_budget(gpu, 200 * MIB, 220 * MIB);
    static Resource images[10000];
    for (size_t i = 0; i < COUNT_OF(images); ++i) {
        images[i] = new_image(KIB, WITH(.usage = VMA_MEMORY_USAGE_AUTO));
    }
    CHECK_LE(checked_statistics().blockCount, 16);
    destroy_each(images, COUNT_OF(images));
}

TEST(an_impossible_budget_is_brought_within_the_heap) {
    open_with_budget(sim_gpu_with_one_type(36 * GIB, DEVICE_LOCAL), 46 * GIB, 0);
    VmaBudget budget;
    vmaGetHeapBudgets(allocator, &budget);
    CHECK_EQ(budget.budget, 36 * GIB);

    sim_set_budget(sim, 0, 0, 0);
    vmaSetCurrentFrameIndex(allocator, 1);
    vmaGetHeapBudgets(allocator, &budget);
    CHECK_EQ(budget.budget, 36 * GIB * 8 / 10);
}

TEST(no_block_exceeds_the_largest_allocation_that_the_device_allows) {
    SimGpu gpu = sim_gpu_with_one_type(8 * GIB, DEVICE_LOCAL);
    gpu.max_allocation_size = 2 * GIB;
    START(.custom_gpu = &gpu, .strict = true, .info.preferredLargeHeapBlockSize = 4 * GIB);
    CHECK_EQ(try_image(plain_image_info(3 * GIB), WITH(0)).result, VK_ERROR_OUT_OF_DEVICE_MEMORY);
    CHECK_TOLD(FAILURE, "vmaCreateImage", "maxMemoryAllocationSize");
    CHECK_EQ(sim_calls(sim, SIM_ALLOCATE_MEMORY), 1);

    // Enough for the blocks to grow as far as they will.
    Resource images[12];
    for (size_t i = 0; i < COUNT_OF(images); ++i) {
        images[i] = new_image(i == 0 ? KIB : 512 * MIB, WITH(0));
    }
    CHECK_EQ(sim_calls(sim, SIM_ALLOCATE_MEMORY), 1 + sim_usage(sim).memories);
    destroy_each(images, COUNT_OF(images));
}

TEST(frames_that_just_overflow_a_block_settle_without_driver_calls) {
    // Block sizes grow, so many set sizes are tried: whatever they are, some just overflow one.
    for (size_t set_size = 1; set_size <= 70; ++set_size) {
        test_context("sets of %d buffers", (int)set_size);
        START("nvidia-gtx1650", .strict = true);
        Resource sets[2][70] = {0};
        uint64_t calls_when_warm = 0;
        int frames = set_size % 8 == 1 ? 1000 : 40;
        for (int frame = 0; frame < frames; ++frame) {
            if (frame == 20) {
                calls_when_warm =
                    sim_calls(sim, SIM_ALLOCATE_MEMORY) + sim_calls(sim, SIM_FREE_MEMORY);
            }
            vmaSetCurrentFrameIndex(allocator, frame);
            Resource* older = sets[frame % 2];
            destroy_each(older, set_size);
            for (size_t i = 0; i < set_size; ++i) {
                older[i] = new_buffer(256 * KIB, WITH(.usage = VMA_MEMORY_USAGE_AUTO));
            }
        }
        CHECK_EQ(sim_calls(sim, SIM_ALLOCATE_MEMORY) + sim_calls(sim, SIM_FREE_MEMORY),
                 calls_when_warm);
        destroy_each(sets[0], set_size);
        destroy_each(sets[1], set_size);
    }
}
