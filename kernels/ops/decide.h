#pragma once

#include "kernels/op.h"

// These ops work on packed fp32 rows, one per voxel, which are padded with zeros to `width`. Their domains
// list the voxels along W.

namespace shardseg::kernels {

/// The network's last layer, for where blending its input is cheaper than blending its output.
struct ApplyHead {
  static constexpr const char* kName = "apply head";
  static constexpr Lanes kLanes = kVector;

  Domain domain;
  const float* features = nullptr;
  int64_t width = 0;               // Of the features.
  const float* weights = nullptr;  // [feature][output], and then the biases.
  float* logits = nullptr;

  void operands(auto& use) const {
    use.reads(features, domain.size[2] * width);
    use.reads(weights, (width + 1) * domain.channels);
    use.writes(logits, domain.elements());
  }

  template <class V>
  SHARDSEG_HD void operator()(const Site& at) const {
    const float* row = features + at.w * width;
    const float* column = weights + at.c;
    V sum = V::load(column + width * domain.channels);
    for (int64_t f = 0; f < width; ++f) sum += V::load(column + f * domain.channels) * row[f];
    sum.store(logits + at.w * domain.channels + at.c);
  }
};

/// One model's share of an ensemble's probabilities. A call takes a whole row, so the domain has 8 channels.
struct AddProbabilities {
  static constexpr const char* kName = "add probabilities";
  static constexpr Lanes kLanes = kEight;

  Domain domain;
  const float* logits = nullptr;
  float* probabilities = nullptr;
  int64_t outputs = 0;
  int64_t width = 0;
  bool softmax = true;
  bool first = true;  // Overwrites, where the others add.
  float share = 1;

  void operands(auto& use) const {
    const int64_t count = domain.size[2] * width;
    use.reads(logits, count);
    first ? use.writes(probabilities, count) : use.updates(probabilities, count);
  }

  template <class V>
  SHARDSEG_HD void operator()(const Site& at) const {
    const float* row = logits + at.w * width;
    float top = row[0];
    float scale = share;
    if (softmax) {
      V tops = top;
      for (int64_t c = 0; c < width; c += V::kLanes)
        tops = V::max(tops, where_real(c, outputs, V::load(row + c), top));
      top = tops.largest();
      V sum = 0.F;
      for (int64_t c = 0; c < width; c += V::kLanes)
        sum += where_real(c, outputs, (V::load(row + c) - top).exp(), 0);
      scale /= sum.sum();
    }
    for (int64_t c = 0; c < width; c += V::kLanes) {
      float* to = probabilities + at.w * width + c;
      const V logit = V::load(row + c);
      const V p = softmax ? (logit - top).exp() : V(1.F) / ((-logit).exp() + 1.F);
      // An overflow must stay visible: the product with 0 turns infinity into NaN.
      const V part = where_real(c, outputs, p * scale + logit * 0.F, 0);
      (first ? part : part + V::load(to)).store(to);
    }
  }
};

/// One pass's share of the mean of some rows, and of the mean of their squares.
struct AddMoments {
  static constexpr const char* kName = "add moments";
  static constexpr Lanes kLanes = kVector;

  Domain domain;
  const float* values = nullptr;
  float* means = nullptr;
  float* squares = nullptr;  // May be null.
  bool first = true;         // Overwrites, where the others add.
  float share = 1;

  void operands(auto& use) const {
    use.reads(values, domain.elements());
    for (float* sums : {means, squares})
      first ? use.writes(sums, domain.elements()) : use.updates(sums, domain.elements());
  }

  template <class V>
  SHARDSEG_HD void operator()(const Site& at) const {
    const int64_t i = at.w * domain.channels + at.c;
    const V value = V::load(values + i);
    const V part = value * share;
    (first ? part : part + V::load(means + i)).store(means + i);
    if (squares != nullptr) (first ? part * value : part * value + V::load(squares + i)).store(squares + i);
  }
};

/// Among the outputs whose score is above their threshold, picks the highest score, or else the last output.
/// A call takes a whole row, so the domain has 8 channels.
struct ChooseClass {
  static constexpr const char* kName = "choose class";
  static constexpr Lanes kLanes = kEight;
  static constexpr int16_t kNotFinite = -1;
  static constexpr float kLowest = -3.4e38F;

  Domain domain;
  const float* scores = nullptr;
  int64_t width = 0;
  const float* thresholds = nullptr;  // Out of reach for the padding.
  const int16_t* class_of = nullptr;  // Per output.
  bool last_wins = false;
  int16_t* classes = nullptr;

  void operands(auto& use) const {
    use.reads(scores, domain.size[2] * width);
    use.reads(thresholds, width);
    use.looks_up(class_of);
    use.writes(classes, domain.size[2]);
  }

  template <class V>
  SHARDSEG_HD void operator()(const Site& at) const {
    V best = kLowest;
    V winner = 0.F;
    V poison = 0.F;
    for (int64_t c = 0; c < width; c += V::kLanes) {
      const V score = V::load(scores + at.w * width + c);
      const V output = V::iota() + static_cast<float>(c);
      const V rank = V::where_less(V::load(thresholds + c), score, last_wins ? output : score, kLowest);
      winner = V::where_less(best, rank, output, winner);
      best = V::max(best, rank);
      poison += score * 0.F;
    }
    const float top = best.largest();
    const float first_of_equals = -V::where_less(best, top, kLowest, -winner).largest();
    const int16_t chosen = top > kLowest ? class_of[static_cast<int>(first_of_equals)] : int16_t{0};
    classes[at.w] = poison.sum() == 0 ? chosen : kNotFinite;
  }
};

}  // namespace shardseg::kernels
