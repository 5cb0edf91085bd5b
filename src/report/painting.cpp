#include "report/painting.h"

#include <cmath>

namespace shardseg::report {

io::Picture to_grey(const std::vector<float>& values, int64_t width, int64_t height) {
  io::Picture picture(width, height);
  std::vector<float> sorted = values;
  std::erase_if(sorted, [](float value) { return !std::isfinite(value); });
  if (sorted.empty()) return picture;
  std::sort(sorted.begin(), sorted.end());
  const double low = sorted[sorted.size() / 200];
  const double high = sorted[sorted.size() - 1 - sorted.size() / 200];
  for (size_t i = 0; i < values.size(); ++i) {
    const double share = values[i] > low ? std::min((values[i] - low) / (high - low), 1.0) : 0;
    picture.pixels[i].fill(static_cast<uint8_t>(255 * share));
  }
  return picture;
}

void tint(io::Colour& pixel, const io::Colour& colour, int percent) {
  for (int c = 0; c < 3; ++c)
    pixel[c] = static_cast<uint8_t>((pixel[c] * (100 - percent) + colour[c] * percent) / 100);
}

void hatch(io::Picture& picture, int64_t pixel) {
  if ((pixel % picture.width + pixel / picture.width) % 8 < 2)
    tint(picture.pixels[pixel], {128, 128, 128}, 70);
}

}  // namespace shardseg::report
