// A row of results: one figure on each side, from its median round.
#pragma once

#include <optional>
#include <string>

#include "common/figure.hpp"

namespace bench {

struct Row {
    std::string table;
    /// The label, unit and target.
    Figure figure;
    /// Zero unless the figure has a baseline.
    double peer = 0;
    double ours = 0;
    std::optional<double> driverAlone;

    double ratio() const { return peer == ours ? 1 : peer / ours; }
};

} // namespace bench
