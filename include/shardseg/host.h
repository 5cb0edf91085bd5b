#pragma once

#include <cstdint>
#include <exception>
#include <functional>
#include <string>

// For a program that embeds shardseg, and has a screen and signals of its own.
namespace shardseg {

/// Takes the place of stderr. Any thread may call it, one at a time, and it must not throw.
struct Listener {
  std::function<void(const std::string& line)> on_message;
  /// `text` has the position, the speed and the time left.
  std::function<void(const std::string& text, int64_t done, int64_t total)> on_progress;
};

/// An empty one gives stderr back. Returns the one before.
Listener set_listener(Listener listener);

/// Ends work that was asked to stop. It is no Error, so it passes the code that notes a bad case and goes on.
class Stopped : public std::exception {
 public:
  const char* what() const noexcept override { return "The work was stopped."; }
};

/// While one lives, `request` stops the work on all ranks. Training that has begun writes a checkpoint and
/// returns, and all else throws Stopped. Every rank holds one for the same calls.
class Interruptible {
 public:
  Interruptible();
  ~Interruptible();
  Interruptible(const Interruptible&) = delete;
  Interruptible& operator=(const Interruptible&) = delete;

  /// For any thread, and for signal handlers. It does nothing while none lives.
  static void request();
};

}  // namespace shardseg
