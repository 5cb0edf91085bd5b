#include "io/bytes/decoder.h"

#include <bzlib.h>
#include <zlib.h>

namespace shardseg::io {
namespace {

/// Both libraries count in 32 bits.
unsigned portion(std::span<char> bytes) { return std::min<size_t>(bytes.size(), 1U << 30); }

class GzipDecoder final : public Decoder {
 public:
  explicit GzipDecoder(bool headless) {
    constexpr int kGzipOrZlib = MAX_WBITS + 32;
    if (inflateInit2(&stream_, headless ? -MAX_WBITS : kGzipOrZlib) != Z_OK) throw std::bad_alloc();
  }
  explicit GzipDecoder(z_stream* original) {
    if (inflateCopy(&stream_, original) != Z_OK) throw std::bad_alloc();
  }
  ~GzipDecoder() override { inflateEnd(&stream_); }

  Status run(std::span<char>& input, std::span<char>& output) override {
    stream_.next_in = reinterpret_cast<Bytef*>(input.data());
    stream_.avail_in = portion(input);
    stream_.next_out = reinterpret_cast<Bytef*>(output.data());
    stream_.avail_out = portion(output);
    const int code = inflate(&stream_, Z_NO_FLUSH);
    input = input.subspan(portion(input) - stream_.avail_in);
    output = output.subspan(portion(output) - stream_.avail_out);
    if (code == Z_MEM_ERROR) throw std::bad_alloc();
    if (code == Z_STREAM_END) return Status::end;
    return code == Z_OK || code == Z_BUF_ERROR ? Status::more : Status::corrupt;
  }

  std::unique_ptr<Decoder> clone() override { return std::make_unique<GzipDecoder>(&stream_); }

 private:
  z_stream stream_{};
};

class Bzip2Decoder final : public Decoder {
 public:
  Bzip2Decoder() {
    if (BZ2_bzDecompressInit(&stream_, 0, 0) != BZ_OK) throw std::bad_alloc();
  }
  ~Bzip2Decoder() override { BZ2_bzDecompressEnd(&stream_); }

  Status run(std::span<char>& input, std::span<char>& output) override {
    stream_.next_in = input.data();
    stream_.avail_in = portion(input);
    stream_.next_out = output.data();
    stream_.avail_out = portion(output);
    const int code = BZ2_bzDecompress(&stream_);
    input = input.subspan(portion(input) - stream_.avail_in);
    output = output.subspan(portion(output) - stream_.avail_out);
    if (code == BZ_MEM_ERROR) throw std::bad_alloc();
    if (code == BZ_STREAM_END) return Status::end;
    return code == BZ_OK ? Status::more : Status::corrupt;
  }

  std::unique_ptr<Decoder> clone() override { return nullptr; }

 private:
  bz_stream stream_{};
};

}  // namespace

std::unique_ptr<Decoder> make_decoder(Compression compression) {
  if (compression == Compression::bzip2) return std::make_unique<Bzip2Decoder>();
  return std::make_unique<GzipDecoder>(compression == Compression::deflate);
}

}  // namespace shardseg::io
