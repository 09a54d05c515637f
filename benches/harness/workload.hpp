// How a workload registers itself, sizes itself and reports its figures.
#pragma once

#include <algorithm>
#include <functional>
#include <string>
#include <vector>

#include "common/figure.hpp"
#include "common/listing.hpp"
#include "common/options.hpp"
#include "harness/allocator.hpp"
#include "harness/clock.hpp"
#include "harness/random.hpp"

namespace bench {

/// Repetitions of a call that takes a few nanoseconds.
constexpr size_t kShortCalls = 1'000'000;

/// One run of one workload.
class Run {
public:
    Run(const Options& options, const Gpu& device, bool bare)
        : gpu(device), random(options.seed), driverAlone(bare), options_(options) {}

    const Gpu& gpu;
    Random random;
    /// Asks a workload that is `withDriverAlone` to do its work without an allocator.
    const bool driverAlone;

    bool real() const { return options_.realDriver; }
    bool quick() const { return options_.quick; }

    /// The size of a set, after `--scale` and `--quick`.
    size_t count(size_t nominal) const;
    /// A range of sizes, after `--scale`.
    Range sizes(Range nominal) const;
    /// A number of repetitions, after `--quick`.
    size_t repeats(size_t nominal) const;
    /// How long a section that runs against the clock lasts, after `--quick` and `--loop`.
    Clock::duration period(std::chrono::milliseconds nominal) const;

    /// The target of a call that the driver's own work bounds, if the driver is real.
    Target twiceUnlessDriverBound() const { return real() ? kLevel : kTwice; }

    /// Nanoseconds per operation of a `body` that does `operations` of them. The clock is read
    /// around the whole, which must be fit to run again for `--loop`.
    double time(size_t operations, const std::function<void()>& body) const;

    /// The mean time of `call`, after a warm-up of a quarter as many calls.
    template <class Call>
    double meanTime(size_t nominalCalls, Call call) const {
        const auto repeat = [&](size_t calls) {
            for (size_t i = 0; i < calls; ++i) {
                call();
            }
        };
        const size_t calls = repeats(nominalCalls);
        repeat(calls / 4);
        return time(calls, [&] { repeat(calls); });
    }

    /// Reports the `meanTime`.
    template <class Call>
    void timeCall(const std::string& label, Target target, size_t nominalCalls, Call call) {
        reportTime(label, target, meanTime(nominalCalls, call));
    }

    /// The same with an untimed `change` before each call, so that no answer can be cached.
    template <class Change, class Call>
    void timeCallAfter(const std::string& label, Target target, size_t nominalCalls, Change change,
                       Call call) {
        const size_t calls = repeats(nominalCalls);
        change();
        call();
        Samples samples(calls);
        for (size_t i = 0; i < calls; ++i) {
            change();
            samples.time(call);
        }
        reportTime(label, target, samples.trimmedMean());
    }

    void reportTime(const std::string& label, Target target, double time);
    /// Outside the traces and lives, figures in other units than time go to the table of space.
    void report(const std::string& label, Unit unit, Target target, double value);

    const std::vector<Figure>& figures() const { return figures_; }

private:
    const Options& options_;
    std::vector<Figure> figures_;
};

enum class Drivers { Null, Real, Both };

struct Workload {
    Listing listing;
    Drivers drivers;
    /// Reports nothing if the device lacks a feature that it needs.
    std::function<void(Run&)> measure;

    Workload& withDriverAlone();
    /// For workloads that take seconds, or whose figures hardly vary.
    Workload& atMostRounds(unsigned rounds);
};

/// Adds a workload. Its name is one word, unique on its driver. Its group names its table.
Workload& add(const std::string& name, const std::string& group, Drivers drivers,
              std::function<void(Run&)> measure);

/// A file adds its workloads with one of these at namespace scope.
struct Registration {
    explicit Registration(void (*addWorkloads)()) { addWorkloads(); }
};

std::vector<Workload>& workloads();

} // namespace bench
