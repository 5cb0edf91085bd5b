#pragma once

#include "kernels/ops/activation.h"
#include "kernels/ops/norm_span.h"

namespace shardseg::kernels {

/// With g the gradient behind the ReLU and x the normalised value: the sums of g and of g * x.
struct NormGradientSums {
  static constexpr const char* kName = "norm gradient sums";
  static constexpr Lanes kLanes = kVector;
  static constexpr int kTerms = 2;

  Domain domain;
  View gradient;
  View raw;
  Activation activation;
  float* sums = nullptr;

  void operands(auto& use) const {
    use.reads(gradient);
    use.reads(raw);
    activation.operands(use);
  }

  template <class V>
  SHARDSEG_HD void operator()(const Site& at, V (&terms)[kTerms]) const {
    const V value = load<V>(raw, at);
    const V g = activation.gate(load<V>(gradient, at), value, at);
    terms[0] += g;
    terms[1] += g * (value - activation.row<V>(Activation::kMean, at)) *
                activation.row<V>(Activation::kInverseDeviation, at);
  }
};

/// Adds this rank's sums to the gradients of bias and weight. The gradient buckets add up the ranks.
struct AffineGradient {
  static constexpr const char* kName = "affine gradient";
  static constexpr Lanes kLanes = kVector;

  Domain domain;  // Channels only.
  int64_t samples = 1;
  const float* sums = nullptr;
  float* bias_gradient = nullptr;
  float* weight_gradient = nullptr;  // Null for a plain bias.

  void operands(auto& use) const {
    use.reads(sums, samples * 2 * domain.channels);
    use.updates(bias_gradient, domain.channels);
    use.updates(weight_gradient, domain.channels);
  }

  template <class V>
  SHARDSEG_HD void add_term(int term, float* gradient, int64_t c) const {
    V total = V::load(gradient + c);
    for (int64_t n = 0; n < samples; ++n) total += V::load(sums + (n * 2 + term) * domain.channels + c);
    total.store(gradient + c);
  }

  template <class V>
  SHARDSEG_HD void operator()(const Site& at) const {
    add_term<V>(0, bias_gradient, at.c);
    if (weight_gradient != nullptr) add_term<V>(1, weight_gradient, at.c);
  }
};

/// From all ranks' sums, the part of the gradient that flows through the mean and the variance.
struct NormCorrection {
  static constexpr const char* kName = "norm correction";
  static constexpr Lanes kLanes = kScalar;

  Domain domain;
  NormSpan span;
  int64_t count = 0;  // Values in one span, on all ranks.
  const float* sums = nullptr;
  const float* weight = nullptr;
  Activation activation;
  float* correction = nullptr;  // [sample][constant, factor of raw - mean][channel]

  void operands(auto& use) const {
    use.reads(sums, 2 * domain.elements());
    use.reads(weight, span.real_channels);
    activation.operands(use);
    use.writes(correction, 2 * domain.elements());
  }

  template <class V>
  SHARDSEG_HD void operator()(const Site& at) const {
    double plain = 0;
    double weighted = 0;
    if (at.c < span.real_channels) {
      span.each(at, domain.samples, [&](int64_t n, int64_t c) {
        plain += static_cast<double>(weight[c]) * sums[n * 2 * domain.channels + c];
        weighted += static_cast<double>(weight[c]) * sums[(n * 2 + 1) * domain.channels + c];
      });
    }
    const double inverse = activation.row<V>(Activation::kInverseDeviation, at)[0];
    float* column = correction + at.n * 2 * domain.channels + at.c;
    column[0] = static_cast<float>(inverse * plain / static_cast<double>(count));
    column[domain.channels] = static_cast<float>(inverse * inverse * weighted / static_cast<double>(count));
  }
};

/// Takes the gradient back through ReLU and norm, in place.
struct NormGradient {
  static constexpr const char* kName = "norm gradient";
  static constexpr Lanes kLanes = kVector;

  Domain domain;
  View gradient;
  View raw;
  Activation activation;
  const float* correction = nullptr;  // Null where the statistics are fixed.

  void operands(auto& use) const {
    use.updates(gradient);
    use.reads(raw);
    activation.operands(use);
    use.reads(correction, 2 * domain.samples * domain.channels);
  }

  template <class V>
  SHARDSEG_HD void operator()(const Site& at) const {
    const V value = load<V>(raw, at);
    V g = activation.gate(load<V>(gradient, at), value, at);
    if (activation.table != nullptr) g *= activation.row<V>(Activation::kScale, at);
    if (correction != nullptr) {
      const float* column = correction + at.n * 2 * domain.channels + at.c;
      const V centred = value - activation.row<V>(Activation::kMean, at);
      g = g - V::load(column) - centred * V::load(column + domain.channels);
    }
    store(gradient, at, g);
  }
};

}  // namespace shardseg::kernels
