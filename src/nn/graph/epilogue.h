#pragma once

#include "nn/graph/feature.h"
#include "nn/graph/gradient_terms.h"
#include "nn/graph/pass_context.h"

namespace shardseg::nn {

/// A frozen batch norm keeps to its running statistics, as in prediction.
bool measures_statistics(const PassContext& context, const Epilogue& epilogue);
/// Whether its statistics span so few ranks that each can send its own to all others.
bool sends_statistics_directly(const PassContext& context, const Layer& layer);

/// Sets the feature's activation. Statistics cross the ranks in one call: an all-reduce, or else direct
/// messages that `rider` travels with. Both give the same bits.
void record_epilogue(const PassContext& context, const Layer& layer, Feature& feature,
                     exec::HaloExchange* rider = nullptr);

/// Takes the terms back through the feature's activation, and adds to the gradients of norm weight and bias.
/// Returns the gradient of the raw values, laid out like them. Costs one all-reduce.
exec::OwnedTensor record_epilogue_backward(const PassContext& context, const Layer& layer,
                                           const Feature& feature, GradientTerms& terms);

}  // namespace shardseg::nn
