// How long a thread waits for another, where the scheduler or a coarse timer punishes polling.
#include <sys/prctl.h>

#include "harness/affinity.hpp"
#include "harness/threads.hpp"

namespace bench {
namespace {

using namespace std::chrono_literals;

/// The frame thread shares its core with a busy one, which keeps the core for a whole time slice
/// if the frame thread yields. A third thread inspects the allocator from another core.
void besideInspector(Run& run, const std::string& what, void (*inspect)(VmaAllocator)) {
    // The threads then meet in a few frames of a hundred, and the waits are short enough that the
    // scheduler gives a waiter that blocked its core back at once.
    constexpr size_t kLive = 2000;
    constexpr size_t kReplacementsPerFrame = 300;
    enum Role { FrameThread, BusyThread, Inspector, kRoles };
    Allocator allocator(run.gpu);
    const size_t frames = run.repeats(1000);
    Samples times(frames);
    std::atomic<bool> done{false};
    Team(kRoles).run([&](size_t role) {
        useOneCore(role == Inspector ? 1 : 0);
        if (role == FrameThread) {
            Churn churn(Buffers(allocator, {256, MiB}), run.random, run.count(kLive), 100'000);
            churn.advance(run.repeats(100'000));
            for (size_t frame = 0; frame < frames; ++frame) {
                // Uneven pauses keep the two threads from falling into step.
                std::this_thread::sleep_for(500us + run.random.below(1000) * 1us);
                times.time([&] { churn.advance(kReplacementsPerFrame); });
            }
            done = true;
        }
        while (!done) {
            if (role == Inspector) {
                inspect(allocator);
                std::this_thread::sleep_for(1ms);
            }
        }
    });
    run.reportTime("A frame thread that shares its core, beside " + what +
                       " each millisecond: 99th percentile",
                   kLevel, times.percentile(99));
}

void besideStatistics(Run& run) {
    besideInspector(run, "`vmaCalculateStatistics`", [](VmaAllocator allocator) {
        VmaTotalStatistics statistics;
        vmaCalculateStatistics(allocator, &statistics);
    });
}

void besideDumps(Run& run) {
    besideInspector(run, "a detailed dump", [](VmaAllocator allocator) {
        char* json;
        vmaBuildStatsString(allocator, &json, VK_TRUE);
        expect(json != nullptr, "there is no dump");
        vmaFreeStatsString(allocator, json);
    });
}

void setTimerSlack(std::chrono::nanoseconds slack) {
    expect(prctl(PR_SET_TIMERSLACK, slack.count()) == 0, "the timer slack could not be set");
}

/// Two threads need the one block that a pool may have. Windows' default timer ends a sleep only
/// every 15.6 ms. Linux imitates that with a timer slack, by which a sleep may end that much late.
void behindDriverCall(Run& run) {
    std::atomic<bool> inDriver{false};
    nullDriver.inMemoryCall = [&] {
        inDriver = true;
        setTimerSlack(1ns);
        std::this_thread::sleep_for(2ms);
    };
    Allocator allocator(run.gpu);
    VmaPoolCreateInfo info = Pool::info(allocator);
    info.blockSize = MiB;
    info.maxBlockCount = 1;
    Team team(2);
    Samples waits;
    for (int attempt = 0; attempt < (run.quick() ? 1 : 21); ++attempt) {
        VmaPool pool;
        check(vmaCreatePool(allocator, &info, &pool));
        VmaAllocation made[2];
        inDriver = false;
        team.run([&](size_t member) {
            Allocations subject(allocator, {}, {}, inPool(pool));
            const auto allocate = [&] { made[member] = subject.make({KiB, 256}); };
            useOneCore(int(member));
            if (member == 0) {
                return allocate();
            }
            setTimerSlack(15'600us);
            while (!inDriver) {
                std::this_thread::yield();
            }
            waits.time(allocate);
        });
        vmaFreeMemoryPages(allocator, std::size(made), made);
        vmaDestroyPool(allocator, pool);
    }
    run.reportTime("Waiting behind another thread's driver call of 2 ms, with Linux's timer slack "
                   "at Windows' 15.6 ms: median",
                   kLevel, waits.percentile(50));
}

const Registration registration([] {
    add("beside-statistics", kLives, Drivers::Null, besideStatistics).atMostRounds(3);
    add("beside-dumps", kLives, Drivers::Null, besideDumps).atMostRounds(3);
    add("behind-driver-call", kLives, Drivers::Null, behindDriverCall).atMostRounds(3);
});

} // namespace
} // namespace bench
