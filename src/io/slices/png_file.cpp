#include "io/slices/png_file.h"

#include "io/checks.h"

namespace shardseg::io {

PngFile::PngFile(const fs::path& path) : source_(open_file(path)) {
  if (source_->text(0, 4) != "\x89PNG")
    refuse("{} is not a PNG file. Check its ending, or copy it again.", path.string());
  const auto give_up = [](png_structp png, const char* text) {
    *static_cast<std::string*>(png_get_error_ptr(png)) = text;
    png_longjmp(png, 1);
  };
  auto& png = handles_.png;
  auto& info = handles_.info;
  png = png_create_read_struct(PNG_LIBPNG_VER_STRING, &message_, give_up, [](png_structp, const char*) {});
  info = png_create_info_struct(png);
  if (info == nullptr) throw std::bad_alloc();
  png_set_read_fn(png, this, [](png_structp reader, png_bytep bytes, size_t count) {
    auto& self = *static_cast<PngFile*>(png_get_io_ptr(reader));
    const auto wanted = static_cast<int64_t>(count);
    int64_t got = 0;
    try {
      got = self.source_->read_some(self.position_, wanted, reinterpret_cast<char*>(bytes));
    } catch (const InputError&) {
      // No exception may pass through libpng.
    }
    self.position_ += got;
    if (got < wanted) png_error(reader, "the file is cut short");
  });
  png_set_user_limits(png, kLongestAxis, kLongestAxis);
  // Texts and colour profiles are of no use here, and a damaged one may claim gigabytes.
  png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);
  png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_AS_DEFAULT,
                              reinterpret_cast<png_const_bytep>("pHYs\0sCAL"), 2);
  check(png_succeeds(png, [&] { png_read_info(png, info); }));

  const int type = png_get_color_type(png, info);
  format_ = {png_get_image_height(png, info), png_get_image_width(png, info), png_get_bit_depth(png, info),
             type == PNG_COLOR_TYPE_RGB || type == PNG_COLOR_TYPE_RGBA ? 3 : 1,
             (type & PNG_COLOR_MASK_ALPHA) != 0};
  constexpr int64_t kBestDeflateRatio = 1032;
  const int64_t samples = format_.height * format_.width * format_.samples();
  check_block(path, samples * format_.sample_bytes());
  source_->expect(samples * format_.bits / 8 / kBestDeflateRatio);
  if (type != PNG_COLOR_TYPE_PALETTE) return;
  png_colorp palette = nullptr;
  int entries = 0;
  png_get_PLTE(png, info, &palette, &entries);
  for (int i = 0; i < entries; ++i) {
    greys_[i] = palette[i].red;
    format_.indexed |= palette[i].red != palette[i].green || palette[i].red != palette[i].blue;
  }
  format_.bits = 8;
}

void PngFile::check(bool succeeded) const {
  if (!succeeded) refuse_damaged(source_->path(), "libpng says \"" + message_ + "\"");
}

void PngFile::describe(NativeFields& native) const {
  png_uint_32 x = 0;
  png_uint_32 y = 0;
  int unit = 0;
  if (png_get_pHYs(handles_.png, handles_.info, &x, &y, &unit) != 0)
    native.set("pHYs", fmt::format("{} {} {}", x, y, unit));
  char* width = nullptr;
  char* height = nullptr;
  if (png_get_sCAL_s(handles_.png, handles_.info, &unit, &width, &height) != 0)
    native.set("sCAL", fmt::format("{} {} {}", width, height, unit));
}

Block PngFile::read() {
  png_structp png = handles_.png;
  const bool palette = png_get_color_type(png, handles_.info) == PNG_COLOR_TYPE_PALETTE;
  const int64_t row_bytes = format_.width * format_.samples() * format_.sample_bytes();
  Block block(format_.height * row_bytes);
  auto* bytes = reinterpret_cast<png_bytep>(block.data.get());
  check(png_succeeds(png, [&] {
    if (palette) png_set_packing(png);
    if (format_.bits < 8) png_set_expand_gray_1_2_4_to_8(png);
    png_set_swap(png);
    const int passes = png_set_interlace_handling(png);
    png_read_update_info(png, handles_.info);
    if (png_get_rowbytes(png, handles_.info) != static_cast<size_t>(row_bytes))
      png_error(png, "unexpected samples");
    for (int64_t row = 0; row < passes * format_.height; ++row)
      png_read_row(png, bytes + row % format_.height * row_bytes, nullptr);
  }));
  if (palette && !format_.indexed)
    std::transform(bytes, bytes + block.size, bytes, [&](png_byte i) { return greys_[i]; });
  return block;
}

}  // namespace shardseg::io
