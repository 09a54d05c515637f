// Numbers as people read them, for labels and tables.
#pragma once

#include <cstdint>
#include <string>

namespace bench {

/// "5,000"
std::string countText(uint64_t count);
/// "1.25", "12.5" or "1,250": three significant digits or more, without trailing zeros.
std::string numberText(double number);
/// "64 KiB"
std::string bytesText(double bytes);
/// "1.5 µs"
std::string timeText(double nanoseconds);
/// "1 thread" or "2 threads"
std::string plural(uint64_t count, const std::string& noun);

} // namespace bench
