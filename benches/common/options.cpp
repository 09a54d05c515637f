// Parses the command line.
#include "common/options.hpp"

#include <getopt.h>

#include <cmath>
#include <cstdio>
#include <cstdlib>

namespace bench {
namespace {

constexpr const char* kUsage = R"(Usage: vma-bench [OPTION]... [WORKLOAD | GROUP]...
Measures VMA and vma-rs in turn and prints Markdown tables. Names may hold * and ?.
With no name it runs the groups traces, lives and own-code; '*' runs everything.

  --real          use the machine's Vulkan driver, not the null driver
  --list          list the workloads and their groups
  --seed N        seed of all sizes and victims (default 1)
  --scale X       multiply set sizes and largest allocations by X, 0.25 to 4 (default 1)
  --rounds N      runs of each workload on each library (default 5)
  --quick         run everything once at a tiny size; the figures mean nothing
  --loop SECONDS  repeat each timed section for this long, for a profiler

The workers beside vma-bench (worker-vma and worker-vma-rs) take the same arguments and
measure one library alone:
  perf record -g ./worker-vma-rs --loop 10 buffers
)";

constexpr int kBadUsage = 2;

double number(const char* name, double least, double most) {
    char* end = nullptr;
    const double value = std::strtod(optarg, &end);
    if (end == optarg || *end != '\0' || !(value >= least && value <= most)) {
        std::fprintf(stderr, "--%s takes a number from %.10g to %.10g, not '%s'\n", name, least,
                     most, optarg);
        std::exit(kBadUsage);
    }
    return value;
}

uint32_t wholeNumber(const char* name, uint32_t least, uint32_t most) {
    const double value = number(name, least, most);
    if (value != std::floor(value)) {
        std::fprintf(stderr, "--%s takes a whole number, not '%s'\n", name, optarg);
        std::exit(kBadUsage);
    }
    return uint32_t(value);
}

} // namespace

Options Options::parse(int argc, char** argv) {
    enum Key { Real, List, Seed, Scale, Rounds, Quick, Loop, Serve, Help };
    const option known[] = {
        {"real", no_argument, nullptr, Real},
        {"list", no_argument, nullptr, List},
        {"seed", required_argument, nullptr, Seed},
        {"scale", required_argument, nullptr, Scale},
        {"rounds", required_argument, nullptr, Rounds},
        {"quick", no_argument, nullptr, Quick},
        {"loop", required_argument, nullptr, Loop},
        {"serve", no_argument, nullptr, Serve},
        {"help", no_argument, nullptr, Help},
        {},
    };
    Options options;
    for (int key; (key = getopt_long(argc, argv, "", known, nullptr)) != -1;) {
        switch (key) {
        case Real:
            options.realDriver = true;
            break;
        case List:
            options.list = true;
            break;
        case Seed:
            options.seed = wholeNumber("seed", 0, UINT32_MAX);
            break;
        case Scale:
            options.scale = number("scale", 0.25, 4);
            break;
        case Rounds:
            options.rounds = wholeNumber("rounds", 1, 1000);
            break;
        case Quick:
            options.quick = true;
            break;
        case Loop:
            options.loopSeconds = number("loop", 0, 3600);
            break;
        case Serve:
            options.serve = true;
            break;
        case Help:
            std::fputs(kUsage, stdout);
            std::exit(EXIT_SUCCESS);
        default:
            std::fputs(kUsage, stderr);
            std::exit(kBadUsage);
        }
    }
    options.filters.assign(argv + optind, argv + argc);
    return options;
}

} // namespace bench
