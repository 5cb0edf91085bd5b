#include "data/preprocess/prepared_case.h"

#include "core/fail.h"
#include "data/dataset/case_images.h"
#include "data/dataset/image_statistics.h"
#include "data/preprocess/resampler.h"
#include "io/blocks.h"

namespace shardseg::data {
namespace {

constexpr double kSmallestDeviation = 1e-30;

/// A normalisation with the case's statistics filled in.
struct Scaling {
  bool masked = false;
  float low = -INFINITY;
  float high = INFINITY;
  float mean = 0;
  float factor = 1;
};

Scaling scaling_of(const ChannelNormalization& rule, const ChannelSums& sums, int64_t cropped,
                   int64_t nonzero) {
  Scaling scaling{rule.kind == Normalization::masked_zscore};
  const auto standardise = [&](double mean, double deviation) {
    scaling.mean = static_cast<float>(mean);
    // A constant image has no deviation to divide by.
    const bool constant = deviation <= std::max(kSmallestDeviation, 1e-7 * std::abs(mean));
    scaling.factor = constant ? 0 : static_cast<float>(1 / deviation);
  };
  // Zeros add nothing to the sums, so cropping and masking change only the count.
  const int64_t voxels = scaling.masked ? nonzero : cropped;
  switch (rule.kind) {
    case Normalization::none: break;
    case Normalization::zscore:
    case Normalization::masked_zscore: standardise(sums.mean(voxels), sums.deviation(voxels)); break;
    case Normalization::unit_range: standardise(sums.min, sums.max - sums.min); break;
    case Normalization::ct:
      standardise(rule.mean, rule.deviation > 0 ? rule.deviation : 1);
      scaling.low = static_cast<float>(rule.low);
      scaling.high = static_cast<float>(rule.high);
  }
  return scaling;
}

void normalise(const std::vector<Scaling>& scalings, int64_t voxels, float* values) {
  std::vector<uint8_t> filled;
  if (std::any_of(scalings.begin(), scalings.end(), [](const Scaling& scaling) { return scaling.masked; })) {
    filled.resize(voxels);
    for (size_t c = 0; c < scalings.size(); ++c) {
      for (int64_t i = 0; i < voxels; ++i) filled[i] |= values[c * voxels + i] != 0 ? 1 : 0;
    }
  }
  for (const Scaling scaling : scalings) {
    for (int64_t i = 0; i < voxels; ++i, ++values) {
      const bool kept = std::isfinite(*values) && (!scaling.masked || filled[i] != 0);
      *values = kept ? (std::clamp(*values, scaling.low, scaling.high) - scaling.mean) * scaling.factor : 0;
    }
  }
}

}  // namespace

struct PreparedCase::State {
  State(const CaseFiles& files, const Preprocessing& preprocessing)
      : images(files), origin(files.images[0].string()) {
    const int64_t expected = std::ssize(preprocessing.channels);
    if (expected == 0 || expected == images.channels()) return;
    refuse(
        "{}: the case '{}' has {} channel(s), but the model takes {}. Give one file per channel, named "
        "{}_0000, {}_0001 and so on.",
        origin, files.name, images.channels(), expected, files.name, files.name);
  }

  ImageStatistics measure() {
    ImageStatistics statistics;
    std::vector<float> values;
    for (const Box& box :
         io::reading_order(Box::of_size(images.info().shape), images.channels(), images.block_size())) {
      values.resize(images.channels() * box.voxels());
      images.read(box, values.data());
      statistics.add(box, images.channels(), values.data());
    }
    return statistics;
  }

  void prepare(const Preprocessing& preprocessing, const io::Geometry& geometry,
               const ImageStatistics& statistics) {
    grid = make_grid(images.info().shape, geometry, statistics.content, preprocessing, origin);
    resampler.emplace(grid);
    int64_t not_finite = 0;
    for (const ChannelSums& sums : statistics.channels) {
      const size_t c = scalings.size();
      scalings.push_back(
          scaling_of(preprocessing.channels.empty() ? ChannelNormalization() : preprocessing.channels[c],
                     sums, grid.content.voxels(), statistics.nonzero));
      not_finite += sums.not_finite;
      if (sums.min > sums.max)
        refuse("{}: channel {} has no finite voxel. Export the image again.", origin, c);
    }
    if (not_finite > 0) warnings.push_back(not_finite_warning(origin, not_finite));
    if (preprocessing.spacing && !geometry.spacing) {
      warnings.push_back(fmt::format(
          "{} has no spacing, so it is taken to have the model's, {}. Give --spacing if it differs.", origin,
          io::lengths_text(*preprocessing.spacing, preprocessing.unit)));
    }
  }

  CaseImages images;
  std::string origin;
  CaseGrid grid;
  std::optional<Resampler> resampler;
  std::vector<Scaling> scalings;
  std::vector<std::string> warnings;
};

std::string not_finite_warning(const std::string& origin, int64_t voxels) {
  return fmt::format(
      "{} has {} voxel(s) that are NaN or infinite. "
      "They are left out of its statistics, and become 0 after normalisation.",
      origin, voxels);
}

PreparedCase::PreparedCase(const CaseFiles& files, const Preprocessing& preprocessing,
                           const std::optional<Double3>& spacing)
    : state_(std::make_unique<State>(files, preprocessing)) {
  io::Geometry geometry = file_info().geometry;
  if (spacing) {
    geometry.spacing = spacing;
    geometry.unit = preprocessing.unit;
  }
  // Refuses an absurd spacing before the long read.
  make_grid(file_info().shape, geometry, {}, preprocessing, state_->origin);
  state_->prepare(preprocessing, geometry, state_->measure());
}

PreparedCase::PreparedCase(const CaseFiles& files, const Preprocessing& preprocessing,
                           const ImageStatistics& statistics)
    : state_(std::make_unique<State>(files, preprocessing)) {
  state_->prepare(preprocessing, file_info().geometry, statistics);
}

PreparedCase::~PreparedCase() = default;

const io::VolumeInfo& PreparedCase::file_info() const { return state_->images.info(); }
int64_t PreparedCase::channels() const { return state_->images.channels(); }
const CaseGrid& PreparedCase::grid() const { return state_->grid; }
const std::vector<std::string>& PreparedCase::warnings() const { return state_->warnings; }

void PreparedCase::read(const Box& box, float* values) {
  if (!Box::of_size(grid().shape).contains(box)) std::fill_n(values, channels() * box.voxels(), 0.0F);
  const auto read_normalised = [this](const Box& file_box, float* raw) {
    state_->images.read(file_box, raw);
    normalise(state_->scalings, file_box.voxels(), raw);
  };
  state_->resampler->image(box, channels(), read_normalised, values);
}

}  // namespace shardseg::data
