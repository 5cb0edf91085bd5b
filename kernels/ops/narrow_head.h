#pragma once

#include "kernels/ops/activation.h"

// A 1x1x1 head with few outputs does so little arithmetic that the passes beside it can take it over. Neither
// its activated input nor that input's gradient is then stored.

namespace shardseg::kernels {

constexpr int kNarrowOutputs = 4;

/// One call takes a whole voxel, so the domain has 8 channels.
struct NarrowHead {
  static constexpr const char* kName = "narrow head";
  static constexpr Lanes kLanes = kEight;

  Domain domain;
  View raw;
  Activation activation;
  const float* weights = nullptr;  // [output][input]
  View logits;

  void operands(auto& use) const {
    use.reads(raw, {domain.samples, domain.size, activation.channels});
    activation.operands(use);
    use.reads(weights, kNarrowOutputs * activation.channels);
    use.writes(logits);
  }
  double products() const { return static_cast<double>(domain.elements() * activation.channels); }

  template <class V>
  SHARDSEG_HD void operator()(const Site& voxel) const {
    V sums[kNarrowOutputs] = {0.F, 0.F, 0.F, 0.F};
    for (Site at = voxel; at.c < activation.channels; at.c += V::kLanes) {
      const V input = activation.apply(load<V>(raw, at), at);
      each<kNarrowOutputs>(
          [&](int k) { sums[k] += input * V::load(weights + k * activation.channels + at.c); });
    }
    store(logits, voxel, V::sums_of(sums));
  }
};

/// The gradient of such a head's input, as norm_backward.h takes it. Its further terms sum to the gradient of
/// the head's weights.
struct HeadGradient {
  static constexpr int kTerms = kNarrowOutputs;
  static constexpr int kInFlight = 4;

  View of_logits;
  const float* weights = nullptr;
  int64_t inputs = 0;

  template <class V>
  struct Held {
    V rows[kNarrowOutputs];
  };
  template <class V>
  using Read = typename V::Eight;

  void operands(auto& use) const {
    use.reads(of_logits, {use.domain.samples, use.domain.size, kChannelMultiple});
    use.reads(weights, kNarrowOutputs * inputs);
  }

  template <class V>
  SHARDSEG_HD Held<V> hold(const Site& at) const {
    Held<V> held;
    each<kNarrowOutputs>([&](int k) { held.rows[k] = V::load(weights + k * inputs + at.c); });
    return held;
  }
  template <class V>
  SHARDSEG_HD Read<V> read(const Site& at) const {
    return Read<V>::load(of_logits, voxel_offset(of_logits, at));
  }
  template <class V>
  SHARDSEG_HD V value(const Held<V>& held, const Read<V>& read) const {
    V sum = 0.F;
    each<kNarrowOutputs>([&](int k) { sum += held.rows[k] * read[k]; });
    return sum;
  }
  template <class V>
  SHARDSEG_HD void add_terms(const Read<V>& read, const V& activated, V* terms) const {
    each<kNarrowOutputs>([&](int k) { terms[k] += activated * read[k]; });
  }
};

}  // namespace shardseg::kernels
