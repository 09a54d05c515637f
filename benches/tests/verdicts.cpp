// The tables call a target met only if it is, on each side of every kind of threshold.
#include <iostream>

#include "runner/tables.hpp"

namespace bench {
namespace {

Row row(Target target, double peer, double ours, Unit unit = Unit::Nanoseconds) {
    return {"own-code", {"row", unit, target}, peer, ours, {}};
}

Row traceRow(const std::string& label, double ratio) {
    return {"traces", {label, Unit::Bytes, kNoTarget}, ratio, 1, {}};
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
        {row(kTwice, 50, 25), "| 2× | met |"},
        {row(kTwice, 50, 26), "| 2× | **missed** |"},
        {row(kTwice, 49, 98), "| ≤ 2× VMA | met |"},
        {row(kTwice, 49, 99), "| ≤ 2× VMA | **missed** |"},
        {row(kTwice, 1, 3), "| within 2 ns | met |"},
        {row(kTwice, 1, 3.5), "| within 2 ns | **missed** |"},
        {row(kLess, 2, 1, Unit::Count), "| less | met |"},
        {row(kLess, 2, 2, Unit::Count), "| less | **missed** |"},
        {row(kLess, 0, 0, Unit::Count), "| less | met |"},
        {row(within(64), 0, 64, Unit::Bytes), "| within 64 B | met |"},
        {row(within(64), 0, 65, Unit::Bytes), "| within 64 B | **missed** |"},
        {row(kLevel, 100, 109), "| level | met |"},
        {row(kLevel, 100, 111), "| level | **missed** |"},
        {row(kNoMore, 1.05, 1.05, Unit::Quotient), "| no more | met |"},
        {row(kNoMore, 1.05, 1.06, Unit::Quotient), "| no more | **missed** |"},
        {row(atMost(128), 322, 128, Unit::Bytes), "| ≤ 128 B | met |"},
        {row(atMost(128), 322, 129, Unit::Bytes), "| ≤ 128 B | **missed** |"},
        {row(kLevel, 64, 0, Unit::Bytes), "| ∞× | level | met |"},
        {row(kNoTarget, 1, 2), "Met 0 of 0 targets."},
        {row(kAlone, 0, 2), "| row |  | 2 ns |  |  |  |"},
        {row(aloneAtMost(2), 0, 2), "| row |  | 2 ns |  | ≤ 2 ns | met |"},
        {row(aloneAtMost(2), 0, 3), "| row |  | 3 ns |  | ≤ 2 ns | **missed** |"},
    };
    bool passed = true;
    for (const auto& [measured, expected] : cases) {
        passed &= shows({measured}, expected);
    }
    const std::vector<Row> traces{traceRow("a: peak waste", 2), traceRow("a: mean waste", 1),
                                  traceRow("b: peak waste", 18), traceRow("b: mean waste", 4)};
    passed &= shows(traces, "peak waste** (2 rows, each capped at 100×) |  |  | **6×** | 4× | met");
    passed &= shows(traces, "mean waste** (2 rows, each capped at 100×) |  |  | **2×** | 3× | **m");
    // The square root of 100 × 0.25, since 10,000 is capped.
    return shows({row(kNoTarget, 10'000, 1), row(kNoTarget, 1, 4)}, "| **5×** | 10× | **missed** |",
                 true) &&
           passed;
}

} // namespace
} // namespace bench

int main() {
    return bench::verdictsFollowTheTargets() ? 0 : 1;
}
