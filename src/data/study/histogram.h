#pragma once

#include <cstdint>
#include <vector>

#include "data/preprocess/preprocessing.h"

namespace shardseg::data {

/// Counts floats by their leading bits, so it needs no range in advance, and merges exactly in any order. It
/// is exact for whole numbers up to 2048, and within 0.1% otherwise.
class Histogram {
 public:
  void add(float finite_value);
  void merge(const Histogram& other);
  bool empty() const { return pages_.empty(); }
  /// nnU-Net's rule: clip to the 0.5 and 99.5 percentiles, and standardise by the mean and deviation.
  ChannelNormalization ct_normalization() const;

  template <class A>
  void fields(A& archive) {
    archive(pages_);
  }

 private:
  std::vector<std::vector<int64_t>> pages_;  // One for each sign and exponent that occurs.
};

}  // namespace shardseg::data
