#pragma once

#include "kernels/cpu/isa/gathered_rows.h"

namespace shardseg::kernels::cpu {
namespace {

constexpr int64_t kGradientRows = 128;
constexpr int64_t kGradientVoxels = kGradientRows * kPerWord;

constexpr int64_t kMostCopiedSums = 65536;

/// How threads share the weight gradient. Each share of the voxels needs a copy of all sums. Where those are
/// many, threads first split the taps, which have separate sums.
struct TapShares {
  int64_t taps;
  int64_t tap_groups;
  int64_t voxel_shares;
  int64_t tap_words;  // [output][input]
  int64_t input_stride;
  int64_t output_stride;

  SHARDSEG_HD TapShares(const ConvShape& shape, int threads)
      : taps(count_of(shape.kernel)),
        tap_groups(taps * shape.in_channels * shape.out_channels <= kMostCopiedSums ? 1
                                                                                    : least(taps, threads)),
        voxel_shares(threads / tap_groups),
        tap_words(shape.out_channels * shape.in_channels),
        input_stride(row_words(shape.in_channels)),
        output_stride(row_words(shape.out_channels)) {}

  SHARDSEG_HD int64_t all_sums() const { return voxel_shares * taps * tap_words; }
  SHARDSEG_HD int64_t thread_words() const { return kGradientRows * (input_stride + output_stride); }
  SHARDSEG_HD int64_t words() const { return all_sums() + tap_groups * voxel_shares * thread_words(); }
};

inline void sum_share(const ConvShape& shape, const TapShares& shares, const ConvOperands& operands,
                      int64_t thread) {
  const int64_t group = thread % shares.tap_groups;
  const int64_t share = thread / shares.tap_groups;
  const int64_t first_tap = shares.taps * group / shares.tap_groups;
  const int64_t end_tap = shares.taps * (group + 1) / shares.tap_groups;
  float* const sums = static_cast<float*>(operands.workspace) + share * shares.taps * shares.tap_words;
  Word* const inputs =
      static_cast<Word*>(operands.workspace) + shares.all_sums() + thread * shares.thread_words();
  Word* const outputs = inputs + kGradientRows * shares.input_stride;
  __builtin_memset(sums + first_tap * shares.tap_words, 0,
                   (end_tap - first_tap) * shares.tap_words * sizeof(float));

  const int64_t voxels = shape.samples * count_of(shape.output);
  const int64_t end = voxels * (share + 1) / shares.voxel_shares;
  Places<kGradientVoxels> places;
  for (int64_t at = voxels * share / shares.voxel_shares; at < end; at += kGradientVoxels) {
    const int64_t count = least(kGradientVoxels, end - at);
    places.list(shape.output, at, count);
    const auto gather = [&](const Lattice& from, Word* to, int64_t stride) {
      with_type(shape.type,
                [&]<DType kType> { gather_across<kType>(from, places.offsets(from), count, to, stride); });
    };
    gather({operands.output, shape.output, shape.out_channels}, outputs, shares.output_stride);
    for (int64_t tap = first_tap; tap < end_tap; ++tap) {
      gather(input_at_tap(shape, operands.input, unravel(tap, shape.kernel)), inputs, shares.input_stride);
      add_outer_products({outputs, shape.out_channels, shares.output_stride},
                         {inputs, shape.in_channels, shares.input_stride}, (count + kPerWord - 1) / kPerWord,
                         sums + tap * shares.tap_words);
    }
  }
}

inline void weight_gradient(const ConvShape& shape, int threads, const ConvOperands& operands) {
  const TapShares shares(shape, threads);
#pragma omp parallel
  {
#pragma omp for schedule(static)
    for (int64_t thread = 0; thread < shares.tap_groups * shares.voxel_shares; ++thread)
      sum_share(shape, shares, operands, thread);
#pragma omp for collapse(2) schedule(static)
    for (int64_t k = 0; k < shape.out_channels; ++k) {
      for (int64_t tap = 0; tap < shares.taps; ++tap) {
        const float* sums =
            static_cast<float*>(operands.workspace) + tap * shares.tap_words + k * shape.in_channels;
        float* gradient = static_cast<float*>(operands.weights) + (k * shares.taps + tap) * shape.in_channels;
        for (int64_t c = 0; c < shape.in_channels; c += kLanes) {
          V total = V::load(gradient + c);
          for (int64_t share = 0; share < shares.voxel_shares; ++share)
            total += V::load(sums + share * shares.taps * shares.tap_words + c);
          total.store(gradient + c);
        }
      }
    }
  }
}

}  // namespace
}  // namespace shardseg::kernels::cpu
