#pragma once

// A block keeps the weights of 32 outputs in shared memory, and each of its warpgroups walks down columns on
// its own. An input plane is read once, and adds to three output planes: they are a product's 96 columns.
// With 32, shared memory could not feed the tensor cores.

#include <cstring>

#include "kernels/cuda/hopper/patch.cuh"
#include "kernels/cuda/lane_vector.cuh"

namespace shardseg::kernels::hopper {

constexpr int kConvolveThreads = kGroups * kGroupThreads;
using InputPatch = HaloPatch<1>;

/// Weights lie as [slice][tap of the plane][word of summed channels][column].
constexpr int kWeightWordPitch = kColumns * kWordBytes;
constexpr int kWeightTapPitch = kSliceWords * kWeightWordPitch;
constexpr int kWeightSlicePitch = 9 * kWeightTapPitch;
constexpr int kInputBytes = kGroups * 2 * InputPatch::kBytes;
constexpr int kHalves = kTileWidth / 8;
constexpr int kSumsPerPlane = kSlice / 2;

constexpr int convolve_bytes(int slices) { return kInputBytes + slices * kWeightSlicePitch; }

/// The oldest output plane comes first. Its channels are shuffled so that a thread's sums make whole words.
__device__ __forceinline__ int weight_place(int tap, int output, int summed) {
  const int column = (2 - tap / 9) * kSlice + output % 8 / 2 * 8 + output / 8 * 2 + output % 2;
  return summed / kSlice * kWeightSlicePitch + tap % 9 * kWeightTapPitch +
         summed % kSlice / kWordChannels * kWeightWordPitch + column * kWordBytes +
         summed % kWordChannels * 2;
}

__device__ __forceinline__ void load_weights(const Convolve& work, uint32_t to, int first_output) {
  const int inputs = work.from.channels;
  const int outputs = work.to.channels;
  for (int slice = 0; slice < work.from_slices; ++slice) {
#pragma unroll
    for (int turn = 0; turn < kTaps / kGroups; ++turn) {
      const int tap = turn * kGroups + threadIdx.x / kGroupThreads;
      const int lane = threadIdx.x % kSlice;
      const int word = threadIdx.x % kGroupThreads / kSlice * kWordChannels;
      const int output = work.transposed ? word : lane;
      const int summed = slice * kSlice + (work.transposed ? lane : word);
      const bool exists = first_output + output < outputs && summed < inputs;
      if (work.transposed) {
        const uint16_t* from =
            work.weights + (summed * kTaps + kTaps - 1 - tap) * outputs + first_output + output;
        const uint4 loaded = exists ? *reinterpret_cast<const uint4*>(from) : uint4{};
        uint16_t values[kWordChannels];
        memcpy(values, &loaded, sizeof(loaded));
#pragma unroll
        for (int i = 0; i < kWordChannels; ++i)
          store_shared(to + weight_place(tap, output + i, summed), values[i]);
      } else {
        const int offset = exists ? ((first_output + output) * kTaps + tap) * inputs + summed : 0;
        start_copy(to + weight_place(tap, output, summed), work.weights + offset, exists);
      }
    }
  }
  end_copy_batch();
  await_copies<0>();
  __syncthreads();
}

template <class T>
__device__ __forceinline__ void add_plane(Sums (&sums)[kHalves], uint32_t input, uint32_t weights) {
  const uint64_t voxels = factor(input, InputPatch::kWordPitch, InputPatch::kRowPitch);
  const uint64_t columns = factor(weights, kWeightWordPitch, kCoreBytes);
  for (Sums& half : sums) pin(half);
  begin_product_batch();
#pragma unroll
  for (int tap = 0; tap < 9; ++tap) {
#pragma unroll
    for (int word = 0; word < kSliceWords; word += 2) {
#pragma unroll
      for (int half = 0; half < kHalves; ++half) {
        const int shift = tap / 3 * InputPatch::kRowPitch + word * InputPatch::kWordPitch;
        start_product<T, Summed::within_words>(
            sums[half], voxels + shift / kWordBytes + tap % 3 + half * 8,
            columns + (tap * kWeightTapPitch + word * kWeightWordPitch) / kWordBytes);
      }
    }
  }
  end_product_batch();
  await_products<0>();
  for (Sums& half : sums) pin(half);
}

template <class T>
__device__ __forceinline__ void store_plane(const Sums (&sums)[kHalves], const Volume& to, const Run& run,
                                            int plane, int first_output) {
  const int lane = threadIdx.x % 32;
  const int channel = first_output + lane % 4 * kWordChannels;
#pragma unroll
  for (int half = 0; half < kHalves; ++half) {
#pragma unroll
    for (int row = 0; row < 2; ++row) {
      const int h = run.h + threadIdx.x % kGroupThreads / 32 * 2 + row;
      const int w = run.w + half * 8 + lane / 4;
      if (h >= to.height || w >= to.width || channel >= to.channels) continue;
      const int voxel = ((run.sample * to.depth + plane) * to.height + h) * to.width + w;
      cuda::LaneVector<8>::generate([&](int i) {
        return sums[half][i / 2 * 4 + row * 2 + i % 2];
      }).store_as(reinterpret_cast<T*>(to.data) + (voxel * to.channels + channel));
    }
  }
}

template <class T>
__global__ void __launch_bounds__(kConvolveThreads, 1)
    convolve(const __grid_constant__ Convolve work, int parts) {
  const int group = group_index();
  const int first_output = blockIdx.x % work.to_slices * kSlice;
  const uint32_t weights = shared_memory() + kInputBytes;
  load_weights(work, weights, first_output);

  int turn = 0;
  const auto buffer = [&](int index) {
    return shared_memory() + (2 * group + index % 2) * InputPatch::kBytes;
  };
  const int channel = InputPatch::word() * kWordChannels;
  const int worker = blockIdx.x / work.to_slices * kGroups + group;
  each_run(work.columns, worker, parts * kGroups, [&](const Run& run) {
    const InputPatch input(work.from, run.sample, run.h + work.shift.h, run.w + work.shift.w, channel, 0);
    const auto fetch = [&](int plane, int slice) {
      input.start(buffer(turn), plane + work.shift.d, slice * kSlice,
                  channel + slice * kSlice < work.from.channels);
      end_copy_batch();
    };
    fetch(run.first, 0);
    Sums sums[kHalves] = {};
    for (int plane = run.first; plane < run.last + 2; ++plane) {
      for (int slice = 0; slice < work.from_slices; ++slice) {
        const uint32_t ready = buffer(turn++);
        await_copies<0>();
        group_barrier(group);  // All have also finished with the other buffer.
        const bool whole = slice + 1 == work.from_slices;
        if (!whole || plane <= run.last) fetch(whole ? plane + 1 : plane, whole ? 0 : slice + 1);
        add_plane<T>(sums, ready, weights + slice * kWeightSlicePitch);
      }
      if (plane - 2 >= run.first) store_plane<T>(sums, work.to, run, plane - 2, first_output);
      for (Sums& half : sums) {
#pragma unroll
        for (int i = 0; i < 3 * kSumsPerPlane; ++i)
          half[i] = i < 2 * kSumsPerPlane ? half[i + kSumsPerPlane] : 0;
      }
    }
  });
}

}  // namespace shardseg::kernels::hopper
