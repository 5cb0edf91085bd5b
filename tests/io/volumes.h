#pragma once

#include "core/files.h"
#include "core/random.h"
#include "io/volume.h"

namespace shardseg::test {

inline const std::vector<std::string> kEndings{
    ".nii", ".nii.gz",  ".nii.bz2", ".hdr", ".mrc",  ".map.gz", ".rec.bz2", ".nrrd", ".nhdr",
    ".tif", ".ome.tif", ".btf",     ".npy", ".zarr", ".mha",    ".mhd",     ".n5"};

/// Small enough for every type.
inline float voxel(int64_t channel, int64_t d, int64_t h, int64_t w) {
  return static_cast<float>((channel * 53 + d * 31 + h * 7 + w + d * h * w / 3) % 127);
}

inline std::vector<float> expected(const Box& box, int64_t channel) {
  std::vector<float> values;
  for (int64_t d = box.low[0]; d < box.high[0]; ++d) {
    for (int64_t h = box.low[1]; h < box.high[1]; ++h) {
      for (int64_t w = box.low[2], end = box.high[2]; w < end; ++w) values.push_back(voxel(channel, d, h, w));
    }
  }
  return values;
}

/// Appends a random number of rows at a time.
inline void write_volume(const fs::path& path, const io::VolumeInfo& info, Random random = Random(0)) {
  const auto writer = io::create_volume(path, info);
  const int64_t rows = info.shape[0] * info.shape[1];
  for (int64_t channel = 0; channel < info.channels; ++channel) {
    const std::vector<float> values = expected(Box::of_size(info.shape), channel);
    for (int64_t row = 0, count = 0; row < rows; row += count) {
      count = 1 + random.below(row, rows - row);
      writer->append(&values[row * info.shape[2]], count);
    }
  }
  writer->commit();
}

inline std::vector<float> read_box(io::VolumeReader& reader, const Box& box, int64_t channel) {
  std::vector<float> values(box.voxels(), NAN);
  reader.read(box, channel, values.data());
  return values;
}

inline Box random_box(const Int3& shape, Random random, int64_t longest) {
  const Int3 low = per_axis([&](int a) { return random.below(a, shape[a]); });
  return {low, per_axis([&](int a) {
            return low[a] + 1 + random.below(3 + a, std::min(shape[a] - low[a], longest));
          })};
}

}  // namespace shardseg::test
