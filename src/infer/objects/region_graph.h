#pragma once

#include <map>
#include <queue>
#include <unordered_map>

#include "infer/store/disjoint_sets.h"

namespace shardseg::infer {

/// The affinity of two neighbouring voxels is the sum of four bytes: each one's core, and its join to the
/// other. Whole numbers add up alike in any order.
constexpr int kFullAffinity = 4 * 255;

/// Where two fragments touch.
struct Contact {
  int32_t one = 0;
  int32_t other = 0;
  int64_t affinity = 0;  // Summed over the pairs of voxels.
  int64_t pairs = 0;
};

/// Adds pairs of voxels up.
class ContactSums {
 public:
  void add(int32_t one, int32_t other, int affinity);
  /// Appends them in an order that does not depend on that of `add`, and forgets them.
  void move_to(std::vector<Contact>& contacts);

 private:
  std::unordered_map<int64_t, Contact> sums_;
  Contact* last_ = nullptr;
};

/// Merges fragments into objects. The result depends only on the fragments' numbers, sizes and contacts.
class RegionGraph {
 public:
  /// About what each takes, with the list that it came in.
  static constexpr int64_t kBytesPerFragment = 240;
  static constexpr int64_t kBytesPerContact = 200;

  RegionGraph(std::vector<int64_t> voxels, const std::vector<Contact>& contacts);

  /// Joins the two regions with the highest mean affinity, for as long as that is at least `least`, from 0 to
  /// 1. A mean over the whole contact is not fooled by a hole in a membrane.
  void merge_from(double least);
  /// Each region of fewer voxels joins its likeliest neighbour, if it has any. The smallest goes first, so
  /// one call does what several with rising sizes do.
  void absorb_below(int64_t voxels);

  /// One fragment stands for each region.
  int32_t leader_of(int32_t fragment) { return sets_.find(fragment); }
  int64_t voxels_of(int32_t leader) const { return voxels_[leader]; }
  /// Among the leaders.
  std::vector<Contact> contacts() const;

 private:
  struct Tie {
    int64_t affinity = 0;
    int64_t pairs = 0;

    double mean() const { return static_cast<double>(affinity) / static_cast<double>(pairs); }
  };

  /// Returns the new leader.
  int32_t join(int32_t one, int32_t other);

  DisjointSets sets_;
  std::vector<int64_t> voxels_;
  std::vector<std::map<int32_t, Tie>> ties_;
  std::priority_queue<std::tuple<double, int32_t, int32_t>> strongest_;  // Also holds outdated ones.
};

}  // namespace shardseg::infer
