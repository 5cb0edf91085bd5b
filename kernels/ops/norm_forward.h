#pragma once

#include <cmath>

#include "kernels/ops/activation.h"
#include "kernels/ops/norm_span.h"

namespace shardseg::kernels {

/// Sums of x - pivot and its square. The pivot is one of the values, so a large mean cancels before squaring.
struct ShiftedSums {
  static constexpr const char* kName = "norm sums";
  static constexpr Lanes kLanes = kVector;
  static constexpr int kTerms = 2;
  static constexpr int kInFlight = 4;

  Domain domain;
  View raw;
  View pivot;  // One voxel, with all spatial strides zero. Without data, it is 0.
  float* sums = nullptr;

  void operands(auto& use) const {
    use.reads(raw);
    use.reads(pivot);
  }

  DType only_type() const { return raw.type; }

  template <class V>
  SHARDSEG_HD V hold(const Site& at) const {
    return pivot.data == nullptr ? V(0.F) : V::load(pivot, at.n * pivot.sample_stride + at.c);
  }
  template <class V>
  SHARDSEG_HD V read(const Site& at, const V& /*held*/) const {
    return load<V>(raw, at);
  }

  template <class V>
  SHARDSEG_HD void operator()(const Site& /*at*/, const V& held, const V& value, V (&terms)[kTerms]) const {
    const V x = value - held;
    terms[0] += x;
    terms[1] += x * x;
  }
};

/// Shares of the means of x and of its square. They add up over the ranks, samples and channels of a span.
struct Moments {
  double first = 0;
  double second = 0;
};

/// What ShiftedSums found on this rank.
struct LocalSums {
  Domain domain;
  View pivot;
  const float* sums = nullptr;
  int64_t span_values = 0;  // On all ranks.

  void operands(auto& use) const {
    if (domain.elements() == 0) return;
    use.reads(pivot, domain);
    use.reads(sums, 2 * domain.samples * domain.channels);
  }

  template <class V>
  SHARDSEG_HD void add_to(Moments& moments, int64_t n, int64_t c) const {
    const auto count = static_cast<double>(domain.size[0] * domain.size[1] * domain.size[2]);
    if (count == 0) return;
    const double origin = V::load(pivot, n * pivot.sample_stride + c)[0];
    const double plain = sums[n * 2 * domain.channels + c];
    const double squares = sums[(n * 2 + 1) * domain.channels + c];
    moments.first += (count * origin + plain) / static_cast<double>(span_values);
    moments.second += ((count * origin + 2 * plain) * origin + squares) / static_cast<double>(span_values);
  }
};

/// Writes this rank's Moments as digits of 12 bits, from 2^16 down to 2^-44. fp32 adds those of up to 8,192
/// ranks exactly, so the order of an all-reduce does not matter, and a large mean costs no precision.
struct SpellMoments {
  static constexpr const char* kName = "norm moments";
  static constexpr Lanes kLanes = kScalar;
  static constexpr int kDigits = 6;

  Domain domain;  // With one sample for the whole batch, if that shares its statistics.
  LocalSums local;
  float* digits = nullptr;  // [sample][channel][first, second][digit]

  void operands(auto& use) const {
    local.operands(use);
    use.writes(digits, 2 * kDigits * domain.elements());
  }

  static SHARDSEG_HD void spell(double value, float* to) {
    double unit = 0x1p16;
    for (int i = 0; i < kDigits; ++i, unit *= 0x1p-12) {
      to[i] = static_cast<float>(rint(value / unit) * unit);
      value -= to[i];
    }
  }

  template <class V>
  SHARDSEG_HD void operator()(const Site& at) const {
    Moments moments;
    for (int64_t n = at.n; n < local.domain.samples; n += domain.samples) local.add_to<V>(moments, n, at.c);
    float* mine = digits + (at.n * domain.channels + at.c) * 2 * kDigits;
    spell(moments.first, mine);
    spell(moments.second, mine + kDigits);
  }
};

SHARDSEG_HD void write_affine(float* table, int64_t channels, const Site& at, double mean, double inverse,
                              float weight, float bias) {
  float* column = table + at.n * Activation::kRows * channels + at.c;
  column[Activation::kMean * channels] = static_cast<float>(mean);
  column[Activation::kInverseDeviation * channels] = static_cast<float>(inverse);
  column[Activation::kScale * channels] = static_cast<float>(inverse * weight);
  column[Activation::kShift * channels] = bias;
}

/// Makes an Activation's table from all ranks' digits, or on a rank alone from its sums.
struct MergeMoments {
  static constexpr const char* kName = "norm merge";
  static constexpr Lanes kLanes = kScalar;

  Domain domain;
  NormSpan span;
  LocalSums local;
  const float* digits = nullptr;
  int64_t copies = 0;  // Of the digits, which are still to be added up.
  const float* weight = nullptr;
  const float* bias = nullptr;
  float* table = nullptr;
  float* running_mean = nullptr;  // Null except for batch norm.
  float* running_variance = nullptr;
  const float* cancelled_bias = nullptr;  // A bias in front of the norm, which the raw values lack.

  SHARDSEG_HD int64_t spelt_samples() const { return span.whole_batch ? 1 : domain.samples; }
  SHARDSEG_HD int64_t copy_size() const {
    return spelt_samples() * domain.channels * 2 * SpellMoments::kDigits;
  }

  void operands(auto& use) const {
    digits == nullptr ? local.operands(use) : use.reads(digits, copies * copy_size());
    for (const float* row : {weight, bias, cancelled_bias}) use.reads(row, span.real_channels);
    use.writes(table, Activation::kRows * domain.elements());
    for (float* row : {running_mean, running_variance}) use.updates(row, span.real_channels);
  }

  SHARDSEG_HD double number_at(const float* first) const {
    double number = 0;
    for (int i = SpellMoments::kDigits - 1; i >= 0; --i) {
      float digit = 0;
      for (int64_t copy = 0; copy < copies; ++copy) digit += first[copy * copy_size() + i];
      number += digit;
    }
    return number;
  }

  template <class V>
  SHARDSEG_HD void operator()(const Site& at) const {
    if (at.c >= span.real_channels) return write_affine(table, domain.channels, at, 0, 0, 0, 0);
    Moments moments;
    span.each(at, digits == nullptr ? domain.samples : spelt_samples(), [&](int64_t n, int64_t c) {
      if (digits == nullptr) return local.add_to<V>(moments, n, c);
      const float* spelt = digits + (n * domain.channels + c) * 2 * SpellMoments::kDigits;
      moments.first += number_at(spelt);
      moments.second += number_at(spelt + SpellMoments::kDigits);
    });
    double mean = moments.first;
    const double rounded = moments.second - mean * mean;
    const double variance = rounded < 0 ? 0 : rounded;
    // The difference keeps an overflow visible: an infinite variance would otherwise give a scale of 0.
    const double inverse = 1 / sqrt(variance + kNormEpsilon) + (rounded - rounded);
    write_affine(table, domain.channels, at, mean, inverse, weight[at.c], bias[at.c]);
    if (running_mean == nullptr || at.n != 0) return;
    const auto count = static_cast<double>(local.span_values);
    const double unbiased = variance * count / (count > 1 ? count - 1 : 1);
    if (cancelled_bias != nullptr) mean += cancelled_bias[at.c];
    running_mean[at.c] += static_cast<float>(kNormMomentum * (mean - running_mean[at.c]));
    running_variance[at.c] += static_cast<float>(kNormMomentum * (unbiased - running_variance[at.c]));
  }
};

/// The table of a plain bias, or of batch norm with its running statistics.
struct FixedAffine {
  static constexpr const char* kName = "fixed affine";
  static constexpr Lanes kLanes = kScalar;

  Domain domain;
  const float* weight = nullptr;  // Null for a plain bias.
  const float* bias = nullptr;
  const float* mean = nullptr;
  const float* variance = nullptr;
  float* table = nullptr;
  const float* cancelled_bias = nullptr;

  void operands(auto& use) const {
    for (const float* row : {weight, bias, mean, variance, cancelled_bias}) use.reads(row, domain.channels);
    use.writes(table, Activation::kRows * domain.elements());
  }

  template <class V>
  SHARDSEG_HD void operator()(const Site& at) const {
    if (weight == nullptr) return write_affine(table, domain.channels, at, 0, 1, 1, bias[at.c]);
    const double raw_mean =
        cancelled_bias != nullptr ? double{mean[at.c]} - cancelled_bias[at.c] : mean[at.c];
    write_affine(table, domain.channels, at, raw_mean, 1 / sqrt(variance[at.c] + kNormEpsilon), weight[at.c],
                 bias[at.c]);
  }
};

}  // namespace shardseg::kernels
