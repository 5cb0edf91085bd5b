#pragma once

#include "kernels/op.h"

namespace shardseg::kernels {

/// Adds the rows of a table, which are as wide as the domain, to a parameter's gradient.
struct AddRows {
  static constexpr const char* kName = "add rows";
  static constexpr Lanes kLanes = kScalar;

  Domain domain;  // Channels only.
  const float* table = nullptr;
  int64_t rows = 0;
  float* gradient = nullptr;
  int64_t gap = 0;  // Between a row's end and the next row.

  void operands(auto& use) const {
    use.reads(table, rows * (domain.channels + gap) - gap);
    use.updates(gradient, domain.channels);
  }

  template <class V>
  SHARDSEG_HD void operator()(const Site& at) const {
    double total = gradient[at.c];
    for (int64_t row = 0; row < rows; ++row) total += table[row * (domain.channels + gap) + at.c];
    gradient[at.c] = static_cast<float>(total);
  }
};

}  // namespace shardseg::kernels
