#pragma once

#include <cstdint>

namespace shardseg {

/// Work on one stream runs in order. Only events order work on different streams.
enum class Stream : uint8_t { compute, halo, gradient, upload };
constexpr int kStreamCount = 4;

/// A point in a stream. A wait refers to the latest record enqueued before it, and is void if there was none.
struct Event {
  int id = -1;
};

}  // namespace shardseg
