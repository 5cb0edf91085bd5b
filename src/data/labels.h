#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/json_fwd.h"

namespace shardseg::data {

/// The class of a voxel that is unlabelled, or padding.
constexpr int16_t kIgnoredClass = -1;
constexpr size_t kMostClasses = 4096;

/// A union of classes that one sigmoid output predicts, as in nnU-Net.
struct Region {
  std::string name;
  std::vector<int> classes;
  int paints = 0;  // The class that a prediction writes. Later regions paint over earlier ones.
};

/// Classes are numbered from 0, the background, whatever values the files use.
struct LabelSet {
  std::vector<int64_t> values;
  std::vector<std::string> names;
  std::optional<int64_t> ignore;
  std::vector<Region> regions;  // Empty unless the data set defines some.
  /// Makes the files masks of two classes: from this value on a voxel has the higher label, else the lower.
  std::optional<double> threshold;
  /// The files hold ids of objects. Read as values, they show the two classes and `ignore`.
  bool instances = false;
  std::optional<int64_t> ignored_id;

  int classes() const { return static_cast<int>(values.size()); }

  /// The label that `threshold` makes of a value in a file.
  float masked(float value) const {
    if (std::isnan(value) || (ignore && value == static_cast<float>(*ignore))) return value;
    return static_cast<float>(value >= *threshold ? std::max(values[0], values[1])
                                                  : std::min(values[0], values[1]));
  }
  int16_t class_of_id(int64_t id) const {
    return id == ignored_id ? kIgnoredClass : static_cast<int16_t>(id != 0);
  }
  /// The class of a value in a file, or kIgnoredClass. Empty for a value that is no label.
  std::optional<int16_t> class_of(float value) const;
  /// Throws InputError, naming `origin`, at a value that is no label.
  void to_classes(const float* file_values, int64_t count, int16_t* classes, const std::string& origin) const;

  /// What sigmoid outputs and metrics stand for: the regions, or else each foreground class.
  std::vector<Region> foreground() const {
    if (!regions.empty()) return regions;
    std::vector<Region> each;
    for (int c = 1; c < classes(); ++c) each.push_back({names[c], {c}, c});
    return each;
  }
};

/// The whole number that a value in a label file stands for, if any.
std::optional<int64_t> whole_label(float value);

/// As a model stores it. Reading throws InputError, naming `origin`.
Json labels_to_json(const LabelSet& labels);
LabelSet labels_from_json(const Json& json, const std::string& origin);

/// For files without a description. The background is 0, or else the smallest value.
LabelSet labels_of_values(std::vector<int64_t> values, std::optional<int64_t> ignore = {});
LabelSet labels_of_instances(std::optional<int64_t> ignored_id);
/// Makes `value` the ignore label, and no longer a class.
void set_ignore_label(LabelSet& labels, int64_t value);

}  // namespace shardseg::data
