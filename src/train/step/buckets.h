#pragma once

#include "dist/process_grid.h"
#include "nn/graph/network.h"

namespace shardseg::training {

/// Floats of the flat buffer of parameters.
struct Span {
  int64_t first = 0;
  int64_t count = 0;

  int64_t end() const { return first + count; }
};

/// How the learned parameters travel. The bulk of them goes in buckets, beside the passes. The front holds
/// the small ones and the first layers', whose gradients come last, and every rank always updates it.
struct Buckets {
  Span front;
  std::vector<Span> all;  // By rising offset.
  int sharers = 1;        // With more, each updates one share of each bucket, and has only that one's state.
  int rank = 0;

  Buckets() = default;
  Buckets(const nn::Network& network, const dist::ProcessGrid& grid, bool shared);

  bool are_shared() const { return sharers > 1; }
  Span share_of(const Span& bucket) const {
    return {bucket.first + rank * (bucket.count / sharers), bucket.count / sharers};
  }
  /// What this rank updates, starting with what all do. The optimizer's state holds them end to end.
  std::vector<Span> updated() const;
  int64_t state_size() const;
};

}  // namespace shardseg::training
