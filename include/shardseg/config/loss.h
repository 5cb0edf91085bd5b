#pragma once

#include <cstdint>
#include <vector>

namespace shardseg {

enum class LossKind : uint8_t { softmax, sigmoid };

struct LossConfig {
  LossKind kind = LossKind::softmax;
  bool batch_dice = true;
  std::vector<double> class_weights;  // One per output, or none.
  bool auto_class_weights = false;
  double entropy_weight = 1;
  double dice_weight = 1;
  double smooth = 1e-5;
  double skeleton_weight = 0;
  int64_t skeleton_iterations = 3;
  bool dice_background = false;
  bool inverse_class_weights = false;  // Of the background's share, and of all the foreground's.
};

}  // namespace shardseg
