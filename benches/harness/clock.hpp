// The clock, and summaries of calls that were timed one by one.
#pragma once

#include <chrono>
#include <vector>

namespace bench {

using Clock = std::chrono::steady_clock;

inline double nanoseconds(Clock::duration duration) {
    return std::chrono::duration<double, std::nano>(duration).count();
}

template <class Body>
double timeOnce(Body&& body) {
    const Clock::time_point start = Clock::now();
    body();
    return nanoseconds(Clock::now() - start);
}

/// Times of single calls. Every summary has the cost of reading the clock taken off.
class Samples {
public:
    /// Touches room for `capacity` samples now, so that recording them causes no page fault.
    explicit Samples(size_t capacity = 0) : times_(capacity) { times_.clear(); }
    explicit Samples(const std::vector<double>& times) : times_(times) {}

    template <class Body>
    void time(Body&& body) {
        times_.push_back(timeOnce(body));
    }
    void append(const Samples& other);

    double percentile(double percent);
    /// The mean without the slowest 1%: one interrupt would outweigh thousands of short calls.
    double trimmedMean();

private:
    std::vector<double> times_;
};

} // namespace bench
