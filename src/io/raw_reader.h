#pragma once

#include "io/axes.h"
#include "io/bytes/source.h"

namespace shardseg::io {

/// An array that lies in one piece in a file.
struct RawLayout {
  int64_t offset = 0;
  Encoding encoding;
  std::vector<StoredAxis> axes;  // Fastest first.
};

/// Fills in `info`'s shape, channels and type, and refuses a source that is too short.
std::unique_ptr<VolumeReader> open_raw(const fs::path& path, VolumeInfo info, const RawLayout& layout,
                                       std::unique_ptr<ByteSource> source);

}  // namespace shardseg::io
