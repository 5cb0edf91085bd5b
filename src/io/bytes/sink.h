#pragma once

#include <cstdio>

#include "core/files.h"
#include "io/bytes/source.h"

namespace shardseg::io {

/// A new file. `name` is the path that the user knows, for messages.
class OutputFile {
 public:
  OutputFile(const fs::path& path, fs::path name);
  ~OutputFile();
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;

  void write(std::string_view bytes);
  void seek(int64_t offset);
  int64_t position() const;
  void close();

 private:
  fs::path name_;
  std::FILE* file_;
};

/// Passes bytes on to a file, compressed or as they are.
class ByteSink {
 public:
  virtual ~ByteSink() = default;
  virtual void write(std::string_view bytes) = 0;
  virtual void finish() {}
};

std::unique_ptr<ByteSink> make_sink(OutputFile& file, Compression compression);
/// What ".gz" or ".bz2" at the end of the name asks for.
Compression compression_of(const fs::path& path);

}  // namespace shardseg::io
