#include <omp.h>

#include "kernels/cpu/convolution/cpu_convolution.h"
#include "kernels/cpu/convolution/winograd.h"
#include "kernels/cpu/instruction_set.h"

namespace shardseg::kernels::cpu {
namespace {

/// The data gradient is a convolution too: of the output's gradient, with mirrored weights.
ConvShape adjoint_of(const ConvShape& shape) {
  ConvShape adjoint = shape;
  std::swap(adjoint.input, adjoint.output);
  std::swap(adjoint.in_channels, adjoint.out_channels);
  adjoint.pad_low = per_axis([&](int a) { return shape.kernel[a] - 1 - shape.pad_low[a]; });
  return adjoint;
}

const WinogradKernels& fp32_kernels(Isa isa, int tile) {
  if (isa == Isa::avx512) return tile == 2 ? kWinograd2Avx512 : kWinograd4Avx512;
  if (isa == Isa::avx2) return tile == 2 ? kWinograd2Avx2 : kWinograd4Avx2;
  return tile == 2 ? kWinograd2Portable : kWinograd4Portable;
}

bool multiplies_bf16(DType type) { return type == DType::bf16 && has_bf16(); }

const WinogradKernels& fastest_kernels(DType type, int tile) {
  return tile == 2 && multiplies_bf16(type) ? kWinograd2Bf16 : fp32_kernels(best_isa(), tile);
}

bool fills_lanes(const ConvShape& shape, const WinogradKernels& kernels) {
  return shape.in_channels % kernels.lanes == 0 && shape.out_channels % kernels.lanes == 0;
}

bool tile_pays(const ConvShape& shape, int tile) {
  const int64_t tiles = ceil_div(shape.output[1], tile) * ceil_div(shape.output[2], tile) * shape.samples;
  const int64_t used = shape.output[1] * shape.output[2] * shape.samples;
  // Below this, transforming the weights costs more than the products save.
  const int64_t least_voxels = tile == 4 ? 2048 : (multiplies_bf16(shape.type) ? 1024 : 256);
  return fills_lanes(shape, fastest_kernels(shape.type, tile)) && used * shape.output[0] >= least_voxels &&
         3 * used >= 2 * round_up(tiles, 16) * tile * tile;
}

/// Pairs of an input and an output channel, up to which the weights or their sums suit the larger tile on all
/// three axes. With more, they come from too far out in the cache.
int64_t most_pairs_for_cubes(ConvDirection direction) {
  return direction == ConvDirection::weight_gradient ? 64 * 64 : 64 * 128;
}

int depth_tile(const ConvShape& shape, ConvDirection direction, int tile) {
  const int64_t depth = shape.output[0];
  if (shape.kernel[0] != 3 || depth == 1) return 1;
  const int64_t pairs = shape.in_channels * shape.out_channels;
  if (tile == 4 && pairs <= most_pairs_for_cubes(direction) &&
      6 * ceil_div(depth, 4) < 4 * ceil_div(depth, 2))
    return 4;
  if (direction != ConvDirection::weight_gradient) return 2;
  // Both operands are mixed, and there are more sums to clear and to transform back.
  const int64_t voxels = shape.samples * product(shape.output);
  return pairs > 32 * 32 && 8 * voxels >= (tile == 2 ? 1 : 4) * pairs ? 2 : 1;
}

class WinogradConvolution : public Convolution {
 public:
  WinogradConvolution(const ConvShape& shape, ConvDirection direction, int tile)
      : kernels_(fills_lanes(shape, fastest_kernels(shape.type, tile)) ? fastest_kernels(shape.type, tile)
                                                                       : fp32_kernels(Isa::avx2, tile)),
        problem_{shape, direction == ConvDirection::data_gradient, omp_get_max_threads(),
                 depth_tile(shape, direction, tile)},
        learns_(direction == ConvDirection::weight_gradient) {
    if (problem_.mirrored) problem_.shape = adjoint_of(shape);
  }

  size_t workspace_bytes() const override {
    return (learns_ ? kernels_.gradient_bytes : kernels_.convolve_bytes)(problem_);
  }
  size_t packed_bytes() const override { return learns_ ? 0 : kernels_.packed_bytes(problem_); }
  int64_t packed_layout() const override { return -(8 * kernels_.tile + problem_.depth_tile); }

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
  return product(shape.stride) == 1 && product(shape.dilation) == 1 &&
         shape.kernel[0] <= WinogradProblem::kMostDepthTaps && shape.kernel[1] == 3 && shape.kernel[2] == 3;
}

int best_winograd_tile(const ConvShape& shape, ConvDirection direction) {
  // AMX multiplies several times faster than any vector code, and oneDNN uses it.
  if (shape.type == DType::bf16 && has_amx()) return 0;
  if (best_isa() == Isa::portable || shape.in_channels < 16 || shape.out_channels < 16) return 0;
  // Cubes of 4 in fp32 take fewer instructions than cubes of 2 in bf16, and more of the cache.
  const int64_t pairs = shape.in_channels * shape.out_channels;
  const bool suits_cubes =
      pairs <= 64 * 32 && (pairs >= 32 * 32 || direction != ConvDirection::weight_gradient);
  const bool larger = !multiplies_bf16(shape.type) || (suits_cubes && depth_tile(shape, direction, 4) == 4);
  if (larger && tile_pays(shape, 4)) return 4;
  return tile_pays(shape, 2) ? 2 : 0;
}

std::unique_ptr<Convolution> plan_winograd(const ConvShape& shape, ConvDirection direction, int tile) {
  return std::make_unique<WinogradConvolution>(shape, direction, tile);
}

}  // namespace shardseg::kernels::cpu
