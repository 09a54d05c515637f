// The runner: has the workers measure each chosen workload, then prints tables.
// A missed target is reported in its row. Only a workload that fails makes the exit status 1.
#include <algorithm>
#include <chrono>
#include <csignal>
#include <fstream>
#include <iostream>
#include <thread>

#include "common/text.hpp"
#include "runner/comparison.hpp"
#include "runner/tables.hpp"

namespace bench {
namespace {

std::string processor() {
    std::ifstream info("/proc/cpuinfo");
    for (std::string line; std::getline(info, line);) {
        if (line.rfind("model name", 0) == 0) {
            return line.substr(line.find(':') + 2);
        }
    }
    return "an unnamed processor";
}

std::string conditions(const Options& options, const std::string& device) {
    return device + "; " + plural(std::thread::hardware_concurrency(), "core") + " of " +
           processor() + ". Seed " + std::to_string(options.seed) + ", scale " +
           numberText(options.scale) + ", " +
           (options.quick ? "a quick run whose figures mean nothing"
                          : "medians of up to " + plural(options.rounds, "round")) +
           ".";
}

auto ownCodeCount(const std::vector<Listing>& listings) {
    return std::count_if(listings.begin(), listings.end(),
                         [](const Listing& listing) { return listing.group == kOwnCode; });
}

int run(const Options& options, const std::vector<std::string>& arguments) {
    Comparison comparison(options, arguments);
    const std::vector<Listing> all = comparison.list();
    const std::vector<Listing> chosen = select(all, options.filters);
    if (options.list) {
        for (const Listing& listing : options.filters.empty() ? all : chosen) {
            std::printf("%-10s %s\n", listing.group.c_str(), listing.name.c_str());
        }
        return EXIT_SUCCESS;
    }

    std::cout << conditions(options, comparison.device()) << "\n" << std::endl;
    std::vector<Row> rows;
    std::string failures;
    for (const Listing& listing : chosen) {
        const auto start = std::chrono::steady_clock::now();
        try {
            const std::vector<Row> measured = comparison.measure(listing);
            std::copy_if(measured.begin(), measured.end(), std::back_inserter(rows),
                         [&](const Row& row) {
                             return !options.filters.empty() || row.table == listing.group;
                         });
            const std::chrono::duration<double> took = std::chrono::steady_clock::now() - start;
            std::fprintf(stderr, "%6.1f s  %s/%s%s\n", took.count(), listing.group.c_str(),
                         listing.name.c_str(), measured.empty() ? ": not on this device" : "");
        } catch (const std::runtime_error& error) {
            const std::string failure = "`" + listing.name + "` failed: " + error.what() + ".\n";
            std::cerr << failure;
            failures += "\n" + failure;
        }
    }

    const bool withOwnCodeMean =
        !options.realDriver && failures.empty() && ownCodeCount(chosen) == ownCodeCount(all);
    std::cout << markdownTables(rows, withOwnCodeMean) << failures << std::flush;
    return failures.empty() ? EXIT_SUCCESS : EXIT_FAILURE;
}

} // namespace
} // namespace bench

int main(int argc, char** argv) {
    // A worker that has died must not take the runner with it at the next request.
    std::signal(SIGPIPE, SIG_IGN);
    const std::vector<std::string> arguments(argv + 1, argv + argc);
    try {
        return bench::run(bench::Options::parse(argc, argv), arguments);
    } catch (const std::exception& error) {
        std::cerr << "vma-bench: " << error.what() << '\n';
        return EXIT_FAILURE;
    }
}
