#pragma once

#include "infer/metrics/overlaps.h"
#include "infer/objects/objects.h"
#include "nn/file/model.h"
#include "shardseg/config/predict.h"

namespace shardseg::infer {

/// `file_voxels` make one of the network's. `predict` overrules what was fitted.
ObjectRule rule_of(const nn::Decoding& decoding, double file_voxels, const PredictConfig& predict);

inline double sure_affinity(const PredictConfig& predict) {
  return std::max(kSureAffinity, predict.merge_threshold.value_or(0));
}

/// Scores every decoding of a small grid on validation cases. That needs only their graphs, and no voxels.
class DecodingTrials {
 public:
  /// The predicted ids of `overlaps` are the fragments, counted from 1.
  void add(const FragmentVolume& fragments, const Overlaps& overlaps, double file_voxels);
  /// Collective. The default if no case has an object.
  nn::Decoding best(const Group& group) const;

 private:
  std::vector<std::vector<double>> scores_;  // Per case, by threshold and then by size.
  int64_t objects_ = 0;
};

/// What `overlaps` become once the graph's regions are the objects.
Overlaps merged_overlaps(const Overlaps& overlaps, RegionGraph& graph, int64_t drop_below);

}  // namespace shardseg::infer
