#pragma once

#include <tiffio.h>

#include "core/files.h"
#include "io/blocks.h"
#include "io/samples.h"

namespace shardseg::io::tiff {

/// An open libtiff handle, which keeps its messages off the terminal.
class File {
 public:
  /// `mode` is libtiff's. `name` is the path that the user knows.
  File(const fs::path& path, const char* mode, fs::path name);
  explicit File(const fs::path& path) : File(path, "rm", path) {}  // Not mapped: that would count as memory.
  ~File();
  File(const File&) = delete;
  File& operator=(const File&) = delete;

  TIFF* handle() const { return handle_; }
  const fs::path& name() const { return name_; }
  int64_t size() const { return size_; }
  /// Throws with libtiff's last message.
  void check(bool succeeded) const;

  template <class T>
  T field(uint32_t tag, T otherwise) const {
    TIFFGetField(handle_, tag, &otherwise);
    return otherwise;
  }

 private:
  fs::path name_;
  bool writing_;
  int64_t size_ = 0;
  std::string message_;
  TIFF* handle_ = nullptr;
};

/// What the pages of one volume share.
struct PageFormat {
  int64_t height = 0;
  int64_t width = 0;
  int64_t samples = 1;
  int bits = 8;
  SampleType type = SampleType::uint8;

  bool operator==(const PageFormat&) const = default;
};

/// The page that a file stands at, as strips or tiles.
struct Page {
  PageFormat format;
  Int3 block{};  // [1, rows, columns].
  bool tiled = false;
  bool planar = false;  // Each sample has blocks of its own.

  int64_t block_samples() const { return planar ? 1 : format.samples; }
  /// As libtiff hands it over, before samples of odd sizes are widened.
  int64_t packed_row_bytes() const { return ceil_div(block[2] * block_samples() * format.bits, 8); }
};

/// Refuses a page that cannot be read.
Page current_page(const File& file);
/// Refuses a page whose blocks lie outside the file, or are too short for their voxels.
void check_blocks(const File& file, const Page& page);
Block read_block(const File& file, const Page& page, const Int3& index, int64_t sample);

}  // namespace shardseg::io::tiff
