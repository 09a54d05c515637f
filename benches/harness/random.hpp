// Seeded sizes and victims. They are always drawn before the clock starts.
#pragma once

#include <cmath>
#include <cstdint>
#include <string>

#include "common/text.hpp"

namespace bench {

constexpr uint32_t KiB = 1024;
constexpr uint32_t MiB = 1024 * KiB;

/// Both ends are included.
struct Range {
    uint32_t least;
    uint32_t most;

    /// The mean of log-uniform draws.
    double mean() const {
        return least == most ? least : (most - least) / std::log(double(most) / least);
    }
    std::string asBytes() const { return text(bytesText); }
    std::string asNumbers() const { return text(numberText); }

private:
    std::string text(std::string (*end)(double)) const {
        return least == most ? end(least) : end(least) + "–" + end(most);
    }
};

/// SplitMix64. Unlike `<random>`'s distributions, a seed means the same with every C++ library.
class Random {
public:
    explicit Random(uint64_t seed) : state_(seed) {}

    uint64_t next() {
        uint64_t bits = state_ += 0x9e3779b97f4a7c15;
        bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
        bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
        return bits ^ (bits >> 31);
    }

    uint32_t below(uint64_t limit) { return uint32_t(next() % limit); }

    uint32_t logUniform(Range range) {
        const double fraction = double(next() >> 11) * 0x1p-53;
        return uint32_t(range.least * std::pow(double(range.most) / range.least, fraction));
    }

    /// Both ends of `range` are powers of two.
    uint32_t powerOfTwo(Range range) {
        return range.least << below(__builtin_ctz(range.most) - __builtin_ctz(range.least) + 1);
    }

private:
    uint64_t state_;
};

} // namespace bench
