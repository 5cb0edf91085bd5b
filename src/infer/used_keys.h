#pragma once

#include "shardseg/config.h"

namespace shardseg::infer {

/// Each throws InputError for a given key that would be ignored.
void require_keys_of_predict(const Config& config);
void require_keys_of_evaluate(const Config& config);

}  // namespace shardseg::infer
