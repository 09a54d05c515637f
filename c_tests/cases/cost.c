// The work of a call does not grow with what the allocator holds. Work is counted, never timed.
#include "instructions.h"
#include "resources.h"

#include <stdio.h>

TEST(the_last_small_aligned_allocations_cost_what_the_first_did) {
    enum { COUNT = 100000, SAMPLE_EVERY = 50, LIMIT = 100000 };
    START("nvidia-gtx1650", .strict = true);
    sim_set_resource_rules(sim, &(SimResourceRules){.buffer_alignment = 256});
    static Resource buffers[COUNT];
    uint64_t first = 0, last = 0;
    for (size_t i = 0; i < COUNT; ++i) {
        bool sampled = (i < 1000 || i >= COUNT - 1000) && i % SAMPLE_EVERY == SAMPLE_EVERY - 1;
        if (sampled) {
            start_counting_instructions(LIMIT);
        }
        buffers[i] = new_buffer(16, WITH(.usage = VMA_MEMORY_USAGE_AUTO));
        if (sampled) {
            *(i < 1000 ? &first : &last) += stop_counting_instructions();
        }
    }
    printf("(%d, then %d instructions) ", (int)first, (int)last);
    // The counts include the simulated driver, whose own maps deepen a little.
    CHECK_LE(last, first * 3 / 2);
    destroy_each(buffers, COUNT);
}

enum { SCATTERED_BLOCKS = 700, SCATTERED_ALLOCATIONS = 18000, MOVES_PER_PASS = 10 };

// Fills the blocks, and then frees at random until the wanted number is left.
static void scatter(VmaPool pool, Resource* survivors) {
    static Resource all[2 * SCATTERED_ALLOCATIONS];
    Random random = {1};
    size_t count = 0;
    while ((all[count] = try_memory(64 + random_below(&random, 4000),
                                    8u << random_below(&random, 6), WITH(.pool = pool)))
               .allocation) {
        CHECK_LT(++count, COUNT_OF(all));
    }
    CHECK_GT(count, SCATTERED_ALLOCATIONS);
    while (count > SCATTERED_ALLOCATIONS) {
        size_t victim = random_below(&random, count);
        destroy(all[victim]);
        all[victim] = all[--count];
    }
    memcpy(survivors, all, count * sizeof *all);
}

TEST(passes_over_many_blocks_are_short_and_come_to_an_end) {
    // At one instruction a cycle and 2 GHz, this is 0.1 ms.
    enum { INSTRUCTIONS_PER_PASS = 200000 };
    const VmaDefragmentationFlags algorithms[] = {VMA_DEFRAGMENTATION_FLAG_ALGORITHM_FAST_BIT,
                                                  VMA_DEFRAGMENTATION_FLAG_ALGORITHM_BALANCED_BIT,
                                                  VMA_DEFRAGMENTATION_FLAG_ALGORITHM_FULL_BIT,
                                                  VMA_DEFRAGMENTATION_FLAG_ALGORITHM_EXTENSIVE_BIT};
    for (size_t a = 0; a < COUNT_OF(algorithms); ++a) {
        START(.heap_size = GIB, .strict = true);
        VmaPool pool =
            new_pool((VmaPoolCreateInfo){.blockSize = 64 * KIB, .maxBlockCount = SCATTERED_BLOCKS});
        static Resource survivors[SCATTERED_ALLOCATIONS];
        scatter(pool, survivors);
        CHECK_EQ(checked_statistics().blockCount, SCATTERED_BLOCKS);

        VmaDefragmentationInfo info = {algorithms[a], pool,
                                       .maxAllocationsPerPass = MOVES_PER_PASS};
        VmaDefragmentationContext context;
        CHECK_VK(vmaBeginDefragmentation(allocator, &info, &context));
        VkResult result = VK_INCOMPLETE;
        uint64_t most = 0;
        for (unsigned passes = 0; result == VK_INCOMPLETE; ++passes) {
            test_context("algorithm %u, pass %u", algorithms[a], passes);
            CHECK_LT(passes, SCATTERED_ALLOCATIONS);
            bool sampled = passes == 1 || passes == 32 || passes == 256 || passes == 1024;
            if (sampled) {
                start_counting_instructions(INSTRUCTIONS_PER_PASS);
            }
            VmaDefragmentationPassMoveInfo pass;
            result = vmaBeginDefragmentationPass(allocator, context, &pass);
            CHECK_LE(pass.moveCount, MOVES_PER_PASS);
            if (result == VK_INCOMPLETE) {
                result = vmaEndDefragmentationPass(allocator, context, &pass);
            }
            uint64_t count = sampled ? stop_counting_instructions() : 0;
            most = count > most ? count : most;
        }
        CHECK_VK(result);
        printf("(%d instructions) ", (int)most);
        VmaDefragmentationStats stats;
        vmaEndDefragmentation(allocator, context, &stats);
        VmaStatistics after = checked_statistics();
        CHECK_EQ(stats.deviceMemoryBlocksFreed, SCATTERED_BLOCKS - after.blockCount);
        CHECK_GE(after.allocationBytes, after.blockBytes * 9 / 10);
        destroy_each(survivors, SCATTERED_ALLOCATIONS);
        vmaDestroyPool(allocator, pool);
    }
}
