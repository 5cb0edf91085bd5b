#pragma once

#include <optional>

#include "shardseg/box.h"

namespace shardseg {

struct ParallelConfig {
  Int3 shards{};  // Zero for `auto`, until planned.
  double timeout = 600;
  int64_t gather_below = 0;             // Zero for `auto`, until planned.
  std::optional<bool> shard_optimizer;  // Empty for `auto`, until planned.
};

}  // namespace shardseg
