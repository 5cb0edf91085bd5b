#pragma once

#include <optional>
#include <string>

namespace shardseg::dist {

/// Whether a launcher offers MPI a way to find the other ranks.
bool started_by_launcher();

/// Whether the user has turned the watchdog off. It is no config key, because MPI starts before those are
/// read.
bool wants_no_watchdog();

/// A launcher started several copies of the program, and MPI did not join them.
struct LauncherMistake {
  std::string message;
  bool first_copy = false;  // The one that should print it.
};

std::optional<LauncherMistake> find_launcher_mistake(int joined_ranks);

/// False in a build that leaves loading MPI to its host, if the host has not.
bool has_mpi();

}  // namespace shardseg::dist
