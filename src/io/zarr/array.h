#pragma once

#include "io/arrays/attributes.h"
#include "io/arrays/chunked_reader.h"
#include "io/arrays/codecs.h"

namespace shardseg::io::zarr {

/// Starts a `native_header`.
constexpr std::string_view kNativeTag = "zarr/2:";

/// A file that holds several chunks, and a table of where they lie.
struct Sharding {
  static constexpr uint64_t kAbsent = UINT64_MAX;

  Index chunks;  // Along each axis.
  bool table_at_end = true;
  bool table_checksum = true;
  bool table_big_endian = false;

  int64_t entries() const;
  int64_t entry_of(const Index& chunk) const;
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
  std::optional<int64_t> whole_fill;
  std::vector<Codec> codecs;  // In the order of writing.
  std::optional<Sharding> sharding;
  std::string key_prefix;
  std::string key_separator = ".";
  bool states_separator = true;

  int64_t chunk_bytes() const;
  /// Of the file that holds a chunk, within `folder`.
  std::string key_of(const Index& index) const;
};

/// An array at full resolution, with what the metadata around it says.
struct Image {
  Array array;
  ArrayFacts facts;
  bool ome = false;
  std::vector<fs::path> coarser;  // The pyramid's other levels, if its group was named.
};

Image read_metadata(const fs::path& folder);

}  // namespace shardseg::io::zarr
