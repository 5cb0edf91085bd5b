#pragma once

#include <cstdint>
#include <filesystem>
#include <limits>

namespace shardseg {

struct CpuQuota {
  double cores = std::numeric_limits<double>::infinity();
  uint64_t group = 0;  // The same for all processes of this machine that share the quota.
};

/// The limits that a container or a job puts on this process: the tightest from its control group up to the
/// root, in version 1 or 2.
struct ControlGroups {
  std::filesystem::path mounts = "/sys/fs/cgroup";
  std::filesystem::path membership = "/proc/self/cgroup";

  /// SIZE_MAX if there is none.
  size_t memory_limit() const;
  CpuQuota cpu_quota() const;
};

}  // namespace shardseg
