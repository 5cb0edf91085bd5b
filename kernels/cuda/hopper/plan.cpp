#include "kernels/cuda/hopper/plan.h"

#include <algorithm>

#include "kernels/cuda/cudnn/pieces.h"
#include "kernels/gpu_estimate.h"

namespace shardseg::kernels::hopper {
namespace {

int slices(int64_t channels) { return static_cast<int>(ceil_div(channels, kSlice)); }

Volume volume(void* data, const Int3& size, int64_t channels) {
  return {static_cast<uint16_t*>(data), static_cast<int>(size[0]), static_cast<int>(size[1]),
          static_cast<int>(size[2]), static_cast<int>(channels)};
}

Columns columns_of(const Volume& volume, int64_t samples, int depth) {
  const auto down = static_cast<int>(ceil_div(volume.height, kTileHeight));
  const auto across = static_cast<int>(ceil_div(volume.width, kTileWidth));
  return {down, across, depth, static_cast<int>(samples) * down * across * depth};
}

/// From an output to its inputs, or with mirrored taps from an input to its outputs.
Shift shift_of(const ConvShape& shape, bool from_input) {
  const auto along = [&](int axis) {
    return static_cast<int>(from_input ? shape.pad_low[axis] - 2 : -shape.pad_low[axis]);
  };
  return {along(0), along(1), along(2)};
}

}  // namespace

std::optional<Plan> Plan::make(const ConvShape& shape, ConvDirection direction, int multiprocessors) {
  const int64_t largest = std::max(shape.input_elements(), shape.output_elements());
  if (shape.type == DType::fp32 || shape.kernel != Int3{3, 3, 3} || product(shape.stride) > 1 ||
      product(shape.dilation) > 1 || largest > cudnn::kMaxCallElements) {
    return std::nullopt;
  }
  const Plan plan(shape, direction, multiprocessors);
  const bool fits = direction == ConvDirection::weight_gradient
                        ? plan.workspace_bytes() <= engine_workspace_limit(shape)
                        : plan.convolve({}).from_slices <= kMostSlices;
  return fits ? std::optional(plan) : std::nullopt;
}

size_t Plan::workspace_bytes() const {
  if (direction_ != ConvDirection::weight_gradient) return 0;
  const Correlate work = correlate({});
  return sizeof(float) * kPartialFloats * work.pairs * work.parts;
}

bool Plan::likely_fastest() const {
  return shape_.samples * product(shape_.output) >= 1 << 17 &&
         shape_.in_channels * shape_.out_channels <= 8192;
}

Convolve Plan::convolve(const ConvOperands& operands) const {
  Convolve work{.from = volume(operands.input, shape_.input, shape_.in_channels),
                .to = volume(operands.output, shape_.output, shape_.out_channels),
                .weights = static_cast<const uint16_t*>(operands.weights),
                .transposed = direction_ == ConvDirection::data_gradient};
  if (work.transposed) std::swap(work.from, work.to);
  work.shift = shift_of(shape_, work.transposed);
  work.columns = columns_of(work.to, shape_.samples, work.to.depth);
  work.from_slices = slices(work.from.channels);
  work.to_slices = slices(work.to.channels);
  return work;
}

Correlate Plan::correlate(const ConvOperands& operands) const {
  const int inputs = slices(shape_.in_channels);
  const int outputs = slices(shape_.out_channels);
  const auto pairs = [](int plain, int shifted) { return (plain + 1) / 2 * shifted; };
  Correlate work{.plain = volume(operands.output, shape_.output, shape_.out_channels),
                 .shifted = volume(operands.input, shape_.input, shape_.in_channels),
                 .partials = static_cast<float*>(operands.workspace),
                 .gradient = static_cast<float*>(operands.weights),
                 .pairs = std::min(pairs(inputs, outputs), pairs(outputs, inputs))};
  // A doubled pair takes two products for three taps along depth, and any other takes three.
  work.doubled = 2 * inputs * outputs < 3 * work.pairs;
  work.input_is_plain = !work.doubled && work.pairs < pairs(outputs, inputs);
  if (work.doubled) work.pairs = inputs * outputs;
  if (work.input_is_plain) std::swap(work.plain, work.shifted);
  work.shift = shift_of(shape_, work.input_is_plain);
  work.columns = columns_of(work.plain, shape_.samples, work.plain.depth + (work.doubled ? 1 : 0));
  work.shifted_slices = slices(work.shifted.channels);
  work.parts = std::clamp(multiprocessors_ / work.pairs, 1, work.columns.tiles);
  return work;
}

void Plan::run(const ConvOperands& operands, cudaStream_t stream) const {
  if (direction_ == ConvDirection::weight_gradient) return launch(correlate(operands), shape_.type, stream);
  const Convolve work = convolve(operands);
  const int parts = std::clamp(multiprocessors_ / work.to_slices, 1, (work.columns.tiles - 1) / kGroups + 1);
  launch(work, shape_.type, parts * work.to_slices, stream);
}

}  // namespace shardseg::kernels::hopper
