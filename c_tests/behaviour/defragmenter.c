// The loop of passes, with the checks that no test should have to repeat.
#include "defragmenter.h"

enum { MOST_PASSES = 100000, SLOTS_PER_BLOCK = 8 };

static void carry_out(VmaDefragmentationMove* move, MoveJudge judge,
                      VmaDefragmentationStats* expected) {
    const VmaAllocation source = move->srcAllocation;
    const VkDeviceSize size = info_of(source).size;
    buffer_of(source); // Fails unless the source is one of the test's live allocations.
    CHECK_EQ(move->operation, VMA_DEFRAGMENTATION_MOVE_OPERATION_COPY);
    CHECK_EQ(info_of(move->dstTmpAllocation).size, size);
    CHECK_EQ(type_of(move->dstTmpAllocation), type_of(source));
    if (judge) {
        judge(move);
    }
    if (move->operation == VMA_DEFRAGMENTATION_MOVE_OPERATION_COPY) {
        // Tests mark only the start of an allocation, which keeps most pages uncommitted.
        memcpy(bytes_of(move->dstTmpAllocation), bytes_of(source), size < KIB ? size : KIB);
        expected->allocationsMoved += 1;
        expected->bytesMoved += size;
    } else if (move->operation == VMA_DEFRAGMENTATION_MOVE_OPERATION_DESTROY) {
        forget(source);
    }
}

Outcome defragment(VmaDefragmentationInfo info, MoveJudge judge) {
    Outcome outcome = {0};
    VmaDefragmentationStats expected = {0};
    VmaDefragmentationContext context;
    CHECK_VK(vmaBeginDefragmentation(allocator, &info, &context));
    for (VkResult result = VK_INCOMPLETE; result == VK_INCOMPLETE;) {
        const uint64_t allocations = sim_calls(sim, SIM_ALLOCATE_MEMORY);
        VmaDefragmentationPassMoveInfo pass = {0};
        result = vmaBeginDefragmentationPass(allocator, context, &pass);
        CHECK_EQ(result, pass.moveCount ? VK_INCOMPLETE : VK_SUCCESS);
        CHECK_EQ(sim_calls(sim, SIM_ALLOCATE_MEMORY), allocations);
        if (result == VK_SUCCESS) {
            break;
        }
        CHECK_LT(outcome.passes++, MOST_PASSES);

        VkDeviceSize bytes = 0;
        bool changed = false;
        for (uint32_t i = 0; i < pass.moveCount; ++i) {
            bytes += info_of(pass.pMoves[i].srcAllocation).size;
            carry_out(&pass.pMoves[i], judge, &expected);
            changed |= pass.pMoves[i].operation != VMA_DEFRAGMENTATION_MOVE_OPERATION_IGNORE;
        }
        CHECK(info.maxBytesPerPass == 0 || bytes <= info.maxBytesPerPass);
        CHECK(info.maxAllocationsPerPass == 0 || pass.moveCount <= info.maxAllocationsPerPass);

        const SimUsage before = sim_usage(sim);
        result = vmaEndDefragmentationPass(allocator, context, &pass);
        CHECK(result == VK_INCOMPLETE || (result == VK_SUCCESS && !changed));
        CHECK(pass.moveCount == 0 && pass.pMoves == NULL);
        expected.deviceMemoryBlocksFreed += before.memories - sim_usage(sim).memories;
        expected.bytesFreed += before.bytes - sim_usage(sim).bytes;
    }
    vmaEndDefragmentation(allocator, context, &outcome.stats);
    CHECK_EQ(outcome.stats.allocationsMoved, expected.allocationsMoved);
    CHECK_EQ(outcome.stats.bytesMoved, expected.bytesMoved);
    CHECK_EQ(outcome.stats.deviceMemoryBlocksFreed, expected.deviceMemoryBlocksFreed);
    CHECK_EQ(outcome.stats.bytesFreed, expected.bytesFreed);
    return outcome;
}

VmaPool half_empty_pool(size_t blocks, VmaAllocation* survivors) {
    static VmaAllocation slots[16384];
    const size_t count = blocks * SLOTS_PER_BLOCK;
    CHECK_LE(count, COUNT_OF(slots));
    const VmaPool pool = POOL(.blockSize = SLOTS_PER_BLOCK * 64 * KIB);
    take_each(slots, count, (Want){64 * KIB, .pool = pool});
    for (size_t i = count; i > 0; i -= 2) {
        release(slots[i - 2]);
        if (survivors) {
            survivors[i / 2 - 1] = slots[i - 1];
        }
    }
    return pool;
}
