#pragma once

#include "kernels/op.h"

namespace shardseg {

using InferOps = OpList<>;

}  // namespace shardseg
