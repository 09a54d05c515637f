// Calls whose cost must not grow with the number of pools, spare blocks or gaps.
#include <deque>

#include "harness/churn.hpp"

namespace bench {
namespace {

/// Reports the time that `measure` returns at a large count, and holds it flat: at most twice the
/// time at a hundredth of that count.
void reportFlat(Run& run, const std::string& what, size_t nominal, const std::string& noun,
                const std::function<double(size_t)>& measure) {
    const size_t many = run.count(nominal), few = std::max<size_t>(many / 100, 1);
    const double small = measure(few), large = measure(many);
    const std::string label = what + " " + plural(many, noun);
    run.reportTime(label, kNoTarget, large);
    run.report(label + " ÷ the time with " + countText(few), Unit::Quotient, atMost(2),
               large / small);
}

/// Pools that have each held an allocation.
std::deque<Pool> usedPools(VmaAllocator allocator, size_t count) {
    std::deque<Pool> pools;
    while (pools.size() < count) {
        Allocations subject(allocator, {}, {}, inPool(pools.emplace_back(allocator, MiB, 0)));
        subject.release(subject.make({KiB, 256}));
    }
    return pools;
}

void manyPools(Run& run) {
    constexpr size_t kPools = 3000;
    constexpr size_t kCalls = 5000;
    VmaAllocatorCreateInfo withBudget{};
    withBudget.flags = VMA_ALLOCATOR_CREATE_EXT_MEMORY_BUDGET_BIT;

    reportFlat(run, "`vmaGetHeapBudgets` after making and destroying", kPools, "pool",
               [&](size_t count) {
                   Allocator allocator(run.gpu);
                   usedPools(allocator, count);
                   VmaBudget budgets[VK_MAX_MEMORY_HEAPS];
                   return run.meanTime(kCalls, [&] { vmaGetHeapBudgets(allocator, budgets); });
               });
    reportFlat(run, "`vmaSetCurrentFrameIndex` with `VK_EXT_memory_budget` beside", kPools, "pool",
               [&](size_t count) {
                   Allocator allocator(run.gpu, withBudget);
                   const auto pools = usedPools(allocator, count);
                   uint32_t frame = 0;
                   return run.meanTime(kCalls,
                                       [&] { vmaSetCurrentFrameIndex(allocator, ++frame); });
               });
    reportFlat(run, "A dedicated allocation beside", kPools, "pool", [&](size_t count) {
        Allocator allocator(run.gpu, withBudget);
        const auto pools = usedPools(allocator, count);
        Allocations subject(allocator, {}, {},
                            deviceLocal(VMA_ALLOCATION_CREATE_DEDICATED_MEMORY_BIT));
        return run.meanTime(kCalls, [&] { subject.release(subject.make({MiB, 256})); });
    });
}

/// On the system's clock, since reading that is part of the cost.
void spareBlock(Run& run) {
    Allocator allocator(run.gpu);
    for (int burst = 0; burst < 2; ++burst) {
        const Churn filled(Allocations(allocator, {MiB, MiB}), run.random, 64, 1);
    }
    uint32_t frame = 0;
    run.timeCall("`vmaSetCurrentFrameIndex` while a pool has a spare block", atMost(30), 200'000,
                 [&] { vmaSetCurrentFrameIndex(allocator, ++frame); });
    expect(allocator.held() > 0, "no spare block was left");
}

/// A default pool in which every other allocation was freed.
class Gaps {
public:
    Gaps(Run& run, size_t count) : allocator(run.gpu), pieces_(2 * count) {
        Allocations subject(allocator, {});
        std::generate(pieces_.begin(), pieces_.end(), [&] { return subject.make(kPiece); });
        for (size_t i = 0; i < pieces_.size(); i += 2) {
            subject.release(std::exchange(pieces_[i], VK_NULL_HANDLE));
        }
    }
    ~Gaps() { vmaFreeMemoryPages(allocator, pieces_.size(), pieces_.data()); }

    static constexpr Allocations::Request kPiece{64 * KiB, 256};

    Allocator allocator;

private:
    std::vector<VmaAllocation> pieces_;
};

constexpr size_t kGaps = 100'000;

void lowestOffset(Run& run) {
    reportFlat(run, "`MIN_OFFSET` among", kGaps, "gap", [&](size_t count) {
        Gaps gaps(run, count);
        Allocations subject(gaps.allocator, {}, {},
                            deviceLocal(VMA_ALLOCATION_CREATE_STRATEGY_MIN_OFFSET_BIT));
        return run.meanTime(1000, [&] { subject.release(subject.make(Gaps::kPiece)); });
    });
}

void shortDefragmentation(Run& run) {
    constexpr uint32_t kMoves = 16;
    const size_t count = run.count(kGaps);
    Gaps gaps(run, count);
    VmaDefragmentationInfo info{};
    info.maxAllocationsPerPass = kMoves;
    const std::string label =
        "Begin a defragmentation, one pass of 16 moves, end; " + plural(count, "gap");
    run.timeCall(label, faster(0.1), run.quick() ? 1 : 100, [&] {
        VmaDefragmentationContext context;
        check(vmaBeginDefragmentation(gaps.allocator, &info, &context));
        VmaDefragmentationPassMoveInfo pass{};
        expect(vmaBeginDefragmentationPass(gaps.allocator, context, &pass) == VK_INCOMPLETE &&
                   pass.moveCount == kMoves,
               "the pass is not full");
        expect(vmaEndDefragmentationPass(gaps.allocator, context, &pass) >= 0, "the pass failed");
        vmaEndDefragmentation(gaps.allocator, context, nullptr);
    });
}

const Registration registration([] {
    add("many-pools", kLives, Drivers::Null, manyPools).atMostRounds(3);
    add("spare-block", kLives, Drivers::Null, spareBlock);
    add("min-offset-among-gaps", kLives, Drivers::Null, lowestOffset).atMostRounds(3);
    add("short-defragmentation", kLives, Drivers::Null, shortDefragmentation).atMostRounds(3);
});

} // namespace
} // namespace bench
