#pragma once

#include "shardseg/convolution.h"

// A direct convolution of any shape, for AVX2. It gathers each tap's inputs for a block of voxels, widens
// them to fp32 in cache, and multiplies them as matrices. oneDNN has no fast AVX2 kernel for the gradients of
// strided layers, and would need fp32 copies of 16-bit operands.
namespace shardseg::kernels::cpu::gathered {

size_t workspace_bytes(const ConvShape& shape, ConvDirection direction, int threads);
/// Packed weights take as much room as fp32 ones.
void pack(const ConvShape& shape, ConvDirection direction, const float* weights, float* packed);
void run(const ConvShape& shape, ConvDirection direction, int threads, const ConvOperands& operands);

}  // namespace shardseg::kernels::cpu::gathered
