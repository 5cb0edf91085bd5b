#pragma once

#include <set>

#include "data/dataset/case_files.h"
#include "data/labels.h"
#include "infer/metrics/summary.h"
#include "infer/store/class_volume.h"

namespace shardseg::infer {

struct JudgeOptions {
  std::optional<data::LabelSet> labels;  // Without them, every value but the background is a structure.
  std::optional<int64_t> ignore;         // Where the labels name none.
  bool surfaces = true;
  double tolerance = -1;    // Negative for 1, or each case's longest voxel edge if that is more.
  bool shape_only = false;  // Spacing, orientation and origin need not agree.
  data::LabelSet inferred;  // Without `labels`: what the truth itself says of its background and names.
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
