#pragma once

#include <string>
#include <vector>

namespace shardseg::report {

/// The content of an SVG file: loss over learning rate, with the suggested rate marked. Losses that are not
/// finite are left out.
std::string lr_plot(const std::vector<double>& lr, const std::vector<double>& loss, double suggested);

}  // namespace shardseg::report
