#include "dist/job/launcher.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstdlib>

namespace shardseg::dist {
namespace {

struct Launcher {
  const char* name;
  const char* size_variable;
  const char* rank_variable;
  const char* remedy;
};

/// Innermost first: an mpirun inside a Slurm job starts its own daemons through srun.
constexpr std::array<Launcher, 3> kLaunchers{{
    {"Open MPI's mpirun", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_RANK",
     "Use the mpirun of the MPI library that shardseg was built with."},
    {"A PMI launcher (MPICH's mpiexec, or srun --mpi=pmi2)", "PMI_SIZE", "PMI_RANK",
     "Use the mpirun of the MPI library that shardseg was built with, or srun --mpi=pmix for Open MPI."},
    {"srun", "SLURM_STEP_NUM_TASKS", "SLURM_PROCID",
     "Use srun --mpi=pmix (--mpi=pmi2 for MPICH; srun --mpi=list shows the choices), or mpirun."},
}};

long number_in(const char* variable) {
  const char* text = std::getenv(variable);
  return text != nullptr ? std::strtol(text, nullptr, 10) : 0;
}

bool wants_to_be_alone() { return number_in("SHARDSEG_ALONE") != 0; }

}  // namespace

bool wants_no_watchdog() { return number_in("SHARDSEG_NO_WATCHDOG") != 0; }

bool started_by_launcher() {
  constexpr std::array kVariables{"OMPI_COMM_WORLD_SIZE", "PMIX_RANK", "PMI_RANK", "PMI_SIZE"};
  return !wants_to_be_alone() &&
         std::any_of(kVariables.begin(), kVariables.end(), [](auto name) { return std::getenv(name); });
}

std::optional<LauncherMistake> find_launcher_mistake(int joined_ranks) {
  if (joined_ranks > 1 || wants_to_be_alone()) return std::nullopt;
  for (const Launcher& launcher : kLaunchers) {
    const long started = number_in(launcher.size_variable);
    if (started == 1) break;
    if (started < 1) continue;
    return LauncherMistake{
        fmt::format(
            "{} started {} copies of shardseg, but each is rank 0 of 1, and would overwrite the others' "
            "work. {} If the copies are meant to be independent, set SHARDSEG_ALONE=1.",
            launcher.name, started, launcher.remedy),
        number_in(launcher.rank_variable) == 0};
  }
  return std::nullopt;
}

}  // namespace shardseg::dist
