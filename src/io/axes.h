#pragma once

#include <string_view>

#include "core/files.h"
#include "io/samples.h"

namespace shardseg::io {

/// One axis of an array, as a file stores it.
struct StoredAxis {
  enum Role : int8_t { channel = -1, depth, height, width };
  Role role;
  int64_t length;
  ExtraAxis meaning = ExtraAxis::unnamed;  // Of a channel axis.
};

/// Sets shape, channels and their meaning from the axes, and checks them. All channel axes together count as
/// one.
void set_size(const fs::path& path, const std::vector<StoredAxis>& axes, VolumeInfo& info);

/// The axes of an array, in the order of its shape. `names` has a letter for each, such as "czyx". Without
/// usable names the last three are D, H and W, unless the shape looks like [D, H, W, colours].
std::vector<StoredAxis> array_axes(const std::vector<int64_t>& shape, std::string_view names = "");

/// Reads NumPy's notation, such as "<f4", and writes it. Booleans count as uint8.
Encoding numpy_encoding(const fs::path& path, std::string_view text);
std::string numpy_type(SampleType type);

}  // namespace shardseg::io
