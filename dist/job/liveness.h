#pragma once

#include <array>
#include <span>
#include <string>

namespace shardseg::dist {

/// What a rank says of itself in a heartbeat. Plain bytes.
struct Vitals {
  std::array<char, 64> host{};
  std::array<char, 64> operation{};  // What it waits for. Empty while it does not wait.
  double idle_seconds = 0;           // Since it last computed, or began another wait.
  bool leaving = false;              // In its last heartbeat.
};

struct RankState {
  int rank = 0;
  Vitals vitals;
  double silent_seconds = 0;
};

/// Why the job cannot go on, or nothing if it can. A rank that computes may keep the others waiting for as
/// long as it likes. One that is silent, or blocked while others wait, may not; nor may all wait for each
/// other.
std::string diagnose_hang(std::span<const RankState> ranks, double timeout);

}  // namespace shardseg::dist
