// Alternates runs and joins their figures by label.
#include "runner/comparison.hpp"

#include <algorithm>
#include <functional>
#include <map>
#include <stdexcept>

namespace bench {
namespace {

/// One side's values of each figure, over the rounds.
class Values {
public:
    void add(const std::vector<Figure>& figures) {
        for (const Figure& figure : figures) {
            byLabel_[figure.label].push_back(figure.value);
        }
    }

    size_t labels() const { return byLabel_.size(); }

    /// Empty if this side has no such figure.
    std::vector<double> of(const std::string& label) const {
        const auto found = byLabel_.find(label);
        return found == byLabel_.end() ? std::vector<double>() : found->second;
    }

private:
    std::map<std::string, std::vector<double>> byLabel_;
};

/// The round with the median ratio or, without a baseline, the median value; of two, the worse.
/// Runs of one round are neighbours in time, so a machine that changes its speed affects them
/// alike.
Row medianOf(std::vector<Row> rounds) {
    const auto merit = [](const Row& row) {
        return row.figure.hasBaseline() ? row.ratio() : -row.ours;
    };
    const auto median = rounds.begin() + long(rounds.size() - 1) / 2;
    std::nth_element(rounds.begin(), median, rounds.end(),
                     [&](const Row& a, const Row& b) { return merit(a) < merit(b); });
    return *median;
}

std::string tableOf(const Listing& workload, const Figure& figure) {
    const bool staysTogether = workload.group == kTraces || workload.group == kLives;
    return staysTogether || figure.unit == Unit::Nanoseconds ? workload.group : "space";
}

std::vector<std::string> answer(WorkerProcess& worker, const std::string& request,
                                const char* side) {
    const auto lines = worker.ask(request);
    if (!lines) {
        throw std::runtime_error("the worker for " + std::string(side) + " failed");
    }
    return *lines;
}

template <class Item>
std::vector<Item> decodeAll(const std::vector<std::string>& lines,
                            std::optional<Item> (*decode)(const std::string&)) {
    std::vector<Item> items;
    for (const std::string& line : lines) {
        if (const std::optional<Item> item = decode(line)) {
            items.push_back(*item);
        } else {
            std::fprintf(stderr, "%s\n", line.c_str());
        }
    }
    return items;
}

} // namespace

std::vector<Listing> Comparison::list() {
    return decodeAll(answer(ours_, request::kList, "vma-rs"), decodeListing);
}

std::string Comparison::device() {
    return answer(peer_, request::kDevice, "VMA").back();
}

std::vector<Figure> Comparison::run(WorkerProcess& worker, const std::string& request,
                                    const char* side) {
    const std::vector<Figure> figures = decodeAll(answer(worker, request, side), decodeFigure);
    // A new process keeps one run's heap from helping or hurting the next. Opening a real
    // device takes too long for that.
    if (!options_.realDriver) {
        worker.stop();
    }
    return figures;
}

std::vector<Row> Comparison::measure(const Listing& workload) {
    const std::string request = std::string(request::kMeasure) + " " + workload.name;
    const unsigned rounds = options_.quick ? 1 : std::min(options_.rounds, workload.mostRounds);
    std::vector<Figure> figures;
    size_t compared = 0;
    Values peer, ours, driver;
    for (unsigned round = 0; round < rounds; ++round) {
        figures = run(ours_, request, "vma-rs");
        ours.add(figures);
        compared = size_t(
            std::count_if(figures.begin(), figures.end(), std::mem_fn(&Figure::hasBaseline)));
        // VMA's worker need not even know a workload that compares nothing.
        if (compared > 0) {
            peer.add(run(peer_, request, "VMA"));
        }
        if (options_.realDriver && workload.driverAlone) {
            driver.add(run(peer_, std::string(request::kMeasureDriver) + " " + workload.name,
                           "the driver alone"));
        }
    }
    if (peer.labels() != compared || ours.labels() != figures.size()) {
        throw std::runtime_error("its figures differ between runs, or share a label");
    }
    std::vector<Row> rows;
    for (const Figure& figure : figures) {
        const std::vector<double> own = ours.of(figure.label), baseline = peer.of(figure.label),
                                  bare = driver.of(figure.label);
        if (figure.hasBaseline() && baseline.size() != own.size()) {
            throw std::runtime_error("VMA's side lacks \"" + figure.label + "\"");
        }
        std::vector<Row> each;
        for (size_t round = 0; round < own.size(); ++round) {
            each.push_back({tableOf(workload, figure), figure,
                            round < baseline.size() ? baseline[round] : 0, own[round],
                            round < bare.size() ? std::optional(bare[round]) : std::nullopt});
        }
        rows.push_back(medianOf(std::move(each)));
    }
    return rows;
}

} // namespace bench
