#pragma once

#include "shardseg/convolution.h"

namespace shardseg::kernels::cpu {

// Winograd's F(2x2, 3x3) or F(4x4, 3x3) on each plane, summed over the kernel's depth. An output takes 4 or
// 2.25 products per plane and channel pair, where the direct sum takes 9. Transforms are fp32 and stay in
// cache.

/// A stride-1 convolution with a kernel of [any up to kMostDepthTaps, 3, 3].
struct WinogradProblem {
  static constexpr int kMostDepthTaps = 7;

  ConvShape shape;
  bool mirrored = false;  // The weights are those of the adjoint: flipped, with in and out swapped.
  int threads = 1;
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
