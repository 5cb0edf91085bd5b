#include "io/nifti/header.h"

#include <cmath>

#include "io/geometry.h"

namespace shardseg::io::nifti {
namespace {

void take_affine(Geometry& geometry, const nifti_dmat44& affine) {
  Steps steps{};
  for (int axis = 0; axis < 3; ++axis) {
    for (int c = 0; c < 3; ++c) steps[axis][c] = affine.m[c][2 - axis];
  }
  set_steps(geometry, steps);
  if (geometry.direction) geometry.origin = valid_origin({affine.m[0][3], affine.m[1][3], affine.m[2][3]});
}

}  // namespace

int16_t type_code(SampleType type) {
  constexpr std::array<int16_t, 11> kCodes{DT_UINT8,  DT_INT8,  DT_UINT16, DT_INT16,   DT_UINT32, DT_INT32,
                                           DT_UINT64, DT_INT64, 0,         DT_FLOAT32, DT_FLOAT64};
  return kCodes[static_cast<size_t>(type)];
}

Geometry geometry_of(const Header& header) {
  Double3 spacing{};
  for (int axis = 0; axis < 3; ++axis) {
    spacing[axis] = std::abs(header.pixdim[3 - axis]);
    if (3 - axis > header.dim[0] && !(spacing[axis] > 0)) spacing[axis] = 1;
  }

  Geometry geometry;
  if (header.sform_code > 0) {
    nifti_dmat44 affine{};
    for (int i = 0; i < 4; ++i) {
      affine.m[0][i] = header.srow_x[i];
      affine.m[1][i] = header.srow_y[i];
      affine.m[2][i] = header.srow_z[i];
    }
    take_affine(geometry, affine);
  }
  if (header.qform_code > 0 && !geometry.direction) {
    take_affine(geometry, nifti_quatern_to_dmat44(header.quatern_b, header.quatern_c, header.quatern_d,
                                                  header.qoffset_x, header.qoffset_y, header.qoffset_z, 1, 1,
                                                  1, header.pixdim[0] < 0 ? -1 : 1));
    geometry.spacing.reset();
  }
  if (valid_spacing(spacing)) geometry.spacing = spacing;

  const int unit = XYZT_TO_SPACE(header.xyzt_units);
  if (unit == NIFTI_UNITS_METER) geometry.unit = LengthUnit::metre;
  if (unit == NIFTI_UNITS_MM) geometry.unit = LengthUnit::millimetre;
  if (unit == NIFTI_UNITS_MICRON) geometry.unit = LengthUnit::micrometre;
  return geometry;
}

void set_geometry(Header& header, const Geometry& given) {
  Geometry geometry = given;
  if (given.unit == LengthUnit::metre) {
    header.xyzt_units = NIFTI_UNITS_METER;
  } else if (given.unit >= LengthUnit::millimetre) {
    header.xyzt_units = NIFTI_UNITS_MM;
    geometry = in_unit(given, LengthUnit::millimetre);
  } else if (given.unit != LengthUnit::unknown) {
    header.xyzt_units = NIFTI_UNITS_MICRON;
    geometry = in_unit(given, LengthUnit::micrometre);
  }
  for (int i = 0; i < 8; ++i) header.pixdim[i] = 1;
  for (int axis = 0; axis < 3; ++axis)
    header.pixdim[3 - axis] = geometry.spacing ? (*geometry.spacing)[axis] : 0;

  // Without an affine, other readers would take the first axis as mirrored.
  if (!geometry.direction && !geometry.spacing) return;
  const Steps steps = steps_of(geometry);
  nifti_dmat44 affine{};
  for (int c = 0; c < 3; ++c) {
    for (int axis = 0; axis < 3; ++axis) affine.m[c][2 - axis] = steps[axis][c];
    affine.m[c][3] = geometry.origin[c];
  }
  for (int i = 0; i < 4; ++i) {
    header.srow_x[i] = affine.m[0][i];
    header.srow_y[i] = affine.m[1][i];
    header.srow_z[i] = affine.m[2][i];
  }
  Double3 turn{};
  double handedness = 1;
  nifti_dmat44_to_quatern(affine, &turn[0], &turn[1], &turn[2], nullptr, nullptr, nullptr, nullptr, nullptr,
                          nullptr, &handedness);
  header.quatern_b = turn[0];
  header.quatern_c = turn[1];
  header.quatern_d = turn[2];
  header.qoffset_x = geometry.origin[0];
  header.qoffset_y = geometry.origin[1];
  header.qoffset_z = geometry.origin[2];
  header.pixdim[0] = handedness;
  header.qform_code = header.sform_code = NIFTI_XFORM_SCANNER_ANAT;
}

}  // namespace shardseg::io::nifti
