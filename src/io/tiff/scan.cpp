// Finds the page of every plane.
#include <set>

#include "io/checks.h"
#include "io/folders.h"
#include "io/tiff/stack.h"

namespace shardseg::io::tiff {
namespace {

bool is_thumbnail(const File& file) {
  return (file.field<uint32_t>(TIFFTAG_SUBFILETYPE, 0) & FILETYPE_REDUCEDIMAGE) != 0;
}

/// The offset of each page, or 0 for one that differs from the stack's format.
std::vector<uint64_t> scan_pages(const File& file, Stack& stack, bool keep_thumbnails) {
  const PageFormat& format = stack.format;
  std::vector<uint64_t> offsets;
  while (true) {
    if (offsets.empty() || !is_thumbnail(file)) {
      const Page page = current_page(file);
      if (page.format == format) {
        check_blocks(file, page);
        stack.largest_block_pixels = std::max(stack.largest_block_pixels, product(page.block));
      }
      offsets.push_back(page.format == format ? TIFFCurrentDirOffset(file.handle()) : 0);
    } else if (keep_thumbnails) {
      offsets.push_back(0);
    }
    if (TIFFLastDirectory(file.handle()) != 0) return offsets;
    file.check(TIFFReadDirectory(file.handle()) != 0);
  }
}

Description describe(const File& file, const PageFormat& format) {
  const char* text = file.field<const char*>(TIFFTAG_IMAGEDESCRIPTION, "");
  std::optional<Description> found = describe_imagej(file, text);
  if (!found) found = describe_ome(file, text, format.samples);
  if (!found) found = describe_shaped(text, format);
  return found.value_or(Description{});
}

/// Programs differ in the tags by which they place an image, so a result gets all of them back.
NativeFields native_fields(const File& file, const Description& description) {
  NativeFields native;
  native.set("kind", description.kind);
  native.set("calibration", description.calibration);
  native.set("resolution", fmt::format("{} {} {}", file.field<float>(TIFFTAG_XRESOLUTION, 1),
                                       file.field<float>(TIFFTAG_YRESOLUTION, 1),
                                       file.field<uint16_t>(TIFFTAG_RESOLUTIONUNIT, RESUNIT_NONE)));
  native.set("orientation", std::to_string(file.field<uint16_t>(TIFFTAG_ORIENTATION, ORIENTATION_TOPLEFT)));
  return native;
}

void place_planes(Stack& stack, int64_t count, std::vector<uint64_t> first_pages) {
  const fs::path path = stack.files[0];
  std::vector<PlaneRun> runs = stack.description.runs;
  if (runs.empty()) runs.push_back({.count = count});
  std::stable_sort(runs.begin(), runs.end(), [](auto& a, auto& b) { return a.first_plane < b.first_plane; });

  std::map<std::string, size_t> numbers{{"", 0}};
  std::vector<std::vector<uint64_t>> pages{std::move(first_pages)};
  std::set<std::pair<size_t, int64_t>> used;
  for (const PlaneRun& run : runs) {
    const size_t file = numbers.emplace(run.file, numbers.size()).first->second;
    if (file == pages.size()) {
      stack.files.push_back(path.parent_path() / run.file);
      if (!is_file(stack.files.back())) {
        refuse("{} is one of a set, and {} is missing. Put that beside it.", path.string(),
               run.file.substr(0, 300));
      }
      pages.push_back(scan_pages(File(stack.files.back()), stack, true));
    }
    if (run.first_plane != std::ssize(stack.planes)) break;
    const int64_t length =
        std::min({run.count, count - run.first_plane, std::ssize(pages[file]) - run.first_page});
    for (int64_t page = run.first_page; page < run.first_page + length; ++page) {
      if (pages[file][page] == 0) {
        refuse("Page {} of {} differs from the first in size or type. Export a stack of equal pages.",
               page + 1, stack.files[file].string());
      }
      if (!used.emplace(file, page).second) refuse_damaged(path, "its OME-XML lists a page twice");
      stack.planes.push_back({file, pages[file][page]});
    }
  }
  if (std::ssize(stack.planes) < count) {
    refuse("{} is cut short: it should hold {} planes, and holds {}. Copy or export it again.", path.string(),
           count, stack.planes.size());
  }
}

}  // namespace

std::vector<StoredAxis> Stack::axes() const {
  std::vector<StoredAxis> all{
      {samples_are_depth ? StoredAxis::depth : StoredAxis::channel, format.samples, ExtraAxis::colours},
      {StoredAxis::width, format.width},
      {StoredAxis::height, format.height}};
  if (!samples_are_depth) all.insert(all.end(), description.axes.begin(), description.axes.end());
  return all;
}

Stack scan_stack(const fs::path& path) {
  const File file(path);
  const Page first = current_page(file);
  Stack stack{describe(file, first.format), first.format, first.block, {path}};
  const bool plain_bytes = file.field<uint16_t>(TIFFTAG_COMPRESSION, COMPRESSION_NONE) == COMPRESSION_NONE &&
                           !first.tiled && first.block_samples() == first.format.samples &&
                           first.format.bits % 8 == 0;
  stack.native = native_fields(file, stack.description);
  const bool in_colour_planes = stack.description.axes.empty() && is_stack_in_colour_planes(file, first);
  std::vector<uint64_t> pages = scan_pages(file, stack, !stack.description.runs.empty());
  if (stack.description.axes.empty()) stack.description.axes = {{StoredAxis::depth, std::ssize(pages)}};
  stack.samples_are_depth = in_colour_planes && pages.size() == 1;
  if (stack.samples_are_depth && first.format.samples == 3) {
    stack.doubts.push_back(
        {"slices as colours",
         fmt::format("{} holds three planes that tifffile marked as RGB, as it does with any three "
                     "slices. They are read as slices. If they are colours, save them as [H, W, 3].",
                     path.string())});
  }

  VolumeInfo info;
  set_size(path, stack.axes(), info);
  const int64_t planes = info.shape[0] * info.channels / stack.format.samples;
  // ImageJ writes stacks over 4 GB this way.
  if (stack.description.maybe_contiguous && plain_bytes && planes > 1 &&
      TIFFCurrentDirOffset(file.handle()) == pages[0]) {
    stack.contiguous_at = static_cast<int64_t>(TIFFGetStrileOffset(file.handle(), 0));
    stack.big_endian = TIFFIsBigEndian(file.handle()) != 0;
  } else {
    place_planes(stack, planes, std::move(pages));
  }
  return stack;
}

}  // namespace shardseg::io::tiff
