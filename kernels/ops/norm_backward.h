#pragma once

#include "kernels/ops/activation.h"
#include "kernels/ops/norm_span.h"

namespace shardseg::kernels {

/// The gradient of an activation, as one view or the sum of two.
template <int kParts>
struct StoredGradient {
  static constexpr int kTerms = 0;
  static constexpr int kInFlight = 2;

  View first;
  View second;

  template <class V>
  struct Held {};
  template <class V>
  struct Read {
    V parts[kParts];
  };

  void operands(auto& use) const {
    use.reads(first);
    use.reads(second);
  }

  template <class V>
  SHARDSEG_HD Held<V> hold(const Site& /*at*/) const {
    return {};
  }
  template <class V>
  SHARDSEG_HD Read<V> read(const Site& at) const {
    Read<V> read;
    each<kParts>([&](int i) { read.parts[i] = load<V>(i == 0 ? first : second, at); });
    return read;
  }
  template <class V>
  SHARDSEG_HD V value(const Held<V>& /*held*/, const Read<V>& read) const {
    static_assert(kParts <= 2);
    return kParts == 1 ? read.parts[0] : read.parts[0] + read.parts[kParts - 1];
  }
};

/// What the two passes back through a norm share. The Source is a StoredGradient or a HeadGradient.
template <class Source>
struct NormBackward {
  static constexpr Lanes kLanes = kVector;
  static constexpr int kInFlight = Source::kInFlight;

  Domain domain;
  Source source;
  View raw;
  Activation activation;

  template <class V>
  struct Read {
    typename Source::template Read<V> source;
    V raw;
  };

  void reads(auto& use) const {
    source.operands(use);
    use.reads(raw);
    activation.operands(use);
  }
  DType only_type() const { return raw.type; }
  /// Each pass stands for one direction of the head's convolution.
  double products() const {
    return Source::kTerms > 0 ? static_cast<double>(domain.elements() * kChannelMultiple) : 0;
  }

  template <class V, class Held>
  SHARDSEG_HD Read<V> read(const Site& at, const Held& /*held*/) const {
    return {source.template read<V>(at), load<V>(raw, at)};
  }
};

/// With g the gradient behind the ReLU: the sums of g and of g * (raw - mean), and then the source's own.
template <class Source>
struct NormGradientSums : NormBackward<Source> {
  static constexpr const char* kName = "norm gradient sums";
  static constexpr int kTerms = 2 + Source::kTerms;

  float* sums = nullptr;

  template <class V>
  struct Held {
    typename Source::template Held<V> source;
    HeldActivation<V> activation;
  };

  void operands(auto& use) const { this->reads(use); }

  template <class V>
  SHARDSEG_HD Held<V> hold(const Site& at) const {
    return {this->source.template hold<V>(at), this->activation.template hold<V>(at)};
  }

  template <class V, class Read>
  SHARDSEG_HD void operator()(const Site& /*at*/, const Held<V>& held, const Read& read,
                              V (&terms)[kTerms]) const {
    const V g = held.activation.gate(this->source.template value<V>(held.source, read.source), read.raw);
    terms[0] += g;
    terms[1] += g * (read.raw - held.activation.mean);
    if constexpr (Source::kTerms > 0)
      this->source.template add_terms<V>(read.source, held.activation.apply(read.raw), terms + 2);
  }
};

/// From all ranks' sums: the part of the gradient that flows through the mean and the variance, and the
/// gradients of the norm's bias and weight.
struct NormCorrection {
  static constexpr const char* kName = "norm correction";
  static constexpr Lanes kLanes = kScalar;

  Domain domain;
  NormSpan span;
  int64_t count = 0;  // Values in one span, on all ranks.
  const float* sums = nullptr;
  int64_t terms = 2;
  const float* weight = nullptr;
  Activation activation;
  float* correction = nullptr;     // [sample][constant, factor of raw - mean][channel]
  float* bias_gradient = nullptr;  // Both are null where nothing learns, or another rank adds the sums.
  float* weight_gradient = nullptr;

  void operands(auto& use) const {
    use.reads(sums, terms * domain.elements());
    use.reads(weight, span.real_channels);
    activation.operands(use);
    use.writes(correction, 2 * domain.elements());
    for (float* row : {bias_gradient, weight_gradient}) use.updates(row, domain.channels);
  }

  SHARDSEG_HD double sum(int64_t n, int term, int64_t c) const {
    return sums[(n * terms + term) * domain.channels + c];
  }
  SHARDSEG_HD double inverse_deviation(int64_t n, int64_t c) const {
    return activation.table[(n * Activation::kRows + Activation::kInverseDeviation) * domain.channels + c];
  }

  SHARDSEG_HD void learn(int64_t c) const {
    double of_bias = bias_gradient[c];
    double of_weight = weight_gradient[c];
    for (int64_t n = 0; n < domain.samples; ++n) {
      of_bias += sum(n, 0, c);
      of_weight += sum(n, 1, c) * inverse_deviation(n, c);
    }
    bias_gradient[c] = static_cast<float>(of_bias);
    weight_gradient[c] = static_cast<float>(of_weight);
  }

  template <class V>
  SHARDSEG_HD void operator()(const Site& at) const {
    double plain = 0;
    double weighted = 0;
    if (at.c < span.real_channels) {
      span.each(at, domain.samples, [&](int64_t n, int64_t c) {
        plain += weight[c] * sum(n, 0, c);
        weighted += weight[c] * sum(n, 1, c);
      });
    }
    const double inverse = inverse_deviation(at.n, at.c);
    const double share = inverse / static_cast<double>(count);
    float* column = correction + at.n * 2 * domain.channels + at.c;
    column[0] = static_cast<float>(share * plain);
    column[domain.channels] = static_cast<float>(share * inverse * inverse * weighted);
    if (bias_gradient != nullptr && at.n == 0) learn(at.c);
  }
};

/// Takes the gradient back through ReLU and norm. `to` may be one of the source's parts.
template <class Source>
struct NormGradient : NormBackward<Source> {
  static constexpr const char* kName = "norm gradient";

  const float* correction = nullptr;  // Null where the statistics are fixed.
  View to;

  template <class V>
  struct Held {
    typename Source::template Held<V> source;
    HeldActivation<V> activation;
    V constant;
    V factor;
  };

  void operands(auto& use) const {
    this->reads(use);
    use.reads(correction, 2 * this->domain.samples * this->domain.channels);
    use.writes(to);
  }

  template <class V>
  SHARDSEG_HD Held<V> hold(const Site& at) const {
    Held<V> held{this->source.template hold<V>(at), this->activation.template hold<V>(at), 0.F, 0.F};
    if (correction == nullptr) return held;
    const float* column = correction + at.n * 2 * this->domain.channels + at.c;
    held.constant = V::load(column);
    held.factor = V::load(column + this->domain.channels);
    return held;
  }

  template <class V, class Read>
  SHARDSEG_HD void operator()(const Site& at, const Held<V>& held, const Read& read) const {
    const HeldActivation<V>& norm = held.activation;
    const V g = norm.gate(this->source.template value<V>(held.source, read.source), read.raw);
    store(to, at, g * norm.scale - held.constant - (read.raw - norm.mean) * held.factor);
  }
};

}  // namespace shardseg::kernels
