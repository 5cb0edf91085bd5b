#include "infer/metrics/skeleton_dice.h"

#include "infer/membranes/block_field.h"

namespace shardseg::infer {
namespace {

// As membrain-seg validates.
constexpr double kMaskSigma = 2;
constexpr int64_t kMaskBlurReach = 7;
constexpr float kMaskGain = 1.5;
constexpr int kErosions = 5;
constexpr double kSmoothing = 1;
static_assert(kSkeletonReach == kMaskBlurReach + kErosions + 2);

/// What openings take away from the blurred mask, and from each of its erosions.
BlockField soft_skeleton(const BlockField& mask) {
  BlockField image = mask.blurred(kMaskSigma, kMaskBlurReach, BlockField::Beyond::zero);
  BlockField skeleton(mask.box);
  for (int round = 0; round <= kErosions; ++round) {
    BlockField eroded = image.eroded();
    const BlockField opened = eroded.dilated();
    for (size_t i = 0; i < image.values.size(); ++i)
      skeleton.values[i] += std::max((image.values[i] - opened.values[i]) * (1 - skeleton.values[i]), 0.F);
    image = std::move(eroded);
  }
  return skeleton;
}

}  // namespace

void SkeletonCover::add(const Box& around, const std::vector<MaskVoxel>& masks, const Box& block) {
  constexpr std::array kSides{&MaskVoxel::predicted, &MaskVoxel::expected};
  for (int side = 0; side < 2; ++side) {
    if (std::ranges::none_of(masks, kSides[side])) continue;
    BlockField mask(around);
    std::ranges::transform(masks, mask.values.begin(),
                           [&](const MaskVoxel& voxel) { return voxel.*kSides[side] ? kMaskGain : 0; });
    const BlockField skeleton = soft_skeleton(mask);
    for_each_voxel(block, [&](const Int3& at) {
      const MaskVoxel& voxel = masks[offset_in(around, at)];
      if (voxel.ignored) return;
      whole[side] += skeleton[at];
      covered[side] += voxel.*kSides[1 - side] ? skeleton[at] : 0;
    });
  }
}

void SkeletonCover::merge(const SkeletonCover& other) {
  for (int side = 0; side < 2; ++side) {
    whole[side] += other.whole[side];
    covered[side] += other.covered[side];
  }
}

double SkeletonCover::dice() const {
  const double precision = (covered[0] + kSmoothing) / (whole[0] + kSmoothing);
  const double recall = (covered[1] + kSmoothing) / (whole[1] + kSmoothing);
  return 2 * precision * recall / (precision + recall);
}

}  // namespace shardseg::infer
