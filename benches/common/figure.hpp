// A figure: one measured number with its label and target, as it travels from worker to runner.
#pragma once

#include <optional>
#include <string>

namespace bench {

/// Less is better in every unit, so every ratio is VMA's figure divided by ours.
enum class Unit { Nanoseconds, Bytes, Count, Quotient };

struct Target {
    enum class Kind { None, Alone, Ratio, AtMost, Twice, Less, Within };
    Kind kind = Kind::None;
    double value = 0;
};

/// For orientation only.
constexpr Target kNoTarget{};
/// The same, for a call that VMA has nothing like. Only our side reports it.
constexpr Target kAlone{Target::Kind::Alone};
/// Twice VMA's speed, or `kNear` for a call that takes VMA under 50 ns.
constexpr Target kTwice{Target::Kind::Twice, 2};
/// At most 10% above VMA: for time that the driver or `memcpy` bounds, and for memory held.
constexpr Target kLevel{Target::Kind::Ratio, 1 / 1.1};
constexpr Target kNoMore{Target::Kind::Ratio, 1};
/// For a time in which both libraries may make the same driver call: no more, to within 1%.
constexpr Target kNoSlower{Target::Kind::Ratio, 0.99};
/// At most twice VMA's figure: for failing requests and the creation of objects.
constexpr Target kNear{Target::Kind::Ratio, 0.5};
/// Less than VMA, or nothing at all.
constexpr Target kLess{Target::Kind::Less};

constexpr Target faster(double ratio) {
    return {Target::Kind::Ratio, ratio};
}
constexpr Target atMost(double value) {
    return {Target::Kind::AtMost, value};
}
/// The same for a call that VMA has nothing like.
constexpr Target aloneAtMost(double value) {
    return {Target::Kind::Alone, value};
}
/// At most this much above VMA.
constexpr Target within(double margin) {
    return {Target::Kind::Within, margin};
}

struct Figure {
    std::string label; ///< Unique within its workload, and the same for both libraries.
    Unit unit = Unit::Nanoseconds;
    Target target;
    double value = 0;

    bool hasBaseline() const { return target.kind != Target::Kind::Alone; }
};

std::string valueText(Unit unit, double value);

/// One line, without its end.
std::string encode(const Figure& figure);
/// Empty for any other line, such as a driver's own output.
std::optional<Figure> decodeFigure(const std::string& line);

} // namespace bench
