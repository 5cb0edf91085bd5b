#include "runtime/threads.h"

#include <omp.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <set>

#include "core/log.h"

namespace shardseg::runtime {
namespace {

cpu_set_t affinity(pid_t process) {
  cpu_set_t mask;
  CPU_ZERO(&mask);
  sched_getaffinity(process, sizeof(mask), &mask);
  return mask;
}

std::vector<int> cores_of(const cpu_set_t& mask) {
  std::vector<int> cores;
  for (int core = 0; core < CPU_SETSIZE; ++core) {
    if (CPU_ISSET(core, &mask)) cores.push_back(core);
  }
  return cores;
}

/// Under OMP_PROC_BIND the main thread is pinned to one place, and only OpenMP still knows the rest.
cpu_set_t own_affinity() {
  cpu_set_t mask = affinity(0);
  for (int place = 0; place < omp_get_num_places(); ++place) {
    std::vector<int> cores(omp_get_place_num_procs(place));
    omp_get_place_proc_ids(place, cores.data());
    for (const int core : cores) CPU_SET(core, &mask);
  }
  return mask;
}

void warn_of_idle_cores(const std::vector<std::vector<int>>& bindings) {
  std::set<int> used;
  for (const std::vector<int>& cores : bindings) used.insert(cores.begin(), cores.end());
  const size_t offered = cores_of(affinity(getppid())).size();
  if (used.size() >= offered || std::getenv("OMPI_COMM_WORLD_SIZE") == nullptr) return;
  warn("the ranks are bound to {} of this machine's {} cores. To use all, add --bind-to none to mpirun.",
       used.size(), offered);
}

}  // namespace

int fair_thread_count(const std::vector<std::vector<int>>& bindings, int rank) {
  double share = 0;
  for (const int core : bindings[rank]) {
    const auto has_core = [&](const auto& cores) { return std::count(cores.begin(), cores.end(), core) > 0; };
    share += 1.0 / static_cast<double>(std::count_if(bindings.begin(), bindings.end(), has_core));
  }
  return std::max(1, static_cast<int>(share + 1e-6));
}

int quota_thread_count(const std::vector<CpuQuota>& quotas, int rank) {
  const auto sharers = std::count_if(
      quotas.begin(), quotas.end(), [&](const CpuQuota& other) { return other.group == quotas[rank].group; });
  return static_cast<int>(
      std::clamp<double>(quotas[rank].cores / static_cast<double>(sharers), 1, CPU_SETSIZE));
}

std::vector<int> bound_cores() { return cores_of(own_affinity()); }

void size_threads(const Group& node, bool computes_on_cpu) {
  std::vector<std::vector<int>> bindings;
  for (const cpu_set_t& mask : node.all_gather_value(own_affinity())) bindings.push_back(cores_of(mask));
  const std::vector<CpuQuota> quotas = node.all_gather_value(ControlGroups().cpu_quota());
  if (std::getenv("OMP_NUM_THREADS") == nullptr) {
    omp_set_num_threads(
        std::min(fair_thread_count(bindings, node.rank()), quota_thread_count(quotas, node.rank())));
  }
  if (computes_on_cpu) warn_of_idle_cores(bindings);
}

int thread_count() { return omp_get_max_threads(); }

}  // namespace shardseg::runtime
