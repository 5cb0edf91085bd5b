#pragma once

// The weight gradient. A product sums over a row of 16 voxels: its rows are 64 channels of the plain operand,
// and its columns 32 channels of the shifted one, for three taps along H. Each tap along D and W has a set of
// sums, which stays in registers until the block has walked all its columns. Three warpgroups would each lack
// two registers for three sets, so two take four and a half.

#include "kernels/cuda/hopper/patch.cuh"

namespace shardseg::kernels::hopper {

constexpr int kCorrelateThreads = 2 * kGroupThreads;
using PlainPatch = Patch<kTileHeight, kTileWidth, 2 * kSliceWords, 2>;
using ShiftedPatch = HaloPatch<2>;

/// Copies run two planes ahead, and the previous plane's products may still be reading.
constexpr int kAhead = 2;
constexpr int kPlainRing = kAhead + 2;
constexpr int kShiftedRing = kPlainRing + 2;
constexpr int kCorrelateBytes = kPlainRing * PlainPatch::kBytes + kShiftedRing * ShiftedPatch::kBytes;

template <class T, bool kDoubled>
__global__ void __launch_bounds__(kCorrelateThreads, 1) correlate(const __grid_constant__ Correlate work) {
  constexpr int kSets = kDoubled ? 3 : 4;
  constexpr int kSharedSet = 4;
  const int group = group_index();
  const int first_set = group * (kDoubled ? 3 : kSharedSet + 1);
  const int pair = blockIdx.x % work.pairs;
  const int word = PlainPatch::word();
  const int plain_channel = pair / work.shifted_slices * (kDoubled ? 1 : 2) * kSlice +
                            (kDoubled ? word % kSliceWords : word) * kWordChannels;
  const int lag = kDoubled ? word / kSliceWords : 0;
  const int shifted_channel = pair % work.shifted_slices * kSlice + ShiftedPatch::word() * kWordChannels;
  const auto plain_at = [](unsigned plane) {
    return shared_memory() + plane % kPlainRing * PlainPatch::kBytes;
  };
  const auto shifted_at = [](unsigned plane) {
    return shared_memory() + kPlainRing * PlainPatch::kBytes + plane % kShiftedRing * ShiftedPatch::kBytes;
  };

  Sums sums[kSets] = {};
  HalfSums shared_sums = {};
  const auto pin_all = [&] {
    for (Sums& set : sums) pin(set);
    if constexpr (!kDoubled) pin(shared_sums);
  };
  each_run(work.columns, blockIdx.x / work.pairs, work.parts, [&](const Run& run) {
    const PlainPatch plain(work.plain, run.sample, run.h, run.w, plain_channel, group);
    const ShiftedPatch shifted(work.shifted, run.sample, run.h + work.shift.h, run.w + work.shift.w,
                               shifted_channel, group);
    const auto fetch = [&](int plane) {
      if (plane < run.last) {
        if (plane >= run.first) plain.start(plain_at(plane), plane - lag);
        shifted.start(shifted_at(plane + 2), plane + 2 + work.shift.d);
      }
      end_copy_batch();
    };
    __syncthreads();  // All have finished the previous run.
#pragma unroll 1
    for (int plane = run.first - 2; plane < run.first + kAhead; ++plane) fetch(plane);
    pin_all();
    for (int plane = run.first; plane < run.last; ++plane) {
      await_copies<kAhead - 1>();
      __syncthreads();
      fetch(plane + kAhead);
      const auto multiply = [&](auto& to, int h, int set, int first_word) {
        const uint32_t tap = shifted_at(plane + set / 3 * (kDoubled ? 2 : 1)) + set % 3 * kWordBytes;
        start_product<T, Summed::across_words>(
            to,
            factor(plain_at(plane), kCoreBytes, PlainPatch::kWordPitch) +
                h * PlainPatch::kRowPitch / kWordBytes,
            factor(tap + first_word * ShiftedPatch::kWordPitch, kCoreBytes, ShiftedPatch::kWordPitch) +
                h * ShiftedPatch::kRowPitch / kWordBytes);
      };
      begin_product_batch();
#pragma unroll
      for (int h = 0; h < kTileHeight; ++h) {
#pragma unroll
        for (int set = 0; set < kSets; ++set) multiply(sums[set], h, first_set + set, 0);
        if constexpr (!kDoubled) multiply(shared_sums, h, kSharedSet, group * kColumns / 2 / kWordChannels);
      }
      end_product_batch();
      await_products<1>();
    }
    await_products<0>();
    pin_all();
  });

  float* partials = work.partials + blockIdx.x * kPartialFloats + threadIdx.x % kGroupThreads;
  const auto leave = [&]<int N>(const float(&values)[N], int first) {
#pragma unroll
    for (int i = 0; i < N; ++i) partials[(first + i) * kGroupThreads] = values[i];
  };
#pragma unroll
  for (int set = 0; set < kSets; ++set) leave(sums[set], (first_set + set) * kThreadSums);
  if constexpr (!kDoubled) leave(shared_sums, kSharedSet * kThreadSums + group * kThreadSums / 2);
}

/// Adds the blocks' sums to the gradient, in a fixed order. A block takes one sum of a warpgroup's threads.
__global__ void __launch_bounds__(kGroupThreads) add_partials(const __grid_constant__ Correlate work) {
  const int pair = blockIdx.x % work.pairs;
  const int sum = blockIdx.x / work.pairs;
  const int set = sum / kThreadSums;
  const int lane = threadIdx.x % 32;
  const int row = threadIdx.x / 32 * 16 + sum % 4 / 2 * 8 + lane / 4;
  const int column = sum % kThreadSums / 4 * 8 + lane % 4 * 2 + sum % 2;
  const int first_slice = pair / work.shifted_slices;
  const int plain = work.doubled ? first_slice * kSlice + row % kSlice : first_slice * 2 * kSlice + row;
  const int shifted = pair % work.shifted_slices * kSlice + column % kSlice;
  const int along_depth = work.doubled ? set / 3 * 2 + row / kSlice : set / 3;
  if (along_depth > 2 || plain >= work.plain.channels || shifted >= work.shifted.channels) return;

  const float* partials = work.partials + pair * kPartialFloats + sum * kGroupThreads + threadIdx.x;
  float total = 0;
#pragma unroll 12
  for (int part = 0; part < work.parts; ++part) total += partials[part * work.pairs * kPartialFloats];
  const int tap = along_depth * 9 + column / kSlice * 3 + set % 3;
  work.gradient[work.input_is_plain ? (shifted * kTaps + kTaps - 1 - tap) * work.plain.channels + plain
                                    : (plain * kTaps + tap) * work.shifted.channels + shifted] += total;
}

}  // namespace shardseg::kernels::hopper
