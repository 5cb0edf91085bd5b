#include "io/bytes/sink.h"

#include <bzlib.h>
#include <zlib.h>

#include <array>
#include <cstring>
#include <utility>

#include "core/fail.h"
#include "core/text.h"

namespace shardseg::io {
namespace {

using Buffer = std::array<char, 1 << 16>;

class PlainSink final : public ByteSink {
 public:
  explicit PlainSink(OutputFile& file) : file_(file) {}
  void write(std::string_view bytes) override { file_.write(bytes); }

 private:
  OutputFile& file_;
};

class GzipSink final : public ByteSink {
 public:
  GzipSink(OutputFile& file, bool gzip_header) : file_(file) {
    constexpr int kLevel = 2;  // Higher ones take several times as long, and gain little on voxels.
    if (deflateInit2(&stream_, kLevel, Z_DEFLATED, MAX_WBITS + (gzip_header ? 16 : 0), 8,
                     Z_DEFAULT_STRATEGY) != Z_OK) {
      throw std::bad_alloc();
    }
  }
  ~GzipSink() override { deflateEnd(&stream_); }

  void write(std::string_view bytes) override {
    stream_.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(bytes.data()));
    stream_.avail_in = bytes.size();
    while (stream_.avail_in > 0) step(Z_NO_FLUSH);
  }
  void finish() override {
    while (step(Z_FINISH) == Z_OK) continue;
  }

 private:
  int step(int action) {
    stream_.next_out = reinterpret_cast<Bytef*>(buffer_.data());
    stream_.avail_out = buffer_.size();
    const int code = deflate(&stream_, action);
    file_.write({buffer_.data(), buffer_.size() - stream_.avail_out});
    return code;
  }

  OutputFile& file_;
  z_stream stream_{};
  Buffer buffer_;
};

class Bzip2Sink final : public ByteSink {
 public:
  explicit Bzip2Sink(OutputFile& file) : file_(file) {
    if (BZ2_bzCompressInit(&stream_, 9, 0, 0) != BZ_OK) throw std::bad_alloc();
  }
  ~Bzip2Sink() override { BZ2_bzCompressEnd(&stream_); }

  void write(std::string_view bytes) override {
    stream_.next_in = const_cast<char*>(bytes.data());
    stream_.avail_in = bytes.size();
    while (stream_.avail_in > 0) step(BZ_RUN);
  }
  void finish() override {
    while (step(BZ_FINISH) == BZ_FINISH_OK) continue;
  }

 private:
  int step(int action) {
    stream_.next_out = buffer_.data();
    stream_.avail_out = buffer_.size();
    const int code = BZ2_bzCompress(&stream_, action);
    file_.write({buffer_.data(), buffer_.size() - stream_.avail_out});
    return code;
  }

  OutputFile& file_;
  bz_stream stream_{};
  Buffer buffer_;
};

}  // namespace

OutputFile::OutputFile(const fs::path& path, fs::path name)
    : name_(std::move(name)), file_(std::fopen(path.c_str(), "wbe")) {
  if (file_ == nullptr) fail_to_write(name_, errno);
}

OutputFile::~OutputFile() {
  if (file_ != nullptr) std::fclose(file_);
}

void OutputFile::write(std::string_view bytes) {
  if (bytes.empty()) return;
  if (std::fwrite(bytes.data(), 1, bytes.size(), file_) != bytes.size()) fail_to_write(name_, errno);
}

void OutputFile::seek(int64_t offset) {
  if (fseeko(file_, offset, SEEK_SET) != 0) fail_to_write(name_, errno);
}

int64_t OutputFile::position() const { return ftello(file_); }

void OutputFile::close() {
  if (std::fclose(std::exchange(file_, nullptr)) != 0) fail_to_write(name_, errno);
}

std::unique_ptr<ByteSink> make_sink(OutputFile& file, Compression compression) {
  if (compression == Compression::gzip || compression == Compression::zlib)
    return std::make_unique<GzipSink>(file, compression == Compression::gzip);
  if (compression == Compression::bzip2) return std::make_unique<Bzip2Sink>(file);
  return std::make_unique<PlainSink>(file);
}

Compression compression_of(const fs::path& path) {
  const std::string ending = lowercase(path.extension().string());
  return ending == ".gz" ? Compression::gzip : ending == ".bz2" ? Compression::bzip2 : Compression::none;
}

}  // namespace shardseg::io
