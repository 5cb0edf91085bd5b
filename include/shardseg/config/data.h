#pragma once

#include <string>
#include <vector>

#include "shardseg/box.h"

namespace shardseg {

struct DataConfig {
  Int3 patch{};  // Zero until planned.
  int64_t batch = 2;
};

}  // namespace shardseg
