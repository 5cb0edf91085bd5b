#include "kernels/gpu_estimate.h"

#include "core/fail.h"
#include "kernels/gpu_work.h"

namespace shardseg::kernels {
namespace {

/// In fp32, an input with asymmetric padding is copied.
size_t padded_input_bytes(const ConvShape& shape) {
  if (shape.type != DType::fp32) return 0;
  const Int3 padded = per_axis([&](int a) { return shape.input[a] + shape.kernel[a] / 2; });
  return sizeof(float) * shape.samples * product(padded) * shape.in_channels;
}

class EstimatedConvolution : public Convolution {
 public:
  EstimatedConvolution(const ConvShape& shape, ConvDirection direction)
      : engine_bytes_(engine_workspace_limit(shape) + padded_input_bytes(shape)),
        weight_bytes_(shape.weight_elements() * size_of(shape.type)),
        packs_(direction != ConvDirection::weight_gradient),
        extra_(gpu_extra_work(shape, direction)) {}

  size_t workspace_bytes() const override { return engine_bytes_ + (packs_ ? 0 : weight_bytes_); }
  size_t packed_bytes() const override { return packs_ ? weight_bytes_ : 0; }
  int64_t packed_layout() const override { return 0; }
  ExtraWork extra_work() const override { return extra_; }
  void pack(const float*, void*, Stream) override { fail("An estimated convolution cannot run."); }
  void run(const ConvOperands&, Stream) override { fail("An estimated convolution cannot run."); }

 private:
  size_t engine_bytes_;
  size_t weight_bytes_;
  bool packs_;
  ExtraWork extra_;
};

class GpuEstimator : public ConvolutionPlanner {
 public:
  explicit GpuEstimator(size_t slab_bytes) : slab_bytes_(slab_bytes) {}

  std::unique_ptr<Convolution> plan_convolution(const ConvShape& shape, ConvDirection direction) override {
    return std::make_unique<EstimatedConvolution>(shape, direction);
  }
  size_t slab_bytes() const override { return slab_bytes_; }
  ConvolutionHabits habits(DType /*type*/) const override { return {.plain_weights = true}; }
  ExtraWork extra_work(const Kernel& kernel) const override { return gpu_extra_work(kernel); }

 private:
  size_t slab_bytes_;
};

}  // namespace

std::unique_ptr<ConvolutionPlanner> make_gpu_estimator(const CudaConfig& config) {
  return std::make_unique<GpuEstimator>(config.slab_bytes);
}

size_t engine_workspace_limit(const ConvShape& shape) {
  constexpr size_t kPartialSums = 64 << 20;
  if (shape.type != DType::fp32) return kPartialSums;
  // The fast engines without tensor cores work on channels-first copies.
  return kPartialSums + padded_input_bytes(shape) + sizeof(float) * shape.output_elements();
}

}  // namespace shardseg::kernels
