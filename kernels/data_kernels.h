#pragma once

#include "kernels/op.h"

namespace shardseg {

using DataOps = OpList<>;

}  // namespace shardseg
