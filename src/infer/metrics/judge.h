#pragma once

#include <set>

#include "data/dataset/case_files.h"
#include "data/labels.h"
#include "infer/metrics/overlaps.h"
#include "infer/store/class_volume.h"

namespace shardseg::infer {

struct JudgeOptions {
  std::optional<data::LabelSet> labels;  // Without them, every value but the background is a structure.
  std::optional<int64_t> ignore;         // Where the labels name none.
  bool surfaces = true;
  double tolerance = -1;    // Negative for 1, or each case's longest voxel edge if that is more.
  bool shape_only = false;  // Spacing, orientation and origin need not agree.
  data::LabelSet inferred;  // Without `labels`: what the truth itself says of its background and names.
  bool instances = false;   // Both sides hold ids. So they do if `labels` say it.
  bool skeletons = false;
  uint64_t memory = 0;  // For the table of overlapping ids. Zero takes half of what is free.
};

/// Scores predictions against label files, for `evaluate` and for validation alike.
class Judge {
 public:
  /// Distances are given in the unit of `first_truth`, whatever the other files use.
  Judge(JudgeOptions options, const std::filesystem::path& first_truth);

  /// `file` is where the prediction is kept, if anywhere. Throws InputError if the truth does not fit it. The
  /// ranks of `group` each score their `share_to_score`, and its root keeps the scores.
  void add(const std::string& name, const ClassVolume& predicted, const io::VolumeInfo& grid,
           const std::filesystem::path& file, const data::CaseFiles& truth, const Group& group = {});

  /// What a rank of `group` must have of a prediction for that.
  Box needed_of(const Int3& shape, const Group& group) const;

  /// For instances, in two steps. The first is collective over `group`, and one rank takes the second.
  Overlaps overlaps(const PredictedIds& predicted, const io::VolumeInfo& grid,
                    const std::filesystem::path& file, const data::CaseFiles& truth,
                    const Group& group = {}) const;
  void add(const std::string& name, const Overlaps& overlaps, const std::filesystem::path& file,
           const data::CaseFiles& truth);

  /// The cases of all ranks, by name. Collective.
  Summary verdict(const Group& group) const;

 private:
  std::unique_ptr<io::VolumeReader> open_truth(const data::CaseFiles& truth,
                                               const std::filesystem::path& prediction,
                                               const io::VolumeInfo& grid) const;
  std::vector<Structure> structures_in(const std::vector<int64_t>& values,
                                       const std::filesystem::path& file) const;

  JudgeOptions options_;
  io::LengthUnit unit_;
  std::set<int64_t> listed_values_;
  Summary summary_;
};

}  // namespace shardseg::infer
