#pragma once

#include <string>

#include "kernels/cuda/cudnn/descriptor.h"
#include "shardseg/convolution.h"

namespace shardseg::kernels::cudnn {

/// One execution by cuDNN. All three operands have the shape's type, and the result is overwritten.
struct Call {
  ConvShape shape;
  ConvDirection direction = ConvDirection::forward;

  auto operator<=>(const Call&) const = default;
};

/// Distinct for each call, and fit for a file name.
std::string to_string(const Call& call);

Descriptor make_operation_graph(cudnnHandle_t handle, const Call& call);
/// Binds memory to such a graph's tensors.
Descriptor make_variant_pack(const ConvOperands& operands);

}  // namespace shardseg::kernels::cudnn
