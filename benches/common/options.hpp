// The command line, which the runner hands on to its workers unchanged.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace bench {

struct Options {
    bool realDriver = false;
    bool quick = false;
    bool list = false;
    /// The runner starts its workers with `--serve`.
    bool serve = false;
    uint64_t seed = 1;
    double scale = 1;
    unsigned rounds = 5;
    double loopSeconds = 0;
    std::vector<std::string> filters;

    /// Ends the process on `--help` or a bad argument.
    static Options parse(int argc, char** argv);
};

} // namespace bench
