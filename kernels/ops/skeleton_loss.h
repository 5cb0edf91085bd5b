#pragma once

#include "kernels/ops/loss_finish.h"
#include "kernels/ops/skeleton.h"

namespace shardseg::kernels {

/// How much of each skeleton lies inside the other mask, over the labelled voxels.
struct SkeletonSums {
  static constexpr const char* kName = "skeleton sums";
  static constexpr Lanes kLanes = kScalar;
  enum Term { kPredictedInside, kPredicted, kTrueInside, kTrue };
  static constexpr int kTerms = 4;

  Domain domain;
  HeadView head;
  View image;
  RidgeStack ridges;
  float* sums = nullptr;

  void operands(auto& use) const {
    use.reads(head.classes, HeadView::voxels_of(domain));
    use.reads(image, with_truth(domain));
    ridges.operands(use);
  }

  template <class V>
  SHARDSEG_HD void operator()(const Site& at, V (&terms)[kTerms]) const {
    if (head.class_at(at) < 0) return;
    const Site truth{at.n, at.d, at.h, at.w, at.c + domain.channels};
    const float predicted_skeleton = ridges.skeleton(at);
    const float true_skeleton = ridges.skeleton(truth);
    terms[kPredictedInside] += predicted_skeleton * at_site(image, truth);
    terms[kPredicted] += predicted_skeleton;
    terms[kTrueInside] += true_skeleton * at_site(image, at);
    terms[kTrue] += true_skeleton;
  }
};

/// Adds 1 - the harmonic mean of skeleton precision and recall to the step's loss.
struct SkeletonFinish {
  static constexpr const char* kName = "skeleton finish";
  static constexpr Lanes kLanes = kScalar;
  /// d loss / d skeleton = kPerTarget * y + kConstant, and p enters directly with kPerTrueSkeleton.
  enum Factor { kPerTarget, kConstant, kPerTrueSkeleton, kFactors };

  Domain domain;
  BatchSums sums;
  float weight = 1;
  float smooth = 0;
  StepState* state = nullptr;
  float* factors = nullptr;  // [score][Factor][channel], with the loss scale.

  void operands(auto& use) const {
    sums.operands(use);
    use.updates(state);
    use.writes(factors, sums.scores() * kFactors * sums.channels);
  }

  template <class V>
  SHARDSEG_HD void operator()(const Site& /*only*/) const {
    const double share = weight / static_cast<double>(sums.scores() * sums.channels);
    double loss = 0;
    for (int64_t score = 0; score < sums.scores(); ++score) {
      for (int64_t c = 0; c < sums.channels; ++c) {
        const double predicted = sums.scored(score, SkeletonSums::kPredicted, c) + smooth;
        const double truth = sums.scored(score, SkeletonSums::kTrue, c) + smooth;
        const double precision = (sums.scored(score, SkeletonSums::kPredictedInside, c) + smooth) / predicted;
        const double recall = (sums.scored(score, SkeletonSums::kTrueInside, c) + smooth) / truth;
        const double both = precision + recall;
        loss += share * (1 - 2 * precision * recall / both);
        const double common = -2 * share * state->loss_scale / (both * both);
        float* column = factors + score * kFactors * sums.channels + c;
        column[kPerTarget * sums.channels] = static_cast<float>(common * recall * recall / predicted);
        column[kConstant * sums.channels] =
            static_cast<float>(-common * recall * recall * precision / predicted);
        column[kPerTrueSkeleton * sums.channels] = static_cast<float>(common * precision * precision / truth);
      }
    }
    state->loss += static_cast<float>(loss);
  }
};

}  // namespace shardseg::kernels
