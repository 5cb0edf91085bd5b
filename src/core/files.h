#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace shardseg {

namespace fs = std::filesystem;

/// Throws InputError if the file cannot be read, or is larger than `limit`.
std::string read_file(const fs::path& path, size_t limit = size_t{1} << 40);
/// Throws InputError if the folder cannot be made.
void make_folder(const fs::path& folder);

/// A hidden path beside a file or folder, which takes its place on `commit` and is removed otherwise. Readers
/// never see half of it, even if several jobs write the same target.
class PendingPath {
 public:
  explicit PendingPath(fs::path target);
  ~PendingPath();
  PendingPath(const PendingPath&) = delete;
  PendingPath& operator=(const PendingPath&) = delete;

  const fs::path& path() const { return temporary_; }
  void commit();

 private:
  fs::path target_;
  fs::path temporary_;
};

/// Throws Error. `code` is errno's value.
[[noreturn]] void fail_to_write(const fs::path& path, int code);

/// Replaces the file in one step.
void write_file(const fs::path& path, std::string_view content);
void write_file(const fs::path& path, const std::vector<std::string_view>& parts);
void append_file(const fs::path& path, std::string_view content);

}  // namespace shardseg
