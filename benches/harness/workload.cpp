// The list of workloads, and the sizing and timing of a run.
#include "harness/workload.hpp"

namespace bench {
namespace {

constexpr size_t kQuickCount = 300;
constexpr size_t kQuickRepeats = 64;
constexpr std::chrono::milliseconds kQuickPeriod{2};

} // namespace

size_t Run::count(size_t nominal) const {
    const size_t scaled = std::max<size_t>(size_t(double(nominal) * options_.scale), 1);
    return quick() ? std::min(scaled, kQuickCount) : scaled;
}

Range Run::sizes(Range nominal) const {
    return {nominal.least, std::max(nominal.least, uint32_t(nominal.most * options_.scale))};
}

size_t Run::repeats(size_t nominal) const {
    return quick() ? std::min(nominal, kQuickRepeats) : nominal;
}

Clock::duration Run::period(std::chrono::milliseconds nominal) const {
    const std::chrono::milliseconds loop(long(options_.loopSeconds * 1000));
    return std::max(quick() ? kQuickPeriod : nominal, loop);
}

double Run::time(size_t operations, const std::function<void()>& body) const {
    double total = 0;
    size_t passes = 0;
    do {
        total += timeOnce(body);
        ++passes;
    } while (total < options_.loopSeconds * 1e9);
    return total / double(passes * operations);
}

void Run::reportTime(const std::string& label, Target target, double time) {
    figures_.push_back({label, Unit::Nanoseconds, target, time});
}

void Run::report(const std::string& label, Unit unit, Target target, double value) {
    figures_.push_back({label, unit, target, value});
}

Workload& Workload::withDriverAlone() {
    listing.driverAlone = true;
    return *this;
}

Workload& Workload::atMostRounds(unsigned rounds) {
    listing.mostRounds = rounds;
    return *this;
}

std::vector<Workload>& workloads() {
    static std::vector<Workload> all;
    return all;
}

Workload& add(const std::string& name, const std::string& group, Drivers drivers,
              std::function<void(Run&)> measure) {
    workloads().push_back({{name, group}, drivers, std::move(measure)});
    return workloads().back();
}

} // namespace bench
