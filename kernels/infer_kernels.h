#pragma once

#include "kernels/ops/blend.h"
#include "kernels/ops/decide.h"

namespace shardseg::kernels {

using InferOps =
    OpList<BlendTile, SwapChannels, SampleField, ApplyHead, AddProbabilities, AddMoments, ChooseClass>;

}  // namespace shardseg::kernels
