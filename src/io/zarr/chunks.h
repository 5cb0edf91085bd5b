#pragma once

#include <mutex>

#include "io/objects.h"
#include "io/zarr/array.h"

namespace shardseg::io::zarr {

/// Finds and unpacks the chunks of one array.
class Chunks {
 public:
  explicit Chunks(Array array) : array_(std::move(array)), files_(array_.folder) {}

  const Array& array() const { return array_; }
  /// Empty for a chunk that was never written, and so holds the fill value. Several threads may call it at
  /// once.
  Block read(const Index& index);
  std::vector<bool> have(const std::vector<Index>& indices);

 private:
  using Table = std::shared_ptr<const std::vector<uint64_t>>;

  /// Null if the shard is missing.
  Table table_of(const std::string& key);
  /// Empty if it is missing.
  Block read_packed(const Index& index);

  Array array_;
  ObjectIndex files_;
  std::mutex lock_;
  std::map<std::string, Table> tables_;                // Of the latest shards.
  std::map<std::string, std::vector<bool>> contents_;  // Of all that `have` has met.
};

/// What reading a chunk takes beside its result.
int64_t unpacking_bytes(const Array& array);
/// With Blosc and zstd.
std::string pack_chunk(std::string_view bytes, int64_t sample_bytes);

}  // namespace shardseg::io::zarr
