#pragma once

#include "kernels/ops/sample_filter.h"
#include "kernels/ops/sample_tone.h"
#include "kernels/ops/sample_warp.h"
#include "kernels/ops/sample_wedge.h"

namespace shardseg::kernels {

using DataOps = OpList<SampleWarp, SampleFilter, SampleWedge, SampleTone>;

}  // namespace shardseg::kernels
