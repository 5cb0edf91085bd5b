// Compiled once per instruction set and tile. SHARDSEG_WINOGRAD names the table, SHARDSEG_LANES gives the
// vectors' width, and SHARDSEG_TILE the outputs along a tile's side.

#include "kernels/cpu/isa/winograd_gradient.h"
#include "kernels/cpu/isa/winograd_pack.h"

namespace shardseg::kernels::cpu {
namespace {

size_t packed_bytes(const WinogradProblem& problem) {
  return kPositions * position_words(problem) * sizeof(Word);
}
size_t convolve_bytes(const WinogradProblem& problem) {
  return problem.threads * BlockConvolver::words(problem) * sizeof(Word);
}
size_t gradient_bytes(const WinogradProblem& problem) {
  return GradientShares(problem).words() * sizeof(Word);
}

}  // namespace

const WinogradKernels SHARDSEG_WINOGRAD{kLanes,         kTile, packed_bytes, convolve_bytes,
                                        gradient_bytes, pack,  convolve,     weight_gradient};

}  // namespace shardseg::kernels::cpu
