#include "infer/metrics/judge.h"

#include "core/fail.h"
#include "core/files.h"
#include "core/machine.h"
#include "core/packing.h"
#include "data/dataset/case_images.h"
#include "data/dataset/sidecar.h"
#include "data/dataset/views.h"
#include "dist/job/agree.h"
#include "infer/metrics/scoring.h"
#include "infer/metrics/skeleton_dice.h"
#include "io/geometry.h"
#include "io/url.h"

namespace shardseg::infer {
namespace {

std::vector<Structure> structures_of(const data::LabelSet& labels, std::optional<int64_t> ignore) {
  std::vector<Structure> structures;
  for (const data::Region& region : labels.foreground()) {
    Structure structure{region.name};
    for (const int number : region.classes) {
      if (labels.values[number] != ignore) structure.values.push_back(labels.values[number]);
    }
    if (!structure.values.empty()) structures.push_back(std::move(structure));
  }
  return structures;
}

/// In the order in which the ranks have met them.
std::vector<int64_t> values_of_all(const ClassVolume& mine, const Group& group) {
  std::vector<int64_t> all;
  std::set<int64_t> seen;
  for (const std::string& theirs : group.all_gather(pack(mine.values)))
    std::ranges::copy_if(unpack<std::vector<int64_t>>(theirs), std::back_inserter(all),
                         [&](int64_t value) { return seen.insert(value).second; });
  return all;
}

std::string unit_name(const io::Geometry& geometry) {
  if (!geometry.spacing) return "voxels";
  return geometry.unit == io::LengthUnit::unknown ? "the header's unit" : to_string(geometry.unit);
}

}  // namespace

Judge::Judge(JudgeOptions options, const fs::path& first_truth)
    : options_(std::move(options)), unit_(io::open_volume(first_truth)->info().geometry.unit) {
  summary_.has_skeletons = options_.skeletons;
  if (options_.labels) {
    const std::optional<int64_t> own =
        options_.labels->instances ? options_.labels->ignored_id : options_.labels->ignore;
    if (own && options_.ignore && own != options_.ignore) {
      refuse("--ignore-label is {}, but the run or data set ignores {}. Leave the flag out.",
             *options_.ignore, *own);
    }
    if (own) options_.ignore = own;
    listed_values_.insert(options_.labels->values.begin(), options_.labels->values.end());
    summary_.structures =
        structures_of(*options_.labels, options_.labels->instances ? std::nullopt : options_.ignore);
  }
}

std::vector<Structure> Judge::structures_in(const std::vector<int64_t>& values, const fs::path& file) const {
  std::vector<Structure> found;
  for (const int64_t value : values) {
    if (value == options_.ignore) continue;
    if (!options_.labels) {
      const data::LabelSet& inferred = options_.inferred;
      const std::optional<int16_t> number = inferred.class_of(static_cast<float>(value));
      const bool named = number > 0 && inferred.names[*number] != fmt::format("label {}", value);
      if (number != 0 && (value != 0 || number > 0))
        found.push_back({named ? inferred.names[*number] : std::to_string(value), {value}});
    } else if (!listed_values_.contains(value)) {
      refuse(
          "{} holds the value {}, which the run or data set does not list: its labels are {}. Correct the "
          "file, give the value as --ignore-label, or score against a dataset.json that has it.",
          file.string(), value, data::some_of(options_.labels->values));
    }
  }
  return found;
}

std::unique_ptr<io::VolumeReader> Judge::open_truth(const data::CaseFiles& truth, const fs::path& prediction,
                                                    const io::VolumeInfo& grid) const {
  const data::LabelSet& labels = options_.labels ? *options_.labels : options_.inferred;
  if (!truth.part && !options_.shape_only)
    return data::open_labels(truth.label, labels, {prediction, grid, true});
  std::unique_ptr<io::VolumeReader> reader =
      truth.images.empty() || !truth.part
          ? data::part_of(data::open_labels(truth.label, labels), truth.part, truth.label)
          : data::CaseImages(truth).open_labels(labels);
  data::require_same_grid(prediction, options_.shape_only ? io::VolumeInfo{grid.shape} : grid, truth.label,
                          reader->info());
  return reader;
}

void Judge::add(const std::string& name, const ClassVolume& predicted, const io::VolumeInfo& grid,
                const fs::path& file, const data::CaseFiles& truth_files, const Group& group) {
  const fs::path& truth = truth_files.label;
  io::VolumeInfo info;
  ClassVolume expected{{}, {grid.shape, 1, {}}};
  dist::agree(group, [&] {
    const std::unique_ptr<io::VolumeReader> reader =
        open_truth(truth_files, file.empty() ? fs::path(name) : file, grid);
    info = reader->info();
    expected = read_classes(*reader, truth, predicted.classes.scratch(), {}, needed_of(info.shape, group));
  });
  Summary scored{summary_.structures};
  scored.add({structures_in(values_of_all(expected, group), truth)});
  scored.add({structures_in(values_of_all(predicted, group), file)});

  io::Geometry measure =
      data::settled_geometry(truth_files, info.geometry.spacing ? info.geometry : grid.geometry);
  if (unit_ != io::LengthUnit::unknown) measure = io::in_unit(measure, unit_);
  const Double3 spacing = measure.spacing.value_or(Double3{1, 1, 1});
  double tolerance = options_.tolerance < 0 ? 1 : options_.tolerance;
  for (int a = 0; a < 3 && options_.tolerance < 0; ++a) {
    if (info.shape[a] > 1) tolerance = std::max(tolerance, spacing[a]);
  }
  CaseScores& scores = scored.cases.emplace_back(score_volumes(
      predicted, expected,
      {scored.structures, options_.ignore, options_.surfaces, tolerance, spacing, options_.skeletons},
      group));
  scores.tolerance = tolerance;
  scores.name = name;
  scores.prediction = file.empty() ? file : io::in_full(file);
  scores.truth = io::in_full(truth);
  scores.region = truth_files.part;
  scores.unit = unit_name(measure);
  if (group.is_root()) summary_.add(scored);
}

Box Judge::needed_of(const Int3& shape, const Group& group) const {
  const int64_t margin = options_.skeletons ? kSkeletonReach : 1;
  return share_to_score(shape, group).grow({margin, margin, margin});
}

Overlaps Judge::overlaps(const PredictedIds& predicted, const io::VolumeInfo& grid, const fs::path& file,
                         const data::CaseFiles& truth, const Group& group) const {
  std::unique_ptr<io::VolumeReader> reader;
  dist::agree(group, [&] { reader = open_truth(truth, file, grid); });
  const uint64_t memory =
      options_.memory > 0 ? options_.memory : group.all_gather_value(available_memory() / 2)[0];
  return count_overlaps(predicted, *reader, {options_.ignore, static_cast<int64_t>(memory), file.string()},
                        group);
}

void Judge::add(const std::string& name, const Overlaps& overlaps, const fs::path& file,
                const data::CaseFiles& truth) {
  const Score score = foreground_score(overlaps);
  summary_.cases.push_back({.name = name,
                            .prediction = file.empty() ? file : io::in_full(file),
                            .truth = io::in_full(truth.label),
                            .unit = "voxels",
                            .voxels = score.predicted() + score.false_negative + score.true_negative,
                            .scores = {score},
                            .region = truth.part,
                            .instances = score_overlaps(overlaps)});
}

Summary Judge::verdict(const Group& group) const {
  Summary pooled;
  if (group.size() == 1) {
    pooled = summary_;
  } else {
    for (const std::string& json : group.all_gather(summary_json(summary_))) {
      pooled.add(parse_summary(json, "Another rank's summary"));
    }
  }
  std::sort(pooled.cases.begin(), pooled.cases.end(), [](auto& a, auto& b) { return a.name < b.name; });
  Summary ordered{pooled.structures};
  if (!options_.labels) {
    std::sort(ordered.structures.begin(), ordered.structures.end(),
              [](auto& a, auto& b) { return a.values < b.values; });
  }
  ordered.add(pooled);
  return ordered;
}

}  // namespace shardseg::infer
