#pragma once

#include <functional>
#include <list>
#include <map>
#include <memory>
#include <span>
#include <vector>

#include "io/volume.h"

// For formats that store a volume as a grid of strips, tiles or chunks.
namespace shardseg::io {

/// Calls `visit` with the index of each block that `box` touches, and the part of `box` inside it.
void for_each_block(const Box& box, const Int3& block,
                    const std::function<void(const Int3&, const Box&)>& visit);

/// Cut to `shape`.
inline Box block_at(const Int3& index, const Int3& block, const Int3& shape) {
  return Box::of_size({1, 1, 1}).shift(index).refine(block).intersect(Box::of_size(shape));
}

/// Boxes of a few million values that cover `box` in the file's order, made of whole blocks where those fit.
std::vector<Box> reading_order(const Box& box, int64_t channels, const Int3& block);

/// Left uninitialised, so that a block which fails to unpack has cost no memory.
struct Block {
  Block() = default;
  explicit Block(int64_t bytes) : data(new char[bytes]), size(bytes) {}

  std::span<char> bytes() const { return {data.get(), static_cast<size_t>(size)}; }

  std::unique_ptr<char[]> data;
  int64_t size = 0;
};

/// Keeps the latest unpacked blocks, since neighbouring boxes share blocks. That is 32 MiB of them, or one.
/// Of large, deep or remote blocks it keeps two layers, if the machine has plenty of memory.
class BlockCache {
 public:
  using Key = std::vector<int64_t>;

  /// While it lives, the caches that this thread makes take at most `extra_bytes` beyond their least.
  class Allowance {
   public:
    explicit Allowance(int64_t extra_bytes);
    ~Allowance();
    Allowance(const Allowance&) = delete;
    Allowance& operator=(const Allowance&) = delete;
  };

  BlockCache() = default;
  /// `counts` are the blocks along each axis, and `grids` how many such grids the channels make.
  /// `unpacking_bytes` are needed beside a block while it is loaded.
  BlockCache(const Int3& block, int64_t block_bytes, const Int3& counts, int64_t grids,
             int64_t unpacking_bytes, bool remote = false);

  const BlockMemory& memory() const { return memory_; }
  bool holds(const Key& key) const { return places_.contains(key); }
  /// Valid until the next call.
  const Block& get(const Key& key, const std::function<Block()>& load);

 private:
  using Entries = std::list<std::pair<Key, Block>>;

  BlockMemory memory_;
  int64_t block_bytes_ = 0;
  int64_t capacity_ = 0;
  Entries entries_;  // The latest first.
  std::map<Key, Entries::iterator> places_;
  int64_t bytes_ = 0;
};

}  // namespace shardseg::io
