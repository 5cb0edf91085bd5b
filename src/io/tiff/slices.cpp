// A folder with one TIFF file for each depth, or for each depth and channel.
#include <utility>

#include "io/checks.h"
#include "io/formats.h"
#include "io/slices/folder.h"
#include "io/slices/names.h"
#include "io/tiff/stack.h"

namespace shardseg::io {
namespace {

bool is_slice(const tiff::Stack& stack) {
  VolumeInfo info;
  set_size(stack.files[0], stack.axes(), info);
  return info.shape[0] == 1 && !stack.contiguous_at;
}

/// In a folder of slices, colour planes are just that.
tiff::Stack scan_slice(const fs::path& file) {
  tiff::Stack stack = tiff::scan_stack(file);
  stack.samples_are_depth = false;
  return stack;
}

}  // namespace

std::unique_ptr<VolumeReader> open_tiff_slices(const fs::path& folder, const std::vector<fs::path>& files) {
  tiff::Stack stack = scan_slice(files[0]);
  // OME-XML that spans several files has said it all.
  if (stack.files.size() > 1) return tiff::open_stack(folder, std::move(stack));
  const auto require_slice = [](const tiff::Stack& slice) {
    if (is_slice(slice) && slice.files.size() == 1) return;
    refuse("{} is a stack, so its folder is not one volume. Name that file itself.", slice.files[0].string());
  };
  require_slice(stack);

  const SliceOrder order = order_slices(folder, files);
  stack = scan_slice(order.files[0]);
  const size_t planes = stack.planes.size();
  stack.files = order.files;
  stack.planes.clear();
  for (size_t i = 0; i < order.files.size(); ++i) {
    const tiff::Stack slice = scan_slice(order.files[i]);
    require_slice(slice);
    if (slice.format != stack.format || slice.planes.size() != planes) {
      refuse(
          "{} differs from {} in size, type or channels. Keep only the slices of one volume in the folder.",
          order.files[i].string(), order.files[0].filename().string());
    }
    for (const tiff::Plane& plane : slice.planes) stack.planes.push_back({i, plane.page_offset});
    stack.largest_block_pixels = std::max(stack.largest_block_pixels, slice.largest_block_pixels);
  }
  tiff::Description& description = stack.description;
  description.axes = {{StoredAxis::channel, static_cast<int64_t>(planes), ExtraAxis::channels}};
  description.axes.insert(description.axes.end(), order.axes.begin(), order.axes.end());
  if (!description.depth_spacing_given && order.axes.back().length > 1 && description.geometry.spacing) {
    description.partial_geometry = std::exchange(description.geometry, {});
    (*description.partial_geometry->spacing)[0] = 0;
  }
  stack.native_tag = kSlicesTag;
  stack.native.set("names", order.names_by_depth());
  stack.native.set("ending", ".tif");
  stack.doubts = order.doubts;
  return tiff::open_stack(folder, std::move(stack));
}

bool are_tiff_slices(const fs::path& folder, const std::vector<fs::path>& files) {
  if (files.size() < 2) return false;
  const tiff::Stack first = tiff::scan_stack(files[0]);
  if (first.files.size() > 1) return first.files.size() == files.size();
  return first.samples_are_depth ? order_slices(folder, files).depth_named : is_slice(first);
}

}  // namespace shardseg::io
