// A listing's form on the pipe, and the choice of workloads.
#include "common/listing.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <sstream>

namespace bench {
namespace {

bool matches(const Listing& listing, const std::string& pattern) {
    return fnmatch(pattern.c_str(), listing.name.c_str(), 0) == 0 ||
           fnmatch(pattern.c_str(), listing.group.c_str(), 0) == 0;
}

} // namespace

std::string encode(const Listing& listing) {
    std::ostringstream line;
    line << "workload " << listing.name << ' ' << listing.group << ' ' << listing.driverAlone << ' '
         << listing.mostRounds;
    return line.str();
}

std::optional<Listing> decodeListing(const std::string& line) {
    std::istringstream fields(line);
    Listing listing;
    std::string tag;
    fields >> tag >> listing.name >> listing.group >> listing.driverAlone >> listing.mostRounds;
    return fields && tag == "workload" ? std::optional(listing) : std::nullopt;
}

std::vector<Listing> select(const std::vector<Listing>& listings,
                            const std::vector<std::string>& patterns) {
    if (patterns.empty()) {
        return select(listings, {kTraces, kLives, kOwnCode});
    }
    for (const std::string& pattern : patterns) {
        if (std::none_of(listings.begin(), listings.end(),
                         [&](const Listing& listing) { return matches(listing, pattern); })) {
            std::fprintf(stderr, "No workload or group for this driver matches '%s'; see --list\n",
                         pattern.c_str());
            std::exit(2);
        }
    }
    std::vector<Listing> chosen;
    for (const Listing& listing : listings) {
        if (std::any_of(patterns.begin(), patterns.end(),
                        [&](const std::string& pattern) { return matches(listing, pattern); })) {
            chosen.push_back(listing);
        }
    }
    return chosen;
}

} // namespace bench
