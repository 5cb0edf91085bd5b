#include "core/fail.h"
#include "io/bytes/sink.h"
#include "io/fields.h"
#include "io/folders.h"
#include "io/formats.h"
#include "io/row_writer.h"
#include "io/samples.h"
#include "io/slices/folder.h"
#include "io/slices/names.h"
#include "io/slices/png_file.h"

namespace shardseg::io {
namespace {

/// One grey picture, written row by row. `name` is the path that the user knows.
class PngOutput {
 public:
  PngOutput(const fs::path& path, const fs::path& name, const VolumeInfo& info, const NativeFields& native)
      : name_(name), file_(path, name) {
    const auto give_up = [](png_structp png, const char*) { png_longjmp(png, 1); };
    auto& png = handles_.png;
    png = png_create_write_struct(PNG_LIBPNG_VER_STRING, nullptr, give_up, [](png_structp, const char*) {});
    handles_.info = png_create_info_struct(png);
    if (handles_.info == nullptr) throw std::bad_alloc();
    // No exception may pass through libpng, so its bytes reach the file afterwards.
    const auto keep = [](png_structp writer, png_bytep bytes, size_t count) {
      static_cast<std::string*>(png_get_io_ptr(writer))->append(reinterpret_cast<char*>(bytes), count);
    };
    png_set_write_fn(png, &packed_, keep, [](png_structp) {});
    const std::vector<std::string> density = split(native.get("pHYs"));
    const std::vector<std::string> scale = split(native.get("sCAL"));
    const auto whole = [](const std::string& word) {
      return static_cast<int>(parse_integer(word).value_or(0));
    };
    run([&] {
      png_set_user_limits(png, INT32_MAX, INT32_MAX);
      png_set_IHDR(png, handles_.info, info.shape[2], info.shape[1],
                   8 * static_cast<int>(sample_bytes(info.type)), PNG_COLOR_TYPE_GRAY, PNG_INTERLACE_NONE,
                   PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
      if (density.size() == 3)
        png_set_pHYs(png, handles_.info, whole(density[0]), whole(density[1]), whole(density[2]));
      if (scale.size() == 3)
        png_set_sCAL_s(png, handles_.info, whole(scale[2]), scale[0].c_str(), scale[1].c_str());
      png_set_compression_level(png, 2);
      png_set_filter(png, 0, PNG_FILTER_UP);
      png_write_info(png, handles_.info);
      png_set_swap(png);
    });
  }

  void put_row(const char* bytes) {
    run([&] { png_write_row(handles_.png, reinterpret_cast<png_const_bytep>(bytes)); });
  }

  void finish() {
    run([&] { png_write_end(handles_.png, nullptr); });
    file_.close();
  }

 private:
  struct Handles {
    png_structp png = nullptr;
    png_infop info = nullptr;
    ~Handles() { png_destroy_write_struct(&png, &info); }
  };

  template <class F>
  void run(F calls) {
    if (!png_succeeds(handles_.png, calls))
      fail("libpng cannot write {}. Choose another format.", name_.string());
    file_.write(packed_);
    packed_.clear();
  }

  fs::path name_;
  OutputFile file_;
  std::string packed_;
  Handles handles_;
};

class PngWriter final : public RowWriter {
 public:
  /// Without names, it writes one file.
  PngWriter(const fs::path& path, const VolumeInfo& info, std::vector<std::string> names)
      : RowWriter(path, info), native_(kSlicesTag, info), names_(std::move(names)) {
    if (names_.empty()) {
      file_.emplace(path);
    } else {
      folder_.emplace(path, holds_only(path, names_));
    }
  }

 private:
  void put_rows(std::string_view bytes, int64_t plane, int64_t row) override {
    // Labels above 255 come as int16, whose bytes are those of uint16 unless it is negative.
    for (size_t at = 1; info_.type == SampleType::int16 && at < bytes.size(); at += 2) {
      if (static_cast<int8_t>(bytes[at]) < 0)
        refuse("{} would hold negative values, which PNG cannot. Choose another --format.", path_.string());
    }
    if (row == 0 && file_) output_.emplace(file_->path(), path_, info_, native_);
    if (row == 0 && folder_)
      output_.emplace(folder_->path() / names_[plane], path_ / names_[plane], info_, native_);
    for (size_t at = 0; at < bytes.size(); at += info_.shape[2] * sample_bytes(info_.type), ++row)
      output_->put_row(&bytes[at]);
    if (row == info_.shape[1]) output_->finish();
  }

  void finish() override { file_ ? file_->commit() : folder_->commit(); }

  NativeFields native_;
  std::vector<std::string> names_;
  std::optional<PendingPath> file_;
  std::optional<PendingFolder> folder_;
  std::optional<PngOutput> output_;
};

}  // namespace

bool fits_png(const VolumeInfo& info) {
  return info.channels == 1 && (info.type == SampleType::uint8 || info.type == SampleType::uint16 ||
                                info.type == SampleType::int16);
}

std::unique_ptr<VolumeWriter> create_png_slices(const fs::path& folder, VolumeInfo info) {
  return std::make_unique<PngWriter>(folder, info, slice_names(info, ".png"));
}

std::unique_ptr<VolumeWriter> create_png(const fs::path& path, VolumeInfo info) {
  if (!fits_png(info)) {
    refuse(
        "{} would hold {} channel(s) of {}, and PNG slices hold one of up to 16 bits. Choose another format.",
        path.string(), info.channels, to_string(info.type));
  }
  if (info.shape[0] > 1) return create_png_slices(path, std::move(info));
  return std::make_unique<PngWriter>(path, info, std::vector<std::string>());
}

}  // namespace shardseg::io
