#pragma once

#include "io/arrays/attributes.h"
#include "io/arrays/chunked_reader.h"
#include "io/arrays/codecs.h"

namespace shardseg::io::zarr {

/// Starts a `native_header`.
constexpr std::string_view kNativeTag = "zarr/2:";

/// A file that holds several chunks, and a table of where they lie.
struct Sharding {
  Index chunks;  // Along each axis.
  bool table_at_end = true;
  bool table_checksum = true;
  bool table_big_endian = false;
};

/// One array, in terms that fit both versions. Axes are in the order of its shape.
struct Array {
  fs::path folder;
  int version = 2;
  Index shape;
  Index chunk;
  Index order;  // The axes as a chunk stores them, slowest first.
  Encoding encoding;
  float fill = 0;
  std::vector<Codec> codecs;  // In the order of writing.
  std::optional<Sharding> sharding;
  std::string key_prefix;
  std::string key_separator = ".";

  int64_t chunk_bytes() const;
  fs::path file_of(const Index& index) const;
};

/// An array at full resolution, with what the metadata around it says.
struct Image {
  Array array;
  ArrayFacts facts;
  bool ome = false;
};

Image read_metadata(const fs::path& folder);

/// The table of the shard that was read last, since its chunks mostly come in a row.
struct ShardTable {
  fs::path file;
  Block entries;
};

/// Empty for a chunk that was never written, and so holds the fill value.
Block read_chunk(const Array& array, const Index& index, ShardTable& table);
/// What that takes beside its result.
int64_t unpacking_bytes(const Array& array);
/// With Blosc and zstd.
std::string pack_chunk(std::string_view bytes, int64_t sample_bytes);

}  // namespace shardseg::io::zarr
