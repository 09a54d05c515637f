// One thread runs passes while another allocates and frees in the same pool, with no lock between
// them at all.
#include "crew.h"

// The visitor's short-lived allocations are larger than a pass may move, so no pass lists them.
enum { SETTLERS = 600, SETTLER_BYTES = 4096, PASS_BYTES = 4 * SETTLER_BYTES, VISITORS = 8 };

typedef struct Settler {
    VmaAllocation allocation;
    atomic_bool ready;
} Settler;

typedef struct Town {
    VmaPool pool;
    Settler settlers[SETTLERS];
    atomic_bool finished;
} Town;

static void settle(Town* town, size_t index) {
    Settler* settler = &town->settlers[index];
    VmaAllocationCreateInfo create = {index % 3 ? 0 : VMA_ALLOCATION_CREATE_MAPPED_BIT,
                                      .pool = town->pool, .pUserData = settler};
    settler->allocation = new_memory(SETTLER_BYTES, create).allocation;
    stamp(settler->allocation, (unsigned char)index);
    atomic_store(&settler->ready, true);
}

static void allocate_and_free(void* shared, unsigned unused) {
    (void)unused;
    Town* town = shared;
    Random random = {7};
    Resource visitors[VISITORS] = {0};
    for (size_t step = 0; step < 10 * SETTLERS / 2; ++step) {
        if (step % 10 == 0) {
            settle(town, SETTLERS / 2 + step / 10);
            sched_yield();
        }
        Resource* visitor = &visitors[step % VISITORS];
        if (visitor->allocation) {
            check_stamp(visitor->allocation, 0xFF);
            destroy(*visitor);
        }
        *visitor = new_buffer(PASS_BYTES + 1 + random_below(&random, PASS_BYTES),
                              WITH(.pool = town->pool));
        stamp(visitor->allocation, 0xFF);
    }
    destroy_each(visitors, VISITORS);
    atomic_store(&town->finished, true);
}

static uint32_t defragment(Town* town, VmaDefragmentationFlags algorithm) {
    VmaDefragmentationInfo info = {algorithm, town->pool, .maxBytesPerPass = PASS_BYTES};
    VmaDefragmentationContext context;
    CHECK_VK(vmaBeginDefragmentation(allocator, &info, &context));
    VmaDefragmentationPassMoveInfo pass;
    while (vmaBeginDefragmentationPass(allocator, context, &pass) == VK_INCOMPLETE) {
        for (VmaDefragmentationMove* move = pass.pMoves; move < pass.pMoves + pass.moveCount;
             ++move) {
            // Callers find their object through the user data, so it must be there as soon as a
            // pass can list the allocation, even if the call that makes it has yet to return.
            Settler* settler = info_of(move->srcAllocation).pUserData;
            CHECK(settler >= town->settlers && settler < town->settlers + SETTLERS);
            if (atomic_load(&settler->ready)) {
                copy_move(move);
            } else {
                move->operation = VMA_DEFRAGMENTATION_MOVE_OPERATION_IGNORE;
            }
        }
        sched_yield();
        CHECK(vmaEndDefragmentationPass(allocator, context, &pass) >= VK_SUCCESS);
    }
    VmaDefragmentationStats stats;
    vmaEndDefragmentation(allocator, context, &stats);
    return stats.allocationsMoved;
}

static void run(VmaDefragmentationFlags algorithm, bool in_custom_pool) {
    test_context("algorithm %u, %s pool", algorithm, in_custom_pool ? "custom" : "default");
    PREPARE("mali-g76", .strict = true);
    Town town = {0};
    inputs.info.preferredLargeHeapBlockSize = 256 * KIB;
    CHECK_VK(create_allocator());
    yield_inside_driver();
    town.pool = in_custom_pool ? new_pool((VmaPoolCreateInfo){.blockSize = 256 * KIB}) : NULL;
    Resource gaps[SETTLERS / 2];
    for (size_t i = 0; i < COUNT_OF(gaps); ++i) {
        gaps[i] = new_memory(2 * SETTLER_BYTES, WITH(.pool = town.pool));
        settle(&town, i);
    }
    destroy_each(gaps, COUNT_OF(gaps));

    Crew visitor;
    crew_start(&visitor, 1, allocate_and_free, &town);
    uint32_t moved = 0;
    do {
        moved += defragment(&town, algorithm);
    } while (!atomic_load(&town.finished));
    crew_join(&visitor);

    CHECK_GT(moved + defragment(&town, algorithm), 0);
    CHECK_EQ(checked_statistics().allocationBytes, SETTLERS * SETTLER_BYTES);
    for (size_t i = 0; i < SETTLERS; ++i) {
        VmaAllocation allocation = town.settlers[i].allocation;
        check_stamp(allocation, (unsigned char)i);
        CHECK_EQ(info_of(allocation).pUserData, &town.settlers[i]);
        CHECK_EQ(info_of(allocation).pMappedData, i % 3 ? NULL : bytes_of(allocation));
        vmaFreeMemory(allocator, allocation);
    }
    vmaDestroyPool(allocator, town.pool);
    finish();
}

TEST(every_algorithm_defragments_a_pool_that_is_in_use) {
    for (VmaDefragmentationFlags algorithm = VMA_DEFRAGMENTATION_FLAG_ALGORITHM_FAST_BIT;
         algorithm <= VMA_DEFRAGMENTATION_FLAG_ALGORITHM_EXTENSIVE_BIT; algorithm <<= 1) {
        run(algorithm, false);
        run(algorithm, true);
    }
}

static void free_settlers(void* shared, unsigned unused) {
    (void)unused;
    Town* town = shared;
    for (size_t i = 0; i < SETTLERS; ++i) {
        vmaFreeMemory(allocator, town->settlers[i].allocation);
    }
}

// The caller cannot know what the pass will list, so this is misuse; but it must do no harm.
TEST(freeing_old_allocations_while_a_pass_is_planned_loses_nothing) {
    START(.heap_size = GIB, .strict = true);
    Town town = {0};
    town.pool = new_pool((VmaPoolCreateInfo){.blockSize = 256 * KIB});
    for (int round = 0; round < 50; ++round) {
        static Resource gaps[SETTLERS];
        for (size_t i = 0; i < SETTLERS; ++i) {
            gaps[i] = new_memory(2 * SETTLER_BYTES, WITH(.pool = town.pool));
            town.settlers[i].allocation =
                new_memory(SETTLER_BYTES, WITH(.pool = town.pool)).allocation;
        }
        destroy_each(gaps, SETTLERS);
        VmaDefragmentationContext context;
        CHECK_VK(vmaBeginDefragmentation(allocator, &(VmaDefragmentationInfo){.pool = town.pool},
                                         &context));
        Crew thief;
        crew_start(&thief, 1, free_settlers, &town);
        VmaDefragmentationPassMoveInfo pass;
        CHECK(vmaBeginDefragmentationPass(allocator, context, &pass) >= VK_SUCCESS);
        crew_join(&thief);
        CHECK(vmaEndDefragmentationPass(allocator, context, &pass) >= VK_SUCCESS);
        vmaEndDefragmentation(allocator, context, NULL);
        CHECK_EQ(checked_statistics().allocationCount, 0);
        messages_clear(messages);
    }
    vmaDestroyPool(allocator, town.pool);
}
