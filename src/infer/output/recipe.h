#pragma once

#include "infer/segment/member.h"

namespace shardseg::infer {

/// Of the models, and of every setting that changes a result by more than the order of sums does. A receipt's
/// origin is this, and then the digest of the input.
std::string digest_of_recipe(const std::vector<Member>& members, const Config& config);

}  // namespace shardseg::infer
