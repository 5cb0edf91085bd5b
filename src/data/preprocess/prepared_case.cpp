#include "data/preprocess/prepared_case.h"

#include <span>

#include "core/fail.h"
#include "core/voxels.h"
#include "data/dataset/case_images.h"
#include "data/dataset/image_statistics.h"
#include "data/dataset/texture.h"
#include "data/preprocess/resampler.h"
#include "data/preprocess/scalings.h"
#include "data/preprocess/seen_geometry.h"
#include "data/preprocess/unfamiliar.h"
#include "io/blocks.h"

namespace shardseg::data {
namespace {

std::string remedy_for_channels(const CaseFiles& files, const CaseImages& images, int64_t expected) {
  const io::ExtraAxis axis = images.info().extra_axis;
  if (axis == io::ExtraAxis::time) return "Save each frame as a volume of its own, which is then a case.";
  if (axis == io::ExtraAxis::layers) return "It is a segmentation. Give the scan that it was drawn on.";
  if (axis == io::ExtraAxis::colours && expected == 1)
    return "Save it in grey, or save only the colour that counts.";
  if (axis == io::ExtraAxis::colours) return "Save it with the colours of the training data.";
  if (io::inside_container(files.images[0]) || io::is_container(files.images[0]) ||
      (files.images.size() > 1 && before_channel(volume_name(files.images[0])).empty())) {
    return "Name the channels, in their order, as in --set data.image_key=a,b.";
  }
  if (images.channels() < expected) {
    const bool numbered = volume_name(files.images[0]) == channel_name(files.name, 0);
    return numbered ? fmt::format("Add {}{} beside it.", channel_name(files.name, files.images.size()),
                                  expected > images.channels() + 1 ? " and the next ones" : "")
                    : fmt::format("Give one file per channel, named {}, {} and so on.",
                                  channel_name(files.name, 0), channel_name(files.name, 1));
  }
  if (files.images.size() > 1) {
    return "Files that end in _0000, _0001 and so on are one case's channels. Move the surplus away, or, "
           "if they are scans of their own, give them names that end otherwise.";
  }
  return "Save only those that the model was trained on. If they are frames in time, save each as a volume "
         "of its own.";
}

}  // namespace

struct PreparedCase::State {
  State(const CaseFiles& files, const Preprocessing& preprocessing)
      : images(files), origin(files.images[0].string()) {
    const int64_t expected = std::ssize(preprocessing.channels);
    if (expected == 0 || expected == images.channels()) return;
    refuse("{}: the case '{}' has {}, but the model takes {} channel(s). {}", origin, files.name,
           count_of(images.channels(), images.info().extra_axis), expected,
           remedy_for_channels(files, images, expected));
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
    grid = make_grid(images.info().shape, geometry, appearance_of(statistics, preprocessing), preprocessing,
                     origin);
    resampler.emplace(grid);
    scalings = scalings_of(preprocessing, statistics, grid);
    int64_t not_finite = 0;
    for (size_t c = 0; c < statistics.channels.size(); ++c) {
      const ChannelSums& sums = statistics.channels[c];
      not_finite += sums.not_finite;
      if (sums.min > sums.max)
        refuse("{}: channel {} has no finite voxel. Export the image again.", origin, c);
      if (grid.interpolation == Interpolation::spline &&
          grid.shape != per_axis([&](int a) { return grid.content_size(a); }))
        ranges.push_back({scalings[c].apply(sums.min), scalings[c].apply(sums.max)});
    }
    if (not_finite > 0) warnings.push_back(not_finite_warning(origin, not_finite));
    if (preprocessing.spacing && !geometry.spacing) {
      warnings.push_back(fmt::format(
          "{} has no spacing, so it is taken to have the model's, {}. Give --spacing if it differs.", origin,
          io::lengths_text(preprocessing.usual_spacing(), preprocessing.unit)));
    }
  }

  CaseImages images;
  std::string origin;
  CaseGrid grid;
  std::optional<Resampler> resampler;
  std::vector<kernels::Scaling> scalings;
  std::vector<std::array<float, 2>> ranges;  // Of the channels, where a spline is clipped to them.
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
  const io::Geometry geometry = seen_geometry(state_->images.geometry(), files, preprocessing, spacing);
  // Refuses an absurd spacing before the long read.
  make_grid(
      file_info().shape, geometry, {}, preprocessing, state_->origin,
      spacing ? "Correct --spacing, which is in the model's unit" : "Correct the header, or give --spacing");
  ImageStatistics statistics = state_->measure();
  if (preprocessing.thick_axis && !states_proportions(geometry))
    statistics.apparent_spacing = apparent_spacing(state_->images, statistics.body());
  state_->prepare(preprocessing, geometry, statistics);
  for (const auto& doubt : state_->images.doubts()) state_->warnings.push_back(doubt.second);
  for (const std::string& trait :
       unfamiliar_traits(preprocessing, {statistics, geometry, grid()}, state_->origin))
    state_->warnings.push_back(trait);
}

PreparedCase::PreparedCase(const CaseFiles& files, const Preprocessing& preprocessing,
                           const ImageStatistics& statistics)
    : state_(std::make_unique<State>(files, preprocessing)) {
  state_->prepare(preprocessing, seen_geometry(state_->images.geometry(), files, preprocessing), statistics);
}

PreparedCase::~PreparedCase() = default;

const io::VolumeInfo& PreparedCase::file_info() const { return state_->images.info(); }
std::unique_ptr<io::VolumeReader> PreparedCase::open_labels(const LabelSet& labels) const {
  return state_->images.open_labels(labels);
}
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
  const Box inside = box.intersect(Box::of_size(grid().shape));
  for (const auto& range : state_->ranges) {
    for_each_row(inside, [&](int64_t d, int64_t h) {
      for (float& value : std::span(values + offset_in(box, {d, h, inside.low[2]}), inside.size()[2]))
        value = std::clamp(value, range[0], range[1]);
    });
    values += box.voxels();
  }
}

}  // namespace shardseg::data
