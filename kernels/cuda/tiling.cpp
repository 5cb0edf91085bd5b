#include "kernels/cuda/tiling.h"

#include <bit>

#include "core/fail.h"

namespace shardseg::kernels::cuda {
namespace {

/// Several waves on the largest GPUs, so that the last and partial one costs little.
constexpr int64_t kMapBlocks = 8192;
/// Fewer than a map has, since each ends in a tree. A thread still adds only hundreds of terms in a row.
constexpr int64_t kReduceBlocks = 2048;
constexpr int64_t kReduceVoxelsPerThread = 8;

/// The widest that leaves no thread idle, or else a width that covers 128 bytes if the channels do.
int column_count(uint64_t vectors) {
  const uint64_t dividing = uint64_t{1} << std::countr_zero(vectors);
  return static_cast<int>(std::clamp<uint64_t>(dividing, std::min<uint64_t>(std::bit_ceil(vectors), 8), 32));
}

}  // namespace

Tiling::Tiling(const Domain& domain, int lanes, int64_t wanted_blocks, int64_t voxels_per_thread)
    : columns(column_count(domain.channels / lanes)), rows(kBlockThreads / columns) {
  const int64_t strip_count = ceil_div(domain.channels / lanes, columns);
  const int64_t groups = strip_count * domain.samples;
  if (groups > INT32_MAX) fail("{} samples of {} channels are too many.", domain.samples, domain.channels);
  const int64_t useful = ceil_div(product(domain.size), rows * voxels_per_thread);
  strips = strip_count;
  parts = std::max<int64_t>(std::min(useful, wanted_blocks / groups), 1);
  blocks = groups * parts;

  const int64_t voxels = int64_t{parts} * rows;
  const int64_t width = std::max<int64_t>(domain.size[2], 1);
  const int64_t height = std::max<int64_t>(domain.size[1], 1);
  step = {voxels / width / height, voxels / width % height, voxels % width};
}

Tiling map_tiling(const Domain& domain, int lanes, int in_flight) {
  return {domain, lanes, kMapBlocks, in_flight};
}

Tiling reduction_tiling(const Domain& domain, int lanes, int terms) {
  const Tiling wanted(domain, lanes, kReduceBlocks, kReduceVoxelsPerThread);
  const int64_t sums = domain.samples * terms * domain.channels;
  if (sums * wanted.parts <= kReductionScratch) return wanted;
  return {domain, lanes, kReductionScratch / sums * (wanted.blocks / wanted.parts), kReduceVoxelsPerThread};
}

}  // namespace shardseg::kernels::cuda
