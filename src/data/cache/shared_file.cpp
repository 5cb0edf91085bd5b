#include "data/cache/shared_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstring>

#include "core/fail.h"

namespace shardseg::data {

void fail_to_read_cache(const fs::path& path, const char* cause) {
  fail("Cannot read the cache's {}: {}. Delete its folder, and run again to build it anew.", path.string(),
       cause);
}

SharedFile::SharedFile(fs::path path, bool writing)
    : path_(std::move(path)), descriptor_(open(path_.c_str(), O_CLOEXEC | (writing ? O_WRONLY : O_RDONLY))) {
  if (descriptor_ < 0 && writing) fail_to_write(path_, errno);
  if (descriptor_ < 0) fail_to_read_cache(path_, std::strerror(errno));
}

SharedFile::~SharedFile() { close(descriptor_); }

void SharedFile::read(int64_t offset, size_t bytes, void* to) const {
  for (size_t done = 0; done < bytes;) {
    const ssize_t got = pread(descriptor_, static_cast<char*>(to) + done, bytes - done, offset + done);
    if (got < 0 && errno == EINTR) continue;
    if (got <= 0) fail_to_read_cache(path_, got == 0 ? "it ends early" : std::strerror(errno));
    done += got;
  }
}

void SharedFile::write(int64_t offset, size_t bytes, const void* from) const {
  for (size_t done = 0; done < bytes;) {
    const ssize_t put =
        pwrite(descriptor_, static_cast<const char*>(from) + done, bytes - done, offset + done);
    if (put < 0 && errno == EINTR) continue;
    if (put <= 0) fail_to_write(path_, put == 0 ? ENOSPC : errno);
    done += put;
  }
}

void SharedFile::flush() const {
  if (fdatasync(descriptor_) != 0 && errno != EINVAL) fail_to_write(path_, errno);
}

}  // namespace shardseg::data
