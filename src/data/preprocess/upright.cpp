#include "data/preprocess/upright.h"

#include <algorithm>
#include <cmath>

namespace shardseg::data {

Int3 order_with(const Stacking& stacking) {
  Int3 order{0, 1, 2};
  while (order[stacking.to] != stacking.from) std::ranges::next_permutation(order);
  return order;
}

Turn turn_upright(const io::Geometry& geometry, const std::optional<Stacking>& stacking) {
  if (!geometry.direction) return stacking ? Turn{order_with(*stacking)} : Turn{};
  // How far the file's axis points along the upright axis. D is the world's z.
  const auto along = [&](int64_t file_axis, int64_t axis) {
    return (*geometry.direction)[file_axis][2 - axis];
  };
  Turn turn;
  double best = -1;
  Int3 order{0, 1, 2};
  for (bool more = true; more; more = std::ranges::next_permutation(order).found) {
    const double fit =
        std::abs(along(order[0], 0)) + std::abs(along(order[1], 1)) + std::abs(along(order[2], 2));
    if (fit <= best || (stacking && order[stacking->to] != stacking->from)) continue;
    best = fit;
    turn.axes = order;
  }
  for (int a = 0; a < 3; ++a) turn.flipped[a] = along(turn.axes[a], a) < 0;
  if (!stacking) return turn;

  // A forced axis may fit so badly that its sign says nothing. It must not make a mirror image of the body.
  const auto at = [&](int row, int column) {
    return along(turn.axes[row], column % 3) * (turn.flipped[row] ? -1 : 1);
  };
  double determinant = 0;
  int weakest = 0;
  for (int a = 0; a < 3; ++a) {
    determinant += at(0, a) * (at(1, a + 1) * at(2, a + 2) - at(1, a + 2) * at(2, a + 1));
    if (at(a, a) < at(weakest, weakest)) weakest = a;
  }
  if (determinant < 0) turn.flipped[weakest] = !turn.flipped[weakest];
  return turn;
}

}  // namespace shardseg::data
