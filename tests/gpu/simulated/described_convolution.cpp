#include "tests/gpu/simulated/described_convolution.h"

#include <cuda_bf16.h>
#include <cuda_fp16.h>

namespace shardseg::simulated {
namespace {

/// Calls `visit(value, index)` for each element, numbering them as NDHWC.
template <class Visit>
void each_element(const DescribedTensor& tensor, Visit visit) {
  const auto& size = tensor.dimensions;
  const auto& stride = tensor.strides;
  const auto over = [&](auto* data) {
    int64_t index = 0;
    for (int64_t n = 0; n < size[0]; ++n) {
      for (int64_t voxel = 0; voxel < size[2] * size[3] * size[4]; ++voxel) {
        const int64_t offset = n * stride[0] + voxel / size[4] / size[3] * stride[2] +
                               voxel / size[4] % size[3] * stride[3] + voxel % size[4] * stride[4];
        for (int64_t c = 0; c < size[1]; ++c) visit(data[offset + c * stride[1]], index++);
      }
    }
  };
  if (tensor.type == CUDNN_DATA_FLOAT) over(static_cast<float*>(tensor.data));
  if (tensor.type == CUDNN_DATA_HALF) over(static_cast<__half*>(tensor.data));
  if (tensor.type == CUDNN_DATA_BFLOAT16) over(static_cast<__nv_bfloat16*>(tensor.data));
}

std::vector<double> read(const DescribedTensor& tensor, bool as_zeros) {
  std::vector<double> values;
  each_element(tensor,
               [&](auto& value, int64_t) { values.push_back(as_zeros ? 0 : static_cast<float>(value)); });
  return values;
}

Int3 size_of(const DescribedTensor& t) { return {t.dimensions[2], t.dimensions[3], t.dimensions[4]}; }
Int3 position(int64_t index, const Int3& s) {
  return {index / s[2] / s[1], index / s[2] % s[1], index % s[2]};
}

}  // namespace

size_t DescribedTensor::span_bytes() const {
  int64_t last = 0;
  for (size_t axis = 0; axis < dimensions.size(); ++axis) last += (dimensions[axis] - 1) * strides[axis];
  return (last + 1) * (type == CUDNN_DATA_FLOAT ? 4 : 2);
}

void run_naively(const DescribedConvolution& c) {
  const bool forward = c.direction == ConvDirection::forward;
  const bool of_data = c.direction == ConvDirection::data_gradient;
  std::vector<double> x = read(c.x, of_data);
  std::vector<double> w = read(c.w, !forward && !of_data);
  std::vector<double> y = read(c.y, forward);
  const Int3 input = size_of(c.x);
  const Int3 kernel = size_of(c.w);
  const Int3 output = size_of(c.y);
  const int64_t ins = c.x.dimensions[1];
  const int64_t outs = c.y.dimensions[1];

  for (int64_t tap = 0; tap < product(kernel); ++tap) {
    const Int3 t = position(c.flips ? product(kernel) - 1 - tap : tap, kernel);
    for (int64_t voxel = 0; voxel < product(output); ++voxel) {
      const Int3 o = position(voxel, output);
      const Int3 i =
          per_axis([&](int a) { return o[a] * c.strides[a] - c.pre_paddings[a] + t[a] * c.dilations[a]; });
      if (!Box::of_size(input).contains({i, {i[0] + 1, i[1] + 1, i[2] + 1}})) continue;
      for (int64_t n = 0; n < c.x.dimensions[0]; ++n) {
        double* xs = &x[(((n * input[0] + i[0]) * input[1] + i[1]) * input[2] + i[2]) * ins];
        for (int64_t k = 0; k < outs; ++k) {
          double* ws = &w[(k * product(kernel) + tap) * ins];
          double& out = y[(n * product(output) + voxel) * outs + k];
          double dot = 0;
          if (forward) {
#pragma omp simd reduction(+ : dot)
            for (int64_t j = 0; j < ins; ++j) dot += xs[j] * ws[j];
            out += dot;
            continue;
          }
          double* to = of_data ? xs : ws;
          const double* from = of_data ? ws : xs;
#pragma omp simd
          for (int64_t j = 0; j < ins; ++j) to[j] += out * from[j];
        }
      }
    }
  }

  const std::vector<double>& result = forward ? y : (of_data ? x : w);
  each_element(forward ? c.y : (of_data ? c.x : c.w), [&]<class T>(T& value, int64_t index) {
    const double kept = c.beta != 0 ? c.beta * static_cast<float>(value) : 0;
    value = T(static_cast<float>(c.alpha * result[index] + kept));
  });
}

}  // namespace shardseg::simulated
