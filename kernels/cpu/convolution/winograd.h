#pragma once

#include "core/portable.h"
#include "shardseg/convolution.h"

namespace shardseg::kernels::cpu {

// Winograd's F(2, 3) or F(4, 3) along H and W, and along a depth of 3 too. Each axis then takes 2 or 1.5
// products per output, where the direct sum takes 3. Transforms are fp32 and stay in cache.

/// A stride-1 convolution with a kernel of [any up to kMostDepthTaps, 3, 3].
struct WinogradProblem {
  static constexpr int kMostDepthTaps = 7;

  ConvShape shape;
  bool mirrored = false;  // The weights are those of the adjoint: flipped, with in and out swapped.
  int threads = 1;
  int depth_tile =
      1;  // Output planes at a time. More need a kernel of depth 3, and at most the kernels' tile.

  /// The products of a position, for that many planes.
  SHARDSEG_HD int64_t depth_slots() const { return depth_tile == 1 ? shape.kernel[0] : depth_tile + 2; }
};

/// The implementation for one instruction set and tile.
struct WinogradKernels {
  int64_t lanes;  // Channel counts must be multiples of this.
  int64_t tile;   // Outputs along a side.
  size_t (*packed_bytes)(const WinogradProblem&);
  size_t (*convolve_bytes)(const WinogradProblem&);
  size_t (*gradient_bytes)(const WinogradProblem&);
  void (*pack)(const WinogradProblem&, const float* weights, void* packed);
  void (*convolve)(const WinogradProblem&, const ConvOperands&);
  void (*weight_gradient)(const WinogradProblem&, const ConvOperands&);
};

/// These multiply in fp32, whatever type the tensors are stored in.
extern const WinogradKernels kWinograd2Portable, kWinograd4Portable;
extern const WinogradKernels kWinograd2Avx2, kWinograd4Avx2;
extern const WinogradKernels kWinograd2Avx512, kWinograd4Avx512;
/// Rounds the transformed values to bf16, and adds their products in fp32. The larger tile would magnify that
/// rounding too much.
extern const WinogradKernels kWinograd2Bf16;

}  // namespace shardseg::kernels::cpu
