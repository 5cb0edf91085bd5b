#include "kernels/cuda/cudnn/operation.h"

#include <fmt/core.h>

#include "kernels/cuda/cudnn/pieces.h"

namespace shardseg::kernels::cudnn {
namespace {

constexpr int64_t kInput = 1;
constexpr int64_t kWeights = 2;
constexpr int64_t kOutput = 3;

/// cuDNN has the same six attributes under other names for each direction.
struct Names {
  cudnnBackendDescriptorType_t operation;
  Descriptor::Name alpha, beta, convolution, input, weights, output;
};

constexpr std::array<Names, 3> kNames{{
    {CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA,
     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC,
     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W,
     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y},
    {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY},
    {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_BETA,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY},
}};

cudnnDataType_t data_type(DType type) {
  if (type == DType::fp32) return CUDNN_DATA_FLOAT;
  return type == DType::fp16 ? CUDNN_DATA_HALF : CUDNN_DATA_BFLOAT16;
}

std::vector<int64_t> list(const Int3& value) { return {value.begin(), value.end()}; }

/// Dimensions are always given as NCDHW. The strides say that channels are adjacent.
Descriptor make_tensor(int64_t id, DType type, int64_t count, int64_t channels, const Int3& size) {
  const int64_t row = size[2] * channels;
  return Descriptor(CUDNN_BACKEND_TENSOR_DESCRIPTOR)
      .set(CUDNN_ATTR_TENSOR_UNIQUE_ID, {id})
      .set(CUDNN_ATTR_TENSOR_DATA_TYPE, CUDNN_TYPE_DATA_TYPE, data_type(type))
      .set(CUDNN_ATTR_TENSOR_DIMENSIONS, {count, channels, size[0], size[1], size[2]})
      .set(CUDNN_ATTR_TENSOR_STRIDES, {size[0] * size[1] * row, 1, size[1] * row, row, channels})
      .set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, {16})
      .finalize("describing a tensor");
}

Descriptor make_convolution(const ConvShape& shape) {
  return Descriptor(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR)
      .set(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, CUDNN_TYPE_DATA_TYPE, CUDNN_DATA_FLOAT)
      .set(CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE, CUDNN_CROSS_CORRELATION)
      .set(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, {3})
      .set(CUDNN_ATTR_CONVOLUTION_DILATIONS, list(shape.dilation))
      .set(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, list(shape.stride))
      .set(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, list(shape.pad_low))
      .set(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, list(post_padding(shape)))
      .finalize("describing a convolution");
}

}  // namespace

std::string to_string(const Call& call) {
  constexpr std::array kDirections{"forward", "data_gradient", "weight_gradient"};
  const auto text = [](const Int3& v) { return fmt::format("{}x{}x{}", v[0], v[1], v[2]); };
  const ConvShape& s = call.shape;
  return fmt::format("{}-{}-n{}-in{}x{}-out{}x{}-kernel{}-stride{}-pad{}{}", kDirections[int(call.direction)],
                     name_of(s.type), s.samples, text(s.input), s.in_channels, text(s.output), s.out_channels,
                     text(s.kernel), text(s.stride), text(s.pad_low),
                     product(s.dilation) > 1 ? "-dilation" + text(s.dilation) : "");
}

Descriptor make_operation_graph(cudnnHandle_t handle, const Call& call) {
  const ConvShape& s = call.shape;
  const Names& names = kNames[static_cast<int>(call.direction)];
  Descriptor operation(names.operation);
  operation.refer(names.input, make_tensor(kInput, s.type, s.samples, s.in_channels, s.input))
      .refer(names.weights, make_tensor(kWeights, s.type, s.out_channels, s.in_channels, s.kernel))
      .refer(names.output, make_tensor(kOutput, s.type, s.samples, s.out_channels, s.output))
      .refer(names.convolution, make_convolution(s))
      .set(names.alpha, CUDNN_TYPE_FLOAT, 1.0F)
      .set(names.beta, CUDNN_TYPE_FLOAT, 0.0F)
      .finalize(("describing " + to_string(call)).c_str());
  return Descriptor(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR)
      .refer(CUDNN_ATTR_OPERATIONGRAPH_OPS, operation)
      .set(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, handle)
      .finalize("building an operation graph");
}

Descriptor make_variant_pack(const ConvOperands& operands) {
  return Descriptor(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR)
      .set(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR,
           std::vector<void*>{operands.input, operands.weights, operands.output})
      .set(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, {kInput, kWeights, kOutput})
      .set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, operands.workspace)
      .finalize("binding a convolution's memory");
}

}  // namespace shardseg::kernels::cudnn
