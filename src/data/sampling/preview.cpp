#include "data/sampling/preview.h"

#include "data/dataset/image_statistics.h"
#include "data/sampling/input.h"
#include "data/sampling/sampler.h"
#include "io/png.h"
#include "kernels/ops/instance_outputs.h"

namespace shardseg::data {
namespace {

constexpr int64_t kCell = 192;
constexpr int64_t kGap = 4;
constexpr int64_t kSamplesPerRow = 8;
constexpr io::Colour kPaper{24, 24, 24};

/// The middle slice of the first channel. Only it is computed, however large the patch is.
struct Slice {
  Slice(const TrainingData& data, const Config& config, int64_t sample, int axis) {
    Box box = Box::of_size(config.data.patch);
    box.low[axis] = box.high[axis] / 2;
    box.high[axis] = box.low[axis] + 1;
    height = box.size()[axis == 0 ? 1 : 0];
    width = box.size()[axis == 2 ? 1 : 2];
    Sampler sampler(data, config, box, sample % config.data.batch, 1);
    std::vector<std::byte> staging(sampler.staging_bytes());
    sampler.fill(sample / config.data.batch, staging.data());
    values.resize(box.voxels() * data.channels());
    classes.resize(box.voxels());
    compute_input(config.data, staging.data(), {values.data(), DType::fp32, 1, box, data.channels()},
                  classes.data());
    for (int64_t i = 0; i < box.voxels(); ++i) values[i] = values[i * data.channels()];
    values.resize(box.voxels());
    if (!data.labels().instances) return;
    // Without its rim, each object gets an outline of its own.
    const int whole = kernels::instance::kTargetBits ^ (1 << kernels::instance::kCore);
    for (int16_t& code : classes) {
      const int judged = whole & kernels::instance::known_outputs(code);
      if (code != kIgnoredClass) code = (code & judged) == judged ? 1 : 0;
    }
  }

  int64_t height = 0;
  int64_t width = 0;
  std::vector<float> values;
  std::vector<int16_t> classes;
};

void paint(const Slice& slice, double black, double white, int64_t left, int64_t top, io::Picture& picture) {
  const int64_t longest = std::max(slice.width, slice.height);
  const auto voxel = [&](int64_t x, int64_t y) {
    return std::clamp<int64_t>(y * longest / kCell, 0, slice.height - 1) * slice.width +
           std::clamp<int64_t>(x * longest / kCell, 0, slice.width - 1);
  };
  for (int64_t y = 0; y < slice.height * kCell / longest; ++y) {
    for (int64_t x = 0; x < slice.width * kCell / longest; ++x) {
      const auto class_at = [&](int64_t dx, int64_t dy) { return slice.classes[voxel(x + dx, y + dy)]; };
      const double share = std::clamp((slice.values[voxel(x, y)] - black) / (white - black), 0.0, 1.0);
      const auto grey = static_cast<uint8_t>(255 * share);
      const int16_t own = class_at(0, 0);
      const bool edge =
          own != class_at(1, 0) || own != class_at(-1, 0) || own != class_at(0, 1) || own != class_at(0, -1);
      io::Colour& pixel = picture.at(left + x, top + y) = {grey, grey, grey};
      if (own > 0 && edge) pixel = io::class_colour(own);
      if (own == kIgnoredClass && (x + y) % 8 == 0) pixel = kPaper;
    }
  }
}

}  // namespace

void write_preview(const TrainingData& data, const Config& config, const std::filesystem::path& file) {
  const int64_t count = config.data.preview;
  std::vector<Slice> slices;
  ChannelSums sums;
  int64_t voxels = 0;
  for (int64_t k = 0; k < 3 * count; ++k) {
    const Slice& slice = slices.emplace_back(data, config, k / 3, static_cast<int>(k % 3));
    sums.add(slice.values.data(), std::ssize(slice.values));
    voxels += std::ssize(slice.values);
  }
  // One window for all, or changes of brightness and contrast would not show.
  const double reach = std::max(2.5 * sums.deviation(voxels), 1e-6 * (1 + std::abs(sums.mean(voxels))));
  io::Picture picture(std::min(count, kSamplesPerRow) * (kCell + kGap) + kGap,
                      3 * ceil_div(count, kSamplesPerRow) * (kCell + kGap) + kGap, kPaper);
  for (int64_t k = 0; k < 3 * count; ++k) {
    paint(slices[k], sums.mean(voxels) - reach, sums.mean(voxels) + reach,
          kGap + k / 3 % kSamplesPerRow * (kCell + kGap),
          kGap + (k / 3 / kSamplesPerRow * 3 + k % 3) * (kCell + kGap), picture);
  }
  io::write_png(file, picture);
}

}  // namespace shardseg::data
