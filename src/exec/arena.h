#pragma once

#include <cstddef>
#include <vector>

namespace shardseg::exec {

/// A buffer that is in use during the moments [first, end). Moments count the buffers that were made before.
struct Lifetime {
  size_t bytes = 0;
  size_t first = 0;
  size_t end = 0;

  bool operator==(const Lifetime&) const = default;
};

struct ArenaLayout {
  std::vector<size_t> offsets;  // Multiples of 256.
  size_t bytes = 0;
};

/// Lets buffers share memory where their lifetimes don't meet.
ArenaLayout pack_arena(const std::vector<Lifetime>& buffers);

}  // namespace shardseg::exec
