#pragma once

#include "infer/store/box_store.h"
#include "io/volume.h"

namespace shardseg::infer {

/// A segmentation on a file's grid.
struct ClassVolume {
  std::vector<int64_t> values;  // The label that each class has in files.
  BoxStore<int16_t> classes;
};

/// Numbers the `known` labels first, and others as it meets them. Throws InputError if `file` holds no
/// labels. With a `part`, only that is read.
ClassVolume read_classes(io::VolumeReader& reader, const std::filesystem::path& file,
                         const std::filesystem::path& scratch, const std::vector<int64_t>& known = {},
                         const std::optional<Box>& part = {});

}  // namespace shardseg::infer
