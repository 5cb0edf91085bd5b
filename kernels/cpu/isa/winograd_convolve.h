#pragma once

#include "kernels/cpu/isa/winograd_tiles.h"

namespace shardseg::kernels::cpu {
namespace {

constexpr int64_t kMostBlockTiles = 32;

/// Weights are packed as [position][panel of outputs][depth tap][word of inputs][output].
SHARDSEG_HD int64_t position_words(const ConvShape& shape) {
  return skewed(shape.out_channels * shape.kernel[0] * shape.in_channels / kPerWord);
}

/// One thread's buffers for a block of tiles, which it follows down through the planes. Each input plane is
/// transformed once, into a ring that holds as many planes as the kernel is deep.
class BlockConvolver {
 public:
  SHARDSEG_HD BlockConvolver(const WinogradProblem& problem, const ConvOperands& operands, int thread)
      : shape_(problem.shape),
        input_(operands.input, shape_.type, shape_.input, shape_.in_channels),
        output_(operands.output, shape_.type, shape_.output, shape_.out_channels),
        weights_(static_cast<const Word*>(operands.weights)),
        tiles_(block_tiles(shape_)),
        ring_(static_cast<Word*>(operands.workspace) + thread * words(shape_)),
        products_(reinterpret_cast<float*>(ring_ + kPositions * shape_.kernel[0] * input_words(shape_))) {}

  /// Smaller blocks where larger ones would be partly empty, or outgrow the level 2 cache.
  SHARDSEG_HD static int64_t block_tiles(const ConvShape& shape) {
    const int64_t tiles = tile_count(shape);
    const bool wasteful = tiles < 256 && (tiles - 1) % kMostBlockTiles < kMostBlockTiles / 2;
    return wasteful || shape.in_channels / kPerWord > 128 ? kMostBlockTiles / 2 : kMostBlockTiles;
  }
  SHARDSEG_HD static int64_t words(const ConvShape& shape) {
    return kPositions * (shape.kernel[0] * input_words(shape) + product_words(shape));
  }

  /// Computes the output planes [first, end) of a block.
  SHARDSEG_HD void run(int64_t block, int64_t first, int64_t end) {
    for (int64_t t = 0; t < tiles_; ++t) {
      inputs_[t] = input_.patch(shape_, block * tiles_ + t, true);
      outputs_[t] = output_.patch(shape_, block * tiles_ + t, false);
    }
    int64_t ready = 0;
    for (int64_t d = first; d < end; ++d) {
      const int64_t top = d - shape_.pad_low[0];
      const int64_t bottom = least(top + shape_.kernel[0], shape_.input[0]);
      for (ready = most(ready, top); ready < bottom; ++ready) {
        with_type(shape_.type, [&]<DType kType> { transform_plane<kType>(ready); });
      }
      if (panel_vectors(shape_.out_channels) == 2) {
        multiply<2>(top, bottom);
      } else {
        multiply<1>(top, bottom);
      }
      with_type(shape_.type, [&]<DType kType> { write_plane<kType>(d); });
    }
  }

 private:
  /// One position of one plane, as [run of channels][tile][word], so that rows are a constant apart.
  SHARDSEG_HD static int64_t input_words(const ConvShape& shape) {
    return skewed(block_tiles(shape) * shape.in_channels / kPerWord);
  }
  SHARDSEG_HD static int64_t product_words(const ConvShape& shape) {
    return skewed(block_tiles(shape) * shape.out_channels);
  }
  SHARDSEG_HD Word* slot(int64_t plane) const {
    return ring_ + plane % shape_.kernel[0] * kPositions * input_words(shape_);
  }

  template <DType kType>
  __attribute__((flatten, noinline)) void transform_plane(int64_t d) const {
    const TiledTensor input = input_;
    const int64_t tiles = tiles_;
    const int64_t stride = input_words(shape_);
    Word* const first = slot(d);
    const auto transform = [&]<bool kWhole>(const Patch patch, Word* to) {
      for (int64_t c = 0; c < input.channels; c += kLanes, to += tiles * kRunWords) {
        transform_square<kSpan, kSpan>(
            kInput, [&](int i, int j) { return input.load<kType, kWhole>(patch, d * input.plane + c, i, j); },
            [&](int i, int j, const V& value) { store_along(to + (kSpan * i + j) * stride, value); });
      }
    };
    for (int64_t t = 0; t < tiles; ++t) {
      if (inputs_[t].inside == kWholeInput) {
        transform.template operator()<true>(inputs_[t], first + t * kRunWords);
      } else {
        transform.template operator()<false>(inputs_[t], first + t * kRunWords);
      }
    }
  }

  template <int kVectors>
  __attribute__((flatten, noinline)) void multiply(int64_t top, int64_t bottom) const {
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
      // The next input plane, and the lines that this one's results go to, arrive during the products.
      for (int64_t t = position * tiles / kPositions; t < (position + 1) * tiles / kPositions; ++t) {
        input_.prefetch(inputs_[t].offset + bottom * input_.plane + 2 * input_.row + 2 * input_.channels);
        output_.prefetch(outputs_[t].offset + (top + shape_.pad_low[0]) * output_.plane);
      }
      const Word* panel = weights_ + position * position_words(shape_) + skipped * tap_words;
      float* const products = products_ + position * product_words(shape_);
      const int64_t offset = position * input_words(shape_);
      for (int64_t k = 0; k < outputs; k += kColumns, panel += shape_.kernel[0] * tap_words) {
        for (int64_t t = 0; t < tiles; t += Sums<kVectors>::kRows) {
          Sums<kVectors> sums;
          sums.clear();
          for (int64_t tap = 0; tap < taps; ++tap) {
            sums.add_runs(planes[tap] + offset + t * kRunWords, tiles * kRunWords, panel + tap * tap_words,
                          runs);
          }
          sums.store(products + t * outputs + k, outputs);
        }
      }
    }
  }

  template <DType kType>
  __attribute__((flatten, noinline)) void write_plane(int64_t d) const {
    const TiledTensor output = output_;
    const int64_t stride = product_words(shape_);
    for (int64_t t = 0; t < tiles_; ++t) {
      const Patch patch = outputs_[t];
      const float* const products = products_ + t * output.channels;
      for (int64_t k = 0; k < output.channels; k += kLanes) {
        const int64_t corner = patch.offset + d * output.plane + k;
        transform_square<kSpan, kTile>(
            kOutput, [&](int i, int j) { return V::load(products + (kSpan * i + j) * stride + k); },
            [&](int i, int j, const V& value) {
              if (patch.has(i, j))
                value.store({output.data, kType}, corner + i * output.row + j * output.channels);
            });
      }
    }
  }

  ConvShape shape_;
  TiledTensor input_;
  TiledTensor output_;
  const Word* weights_;
  int64_t tiles_;
  Word* ring_;
  float* products_;
  Patch inputs_[kMostBlockTiles];
  Patch outputs_[kMostBlockTiles];
};

/// Threads take equal stretches of the (block, plane) pairs. No sum depends on who computes it.
inline void convolve(const WinogradProblem& problem, const ConvOperands& operands) {
  const int64_t depth = problem.shape.output[0];
  const int64_t tiles = BlockConvolver::block_tiles(problem.shape);
  const int64_t pairs = (tile_count(problem.shape) + tiles - 1) / tiles * depth;
#pragma omp parallel for schedule(static)
  for (int thread = 0; thread < problem.threads; ++thread) {
    BlockConvolver convolver(problem, operands, thread);
    const int64_t end = pairs * (thread + 1) / problem.threads;
    for (int64_t at = pairs * thread / problem.threads; at < end; at += depth - at % depth) {
      convolver.run(at / depth, at % depth, least(depth, at % depth + end - at));
    }
  }
}

}  // namespace
}  // namespace shardseg::kernels::cpu
