// Where cases are too few to spare one, validation takes a slab from one end of each.

#include <cmath>

#include "core/fail.h"
#include "core/text.h"
#include "data/study/study.h"

namespace shardseg::data {
namespace {

constexpr int64_t kShortestAxis = 8;
constexpr double kGapShare = 0.05;
constexpr int64_t kWidestGap = 32;

struct Cut {
  int axis = 0;
  Box training;
  Box slab;
  int64_t gap = 0;
  /// From the worst fault to the least: one side has no foreground; the axis is short, so that both sides
  /// show the same objects; training lacks a class; the slab lacks one; the slab had to grow.
  std::array<bool, 5> faults{};
};

class Cutter {
 public:
  Cutter(const CaseSurvey& found, const LabelSet& labels, const DataConfig& config)
      : found_(found),
        config_(config),
        share_(config.validation_share.value_or(1 / static_cast<double>(config.folds))),
        content_(found.image.content.empty() ? Box::of_size(found.shape) : found.image.content) {
    for (const LabelCount& count : found.labels) {
      if (!(labels.class_of(static_cast<float>(count.value)) > 0)) continue;
      classes_.push_back(&count);
      foreground_.merge(count);
    }
  }

  std::optional<Cut> best() const {
    std::array<int, 3> axes{0, 1, 2};
    std::stable_sort(axes.begin(), axes.end(), [&](int a, int b) { return length(a) > length(b); });
    std::optional<Cut> best;
    for (const int axis : axes) {
      for (const bool at_far_end : {true, false}) {
        std::optional<Cut> cut = cut_along(axis, at_far_end);
        if (!cut) continue;
        cut->faults[1] = 2 * length(axis) < length(axes[0]);
        if (!best || cut->faults < best->faults) best = cut;
      }
    }
    return best;
  }

 private:
  double length(int axis) const {
    return static_cast<double>(content_.size()[axis]) *
           found_.geometry.spacing.value_or(Double3{1, 1, 1})[axis];
  }

  int64_t voxels_in(const LabelCount& count, const Box& box, int axis) const {
    return count.voxels == 0 ? 0
                             : count.voxels_between(axis, box.low[axis], box.high[axis], found_.shape[axis]);
  }

  Cut cut_at(int axis, bool at_far_end, int64_t planes, int64_t gap) const {
    Cut cut{axis, Box::of_size(found_.shape), Box::of_size(found_.shape), gap};
    if (at_far_end) {
      cut.slab.low[axis] = content_.high[axis] - planes;
      cut.training.high[axis] = cut.slab.low[axis] - gap;
    } else {
      cut.slab.high[axis] = content_.low[axis] + planes;
      cut.training.low[axis] = cut.slab.high[axis] + gap;
    }
    return cut;
  }

  std::optional<Cut> cut_along(int axis, bool at_far_end) const {
    const int64_t size = content_.size()[axis];
    const auto planes_of = [&](double share) {
      return std::max<int64_t>(std::llround(share * static_cast<double>(size)), 1);
    };
    const int64_t gap = config_.validation_gap.value_or(std::min(planes_of(kGapShare), kWidestGap));
    const int64_t least = planes_of(share_);
    if (size < kShortestAxis || least + gap >= size) return {};
    // A structure in the middle leaves the ends empty, so the slab grows until it has its due of it.
    const double due = share_ / 2 * static_cast<double>(foreground_.voxels);
    int64_t planes = least;
    Cut cut = cut_at(axis, at_far_end, planes, gap);
    while (static_cast<double>(voxels_in(foreground_, cut.slab, axis)) < due && 2 * planes < size - gap)
      cut = cut_at(axis, at_far_end, ++planes, gap);
    cut.faults[0] =
        voxels_in(foreground_, cut.slab, axis) == 0 || voxels_in(foreground_, cut.training, axis) == 0;
    for (const LabelCount* count : classes_) {
      cut.faults[2] = cut.faults[2] || voxels_in(*count, cut.training, axis) == 0;
      cut.faults[3] = cut.faults[3] || voxels_in(*count, cut.slab, axis) == 0;
    }
    cut.faults[4] = planes > least;
    return cut;
  }

  const CaseSurvey& found_;
  const DataConfig& config_;
  double share_;
  Box content_;
  std::vector<const LabelCount*> classes_;
  LabelCount foreground_;
};

}  // namespace

bool may_take_slabs(const Dataset& dataset, const DataConfig& config) {
  if (config.validation_share == 0 || config.holdout == Holdout::cases) return false;
  const bool asks_for_cases = config.validation_cases || !config.splits.empty() || config.fold != 0;
  if (config.holdout == Holdout::slabs) {
    if (!asks_for_cases) return true;
    refuse("data.holdout=slabs takes one slab of every case. Leave out {}, which chooses cases.",
           config.validation_cases ? "the list in data.validation"
           : config.fold != 0      ? "data.fold"
                                   : "data.splits");
  }
  constexpr size_t kFewCases = 4;
  const bool brings_a_split =
      !dataset.splits_file.empty() || !dataset.held_out.empty() || !dataset.folds.empty();
  return dataset.cases.size() <= kFewCases && !asks_for_cases && !brings_a_split;
}

bool needs_slabs(const Study& study, const DataConfig& config) {
  const std::vector<bool> positive = cases_with_foreground(study);
  const auto cases = static_cast<double>(positive.size());
  // A whole case would be over twice the share that was asked for, or leave one side without foreground.
  return config.holdout == Holdout::slabs || cases == 1 ||
         config.validation_share.value_or(1) * cases < 0.5 ||
         std::count(positive.begin(), positive.end(), true) == 1;
}

std::vector<CaseFiles> cut_slabs(Study& study, const DataConfig& config) {
  std::vector<CaseFiles> training = study.dataset.cases;
  study.split = {};
  study.validation_voxels.assign(study.labels.classes(), 0);
  std::vector<std::string> places;
  for (size_t i = 0; i < training.size(); ++i) {
    const CaseSurvey& found = study.survey.cases[i];
    study.split.training.push_back(static_cast<int64_t>(i));
    const std::optional<Cut> cut = Cutter(found, study.labels, config).best();
    const std::string image = training[i].images[0].string();
    if (!cut) {
      study.problems.warnings.add(
          image, fmt::format("{} is too small for a slab and its gap, so none of it is validated on. Lower "
                             "data.validation or data.validation_gap, or set data.validation=0.",
                             image));
      continue;
    }
    const int a = cut->axis;
    study.validation.push_back(training[i]);
    const Int3 corner = training[i].part.value_or(Box()).low;
    study.validation.back().part = cut->slab.shift(corner);
    training[i].part = cut->training.shift(corner);
    places.push_back(fmt::format("{} {}:{} of {} with a gap of {}", "DHW"[a], cut -> slab.low[a],
                                 cut->slab.high[a], training[i].name, cut->gap));
    for (const LabelCount& count : found.labels) {
      const std::optional<int16_t> number = study.labels.class_of(static_cast<float>(count.value));
      if (number >= 0 && !count.extent.intersect(cut->slab).empty()) {
        study.validation_voxels[*number] += std::max<int64_t>(
            count.voxels_between(a, cut->slab.low[a], cut->slab.high[a], found.shape[a]), 1);
      }
    }
  }
  study.split.origin = places.empty() ? "data.holdout" : fmt::format("held-out slabs ({})", some_of(places));
  return training;
}

}  // namespace shardseg::data
