#pragma once

#include "core/files.h"

namespace shardseg::data {

/// A file of the cache, which threads and ranks read or write at offsets.
class SharedFile {
 public:
  SharedFile(fs::path path, bool writing);
  ~SharedFile();
  SharedFile(const SharedFile&) = delete;
  SharedFile& operator=(const SharedFile&) = delete;

  void read(int64_t offset, size_t bytes, void* to) const;
  void write(int64_t offset, size_t bytes, const void* from) const;
  void flush() const;

 private:
  fs::path path_;
  int descriptor_;
};

[[noreturn]] void fail_to_read_cache(const fs::path& path, const char* cause);

}  // namespace shardseg::data
