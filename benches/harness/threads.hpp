// Churn on many threads at once.
#pragma once

#include <atomic>
#include <memory>
#include <thread>

#include "harness/churn.hpp"

namespace bench {

/// Threads that stay the same from phase to phase, since a library may know them by their ids.
class Team {
public:
    explicit Team(size_t size);
    ~Team();

    size_t size() const { return threads_.size(); }

    /// Calls `work(member)` on every thread, all starting together, and waits for them. Returns
    /// the nanoseconds from the first start to the last end.
    double run(const std::function<void(size_t)>& work);

    /// Has every thread repeat `work(member)` for `period`, and returns the wall time per call.
    double repeatFor(Clock::duration period, const std::function<void(size_t)>& work);

private:
    struct Shared;

    double run(const std::function<void(size_t)>& work, const std::function<void()>& meanwhile);

    std::unique_ptr<Shared> shared_;
    std::vector<std::thread> threads_;
};

/// A churn for each thread of a team. The timed phase runs against the clock, so that all
/// threads compete from its start to its end, however slow the library or few the cores.
template <class Subject>
class ThreadedChurn {
public:
    ThreadedChurn(Run& run, const Subject& subject, size_t threads, size_t liveEach)
        : run_(run), team_(threads), churns_(threads) {
        const uint64_t seed = run.random.next();
        team_.run([&](size_t member) {
            Random random(Random(seed + member).next());
            churns_[member] =
                std::make_unique<Member>(subject, random, liveEach, run.repeats(kScriptSteps));
        });
        churnFor(std::chrono::milliseconds(30));
    }
    ~ThreadedChurn() {
        team_.run([&](size_t member) { churns_[member].reset(); });
    }

    /// Wall time per step, over all threads.
    double churnFor(std::chrono::milliseconds period = std::chrono::milliseconds(100)) {
        return team_.repeatFor(run_.period(period), [&](size_t member) {
            churns_[member]->advance(kBatch);
        }) / kBatch;
    }

    Samples sampleCalls() {
        const size_t steps = run_.repeats(std::max<size_t>(kSampledSteps / team_.size(), 1000));
        std::vector<Samples> each(team_.size());
        team_.run([&](size_t member) {
            Samples own(2 * steps);
            churns_[member]->sample(steps, own);
            each[member] = std::move(own);
        });
        Samples all;
        for (const Samples& samples : each) {
            all.append(samples);
        }
        return all;
    }

    double liveBytes() const {
        double bytes = 0;
        for (const auto& churn : churns_) {
            bytes += churn->liveBytes();
        }
        return bytes;
    }

private:
    /// Aligned so that no two threads' harness state shares a cache line or its prefetched twin.
    struct alignas(128) Member : Churn<Subject> {
        using Churn<Subject>::Churn;
    };

    static constexpr size_t kScriptSteps = 32'768;
    static constexpr size_t kSampledSteps = 50'000;
    /// Steps between looks at the stop flag.
    static constexpr size_t kBatch = 32;

    Run& run_;
    Team team_;
    std::vector<std::unique_ptr<Member>> churns_;
};

} // namespace bench
