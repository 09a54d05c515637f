// Numbers as people read them.
#include "common/text.hpp"

#include <cmath>
#include <cstdio>
#include <initializer_list>

namespace bench {
namespace {

std::string inLargestUnit(double value, double step, std::initializer_list<const char*> units) {
    auto unit = units.begin();
    for (; value >= step && unit + 1 != units.end(); ++unit) {
        value /= step;
    }
    return numberText(value) + " " + *unit;
}

} // namespace

std::string countText(uint64_t count) {
    std::string text = std::to_string(count);
    for (size_t end = text.size(); end > 3; end -= 3) {
        text.insert(end - 3, ",");
    }
    return text;
}

std::string numberText(double number) {
    if (std::isfinite(number) && number >= 100) {
        return countText(uint64_t(std::llround(number)));
    }
    char text[32];
    std::snprintf(text, sizeof text, "%.3g", number);
    return text;
}

std::string bytesText(double bytes) {
    return inLargestUnit(bytes, 1024, {"B", "KiB", "MiB", "GiB"});
}

std::string timeText(double nanoseconds) {
    return inLargestUnit(nanoseconds, 1000, {"ns", "µs", "ms", "s"});
}

std::string plural(uint64_t count, const std::string& noun) {
    return countText(count) + " " + noun + (count == 1 ? "" : "s");
}

} // namespace bench
