#pragma once

#include "kernels/cpu/isa/winograd_depth.h"

namespace shardseg::kernels::cpu {
namespace {

/// A block is this many tiles on up to this many planes. The products run over all of them.
constexpr int64_t kGradientTiles = kTile == 2 ? 8 : 4;
constexpr int64_t kGradientPlanes = 32;

/// How threads share the weight gradient. They first split the transform's rows, which have separate
/// sums, and only then the tiles, where each share needs a copy of all sums.
struct GradientShares {
  int row_groups;
  int tile_shares;
  int64_t sum_words;  // Of one position: [depth slot][output][input].
  int64_t input_stride;
  int64_t output_stride;
  int64_t input_words;  // Of one position in one block: [plane][word of tiles][channel].
  int64_t output_words;

  SHARDSEG_HD explicit GradientShares(const WinogradProblem& problem)
      : row_groups(groups_for(problem.threads)),
        tile_shares(problem.threads / row_groups),
        sum_words(skewed(problem.depth_slots() * problem.shape.out_channels * problem.shape.in_channels)),
        input_stride(row_words(problem.shape.in_channels)),
        output_stride(row_words(problem.shape.out_channels)),
        input_words(skewed((kGradientPlanes + problem.shape.kernel[0] - 1) * kGradientTiles / kPerWord *
                           input_stride)),
        output_words(skewed(kGradientPlanes * kGradientTiles / kPerWord * output_stride)) {}

  /// A few of many threads may idle, since every further copy of the sums costs memory.
  SHARDSEG_HD static int groups_for(int threads) {
    int groups = kSpan;
    while (threads <= 2 * kSpan && (threads % groups != 0 || kSpan % groups != 0)) --groups;
    return groups;
  }
  SHARDSEG_HD int64_t all_sums() const { return tile_shares * kPositions * sum_words; }
  SHARDSEG_HD int64_t thread_words() const { return (kSpan + 2) * (input_words + output_words); }
  SHARDSEG_HD int64_t words() const { return all_sums() + row_groups * tile_shares * thread_words(); }
};

}  // namespace
}  // namespace shardseg::kernels::cpu
