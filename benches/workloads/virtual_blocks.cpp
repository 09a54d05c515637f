// Virtual blocks: their algorithms and their other calls.
#include <cstring>

#include "harness/churn.hpp"

namespace bench {
namespace {

constexpr Range kSizes{16, 65'536};

Workload& addChurn(const std::string& name, const std::string& group, const ChurnRow& row,
                   Range alignments, VmaVirtualAllocationCreateFlags strategy = 0) {
    return add(name, group, Drivers::Null, [=](Run& run) {
        const Range sizes = run.sizes(kSizes);
        const VirtualBlock block(
            ampleRoom(run.count(row.live), sizes),
            row.victim == Victim::Oldest ? VMA_VIRTUAL_BLOCK_CREATE_LINEAR_ALGORITHM_BIT : 0);
        measureChurn(run, row, VirtualAllocations(block, sizes, alignments, strategy));
    });
}

void statistics(Run& run) {
    const size_t live = run.count(5000);
    const Range sizes = run.sizes(kSizes);
    const VirtualBlock block(ampleRoom(live, sizes));
    Churn churn(VirtualAllocations(block, sizes), run.random, live, 4 * live);
    churn.advance(2 * live);
    const auto change = [&] { churn.advance(1); };
    const std::string of = " of " + countText(live) + " allocations";

    run.timeCallAfter("`vmaGetVirtualBlockStatistics`" + of, kTwice, 50'000, change, [&] {
        VmaStatistics statistics;
        vmaGetVirtualBlockStatistics(block, &statistics);
        expect(statistics.allocationCount == live, "wrong statistics");
    });
    run.timeCallAfter("`vmaCalculateVirtualBlockStatistics`" + of, kTwice, 500, change, [&] {
        VmaDetailedStatistics detailed;
        vmaCalculateVirtualBlockStatistics(block, &detailed);
        expect(detailed.statistics.allocationCount == live, "wrong statistics");
    });
    run.timeCallAfter("`vmaBuildVirtualBlockStatsString`, detailed," + of, kTwice, 10, change, [&] {
        char* json;
        vmaBuildVirtualBlockStatsString(block, &json, VK_TRUE);
        expect(json != nullptr && strnlen(json, live) == live, "the map is too short");
        vmaFreeVirtualBlockStatsString(block, json);
    });
}

void calls(Run& run) {
    const VirtualBlock block(16 * MiB);
    VirtualAllocations subject(block, {});
    run.timeCallAfter(
        "`vmaClearVirtualBlock` of 1,000 allocations", kTwice, 200,
        [&] {
            for (int i = 0; i < 1000; ++i) {
                subject.make({KiB, 1});
            }
        },
        [&] { vmaClearVirtualBlock(block); });
    run.timeCall("`vmaCreateVirtualBlock` and its destruction", kNear, 20'000,
                 [] { const VirtualBlock another(256 * MiB); });
}

const Registration registration([] {
    addChurn("virtual", kOwnCode, {"Virtual block", kNoTarget, 5000, 400'000}, {1, 1});
    addChurn("virtual-aligned", kOwnCode, {"Virtual block", kNoTarget, 100'000, 100'000}, {16, 256})
        .atMostRounds(3);
    addChurn("virtual-linear", "variants",
             {"Linear virtual block used as a ring", kTwice, 5000, 400'000, Victim::Oldest},
             {1, 1});
    addChurn("virtual-min-memory", "variants", {"Virtual block, `MIN_MEMORY`", kTwice, 5000},
             {1, 1}, VMA_VIRTUAL_ALLOCATION_CREATE_STRATEGY_MIN_MEMORY_BIT);
    addChurn("virtual-min-time", "variants", {"Virtual block, `MIN_TIME`", kTwice, 5000}, {1, 1},
             VMA_VIRTUAL_ALLOCATION_CREATE_STRATEGY_MIN_TIME_BIT);
    addChurn("virtual-min-offset", "variants", {"Virtual block, `MIN_OFFSET`", kTwice, 5000, 2000},
             {1, 1}, VMA_VIRTUAL_ALLOCATION_CREATE_STRATEGY_MIN_OFFSET_BIT);
    add("virtual-statistics", "calls", Drivers::Null, statistics);
    add("virtual-calls", "calls", Drivers::Null, calls);
});

} // namespace
} // namespace bench
