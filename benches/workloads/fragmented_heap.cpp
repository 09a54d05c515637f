// Statistics, JSON and defragmentation of a heap from which 60% of the allocations were freed.
#include <cstring>

#include "harness/churn.hpp"

namespace bench {
namespace {

constexpr size_t kLargeHeap = 100'000;
/// Small enough for the peer's slowest algorithms.
constexpr size_t kSmallHeap = 15'000;

constexpr Range kSizes{256, 384 * KiB};

template <class Subject>
class FragmentedHeap {
public:
    FragmentedHeap(Run& run, const Subject& subject, size_t nominal)
        : subject_(subject), made_(run.count(nominal)) {
        for (size_t i = 0; i < made_; ++i) {
            live_.push_back(makeOne(run.random));
        }
        while (live_.size() > made_ * 2 / 5) {
            std::swap(live_[run.random.below(live_.size())], live_.back());
            subject_.release(live_.back().item);
            live_.pop_back();
        }
    }
    FragmentedHeap(const FragmentedHeap&) = delete;
    ~FragmentedHeap() {
        for (const Member& member : live_) {
            subject_.release(member.item);
        }
    }

    size_t live() const { return live_.size(); }
    std::string text() const { return "after 60% of " + countText(made_) + " were freed"; }

    double liveBytes() const {
        double bytes = 0;
        for (const Member& member : live_) {
            bytes += member.bytes;
        }
        return bytes;
    }

    void replaceOne(Random& random) {
        Member& member = live_[random.below(live_.size())];
        subject_.release(member.item);
        member = makeOne(random);
    }

private:
    struct Member {
        typename Subject::Item item;
        double bytes;
    };

    Member makeOne(Random& random) {
        const auto request = subject_.draw(random);
        return {subject_.make(request), subject_.bytes(request)};
    }

    Subject subject_;
    size_t made_;
    std::vector<Member> live_;
};

void statistics(Run& run) {
    Allocator allocator(run.gpu);
    FragmentedHeap heap(run, Buffers(allocator, run.sizes(kSizes)), kLargeHeap);
    run.timeCallAfter(
        "`vmaCalculateStatistics`, " + heap.text(), kNoTarget, 100,
        [&] { heap.replaceOne(run.random); },
        [&] {
            VmaTotalStatistics statistics;
            vmaCalculateStatistics(allocator, &statistics);
            expect(statistics.total.statistics.allocationCount == heap.live(), "wrong statistics");
        });
}

void json(Run& run, VkBool32 detailed) {
    Allocator allocator(run.gpu);
    FragmentedHeap heap(run, Buffers(allocator, run.sizes(kSizes)), kLargeHeap);
    const size_t least = detailed ? heap.live() : 100;
    run.timeCallAfter(
        (detailed ? "Detailed JSON, " : "Brief JSON, ") + heap.text(),
        detailed ? kNoTarget : kTwice, detailed ? 5 : 50, [&] { heap.replaceOne(run.random); },
        [&] {
            char* text;
            vmaBuildStatsString(allocator, &text, detailed);
            expect(text != nullptr && strnlen(text, least) == least, "the JSON is too short");
            vmaFreeStatsString(allocator, text);
        });
}

void poolStatistics(Run& run) {
    Allocator allocator(run.gpu);
    const Pool pool(allocator, 0, 0);
    FragmentedHeap heap(run, Buffers(allocator, run.sizes(kSizes), inPool(pool)), kSmallHeap);
    const auto change = [&] { heap.replaceOne(run.random); };
    run.timeCallAfter("`vmaGetPoolStatistics`, " + heap.text(), kTwice, 20'000, change, [&] {
        VmaStatistics statistics;
        vmaGetPoolStatistics(allocator, pool, &statistics);
        expect(statistics.allocationCount == heap.live(), "wrong statistics");
    });
    run.timeCallAfter("`vmaCalculatePoolStatistics`, " + heap.text(), kTwice, 200, change, [&] {
        VmaDetailedStatistics detailed;
        vmaCalculatePoolStatistics(allocator, pool, &detailed);
        expect(detailed.statistics.allocationCount == heap.live(), "wrong statistics");
    });
}

/// Accepts every move until none is left, and returns the bytes moved.
double defragment(VmaAllocator allocator, const VmaDefragmentationInfo& info) {
    VmaDefragmentationContext context;
    check(vmaBeginDefragmentation(allocator, &info, &context));
    VkResult result;
    do {
        VmaDefragmentationPassMoveInfo pass{};
        result = vmaBeginDefragmentationPass(allocator, context, &pass);
        if (result == VK_INCOMPLETE) {
            result = vmaEndDefragmentationPass(allocator, context, &pass);
        }
    } while (result == VK_INCOMPLETE);
    check(result);
    VmaDefragmentationStats statistics;
    vmaEndDefragmentation(allocator, context, &statistics);
    return double(statistics.bytesMoved);
}

template <class Heap>
void measureDefragmentation(Run& run, const Allocator& allocator, const Heap& heap,
                            const std::string& what, const VmaDefragmentationInfo& info,
                            Target speed, Target space) {
    double moved = 0;
    const double time = timeOnce([&] { moved = defragment(allocator, info); });
    expect(moved > 0, "defragmentation moved nothing");
    allocator.expectLive(heap.live());
    run.reportTime(what + ", " + heap.text(), speed, time);
    run.report(what + ": bytes moved ÷ live", Unit::Quotient, space, moved / heap.liveBytes());
    run.report(what + ": held ÷ live afterwards", Unit::Quotient, space,
               allocator.held() / heap.liveBytes());
}

void defaultAlgorithm(Run& run) {
    Allocator allocator(run.gpu);
    const FragmentedHeap heap(run, Buffers(allocator, run.sizes(kSizes)), kLargeHeap);
    measureDefragmentation(run, allocator, heap, "Defragmentation, default algorithm", {},
                           kNoTarget, kNoMore);
}

/// On buffers and images, since `EXTENSIVE` sorts by kind. In a custom pool, since on default
/// pools the peer's `EXTENSIVE` crashes or moves nothing.
void addAlgorithm(const std::string& name, const std::string& flag,
                  VmaDefragmentationFlags algorithm) {
    add(name, "variants", Drivers::Null, [=](Run& run) {
        Allocator allocator(run.gpu);
        const Pool pool(allocator, run.quick() ? 4 * MiB : 64 * MiB, 0);
        const Mixed subject{{allocator, run.sizes(kSizes), inPool(pool)},
                            {allocator, {16, 512}, inPool(pool)}};
        VmaDefragmentationInfo info{};
        info.flags = algorithm;
        info.pool = pool;
        measureDefragmentation(run, allocator, FragmentedHeap(run, subject, kSmallHeap),
                               "Defragmentation of buffers and images, `" + flag + "`", info,
                               kTwice, kLevel);
    });
}

const Registration registration([] {
    add("statistics", kOwnCode, Drivers::Null, statistics);
    add("json", kOwnCode, Drivers::Null, [](Run& run) { json(run, VK_TRUE); });
    add("defragment", kOwnCode, Drivers::Null, defaultAlgorithm).atMostRounds(3);
    addAlgorithm("defragment-fast", "FAST", VMA_DEFRAGMENTATION_FLAG_ALGORITHM_FAST_BIT);
    addAlgorithm("defragment-balanced", "BALANCED",
                 VMA_DEFRAGMENTATION_FLAG_ALGORITHM_BALANCED_BIT);
    addAlgorithm("defragment-full", "FULL", VMA_DEFRAGMENTATION_FLAG_ALGORITHM_FULL_BIT);
    addAlgorithm("defragment-extensive", "EXTENSIVE",
                 VMA_DEFRAGMENTATION_FLAG_ALGORITHM_EXTENSIVE_BIT);
    add("json-brief", "calls", Drivers::Null, [](Run& run) { json(run, VK_FALSE); });
    add("pool-statistics", "calls", Drivers::Null, poolStatistics);
});

} // namespace
} // namespace bench
