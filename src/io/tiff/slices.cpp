// A folder with one TIFF file for each depth.
#include "core/text.h"
#include "io/checks.h"
#include "io/folders.h"
#include "io/formats.h"
#include "io/tiff/stack.h"

namespace shardseg::io {
namespace {

std::vector<fs::path> slice_files(const fs::path& folder) {
  std::vector<fs::path> files = list_folder(folder);
  std::erase_if(files, [](const fs::path& path) {
    const std::string ending = lowercase(path.extension().string());
    return ending != ".tif" && ending != ".tiff";
  });
  return files;
}

VolumeInfo size_of(const tiff::Stack& stack) {
  VolumeInfo info;
  set_size(stack.files[0], stack.axes(), info);
  return info;
}

bool is_slice(const tiff::Stack& stack) { return size_of(stack).shape[0] == 1 && !stack.contiguous_at; }

}  // namespace

std::unique_ptr<VolumeReader> open_slices(const fs::path& folder) {
  const std::vector<fs::path> files = slice_files(folder);
  if (files.empty())
    refuse("{} is a folder without TIFF slices or Zarr metadata. Name a volume in it.", folder.string());
  tiff::Stack stack = tiff::scan_stack(files[0]);
  // OME-XML that spans several files has said it all.
  if (stack.files.size() > 1) return tiff::open_stack(folder, std::move(stack));

  const size_t planes = stack.planes.size();
  std::vector<std::string> names;
  stack.files = files;
  stack.planes.clear();
  for (const fs::path& file : files) {
    const tiff::Stack slice = tiff::scan_stack(file);
    if (!is_slice(slice) || slice.files.size() > 1) {
      refuse("{} is a stack, so its folder is not one volume. Name that file itself.", file.string());
    }
    if (slice.format != stack.format || slice.planes.size() != planes) {
      refuse(
          "{} differs from {} in size, type or channels. Keep only the slices of one volume in the folder.",
          file.string(), files[0].filename().string());
    }
    for (const tiff::Plane& plane : slice.planes) stack.planes.push_back({names.size(), plane.page_offset});
    stack.largest_block_pixels = std::max(stack.largest_block_pixels, slice.largest_block_pixels);
    names.push_back(file.filename().string());
  }
  tiff::Description& description = stack.description;
  description.axes = {{StoredAxis::channel, static_cast<int64_t>(planes)},
                      {StoredAxis::depth, std::ssize(files)}};
  if (!description.depth_spacing_given) description.geometry = {};
  description.native_header = std::string(tiff::kNativeSlices) + join(names, "/");
  return tiff::open_stack(folder, std::move(stack));
}

bool is_slice_folder(const fs::path& path) {
  try {
    const std::vector<fs::path> files = slice_files(path);
    if (files.size() < 2) return false;
    const tiff::Stack first = tiff::scan_stack(files[0]);
    return first.files.size() > 1 ? first.files.size() == files.size() : is_slice(first);
  } catch (const InputError&) {
    return false;  // Opening its files one by one will name the fault.
  }
}

}  // namespace shardseg::io
