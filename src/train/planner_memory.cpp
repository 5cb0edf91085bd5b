#include "train/planner_memory.h"

#include "core/fail.h"
#include "core/text.h"

namespace shardseg {

bool fits_memory(const Config& /*config*/, const Fingerprint& /*data*/, const PlanTarget& /*target*/) {
  return true;
}

std::string memory_advice(const Config& /*config*/, const Fingerprint& /*data*/, const PlanTarget& target) {
  return fmt::format("Training needs more than {} per rank.", format_bytes(target.memory_bytes));
}

}  // namespace shardseg
