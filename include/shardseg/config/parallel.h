#pragma once

#include "shardseg/box.h"

namespace shardseg {

struct ParallelConfig {
  Int3 shards{};  // Zero for `auto`, until planned.
  double timeout = 600;
};

}  // namespace shardseg
