#pragma once

#include <functional>

#include "infer/metrics/summary.h"
#include "io/volume.h"
#include "shardseg/group.h"

namespace shardseg::infer {

/// The voxels that a true and a predicted id share. Either may be 0.
struct Overlap {
  int64_t truth = 0;
  int64_t predicted = 0;
  int64_t voxels = 0;
};

/// Each pair once, in order. It is all that the scores of instances need.
using Overlaps = std::vector<Overlap>;

/// Sorts, and adds up equal pairs.
Overlaps pooled(Overlaps overlaps);

/// A volume of ids.
struct PredictedIds {
  static PredictedIds in(io::VolumeReader& reader);

  std::function<void(const Box&, int64_t*)> read;
  /// For each box, whether it may hold anything but 0.
  std::function<std::vector<bool>(const std::vector<Box>&)> holds;
  Int3 block{1, 1, 1};
};

struct OverlapOptions {
  std::optional<int64_t> ignored;  // In the truth.
  int64_t memory = INT64_MAX;
  std::string name;  // Of the prediction, for errors.
};

/// Collective: the ranks each read a slab, and all get the result. Memory follows the pairs, and not the
/// voxels. Throws InputError on all ranks if they are too many.
Overlaps count_overlaps(const PredictedIds& predicted, io::VolumeReader& truth, const OverlapOptions& options,
                        const Group& group = {});

InstanceScore score_overlaps(const Overlaps& overlaps);
/// Of all objects together, against the background.
Score foreground_score(const Overlaps& overlaps);

}  // namespace shardseg::infer
