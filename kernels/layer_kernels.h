#pragma once

#include "kernels/ops/depthwise.h"
#include "kernels/ops/dropout.h"
#include "kernels/ops/gelu.h"
#include "kernels/ops/prelu.h"
#include "kernels/ops/resample.h"
#include "kernels/ops/silu.h"
#include "kernels/ops/sliding_max.h"

namespace shardseg::kernels {

using LayerOps = OpList<Depthwise, DepthwiseSums, Resample, SlidingMax, SlidingMaxGradient,
                        Pointwise<Dropout>, Pointwise<Gelu>, PointwiseGradient<Gelu>, Pointwise<Silu>,
                        PointwiseGradient<Silu>, Pointwise<Prelu>, PointwiseGradient<Prelu>, PreluSums>;

}  // namespace shardseg::kernels
