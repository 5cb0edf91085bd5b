#include "kernels/cpu/convolution/cpu_convolution.h"
#include "kernels/cpu/launch.h"
#include "kernels/kernel.h"

namespace shardseg::kernels::cpu {
namespace {

class WidenedConvolution : public Convolution {
 public:
  WidenedConvolution(std::unique_ptr<Convolution> plan, const ConvShape& shape, ConvDirection direction)
      : plan_(std::move(plan)), shape_(shape), direction_(direction) {}

  size_t workspace_bytes() const override {
    return floats(shape_.input_elements()) + floats(shape_.output_elements()) + plan_->workspace_bytes();
  }
  /// The rounded weights follow the packed ones: in 16 bits, then in fp32.
  size_t packed_bytes() const override {
    return plan_->packed_bytes() == 0 ? 0 : packed_part() + floats(shape_.weight_elements()) * 3 / 2;
  }
  int64_t packed_layout() const override { return plan_->packed_layout(); }

  void pack(const float* weights, void* packed, Stream stream) override {
    const int64_t count = shape_.weight_elements();
    std::byte* narrow = static_cast<std::byte*>(packed) + packed_part();
    std::byte* wide = narrow + floats(count) / 2;
    convert(weights, DType::fp32, narrow, shape_.type, count);
    convert(narrow, shape_.type, wide, DType::fp32, count);
    plan_->pack(reinterpret_cast<const float*>(wide), packed, stream);
  }

  void run(const ConvOperands& operands, Stream stream) override {
    const int64_t inputs = shape_.input_elements();
    const int64_t outputs = shape_.output_elements();
    auto* input = static_cast<std::byte*>(operands.workspace);
    std::byte* output = input + floats(inputs);
    if (direction_ != ConvDirection::data_gradient)
      convert(operands.input, shape_.type, input, DType::fp32, inputs);
    if (direction_ != ConvDirection::forward)
      convert(operands.output, shape_.type, output, DType::fp32, outputs);
    plan_->run({input, operands.weights, output, output + floats(outputs)}, stream);
    if (direction_ == ConvDirection::data_gradient)
      convert(input, DType::fp32, operands.input, shape_.type, inputs);
    if (direction_ == ConvDirection::forward)
      convert(output, DType::fp32, operands.output, shape_.type, outputs);
  }

 private:
  static size_t floats(int64_t count) { return round_up(count * 4, 256); }
  size_t packed_part() const { return round_up(static_cast<int64_t>(plan_->packed_bytes()), 256); }

  void convert(const void* from, DType from_type, void* to, DType to_type, int64_t count) const {
    const Domain all = Domain::flat(count);
    launch(Transfer{all, flat_view(from, from_type, all), flat_view(to, to_type, all)}, isa_, nullptr);
  }

  std::unique_ptr<Convolution> plan_;
  ConvShape shape_;
  ConvDirection direction_;
  Isa isa_ = best_isa();
};

}  // namespace

std::unique_ptr<Convolution> widen(std::unique_ptr<Convolution> plan, const ConvShape& shape,
                                   ConvDirection direction) {
  return std::make_unique<WidenedConvolution>(std::move(plan), shape, direction);
}

}  // namespace shardseg::kernels::cpu
