// Many threads on one allocator: their speed, and the memory held for them.
#include "harness/threads.hpp"

#include "harness/driver_alone.hpp"

namespace bench {
namespace {

constexpr Range kSizes{256, MiB};
constexpr size_t kLiveEach = 1000;
constexpr size_t kManyThreads = 16;

std::string buffersOn(size_t threads, size_t liveEach) {
    return "`vmaCreateBuffer` on " + plural(threads, "thread") + ", " + countText(liveEach) +
           " each";
}

/// Calls `body` with a churn of buffers, made by the library or by the driver alone.
template <class Body>
void withThreads(Run& run, size_t threads, size_t liveEach, Range sizes, Body body) {
    Allocator allocator(run.gpu);
    const Buffers buffers(allocator, run.sizes(sizes));
    if (run.driverAlone) {
        withDriverAlone(run.gpu, buffers, [&](const auto& bare) {
            ThreadedChurn churn(run, bare, threads, liveEach);
            body(churn);
        });
    } else {
        ThreadedChurn churn(run, buffers, threads, liveEach);
        body(churn);
        allocator.expectLive(threads * liveEach);
    }
}

Workload& addWallTime(const std::string& name, const std::string& group, Drivers drivers,
                      size_t threads, size_t nominalLive, Target target) {
    return add(name, group, drivers,
               [=](Run& run) {
                   const size_t live = nominalLive == 1 ? 1 : run.count(nominalLive);
                   withThreads(run, threads, live, kSizes, [&](auto& churn) {
                       run.reportTime(buffersOn(threads, live) + "; wall time per buffer", target,
                                      churn.churnFor());
                   });
               })
        .withDriverAlone();
}

void curvePoint(Run& run, size_t threads) {
    const size_t live = run.count(kLiveEach);
    withThreads(run, threads, live, {256, 64 * KiB}, [&](auto& churn) {
        const double mean = churn.churnFor();
        Samples calls = churn.sampleCalls();
        reportPoint(run, buffersOn(threads, live), kTwice, mean, calls);
    });
}

void handOver(Run& run) {
    constexpr size_t kBatch = 256;
    constexpr size_t kBatchesInFlight = 8;
    Allocator allocator(run.gpu);
    const Buffers subject(allocator, run.sizes({256, 64 * KiB}));
    const size_t batches = run.repeats(400);
    std::vector<uint32_t> sizes(batches * kBatch);
    std::generate(sizes.begin(), sizes.end(), [&] { return subject.draw(run.random); });
    std::vector<Buffer> ring(kBatchesInFlight * kBatch);
    struct alignas(128) Progress {
        std::atomic<size_t> batches{0};
    } made, freed;

    const auto work = [&](size_t member) {
        Buffers own = subject;
        const bool maker = member == 0;
        for (size_t batch = 0; batch < batches; ++batch) {
            while (maker ? batch >= freed.batches + kBatchesInFlight : batch >= made.batches) {
                std::this_thread::yield();
            }
            Buffer* const slots = &ring[batch % kBatchesInFlight * kBatch];
            for (size_t i = 0; i < kBatch; ++i) {
                if (maker) {
                    slots[i] = own.make(sizes[batch * kBatch + i]);
                } else {
                    own.release(slots[i]);
                }
            }
            ++(maker ? made : freed).batches;
        }
    };
    Team team(2);
    const auto pass = [&] {
        made.batches = freed.batches = 0;
        team.run(work);
    };
    pass();
    const std::string what = "One thread destroys the buffers that another creates";
    run.reportTime(what, kTwice, run.time(sizes.size(), pass));
    run.report(what + ": peak held", Unit::Bytes, kLevel, allocator.peakHeld());
}

/// One thread makes the heap grow and shrink on a slow driver. The other always has room.
void besideSlowDriver(Run& run) {
    nullDriver.inMemoryCall = [] { std::this_thread::sleep_for(std::chrono::milliseconds(20)); };
    Allocator allocator(run.gpu);
    Churn churn(Buffers(allocator, {256, 4 * KiB}), run.random, 100, 10'000);
    std::atomic<bool> done{false};
    double longest = 0;
    Team(2).run([&](size_t member) {
        if (member == 0) {
            Buffers large(allocator, {});
            std::vector<Buffer> buffers(run.quick() ? 2 : 12);
            std::generate(buffers.begin(), buffers.end(), [&] { return large.make(48 * MiB); });
            for (const Buffer& buffer : buffers) {
                large.release(buffer);
            }
            done = true;
        } else {
            do {
                longest = std::max(longest, timeOnce([&] { churn.advance(1); }));
                // A thread that sleeps is seldom preempted, which would pass for a wait.
                std::this_thread::sleep_for(std::chrono::microseconds(200));
            } while (!done);
        }
    });
    run.reportTime("Longest step beside a thread whose `vkAllocateMemory` takes 20 ms", kTwice,
                   longest);
}

void budgets(Run& run) {
    const size_t live = run.count(100);
    Allocator allocator(run.gpu);
    Buffers subject(allocator, run.sizes({256, 64 * KiB}));
    ThreadedChurn churn(run, subject, kManyThreads, live);
    churn.churnFor();
    Churn own(subject, run.random, 1, 1000);
    VmaBudget budgets[VK_MAX_MEMORY_HEAPS];
    run.timeCallAfter(
        "`vmaGetHeapBudgets` after 16 threads have allocated", atMost(200), 20'000,
        [&] { own.advance(1); }, [&] { vmaGetHeapBudgets(allocator, budgets); });
    allocator.expectLive(kManyThreads * live + 1);
}

void heldForThreads(Run& run, size_t nominalLive, Range nominalSizes) {
    const size_t live = run.count(nominalLive);
    Allocator allocator(run.gpu);
    const Buffers subject(allocator, run.sizes(nominalSizes));
    const std::string what = "16 threads, each with " + countText(live) + " of " + subject.text();
    ThreadedChurn churn(run, subject, kManyThreads, live);
    churn.churnFor(std::chrono::milliseconds(300));
    run.report(what + ": peak held ÷ live", Unit::Quotient, kLevel,
               allocator.peakHeld() / churn.liveBytes());
}

/// Each wave of new threads takes over the buffers that the wave before it left behind.
void threadsComeAndGo(Run& run) {
    constexpr size_t kWaves = 40;
    constexpr size_t kThreadsPerWave = 4;
    Allocator allocator(run.gpu);
    const Buffers subject(allocator, run.sizes(kSizes));
    std::vector<std::unique_ptr<Churn<Buffers>>> sets(kThreadsPerWave);
    for (auto& set : sets) {
        set = std::make_unique<Churn<Buffers>>(subject, run.random, run.count(kLiveEach), 50'000);
    }
    for (size_t wave = 0; wave < run.repeats(kWaves); ++wave) {
        Team(kThreadsPerWave).run([&](size_t member) {
            sets[(member + wave) % kThreadsPerWave]->advance(run.repeats(1500));
        });
    }
    double live = 0;
    for (const auto& set : sets) {
        live += set->liveBytes();
    }
    const std::string what = "160 threads that come and go, 4 at a time";
    run.report(what + ": peak held ÷ live", Unit::Quotient, kLevel, allocator.peakHeld() / live);
}

const Registration registration([] {
    addWallTime("two-threads", kOwnCode, Drivers::Null, 2, kLiveEach, kNoTarget);
    addWallTime("sixteen-threads", kOwnCode, Drivers::Real, kManyThreads, kLiveEach, faster(50));
    addWallTime("more-threads-than-cores", "threads", Drivers::Both,
                4 * std::max(std::thread::hardware_concurrency(), 1u), 100, kTwice);
    addWallTime("lone-buffer-16-threads", "threads", Drivers::Both, kManyThreads, 1, kTwice);
    add("hand-over", "threads", Drivers::Both, handOver);
    add("beside-slow-driver", "threads", Drivers::Null, besideSlowDriver).atMostRounds(3);
    add("budgets-16-threads", "threads", Drivers::Null, budgets).atMostRounds(3);
    for (const size_t threads : {1, 2, 4, 8, 16, 32}) {
        add("threads-" + std::to_string(threads), "curves", Drivers::Both,
            [=](Run& run) { curvePoint(run, threads); })
            .withDriverAlone()
            .atMostRounds(3);
    }
    add("held-16-threads", "space", Drivers::Null, [](Run& run) {
        heldForThreads(run, kLiveEach, kSizes);
    }).atMostRounds(3);
    add("held-16-light-threads", "space", Drivers::Null, [](Run& run) {
        heldForThreads(run, 100, {256, 64 * KiB});
    }).atMostRounds(3);
    add("held-passing-threads", "space", Drivers::Null, threadsComeAndGo).atMostRounds(3);
});

} // namespace
} // namespace bench
