#pragma once

#include "io/axes.h"
#include "io/native.h"
#include "io/tiff/file.h"

namespace shardseg::io::tiff {

/// Starts a `native_header`. Its fields are "kind", "resolution", "orientation" and ImageJ's "calibration".
constexpr std::string_view kNativeTag = "tiff/2:";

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
  std::optional<Geometry> partial_geometry;
  bool depth_spacing_given = false;
  bool maybe_contiguous = false;  // All planes may follow the first page, without pages of their own.
  double slope = 1;
  double intercept = 0;
  std::string kind = "plain";  // Or "imagej" or "ome".
  std::string calibration;     // ImageJ's lines that place the image.
};

std::optional<Description> describe_imagej(const File& file, std::string_view text);
std::optional<Description> describe_ome(const File& file, std::string_view text, int64_t samples);
std::optional<Description> describe_shaped(std::string_view text, const PageFormat& format);
/// Whether tifffile was given this page's planes as a stack. It takes three or four slices for colours.
bool is_stack_in_colour_planes(const File& file, const Page& page);

/// With the lines of `calibration`, or else with those that `info` calls for.
std::string imagej_text(const VolumeInfo& info, const std::optional<std::string>& calibration);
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
  bool samples_are_depth = false;
  std::string_view native_tag = kNativeTag;
  NativeFields native;
  std::vector<Doubt> doubts;

  /// Fastest first, with the samples of a pixel.
  std::vector<StoredAxis> axes() const;
};

/// What is known of the geometry. Its spacing may be 0 on some axes.
inline const Geometry& known_geometry(const VolumeInfo& info) {
  return !info.geometry.spacing && info.partial_geometry ? *info.partial_geometry : info.geometry;
}

/// Checks every page, and reads no voxel.
Stack scan_stack(const fs::path& path);
std::unique_ptr<VolumeReader> open_stack(const fs::path& path, Stack stack);

}  // namespace shardseg::io::tiff
