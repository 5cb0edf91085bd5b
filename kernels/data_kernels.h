#pragma once

#include "kernels/sample_filter.h"
#include "kernels/sample_tone.h"
#include "kernels/sample_warp.h"
#include "kernels/sample_wedge.h"

namespace shardseg {

using DataOps = OpList<SampleWarp, SampleFilter, SampleWedge, SampleTone>;

}  // namespace shardseg
