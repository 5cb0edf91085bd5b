#pragma once

#include "core/stopwatch.h"

namespace shardseg::dist {

/// Paces a loop that waits for other ranks. Every such loop uses one, since it is how a rank learns that a
/// peer has failed, and how the watchdog tells waiting from working. It sets no deadline of its own.
class PeerWait {
 public:
  /// `operation` is a literal that completes "waits for", such as "a halo exchange".
  explicit PeerWait(const char* operation = "its peers");

  /// Call after each poll that found nothing.
  void pause();
  double seconds() const { return waited_.seconds(); }

 private:
  const char* operation_;
  Stopwatch waited_;
  unsigned polls_ = 0;
};

/// How long the watchdog bears with a rank that is silent or stuck: `parallel.timeout`.
void set_peer_timeout(double seconds);

}  // namespace shardseg::dist
