// What the runner knows of a workload, and how workloads are chosen by name.
#pragma once

#include <climits>
#include <optional>
#include <string>
#include <vector>

namespace bench {

struct Listing {
    std::string name;
    std::string group;
    bool driverAlone = false; ///< Can run without an allocator, on a real driver.
    unsigned mostRounds = UINT_MAX;
};

std::string encode(const Listing& listing);
std::optional<Listing> decodeListing(const std::string& line);

/// The groups that run when none is named, in the order of their weight: recorded programs, lives
/// that are hard on an allocator, and the time of the allocator's own code.
constexpr const char* kTraces = "traces";
constexpr const char* kLives = "lives";
constexpr const char* kOwnCode = "own-code";

/// Those whose name or group matches a pattern; the three groups above if there is no pattern.
/// Ends the process if a pattern matches nothing.
std::vector<Listing> select(const std::vector<Listing>& listings,
                            const std::vector<std::string>& patterns);

/// A worker reads requests, one a line, and ends each answer with `kEndOfAnswer`.
namespace request {
constexpr const char* kList = "list";
constexpr const char* kDevice = "device";
constexpr const char* kMeasure = "measure";
constexpr const char* kMeasureDriver = "measure-driver";
} // namespace request

constexpr const char* kEndOfAnswer = "end of answer";

} // namespace bench
