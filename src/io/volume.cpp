#include "io/volume.h"

#include "core/text.h"
#include "io/checks.h"
#include "io/formats.h"
#include "io/zarr/array.h"

namespace shardseg::io {
namespace {

struct Format {
  std::vector<std::string> endings;  // Where one ends with another, the longer comes first.
  std::unique_ptr<VolumeReader> (*open)(const fs::path&);
  std::unique_ptr<VolumeWriter> (*create)(const fs::path&, VolumeInfo);
};

const std::vector<Format>& formats() {
  static const std::vector<Format> all{
      {{".nii", ".nii.gz", ".nii.bz2", ".hdr"}, open_nifti, create_nifti},
      {{".mrc", ".map", ".rec", ".mrc.gz", ".map.gz", ".rec.gz", ".mrc.bz2", ".map.bz2", ".rec.bz2"},
       open_mrc,
       create_mrc},
      {{".nrrd", ".nhdr"}, open_nrrd, create_nrrd},
      {{".ome.tif", ".ome.tiff", ".ome.btf", ".tif", ".tiff", ".btf"}, open_tiff, create_tiff},
      {{".npy"}, open_npy, create_npy},
      {{".ome.zarr", ".zarr"}, open_zarr, create_zarr},
  };
  return all;
}

fs::path without_final_slash(const fs::path& path) { return path.has_filename() ? path : path.parent_path(); }

struct Match {
  const Format* format = nullptr;
  std::string ending;
};

Match match(const fs::path& path) {
  const std::string name = without_final_slash(path).filename().string();
  const std::string lower = lowercase(name);
  for (const Format& format : formats()) {
    for (const std::string& ending : format.endings) {
      if (lower.ends_with(ending)) return {&format, name.substr(name.size() - ending.size())};
    }
  }
  return {};
}

[[noreturn]] void refuse_ending(const fs::path& path) {
  std::vector<std::string> endings;
  for (const Format& format : formats()) endings.push_back(join(format.endings));
  refuse("{} does not have the ending of a volume. Use one of: {}.", path.string(), join(endings));
}

}  // namespace

std::unique_ptr<VolumeReader> open_volume(const fs::path& path) {
  const Format* format = match(path).format;
  std::error_code error;
  const bool folder = fs::is_directory(path, error);
  if (error)
    refuse("Cannot read {}: {}. Check the path and its permissions.", path.string(), error.message());
  if (folder && is_zarr(path)) return open_zarr(without_final_slash(path));
  if (folder && (format == nullptr || format->open == open_tiff)) return open_slices(path);
  if (format == nullptr) refuse_ending(path);
  return format->open(without_final_slash(path));
}

std::unique_ptr<VolumeWriter> create_volume(const fs::path& path, const VolumeInfo& info) {
  check_size(path, info);
  const Format* format = match(path).format;
  if (format != nullptr) return format->create(without_final_slash(path), info);
  if (info.native_header.starts_with(zarr::kNativeTag)) return create_zarr(without_final_slash(path), info);
  auto slices = create_slices(without_final_slash(path), info);
  if (!slices) refuse_ending(path);
  return slices;
}

std::string volume_ending(const fs::path& path) { return match(path).ending; }

SampleType label_type(const fs::path& path, int64_t lowest, int64_t highest) {
  const Format* format = match(path).format;
  const bool signed_bytes = format != nullptr && format->open == open_mrc;
  if (signed_bytes && lowest >= 0 && highest <= INT8_MAX) return SampleType::int8;
  if (!signed_bytes && lowest >= 0 && highest <= UINT8_MAX) return SampleType::uint8;
  if (lowest >= INT16_MIN && highest <= INT16_MAX) return SampleType::int16;
  if (lowest >= 0 && highest <= UINT16_MAX) return SampleType::uint16;
  return lowest >= INT32_MIN && highest <= INT32_MAX ? SampleType::int32 : SampleType::int64;
}

}  // namespace shardseg::io
