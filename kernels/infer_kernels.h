#pragma once

#include "kernels/blend.h"
#include "kernels/decide.h"

namespace shardseg {

using InferOps = OpList<BlendTile, SampleField, ApplyHead, AddProbabilities, ChooseClass>;

}  // namespace shardseg
