#pragma once

#include "kernels/ops/instance_targets.h"
#include "kernels/ops/sample_filter.h"
#include "kernels/ops/sample_tone.h"
#include "kernels/ops/sample_warp.h"
#include "kernels/ops/sample_wedge.h"

namespace shardseg::kernels {

using DataOps = OpList<SampleWarp, SampleFilter, SampleWedge, SampleTone, WarpIds, InstanceTargets>;

}  // namespace shardseg::kernels
