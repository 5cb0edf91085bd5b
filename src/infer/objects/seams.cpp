#include "infer/objects/seams.h"

#include "core/packing.h"
#include "dist/job/agree.h"
#include "infer/store/boxes.h"

namespace shardseg::infer {
namespace {

/// Of the faces that all ranks send in one round.
constexpr size_t kRoundBytes = size_t{4} << 20;

struct SentFace {
  Int3 block;
  int axis;
  int32_t first;
  std::vector<int64_t> voxels;

  template <class A>
  void fields(A& archive) {
    archive(block, axis, first, voxels);
  }
};

}  // namespace

void Seams::add(const BlockEvidence& block, const BlockFragments& found, int32_t first) {
  for (int side = 0; side < 6; ++side) {
    const int axis = side / 2;
    const bool is_high = side % 2 == 1;
    if (is_high ? block.box.high[axis] == owners_.grid().shape[axis] : block.box.low[axis] == 0) continue;
    std::vector<FaceVoxel> voxels;
    for_each_voxel(face_of(block.box, axis, is_high), [&](const Int3& voxel) {
      const int64_t i = offset_in(block.box, voxel);
      voxels.push_back(
          {found.numbers[i], has_affinities_ ? block.half_towards(i, axis, is_high) : block.classes[i]});
    });
    if (std::ranges::any_of(voxels, [](const FaceVoxel& voxel) { return voxel.fragment >= 0; }))
      (is_high ? high_faces_ : low_faces_)[{owners_.index_of(block.box), axis}] = {spill_.append(voxels),
                                                                                   first};
  }
}

std::vector<Int3> Seams::blocks_beyond(const Place& place, int direction) const {
  Int3 straight = place.first;
  straight[place.second] += direction;
  const Int3 aside = per_axis([&](int a) { return !has_affinities_ && a > place.second ? 1 : 0; });
  std::vector<Int3> blocks;
  for_each_voxel(Box::of_size({1, 1, 1}).shift(straight).grow(aside),
                 [&](const Int3& block) { blocks.push_back(block); });
  return blocks;
}

void Seams::trade_faces(const Group& group) {
  const auto is_wanted = [&](const Place& place, bool here) {
    return std::ranges::any_of(blocks_beyond(place, 1), [&](const Int3& block) {
      const int rank = owners_.rank_of(block);
      return rank >= 0 && (rank == group.rank()) == here;
    });
  };
  std::vector<Place> unsent;
  for (const auto& entry : high_faces_) {
    if (is_wanted(entry.first, false)) unsent.push_back(entry.first);
  }
  while (dist::on_any_rank(group, !unsent.empty())) {
    std::vector<SentFace> faces;
    for (size_t bytes = 0; !unsent.empty() && bytes < kRoundBytes / group.size(); unsent.pop_back()) {
      const Face& face = high_faces_.at(unsent.back());
      faces.push_back(
          {unsent.back().first, unsent.back().second, face.first, spill_.read<int64_t>(face.voxels)});
      bytes += face.voxels.bytes;
    }
    for (const std::string& theirs : group.all_gather(pack(faces))) {
      for (const SentFace& face : unpack<std::vector<SentFace>>(theirs)) {
        const Place place{face.block, face.axis};
        if (!high_faces_.contains(place) && is_wanted(place, true))
          high_faces_[place] = {spill_.append(face.voxels), face.first};
      }
    }
  }
}

void Seams::compare(const Place& place, const Face& low, ContactSums& sums) const {
  const int axis = place.second;
  const Box near = face_of(owners_.box_of(place.first), axis, false);
  const std::vector<FaceVoxel> own = spill_.read<FaceVoxel>(low.voxels);
  const Int3 back = per_axis([&](int a) { return a == axis ? -1 : 0; });
  const Int3 aside = per_axis([&](int a) { return !has_affinities_ && a != axis ? 1 : 0; });
  for (const Int3& block : blocks_beyond(place, -1)) {
    const auto high = high_faces_.find({block, axis});
    if (high == high_faces_.end()) continue;
    const Box far = face_of(owners_.box_of(block), axis, true);
    const std::vector<FaceVoxel> theirs = spill_.read<FaceVoxel>(high->second.voxels);
    for_each_voxel(near.intersect(far.grow({1, 1, 1})), [&](const Int3& voxel) {
      const FaceVoxel& one = own[offset_in(near, voxel)];
      if (one.fragment < 0) return;
      for_each_voxel(Box::of_size({1, 1, 1}).shift(voxel).shift(back).grow(aside).intersect(far),
                     [&](const Int3& there) {
                       const FaceVoxel& other = theirs[offset_in(far, there)];
                       if (other.fragment < 0 || (!has_affinities_ && other.value != one.value)) return;
                       sums.add(low.first + one.fragment, high->second.first + other.fragment,
                                has_affinities_ ? one.value + other.value : kFullAffinity);
                     });
    });
  }
}

void Seams::stitch(const Group& group, int32_t first, std::vector<Contact>& contacts) {
  for (auto* faces : {&low_faces_, &high_faces_}) {
    for (auto& entry : *faces) entry.second.first += first;
  }
  trade_faces(group);
  dist::agree(group, [&] {
    ContactSums sums;
    for (const auto& [place, face] : low_faces_) {
      stop_if_requested();
      compare(place, face, sums);
      sums.move_to(contacts);
    }
  });
}

}  // namespace shardseg::infer
