#include "infer/store/spill.h"

#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "core/fail.h"

namespace shardseg::infer {

Spill::Extent Spill::append(const void* data, size_t bytes) {
  if (!file_ && memory_.size() + bytes > kMemoryBytes) move_to_file();
  if (file_) {
    write(static_cast<const char*>(data), bytes);
  } else if (bytes > 0) {
    memory_.append(static_cast<const char*>(data), bytes);
  }
  const Extent extent{size_, static_cast<int64_t>(bytes)};
  size_ += extent.bytes;
  return extent;
}

void Spill::read(int64_t offset, void* data, size_t bytes) const {
  auto* next = static_cast<char*>(data);
  if (!file_) {
    memory_.copy(next, bytes, offset);
    return;
  }
  while (bytes > 0) {
    const ssize_t done = pread(fileno(file_.get()), next, bytes, offset);
    if (done < 0 && errno == EINTR) continue;
    if (done <= 0) fail_to("read");
    next += done;
    offset += done;
    bytes -= done;
  }
}

void Spill::move_to_file() {
  if (folder_.empty()) {
    const char* chosen = std::getenv("TMPDIR");
    folder_ = chosen != nullptr && *chosen != 0 ? chosen : "/tmp";
  }
  std::string name = folder_ / ".scratch-XXXXXX";
  const int descriptor = mkstemp(name.data());
  if (descriptor < 0) fail_to("create");
  unlink(name.c_str());
  file_.reset(fdopen(descriptor, "r+b"));
  if (!file_) fail_to("open");
  write(memory_.data(), memory_.size());
  std::string().swap(memory_);
}

void Spill::write(const char* data, size_t bytes) {
  while (bytes > 0) {
    const ssize_t done = ::write(fileno(file_.get()), data, bytes);
    if (done < 0 && errno == EINTR) continue;
    if (done <= 0) fail_to("write");
    data += done;
    bytes -= done;
  }
}

void Spill::fail_to(const char* verb) const {
  const int code = errno;
  fail("Cannot {} a scratch file in {}: {}. Free some space there, or choose another --out or TMPDIR.", verb,
       folder_.string(), std::strerror(code));
}

}  // namespace shardseg::infer
