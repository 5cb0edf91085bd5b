#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

#include "shardseg/group.h"

namespace shardseg::data {

struct SynthOptions {
  std::string kind = "shapes";  // Or "fractal" or "scaffold".
  int64_t size = 32;
  int64_t cases = 20;
  int64_t classes = 3;  // Without the background.
  int64_t seed = 0;
  std::string ending = ".nii.gz";
  int64_t box_voxels = 1 << 22;  // Drawn at a time, which bounds the memory.

  /// With the defaults of that kind.
  static SynthOptions of_kind(const std::string& kind);
};

/// Writes a labelled data set in nnU-Net's layout or ScaFFold's, into a folder that is new or empty.
/// Collective: the ranks share out the cases. A case's voxels depend only on its number, `kind`, `size`,
/// `classes` and `seed`.
void synthesize(const SynthOptions& options, const std::filesystem::path& folder, const Group& world);

}  // namespace shardseg::data
