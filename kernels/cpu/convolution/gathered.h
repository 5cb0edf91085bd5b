#pragma once

#include "shardseg/convolution.h"

// A direct convolution of any shape. It gathers each tap's inputs for a block of voxels in cache, and
// multiplies them as matrices. oneDNN has no fast kernel for the weight gradients of strided layers, none for
// their data gradients with AVX2, and would need fp32 copies of the 16-bit operands that a CPU lacks.
namespace shardseg::kernels::cpu {

/// The implementation for one instruction set.
struct GatheredKernels {
  size_t (*workspace_bytes)(const ConvShape&, ConvDirection, int threads);
  /// Packed weights take as much room as fp32 ones, at most.
  void (*pack)(const ConvShape&, ConvDirection, const float* weights, void* packed);
  void (*run)(const ConvShape&, ConvDirection, int threads, const ConvOperands&);
};

extern const GatheredKernels kGatheredAvx2;
/// These need multiples of 16 channels.
extern const GatheredKernels kGatheredAvx512, kGatheredBf16;

}  // namespace shardseg::kernels::cpu
