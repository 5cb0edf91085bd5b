#include "infer/metrics/overlaps.h"

#include <cmath>
#include <unordered_map>

#include "core/fail.h"
#include "core/packing.h"
#include "core/text.h"
#include "dist/job/agree.h"
#include "infer/metrics/scoring.h"
#include "io/blocks.h"

namespace shardseg::infer {
namespace {

/// With the copies that pooling and scoring make.
constexpr int64_t kBytesPerOverlap = 200;

void require_room_for_overlaps(int64_t count, const OverlapOptions& options) {
  if (count <= options.memory / kBytesPerOverlap) return;
  refuse(
      "{} and its truth have over {} pairs of overlapping ids, and {} holds no more. Check that both are "
      "segmentations, or give a larger --memory.",
      options.name, options.memory / kBytesPerOverlap, format_bytes(options.memory));
}

/// Runs of equal pairs pile up, and are pooled whenever they have doubled.
class OverlapPile {
 public:
  explicit OverlapPile(const OverlapOptions& options) : options_(options) {}

  void add(const Overlap& overlap) {
    if (overlap.truth == options_.ignored) return;
    // Most pairs have been met in the row before.
    size_t& place = recent_[(static_cast<uint64_t>(overlap.truth) * 0x9e3779b97f4a7c15 +
                             static_cast<uint64_t>(overlap.predicted)) *
                                0xbf58476d1ce4e5b9 >>
                            48];
    if (place < pile_.size() && pile_[place].truth == overlap.truth &&
        pile_[place].predicted == overlap.predicted) {
      pile_[place].voxels += overlap.voxels;
      return;
    }
    place = pile_.size();
    pile_.push_back(overlap);
    if (pile_.size() > 2 * pooled_ + recent_.size()) pool();
  }

  const Overlaps& pool() {
    pile_ = pooled(std::move(pile_));
    pooled_ = pile_.size();
    require_room_for_overlaps(std::ssize(pile_), options_);
    return pile_;
  }

 private:
  const OverlapOptions& options_;
  Overlaps pile_;
  size_t pooled_ = 0;
  std::vector<size_t> recent_ = std::vector<size_t>(1 << 16);
};

std::vector<bool> holds_ids(io::VolumeReader& reader, const std::vector<Box>& boxes) {
  return reader.fill() == 0 ? reader.stores(boxes) : std::vector<bool>(boxes.size(), true);
}

double pairs_among(int64_t voxels) { return static_cast<double>(voxels) * static_cast<double>(voxels - 1); }

}  // namespace

Overlaps pooled(Overlaps overlaps) {
  const auto ids = [](const Overlap& overlap) { return std::pair(overlap.truth, overlap.predicted); };
  std::ranges::sort(overlaps, {}, ids);
  size_t kept = 0;
  for (const Overlap& overlap : overlaps) {
    if (kept > 0 && ids(overlaps[kept - 1]) == ids(overlap)) {
      overlaps[kept - 1].voxels += overlap.voxels;
    } else {
      overlaps[kept++] = overlap;
    }
  }
  overlaps.resize(kept);
  return overlaps;
}

PredictedIds PredictedIds::in(io::VolumeReader& reader) {
  return {[&reader](const Box& box, int64_t* ids) { reader.read_ids(box, 0, ids); },
          [&reader](const std::vector<Box>& boxes) { return holds_ids(reader, boxes); }, reader.block_size()};
}

Overlaps count_overlaps(const PredictedIds& predicted, io::VolumeReader& truth, const OverlapOptions& options,
                        const Group& group) {
  Overlaps own;
  dist::agree(group, [&] {
    OverlapPile mine(options);
    const Int3 block = per_axis([&](int a) { return std::max(predicted.block[a], truth.block_size()[a]); });
    const std::vector<Box> boxes = io::reading_order(share_to_score(truth.info().shape, group), 4, block);
    const std::vector<bool> in_truth = holds_ids(truth, boxes);
    const std::vector<bool> in_prediction = predicted.holds(boxes);
    std::vector<int64_t> expected;
    std::vector<int64_t> found;
    for (size_t b = 0; b < boxes.size(); ++b) {
      stop_if_requested();
      if (!in_truth[b] && !in_prediction[b]) {
        mine.add({0, 0, boxes[b].voxels()});
        continue;
      }
      expected.resize(boxes[b].voxels());
      found.resize(expected.size());
      truth.read_ids(boxes[b], 0, expected.data());
      predicted.read(boxes[b], found.data());
      for (size_t first = 0, end = 0; first < found.size(); first = end) {
        while (end < found.size() && found[end] == found[first] && expected[end] == expected[first]) ++end;
        mine.add({expected[first], found[first], static_cast<int64_t>(end - first)});
      }
    }
    own = mine.pool();
  });
  if (group.size() == 1) return own;
  OverlapPile all(options);
  for (int rank = 0; rank < group.size(); ++rank) {
    for (const Overlap& overlap :
         unpack<Overlaps>(group.broadcast(rank == group.rank() ? pack(own) : "", rank)))
      all.add(overlap);
  }
  return all.pool();
}

InstanceScore score_overlaps(const Overlaps& overlaps) {
  struct Size {
    int64_t all = 0;
    int64_t on_objects = 0;  // Where the truth is not 0.
  };
  std::unordered_map<int64_t, int64_t> true_sizes;
  std::unordered_map<int64_t, Size> predicted_sizes;
  int64_t voxels = 0;
  for (const auto& [truth, predicted, shared] : overlaps) {
    predicted_sizes[predicted].all += shared;
    if (truth == 0) continue;
    true_sizes[truth] += shared;
    predicted_sizes[predicted].on_objects += shared;
    voxels += shared;
  }
  InstanceScore score{.predicted = std::ssize(predicted_sizes) - (predicted_sizes.contains(0) ? 1 : 0),
                      .expected = std::ssize(true_sizes)};
  double together = 0;   // Pairs of voxels that are one object on both sides,
  double on_either = 0;  // and on each.
  double split = 0;
  double merge = 0;
  for (const auto& [truth, predicted, shared] : overlaps) {
    if (truth == 0) continue;
    const int64_t true_size = true_sizes[truth];
    const Size& size = predicted_sizes[predicted];
    const auto weight = static_cast<double>(shared);
    together += pairs_among(shared);
    on_either += weight * static_cast<double>(true_size + size.on_objects - 2);
    split += weight * std::log2(static_cast<double>(true_size) / weight);
    merge += weight * std::log2(static_cast<double>(size.on_objects) / weight);
    const int64_t either = true_size + size.all - shared;
    if (predicted == 0 || 2 * shared <= either) continue;
    ++score.matched;
    score.matched_iou += weight / static_cast<double>(either);
  }
  if (on_either > 0) score.rand_error = 1 - 2 * together / on_either;
  if (voxels > 0) {
    score.split = split / static_cast<double>(voxels);
    score.merge = merge / static_cast<double>(voxels);
  }
  return score;
}

Score foreground_score(const Overlaps& overlaps) {
  Score score;
  for (const auto& [truth, predicted, voxels] : overlaps) {
    if (truth != 0) {
      (predicted != 0 ? score.true_positive : score.false_negative) += voxels;
    } else {
      (predicted != 0 ? score.false_positive : score.true_negative) += voxels;
    }
  }
  return score;
}

}  // namespace shardseg::infer
