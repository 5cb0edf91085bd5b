#pragma once

#include <array>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "shardseg/box.h"

namespace shardseg::io {

enum class SampleType : uint8_t {
  uint8,
  int8,
  uint16,
  int16,
  uint32,
  int32,
  uint64,
  int64,
  float16,
  float32,
  float64
};

enum class LengthUnit : uint8_t { unknown, angstrom, nanometre, micrometre, millimetre, centimetre, metre };

struct Geometry {
  std::optional<Double3> spacing;  // [D, H, W] in `unit`. Empty where the file leaves it unset.
  LengthUnit unit = LengthUnit::unknown;
  /// Unit vectors of the D, H and W axes in right-anterior-superior space, where the file has an orientation.
  std::optional<std::array<Double3, 3>> direction;
  Double3 origin{};  // Of the first voxel, as (x, y, z) in `unit`.

  bool operator==(const Geometry&) const = default;
};

/// What a file says that its values beside D, H and W are. Readers hand all of them over as channels.
enum class ExtraAxis : uint8_t { unnamed, channels, colours, layers, time };

/// One structure of a 3D Slicer segmentation: the voxels that hold `value` in the channel `layer`.
struct Segment {
  std::string name;
  int64_t value = 1;
  int64_t layer = 0;

  bool operator==(const Segment&) const = default;
};

/// Something in a file that the user should hear of, though it can be read.
struct Doubt {
  std::string kind;  // The same in all files that have it, such as "uneven gaps".
  std::string text;  // Whole sentences: the file, the cause, what was done, and the remedy.
};

struct VolumeInfo {
  Int3 shape{};
  int64_t channels = 1;
  SampleType type = SampleType::float32;
  Geometry geometry;
  /// What the format needs to write the same header again: bytes, not text. Other formats ignore it, and a
  /// changed `geometry` overrules it.
  std::string native_header;
  /// Unnamed for one channel. Of several such axes, the one that is listed last in ExtraAxis.
  ExtraAxis extra_axis = ExtraAxis::unnamed;
  std::vector<Segment> segments;
  /// Where a segmentation's first voxel lies in the image that it was drawn on, as [D, H, W].
  std::optional<Int3> extent_offset;
  /// For a file that calibrates only some axes, and so has no `geometry.spacing`. The others' spacing is 0.
  std::optional<Geometry> partial_geometry;
  /// Readers print nothing. Whoever opens a user's file passes these on.
  std::vector<Doubt> doubts;
};

/// What a reader needs for the blocks that it unpacks. All are 0 for a file that has none.
struct BlockMemory {
  int64_t least = 0;
  // On top of that, so that no block is unpacked again: in one sweep along D, and in any number of them.
  int64_t for_a_sweep = 0;
  int64_t for_all = 0;

  /// The most of `allowed` that is of use.
  int64_t extra_within(int64_t allowed) const {
    return for_all <= allowed ? for_all : std::min(for_a_sweep, allowed);
  }
};

/// What `read_ids` meets in place of a whole number. Its caller knows which file to name.
struct NotWhole {
  double value;
};

/// Reads boxes of one file, in memory that does not grow with the volume. One thread uses it at a time.
class VolumeReader {
 public:
  virtual ~VolumeReader() = default;
  virtual const VolumeInfo& info() const = 0;
  /// Fills `values` with the box, W fastest, with the file's own value scaling applied.
  virtual void read(const Box& box, int64_t channel, float* values) = 0;
  /// The same without rounding, bit for bit: unsigned values from 2^63 on come out negative. Throws NotWhole.
  /// A reader whose values fit a float need not override it.
  virtual void read_ids(const Box& box, int64_t channel, int64_t* ids);
  /// The size of the blocks that are unpacked as a whole. Boxes on their grid are the quickest to read.
  virtual Int3 block_size() const { return {1, 1, 1}; }
  virtual BlockMemory block_memory() const { return {}; }
  /// Every file that holds a part of the volume, in a fixed order: a header and its data, slices, chunks.
  virtual std::vector<std::filesystem::path> files() const { return {}; }
  /// The folder or URL of its chunks, for Zarr and N5.
  virtual std::filesystem::path storage() const { return {}; }

  /// What a chunk holds that was never written. Empty for a format that stores every voxel.
  virtual std::optional<float> fill() const { return std::nullopt; }
  /// For each box, whether any of its chunks was written. It reads none.
  virtual std::vector<bool> stores(const std::vector<Box>& boxes) {
    return std::vector<bool>(boxes.size(), true);
  }
};

/// Takes the voxels once, in order: channel, D, H, W. Nothing appears under the file's name before `commit`.
class VolumeWriter {
 public:
  virtual ~VolumeWriter() = default;
  /// The next `rows` rows of W values, converted to the volume's type.
  virtual void append(const float* values, int64_t rows) = 0;
  /// For whole numbers past 2^24.
  virtual void append(const double* values, int64_t rows) = 0;
  virtual void commit() = 0;
};

/// Throws InputError for a file that is missing, damaged or no volume. The path may go on inside a container,
/// as in "scan.h5/volumes/raw". A container or group alone stands for its one array, or its `image` or `raw`.
std::unique_ptr<VolumeReader> open_volume(const std::filesystem::path& path);
/// The ending picks the format. A type that it lacks is widened. A name without an ending becomes a folder of
/// slices or a Zarr store, if `info` came from one.
std::unique_ptr<VolumeWriter> create_volume(const std::filesystem::path& path, const VolumeInfo& info);

/// The ending that marks a volume, as it is spelt in the name: ".nii.gz" or ".MRC". Empty for other files.
std::string volume_ending(const std::filesystem::path& path);
/// The ending of a result for this volume: its own, its container's for HDF5 and N5, or ".nii.gz" for DICOM.
/// Empty where the result is a folder of slices, or a Zarr store without an ending.
std::string result_ending(const std::filesystem::path& path);
/// Throws InputError unless volumes with this ending can be written.
void require_writable_ending(const std::string& ending);
/// Whether the folder holds a DICOM series, or two or more single-plane TIFF or PNG files, which
/// `open_volume` reads as one volume.
bool is_slice_folder(const std::filesystem::path& path);
/// Whether the folder holds one Zarr array or OME-Zarr image, whatever its name.
bool is_zarr_image(const std::filesystem::path& path);

/// Whether this is an HDF5 file, or an N5 or Zarr group.
bool is_container(const std::filesystem::path& path);
/// The inner paths of its images and labels, sorted: `container / name` opens each. A multiscale group counts
/// once. Planes count only where there is no array of three axes. Throws InputError if it is damaged.
std::vector<std::string> arrays_in(const std::filesystem::path& container);

struct InnerPath {
  std::filesystem::path container;
  std::string inner;
};
/// "scan.h5" and "volumes/raw" for "scan.h5/volumes/raw". Empty unless the path goes on inside an HDF5 file,
/// or a folder that ends in ".n5" or ".zarr". No file has the name of a path inside HDF5, so ask the file
/// system about its container.
std::optional<InnerPath> inside_container(const std::filesystem::path& path);

/// The smallest type that holds the labels [lowest, highest], and that other readers of this format agree on.
SampleType label_type(const std::filesystem::path& path, int64_t lowest, int64_t highest);
/// The highest id that a file of this name can hold exactly.
int64_t highest_id(const std::filesystem::path& path);
/// "uint8", as NumPy spells it.
std::string to_string(SampleType type);
/// In the plural: "channels", "colour planes", "layers" or "time points".
std::string to_string(ExtraAxis axis);
/// "mm", or "unknown".
std::string to_string(LengthUnit unit);
/// "[2.5, 0.8, 0.8] mm". An unknown unit is left out.
std::string lengths_text(const Double3& lengths, LengthUnit unit = LengthUnit::unknown);

}  // namespace shardseg::io
