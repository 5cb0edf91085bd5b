#pragma once

#include "io/axes.h"
#include "io/blocks.h"

namespace shardseg::io {

/// A number for each axis of an array, in the order of its shape.
using Index = std::vector<int64_t>;

struct ChunkGrid {
  std::vector<StoredAxis> axes;
  Index chunk;
  Encoding encoding;
  int64_t unpacking_bytes = 0;  // Needed beside a chunk while it is loaded.
  float fill = 0;
  Index order;  // The axes as a chunk stores them, slowest first. Empty for the order of the shape.
  std::optional<int64_t> whole_fill;  // Unrounded, where it is a whole number.
};

/// Of a whole chunk. It stops at the largest int64.
int64_t chunk_bytes(const Index& chunk, SampleType type);

/// What Zarr, N5 and HDF5 share: an array of any number of axes, cut into equal chunks.
class ChunkedReader : public VolumeReader {
 public:
  /// Fills in `info`'s size, and refuses one past the limits.
  ChunkedReader(fs::path path, VolumeInfo info, ChunkGrid grid);

  const VolumeInfo& info() const final { return info_; }
  Int3 block_size() const final { return block_; }
  BlockMemory block_memory() const final { return cache_.memory(); }
  void read(const Box& box, int64_t channel, float* values) final;
  void read_ids(const Box& box, int64_t channel, int64_t* ids) final;
  std::optional<float> fill() const final;
  std::vector<bool> stores(const std::vector<Box>& boxes) final;

 protected:
  /// A whole chunk, also at the array's edge. Empty for one that holds the fill value. For a URL, several
  /// threads call it at once.
  virtual Block load(const Index& index) = 0;
  /// Whether each was written. Called only with a `storage`.
  virtual std::vector<bool> have(const std::vector<Index>& indices) {
    return std::vector<bool>(indices.size(), true);
  }

  const fs::path path_;
  const ChunkGrid grid_;

 private:
  /// Of the chunk at the start of space that holds a channel. `offset` is the channel's in it.
  Index first_chunk_of(int64_t channel, int64_t& offset) const;
  Index at_place(Index index, const Int3& place) const;
  template <class T>
  void read_as(const Box& box, int64_t channel, T* values);
  template <class T>
  void copy(const Block& chunk, int64_t offset, const Box& part, const Box& box, T* values) const;

  VolumeInfo info_;
  Index strides_;  // In bytes, inside a chunk.
  Int3 block_{1, 1, 1};
  Int3 block_strides_{};
  size_t loads_at_once_ = 1;
  BlockCache cache_;
};

}  // namespace shardseg::io
