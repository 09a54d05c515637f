// The results as Markdown, each row judged against its target.
#pragma once

#include <string>
#include <vector>

#include "runner/row.hpp"

namespace bench {

/// One table for each `Row::table`, then a count of the targets met. `withOwnCodeMean` ends that
/// table with its geometric mean, which means something only over all of its null-driver rows.
std::string markdownTables(const std::vector<Row>& rows, bool withOwnCodeMean);

} // namespace bench
