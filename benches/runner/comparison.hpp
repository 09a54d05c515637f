// Runs one workload on both libraries in turn, and takes medians.
#pragma once

#include "common/listing.hpp"
#include "common/options.hpp"
#include "runner/row.hpp"
#include "runner/worker_process.hpp"

namespace bench {

class Comparison {
public:
    Comparison(const Options& options, const std::vector<std::string>& arguments)
        : options_(options), peer_("worker-vma", arguments), ours_("worker-vma-rs", arguments) {}

    std::vector<Listing> list();
    std::string device();

    /// Throws `std::runtime_error` if a run fails, or the sides report different figures.
    std::vector<Row> measure(const Listing& workload);

private:
    std::vector<Figure> run(WorkerProcess& worker, const std::string& request, const char* side);

    const Options& options_;
    WorkerProcess peer_;
    WorkerProcess ours_;
};

} // namespace bench
