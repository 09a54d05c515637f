// Judges rows and lays them out.
#include "runner/tables.hpp"

#include <algorithm>
#include <cctype>
#include <cmath>

#include "common/text.hpp"

namespace bench {
namespace {

/// A call that takes VMA less than this is mostly the call itself, and cannot be halved.
constexpr double kTinyCall = 10;
constexpr double kTinyCallMargin = 2;
/// Keeps one huge ratio from carrying the geometric mean.
constexpr double kRatioCap = 100;
constexpr double kMeanTarget = 8;

struct Verdict {
    std::string target;
    bool met;
};

std::string times(double ratio) {
    return (std::isinf(ratio) ? "∞" : numberText(ratio)) + "×";
}

std::optional<Verdict> judge(const Row& row) {
    const auto [kind, value] = row.figure.target;
    if (kind == Target::Kind::None || kind == Target::Kind::Alone) {
        return std::nullopt;
    }
    if (kind == Target::Kind::AtMost) {
        return Verdict{"≤ " + valueText(row.figure.unit, value), row.ours <= value};
    }
    if (kind == Target::Kind::Twice && row.peer < kTinyCall) {
        return Verdict{"within " + timeText(kTinyCallMargin),
                       row.ours <= row.peer + kTinyCallMargin};
    }
    return Verdict{value == kLevel.value    ? "level"
                   : value == kNoMore.value ? "no more"
                                            : times(value),
                   row.ratio() >= value};
}

/// The usual tables in the order of their weight, then any others.
std::vector<std::string> tableNames(const std::vector<Row>& rows) {
    std::vector<std::string> names{"headline", "space",  "variants", "threads",
                                   "calls",    "static", "curves"};
    for (const Row& row : rows) {
        if (std::find(names.begin(), names.end(), row.table) == names.end()) {
            names.push_back(row.table);
        }
    }
    return names;
}

class Report {
public:
    void addTable(std::string title, const std::vector<Row>& rows, bool withMean) {
        hasDriverColumn_ = std::any_of(rows.begin(), rows.end(),
                                       [](const Row& row) { return row.driverAlone.has_value(); });
        title[0] = char(std::toupper(title[0]));
        text_ += "### " + title + "\n\n";
        addLine({"Workload", "VMA", "vma-rs", "Driver alone", "Ratio", "Target", "Result"});
        addLine({"---", "--:", "--:", "--:", "--:", "--:", "---"});
        double logSum = 0;
        for (const Row& row : rows) {
            const Unit unit = row.figure.unit;
            const bool compared = row.figure.hasBaseline();
            addJudged({row.figure.label, compared ? valueText(unit, row.peer) : "",
                       valueText(unit, row.ours),
                       row.driverAlone ? valueText(unit, *row.driverAlone) : "",
                       compared ? times(row.ratio()) : ""},
                      judge(row));
            logSum += std::log(std::min(row.ratio(), kRatioCap));
        }
        if (withMean) {
            const double mean = std::exp(logSum / double(rows.size()));
            addJudged({"**Geometric mean**, each ratio capped at " + numberText(kRatioCap), "", "",
                       "", "**" + times(mean) + "**"},
                      Verdict{times(kMeanTarget), mean >= kMeanTarget});
        }
        text_ += '\n';
    }

    std::string finish() const {
        return text_ + "Met " + countText(met_) + " of " + plural(judged_, "target") + ".\n";
    }

private:
    static constexpr size_t kDriverColumn = 3;

    void addJudged(std::vector<std::string> cells, const std::optional<Verdict>& verdict) {
        cells.push_back(verdict ? verdict->target : "");
        cells.push_back(!verdict ? "" : verdict->met ? "met" : "**missed**");
        judged_ += verdict.has_value();
        met_ += verdict && verdict->met;
        addLine(cells);
    }

    void addLine(const std::vector<std::string>& cells) {
        for (size_t column = 0; column < cells.size(); ++column) {
            if (column != kDriverColumn || hasDriverColumn_) {
                text_ += "| " + cells[column] + " ";
            }
        }
        text_ += "|\n";
    }

    std::string text_;
    bool hasDriverColumn_ = false;
    size_t judged_ = 0;
    size_t met_ = 0;
};

} // namespace

std::string markdownTables(const std::vector<Row>& rows, bool withMean) {
    Report report;
    for (const std::string& name : tableNames(rows)) {
        std::vector<Row> table;
        std::copy_if(rows.begin(), rows.end(), std::back_inserter(table),
                     [&](const Row& row) { return row.table == name; });
        if (!table.empty()) {
            report.addTable(name, table, withMean && name == "headline");
        }
    }
    return report.finish();
}

} // namespace bench
