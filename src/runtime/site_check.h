#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "runtime/placement.h"

namespace shardseg::runtime {

/// What decides whether the ranks can talk quickly, as one rank sees it.
struct SiteFacts {
  int ranks = 1;
  int ranks_on_node = 1;
  int visible_gpus = 0;  // 0 when computing on the CPU.
  int gpu_sharers = 1;
  bool bound_to_one_core = false;
  uint64_t shared_memory_bytes = 0;  // Free in /dev/shm.
  uint64_t lockable_bytes = 0;
  bool gpus_per_task = false;       // Slurm hides the other ranks' GPUs.
  bool has_infiniband = false;      // With a port that is up.
  bool reaches_infiniband = false;  // NCCL can open it, or on the CPU, MPI has opened it.
};

SiteFacts gather_site_facts(const Placement& placement, const Group& world, const Group& node);

/// Each is a problem and its remedy.
std::vector<std::string> site_warnings(const SiteFacts& facts);
/// Those of all ranks, each once. Collective.
std::vector<std::string> site_warnings(const SiteFacts& facts, const Group& world);

}  // namespace shardseg::runtime
