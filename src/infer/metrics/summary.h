#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "shardseg/box.h"

namespace shardseg::infer {

/// What is scored as one mask: a foreground label, or a region's union of labels.
struct Structure {
  std::string name;
  std::vector<int64_t> values;  // As the files hold them.

  /// Its key in summary.json, as nnU-Net spells it: "1", or "(1, 2)".
  std::string key() const;
  auto operator<=>(const Structure&) const = default;
};

/// One structure in one case. Ignored voxels count nowhere. A ratio is empty where it would be 0 / 0.
struct Score {
  int64_t true_positive = 0;
  int64_t false_positive = 0;
  int64_t false_negative = 0;
  int64_t true_negative = 0;
  std::optional<double> hd95;
  std::optional<double> surface_dice;
  std::optional<double> skeleton_dice;

  int64_t predicted() const { return true_positive + false_positive; }
  int64_t expected() const { return true_positive + false_negative; }
  bool missed() const { return expected() > 0 && predicted() == 0; }
  bool spurious() const { return expected() == 0 && predicted() > 0; }

  std::optional<double> dice() const;
  std::optional<double> iou() const;
  std::optional<double> precision() const;
  std::optional<double> recall() const;
};

/// The objects of one case. They match above an IoU of 0.5.
struct InstanceScore {
  int64_t matched = 0;
  int64_t predicted = 0;
  int64_t expected = 0;
  double matched_iou = 0;  // Summed.
  // Over the voxels of true objects. The last two are the variation of information, in bits.
  std::optional<double> rand_error;
  std::optional<double> split;
  std::optional<double> merge;

  std::optional<double> f1() const;
  std::optional<double> precision() const;
  std::optional<double> recall() const;
  std::optional<double> panoptic_quality() const;
  /// What training and fitting go by. The panoptic quality counts each object alike, and the Rand index each
  /// pair of voxels, so that neither many small errors nor one large one can hide.
  std::optional<double> overall() const;
};

struct CaseScores {
  std::string name;
  std::filesystem::path prediction;  // Empty if it was not kept.
  std::filesystem::path truth;
  std::string unit;           // Of distances, such as "mm" or "voxels".
  int64_t voxels = 0;         // Those that are not ignored.
  std::vector<Score> scores;  // One per structure.
  std::optional<Box> region;  // Where only this box of the truth was predicted, such as a slab.
  double tolerance = 1;       // Of the surface Dice.
  std::optional<InstanceScore> instances;

  /// Over the structures that have a Dice.
  std::optional<double> mean_dice() const;
};

/// What `summary.json` holds.
struct Summary {
  std::vector<Structure> structures;
  std::vector<CaseScores> cases;
  bool has_skeletons = false;

  /// The least and the most that the cases' surface Dice allows.
  std::pair<double, double> tolerances() const;
  /// Over the cases. Empty for a structure that is absent from all truths and predictions.
  std::optional<double> mean_dice(size_t structure) const;
  /// Over the structures that have a mean. Empty if there was nothing to find, which says nothing of a model.
  std::optional<double> foreground_dice() const;

  bool has_instances() const { return !cases.empty() && cases[0].instances; }
  /// What a model is judged by: the mean `overall` of instances, or else the foreground Dice.
  /// `count_absent` takes the mean over all cases and structures instead, with 1 for a structure that is
  /// absent from both truth and prediction.
  std::optional<double> score(bool count_absent = false) const;

  /// Takes over the cases of `other`. A structure that only one side lists is absent from the other's cases.
  void add(const Summary& other);
};

std::string summary_json(const Summary& summary);
Summary parse_summary(const std::string& json, const std::string& origin);
void write_summary(const std::filesystem::path& file, const Summary& summary);
/// Throws InputError if the file is missing or is no summary.
Summary read_summary(const std::filesystem::path& file);

/// "Dice: 0.9000", or the like of instances. The summary must have a score.
std::string headline(const Summary& summary, const char* colon = ":");
/// A row per case and structure.
std::string summary_csv(const Summary& summary);
/// A row per structure, with mean, spread and misses, for a terminal.
std::string summary_table(const Summary& summary);

}  // namespace shardseg::infer
