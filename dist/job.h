#pragma once

#include "core/stopwatch.h"

namespace shardseg {

/// Paces a loop that waits for other ranks. Every such loop uses one, since it is also how a rank learns that
/// a peer has failed, and then ends with it.
class PeerWait {
 public:
  /// Call after each poll that found nothing.
  void pause();
  double seconds() const { return waited_.seconds(); }

 private:
  Stopwatch waited_;
  unsigned polls_ = 0;
};

}  // namespace shardseg
