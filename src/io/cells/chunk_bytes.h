#pragma once

#include "io/arrays/attributes.h"

namespace shardseg::io {

/// Between a box's values, W fastest, and a chunk of `size` that starts with it, in the order of a form's
/// axes.
class ChunkBytes {
 public:
  ChunkBytes(const ArrayForm& form, SampleType type, const Int3& size);

  /// The rest of the chunk holds `padding`.
  std::string encode(const Box& part, const std::vector<double>& values, double padding) const;
  /// Into the values of `box`, which holds `part`.
  void decode(const Box& part, const char* bytes, const Box& box, double* values) const;

 private:
  int64_t row_at(const Box& part, int64_t d, int64_t h) const {
    return (d - part.low[0]) * strides_[0] + (h - part.low[1]) * strides_[1];
  }

  SampleType type_;
  Int3 strides_{};  // In values.
  int64_t count_ = 1;
};

}  // namespace shardseg::io
