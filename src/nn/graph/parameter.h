#pragma once

#include <functional>
#include <numeric>
#include <string>
#include <vector>

#include "shardseg/tensor.h"

namespace shardseg::nn {

/// Stands for no parameter, where an index is expected.
constexpr int kNone = -1;

/// One named tensor, and its place in the flat buffer. There it has the layout that its layer computes in,
/// padded with zeros. Those stay zero, since their gradients are.
struct Parameter {
  /// The buffer holds the roles in this order.
  enum class Role : uint8_t { learned, frozen, running };
  using Place = std::function<int64_t(int64_t)>;

  std::string name;
  std::vector<int64_t> shape;  // PyTorch's.
  int64_t padded_size = 0;
  /// Element [i][j][tap] of a filter lies at row(i) + column(j) + tap(tap). A vector is not rearranged.
  Place row, column, tap;
  /// A filter starts random, with a variance of `start` / fan-in. A vector is filled with it.
  float start = 0;
  Role role = Role::learned;
  int64_t offset = 0;
  bool is_rounded = false;  // To the step's type, wherever it is used.

  /// Such parameters are most of a network. They lie together, after the others of their role.
  bool is_bulk() const { return is_rounded && padded_size > 1024; }

  static Parameter vector(std::string name, int64_t length, float start, Role role = Role::learned) {
    return {.name = std::move(name),
            .shape = {length},
            .padded_size = round_up(length, 64),
            .start = start,
            .role = role};
  }

  /// Without the padding.
  int64_t count() const {
    return std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies<>());
  }
};

}  // namespace shardseg::nn
