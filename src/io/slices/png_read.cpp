// Programs save each PNG at the least depth that holds it, so the slices of one volume may differ in type.
#include <cstring>

#include "core/stop.h"
#include "io/arrays/chunked_reader.h"
#include "io/checks.h"
#include "io/formats.h"
#include "io/slices/folder.h"
#include "io/slices/names.h"
#include "io/slices/png_file.h"

namespace shardseg::io {
namespace {

using Format = PngFile::Format;

/// What 8 bits are multiplied by to span 16.
constexpr int kByteStretch = 257;

int sample_at(const Block& block, const Format& format, int64_t index) {
  uint16_t value = 0;
  std::memcpy(&value, &block.data[index * format.sample_bytes()], format.sample_bytes());
  return value;
}

/// The one type in which all slices are handed over.
struct Common {
  Format format;
  bool white_is_one = false;  // The deeper slices hold only 0 and 1, and so do those of one bit.
  bool stretched = false;     // The 16-bit slices are 8-bit ones times 257, and so the others become that.
};

struct Slices {
  std::vector<fs::path> files;
  std::vector<Format> formats;

  template <class Select>
  bool any(Select selected) const {
    return std::any_of(formats.begin(), formats.end(), selected);
  }

  /// Whether `holds(first sample of a pixel, value at)` is true of all pixels in the selected slices.
  template <class Select, class Test>
  bool all_pixels(Select selected, Test holds) const {
    for (size_t i = 0; i < files.size(); ++i) {
      if (!selected(formats[i])) continue;
      stop_if_requested();
      PngFile file(files[i]);
      const Format& format = file.format();
      const Block block = file.read();
      for (int64_t at = 0; at < block.size / format.sample_bytes(); at += format.samples()) {
        if (!holds(format, [&](int sample) { return sample_at(block, format, at + sample); })) return false;
      }
    }
    return true;
  }
};

Common common_of(const fs::path& path, const Slices& slices, std::vector<Doubt>& doubts) {
  Common common{{slices.formats[0].height, slices.formats[0].width}};
  const auto coloured = [](const Format& format) { return format.colours == 3; };
  if (slices.any(coloured)) {
    const auto grey = [](const Format&, auto value) { return value(0) == value(1) && value(0) == value(2); };
    const bool mixed = slices.any([](const Format& format) { return format.colours == 1; });
    if (!mixed || !slices.all_pixels(coloured, grey)) common.format.colours = 3;
    if (slices.any([](const Format& format) { return format.indexed; })) {
      refuse("{} mixes slices in colour with slices that have a palette. Save them all in one way.",
             path.string());
    }
  }
  // Mostly the fourth plane only says that all is opaque. The first slice tells, so that opening stays quick.
  const auto opaque = [](const Format& format, auto value) {
    return value(format.colours) == (1 << format.bits) - 1;
  };
  common.format.alpha = slices.formats[0].alpha && !Slices{{slices.files[0]}, {slices.formats[0]}}.all_pixels(
                                                       [](auto&) { return true; }, opaque);

  const auto deep = [](const Format& format) { return format.bits >= 8; };
  int highest = 0;
  if (slices.any(deep) && slices.any([](const Format& format) { return format.bits == 1; })) {
    slices.all_pixels(
        deep, [&](const Format&, auto value) { return (highest = std::max(highest, value(0))) <= 1; });
    common.white_is_one = highest == 1;
  }
  const auto wide = [](const Format& format) { return format.bits == 16; };
  if (!slices.any(wide)) return common;
  common.format.bits = 16;
  if (!slices.any([](const Format& format) { return format.bits < 16; })) return common;
  bool lit = false;
  common.stretched = slices.all_pixels(wide, [&](const Format&, auto value) {
    lit = lit || value(0) > 0;
    return value(0) % kByteStretch == 0;
  }) && lit;
  if (!common.stretched && lit && !common.white_is_one) {
    doubts.push_back(
        {"mixed depths", fmt::format("{} mixes slices of 16 bits with others. Each keeps its values, as "
                                     "labels should. If they are an image, save them all at one depth.",
                                     path.string())});
  }
  return common;
}

class PngReader final : public ChunkedReader {
 public:
  PngReader(const fs::path& path, VolumeInfo info, ChunkGrid grid, std::vector<fs::path> files,
            const Common& common)
      : ChunkedReader(path, std::move(info), std::move(grid)), files_(std::move(files)), common_(common) {}

  std::vector<fs::path> files() const override { return files_; }

 private:
  Block load(const Index& index) override {
    int64_t number = 0;
    for (size_t i = 0; i + 3 < index.size(); ++i) number = number * grid_.axes[i].length + index[i];
    PngFile file(files_[number]);
    const Format& from = file.format();
    const Format& to = common_.format;
    if (from.height != to.height || from.width != to.width || from.bits > to.bits)
      refuse_damaged(files_[number], "it changed while it was being read");
    Block stored = file.read();
    if (from.bits == to.bits && from.colours == to.colours && from.alpha == to.alpha) return stored;

    const int factor = common_.stretched && from.bits < 16 ? kByteStretch : 1;
    Block block(to.height * to.width * to.samples() * to.sample_bytes());
    for (int64_t pixel = 0; pixel < to.height * to.width; ++pixel) {
      for (int sample = 0; sample < to.samples(); ++sample) {
        const bool is_alpha = sample == to.colours;
        const int64_t at =
            pixel * from.samples() + (is_alpha ? from.colours : std::min(sample, from.colours - 1));
        int value = is_alpha && !from.alpha ? (1 << to.bits) - 1 : sample_at(stored, from, at) * factor;
        if (from.bits == 1 && common_.white_is_one && !is_alpha) value = std::min(value, 1);
        std::memcpy(&block.data[(pixel * to.samples() + sample) * to.sample_bytes()], &value,
                    to.sample_bytes());
      }
    }
    return block;
  }

  std::vector<fs::path> files_;
  Common common_;
};

}  // namespace

std::unique_ptr<VolumeReader> open_png_slices(const fs::path& path, const std::vector<fs::path>& files) {
  const SliceOrder order = order_slices(path, files);
  Slices slices{order.files};
  NativeFields native;
  for (const fs::path& name : order.files) {
    const PngFile file(name);
    if (slices.formats.empty()) file.describe(native);
    slices.formats.push_back(file.format());
    if (file.format().height != slices.formats[0].height || file.format().width != slices.formats[0].width) {
      refuse("{} differs from {} in size. Keep only the slices of one volume in the folder.", name.string(),
             order.files[0].filename().string());
    }
  }
  native.set("names", order.names_by_depth());
  native.set("ending", ".png");
  VolumeInfo info{.native_header = native.encoded(kSlicesTag), .doubts = order.doubts};
  const Common common = common_of(path, slices, info.doubts);
  const Format& format = common.format;
  info.type = format.bits == 16 ? SampleType::uint16 : SampleType::uint8;

  ChunkGrid grid{{order.axes.rbegin(), order.axes.rend()}, Index(order.axes.size(), 1), {info.type}};
  for (const StoredAxis& axis : {StoredAxis{StoredAxis::height, format.height},
                                 {StoredAxis::width, format.width},
                                 {StoredAxis::channel, format.samples(), ExtraAxis::colours}}) {
    grid.axes.push_back(axis);
    grid.chunk.push_back(axis.length);
  }
  for (const Format& slice : slices.formats) {
    grid.unpacking_bytes =
        std::max(grid.unpacking_bytes, slice.height * slice.width * slice.samples() * slice.sample_bytes());
  }
  return std::make_unique<PngReader>(path, std::move(info), std::move(grid), order.files, common);
}

std::unique_ptr<VolumeReader> open_png(const fs::path& path) { return open_png_slices(path, {path}); }

}  // namespace shardseg::io
