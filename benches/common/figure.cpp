// A figure as text: for people, and on the pipe between worker and runner.
#include "common/figure.hpp"

#include <iomanip>
#include <sstream>

#include "common/text.hpp"

namespace bench {

std::string valueText(Unit unit, double value) {
    return unit == Unit::Nanoseconds ? timeText(value)
           : unit == Unit::Bytes     ? bytesText(value)
                                     : numberText(value);
}

std::string encode(const Figure& figure) {
    std::ostringstream line;
    line << std::setprecision(17) << "figure " << std::quoted(figure.label) << ' '
         << int(figure.unit) << ' ' << int(figure.target.kind) << ' ' << figure.target.value << ' '
         << figure.value;
    return line.str();
}

std::optional<Figure> decodeFigure(const std::string& line) {
    std::istringstream fields(line);
    Figure figure;
    std::string tag;
    int unit = 0;
    int kind = 0;
    fields >> tag >> std::quoted(figure.label) >> unit >> kind >> figure.target.value >>
        figure.value;
    if (!fields || tag != "figure") {
        return std::nullopt;
    }
    figure.unit = Unit(unit);
    figure.target.kind = Target::Kind(kind);
    return figure;
}

} // namespace bench
