#include "data/preprocess/prepared_case.h"

#include <mutex>
#include <span>

#include "core/fail.h"
#include "core/packing.h"
#include "core/voxels.h"
#include "data/dataset/case_images.h"
#include "data/dataset/image_statistics.h"
#include "data/dataset/texture.h"
#include "data/preprocess/resampler.h"
#include "data/preprocess/scalings.h"
#include "data/preprocess/seen_geometry.h"
#include "data/preprocess/unfamiliar.h"
#include "data/sparse/content_sample.h"
#include "data/sparse/stored.h"
#include "dist/job/agree.h"
#include "io/blocks.h"
#include "io/held.h"

namespace shardseg::data {
namespace {

std::string remedy_for_channels(const CaseFiles& files, const CaseImages& images, int64_t expected) {
  if (io::is_held(files.images[0])) return "Give the array as [C, D, H, W], or one channel as [D, H, W].";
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
      : images(files), origin(files.images[0].string()), whole(files.whole), preprocessing(preprocessing) {
    const int64_t expected = std::ssize(preprocessing.channels);
    if (expected == 0 || expected == images.channels()) return;
    refuse("{}: the case '{}' has {}, but the model takes {} channel(s). {}", origin, files.name,
           count_of(images.channels(), images.info().extra_axis), expected,
           remedy_for_channels(files, images, expected));
  }

  /// Box by box, and added up in their order, so that the sums do not depend on the ranks.
  ImageStatistics measure(const Group& group) {
    const std::vector<Box> boxes =
        io::reading_order(Box::of_size(images.info().shape), images.channels(), images.block_size());
    const auto first_of = [&](size_t rank) { return boxes.size() * rank / group.size(); };
    std::vector<ImageStatistics> mine;
    ImageStatistics all;
    dist::agree(group, [&] {
      std::vector<float> values;
      for (size_t i = first_of(group.rank()); i < first_of(group.rank() + 1); ++i) {
        values.resize(images.channels() * boxes[i].voxels());
        images.read(boxes[i], values.data());
        mine.emplace_back().add(boxes[i], images.channels(), values.data());
      }
    });
    for (const std::string& theirs : group.all_gather(pack(mine))) {
      for (const ImageStatistics& part : unpack<std::vector<ImageStatistics>>(theirs)) all.merge(part);
    }
    return all;
  }

  ContentSample sample(const Group& group) {
    std::string drawn;
    dist::agree(group, [&] {
      AllChannels volume(images);
      if (group.is_root()) drawn = pack(sample_content(volume));
    });
    return unpack<ContentSample>(group.broadcast(std::move(drawn)));
  }

  void prepare(const ImageStatistics& statistics) {
    apparent = statistics.apparent_spacing;
    // A sample cannot say where the content ends.
    const Appearance appearance =
        statistics.sampled_voxels > 0 ? Appearance{{}, apparent} : appearance_of(statistics, preprocessing);
    grid = make_grid(images.info().shape, geometry, appearance, preprocessing, origin);
    resampler.emplace(grid);
    scalings = scalings_of(preprocessing, whole ? *whole : statistics, grid);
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
  std::shared_ptr<const ImageStatistics> whole;
  Preprocessing preprocessing;
  io::Geometry geometry;  // As the model sees it.
  Double3 apparent{};
  double stored_share = 1;
  std::mutex reading;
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
                           const std::optional<Double3>& spacing, const Group& group) {
  dist::agree(group, [&] {
    state_ = std::make_unique<State>(files, preprocessing);
    state_->geometry = seen_geometry(state_->images.geometry(), files, preprocessing, spacing);
    // Refuses an absurd spacing before the long read.
    make_grid(file_info().shape, state_->geometry, {}, preprocessing, state_->origin,
              spacing ? "Correct --spacing, which is in the model's unit"
                      : "Correct the header, or give --spacing");
  });
  const bool huge = is_huge(file_info().shape);
  ContentSample found = huge ? state_->sample(group) : ContentSample{state_->measure(group)};
  ImageStatistics& statistics = found.statistics;
  state_->stored_share = found.stored_share;
  dist::agree(group, [&] {
    if (preprocessing.thick_axis && !states_proportions(state_->geometry)) {
      statistics.apparent_spacing = huge ? apparent_spacing(state_->images, found.fullest, file_info().shape)
                                         : apparent_spacing(state_->images, statistics.body());
    }
    state_->prepare(statistics);
  });
  for (const auto& doubt : state_->images.doubts()) state_->warnings.push_back(doubt.second);
  for (const std::string& trait :
       unfamiliar_traits(preprocessing, {files.whole ? *files.whole : statistics, state_->geometry, grid()},
                         state_->origin))
    state_->warnings.push_back(trait);
}

PreparedCase::PreparedCase(const CaseFiles& files, const Preprocessing& preprocessing,
                           const ImageStatistics& statistics)
    : state_(std::make_unique<State>(files, preprocessing)) {
  state_->geometry = seen_geometry(state_->images.geometry(), files, preprocessing);
  state_->prepare(statistics);
}

PreparedCase::~PreparedCase() = default;

const io::VolumeInfo& PreparedCase::file_info() const { return state_->images.info(); }
std::unique_ptr<io::VolumeReader> PreparedCase::open_labels(const LabelSet& labels) const {
  return state_->images.open_labels(labels);
}
int64_t PreparedCase::channels() const { return state_->images.channels(); }
const CaseGrid& PreparedCase::grid() const { return state_->grid; }
const std::vector<std::string>& PreparedCase::warnings() const { return state_->warnings; }

double PreparedCase::stored_share() const { return state_->stored_share; }

CaseGrid PreparedCase::grid_of(const Box& part) const {
  Preprocessing cropping = state_->preprocessing;
  cropping.crop = true;
  return make_grid(file_info().shape, state_->geometry, {part, state_->apparent}, cropping, state_->origin);
}

void PreparedCase::use(const CaseGrid& grid) {
  if (grid.content != state_->grid.content) state_->resampler.emplace(state_->grid = grid);
}

void PreparedCase::skip_missing(const Occupancy& stored) { state_->images.skip_missing(stored); }

void PreparedCase::read(const Box& box, float* values) {
  const std::lock_guard lock(state_->reading);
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
