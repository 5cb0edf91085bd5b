#include <omp.h>

#include "kernels/cpu/convolution/cpu_convolution.h"
#include "kernels/cpu/convolution/gathered.h"

namespace shardseg::kernels::cpu {
namespace {

class GatheredConvolution : public Convolution {
 public:
  GatheredConvolution(const ConvShape& shape, ConvDirection direction)
      : shape_(shape), direction_(direction) {}

  size_t workspace_bytes() const override { return gathered::workspace_bytes(shape_, direction_, threads_); }
  size_t packed_bytes() const override {
    return direction_ == ConvDirection::weight_gradient ? 0 : shape_.weight_elements() * sizeof(float);
  }
  int64_t packed_layout() const override { return kGatheredLayout; }

  void pack(const float* weights, void* packed, Stream /*stream*/) override {
    gathered::pack(shape_, direction_, weights, static_cast<float*>(packed));
  }
  void run(const ConvOperands& operands, Stream /*stream*/) override {
    gathered::run(shape_, direction_, threads_, operands);
  }

 private:
  ConvShape shape_;
  ConvDirection direction_;
  int threads_ = omp_get_max_threads();
};

}  // namespace

std::unique_ptr<Convolution> plan_gathered(const ConvShape& shape, ConvDirection direction) {
  return std::make_unique<GatheredConvolution>(shape, direction);
}

}  // namespace shardseg::kernels::cpu
