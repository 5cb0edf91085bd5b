#include "io/mrc/header.h"

#include "io/geometry.h"

namespace shardseg::io::mrc {
namespace {

constexpr std::array<int32_t, 3> kPlainAxes{1, 2, 3};

}  // namespace

bool has_axis_order(const Header& header) {
  return std::is_permutation(header.axes.begin(), header.axes.end(), kPlainAxes.begin());
}

int32_t volume_count(const Header& header) {
  constexpr int32_t kLastVolumeStack = 630;
  const int32_t depth = header.sampling[2];
  const bool stack = header.space_group >= kVolumeStack && header.space_group <= kLastVolumeStack;
  return stack && depth > 0 && header.size[2] >= depth && header.size[2] % depth == 0 ? header.size[2] / depth
                                                                                      : 1;
}

Geometry geometry_of(const Header& header) {
  const auto axes = has_axis_order(header) ? header.axes : kPlainAxes;
  Double3 spacing{};
  Double3 start{};
  Steps direction{};
  for (int axis = 0; axis < 3; ++axis) {
    const int world = axes[2 - axis] - 1;
    const int32_t voxels = header.sampling[world] > 0 ? header.sampling[world] : header.size[2 - axis];
    spacing[axis] = double{header.cell[world]} / voxels;
    start[world] = header.start[2 - axis] * spacing[axis];
    direction[axis][world] = 1;
  }
  if (header.size[2] == 1 && spacing[0] == 0) spacing[0] = spacing[2];

  Geometry geometry{valid_spacing(spacing), LengthUnit::angstrom};
  if (axes != kPlainAxes) geometry.direction = direction;
  // Maps place themselves by one of two fields.
  const Double3 origin{header.origin[0], header.origin[1], header.origin[2]};
  geometry.origin = valid_origin(origin == Double3{} ? start : origin);
  return geometry;
}

void set_geometry(Header& header, const VolumeInfo& info) {
  const Geometry geometry = in_unit(info.geometry, LengthUnit::angstrom);
  const Steps direction = geometry.direction.value_or(kPlainDirection);
  header.axes = {};
  for (int axis = 0; axis < 3; ++axis) {
    for (int world = 0; world < 3; ++world) {
      if (direction[axis][world] > 1 - 1e-6) header.axes[2 - axis] = world + 1;
    }
  }
  if (!has_axis_order(header)) header.axes = kPlainAxes;
  for (int axis = 0; axis < 3; ++axis) {
    const int world = header.axes[2 - axis] - 1;
    const double spacing = geometry.spacing ? (*geometry.spacing)[axis] : 0;
    header.sampling[world] = static_cast<int32_t>(info.shape[axis]);
    header.cell[world] = static_cast<float>(spacing * header.sampling[world]);
    header.origin[world] = static_cast<float>(geometry.origin[world]);
  }
  header.angles = {90, 90, 90};
  header.space_group = 1;
}

}  // namespace shardseg::io::mrc
