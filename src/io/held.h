#pragma once

#include "io/volume.h"
#include "shardseg/array.h"

namespace shardseg::io {

/// Gives an array a path while it lives, so that it takes the way of any file.
class HeldArray {
 public:
  /// Throws InputError if the array cannot be a volume.
  HeldArray(const Array& array, const std::string& name);
  ~HeldArray();
  HeldArray(const HeldArray&) = delete;
  HeldArray& operator=(const HeldArray&) = delete;

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

bool is_held(const std::filesystem::path& path);
std::unique_ptr<VolumeReader> open_held(const std::filesystem::path& path);

/// Throws InputError unless NumPy has a type of that name, and volumes can hold it.
SampleType sample_type_named(const std::string& name);

}  // namespace shardseg::io
