#pragma once

#include "kernels/cpu/isa/winograd_shares.h"

namespace shardseg::kernels::cpu {
namespace {

/// Row kRow of the transformed patches of a block's planes [first, end): of the input, or of the output's
/// gradient.
template <int kRow, bool kOfInput, DType kType>
__attribute__((flatten, noinline)) void transform_block(const TiledTensor tensor, const Patch* patches,
                                                        int64_t first, int64_t end, Word* to, int64_t stride,
                                                        int64_t position_words) {
  constexpr int kSide = kOfInput ? kSpan : kTile;
  const auto component = [](int which, auto value) {
    return kOfInput ? Transform::input(which, value) : Transform::output_adjoint(which, value);
  };
  const auto transform = [&]<bool kWhole>(const Patch* group, int64_t plane) {
    Patch own[kPerWord];  // Stores cannot alias a private copy.
    for (int part = 0; part < kPerWord; ++part) own[part] = group[part];
    for (int64_t c = 0; c < tensor.channels; c += kLanes) {
      V mixed[kPerWord][kSide];
#pragma GCC unroll 12
      for (int at = 0; at < kPerWord * kSide; ++at) {
        mixed[at / kSide][at % kSide] = component(kRow, [&](int i) {
          return tensor.load<kType, kWhole>(own[at / kSide], plane + c, i, at % kSide);
        });
      }
#pragma GCC unroll 6
      for (int j = 0; j < kSpan; ++j) {
        V parts[kPerWord];
#pragma GCC unroll 2
        for (int part = 0; part < kPerWord; ++part)
          parts[part] = component(j, [&](int column) { return mixed[part][column]; });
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

/// One thread's part of the sums.
class BlockGradient {
 public:
  SHARDSEG_HD BlockGradient(const WinogradProblem& problem, const ConvOperands& operands, int thread)
      : shape_(problem.shape),
        depth_tile_(problem.depth_tile),
        shares_(problem),
        input_(operands.input, shape_.type, shape_.input, shape_.in_channels),
        output_(operands.output, shape_.type, shape_.output, shape_.out_channels),
        first_row_(thread % shares_.row_groups * kSpan / shares_.row_groups),
        end_row_(first_row_ + kSpan / shares_.row_groups),
        sums_(static_cast<float*>(operands.workspace) +
              thread / shares_.row_groups * kPositions * shares_.sum_words),
        inputs_(static_cast<Word*>(operands.workspace) + shares_.all_sums() +
                thread * shares_.thread_words()),
        outputs_(inputs_ + kSpan * shares_.input_words),
        mixed_(outputs_ + kSpan * shares_.output_words),
        zeros_(mixed_ + shares_.input_words + shares_.output_words) {
    __builtin_memset(zeros_, 0,
                     kPlaneSteps * most(shares_.input_stride, shares_.output_stride) * sizeof(Word));
    __builtin_memset(sums_ + kSpan * first_row_ * shares_.sum_words, 0,
                     kSpan * (end_row_ - first_row_) * shares_.sum_words * sizeof(float));
  }

  SHARDSEG_HD void add(int64_t block, int64_t first, int64_t end) {
    for (int64_t t = 0; t < 2 * kGradientTiles; ++t) {
      input_patches_[t] = input_.patch(shape_, block * kGradientTiles + t, true);
      output_patches_[t] = output_.patch(shape_, block * kGradientTiles + t, false);
    }
    add_rows_from<0>(first, end);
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

  /// One position's transformed planes [first, end), counted like the output's that read them first.
  struct Planes {
    const Word* words;
    int64_t stride;
    int64_t first;
    int64_t end;
  };

  /// Writes the rows of one slot for each step of `steps`, and returns how many.
  template <int kPlanes, int kStep>
  SHARDSEG_HD int64_t mix(const Planes& from, const Planes& steps, Word* to, auto component) const {
    const int64_t count = kPlaneSteps * from.stride;
    int64_t rows = 0;
    for (int64_t d = steps.first; d < steps.end; d += kStep, to += count, rows += kPlaneSteps) {
      const Word* planes[kPlanes];
      each<kPlanes>([&](int i) {
        planes[i] =
            d + i >= from.first && d + i < from.end ? from.words + (d + i - from.first) * count : zeros_;
      });
      for (int64_t at = 0; at < count; at += kLanes) mix_words(to + at, planes, at, component);
    }
    return rows;
  }

  template <class Depth, int kSlot>
  __attribute__((flatten, noinline)) void add_slots_from(const Planes inputs, const Planes outputs,
                                                         int position) const {
    constexpr int kStep = Depth::kOutputs;
    prefetch_next_block(outputs.first, outputs.end, (position - kSpan * first_row_) * (kStep + 2) + kSlot,
                        (end_row_ - first_row_) * kSpan * (kStep + 2));
    const int64_t rows =
        mix<kStep + 2, kStep>(inputs, outputs, mixed_, [](auto value) { return Depth::input(kSlot, value); });
    Word* const of_outputs = mixed_ + rows * inputs.stride;
    mix<kStep, kStep>(outputs, outputs, of_outputs,
                      [](auto value) { return Depth::output_adjoint(kSlot, value); });
    add_outer_products(
        {of_outputs, shape_.out_channels, outputs.stride}, {mixed_, shape_.in_channels, inputs.stride}, rows,
        sums_ + position * shares_.sum_words + kSlot * shape_.out_channels * shape_.in_channels);
    if constexpr (kSlot < kStep + 1) add_slots_from<Depth, kSlot + 1>(inputs, outputs, position);
  }

  template <int kRow>
  SHARDSEG_HD void add_rows_from(int64_t first, int64_t end) const {
    if (kRow >= first_row_ && kRow < end_row_) add_row<kRow>(first, end);
    if constexpr (kRow + 1 < kSpan) add_rows_from<kRow + 1>(first, end);
  }

  template <int kRow>
  SHARDSEG_HD void add_row(int64_t first, int64_t end) const {
    const int64_t pad = shape_.pad_low[0];
    const int64_t top = most(first - pad, 0);
    const int64_t bottom = least(end - pad + shape_.kernel[0] - 1, shape_.input[0]);
    with_type(shape_.type, [&]<DType kType> {
      transform_block<kRow, true, kType>(input_, input_patches_, top, bottom, inputs_, shares_.input_stride,
                                         shares_.input_words);
      transform_block<kRow, false, kType>(output_, output_patches_, first, end, outputs_,
                                          shares_.output_stride, shares_.output_words);
    });
    for (int j = 0; j < kSpan && depth_tile_ > 1; ++j) {
      const Planes inputs{inputs_ + j * shares_.input_words, shares_.input_stride, top + pad, bottom + pad};
      const Planes outputs{outputs_ + j * shares_.output_words, shares_.output_stride, first, end};
      with_depth(depth_tile_,
                 [&]<class Depth> { add_slots_from<Depth, 0>(inputs, outputs, kSpan * kRow + j); });
    }
    for (int j = 0; j < kSpan && depth_tile_ == 1; ++j) {
      for (int64_t tap = 0; tap < shape_.kernel[0]; ++tap) {
        const int64_t turn = ((kRow - first_row_) * kSpan + j) * shape_.kernel[0] + tap;
        prefetch_next_block(first, end, turn, (end_row_ - first_row_) * kSpan * shape_.kernel[0]);
        // The output planes whose input plane at this tap exists.
        const int64_t from = most(first, top + pad - tap);
        const int64_t to = least(end, bottom + pad - tap);
        const Word* outputs =
            outputs_ + j * shares_.output_words + (from - first) * kPlaneSteps * shares_.output_stride;
        const Word* inputs =
            inputs_ + j * shares_.input_words + (from - pad + tap - top) * kPlaneSteps * shares_.input_stride;
        add_outer_products(
            {outputs, shape_.out_channels, shares_.output_stride},
            {inputs, shape_.in_channels, shares_.input_stride}, (to - from) * kPlaneSteps,
            sums_ + (kSpan * kRow + j) * shares_.sum_words + tap * shape_.out_channels * shape_.in_channels);
      }
    }
  }

  ConvShape shape_;
  int depth_tile_;
  GradientShares shares_;
  TiledTensor input_;
  TiledTensor output_;
  int first_row_;
  int end_row_;
  float* sums_;
  Word* inputs_;
  Word* outputs_;
  Word* mixed_;
  Word* zeros_;                              // Stand for a plane outside the block.
  Patch input_patches_[2 * kGradientTiles];  // This block's and the next one's.
  Patch output_patches_[2 * kGradientTiles];
};

/// Adds up the shares of one output and depth slot, and transforms them back into the taps that it stands
/// for.
__attribute__((flatten)) inline void add_to_taps(const GradientShares& shares, const float* sums,
                                                 const float* factors, const ConvShape& shape,
                                                 float* filter) {
  const int64_t channels = shape.in_channels;
  for (int64_t c = 0; c < channels; c += kLanes) {
    const auto total = [&](int i, int j) {
      const float* position = sums + (kSpan * i + j) * shares.sum_words + c;
      V sum = V::load(position);
      for (int share = 1; share < shares.tile_shares; ++share)
        sum += V::load(position + share * kPositions * shares.sum_words);
      return sum;
    };
    V plane[9];
    transform_square<kSpan, 3>(kWeightAdjoint, total,
                               [&](int i, int j, const V& value) { plane[3 * i + j] = value; });
    for (int64_t depth = 0; depth < shape.kernel[0]; ++depth) {
      if (factors[depth] == 0) continue;
      float* taps = filter + 9 * depth * channels + c;
      each<9>([&](int i) {
        (V::load(taps + i * channels) + plane[i] * factors[depth]).store(taps + i * channels);
      });
    }
  }
}

inline void weight_gradient(const WinogradProblem& problem, const ConvOperands& operands) {
  const ConvShape& shape = problem.shape;
  const GradientShares shares(problem);
  const int64_t depth = shape.output[0];
  const int64_t cuts = (depth + kGradientPlanes - 1) / kGradientPlanes;
  const int64_t blocks = (tile_count(shape) + kGradientTiles - 1) / kGradientTiles;
  const int64_t steps = (depth + problem.depth_tile - 1) / problem.depth_tile;
  const auto edge = [&](int64_t cut) { return least(steps * cut / cuts * problem.depth_tile, depth); };
  const DepthFactors factors(problem);
#pragma omp parallel
  {
#pragma omp for schedule(static)
    for (int thread = 0; thread < shares.row_groups * shares.tile_shares; ++thread) {
      BlockGradient gradient(problem, operands, thread);
      const int share = thread / shares.row_groups;
      for (int64_t at = cuts * blocks * share / shares.tile_shares;
           at < cuts * blocks * (share + 1) / shares.tile_shares; ++at) {
        gradient.add(at % blocks, edge(at / blocks), edge(at / blocks + 1));
      }
    }
#pragma omp for schedule(static)
    for (int64_t k = 0; k < shape.out_channels; ++k) {
      for (int64_t slot = 0; slot < problem.depth_slots(); ++slot) {
        add_to_taps(
            shares,
            static_cast<float*>(operands.workspace) + (slot * shape.out_channels + k) * shape.in_channels,
            factors.of[slot], shape,
            static_cast<float*>(operands.weights) + k * shape.kernel[0] * 9 * shape.in_channels);
      }
    }
  }
}

}  // namespace
}  // namespace shardseg::kernels::cpu
