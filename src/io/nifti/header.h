#pragma once

#include <nifti2_io.h>

#include "core/files.h"
#include "core/text.h"
#include "io/volume.h"

namespace shardseg::io::nifti {

/// NIfTI-2's fields hold all that NIfTI-1's can. `sizeof_hdr` keeps the version.
using Header = nifti_2_header;

/// Starts a `native_header`, before the bytes of a Header.
constexpr std::string_view kNativeTag = "nifti/1:";

/// Copies the fields that say where the voxels lie and how they are stored, between the two versions.
template <class From, class To>
void copy_fields(const From& from, To& to) {
  for (int i = 0; i < 8; ++i) {
    to.dim[i] = from.dim[i];
    to.pixdim[i] = from.pixdim[i];
  }
  for (int i = 0; i < 4; ++i) {
    to.srow_x[i] = from.srow_x[i];
    to.srow_y[i] = from.srow_y[i];
    to.srow_z[i] = from.srow_z[i];
  }
  to.sizeof_hdr = from.sizeof_hdr;
  to.datatype = from.datatype;
  to.bitpix = from.bitpix;
  to.scl_slope = from.scl_slope;
  to.scl_inter = from.scl_inter;
  to.intent_code = from.intent_code;
  to.xyzt_units = from.xyzt_units;
  to.dim_info = from.dim_info;
  to.qform_code = from.qform_code;
  to.sform_code = from.sform_code;
  to.quatern_b = from.quatern_b;
  to.quatern_c = from.quatern_c;
  to.quatern_d = from.quatern_d;
  to.qoffset_x = from.qoffset_x;
  to.qoffset_y = from.qoffset_y;
  to.qoffset_z = from.qoffset_z;
}

/// A header in ".hdr", and the voxels in ".img".
inline bool is_pair(const fs::path& path) { return lowercase(path.extension().string()) == ".hdr"; }

/// Zero where NIfTI has no such type.
int16_t type_code(SampleType type);

Geometry geometry_of(const Header& header);
/// Fills pixdim, the unit, the qform and the sform.
void set_geometry(Header& header, const Geometry& geometry);

}  // namespace shardseg::io::nifti
