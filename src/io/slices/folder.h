#pragma once

#include <string_view>
#include <vector>

#include "core/files.h"

// A folder with a file for each slice.
namespace shardseg::io {

/// Starts the `native_header` of TIFF and PNG slices. Its fields are "names", "ending", and the first
/// slice's.
constexpr std::string_view kSlicesTag = "slices/2:";

struct SliceFiles {
  enum Kind : uint8_t { none, tiff, dicom, png };

  Kind kind = none;             // Of several, the first in that order.
  std::vector<fs::path> files;  // In natural order.
  bool beside_volumes = false;  // The folder also holds files of other formats, which are volumes themselves.
};

SliceFiles slice_files(const fs::path& folder);
/// Scanners name their files by numbers or identifiers, with no ending.
bool has_dicom_mark(const fs::path& path);

/// Beside volumes of other formats, PNG and DICOM files are previews and sources, and no cases. Removes them.
void drop_stray_slices(std::vector<fs::path>& volumes);

}  // namespace shardseg::io
