#pragma once

#include <vector>

#include "shardseg/convolution.h"

namespace shardseg::kernels::cudnn {

/// Near 2^31 elements cuDNN loses its tensor cores, and some versions have given wrong results.
constexpr int64_t kMaxCallElements = int64_t{1} << 30;

/// Part of a convolution, as a convolution of its own.
struct Piece {
  ConvShape shape;
  int64_t first_sample = 0;
  Box input;
  Box output;
  Box padded_input;  // What `shape` calls its input: `input`, and perhaps zeros around it.
};

/// The padding after the input that cuDNN is told of: the same as before it, wherever rounding the output's
/// size down allows that.
Int3 post_padding(const ConvShape& shape);

/// Cuts along samples, then planes, then rows, until no operand has more than `max_elements`. The pieces'
/// results never overlap, except that weight gradients add up.
std::vector<Piece> split(const ConvShape& shape, ConvDirection direction, int64_t max_elements);

}  // namespace shardseg::kernels::cudnn
