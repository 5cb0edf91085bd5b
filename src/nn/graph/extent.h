#pragma once

#include <vector>

#include "dist/process_grid.h"

namespace shardseg::nn {

/// A tensor's size for any patch that is a multiple of the network's total stride: patch / scale + extra.
struct Extent {
  Int3 scale{1, 1, 1};
  Int3 extra{};  // What padding and cropping have added. May be negative.

  Int3 size(const Int3& patch) const {
    return per_axis([&](int a) { return patch[a] / scale[a] + extra[a]; });
  }

  /// The part that a shard owns. Whoever owns the patch's end also owns what lies past it.
  Box box(const dist::ProcessGrid& grid, int shard, const Int3& patch) const {
    const Box plain = grid.box(shard, patch, scale);
    const Int3 whole = size(patch);
    const auto edge = [&](const Int3& at) {
      return per_axis(
          [&](int a) { return at[a] * scale[a] >= patch[a] ? whole[a] : std::min(at[a], whole[a]); });
    };
    return {edge(plain.low), edge(plain.high)};
  }

  std::vector<Box> boxes(const dist::ProcessGrid& grid, const Int3& patch) const {
    std::vector<Box> all(grid.shard_count());
    for (int shard = 0; shard < grid.shard_count(); ++shard) all[shard] = box(grid, shard, patch);
    return all;
  }

  bool operator==(const Extent&) const = default;
};

}  // namespace shardseg::nn
