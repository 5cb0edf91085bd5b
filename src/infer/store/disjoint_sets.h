#pragma once

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <vector>

namespace shardseg::infer {

class DisjointSets {
 public:
  explicit DisjointSets(size_t count) : parent_(count) { std::iota(parent_.begin(), parent_.end(), 0); }

  int32_t find(int32_t item) {
    while (parent_[item] != item) item = parent_[item] = parent_[parent_[item]];
    return item;
  }
  /// Both lead a set.
  void attach(int32_t follower, int32_t leader) { parent_[follower] = leader; }
  /// The larger of the two leaders stays one.
  void unite(int32_t a, int32_t b) {
    a = find(a);
    b = find(b);
    attach(std::min(a, b), std::max(a, b));
  }

 private:
  std::vector<int32_t> parent_;
};

}  // namespace shardseg::infer
