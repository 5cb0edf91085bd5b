#include "core/files.h"

#include <dirent.h>
#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <memory>
#include <random>

#include "core/digest.h"
#include "core/fail.h"
#include "core/text.h"

namespace shardseg {
namespace {

struct CloseFile {
  void operator()(std::FILE* file) const { std::fclose(file); }
  void operator()(DIR* folder) const { closedir(folder); }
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

[[noreturn]] void refuse_to_read(const fs::path& path, int code) {
  refuse("Cannot read {}: {}. Check the path and its permissions.", path.string(), std::strerror(code));
}

/// A pending name is this, 8 hexadecimal digits that stand for the target's name, and 8 random ones.
constexpr std::string_view kPending = ".pending-";

std::string pending_prefix(const std::string& target) {
  return std::string(kPending) + Digest().add(target).text().substr(0, 8);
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
  if (!file || std::ferror(file.get()) != 0) refuse_to_read(path, errno);
  return content;
}

std::string read_head(const fs::path& path, size_t bytes) {
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  if (!fs::status_known(status)) refuse_to_read(path, error.value());
  if (!fs::is_regular_file(status)) return "";
  const File file(std::fopen(path.c_str(), "rb"));
  std::string head(bytes, '\0');
  if (file) head.resize(std::fread(head.data(), 1, bytes, file.get()));
  if (!file || std::ferror(file.get()) != 0) refuse_to_read(path, errno);
  return head;
}

bool is_taken(const fs::path& path) {
  std::error_code absent;
  return fs::exists(fs::symlink_status(path, absent));
}

std::vector<std::string> names_in(const fs::path& folder) {
  const std::unique_ptr<DIR, CloseFile> listing(opendir(folder.empty() ? "." : folder.c_str()));
  if (!listing) {
    const int code = errno;
    if (code == ENOTDIR || (code == ENOENT && !is_taken(folder))) return {};
    refuse_to_read(folder, code);
  }
  std::vector<std::string> names;
  for (errno = 0; const dirent* entry = readdir(listing.get()); errno = 0) {
    const std::string_view name = entry->d_name;
    if (name != "." && name != "..") names.emplace_back(name);
  }
  if (errno != 0) refuse_to_read(folder, errno);
  return names;
}

fs::path resolved(const fs::path& path) {
  const fs::path whole = fs::absolute(path.empty() ? "." : path);
  std::error_code error;
  const fs::path real = fs::weakly_canonical(whole, error);
  return ((error ? whole.lexically_normal() : real) / "").parent_path();
}

fs::path spelt_out(const fs::path& path) {
  return (fs::absolute(path) / "").lexically_normal().parent_path();
}

void make_folder(const fs::path& folder) {
  std::error_code error;
  if (!folder.empty()) fs::create_directories(folder, error);
  if (error) refuse("Cannot make the folder {}: {}. Choose another path.", folder.string(), error.message());
}

PendingPath::PendingPath(fs::path target) : target_(std::move(target)) {
  std::random_device entropy;
  temporary_ = target_.parent_path() / fmt::format("{}{:08x}", pending_prefix(target_.filename()), entropy());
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

std::vector<fs::path> pending_in(const fs::path& folder, const std::string& target) {
  const std::string prefix = target.empty() ? std::string(kPending) : pending_prefix(target);
  std::vector<fs::path> entries;
  for (const std::string& name : names_in(folder)) {
    if (name.starts_with(prefix) && name.size() == kPending.size() + 16 &&
        name.find_first_not_of("0123456789abcdef", kPending.size()) == std::string::npos) {
      entries.push_back(folder / name);
    }
  }
  return entries;
}

void clear_pending(const fs::path& folder, const std::string& target) {
  std::error_code ignored;
  for (const fs::path& entry : pending_in(folder, target)) fs::remove_all(entry, ignored);
}

void make_lasting(const fs::path& file) {
  if (const int code = flush_to_disk(file)) fail_to_write(file, code);
  flush_to_disk(file.parent_path());
}

void write_file(const fs::path& path, std::string_view content) { write_file(path, std::vector{content}); }

void write_file(const fs::path& path, const std::vector<std::string_view>& parts) {
  PendingPath pending(path);
  put(pending.path(), "wb", parts, path);
  pending.commit();
}

void append_file(const fs::path& path, std::string_view content) { put(path, "ab", {content}, path); }

}  // namespace shardseg
