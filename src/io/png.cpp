#include "io/png.h"

#include <png.h>

#include "core/fail.h"
#include "core/files.h"

namespace shardseg::io {

Colour class_colour(int64_t foreground_class) {
  // Okabe and Ito's colours, which stay apart under colour blindness. Later rounds are lighter or darker.
  constexpr std::array<Colour, 7> kBase{{{230, 159, 0},
                                         {86, 180, 233},
                                         {0, 158, 115},
                                         {204, 121, 167},
                                         {213, 94, 0},
                                         {0, 114, 178},
                                         {200, 188, 30}}};
  const auto index = static_cast<size_t>(foreground_class - 1);
  const size_t round = index / kBase.size() % 3;
  Colour colour = kBase[index % kBase.size()];
  for (uint8_t& part : colour) part = round == 0 ? part : round == 1 ? part * 3 / 5 : 102 + part * 3 / 5;
  return colour;
}

std::string encode_png(const Picture& picture) {
  png_image image{};
  image.version = PNG_IMAGE_VERSION;
  image.width = static_cast<png_uint_32>(picture.width);
  image.height = static_cast<png_uint_32>(picture.height);
  image.format = PNG_FORMAT_RGB;
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(image);
  std::string bytes(size, '\0');
  if (picture.pixels.empty() ||
      png_image_write_to_memory(&image, bytes.data(), &size, 0, picture.pixels.data(), 0, nullptr) == 0) {
    fail("Cannot encode a picture of {} x {} pixels: {}.", picture.width, picture.height,
         picture.pixels.empty() ? "it is empty" : image.message);
  }
  bytes.resize(size);
  return bytes;
}

void write_png(const std::filesystem::path& path, const Picture& picture) {
  write_file(path, encode_png(picture));
}

}  // namespace shardseg::io
