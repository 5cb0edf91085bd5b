#pragma once

#include "io/bytes/source.h"
#include "io/samples.h"

namespace shardseg::io {

/// One axis of an array, as a file stores it.
struct StoredAxis {
  enum Role : int8_t { channel = -1, depth, height, width };
  Role role;
  int64_t length;
};

/// Sets shape and channels from the axes, and checks them. All channel axes together count as one.
void set_size(const fs::path& path, const std::vector<StoredAxis>& axes, VolumeInfo& info);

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
