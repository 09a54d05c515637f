// How the cost of churn grows with the number of live allocations, and of blocks.
#include "harness/churn.hpp"

namespace bench {
namespace {

constexpr size_t kSteps = 100'000;

void measurePoint(Run& run, const std::string& label, const Buffers& subject, size_t live,
                  size_t nominalSteps) {
    const size_t steps = run.repeats(nominalSteps);
    Churn churn(subject, run.random, live, 3 * steps);
    churn.advance(steps);
    const double mean = run.time(steps, [&] { churn.advance(steps); });
    Samples calls(2 * steps);
    churn.sample(steps, calls);
    reportPoint(run, label, kTwice, mean, calls);
}

void liveAllocations(Run& run, size_t live) {
    Allocator allocator(run.gpu);
    const Buffers subject(allocator, run.sizes({256, 8 * KiB}));
    measurePoint(run, "`vmaCreateBuffer`, " + countText(live) + " of " + subject.text(), subject,
                 run.quick() ? run.count(live) : live, kSteps);
}

/// The same set in the same number of bytes, cut into more and more blocks.
void blocks(Run& run, size_t blocks) {
    constexpr double kSlack = 1.3;
    const size_t live = run.count(50'000);
    const Range sizes = run.sizes({256, 16 * KiB});
    const auto blockSize = VkDeviceSize(kSlack * double(live) * sizes.mean() / double(blocks));
    Allocator allocator(run.gpu);
    const Pool pool(allocator, blockSize + sizes.most, blocks);
    measurePoint(run, countText(live) + " buffers in a pool of " + plural(blocks, "block"),
                 Buffers(allocator, sizes, inPool(pool)), live, blocks < 100 ? kSteps : kSteps / 5);
}

const Registration registration([] {
    for (const size_t live : {1000, 10'000, 100'000, 1'000'000, 5'000'000}) {
        add("live-" + std::to_string(live), "curves", Drivers::Null, [=](Run& run) {
            liveAllocations(run, live);
        }).atMostRounds(live > 1'000'000 ? 1 : 3);
    }
    for (const size_t count : {1, 10, 100, 1000}) {
        add("blocks-" + std::to_string(count), "curves", Drivers::Null, [=](Run& run) {
            blocks(run, count);
        }).atMostRounds(3);
    }
});

} // namespace
} // namespace bench
