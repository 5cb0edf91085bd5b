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

  Domain domain;
  View raw;
  View pivot;  // One voxel, with all spatial strides zero.
  float* sums = nullptr;

  void operands(auto& use) const {
    use.reads(raw);
    use.reads(pivot);
  }

  template <class V>
  SHARDSEG_HD void operator()(const Site& at, V (&terms)[kTerms]) const {
    const V x = load<V>(raw, at) - V::load(pivot, at.n * pivot.sample_stride + at.c);
    terms[0] += x;
    terms[1] += x * x;
  }
};

/// Turns shifted sums into (mean, M2), in place.
struct LocalMoments {
  static constexpr const char* kName = "norm moments";
  static constexpr Lanes kLanes = kScalar;

  Domain domain;
  View pivot;
  float* sums = nullptr;
  int64_t count = 0;

  void operands(auto& use) const {
    use.reads(pivot);
    use.updates(sums, 2 * domain.elements());
  }

  template <class V>
  SHARDSEG_HD void operator()(const Site& at) const {
    float* first = sums + at.n * 2 * domain.channels + at.c;
    float* second = first + domain.channels;
    const double offset = *first / static_cast<double>(count);
    const double m2 = *second - offset * *first;
    *first = static_cast<float>(load<V>(pivot, at)[0] + offset);
    *second = m2 < 0 ? 0.F : static_cast<float>(m2);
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

/// Merges all ranks' moments into an Activation's table: in rank order and weighed by count, so that every
/// rank gets the same bits however uneven the shards are.
struct MergeMoments {
  static constexpr const char* kName = "norm merge";
  static constexpr Lanes kLanes = kScalar;

  Domain domain;
  NormSpan span;
  int64_t ranks = 1;
  const float* moments = nullptr;   // [rank][sample][mean, M2][channel]
  const int64_t* counts = nullptr;  // Voxels per sample on each rank.
  const float* weight = nullptr;
  const float* bias = nullptr;
  float* table = nullptr;
  float* running_mean = nullptr;  // Null except for batch norm.
  float* running_variance = nullptr;
  const float* cancelled_bias = nullptr;  // A bias in front of the norm, which the raw values lack.

  void operands(auto& use) const {
    use.reads(moments, ranks * 2 * domain.elements());
    use.reads(counts, ranks);
    for (const float* row : {weight, bias, cancelled_bias}) use.reads(row, span.real_channels);
    use.writes(table, Activation::kRows * domain.elements());
    for (float* row : {running_mean, running_variance}) use.updates(row, span.real_channels);
  }

  /// Calls `visit(count, mean, M2)`.
  template <class Visit>
  SHARDSEG_HD void each_part(const Site& at, Visit visit) const {
    for (int64_t rank = 0; rank < ranks; ++rank) {
      span.each(at, domain.samples, [&](int64_t n, int64_t c) {
        const float* part = moments + (rank * domain.samples + n) * 2 * domain.channels + c;
        if (counts[rank] > 0) visit(counts[rank], part[0], part[domain.channels]);
      });
    }
  }

  template <class V>
  SHARDSEG_HD void operator()(const Site& at) const {
    if (at.c >= span.real_channels) return write_affine(table, domain.channels, at, 0, 0, 0, 0);
    int64_t total = 0;
    double mean = 0;
    each_part(at, [&](int64_t count, double part_mean, double /*part_m2*/) {
      total += count;
      mean += static_cast<double>(count) * part_mean;
    });
    mean /= static_cast<double>(total);
    double m2 = 0;
    each_part(at, [&](int64_t count, double part_mean, double part_m2) {
      m2 += part_m2 + static_cast<double>(count) * (part_mean - mean) * (part_mean - mean);
    });
    // m2 - m2 keeps an overflow visible: an infinite variance would otherwise give a finite scale of 0.
    const double inverse = 1 / sqrt(m2 / static_cast<double>(total) + kNormEpsilon) + (m2 - m2);
    write_affine(table, domain.channels, at, mean, inverse, weight[at.c], bias[at.c]);
    if (running_mean == nullptr || at.n != 0) return;
    const double unbiased = m2 / static_cast<double>(total > 1 ? total - 1 : 1);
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
