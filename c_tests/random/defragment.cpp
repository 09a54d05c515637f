// Runs a defragmentation with any algorithm, limits and answers, and follows every move.
#include "world.hpp"

#include <algorithm>

namespace {

// Far more than the model's few hundred allocations need, even at one move a pass.
constexpr unsigned MOST_PASSES = 20000;

size_t index_of(const Actor& actor, VmaAllocation handle) {
    const auto found = std::find_if(actor.allocations.begin(), actor.allocations.end(),
                                    [&](const Allocation& one) { return one.handle == handle; });
    CHECK(found != actor.allocations.end());
    return found - actor.allocations.begin();
}

VmaAllocationInfo destination_of(World& world, const VmaDefragmentationMove& move) {
    VmaAllocationInfo info;
    vmaGetAllocationInfo(world.allocator, move.dstTmpAllocation, &info);
    return info;
}

void reserve_destinations(Actor& actor, const Pool* pool, const VmaDefragmentationInfo& limits,
                          const VmaDefragmentationPassMoveInfo& pass) {
    World& world = *actor.world;
    VkDeviceSize bytes = 0;
    for (uint32_t at = 0; at < pass.moveCount; ++at) {
        const VmaDefragmentationMove& move = pass.pMoves[at];
        const Allocation& source = actor.allocations[index_of(actor, move.srcAllocation)];
        const VmaAllocationInfo destination = destination_of(world, move);
        CHECK_EQ(move.operation, VMA_DEFRAGMENTATION_MOVE_OPERATION_COPY);
        CHECK_EQ(source.pool, pool);
        CHECK(!source.dedicated);
        CHECK_EQ(destination.size, source.shape.size);
        CHECK(
            std::none_of(pass.pMoves, pass.pMoves + at, [&](const VmaDefragmentationMove& earlier) {
                return earlier.srcAllocation == move.srcAllocation;
            }));
        bytes += source.shape.size;

        const std::lock_guard guard(world.lock);
        Block& block = world.blocks.at(destination.deviceMemory);
        CHECK_EQ(block.pool, pool);
        CHECK_EQ(block.type, source.type);
        block.layout.insert({destination.offset, Side::Lower}, source.shape);
    }
    CHECK(limits.maxAllocationsPerPass == 0 || pass.moveCount <= limits.maxAllocationsPerPass);
    CHECK(limits.maxBytesPerPass == 0 || bytes <= limits.maxBytesPerPass);
}

void vacate(World& world, VkDeviceMemory memory, VkDeviceSize offset) {
    const std::lock_guard guard(world.lock);
    world.blocks.at(memory).layout.remove(offset);
}

void copy(World& world, Allocation& allocation, const VmaDefragmentationMove& move) {
    const VmaAllocationInfo destination = destination_of(world, move);
    copy_stamp(world, allocation, destination);
    if (allocation.resource.buffer || allocation.resource.image) {
        destroy_resource(world, allocation.resource);
        create_resource(world, allocation.resource);
        bind_resource(world, allocation.resource, move.dstTmpAllocation);
        check_binding(world, allocation.resource, destination.deviceMemory, destination.offset);
    }
    vacate(world, allocation.memory, allocation.offset);
    allocation.memory = destination.deviceMemory;
    allocation.offset = destination.offset;
}

// Returns whether the move changes anything.
bool answer(Actor& actor, VmaDefragmentationMove& move, VmaDefragmentationStats& stats, Dice dice) {
    World& world = *actor.world;
    const size_t index = index_of(actor, move.srcAllocation);
    if (!dice.one_in(6)) {
        copy(world, actor.allocations[index], move);
        stats.allocationsMoved += 1;
        stats.bytesMoved += actor.allocations[index].shape.size;
        return true;
    }
    const VmaAllocationInfo destination = destination_of(world, move);
    vacate(world, destination.deviceMemory, destination.offset);
    if (dice.one_in(2)) {
        move.operation = VMA_DEFRAGMENTATION_MOVE_OPERATION_IGNORE;
        return false;
    }
    move.operation = VMA_DEFRAGMENTATION_MOVE_OPERATION_DESTROY;
    Allocation allocation = retire(actor, index);
    destroy_resource(world, allocation.resource);
    return true;
}

// Returns whether another pass is due.
bool run_pass(Actor& actor, const Pool* pool, const VmaDefragmentationInfo& info,
              VmaDefragmentationContext context, VmaDefragmentationStats& stats, Dice dice) {
    World& world = *actor.world;
    VmaDefragmentationPassMoveInfo pass{};
    const VkResult begun = vmaBeginDefragmentationPass(world.allocator, context, &pass);
    CHECK_EQ(begun, pass.moveCount == 0 ? VK_SUCCESS : VK_INCOMPLETE);
    if (begun == VK_SUCCESS) {
        return false;
    }
    reserve_destinations(actor, pool, info, pass);
    check_if_alone(world);
    if (dice.one_in(4)) {
        allocate(actor, dice);
    }

    bool changed = false;
    for (uint32_t at = 0; at < pass.moveCount; ++at) {
        changed |= answer(actor, pass.pMoves[at], stats, dice);
    }
    const VkResult ended = vmaEndDefragmentationPass(world.allocator, context, &pass);
    CHECK(ended == VK_INCOMPLETE || (ended == VK_SUCCESS && !changed));
    check_if_alone(world);
    return ended == VK_INCOMPLETE;
}

} // namespace

void defragment(Actor& actor, Dice dice) {
    World& world = *actor.world;
    const size_t index = dice.below(actor.pools.size() + 1);
    const Pool* pool = index < actor.pools.size() ? actor.pools[index].get() : nullptr;
    // A pass over the default pools would list the neighbours' allocations too.
    if (pool ? pool->linear() : !world.alone()) {
        return;
    }
    VmaDefragmentationInfo info{};
    info.flags = dice.among({0, VMA_DEFRAGMENTATION_FLAG_ALGORITHM_FAST_BIT,
                             VMA_DEFRAGMENTATION_FLAG_ALGORITHM_BALANCED_BIT,
                             VMA_DEFRAGMENTATION_FLAG_ALGORITHM_FULL_BIT,
                             VMA_DEFRAGMENTATION_FLAG_ALGORITHM_EXTENSIVE_BIT});
    info.pool = pool ? pool->handle : nullptr;
    info.maxAllocationsPerPass = dice.among({0, 1, 7});
    info.maxBytesPerPass = dice.among({0, 0, 64 * KIB});
    VmaDefragmentationContext context;
    CHECK_VK(vmaBeginDefragmentation(world.allocator, &info, &context));

    VmaDefragmentationStats expected{};
    for (unsigned passes = 0;
         run_pass(actor, pool, info, context, expected, dice) && !dice.one_in(40); ++passes) {
        CHECK_LT(passes, MOST_PASSES);
        if (!actor.allocations.empty() && dice.one_in(4)) {
            free_allocation(actor, dice.below(actor.allocations.size()), dice);
        }
    }
    VmaDefragmentationStats stats;
    vmaEndDefragmentation(world.allocator, context, &stats);
    CHECK_EQ(stats.allocationsMoved, expected.allocationsMoved);
    CHECK_EQ(stats.bytesMoved, expected.bytesMoved);
    for (const Allocation& allocation : actor.allocations) {
        check_stamp(world, allocation);
    }
}
