#pragma once

#include <vector>

#include "shardseg/box.h"

namespace shardseg::dist {

/// Ranks as replicas x [d, h, w] shards. The shards of one replica are adjacent ranks, so they share a
/// machine.
struct ProcessGrid {
  Int3 shards{1, 1, 1};
  int replicas = 1;
  int rank = 0;
  /// At coarse levels, neighbouring shards thinner than this hand their voxels to the first of them.
  int64_t gather_below = 1;

  /// Throws InputError unless the shards divide the ranks, and the replicas divide the batch.
  static ProcessGrid of(const Int3& shards, int ranks, int rank, int64_t batch);

  int shard_count() const { return static_cast<int>(product(shards)); }
  int ranks() const { return replicas * shard_count(); }
  int replica() const { return rank / shard_count(); }
  int shard() const { return rank % shard_count(); }

  /// A shard's part of `patch` at the level that `scale` coarsens it by. A coarse voxel belongs to whoever
  /// owns its first fine voxel, unless the level is gathered. So shards may be uneven or empty.
  Box box(int of_shard, const Int3& patch, const Int3& scale = {1, 1, 1}) const;
  /// How many shards along each axis act as one there.
  Int3 gathered(const Int3& patch, const Int3& scale) const;
  std::vector<Box> boxes(const Int3& patch, const Int3& scale = {1, 1, 1}) const;
};

}  // namespace shardseg::dist
