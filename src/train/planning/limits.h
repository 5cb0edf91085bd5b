#pragma once

#include "shardseg/config.h"

namespace shardseg::training {

/// Throws InputError if the patch, batch or network is past a limit of docs/limits.md, or could not fit
/// `memory_bytes` per rank with any network. It costs little, and so comes before any planning. A
/// `memory_bytes` of 0 is no bound.
void require_feasible(const Config& config, int64_t channels, int ranks, size_t memory_bytes);

}  // namespace shardseg::training
