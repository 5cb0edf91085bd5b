#include "core/fail.h"
#include "core/text.h"
#include "io/fields.h"
#include "io/folders.h"
#include "io/formats.h"
#include "io/row_writer.h"
#include "io/tiff/stack.h"

namespace shardseg::io {
namespace {

using tiff::File;

/// Neither ImageJ nor OME knows half floats or 64-bit integers.
VolumeInfo with_stored_type(VolumeInfo info) {
  if (info.type == SampleType::float16) info.type = SampleType::float32;
  if (sample_bytes(info.type) == 8) info.type = SampleType::float64;
  return info;
}

/// ImageJ knows few types, and wants channels in an order in which they do not arrive.
std::string description_of(const VolumeInfo& info, bool ome) {
  const bool imagej_type =
      sample_bytes(info.type) == 2 || info.type == SampleType::uint8 || info.type == SampleType::float32;
  return ome || info.channels > 1 || !imagej_type ? tiff::ome_text(info) : tiff::imagej_text(info);
}

void set_resolution(TIFF* handle, const VolumeInfo& info) {
  Double3 resolution{1, 1, RESUNIT_NONE};
  if (const auto& spacing = info.geometry.spacing) {
    resolution = {1 / (*spacing)[2], 1 / (*spacing)[1], RESUNIT_NONE};
  } else if (info.native_header.starts_with(tiff::kNativePlain)) {
    const auto words = split(info.native_header.substr(tiff::kNativePlain.size()));
    if (words.size() == 3) std::transform(words.begin(), words.end(), resolution.begin(), parse_number);
  }
  TIFFSetField(handle, TIFFTAG_XRESOLUTION, resolution[0]);
  TIFFSetField(handle, TIFFTAG_YRESOLUTION, resolution[1]);
  TIFFSetField(handle, TIFFTAG_RESOLUTIONUNIT, static_cast<int>(resolution[2]));
}

/// Writes each plane as a page.
class PageWriter : public RowWriter {
 public:
  using RowWriter::RowWriter;

 protected:
  /// Opens `file_` if the plane needs that, and returns the page's description.
  virtual std::string prepare(int64_t plane) = 0;

  std::optional<File> file_;

 private:
  void put_rows(std::string_view bytes, int64_t plane, int64_t row) final {
    errno = 0;
    if (row == 0) start_page(prepare(plane));
    for (size_t at = 0; at < bytes.size(); at += row_bytes(), ++row) {
      row_ = bytes.substr(at, row_bytes());  // libtiff may change the row that it is given.
      file_->check(TIFFWriteScanline(file_->handle(), row_.data(), row, 0) == 1);
    }
    if (row == info_.shape[1]) file_->check(TIFFWriteDirectory(file_->handle()) == 1);
  }

  void start_page(const std::string& description) {
    constexpr int64_t kStripBytes = 1 << 18;
    TIFF* handle = file_->handle();
    const auto set = [&](uint32_t tag, int64_t value) {
      file_->check(TIFFSetField(handle, tag, static_cast<int>(value)) == 1);
    };
    const char kind = sample_kind(info_.type);
    set(TIFFTAG_IMAGEWIDTH, info_.shape[2]);
    set(TIFFTAG_IMAGELENGTH, info_.shape[1]);
    set(TIFFTAG_BITSPERSAMPLE, 8 * sample_bytes(info_.type));
    set(TIFFTAG_SAMPLEFORMAT, kind == 'f'   ? SAMPLEFORMAT_IEEEFP
                              : kind == 'i' ? SAMPLEFORMAT_INT
                                            : SAMPLEFORMAT_UINT);
    set(TIFFTAG_SAMPLESPERPIXEL, 1);
    set(TIFFTAG_PLANARCONFIG, PLANARCONFIG_CONTIG);
    set(TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISBLACK);
    set(TIFFTAG_ROWSPERSTRIP, std::min(ceil_div(kStripBytes, row_bytes()), info_.shape[1]));
    set(TIFFTAG_COMPRESSION, COMPRESSION_ADOBE_DEFLATE);
    set(TIFFTAG_ZIPQUALITY, 2);
    set_resolution(handle, info_);
    if (!description.empty()) TIFFSetField(handle, TIFFTAG_IMAGEDESCRIPTION, description.c_str());
  }

  int64_t row_bytes() const { return info_.shape[2] * sample_bytes(info_.type); }

  std::string row_;
};

const char* write_mode(const fs::path& path, const VolumeInfo& info) {
  constexpr int64_t kClassicLimit = 4'000'000'000;  // Below 2^32, with room for the pages' tags.
  constexpr int64_t kPageTags = 512;
  const int64_t bytes =
      info.channels * (product(info.shape) * sample_bytes(info.type) + info.shape[0] * kPageTags);
  return bytes > kClassicLimit || lowercase(path.extension().string()) == ".btf" ? "w8" : "w";
}

class StackWriter final : public PageWriter {
 public:
  StackWriter(const fs::path& path, const VolumeInfo& info) : PageWriter(path, info), pending_(path) {
    file_.emplace(pending_.path(), write_mode(path, info), path);
  }

 private:
  std::string prepare(int64_t plane) override {
    const bool ome =
        info_.native_header == tiff::kNativeOme || lowercase(volume_ending(path_)).starts_with(".ome");
    return plane == 0 ? description_of(info_, ome) : "";
  }

  void finish() override {
    file_.reset();
    pending_.commit();
  }

  PendingPath pending_;
};

class SliceWriter final : public PageWriter {
 public:
  SliceWriter(const fs::path& folder, const VolumeInfo& info)
      : PageWriter(folder, info),
        names_(split(info.native_header.substr(tiff::kNativeSlices.size()), "/")),
        slice_{{1, info.shape[1], info.shape[2]}, info.channels, info.type, info.geometry},
        pending_(folder, holds_only_these(folder)) {}

 private:
  fs::path name_of(int64_t depth) const {
    return std::ssize(names_) == info_.shape[0] ? names_[depth] : fmt::format("slice{:07}.tif", depth);
  }

  bool holds_only_these(const fs::path& folder) const {
    std::error_code ignored;
    if (!fs::is_directory(folder, ignored)) return false;
    int64_t ours = 0;
    for (int64_t depth = 0; depth < info_.shape[0]; ++depth) ours += is_file(folder / name_of(depth)) ? 1 : 0;
    return ours == std::ssize(list_folder(folder));
  }

  std::string prepare(int64_t plane) override {
    const bool first = plane < info_.shape[0];
    const fs::path name = name_of(plane % info_.shape[0]);
    file_.emplace(pending_.path() / name, first ? write_mode(name, slice_) : "a", path_ / name);
    return first ? description_of(slice_, false) : "";
  }

  void finish() override {
    file_.reset();
    pending_.commit();
  }

  std::vector<std::string> names_;
  VolumeInfo slice_;
  PendingFolder pending_;
};

}  // namespace

std::unique_ptr<VolumeWriter> create_tiff(const fs::path& path, VolumeInfo info) {
  return std::make_unique<StackWriter>(path, with_stored_type(std::move(info)));
}

std::unique_ptr<VolumeWriter> create_slices(const fs::path& folder, VolumeInfo info) {
  if (!info.native_header.starts_with(tiff::kNativeSlices)) return nullptr;
  return std::make_unique<SliceWriter>(folder, with_stored_type(std::move(info)));
}

}  // namespace shardseg::io
