#pragma once

#include <functional>

#include "data/labels.h"
#include "infer/objects/block_fragments.h"
#include "infer/segment/segmentation.h"

namespace shardseg::infer {

/// A prediction that objects are to be found in. Its boxes count from the corner of the predicted region.
struct Evidence {
  /// `result` must outlive this.
  static Evidence in_memory(const Segmentation& result, const Box& region, bool instances);
  /// `outputs` are those of instances, or none. The first is never opened.
  static Evidence in_files(const std::filesystem::path& classes,
                           const std::vector<std::filesystem::path>& outputs, const data::LabelSet& labels,
                           const Box& region);

  Int3 shape{};
  bool has_affinities = false;
  /// For each box, whether it may hold foreground.
  std::function<std::vector<bool>(std::vector<Box>)> holds;
  /// Several threads may call it at once.
  std::function<BlockEvidence(const Box&)> read;
};

}  // namespace shardseg::infer
