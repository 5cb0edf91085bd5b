#pragma once

#include <functional>

namespace shardseg::dist {

/// Ends every rank with status 75, after shutting MPI down. For a rank that has caught Stopped.
[[noreturn]] void end_stopped_job();

/// A rank that learns of another's failure exits without unwinding. It first runs `act`, which must make no
/// collective call. All ranks hold one at the same time, so that they know to wait for each other.
class LastWill {
 public:
  explicit LastWill(std::function<void()> act);
  ~LastWill();
  LastWill(const LastWill&) = delete;
  LastWill& operator=(const LastWill&) = delete;
};

}  // namespace shardseg::dist
