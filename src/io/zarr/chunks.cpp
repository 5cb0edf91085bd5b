#include <blosc.h>

#include <cstring>

#include "core/crc32c.h"
#include "io/bytes/source.h"
#include "io/checks.h"
#include "io/zarr/array.h"

namespace shardseg::io::zarr {
namespace {

void strip_checksum(const fs::path& path, Block& block) {
  block.size -= 4;
  const uint32_t sum = crc32c(&block.data[0], std::max<int64_t>(block.size, 0));
  if (block.size < 0 || std::memcmp(&sum, &block.data[block.size], 4) != 0)
    refuse_damaged(path, "its checksum is wrong");
}

Block read_bytes(ByteSource& file, int64_t offset, int64_t count) {
  file.expect(offset + count);
  Block block(count);
  file.read(offset, count, block.data.get());
  return block;
}

/// A chunk's offset and length in its shard.
std::array<uint64_t, 2> look_up(ByteSource& file, const Sharding& sharding, const Index& index,
                                ShardTable& table) {
  std::array<uint64_t, 2> entry{};
  int64_t entries = 1;
  int64_t number = 0;
  for (size_t i = 0; i < index.size(); ++i) {
    entries *= sharding.chunks[i];
    number = number * sharding.chunks[i] + index[i] % sharding.chunks[i];
  }
  const int64_t bytes = entries * int64_t{sizeof(entry)} + (sharding.table_checksum ? 4 : 0);
  if (table.file != file.path()) {
    table = {};
    table.entries =
        read_bytes(file, sharding.table_at_end ? std::max<int64_t>(file.size() - bytes, 0) : 0, bytes);
    if (sharding.table_checksum) strip_checksum(file.path(), table.entries);
    table.file = file.path();
  }
  std::memcpy(&entry, &table.entries.data[number * sizeof(entry)], sizeof(entry));
  for (uint64_t& word : entry) word = sharding.table_big_endian ? __builtin_bswap64(word) : word;
  return entry;
}

}  // namespace

int64_t Array::chunk_bytes() const {
  int64_t bytes = sample_bytes(encoding.type);
  for (const int64_t length : chunk) bytes = capped_product(bytes, length);
  return bytes;
}

fs::path Array::file_of(const Index& index) const {
  std::string key = key_prefix;
  for (size_t i = 0; i < index.size(); ++i) {
    key +=
        (key.empty() ? "" : key_separator) + std::to_string(index[i] / (sharding ? sharding->chunks[i] : 1));
  }
  return folder / key;
}

int64_t unpacking_bytes(const Array& array) {
  int64_t table = array.sharding ? 2 * sizeof(uint64_t) : 0;
  for (const int64_t chunks : array.sharding ? array.sharding->chunks : Index()) table *= chunks;
  const bool packed =
      std::any_of(array.codecs.begin(), array.codecs.end(), [](Codec c) { return c != Codec::crc32c; });
  return table + (packed ? packed_bound(packed_bound(array.chunk_bytes())) : 0);
}

Block read_chunk(const Array& array, const Index& index, ShardTable& table) {
  const fs::path path = array.file_of(index);
  std::error_code ignored;
  if (fs::symlink_status(path, ignored).type() == fs::file_type::not_found) return {};
  const auto file = open_file(path);
  const auto size = static_cast<uint64_t>(file->size());
  const auto [offset, length] =
      array.sharding ? look_up(*file, *array.sharding, index, table) : std::array{uint64_t{0}, size};
  if (offset == UINT64_MAX && length == UINT64_MAX) return {};
  const int64_t bytes = array.chunk_bytes();
  if (offset > size || length > size - offset ||
      static_cast<int64_t>(length) > packed_bound(packed_bound(bytes))) {
    refuse_damaged(path, "a chunk lies outside it, or is too long");
  }
  Block block = read_bytes(*file, static_cast<int64_t>(offset), static_cast<int64_t>(length));
  for (size_t i = array.codecs.size(); i-- > 0;) {
    if (array.codecs[i] == Codec::crc32c) {
      strip_checksum(path, block);
      continue;
    }
    Block room(i == 0 ? bytes : packed_bound(bytes));
    room.size = unpack(array.codecs[i], block.bytes(), room.bytes());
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
