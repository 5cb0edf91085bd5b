#pragma once

#include <algorithm>

#include "io/png.h"

namespace shardseg::report {

/// The darkest and the brightest half percent are clipped.
io::Picture to_grey(const std::vector<float>& values, int64_t width, int64_t height);
void tint(io::Colour& pixel, const io::Colour& colour, int percent);
/// Marks a pixel as unlabelled.
void hatch(io::Picture& picture, int64_t pixel);

/// Whether another label lies `thickness` away. There is one for each pixel of `picture`.
template <class Label>
bool is_outline(const std::vector<Label>& labels, const io::Picture& picture, int64_t pixel,
                int64_t thickness) {
  const auto differs = [&](int64_t right, int64_t down) {
    const int64_t x = std::clamp<int64_t>(pixel % picture.width + right, 0, picture.width - 1);
    const int64_t y = std::clamp<int64_t>(pixel / picture.width + down, 0, picture.height - 1);
    return labels[y * picture.width + x] != labels[pixel];
  };
  return differs(-thickness, 0) || differs(thickness, 0) || differs(0, -thickness) || differs(0, thickness);
}

}  // namespace shardseg::report
