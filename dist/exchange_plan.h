#pragma once

#include <vector>

#include "shardseg/box.h"

namespace shardseg::dist {

struct Piece {
  int peer = 0;
  Box box;
};

/// The boxes that one rank sends and receives so that every rank holds what it needs. Peers ascend.
struct ExchangePlan {
  std::vector<Piece> sends;
  std::vector<Piece> receives;

  /// `owned` and `needed` have a box per rank.
  static ExchangePlan of(const std::vector<Box>& owned, const std::vector<Box>& needed, int rank) {
    ExchangePlan plan;
    for (int peer = 0; peer < static_cast<int>(owned.size()); ++peer) {
      if (peer == rank) continue;
      if (const Box box = owned[rank].intersect(needed[peer]); !box.empty())
        plan.sends.push_back({peer, box});
      if (const Box box = owned[peer].intersect(needed[rank]); !box.empty())
        plan.receives.push_back({peer, box});
    }
    return plan;
  }

  /// Returns each ghost's gradient to its owner, who adds it.
  ExchangePlan adjoint() const { return {receives, sends}; }
};

}  // namespace shardseg::dist
