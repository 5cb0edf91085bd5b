#pragma once

#include <cmath>

#include "kernels/op.h"
#include "kernels/ops/step_state.h"

namespace shardseg::kernels {

/// Unscales before squaring, so that a large loss scale cannot overflow the norm.
struct GradientSquares {
  static constexpr const char* kName = "gradient norm";
  static constexpr Lanes kLanes = kVector;
  static constexpr int kTerms = 1;

  Domain domain;
  const float* gradients = nullptr;
  const StepState* state = nullptr;
  float* sums = nullptr;

  void operands(auto& use) const {
    use.reads(gradients, domain.elements());
    use.reads(state);
  }

  template <class V>
  SHARDSEG_HD void operator()(const Site& at, V (&terms)[kTerms]) const {
    const V g = V::load(gradients + at.w * domain.channels + at.c) * (1 / state->loss_scale);
    terms[0] += g * g;
  }
};

/// All of them 1, outside fp16.
struct LossScaleRule {
  float growth = 1;
  float backoff = 1;
  int64_t interval = 1;
  float least = 1;
  float most = 1;
};

/// The step's one decision. It reads only numbers that were summed over all ranks, so all decide alike.
struct Verdict {
  static constexpr const char* kName = "verdict";
  static constexpr Lanes kLanes = kScalar;

  Domain domain;
  const float* squares = nullptr;
  int64_t square_count = 0;
  const float* tally = nullptr;
  const StepInput* input = nullptr;
  LossScaleRule rule;
  float clip = 0;
  double beta1 = 0;
  double beta2 = 0;
  StepState* state = nullptr;
  StepRecord* records = nullptr;
  int64_t record_count = 1;

  void operands(auto& use) const {
    use.reads(squares, square_count);
    use.reads(tally, kTallyCounted + 1);
    use.reads(input);
    use.updates(state);
    use.writes(records, record_count);
  }

  /// By squaring, since pow would cost a GPU thread its registers.
  SHARDSEG_HD static double power(double base, int64_t exponent) {
    double result = 1;
    for (; exponent > 0; exponent /= 2, base *= base) result *= exponent % 2 == 1 ? base : 1;
    return result;
  }

  SHARDSEG_HD void accept(StepState& s, float norm) const {
    s.gradient_factor = (clip > 0 ? fminf(1, clip / (norm + 1e-6F)) : 1) / s.loss_scale;
    s.failures = 0;
    ++s.accepted;
    s.first_correction = static_cast<float>(1 - power(beta1, s.accepted));
    s.second_correction = static_cast<float>(1 - power(beta2, s.accepted));
    if (++s.good_streak < rule.interval) return;
    s.good_streak = 0;
    s.loss_scale = fminf(s.loss_scale * rule.growth, rule.most);
  }

  SHARDSEG_HD void reject(StepState& s) const {
    s.failures += s.loss_scale <= rule.least ? 1 : 0;
    s.good_streak = 0;
    s.loss_scale = fmaxf(s.loss_scale * rule.backoff, rule.least);
  }

  template <class V>
  SHARDSEG_HD void operator()(const Site& /*only*/) const {
    StepState& s = *state;
    double total = 0;
    for (int64_t i = 0; i < square_count; ++i) total += squares[i];
    const auto norm = static_cast<float>(sqrt(total));
    const float scale = s.loss_scale;
    s.skip = norm < INFINITY && fabsf(s.loss) < INFINITY ? 0 : 1;
    s.lr = input->lr;
    if (s.skip != 0) {
      reject(s);
    } else {
      accept(s, norm);
    }
    // Without a labelled voxel every gradient is zero, which is no underflow.
    const float underflow =
        tally[kTallyCounted] > 0 && s.loss != 0 ? tally[kTallyZeros] / tally[kTallyCounted] : 0;
    records[s.step++ % record_count] = {s.loss,
                                        norm,
                                        s.lr,
                                        scale,
                                        underflow,
                                        s.skip,
                                        tally[kTallyStop] > 0 ? 1 : 0,
                                        static_cast<int32_t>(s.failures)};
    s.loss = 0;
  }
};

}  // namespace shardseg::kernels
