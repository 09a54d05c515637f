// The curves as SVG charts.
#pragma once

#include <string>
#include <vector>

#include "runner/row.hpp"

namespace bench {

/// Writes `speed-AXIS.svg` into `folder` for each axis on which the rows have two points or more.
void writeCharts(const std::vector<Row>& rows, const std::string& folder);

} // namespace bench
