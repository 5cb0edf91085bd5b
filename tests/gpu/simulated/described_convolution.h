#pragma once

#include <cudnn_graph.h>

#include <vector>

#include "shardseg/convolution.h"

namespace shardseg::simulated {

/// A tensor as cuDNN was told of it: dimensions and strides in NCDHW order.
struct DescribedTensor {
  cudnnDataType_t type;
  std::vector<int64_t> dimensions;
  std::vector<int64_t> strides;
  void* data = nullptr;

  size_t span_bytes() const;
};

struct DescribedConvolution {
  ConvDirection direction;
  DescribedTensor x, w, y;
  std::vector<int64_t> strides, dilations, pre_paddings;
  bool flips = false;
  float alpha = 1;
  float beta = 0;
};

/// cuDNN's documented formula, from nothing but the description.
void run_naively(const DescribedConvolution& convolution);

}  // namespace shardseg::simulated
