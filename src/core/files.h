#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace shardseg {

namespace fs = std::filesystem;

/// Throws InputError if the file cannot be read, or is larger than `limit`.
std::string read_file(const fs::path& path, size_t limit = size_t{1} << 40);
/// At most `bytes`, and nothing of what is missing or no regular file. Throws InputError if it cannot be
/// read.
std::string read_head(const fs::path& path, size_t bytes);
/// Whether anything has this name, be it a link that leads nowhere.
bool is_taken(const fs::path& path);
/// In any order, with hidden ones. None if the folder is absent. Throws InputError if it cannot be listed.
std::vector<std::string> names_in(const fs::path& folder);
/// The same for every spelling of a path, whether or not it exists.
fs::path resolved(const fs::path& path);
/// Absolute, without dots or a last slash. Unlike `resolved`, it follows no link.
fs::path spelt_out(const fs::path& path);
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

/// What killed jobs have left of a PendingPath in `folder`, or only of that for the file named `target`.
std::vector<fs::path> pending_in(const fs::path& folder, const std::string& target = "");
/// The caller holds a lock that keeps living jobs from writing the same.
void clear_pending(const fs::path& folder, const std::string& target = "");

/// Throws Error. `code` is errno's value.
[[noreturn]] void fail_to_write(const fs::path& path, int code);

/// Flushes a file, and its name, to the disk. Throws Error.
void make_lasting(const fs::path& file);
/// Replaces the file in one step.
void write_file(const fs::path& path, std::string_view content);
void write_file(const fs::path& path, const std::vector<std::string_view>& parts);
void append_file(const fs::path& path, std::string_view content);

}  // namespace shardseg
