#pragma once

#include "io/blocks.h"
#include "io/dicom/elements.h"
#include "io/samples.h"

namespace shardseg::io::dicom {

/// What the frames of one volume share.
struct FrameFormat {
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t samples = 1;
  SampleType type = SampleType::uint16;

  int64_t values() const { return rows * columns * samples; }
  int64_t bytes() const { return values() * sample_bytes(type); }
  bool operator==(const FrameFormat&) const = default;
};

/// The pixels of one file.
class Image {
 public:
  /// Refuses pixels that cannot be read, or that the file is too short for.
  explicit Image(Elements elements);

  const Elements& elements() const { return elements_; }
  const FrameFormat& format() const { return format_; }
  size_t frames() const { return frames_; }
  /// As floats, rescaled, with the samples of a pixel side by side. `source` is from `elements().open()`.
  Block read_frame(ByteSource& source, size_t frame) const;

 private:
  void find_fragments();
  Block stored_frame(ByteSource& source, size_t frame) const;
  void drop_unused_bits(Block& block) const;

  Elements elements_;
  FrameFormat format_;
  size_t frames_ = 1;
  std::vector<size_t> first_fragments_;  // Of each frame, and then the end.
};

/// Refuses a transfer syntax that `decompress_frame` does not know.
void check_compression(const Elements& elements);
/// Little-endian, with the samples of a pixel side by side.
Block decompress_frame(const Elements& elements, const FrameFormat& format, std::string_view packed);

}  // namespace shardseg::io::dicom
