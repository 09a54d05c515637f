// Draws each curve as two panels, mean and tail, on logarithmic axes. The background is clear and
// every colour is a mid-tone, so one file suits light and dark pages alike.
#include "runner/charts.hpp"

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <map>
#include <stdexcept>

#include "common/text.hpp"

namespace bench {
namespace {

constexpr double kPanelWidth = 420;
constexpr double kHeight = 350;
constexpr double kPlotLeft = 62;
constexpr double kPlotRight = kPanelWidth - 22;
constexpr double kPlotTop = 68;
constexpr double kPlotBottom = kHeight - 52;
/// Keeps the first and last points off the ends of the grid.
constexpr double kInset = 14;
constexpr const char* kInk = "#768390";

struct Series {
    const char* name;
    const char* colour;
    const char* dashes;
    std::optional<double> (*value)(const Row&);
};

constexpr Series kSeries[] = {
    {"VMA", "#d9730d", "7 4", [](const Row& row) { return std::optional(row.peer); }},
    {"vma-rs", "#2f81f7", "none", [](const Row& row) { return std::optional(row.ours); }},
    {"Driver alone", kInk, "2 4", [](const Row& row) { return row.driverAlone; }},
};

struct LogScale {
    double least, most, from, to;

    double operator()(double value) const {
        return from + (to - from) * std::log(value / least) / std::log(most / least);
    }
};

std::string shortCount(double count) {
    return count >= 1e6   ? numberText(count / 1e6) + "M"
           : count >= 1e3 ? numberText(count / 1e3) + "k"
                          : numberText(count);
}

class Chart {
public:
    Chart(std::ostream& svg, const std::string& axis, const std::vector<Row>& rows)
        : svg_(svg), axis_(axis), rows_(rows) {}

    void draw() {
        svg_.precision(5);
        svg_ << "<svg xmlns='http://www.w3.org/2000/svg' width='" << 2 * kPanelWidth << "' height='"
             << kHeight << "' viewBox='0 0 " << 2 * kPanelWidth << ' ' << kHeight
             << "' font-family='system-ui, sans-serif' font-size='13' fill='" << kInk
             << "' role='img'>\n<title>Time against " << axis_ << "</title>\n";
        drawLegend();
        drawPanel(0, "Mean time to destroy and create a buffer", false);
        drawPanel(kPanelWidth, "99.9th percentile of one call", true);
        svg_ << "</svg>\n";
    }

private:
    void text(double x, double y, const char* anchor, const std::string& words,
              const char* weight = "normal") {
        svg_ << "<text x='" << x << "' y='" << y << "' text-anchor='" << anchor << "' font-weight='"
             << weight << "'>" << words << "</text>\n";
    }

    void stroke(const Series& series, const std::vector<std::pair<double, double>>& points) {
        svg_ << "<polyline fill='none' stroke-width='2.2' stroke='" << series.colour
             << "' stroke-dasharray='" << series.dashes << "' points='";
        for (const auto& [x, y] : points) {
            svg_ << x << ',' << y << ' ';
        }
        svg_ << "'/>\n";
    }

    void drawLegend() {
        double x = kPlotLeft;
        for (const Series& series : kSeries) {
            if (series.value(rows_.front())) {
                stroke(series, {{x, 16}, {x + 29, 16}});
                text(x + 36, 20, "start", series.name);
                x += 104;
            }
        }
        text(kPanelWidth + kPlotRight, 20, "end", "Lower is better; both axes are logarithmic");
    }

    /// Whole decades around the times of one panel.
    static LogScale timeScale(const std::vector<Row>& rows) {
        double least = INFINITY;
        double most = 0;
        for (const Row& row : rows) {
            for (const Series& series : kSeries) {
                if (const std::optional<double> time = series.value(row)) {
                    least = std::min(least, *time);
                    most = std::max(most, *time);
                }
            }
        }
        return {std::pow(10, std::floor(std::log10(least))),
                std::pow(10, std::floor(std::log10(most)) + 1), kPlotBottom, kPlotTop};
    }

    void drawPanel(double left, const std::string& title, bool tail) {
        std::vector<Row> rows;
        std::copy_if(rows_.begin(), rows_.end(), std::back_inserter(rows),
                     [&](const Row& row) { return row.figure.point.tail == tail; });
        const LogScale x{rows.front().figure.point.x, rows.back().figure.point.x,
                         left + kPlotLeft + kInset, left + kPlotRight - kInset};
        const LogScale y = timeScale(rows);

        text(left + kPlotLeft, kPlotTop - 16, "start", title, "bold");
        text((x.from + x.to) / 2, kHeight - 10, "middle", axis_);
        for (double time = y.least; time < 2 * y.most; time *= 10) {
            svg_ << "<path d='M" << left + kPlotLeft << ' ' << y(time) << 'H' << left + kPlotRight
                 << "' stroke='" << kInk << "' stroke-opacity='0.35'/>\n";
            text(left + kPlotLeft - 8, y(time) + 4, "end", timeText(time));
        }
        for (const Row& row : rows) {
            text(x(row.figure.point.x), kPlotBottom + 20, "middle", shortCount(row.figure.point.x));
        }
        for (const Series& series : kSeries) {
            std::vector<std::pair<double, double>> points;
            for (const Row& row : rows) {
                if (const std::optional<double> time = series.value(row)) {
                    points.emplace_back(x(row.figure.point.x), y(*time));
                    svg_ << "<circle r='3.5' cx='" << points.back().first << "' cy='"
                         << points.back().second << "' fill='" << series.colour << "'/>\n";
                }
            }
            if (!points.empty()) {
                stroke(series, points);
            }
        }
    }

    std::ostream& svg_;
    const std::string& axis_;
    const std::vector<Row>& rows_;
};

} // namespace

void writeCharts(const std::vector<Row>& rows, const std::string& folder) {
    std::map<std::string, std::vector<Row>> curves;
    for (const Row& row : rows) {
        if (!row.figure.point.axis.empty()) {
            curves[row.figure.point.axis].push_back(row);
        }
    }
    std::filesystem::create_directories(folder);
    for (const auto& [axis, curve] : curves) {
        if (curve.front().figure.point.x == curve.back().figure.point.x) {
            continue;
        }
        std::string name = "speed-" + axis + ".svg";
        std::replace(name.begin(), name.end(), ' ', '-');
        const std::filesystem::path path = std::filesystem::path(folder) / name;
        std::ofstream svg(path);
        Chart(svg, axis, curve).draw();
        if (!svg.flush()) {
            throw std::runtime_error("cannot write " + path.string());
        }
    }
}

} // namespace bench
