#include "io/bytes/source.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstring>

#include "io/checks.h"

namespace shardseg::io {
namespace {

class FileSource final : public ByteSource {
 public:
  // O_NONBLOCK, so that a named pipe is refused and not waited for.
  explicit FileSource(const fs::path& path)
      : ByteSource(path), descriptor_(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
    if (descriptor_ < 0) refuse_to_read();
    struct stat status {};
    if (fstat(descriptor_, &status) != 0 || !S_ISREG(status.st_mode)) {
      close(descriptor_);
      refuse("{} is not an ordinary file. Check the path.", path.string());
    }
    size_ = status.st_size;
  }
  ~FileSource() override { close(descriptor_); }

  int64_t read_some(int64_t offset, int64_t count, char* bytes) override {
    int64_t done = 0;
    while (done < count && offset < size_ - done) {
      const ssize_t got = pread(descriptor_, bytes + done, count - done, offset + done);
      if (got == 0) break;
      if (got < 0 && errno != EINTR) refuse_to_read();
      done += std::max<ssize_t>(got, 0);
    }
    return done;
  }

  int64_t size() override { return size_; }

 private:
  [[noreturn]] void refuse_to_read() const {
    const int code = errno;
    refuse("Cannot read {}: {}. Check the path and its permissions.", path().string(), std::strerror(code));
  }

  int descriptor_;
  int64_t size_ = 0;
};

[[noreturn]] void refuse_short(ByteSource& source, int64_t needed) {
  refuse("{} is cut short: it should hold {} bytes, and holds {}. Copy or export it again.",
         source.path().string(), needed, source.size());
}

}  // namespace

void ByteSource::expect(int64_t promised) {
  if (size() < promised) refuse_short(*this, promised);
}

void ByteSource::read(int64_t offset, int64_t count, char* bytes) {
  if (read_some(offset, count, bytes) < count) refuse_short(*this, offset + count);
}

std::string ByteSource::text(int64_t offset, int64_t count) {
  std::string content(count, '\0');
  content.resize(read_some(offset, count, content.data()));
  return content;
}

std::unique_ptr<ByteSource> open_file(const fs::path& path) { return std::make_unique<FileSource>(path); }

std::unique_ptr<ByteSource> open_content(const fs::path& path) {
  auto file = open_file(path);
  const std::string start = file->text(0, 10);
  if (start.starts_with("\x1f\x8b\x08")) return decompress(std::move(file), Compression::gzip, 0);
  if (start.starts_with("BZh") && start.ends_with("1AY&SY")) {
    return decompress(std::move(file), Compression::bzip2, 0);
  }
  return file;
}

}  // namespace shardseg::io
