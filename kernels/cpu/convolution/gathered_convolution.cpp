#include <omp.h>

#include "kernels/cpu/convolution/cpu_convolution.h"
#include "kernels/cpu/convolution/gathered.h"
#include "kernels/cpu/instruction_set.h"

namespace shardseg::kernels::cpu {
namespace {

const GatheredKernels& gathered_kernels(const ConvShape& shape) {
  if (best_isa() != Isa::avx512 || !fills_wide_vectors(shape)) return kGatheredAvx2;
  return shape.type == DType::bf16 && has_bf16() ? kGatheredBf16 : kGatheredAvx512;
}

class GatheredConvolution : public Convolution {
 public:
  GatheredConvolution(const ConvShape& shape, ConvDirection direction)
      : shape_(shape), direction_(direction) {}

  size_t workspace_bytes() const override { return kernels_.workspace_bytes(shape_, direction_, threads_); }
  size_t packed_bytes() const override {
    return direction_ == ConvDirection::weight_gradient ? 0 : shape_.weight_elements() * sizeof(float);
  }
  int64_t packed_layout() const override { return kGatheredLayout; }

  void pack(const float* weights, void* packed, Stream /*stream*/) override {
    kernels_.pack(shape_, direction_, weights, packed);
  }
  void run(const ConvOperands& operands, Stream /*stream*/) override {
    kernels_.run(shape_, direction_, threads_, operands);
  }

 private:
  ConvShape shape_;
  ConvDirection direction_;
  const GatheredKernels& kernels_ = gathered_kernels(shape_);
  int threads_ = omp_get_max_threads();
};

}  // namespace

std::unique_ptr<Convolution> plan_gathered(const ConvShape& shape, ConvDirection direction) {
  return std::make_unique<GatheredConvolution>(shape, direction);
}

}  // namespace shardseg::kernels::cpu
