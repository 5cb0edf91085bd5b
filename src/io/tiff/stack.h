#pragma once

#include "io/axes.h"
#include "io/tiff/file.h"

namespace shardseg::io::tiff {

// How a `native_header` starts.
constexpr std::string_view kNativeOme = "tiff-ome/1:";
constexpr std::string_view kNativePlain = "tiff/1:";          // Then the two resolutions and their unit.
constexpr std::string_view kNativeSlices = "tiff-slices/1:";  // Then the files' names, with '/' between.

/// Says that planes of a stack lie in consecutive pages of a file.
struct PlaneRun {
  std::string file;  // Empty for the file that says so.
  int64_t first_page = 0;
  int64_t first_plane = 0;
  int64_t count = 0;
};

/// What a first page's description says about the others.
struct Description {
  std::vector<StoredAxis> axes;  // Over the planes, fastest first. Empty for a plain stack.
  std::vector<PlaneRun> runs;    // Empty where the planes are the pages, in order.
  Geometry geometry;
  bool depth_spacing_given = false;
  bool maybe_contiguous = false;  // All planes may follow the first page, without pages of their own.
  double slope = 1;
  double intercept = 0;
  std::string native_header;
};

std::optional<Description> describe_imagej(const File& file, std::string_view text);
std::optional<Description> describe_ome(const File& file, std::string_view text, int64_t samples);
std::optional<Description> describe_shaped(std::string_view text, const PageFormat& format);

std::string imagej_text(const VolumeInfo& info);
/// For planes in the order of channel, then depth.
std::string ome_text(const VolumeInfo& info);

struct Plane {
  size_t file = 0;
  uint64_t page_offset = 0;
};

/// A volume as planes, which may lie in several files.
struct Stack {
  Description description;
  PageFormat format;
  Int3 block{};
  std::vector<fs::path> files;
  std::vector<Plane> planes;
  std::optional<int64_t> contiguous_at;  // Takes the place of `planes`.
  bool big_endian = false;
  int64_t largest_block_pixels = 0;  // Of any page.

  /// Fastest first, with the samples of a pixel.
  std::vector<StoredAxis> axes() const;
};

/// Checks every page, and reads no voxel.
Stack scan_stack(const fs::path& path);
std::unique_ptr<VolumeReader> open_stack(const fs::path& path, Stack stack);

}  // namespace shardseg::io::tiff
