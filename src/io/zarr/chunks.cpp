#include "io/zarr/chunks.h"

#include <blosc.h>

#include <cstring>

#include "core/crc32c.h"
#include "core/parallel.h"
#include "io/checks.h"

namespace shardseg::io::zarr {
namespace {

constexpr size_t kTableBytes = 2 << 20;

void strip_checksum(const fs::path& path, Block& block) {
  block.size -= 4;
  const uint32_t sum = crc32c(&block.data[0], std::max<int64_t>(block.size, 0));
  if (block.size < 0 || std::memcmp(&sum, &block.data[block.size], 4) != 0)
    refuse_damaged(path, "its checksum is wrong");
}

}  // namespace

int64_t Sharding::entries() const {
  int64_t count = 1;
  for (const int64_t along : chunks) count *= along;
  return count;
}

int64_t Sharding::entry_of(const Index& chunk) const {
  int64_t number = 0;
  for (size_t i = 0; i < chunk.size(); ++i) number = number * chunks[i] + chunk[i] % chunks[i];
  return number;
}

int64_t Array::chunk_bytes() const {
  int64_t bytes = sample_bytes(encoding.type);
  for (const int64_t length : chunk) bytes = capped_product(bytes, length);
  return bytes;
}

std::string Array::key_of(const Index& index) const {
  std::string key = key_prefix;
  for (size_t i = 0; i < index.size(); ++i) {
    key +=
        (key.empty() ? "" : key_separator) + std::to_string(index[i] / (sharding ? sharding->chunks[i] : 1));
  }
  return key;
}

int64_t unpacking_bytes(const Array& array) {
  const int64_t table = array.sharding ? 4 * sizeof(uint64_t) * array.sharding->entries() : 0;
  const bool packed =
      std::any_of(array.codecs.begin(), array.codecs.end(), [](Codec c) { return c != Codec::crc32c; });
  return table + (packed ? packed_bound(packed_bound(array.chunk_bytes())) : 0);
}

Chunks::Table Chunks::table_of(const std::string& key) {
  if (const std::lock_guard lock(lock_); tables_.contains(key)) return tables_[key];
  const Sharding& sharding = array_.sharding.value();
  const size_t table_bytes = 2 * sharding.entries() * sizeof(uint64_t);
  const auto bytes = static_cast<int64_t>(table_bytes + (sharding.table_checksum ? 4 : 0));
  const fs::path path = array_.folder / key;
  std::shared_ptr<std::vector<uint64_t>> table;
  if (std::optional<Fetched> found = fetch(path, {sharding.table_at_end ? ByteRange::kAtEnd : 0, bytes})) {
    if (found->bytes.size < bytes) refuse_damaged(path, "it is cut short, and lacks its table");
    if (sharding.table_checksum) strip_checksum(path, found->bytes);
    table = std::make_shared<std::vector<uint64_t>>(2 * sharding.entries());
    std::memcpy(table->data(), found->bytes.data.get(), table_bytes);
    for (uint64_t& word : *table) word = sharding.table_big_endian ? __builtin_bswap64(word) : word;
  }
  const std::lock_guard lock(lock_);
  if (tables_.size() * std::max<size_t>(table_bytes, 256) > kTableBytes) tables_.clear();
  return tables_[key] = table;
}

std::vector<bool> Chunks::have(const std::vector<Index>& indices) {
  std::vector<std::string> keys;
  for (const Index& index : indices) keys.push_back(array_.key_of(index));
  if (!array_.sharding) return files_.has(keys);
  std::vector<std::string> unknown;
  for (const std::string& key : keys) {
    if (contents_.try_emplace(key).second) unknown.push_back(key);
  }
  const std::vector<bool> exists = files_.has(unknown);
  in_parallel(unknown.size(), parallel_requests(array_.folder), [&](size_t i) {
    const Table table = exists[i] ? table_of(unknown[i]) : nullptr;
    std::vector<bool>& content = contents_.at(unknown[i]);
    for (size_t at = 0; table && at < table->size(); at += 2)
      content.push_back((*table)[at] != Sharding::kAbsent || (*table)[at + 1] != Sharding::kAbsent);
  });
  std::vector<bool> found;
  for (size_t i = 0; i < keys.size(); ++i) {
    const std::vector<bool>& content = contents_.at(keys[i]);
    found.push_back(!content.empty() && content[array_.sharding->entry_of(indices[i])]);
  }
  return found;
}

Block Chunks::read_packed(const Index& index) {
  const std::string key = array_.key_of(index);
  if (files_.lacks(key)) return {};
  const fs::path path = array_.folder / key;
  const int64_t longest = packed_bound(packed_bound(array_.chunk_bytes()));
  const auto refuse_place = [&] { refuse_damaged(path, "a chunk lies outside it, or is too long"); };
  if (!array_.sharding) {
    std::optional<Fetched> whole = fetch(path, {0, longest});
    if (whole && whole->whole_size > longest) refuse_place();
    return whole ? std::move(whole->bytes) : Block();
  }
  const Table table = table_of(key);
  if (!table) return {};
  const uint64_t* entry = &(*table)[2 * array_.sharding->entry_of(index)];
  if (entry[0] == Sharding::kAbsent && entry[1] == Sharding::kAbsent) return {};
  if (entry[0] > INT64_MAX / 2 || entry[1] > static_cast<uint64_t>(longest)) refuse_place();
  const ByteRange range{static_cast<int64_t>(entry[0]), static_cast<int64_t>(entry[1])};
  std::optional<Fetched> part = fetch(path, range);
  if (!part || part->bytes.size != range.count) refuse_place();
  return std::move(part->bytes);
}

Block Chunks::read(const Index& index) {
  Block block = read_packed(index);
  if (!block.data) return block;
  const fs::path path = array_.folder / array_.key_of(index);
  const int64_t bytes = array_.chunk_bytes();
  for (size_t i = array_.codecs.size(); i-- > 0;) {
    if (array_.codecs[i] == Codec::crc32c) {
      strip_checksum(path, block);
      continue;
    }
    Block room(i == 0 ? bytes : packed_bound(bytes));
    room.size = unpack(array_.codecs[i], block.bytes(), room.bytes());
    if (room.size < 0) refuse_damaged(path, "a chunk cannot be unpacked");
    block = std::move(room);
  }
  if (block.size != bytes)
    refuse_damaged(path, fmt::format("a chunk holds {} bytes instead of {}", block.size, bytes));
  return block;
}

std::string pack_chunk(std::string_view bytes, int64_t sample_bytes) {
  std::string packed(bytes.size() + BLOSC_MAX_OVERHEAD, '\0');
  const int size = blosc_compress_ctx(1, BLOSC_SHUFFLE, sample_bytes, bytes.size(), bytes.data(),
                                      packed.data(), packed.size(), BLOSC_ZSTD_COMPNAME, 0, 1);
  if (size <= 0) fail("Blosc cannot compress a chunk (error {}). Install a Blosc that includes zstd.", size);
  packed.resize(size);
  return packed;
}

}  // namespace shardseg::io::zarr
