#pragma once

#include "io/volume.h"

namespace shardseg::test {

/// Opens a volume and reads its two far corners, which is quick whatever size the header claims.
inline io::VolumeInfo probe(const std::filesystem::path& path) {
  const auto reader = io::open_volume(path);
  const io::VolumeInfo& info = reader->info();
  const Int3 size = per_axis([&](int a) { return std::min<int64_t>(info.shape[a], 6); });
  std::vector<float> values(product(size));
  reader->read(Box::of_size(size), 0, values.data());
  reader->read({per_axis([&](int a) { return info.shape[a] - size[a]; }), info.shape}, info.channels - 1,
               values.data());
  return info;
}

}  // namespace shardseg::test
