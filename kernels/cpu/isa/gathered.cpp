// Compiled once per instruction set. SHARDSEG_GATHERED names the table, and SHARDSEG_LANES gives the vectors'
// width.

#include "kernels/cpu/convolution/gathered.h"

#include "kernels/cpu/isa/gathered_convolve.h"
#include "kernels/cpu/isa/gathered_gradient.h"

namespace shardseg::kernels::cpu {
namespace {

size_t workspace_bytes(const ConvShape& shape, ConvDirection direction, int threads) {
  const bool learns = direction == ConvDirection::weight_gradient;
  return (learns ? TapShares(shape, threads).words() : threads * BlockProduct::words(shape)) * sizeof(float);
}

void pack(const ConvShape& shape, ConvDirection direction, const float* weights, void* packed) {
  pack_panels(shape, direction == ConvDirection::forward, weights, static_cast<Word*>(packed));
}

void run(const ConvShape& shape, ConvDirection direction, int threads, const ConvOperands& operands) {
  if (direction == ConvDirection::weight_gradient) return weight_gradient(shape, threads, operands);
  convolve(shape, direction == ConvDirection::forward, threads, operands);
}

}  // namespace

const GatheredKernels SHARDSEG_GATHERED{workspace_bytes, pack, run};

}  // namespace shardseg::kernels::cpu
