#include "kernels/gpu_work.h"

#include "kernels/cuda/tiling.h"
#include "kernels/kernel.h"

namespace shardseg::kernels {

ExtraWork gpu_extra_work(const Kernel& kernel) {
  const auto of_op = []<class Op>(const Op& op) -> ExtraWork {
    if constexpr (Reduction<Op>) {
      const Domain& domain = op.domain;
      const int64_t parts =
          cuda::reduction_tiling(domain, cuda::lane_count(Op::kLanes, domain.channels), Op::kTerms).parts;
      const int64_t partials = parts * domain.samples * Op::kTerms * domain.channels;
      if (parts > 1) return {1, 2 * partials * size_of(DType::fp32)};
    }
    return {};
  };
  return std::visit(of_op, kernel.op);
}

ExtraWork gpu_extra_work(const ConvShape& whole, ConvDirection direction, int64_t max_call_elements) {
  const int64_t width = size_of(whole.type);
  const bool learns = direction == ConvDirection::weight_gradient;
  const int64_t weights = whole.weight_elements() * width;
  const int64_t gradient_update = 2 * whole.weight_elements() * size_of(DType::fp32);
  ExtraWork extra;
  const auto launch = [&](int64_t bytes) {
    ++extra.launches;
    extra.bytes += bytes;
  };
  for (const cudnn::Piece& piece : cudnn::split(whole, direction, max_call_elements)) {
    const auto stage = [&](const Int3& size, const Box& box, const Box& padded, int64_t channels,
                           bool is_read) {
      if (box == Box::of_size(size).planes(box.low[0], box.high[0]) && padded == box) return;
      const int64_t voxel = piece.shape.samples * channels * width;
      if (is_read && padded != box) launch(padded.voxels() * voxel);
      launch(2 * box.voxels() * voxel);
    };
    stage(whole.input, piece.input, piece.padded_input, whole.in_channels,
          direction != ConvDirection::data_gradient);
    stage(whole.output, piece.output, piece.output, whole.out_channels, direction != ConvDirection::forward);
    launch((piece.shape.input_elements() + piece.shape.output_elements()) * width + weights);
    if (learns) launch(weights + gradient_update);
  }
  extra.launches -= 1;
  extra.bytes -=
      (whole.input_elements() + whole.output_elements()) * width + (learns ? gradient_update : weights);
  return extra;
}

}  // namespace shardseg::kernels
