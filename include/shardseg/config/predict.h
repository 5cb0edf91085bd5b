#pragma once

#include <optional>
#include <vector>

#include "shardseg/box.h"

namespace shardseg {

enum class PredictMode : uint8_t { automatic, tiles, exact };
enum class LargestComponent : uint8_t { none, each, foreground, automatic };

/// For `predict`, and for validation. docs/prediction.md describes the keys.
struct PredictConfig {
  PredictMode mode = PredictMode::automatic;
  uint64_t memory = 0;  // Bytes per rank. Zero takes what is free.
  Int3 patch{};         // Zero for the model's.
  double overlap = 0.5;
  bool mirror = false;
  std::vector<int64_t> mirror_axes;  // Empty for those that training mirrored.
  bool probabilities = false;
  std::vector<double> threshold;  // None, one for all, or one per foreground label.
  LargestComponent largest_component = LargestComponent::automatic;  // What the model brings.
  std::vector<double> spacing;  // None, or [D, H, W] in place of the header's.
  double tolerance = -1;        // Of validation's surface Dice. Negative for 1, or a voxel if that is longer.
  int64_t probability_bits = 32;  // Or 8, which stores 255 for 1.

  bool objects = false;  // Numbers the connected components of a semantic model's classes.
  // Empty for what a model of instances has fitted.
  std::optional<int64_t> min_size;
  std::optional<double> merge_threshold;
  bool uncertainty = false;
};

}  // namespace shardseg
