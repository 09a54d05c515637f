// A worker measures one library: the workloads on its command line, or those that the runner
// requests on its standard input.
#include <unistd.h>

#include <cmath>
#include <iostream>
#include <map>

#include "harness/affinity.hpp"
#include "harness/workload.hpp"

namespace bench {
namespace {

/// A run that hangs ends its worker after this long, and the runner goes on to the next.
constexpr unsigned kRunLimitSeconds = 120;

class Worker {
public:
    explicit Worker(const Options& options) : options_(options) {
        const Drivers other = options.realDriver ? Drivers::Null : Drivers::Real;
        for (const Workload& workload : workloads()) {
            if (workload.drivers != other) {
                const bool isNew = byName_.emplace(workload.listing.name, &workload).second;
                expect(isNew, ("two workloads are named " + workload.listing.name).c_str());
                listings_.push_back(workload.listing);
            }
        }
    }

    void serve() {
        for (std::string verb, name; std::cin >> verb;) {
            if (verb == request::kList) {
                for (const Listing& listing : listings_) {
                    std::cout << encode(listing) << '\n';
                }
            } else if (verb == request::kDevice) {
                std::cout << gpu().description << '\n';
            } else {
                std::cin >> name;
                for (const Figure& figure : measure(name, verb == request::kMeasureDriver)) {
                    std::cout << encode(figure) << '\n';
                }
            }
            std::cout << kEndOfAnswer << std::endl;
        }
    }

    void measureAlone() {
        for (const Listing& listing : select(listings_, options_.filters)) {
            const Clock::time_point start = Clock::now();
            std::vector<Figure> figures;
            do {
                figures = measure(listing.name, false);
            } while (nanoseconds(Clock::now() - start) < options_.loopSeconds * 1e9);
            for (const Figure& figure : figures) {
                std::cout << figure.label << ": " << valueText(figure.unit, figure.value)
                          << std::endl;
            }
        }
    }

private:
    const Gpu& gpu() {
        if (!gpu_) {
            gpu_ = options_.realDriver ? openRealGpu() : openNullGpu();
        }
        return *gpu_;
    }

    std::vector<Figure> measure(const std::string& name, bool driverAlone) {
        expect(byName_.count(name) == 1, ("this worker has no workload " + name).c_str());
        nullDriver = {};
        Run run(options_, gpu(), driverAlone);
        // A real driver's own threads would be confined too.
        if (!options_.realDriver) {
            useOneCore();
        }
        alarm(options_.loopSeconds > 0 ? 0 : kRunLimitSeconds);
        byName_[name]->measure(run);
        alarm(0);
        for (const Figure& figure : run.figures()) {
            expect(std::isfinite(figure.value), (figure.label + " is not finite").c_str());
        }
        return run.figures();
    }

    const Options& options_;
    std::vector<Listing> listings_;
    std::map<std::string, const Workload*> byName_;
    std::optional<Gpu> gpu_;
};

} // namespace
} // namespace bench

int main(int argc, char** argv) {
    const auto options = bench::Options::parse(argc, argv);
    bench::Worker worker(options);
    if (options.serve) {
        worker.serve();
    } else {
        worker.measureAlone();
    }
}
