// Runs a defragmentation as a program would, checking what holds for every pass.
#pragma once

#include "allocations.h"

enum {
    FAST = VMA_DEFRAGMENTATION_FLAG_ALGORITHM_FAST_BIT,
    BALANCED = VMA_DEFRAGMENTATION_FLAG_ALGORITHM_BALANCED_BIT,
    FULL = VMA_DEFRAGMENTATION_FLAG_ALGORITHM_FULL_BIT,
    EXTENSIVE = VMA_DEFRAGMENTATION_FLAG_ALGORITHM_EXTENSIVE_BIT,
};
#define FOR_EACH_ALGORITHM(name) for (VkFlags name = FAST; name <= EXTENSIVE; name <<= 1)

typedef struct Outcome {
    VmaDefragmentationStats stats;
    unsigned passes; // That had moves.
} Outcome;

// May change a move's operation. A move that stays COPY has its bytes copied.
typedef void (*MoveJudge)(VmaDefragmentationMove* move);

#define DEFRAGMENT(...) defragment((VmaDefragmentationInfo){__VA_ARGS__}, NULL)
Outcome defragment(VmaDefragmentationInfo info, MoveJudge judge /* nullable */);

// A pool of `blocks` blocks with 8 slots of 64 KiB each, where every odd slot is taken.
VmaPool half_empty_pool(size_t blocks, VmaAllocation* survivors /* nullable */);
