#include "infer/objects/block_fragments.h"

#include "core/voxels.h"
#include "data/dataset/image_statistics.h"
#include "infer/store/boxes.h"

namespace shardseg::infer {
namespace {

/// A single pair of voxels with this affinity is enough to join them.
constexpr double kCertainAffinity = 0.95;

Int3 strides_of(const Box& box) { return {box.size()[1] * box.size()[2], box.size()[2], 1}; }

/// Calls visit(index, voxel) for the foreground, with `voxel` counted from the block's corner.
template <class Visit>
void each_foreground_voxel(const BlockEvidence& block, Visit visit) {
  int32_t index = 0;
  for_each_voxel(Box::of_size(block.box.size()), [&](const Int3& voxel) {
    if (block.classes[index] != 0) visit(index, voxel);
    ++index;
  });
}

/// Calls visit(earlier, later, affinity) for each pair of neighbours in the foreground.
template <class Visit>
void each_touching_pair(const BlockEvidence& block, Visit visit) {
  const Int3 strides = strides_of(block.box);
  each_foreground_voxel(block, [&](int32_t later, const Int3& voxel) {
    for (int a = 0; a < 3; ++a) {
      const auto earlier = static_cast<int32_t>(later - strides[a]);
      if (voxel[a] > 0 && block.classes[earlier] != 0)
        visit(earlier, later, block.half_towards(earlier, a, true) + block.half_towards(later, a, false));
    }
  });
}

/// In the order of their first voxels.
std::vector<int32_t> number_sets(const BlockEvidence& block, DisjointSets& sets,
                                 std::vector<int64_t>& sizes) {
  std::vector<int32_t> numbers(block.classes.size(), -1);
  each_foreground_voxel(block, [&](int32_t index, const Int3& /*voxel*/) {
    int32_t& number = numbers[sets.find(index)];
    if (number < 0) {
      number = static_cast<int32_t>(sizes.size());
      sizes.push_back(0);
    }
    numbers[index] = number;
    ++sizes[number];
  });
  return numbers;
}

DisjointSets connect_classes(const BlockEvidence& block) {
  const Box all = Box::of_size(block.box.size());
  DisjointSets sets(block.classes.size());
  each_foreground_voxel(block, [&](int32_t index, const Int3& voxel) {
    const auto joins = [&](const Int3& step) {
      const Int3 near = per_axis([&](int a) { return voxel[a] + step[a]; });
      if (near[0] < 0 || near[1] < 0 || near[2] < 0 || near[1] >= all.high[1] || near[2] >= all.high[2])
        return false;
      const auto other = static_cast<int32_t>(offset_in(all, near));
      if (block.classes[other] != block.classes[index]) return false;
      const int32_t leader = sets.find(other);
      sets.attach(sets.find(index), leader);
      return true;
    };
    // The voxel straight behind touches all the others that come earlier, and has joined them already.
    if (joins({-1, 0, 0})) return;
    for_each_voxel({{-1, -1, -1}, {1, 2, 2}}, [&](const Int3& step) {
      if (step < Int3{}) joins(step);
    });
  });
  return sets;
}

/// Joins voxels from the highest affinity down: always where it is certain, and else to grow what is small.
class Watershed {
 public:
  Watershed(const BlockEvidence& block, const Int3& shape, double certain)
      : sets(block.classes.size()), sizes_(block.classes.size(), 1), waiting_(kFullAffinity + 1) {
    const auto least = static_cast<int>(certain * kFullAffinity);
    each_touching_pair(block, [&](int32_t earlier, int32_t later, int affinity) {
      if (affinity >= least) return join(sets.find(earlier), sets.find(later));
      waiting_[affinity].push_back({earlier, later});
    });
    for (int face = 0; face < 6; ++face) await_face(block, shape, face / 2, face % 2 == 1);
    for (auto pairs = waiting_.rbegin(); pairs != waiting_.rend(); ++pairs) {
      for (const auto& [earlier, later] : *pairs) grow(earlier, later);
    }
  }

  DisjointSets sets;

 private:
  static constexpr int32_t kBeyond = -1;

  void await_face(const BlockEvidence& block, const Int3& shape, int axis, bool forwards) {
    if (forwards ? block.box.high[axis] == shape[axis] : block.box.low[axis] == 0) return;
    for_each_voxel(face_of(block.box, axis, forwards), [&](const Int3& voxel) {
      const auto index = static_cast<int32_t>(offset_in(block.box, voxel));
      if (block.classes[index] != 0)
        waiting_[2 * block.half_towards(index, axis, forwards)].push_back({index, kBeyond});
    });
  }

  void join(int32_t one, int32_t other) {
    if (one == other) return;
    if (sizes_[one] < sizes_[other]) std::swap(one, other);
    sets.attach(other, one);
    sizes_[one] += sizes_[other];
  }

  void grow(int32_t earlier, int32_t later) {
    const int32_t one = sets.find(earlier);
    // The tip of an object in the next block must not fall to a neighbour in this one.
    if (later == kBeyond) {
      sizes_[one] = std::max<int32_t>(sizes_[one], kSmallestFragment);
    } else if (const int32_t other = sets.find(later);
               std::min(sizes_[one], sizes_[other]) < kSmallestFragment) {
      join(one, other);
    }
  }

  std::vector<int32_t> sizes_;
  std::vector<std::vector<std::array<int32_t, 2>>> waiting_;  // By affinity.
};

/// Returns how many fragments are left.
size_t merge_sure_fragments(const BlockEvidence& block, const std::vector<int64_t>& sizes, double sure,
                            BlockFragments& found) {
  ContactSums sums;
  each_touching_pair(block, [&](int32_t earlier, int32_t later, int affinity) {
    if (found.numbers[earlier] != found.numbers[later])
      sums.add(found.numbers[earlier], found.numbers[later], affinity);
  });
  sums.move_to(found.contacts);
  RegionGraph graph(sizes, found.contacts);
  graph.merge_from(sure);
  std::vector<int32_t> merged(sizes.size(), -1);
  int32_t count = 0;
  for (int32_t number = 0; number < std::ssize(sizes); ++number) {
    int32_t& of_leader = merged[graph.leader_of(number)];
    if (of_leader < 0) of_leader = count++;
    merged[number] = of_leader;
  }
  for (int32_t& number : found.numbers) number = number < 0 ? number : merged[number];
  found.contacts = graph.contacts();
  for (Contact& contact : found.contacts)
    contact = {merged[contact.one], merged[contact.other], contact.affinity, contact.pairs};
  return count;
}

void measure_fragments(const BlockEvidence& block, const Int3& shape, BlockFragments& found) {
  const int64_t width = block.box.size()[2];
  for_each_row(block.box, [&](int64_t d, int64_t h) {
    const int64_t row = offset_in(block.box, {d, h, block.box.low[2]});
    for (int64_t first = 0, end = 0; first < width; first = end) {
      const int32_t number = found.numbers[row + first];
      while (end < width && found.numbers[row + end] == number) ++end;
      if (number < 0) continue;
      const int64_t length = end - first;
      const Int3 start{d, h, block.box.low[2] + first};
      found.fragments[number].merge({length,
                                     offset_in(Box::of_size(shape), start),
                                     {d * length, h * length, start[2] * length + length * (length - 1) / 2},
                                     Box::of_size({1, 1, length}).shift(start),
                                     block.classes[row + first]});
    }
  });
}

}  // namespace

void Fragment::merge(const Fragment& other) {
  voxels += other.voxels;
  first = std::min(first, other.first);
  sums = per_axis([&](int a) { return sums[a] + other.sums[a]; });
  box = data::enclose(box, other.box);
  class_number = other.class_number;
}

BlockFragments find_fragments(const BlockEvidence& block, const Int3& shape, double sure) {
  DisjointSets sets = block.has_affinities() ? Watershed(block, shape, std::max(sure, kCertainAffinity)).sets
                                             : connect_classes(block);
  std::vector<int64_t> sizes;
  BlockFragments found{number_sets(block, sets, sizes)};
  found.fragments.resize(block.has_affinities() ? merge_sure_fragments(block, sizes, sure, found)
                                                : sizes.size());
  measure_fragments(block, shape, found);
  return found;
}

}  // namespace shardseg::infer
