// Compares each class's voxels, and the images' contrast, before and after preprocessing.

#include "core/fail.h"
#include "core/packing.h"
#include "data/dataset/case_images.h"
#include "data/preprocess/resampler.h"
#include "data/preprocess/scalings.h"
#include "data/sharing/tasks.h"
#include "data/study/study.h"
#include "io/blocks.h"

namespace shardseg::data {
namespace {

/// A network's input has a deviation of about 1.
constexpr double kFaintestContrast = 0.1;
/// A class is harmed if less than this is left of its volume.
constexpr double kLeastKept = 0.5;
constexpr double kMostCroppedAway = 0.01;

void check_contrast(Study& study, size_t index, int64_t channel, const kernels::Scaling& scaling) {
  const CaseSurvey& found = study.survey.cases[index];
  const ChannelNormalization& rule = study.preprocessing.channels[channel];
  const ChannelSums& sums = found.image.channels[channel];
  if (rule.kind == Normalization::none || sums.min >= sums.max) return;
  // A few bright objects in a dark field are contrast too.
  Interval shown = found.image.usual_values(channel);
  if (found.foreground_voxels > 0) {
    const auto mean = static_cast<float>(found.foreground[channel].mean(found.foreground_voxels));
    shown = {std::min(shown.low, mean), std::max(shown.high, mean)};
  } else if (rule.kind != Normalization::ct && scaling.factor != 0) {
    return;
  }
  const double contrast = scaling.apply(shown.high) - scaling.apply(shown.low);
  if (contrast >= kFaintestContrast || (shown.low == shown.high && scaling.factor != 0)) return;
  const std::string file = study.dataset.cases[index].images[0].string();
  std::string cause = fmt::format(
      "padding or outliers from {:.5g} to {:.5g} set its scale. Clip them, or set data.normalize=ct, which "
      "clips to the values under the labels",
      sums.min, sums.max);
  if (rule.kind == Normalization::ct) {
    cause = fmt::format(
        "they are clipped to [{:.5g}, {:.5g}]. Save all cases in one unit, or set data.normalize=zscore",
        rule.low, rule.high);
  } else if (scaling.factor == 0) {
    cause = "only its zeros differ from the rest, and those are left out. Set data.crop=false";
  }
  study.problems.warnings.add(
      file, fmt::format(
                "Normalising leaves channel {} of {} almost no contrast. Most of its values lie in [{:.5g}, "
                "{:.5g}], and {}.",
                channel, file, shown.low, shown.high, cause));
}

bool shrinks(const CaseGrid& grid) {
  return grid.shape[0] < grid.content_size(0) || grid.shape[1] < grid.content_size(1) ||
         grid.shape[2] < grid.content_size(2);
}

std::vector<int64_t> count_resampled(const Study& study, int64_t index) {
  const CaseFiles& files = study.dataset.cases[index];
  const std::unique_ptr<io::VolumeReader> reader = CaseImages(files).open_labels(study.labels);
  std::vector<float> values;
  const auto read = [&](const Box& box, int16_t* classes) {
    values.resize(box.voxels());
    reader->read(box, 0, values.data());
    study.labels.to_classes(values.data(), box.voxels(), classes, files.label.string());
  };
  const Resampler resampler(study.grids[index]);
  std::vector<int64_t> voxels(study.labels.classes());
  std::vector<int16_t> classes;
  for (const Box& box : io::reading_order(Box::of_size(study.grids[index].shape), 1, {1, 1, 1})) {
    classes.resize(box.voxels());
    resampler.classes(box, read, classes.data());
    for (const int16_t number : classes) {
      if (number != kIgnoredClass) ++voxels[number];
    }
  }
  return voxels;
}

}  // namespace

std::vector<std::string> labels_cropped_away(const CaseSurvey& found, const LabelSet& labels) {
  std::vector<std::string> names;
  const Box kept = found.image.body();
  for (const LabelCount& count : found.labels) {
    const std::optional<int16_t> number = labels.class_of(static_cast<float>(count.value));
    if (number <= 0 || kept.empty() || kept.contains(count.extent)) continue;
    const bool has_strays = found.image.content.contains(count.extent);
    if (has_strays || static_cast<double>(count.blank) > kMostCroppedAway * static_cast<double>(count.voxels))
      names.push_back("'" + labels.names[*number] + "'");
  }
  return names;
}

void check_preprocessing(Study& study) {
  for (size_t i = 0; i < study.grids.size(); ++i) {
    const CaseSurvey& found = study.survey.cases[i];
    const std::string label = study.dataset.cases[i].label.string();
    if (study.preprocessing.crop && !labels_cropped_away(found, study.labels).empty()) {
      study.problems.warnings.add(
          label, fmt::format(
                     "Cropping to where the image is not 0 cuts off labelled voxels of {}, which can then be "
                     "neither learnt nor found. Set data.crop=false.",
                     label));
    }
    const std::vector<kernels::Scaling> scalings =
        scalings_of(study.preprocessing, found.image, study.grids[i]);
    for (int64_t c = 0; c < found.channels; ++c) check_contrast(study, i, c, scalings[c]);
  }
}

std::vector<std::vector<int64_t>> count_resampled_classes(const Study& study, const Group& world) {
  std::vector<int64_t> weights;
  for (const CaseGrid& grid : study.grids) weights.push_back(shrinks(grid) ? grid.content.voxels() : 1);
  const auto count = [&](int64_t index) {
    return pack(shrinks(study.grids[index]) ? count_resampled(study, index) : std::vector<int64_t>());
  };
  std::vector<std::vector<int64_t>> voxels;
  for (const std::string& bytes : share_tasks(weights, world, "resampling the labels", [&] { return count; }))
    voxels.push_back(unpack<std::vector<int64_t>>(bytes));
  return voxels;
}

std::string resampling_harm(const Study& study, const std::vector<std::vector<int64_t>>& resampled) {
  std::vector<bool> harmed(study.labels.classes());
  std::vector<std::string> cases;
  for (size_t i = 0; i < study.grids.size(); ++i) {
    const CaseGrid& grid = study.grids[i];
    const CaseSurvey& found = study.survey.cases[i];
    if (!shrinks(grid) || (study.preprocessing.crop && !labels_cropped_away(found, study.labels).empty()))
      continue;
    const std::vector<int64_t> before = class_voxels(study.labels, found.labels);
    const double scale =
        static_cast<double>(product(grid.shape)) / static_cast<double>(grid.content.voxels());
    bool any = false;
    for (size_t c = 1; c < before.size(); ++c) {
      if (static_cast<double>(resampled[i][c]) >= kLeastKept * scale * static_cast<double>(before[c]))
        continue;
      harmed[c] = any = true;
    }
    if (any) cases.push_back(study.dataset.cases[i].name);
  }
  if (cases.empty()) return "";
  std::vector<std::string> names;
  for (size_t c = 0; c < harmed.size(); ++c) {
    if (harmed[c]) names.push_back("'" + study.labels.names[c] + "'");
  }
  const std::optional<Double3>& spacing = study.preprocessing.spacing;
  return fmt::format("{} removes over half of {}, in {} case(s): {}. Set a finer {}, or none.",
                     spacing
                         ? "Resampling to the spacing " + io::lengths_text(*spacing, study.preprocessing.unit)
                         : "Shrinking",
                     some_of(names), cases.size(), some_of(cases), spacing ? "data.spacing" : "data.shrink");
}

}  // namespace shardseg::data
