#include "core/control_groups.h"

#include <sys/stat.h>

#include <fstream>
#include <vector>

namespace shardseg {
namespace {

namespace fs = std::filesystem;

/// The process's group and those above it. A container may show only its own, at the mount itself.
std::vector<fs::path> folders_of(const ControlGroups& groups, const std::string& controller) {
  std::vector<fs::path> folders;
  std::ifstream lines(groups.membership);
  for (std::string number, controllers, group; std::getline(lines, number, ':') &&
                                               std::getline(lines, controllers, ':') &&
                                               std::getline(lines, group);) {
    const bool version_2 = controllers.empty();
    if (!version_2 && ("," + controllers + ",").find("," + controller + ",") == std::string::npos) continue;
    const fs::path mount = version_2 ? groups.mounts : groups.mounts / controller;
    for (fs::path path = fs::path(group).relative_path(); !path.empty(); path = path.parent_path())
      folders.push_back(mount / path);
    folders.push_back(mount);
  }
  return folders;
}

}  // namespace

size_t ControlGroups::memory_limit() const {
  size_t tightest = SIZE_MAX;
  for (const fs::path& folder : folders_of(*this, "memory")) {
    for (const char* file : {"memory.max", "memory.limit_in_bytes"}) {
      if (size_t bytes = 0; std::ifstream(folder / file) >> bytes) tightest = std::min(tightest, bytes);
    }
  }
  return tightest;
}

CpuQuota ControlGroups::cpu_quota() const {
  CpuQuota tightest;
  for (const fs::path& folder : folders_of(*this, "cpu")) {
    // No quota is "max" in version 2, and -1 in version 1.
    double quota = 0;
    double period = 0;
    if (!(std::ifstream(folder / "cpu.max") >> quota >> period)) {
      std::ifstream(folder / "cpu.cfs_quota_us") >> quota;
      std::ifstream(folder / "cpu.cfs_period_us") >> period;
    }
    struct stat status {};
    if (quota > 0 && period > 0 && quota / period < tightest.cores && stat(folder.c_str(), &status) == 0) {
      tightest = {quota / period, status.st_ino};
    }
  }
  return tightest;
}

}  // namespace shardseg
