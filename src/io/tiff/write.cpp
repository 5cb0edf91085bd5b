#include "core/fail.h"
#include "core/text.h"
#include "io/fields.h"
#include "io/folders.h"
#include "io/formats.h"
#include "io/row_writer.h"
#include "io/slices/folder.h"
#include "io/slices/names.h"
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

/// How the input placed itself, as far as that still holds.
class Placement {
 public:
  explicit Placement(const VolumeInfo& info)
      : native_(info.native_header.starts_with(kSlicesTag) ? kSlicesTag : tiff::kNativeTag, info),
        kept_(native_.stands_for(info.geometry)) {
    const std::vector<std::string> words = split(native_.get("resolution"));
    if (kept_ && words.size() == 3) {
      std::transform(words.begin(), words.end(), resolution_.begin(), parse_number);
    } else if (const auto& spacing = tiff::known_geometry(info).spacing) {
      resolution_ = {1 / (*spacing)[2], 1 / (*spacing)[1], RESUNIT_NONE};
    }
  }

  /// ImageJ knows few types, and wants channels in an order in which they do not arrive.
  std::string description(const VolumeInfo& info, bool ome) const {
    const bool imagej_type =
        sample_bytes(info.type) == 2 || info.type == SampleType::uint8 || info.type == SampleType::float32;
    if (ome || native_.get("kind") == "ome" || info.channels > 1 || !imagej_type) return tiff::ome_text(info);
    // Beside a description of its own, ImageJ ignores the unit of the resolution.
    if (kept_ && native_.get("kind") == "plain" && resolution_[2] != RESUNIT_NONE) return "";
    return tiff::imagej_text(info, kept_ ? std::optional(native_.get("calibration")) : std::nullopt);
  }

  void set_tags(TIFF* handle) const {
    TIFFSetField(handle, TIFFTAG_XRESOLUTION, resolution_[0]);
    TIFFSetField(handle, TIFFTAG_YRESOLUTION, resolution_[1]);
    TIFFSetField(handle, TIFFTAG_RESOLUTIONUNIT, static_cast<int>(resolution_[2]));
    const int64_t orientation = parse_integer(native_.get("orientation")).value_or(ORIENTATION_TOPLEFT);
    if (orientation != ORIENTATION_TOPLEFT)
      TIFFSetField(handle, TIFFTAG_ORIENTATION, static_cast<int>(orientation));
  }

 private:
  NativeFields native_;
  bool kept_;
  Double3 resolution_{1, 1, RESUNIT_NONE};  // Along W and H, and their unit.
};

/// Writes each plane as a page.
class PageWriter : public RowWriter {
 public:
  using RowWriter::RowWriter;

 protected:
  /// Opens `file_` if the plane needs that, and returns the page's description.
  virtual std::string prepare(int64_t plane) = 0;

  const Placement placement_{info_};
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
    placement_.set_tags(handle);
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
    return plane == 0 ? placement_.description(info_, lowercase(volume_ending(path_)).starts_with(".ome"))
                      : "";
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
        names_(slice_names(info, ".tif")),
        slice_(info),
        pending_(folder, holds_only(folder, names_)) {
    slice_.shape[0] = 1;
  }

 private:
  std::string prepare(int64_t plane) override {
    const bool first = plane < info_.shape[0];
    const fs::path name = names_[plane % info_.shape[0]];
    file_.emplace(pending_.path() / name, first ? write_mode(name, slice_) : "a", path_ / name);
    return first ? placement_.description(slice_, false) : "";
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

std::unique_ptr<VolumeWriter> create_tiff_slices(const fs::path& folder, VolumeInfo info) {
  return std::make_unique<SliceWriter>(folder, with_stored_type(std::move(info)));
}

}  // namespace shardseg::io
