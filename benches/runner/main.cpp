// The runner: has the workers measure each chosen workload, then prints tables and draws charts.
// A missed target is reported in its row. Only a workload that fails makes the exit status 1.
#include <algorithm>
#include <chrono>
#include <csignal>
#include <fstream>
#include <iostream>
#include <thread>

#include "common/text.hpp"
#include "runner/charts.hpp"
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

size_t headlines(const std::vector<Listing>& listings) {
    return size_t(std::count_if(listings.begin(), listings.end(), [](const Listing& listing) {
        return listing.group == "headline";
    }));
}

/// The static libraries' rows are workloads of their own, in the group "static".
std::vector<Listing> withStaticTwins(std::vector<Listing> listings) {
    for (const Listing& listing : std::vector(listings)) {
        if (listing.alsoStatic) {
            listings.push_back({listing.name, "static", false, false, listing.mostRounds});
        }
    }
    return listings;
}

int run(const Options& options, const std::vector<std::string>& arguments) {
    Comparison shared(options, arguments, "");
    Comparison linked(options, arguments, "-static");
    const std::vector<Listing> all = withStaticTwins(shared.list());
    const std::vector<Listing> chosen = select(all, options.filters);
    if (options.list) {
        for (const Listing& listing : chosen) {
            std::printf("%-10s %s\n", listing.group.c_str(), listing.name.c_str());
        }
        return EXIT_SUCCESS;
    }

    std::cout << conditions(options, shared.device()) << "\n" << std::endl;
    std::vector<Row> rows;
    std::string failures;
    for (const Listing& listing : chosen) {
        const bool isStatic = listing.group == "static";
        const auto start = std::chrono::steady_clock::now();
        try {
            const std::vector<Row> measured = (isStatic ? linked : shared).measure(listing);
            std::copy_if(measured.begin(), measured.end(), std::back_inserter(rows),
                         [&](const Row& row) { return !isStatic || row.table == "static"; });
            const std::chrono::duration<double> took = std::chrono::steady_clock::now() - start;
            std::fprintf(stderr, "%6.1f s  %s/%s%s\n", took.count(), listing.group.c_str(),
                         listing.name.c_str(), measured.empty() ? ": not on this device" : "");
        } catch (const std::runtime_error& error) {
            const std::string failure = "`" + listing.name + "` failed: " + error.what() + ".\n";
            std::cerr << failure;
            failures += "\n" + failure;
        }
    }

    const bool withMean =
        !options.realDriver && failures.empty() && headlines(chosen) == headlines(all);
    std::cout << markdownTables(rows, withMean) << failures << std::flush;
    if (!options.chartFolder.empty()) {
        writeCharts(rows, options.chartFolder);
    }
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
