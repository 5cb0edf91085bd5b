#pragma once

#include <filesystem>

#include "io/volume.h"

namespace shardseg::infer {

/// Transforms are products with a matrix, which is as fast for a prime length as for any other, but takes the
/// square of an axis's length in memory.
constexpr int64_t kLongestFourierAxis = 8192;

/// Appends one channel on a grid of `shape`, by cropping its Fourier transform or padding it with zeros. Both
/// grids share their first voxel. `smooths` also fades the spectrum out towards Nyquist's ellipsoid. It holds
/// a few planes, and keeps the spectrum in `scratch`. Throws InputError, naming `origin`, at a value that is
/// not finite.
void resize_by_fourier(io::VolumeReader& reader, int64_t channel, const Int3& shape, bool smooths,
                       const std::filesystem::path& scratch, const std::string& origin,
                       io::VolumeWriter& writer);

}  // namespace shardseg::infer
