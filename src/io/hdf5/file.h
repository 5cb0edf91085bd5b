#pragma once

#include "io/arrays/listing.h"
#include "io/hdf5/library.h"

namespace shardseg::io::hdf5 {

/// An array of numbers in an open file.
struct Dataset {
  fs::path path;  // As `open_volume` takes it.
  Handle handle;
  std::vector<Json> attributes;  // Its own, and then those of each group above it.
};

/// `path` names the array, or a file or group that stands for it. The caller holds a Lock.
Dataset open_dataset(const fs::path& path);
/// Empty for what is no integer, boolean or float.
std::optional<SampleType> sample_type_of(hid_t type);

}  // namespace shardseg::io::hdf5
