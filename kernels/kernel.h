#pragma once

#include <variant>

#include "kernels/data_kernels.h"
#include "kernels/infer_kernels.h"
#include "kernels/layer_kernels.h"
#include "kernels/training_kernels.h"

namespace shardseg::kernels {

template <class... A, class... B, class... C, class... D>
std::variant<A..., B..., C..., D...> variant_of(OpList<A...>, OpList<B...>, OpList<C...>, OpList<D...>);

using AnyOp = decltype(variant_of(TrainingOps{}, DataOps{}, InferOps{}, LayerOps{}));

}  // namespace shardseg::kernels

namespace shardseg {

/// Any op with its arguments. Listing an op is all it takes to run it on every device.
struct Kernel {
  template <class Op>
  requires requires { Op::kLanes; }
  Kernel(const Op& any) : op(any) {}

  kernels::AnyOp op;
};

}  // namespace shardseg
