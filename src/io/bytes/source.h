#pragma once

#include <memory>

#include "core/files.h"

namespace shardseg::io {

/// `zlib` has no length at its end, and `deflate` no header either.
enum class Compression : uint8_t { none, gzip, bzip2, zlib, deflate };

/// A file's content by offset, after decompression. A failure is an InputError that names the file.
class ByteSource {
 public:
  explicit ByteSource(fs::path path) : path_(std::move(path)) {}
  virtual ~ByteSource() = default;
  ByteSource(const ByteSource&) = delete;
  ByteSource& operator=(const ByteSource&) = delete;

  const fs::path& path() const { return path_; }
  /// Returns less than `count` only at the end.
  virtual int64_t read_some(int64_t offset, int64_t count, char* bytes) = 0;
  /// A compressed file is read through to find it.
  virtual int64_t size() = 0;
  /// Refuses content that is shorter than a header promises, in as little time as the compression allows.
  virtual void expect(int64_t promised);
  /// As quick as `expect`.
  virtual bool ends_at(int64_t length) { return size() == length; }

  void read(int64_t offset, int64_t count, char* bytes);
  /// Shorter at the end.
  std::string text(int64_t offset, int64_t count);

 private:
  fs::path path_;
};

std::unique_ptr<ByteSource> open_file(const fs::path& path);
/// The stream that starts at `start` in `file`.
std::unique_ptr<ByteSource> decompress(std::unique_ptr<ByteSource> file, Compression compression,
                                       int64_t start);
/// Tells the compression from the first bytes, since names are often wrong about it.
std::unique_ptr<ByteSource> open_content(const fs::path& path);

}  // namespace shardseg::io
