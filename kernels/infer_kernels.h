#pragma once

#include "kernels/ops/blend.h"
#include "kernels/ops/decide.h"

namespace shardseg::kernels {

using InferOps = OpList<BlendTile, SwapChannels, SampleField, ApplyHead, AddProbabilities, ChooseClass>;

}  // namespace shardseg::kernels
