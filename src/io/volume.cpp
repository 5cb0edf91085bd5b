#include "io/volume.h"

#include <unistd.h>

#include "core/text.h"
#include "io/checks.h"
#include "io/folders.h"
#include "io/formats.h"
#include "io/geometry.h"
#include "io/held.h"
#include "io/nrrd/header.h"
#include "io/samples.h"
#include "io/slices/folder.h"
#include "io/url.h"
#include "io/zarr/array.h"

namespace shardseg::io {
namespace {

using Opener = std::unique_ptr<VolumeReader> (*)(const fs::path&);

struct Format {
  std::vector<std::string> endings;  // Where one ends with another, the longer comes first.
  Opener open;
  std::unique_ptr<VolumeWriter> (*create)(const fs::path&, VolumeInfo);
  std::unique_ptr<CellWriter> (*cells)(const fs::path&, VolumeInfo, const CellOptions&) = nullptr;
};

const std::vector<Format>& formats() {
  static const std::vector<Format> all{
      {{".nii", ".nii.gz", ".nii.bz2", ".hdr"}, open_nifti, create_nifti, nifti_cells},
      {{".mrc", ".map", ".rec", ".mrc.gz", ".map.gz", ".rec.gz", ".mrc.bz2", ".map.bz2", ".rec.bz2"},
       open_mrc,
       create_mrc,
       mrc_cells},
      {{".seg.nrrd", ".seg.nhdr", ".nrrd", ".nhdr"}, open_nrrd, create_nrrd},
      {{".ome.tif", ".ome.tiff", ".ome.btf", ".tif", ".tiff", ".btf"}, open_tiff, create_tiff},
      {{".npy"}, open_npy, create_npy, npy_cells},
      {{".ome.zarr", ".zarr"}, open_zarr, create_zarr, zarr_cells},
      {{".h5", ".hdf5", ".hdf"}, open_hdf5, create_hdf5},
      {{".n5"}, open_n5, create_n5, n5_cells},
      {{".mha", ".mhd"}, open_meta, create_meta},
      {{".png"}, open_png, create_png},
      {{".dcm", ".ima"}, open_dicom, nullptr},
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

Opener opener_by_ending(const fs::path& path) {
  const Format* format = match(path).format;
  return format != nullptr ? format->open : nullptr;
}

Opener opener_of_url(const fs::path& url) {
  const auto inside = inside_container(url);
  const Opener named = opener_by_ending(inside ? inside->container : url);
  if (named != nullptr && named != open_zarr && named != open_n5)
    refuse("{} is remote, where only Zarr and N5 can be read. Download it, or convert it.", url.string());
  if (named != open_n5 && is_zarr(url)) return open_zarr;
  if (named == open_n5 || is_n5(url)) return open_n5;
  refuse("{} holds no Zarr or N5 metadata. Check the URL: it must name one volume.", url.string());
}

/// Null for a file whose ending is unknown.
Opener opener_of(const fs::path& path) {
  if (is_url(path)) return opener_of_url(path);
  const auto inside = inside_container(path);
  const Opener around = inside ? opener_by_ending(inside->container) : nullptr;
  if (around == open_hdf5) return open_hdf5;
  const Opener named = opener_by_ending(path);
  std::error_code ignored;
  if (!fs::is_directory(path, ignored)) return named == nullptr && has_dicom_mark(path) ? open_dicom : named;
  if (is_zarr(path)) return open_zarr;
  if (is_n5(path) || (around == open_n5 && named == nullptr)) return open_n5;
  return named == nullptr || named == open_tiff || named == open_png || named == open_dicom ? open_slices
                                                                                            : named;
}

/// Places a volume of another format where viewers show the original.
VolumeInfo adapted(VolumeInfo info, const Format& target) {
  if (info.partial_geometry && !info.geometry.spacing && target.open != open_tiff) {
    info.geometry = *info.partial_geometry;
    std::replace(info.geometry.spacing->begin(), info.geometry.spacing->end(), 0.0, 1.0);
  }
  if ((target.open == open_nifti || target.open == open_meta) && nrrd::lies_in_unnamed_space(info))
    info.geometry = across_lps(info.geometry);
  return info;
}

}  // namespace

void VolumeReader::read_ids(const Box& box, int64_t channel, int64_t* ids) {
  std::vector<float> values(box.voxels());
  read(box, channel, values.data());
  std::ranges::transform(values, ids, whole_id);
}

std::optional<InnerPath> inside_container(const fs::path& given) {
  if (is_held(given)) return std::nullopt;
  const fs::path path = without_final_slash(given);
  for (fs::path above = path.parent_path(); above.has_relative_path(); above = above.parent_path()) {
    const Opener open = opener_by_ending(above);
    if (open == open_hdf5 ? !is_file(above) : open != open_n5 && open != open_zarr) continue;
    const fs::path inner = path.lexically_relative(above);
    if (*inner.begin() != "..") return InnerPath{above, inner.string()};
  }
  return std::nullopt;
}

bool is_container(const fs::path& given) {
  const fs::path path = without_final_slash(given);
  const Opener open = opener_of(path);
  if (open == open_hdf5) return is_file(path);
  std::error_code ignored;
  if ((open != open_zarr && open != open_n5) || !(is_url(path) || fs::is_directory(path, ignored)))
    return false;
  return open == open_zarr ? is_zarr_group(path) : !is_n5_array(path);
}

std::vector<std::string> arrays_in(const fs::path& container) {
  const fs::path path = without_final_slash(container);
  const Opener open = opener_of(path);
  if (open != open_hdf5 && !is_container(path)) return {};
  return image_names(open == open_hdf5 ? list_hdf5(path) : open == open_n5 ? list_n5(path) : list_zarr(path));
}

std::unique_ptr<VolumeReader> open_volume(const fs::path& given) {
  if (is_held(given)) return open_held(given);
  const fs::path path = without_final_slash(given);
  const Opener open = opener_of(path);
  std::error_code error;
  if (open != open_hdf5 && !is_url(path) && !fs::exists(fs::status(path, error))) {
    const auto inside = inside_container(path);
    if (inside && is_container(inside->container)) {
      refuse("{} has no array '{}'. Name one of those that it holds: {}.", inside->container.string(),
             inside->inner, join(arrays_in(inside->container)));
    }
    refuse("Cannot read {}: {}. Check the path and its permissions.", path.string(), error.message());
  }
  if (open == nullptr) refuse_ending(path);
  return open(path);
}

std::unique_ptr<VolumeWriter> create_volume(const fs::path& path, const VolumeInfo& info) {
  check_size(path, info);
  const Format* format = match(path).format;
  if (format != nullptr && format->create == nullptr) require_writable_ending(volume_ending(path));
  if (format != nullptr) return format->create(without_final_slash(path), adapted(info, *format));
  if (info.native_header.starts_with(zarr::kNativeTag)) return create_zarr(without_final_slash(path), info);
  auto slices = create_slices(without_final_slash(path), info);
  if (!slices) refuse_ending(path);
  return slices;
}

std::unique_ptr<CellWriter> open_cell_writer(const fs::path& path, const VolumeInfo& info,
                                             const CellOptions& options) {
  check_size(path, info);
  const Format* format = match(path).format;
  if (format == nullptr)
    return info.native_header.starts_with(zarr::kNativeTag) ? zarr_cells(path, info, options) : nullptr;
  return format->cells != nullptr ? format->cells(path, adapted(info, *format), options) : nullptr;
}

std::string volume_ending(const fs::path& path) { return match(path).ending; }

std::string result_ending(const fs::path& path) {
  if (is_held(path)) return ".npy";
  const Opener open = opener_of(without_final_slash(path));
  const auto inside = inside_container(path);
  if (open == open_n5) return lowercase(volume_ending(path)) == ".n5" ? volume_ending(path) : ".n5";
  const bool listable = open == open_slices && access(path.c_str(), R_OK) == 0;
  if (open == open_dicom || (listable && slice_files(path).kind == SliceFiles::dicom)) return ".nii.gz";
  return volume_ending(open == open_hdf5 && inside ? inside->container : path);
}

void require_writable_ending(const std::string& ending) {
  const Match found = match("volume" + ending);
  if (found.ending == ending && found.format != nullptr && found.format->create != nullptr) return;
  std::vector<std::string> endings;
  for (const Format& format : formats()) {
    if (format.create != nullptr) endings.push_back(join(format.endings));
  }
  refuse("'{}' is no ending of a format that shardseg writes. Use one of: {}.", ending, join(endings));
}

int64_t highest_id(const fs::path& path) {
  const Format* format = match(path).format;
  if (format == nullptr) return INT64_MAX;
  if (format->open == open_png) return UINT16_MAX;
  return format->open == open_mrc ? 1 << 24 : INT64_MAX;
}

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
