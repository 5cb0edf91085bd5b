#pragma once

#include <array>

#include "data/preprocess/preprocessing.h"

namespace shardseg::data {

struct ImageStatistics;

/// Linear interpolation along one axis: (1 - weight) of voxel `first`, and `weight` of voxel `second`.
struct Blend {
  int64_t first = 0;
  int64_t second = 0;
  float weight = 0;
};

/// Ties the network's grid to a file's. The outer faces of `shape` and of `content` coincide, unless the
/// interpolation is anchored. Everything but `file_shape` and `content` is listed by the network's axes.
struct CaseGrid {
  Int3 file_shape{};
  Box content;         // The part of the file that the network sees. The rest is background.
  Int3 axes{0, 1, 2};  // The network's axis a runs along the file's axis axes[a].
  std::array<bool, 3> flipped{};
  std::array<bool, 3> nearest{};  // Slices so thick that they are not interpolated.
  Int3 shape{};
  Interpolation interpolation = Interpolation::smoothed;
  Double3 step{1, 1, 1};  // Between the network's voxels, in the file's. For anchored interpolation only.

  int64_t content_size(int axis) const { return content.size()[axes[axis]]; }
  bool resampled(int axis) const { return shape[axis] != content_size(axis) || step[axis] != 1; }

  /// The network's voxels on its `axis` that give the voxel at `file_index` on the file's axes[axis], which
  /// lies in `content`. Without resampling, `weight` is 0 and `second` is `first`.
  Blend to_network(int axis, int64_t file_index) const;
  /// The content's voxels, counted in the network's direction, that give the network's voxel `index`.
  Blend to_content(int axis, int64_t index) const;
};

/// What the voxels, and not the header, say of how a case is to be laid out.
struct Appearance {
  Box content;  // What cropping keeps. If empty, all.
  Double3 spacing{1, 1, 1};
};
Appearance appearance_of(const ImageStatistics& statistics, const Preprocessing& preprocessing);

/// The file's axis along which thick slices are stacked, if it has any.
std::optional<int> thick_file_axis(const io::Geometry& geometry, const Appearance& appearance);

/// The grid before resampling.
CaseGrid orient_grid(const Int3& file_shape, const io::Geometry& geometry, const Appearance& appearance,
                     const Preprocessing& preprocessing);
/// A file's spacing along the network's axes, in `unit`. An unknown unit is taken to be that one.
std::optional<Double3> network_spacing(const io::Geometry& geometry, const CaseGrid& grid,
                                       io::LengthUnit unit);

/// Throws InputError, naming `origin`, if that would resample by more than `max_resampling` on every axis.
CaseGrid make_grid(const Int3& file_shape, const io::Geometry& geometry, const Appearance& appearance,
                   const Preprocessing& preprocessing, const std::string& origin,
                   const char* remedy = "Correct the header, or give --spacing");

}  // namespace shardseg::data
