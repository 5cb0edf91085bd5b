#include "core/files.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <memory>
#include <random>

#include "core/fail.h"
#include "core/text.h"

namespace shardseg {
namespace {

struct CloseFile {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, CloseFile>;

/// `name` is the path that the user knows.
void put(const fs::path& path, const char* mode, const std::vector<std::string_view>& parts,
         const fs::path& name) {
  File file(std::fopen(path.c_str(), mode));
  if (!file) fail_to_write(name, errno);
  for (const std::string_view part : parts) {
    if (!part.empty() && std::fwrite(part.data(), 1, part.size(), file.get()) != part.size())
      fail_to_write(name, errno);
  }
  if (std::fclose(file.release()) != 0) fail_to_write(name, errno);
}

/// Returns errno's value. Some file systems cannot flush a folder, which is no failure.
int flush_to_disk(const fs::path& path) {
  const int descriptor = open(path.empty() ? "." : path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return errno;
  const int code = fsync(descriptor) == 0 || errno == EINVAL ? 0 : errno;
  close(descriptor);
  return code;
}

}  // namespace

void fail_to_write(const fs::path& path, int code) {
  const bool full = code == ENOSPC || code == EDQUOT;
  fail("Cannot write {}: {}. {}", path.string(), std::strerror(code),
       full ? "Free some space, or write to another disk." : "Check the folder and its permissions.");
}

std::string read_file(const fs::path& path, size_t limit) {
  const File file(std::fopen(path.c_str(), "rb"));
  std::string content;
  std::array<char, 1 << 16> chunk{};
  while (file && std::feof(file.get()) == 0 && std::ferror(file.get()) == 0) {
    content.append(chunk.data(), std::fread(chunk.data(), 1, chunk.size(), file.get()));
    if (content.size() > limit) {
      refuse("{} is larger than {}. Check that it is the right file.", path.string(), format_bytes(limit));
    }
  }
  if (!file || std::ferror(file.get()) != 0) {
    refuse("Cannot read {}: {}. Check the path and its permissions.", path.string(), std::strerror(errno));
  }
  return content;
}

void make_folder(const fs::path& folder) {
  std::error_code error;
  if (!folder.empty()) fs::create_directories(folder, error);
  if (error) refuse("Cannot make the folder {}: {}. Choose another path.", folder.string(), error.message());
}

PendingPath::PendingPath(fs::path target) : target_(std::move(target)) {
  std::random_device entropy;
  temporary_ = target_.parent_path() / fmt::format(".pending-{:08x}{:08x}", entropy(), entropy());
}

PendingPath::~PendingPath() {
  std::error_code ignored;
  fs::remove_all(temporary_, ignored);
}

void PendingPath::commit() {
  if (const int code = flush_to_disk(temporary_)) fail_to_write(target_, code);
  if (std::rename(temporary_.c_str(), target_.c_str()) != 0) fail_to_write(target_, errno);
  flush_to_disk(target_.parent_path());
}

void write_file(const fs::path& path, std::string_view content) { write_file(path, std::vector{content}); }

void write_file(const fs::path& path, const std::vector<std::string_view>& parts) {
  PendingPath pending(path);
  put(pending.path(), "wb", parts, path);
  pending.commit();
}

void append_file(const fs::path& path, std::string_view content) { put(path, "ab", {content}, path); }

}  // namespace shardseg
