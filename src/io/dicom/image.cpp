#include "io/dicom/image.h"

#include <cmath>
#include <cstring>

#include "io/checks.h"

namespace shardseg::io::dicom {
namespace {

SampleType type_of(const Elements& elements) {
  if (elements.pixel_tag != kPixelData)
    return elements.pixel_tag == kFloatPixelData ? SampleType::float32 : SampleType::float64;
  const int bits = elements.word(kBitsAllocated, 0);
  const auto type = sample_type(elements.word(kPixelRepresentation, 0) == 0 ? 'u' : 'i', bits / 8);
  if (!type || bits % 8 != 0) refuse_unsupported(elements.path, fmt::format("pixels of {} bits", bits));
  return *type;
}

/// From the full-range luminance and chrominance of JPEG.
void convert_to_rgb(float* values, int64_t pixels) {
  for (float* pixel = values; pixel < values + 3 * pixels; pixel += 3) {
    const float blue = pixel[1] - 128;
    const float red = pixel[2] - 128;
    const std::array colours{pixel[0] + 1.402F * red, pixel[0] - 0.344136F * blue - 0.714136F * red,
                             pixel[0] + 1.772F * blue};
    for (int c = 0; c < 3; ++c) pixel[c] = std::clamp(std::rint(colours[c]), 0.0F, 255.0F);
  }
}

}  // namespace

Image::Image(Elements elements) : elements_(std::move(elements)) {
  const fs::path& path = elements_.path;
  format_ = {elements_.word(kRows, 0), elements_.word(kColumns, 0), elements_.word(kSamplesPerPixel, 1),
             type_of(elements_)};
  const double frames = std::clamp(elements_.number(kNumberOfFrames, 1), 1.0, 1e12);
  check_size(path, {{static_cast<int64_t>(frames), format_.rows, format_.columns}, format_.samples});
  check_block(path, format_.values() * std::max<int64_t>(sample_bytes(format_.type), sizeof(float)));
  frames_ = static_cast<size_t>(frames);
  const std::string colours = elements_.text(kPhotometric);
  if (colours.starts_with("YBR_PARTIAL") || (colours == "YBR_FULL_422" && !elements_.encapsulated))
    refuse_unsupported(path, "colours that are stored as " + colours.substr(0, 20));
  if (elements_.encapsulated) {
    check_compression(elements_);
    find_fragments();
  } else if (const int64_t needed = format_.bytes() * static_cast<int64_t>(frames_);
             elements_.pixels[0].bytes < needed) {
    refuse_damaged(path,
                   fmt::format("its pixels take {} bytes instead of {}", elements_.pixels[0].bytes, needed));
  }
}

void Image::find_fragments() {
  const std::vector<Extent>& parts = elements_.pixels;
  // A frame may span several fragments. Every kind of JPEG starts one with a marker of its own.
  const bool spans = frames_ > 1 && parts.size() > frames_ + 1;
  const std::unique_ptr<ByteSource> source = spans ? elements_.open() : nullptr;
  for (size_t i = 1; i < parts.size(); ++i) {
    const std::string start = spans ? source->text(parts[i].offset, 4) : "";
    const bool marked = start.starts_with("\xff\xd8\xff") || start == "\xff\x4f\xff\x51";
    if (i == 1 || (spans ? marked : frames_ > 1)) first_fragments_.push_back(i);
  }
  if (first_fragments_.size() != frames_)
    refuse_damaged(elements_.path,
                   fmt::format("it holds {} of its {} frames", first_fragments_.size(), frames_));
  first_fragments_.push_back(parts.size());
}

Block Image::stored_frame(ByteSource& source, size_t frame) const {
  if (!elements_.encapsulated) {
    Block block(format_.bytes());
    source.read(elements_.pixels[0].offset + static_cast<int64_t>(frame) * block.size, block.size,
                block.data.get());
    const int64_t bytes = sample_bytes(format_.type);
    for (char* word = block.data.get(); elements_.big_endian && word < block.data.get() + block.size;
         word += bytes)
      std::reverse(word, word + bytes);
    return block;
  }
  std::string packed;
  for (size_t i = first_fragments_[frame]; i < first_fragments_[frame + 1]; ++i)
    packed += source.text(elements_.pixels[i].offset, elements_.pixels[i].bytes);
  return decompress_frame(elements_, format_, packed);
}

/// Old scanners keep overlays in the bits above the value.
void Image::drop_unused_bits(Block& block) const {
  const int64_t bytes = sample_bytes(format_.type);
  const int stored = elements_.word(kBitsStored, 0);
  if (is_float(format_.type) || stored < 1 || stored >= 8 * bytes) return;
  const int high = elements_.word(kHighBit, 0);
  const int top = high >= stored && high < 8 * bytes && !elements_.encapsulated ? high : stored - 1;
  const bool is_signed = sample_kind(format_.type) == 'i';
  for (char* word = block.data.get(); word < block.data.get() + block.size; word += bytes) {
    uint64_t value = 0;
    std::memcpy(&value, word, bytes);
    value <<= 63 - top;
    value = is_signed ? static_cast<int64_t>(value) >> (64 - stored) : value >> (64 - stored);
    std::memcpy(word, &value, bytes);
  }
}

Block Image::read_frame(ByteSource& source, size_t frame) const {
  Block stored = stored_frame(source, frame);
  drop_unused_bits(stored);
  const double slope = elements_.number(kRescaleSlope, elements_.number(kDoseGridScaling, 1), frame);
  const Encoding encoding{format_.type, false, slope == 0 ? 1 : slope,
                          elements_.number(kRescaleIntercept, 0, frame)};
  Block block(format_.values() * int64_t{sizeof(float)});
  auto* values = reinterpret_cast<float*>(block.data.get());
  const int64_t bytes = sample_bytes(format_.type);
  const int64_t pixels = format_.rows * format_.columns;
  const bool planar = !elements_.encapsulated && elements_.word(kPlanarConfiguration, 0) == 1;
  for (int64_t sample = 0; sample < format_.samples; ++sample) {
    decode_samples(encoding, &stored.data[sample * bytes * (planar ? pixels : 1)],
                   planar ? bytes : bytes * format_.samples, pixels, values + sample, format_.samples);
  }
  if (format_.samples == 3 && bytes == 1 && elements_.text(kPhotometric).starts_with("YBR_FULL"))
    convert_to_rgb(values, pixels);
  return block;
}

}  // namespace shardseg::io::dicom
