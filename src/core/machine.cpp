#include "core/machine.h"

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "core/control_groups.h"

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

}  // namespace

std::string cpu_model() {
  const std::string name = field("/proc/cpuinfo", "model name");
  return name.empty() ? "CPU" : name;
}

size_t available_memory() {
  const size_t free = number(field("/proc/meminfo", "MemAvailable")) * 1024;
  return std::min(free > 0 ? free : SIZE_MAX, ControlGroups().memory_limit());
}

size_t peak_resident_memory() { return number(field("/proc/self/status", "VmHWM")) * 1024; }

}  // namespace shardseg
