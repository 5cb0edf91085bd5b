#pragma once

#include "nn/graph/feature.h"
#include "nn/graph/pass_context.h"

namespace shardseg::nn {

/// Sets the feature's activation. Statistics span all ranks that hold a part of them, in one all-gather.
void record_epilogue(const PassContext& context, const Layer& layer, Feature& feature);

/// Takes `gradient` back through the feature's activation in place, and adds to the gradients of norm weight
/// and bias. Costs one all-reduce.
void record_epilogue_backward(const PassContext& context, const Layer& layer, const Feature& feature,
                              const Tensor& gradient);

}  // namespace shardseg::nn
