#pragma once

#include <cstdint>
#include <optional>

namespace shardseg::data {

enum class Interpolation : uint8_t {
  smoothed,  // Keys' cubic, widened against aliasing where the image shrinks.
  spline,    // nnU-Net's: a cubic spline that smooths nothing, clipped to the image's range.
  linear,    // nnU-Net's, where its plans ask for it.
  anchored   // MONAI's: linear, and the grids share their first voxel's centre, and not their outer faces.
};

enum class Windows : uint8_t {
  spread,            // nnU-Net's: at equal distances, under a Gaussian.
  stepped_gaussian,  // MONAI's: a fixed step, and the last pushed back inside.
  stepped_equal      // The same, and all voxels count alike.
};

/// Where the axes (i, j, k) of a NIfTI file without a transform point.
enum class BareNifti : uint8_t { unoriented, las, lps };

/// How the program that an imported model came from shows it a volume. The defaults are shardseg's own.
struct Conventions {
  Interpolation interpolation = Interpolation::smoothed;
  Windows windows = Windows::spread;
  std::optional<double> overlap;
  BareNifti bare_nifti = BareNifti::unoriented;
  bool header_spacing = true;  // Without it, the spacing is the sidecar's, or else 1.
  double max_shrinking = 1;    // Allowed even where `max_resampling` is less.

  bool operator==(const Conventions&) const = default;
};

}  // namespace shardseg::data
