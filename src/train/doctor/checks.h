#pragma once

#include <string>

#include "shardseg/runtime.h"

namespace shardseg::training {

/// The same on every rank.
struct CheckResult {
  bool passed = false;
  std::string name;
  std::string detail;  // A figure, or what went wrong and the remedy.
};

// All are collective.
CheckResult check_all_reduce(Runtime& runtime);
/// Each rank sends to the next while it receives from the one before.
CheckResult check_halo(Runtime& runtime);
/// Compares a few steps with the same on the CPU. If `runtime` is the CPU, they only have to learn.
CheckResult check_steps(Runtime& runtime, const Config& config, DType precision);

}  // namespace shardseg::training
