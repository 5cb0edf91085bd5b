#include "io/slices/folder.h"

#include "core/fail.h"
#include "core/text.h"
#include "io/folders.h"
#include "io/formats.h"
#include "io/native.h"

namespace shardseg::io {
namespace {

SliceFiles::Kind kind_by_ending(const fs::path& path) {
  const std::string ending = lowercase(path.extension().string());
  if (ending == ".tif" || ending == ".tiff") return SliceFiles::tiff;
  if (ending == ".dcm" || ending == ".ima") return SliceFiles::dicom;
  return ending == ".png" ? SliceFiles::png : SliceFiles::none;
}

}  // namespace

bool has_dicom_mark(const fs::path& path) {
  constexpr size_t kPreamble = 128;
  try {
    const std::string head = read_head(path, kPreamble + 4);
    return head.size() > kPreamble && head.substr(kPreamble) == "DICM" &&
           lowercase(path.filename().string()) != "dicomdir";
  } catch (const InputError&) {
    return false;
  }
}

SliceFiles slice_files(const fs::path& folder) {
  const std::vector<fs::path> all = list_folder(folder);
  for (const SliceFiles::Kind kind : {SliceFiles::tiff, SliceFiles::dicom, SliceFiles::png}) {
    SliceFiles found{kind};
    for (const fs::path& path : all) {
      const bool unknown = volume_ending(path).empty();
      const bool fits =
          kind_by_ending(path) == kind || (kind == SliceFiles::dicom && unknown && has_dicom_mark(path));
      if (fits && (kind == SliceFiles::tiff || is_file(path) || fs::is_symlink(path))) {
        found.files.push_back(path);
      } else if (!unknown && kind_by_ending(path) == SliceFiles::none) {
        found.beside_volumes = true;
      }
    }
    if (!found.files.empty()) return found;
  }
  return {};
}

void drop_stray_slices(std::vector<fs::path>& volumes) {
  const auto is_stray = [](const fs::path& path) {
    return kind_by_ending(path) > SliceFiles::tiff && is_file(path);
  };
  if (!std::all_of(volumes.begin(), volumes.end(), is_stray)) std::erase_if(volumes, is_stray);
}

std::unique_ptr<VolumeReader> open_slices(const fs::path& folder) {
  const SliceFiles found = slice_files(folder);
  switch (found.kind) {
    case SliceFiles::tiff: return open_tiff_slices(folder, found.files);
    case SliceFiles::dicom: return open_dicom_series(folder, found.files);
    case SliceFiles::png: return open_png_slices(folder, found.files);
    default:
      refuse("{} is a folder without TIFF, PNG or DICOM slices, or Zarr or N5 metadata. Name a volume in it.",
             folder.string());
  }
}

bool is_slice_folder(const fs::path& path) {
  try {
    const SliceFiles found = slice_files(path);
    if (found.kind == SliceFiles::tiff) return are_tiff_slices(path, found.files);
    if (found.beside_volumes) return false;
    return found.kind == SliceFiles::dicom ? are_dicom_slices(found.files) : found.files.size() > 1;
  } catch (const InputError&) {
    return false;  // Opening its files one by one will name the fault.
  }
}

std::unique_ptr<VolumeWriter> create_slices(const fs::path& folder, VolumeInfo info) {
  const std::string ending = NativeFields(kSlicesTag, info).get("ending");
  if (ending.empty()) return nullptr;
  return ending == ".png" && fits_png(info) ? create_png_slices(folder, std::move(info))
                                            : create_tiff_slices(folder, std::move(info));
}

}  // namespace shardseg::io
