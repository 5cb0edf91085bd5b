#pragma once

#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

namespace shardseg::infer {

/// Bytes that are appended once and read at random. They stay in memory while they are few, and then move to
/// a file without a name, so that even a killed job leaves nothing behind.
class Spill {
 public:
  static constexpr size_t kMemoryBytes = size_t{4} << 20;

  /// Where some appended values lie.
  struct Extent {
    int64_t offset = 0;
    int64_t bytes = 0;
  };

  /// An empty `folder` stands for the system's temporary one.
  explicit Spill(std::filesystem::path folder) : folder_(std::move(folder)) {}

  const std::filesystem::path& folder() const { return folder_; }
  int64_t size() const { return size_; }

  Extent append(const void* data, size_t bytes);
  void read(int64_t offset, void* data, size_t bytes) const;

  template <class T>
  Extent append(const std::vector<T>& values) {
    return append(values.data(), values.size() * sizeof(T));
  }
  template <class T>
  std::vector<T> read(const Extent& extent) const {
    std::vector<T> values(extent.bytes / sizeof(T));
    read(extent.offset, values.data(), extent.bytes);
    return values;
  }

 private:
  struct Close {
    void operator()(std::FILE* file) const { std::fclose(file); }
  };

  void move_to_file();
  void write(const char* data, size_t bytes);
  [[noreturn]] void fail_to(const char* verb) const;

  std::filesystem::path folder_;
  std::string memory_;
  std::unique_ptr<std::FILE, Close> file_;
  int64_t size_ = 0;
};

}  // namespace shardseg::infer
