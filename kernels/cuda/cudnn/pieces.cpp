#include "kernels/cuda/cudnn/pieces.h"

#include <optional>

#include "core/fail.h"

namespace shardseg::kernels::cudnn {
namespace {

/// The part of `whole` that yields the results [first, end) along an axis. Empty if it would read nothing.
std::optional<Piece> part(const Piece& whole, bool cut_input, int axis, int64_t first, int64_t end) {
  const ConvShape& s = whole.shape;
  const int64_t stride = s.stride[axis];
  const int64_t pad = s.pad_low[axis];
  const int64_t span = (s.kernel[axis] - 1) * s.dilation[axis] + 1;
  int64_t in_first = first;
  int64_t in_end = end;
  int64_t out_first = first;
  int64_t out_end = end;
  if (cut_input) {
    // A stride wider than the kernel skips inputs. They then go with the output before them.
    const int64_t reach = std::max(span, stride);
    out_first = std::max<int64_t>(ceil_div(first + pad - reach + 1, stride), 0);
    out_end = std::min(ceil_div(end + pad, stride), s.output[axis]);
  } else {
    in_first = std::max<int64_t>(first * stride - pad, 0);
    in_end = std::min((end - 1) * stride - pad + span, s.input[axis]);
  }
  if (in_end <= in_first || out_end <= out_first) return std::nullopt;

  Piece piece = whole;
  piece.shape.input[axis] = in_end - in_first;
  piece.shape.output[axis] = out_end - out_first;
  piece.shape.pad_low[axis] = in_first - (out_first * stride - pad);
  piece.input.low[axis] += in_first;
  piece.input.high[axis] = whole.input.low[axis] + in_end;
  piece.output.low[axis] += out_first;
  piece.output.high[axis] = whole.output.low[axis] + out_end;
  return piece;
}

/// Without tensor cores, only a very slow engine takes asymmetric padding. So the excess becomes input.
Piece with_symmetric_padding(Piece piece) {
  const Int3 after = post_padding(piece.shape);
  for (int a = 0; a < 3; ++a) {
    const int64_t both = std::min(piece.shape.pad_low[a], after[a]);
    piece.padded_input.low[a] -= piece.shape.pad_low[a] - both;
    piece.padded_input.high[a] += after[a] - both;
    piece.shape.pad_low[a] = both;
  }
  piece.shape.input = piece.padded_input.size();
  return piece;
}

/// Halving keeps the number of distinct shapes small, and each needs an engine.
void halve(const Piece& piece, bool cut_input, int64_t max_elements, std::vector<Piece>& pieces) {
  const ConvShape& s = piece.shape;
  Piece ready = piece;
  ready.padded_input = piece.input;
  if (s.type == DType::fp32) ready = with_symmetric_padding(ready);
  if (std::max(ready.shape.input_elements(), s.output_elements()) <= max_elements) {
    pieces.push_back(ready);
    return;
  }
  if (s.samples > 1) {
    Piece half = piece;
    half.shape.samples = s.samples / 2;
    halve(half, cut_input, max_elements, pieces);
    half.first_sample += half.shape.samples;
    half.shape.samples = s.samples - half.shape.samples;
    halve(half, cut_input, max_elements, pieces);
    return;
  }
  for (const int axis : {0, 1}) {
    const int64_t size = (cut_input ? s.input : s.output)[axis];
    int64_t middle = size / 2;
    // Cutting the input where a window starts keeps the padding narrower than the kernel.
    if (cut_input) middle = round_up(middle + s.pad_low[axis], s.stride[axis]) - s.pad_low[axis];
    if (middle <= 0 || middle >= size) continue;
    const std::optional<Piece> low = part(piece, cut_input, axis, 0, middle);
    const std::optional<Piece> high = part(piece, cut_input, axis, middle, size);
    if (!low || !high) continue;
    halve(*low, cut_input, max_elements, pieces);
    halve(*high, cut_input, max_elements, pieces);
    return;
  }
  refuse("Rows of {} voxels with {} channels are too long for cuDNN. Split the last axis in parallel.shards.",
         s.input[2], std::max(s.in_channels, s.out_channels));
}

}  // namespace

Int3 post_padding(const ConvShape& s) {
  return per_axis([&](int a) {
    const int64_t spare = s.pad_low[a] - s.pad_high()[a];
    return spare >= 0 && spare < s.stride[a] ? s.pad_low[a] : std::max<int64_t>(s.pad_high()[a], 0);
  });
}

std::vector<Piece> split(const ConvShape& shape, ConvDirection direction, int64_t max_elements) {
  std::vector<Piece> pieces;
  halve({shape, 0, Box::of_size(shape.input), Box::of_size(shape.output)},
        direction == ConvDirection::data_gradient, max_elements, pieces);
  return pieces;
}

}  // namespace shardseg::kernels::cudnn
