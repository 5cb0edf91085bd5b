#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace shardseg::exec {

/// What a command's time counts as. All but `compute` are communication that the compute stream waits for.
enum class Activity : uint8_t { compute, halo, norm, loss, gradient };
constexpr int kActivityCount = 5;

struct ProgramCost {
  size_t arena_bytes = 0;
  /// Bytes from this rank, counting collectives as a ring sends them.
  std::array<size_t, kActivityCount> sent{};
  int64_t messages = 0;    // Exchanges and collectives.
  int64_t peers = 0;       // Ranks that any exchange is with, in each team.
  int64_t launches = 0;    // Every kernel, copy and library execution that the device is given.
  double moved_bytes = 0;  // Read and written in device memory, if no cache helps.
  double products = 0;     // Multiplications of the convolutions, done directly.

  size_t sent_bytes(Activity activity) const { return sent[static_cast<int>(activity)]; }
  size_t sent_bytes() const;
  /// Adds `times` runs of another program in the same arena.
  void add(const ProgramCost& other, int64_t times);
  /// Takes each of another rank's counts that is larger. What is sent goes by its total.
  void raise_to(const ProgramCost& other);
};

}  // namespace shardseg::exec
