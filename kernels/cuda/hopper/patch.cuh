#pragma once

#include "kernels/cuda/hopper/instructions.cuh"
#include "kernels/cuda/hopper/plan.h"

namespace shardseg::kernels::hopper {

constexpr int kWordBytes = 16;
constexpr int kWordChannels = 8;
constexpr int kSliceWords = kSlice / kWordChannels;
constexpr int kCoreBytes = 8 * kWordBytes;

/// The planes from `first` to before `last` of one column.
struct Run {
  int sample, h, w, first, last;
};

/// Visits the runs that make up one worker's share.
template <class Visit>
__device__ __forceinline__ void each_run(const Columns& columns, int worker, int workers, Visit visit) {
  const auto start = [&](int index) { return static_cast<int>(int64_t{columns.tiles} * index / workers); };
  for (int tile = start(worker), end = start(worker + 1); tile < end;) {
    const int column = tile / columns.depth;
    const int first = tile % columns.depth;
    const int count = columns.depth - first < end - tile ? columns.depth - first : end - tile;
    const int row = column / columns.across;
    visit(Run{row / columns.down, row % columns.down * kTileHeight, column % columns.across * kTileWidth,
              first, first + count});
    tile += count;
  }
}

/// Copies a rectangle of each plane to shared memory, as [row][word of channels][voxel]. Any 8 voxels in a
/// row are then a core, so a tap is only another address. Zeros stand for what lies outside. `kSharers`
/// warpgroups take the rows in turn, and a thread has one place in a row, which costs it few registers.
template <int kHeight, int kWidth, int kWords, int kSharers>
class Patch {
 public:
  /// Puts the words that a quarter of a warp writes into different banks.
  static constexpr int kWordPitch = (kWidth % 8 == 0 ? kWidth + 1 : kWidth) * kWordBytes;
  static constexpr int kRowPitch = kWords * kWordPitch;
  static constexpr int kBytes = kHeight * kRowPitch;

  static __device__ __forceinline__ int word() { return threadIdx.x % kWords; }

  /// `channel` is the first of this thread's word.
  __device__ __forceinline__ Patch(const Volume& volume, int sample, int top, int left, int channel,
                                   int sharer)
      : volume_(volume), sample_(sample), top_(top), sharer_(sharer) {
    const int w = left + voxel();
    offset_ = w >= 0 && w < volume.width && channel < volume.channels ? w * volume.channels + channel : -1;
  }

  /// `further` is in channels.
  __device__ __forceinline__ void start(uint32_t to, int plane, int further = 0, bool wanted = true) const {
    if (voxel() >= kWidth) return;
    wanted = wanted && offset_ >= 0 && plane >= 0 && plane < volume_.depth;
    // Unsigned, since what is not read may lie anywhere.
    const unsigned pitch = volume_.width * volume_.channels;
    unsigned from = (unsigned(sample_ * volume_.depth + plane) * volume_.height + top_ + sharer_) * pitch;
    from += offset_ + further;
    to += sharer_ * kRowPitch + word() * kWordPitch + voxel() * kWordBytes;
#pragma unroll
    for (int row = 0; row < kHeight; row += kSharers, from += kSharers * pitch) {
      if (row + kSharers > kHeight && row + sharer_ >= kHeight) break;
      const bool exists = wanted && unsigned(top_ + sharer_ + row) < unsigned(volume_.height);
      start_copy(to + row * kRowPitch, volume_.data + (exists ? from : 0), exists);
    }
  }

 private:
  static_assert(kWidth * kWords <= kGroupThreads);
  static __device__ __forceinline__ int voxel() { return threadIdx.x % kGroupThreads / kWords; }

  const Volume& volume_;
  int sample_;
  int top_;
  int sharer_;
  int offset_;
};

/// A slice of a tile with its halo.
template <int kSharers>
using HaloPatch = Patch<kTileHeight + 2, kTileWidth + 2, kSliceWords, kSharers>;

}  // namespace shardseg::kernels::hopper
