// The tables call a target met only if it is, on each side of every kind of threshold.
#include <iostream>

#include "runner/tables.hpp"

namespace bench {
namespace {

Row row(Target target, double peer, double ours, Unit unit = Unit::Nanoseconds) {
    return {"headline", {"row", unit, target, 0, {}}, peer, ours, {}};
}

bool shows(const std::vector<Row>& rows, const std::string& expected, bool withMean = false) {
    const std::string tables = markdownTables(rows, withMean);
    const bool found = tables.find(expected) != std::string::npos;
    if (!found) {
        std::cerr << "Expected \"" << expected << "\" in:\n" << tables << '\n';
    }
    return found;
}

bool verdictsFollowTheTargets() {
    const std::pair<Row, const char*> cases[] = {
        {row(faster(4), 160, 40), "| 160 ns | 40 ns | 4× | 4× | met |"},
        {row(faster(4), 160, 41), "| 3.9× | 4× | **missed** |"},
        {row(kTwice, 10, 5), "| 2× | met |"},
        {row(kTwice, 10, 6), "| 2× | **missed** |"},
        {row(kTwice, 9, 11), "| within 2 ns | met |"},
        {row(kTwice, 9, 11.5), "| within 2 ns | **missed** |"},
        {row(kLevel, 100, 109), "| level | met |"},
        {row(kLevel, 100, 111), "| level | **missed** |"},
        {row(kNoMore, 1.05, 1.05, Unit::Quotient), "| no more | met |"},
        {row(kNoMore, 1.05, 1.06, Unit::Quotient), "| no more | **missed** |"},
        {row(atMost(128), 322, 128, Unit::Bytes), "| ≤ 128 B | met |"},
        {row(atMost(128), 322, 129, Unit::Bytes), "| ≤ 128 B | **missed** |"},
        {row(kLevel, 64, 0, Unit::Bytes), "| ∞× | level | met |"},
        {row(kNoTarget, 1, 2), "Met 0 of 0 targets."},
        {row(kAlone, 0, 2), "| row |  | 2 ns |  |  |  |"},
    };
    bool passed = true;
    for (const auto& [measured, expected] : cases) {
        passed &= shows({measured}, expected);
    }
    // The square root of 100 × 0.25, since 10,000 is capped.
    return shows({row(kNoTarget, 10'000, 1), row(kNoTarget, 1, 4)}, "| **5×** | 8× | **missed** |",
                 true) &&
           passed;
}

} // namespace
} // namespace bench

int main() {
    return bench::verdictsFollowTheTargets() ? 0 : 1;
}
