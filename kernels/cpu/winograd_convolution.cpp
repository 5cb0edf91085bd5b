#include <omp.h>

#include "kernels/cpu/cpu_convolution.h"
#include "kernels/cpu/launch.h"
#include "kernels/cpu/winograd.h"

namespace shardseg::cpu {
namespace {

/// Below this, transforming the weights costs more than the products save.
constexpr int64_t kLeastVoxels = 1024;

/// The data gradient is a convolution too: of the output's gradient, with mirrored weights.
ConvShape adjoint_of(const ConvShape& shape) {
  ConvShape adjoint = shape;
  std::swap(adjoint.input, adjoint.output);
  std::swap(adjoint.in_channels, adjoint.out_channels);
  adjoint.pad_low = per_axis([&](int a) { return shape.kernel[a] - 1 - shape.pad_low[a]; });
  return adjoint;
}

const WinogradKernels& fastest_kernels(DType type) {
  if (type == DType::bf16 && has_bf16()) return kWinogradBf16;
  if (best_isa() == Isa::avx512) return kWinogradAvx512;
  return best_isa() == Isa::avx2 ? kWinogradAvx2 : kWinogradPortable;
}

bool fills_lanes(const ConvShape& shape, const WinogradKernels& kernels) {
  return shape.in_channels % kernels.lanes == 0 && shape.out_channels % kernels.lanes == 0;
}

class WinogradConvolution : public Convolution {
 public:
  WinogradConvolution(const ConvShape& shape, ConvDirection direction)
      : kernels_(fills_lanes(shape, fastest_kernels(shape.type)) ? fastest_kernels(shape.type)
                                                                 : kWinogradAvx2),
        problem_{shape, direction == ConvDirection::data_gradient, omp_get_max_threads()},
        learns_(direction == ConvDirection::weight_gradient) {
    if (problem_.mirrored) problem_.shape = adjoint_of(shape);
  }

  size_t workspace_bytes() const override {
    return (learns_ ? kernels_.gradient_bytes : kernels_.convolve_bytes)(problem_);
  }
  size_t packed_bytes() const override { return learns_ ? 0 : kernels_.packed_bytes(problem_); }
  /// The direct layouts count from 0.
  int64_t packed_layout() const override { return -1; }

  void pack(const float* weights, void* packed, Stream /*stream*/) override {
    kernels_.pack(problem_, weights, packed);
  }

  void run(const ConvOperands& operands, Stream /*stream*/) override {
    ConvOperands turned = operands;
    if (problem_.mirrored) std::swap(turned.input, turned.output);
    (learns_ ? kernels_.weight_gradient : kernels_.convolve)(problem_, turned);
  }

 private:
  const WinogradKernels& kernels_;
  WinogradProblem problem_;
  bool learns_;
};

}  // namespace

bool winograd_applies(const ConvShape& shape) {
  return product(shape.stride) == 1 && shape.kernel[0] <= WinogradProblem::kMostDepthTaps &&
         shape.kernel[1] == 3 && shape.kernel[2] == 3;
}

bool winograd_pays(const ConvShape& shape) {
  // AMX multiplies several times faster than any vector code, and oneDNN uses it.
  if (shape.type == DType::bf16 && has_amx()) return false;
  const int64_t covered = round_up(shape.output[1], 2) * round_up(shape.output[2], 2) * shape.samples;
  const int64_t used = shape.output[1] * shape.output[2] * shape.samples;
  return best_isa() != Isa::portable && fills_lanes(shape, fastest_kernels(shape.type)) &&
         shape.in_channels >= 16 && shape.out_channels >= 16 && used * shape.output[0] >= kLeastVoxels &&
         3 * used >= 2 * round_up(covered, 64);
}

std::unique_ptr<Convolution> plan_winograd(const ConvShape& shape, ConvDirection direction) {
  return std::make_unique<WinogradConvolution>(shape, direction);
}

}  // namespace shardseg::cpu
