#pragma once

#include "kernels/op.h"
#include "kernels/ops/step_state.h"

namespace shardseg::kernels {

template <class V>
SHARDSEG_HD void store_weight(const V& weight, float* weights, const View& rounded, int64_t index) {
  weight.store(weights + index);
  if (rounded.data != nullptr) weight.store(rounded, index);
}

/// PyTorch's SGD with Nesterov momentum, fused with unscaling and clipping.
struct SgdUpdate {
  static constexpr const char* kName = "sgd";
  static constexpr Lanes kLanes = kVector;

  Domain domain;
  const StepState* state = nullptr;
  const float* gradients = nullptr;
  float* weights = nullptr;
  float* velocity = nullptr;
  float momentum = 0;
  float weight_decay = 0;
  View rounded;  // A flat copy of the weights, unless its data is null.

  void operands(auto& use) const {
    use.reads(state);
    use.reads(gradients, domain.elements());
    for (float* values : {weights, velocity}) use.updates(values, domain.elements());
    use.writes(rounded);
  }

  template <class V>
  SHARDSEG_HD void operator()(const Site& at) const {
    if (state->skip != 0) return;
    const int64_t i = at.w * domain.channels + at.c;
    const V weight = V::load(weights + i);
    const V g = V::load(gradients + i) * state->gradient_factor + weight * weight_decay;
    const V v = V::load(velocity + i) * momentum + g;
    v.store(velocity + i);
    store_weight(weight - (g + v * momentum) * state->lr, weights, rounded, i);
  }
};

/// PyTorch's Adam and AdamW, which differ in where the decay goes.
struct AdamUpdate {
  static constexpr const char* kName = "adam";
  static constexpr Lanes kLanes = kVector;

  Domain domain;
  const StepState* state = nullptr;
  const float* gradients = nullptr;
  float* weights = nullptr;
  float* first_moment = nullptr;
  float* second_moment = nullptr;
  float first_rate = 0;  // 1 - beta, worked out in double precision.
  float second_rate = 0;
  float epsilon = 0;
  float gradient_decay = 0;
  float decoupled_decay = 0;
  View rounded;

  void operands(auto& use) const {
    use.reads(state);
    use.reads(gradients, domain.elements());
    for (float* values : {weights, first_moment, second_moment}) use.updates(values, domain.elements());
    use.writes(rounded);
  }

  template <class V>
  SHARDSEG_HD void operator()(const Site& at) const {
    if (state->skip != 0) return;
    const int64_t i = at.w * domain.channels + at.c;
    const V weight = V::load(weights + i);
    const V g = V::load(gradients + i) * state->gradient_factor + weight * gradient_decay;
    V m = V::load(first_moment + i);
    V v = V::load(second_moment + i);
    m += (g - m) * first_rate;
    v += (g * g - v) * second_rate;
    m.store(first_moment + i);
    v.store(second_moment + i);
    const V direction = m / state->first_correction / ((v / state->second_correction).sqrt() + epsilon);
    store_weight(weight - (weight * decoupled_decay + direction) * state->lr, weights, rounded, i);
  }
};

/// Copies on accepted steps only, so that a skipped one leaves no NaN in the running statistics.
struct Commit {
  static constexpr const char* kName = "commit";
  static constexpr Lanes kLanes = kVector;

  Domain domain;
  const StepState* state = nullptr;
  const float* pending = nullptr;
  float* committed = nullptr;

  void operands(auto& use) const {
    use.reads(state);
    use.reads(pending, domain.elements());
    use.writes(committed, domain.elements());
  }

  template <class V>
  SHARDSEG_HD void operator()(const Site& at) const {
    const int64_t i = at.w * domain.channels + at.c;
    if (state->skip == 0) V::load(pending + i).store(committed + i);
  }
};

}  // namespace shardseg::kernels
