#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>

namespace shardseg {

/// A size or position as [D, H, W]. W is fastest in memory.
using Int3 = std::array<int64_t, 3>;
using Double3 = std::array<double, 3>;

constexpr int64_t floor_div(int64_t a, int64_t b) { return a / b - (a % b < 0 ? 1 : 0); }
constexpr int64_t ceil_div(int64_t a, int64_t b) { return floor_div(a + b - 1, b); }
constexpr int64_t round_up(int64_t a, int64_t multiple) { return ceil_div(a, multiple) * multiple; }
constexpr int64_t product(const Int3& v) { return v[0] * v[1] * v[2]; }

/// Builds a triple from a function of the axis.
template <class F>
constexpr Int3 per_axis(F value) {
  return {value(0), value(1), value(2)};
}

/// The half-open range of voxels [low, high) in a volume's global coordinates.
struct Box {
  Int3 low{};
  Int3 high{};

  static constexpr Box of_size(const Int3& size) { return {{0, 0, 0}, size}; }

  constexpr Int3 size() const {
    return per_axis([&](int a) { return std::max<int64_t>(high[a] - low[a], 0); });
  }
  constexpr int64_t voxels() const { return product(size()); }
  constexpr bool empty() const { return voxels() == 0; }
  constexpr bool contains(const Box& other) const { return other.empty() || intersect(other) == other; }

  constexpr Box intersect(const Box& other) const {
    return {per_axis([&](int a) { return std::max(low[a], other.low[a]); }),
            per_axis([&](int a) { return std::min(high[a], other.high[a]); })};
  }
  constexpr Box shift(const Int3& by) const {
    return {per_axis([&](int a) { return low[a] + by[a]; }),
            per_axis([&](int a) { return high[a] + by[a]; })};
  }
  /// An empty box stays empty here, and in `refine` and `coarsen`.
  constexpr Box grow(const Int3& by) const {
    if (empty()) return {};
    return {per_axis([&](int a) { return low[a] - by[a]; }),
            per_axis([&](int a) { return high[a] + by[a]; })};
  }
  constexpr Box refine(const Int3& by) const {
    return {per_axis([&](int a) { return low[a] * by[a]; }),
            per_axis([&](int a) { return high[a] * by[a]; })};
  }
  /// The coarse voxels that this box touches.
  constexpr Box coarsen(const Int3& by) const {
    if (empty()) return {};
    return {per_axis([&](int a) { return floor_div(low[a], by[a]); }),
            per_axis([&](int a) { return ceil_div(high[a], by[a]); })};
  }
  /// The same rows and columns on the planes [first, end).
  constexpr Box planes(int64_t first, int64_t end) const {
    return {{first, low[1], low[2]}, {end, high[1], high[2]}};
  }

  constexpr bool operator==(const Box&) const = default;
};

/// "[32, 48, 32]", as a config spells it.
std::string to_string(const Int3& value);
std::string to_string(const Box& box);

}  // namespace shardseg
