// Judges rows and lays them out.
#include "runner/tables.hpp"

#include <algorithm>
#include <cctype>
#include <cmath>

#include "common/listing.hpp"
#include "common/text.hpp"

namespace bench {
namespace {

/// A call that takes VMA fewer nanoseconds than this costs no program anything.
constexpr double kTinyCall = 50;
/// What the calls' own timing cannot tell apart, in nanoseconds.
constexpr double kTinyCallMargin = 2;
/// Keeps one huge ratio from carrying a geometric mean.
constexpr double kRatioCap = 100;

/// A geometric mean of the ratios of a table's rows whose labels contain `figure`.
struct Mean {
    const char* table;
    const char* figure;
    double target;
};

constexpr Mean kMeans[] = {
    {kTraces, ": peak waste", 4},
    {kTraces, ": mean waste", 3},
    {kTraces, ": slowest frame", 2.3},
    {kTraces, ": time in calls", 1.3},
    {kOwnCode, "", 10},
};

struct Verdict {
    std::string target;
    bool met;
};

std::string times(double ratio) {
    return (std::isinf(ratio) ? "∞" : numberText(ratio)) + "×";
}

Verdict judgeRatio(const Row& row, double least) {
    return {least == kLevel.value      ? "level"
            : least == kNoMore.value   ? "no more"
            : least == kNoSlower.value ? "no slower"
            : least < 1                ? "≤ " + times(1 / least) + " VMA"
                                       : times(least),
            row.ratio() >= least};
}

Verdict judgeMargin(const Row& row, double margin) {
    return {"within " + valueText(row.figure.unit, margin), row.ours <= row.peer + margin};
}

std::optional<Verdict> judge(const Row& row) {
    const auto [kind, value] = row.figure.target;
    switch (kind) {
    case Target::Kind::None:
        break;
    case Target::Kind::Ratio:
        return judgeRatio(row, value);
    case Target::Kind::Alone:
        if (value == 0) {
            break;
        }
        [[fallthrough]];
    case Target::Kind::AtMost:
        return Verdict{"≤ " + valueText(row.figure.unit, value), row.ours <= value};
    case Target::Kind::Twice:
        return row.peer < kTinyCallMargin
                   ? judgeMargin(row, kTinyCallMargin)
                   : judgeRatio(row, row.peer < kTinyCall ? kNear.value : value);
    case Target::Kind::Less:
        return Verdict{"less", row.ours < row.peer || row.ours == 0};
    case Target::Kind::Within:
        return judgeMargin(row, value);
    }
    return std::nullopt;
}

/// The usual tables in the order of their weight, then any others.
std::vector<std::string> tableNames(const std::vector<Row>& rows) {
    std::vector<std::string> names{kTraces,    kLives,    kOwnCode, "space",
                                   "variants", "threads", "calls",  "curves"};
    for (const Row& row : rows) {
        if (std::find(names.begin(), names.end(), row.table) == names.end()) {
            names.push_back(row.table);
        }
    }
    return names;
}

class Report {
public:
    void addTable(const std::string& name, const std::vector<Row>& rows, bool withMeans) {
        hasDriverColumn_ = std::any_of(rows.begin(), rows.end(),
                                       [](const Row& row) { return row.driverAlone.has_value(); });
        std::string title = name;
        std::replace(title.begin(), title.end(), '-', ' ');
        title[0] = char(std::toupper(title[0]));
        text_ += "### " + title + "\n\n";
        addLine({"Workload", "VMA", "vma-rs", "Driver alone", "Ratio", "Target", "Result"});
        addLine({"---", "--:", "--:", "--:", "--:", "--:", "---"});
        for (const Row& row : rows) {
            const Unit unit = row.figure.unit;
            const bool compared = row.figure.hasBaseline();
            addJudged({row.figure.label, compared ? valueText(unit, row.peer) : "",
                       valueText(unit, row.ours),
                       row.driverAlone ? valueText(unit, *row.driverAlone) : "",
                       compared ? times(row.ratio()) : ""},
                      judge(row));
        }
        for (const Mean& mean : kMeans) {
            if (withMeans && name == mean.table) {
                addMean(mean, rows);
            }
        }
        text_ += '\n';
    }

    std::string finish() const {
        return text_ + "Met " + countText(met_) + " of " + plural(judged_, "target") + ".\n";
    }

private:
    static constexpr size_t kDriverColumn = 3;

    void addMean(const Mean& mean, const std::vector<Row>& rows) {
        double logSum = 0;
        size_t count = 0;
        for (const Row& row : rows) {
            if (row.figure.label.find(mean.figure) != std::string::npos) {
                logSum += std::log(std::min(row.ratio(), kRatioCap));
                ++count;
            }
        }
        if (count > 0) {
            const double ratio = std::exp(logSum / double(count));
            addJudged({"**Geometric mean" + std::string(mean.figure) + "** (" +
                           plural(count, "row") + ", each capped at " + times(kRatioCap) + ")",
                       "", "", "", "**" + times(ratio) + "**"},
                      Verdict{times(mean.target), ratio >= mean.target});
        }
    }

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

std::string markdownTables(const std::vector<Row>& rows, bool withOwnCodeMean) {
    Report report;
    for (const std::string& name : tableNames(rows)) {
        std::vector<Row> table;
        std::copy_if(rows.begin(), rows.end(), std::back_inserter(table),
                     [&](const Row& row) { return row.table == name; });
        if (!table.empty()) {
            report.addTable(name, table, withOwnCodeMean || name != kOwnCode);
        }
    }
    return report.finish();
}

} // namespace bench
