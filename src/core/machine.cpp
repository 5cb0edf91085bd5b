#include "core/machine.h"

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <fstream>

namespace shardseg {
namespace {

/// The rest of the first line that starts with `key`, without its separator.
std::string field(const std::filesystem::path& file, const std::string& key) {
  std::ifstream stream(file);
  for (std::string line; std::getline(stream, line);) {
    if (line.starts_with(key))
      return line.substr(std::min(line.find_first_not_of(" \t:", key.size()), line.size()));
  }
  return "";
}

size_t number(const std::string& text) { return std::strtoull(text.c_str(), nullptr, 10); }

/// The tightest limit from this process's control group up to the root.
size_t group_limit(const std::filesystem::path& root, const std::string& group, const char* file) {
  size_t tightest = SIZE_MAX;
  for (auto path = std::filesystem::path(group).relative_path();; path = path.parent_path()) {
    if (const size_t limit = number(field(root / path / file, ""))) tightest = std::min(tightest, limit);
    if (path.empty()) return tightest;
  }
}

std::string version_1_group() {
  std::ifstream stream("/proc/self/cgroup");
  for (std::string line; std::getline(stream, line);) {
    if (const size_t at = line.find(":memory:"); at != std::string::npos) return line.substr(at + 8);
  }
  return "";
}

}  // namespace

std::string cpu_model() {
  const std::string name = field("/proc/cpuinfo", "model name");
  return name.empty() ? "CPU" : name;
}

size_t available_memory() {
  const size_t free = number(field("/proc/meminfo", "MemAvailable")) * 1024;
  return std::min({free > 0 ? free : SIZE_MAX,
                   group_limit("/sys/fs/cgroup", field("/proc/self/cgroup", "0::"), "memory.max"),
                   group_limit("/sys/fs/cgroup/memory", version_1_group(), "memory.limit_in_bytes")});
}

size_t peak_resident_memory() { return number(field("/proc/self/status", "VmHWM")) * 1024; }

}  // namespace shardseg
