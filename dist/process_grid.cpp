#include "dist/process_grid.h"

#include "core/fail.h"

namespace shardseg::dist {

ProcessGrid ProcessGrid::of(const Int3& shards, int ranks, int rank, int64_t batch) {
  const int64_t count = product(shards);
  if (count < 1 || ranks % count != 0) {
    refuse(
        "parallel.shards {} needs a multiple of {} ranks, and there are {}. Start it with mpirun -np {}, or "
        "set parallel.shards to auto.",
        to_string(shards), count, ranks, count);
  }
  const auto replicas = static_cast<int>(ranks / count);
  if (batch % replicas != 0) {
    refuse(
        "{} ranks with parallel.shards {} make {} replicas, which cannot share a data.batch of {}. Make the "
        "batch a multiple of {}, or set parallel.shards to auto.",
        ranks, to_string(shards), replicas, batch, replicas);
  }
  return {shards, replicas, rank};
}

Box ProcessGrid::box(int of_shard, const Int3& patch, const Int3& scale) const {
  const Int3 index{of_shard / (shards[1] * shards[2]), of_shard / shards[2] % shards[1],
                   of_shard % shards[2]};
  const Int3 group = gathered(patch, scale);
  const auto edge = [&](int64_t after) {
    return per_axis([&](int a) {
      const int64_t shards_before = std::min(round_up(index[a] + after, group[a]), shards[a]);
      return ceil_div(patch[a] * shards_before / shards[a], scale[a]);
    });
  };
  return {edge(0), edge(1)};
}

Int3 ProcessGrid::gathered(const Int3& patch, const Int3& scale) const {
  if (gather_below <= 1 || product(scale) == 1) return {1, 1, 1};
  return per_axis([&](int a) {
    int64_t group = 1;
    while (group < shards[a] && patch[a] / scale[a] * group < gather_below * shards[a]) group *= 2;
    return group;
  });
}

std::vector<Box> ProcessGrid::boxes(const Int3& patch, const Int3& scale) const {
  std::vector<Box> all(shard_count());
  for (int s = 0; s < shard_count(); ++s) all[s] = box(s, patch, scale);
  return all;
}

}  // namespace shardseg::dist
