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

    std::optional<double> median(const std::string& label) const {
        const auto found = byLabel_.find(label);
        if (found == byLabel_.end()) {
            return std::nullopt;
        }
        std::vector<double> values = found->second;
        std::sort(values.begin(), values.end());
        return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
    }

private:
    std::map<std::string, std::vector<double>> byLabel_;
};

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
        const std::optional<double> baseline = peer.median(figure.label);
        if (figure.hasBaseline() && !baseline) {
            throw std::runtime_error("VMA's side lacks \"" + figure.label + "\"");
        }
        rows.push_back({figure.unit == Unit::Nanoseconds ? workload.group : "space", figure,
                        baseline.value_or(0), *ours.median(figure.label),
                        driver.median(figure.label)});
    }
    return rows;
}

} // namespace bench
