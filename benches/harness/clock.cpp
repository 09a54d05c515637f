// Summaries of timed calls.
#include "harness/clock.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "harness/check.hpp"

namespace bench {
namespace {

/// The resolution of a summary, in nanoseconds. It keeps ratios finite.
constexpr double kShortestTime = 0.5;

/// Moves the fastest `percent` of `times` to the front and returns the slowest of those.
std::vector<double>::iterator partitionAt(std::vector<double>& times, double percent) {
    expect(!times.empty(), "nothing was timed");
    const auto rank = size_t(std::ceil(double(times.size()) * percent / 100));
    const auto last = times.begin() + long(std::clamp<size_t>(rank, 1, times.size()) - 1);
    std::nth_element(times.begin(), last, times.end());
    return last;
}

double meanOfFastest(std::vector<double>& times) {
    const auto end = partitionAt(times, 99) + 1;
    return std::accumulate(times.begin(), end, 0.0) / double(end - times.begin());
}

double withoutClock(double time) {
    std::vector<double> empty(10'000);
    for (double& sample : empty) {
        sample = timeOnce([] {});
    }
    return std::max(time - meanOfFastest(empty), kShortestTime);
}

} // namespace

void Samples::append(const Samples& other) {
    times_.insert(times_.end(), other.times_.begin(), other.times_.end());
}

double Samples::percentile(double percent) {
    return withoutClock(*partitionAt(times_, percent));
}

double Samples::trimmedMean() {
    return withoutClock(meanOfFastest(times_));
}

} // namespace bench
