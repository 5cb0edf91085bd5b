#include "runtime/site_check.h"

#include <dlfcn.h>
#include <fmt/core.h>
#include <sys/resource.h>
#include <sys/statvfs.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <sstream>

#include "core/files.h"
#include "core/text.h"
#include "runtime/threads.h"

namespace shardseg::runtime {
namespace {

/// NCCL takes tens of megabytes for each pair of ranks that talk through the host.
constexpr uint64_t kSharedMemoryPerRank = 64 << 20;
constexpr uint64_t kLeastLockable = uint64_t{1} << 30;

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? lowercase(value) : "";
}

/// Empty if the folder is missing.
std::vector<fs::path> entries(const fs::path& folder) {
  std::error_code error;
  std::vector<fs::path> found;
  for (fs::directory_iterator at(folder, error), end; !error && at != end; at.increment(error))
    found.push_back(*at);
  return found;
}

bool has_infiniband() {
  for (const fs::path& adapter : entries("/sys/class/infiniband")) {
    for (const fs::path& port : entries(adapter / "ports")) {
      std::string state;
      std::getline(std::ifstream(port / "state"), state);
      if (state.ends_with("ACTIVE")) return true;
    }
  }
  return false;
}

/// NCCL falls back to sockets without a word where it finds no verbs.
bool nccl_can_use_verbs() {
  if (variable("NCCL_IB_DISABLE") == "1" || variable("NCCL_NET") == "socket") return false;
  return !entries("/dev/infiniband").empty() && dlopen("libibverbs.so.1", RTLD_LAZY | RTLD_LOCAL) != nullptr;
}

bool mpi_has_opened_verbs() {
  const std::vector<fs::path> files = entries("/proc/self/fd");
  return std::any_of(files.begin(), files.end(), [](const fs::path& file) {
    std::error_code closed;
    return fs::read_symlink(file, closed).string().starts_with("/dev/infiniband/uverbs");
  });
}

}  // namespace

SiteFacts gather_site_facts(const Placement& placement, const Group& world, const Group& node) {
  struct statvfs shared {};
  statvfs("/dev/shm", &shared);
  rlimit lockable{};
  getrlimit(RLIMIT_MEMLOCK, &lockable);
  const bool infiniband = has_infiniband();
  return {world.size(),
          node.size(),
          placement.gpu ? static_cast<int>(placement.survey.gpus.size()) : 0,
          placement.sharers,
          bound_cores().size() == 1,
          uint64_t{shared.f_bavail} * shared.f_frsize,
          lockable.rlim_cur,
          !variable("SLURM_GPUS_PER_TASK").empty() ||
              variable("SLURM_TRES_PER_TASK").find("gpu") != std::string::npos,
          infiniband,
          infiniband && (placement.gpu ? nccl_can_use_verbs() : mpi_has_opened_verbs())};
}

std::vector<std::string> site_warnings(const SiteFacts& facts) {
  std::vector<std::string> warnings;
  const bool on_gpu = facts.visible_gpus > 0;
  if (facts.ranks_on_node > 1 && facts.shared_memory_bytes < kSharedMemoryPerRank * facts.ranks_on_node) {
    warnings.push_back(
        fmt::format("/dev/shm has only {} free for {} ranks, so transfers may fail or crash. "
                    "In Docker, add --shm-size=1g or --ipc=host.",
                    format_bytes(facts.shared_memory_bytes), facts.ranks_on_node));
  }
  if (on_gpu && facts.gpus_per_task && facts.visible_gpus < facts.ranks_on_node) {
    warnings.emplace_back(
        "Slurm's --gpus-per-task hides each rank's GPU from the others, so NCCL may fail or avoid NVLink. "
        "Use --gpus-per-node, or add --gpu-bind=none.");
  }
  if (on_gpu && facts.bound_to_one_core) {
    warnings.emplace_back(
        "A rank has one core for both its GPU and its loader. Add --bind-to none to mpirun, or "
        "--cpus-per-task to srun.");
  }
  if (facts.gpu_sharers > 1) {
    warnings.emplace_back(
        "Ranks share a GPU, which is slow and saves no memory. For speed, start one rank per GPU.");
  }
  if (facts.visible_gpus > facts.ranks_on_node) {
    warnings.push_back(fmt::format(
        "Some GPUs stay idle: the ranks use {} of this machine's {}. To use all, start {} ranks on it.",
        facts.ranks_on_node, facts.visible_gpus, facts.visible_gpus));
  }
  if (facts.ranks == facts.ranks_on_node || !facts.has_infiniband) return warnings;
  if (!facts.reaches_infiniband) {
    warnings.push_back(fmt::format(
        "The machines have InfiniBand, but the ranks talk through sockets, which is many times slower. "
        "Install rdma-core, and give a container /dev/infiniband. {}",
        on_gpu ? "Unset NCCL_IB_DISABLE and NCCL_NET."
               : "Set OMPI_MCA_pml=ucx, since Debian and Ubuntu turn UCX off. If MPI then fails to start, "
                 "UCX may lack thread support: set SHARDSEG_NO_WATCHDOG=1."));
  }
  if (facts.lockable_bytes < kLeastLockable) {
    warnings.push_back(fmt::format(
        "Locked memory is limited to {}, too little for InfiniBand. Set ulimit -l unlimited, or in Docker "
        "--ulimit memlock=-1.",
        format_bytes(facts.lockable_bytes)));
  }
  return warnings;
}

std::vector<std::string> site_warnings(const SiteFacts& facts, const Group& world) {
  std::vector<std::string> all;
  // Warnings of one kind differ only in their numbers, and start alike.
  constexpr size_t kTellingLetters = 12;
  for (const std::string& lines : world.all_gather(join(site_warnings(facts), "\n"))) {
    std::istringstream stream(lines);
    for (std::string line; std::getline(stream, line);) {
      const auto alike = [&](const std::string& seen) {
        return seen.starts_with(line.substr(0, kTellingLetters));
      };
      if (std::none_of(all.begin(), all.end(), alike)) all.push_back(line);
    }
  }
  return all;
}

}  // namespace shardseg::runtime
