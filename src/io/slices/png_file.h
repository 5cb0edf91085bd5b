#pragma once

#include <png.h>

#include <csetjmp>

#include "io/blocks.h"
#include "io/bytes/source.h"
#include "io/native.h"

namespace shardseg::io {

/// Runs `calls`, and returns false if libpng gives up. It leaves by a long jump, so `calls` must own nothing.
template <class F>
bool png_succeeds(png_structp png, F calls) {
  if (setjmp(png_jmpbuf(png)) != 0) return false;
  calls();
  return true;
}

/// A PNG file whose header has been read.
class PngFile {
 public:
  struct Format {
    int64_t height = 0;
    int64_t width = 0;
    int bits = 8;
    int colours = 1;  // 1 or 3.
    bool alpha = false;
    bool indexed = false;  // By a palette with colours, whose indices are labels. A grey one is looked up.

    int64_t samples() const { return colours + (alpha ? 1 : 0); }
    int64_t sample_bytes() const { return bits == 16 ? 2 : 1; }
  };

  explicit PngFile(const fs::path& path);

  const Format& format() const { return format_; }
  /// Notes the size of a pixel, for a writer to give it back.
  void describe(NativeFields& native) const;
  /// Once. Samples are little-endian. Greys of fewer than 8 bits are stretched, so that white is 255.
  Block read();

 private:
  struct Handles {
    png_structp png = nullptr;
    png_infop info = nullptr;
    ~Handles() { png_destroy_read_struct(&png, &info, nullptr); }
  };

  void check(bool succeeded) const;

  std::unique_ptr<ByteSource> source_;
  int64_t position_ = 0;
  std::string message_;
  Handles handles_;
  Format format_;
  std::array<uint8_t, 256> greys_{};  // By a grey palette's index.
};

}  // namespace shardseg::io
