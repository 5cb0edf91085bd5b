#pragma once

#include "core/fail.h"
#include "core/files.h"
#include "io/volume.h"

namespace shardseg::io {

constexpr int64_t kLongestAxis = int64_t{1} << 20;
constexpr int64_t kMostChannels = int64_t{1} << 16;
constexpr int64_t kMostSamples = int64_t{1} << 40;
/// Of a chunk, tile or strip that can only be unpacked as a whole.
constexpr int64_t kLargestBlock = int64_t{1} << 30;

[[noreturn]] void refuse_damaged(const fs::path& path, const std::string& cause);
/// For a sound file that uses a part of its format that has no meaning here, or is not supported.
[[noreturn]] void refuse_unsupported(const fs::path& path, const std::string& feature);
/// For a file that is `what`, such as "HDF5", in a build without the library that Debian's `package` holds.
[[noreturn]] void refuse_left_out(const fs::path& path, const std::string& what, const std::string& package);

/// Stops at the largest int64, so that a header cannot make a size wrap around. Zero unless both are
/// positive.
int64_t capped_product(int64_t a, int64_t b);
/// Refuses an empty shape, or one past the limits. Sizes computed from one that passes cannot overflow.
void check_size(const fs::path& path, const VolumeInfo& info);
/// For the unpacked size of a chunk, tile or strip.
void check_block(const fs::path& path, int64_t bytes);
void check_box(const fs::path& path, const VolumeInfo& info, const Box& box, int64_t channel);

}  // namespace shardseg::io
