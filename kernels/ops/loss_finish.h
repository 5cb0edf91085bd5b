#pragma once

#include "kernels/ops/loss_sums.h"
#include "kernels/ops/step_state.h"

namespace shardseg::kernels {

/// All ranks' sums of one loss term, as [sample of the whole batch][term][channel].
struct BatchSums {
  const float* sums = nullptr;
  int64_t batch = 1;
  int64_t terms = 1;
  int64_t channels = 0;
  bool pooled = false;  // Whether a score runs over the whole batch.

  void operands(auto& use) const { use.reads(sums, batch * terms * channels); }

  SHARDSEG_HD double of_sample(int64_t n, int term, int64_t c) const {
    return sums[(n * terms + term) * channels + c];
  }
  SHARDSEG_HD double of_batch(int term, int64_t c) const {
    double total = 0;
    for (int64_t n = 0; n < batch; ++n) total += of_sample(n, term, c);
    return total;
  }
  /// The sum that sample n's score uses.
  SHARDSEG_HD double scored(int64_t n, int term, int64_t c) const {
    return pooled ? of_batch(term, c) : of_sample(n, term, c);
  }
  SHARDSEG_HD int64_t scores() const { return pooled ? 1 : batch; }
};

/// Adds one head's loss to the step's, and works out the factors of its gradient. A single site does it all,
/// since there are only a few numbers per class.
struct LossFinish {
  static constexpr const char* kName = "loss finish";
  static constexpr Lanes kLanes = kScalar;
  /// d loss / d p = kPerTarget * y + kConstant. kEntropy weighs p - y.
  enum Factor { kPerTarget, kConstant, kEntropy, kFactors };

  Domain domain;
  BatchSums sums;
  int64_t outputs = 0;
  bool softmax = true;
  const float* class_weights = nullptr;
  float entropy_weight = 1;
  float dice_weight = 1;
  float smooth = 0;
  StepState* state = nullptr;
  float* factors = nullptr;  // [score][Factor][channel], with the loss scale. Starts as zeros.
  bool scores_background = false;

  void operands(auto& use) const {
    sums.operands(use);
    use.reads(class_weights, outputs);
    use.updates(state);
    use.updates(factors, sums.scores() * kFactors * sums.channels);
  }

  SHARDSEG_HD float& factor(int64_t score, Factor which, int64_t c) const {
    return factors[(score * kFactors + which) * sums.channels + c];
  }

  SHARDSEG_HD double entropy() const {
    double total = 0;
    double weight = 0;
    for (int64_t c = 0; c < outputs; ++c) {
      total += class_weights[c] * sums.of_batch(LossSums::kEntropy, c);
      weight += class_weights[c] * sums.of_batch(softmax ? LossSums::kTrue : LossSums::kLabelled, c);
    }
    const double share = weight > 0 ? entropy_weight / weight : 0;
    for (int64_t score = 0; score < sums.scores(); ++score) {
      for (int64_t c = 0; c < outputs; ++c) {
        factor(score, kEntropy, c) = static_cast<float>(state->loss_scale * share * class_weights[c]);
      }
    }
    return total * share;
  }

  SHARDSEG_HD double dice() const {
    const int64_t first = softmax && !scores_background ? 1 : 0;
    const double share = dice_weight / static_cast<double>(sums.scores() * (outputs - first));
    double loss = 0;
    for (int64_t score = 0; score < sums.scores(); ++score) {
      for (int64_t c = first; c < outputs; ++c) {
        const double size =
            sums.scored(score, LossSums::kPredicted, c) + sums.scored(score, LossSums::kTrue, c) + smooth;
        const double value = (2 * sums.scored(score, LossSums::kOverlap, c) + smooth) / size;
        loss += share * (1 - value);
        factor(score, kPerTarget, c) = static_cast<float>(-2 * share * state->loss_scale / size);
        factor(score, kConstant, c) = static_cast<float>(value * share * state->loss_scale / size);
      }
    }
    return loss;
  }

  template <class V>
  SHARDSEG_HD void operator()(const Site& /*only*/) const {
    state->loss += static_cast<float>(entropy() + dice());
  }
};

}  // namespace shardseg::kernels
