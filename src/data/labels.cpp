#include "data/labels.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "core/fail.h"

namespace shardseg::data {

std::optional<int64_t> whole_label(float value) {
  // A file's value scaling can leave a label a few bits off.
  constexpr float kRounding = 1e-3F;
  const float nearest = std::nearbyint(value);
  if (!(std::abs(value - nearest) <= kRounding && std::abs(value) < 0x1p62F)) return {};
  return static_cast<int64_t>(nearest);
}

std::optional<int16_t> LabelSet::class_of(float value) const {
  const std::optional<int64_t> whole = whole_label(value);
  if (!whole) return {};
  // Readers give floats, so labels past 2^24 are compared as such.
  const auto matches = [&](int64_t label) { return static_cast<float>(label) == static_cast<float>(*whole); };
  if (ignore && matches(*ignore)) return kIgnoredClass;
  // After the background they are mostly in order, and there may be thousands.
  auto found = values.begin();
  for (ptrdiff_t stride = std::bit_floor(values.size()); stride > 0; stride /= 2) {
    if (values.end() - found > stride && found[stride] <= *whole) found += stride;
  }
  if (found == values.end() || *found != *whole || std::abs(*whole) >= 1 << 24)
    found = std::find_if(values.begin(), values.end(), matches);
  if (found == values.end()) return {};
  return static_cast<int16_t>(found - values.begin());
}

void LabelSet::to_classes(const float* file_values, int64_t count, int16_t* classes,
                          const std::string& origin) const {
  float last = NAN;
  int16_t last_class = 0;
  for (int64_t i = 0; i < count; ++i) {
    if (file_values[i] != last) {
      last = file_values[i];
      const std::optional<int16_t> found = class_of(last);
      if (!found) {
        refuse("{} holds the value {}, which is none of the labels {}. Correct the file, or the labels.",
               origin, last, fmt::to_string(fmt::join(values, ", ")));
      }
      last_class = *found;
    }
    classes[i] = last_class;
  }
}

LabelSet labels_of_values(std::vector<int64_t> values, std::optional<int64_t> ignore) {
  std::erase(values, ignore);
  // Masks of one value, such as scribbles, still need a background.
  if (values.size() < 2 && ignore != 0) values.push_back(0);
  std::sort(values.begin(), values.end(), [](int64_t a, int64_t b) { return b != 0 && (a == 0 || a < b); });
  values.erase(std::unique(values.begin(), values.end()), values.end());
  LabelSet labels{values, {}, ignore, {}};
  for (const int64_t value : values) {
    labels.names.push_back(labels.names.empty() ? "background" : fmt::format("label {}", value));
  }
  return labels;
}

LabelSet labels_of_instances(std::optional<int64_t> ignored_id) {
  return {.values = {0, 1},
          .names = {"background", "object"},
          .ignore = kIgnoredClass,
          .instances = true,
          .ignored_id = ignored_id};
}

void set_ignore_label(LabelSet& labels, int64_t value) {
  if (labels.ignore && labels.ignore != value) {
    refuse("data.ignore_label is {}, but the data set's label 'ignore' is {}. Leave data.ignore_label out.",
           value, *labels.ignore);
  }
  labels.ignore = value;
  const auto gone =
      static_cast<int>(std::find(labels.values.begin(), labels.values.end(), value) - labels.values.begin());
  if (gone == labels.classes()) return;
  labels.values.erase(labels.values.begin() + gone);
  labels.names.erase(labels.names.begin() + gone);
  for (Region& region : labels.regions) {
    std::erase(region.classes, gone);
    for (int& member : region.classes) member -= member > gone ? 1 : 0;
    if (region.paints == gone && !region.classes.empty()) {
      region.paints = region.classes.front();
    } else if (region.paints > gone) {
      --region.paints;
    }
  }
  std::erase_if(labels.regions, [](const Region& region) { return region.classes.empty(); });
}

}  // namespace shardseg::data
