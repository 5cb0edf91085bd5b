#pragma once

#include <cstdint>
#include <optional>

namespace shardseg {

struct LossScaleConfig {
  double initial = 65536;
  double growth = 2;
  double backoff = 0.5;
  int64_t interval = 200;
  double min = 1;
  double max = 1073741824;
};

/// Zero turns a limit or an interval off.
struct TrainConfig {
  int64_t steps = 1000;
  int64_t seed = 0;
  int64_t validate_every = 0;
  int64_t checkpoint_every = 250;
  int64_t accumulate = 1;
  int64_t steps_per_execution = 1;
  double max_minutes = 0;
  double target_dice = 0;
  int64_t patience = 0;
  bool recompute = false;
  LossScaleConfig loss_scale;
  std::optional<bool> keep_inputs;  // Empty for `auto`, until planned.
  bool validate_each_epoch = false;
  bool count_absent = false;  // A class that is rightly found absent from a case scores 1.
};

}  // namespace shardseg
