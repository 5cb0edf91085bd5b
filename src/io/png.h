#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

namespace shardseg::io {

/// Red, green and blue.
using Colour = std::array<uint8_t, 3>;

struct Picture {
  Picture() = default;
  Picture(int64_t columns, int64_t rows, Colour fill = {})
      : width(columns), height(rows), pixels(columns * rows, fill) {}

  Colour& at(int64_t x, int64_t y) { return pixels[y * width + x]; }
  const Colour& at(int64_t x, int64_t y) const { return pixels[y * width + x]; }

  int64_t width = 0;
  int64_t height = 0;
  std::vector<Colour> pixels;  // Row by row, from the top.
};

/// A colour that stands out on grey, and from those of nearby classes. Classes count from 1.
Colour class_colour(int64_t foreground_class);

/// The bytes of a PNG file.
std::string encode_png(const Picture& picture);
void write_png(const std::filesystem::path& path, const Picture& picture);

}  // namespace shardseg::io
