#pragma once

#include "kernels/cpu/isa/winograd_tiles.h"

namespace shardseg::cpu {
namespace {

/// A block is this many tiles on up to this many planes. The products run over all of them.
constexpr int64_t kGradientTiles = 8;
constexpr int64_t kGradientPlanes = 32;

/// How threads share the weight gradient. They first split the transform's four rows, which have separate
/// sums, and only then the tiles, where each share needs a copy of all sums.
struct GradientShares {
  int row_groups;
  int tile_shares;
  int64_t sum_words;  // Of one position: [depth tap][output][input].
  int64_t input_stride;
  int64_t output_stride;
  int64_t input_words;  // Of one position in one block: [plane][word of tiles][channel].
  int64_t output_words;

  SHARDSEG_HD explicit GradientShares(const WinogradProblem& problem)
      : row_groups(problem.threads % 4 == 0 || problem.threads > 8 ? 4 : 2 - problem.threads % 2),
        tile_shares(problem.threads / row_groups),
        sum_words(skewed(problem.shape.kernel[0] * problem.shape.out_channels * problem.shape.in_channels)),
        input_stride(padded(problem.shape.in_channels)),
        output_stride(padded(problem.shape.out_channels)),
        input_words(skewed((kGradientPlanes + problem.shape.kernel[0] - 1) * kGradientTiles / kPerWord *
                           input_stride)),
        output_words(skewed(kGradientPlanes * kGradientTiles / kPerWord * output_stride)) {}

  SHARDSEG_HD static int64_t padded(int64_t channels) {
    return channels % 64 == 0 ? skewed(channels) : channels;
  }
  SHARDSEG_HD int64_t all_sums() const { return tile_shares * 16 * sum_words; }
  SHARDSEG_HD int64_t thread_words() const { return 4 * (input_words + output_words); }
  SHARDSEG_HD int64_t words() const { return all_sums() + row_groups * tile_shares * thread_words(); }
};

/// Component `which` of the adjoint of the output transform.
template <class Value>
SHARDSEG_HD V gradient_component(int which, Value value) {
  if (which == 0 || which == 3) return which == 0 ? value(0) : -value(1);
  return which == 1 ? value(0) + value(1) : value(0) - value(1);
}

/// Row kRow of the transformed patches of a block's planes [first, end).
template <int kRow, bool kOfInput>
__attribute__((flatten, noinline)) void transform_block(const TiledTensor tensor, const Patch* patches,
                                                        int64_t first, int64_t end, Word* to, int64_t stride,
                                                        int64_t position_words) {
  const auto transform = [&]<bool kWhole>(const Patch* group, int64_t plane) {
    for (int64_t c = 0; c < tensor.channels; c += kLanes) {
      V rows[kPerWord][4];
#pragma GCC unroll 2
      for (int part = 0; part < kPerWord; ++part) {
        const int64_t corner = group[part].offset + plane + c;
        const unsigned inside = group[part].inside;
        if constexpr (kOfInput) {
          transform_input_row<kWhole>(tensor, corner, inside, kRow, rows[part]);
        } else {
          const auto mix = [&](int j) {
            return gradient_component(kRow, [&](int i) { return tensor.load<kWhole>(corner, inside, i, j); });
          };
          const V mixed[2]{mix(0), mix(1)};
#pragma GCC unroll 4
          for (int j = 0; j < 4; ++j)
            rows[part][j] = gradient_component(j, [&](int column) { return mixed[column]; });
        }
      }
#pragma GCC unroll 4
      for (int j = 0; j < 4; ++j) {
        V parts[kPerWord];
#pragma GCC unroll 2
        for (int part = 0; part < kPerWord; ++part) parts[part] = rows[part][j];
        store_across(to + j * position_words + c, parts);
      }
    }
  };
  for (int64_t d = first; d < end; ++d) {
    for (const Patch* group = patches; group < patches + kGradientTiles; group += kPerWord, to += stride) {
      if ((group[0].inside & group[kPerWord - 1].inside) == (kOfInput ? kWholeInput : kWholeOutput)) {
        transform.template operator()<true>(group, d * tensor.plane);
      } else {
        transform.template operator()<false>(group, d * tensor.plane);
      }
    }
  }
}

/// sums[output][input] += the products of `steps` rows of both.
template <int kVectors>
__attribute__((flatten, noinline)) void add_products(const ConvShape& shape, const GradientShares& shares,
                                                     const Word* outputs, const Word* inputs, int64_t steps,
                                                     float* sums) {
  const int64_t columns = shape.in_channels;
  const int64_t a_stride = shares.output_stride;
  const int64_t b_stride = shares.input_stride;
  for (int64_t c = 0; c < columns; c += kVectors * kLanes) {
    for (int64_t k = 0; k < shape.out_channels; k += Sums<kVectors>::kRows) {
      Sums<kVectors> block;
      block.load(sums + k * columns + c, columns);
      const Word* a = outputs + k;
      const Word* b = inputs + c;
#pragma GCC unroll 1
      for (int64_t step = 0; step < steps; ++step, a += a_stride, b += b_stride) block.template add<1>(a, b);
      block.store(sums + k * columns + c, columns);
    }
  }
}

/// One thread's part of the sums.
class BlockGradient {
 public:
  SHARDSEG_HD BlockGradient(const WinogradProblem& problem, const ConvOperands& operands, int thread)
      : shape_(problem.shape),
        shares_(problem),
        input_(operands.input, shape_.type, shape_.input, shape_.in_channels),
        output_(operands.output, shape_.type, shape_.output, shape_.out_channels),
        first_row_(thread % shares_.row_groups * 4 / shares_.row_groups),
        end_row_(first_row_ + 4 / shares_.row_groups),
        sums_(static_cast<float*>(operands.workspace) + thread / shares_.row_groups * 16 * shares_.sum_words),
        inputs_(static_cast<Word*>(operands.workspace) + shares_.all_sums() +
                thread * shares_.thread_words()),
        outputs_(inputs_ + 4 * shares_.input_words) {
    __builtin_memset(sums_ + 4 * first_row_ * shares_.sum_words, 0,
                     4 * (end_row_ - first_row_) * shares_.sum_words * sizeof(float));
  }

  SHARDSEG_HD void add(int64_t block, int64_t first, int64_t end) {
    for (int64_t t = 0; t < 2 * kGradientTiles; ++t) {
      input_patches_[t] = input_.patch(shape_, block * kGradientTiles + t, true);
      output_patches_[t] = output_.patch(shape_, block * kGradientTiles + t, false);
    }
    add_row<0>(first, end);
    add_row<1>(first, end);
    add_row<2>(first, end);
    add_row<3>(first, end);
  }

 private:
  static constexpr int64_t kPlaneSteps = kGradientTiles / kPerWord;

  /// A share of its planes, so that memory works beside every product.
  SHARDSEG_HD void prefetch_next_block(int64_t first, int64_t end, int64_t turn, int64_t turns) const {
    const int64_t planes = end - first + shape_.kernel[0] - 1;
    for (int64_t d = first + planes * turn / turns; d < first + planes * (turn + 1) / turns; ++d) {
      for (int64_t t = kGradientTiles; t < 2 * kGradientTiles; ++t) {
        input_.prefetch(input_patches_[t].offset + (d - shape_.pad_low[0]) * input_.plane + 2 * input_.row +
                        2 * input_.channels);
        if (d < end) output_.prefetch(output_patches_[t].offset + d * output_.plane);
      }
    }
  }

  template <int kRow>
  SHARDSEG_HD void add_row(int64_t first, int64_t end) const {
    if (kRow < first_row_ || kRow >= end_row_) return;
    const int64_t pad = shape_.pad_low[0];
    const int64_t top = most(first - pad, 0);
    const int64_t bottom = least(end - pad + shape_.kernel[0] - 1, shape_.input[0]);
    transform_block<kRow, true>(input_, input_patches_, top, bottom, inputs_, shares_.input_stride,
                                shares_.input_words);
    transform_block<kRow, false>(output_, output_patches_, first, end, outputs_, shares_.output_stride,
                                 shares_.output_words);
    const auto add_to = panel_vectors(shape_.in_channels) == 2 ? add_products<2> : add_products<1>;
    for (int j = 0; j < 4; ++j) {
      for (int64_t tap = 0; tap < shape_.kernel[0]; ++tap) {
        const int64_t turn = ((kRow - first_row_) * 4 + j) * shape_.kernel[0] + tap;
        prefetch_next_block(first, end, turn, (end_row_ - first_row_) * 4 * shape_.kernel[0]);
        // The output planes whose input plane at this tap exists.
        const int64_t from = most(first, top + pad - tap);
        const int64_t to = least(end, bottom + pad - tap);
        add_to(
            shape_, shares_,
            outputs_ + j * shares_.output_words + (from - first) * kPlaneSteps * shares_.output_stride,
            inputs_ + j * shares_.input_words + (from - pad + tap - top) * kPlaneSteps * shares_.input_stride,
            (to - from) * kPlaneSteps,
            sums_ + (4 * kRow + j) * shares_.sum_words + tap * shape_.out_channels * shape_.in_channels);
      }
    }
  }

  ConvShape shape_;
  GradientShares shares_;
  TiledTensor input_;
  TiledTensor output_;
  int first_row_;
  int end_row_;
  float* sums_;
  Word* inputs_;
  Word* outputs_;
  Patch input_patches_[2 * kGradientTiles];  // This block's and the next one's.
  Patch output_patches_[2 * kGradientTiles];
};

/// Tap `which` of the adjoint of the weight transform.
template <class Value>
SHARDSEG_HD V tap_component(int which, Value value) {
  if (which == 1) return (value(1) - value(2)) * 0.5F;
  return (value(1) + value(2)) * 0.5F + value(which == 0 ? 0 : 3);
}

/// Adds up the shares of one output and depth tap, and transforms them back into its 3x3 taps.
__attribute__((flatten)) inline void add_to_taps(const GradientShares& shares, const float* sums,
                                                 int64_t channels, float* taps) {
  for (int64_t c = 0; c < channels; c += kLanes) {
    V positions[16] = {};
    for (int share = 0; share < shares.tile_shares; ++share) {
#pragma GCC unroll 16
      for (int position = 0; position < 16; ++position)
        positions[position] += V::load(sums + (share * 16 + position) * shares.sum_words + c);
    }
#pragma GCC unroll 9
    for (int tap = 0; tap < 9; ++tap) {
      const V value = tap_component(tap / 3, [&](int i) {
        return tap_component(tap % 3, [&](int j) { return positions[4 * i + j]; });
      });
      (V::load(taps + tap * channels + c) + value).store(taps + tap * channels + c);
    }
  }
}

inline void weight_gradient(const WinogradProblem& problem, const ConvOperands& operands) {
  const ConvShape& shape = problem.shape;
  const GradientShares shares(problem);
  const int64_t depth = shape.output[0];
  const int64_t cuts = (depth + kGradientPlanes - 1) / kGradientPlanes;
  const int64_t blocks = (tile_count(shape) + kGradientTiles - 1) / kGradientTiles;
#pragma omp parallel
  {
#pragma omp for schedule(static)
    for (int thread = 0; thread < shares.row_groups * shares.tile_shares; ++thread) {
      BlockGradient gradient(problem, operands, thread);
      const int share = thread / shares.row_groups;
      for (int64_t at = cuts * blocks * share / shares.tile_shares;
           at < cuts * blocks * (share + 1) / shares.tile_shares; ++at) {
        gradient.add(at % blocks, depth * (at / blocks) / cuts, depth * (at / blocks + 1) / cuts);
      }
    }
#pragma omp for collapse(2) schedule(static)
    for (int64_t tap = 0; tap < shape.kernel[0]; ++tap) {
      for (int64_t k = 0; k < shape.out_channels; ++k) {
        add_to_taps(
            shares,
            static_cast<float*>(operands.workspace) + (tap * shape.out_channels + k) * shape.in_channels,
            shape.in_channels,
            static_cast<float*>(operands.weights) + (k * shape.kernel[0] + tap) * 9 * shape.in_channels);
      }
    }
  }
}

}  // namespace
}  // namespace shardseg::cpu
