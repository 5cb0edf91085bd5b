#include "data/dataset/label_reader.h"

#include <map>

#include "core/fail.h"
#include "core/text.h"
#include "data/dataset/case_images.h"
#include "data/dataset/problems.h"
#include "data/dataset/views.h"
#include "io/blocks.h"
#include "io/fields.h"

namespace shardseg::data {
namespace {

using Reader = std::unique_ptr<io::VolumeReader>;

/// Slicer numbers segments in the order of drawing, and anew on each layer, so only their names can be
/// trusted.
class Segments : public View {
 public:
  Segments(Reader source, std::filesystem::path path, const LabelSet& labels)
      : View(std::move(source)), path_(std::move(path)), layers_(info_.channels), names_(labels.names) {
    info_.channels = 1;
    std::vector<int64_t> taken;
    for (const io::Segment& segment : info_.segments) {
      if (const std::optional<int64_t> value = value_named(labels, segment.name)) taken.push_back(*value);
    }
    for (const io::Segment& segment : info_.segments) {
      std::optional<int64_t> value = value_named(labels, segment.name);
      if (labels.instances) value = layers_ == 1 ? segment.value : std::ssize(meanings_) + 1;
      const bool is_free = layers_ == 1 && std::count(taken.begin(), taken.end(), segment.value) == 0;
      if (!value && (is_free || labels.threshold)) value = segment.value;
      meanings_[{segment.layer, static_cast<float>(segment.value)}] = {segment.name, value};
    }
    background_ = labels.values.empty() ? 0 : static_cast<float>(labels.values[0]);
  }

  void read(const Box& box, int64_t /*channel*/, float* values) override {
    std::fill_n(values, box.voxels(), 0.0F);
    stored_.resize(box.voxels());
    for (int64_t layer = 0; layer < layers_; ++layer) {
      source_->read(box, layer, stored_.data());
      float label = 0;
      for (size_t i = 0; i < stored_.size(); ++i) {
        if (stored_[i] == 0) continue;
        if (i == 0 || stored_[i] != stored_[i - 1]) label = label_of(layer, stored_[i]);
        if (values[i] == 0 || values[i] == background_ || (label > values[i] && label != background_))
          values[i] = label;
      }
    }
  }

 private:
  struct Meaning {
    std::string name;
    std::optional<int64_t> value;
  };

  float label_of(int64_t layer, float stored) const {
    const auto found = std::isnan(stored) ? meanings_.end() : meanings_.find({layer, stored});
    if (found == meanings_.end()) {
      if (layers_ == 1) return stored;
      refuse("Layer {} of {} holds the value {}, which is no segment's. Save it from Slicer again.", layer,
             path_.string(), stored);
    }
    if (!found->second.value) {
      refuse("{} has the segment '{}', but the labels are {}. Rename the segment, or add it to dataset.json.",
             path_.string(), found->second.name, some_of(names_));
    }
    return static_cast<float>(*found->second.value);
  }

  std::filesystem::path path_;
  int64_t layers_;
  std::vector<std::string> names_;
  float background_ = 0;
  std::map<std::pair<int64_t, float>, Meaning> meanings_;  // By layer and stored value.
  std::vector<float> stored_;
};

/// Paint programs save a grey mask with three equal colours, and often an opacity.
class Grey : public View {
 public:
  Grey(Reader source, std::filesystem::path path) : View(std::move(source)), path_(std::move(path)) {
    info_.channels = 1;
  }

  void read(const Box& box, int64_t /*channel*/, float* values) override {
    source_->read(box, 0, values);
    other_.resize(box.voxels());
    for (const int64_t colour : {1, 2}) {
      source_->read(box, colour, other_.data());
      if (std::equal(other_.begin(), other_.end(), values)) continue;
      refuse("{} is in colour, and labels are numbers. Save it in grey, with a value for each class.",
             path_.string());
    }
  }

 private:
  std::filesystem::path path_;
  std::vector<float> other_;
};

class Mask : public View {
 public:
  Mask(Reader source, LabelSet labels) : View(std::move(source)), labels_(std::move(labels)) {}

  void read(const Box& box, int64_t channel, float* values) override {
    source_->read(box, channel, values);
    for (float* end = values + box.voxels(); values < end; ++values) *values = labels_.masked(*values);
  }
  std::optional<float> fill() const override {
    const std::optional<float> stored = source_->fill();
    return stored ? std::optional(labels_.masked(*stored)) : std::nullopt;
  }
  std::vector<bool> stores(const std::vector<Box>& boxes) override { return source_->stores(boxes); }

 private:
  LabelSet labels_;
};

/// Ids, whose values tell only objects from background.
class Objects : public View {
 public:
  Objects(Reader source, std::filesystem::path path, LabelSet labels)
      : View(std::move(source)), path_(std::move(path)), labels_(std::move(labels)) {}

  void read(const Box& box, int64_t channel, float* values) override {
    std::vector<int64_t> ids(box.voxels());
    read_ids(box, channel, ids.data());
    std::ranges::transform(ids, values, [&](int64_t id) { return labels_.class_of_id(id); });
  }
  void read_ids(const Box& box, int64_t channel, int64_t* ids) override {
    try {
      source_->read_ids(box, channel, ids);
    } catch (const io::NotWhole& found) {
      refuse(
          "{} holds the value {}, but ids are whole numbers. Check that it is no image, and resample ids by "
          "nearest neighbour only.",
          path_.string(), static_cast<float>(found.value));
    }
  }
  std::optional<float> fill() const override {
    return source_->fill() == 0 ? std::optional<float>(labels_.class_of_id(0)) : std::nullopt;
  }
  std::vector<bool> stores(const std::vector<Box>& boxes) override {
    return fill() ? source_->stores(boxes) : View::stores(boxes);
  }

 private:
  std::filesystem::path path_;
  LabelSet labels_;
};

[[noreturn]] void refuse_extra_axis(const std::filesystem::path& path, const io::VolumeInfo& info) {
  const char* remedy = "Save labels as one whole number per voxel.";
  if (info.extra_axis == io::ExtraAxis::time)
    remedy = "Save each frame, and its image, as a case of its own.";
  if (info.extra_axis == io::ExtraAxis::layers)
    remedy = "It does not say which segments they hold. Export it from Slicer as a label map.";
  refuse("{} has {} {}, and labels have one value per voxel. {}", path.string(), info.channels,
         to_string(info.extra_axis), remedy);
}

Reader flattened(const std::filesystem::path& path, const LabelSet& labels) {
  Reader reader = io::open_volume(path);
  const io::VolumeInfo& info = reader->info();
  if (!info.segments.empty() && info.extra_axis != io::ExtraAxis::time)
    return std::make_unique<Segments>(std::move(reader), path, labels);
  if (info.extra_axis == io::ExtraAxis::colours && info.channels >= 3)
    return std::make_unique<Grey>(std::move(reader), path);
  if (info.channels != 1) refuse_extra_axis(path, info);
  return reader;
}

Reader interpreted(Reader reader, const std::filesystem::path& path, const LabelSet& labels) {
  if (labels.instances) return std::make_unique<Objects>(std::move(reader), path, labels);
  return labels.threshold ? std::make_unique<Mask>(std::move(reader), labels) : std::move(reader);
}

bool has_labels_outside(const std::filesystem::path& path, Box rest, const Box& kept) {
  if (kept.contains(rest)) return false;
  if (rest.intersect(kept).empty()) return true;
  const Reader reader = io::open_volume(path);
  std::vector<float> values;
  for (int a = 0; a < 3; ++a) {
    std::array<Box, 2> sides{rest, rest};
    rest.low[a] = sides[0].high[a] = std::max(rest.low[a], kept.low[a]);
    rest.high[a] = sides[1].low[a] = std::min(rest.high[a], kept.high[a]);
    for (const Box& side : sides) {
      for (const Box& box : io::reading_order(side, 1, reader->block_size())) {
        values.resize(box.voxels());
        for (int64_t layer = 0; layer < reader->info().channels; ++layer) {
          reader->read(box, layer, values.data());
          if (std::any_of(values.begin(), values.end(), [](float value) { return value != 0; })) return true;
        }
      }
    }
  }
  return false;
}

Reader on_grid(Reader reader, const std::filesystem::path& path, const LabelledVolume& volume) {
  const io::VolumeInfo& info = reader->info();
  const Box own = Box::of_size(info.shape);
  const Box whole = Box::of_size(volume.info.shape);
  const bool from_slicer =
      !info.segments.empty() || info.extent_offset || lowercase(io::volume_ending(path)).starts_with(".seg.");
  // So Slicer saves a segmentation in which nothing is drawn.
  if (from_slicer && own.voxels() == 1 && whole.voxels() > 1)
    return placed(std::move(reader), volume.info, {.first = {1, 1, 1}});
  if (const std::optional<Box> box = volume.takes_a_box ? box_within(info, volume.info) : std::nullopt)
    return placed(std::move(reader), volume.info, {.first = per_axis([&](int a) { return -box->low[a]; })});
  std::optional<Placement> placement = place(volume.info, info);
  if (!volume.info.geometry.direction && info.extent_offset && own != whole)
    placement = {.first = per_axis([&](int a) { return -(*info.extent_offset)[a]; })};
  if (placement && (placement->of(whole) == own || from_slicer)) {
    if (own == whole && *placement == Placement()) return reader;
    if (!has_labels_outside(path, own, placement->of(whole)))
      return placed(std::move(reader), volume.info, *placement);
    refuse("{} has segments beyond the extent of {}. Check that they belong together, or crop it in Slicer.",
           path.string(), volume.path.string());
  }
  if (volume.is_prediction) require_same_grid(volume.path, volume.info, path, info);
  require_same_grid(path, info, volume.path, volume.info);
  return reader;
}

}  // namespace

Reader open_labels(const std::filesystem::path& path, const LabelSet& labels) {
  return interpreted(flattened(path, labels), path, labels);
}

Reader open_labels(const std::filesystem::path& path, const LabelSet& labels, const LabelledVolume& volume) {
  return interpreted(on_grid(flattened(path, labels), path, volume), path, labels);
}

std::optional<int64_t> value_named(const LabelSet& labels, const std::string& name) {
  const std::string wanted = lowercase(io::trimmed(name));
  if (wanted == "ignore" && labels.ignore) return labels.ignore;
  // Backwards, since a segment may be called "background" and yet be another class than 0.
  for (int c = labels.classes(); c-- > 0;) {
    if (lowercase(labels.names[c]) == wanted) return labels.values[c];
  }
  for (const Region& region : labels.regions) {
    if (lowercase(region.name) == wanted) return labels.values[region.paints];
  }
  return {};
}

bool is_default_name(const std::string& name) {
  const std::string stem = lowercase(name.substr(0, name.find_last_not_of("0123456789_ ") + 1));
  return stem.empty() || stem == "segment";
}

}  // namespace shardseg::data
