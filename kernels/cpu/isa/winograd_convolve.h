#pragma once

#include <omp.h>

#include "kernels/cpu/isa/winograd_depth.h"

namespace shardseg::kernels::cpu {
namespace {

constexpr int64_t kMostBlockTiles = 32;

/// Weights are packed as [position][panel of outputs][depth slot][word of inputs][output].
SHARDSEG_HD int64_t position_words(const WinogradProblem& problem) {
  return skewed(problem.shape.out_channels * problem.depth_slots() * problem.shape.in_channels / kPerWord);
}

/// One thread's buffers for a block of tiles, which it follows down through the planes. Each input plane is
/// transformed once, into a ring that holds as many planes as one step reads.
class BlockConvolver {
 public:
  SHARDSEG_HD BlockConvolver(const WinogradProblem& problem, const ConvOperands& operands, int thread)
      : shape_(problem.shape),
        depth_tile_(problem.depth_tile),
        slots_(problem.depth_slots()),
        position_words_(position_words(problem)),
        input_(operands.input, shape_.type, shape_.input, shape_.in_channels),
        output_(operands.output, shape_.type, shape_.output, shape_.out_channels),
        weights_(static_cast<const Word*>(operands.weights)),
        tiles_(block_tiles(shape_)),
        ring_(static_cast<Word*>(operands.workspace) + thread * words(problem)),
        mixed_(ring_ + slots_ * input_words(shape_)),
        products_(reinterpret_cast<float*>(mixed_ + slots_ * mixed_words(shape_))) {}

  /// Smaller blocks where larger ones would be partly empty, or outgrow the level 2 cache.
  SHARDSEG_HD static int64_t block_tiles(const ConvShape& shape) {
    const int64_t tiles = tile_count(shape);
    const bool wasteful = tiles < 256 && (tiles - 1) % kMostBlockTiles < kMostBlockTiles / 2;
    // Large weights come from further out anyway, and are then better used for more tiles.
    const bool nearly_fits =
        kTile == 4 && shape.kernel[0] == 3 && shape.in_channels * shape.out_channels <= 2048;
    return wasteful || nearly_fits || shape.in_channels / kPerWord > 128 ? kMostBlockTiles / 2
                                                                         : kMostBlockTiles;
  }
  SHARDSEG_HD static int64_t words(const WinogradProblem& problem) {
    return problem.depth_slots() * (input_words(problem.shape) + mixed_words(problem.shape)) +
           problem.depth_tile * product_words(problem.shape);
  }

  /// Where the first step starts. A plane that only the gradient of a ghost adds gets a step of its own,
  /// which then has a single product.
  SHARDSEG_HD static int64_t first_plane(const WinogradProblem& problem) {
    return problem.shape.pad_low[0] == 2 ? 1 - problem.depth_tile : 0;
  }

  /// Computes the output planes [first, end) of a block. They are whole steps, and may reach past the tensor.
  SHARDSEG_HD void run(int64_t block, int64_t first, int64_t end) {
    for (int64_t t = 0; t < tiles_; ++t) {
      inputs_[t] = input_.patch(shape_, block * tiles_ + t, true);
      outputs_[t] = output_.patch(shape_, block * tiles_ + t, false);
    }
    int64_t ready = 0;
    for (int64_t d = first; d < end; d += depth_tile_) {
      const int64_t top = d - shape_.pad_low[0];
      const int64_t bottom = least(top + slots_, shape_.input[0]);
      for (ready = most(ready, top); ready < bottom; ++ready) {
        with_type(shape_.type, [&]<DType kType> { transform_plane<kType>(ready); });
      }
      if (panel_vectors(shape_.out_channels) == 2) {
        multiply<2>(top, bottom);
      } else {
        multiply<1>(top, bottom);
      }
      for (int64_t plane = most(d, 0); plane < least(d + depth_tile_, shape_.output[0]); ++plane)
        with_type(shape_.type, [&]<DType kType> { write_plane<kType>(plane, products_of(plane - d)); });
    }
  }

 private:
  // A tile's positions lie together, so the transforms run through memory in order, and all leaps are left to
  // the products, whose arithmetic hides them.
  static constexpr int64_t kInputRow = (kPositions + kPerWord) * kRunWords;
  static constexpr int64_t kProductRow = (kPositions + 1) * kLanes;

  /// The tiles times the runs of input channels.
  SHARDSEG_HD static int64_t input_rows(const ConvShape& shape) {
    return block_tiles(shape) * shape.in_channels / kLanes;
  }
  /// Of one plane, as [run of channels][tile][position][word].
  SHARDSEG_HD static int64_t input_words(const ConvShape& shape) {
    return skewed(input_rows(shape) * kInputRow);
  }
  /// Of one slot, as [run of channels][tile][lane]. A vector holds kPerWord positions.
  SHARDSEG_HD static int64_t mixed_words(const ConvShape& shape) {
    return skewed(input_rows(shape) * kLanes);
  }
  /// Of one plane, as [run of channels][tile][position][lane].
  SHARDSEG_HD static int64_t product_words(const ConvShape& shape) {
    return skewed(block_tiles(shape) * shape.out_channels / kLanes * kProductRow);
  }
  SHARDSEG_HD Word* slot(int64_t plane) const { return ring_ + plane % slots_ * input_words(shape_); }
  SHARDSEG_HD float* products_of(int64_t plane_of_step) const {
    return products_ + plane_of_step * product_words(shape_);
  }

  template <DType kType>
  __attribute__((flatten, noinline)) void transform_plane(int64_t d) const {
    const TiledTensor input = input_;
    const int64_t tiles = tiles_;
    Word* const first = slot(d);
    const auto transform = [&]<bool kWhole>(const Patch patch, Word* to) {
      for (int64_t c = 0; c < input.channels; c += kLanes, to += tiles * kInputRow) {
        const Square<kType> square(input, patch, d * input.plane + c);
        transform_square<kSpan, kSpan>(
            kInput, [&](int i, int j) { return square.template load<kWhole>(i, j); },
            [&](int i, int j, const V& value) { store_along(to + (kSpan * i + j) * kRunWords, value); });
      }
    };
    for (int64_t t = 0; t < tiles; ++t) {
      if (inputs_[t].inside == kWholeInput) {
        transform.template operator()<true>(inputs_[t], first + t * kInputRow);
      } else {
        transform.template operator()<false>(inputs_[t], first + t * kInputRow);
      }
    }
  }

  /// The next input planes, and the lines that these results go to, arrive during the products.
  SHARDSEG_HD void prefetch(int position, int64_t top, int64_t bottom) const {
    for (int64_t t = position * tiles_ / kPositions; t < (position + 1) * tiles_ / kPositions; ++t) {
      for (int64_t d = 0; d < depth_tile_; ++d) {
        input_.prefetch(inputs_[t].offset + (bottom + d) * input_.plane + 2 * input_.row +
                        2 * input_.channels);
        output_.prefetch(outputs_[t].offset + (top + d + shape_.pad_low[0]) * output_.plane);
      }
    }
  }

  template <int kVectors>
  SHARDSEG_HD void multiply(int64_t top, int64_t bottom) const {
    if (depth_tile_ == 1) return multiply_taps<kVectors>(top, bottom);
    with_depth(depth_tile_, [&]<class Depth> { multiply_mixed<kVectors, Depth>(top, bottom); });
  }

  template <class Depth>
  __attribute__((flatten, noinline)) void mix_planes(int position, int64_t top, int64_t bottom) const {
    constexpr int kSlots = Depth::kOutputs + 2;
    static constexpr uint32_t kZeros[2 * kLanes] = {};
    const int64_t stride = mixed_words(shape_);
    const int64_t count = input_rows(shape_) * kLanes;
    Word* const mixed = mixed_;
    const Word* planes[kSlots];
    int64_t steps[kSlots];
    each<kSlots>([&](int i) {
      const bool exists = top + i >= 0 && top + i < bottom;
      planes[i] = exists ? slot(top + i) + position * kRunWords : kZeros;
      steps[i] = exists ? kInputRow : 0;
    });
    for (int64_t at = 0; at < count; at += kLanes) {
      V values[kPerWord][kSlots];
      each<kPerWord * kSlots>(
          [&](int i) { values[i / kSlots][i % kSlots] = load_across(planes[i % kSlots], i / kSlots); });
      each<kSlots>([&](int i) { planes[i] += steps[i]; });
      each<kSlots>([&](int which) {
        V parts[kPerWord];
        each<kPerWord>(
            [&](int part) { parts[part] = Depth::input(which, [&](int i) { return values[part][i]; }); });
        store_across(mixed + which * stride + at, parts);
      });
    }
  }

  template <int kVectors, class Depth>
  __attribute__((flatten, noinline)) void multiply_mixed(int64_t top, int64_t bottom) const {
    constexpr int kSlots = Depth::kOutputs + 2;
    constexpr int kColumns = kVectors * kLanes;
    const int64_t tiles = tiles_;
    const int64_t outputs = shape_.out_channels;
    const int64_t runs = shape_.in_channels / kLanes;
    const int64_t slot_words = runs * kRunWords * kColumns;
    const int64_t stride = mixed_words(shape_);
    const int64_t plane_stride = product_words(shape_);
    // The first and last slot serve only the first and last plane, and the others read neither end's input.
    const int64_t d = top + shape_.pad_low[0];
    const bool has_middle = bottom > most(top + 1, 0) && top + kSlots - 1 > 0;
    const int first = d >= 0 ? 0 : (has_middle ? 1 : kSlots - 1);
    const int end = d + Depth::kOutputs <= shape_.output[0] ? kSlots : (has_middle ? kSlots - 1 : 1);
    V by_slot[kSlots][kLanes] = {};

    for (int position = 0; position < kPositions; ++position) {
      prefetch(position, top, bottom);
      if (position % kPerWord == 0) mix_planes<Depth>(position, top, bottom);
      const Word* panel = weights_ + position * position_words_;
      const Word* const mixed = mixed_ + position % kPerWord * kRunWords;
      float* const products = products_ + position * kLanes;
      for (int64_t k = 0; k < outputs; k += kColumns, panel += kSlots * slot_words) {
        for (int64_t t = 0; t < tiles; t += Sums<kVectors>::kRows) {
#pragma GCC unroll 1
          for (int which = first; which < end; ++which) {
            Sums<kVectors> sums;
            sums.clear();
            sums.template add_runs<kLanes>(mixed + which * stride + t * kLanes, tiles * kLanes,
                                           panel + which * slot_words, runs);
            sums.store(reinterpret_cast<float*>(by_slot[which]), kColumns);
          }
          float* const corner = products + (k / kLanes * tiles + t) * kProductRow;
#pragma GCC unroll 16
          for (int i = 0; i < kLanes; ++i) {
            V values[kSlots];
            each<kSlots>([&](int which) { values[which] = by_slot[which][i]; });
            float* to = corner + (i % kVectors * tiles + i / kVectors) * kProductRow;
            each<Depth::kOutputs>([&](int plane) {
              Depth::output(plane, [&](int which) { return values[which]; }).store(to + plane * plane_stride);
            });
          }
        }
      }
    }
  }

  template <int kVectors>
  __attribute__((flatten, noinline)) void multiply_taps(int64_t top, int64_t bottom) const {
    constexpr int kColumns = kVectors * kLanes;
    const int64_t tiles = tiles_;
    const int64_t outputs = shape_.out_channels;
    const int64_t runs = shape_.in_channels / kLanes;
    const int64_t tap_words = runs * kRunWords * kColumns;
    const int64_t skipped = most(-top, 0);
    const Word* planes[WinogradProblem::kMostDepthTaps];
    const int64_t taps = bottom - top - skipped;
    for (int64_t tap = 0; tap < taps; ++tap) planes[tap] = slot(top + skipped + tap);

    for (int position = 0; position < kPositions; ++position) {
      prefetch(position, top, bottom);
      const Word* panel = weights_ + position * position_words_ + skipped * tap_words;
      float* const products = products_ + position * kLanes;
      const int64_t offset = position * kRunWords;
      for (int64_t k = 0; k < outputs; k += kColumns, panel += shape_.kernel[0] * tap_words) {
        for (int64_t t = 0; t < tiles; t += Sums<kVectors>::kRows) {
          Sums<kVectors> sums;
          sums.clear();
          for (int64_t tap = 0; tap < taps; ++tap) {
            sums.template add_runs<kInputRow>(planes[tap] + offset + t * kInputRow, tiles * kInputRow,
                                              panel + tap * tap_words, runs);
          }
          sums.store(products + (k / kLanes * tiles + t) * kProductRow, kProductRow, tiles * kProductRow);
        }
      }
    }
  }

  template <DType kType>
  __attribute__((flatten, noinline)) void write_plane(int64_t d, const float* all) const {
    const TiledTensor output = output_;
    const int64_t tiles = tiles_;
    const auto transform = [&]<bool kWhole>(const Patch patch, const float* products) {
      for (int64_t k = 0; k < output.channels; k += kLanes, products += tiles * kProductRow) {
        const Square<kType> square(output, patch, d * output.plane + k);
        transform_square<kSpan, kTile>(
            kOutput, [&](int i, int j) { return V::load(products + (kSpan * i + j) * kLanes); },
            [&](int i, int j, const V& value) { square.template store<kWhole>(i, j, value); });
      }
    };
    for (int64_t t = 0; t < tiles; ++t) {
      if (outputs_[t].inside == kWholeOutput) {
        transform.template operator()<true>(outputs_[t], all + t * kProductRow);
      } else {
        transform.template operator()<false>(outputs_[t], all + t * kProductRow);
      }
    }
  }

  ConvShape shape_;
  int depth_tile_;
  int64_t slots_;
  int64_t position_words_;
  TiledTensor input_;
  TiledTensor output_;
  const Word* weights_;
  int64_t tiles_;
  Word* ring_;
  Word* mixed_;
  float* products_;
  Patch inputs_[kMostBlockTiles];
  Patch outputs_[kMostBlockTiles];
};

/// Threads take stretches of the (block, step) pairs as they become free, since cores of one machine often
/// differ in pace. No sum depends on who computes it.
inline void convolve(const WinogradProblem& problem, const ConvOperands& operands) {
  constexpr int64_t kStretchesEach = 16;
  const int64_t first = BlockConvolver::first_plane(problem);
  const int64_t step = problem.depth_tile;
  const int64_t depth = (problem.shape.output[0] - first + step - 1) / step;
  const int64_t tiles = BlockConvolver::block_tiles(problem.shape);
  const int64_t blocks = (tile_count(problem.shape) + tiles - 1) / tiles;
  // A stretch that starts within a block transforms two planes again.
  const int64_t stretches =
      blocks >= 4 * problem.threads ? least(blocks, kStretchesEach * problem.threads) : problem.threads;
  const auto edge = [&](int64_t stretch) {
    return stretches > problem.threads ? blocks * stretch / stretches * depth
                                       : blocks * depth * stretch / stretches;
  };
#pragma omp parallel num_threads(problem.threads)
  {
    BlockConvolver convolver(problem, operands, omp_get_thread_num());
#pragma omp for schedule(dynamic) nowait
    for (int64_t stretch = 0; stretch < stretches; ++stretch) {
      const int64_t end = edge(stretch + 1);
      for (int64_t at = edge(stretch); at < end; at += depth - at % depth)
        convolver.run(at / depth, first + at % depth * step,
                      first + least(depth, at % depth + end - at) * step);
    }
  }
}

}  // namespace
}  // namespace shardseg::kernels::cpu
